"""How much of a mesh in space a box or a named part covers. Cells are cut at the box's faces, so sums are exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from finefield.numerics import geometry
from finefield.numerics.clipping import Pieces, clipped
from finefield.study import Mesh

Box = Sequence[tuple[int, float, float]]

SLACK = 1e-6  # of an axis's extent: a node this near to a box's face is on it
_SECTION = 1e-8  # of the extent: half the thickness of a box that has one value of a coordinate


@dataclass(frozen=True, eq=False)
class Cover:
    """Simplices among some places, whose values are `matrix` times the field's. A cell's centre is a simplex alone."""

    matrix: sparse.csr_array  # (places, points)
    cells: np.ndarray  # (cells, corners)
    sizes: np.ndarray


def inside(mesh: Mesh, box: Box, part: str) -> np.ndarray:
    """(d,): the points with values that are in the box and the part."""
    found = mesh.present & mesh.within(part) if part else mesh.present.copy()
    for axis, low, high in box:
        along, slack = mesh.points[:, axis], SLACK * np.ptp(mesh.bounds[:, axis])
        found &= (along >= low - slack) & (along <= high + slack)
    return found


def cells_of(mesh: Mesh, part: str = "") -> np.ndarray | None:
    """The simplices of a mesh or of its part, which for a boundary are faces. None if values lie at loose points."""
    if part in mesh.part_cells:
        return mesh.part_cells[part]
    if not mesh.located or _at_centres(mesh) or not len(cells := mesh.simplices):
        return None
    if not part:
        return cells
    # A part that is given as points is made of the largest simplices that join them all up.
    member, count = mesh.within(part), len(mesh.parts[part])
    while cells.shape[1] > 1:
        if len(np.unique(own := cells[member[cells].all(axis=1)])) == count:
            return own
        near = cells[member[cells].sum(axis=1) >= cells.shape[1] - 1]
        faces = np.sort(np.vstack([np.delete(near, corner, axis=1) for corner in range(near.shape[1])]), axis=1)
        cells, sides = np.unique(faces[member[faces].all(axis=1)], axis=0, return_counts=True)
        if cells.shape[1] > 1 and len(np.unique(cells[sides == 1])) == count:
            return cells[sides == 1]  # not those that cut across a corner of the outline
    return None


def sizes(mesh: Mesh, box: Box, part: str) -> np.ndarray:
    """(d,): the length, area or volume within the box and the part that each point stands for."""
    if not box and not part:
        return mesh.weights
    if not part and mesh.located and (grid := mesh.plain_grid) is not None and not _at_centres(mesh):
        return mesh.weights * _on_grid(grid, [_line_shares(lines, box, axis) for axis, lines in enumerate(grid[0])])
    if (cells := cells_of(mesh, part)) is None:
        return mesh.weights * _cell_shares(mesh, box) * (mesh.within(part) if part else 1)
    pieces = _pieces(mesh, cells, box)
    shares = pieces.sizes[:, None] * pieces.corners.mean(axis=1)
    found = np.bincount(cells[pieces.cell].ravel(), shares.ravel(), len(mesh))
    found = found + np.bincount(cells.ravel(), pieces.whole.repeat(cells.shape[1]), len(mesh)) / cells.shape[1]
    return found * _density(mesh) * mesh.present


def cover(mesh: Mesh, box: Box, part: str) -> Cover:
    """The same region, in cells over which the field is linear."""
    if (cells := cells_of(mesh, part)) is None:
        points = np.flatnonzero(own := sizes(mesh, box, part))
        return Cover(picking(points, len(mesh)), np.arange(len(points))[:, None], own[points])
    cells, corners = cells[mesh.present[cells].all(axis=1)], cells.shape[1]
    pieces = _pieces(mesh, cells, box)
    nodes, whole = np.unique(cells[pieces.whole > 0], return_inverse=True)
    cut = geometry.gather(cells[pieces.cell].repeat(corners, axis=0), pieces.corners.reshape(-1, corners), len(mesh))
    matrix = sparse.csr_array(sparse.vstack([picking(nodes, len(mesh)), cut]))
    cells = np.append(whole, len(nodes) + np.arange(cut.shape[0])).reshape(-1, corners)
    density = (matrix @ _density(mesh))[cells].mean(axis=1)
    return Cover(matrix, cells, np.append(pieces.whole[pieces.whole > 0], pieces.sizes) * density)


def picking(points: np.ndarray, count: int) -> sparse.csr_array:
    return geometry.gather(points[:, None], np.ones(len(points)), count)


def _pieces(mesh: Mesh, cells: np.ndarray, box: Box) -> Pieces:
    points, extent = mesh.points.astype(float), np.ptp(mesh.bounds, axis=0)
    ends = np.full((2, len(extent)), np.inf) * [[-1], [1]]
    for axis, low, high in box:
        for end in low, high:
            points[np.abs(points[:, axis] - end) <= SLACK * extent[axis], axis] = end
        half = _SECTION * (extent[axis] or extent.max()) * (low == high)
        ends[:, axis] = low - half, high + half
    return clipped(points, cells, *ends)


def _density(mesh: Mesh) -> np.ndarray:
    """(d,): the user's own weights for each unit of size, such as 2πr on a body of revolution."""
    if mesh.given_weights is None or not len(mesh.simplices):
        return np.ones(len(mesh))
    grid = mesh.plain_grid
    natural = geometry.simplex_weights(mesh.points, mesh.simplices) if grid is None else geometry.grid_weights(grid)
    return mesh.given_weights / np.where(natural > 0, natural, np.inf)


