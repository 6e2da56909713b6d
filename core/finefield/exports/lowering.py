"""A plan in fewer operations: those that ONNX has, and that ONNX Runtime runs in double precision.

In the result every index is in range, and nothing that is ranked is NaN, for ONNX leaves those cases open.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from finefield.numerics.graphs import Tracer, apply, traced
from finefield.numerics.graphs.plans import Plan

_BLOCK = 64  # rows that are solved for at a time


def lowered(plan: Plan) -> Plan:
    def outputs(tracer: Tracer) -> dict[str, Any]:
        values = {index: tracer.input(name, *plan.shapes[index]) for index, name in plan.inputs.items()}
        values |= {index: plan.constant(index) for index in plan.constants}
        for index, (name, arguments, options) in plan.steps.items():
            given = [values[k] for k in arguments]
            values[index] = _RULES[name](*given, *options) if name in _RULES else apply(name, *given, options=options)
        return {str(place): values[index] for place, index in enumerate(plan.outputs)}

    graph = traced(outputs)
    return graph.plan(list(graph.program.outputs), list(plan.inputs.values()))


def _expm1(a: Any) -> Any:
    """Here and in `_log1p`, Kahan's ratio cancels the rounding of a number near 1."""
    rounded = np.exp(a)
    return np.where(rounded == 1, a, (rounded - 1) * np.where(np.abs(a) < 0.5, a / np.log(rounded), 1))


def _log1p(a: Any) -> Any:
    rounded = 1 + a
    return np.where(rounded == 1, a, np.log(rounded) * np.where(np.abs(a) < 0.5, a / (rounded - 1), 1))


def _asinh(a: Any) -> Any:
    size, square = np.abs(a), a * a
    value = np.where(size < 1e9, _log1p(size + square / (1 + np.sqrt(1 + square))), np.log(size) + np.log(2))
    return np.where(a < 0, -value, value)


def _solve(lower: np.ndarray, right: Any) -> Any:
    """Substitution by blocks. A block's inverse loses digits that an interval needs; one refinement restores them."""
    found = None
    for start in range(0, len(lower), _BLOCK):
        rows = slice(start, start + _BLOCK)
        rest = right[rows] if found is None else right[rows] - lower[rows, :start] @ found
        block = np.tril(lower[rows, rows])
        inverse = apply("invert", block)
        part = inverse @ rest
        part = part + inverse @ (rest - block @ part)
        found = part if found is None else np.concatenate([found, part])
    return found


def _backsolve(lower: np.ndarray, right: Any) -> Any:
    back = np.arange(len(lower))[::-1]
    return _solve(lower.T[::-1, ::-1], right[back])[back]


def _within(indices: Any, length: int) -> Any:
    return np.where(indices > 0, np.minimum(indices, length - 1), 0)


def _argmax(a: Any) -> Any:
    missing = np.isnan(a)
    return apply("argmax", np.where(missing.sum(-1, keepdims=True), missing, a))


def _argsort(a: Any) -> Any:
    missing = np.isnan(a)
    order = apply("argsort", np.where(missing, np.inf, a))
    return apply("gather", order, apply("argsort", apply("gather", missing, order)))


_RULES: dict[str, Callable[..., Any]] = {
    "expm1": _expm1,
    "log1p": _log1p,
    "cos": lambda a: 1 - 2 * np.sin(a / 2) ** 2,
    "sinh": lambda a: (_expm1(a) - _expm1(-a)) / 2,
    "cosh": lambda a: (np.exp(a) + np.exp(-a)) / 2,
    "asinh": _asinh,
    "distances": lambda a, b: ((a[:, None, :] - b[None]) ** 2).sum(2),
    "solve": _solve,
    "backsolve": _backsolve,
    "argmax": _argmax,
    "argsort": _argsort,
    "gather": lambda a, indices: apply("gather", a, _within(indices, a.shape[-1])),
    "scatter": lambda a, indices, length: apply("scatter", a, _within(indices, length), options=(length,)),
}
