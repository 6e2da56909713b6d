"""A mesh's cells of any kind, as simplices through all of their nodes, and as centroids with sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from types import MappingProxyType

import numpy as np

from finefield.io.formats import simplices

_BATCH = 200_000  # simplices measured at once


@dataclass(frozen=True, eq=False)
class Batch:
    """Cells that are split alike."""

    numbers: np.ndarray  # (cells,): their places in the file
    rows: np.ndarray  # (cells, simplices of each, corners)
    hollow: bool = False  # the rows are a polygon's edges or a polyhedron's triangles, and enclose the cell

    @property
    def dimension(self) -> int:
        return self.rows.shape[2] - 1 + self.hollow


class Cells:
    """The cells of the highest dimension among those given, in the file's order."""

    regular = False  # the points alone say how they join
    lesser = False  # there were cells of fewer dimensions too
    groups: Mapping[str, np.ndarray] = MappingProxyType({})  # for each named part, which of the `numbers` it holds
    boundaries: Mapping[str, np.ndarray] = MappingProxyType({})  # each named face's or edge's simplices, or points

    def __init__(self, points: np.ndarray, batches: Sequence[Batch] = (), hidden: np.ndarray | None = None) -> None:
        self.points = points
        self.dimension = max((batch.dimension for batch in batches if len(batch.numbers)), default=0)
        self.lesser = any(0 < batch.dimension < self.dimension and len(batch.numbers) for batch in batches)
        self._batches = [
            Batch(batch.numbers[start : start + size], batch.rows[start : start + size], batch.hollow)
            for batch in batches
            if batch.dimension == self.dimension and (size := 1 + _BATCH // batch.rows.shape[1])
            for start in range(0, len(batch.numbers), size)
        ]
        self._hidden = hidden  # by number: cells that have a place but are no part of the region
        if any(not 0 <= batch.rows.min() <= batch.rows.max() < len(points) for batch in self._batches):
            raise ValueError(f"its cells do not fit its {len(points):,} points")

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.sort(np.concatenate([np.empty(0, int), *(batch.numbers for batch in self._batches)]))

    @property
    def simplices(self) -> np.ndarray | None:
        """(simplices, 2 to 4), or None for loose points."""
        return self._split[0]

    @property
    def owners(self) -> np.ndarray:
        """(simplices,): the place among the `numbers` of the cell that each is part of."""
        return self._split[1]

    @cached_property
    def _split(self) -> tuple[np.ndarray | None, np.ndarray]:
        if not self.dimension:
            return None, np.empty(0, int)
        blocks = [_filled(self.points, batch.rows) if batch.hollow else batch.rows for batch in self._batches]
        rows = np.concatenate([block.reshape(-1, self.dimension + 1) for block in blocks]).astype(np.int64)
        numbers = np.concatenate(
            [b.numbers.repeat(block.shape[1]) for b, block in zip(self._batches, blocks, strict=True)]
        )
        kept = np.diff(np.sort(rows), axis=1).all(axis=1) & (True if self._hidden is None else ~self._hidden[numbers])
        return rows[kept] if kept.any() else None, np.searchsorted(self.numbers, numbers[kept])

    @cached_property
    def measures(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's centroid, and its length, area or volume."""
        centres, sizes = np.empty((len(self.numbers), self.points.shape[1])), np.empty(len(self.numbers))
        for batch in self._batches:
            places = np.searchsorted(self.numbers, batch.numbers)
            measure = _enclosed if batch.hollow else simplices.centres_and_sizes
            centres[places], sizes[places] = measure(self.points, batch.rows)
        # In a slab or wedge that is one cell thick, the centroids lie in a plane but for the rounding of the nodes.
        extents = np.ptp(self.points, axis=0)
        for axis in np.flatnonzero(np.ptp(centres, axis=0) < 1e-4 * extents) if len(centres) > 1 else ():
            middle = np.median(centres[:, axis])
            centres[:, axis] = middle if abs(middle) > 1e-4 * extents[axis] else 0
        return centres, sizes


class Lattice(Cells):
    """The boxes between the values of each axis, with x varying fastest."""

    regular = True

    def __init__(self, axes: Sequence[np.ndarray]) -> None:
        self._axes = axes
        self.points = _product(axes)
        self.dimension = sum(len(axis) > 1 for axis in axes)

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.arange(np.prod([max(len(axis) - 1, 1) for axis in self._axes]))

    @cached_property
    def _split(self) -> tuple[np.ndarray | None, np.ndarray]:
        if (block := simplices.lattice([len(axis) for axis in self._axes])) is None:
            return None, np.empty(0, int)
        return simplices.joined([block]), self.numbers.repeat(block.shape[1])

    @cached_property
    def measures(self) -> tuple[np.ndarray, np.ndarray]:
        middles = [(axis[1:] + axis[:-1]) / 2 if len(axis) > 1 else axis for axis in self._axes]
        widths = [np.abs(np.diff(axis)) if len(axis) > 1 else np.ones(1) for axis in self._axes]
        return _product(middles), reduce(np.multiply.outer, widths[::-1]).ravel()


def _product(axes: Sequence[np.ndarray]) -> np.ndarray:
    return np.column_stack([each.ravel() for each in np.meshgrid(*axes[::-1], indexing="ij")[::-1]])


def _cones(apexes: np.ndarray, facets: np.ndarray) -> np.ndarray:
    return np.concatenate([np.broadcast_to(apexes[:, None, None], (*facets.shape[:2], 1)), facets], axis=2)


def _enclosed(points: np.ndarray, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centroids and sizes by cones from each cell's middle, so that it does not matter which way a face is wound."""
    corners = points[facets]
    first = corners[:, 0, 0]
    middles = first + (corners - first[:, None, None]).mean(axis=(1, 2))
    own = np.concatenate([middles, corners.reshape(-1, points.shape[1])])
    numbered = len(facets) + np.arange(facets.size).reshape(facets.shape)
    return simplices.centres_and_sizes(own, _cones(np.arange(len(facets)), numbered))


def _filled(points: np.ndarray, facets: np.ndarray) -> np.ndarray:
    """Cones from one of each cell's own nodes. Those from a node that cannot see a concave cell whole overfill it."""
    nodes, sizes = facets.reshape(len(facets), -1), _enclosed(points, facets)[1]
    apexes, least, open_ = nodes[:, 0].copy(), np.full(len(facets), np.inf), np.arange(len(facets))
    for candidates in nodes.T:
        filled = simplices.centres_and_sizes(points, _cones(candidates[open_], facets[open_]))[1]
        better = open_[filled < least[open_]]
        apexes[better], least[open_] = candidates[better], np.minimum(filled, least[open_])
        if not len(open_ := open_[least[open_] > 1.01 * sizes[open_]]):  # warped faces account for a little
            break
    return _cones(apexes, facets)
