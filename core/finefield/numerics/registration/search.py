"""The order in which one level's warps are tried. Only what lowers the error of held-out runs is kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np

from finefield.numerics.registration.levels import LevelWarps, RasterLevel, SearchStep

Stages = Sequence[tuple[float, int, int, int | None]]  # the fields of `SearchStep`

_FACING = 0.6  # of the slopes: with more along one axis, that axis is tried alone first
_CLEAR = 0.1  # a start that leaves this little of the error needs no rival
_SMALL = 0.01  # of the runs' variation; nor does one that leaves less than this
_FAIR = 0.05  # of the runs' variation
_HELPS = 0.65  # of the misfit
_BETTER = 0.9  # more freedom must earn its place, as it flatters the held-out error
_SLIGHT = 0.25  # of the greatest effect of an input


@dataclass(frozen=True)
class _Plan:
    sliding: Stages  # starts from where the runs are steep: for features that travel far
    pinned: Stages  # starts from their values: for those beside a fixed feature or a boundary layer
    winding: Stages  # for those whose path through the designs is far from straight
    trial: Stages  # the quickest that shows whether warps help at all
    refinements: Sequence[Stages]
    meeting: Sequence[tuple[float, int]]  # the blur and shapes at which a level is laid on the one below
    corrections: Sequence[Stages]  # of the warps that a level takes from the one below
    walled: float = 1.0  # what the error of a start with a fixed boundary counts for


_NEAR: Stages = [(0, 1, 1, 1), (0, 1, 1, None)]
_STIFF: Stages = [(0.01, 2, 2, 2), (0, 4, 3, None)]  # from the affine warps of a curve
_CURVES = _Plan(
    sliding=[(0.16, 2, 1, 0), (0.08, 4, 1, 1), (0.04, 8, 2, 1), (0.02, 14, 2, 1), (0.01, 14, 3, 2)],
    pinned=[(0.08, 3, 1, 1), (0.04, 8, 2, 1), (0.02, 14, 2, 1), (0.01, 14, 3, 2)],
    winding=[(0.16, 1, 1, 0), (0.16, 1, 4, 0), (0.04, 2, 4, 0), (0.02, 2, 4, 1)],
    trial=[(0.08, 2, 1, 1), (0.04, 3, 2, 2)],
    meeting=[(0.04, 2), (0.02, 2), (0.01, 2)],
    refinements=[[(0, 24, 3, None)], [(0, 24, 4, None)]],
    corrections=[
        [(0.01, 2, 1, 1), (0, 2, 1, None)],
        [(0.02, 8, 1, 1), (0.01, 14, 1, 1), (0.004, 14, 1, 1)],
        [(0, 24, 2, 1), (0, 24, 2, None)],
    ],
    walled=2.0,  # what leaves through a fixed end is left to the aligned field, and a few fine runs learn that poorly
)
_FIELDS = _Plan(
    sliding=[(0.16, 1, 1, 0), (0.08, 2, 1, 1), (0.04, 2, 1, 2), (0.04, 3, 1, None)],
    pinned=[(0.08, 2, 1, 1), (0.04, 3, 1, 2), (0.04, 3, 1, None)],
    winding=[(0.16, 1, 1, 0), (0.16, 1, 4, 0), (0.04, 1, 4, 1)],
    trial=[(0.06, 2, 1, 2)],
    meeting=[(0.04, 2), (0.02, 3)],
    refinements=[[(0.02, 4, 2, None)], [(0, 6, 2, None)], [(0, 3, 3, None)]],
    corrections=[[(0.02, 3, 1, 1), (0, 4, 1, None)], [(0, 3, 2, None)]],
)


def unwarped(level: RasterLevel) -> LevelWarps:
    return level.judged(LevelWarps(0 * level.guide))


def helps(level: RasterLevel) -> bool:
    """Whether even a stiff warp clearly simplifies the runs. It takes a small part of the time of a search."""
    still = LevelWarps(level.guide)
    return level.misfit(_after(level, still, _plan(level).trial)) < _HELPS * level.misfit(still)


def near(level: RasterLevel, plain: LevelWarps) -> LevelWarps:
    """Warps for features that move by less than their width. `plain` is the level's fit without any."""
    fit = _after(level, replace(plain, pinned=frozenset(range(len(level.raster.axes)))), _NEAR)
    # The slight effects of an input along an axis fit these few runs and little else.
    centred = level.designs - level.designs.mean(axis=0)
    slopes = np.tensordot(np.linalg.pinv(centred), fit.controls, 1)
    sizes = np.sqrt((slopes**2).sum(axis=tuple(range(2, slopes.ndim)), keepdims=True))
    return level.judged(replace(fit, controls=np.tensordot(centred, slopes * (sizes >= _SLIGHT * sizes.max()), 1)))


def far(level: RasterLevel, plain: LevelWarps) -> LevelWarps:
    """Warps for features that may move any distance."""
    plan, every = _plan(level), frozenset(range(len(level.raster.axes)))
    trials = []
    for trial in _starts(level, plain):
        trials.append(trial)
        if trial.error < max(_CLEAR * plain.error, _SMALL):
            break
    best = min(trials, key=lambda fit: max(fit.error, _SMALL) * (plan.walled if fit.pinned == every else 1))
    return _refined(level, best, plan.refinements) if promising(best, plain) else best


def _starts(level: RasterLevel, plain: LevelWarps) -> Iterator[LevelWarps]:
    """Rival warps, each found only if it is asked for."""
    plan, facing = _plan(level), level.raster.facing
    every = frozenset(range(len(facing)))

    def start(stages: Stages, pinned: frozenset[int] = frozenset()) -> LevelWarps:
        return level.judged(_after(level, replace(plain, pinned=pinned), stages))

    if len(level.raster.moving) > 1 and facing.max() > _FACING:
        # Sliding along a front gains nothing, and would drag its ends through the walls.
        yield start(plan.sliding, every - {int(facing.argmax())})
    yield start(plan.sliding)
    if len(facing) == 1:  # a flexible warp would tangle a train of waves
        affine = level.judged(level.affine(plain))
        yield min(affine, level.judged(_after(level, affine, _STIFF)), key=lambda fit: fit.error)
    yield start(plan.pinned, every)
    yield start(plan.winding)


def promising(fit: LevelWarps, plain: LevelWarps) -> bool:
    """Whether to go on. Smeared features are predicted well without warps, yet their warps may serve a finer level."""
    return fit.error < max(_BETTER * plain.error, _FAIR)


def corrected(level: RasterLevel, pinned: frozenset[int]) -> LevelWarps:
    """The level below's warps, moved to where this level has its features."""
    plan, met = _plan(level), (guided := LevelWarps(level.guide, pinned))
    for blur, shapes in plan.meeting:
        met = level.met(met, blur, shapes)
    # Levels that share a reference can inform each other point by point, so the other way must be clearly better.
    met, guided = (_refined(level, level.judged(each), plan.corrections) for each in (met, guided))
    return guided if guided.error < _BETTER * met.error else met


def _plan(level: RasterLevel) -> _Plan:
    return _CURVES if len(level.raster.axes) == 1 else _FIELDS


def _after(level: RasterLevel, fit: LevelWarps, stages: Stages) -> LevelWarps:
    for stage in starmap(SearchStep, stages):
        fit = level.improved(fit, stage)
    return fit


def _refined(level: RasterLevel, fit: LevelWarps, steps: Sequence[Stages]) -> LevelWarps:
    for stages in steps:
        trial = level.judged(_after(level, fit, stages))
        if trial.error < _BETTER * fit.error:
            fit = trial
    return fit
