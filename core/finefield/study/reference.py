"""A reference mesh for runs that are remeshed over one region: fine wherever any run is, with a node at each peak."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from finefield.limits import MAX_POINTS
from finefield.numerics import geometry, interpolation
from finefield.study.arrays import freeze
from finefield.study.mesh import Mesh
from finefield.study.record import Field

_LACKING = 0.75  # of a run's cell: no point of an equally fine mesh is as far as this from every node
_COARSER = 1.25  # a cell this many times the size of a run's is halved
_AT_NODE = 1e-3  # of a cell
_MOST_HALVINGS = 60


def reference(base: Mesh, fields: Sequence[Field]) -> Mesh:
    """`base` if it is enough; otherwise a refinement of it. It keeps the base's region, jumps and total weight.

    Every field has a mesh with no masked point.
    """
    start = base.sorted
    meshes = {id(each.mesh): each.mesh for each in fields if each.mesh is not None and each.mesh is not base}
    tree, scale = KDTree(start.points / base.scale), base.scale
    distances = {key: tree.query(mesh.points / scale)[0] for key, mesh in meshes.items()}
    sizes = {key: geometry.spacing(mesh.points / scale, mesh.simplices) for key, mesh in meshes.items()}
    found = [np.empty((0, len(scale)))]
    for each in fields:
        if (key := id(each.mesh)) in meshes:
            for end in each.ends:
                rows = np.flatnonzero(each.values == end)
                row = rows[np.lexsort([*meshes[key].points[rows].T, distances[key][rows]])[:1]]
                found.append(meshes[key].points[row[distances[key][row] > _AT_NODE * sizes[key][row]]])
    peaks = np.unique(np.vstack(found), axis=0)
    lacking = {key: mesh.order[(distances[key] > _LACKING * sizes[key])[mesh.order]] for key, mesh in meshes.items()}

    if base.cells is None and len(scale) == 1:
        points, cells = (
            _line([start.points[:, 0], *(m.points[:, 0] for m in meshes.values())], peaks[:, 0])[:, None],
            None,
        )
    elif not len(peaks) and not any(map(len, lacking.values())):
        return base
    elif (grid := _grid([start, *meshes.values()], peaks)) is not None:
        points, cells = grid, None
    elif not len(start.simplices):
        points, cells = (
            _gathered(start, [(meshes[k].points[rows], sizes[k][rows]) for k, rows in lacking.items()]),
            None,
        )
        points = np.vstack([points, peaks[KDTree(points).query(peaks)[0] > 0]])
    else:
        wanted = np.vstack([meshes[key].sides[rows] for key, rows in lacking.items()]) / scale
        most = min(MAX_POINTS // 2, 2 * (len(base) + sum(map(len, meshes.values()))))
        size = np.concatenate([sizes[key][rows] for key, rows in lacking.items()])
        points, cells = _refined(start.points / scale, start.simplices, wanted, size, most)
        points, cells = _with_nodes(points, cells, peaks / scale)
        points, cells = points * scale, freeze(cells)
    if len(points) == len(base):
        return base
    present = freeze(np.ones(len(points), dtype=bool))
    mesh = replace(
        base, points=freeze(points), present=present, given_weights=None, cells=cells, parts={}, support=None
    )
    if base.given_weights is None:
        return mesh
    shares = abs(base.interpolation(mesh)) * mesh.weights[:, None]
    return mesh.weighted(shares @ (base.given_weights / np.maximum(shares.sum(axis=0), 1e-300)))


def _line(lines: Sequence[np.ndarray], peaks: np.ndarray) -> np.ndarray:
    """The first line's places, with the others' where those are closer together, and each jump twice."""
    places, jumps = np.unique(lines[0]), []
    for line in lines:
        own, counts = np.unique(line, return_counts=True)
        jumps.append(own[counts > 1])
        if len(own) > 1:
            steps = np.diff(own)
            distance = KDTree(places[:, None]).query(own[:, None])[0]
            places = np.union1d(places, own[distance > _LACKING * np.minimum([*steps, np.inf], [np.inf, *steps])])
    twice = np.unique(np.concatenate(jumps))
    return np.sort(np.concatenate([np.union1d(places, [*peaks, *twice]), twice]))


def _grid(meshes: Sequence[Mesh], peaks: np.ndarray) -> np.ndarray | None:
    """The points of a grid, if every mesh is one and adding whole lines makes it no more than four times as large."""
    grids = [mesh.plain_grid[0] for mesh in meshes if mesh.plain_grid is not None]
    if len(grids) < len(meshes):
        return None
    axes = [_line([grid[axis] for grid in grids], column) for axis, column in enumerate(peaks.T)]
    if np.prod([len(axis) for axis in axes]) > min(4 * len(meshes[0]), MAX_POINTS):
        return None
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def _gathered(start: Mesh, others: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Points that join in no known way: each run adds those that are still lacking."""
    points = start.points
    for own, sizes in others:
        if len(own) and len(points) + len(own) < MAX_POINTS:
            distance = KDTree(points / start.scale).query(own / start.scale)[0]
            points = np.vstack([points, own[distance > _LACKING * sizes]])
    return points


