"""Linear interpolation, as sparse matrices (targets, points): on grids, lines, simplices and bare points."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from finefield.numerics.geometry import Grid, gather, incidence

_ROUND_OFF = 1e-9
_DAMPING = 1e-3  # of one edge's weight: a direction that the edges hardly span gets no slope
_BLOCK = 50_000  # targets


def on_grid(grid: Grid, targets: np.ndarray) -> sparse.csr_array:
    """Multilinear weights. Targets beyond the grid take the value at its edge."""
    axes, index = grid
    nodes, weights = np.zeros((len(targets), 1), dtype=np.intp), np.ones((len(targets), 1))
    for axis, column in zip(axes, targets.T, strict=True):
        if len(axis) > 1:
            left, share = (each[:, None] for each in _between(axis, column, column))
            nodes = np.hstack([nodes * len(axis) + left, nodes * len(axis) + left + 1])
            weights = np.hstack([weights * (1 - share), weights * share])
    return gather(index.ravel()[nodes], weights, index.size)


def on_line(along: np.ndarray, order: np.ndarray, targets: np.ndarray, sides: np.ndarray) -> sparse.csr_array:
    """Linear weights for points that ascend in `order`. At a jump, each target is read from where its side lies."""
    left, share = _between(along[order], targets, sides)
    return gather(np.column_stack([order[left], order[left + 1]]), np.column_stack([1 - share, share]), len(along))


def _between(axis: np.ndarray, targets: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    left = np.clip(np.searchsorted(axis, sides) - 1, 0, len(axis) - 2)
    width = axis[left + 1] - axis[left]
    return left, np.clip((targets - axis[left]) / np.where(width > 0, width, np.inf), 0, 1)


def among_points(points: np.ndarray, targets: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Moving least squares, for points that do not say how they join: exact for a linear field and at the points.

    Also gives each target's distance from the closest point, over that point's distance from its neighbours.
    """
    tree, count = KDTree(points), min(len(points), 4 * points.shape[1] + 1)
    blocks, gaps = [], []
    for part in np.array_split(targets, 1 + len(targets) // _BLOCK):
        distance, near = tree.query(part, k=range(1, count + 1))
        reach = tree.query(points[near[:, 0]], k=[min(count, 2 * points.shape[1])])[0][:, 0]
        gaps.append(distance[:, 0] / np.maximum(reach, 1e-300))
        radius = np.maximum(distance[:, -1:], 1e-300)
        weights = 1 / (distance / radius + 1e-6) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        offsets = (points[near] - part[:, None]) / radius[..., None]
        centre = np.einsum("tn,tnk->tk", weights, offsets)
        offsets -= centre[:, None]
        # A direction in which the neighbours hardly differ, as across a surface, gets no slope.
        inverse = np.linalg.pinv((offsets.transpose(0, 2, 1) * weights[:, None]) @ offsets, 1e-3, hermitian=True)
        tilt = (offsets @ (inverse @ centre[..., None]))[..., 0]
        blocks.append(gather(near, weights * (1 - tilt * (gaps[-1] <= 3)[:, None]), len(points)))
    return sparse.vstack(blocks, format="csr"), np.concatenate(gaps)


def gradients(points: np.ndarray, cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(points, axes): the plane that best fits the slopes along each node's edges. Across a surface there is none."""
    touching = incidence(cells, len(points))
    start, end = (touching.T @ touching).nonzero()
    steps = points[end] - points[start]
    lengths = np.linalg.norm(steps, axis=1)
    lengths[lengths == 0] = np.inf
    steps, slopes = steps / lengths[:, None], (values[end] - values[start]) / lengths
    sums = [[np.bincount(start, one * other, len(points)) for other in (*steps.T, slopes)] for one in steps.T]
    system = np.transpose(sums, (2, 0, 1))
    return np.linalg.solve(system[..., :-1] + _DAMPING * np.eye(points.shape[1]), system[..., -1:])[..., 0]


def curved(
    matrix: sparse.csr_array, points: np.ndarray, cells: np.ndarray, values: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """`matrix @ values` without the flattening of linear weights, and carried on to targets just outside the cells.

    Adding half of each corner's own linear extrapolation makes it exact for a quadratic, given exact gradients.
    """
    points, targets = points - points[0], targets - points[0]
    slopes, reached = gradients(points, cells, values), matrix @ points
    there = matrix @ slopes
    bend = ((there * reached).sum(axis=1) - matrix @ (slopes * points).sum(axis=1)) / 2
    return matrix @ values + bend + (there * (targets - reached)).sum(axis=1)


def locate(
    points: np.ndarray, cells: np.ndarray, targets: np.ndarray, sides: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The simplex that holds each target, or else the closest; its corners' weights; and the target's distance from
    it, over its size. Where cells that touch have nodes of their own, `sides` are places that choose between them.
    """
    found, closest = _probe(points, cells, targets)
    if sides is not None:
        beside = _probe(points, cells, sides)[0]
        apart = ~(cells[found][:, :, None] == cells[beside][:, None]).any(axis=(1, 2))
        found = np.where(apart, beside, found)
    shares = _barycentric(points[cells[found]], targets)
    # VTK takes the first cell that a point is within a thousandth of, so its answer depends on the cells' order.
    near = np.flatnonzero(shares.min(axis=1) < -_ROUND_OFF)
    if (near := near[np.abs(closest[near] - targets[near]).max(axis=1) <= _ROUND_OFF * np.ptp(points)]).size:
        holders = _holders(points, cells, targets[near], cells[found[near], shares[near].argmax(axis=1)][:, None])
        found[near] = np.where(holders < 0, found[near], holders)
        shares[near] = _barycentric(points[cells[found[near]]], targets[near])
    corners = points[cells[found]]
    edges = corners[:, 1:] - corners[:, :1]
    if (outside := np.flatnonzero(shares.min(axis=1) < -_ROUND_OFF)).size:
        # Beyond a sliver, the nearest point of the cell is far from what clipping the weights would give.
        choices = np.stack([shares[outside], _barycentric(corners[outside], closest[outside])])
        choices = choices.clip(min=0) / choices.clip(min=0).sum(axis=2, keepdims=True)
        misses = np.linalg.norm(np.einsum("ctj,tjk->ctk", choices, corners[outside]) - targets[outside], axis=2)
        shares[outside] = choices[misses.argmin(axis=0), np.arange(len(outside))]
    miss = np.einsum("tj,tjk->tk", shares, corners) - targets
    size = np.einsum("tjk,tjk->tj", edges, edges).max(axis=1)
    return found, shares, np.sqrt(np.einsum("tk,tk->t", miss, miss) / np.maximum(size, 1e-300))


def _holders(points: np.ndarray, cells: np.ndarray, targets: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """For each target, a cell that holds it and has a corner among its row of `nodes`; -1 if there is none."""
    marked = np.zeros(len(points), dtype=bool)
    marked[nodes] = True
    some = np.flatnonzero(np.logical_or.reduce([marked[corner] for corner in cells.T]))
    rows, tried = (incidence(nodes, len(points)) @ incidence(cells[some], len(points)).T).nonzero()
    holds = _barycentric(points[cells[some[tried]]], targets[rows]).min(axis=1) >= -_ROUND_OFF
    found = np.full(len(targets), -1)
    found[rows[holds]] = some[tried[holds]]
    return found


def _barycentric(corners: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(targets, corners), for the targets' projections on their simplices."""
    edges = corners[:, 1:] - corners[:, :1]
    matrix, right = edges.transpose(0, 2, 1), (targets - corners[:, 0])[..., None]
    if edges.shape[1] < edges.shape[2]:
        matrix, right = edges @ matrix, edges @ right
    try:
        shares = np.linalg.solve(matrix, right)[..., 0]
    except np.linalg.LinAlgError:  # a flat cell
        shares = (np.linalg.pinv(matrix) @ right)[..., 0]
    return np.column_stack([1 - shares.sum(axis=1), shares])


def _probe(points: np.ndarray, cells: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cell that holds each target or is closest to it, and the cell's closest point."""
    from vtkmodules import vtkCommonDataModel as model
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
    from vtkmodules.vtkCommonCore import reference, vtkPoints
    from vtkmodules.vtkFiltersCore import vtkProbeFilter

    mesh, asked, joined = model.vtkUnstructuredGrid(), model.vtkPolyData(), model.vtkCellArray()
    spatial = [np.ascontiguousarray(np.pad(each, [(0, 0), (0, 3 - each.shape[1])])) for each in (points, targets)]
    for data, places in zip((mesh, asked), spatial, strict=True):
        data.SetPoints(own := vtkPoints())
        own.SetData(numpy_to_vtk(places))
    joined.SetData(cells.shape[1], numpy_to_vtkIdTypeArray(cells.astype(np.int64).ravel()))
    mesh.SetCells({2: model.VTK_LINE, 3: model.VTK_TRIANGLE, 4: model.VTK_TETRA}[cells.shape[1]], joined)
    found, closest = np.full(len(targets), -1), spatial[1].copy()
    if cells.shape[1] == points.shape[1] + 1:  # off a line or surface, no cell holds a target
        numbers = numpy_to_vtk(np.arange(1, len(cells) + 1))
        numbers.SetName("number")
        mesh.GetCellData().AddArray(numbers)
        probe = vtkProbeFilter(compute_tolerance=False, tolerance=1e-9)
        probe.SetInputData(asked)
        probe.SetSourceData(mesh)
        probe.Update()
        found = vtk_to_numpy(probe.GetOutput().GetPointData().GetArray("number")) - 1
        if 0 < len(missed := np.flatnonzero(found < 0)) < len(cells) // 500:  # too few to be worth a locator
            nodes = KDTree(points, balanced_tree=False).query(targets[missed], k=cells.shape[1])[1]
            found[missed] = _holders(points, cells, targets[missed], nodes)
    if (missed := np.flatnonzero(found < 0)).size:
        locator, cell = model.vtkStaticCellLocator(data_set=mesh), model.vtkGenericCell()
        locator.BuildLocator()
        answers: Any = reference(0), reference(0), reference(0.0)  # the cell, its part, and the squared distance
        place = [0.0] * 3
        for row, target in zip(missed, spatial[1][missed].tolist(), strict=True):
            locator.FindClosestPoint(target, place, cell, *answers)
            found[row], closest[row] = answers[0].get(), place
    return found, closest[:, : points.shape[1]]
