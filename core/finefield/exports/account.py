"""What an export says of itself: what it was trained on, and how accurate it was found."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

import numpy as np

from finefield.analysis.scores import root_mean_square
from finefield.digits import shown
from finefield.emulators import FEWEST_TO_JUDGE, Emulator
from finefield.quantities import Estimator
from finefield.study.designs import swept_values


def account(emulator: Emulator, estimators: Mapping[str, Estimator], fields: Sequence[str]) -> tuple[str, ...]:
    """Sentences. They name no run and no file."""
    study = emulator.study
    lines = [f"Trained by Finefield {version('finefield')}: {emulator.signature}."]
    lines += [f"Designs must keep the rule {rule}." for rule in study.rules]
    for name, each in estimators.items():
        if each.gauges:
            lines.append(_accuracy(name, each.quantity.unit, each.calibration.truth, each.calibration.errors))
    for name in (own for field in fields for own in study.vectors.get(field, {"": field}).values()):
        model = emulator.model(name)
        level = study.levels[model.levels[-1]]
        truth = level.values[name][study.space.match(study.from_unit(model.held_out.u), level.inputs)]
        lines.append(_accuracy(name, study.unit(name), truth, truth - model.mean(model.held_out.predicted)))
    runs = next(level.inputs for level in study.levels[::-1] if len(level))
    if swept_values(study.to_unit(runs), study.space.discrete(runs)):
        lines.append("The runs are a sweep. Between its values the error can be far larger: go by the intervals.")
    if study.failures.clustered:
        lines.append("The solver failed at some designs. Near those the results may be far off, and are not flagged.")
    return tuple(lines)


def _accuracy(name: str, unit: str, truth: np.ndarray, errors: np.ndarray) -> str:
    """From (runs,) or (runs, points)."""
    truth, errors = truth.reshape(len(truth), -1), errors.reshape(len(errors), -1)
    rows = np.isfinite(errors).any(axis=1)
    if rows.sum() < FEWEST_TO_JUDGE:
        return f"There are too few fine runs to judge the accuracy of {name}. Do not rely on its intervals."
    known = np.ix_(rows, np.isfinite(errors[rows]).all(axis=0))
    error, variation = (root_mean_square(each.ravel()) for each in (errors[known], truth[known] - truth[known].mean(0)))
    share = f", which is {shown(100 * error / variation, digits=2)}% of its variation" if variation else ""
    return (
        f"When each of {rows.sum()} fine runs was left out, {name} was missed by {shown(error, unit, 2)} "
        f"(root mean square){share}."
    )
