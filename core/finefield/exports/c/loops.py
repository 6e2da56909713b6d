"""A plan, for one design, as a list of nested loops over flat arrays.

Slices, transposes and most reshapes only change strides, so they cost nothing when the model runs.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from finefield.exports.c.kernels import BLOCK, COMMUTATIVE, ELEMENTWISE
from finefield.numerics.graphs.operations import Step, size
from finefield.numerics.graphs.plans import Plan

# The arrays that an operand can lie in. The caller's array for result k is RESULTS + k.
NUMBERS, X, DX, WORK, RESULTS = range(5)
Lengths = tuple[int, ...]
_INDEXED = {"scatter": 0, "gather": 1}  # the operand whose last axis has a length of its own


@dataclass(frozen=True)
class ArrayView:
    """Entries of a flat array. In WORK, `start` counts from the `buffer`, until that has been given its place."""

    array: int
    start: int
    shape: Lengths
    strides: Lengths
    buffer: int | None = None

    def along(self, axes: Sequence[int | None]) -> "ArrayView":
        """With these axes, in this order. None adds an axis of length 1."""
        return replace(
            self,
            shape=tuple(1 if axis is None else self.shape[axis] for axis in axes),
            strides=tuple(0 if axis is None else self.strides[axis] for axis in axes),
        )

    def last(self, axis: int) -> "ArrayView":
        return self.along([*range(axis), *range(axis + 1, len(self.shape)), axis])

    def part(self, axis: int, start: int, stop: int) -> "ArrayView":
        shape = (*self.shape[:axis], stop - start, *self.shape[axis + 1 :])
        return replace(self, start=self.start + start * self.strides[axis], shape=shape)


@dataclass(frozen=True)
class Loop:
    """A kernel, which runs along the first of the axes, once for each place on the others."""

    kernel: str
    lengths: Lengths
    operands: tuple[ArrayView, ...]  # the result, then the arguments
    extent: int = 0  # see `kernels`
    results: frozenset[int] = frozenset()  # those of the caller's that need it


class Numbers:
    """The constants of one or more plans, end to end. Equal ones are kept once, as are a matrix and its transpose."""

    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}
        self._count = 0

    def add(self, values: np.ndarray) -> ArrayView:
        if (key := values.tobytes()) not in self._starts:
            if values.ndim > 1 and (turned := values.swapaxes(-1, -2)).tobytes() in self._starts:
                return self.add(turned).last(values.ndim - 2)
            self._starts[key], self._count = self._count, self._count + values.size
        return _dense(NUMBERS, values.shape, self._starts[key])

    def values(self) -> np.ndarray:
        return np.frombuffer(b"".join(self._starts))


def loops_of(plan: Plan, numbers: Numbers) -> tuple[list[Loop], int]:
    """The loops that give the plan's outputs, and how many doubles of WORK they need."""
    lowering = _Lowering(plan, numbers)
    return _placed(_with_results(lowering.loops), lowering.sizes)


def _dense(array: int, shape: Lengths, start: int = 0, buffer: int | None = None) -> ArrayView:
    return ArrayView(array, start, shape, tuple(prod(shape[axis + 1 :]) for axis in range(len(shape))), buffer)


