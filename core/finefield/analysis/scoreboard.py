"""The result of a validation: scores run by run, and what can be read from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from finefield.analysis import holdout, outlines
from finefield.analysis.holdout import CONFIDENCES, RunScores
from finefield.analysis.scores import root_mean_square
from finefield.analysis.verdict import Evidence, Verdict, too_few, verdict_on
from finefield.digits import counted
from finefield.emulators import FEWEST_TO_JUDGE, Emulator, Setup
from finefield.errors import FinefieldError
from finefield.stored import stored
from finefield.study import Level, Mesh, Study
from finefield.study.notes import why_unused

_COLUMNS = [
    "output",
    "method",
    "kernel",
    "unit",
    "rmse",
    "error_percent",
    "worst_rmse",
    "coverage_percent",
    "crps",
    "shape_percent",
    "note",
]


@stored("ValidationEntry")
@dataclass(frozen=True, eq=False)
class Entry:
    """One method on one output: its scores, or why it has none."""

    output: str
    method: str
    scores: RunScores | None
    failure: str = ""


@dataclass(frozen=True, eq=False)
class HeldOutRun:
    """One run beside its prediction and 95% interval. Each is (points,), on the run's own mesh."""

    predicted: np.ndarray
    true: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mesh: Mesh | None
    gap: float = np.nan  # for a part that moves: the greatest distance between its predicted and true outlines


def scored_runs(study: Study, on: str) -> Level:
    """The runs that are predicted: the fine runs for "folds", the test runs for "test"."""
    if on not in ("folds", "test"):
        raise FinefieldError(f"Validation is on 'folds' or on 'test', not on {on!r}.")
    runs = study.levels[-1] if on == "folds" else study.test
    if runs is not None:
        return runs
    for run, standing in zip(study.runs, study.standings, strict=True):
        if run.test and standing.status != "replaced":
            why = why_unused(study, run, standing).text
            raise FinefieldError(f"None of the test runs can be scored. {why} Correct them, or cross-validate instead.")
    raise FinefieldError("This study has no test runs. Add some, or cross-validate instead.")


def usual_scoring(study: Study) -> str:
    """On the test runs if there are enough to judge by, and otherwise by cross-validation."""
    return "test" if study.test is not None and len(study.test) >= FEWEST_TO_JUDGE else "folds"


def spends(study: Study) -> tuple[float, ...]:
    return tuple(float(level.cost * len(level)) for level in study.levels)


def data_mark(study: Study, on: str) -> str:
    """Changes when the training runs or the scored runs do. The study's own fingerprint leaves out test runs."""
    if on == "folds" or study.test is None:
        return study.fingerprint
    return study.fingerprint + study.digest([study.test])


