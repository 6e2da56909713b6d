"""Point sets as regions: tensor grids, triangulations that keep notches, sizes and point location."""

from itertools import permutations
from math import factorial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree, QhullError

Grid = tuple[tuple[np.ndarray, ...], np.ndarray]

ROUND_OFF = 1e-7
_MOST_TO_TRIANGULATE = {2: 1_000_000, 3: 100_000}


def lattice(points: np.ndarray) -> Grid | None:
    """Axis values, and each node's point number (-1 for none), if the points fill much of a tensor grid."""
    axes, positions, nodes = [], [], 1
    for column in points.T:
        values = np.unique(column)
        values = values[np.concatenate([[True], np.diff(values) > ROUND_OFF * (values[-1] - values[0])])]
        nodes *= len(values)
        if nodes > 3 * len(points):
            return None
        axes.append(values)
        positions.append(np.searchsorted(values, column, side="right") - 1)
    index = np.full([len(axis) for axis in axes], -1)
    index[tuple(positions)] = np.arange(len(points))
    return (tuple(axes), index) if np.count_nonzero(index >= 0) == len(points) else None


def grid_weights(grid: Grid) -> np.ndarray:
    """The trapezoidal rule's weight for each point of a full grid."""
    axes, index = grid
    product = np.ones(())
    for axis in axes:
        widths = np.convolve(np.diff(axis), [0.5, 0.5]) if len(axis) > 1 else np.ones(1)
        product = np.multiply.outer(product, widths)
    weights = np.empty(index.size)
    weights[index.ravel()] = product.ravel()
    return weights


def grid_interpolation(grid: Grid, targets: np.ndarray) -> sparse.csr_array:
    """Multilinear weights, (targets, points). Targets beyond the grid take the value at its edge."""
    axes, index = grid
    nodes, weights = np.zeros((len(targets), 1), dtype=np.intp), np.ones((len(targets), 1))
    for axis, column in zip(axes, targets.T, strict=True):
        if len(axis) > 1:
            left = np.clip(np.searchsorted(axis, column) - 1, 0, len(axis) - 2)[:, None]
            share = np.clip((column[:, None] - axis[left]) / (axis[left + 1] - axis[left]), 0, 1)
            nodes = np.hstack([nodes * len(axis) + left, nodes * len(axis) + left + 1])
            weights = np.hstack([weights * (1 - share), weights * share])
    return gather(index.ravel()[nodes], weights, index.size)


def gather(columns: np.ndarray, weights: np.ndarray, width: int) -> sparse.csr_array:
    """A sparse matrix with the same number of entries in each row."""
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(columns), width))


def triangulate(points: np.ndarray) -> np.ndarray:
    """Simplices (c, k + 1) that cover the points' region, without its notches and holes.

    There are none for a curved line or surface, whose points do not say how they join, nor for very large sets.
    """
    nothing = np.empty((0, points.shape[1] + 1), dtype=np.intp)
    flat = _flatten(points)
    dimension = flat.shape[1]
    if dimension == 0:
        return nothing
    if dimension == 1:
        order = np.argsort(flat[:, 0], kind="stable")
        return np.column_stack([order[:-1], order[1:]])
    if (grid := lattice(points)) is not None and len(cells := _grid_simplices(grid[1].squeeze())):
        return cells
    if len(points) > _MOST_TO_TRIANGULATE[dimension]:
        return nothing
    flat = max(flat, flat / np.ptp(flat, axis=0), key=_evenness)
    if local_dimension(flat) < dimension:
        return nothing
    try:
        return _without_voids(flat, Delaunay(flat).simplices)
    except QhullError:
        return nothing


def _flatten(points: np.ndarray) -> np.ndarray:
    """Coordinates within the line or plane that the points lie in."""
    varying = points[:, np.ptp(points, axis=0) > ROUND_OFF * np.ptp(points, axis=0).max()]
    if varying.shape[1] < 2:
        return varying
    centred = varying - varying.mean(axis=0)
    spread = np.linalg.svd(centred / np.ptp(centred, axis=0), compute_uv=False)
    rank = np.count_nonzero(spread > 1e-4 * spread[0])
    return centred if rank == varying.shape[1] else centred @ np.linalg.svd(centred, full_matrices=False)[2][:rank].T


