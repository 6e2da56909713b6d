"""The table of candidates that an optimisation leaves, with what to know before trusting it."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from finefield.analysis.ranges import missing_note, shape_notes, trust_notes
from finefield.digits import DIGITS, beside, column_digits, digits_for, exact, shown, span, together
from finefield.emulators import METHODS
from finefield.optimization import pareto
from finefield.optimization.problem import Problem
from finefield.optimization.scorer import Scorer
from finefield.optimization.space import Space
from finefield.quantities import Constraint
from finefield.stored import stored
from finefield.study import Study, failures
from finefield.study.kinds import described

KIND = "optimization"  # under which a project keeps these results
_SURVEY = 256  # designs that show how often a quantity is missing


@stored("Optimization")
@dataclass(frozen=True, eq=False, repr=False)
class OptimizationResult:
    """The best design, or the Pareto designs, from `ff.optimize`.

    Attributes
    ----------
    feasible
        If False, the table holds only the closest design.
    table
        A row for each design. Its columns are each input; each objective or constrained quantity Q, with "Q std" and
        the 95% interval "Q low" to "Q high"; "margin: C" for each constraint, not negative where it holds; "feasible";
        "extrapolated"; and, if a run has failed, "may fail".
    units
        By column.
    knee
        The row of the best compromise between objectives.
    summary, notes
        The answer in words, and any warnings.
    problem, posed
        What was asked for, as `runners.refine` takes it, and in words.
    """

    problem: Problem
    feasible: bool
    table: pd.DataFrame
    units: dict[str, str]
    inputs: tuple[str, ...]
    knee: int | None
    summary: str
    notes: tuple[str, ...]
    history: pd.DataFrame
    evaluations: int
    finished: bool
    method: str
    fingerprint: str
    emulator: str = ""  # its signature
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of every input but the choices, as searched
    declared: tuple[str, ...] = ()  # the study's kinds and rules that the search kept, in words
    failures: str = ""  # a digest of the failed runs that the search knew of

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes, repr(self.table)])

    @property
    def made_by(self) -> str:
        return self.emulator or METHODS[self.method].title

    @property
    def posed(self) -> str:
        """The problem in words, with all that decides its answer."""
        problem, ranges = self.problem, []
        for name, (low, high) in (self.ranges if self.ranges or self.declared else problem.bounds).items():
            first, last = map(exact, (low, high)) if name in problem.bounds else together([low, high], 6)
            ends = f"= {first}" if low == high else f"from {first} to {last}"
            ranges.append(
                f"{name} {ends} {self.units[name]}".strip() + " in whole numbers" * (name in problem.integers)
            )
        sure = "on the mean" if problem.confidence == 0.5 else f"with {exact(100 * problem.confidence)}% confidence"
        parts = {
            "Maximise {}.": problem.maximize,
            "Minimise {}.": problem.minimize,
            f"Subject to {{}}, {sure}.": problem.subject_to,
            "Scatter: {}.": [f"{name} {spread}" for name, spread in problem.scatter.items()],
            "Ranges: {}.": ranges,
            "Keeping {}.": self.declared,
        }
        return " ".join(sentence.format(", ".join(texts)) for sentence, texts in parts.items() if texts)

    def designs(self, rows: Sequence[int] | None = None) -> pd.DataFrame:
        """The inputs of all the candidates, or of some rows."""
        return self.table.loc[slice(None) if rows is None else list(rows), list(self.inputs)]

    def overtaken(self, study: Study) -> bool:
        """Whether runs have failed that the search did not know of. They change no fingerprint."""
        return bool(study.failures) and self.failures != _failed(study)

    def only_confirmed(self, study: Study) -> bool:
        """Whether all that the data has gained or lost since the search is fine runs of its own candidates."""
        if set(self.inputs) != set(study.input_names) or not study.space.fits(self.designs()):
            return False
        *cheaper, fine = study.levels
        rows = np.setdiff1d(study.match(self.designs(), -1), [-1])
        # A candidate may be an older run, and older runs come first.
        earlier = (fine.take(np.delete(np.arange(len(fine)), rows[first:])) for first in range(len(rows)))
        return any(study.digest([*cheaper, level]) == self.fingerprint for level in earlier)

    def confirm(self, study: Study) -> "OptimizationResult":
        """Put true values beside the predictions, wherever the study has a candidate's fine run."""
        runs = study.match(self.designs(), -1)
        if not (rows := self.table.index[runs >= 0].tolist()):
            return self
        table, units, fine = self.table.copy(), dict(self.units), study.levels[-1].take(runs[runs >= 0])
        quantities, constraints = self.problem.read(study)
        true = {text: quantity.from_runs(fine) for text, quantity in quantities.items()}
        for text in (text for text in quantities if f"{text} std" in table):
            if f"true: {text}" not in table:
                table.insert(table.columns.get_loc(text) + 1, f"true: {text}", np.nan)
            table.loc[rows, f"true: {text}"], units[f"true: {text}"] = true[text], units[text]
        if "confirmed" not in table:
            table["confirmed"], table["truly feasible"] = False, ""
        margins = np.reshape([constraint.true_margins(fine) for constraint in constraints], (-1, len(rows)))
        verdicts = np.select([(margins < 0).any(axis=0), np.isnan(margins).any(axis=0)], ["no", "unknown"], "yes")
        table.loc[rows, "confirmed"], table.loc[rows, "truly feasible"] = True, verdicts
        return replace(self, table=table, units=units)


