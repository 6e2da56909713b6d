"""Lists of points that were cut at the end of a row, where the region changes from run to run."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from finefield.digits import shown
from finefield.study.mesh import Mesh

_MOST = 0.75  # of the runs
_SLIGHT, _CLEAR = 0.01, 10  # a shortfall over this share of the extent, and so many times any other run's miss


def cut_short(meshes: Sequence[Mesh | None], designs: np.ndarray) -> dict[int, str]:
    """The runs that lack their last points, and how that shows. A file with cells states its own size."""
    bare = [mesh for mesh in meshes if mesh and mesh.located and mesh.cells is None and mesh.support is None]
    if len(bare) < max(4, len(meshes)) or len({mesh.axes for mesh in bare}) > 1:
        return {}
    return _short_of_trend(bare, designs) | _fewer_points(bare)


def _fewer_points(meshes: list[Mesh]) -> dict[int, str]:
    """Where the runs are one mesh with its nodes moved, those that hold only its first nodes."""
    size, count = Counter(map(len, meshes)).most_common(1)[0]
    whole = next(mesh for mesh in meshes if len(mesh) == size)
    if count < _MOST * len(meshes) or count == len(meshes) or len(whole.axes) == 1:
        return {}
    steps = np.linalg.norm(np.diff(whole.points, axis=0), axis=1)
    row = 1 + int(np.argmax(steps > 3 * np.median(steps)))  # a grid with fewer whole rows may be meant so
    return {
        number: f"is cut short: it has the first {len(mesh):,} of {size:,} points"
        for number, mesh in enumerate(meshes)
        if 8 <= len(mesh) < size and (row == 1 or len(mesh) % row) and _same_path(mesh.points, whole.points)
    }


def _same_path(part: np.ndarray, whole: np.ndarray) -> bool:
    """Whether the steps from each point to the next are those of `whole`, after one linear map, unlike a new mesh's."""
    before, after = np.diff(whole[: len(part)], axis=0), np.diff(part, axis=0)
    expected = before @ np.linalg.lstsq(before, after)[0]
    return bool((np.linalg.norm(after - expected, axis=1) <= np.linalg.norm(expected, axis=1) / 2).all())


def _short_of_trend(meshes: list[Mesh], designs: np.ndarray) -> dict[int, str]:
    """Where the inputs give a side's length in all other runs, those that are shorter and end on the short side."""
    varied = designs[:, np.ptp(designs, axis=0) > 0]
    terms = np.column_stack([np.ones(len(designs)), (varied - varied.mean(axis=0)) / np.ptp(varied, axis=0)])
    bounds, found = np.array([mesh.bounds for mesh in meshes]), {}
    for axis, extents in enumerate(np.ptp(bounds, axis=1).T):
        for number, expected in _below_line(terms, extents).items():
            if np.abs(meshes[number].points[-1, axis] - bounds[number, :, axis]).min() <= _SLIGHT * extents[number]:
                name, unit = meshes[number].axes[axis], meshes[number].units[axis]
                said = shown(extents[number], unit), shown(expected, unit)
                found[number] = f"is cut short: its {name} spans {said[0]}, where its inputs imply {said[1]}"
    return found


def _below_line(terms: np.ndarray, values: np.ndarray) -> dict[int, float]:
    """A few values that are far below a linear law which fits all the others, with what it gives."""
    kept = np.ones(len(values), dtype=bool)
    while kept.sum() > max(2 * terms.shape[1] + 2, _MOST * len(kept), len(kept) - 10):
        inverse = np.linalg.pinv(terms[kept])
        misses = (values - terms @ (inverse @ values[kept]))[kept]
        if -misses.min() < _SLIGHT * values.min() / 4:
            break
        leverage = np.einsum("ij,ji->i", terms[kept], inverse)
        kept[np.flatnonzero(kept)[(misses / np.sqrt((1 - leverage).clip(min=1e-9))).argmin()]] = False
        weights = terms @ np.linalg.pinv(terms[kept])
        trend = weights @ values[kept]
        least = np.maximum(_SLIGHT * trend, _CLEAR * np.abs(values - trend)[kept].max())
        # Beyond the other designs the law may no longer hold.
        reach = (weights**2).sum(axis=1)
        if ((trend - values > least) & (reach <= reach[kept].max()))[~kept].all():
            return {int(row): float(trend[row]) for row in np.flatnonzero(~kept)}
    return {}
