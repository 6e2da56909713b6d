"""A model as the viewer's `beliefs.js` takes it."""

from dataclasses import replace
from typing import Any

import numpy as np

from finefield.emulators.fronts.model import WarpedModel
from finefield.emulators.interface import Model
from finefield.emulators.latent import Latent
from finefield.emulators.model import OutputModel
from finefield.emulators.rounding import SHARE, roughly, rounded, shortened
from finefield.numerics.graphs import Tracer, portable, traced

_FEW = 10_000  # numbers, which are not worth making shorter


def portable_model(
    model: Model, points: np.ndarray, typical: np.ndarray | None = None, stride: int = 1
) -> dict[str, Any]:
    """All that predicts these `points`: a graph of coefficients with their basis, or else a graph of the values.

    Given some `typical` designs in the unit cube, large bases are rounded. Values `stride` apart should be alike.
    """
    if isinstance(model, OutputModel):
        exact = model.portable(points)
        return exact if typical is None else rounded(exact, model.latent(typical), stride)
    assert isinstance(model, WarpedModel)
    some, allowance = model.at(points), np.zeros(1)
    aligned, rest = some.aligned, some.rest
    if typical is not None:
        aligned, rest = (shortened(each, each.latent(typical)) for each in (aligned, rest))
    if typical is not None and (aligned, rest) != (some.aligned, some.rest):
        # So that a band still holds at a run's own design.
        allowance = SHARE**2 * np.median(model.latent(typical).parts, axis=0)
        some = replace(some, misplacement=roughly(some.misplacement))
    some = replace(some, aligned=_single(aligned), rest=_single(rest))

    def fields(tracer: Tracer) -> dict[str, Any]:
        latent = some.latent(tracer.input("u", "n", model.held_out.u.shape[1]))
        return {"mean": some.mean(latent), "variance": some.variance(Latent(latent.mean, latent.parts + allowance))}

    graph = portable.listing(traced(fields).plan(["mean", "variance"], ["u"]))
    for step in graph["steps"]:
        if len(values := step.get("values", ())) > _FEW and np.array_equal(values, _narrow(values), equal_nan=True):
            step["values"] = _narrow(values)
    return {"graph": graph, "listed": True, "logarithmic": model.logarithmic, "positive": model.positive}


def _single(model: OutputModel) -> OutputModel:
    """With its vectors in the single precision that any basis travels in."""
    single = replace(model, vectors=_narrow(model.vectors).astype(float))
    vars(single)["point_variance"] = model.point_variance
    return single


def _narrow(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