def _on_grid(grid: geometry.Grid, shares: list[np.ndarray]) -> np.ndarray:
    found = np.empty(grid[1].size)
    found[grid[1].ravel()] = reduce(np.multiply.outer, shares).ravel()
    return found


def _line_shares(lines: np.ndarray, box: Box, axis: int) -> np.ndarray:
    """How much of each grid line's hat function is in the box."""
    line = Mesh.of(lines, cells=geometry.chain(lines) if len(lines) > 1 else None)
    if not (own := [(0, low, high) for each, low, high in box if each == axis]) or len(lines) < 2:
        return inside(line, own, "").astype(float)
    if (place := own[0][1]) == own[0][2]:  # a section, on which the field is interpolated
        return line.interpolation([place]).toarray()[0] * line.contains([place]) / line.weights
    return sizes(line, own, "") / line.weights


def _at_centres(mesh: Mesh) -> bool:
    """Whether each value stands for a cell of its own, as it is taken to if it comes with a size and no cells."""
    if mesh.given_weights is None or mesh.cells is not None:
        return False
    return mesh.support is not None or mesh.grid is None or _cell_widths(mesh) is not None


def _cell_widths(mesh: Mesh) -> list[np.ndarray] | None:
    """Along each axis, if the points are the centres of a grid of boxes whose sizes are as the weights are."""
    if mesh.grid is None or mesh.given_weights is None:
        return None
    table, found = mesh.given_weights[mesh.grid[1]], []
    for axis, lines in enumerate(mesh.grid[0]):
        widths = np.moveaxis(table, axis, 0).reshape(len(lines), -1).sum(axis=1)
        if len(lines) > 1:
            widths = widths * np.ptp(lines) / (widths.sum() - (widths[0] + widths[-1]) / 2)
        if not np.allclose((widths[1:] + widths[:-1]) / 2, np.diff(lines), rtol=1e-3, atol=0):
            return None
        found.append(widths)
    return found


def _cell_shares(mesh: Mesh, box: Box) -> np.ndarray:
    """(d,): how much of the cell round each point is in the box."""
    if not box or not mesh.located:
        return inside(mesh, box, "").astype(float)
    if (nodes := mesh.support) is not None and mesh.owners is not None:
        pieces = _pieces(nodes, nodes.simplices, box)
        held = np.bincount(np.append(mesh.owners, mesh.owners[pieces.cell]), np.append(pieces.whole, pieces.sizes))
        total = np.bincount(mesh.owners, _pieces(nodes, nodes.simplices, ()).whole)
        return np.pad(held / np.where(total > 0, total, 1), (0, len(mesh) - len(held)))
    extent, widths, shares = np.ptp(mesh.bounds, axis=0), _cell_widths(mesh), np.ones(len(mesh))
    for axis, low, high in box:
        along, slack = mesh.points[:, axis], SLACK * extent[axis]
        if low == high or not extent[axis]:
            shares *= inside(mesh, [(axis, low, high)], "")
            continue
        if widths is not None and mesh.grid is not None:
            half = widths[axis][np.searchsorted(mesh.grid[0][axis], along, side="right") - 1] / 2
        else:  # the cells' shapes are not known
            half = extent[axis] / 2 * (mesh.weights / mesh.weights.sum()) ** (1 / np.count_nonzero(extent))
        # A box that ends at the outermost points is meant to hold all of their cells.
        low, high = np.where(np.abs(mesh.bounds[:, axis] - [low, high]) <= slack, [-np.inf, np.inf], [low, high])
        covered = np.minimum(along + half, high) - np.maximum(along - half, low)
        shares *= covered.clip(min=0) / np.where(half > 0, 2 * half, 1)
    return shares
