"""Reductions of a linear field over the part of a mesh that lies in a box or at a point, for many shapes at once.

The shapes share their cells (c, k), and come last in every array: points are (nodes, axes, n) and values (nodes, n).
Cells are cut at the box's faces, so that a result changes continuously as the nodes move.
"""

from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np

from finefield.numerics.geometry import incidence

SUMS = ("integral", "volume")


@dataclass(frozen=True, eq=False)
class Window:
    """A box that stays put in space, and what to take of the field in it: a "min", "max", "mean", "std", "integral"
    or "volume"; or the value "at" its centre, from a cell that is within `reach` of its own size from there.
    """

    kind: str
    low: np.ndarray  # (axes,); may be infinite
    high: np.ndarray
    reach: float = 0.0

    @property
    def empty(self) -> float:
        """The result for a shape that lies wholly outside."""
        return 0.0 if self.kind in SUMS else np.nan

    def reduce(self, points: np.ndarray, cells: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The results (n,), and their derivatives (nodes, n) in the values."""
        if self.kind == "at":
            weights = self._probe(points, cells)
        elif self.kind in ("min", "max"):
            weights = self._peak(points, cells, values if self.kind == "max" else -values)
        else:
            weights = self._measures(points, cells)
        total = weights.sum(axis=0)
        if self.kind == "volume":
            return total, np.zeros_like(weights)
        if self.kind != "integral":
            weights /= np.where(total > 0, total, 1)
        result = np.einsum("mn,mn->n", weights, values)
        if self.kind == "std":
            departures = values - result
            weights *= departures
            result = np.sqrt(np.einsum("mn,mn->n", weights, departures))
            weights /= np.where(result > 0, result, np.inf)
        return np.where(total > 0, result, self.empty), weights

    def beyond(self, least: np.ndarray, greatest: np.ndarray) -> np.ndarray:
        """(nodes, n): a bit for each face that a node is surely beyond, given the ends of where it may be."""
        bits = np.zeros((len(least), least.shape[2]), dtype=np.uint8)
        for axis in np.flatnonzero(np.isfinite(self.low)):
            bits |= (greatest[:, axis] < self.low[axis]).view(np.uint8) << np.uint8(2 * axis)
            bits |= (least[:, axis] > self.high[axis]).view(np.uint8) << np.uint8(2 * axis + 1)
        return bits

    def _measures(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The integral over the box of each node's hat function."""
        whole, crossing = _sorted(self.beyond(points, points), cells)
        sizes = _sizes(points, cells) / cells.shape[1]
        weights = incidence(cells, len(points)).T @ (sizes * whole)
        cell, shape, corners, fraction = self._pieces(points, cells, crossing)
        shares = (sizes[cell, shape] * fraction)[:, None] * corners.sum(axis=1)
        np.add.at(weights, (cells[cell], shape[:, None]), shares)
        return weights

    def _peak(self, points: np.ndarray, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Weights that interpolate where the field is greatest: at a node in the box, or on one of its faces."""
        bits, joined = self.beyond(points, points), np.bincount(cells.ravel(), minlength=len(points)) > 0
        heights, shapes = np.where((bits == 0) & joined[:, None], values, -np.inf), np.arange(values.shape[1])
        node = heights.argmax(axis=0)
        best, weights = heights[node, shapes], np.zeros(values.shape)
        rivals = _sorted(bits, cells)[1] & np.logical_or.reduce((values > best)[cells.T])
        cell, shape, corners, _ = self._pieces(points, cells, rivals)
        heights = np.einsum("pjk,pk->pj", corners, values[cells[cell], shape[:, None]])
        top = _least_of_each(shape, -heights.max(axis=1))
        top = top[heights[top].max(axis=1) > best[shape[top]]]
        weights[node, shapes] = np.isfinite(best) & ~np.isin(shapes, shape[top])
        np.add.at(weights, (cells[cell[top]], shape[top, None]), corners[top, heights[top].argmax(axis=1)])
        return weights

    def _probe(self, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
        cell, shape = np.nonzero(np.logical_or(*_sorted(self.beyond(points, points), cells)))
        shares, gaps = _barycentric(points[cells[cell], :, shape[:, None]], (self.low + self.high) / 2)
        best = _least_of_each(shape, gaps)
        best, weights = best[gaps[best] <= self.reach], np.zeros((len(points), points.shape[2]))
        np.add.at(weights, (cells[cell[best]], shape[best, None]), shares[best].clip(min=0))
        return weights

    def _pieces(self, points: np.ndarray, cells: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
        """Simplices that make up what is in the box of the `chosen` (c, n) cells. Each has its cell, its shape, its
        corners (k, k) as weights of the cell's, and its fraction of the cell's size.
        """
        cell, shape = np.nonzero(chosen)
        places = points[cells[cell], :, shape[:, None]]
        pieces = np.arange(len(cell)), np.tile(np.eye(cells.shape[1]), (len(cell), 1, 1)), np.ones(len(cell))
        for axis in np.flatnonzero(np.isfinite(self.low)):
            pieces = _cut(self.low[axis] - places[..., axis], *pieces)
            pieces = _cut(places[..., axis] - self.high[axis], *pieces)
        return cell[pieces[0]], shape[pieces[0]], *pieces[1:]


@dataclass(frozen=True, eq=False)
class Pieces:
    """What a box holds of one shape's cells."""

    whole: np.ndarray  # (c,): the size of each cell that is wholly inside, and 0 for the others
    cell: np.ndarray  # (p,): the cell that each further piece was cut from
    corners: np.ndarray  # (p, k, k), as weights of that cell's
    sizes: np.ndarray  # (p,)


def clipped(points: np.ndarray, cells: np.ndarray, low: np.ndarray, high: np.ndarray) -> Pieces:
    """For one shape, whose `points` are (nodes, axes)."""
    window, points = Window("volume", low, high), points[..., None]
    whole, crossing = _sorted(window.beyond(points, points), cells)
    sizes = _sizes(points, cells)[:, 0]
    cell, _, corners, fraction = window._pieces(points, cells, crossing)
    return Pieces(sizes * whole[:, 0], cell, corners, sizes[cell] * fraction)


def _sorted(bits: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(c, n) twice: the cells that lie wholly in the box, and those that may cross its faces."""
    corners = bits[cells.T]
    whole = np.bitwise_or.reduce(corners) == 0
    return whole, (np.bitwise_and.reduce(corners) == 0) & ~whole


def _cut(
    heights: np.ndarray, owner: np.ndarray, corners: np.ndarray, fraction: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What is left of some pieces where a linear function, given at their owners' corners, is not above zero.

    A piece is split in two at an edge that crosses zero, until none does.
    """
    heights, kept = np.einsum("pjk,pk->pj", corners, heights[owner]), []
    while True:
        under = heights.max(axis=1) <= 0
        kept.append((owner[under], corners[under], fraction[under]))
        if not (crossing := np.flatnonzero(~under & (heights.min(axis=1) < 0))).size:
            owners, pieces, fractions = map(np.concatenate, zip(*kept, strict=True))
            return owners, pieces, fractions
        inner, outer = heights[crossing].argmin(axis=1), heights[crossing].argmax(axis=1)
        share = heights[crossing, inner] / (heights[crossing, inner] - heights[crossing, outer])
        middle = corners[crossing, inner] + share[:, None] * (corners[crossing, outer] - corners[crossing, inner])
        both, moved = np.tile(crossing, 2), (np.arange(2 * len(crossing)), np.concatenate([outer, inner]))
        owner, corners, heights = owner[both], corners[both], heights[both]
        corners[moved], heights[moved] = np.tile(middle, (2, 1)), 0
        fraction = fraction[both] * np.concatenate([share, 1 - share])


def _sizes(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(c, n): each cell's length, area or volume."""
    origin = points[cells[:, 0]]
    return simplex_size(*((points[corner] - origin).swapaxes(0, 1) for corner in cells.T[1:]))


def simplex_size(first: Any, *rest: Any) -> np.ndarray:
    """From the edges at one corner, each with an array for every axis."""
    if rest:
        planes = ((1, 2), (2, 0), (0, 1)) if len(first) == 3 else ((0, 1),)
        first = [first[i] * rest[0][j] - first[j] * rest[0][i] for i, j in planes]
    size = sum(a * b for a, b in zip(first, rest[1] if rest[1:] else first, strict=True))
    return (np.abs(size) if rest[1:] else np.sqrt(size)) / factorial(1 + len(rest))


def _barycentric(corners: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The target's weights (p, k) in simplices (p, k, axes), and how far outside each it is, in its own size."""
    edges, offset = corners[:, 1:] - corners[:, :1], target - corners[:, 0]
    matrix, right = edges.swapaxes(1, 2), offset[..., None]
    if thin := edges.shape[1] < edges.shape[2]:
        matrix, right = edges @ matrix, edges @ right
    flat = np.linalg.det(matrix) == 0
    shares = np.linalg.solve(np.where(flat[:, None, None], np.eye(edges.shape[1]), matrix), right)[..., 0]
    weights = np.column_stack([1 - shares.sum(axis=1), shares])
    gaps = -weights.min(axis=1)
    if thin:
        off = np.linalg.norm(np.einsum("pj,pja->pa", shares, edges) - offset, axis=1)
        gaps = np.maximum(gaps, off / np.linalg.norm(edges, axis=2).max(axis=1).clip(min=1e-300))
    return weights, np.where(flat, np.inf, gaps)


def _least_of_each(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The row with the least key in each group."""
    order = np.lexsort((keys, groups))
    return order[np.unique(groups[order], return_index=True)[1]]
