"""The operations that a graph may hold: the shape that each gives, and what it computes.

Stored graphs depend on these meanings, so none may change. A new operation raises `graph.VERSION`.

An axis has a fixed length, or is "n" or "m": the designs of the first or the second set. No operation mixes the
entries along those, so a program may take designs one at a time.

Every number is a double, truth values and indices too, and arithmetic is IEEE's: nothing raises or turns complex.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from itertools import zip_longest
from math import prod
from operator import itemgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from finefield.numerics.triangular import factorise, solve

Shape = tuple[Any, ...]
DESIGN_AXES = ("n", "m")


class Step(NamedTuple):
    """One operation on the results of earlier steps. Besides `OPERATIONS`, there are:

    - "constant", with the options (start, *shape): that many of the graph's numbers, last axis fastest;
    - "input", with the options (name, *shape). If it has an argument, that is its value unless another is given.
    """

    operation: str
    arguments: tuple[int, ...]
    options: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Primitive:
    arity: int
    shape: Callable[..., Shape]  # of the arguments' shapes, then the options; raises ValueError if they do not fit
    function: Callable[..., Callable[..., np.ndarray]]  # from the options, a function of the arguments
    constants: int = 0  # how many of the first arguments must be the same for every design


@lru_cache(4096)
def size(shape: Shape) -> int:
    """For one design."""
    return prod(length for length in shape if isinstance(length, int))


def need(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"a model's graph has {what}")


def _broadcast(a: Shape, b: Shape) -> Shape:
    if a == b or not b:
        return a
    pairs = list(zip_longest(a[::-1], b[::-1], fillvalue=1))[::-1]
    need(all(x == y or 1 in (x, y) for x, y in pairs), "shapes that do not broadcast")
    return tuple(y if x == 1 else x for x, y in pairs)


def _fixed(shape: Shape, axis: int) -> int:
    need(0 <= axis < len(shape) and shape[axis] not in DESIGN_AXES, "a step along a wrong axis")
    return shape[axis]


def _with(shape: Shape, axis: int, *lengths: int) -> Shape:
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def _matmul(a: Shape, b: Shape) -> Shape:
    need(_fixed(b, len(b) - 2) == _fixed(a, len(a) - 1) and len(a) > 1, "a product of matrices that do not fit")
    return (*_broadcast(a[:-2], b[:-2]), a[-2], b[-1])


def _distances(a: Shape, b: Shape) -> Shape:
    need(len(a) == len(b) == 2 and _fixed(a, 1) == b[1], "distances between unlike rows")
    return a[0], b[0]


def _triangular(square: Shape, other: Shape | None = None, rank: int = 2) -> Shape:
    other = square if other is None else other
    need(len(other) == rank and square == (_fixed(other, 0),) * 2, "a triangular matrix that does not fit")
    return other if rank == 2 else square


def _sum(a: Shape, axis: int) -> Shape:
    _fixed(a, axis)
    return _with(a, axis)


def _slice(a: Shape, axis: int, start: int, stop: int) -> Shape:
    need(0 <= start <= stop <= _fixed(a, axis), "a slice past an array's end")
    return _with(a, axis, stop - start)


def _concatenate(a: Shape, b: Shape, axis: int) -> Shape:
    length = _fixed(a, axis) + _fixed(b, axis)
    need(_with(a, axis) == _with(b, axis), "unlike arrays joined")
    return _with(a, axis, length)


def _transpose(a: Shape, *axes: int) -> Shape:
    need(sorted(axes) == list(range(len(a))), "a wrong order of axes")
    return tuple(a[axis] for axis in axes)


def _reshape(a: Shape, *shape: Any) -> Shape:
    def places(lengths: Shape) -> list[tuple[str, int]]:
        return [(length, size(lengths[:k])) for k, length in enumerate(lengths) if length in DESIGN_AXES]

    need(size(a) == size(shape) and places(a) == places(shape) and len(places(a)) < 2, "a reshape that does not fit")
    return shape


def _along(a: Shape) -> Shape:
    _fixed(a, len(a) - 1)
    return a


def _gather(a: Shape, indices: Shape) -> Shape:
    need(len(_along(a)) == len(_along(indices)), "indices that do not fit")
    return (*_broadcast(a[:-1], indices[:-1]), indices[-1])


def _scatter(values: Shape, indices: Shape, length: int) -> Shape:
    need(len(_along(values)) == len(indices) and _broadcast(values, indices) == values, "indices that do not fit")
    return _along((*values[:-1], length))


def _places(indices: np.ndarray, *shape: int) -> np.ndarray:
    """Where indices along the last axis point in a flat array of that shape."""
    within = np.fmin(np.fmax(indices, 0), shape[-1] - 1).astype(np.intp)
    return within + np.arange(0, prod(shape), shape[-1]).reshape(*shape[:-1], 1)


def _gathered(a: np.ndarray, indices: np.ndarray) -> np.ndarray:
    if indices.size == indices.shape[-1]:  # the same for every row
        return a.take(_places(indices.ravel(), a.shape[-1]), axis=-1)
    return a.take(_places(indices, *a.shape))


def _scattered(values: np.ndarray, indices: np.ndarray, length: int) -> np.ndarray:
    shape = (*values.shape[:-1], length)
    places = np.broadcast_to(_places(indices, *shape), values.shape)
    return np.bincount(places.ravel(), values.ravel(), prod(shape)).reshape(shape).astype(float, copy=False)


VIEWS = ("slice", "transpose", "reshape")  # here, their results share memory with their arguments
UNARY = {
    "abs": np.absolute,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "floor": np.floor,
}
BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,  # as C's pow
    "min": np.minimum,  # these two give NaN if either number is
    "max": np.maximum,
}


def _always(function: Callable[..., np.ndarray]) -> Callable[[], Callable[..., np.ndarray]]:
    return lambda: function


OPERATIONS = {
    **{name: Primitive(1, lambda a: a, _always(function)) for name, function in UNARY.items()},
    **{name: Primitive(2, _broadcast, _always(function)) for name, function in BINARY.items()},
    "less": Primitive(2, _broadcast, _always(lambda a, b: np.less(a, b).astype(float))),  # 1 or 0; 0 with NaN
    "equal": Primitive(2, _broadcast, _always(lambda a, b: np.equal(a, b).astype(float))),
    "where": Primitive(3, lambda *each: reduce(_broadcast, each), _always(np.where)),  # the third where the first is 0
    "matmul": Primitive(2, _matmul, _always(np.matmul)),  # over the last two axes; any others broadcast
    "distances": Primitive(2, _distances, _always(partial(cdist, metric="sqeuclidean"))),  # squared, between rows
    "solve": Primitive(2, lambda a, b: _triangular(a, b), _always(solve), constants=1),  # L⁻¹B, for a lower L
    "backsolve": Primitive(2, lambda a, b: _triangular(a, b), _always(partial(solve, transposed=True)), constants=1),
    "sum": Primitive(1, _sum, lambda axis: partial(np.add.reduce, axis=axis)),
    "slice": Primitive(1, _slice, lambda axis, *ends: itemgetter((*[slice(None)] * axis, slice(*ends)))),
    "concatenate": Primitive(2, _concatenate, lambda axis: lambda a, b: np.concatenate((a, b), axis)),
    "transpose": Primitive(1, _transpose, lambda *axes: methodcaller("transpose", axes)),
    "reshape": Primitive(
        1, _reshape, lambda *shape: methodcaller("reshape", [-1 if k in DESIGN_AXES else k for k in shape])
    ),
    # These work along the last axis. NaN counts as greater than any number, and of equals the first comes first.
    "argmax": Primitive(1, lambda a: (*_along(a)[:-1], 1), _always(lambda a: a.argmax(-1)[..., None].astype(float))),
    "argsort": Primitive(1, _along, _always(lambda a: a.argsort(-1, "stable").astype(float))),
    "cumsum": Primitive(1, _along, _always(methodcaller("cumsum", -1))),
    # An index is rounded down and moved into range, and NaN is 0. The axes before the last broadcast.
    "gather": Primitive(2, _gather, _always(_gathered)),  # a[..., indices[..., k]]
    "scatter": Primitive(2, _scatter, lambda length: partial(_scattered, length=length)),  # summed at their indices
    # These take only constants. They keep large matrices out of files, and another program is given their results.
    "cholesky": Primitive(2, lambda a, b: _triangular(a, b, 1), _always(lambda a, d: factorise(a, d)[0]), constants=2),
    "invert": Primitive(1, lambda a: _triangular(a), _always(lambda a: solve(a, np.eye(len(a)))), constants=1),
}
