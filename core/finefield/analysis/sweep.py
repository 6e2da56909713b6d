"""A quantity along one or two inputs, with the others held at a design."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from finefield.analysis.ranges import missing_note
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.quantities import Constraint, Estimate, Quantity
from finefield.study import Input, Study
from finefield.study.domain import Domain

CONFIDENCE = 0.95
_STEPS = {1: 81, 2: 31}


@dataclass(frozen=True, eq=False)
class Sweep:
    """Arrays have an axis for each swept input."""

    quantity: Quantity
    inputs: tuple[Input, ...]
    values: tuple[np.ndarray, ...]  # of each swept input
    start: tuple[float, ...]  # the design's own values of them
    mean: np.ndarray
    low: np.ndarray  # the 95% interval
    high: np.ndarray
    outside: np.ndarray
    # The least margin of the constraints, each scaled to its own spread, and negative where one is broken:
    margin: np.ndarray | None  # by the predicted value
    safe_margin: np.ndarray | None  # at `CONFIDENCE`
    notes: tuple[str, ...] = ()  # on why there are gaps


def sweep(
    emulator: Emulator,
    quantity: Quantity,
    design: np.ndarray,
    names: Sequence[str],
    constraints: Sequence[Constraint] = (),
) -> Sweep:
    """Vary the inputs `names` over their ranges, widened to hold `design`."""
    study = emulator.study
    if len(names) not in _STEPS or len(set(names) & set(study.input_names)) != len(names):
        raise FinefieldError(f"Choose one input, or two different ones, of: {', '.join(study.input_names)}.")
    columns = [study.input_names.index(name) for name in names]
    inputs, start = tuple(study.inputs[column] for column in columns), tuple(design[columns].tolist())
    values = tuple(
        (each.range if each.is_choice else each.between(min(each.low, at), max(each.high, at))).grid(_STEPS[len(names)])
        for each, at in zip(inputs, start, strict=True)
    )
    shape = tuple(map(len, values))
    x = Domain.whole(study.space).section(design, columns, values)
    estimate = (predicted := quantity.on(emulator)).estimate(x)
    notes = missing_note(predicted, predicted.missing(x))
    margin = safe_margin = None
    if constraints:
        margins = [_margins(each, each.quantity.on(emulator).estimate(x)) for each in constraints]
        margin, safe_margin = np.min(margins, axis=0).reshape(2, *shape)
    mean, low, high, outside = (a.reshape(shape) for a in (estimate.mean, *estimate.interval(), study.outside(x)))
    return Sweep(quantity, inputs, values, start, mean, low, high, outside, margin, safe_margin, notes)


def _margins(constraint: Constraint, estimate: Estimate) -> np.ndarray:
    """(2, designs). A value that is undefined counts as breaking the constraint."""
    cautious = estimate.quantile(CONFIDENCE if constraint.upper else 1 - CONFIDENCE)
    margins = np.stack([constraint.margin(estimate.mean), constraint.margin(cautious)])
    size = np.abs(margins[0][np.isfinite(margins[0])]).max(initial=0) or 1.0
    return np.clip(np.nan_to_num(margins / size, nan=-1.0), -1, 1)


def middle(study: Study) -> np.ndarray:
    """A design to start from: the centre of the runs' range in round numbers, or else the fine run closest to it."""
    domain = Domain.within(study.space, *study.run_range)
    centre = domain.middle
    rounded = centre.copy()
    for column in (column for column in domain.free if not domain.ranges[column].discrete):
        each = study.inputs[column]
        size = centre[column] if each.log else each.high - each.low
        rounded[column] = round(float(centre[column]), 2 - int(np.floor(np.log10(4 * size))))
    runs = next(level.inputs for level in study.levels[::-1] if len(level))
    closest = runs[np.linalg.norm(study.to_unit(runs) - study.to_unit(centre[None]), axis=1).argmin()]
    choices = domain.completed(np.array([rounded, centre, closest]))
    chosen = choices[study.outside(choices).argmin()]
    return np.where([each.fixed for each in study.inputs], [each.low for each in study.inputs], chosen)


def by_effect(emulator: Emulator, quantity: Quantity) -> list[str]:
    """The inputs that can be set, the one along which `quantity` changes most coming first."""
    study, estimator = emulator.study, quantity.on(emulator)
    centre, domain, effects = middle(study), Domain.whole(study.space), {}
    for column in domain.free:
        x = domain.section(centre, [column], [domain.ranges[column].grid(5)])
        values = estimator.mean(x)
        effects[study.input_names[column]] = np.ptp(values[np.isfinite(values)]) if np.isfinite(values).any() else 0.0
    return sorted(effects, key=effects.__getitem__, reverse=True)