def _refined(
    points: np.ndarray, cells: np.ndarray, wanted: np.ndarray, sizes: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Halve longest edges until the cell at each `wanted` place is of about its size, or there are `most` points."""
    ends = np.array(list(combinations(range(cells.shape[1]), 2)))
    for _ in range(_MOST_HALVINGS):
        if not len(wanted) or len(points) > most:
            break
        found = interpolation.locate(points, cells, wanted)[0]
        coarse = geometry.cell_sizes(points, cells[found]) > _COARSER * sizes
        wanted, sizes, edges = wanted[coarse], sizes[coarse], np.sort(cells[found[coarse]][:, ends], axis=2)
        if not len(edges):
            break
        lengths = np.linalg.norm(points[edges[..., 0]] - points[edges[..., 1]], axis=2)
        longest = np.lexsort([edges[..., 1], edges[..., 0], -lengths.astype(np.float32)])[:, 0]
        points, cells = _halved(points, cells, np.unique(edges[np.arange(len(edges)), longest], axis=0), ends)
    return points, cells


def _halved(
    points: np.ndarray, cells: np.ndarray, edges: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Split every cell that has one of the sorted `edges`. All take them longest first, so that their faces agree."""
    count, done = len(points), []
    width, lengths = count + len(edges), np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    keys, ranks = edges @ [width, 1], np.argsort(np.argsort(lengths.astype(np.float32), kind="stable"))
    touched = np.isin(np.arange(width), edges)[cells].sum(axis=1) > 1
    done, cells = [cells[~touched]], cells[touched]
    while len(cells):
        own = np.sort(cells[:, ends], axis=2) @ [width, 1]
        places = np.searchsorted(keys, own).clip(max=len(keys) - 1)
        priority = np.where(keys[places] == own, ranks[places], -1)
        split = priority.max(axis=1) >= 0
        done.append(cells[~split])
        chosen, rows = priority[split].argmax(axis=1), np.arange(split.sum())
        halves = cells[split], cells[split]
        for half, corner in zip(halves, ends[chosen].T, strict=True):
            half[rows, corner] = count + places[split][rows, chosen]
        cells = np.vstack(halves)
    return np.vstack([points, points[edges].mean(axis=1)]), np.vstack(done)


def _with_nodes(points: np.ndarray, cells: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make each of `nodes` a corner, by splitting the cell that holds it."""
    done = []
    while len(nodes):
        found, shares, outside = interpolation.locate(points, cells, nodes)
        new = (shares.max(axis=1) < 1 - _AT_NODE) | (outside > _AT_NODE)
        nodes, found, shares = nodes[new], found[new], shares[new]
        holders, first = np.unique(found, return_index=True)
        rows, corners = np.nonzero(shares[first] > _AT_NODE)
        done.append(np.delete(cells, holders, axis=0))
        cells = cells[holders[rows]]
        cells[np.arange(len(rows)), corners] = len(points) + rows
        points, nodes = np.vstack([points, nodes[first]]), np.delete(nodes, first, axis=0)
    return points, np.vstack([*done, cells])
