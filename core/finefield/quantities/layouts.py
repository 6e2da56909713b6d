"""Where and when a reduction reads each of its fields, on some meshes, and what each place and time weighs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse

from finefield.errors import FinefieldError
from finefield.quantities import coverage, regions, tree
from finefield.quantities.tree import Coordinate, FieldValue, Reduction
from finefield.study import Mesh
from finefield.study.regions import FACETING

_HALF_CELL = 1.0  # how many cells beyond the outermost centre a field on cells may be read, if its outline is not known


@dataclass(frozen=True, eq=False)
class SparseGather:
    """A sparse matrix as a few gathers, among the columns that it uses."""

    used: np.ndarray
    columns: np.ndarray  # (rows, entries), as places among `used`
    weights: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "SparseGather":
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


_ONE = SparseGather(np.zeros(1, dtype=np.intp), np.zeros((1, 1), dtype=np.intp), np.ones((1, 1)))


@dataclass(frozen=True, eq=False)
class Tap:
    """One output's values, or the times or coordinates that are predicted for it, as a reduction reads them."""

    output: str
    along: SparseGather = _ONE
    across: SparseGather = _ONE
    width: int = 1  # the output's points at each step
    role: Literal["values", "times", "shape"] = "values"

    @property
    def points(self) -> np.ndarray:
        return np.add.outer(self.width * self.along.used, self.across.used).ravel()

    def placed(self, values: Any) -> Any:
        """(designs, steps, places) from (designs, `points`)."""
        return self.along(self.across(values.reshape(-1, len(self.along.used), len(self.across.used)), 2), 1)


@dataclass(frozen=True)
class Meshes:
    """Those of a reduction's outputs: a run's own, or the references."""

    of: Mapping[str, Mesh | None]
    cut: bool = False  # an extreme may lie on a box's face
    stretched: Collection[str] = ()  # the outputs whose times differ from the mesh's at each design
    reshaped: Collection[str] = ()  # and those whose coordinates do
    pieces: int = 1  # into which each step is cut. With more than one, a history is curved between its steps
    late: bool = False  # and then, whether its sudden changes come in the last piece, and not the first

    def __getitem__(self, output: str) -> Mesh:
        if (mesh := self.of[output]) is None:
            raise FinefieldError(f"'{output}' is a single number in some runs.")
        if mesh.clock is not None and mesh.count < mesh.clock.count * mesh.space.count:
            raise FinefieldError(f"'{output}' lacks other points at each step. Take its plain max, min or mean.")
        return mesh

    def clock(self, output: str) -> Mesh:
        """A series' steps, or a curve's."""
        return mesh if (mesh := self[output]).clock is None else mesh.clock


