"""Faces, volumes and closest points of segments, triangles and tetrahedra."""

from itertools import combinations
from math import factorial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree


def facets(cells: np.ndarray) -> np.ndarray:
    """(c, corners, corners - 1): the facet opposite each corner. It faces outward if its cell is positive."""
    count = cells.shape[1]
    rows = [[other for other in range(count) if other != corner] for corner in range(count)]
    return cells[:, [row[::-1] if corner % 2 else row for corner, row in enumerate(rows)]]


def numbered(faces: np.ndarray) -> np.ndarray:
    """A number from 0 for each row, equal for rows of the same points."""
    columns, width = np.sort(faces, axis=1).T.astype(np.int64), int(faces.max(initial=0)) + 1
    keys = columns[0]
    for column in columns[1:]:
        if int(keys.max(initial=0)) * width > 2**62:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * width + column
    return np.unique(keys, return_inverse=True)[1]


def boundary(cells: np.ndarray) -> np.ndarray:
    """The facets that only one cell has. Round positive triangles they run with the region on their left."""
    faces = facets(cells).reshape(-1, cells.shape[1] - 1)
    numbers = numbered(faces)
    return faces[np.bincount(numbers)[numbers] == 1]


def edges(cells: np.ndarray) -> np.ndarray:
    """(e, 2): each edge once, lower point number first."""
    pairs = cells[:, list(combinations(range(cells.shape[1]), 2))].reshape(-1, 2).astype(np.int64)
    width = int(cells.max(initial=0)) + 1
    return np.column_stack(np.divmod(np.unique(pairs.min(axis=1) * width + pairs.max(axis=1)), width))


def pieces(cells: np.ndarray) -> int:
    """How many groups of cells share no point."""
    if not len(cells):
        return 0
    count, others = cells.max() + 1, cells[:, 1:].ravel()
    links = sparse.coo_array((np.ones(len(others)), (cells[:, 0].repeat(cells.shape[1] - 1), others)), (count, count))
    return len(np.unique(connected_components(links, directed=False)[1][cells[:, 0]]))


def volumes(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each cell's signed length, area or volume. The cells have as many dimensions as the space."""
    corners = np.ascontiguousarray(points.T).take(cells.T, axis=1)
    spans = (corners[:, 1:] - corners[:, :1]).transpose(1, 0, 2)
    if len(spans) == 1:
        return spans[0, 0]
    if len(spans) == 2:
        return (spans[0, 0] * spans[1, 1] - spans[0, 1] * spans[1, 0]) / 2
    return (np.cross(spans[0], spans[1], axis=0) * spans[2]).sum(axis=0) / factorial(3)


def volume_slopes(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(c, corners, axes): how each triangle's or tetrahedron's signed size changes as a corner moves."""
    spans = points[cells[:, 1:]] - points[cells[:, :1]]
    if points.shape[1] == 2:
        slopes = spans[:, ::-1, ::-1] * [[0.5, -0.5], [-0.5, 0.5]]
    else:
        slopes = np.cross(spans[:, [1, 2, 0]], spans[:, [2, 0, 1]]) / factorial(3)
    return np.concatenate([-slopes.sum(axis=1, keepdims=True), slopes], axis=1)


def assembled(blocks: np.ndarray, numbers: np.ndarray, count: int) -> sparse.csr_array:
    """The sum of a square block for each cell, at that cell's row of `numbers`."""
    rows, columns = np.broadcast_arrays(numbers[:, :, None], numbers[:, None])
    return sparse.csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())), shape=(count, count))


def lengths(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each cell's longest edge."""
    corners = points[cells]
    return np.sqrt(np.square(corners - np.roll(corners, 1, axis=1)).sum(axis=2).max(axis=1))


def closest(points: np.ndarray, cells: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each target, the closest segment or triangle among those with a near middle, and its closest point."""
    tree = KDTree(points.take(cells.T, axis=0).mean(axis=0), balanced_tree=False)
    found = tree.query(targets)[1]
    places = _projected(points[cells[found]], targets)
    if (off := np.flatnonzero(np.abs(places - targets).max(axis=1) > 1e-12 * np.ptp(points))).size:
        near = tree.query(targets[off], k=range(1, min(len(cells), 3 * cells.shape[1]) + 1))[1]
        tried = _projected(points[cells[near]], targets[off, None])
        best = np.arange(len(off)), np.square(tried - targets[off, None]).sum(axis=2).argmin(axis=1)
        found[off], places[off] = near[best], tried[best]
    return found, places


def _projected(corners: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The closest point of each simplex (..., 2 or 3, axes)."""
    first = corners[..., 0, :]
    span, offset = corners[..., 1, :] - first, targets - first
    if corners.shape[-2] == 2:
        return first + span * (_dot(offset, span) / _dot(span, span).clip(min=1e-300)).clip(0, 1)
    best = _projected(corners[..., :2, :], targets)
    for pair in [1, 2], [2, 0]:
        place = _projected(corners[..., pair, :], targets)
        best = np.where(_dot(place - targets, place - targets) < _dot(best - targets, best - targets), place, best)
    other = corners[..., 2, :] - first
    a, b, c, p, q = _dot(span, span), _dot(span, other), _dot(other, other), _dot(span, offset), _dot(other, offset)
    area = np.where(a * c - b * b > 1e-14 * a * c, a * c - b * b, np.nan)
    u, v = (c * p - b * q) / area, (a * q - b * p) / area
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1), first + u * span + v * other, best)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...k,...k->...", a, b)[..., None]