@stored("Validation")
@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Every method's errors on the same unseen runs, from `ff.validate`.

    Attributes
    ----------
    table
        A row for each output and method, best first. See docs/validation.md for its columns.
    runs
        The names of the runs that were scored.
    variation
        From run to run, by output, in its unit.
    """

    on: str  # "folds" or "test"
    fingerprint: str  # from `data_mark`
    setups: dict[str, Setup]  # how each method was fitted
    runs: tuple[str, ...]
    folds: np.ndarray  # (runs,): the fold in which each was held out
    units: dict[str, str]
    variation: dict[str, float]
    level_names: tuple[str, ...]
    level_spends: tuple[float, ...]
    fine_runs: int
    entries: tuple[Entry, ...]
    swept: tuple[str, ...] = ()  # inputs of a sweep, for which the scored runs have only values that training had too

    def __repr__(self) -> str:
        return "\n\n".join([self.table.to_string(index=False), *map(str, self.verdicts.values())])

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.units)

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(entry.method for entry in self.entries))

    @property
    def fold_count(self) -> int:
        return len(np.unique(self.folds))

    @property
    def scored_on(self) -> str:
        """Such as `20 fine runs, held out in 5 folds`."""
        if self.on == "test":
            return counted(len(self.runs), "test run")
        return f"{counted(len(self.runs), 'fine run')}, held out in {counted(self.fold_count, 'fold')}"

    def is_of(self, emulator: Emulator) -> bool:
        """Whether it scored that emulator's method, as it was set up, on the runs that it was trained on."""
        return self.fingerprint.startswith(emulator.study.fingerprint) and emulator.setup in self.setups.values()

    def relabelled(self, study: Study) -> "Validation":
        """With the names and costs that the same runs have in `study`. They change the advice, but no score."""
        levels, runs = tuple(level.name for level in study.levels), scored_runs(study, self.on).runs
        return replace(self, runs=runs, level_names=levels, level_spends=spends(study))

    def scored(self, output: str) -> dict[str, RunScores]:
        """The scores of each method that could run, in the order asked for."""
        if output not in self.units:
            raise FinefieldError(f"'{output}' was not validated. Choose from {', '.join(self.outputs)}.")
        return {e.method: e.scores.known for e in self.entries if e.output == output and e.scores is not None}

    @cached_property
    def table(self) -> pd.DataFrame:
        """The leaderboard: a row per output and method, best first. Errors are in the output's unit."""
        moves = any(np.isfinite(e.scores.gaps).any() for e in self.entries if e.scores is not None)
        columns = [name for name in _COLUMNS if moves or name != "shape_percent"]
        blocks = [
            pd.DataFrame([self._row(e) for e in self.entries if e.output == output], columns=columns)
            for output in self.outputs
        ]
        return pd.concat([block.sort_values("rmse", kind="stable") for block in blocks], ignore_index=True)

    def _row(self, entry: Entry) -> dict[str, object]:
        row: dict[str, object] = {"output": entry.output, "method": entry.method, "unit": self.units[entry.output]}
        row["kernel"] = self.setups[entry.method].kernel or ""
        if entry.scores is None:
            return row | {"note": entry.failure}
        scores, variation = entry.scores.known, self.variation[entry.output]
        error, withheld = root_mean_square(scores.rmse), len(self.runs) - len(scores.rmse)
        notes = [
            (len(scores.rmse) < FEWEST_TO_JUDGE, "Too few runs: accuracy cannot be judged."),
            (not variation, "The output does not vary."),
            (withheld, f"No field is predicted at {withheld} of the runs."),
        ]
        return row | {
            "rmse": error,
            "error_percent": 100 * error / variation if variation else np.nan,
            "worst_rmse": scores.rmse.max(),
            "coverage_percent": 100 * scores.covered[:, CONFIDENCES.index(0.95)].mean(),
            "crps": scores.crps.mean(),
            "shape_percent": 100 * root_mean_square(scores.gaps) if scores.gaps.size else np.nan,
            "note": next((note for applies, note in notes if applies), ""),
        }

    def calibration(self, output: str) -> pd.DataFrame:
        """The coverage of each method's intervals.

        Parameters
        ----------
        output
            Its name.

        Returns
        -------
        DataFrame
            The fraction of true values inside the intervals: a row for each stated chance, and a column for each
            method.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> ff.validate(study, "fine-only", folds=2).calibration("y").columns.tolist()
        ['fine-only']
        """
        held = {method: scores.covered.mean(axis=0) for method, scores in self.scored(output).items()}
        return pd.DataFrame(held, index=pd.Index(CONFIDENCES, name="stated"))

    def verdict(self, output: str, method: str | None = None) -> Verdict:
        """Say in words how far to trust a method on an output.

        Parameters
        ----------
        output
            Its name.
        method
            By default the first that was asked for and could run.

        Returns
        -------
        Verdict
            Its `text` gives the size of the error, whether the coarse runs helped, whether the intervals can be
            believed, and which runs to add. `judged` is False if accuracy cannot be judged.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> ff.validate(study, "fine-only", folds=2).verdict("y").judged
        True
        """
        scored = self.scored(output)
        count = min((len(scores.rmse) for scores in scored.values()), default=len(self.runs))
        if count < FEWEST_TO_JUDGE:
            return too_few(output, count, "fine" if self.on == "folds" else "test")
        method = method or next(iter(scored), self.methods[0])
        if method not in scored:
            return Verdict(False, f"The accuracy of {output} cannot be judged. {self._failure(output, method)}")
        facts = (output, self.units[output], self.variation[output], method, scored.pop(method), scored)
        study = (self.setups, self.level_names, self.level_spends, self.fine_runs, self.swept)
        return verdict_on(Evidence(*facts, *study, len(self.runs) - count))

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {output: self.verdict(output) for output in self.outputs}

    def _failure(self, output: str, method: str) -> str:
        reasons = [e.failure for e in self.entries if (e.output, e.method) == (output, method)]
        return f"{self.setups[method].title} could not run: {reasons[0]}" if reasons else f"{method} was not validated."

    def run_errors(self, output: str, method: str) -> pd.Series:
        """Each scored run's root mean square error.

        Parameters
        ----------
        output, method
            Their names.

        Returns
        -------
        Series
            By the run's name, best first, in the output's unit.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> len(ff.validate(study, "fine-only", folds=2).run_errors("y", "fine-only"))
        5
        """
        if method not in self.scored(output):
            raise FinefieldError(self._failure(output, method))
        errors = next(e.scores.rmse for e in self.entries if e.scores and (e.output, e.method) == (output, method))
        return pd.Series(errors, index=pd.Index(self.runs, name="run"), name="rmse").dropna().sort_values(kind="stable")

    def fold_of(self, run: str) -> int:
        if run not in self.runs:
            raise FinefieldError(f"No run called '{run}' was scored. See run_errors for their names.")
        return int(self.folds[self.runs.index(run)])

    def fold_emulator(self, study: Study, output: str, method: str, fold: int) -> Emulator:
        """Fit again the emulator that predicted the runs of `fold`."""
        if data_mark(study, self.on) != self.fingerprint:
            raise FinefieldError("The runs have changed since this validation. Validate again.")
        if method not in self.setups:
            raise FinefieldError(self._failure(output, method))
        beside = holdout.summaries_of_fields(study, [each.output for each in self.entries]).get(output)
        study = study.subset(outputs=[beside[1] if beside else output])
        training = holdout.without(study, np.flatnonzero(self.folds == fold)) if self.on == "folds" else study
        return holdout.refit(training, self.setups[method], [output] if beside else [])

    def held_out(
        self, study: Study, output: str, method: str, run: str, emulator: Emulator | None = None
    ) -> HeldOutRun:
        """The prediction of one run that was scored. A validation keeps no fields, so this repeats one fit.

        Parameters
        ----------
        study
            The one that was validated.
        output, method, run
            Their names.
        emulator
            The run's `fold_emulator`, if you have it, to save the fit.

        Returns
        -------
        HeldOutRun
            With `predicted`, `true`, and the 95% interval from `low` to `high`, each (points,) on the run's own `mesh`.

        Examples
        --------
        >>> study = ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})
        >>> validation = ff.validate(study, "fine-only", folds=2)
        >>> validation.held_out(study, "y", "fine-only", validation.runs[2]).true
        array([5.])
        """
        fold = self.fold_of(run)
        emulator = emulator or self.fold_emulator(study, output, method, fold)
        runs, row = scored_runs(study, self.on), self.runs.index(run)
        predicted, own = emulator.predict(runs.inputs[[row]])[output], runs.field(output, row)
        if output in emulator.study.summaries:
            return HeldOutRun(predicted.mean, own.values, *predicted.interval(0.95), None, np.nan)
        if predicted.withheld[0]:
            raise FinefieldError(f"'{run}' lies among runs that could not be morphed, so its field is not predicted.")
        part = predicted.meshes[0] if emulator.study.moves(output) else None
        curves = [np.ravel(each) for each in (predicted.mean, *predicted.interval(0.95))]
        if part and own.mesh and emulator.study.stretches(output):
            mean, low, high = (part.interpolation(own.mesh) @ each for each in curves)
        else:
            mean, low, high = (
                emulator.study.levels[-1]
                .alignment(output)
                .to_run(own, *curves, points=part.space.points if part else None)
            )
        true = own.values if own.mesh is None else np.where(own.mesh.present, own.values, np.nan)
        outlined = holdout.has_outline(emulator, output)
        gap = outlines.gap(part.space, own.mesh.space) if part and own.mesh and outlined else np.nan
        return HeldOutRun(mean, true, low, high, own.mesh, gap)