@dataclass(frozen=True, eq=False)
class ReductionLayout:
    """A reduction with the times, places and cells at which its body is worked out."""

    reduction: Reduction
    times: np.ndarray
    places: np.ndarray  # (places, axes)
    axes: tuple[str, ...]
    cells: np.ndarray | None  # among the places, each of which may be one; None for a probe or a history
    sizes: np.ndarray  # of the cells
    taps: dict[tree.Node, Tap] = field(default_factory=dict)
    inner: dict[Reduction, "ReductionLayout"] = field(default_factory=dict)
    moving_times: Tap | None = None
    moving_axes: tuple[Tap, ...] = ()

    @classmethod
    def of(cls, reduction: Reduction, meshes: Meshes, times: np.ndarray | None = None) -> "ReductionLayout":
        """One that is `stepwise` is given the `times` of the reduction round it."""
        kind, moving_times, moving_axes = reduction.kind, None, tuple[Tap, ...]()
        if times is None and reduction.clock:
            times = regions.steps(reduction, clock := meshes.clock(reduction.clock))
            if meshes.pieces > 1:
                starts = times[:-1, None] + np.outer(np.diff(times), np.arange(meshes.pieces) / meshes.pieces)
                times = np.append(starts, times[-1])
            if reduction.clock in meshes.stretched:
                if np.isfinite(reduction.span or ()).any():
                    raise FinefieldError("Its time is another share of each duration.")
                moving_times = Tap(reduction.clock, SparseGather.of(clock.interpolation(times)), role="times")
        terms = [] if kind in ("volume", "duration") else list(dict.fromkeys(tree.leaves(reduction.integrand)))
        matrix, sizes, cells, space = coverage.picking(np.zeros(1, dtype=np.intp), 1), np.ones(1), None, None
        if reduction.spatial:
            space, moves = meshes[reduction.output].space, reduction.output in meshes.reshaped
            matrix, sizes, cells = _sampled(reduction, space, meshes.cut, moves)
            if moves and (kind not in ("min", "max") or any(isinstance(each, Coordinate) for each in terms)):
                blend, count = SparseGather.of(matrix), len(space.axes)
                columns = (replace(blend, used=count * blend.used + axis) for axis in range(count))
                moving_axes = tuple(Tap(reduction.output, across=each, role="shape") for each in columns)
        places, axes = (np.empty((1, 0)), ()) if space is None else (matrix @ space.points, space.axes)
        steps = np.zeros(1) if times is None else times
        found = cls(reduction, steps, places, axes, cells, sizes, {}, {}, moving_times, moving_axes)
        for term in terms:
            if isinstance(term, FieldValue):
                found.taps[term] = found._tap(term, meshes, matrix)
            elif isinstance(term, Reduction) and term.kind == "value":
                found.taps[term] = Tap(term.output)
            elif isinstance(term, Reduction):
                if term.stepwise:
                    found._along(term.clock, meshes)
                found.inner[term] = cls.of(term, meshes, times if term.stepwise else None)
        return found

    @property
    def every_tap(self) -> list[Tap]:
        own = [*self.taps.values(), *self.moving_axes, *filter(None, [self.moving_times])]
        return own + [tap for each in self.inner.values() for tap in each.every_tap]

    @property
    def size(self) -> int:
        """About how many values one design takes."""
        own = len(self.times) * (len(self.places) if self.cells is None else self.cells.size)
        return max([own, *(each.size for each in self.inner.values())])

    @property
    def limits(self) -> tuple[float, float]:
        """What its kind keeps it within."""
        reduction, times = self.reduction, self.times
        if reduction.kind in tree.PLACES and not (self.moving_times or self.moving_axes):
            along = self.places[:, self.axes.index(reduction.axis)] if reduction.axis in self.axes else times
            return float(along.min()), float(along.max())
        if reduction.kind == "first_time" and not self.moving_times:
            never = times[-1] if reduction.never == np.inf else reduction.never
            return (times[0], np.inf) if never is None else (min(times[0], never), max(times[-1], never))
        if reduction.kind == "first_time" and times[0] >= 0 and (reduction.never or 0) >= 0:
            return 0.0, np.inf
        return (0.0, 1.0) if reduction.kind == "share" else (-np.inf, np.inf)

    def _along(self, output: str, meshes: Meshes) -> SparseGather:
        clock, first = meshes.clock(output), self.reduction.clock
        if (stretched := output in meshes.stretched) != (first in meshes.stretched) or (
            stretched and not np.allclose(clock.bounds, meshes.clock(first).bounds, rtol=1e-6, atol=0)
        ):
            raise FinefieldError("Its fields end at different times.")
        if not clock.contains(self.times).all():
            raise FinefieldError(f"'{output}' does not last as long as '{first}'. Give a window of time.")
        straight = clock.interpolation(self.times)
        if meshes.pieces == 1:
            return SparseGather.of(straight)
        curved = [straight + _bends(clock, self.times), _jumps(clock, self.times, meshes)]
        return SparseGather.of(sparse.hstack(curved, format="csr"))

    def _tap(self, term: FieldValue, meshes: Meshes, matrix: sparse.csr_array) -> Tap:
        output, first, mesh = term.output, self.reduction.output, meshes[term.output]
        along = self._along(output, meshes) if term.history or mesh.clock is not None else _ONE
        if term.history:
            return Tap(output, along)
        own, space = mesh.space, meshes[first].space
        shared, moving = own.same_as(space) and own.present[matrix.indices].all(), {output, first} & {*meshes.reshaped}
        if moving and not (shared and moving == {output, first}):
            raise FinefieldError("Its fields lie on different shapes.")
        if not shared:
            if len(own.axes) != len(space.axes) or not (own.located and space.located):
                raise FinefieldError(f"'{output}' and '{first}' do not lie in one space.")
            reach = _HALF_CELL if own.given_weights is not None and own.region.cells is None else FACETING
            if not (own if len(own.absent) else own.region).contains(self.places, reach).all():
                raise FinefieldError(
                    f"'{output}' has no values in some of the region of '{first}'. "
                    "Keep to a box or a part that both cover."
                )
            matrix = own.interpolation(self.places)
        return Tap(output, along, SparseGather.of(matrix), len(own))


