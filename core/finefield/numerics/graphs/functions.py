"""The part of NumPy that can be traced, in terms of a graph's operations."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from finefield.numerics.graphs.operations import DESIGN_AXES

_LARGEST = np.finfo(float).max


def refuse(what: str) -> NoReturn:
    raise TypeError(f"{what} cannot be traced. See finefield.numerics.graphs.functions for what can.")


def _traced(value: Any) -> bool:
    return hasattr(value, "tracer")


def _record(operation: str, *arguments: Any, options: tuple[Any, ...] = ()) -> Any:
    return next(filter(_traced, arguments)).tracer.record(operation, *arguments, options=options)


def _matmul(a: Any, b: Any) -> Any:
    if isinstance(b, np.ndarray) and b.ndim == 2 and len(b) == a.shape[-1] and b.size:
        # Many a matrix only scales its columns, or some adjacent ones.
        first = int(b[:, 0].astype(bool).argmax())
        if len(diagonal := b.diagonal(-first)) == b.shape[1] and np.count_nonzero(b) == np.count_nonzero(diagonal):
            a = a[..., first : first + len(diagonal)]
            return a if (diagonal == 1).all() else a * diagonal
    product = _record("matmul", a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    *outer, rows, columns = product.shape
    return product.reshape(*outer, *[rows] * (a.ndim > 1), *[columns] * (b.ndim > 1))


def _concatenate(parts: Sequence[Any], axis: int = 0) -> Any:
    tracer = next(filter(_traced, parts)).tracer
    filled = [part for part in parts if part.shape[axis]] or parts[:1]
    if len(filled) == 1:
        return filled[0]
    half = len(filled) // 2  # joining them one by one would copy the first as often as there are parts
    sides = [_concatenate([tracer.symbol(k) for k in side], axis) for side in (filled[:half], filled[half:])]
    return _record("concatenate", *sides, options=(axis % filled[0].ndim,))


def _expand_dims(a: Any, axis: int) -> Any:
    axis %= a.ndim + 1
    return a.reshape((*a.shape[:axis], 1, *a.shape[axis:]))


def _moveaxis(a: Any, source: int, destination: int) -> Any:
    order = [axis for axis in range(a.ndim) if axis != source % a.ndim]
    order.insert(destination % a.ndim, source % a.ndim)
    return a.transpose(order)


def _swapaxes(a: Any, first: int, second: int) -> Any:
    order = list(range(a.ndim))
    order[first], order[second] = order[second], order[first]
    return a.transpose(order)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, int | float) and exponent in (0.5, 1, 2):
        return np.sqrt(base) if exponent == 0.5 else base if exponent == 1 else base * base
    return _record("power", base, exponent)


def _clip(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    a = a if min is None else np.maximum(a, min)
    return a if max is None else np.minimum(a, max)


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _record("where", a, fill_value, fill_value)


def _nan_to_num(a: Any, nan: float = 0.0, posinf: float = _LARGEST, neginf: float = -_LARGEST) -> Any:
    return np.where(np.isfinite(a), a, np.where(a > 0, posinf, np.where(a < 0, neginf, nan)))


def _round(a: Any) -> Any:
    """Halves go to the even number."""
    below = np.floor(a)
    return np.where(a - below == 0.5, 2 * np.floor(a / 2 + 0.5), below + (a - below > 0.5))


def _along(operation: str, a: Any, axis: int) -> Any:
    return _moveaxis(_moveaxis(a, axis, -1).step(operation), -1, axis)


def _gather(a: Any, indices: Any, axis: int) -> Any:
    return _moveaxis(_record("gather", _moveaxis(a, axis, -1), _moveaxis(indices, axis, -1)), -1, axis)


def _from_start(indices: Any, length: Any) -> Any:
    """Negative indices count from the end. Only those that are known can be refused for being out of range."""
    if length in DESIGN_AXES:
        refuse("Picking designs")
    return indices + length * (indices < 0) if _traced(indices) else np.arange(length)[np.asarray(indices)]


def _take(a: Any, indices: Any, axis: int) -> Any:
    axis %= a.ndim
    indices = _from_start(indices, a.shape[axis])
    if _traced(indices):
        if any(length in DESIGN_AXES for length in a.shape):
            refuse("Taking every design's indices from every design")
        rows = _moveaxis(a, axis, -1)
        found = _record("gather", rows[(None,) * indices.ndim], indices[(..., *[None] * a.ndim)])[..., 0]
        order = list(range(found.ndim))
        return found.transpose(order[indices.ndim :][:axis] + order[: indices.ndim] + order[indices.ndim + axis :])
    found = _gather(a, indices.reshape([-1 if k == axis else 1 for k in range(a.ndim)]), axis)
    return found.reshape(*a.shape[:axis], *indices.shape, *a.shape[axis + 1 :])


def _reduction(function: Callable[[Any, int], Any]) -> Callable[..., Any]:
    """From a function that leaves its axis with the length 1."""

    def reduced(a: Any, axis: int | tuple[int, ...], keepdims: bool = False) -> Any:
        axes = [k % a.ndim for k in (axis if isinstance(axis, tuple) else [axis])]
        a = reduce(function, axes, a)
        return a if keepdims else a.reshape([length for k, length in enumerate(a.shape) if k not in axes])

    return reduced


def _sum(a: Any, axis: int | tuple[int, ...], keepdims: bool = False) -> Any:
    for k in sorted((int(k) % a.ndim for k in (axis if isinstance(axis, tuple) else [axis])), reverse=True):
        a = a[(*[slice(None)] * k, 0)] if a.shape[k] == 1 else a.step("sum", k)
        a = _expand_dims(a, k) if keepdims else a
    return a


def _mean(a: Any, axis: int, keepdims: bool = False) -> Any:
    return _sum(a, axis, keepdims) / a.shape[axis]


def _diff(a: Any, axis: int = -1) -> Any:
    before = (slice(None),) * (axis % a.ndim)
    return a[(*before, slice(1, None))] - a[(*before, slice(-1))]


COMPOSED: dict[Any, Callable[..., Any]] = {
    np.matmul: _matmul,
    np.power: _power,
    np.square: lambda a: a * a,
    np.negative: lambda a: a * -1,
    np.log10: lambda a: np.log(a) / np.log(10),
    np.outer: lambda a, b: a[:, None] * b,
    np.clip: _clip,
    np.sign: lambda a: np.where(a > 0, 1, np.where(a < 0, -1, a * 0)),
    np.ceil: lambda a: -np.floor(-a),
    np.trunc: lambda a: np.where(a < 0, np.ceil(a), np.floor(a)),
    np.round: _round,
    np.rint: _round,
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    # Truth
    np.greater: lambda a, b: np.less(b, a),
    np.less_equal: lambda a, b: np.less(a, b) + np.equal(a, b),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.not_equal: lambda a, b: 1 - np.equal(a, b),
    np.isnan: lambda a: a != a,
    np.isfinite: lambda a: np.abs(a) < np.inf,
    np.logical_not: lambda a: a == 0,
    np.logical_and: lambda a, b: np.where(a, b != 0, 0),
    np.logical_or: lambda a, b: np.where(a, 1, b != 0),
    np.invert: lambda a: a == 0,  # ~, & and | are for truth values only
    np.bitwise_and: np.minimum,
    np.bitwise_or: np.maximum,
    np.where: partial(_record, "where"),
    np.nan_to_num: _nan_to_num,
    np.fmax: lambda a, b: np.where(np.less(a, b) | np.isnan(a), b, a),
    np.fmin: lambda a, b: np.where(np.less(b, a) | np.isnan(a), b, a),
    # Along an axis
    np.sum: _sum,
    np.mean: _mean,
    np.any: lambda a, axis, keepdims=False: _sum(a != 0, axis, keepdims) > 0,
    np.all: lambda a, axis, keepdims=False: _sum(a == 0, axis, keepdims) == 0,
    np.linalg.norm: lambda a, axis, keepdims=False: np.sqrt(_sum(a * a, axis, keepdims)),
    np.argmax: _reduction(partial(_along, "argmax")),
    np.argmin: _reduction(lambda a, axis: _along("argmax", -a, axis)),
    np.max: _reduction(lambda a, axis: _gather(a, _along("argmax", a, axis), axis)),
    np.min: _reduction(lambda a, axis: _gather(a, _along("argmax", -a, axis), axis)),
    np.cumsum: lambda a, axis: _along("cumsum", a, axis),
    np.diff: _diff,
    np.argsort: lambda a, axis=-1, kind=None, stable=None: _along("argsort", a, axis),  # always stable
    np.sort: lambda a, axis=-1: _gather(a, _along("argsort", a, axis), axis),
    np.take: _take,
    np.take_along_axis: lambda a, indices, axis: _gather(a, _from_start(indices, a.shape[axis]), axis),
    # Shapes
    np.full_like: _full_like,
    np.ones_like: partial(_full_like, fill_value=1),
    np.zeros_like: partial(_full_like, fill_value=0),
    np.expand_dims: _expand_dims,
    np.moveaxis: _moveaxis,
    np.swapaxes: _swapaxes,
    np.concatenate: _concatenate,
    np.stack: lambda parts, axis=0: _concatenate([_expand_dims(part, axis) for part in parts], axis),
    np.hstack: lambda parts: _concatenate(parts, min(parts[0].ndim - 1, 1)),
    np.column_stack: lambda parts: _concatenate([part[:, None] if part.ndim == 1 else part for part in parts], 1),
}
