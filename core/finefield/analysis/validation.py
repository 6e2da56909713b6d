"""Cross-validation, and scoring on test runs, of several methods on the same runs."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from finefield.analysis import holdout
from finefield.analysis.holdout import Methods, RunScores
from finefield.analysis.parallel import run_all
from finefield.analysis.scoreboard import Entry, Validation, data_mark, scored_runs, spends
from finefield.digits import counted
from finefield.emulators import Setup, together
from finefield.errors import FinefieldError
from finefield.progress import Progress, finish
from finefield.study import Study
from finefield.study.designs import swept_values


def validate(
    study: Study,
    methods: Methods = ("auto",),
    folds: int = 5,
    seed: int = 0,
    *,
    on: str = "folds",
    kernel: str | None = None,
    jobs: int | None = None,
) -> Validation:
    """Score methods on fine runs that they have not seen. See docs/validation.md.

    Parameters
    ----------
    study
        The runs.
    methods
        Names, as for `ff.fit`, or an `emulator.setup` to score a method as it was trained. "fine-only" is always scored
        beside them.
    folds
        The number of groups into which the fine runs are split.
    seed
        For the split and the fits.
    on
        "folds" holds out each group in turn, with its runs at every other level, and fits everything again. "test" fits
        the whole study, and scores its test runs.
    kernel
        For the methods that take one.
    jobs
        The number of worker processes. By default every core is used, if the work is long enough to gain by it.

    Returns
    -------
    Validation
        Print it for the table and the verdicts.

    Examples
    --------
    >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
    >>> validation = ff.validate(study, "fine-only", folds=2)
    >>> validation.table[["output", "method"]]
      output     method
    0      y  fine-only
    """
    return finish(validate_steps(study, methods, folds, seed, on=on, kernel=kernel, jobs=jobs))


def validate_steps(
    study: Study,
    methods: Methods = ("auto",),
    folds: int = 5,
    seed: int = 0,
    *,
    on: str = "folds",
    kernel: str | None = None,
    jobs: int | None = None,
) -> Iterator[Progress[Validation | None]]:
    """`validate`, with a snapshot after each fit."""
    holdout.check_study(study)
    setups, runs = holdout.setups_for(methods, seed, kernel), scored_runs(study, on)
    assigned = holdout.assign_folds(len(runs), folds, seed) if on == "folds" else np.zeros(len(runs), dtype=int)
    groups = [np.flatnonzero(assigned == fold) for fold in np.unique(assigned)]
    outputs = holdout.scored_outputs(study, runs)
    summaries = holdout.summaries_of_fields(study, outputs)
    studies = [study.subset(outputs=names) for names in together(study, [o for o in outputs if o not in summaries])]
    keys = [(each, method, rows) for each in studies for method in setups for rows in groups]
    tasks = [(each, setups[method], rows, on, summaries) for each, method, rows in keys]

    found: dict[tuple[str, str], list[RunScores | str]] = {(name, method): [] for name in outputs for method in setups}
    yield Progress(0, len(tasks), f"Making the first of {counted(len(tasks), 'fit')}", None)
    for done, ((_, method, _), results) in enumerate(zip(keys, run_all(_score, tasks, jobs), strict=True), 1):
        for output, result in results.items():
            found[output, method].append(result)
        yield Progress(done, len(tasks), f"{next(iter(results))}: {setups[method].title}", None)

    order = np.argsort(np.concatenate(groups))
    validation = Validation(
        on=on,
        fingerprint=data_mark(study, on),
        setups=setups,
        runs=runs.runs,
        folds=assigned,
        units={output: study.unit(output) for output in outputs},
        variation={output: holdout.variation(study, runs, output) for output in outputs},
        level_names=tuple(level.name for level in study.levels),
        level_spends=spends(study),
        fine_runs=len(study.levels[-1]),
        entries=tuple(_entry(*key, parts, order) for key, parts in found.items()),
        swept=_repeated_inputs(study, runs.inputs),
    )
    yield Progress(len(tasks), len(tasks), "Done", validation)


def _repeated_inputs(study: Study, scored: np.ndarray) -> tuple[str, ...]:
    """The inputs of a sweep for which the scored designs have only the sweep's own values."""
    x = np.unique(np.vstack([level.inputs for level in study.levels]), axis=0)
    u = study.to_unit(scored)
    return tuple(
        study.input_names[study.space.owners[column]]
        for column, (values, _) in swept_values(study.to_unit(x), study.space.discrete(x)).items()
        if np.abs(u[:, column, None] - values).min(axis=1).max() < 1e-3
    )


def _score(
    study: Study, setup: Setup, rows: np.ndarray, on: str, summaries: holdout.Summaries
) -> dict[str, RunScores | str]:
    """One fit's scores on each output and on those `summaries` that are of it, or the reason why there are none."""
    own = {name: (kind, output) for name, (kind, output) in summaries.items() if output in study.outputs}
    if on == "folds" and len(rows) == len(study.levels[-1]):
        return dict.fromkeys([*study.outputs, *own], "Holding out the only fine run leaves none to train on.")
    try:
        emulator = holdout.refit(holdout.without(study, rows) if on == "folds" else study, setup, list(own))
        runs, placed = scored_runs(study, on), holdout.Placements() if len(study.outputs) > 1 else None
        return {
            **{output: holdout.score_runs(emulator, output, runs, rows, placed) for output in study.outputs},
            **{name: holdout.score_summary(emulator, name, *of, runs, rows) for name, of in own.items()},
        }
    except FinefieldError as error:
        found: dict[str, RunScores | str] = {study.outputs[0]: str(error)} if len(study.outputs) == 1 else {}
    # What stops one output need not stop the others, nor its own summaries.
    for name in own if found else study.outputs:
        found |= _score(study.subset(outputs=[name]), setup, rows, on, summaries)
    return found


def _entry(output: str, method: str, parts: list[RunScores | str], order: np.ndarray) -> Entry:
    """Join the folds. One failed fold voids the rest, which would flatter the method by leaving out hard runs."""
    for part in parts:
        if isinstance(part, str):
            return Entry(output, method, None, part)
    joined = (np.concatenate([getattr(part, item.name) for part in parts])[order] for item in fields(RunScores))
    if not (scores := RunScores(*joined)).rows.size:
        return Entry(output, method, None, "Every run lies among runs that could not be morphed, and has no field.")
    return Entry(output, method, scores)