def _failed(study: Study) -> str:
    known = study.failures
    rows = np.column_stack([known.designs, known.levels])[known.failed]
    return hashlib.sha256(rows.tobytes()).hexdigest()[:16] if known else ""


def unused_name(problem: Problem, taken: Collection[str]) -> str:
    """A name to save a result under, such as "2: maximise mean(T)"."""
    aims = [f"maximise {text}" for text in problem.maximize] + [f"minimise {text}" for text in problem.minimize]
    number = next(n for n in count(len(taken) + 1) if not any(name.startswith(f"{n}: ") for name in taken))
    return f"{number}: {', '.join(aims)}"


def tabulate(
    scorer: Scorer, x: np.ndarray, history: pd.DataFrame, evaluations: int, finished: bool
) -> OptimizationResult:
    """Score the designs `x` afresh, and keep those that are feasible and unbeaten, the best first."""
    problem, emulator, study = scorer.problem, scorer.emulator, scorer.emulator.study
    objectives, margins = scorer.score(x)
    rows = np.flatnonzero((margins >= 0).all(axis=1) & np.isfinite(objectives).all(axis=1))
    feasible = bool(rows.size)
    if not feasible:
        rows = margins.clip(max=0).sum(axis=1).argmax(keepdims=True)
    elif rows.size > 1:
        rows = rows[pareto.unbeaten(objectives[rows])]
        rows = rows[np.argsort(objectives[rows, 0], kind="stable")]
    x, objectives, margins = x[rows], objectives[rows], margins[rows]

    columns: dict[str, Any] = dict(study.space.table(x).items())
    columns |= {name: columns[name].astype(int) for name in problem.integers}
    units = {variable.name: variable.unit for variable in study.inputs}
    scored = dict(zip(problem.objectives, (objectives * problem.signs).T, strict=True))
    details = {}
    for text, estimator in scorer.estimators.items():
        estimate = estimator.estimate(x)
        value = columns.setdefault(text, scored.get(text, estimate.mean))
        units[text] = estimator.quantity.unit
        if estimator.quantity.outputs:
            low, high = estimate.interval(0.95)
            if (guard := scorer.guards.get(text)) is not None and guard.wobbles:
                low, high = np.sort(guard.sign * (guard.sign * np.array([low, high])).clip(min=0), axis=0)
            for name, column in (
                ("std", estimate.std),
                ("low", np.minimum(low, value)),
                ("high", np.maximum(high, value)),
            ):
                details[f"{text} {name}"], units[f"{text} {name}"] = column, units[text]
    columns |= details
    for constraint, margin in zip(scorer.constraints, margins.T, strict=True):
        name = f"margin: {constraint.text}"
        columns[name], units[name] = _rounded_down(margin, constraint, study), constraint.quantity.unit
    table = pd.DataFrame(columns | {"feasible": feasible, "extrapolated": study.outside(x)})
    if study.failures:
        table[failures.HEADING] = study.failures.chance(x)
    summary = _summary(scorer, table, units) if feasible else _shortfall(scorer, table, finished)
    searched = Space.of(problem, study).ranges
    ranges = {a.name: (own.low, own.high) for a, own in zip(study.inputs, searched, strict=True) if own.ordered}
    kinds = [
        f"{each.name} to {described(replace(each, values=own.values))}"
        for each, own in zip(study.inputs, searched, strict=True)
        if each.range.discrete
    ]
    return OptimizationResult(
        problem, feasible, table, units, study.input_names, pareto.knee(objectives), summary,
        _notes(scorer, table, finished), history, evaluations, finished, emulator.method, study.fingerprint,
        emulator.signature, ranges, (*kinds, *study.rules), _failed(study),
    )  # fmt: skip


def _rounded_down(margins: np.ndarray, constraint: Constraint, study: Study) -> np.ndarray:
    """To five digits of the runs' range, or of the limit if that is less: a search stops a hair short of a limit."""
    runs = constraint.quantity.from_runs(study.levels[-1])
    runs = runs[np.isfinite(runs)]
    if not runs.size or not beside(spread := np.ptp(runs), runs[0]):
        return margins
    decimals = DIGITS - 1 - int(np.floor(np.log10(min(spread, abs(constraint.limit) or spread))))
    return np.where(margins > 0, (np.floor(margins * 10.0**decimals) / 10.0**decimals).round(decimals), margins)


def _digits(row: pd.Series, text: str) -> int:
    """Six, or more if a quantity's interval needs them, up to nine."""
    return min(digits_for([row.get(f"{text} low", np.nan), row.get(f"{text} high", np.nan)], 6), 9)


