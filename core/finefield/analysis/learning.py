"""Learning curves: how the error falls as each level gains runs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from finefield.analysis import holdout
from finefield.analysis.holdout import BASELINE, Methods
from finefield.analysis.parallel import run_all
from finefield.analysis.scoreboard import data_mark, scored_runs, usual_scoring
from finefield.analysis.scores import root_mean_square
from finefield.emulators import Setup
from finefield.errors import FinefieldError
from finefield.progress import Progress, finish
from finefield.stored import stored
from finefield.study import Level, Study

_FEWEST = 3
_FOLDS = 5

Rows = tuple[tuple[int, ...], ...]  # the runs kept at each level


@stored("LearningCurves")
@dataclass(frozen=True, eq=False)
class LearningCurves:
    """Errors of emulators fitted to part of one level's runs and all of the others'."""

    on: str  # "test", or "folds" if the study has no test runs
    fingerprint: str
    units: dict[str, str]
    trials: pd.DataFrame  # output, method, level (its name), step, runs, repeat, rmse, error_percent, note
    setups: dict[str, Setup]

    @property
    def table(self) -> pd.DataFrame:
        """A row per point of a curve: the repeats' root mean square (NaN if any failed), and their range."""
        groups = self.trials.groupby(["output", "method", "level", "step"], sort=False)
        pooled = groups.agg(
            runs=("runs", "mean"),
            rmse=("rmse", lambda values: root_mean_square(values.to_numpy())),
            error_percent=("error_percent", lambda values: root_mean_square(values.to_numpy())),
            least_percent=("error_percent", "min"),
            most_percent=("error_percent", "max"),
            note=("note", "max"),
        )
        return pooled.reset_index().drop(columns="step")


def learning_curves(
    study: Study,
    methods: Methods = ("auto",),
    steps: int = 4,
    repeats: int = 3,
    seed: int = 0,
    *,
    kernel: str | None = None,
    jobs: int | None = None,
) -> LearningCurves:
    """Find how the error falls as each level gains runs. See docs/validation.md.

    Each level in turn is thinned at random, and each fit is scored on unseen runs: the test runs or, with fewer than
    four of those, a different fifth of the fine runs in each repeat.

    Parameters
    ----------
    study
        The runs.
    steps
        How many sizes each level is thinned to.
    repeats
        How many times.
    methods, seed, kernel, jobs
        As for `ff.validate`.

    Returns
    -------
    LearningCurves
        Its `table` has a row for each point of a curve: `output`, `method`, `level`, `runs`, `rmse` and
        `error_percent`.

    Examples
    --------
    >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
    >>> ff.learning_curves(study, "fine-only", steps=2, repeats=1).table["runs"].tolist()
    [3.0, 4.0]
    """
    return finish(learning_steps(study, methods, steps, repeats, seed, kernel=kernel, jobs=jobs))


