"""Point sets as regions: tensor grids, triangulations that keep notches, and sizes."""

from itertools import permutations
from math import factorial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree, QhullError

from finefield.numerics.notches import without_bridges
from finefield.numerics.voids import without_voids

Grid = tuple[tuple[np.ndarray, ...], np.ndarray]

ROUND_OFF = 1e-7
_STRETCHED = 1.25  # how much more even the points must be in a unit box, to be triangulated there
_THINNEST = 3e-3  # of a slab's width; less may be the rounding of a line or plane
_FEW = 30  # points, below which neighbourhoods say nothing
_IN_CACHE = 8192  # simplices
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
        return chain(flat[:, 0])
    if (grid := lattice(points)) is not None and _in_one_piece(
        cells := _grid_simplices(grid[1].squeeze()), len(points)
    ):
        return cells
    if len(points) > _MOST_TO_TRIANGULATE[dimension]:
        return nothing
    if _evenness(boxed := flat / np.ptp(flat, axis=0)) > _STRETCHED * _evenness(flat):
        flat = boxed
    if (opened := _opened_slab(flat)) is not None:
        flat = opened
    elif local_dimension(flat) < dimension:
        return nothing
    try:
        delaunay = Delaunay(flat)
    except QhullError:
        return nothing
    cells = without_voids(flat, delaunay.simplices, delaunay.neighbors)
    return without_bridges(flat, cells) if dimension == 2 and len(cells) else cells


def chain(along: np.ndarray) -> np.ndarray:
    """Segments that join the points of a line. Two at one place are the sides of a jump, in the order written."""
    order = np.argsort(along if along[0] <= along[-1] else -along, kind="stable")
    return np.column_stack([order[:-1], order[1:]])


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


def _opened_slab(points: np.ndarray) -> np.ndarray | None:
    """Points that fill a slab thinner than their spacing, stretched to be as thick as wide. None for any others.

    On a curved line or surface a point's depth is like its neighbours'. In a slab it is not.
    """
    if len(points) >= _FEW and local_dimension(points) == points.shape[1]:
        return None
    whitened, spread, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    if not _THINNEST * (len(points) >= _FEW) < spread[-1] / spread[0] < 0.2:
        return None
    beside = KDTree(points).query(points, k=[2, 3])[1]
    return whitened if whitened[:, -1] @ whitened[beside, -1].mean(axis=1) < 0.5 else None


def local_dimension(points: np.ndarray) -> int:
    """1 for a line, 2 for a surface and 3 for a solid, judged from small neighbourhoods."""
    if len(points) < _FEW:
        return points.shape[1]
    near = points[KDTree(points).query(points[:: 1 + len(points) // 500], k=4 * points.shape[1] + 1)[1]]
    spread = np.linalg.svd(near - near.mean(axis=1, keepdims=True), compute_uv=False)
    return max(1, int(np.quantile(np.count_nonzero(spread > 0.25 * spread[:, :1], axis=1), 0.8)))


def _in_one_piece(cells: np.ndarray, count: int) -> bool:
    """A fine patch in a coarse grid looks like a grid with gaps, but its whole boxes do not join up."""
    if not len(cells) or len(np.unique(cells)) < 0.98 * count:
        return False
    faces = np.sort([np.delete(cells, corner, axis=1) for corner in range(cells.shape[1])], axis=2).transpose(1, 0, 2)
    keys = np.unique(
        faces @ (count ** np.arange(faces.shape[2], dtype=np.uint64)).astype(np.int64), return_inverse=True
    )[1]
    joins = incidence(keys.reshape(cells.shape), keys.max() + 1)
    return bool(connected_components(joins @ joins.T)[0] == 1)


def _grid_simplices(index: np.ndarray) -> np.ndarray:
    """Split each box that has all its corners, along the main diagonal."""

    def corner(step: np.ndarray) -> np.ndarray:
        return index[tuple(slice(s, n - 1 + s) for s, n in zip(step, index.shape, strict=True))].ravel()

    paths = [np.cumsum([0 * order[0], *order], axis=0) for order in permutations(np.eye(index.ndim, dtype=int))]
    cells = np.stack([np.column_stack([corner(step) for step in path]) for path in paths])
    return cells[:, (cells >= 0).all(axis=(0, 2))].reshape(-1, index.ndim + 1)


def simplex_weights(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Each simplex's length, area or volume, shared equally among its corners."""
    columns, sizes = np.ascontiguousarray(np.pad(points.T, [(0, 3 - points.shape[1]), (0, 0)])), []
    for block in np.array_split(cells, 1 + len(cells) // _IN_CACHE):
        corners = columns.take(block.T, axis=1)
        a, *rest = (corners[:, 1:] - corners[:, :1]).transpose(1, 0, 2)
        if rest:
            a = np.array([a[i] * rest[0][j] - a[j] * rest[0][i] for i, j in ((1, 2), (2, 0), (0, 1))])
        sizes.append(np.abs((a * rest[1]).sum(axis=0)) if rest[1:] else np.sqrt((a * a).sum(axis=0)))
    return incidence(cells, len(points)).T @ np.concatenate(sizes) / factorial(cells.shape[1])


def incidence(cells: np.ndarray, count: int) -> sparse.csr_array:
    """(cells, points): 1 where the point is a corner of the cell."""
    return gather(cells, np.ones(cells.shape), count)


def cell_sizes(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The root-mean-square length of each simplex's edges."""
    corners, centred = cells.shape[1], points - points.mean(axis=0)
    means = incidence(cells, len(points)) @ np.column_stack([centred, (centred**2).sum(axis=1)]) / corners
    spread = means[:, -1] - np.einsum("ck,ck->c", means[:, :-1], means[:, :-1])
    return np.sqrt(spread.clip(min=0) * 2 * corners / (corners - 1))


def spacing(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The size of the mesh at each point: that of its cells, or else the distance to its neighbours."""
    if not len(cells):
        return KDTree(points).query(points, k=[min(len(points), 2 * points.shape[1] + 1)])[0][:, 0]
    touching = incidence(cells, len(points)).T
    counts = touching @ np.ones(len(cells))
    return np.where(counts > 0, touching @ cell_sizes(points, cells) / counts.clip(min=1), np.inf)


def density_weights(points: np.ndarray) -> np.ndarray:
    """The length, area or volume round each point, from the distance to its neighbours."""
    dimension = local_dimension(points)
    count = min(2 * 3 ** (dimension - 1), len(points) - 1)
    reach = KDTree(points).query(points, k=[count, count + 1])[0].mean(axis=1)
    ball = (2.0, np.pi, 4 * np.pi / 3)[dimension - 1]
    return ball * reach**dimension / count
