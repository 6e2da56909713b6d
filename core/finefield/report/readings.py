"""A quantity at one design, in words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from finefield import digits
from finefield.emulators import Emulator
from finefield.quantities import Quantity, quote
from finefield.quantities.estimates import Estimator
from finefield.quantities.tree import Reduction
from finefield.report.formulas import formula
from finefield.report.scene import drawn_fields

_SOUND = 1e-9  # of a value; a narrower interval gets no digits of its own


@dataclass(frozen=True)
class LiveQuantity:
    name: str
    value: str
    interval: str
    change: str  # from the pinned design, if there is one


def reading(estimator: Estimator, design: Sequence[float], pinned: Sequence[float] | None = None) -> LiveQuantity:
    """The value and its interval's ends have enough digits to be told apart."""
    quantity, unit = estimator.quantity, estimator.quantity.unit
    estimate = estimator.estimate(np.array([design]))
    mean, low, high = (float(values[0]) for values in (estimate.mean, *estimate.interval()))
    if math.isnan(mean) and estimator.missing(np.array([design]))[0]:
        never = any(leaf.may_never for leaf in estimator.gauges)
        why = "Never reached" if never else "After the run's end" if estimator.ends_sooner else "Outside the part"
        return LiveQuantity(quantity.text, "—", f"{why} at this design", "")
    if high - low > _SOUND * abs(mean):
        value, *ends = digits.together([mean, low, high], 4)
        interval = f"95% interval {' to '.join(ends)} {unit}"
    else:
        value = digits.shown(mean, digits=digits.column_digits(estimator.leave_one_out.truth))
        margin = digits.beside((high - low) / 2, mean)
        interval = f"95% interval ± {digits.shown(margin, unit, 2)}" if math.isfinite(margin) else ""
    change = "" if pinned is None else _change(mean, float(estimator.estimate(np.array([pinned])).mean[0]), unit)
    return LiveQuantity(quantity.text, f"{value} {unit}".strip(), interval.strip(), change)


def cards(emulator: Emulator, quantities: Sequence[Quantity], state: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The readings under the sliders, in the viewer's `state`. A scalar output has a card of its own."""
    own = {quote(name) for name in emulator.study.outputs}
    estimators = [each.on(emulator) for each in quantities if each.text not in own]
    return [
        asdict(reading(each, state["design"], state["pinned"])) | {"formula": formula(each), "origin": _origin(each)}
        for each in estimators
    ]


def _origin(estimator: Estimator) -> str:
    """Why a peak is not quite that of the picture beside it."""
    emulator, root = estimator.emulator, estimator.quantity.root
    if not isinstance(root, Reduction) or root.kind not in ("min", "max") or root.output not in drawn_fields(emulator):
        return ""
    learned = estimator.gauges[root].model is not emulator.models[root.output]
    return "Learned from the runs' own peaks, so the picture's may differ." if learned else ""


def _change(value: float, before: float, unit: str) -> str:
    if math.isnan(before):
        return "The pinned design has no value"
    change = digits.beside(value - before, before)
    return f"{'+' * (change > 0)}{digits.shown(change, unit, 4)} from the pinned design"
