"""Which points of a mesh a reduction reads, and with what weights."""

import numpy as np

from finefield.digits import span
from finefield.errors import FinefieldError
from finefield.numerics.clipping import SUMS, Window
from finefield.quantities.tree import Reduction
from finefield.study import Mesh
from finefield.study.regions import FACETING

_RIM = 0.05  # of a cell: how far outside a moving area or solid a probe may lie, as on a curved wall
_SECTION = 1e-5  # of the part's extent: half the thickness of a box that has one value of a coordinate
_ROUND_OFF = 1e-7


def weights(reduction: Reduction, mesh: Mesh, reach: float = 1e-3) -> np.ndarray:
    """(d,) weights. A mean, integral or probe is their dot product with the field; an extreme is over those above 0.

    A probe may lie `reach` cells outside the mesh.
    """
    if reduction.kind == "at":
        return _probe(reduction, mesh, reach)
    inside = mesh.present.copy()
    for axis, low, high in reduction.box:
        along = mesh.points[:, axis]
        slack = 1e-6 * np.ptp(along)
        inside &= (along >= low - slack) & (along <= high + slack)
    if not inside.any():
        raise FinefieldError(f"The box holds no point of {_extent(reduction, mesh)}. Widen or move it.")
    if reduction.kind in ("min", "max"):
        return inside.astype(float)
    _check_ranges(reduction, mesh)
    sizes = mesh.weights.copy()
    for axis, low, high in reduction.box:
        sizes *= _share(mesh, axis, low, high)
    if not sizes.any():
        raise FinefieldError(f"Every point of '{reduction.output}' in the box has a weight of zero. Widen it.")
    return sizes if reduction.kind in SUMS else sizes / sizes.sum()


def window(reduction: Reduction, mesh: Mesh) -> Window | None:
    """The same place for a part that moves, of which `mesh` is one shape. None if its cells cannot be measured."""
    _check_ranges(reduction, mesh)
    position = _position(reduction, mesh) if reduction.kind == "at" else None
    cells, extent = mesh.simplices, np.ptp(mesh.bounds, axis=0)
    if not (mesh.located and len(cells)) or (
        mesh.given_weights is not None and reduction.kind not in ("at", "min", "max")
    ):
        return None
    if position is not None:
        widths = np.max([np.abs(mesh.points[corner] - mesh.points[cells[:, 0]]).max(axis=0) for corner in cells.T], 0)
        reach, widths = (_RIM, widths) if cells.shape[1] > len(extent) else (FACETING, widths.max())
        return Window("at", position - 4 * reach * widths, position + 4 * reach * widths, reach)
    ends = np.full((2, len(extent)), np.inf) * [[-1], [1]]
    for axis, low, high in reduction.box:
        slack = (_SECTION if low == high else _ROUND_OFF) * (extent[axis] or extent.max())
        ends[:, axis] = low - slack, high + slack
    return Window(reduction.kind, ends[0], ends[1])


def _check_ranges(reduction: Reduction, mesh: Mesh) -> None:
    for axis, low, high in reduction.box:
        if low == high and reduction.kind in SUMS:
            raise FinefieldError(f"The {reduction.kind} needs a range of {mesh.axes[axis]}. Give it as (low, high).")


def reduce(kind: str, weights: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """(n,) from whole fields (n, d). Points with no weight are left out, so masked points do no harm."""
    if kind == "volume":
        return np.full(len(fields), weights.sum())
    if not weights.all():
        fields, weights = fields[:, weights != 0], weights[weights != 0]
    if kind in ("min", "max"):
        return fields.min(axis=1) if kind == "min" else fields.max(axis=1)
    total = fields @ weights
    return np.sqrt((fields - total[:, None]) ** 2 @ weights) if kind == "std" else total


def peak_moves(kind: str, weights: np.ndarray, fields: np.ndarray) -> bool:
    """Whether this is an extreme that no one point holds in all of `fields` (n, d)."""
    if kind not in ("min", "max"):
        return False
    holds = weights != 0
    for row, peak in zip(fields, reduce(kind, weights, fields), strict=True):
        holds &= row == peak
    return not holds.any()


def _share(mesh: Mesh, axis: int, low: float, high: float) -> np.ndarray:
    """How much of the stretch that each point stands for lies between low and high."""
    along, extent = mesh.points[:, axis], np.ptp(mesh.points, axis=0)
    if low == high or not extent[axis] or not mesh.located:
        return (along >= low - 1e-6 * extent[axis]) & (along <= high + 1e-6 * extent[axis])
    if mesh.grid is not None:
        lines = mesh.grid[0][axis]
        edges = np.concatenate([lines[:1], (lines[1:] + lines[:-1]) / 2, lines[-1:]])
        cell = np.searchsorted(edges[1:-1], along)
        start, end = edges[cell], edges[cell + 1]
    else:
        half = extent[axis] / 2 * (mesh.weights / mesh.weights.sum()) ** (1 / np.count_nonzero(extent))
        start, end = np.maximum(along - half, along.min()), np.minimum(along + half, along.max())
    return (np.minimum(end, high) - np.maximum(start, low)).clip(min=0) / np.where(end > start, end - start, 1)


def _position(reduction: Reduction, mesh: Mesh) -> np.ndarray:
    position = mesh.points[0].astype(float)
    unset = np.ptp(mesh.points, axis=0) > 1e-7 * np.ptp(mesh.points, axis=0).max()
    for axis, value, _ in reduction.box:
        position[axis], unset[axis] = value, False
    if unset.any():
        raise FinefieldError(f"at needs a value of {mesh.axes[unset.argmax()]} in {_extent(reduction, mesh)}.")
    return position


def _probe(reduction: Reduction, mesh: Mesh, reach: float) -> np.ndarray:
    position = _position(reduction, mesh)
    if not mesh.contains(position, reach)[0]:
        raise FinefieldError(f"That position is outside {_extent(reduction, mesh)}. Choose one where it has values.")
    return mesh.interpolation(position).toarray()[0]


def _extent(reduction: Reduction, mesh: Mesh) -> str:
    spans = zip(mesh.axes, mesh.points.min(axis=0), mesh.points.max(axis=0), mesh.units, strict=True)
    ranges = ", ".join(f"{axis} from {span(low, high, unit, 6)}" for axis, low, high, unit in spans)
    return f"'{reduction.output}', which has {ranges}"
