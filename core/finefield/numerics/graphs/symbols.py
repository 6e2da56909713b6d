"""Arrays that record what is done to them. `functions` lists the NumPy functions that they take."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from finefield.numerics.graphs.functions import COMPOSED, refuse
from finefield.numerics.graphs.operations import BINARY, DESIGN_AXES, UNARY, Shape, size

if TYPE_CHECKING:
    from finefield.numerics.graphs.tracing import Tracer

_NAMES: dict[Any, str] = {function: name for name, function in (UNARY | BINARY).items()}
_NAMES |= {np.less: "less", np.equal: "equal"}


def _method(function: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: COMPOSED[function](*arguments, **options)


class Symbol(NDArrayOperatorsMixin):
    """An array whose values are not known yet, nor its number of designs.

    A truth value is the number 0 or 1, so the sum of two is a count, where NumPy would give their "or".
    """

    __slots__ = ("index", "shape", "tracer")

    def __init__(self, tracer: "Tracer", index: int, shape: Shape) -> None:
        self.tracer, self.index, self.shape = tracer, index, shape

    sum, mean, cumsum, any, all = map(_method, (np.sum, np.mean, np.cumsum, np.any, np.all))
    max, min, argmax, argmin, argsort = map(_method, (np.max, np.min, np.argmax, np.argmin, np.argsort))
    clip, take, swapaxes = map(_method, (np.clip, np.take, np.swapaxes))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def step(self, operation: str, *options: Any) -> "Symbol":
        return self.tracer.record(operation, self, options=options)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        refuse("Making an array of symbols")

    def __bool__(self) -> NoReturn:
        refuse("A choice that depends on the design")

    def __len__(self) -> int:
        return refuse("The number of designs") if self.shape[0] in DESIGN_AXES else self.shape[0]

    def __iter__(self) -> Iterator["Symbol"]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> "Symbol":
        """By numbers, slices, `None` and `...`, or by one array of indices among slices."""
        parts = list(key) if isinstance(key, tuple) else [key]
        named = sum(part is not None and part is not ... for part in parts)
        parts = [k for part in parts for k in ([slice(None)] * (self.ndim - named) if part is ... else [part])]
        picks = [part for part in parts if part is not None and not isinstance(part, slice)]
        if len(picks) > 1 and not all(isinstance(part, int | np.integer) for part in picks):
            refuse("An array of indices with other indices")
        result, axis = self, 0
        for part in parts:
            before, later = result.shape[:axis], result.shape[axis + 1 :]
            if part is None:
                result = result.reshape(*before, 1, *result.shape[axis:])
            elif not (isinstance(part, slice) and part == slice(None)):
                if result.shape[axis] in DESIGN_AXES:
                    refuse("Picking designs")
                result = result._pick(axis, part)
                axis = result.ndim - len(later) - 1
            axis += 1
        return result

    def _pick(self, axis: int, part: Any) -> "Symbol":
        if not isinstance(part, int | np.integer | slice):
            mask = not isinstance(part, Symbol) and np.asarray(part).dtype == bool
            return self.take(np.arange(self.shape[axis])[part] if mask else part, axis)
        kept = range(self.shape[axis])[part]
        if isinstance(kept, int):
            return self._pick(axis, slice(kept, kept + 1)).reshape(*self.shape[:axis], *self.shape[axis + 1 :])
        if kept.step != 1:
            return self.take(kept, axis)
        return self if len(kept) == self.shape[axis] else self.step("slice", axis, kept.start, kept.start + len(kept))

    def reshape(self, *shape: Any) -> "Symbol":
        """-1 stands for the designs, unless the shape names them, as in `a.reshape(a.shape[0], -1)`."""
        shape = tuple(k if isinstance(k, str) else int(k) for k in (shape[0] if _packed(shape) else shape))
        if -1 in shape:
            free = [length for length in self.shape if length in DESIGN_AXES and length not in shape]
            shape = tuple([*free, size(self.shape) // -size(shape)][0] if length == -1 else length for length in shape)
        return self if shape == self.shape else self.step("reshape", *shape)

    def transpose(self, *axes: Any) -> "Symbol":
        axes = tuple(int(axis) % self.ndim for axis in (axes[0] if _packed(axes) else axes))
        return self if axes == tuple(range(self.ndim)) else self.step("transpose", *axes)

    @property
    def T(self) -> "Symbol":
        return self.transpose(*reversed(range(self.ndim)))

    def copy(self) -> "Symbol":
        return self

    def astype(self, kind: Any) -> Any:
        """Whole numbers are doubles too, so NaN stays NaN."""
        if np.dtype(kind) == bool:
            return self != 0
        if np.dtype(kind).kind == "i":
            return np.trunc(self)
        return self if np.dtype(kind) == float else refuse(f"The type {np.dtype(kind)}")

    def __array_ufunc__(self, function: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        # `a += b` may make a new symbol, since no other name can be meant to see the change.
        if method != "__call__" or set(options) - {"out"} or not isinstance(options.get("out", [self])[0], Symbol):
            refuse(f"This use of numpy.{function.__name__}")
        if function in COMPOSED:
            return COMPOSED[function](*arguments)
        if function not in _NAMES:
            refuse(f"numpy.{function.__name__}")
        if function in (np.add, np.multiply):
            other = arguments[arguments[0] is self]
            if isinstance(other, int | float) and other == function.identity:
                return self
        return self.tracer.record(_NAMES[function], *arguments)

    def __array_function__(self, function: Callable[..., Any], _: Any, arguments: Any, options: Any) -> Any:
        if function not in COMPOSED:
            refuse(f"numpy.{function.__name__}")
        return COMPOSED[function](*arguments, **options)


def _packed(arguments: tuple[Any, ...]) -> bool:
    return len(arguments) == 1 and isinstance(arguments[0], tuple | list)