def _design(study: Study, row: pd.Series) -> str:
    digits = {each.name: column_digits([each.low, each.high], 5) for each in study.inputs}
    pairs = zip(study.inputs, study.designs(row)[0], strict=True)
    return ", ".join(f"{each.name} = {each.said(value, digits[each.name])}" for each, value in pairs)


def _summary(scorer: Scorer, table: pd.DataFrame, units: dict[str, str]) -> str:
    if len(table) > 1:
        return f"{len(table)} Pareto designs: in each, one objective can gain only if another loses."
    row = table.iloc[0]
    study = scorer.emulator.study
    posed = dict.fromkeys([*scorer.problem.objectives, *(each.quantity.text for each in scorer.constraints)])
    results = [text for text in posed if text not in study.input_names]
    values = ", ".join(f"{text} = {shown(row[text], units[text], _digits(row, text))}" for text in results)
    return f"The best design is {_design(study, row)}{f', where {values}' * bool(results)}."


def _shortfall(scorer: Scorer, table: pd.DataFrame, finished: bool) -> str:
    row, misses = table.iloc[0], []
    for constraint in scorer.constraints:
        unit, margin = constraint.quantity.unit, row[f"margin: {constraint.text}"]
        if (predicted := float(constraint.margin(row[constraint.quantity.text]))) < 0:
            misses.append(f"misses '{constraint.text}' by {shown(-predicted, unit, 3)}")
        elif margin < 0:
            misses.append(
                f"is predicted to meet '{constraint.text}', but is {shown(-margin, unit, 3)} short of "
                f"{exact(100 * scorer.problem.confidence)}% confidence"
            )
    return (
        f"No feasible design was found{'' if finished else ' before the search was stopped'}. The closest, which is "
        f"not an optimum, is {_design(scorer.emulator.study, row)}: it {' and '.join(misses)}. "
        "Relax a limit, widen the bounds, or add fine runs near it."
    )


def _failure_notes(study: Study, table: pd.DataFrame) -> list[str]:
    notes, x = [], study.designs(table)
    if (near := study.failures.near(x)).any():
        which = "This design lies" if len(table) == 1 else f"{near.sum()} of the {len(table)} designs lie"
        chance = f"{'up to ' * int(near.sum() > 1)}{study.failures.chance(x[near]).max():.0%}"
        notes.append(f"{which} near runs that failed. The chance that the solver gives no result is {chance}.")
    if study.failures.avoided(x).any():
        notes.append("The search found no way to meet the bounds and limits away from where the solver fails.")
    elif study.failures.clustered:
        notes.append("The search kept away from designs where the solver is likely to fail.")
    return notes


def _unsure_gain(scorer: Scorer, table: pd.DataFrame) -> list[str]:
    """A search seeks out the emulator's errors. Say so where it promises much more than any run, but not surely."""
    notes = []
    for text, sign in zip(scorer.problem.objectives, scorer.problem.signs, strict=True):
        if f"{text} low" not in table:
            continue
        truth = scorer.estimators[text].leave_one_out.truth
        if not (runs := sign * truth[np.isfinite(truth)]).size:
            continue
        row = table.loc[(sign * table[text]).idxmin()]
        ends, unit = (row[f"{text} low"], row[f"{text} high"]), scorer.estimators[text].quantity.unit
        if sign * row[text] < runs.min() - np.ptp(runs) / 10 and max(sign * end for end in ends) > runs.min():
            notes.append(
                f"'{text}' is predicted to go well beyond the best fine run's {shown(sign * runs.min(), unit)}, but "
                f"its 95% interval is {span(*ends, unit, 3)}, so there may be no gain. Confirm with a fine run."
            )
    return notes


def _notes(scorer: Scorer, table: pd.DataFrame, finished: bool) -> tuple[str, ...]:
    notes = [] if finished else ["The search was stopped early, so better designs may exist."]
    if outside := table["extrapolated"].sum():
        which = "This design lies" if len(table) == 1 else f"{outside} of the {len(table)} designs lie"
        notes.append(f"{which} outside the runs, where predictions are extrapolations. Confirm with a fine run.")
    study = scorer.emulator.study
    notes += [*trust_notes(study, scorer.estimators.values()), *study.hints_against(study.designs(table))]
    notes += [*_unsure_gain(scorer, table), *_failure_notes(study, table)]
    outputs = [name for each in scorer.estimators.values() for name in each.quantity.outputs]
    notes += shape_notes(scorer.emulator, study.designs(table), outputs)
    space = Space.of(scorer.problem, study)
    surveyed = space.at(space.sample(_SURVEY, study.designs(table), scorer.problem.seed))
    for each in scorer.estimators.values():
        notes += missing_note(each, each.missing(surveyed), "The search left those out.", "the designs in range")
    for text, guard in scorer.guards.items():
        if guard.wobbles:
            notes.append(
                f"'{text}' is {'negative' if guard.sign > 0 else 'positive'} in no fine run, and the emulator crosses "
                "zero only within its own error. Near zero the table gives a fit to its logarithm instead."
            )
    return tuple(notes)
