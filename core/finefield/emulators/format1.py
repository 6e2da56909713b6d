"""The models in project files of format 1, which stored each stage as a record. They are traced into graphs on reading.

The parameters here are that format's field names, and never change. These emulators must always predict what they did:
before changing how one of the stages below predicts, keep its present form here.
"""

from collections.abc import Callable
from typing import Any

from finefield.emulators.blend import Blend
from finefield.emulators.chain import Chain, Link
from finefield.emulators.collocation import Collocation
from finefield.emulators.model import OutputModel
from finefield.emulators.nargp import Sampled
from finefield.emulators.predictor import graph_of
from finefield.emulators.rna import Recursive
from finefield.emulators.scaling import VarianceScaling
from finefield.emulators.stages import Regression
from finefield.emulators.stretched import SinhMap, Stretched
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.process import Process


def _blend(members: Any, weights: Any, shares: Any) -> Blend:
    if any(isinstance(member, Blend) for member in members):  # each layer would multiply the time to trace it
        raise ValueError("a model blends blends")
    return Blend(members, weights, shares)


def _model(
    chain: Any,
    levels: Any,
    offset: Any,
    vectors: Any,
    shapes: Any,
    dof: Any,
    holdout: Any,
    coarse_mix: Any,
    logarithm: Any,
) -> OutputModel:
    graph = graph_of(chain, holdout["u"].shape[1], len(vectors), logarithm)
    return OutputModel(graph, levels, offset, vectors, shapes, dof, holdout, coarse_mix, logarithm is not None)


# By tag, what to make of a record's fields, which are passed by name.
FORMAT_1_RECORDS: dict[str, Callable[..., Any]] = {
    "Term": lambda shape, amplitude, view: Term(shape, amplitude, view),
    "Kernel": lambda terms, warp, tilt: Kernel(terms, warp, tilt),
    "Process": lambda kernel, points, noise, constant, weights: Process(kernel, points, noise, constant, weights),
    "Regression": lambda process, feed, transfer: Regression(process, feed, transfer),
    "Recursive": lambda process, feed, transfer: Recursive(process, feed, transfer),
    "Sampled": lambda process, feed, transfer, draws: Sampled(process, feed, transfer, draws=draws),
    "Stretch": lambda offset, vectors, limit, back, shift: SinhMap(offset, vectors, limit, back, shift),
    "Stretched": lambda process, feed, transfer, stretch: Stretched(process, feed, transfer, stretch=stretch),
    "Collocation": lambda process, offset, vectors, gains, centre, axes, floor: Collocation(
        process, offset, vectors, gains, centre, axes, floor
    ),
    "Blend": _blend,
    "Link": lambda stage, scale, carry, spread: Link(stage, VarianceScaling(scale), carry, spread),
    "Chain": lambda links: Chain(links),
    "Belief": lambda mean, parts: {"mean": mean, "parts": parts},
    "Holdout": lambda u, truth, belief: {"u": u, "truth": truth, **belief},
    "OutputModel": _model,
}
