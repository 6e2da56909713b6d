"""A model as the viewer's `beliefs.js` takes it."""

from typing import Any

import numpy as np

from finefield.emulators.face import Model
from finefield.emulators.latent import Latent
from finefield.emulators.model import OutputModel
from finefield.emulators.rounding import rounded
from finefield.numerics.graphs import Tracer, portable, traced


def portable_model(model: Model, points: np.ndarray, typical: Latent | None = None, stride: int = 1) -> dict[str, Any]:
    """All that predicts these `points`: a graph of coefficients with their basis, or else a graph of the values.

    Given the beliefs at some `typical` designs, large bases are rounded. Values `stride` apart should be alike.
    """
    if isinstance(model, OutputModel):
        exact = model.portable(points)
        return exact if typical is None else rounded(exact, typical, stride)
    some = model.at(points)

    def fields(tracer: Tracer) -> dict[str, Any]:
        latent = some.latent(tracer.input("u", "n", model.held_out.u.shape[1]))
        return {"mean": some.mean(latent), "variance": some.variance(latent)}

    graph = portable.listing(traced(fields).plan(["mean", "variance"], ["u"]))
    return {"graph": graph, "listed": True, "logarithmic": model.logarithmic, "positive": model.positive}
