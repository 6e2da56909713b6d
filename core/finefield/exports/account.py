"""What an export says of itself: what it was trained on, and how accurate it was found."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

import numpy as np

from finefield.analysis.scoreboard import Validation
from finefield.analysis.scores import root_mean_square
from finefield.digits import shown
from finefield.emulators import FEWEST_TO_JUDGE, Emulator
from finefield.errors import FinefieldError
from finefield.quantities import Estimator, quote
from finefield.study.designs import swept_values

Validations = Validation | Sequence[Validation] | None  # newest first

_ESTIMATES = (
    "An estimate leaves out one fine run at a time, but keeps the settings that were learned with it, so it can be "
    "many times too small."
)


def account(
    emulator: Emulator, estimators: Mapping[str, Estimator], fields: Sequence[str], validation: Validations
) -> tuple[str, ...]:
    """Sentences. They name no run and no file."""
    study = emulator.study
    lines = [f"Trained by Finefield {version('finefield')}: {emulator.signature}."]
    lines += [f"Designs must keep the rule {rule}." for rule in study.rules]
    given = validation if isinstance(validation, Sequence) else [] if validation is None else [validation]
    validated: dict[str, tuple[Validation, str]] = {}
    for one in given:
        for name, sentence in _validated(emulator, one):
            validated.setdefault(name, (one, sentence))
    outputs = [own for name in fields for own in study.vectors.get(name, {"": name}).values()]
    # A validation scores outputs, and the summaries of a moving one, such as max(S). It knows no other quantity.
    spelt = {text: name for name in validated for text in (name, quote(name))}
    read = [k for each in estimators.values() for k in (spelt.get(each.quantity.expression), *each.quantity.outputs)]
    scored = [validated[name] for name in validated if name in (*outputs, *read)]
    for one in given:
        if sentences := [sentence for source, sentence in scored if source is one]:
            lines += [f"It was validated on {one.scored_on}.", *sentences]
    if not scored:
        lines.append("Its accuracy is not validated.")
    estimates = [
        _estimate(name, each.quantity.unit, each.leave_one_out.truth, each.leave_one_out.errors)
        for name, each in estimators.items()
        if each.gauges and each.quantity.expression not in spelt
    ]
    estimates += [_estimate_of_field(emulator, name) for name in outputs if name not in validated]
    lines += [*estimates, _ESTIMATES] if estimates else []
    runs = next(level.inputs for level in study.levels[::-1] if len(level))
    if swept_values(study.to_unit(runs), study.space.discrete(runs)):
        lines.append("The runs are a sweep. Between its values the error can be far larger: go by the intervals.")
    if study.failures.clustered:
        lines.append("The solver failed at some designs. Where may_fail is high, the results may be far off.")
    return tuple(lines)


def _validated(emulator: Emulator, validation: Validation) -> Iterator[tuple[str, str]]:
    """A sentence for each output that could be judged, with the figures of the Validate page."""
    if not isinstance(validation, Validation) or not validation.is_of(emulator):
        raise FinefieldError(
            "That validation is not of this emulator. Make one with ff.validate(emulator.study, emulator.setup)."
        )
    for row in validation.table[validation.table["method"] == emulator.method].to_dict("records"):
        name, scores = row["output"], validation.scored(row["output"]).get(emulator.method)
        if scores is not None and len(scores.rmse) >= FEWEST_TO_JUDGE:
            error = _error(row["rmse"], row["unit"], validation.variation[name])
            yield name, f"{name} was missed by {error}. Its 95% intervals held {row['coverage_percent']:.0f}%."


def _estimate_of_field(emulator: Emulator, name: str) -> str:
    study, model = emulator.study, emulator.model(name)
    if study.moves(name):  # most of the error may then be in where the values lie, which held-out values do not show
        return f"The accuracy of {name} is not known: its shape or duration changes, so only a validation can tell."
    level = study.levels[model.levels[-1]]
    truth = level.values[name][study.space.match(study.from_unit(model.held_out.u), level.inputs)]
    return _estimate(name, study.unit(name), truth, truth - model.mean(model.held_out.predicted))


def _estimate(name: str, unit: str, truth: np.ndarray, errors: np.ndarray) -> str:
    """From (runs,) or (runs, points)."""
    truth, errors = truth.reshape(len(truth), -1), errors.reshape(len(errors), -1)
    rows = np.isfinite(errors).any(axis=1)
    if rows.sum() < FEWEST_TO_JUDGE:
        return f"Too few fine runs give {name} to judge its accuracy. Do not rely on its intervals."
    known = np.ix_(rows, np.isfinite(errors[rows]).all(axis=0))
    error, variation = map(root_mean_square, (errors[known], truth[known] - truth[known].mean(0)))
    return f"The error of {name} is estimated at {_error(error, unit, variation)}."


def _error(error: float, unit: str, variation: float) -> str:
    share = f", or {shown(100 * error / variation, digits=2)}% of its variation" if variation else ""
    return f"{shown(error, unit, 2)} (root mean square){share}"
