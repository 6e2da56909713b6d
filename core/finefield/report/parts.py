"""A part as the viewer draws it in WebGL: its own cells, their surface, and its sharp edges."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from finefield.plots import pixels
from finefield.report.nodes import Nodes, thinned_grid
from finefield.study import Mesh

CELL_BYTES = 130  # what its cells add to each point, in a solid
_SMOOTH = np.cos(np.radians(35))  # faces that meet at a greater angle have a sharp edge between them


def is_part(mesh: Mesh, moves: bool = False) -> bool:
    """Whether a field is drawn on its own cells. The others are curves, and maps of points in a fixed plane."""
    kind = pixels.drawing(mesh)
    return kind != "curve" and (kind != "plane" or moves or mesh.space.cells is not None)


def part(mesh: Mesh, most: int, axes: tuple[int, ...]) -> Nodes:
    """The argument of `Part` in `part.js`, on two or three `axes`, with at most `most` points, the outer ones first."""
    rows, cells, outer = _within(mesh, most)
    inner = np.zeros(len(rows), dtype=bool)
    if outer.size:
        inner[:] = True
        inner[outer] = False
    order = np.argsort(inner, kind="stable")
    numbers, points = np.argsort(order), rows[order]
    places = mesh.points[points][:, axes]
    origin = places.min(axis=0)
    description = {
        "axes": [{"name": mesh.axes[axis], "unit": mesh.units[axis]} for axis in axes],
        "origin": origin,
        "places": (places - origin).astype(np.float32).ravel(),
        "outer": int((~inner).sum()),
        "solids": numbers[cells].ravel() if cells.shape[1] == 4 else None,
        "box": mesh.grid is not None and len(axes) == 3,
        "note": f"Drawn from {len(points):,} of the mesh's {mesh.count:,} points." * (len(points) < mesh.count),
    }
    return Nodes(points, description | _surface(places, numbers[outer]))


def _within(mesh: Mesh, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points to send, their cells and the outer cells. Past `most`, a solid loses its inside, then its cells."""
    rows = np.flatnonzero(mesh.present)
    if len(rows) > most and mesh.plain_grid is not None:
        rows = np.sort(thinned_grid(mesh, pixels.varying_axes(mesh), most)[1].ravel())
        kept = mesh.take(rows)
        own, cells, outer = _within(kept, len(rows))
        return rows[own], cells, outer
    cells = mesh.simplices
    cells = cells[mesh.present[cells].all(axis=1)]
    outer = _outer_faces(cells) if cells.shape[1] == 4 and len(cells) else cells
    if len(rows) > most:
        rows, cells = np.unique(outer), outer
    if not 0 < len(rows) <= most or not len(cells):
        rows, cells = np.flatnonzero(mesh.present), np.empty((0, 1), dtype=np.intp)
        return rows[:: -(-len(rows) // most)], cells, cells
    numbers = np.zeros(len(mesh), dtype=np.intp)
    numbers[rows] = np.arange(len(rows))
    return rows, numbers[cells], numbers[outer]


def _outer_faces(solids: np.ndarray) -> np.ndarray:
    corners = np.sort(solids.astype(np.int32), axis=1)
    faces = np.concatenate([corners[:, three] for three in combinations(range(4), 3)])
    faces = faces[np.lexsort((faces[:, 2], faces[:, 0].astype(np.int64) << 32 | faces[:, 1]))]
    shared = (faces[1:] == faces[:-1]).all(axis=1)
    return faces[~np.append(shared, False) & ~np.append(False, shared)]


def _surface(places: np.ndarray, cells: np.ndarray) -> dict[str, Any]:
    """`vertices` are point numbers, and `faces`, `edges` and `segments` are of vertices.

    A point on a sharp edge is one vertex for each side, so that shading is smooth everywhere else.
    """
    nothing = np.empty(0, dtype=np.int32)
    if cells.shape[1] < 3:
        segments = cells.ravel() if cells.shape[1] == 2 else nothing
        return {"vertices": np.arange(len(places)), "faces": nothing, "edges": nothing, "segments": segments}
    points, corners = cells.ravel(), np.arange(cells.size).reshape(-1, 3)
    start, end, opposite = (np.roll(corners, -step, axis=1).ravel() for step in range(3))
    start, end = np.where(points[start] < points[end], [start, end], [end, start])
    keys = points[start].astype(np.int64) * len(places) + points[end]
    order = np.argsort(keys, kind="stable")
    start, end, opposite, keys = start[order], end[order], opposite[order], keys[order]
    # The way from an edge into its face needs no orientation, which a file's cells may not have.
    along, inward = (places[points[other]] - places[points[start]] for other in (end, opposite))
    along = _unit(along)
    inward = _unit(inward - along * (inward * along).sum(axis=1, keepdims=True))
    bend = (inward[1:] * inward[:-1]).sum(axis=1)
    joined = np.flatnonzero((keys[1:] == keys[:-1]) & ((bend < -_SMOOTH) | (places.shape[1] == 2)))
    links = np.concatenate([start[joined], end[joined]]), np.concatenate([start[joined + 1], end[joined + 1]])
    graph = sparse.coo_array((np.ones(2 * len(joined)), links), shape=(cells.size, cells.size))
    count, faces = connected_components(graph, directed=False)
    vertices = np.empty(count, dtype=np.int32)
    vertices[faces] = points
    sharp = np.append(True, keys[1:] != keys[:-1])
    sharp[joined] = False
    edges = np.column_stack([faces[start[sharp]], faces[end[sharp]]]).ravel()
    return {"vertices": vertices, "faces": faces, "edges": edges, "segments": nothing}


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-300)
