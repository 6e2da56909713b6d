"""Which points of a mesh a reduction reads, and with what weights."""

import numpy as np

from finefield.digits import span
from finefield.errors import FinefieldError
from finefield.numerics.clipping import SUMS, Window
from finefield.quantities import coverage
from finefield.quantities.tree import PLACES, Range, Reduction
from finefield.study import Mesh
from finefield.study.regions import FACETING

EXTREMES = ("min", "max", *PLACES)

_RIM = 0.05  # of a cell: how far outside a moving area or solid a probe may lie, as on a curved wall
_SECTION = 1e-5  # of the part's extent: half the thickness of a box that has one value of a coordinate
_ROUND_OFF = 1e-7


class EmptyBox(FinefieldError):
    """A reduction's box holds none of a mesh."""

    def __init__(self, message: str, reduction: Reduction | None = None) -> None:
        super().__init__(message)
        self.reduction = reduction


def weights(reduction: Reduction, mesh: Mesh, reach: float = 1e-3) -> np.ndarray:
    """(d,) weights. A mean, integral or probe is their dot product with the field; an extreme is over those above 0.

    A probe may lie `reach` cells outside the mesh.
    """
    if reduction.kind == "duration":
        return mesh.present.astype(float)
    found = in_space(reduction, mesh.space, reach)
    if mesh.clock is not None:
        times = steps(reduction, mesh.clock)
        lengths = np.convolve(np.diff(times), [0.5, 0.5]) if len(times) > 1 else np.ones(1)
        lengths /= lengths.sum() if reduction.kind == "volume" else 1
        found = np.outer(lengths @ mesh.clock.interpolation(times), found).ravel() * mesh.present
    if reduction.kind in EXTREMES:
        return (found > 0).astype(float)
    return found if reduction.kind in SUMS else found / found.sum()


def in_space(reduction: Reduction, mesh: Mesh, reach: float) -> np.ndarray:
    """The same on a mesh that has no steps, as sizes where they are for a mean."""
    if reduction.kind == "at":
        return _probe(reduction, mesh, reach)
    box, part = box_on(reduction, mesh), reduction.part
    if part and part not in mesh.parts:
        raise FinefieldError(f"The mesh of '{reduction.output}' has no part '{part}'.")
    if reduction.kind in EXTREMES:
        found = coverage.inside(mesh, box, part).astype(float)
    else:
        _check_ranges(reduction, mesh)
        loose = part and mesh.located and mesh.given_weights is None and len(mesh.simplices)
        if loose and reduction.kind in SUMS and coverage.cells_of(mesh, part) is None:
            raise FinefieldError(f"The part '{part}' is loose points, so it has no size. Take its mean or max.")
        found = coverage.sizes(mesh, box, part)
    if found.any():
        return found
    if coverage.inside(mesh, box, part).any():
        raise EmptyBox(f"Every point of '{reduction.output}' in the box has a weight of zero. Widen it.", reduction)
    within = f"the part '{part}' of " if part else ""
    raise EmptyBox(f"The box holds no point of {within}{_extent(reduction, mesh)}. Widen or move it.", reduction)


def box_on(reduction: Reduction, mesh: Mesh) -> list[tuple[int, float, float]]:
    """With this mesh's own `start` and `end`."""
    return [(axis, *_ends((low, high), mesh, axis)) for axis, low, high in reduction.box]


def _ends(ends: Range, mesh: Mesh, axis: int) -> Range:
    if np.isfinite(ends).all():
        return ends
    bounds = (mesh.unmasked if ends[0] == ends[1] else mesh.region).bounds
    low, high = (end if np.isfinite(end) else float(bounds[int(end > 0), axis]) for end in ends)
    return low, high


def steps(reduction: Reduction, clock: Mesh) -> np.ndarray:
    """The times at which a reduction reads a history: the steps in its window, and the window's ends."""
    times = np.unique(clock.unmasked.points[:, 0])
    if reduction.span is not None:
        (low, high), slack = _ends(reduction.span, clock, 0), coverage.SLACK * np.ptp(times)
        if low > min(high, times[-1] + slack) or high < times[0] - slack:
            raise FinefieldError(f"That time is outside {_extent(reduction, clock)}. Choose one that the runs reach.")
        ends = np.clip([low, high], times[0], times[-1])
        times = np.unique([*ends, *times[(times > low + slack) & (times < high - slack)]])
    return times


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


def _position(reduction: Reduction, mesh: Mesh) -> np.ndarray:
    position = mesh.points[0].astype(float)
    unset = np.ptp(mesh.points, axis=0) > 1e-7 * np.ptp(mesh.points, axis=0).max()
    for axis, value, _ in box_on(reduction, mesh):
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
