"""The regular nodes on which the viewer draws a curve or a map, and the mesh points that they need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from finefield.plots import pixels
from finefield.study import Mesh

_SIZE = 300  # nodes along each axis of a plane that is not a grid


@dataclass(frozen=True)
class Nodes:
    points: np.ndarray  # the mesh points that are sent, which `description` numbers from 0
    description: dict[str, Any]  # the `lattice` of `field.js`, or the argument of `Part` in `part.js`


def nodes(mesh: Mesh, most: int) -> Nodes:
    """Sample a line or a plane, using at most `most` of its points. A grid that is small enough keeps every one."""
    axes = pixels.varying_axes(mesh)
    if len(axes) == 1 or mesh.plain_grid is not None:
        found = _own_points(mesh, axes, most)
    else:
        found = pixels.lattice(mesh, size=_SIZE if len(mesh) <= most else min(_SIZE, int((most / 3) ** 0.5)))
    matrix = sparse.csr_array(found.matrix)
    points, renumbered = np.unique(matrix.indices, return_inverse=True)
    counts = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    slots = np.arange(matrix.nnz) - matrix.indptr[rows]
    corners = np.zeros((max(counts.max(), 1), len(counts)), dtype=np.int32)
    weights = np.zeros(corners.shape, dtype=np.float32 if len(corners) == 1 else float)
    corners[slots, rows], weights[slots, rows] = renumbered, matrix.data
    weights[:, ~found.inside.ravel()] = np.nan
    lines = [
        {"name": mesh.axes[axis], "unit": mesh.units[axis], "nodes": line, "coordinates": mesh.points[points, axis]}
        for axis, line in zip(found.axes, found.lines, strict=True)
    ]
    note = f"Drawn from {len(points):,} of the mesh's {mesh.count:,} points." if len(points) < mesh.count else ""
    return Nodes(points, {"axes": lines, "corners": corners, "weights": weights, "note": note})


def thinned_grid(mesh: Mesh, axes: tuple[int, ...], most: int) -> tuple[list[np.ndarray], np.ndarray]:
    """A curve's or a grid's lines and point numbers, skipping lines of the longest axis until they are few enough."""
    if len(axes) == 1 or mesh.grid is None:
        index = np.argsort(mesh.points[:, axes[0]], kind="stable")
        lines = [mesh.points[index, axes[0]]]
    else:
        lines = [mesh.grid[0][axis] for axis in axes]
        index = mesh.grid[1].reshape([len(line) for line in lines])
    counts = list(index.shape)
    while np.prod(counts) > most:
        counts[int(np.argmax(counts))] = int(0.9 * max(counts))
    kept = [np.linspace(0, len(line) - 1, count).round().astype(int) for line, count in zip(lines, counts, strict=True)]
    return [line[some] for line, some in zip(lines, kept, strict=True)], index[np.ix_(*kept)]


def _own_points(mesh: Mesh, axes: tuple[int, ...], most: int) -> pixels.PixelGrid:
    """The lattice in which each node is one mesh point."""
    lines, index = thinned_grid(mesh, axes, most)
    inside = mesh.present[index]
    rows = np.flatnonzero(inside)
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, index.ravel()[rows])), shape=(index.size, len(mesh)))
    return pixels.PixelGrid(axes, tuple(lines), matrix, inside)
