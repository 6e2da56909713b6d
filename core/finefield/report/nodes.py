"""The regular nodes on which the viewer draws a field, and the mesh points that they need."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from finefield.plots import pixels
from finefield.study import Mesh

# Nodes along each axis of a mesh that is not a grid, by its number of axes.
_SIZES = {2: 300, 3: 48}


@dataclass(frozen=True)
class Nodes:
    points: np.ndarray  # the mesh points that are sent, which `description` numbers from 0
    description: dict[str, Any]  # the `lattice` of `field.js`


def nodes(mesh: Mesh, most: int) -> Nodes:
    """Sample `mesh`, using at most `most` of its points. A grid that is small enough keeps every one."""
    kind, axes = pixels.drawing(mesh), pixels.varying_axes(mesh)
    if kind == "curve" or (mesh.grid is not None and mesh.cells is None):
        found = _own_points(mesh, axes, most)
    else:
        size = _SIZES[len(axes)]
        if len(mesh) > most:
            size = min(size, int((most / (len(axes) + 1)) ** (1 / len(axes))))
        found = _dotted(mesh, axes, size) if kind == "points" else pixels.lattice(mesh, size=size)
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
    cut = None
    if len(axes) == 3:
        plane = pixels.default_cut(mesh)
        cut = {"axis": plane.axis, "index": np.abs(found.lines[plane.axis] - plane.position).argmin()}
    total = int(mesh.present.sum())
    note = f"Drawn from {len(points):,} of the mesh's {total:,} points." if len(points) < total else ""
    return Nodes(points, {"axes": lines, "corners": corners, "weights": weights, "cut": cut, "note": note})


def _own_points(mesh: Mesh, axes: tuple[int, ...], most: int) -> pixels.Lattice:
    """A curve's or a grid's own points, skipping lines of the longest axis until they are few enough."""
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
    index = index[np.ix_(*kept)]
    return _choosing(
        mesh, axes, [line[some] for line, some in zip(lines, kept, strict=True)], index, mesh.present[index]
    )


def _dotted(mesh: Mesh, axes: tuple[int, ...], size: int) -> pixels.Lattice:
    """A bent line or surface has no inside, so each of its points is drawn as a dot."""
    present = np.flatnonzero(mesh.present)
    places = mesh.points[:, axes]
    low, span = places.min(axis=0), np.ptp(places, axis=0)
    radius = {2: 4.0, 3: 1.2}[len(axes)] / size
    steps = np.linspace(-radius, 1 + radius, size)
    unit = np.stack(np.meshgrid(*[steps] * len(axes), indexing="ij"), axis=-1)
    distance, nearest = KDTree((places[present] - low) / span).query(unit, distance_upper_bound=radius)
    inside = np.isfinite(distance)
    return _choosing(mesh, axes, list((low + np.outer(steps, span)).T), present[np.where(inside, nearest, 0)], inside)


def _choosing(
    mesh: Mesh, axes: tuple[int, ...], lines: list[np.ndarray], index: np.ndarray, inside: np.ndarray
) -> pixels.Lattice:
    """The lattice in which each node is one mesh point."""
    rows = np.flatnonzero(inside)
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, index.ravel()[rows])), shape=(index.size, len(mesh)))
    return pixels.Lattice(axes, tuple(lines), matrix, inside)