def _bends(clock: Mesh, times: np.ndarray) -> sparse.csr_array:
    """(times, steps): what a curve adds to a history's straight line between two steps.

    It is the mean of two parabolas, through a third step before and after. That is at least half a step away, or a
    jump or round-off over a very short step would pass for a sharp bend.
    """
    steps = np.unique(clock.unmasked.points[:, 0])
    start = (np.searchsorted(steps, times, side="right") - 1).clip(0, max(len(steps) - 2, 0))
    low, high = steps[start], steps[(end := np.minimum(start + 1, len(steps) - 1))]
    half, times = (high - low) / 2, times.clip(low, high)
    thirds = np.array([np.searchsorted(steps, low - half, side="right") - 1, np.searchsorted(steps, high + half)])
    known = (thirds >= 0) & (thirds < len(steps)) & (half > 0)
    side, row = np.nonzero(known)
    third, low, high = steps[thirds[side, row]], low[row], high[row]
    bow = (times[row] - low) * (times[row] - high) / known.sum(axis=0)[row]
    # The second divided difference of the three steps.
    weights = bow / [(low - high) * (low - third), (high - low) * (high - third), (third - low) * (third - high)]
    entries = np.tile(row, 3), np.concatenate([start[row], end[row], thirds[side, row]])
    return sparse.csr_array((weights.ravel(), entries), (len(times), len(steps))) @ clock.interpolation(steps)


def _jumps(clock: Mesh, times: np.ndarray, meshes: Meshes) -> sparse.csr_array:
    """(times, intervals): what each interval's sudden change adds to the straight line, if it takes only one piece."""
    steps = np.unique(clock.unmasked.points[:, 0])
    start, share = np.divmod(np.interp(times, steps, np.arange(len(steps))), 1)
    done = (meshes.pieces * (share - meshes.late) + meshes.late).clip(0, 1)
    return sparse.csr_array((done - share, (np.arange(len(times)), start.astype(int))), (len(times), len(steps)))[
        :, :-1
    ]


def _sampled(
    reduction: Reduction, space: Mesh, cut: bool, moves: bool
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray | None]:
    """The matrix from a mesh's points to the places that are read, and the sizes and corners of their cells."""
    if any(axis >= len(space.axes) for axis, _, _ in reduction.box):
        raise FinefieldError(f"The mesh of '{reduction.output}' lacks a coordinate of the box.")
    extreme, known = reduction.kind in regions.EXTREMES, reduction.part in ("", *space.parts)
    if moves and (reduction.box or not known or coverage.cells_of(space, reduction.part) is None):
        raise FinefieldError("Its place is other points in each shape.")
    cut = cut and extreme and bool(reduction.box) and space.given_weights is None
    if known and (cut or reduction.kind in ("share", "percentile") or (moves and not extreme)):
        cover = coverage.cover(space, regions.box_on(reduction, space), reduction.part)
        if cover.sizes.any():
            return cover.matrix, cover.sizes, cover.cells
    weights = regions.in_space(reduction, space, FACETING)
    if reduction.kind == "at":
        return sparse.csr_array(weights[None]), np.ones(1), None
    points = np.flatnonzero(weights)
    return coverage.picking(points, len(space)), weights[points], np.arange(len(points))[:, None]
