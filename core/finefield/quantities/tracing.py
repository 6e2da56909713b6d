"""A quantity within a graph, and its exact gradient."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.numerics.graphs import Graph, Tracer, traced, vjp
from finefield.numerics.windows import TooManyPieces
from finefield.quantities.estimates import Estimator, estimator

if TYPE_CHECKING:
    from finefield.emulators import Emulator

_KEPT = 16  # gradients' graphs, for each emulator
_MANY_CELLS = 5_000


def searches_many_cells(predicted: Estimator) -> bool:
    """Whether it has a box or a probe on a large moving part. Arrays skip most of the cells, and a graph cannot."""
    emulator = predicted.emulator
    meshes = (emulator.study.mesh(k.output) for k in predicted.gauges if k.box and k.output in emulator.shapes)
    return any(mesh is not None and len(mesh.space.simplices) > _MANY_CELLS for mesh in meshes)


@contextmanager
def tracing(predicted: Estimator) -> Iterator[None]:
    """Names the quantity, if it is refused."""
    try:
        yield
    except TooManyPieces as error:
        raise FinefieldError(
            f"'{predicted.quantity.text}' cannot be exported or differentiated: {error}. Bound fewer axes, or take "
            "the max or min in the box, or a probe."
        ) from None


def gradient(emulator: "Emulator", x: Any, text: str) -> np.ndarray:
    """See `Emulator.gradient`."""
    if not isinstance(text, str):
        raise FinefieldError("Give one quantity as text, such as 'max(T)'.")
    x, inputs, known = emulator.study.designs(x), emulator.study.inputs, vars(emulator).setdefault("_gradients", {})
    if (graph := known.get(text)) is None:
        if len(known) >= _KEPT:
            known.clear()
        graph = known[text] = _graph(estimator(emulator, text))
    slopes = graph("gradient", x=x)[0] if len(x) else x
    return np.select([[each.is_choice for each in inputs], [each.fixed for each in inputs]], [0.0, np.nan], slopes)


def _graph(predicted: Estimator) -> Graph:
    def outputs(tracer: Tracer) -> dict[str, Any]:
        x = tracer.input("x", "n", len(predicted.emulator.study.inputs))
        return {"gradient": vjp(predicted.mean(x), 1.0, x)}

    with tracing(predicted):
        return traced(outputs)
