"""Reductions of arithmetic on fields, laid out on some meshes. The same lines measure a run and read a prediction.

Values are (designs, steps, places), with a length of 1 where they do not vary. Each may carry a *reach*: how far the
fields' bands could move it. All of it can be traced.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from finefield.errors import FinefieldError
from finefield.numerics import levels
from finefield.quantities import coverage, regions, tree
from finefield.quantities.tree import Coordinate, FieldValue, InputValue, Number, Operation, Reduction
from finefield.study import Mesh
from finefield.study.regions import FACETING

Banded = tuple[Any, Any]  # values, and their reach or None
Reader = Callable[["Tap"], Banded]  # gives (designs, points) of a tap's output, at its `points`

_TIED = 1e-9  # of a field's range: peaks this close are equal, and the first on the axis counts
_HALF_CELL = 1.0  # how many cells beyond the outermost centre a field on cells may be read, if its outline is not known


@dataclass(frozen=True, eq=False)
class _Blend:
    """A sparse matrix as a few gathers, among the columns that it uses."""

    used: np.ndarray
    columns: np.ndarray  # (rows, entries), as places among `used`
    weights: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "_Blend":
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.data[np.abs(matrix.data) < 1e-12] = 0
        matrix.eliminate_zeros()
        used, columns = np.unique(matrix.indices, return_inverse=True)
        counts = np.diff(matrix.indptr)[:, None]
        entries = np.arange(counts.max())
        places = matrix.indptr[:-1, None] + np.minimum(entries, counts - 1)
        return cls(used, columns[places], matrix.data[places] * (entries < counts))

    def __call__(self, values: Any, axis: int) -> Any:
        if self.columns.shape == (len(self.used), 1) and (np.diff(self.columns[:, 0]) == 1).all():
            return values
        weights = self.weights.T if axis == 2 else self.weights.T[:, :, None]
        return sum(np.take(values, own, axis) * share for own, share in zip(self.columns.T, weights, strict=True))


_ONE = _Blend(np.zeros(1, dtype=np.intp), np.zeros((1, 1), dtype=np.intp), np.ones((1, 1)))


@dataclass(frozen=True, eq=False)
class Tap:
    """One output, where and when a reduction reads it."""

    output: str
    along: _Blend = _ONE
    across: _Blend = _ONE
    width: int = 1  # the output's points at each step

    @property
    def points(self) -> np.ndarray:
        return np.add.outer(self.width * self.along.used, self.across.used).ravel()

    def placed(self, values: Any) -> Any:
        return self.along(self.across(values.reshape(-1, len(self.along.used), len(self.across.used)), 2), 1)


@dataclass(frozen=True, eq=False)
class Integrand:
    """A reduction with the places, times and weights at which its body is worked out."""

    reduction: Reduction
    times: np.ndarray
    lengths: np.ndarray  # of time that each stands for
    places: np.ndarray  # (places, axes)
    axes: tuple[str, ...]
    sizes: np.ndarray  # of the places or, if there are `cells`, of those
    cells: np.ndarray | None
    taps: dict[tree.Node, Tap] = field(default_factory=dict)
    inner: dict[Reduction, "Integrand"] = field(default_factory=dict)

    @classmethod
    def of(
        cls, reduction: Reduction, meshes: Mapping[str, Mesh | None], cut: bool = False, times: np.ndarray | None = None
    ) -> "Integrand":
        """With `cut`, an extreme may lie on a box's face. One that is `stepwise` takes the `times` from outside."""
        lengths, kind = np.ones(1), reduction.kind
        if times is None and reduction.clock:
            clock = _field_mesh(reduction.clock, meshes)
            times, lengths = regions.steps(reduction, clock if clock.clock is None else clock.clock)
        matrix, sizes, cells, space = coverage.picking(np.zeros(1, dtype=np.intp), 1), np.ones(1), None, None
        if reduction.spatial:
            space = _field_mesh(reduction.output, meshes).space
            if any(axis >= len(space.axes) for axis, _, _ in reduction.box):
                raise FinefieldError(f"The mesh of '{reduction.output}' lacks a coordinate of the box.")
            matrix, sizes, cells = _sampled(reduction, space, cut)
        places, axes = (np.empty((1, 0)), ()) if space is None else (matrix @ space.points, space.axes)
        found = cls(reduction, np.zeros(1) if times is None else times, lengths, places, axes, sizes, cells)
        for leaf in () if kind in ("volume", "duration") else dict.fromkeys(tree.leaves(found.body)):
            if isinstance(leaf, FieldValue):
                found.taps[leaf] = found._tap(leaf, _field_mesh(leaf.output, meshes), space, matrix)
            elif isinstance(leaf, Reduction) and leaf.kind == "value":
                found.taps[leaf] = Tap(leaf.output)
            elif isinstance(leaf, Reduction):
                found.inner[leaf] = cls.of(leaf, meshes, cut, times if leaf.stepwise else None)
        return found

    @property
    def body(self) -> tree.Node:
        return FieldValue(self.reduction.output) if self.reduction.body is None else self.reduction.body

    @property
    def every_tap(self) -> list[Tap]:
        return [*self.taps.values(), *(tap for each in self.inner.values() for tap in each.every_tap)]

    @property
    def size(self) -> int:
        """About how many values one design takes."""
        own = len(self.times) * (len(self.places) if self.cells is None else self.cells.size)
        return max([own, *(each.size for each in self.inner.values())])

    @property
    def limits(self) -> tuple[float, float]:
        """What its kind keeps it within."""
        reduction = self.reduction
        if reduction.kind in tree.PLACES:
            return float(self._coordinate(reduction.axis).min()), float(self._coordinate(reduction.axis).max())
        if reduction.kind == "first_time":
            never = self.times[-1] if reduction.never == np.inf else reduction.never
            return (self.times[0], np.inf) if never is None else (min(self.times[0], never), max(self.times[-1], never))
        return (0.0, 1.0) if reduction.kind == "share" else (-np.inf, np.inf)

    def _tap(self, leaf: FieldValue, mesh: Mesh, space: Mesh | None, matrix: sparse.csr_array) -> Tap:
        output, along = leaf.output, _ONE
        if (clock := mesh if leaf.history else mesh.clock) is not None:
            if not clock.contains(self.times).all():
                raise FinefieldError(f"'{output}' does not last as long as '{self.reduction.clock}'. Give a window.")
            along = _Blend.of(clock.interpolation(self.times))
        if leaf.history or space is None:
            return Tap(output, along)
        own = mesh.space
        if not (own.same_as(space) and own.present[matrix.indices].all()):
            if len(own.axes) != len(space.axes) or not (own.located and space.located):
                raise FinefieldError(f"'{output}' and '{self.reduction.output}' do not lie in one space.")
            reach = _HALF_CELL if own.given_weights is not None and own.region.cells is None else FACETING
            if not (own if len(own.absent) else own.region).contains(self.places, reach).all():
                raise FinefieldError(
                    f"'{output}' has no values in some of the region of '{self.reduction.output}'. "
                    "Keep to a box or a part that both cover."
                )
            matrix = own.interpolation(self.places)
        return Tap(output, along, _Blend.of(matrix), len(own))

    def __call__(self, x: np.ndarray, read: Reader) -> Banded:
        """(designs, 1, 1) twice, or (designs, steps, 1) if it is stepwise."""
        reduction, nothing = self.reduction, 0 * x[:, :1, None]
        if reduction.kind == "volume":
            return nothing + self.sizes.sum(), None
        if reduction.kind == "duration":
            return nothing + np.ptp(self.times), None
        values, reach = self._worked_out(self.body, x, read, {})
        shape = len(self.times), len(self.places)
        values, reach = (
            each if each is None or each.shape[1:] == shape else each + nothing + np.zeros(shape)
            for each in (values, reach)
        )
        with np.errstate(all="ignore"):
            found = self._reduced(values, reduction.never)
            return found, None if reach is None else self._reach(values, reach, found)

    def _worked_out(self, node: tree.Node, x: np.ndarray, read: Reader, known: dict[tree.Node, Banded]) -> Banded:
        match node:
            case _ if node in known:
                return known[node]
            case Number(value):
                return value, None
            case InputValue(_, column):
                return x[:, column, None, None], None
            case Coordinate(name):
                return self._coordinate(name), None
            case Operation(name, operands):
                known[node] = _operated(name, [self._worked_out(each, x, read, known) for each in operands])
            case Reduction() if node in self.inner:
                known[node] = self.inner[node](x, read)
            case _:
                values, reach = read(tap := self.taps[node])
                known[node] = tap.placed(values), None if reach is None else tap.placed(reach)
        return known[node]

    def _coordinate(self, name: str) -> np.ndarray:
        return self.places[None, None, :, self.axes.index(name)] if name in self.axes else self.times[None, :, None]

    def _rows(self, values: Any) -> Any:
        """A row for each number that is asked for."""
        return values if self.reduction.stepwise else values.reshape(-1, 1, values.shape[1] * values.shape[2])

    def _total(self, values: Any, mean: bool = True) -> Any:
        weights = self.sizes if self.reduction.stepwise else np.outer(self.lengths, self.sizes).ravel()
        return self._rows(values) @ (weights / weights.sum() if mean else weights)[:, None]

    def _reduced(self, values: Any, never: float | None) -> Any:
        reduction = self.reduction
        match reduction.kind:
            case "max":
                return self._rows(values).max(axis=2)[:, :, None]
            case "min":
                return self._rows(values).min(axis=2)[:, :, None]
            case "std":
                return np.sqrt(self._total((values - self._total(values)) ** 2))
            case "share":
                return levels.share_above(*self._corners(values), reduction.strict)[:, :, None]
            case "percentile":
                return levels.percentile(*self._corners(values), reduction.percent)[:, :, None]
            case "first_time":
                otherwise = np.nan if never is None else self.times[-1] if never == np.inf else never
                return levels.first_reached(values[:, :, 0], self.times, reduction.strict, otherwise)[:, None, None]
            case "argmax" | "argmin":
                heights, along = self._heights(values)
                top, bottom = heights.max(axis=2)[:, :, None], heights.min(axis=2)[:, :, None]
                tied = heights >= top - _TIED * (top - bottom) - 1e-13 * np.abs(top)
                return np.where(tied, along, along.max()).min(axis=2)[:, :, None] + 0 * top
        return self._total(values, mean=reduction.kind != "integral")

    def _heights(self, values: Any) -> tuple[Any, np.ndarray]:
        along = self._coordinate(self.reduction.axis) + np.zeros(values.shape[1:])
        return self._rows(values if self.reduction.kind == "argmax" else -values), self._rows(along)

    def _corners(self, values: Any) -> tuple[list[Any], np.ndarray]:
        """Cells in space, each at every step; but a history is linear between its steps."""
        if self.cells is None and len(self.times) > 1:
            return [self._rows(values[:, :-1]), self._rows(values[:, 1:])], np.diff(self.times) / np.ptp(self.times)
        corners = [values] if self.cells is None else [np.take(values, each, 2) for each in self.cells.T]
        sizes = self.sizes if self.reduction.stepwise else np.outer(self.lengths, self.sizes).ravel()
        return [self._rows(each) for each in corners], sizes / sizes.sum()

    def _reach(self, values: Any, reach: Any, found: Any) -> Any:
        """By a secant over the band, since a derivative says nothing of a share, a place or a time."""
        reduction = self.reduction
        if reduction.kind in ("mean", "integral", "at"):
            return np.abs(self._reduced(reach, None))
        if reduction.kind == "std":
            return np.sqrt(self._total(reach**2))
        if reduction.kind in tree.PLACES:  # to the furthest point that may be the peak
            (heights, along), reach = self._heights(values), self._rows(reach)
            rivals = heights + reach >= (heights - reach).max(axis=2)[:, :, None]
            return np.where(rivals, np.abs(along - found), 0.0).max(axis=2)[:, :, None]
        never = np.inf if reduction.never is None else reduction.never
        up, down = (np.abs(self._reduced(values + sign * reach, never) - found) for sign in (1, -1))
        return np.maximum(up, down)