class _Lowering:
    def __init__(self, plan: Plan, numbers: Numbers) -> None:
        self.loops: list[Loop] = []
        self.sizes: list[int] = []  # of the buffers
        self._plan, self._numbers = plan, numbers
        self._views = {k: _dense({"x": X, "dx": DX}[name], self._shape(k)) for k, name in plan.inputs.items()}
        for index, step in plan.steps.items():
            self._views[index] = self._lower(step, self._shape(index))
        for place, index in enumerate(plan.outputs):
            self._add("copy", _dense(RESULTS + place, self._shape(index)), self._view(index))

    def _shape(self, index: int) -> Lengths:
        return tuple(size((length,)) for length in self._plan.shapes[index])

    def _view(self, index: int) -> ArrayView:
        if index not in self._views:
            self._views[index] = self._numbers.add(self._plan.constant(index))
        return self._views[index]

    def _rows(self, index: int, swapped: bool = False) -> ArrayView:
        """For a kernel of pairs, which is quickest where a block of rows lie side by side. A constant is stored so."""
        if index in self._plan.inputs or index in self._plan.steps:
            view = self._view(index)
        else:
            rows = self._plan.constant(index).swapaxes(-1, -2) if swapped else self._plan.constant(index)
            swapped = rows.shape[-2] >= BLOCK
            view = self._numbers.add(rows.swapaxes(-1, -2) if swapped else rows)
        return view.last(len(view.shape) - 2) if swapped else view

    def _new(self, shape: Lengths) -> ArrayView:
        self.sizes.append(prod(shape))
        return _dense(WORK, shape, buffer=len(self.sizes) - 1)

    def _lower(self, step: Step, shape: Lengths) -> ArrayView:
        name, arguments, options = step
        match name:
            case "slice":
                return self._view(arguments[0]).part(*options)
            case "transpose":
                return self._view(arguments[0]).along(options)
            case "reshape":
                return self._reshaped(self._view(arguments[0]), shape)
        result = self._new(shape)
        match name:
            case "concatenate":
                (axis,), (a, b) = options, map(self._view, arguments)
                self._add("copy", result.part(axis, 0, a.shape[axis]), a)
                self._add("copy", result.part(axis, a.shape[axis], shape[axis]), b)
            case "matmul" | "distances":
                self._paired(name, result, self._rows(arguments[0]), self._rows(arguments[1], name == "matmul"))
            case "solve" | "backsolve":
                square = self._plan.constant(arguments[0])
                triangle = replace(self._numbers.add(square[np.tri(len(square), dtype=bool)]), shape=(1,))
                self._add(name, result.last(0), triangle, self._view(arguments[1]).last(0))
            case "sum":
                self._add(name, result.along([*range(len(shape)), None]), self._view(arguments[0]).last(*options))
            case _:
                self._add(name, result, *map(self._view, arguments))
        return result

    def _paired(self, kernel: str, result: ArrayView, a: ArrayView, b: ArrayView) -> None:
        """Each row of `a` with each row of `b`."""
        i, j = len(a.shape) - 1, len(b.shape) - 1
        result = result.along([*range(len(result.shape)), None])
        self._add(kernel, result, a.along([*range(i), None, i]), b.along([*range(j - 1), None, j - 1, j]))
        self.loops.append(_side_by_side(self.loops.pop()))

    def _reshaped(self, view: ArrayView, shape: Lengths) -> ArrayView:
        kept = [axis for axis, length in enumerate(view.shape) if length > 1]
        if [view.shape[axis] for axis in kept] == [length for length in shape if length > 1]:
            return view.along([kept.pop(0) if length > 1 else None for length in shape])
        if any(view.strides[axis] != prod(view.shape[axis + 1 :]) for axis in kept):
            self._add("copy", copy := self._new(view.shape), view)
            view = copy
        return _dense(view.array, shape, view.start, view.buffer)

    def _add(self, kernel: str, *operands: ArrayView) -> None:
        """The operands are broadcast together. Unless it works entry by entry, the kernel runs along the last axis."""
        shapes, extent = [each.shape for each in operands], 0
        if (indexed := _INDEXED.get(kernel)) is not None:
            shapes[indexed], extent = (*shapes[indexed][:-1], 1), shapes[indexed][-1]
        lengths = np.broadcast_shapes(*shapes)
        strides = [
            [0] * (len(lengths) - len(each.shape))
            + [s * (n > 1) for n, s in zip(each.shape, each.strides, strict=True)]
            for each in operands
        ]
        axes = list(zip(lengths, zip(*strides, strict=True), strict=True))[::-1]
        if kernel in ELEMENTWISE:
            # A short axis goes outside, since each call of a kernel has a cost.
            axes = sorted(_merged(axes), key=lambda axis: axis[0] < 8) or [(1, (0,) * len(operands))]
        else:
            axes = axes[:1] + _merged(axes[1:])
        lengths = tuple(length for length, _ in axes)
        views = [replace(each, shape=lengths, strides=tuple(s[k] for _, s in axes)) for k, each in enumerate(operands)]
        if kernel in COMMUTATIVE and views[1].strides[0] == 0:  # they are quickest with a single number second
            views[1:] = views[:0:-1]
        self.loops.append(Loop(kernel, lengths, tuple(views), extent))


def _side_by_side(loop: Loop) -> Loop:
    """Give a kernel of pairs any axis along which its results, and one argument's rows, are adjacent."""
    for axis in range(1, len(loop.lengths)):
        result, a, b = loop.operands
        a, b = sorted([a, b], key=lambda each: each.strides[axis])  # both kernels are symmetric
        if [each.strides[axis] for each in (result, a, b)] == [1, 0, 1]:
            operands = tuple(each.along([k for k in range(len(each.shape)) if k != axis]) for each in (result, a, b))
            return Loop(loop.kernel, operands[0].shape, operands, loop.lengths[axis])
    return replace(loop, extent=1)


def _merged(axes: list[tuple[int, Lengths]]) -> list[tuple[int, Lengths]]:
    """As few axes as visit the same entries. Each is a length with every operand's stride, innermost first."""
    merged: list[tuple[int, Lengths]] = []
    for length, strides in axes:
        if merged and strides == tuple(merged[-1][0] * stride for stride in merged[-1][1]):
            merged[-1] = merged[-1][0] * length, merged[-1][1]
        elif length > 1:
            merged.append((length, strides))
    return merged


def _with_results(loops: list[Loop]) -> list[Loop]:
    needs: dict[int | None, frozenset[int]] = {}
    marked = []
    for loop in reversed(loops):
        result, *arguments = loop.operands
        results = needs[result.buffer] if result.array == WORK else frozenset({result.array - RESULTS})
        for each in arguments:
            needs[each.buffer] = needs.get(each.buffer, frozenset()) | results
        marked.append(replace(loop, results=results))
    return marked[::-1]


def _placed(loops: list[Loop], sizes: list[int]) -> tuple[list[Loop], int]:
    """Each buffer takes the first gap that holds it, and leaves once it has last been read."""
    last = {each.buffer: place for place, loop in enumerate(loops) for each in loop.operands}
    starts: dict[int | None, int] = {None: 0}
    taken: list[tuple[int, int, int]] = []  # start, end, buffer
    placed, most = [], 1
    for place, loop in enumerate(loops):
        if (buffer := loop.operands[0].buffer) is not None and buffer not in starts:
            start = 0
            for begin, end, _ in taken:
                if begin - start >= sizes[buffer]:
                    break
                start = end
            insort(taken, (start, start + sizes[buffer], buffer))
            starts[buffer], most = start, max(most, start + sizes[buffer])
        operands = [replace(each, start=each.start + starts[each.buffer], buffer=None) for each in loop.operands]
        placed.append(replace(loop, operands=tuple(operands)))
        taken = [each for each in taken if last[each[2]] > place]
    return placed, most
