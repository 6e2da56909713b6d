"""Quantities as graphs for `formula.js`, so that they follow the sliders with no help from Python.

What the scene already has is not sent again: its models' results are inputs, and its bases are only named.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from finefield.emulators import Latent, OutputModel
from finefield.numerics.graphs import Tracer, portable, traced
from finefield.numerics.graphs.operations import size
from finefield.numerics.graphs.plans import Plan
from finefield.numerics.windows import TooManyPieces
from finefield.quantities.estimates import Estimator
from finefield.quantities.tracing import searches_many_cells
from finefield.report.scene import shown

_MOST_BYTES = 2_000_000  # of its own, since it is sent with every reading
_MOST_WORK = 50_000_000  # products and numbers for one design
_QUICK = 1_500_000  # likewise, in every frame of a drag
_SMALL = 1_000  # numbers, which are not worth borrowing


def formula(estimator: Estimator) -> dict[str, Any] | None:
    """None if it is too large for the browser."""
    known, quantity = vars(estimator.emulator).setdefault("_formulas", {}), estimator.quantity
    if (quantity.root, quantity.unit) not in known:
        known[quantity.root, quantity.unit] = _formula(estimator)
    return known[quantity.root, quantity.unit]


def _formula(estimator: Estimator) -> dict[str, Any] | None:
    if searches_many_cells(estimator):
        return None
    emulator, models = estimator.emulator, estimator.models
    lent = {name: each for name, each in shown(emulator).items() if each in models and isinstance(each, OutputModel)}

    def outputs(tracer: Tracer) -> dict[str, Any]:
        x = tracer.input("x", "n", len(emulator.study.inputs))
        latents = dict(estimator.latents(x))
        for k, model in enumerate(lent.values()):
            mean, parts = (tracer.input(f"{name}_{k}", *model.portable_shapes[name]) for name in ("mean", "parts"))
            latents[model] = Latent(mean, parts)
        estimate = estimator.estimate_from(x, latents)
        return dict(zip(("mean", "low", "high"), (estimate.mean, *estimate.interval()), strict=True))

    inputs = ["x", *(f"{name}_{k}" for k in range(len(lent)) for name in ("mean", "parts"))]
    try:
        plan = traced(outputs).plan(["mean", "low", "high"], inputs)
    except TooManyPieces:
        return None
    if (work := _work(plan)) > _MOST_WORK:
        return None
    graph = portable.listing(plan)
    if _borrow(graph["steps"], lent) > _MOST_BYTES:
        return None
    values = np.append(estimator.leave_one_out.truth, estimator.mean(emulator.study.levels[-1].inputs[:1]))
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    about = {"unit": estimator.quantity.unit, "range": [values.min(), values.max()], "change": np.ptp(values) / 4}
    return {"graph": graph, "models": list(lent), "quick": work < _QUICK, **about}


def _work(plan: Plan) -> int:
    inner = {k: plan.shapes[step.arguments[0]][-1] for k, step in plan.steps.items() if step.operation == "matmul"}
    return sum(size(plan.shapes[k]) * inner.get(k, 1) for k in plan.steps)


def _borrow(steps: list[dict[str, Any]], models: dict[str, OutputModel]) -> int:
    """Name each constant that is part of a basis, keep equal ones once, and count the bytes that are left."""
    kept: dict[bytes, np.ndarray] = {}
    for step in (step for step in steps if step["operation"] == "constant"):
        values = step.pop("values")
        if values.size > _SMALL and (name := next(_names(values, models), None)):
            step["borrowed"] = name
        else:
            step["values"] = kept.setdefault(values.tobytes(), values)
    return sum(map(len, kept))


def _names(values: np.ndarray, models: dict[str, OutputModel]) -> Iterator[dict[str, Any]]:
    for output, model in models.items():
        present = np.isfinite(model.portable_basis["offset"][0])
        for part, whole in model.portable_basis.items():
            for masked in (
                m for m in (False, True) if len(whole) * (present.sum() if m else len(present)) == values.size
            ):
                own = whole[:, present] if masked else whole
                for turned in False, True:
                    if np.array_equal((own.T if turned else own).ravel(), values, equal_nan=True):
                        yield {"output": output, "part": part, "masked": masked, "turned": turned}