def _field_mesh(output: str, meshes: Mapping[str, Mesh | None]) -> Mesh:
    if (mesh := meshes[output]) is None:
        raise FinefieldError(f"'{output}' is a single number in some runs.")
    if mesh.clock is not None and mesh.count < mesh.clock.count * mesh.space.count:
        raise FinefieldError(f"'{output}' lacks other points at each step. Take its plain max, min, mean or integral.")
    return mesh


def _sampled(reduction: Reduction, space: Mesh, cut: bool) -> tuple[sparse.csr_array, np.ndarray, np.ndarray | None]:
    """The matrix from a mesh's points to the places that are read, the sizes, and any cells that those are of."""
    cut = cut and reduction.kind in regions.EXTREMES and bool(reduction.box) and space.given_weights is None
    if (cut or reduction.kind in ("share", "percentile")) and reduction.part in ("", *space.parts):
        cover = coverage.cover(space, regions.box_on(reduction, space), reduction.part)
        if cover.sizes.any():
            return cover.matrix, cover.sizes, cover.cells
    weights = regions.in_space(reduction, space, FACETING)
    if reduction.kind == "at":
        return sparse.csr_array(weights[None]), np.ones(1), None
    points = np.flatnonzero(weights)
    return coverage.picking(points, len(space)), weights[points], np.arange(len(points))[:, None]


def _operated(name: str, operands: list[Banded]) -> Banded:
    values, reaches = [each for each, _ in operands], [reach for _, reach in operands if reach is not None]
    found = tree.operate(name, values)
    if not reaches:
        return found, None
    if name in ("+", "-", "neg", "abs"):
        return found, sum(reaches[1:], reaches[0])
    if name == "norm":
        return found, tree.operate(name, reaches)
    if name == "mises":  # a norm too, but of differences, whose errors need not cancel
        return found, 1.5 * tree.operate("norm", reaches)
    changes = []
    for index, (own, reach) in enumerate(operands):
        if reach is not None:  # upwards, where a root or a logarithm is sure to have a value
            moved = [*values[:index], own - reach if name == "smaller" else own + reach, *values[index + 1 :]]
            with np.errstate(all="ignore"):
                changes.append(np.abs(tree.operate(name, moved) - found))
    return found, sum(changes[1:], changes[0])