def learning_steps(
    study: Study,
    methods: Methods = ("auto",),
    steps: int = 4,
    repeats: int = 3,
    seed: int = 0,
    *,
    kernel: str | None = None,
    jobs: int | None = None,
) -> Iterator[Progress[LearningCurves | None]]:
    """`learning_curves`, with a snapshot after each fit."""
    holdout.check_study(study)
    setups = holdout.setups_for(methods, seed, kernel)
    if steps < 2 or repeats < 1:
        raise FinefieldError(f"A learning curve needs 2 steps and 1 repeat or more, not {steps} and {repeats}.")
    on = usual_scoring(study)
    runs = scored_runs(study, on)
    if len(study.levels[-1]) <= _FEWEST + 1 and on == "folds":
        raise FinefieldError(f"Learning curves need {_FEWEST + 2} fine runs or more, or test runs. Add some.")

    splits = _splits(study, on, repeats, seed)
    thinnings = [_thinnings(pool, steps, np.random.default_rng([seed, r])) for r, (pool, _) in enumerate(splits)]
    shared = set.intersection(*(set(thinning) for thinning in thinnings))
    points, tasks = [], {}
    for output in (outputs := holdout.scored_outputs(study, runs)):
        variation = holdout.variation(study, runs, output) or np.nan
        for repeat, (pool, held) in enumerate(splits):
            alone, unseen = pool.subset(outputs=[output]), scored_runs(study.subset(outputs=[output]), on).take(held)
            for (level, step), rows in thinnings[repeat].items():
                for method in setups:
                    if (level, step) in shared and (method != BASELINE or level == len(rows) - 1):
                        # Every curve ends at the same fit, which is made once.
                        key = (output, method, rows, tuple(held))
                        tasks[key] = (alone, rows, setups[method], unseen)
                        label = (output, method, study.levels[level].name, step, len(rows[level]), repeat)
                        points.append((label, key, variation))
    if not points:
        raise FinefieldError("No level has runs to spare for a learning curve. Add some.")

    errors = {}
    yield Progress(0, len(tasks), "Starting", None)
    for key, result in zip(tasks, run_all(_error, list(tasks.values()), jobs), strict=True):
        errors[key] = result
        yield Progress(len(errors), len(tasks), f"{key[0]}: {setups[key[1]].title}", None)
    trials = pd.DataFrame(
        [(*label, errors[key][0], 100 * errors[key][0] / spread, errors[key][1]) for label, key, spread in points],
        columns=["output", "method", "level", "step", "runs", "repeat", "rmse", "error_percent", "note"],
    )
    yield Progress(
        len(tasks),
        len(tasks),
        "Done",
        LearningCurves(on, data_mark(study, on), {output: study.unit(output) for output in outputs}, trials, setups),
    )


def _splits(study: Study, on: str, repeats: int, seed: int) -> list[tuple[Study, np.ndarray]]:
    """For each repeat, the runs to draw from and the rows to score."""
    count = len(scored_runs(study, on))
    if on == "test":
        return [(study, np.arange(count))] * repeats
    order, size = np.random.default_rng(seed).permutation(count), count // _FOLDS
    held = [np.sort(np.roll(order, -repeat * size)[:size]) for repeat in range(repeats)]
    return [(holdout.without(study, rows), rows) for rows in held]


def _thinnings(study: Study, steps: int, rng: np.random.Generator) -> dict[tuple[int, int], Rows]:
    """The runs to keep for each level and step. Runs with a finer twin always stay, as they would in practice."""
    everything = [tuple(range(len(level))) for level in study.levels]
    found = {}
    for number, level in enumerate(study.levels):
        needed = _has_finer_twin(study, number, level)
        order = rng.permutation(len(level))
        order = order[np.argsort(~needed[order], kind="stable")]
        least = max(_FEWEST, int(needed.sum()), len(level) // 8)
        if least < len(level):
            # Counted from the top, so that repeats of slightly different sizes end on the same step.
            sizes = np.unique(np.geomspace(least, len(level), steps).round().astype(int))
            for step, size in enumerate(sizes, steps - len(sizes)):
                kept = tuple(sorted(order[:size].tolist()))
                found[number, step] = (*everything[:number], kept, *everything[number + 1 :])
    return found


def _has_finer_twin(study: Study, number: int, level: Level) -> np.ndarray:
    twin = np.zeros(len(level), dtype=bool)
    for finer in range(number + 1, len(study.levels) if len(level) else 0):
        twin |= study.match(level.inputs, finer) >= 0
    return twin


def _error(study: Study, rows: Rows, setup: Setup, unseen: Level) -> tuple[float, str]:
    try:
        emulator = holdout.refit(study.subset([list(kept) for kept in rows]), setup)
        scored = np.flatnonzero(holdout.predictable(emulator, study.outputs[0], unseen, np.arange(len(unseen))))
        if not scored.size:
            return np.nan, "No field is predicted at the unseen runs."
        runs = holdout.beside_truth(emulator, study.outputs[0], unseen, scored)
        misses = [(own.values - mean)[slice(None) if own.mesh is None else own.mesh.present] for own, mean, *_ in runs]
    except FinefieldError as error:
        return np.nan, str(error)
    return root_mean_square(np.array(list(map(root_mean_square, misses)))), ""
