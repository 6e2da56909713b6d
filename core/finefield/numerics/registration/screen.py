"""A quick look at whether anything in a field moves, and along which axes it can be followed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finefield.numerics.registration.grids import sliced
from finefield.numerics.registration.rasters import Raster, Scan, spanned

_RUNS, _NODES = 24, 1500
_BLUR = 0.02  # of the box, so that noise is not taken for features
_SPARE = 3  # runs, beyond one for each input
_FILLED = 0.15  # of its box: a region that fills less is a shell or a wire
_APART, _UNEXPLAINED = 0.1, 0.1
_SLIGHT = 0.003  # of the variation: with less unexplained, a sum of fixed patterns will do
_WAVES = 1 - 8 / np.pi**2  # how far apart waves are if they fill the region, at random phases
_CLEAR = 0.25  # and how far a feature must be, to stand clear of those
_JUMPS = 0.5  # squared second differences over squared first ones: 2 at a step, and 1 for a wave of six nodes
_COARSER = 2.0  # squared second differences, over those along the axis that the features face
_FEW_RUNS, _MOST_NODES = 8, 500_000  # on which that is judged


@dataclass(frozen=True)
class MotionSigns:
    """Three signs of a moving feature, each from 0 to 1."""

    apart: float  # how little the runs' steep places overlap
    unexplained: float  # the share of their variation beyond one pattern for each input, and one more
    passing: float  # `apart` again, at the places of that variation: a layer that stays put does not hide a front

    @property
    def near(self) -> bool:
        """Whether features may move by less than their width."""
        return self.apart > _APART and self.passing > _WAVES and _SLIGHT < self.unexplained <= _UNEXPLAINED

    @property
    def far(self) -> bool:
        """Or by more."""
        unexplained = _SLIGHT if self.apart > 5 * _APART else _UNEXPLAINED
        return self.apart > _APART and self.passing > _CLEAR and self.unexplained > unexplained

    @property
    def sure(self) -> bool:
        """Whether they do so too plainly for a train of waves to be mistaken for them."""
        return self.far and self.passing > 2 * _WAVES

    @property
    def waves(self) -> bool:
        """Whether features that fill the region may move."""
        return self.apart > _APART and self.unexplained > _UNEXPLAINED / 2


def enough(scan: Scan) -> bool:
    """Whether a level has the runs to tell a warp from chance, and they differ."""
    many = len(scan.designs) >= scan.designs.shape[1] + _SPARE
    return many and not all(np.array_equal(run, scan.values[0], equal_nan=True) for run in scan.values[1:])


def motion(scans: Sequence[Scan]) -> MotionSigns:
    """That of the finest level with enough runs, or of the coarsest if that shows more than a few fine runs can."""
    usable, axes = [scan for scan in scans if enough(scan)], spanned(scans)
    if not usable or not len(axes) or any(len(scan.points) < 8 or len(spanned([scan])) > len(axes) for scan in scans):
        return MotionSigns(0, 0, 0)
    runs, inputs = usable[-1].designs.shape
    looked = usable[-1:] if runs >= 4 * (inputs + 1) or len(usable) == 1 else [usable[0], usable[-1]]
    return MotionSigns(
        *np.max([_signs(scan.some(max(_RUNS, 3 * inputs)).along(axes)) for scan in looked], axis=0).tolist()
    )


def undersampled(scans: Sequence[Scan]) -> frozenset[int]:
    """The axes along which features jump from slice to slice, though they face another that resolves them.

    Such is time, if a front moves by more than its width between steps. Between two steps it would be two fronts.
    The finest level with enough runs decides, but every level must lie in slices.
    """
    scan = next(each for each in reversed(scans) if enough(each))
    axes = np.flatnonzero(sliced(scan.points)).tolist()
    if scan.points.shape[1] == 1 or not axes:
        return frozenset()
    raster = Raster.of(scan.some(_FEW_RUNS), scan.bounds, _MOST_NODES, frozenset(axes))
    varying = raster.values - raster.values.mean(axis=0)
    first, second = np.array(
        [[np.square(np.diff(varying, order, axis)).sum() for axis in range(1, varying.ndim)] for order in (1, 2)]
    )
    jumps = (second > _JUMPS * first) & (second > _COARSER * second[raster.facing.argmax()])
    return frozenset(np.flatnonzero(np.all([jumps, *(sliced(each.points) for each in scans)], axis=0)).tolist())


def _signs(scan: Scan) -> tuple[float, float, float]:
    inputs = scan.designs.shape[1]
    raster = Raster.of(scan, scan.bounds, _NODES)
    inside = raster.inside
    raster = replace(raster.blurred(_BLUR, inside.shape), inside=inside)
    varying = ((raster.values - raster.values.mean(axis=0)) * raster.inside).reshape(len(scan.values), -1)
    if raster.inside.mean() < _FILLED or np.abs(varying).max() <= 1e-12 * np.abs(raster.values).max():
        return 0, 0, 0
    steep = raster.steepness().values.reshape(varying.shape)
    if not len(steep := steep[steep.any(axis=1)]):
        return 0, 0, 0
    steep = steep / steep.sum(axis=1, keepdims=True)
    usual, shared = steep.mean(axis=0), np.sqrt(steep).mean(axis=0) ** 2
    rest = ((np.linalg.eigh(varying @ varying.T)[1][:, : -inputs - 1].T @ varying) ** 2).sum(axis=0)
    passing = rest @ ((usual - shared) / (usual + 1e-30)) / (rest.sum() or 1)
    return 1 - shared.sum(), np.sqrt(rest.sum() / (varying**2).sum()), passing