def _evenness(points: np.ndarray) -> float:
    """Spacing over the spacing of an even fill: low when the cells are stretched."""
    nearest = KDTree(points).query(points[:: 1 + len(points) // 2000], k=2)[0][:, 1]
    return float(np.median(nearest) / np.prod(np.ptp(points, axis=0)) ** (1 / points.shape[1]))


def local_dimension(points: np.ndarray) -> int:
    """1 for a line, 2 for a surface and 3 for a solid, judged from small neighbourhoods."""
    if len(points) < 30:
        return points.shape[1]
    near = points[KDTree(points).query(points[:: 1 + len(points) // 500], k=4 * points.shape[1] + 1)[1]]
    spread = np.linalg.svd(near - near.mean(axis=1, keepdims=True), compute_uv=False)
    return max(1, int(np.quantile(np.count_nonzero(spread > 0.25 * spread[:, :1], axis=1), 0.8)))


def _grid_simplices(index: np.ndarray) -> np.ndarray:
    """Split each box that has all its corners, along the main diagonal."""

    def corner(step: np.ndarray) -> np.ndarray:
        return index[tuple(slice(s, n - 1 + s) for s, n in zip(step, index.shape, strict=True))].ravel()

    paths = [np.cumsum([0 * order[0], *order], axis=0) for order in permutations(np.eye(index.ndim, dtype=int))]
    cells = np.stack([np.column_stack([corner(step) for step in path]) for path in paths])
    return cells[:, (cells >= 0).all(axis=(0, 2))].reshape(-1, index.ndim + 1)


def _without_voids(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Drop simplices whose empty circumsphere is far larger than the mesh is at any of their corners."""
    edges = points[cells[:, 1:]] - points[cells[:, :1]]
    solid = np.abs(np.linalg.det(edges)) > 1e-10 * np.linalg.norm(edges, axis=2).prod(axis=1)
    cells, edges = cells[solid], edges[solid]
    radius = np.linalg.norm(np.linalg.solve(edges, (edges**2).sum(axis=2, keepdims=True) / 2), axis=(1, 2))
    smallest = np.full(len(points), np.inf)
    np.minimum.at(smallest, cells, radius[:, None])
    reach = KDTree(points).query(points, k=[min(len(points), 3 * points.shape[1])])[0][:, 0]
    void = np.flatnonzero(radius > np.maximum(2.5 * smallest, reach)[cells].max(axis=1))
    # Scattered points leave a large simplex here and there by chance. A real void is several, side by side.
    corners = gather(cells[void], np.ones((len(void), cells.shape[1])), len(points))
    groups = connected_components(corners @ corners.T >= points.shape[1])[1]
    return np.delete(cells, void[np.bincount(groups)[groups] > 3], axis=0)


def simplex_weights(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each simplex's length, area or volume, shared equally among its corners."""
    edges = points[cells[:, 1:]] - points[cells[:, :1]]
    sizes = np.sqrt(np.abs(np.linalg.det(edges @ edges.transpose(0, 2, 1)))) / factorial(cells.shape[1])
    return np.bincount(cells.ravel(), np.repeat(sizes, cells.shape[1]), len(points))


def density_weights(points: np.ndarray) -> np.ndarray:
    """The length, area or volume round each point, from the distance to its neighbours."""
    dimension = local_dimension(points)
    count = min(2 * 3 ** (dimension - 1), len(points) - 1)
    reach = KDTree(points).query(points, k=[count, count + 1])[0].mean(axis=1)
    ball = (2.0, np.pi, 4 * np.pi / 3)[dimension - 1]
    return ball * reach**dimension / count


def locate(points: np.ndarray, cells: np.ndarray, targets: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Linear weights (targets, points), and whether each target lies in a simplex. Others use the closest one."""
    scale = np.abs(points[cells[:, 1:]] - points[cells[:, :1]]).mean(axis=(0, 1))
    scale = np.where(scale > ROUND_OFF * scale.max(), scale, scale.max())
    corners, targets = (points / scale)[cells], targets / scale
    centres = corners.mean(axis=1)
    tree, farthest = KDTree(centres), np.linalg.norm(corners - centres[:, None], axis=2).max()
    found, weights = np.zeros(len(targets), dtype=np.intp), np.zeros((len(targets), cells.shape[1]))
    miss, pending = np.full(len(targets), np.inf), np.arange(len(targets))
    inverse, known = np.empty((len(cells), points.shape[1], cells.shape[1] - 1)), np.zeros(len(cells), dtype=bool)
    for count in (4, 24, 160):
        again = []
        for rows in np.array_split(pending, 1 + len(pending) * count // 200_000):
            distance, near = tree.query(targets[rows], k=range(1, min(count, len(cells)) + 1))
            fresh = np.unique(near[~known[near]])
            inverse[fresh], known[fresh] = np.linalg.pinv(corners[fresh, 1:] - corners[fresh, :1]), True
            share = np.einsum("tnk,tnkj->tnj", targets[rows, None] - corners[near, 0], inverse[near])
            share = np.concatenate([1 - share.sum(axis=2, keepdims=True), share], axis=2).clip(min=0)
            share /= share.sum(axis=2, keepdims=True)
            gap = np.linalg.norm(np.einsum("tnj,tnjk->tnk", share, corners[near]) - targets[rows, None], axis=2)
            best = np.arange(len(rows)), gap.argmin(axis=1)
            found[rows], weights[rows], miss[rows] = near[best], share[best], gap[best]
            again.append(rows[(gap[best] > 1e-9) & (distance[:, -1] <= farthest)])
        pending = np.concatenate(again)
    return gather(cells[found], weights, len(points)), miss < 1e-3
