"""The order in which warps are tried. Only what lowers the error of held-out runs is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finefield.numerics.registration.families import P
from finefield.numerics.registration.levels import Fit, Level, Stage

Stages = Sequence[Stage]
LOG = []


@dataclass(frozen=True)
class Plan:
    sliding: Stages  # from where the runs are steep, with walls that slide: for features that travel far
    pinned: Stages  # from their values, with the walls held: for those beside a fixed feature or a boundary layer
    winding: Stages  # for those whose path is far from straight in the design
    refinements: Sequence[Stages]
    corrections: Sequence[Stages]  # of the warps that a level takes from the one below


_NEAR = (Stage(0, 1, 1, 1), Stage(0, 2, 1))
_CURVES = Plan(
    sliding=(Stage(0.16, 2, 1, 0), Stage(0.08, 4, 1, 1), Stage(0.04, 8, 2, 1), Stage(0.02, 14, 2, 1), Stage(0.01, 14, 3, 2)),
    pinned=(Stage(0.08, 3, 1, 1), Stage(0.04, 8, 2, 1), Stage(0.02, 14, 2, 1), Stage(0.01, 14, 3, 2)),
    winding=(Stage(0.16, 1, 1, 0), Stage(0.16, 1, 4, 0), Stage(0.04, 2, 4, 0), Stage(0.02, 2, 4, 1)),
    refinements=((Stage(0, 24, 3),), (Stage(0, 24, 4),)),
    corrections=((Stage(0.02, 8, 1, 1), Stage(0.01, 14, 1, 1), Stage(0.004, 14, 1, 1)), (Stage(0, 24, 2, 1), Stage(0, 24, 2))),
)
_FIELDS = Plan(
    sliding=(Stage(0.16, 1, 1, 0), Stage(0.08, 2, 1, 1), Stage(0.04, 2, 1, 2), Stage(0.04, 3, 1)),
    pinned=(Stage(0.08, 2, 1, 1), Stage(0.04, 3, 1, 2), Stage(0.04, 3, 1)),
    winding=(Stage(0.16, 1, 1, 0), Stage(0.16, 1, 4, 0), Stage(0.04, 1, 4, 1)),
    refinements=((Stage(0.02, 4, 2),), (Stage(0, 6, 2),), (Stage(0, 3, 3),)),
    corrections=((Stage(0.02, 3, 1, 1), Stage(0, 4, 1)), (Stage(0, 3, 2),)),
)
_SLIGHT = 0.25  # of the greatest effect
_FACING = 0.6  # of the slopes, along one axis
_SMALL = 0.01  # of the runs' variation
_CLEAR = 0.2  # a start that leaves this little of the error needs no rival
_BETTER = 0.9  # more freedom must earn its place, as it flatters the held-out error


def _plan(level: Level) -> Plan:
    return _CURVES if len(level.raster.axes) == 1 else _FIELDS


def _after(level: Level, fit: Fit, stages: Stages, tag="") -> Fit:
    for stage in stages:
        fit = level.improve(fit, stage)
    fit = level.judged(fit)
    LOG.append((tag, fit.error))
    return fit


def _refined(level: Level, fit: Fit, steps: Sequence[Stages]) -> Fit:
    for stages in steps:
        trial = _after(level, fit, stages, "r")
        if trial.error < P.get("better", _BETTER) * fit.error:
            fit = trial
    return fit


def unwarped(level: Level) -> Fit:
    return _after(level, Fit(0 * level.guide), (), "plain")


def near(level: Level, plain: Fit) -> Fit:
    """Warps for features that move by less than their width. `plain` is the level's fit without any."""
    fit = replace(plain, pinned=frozenset(range(len(level.raster.axes))))
    for stage in _NEAR:
        fit = level.improve(fit, stage)
    return _after(level, _pruned(level, fit), (), "near")


def _pruned(level: Level, fit: Fit) -> Fit:
    """Linear warps, without the slight effects of an input along an axis. Those fit the few runs and little else."""
    centred = level.designs - level.designs.mean(axis=0)
    slopes = np.tensordot(np.linalg.pinv(centred), fit.controls, 1)
    sizes = np.sqrt((slopes**2).sum(axis=tuple(range(2, slopes.ndim)), keepdims=True))
    return replace(fit, controls=np.tensordot(centred, slopes * (sizes >= _SLIGHT * sizes.max()), 1))


def far(level: Level, plain: Fit) -> Fit:
    """Warps for features that may move any distance."""
    plan, facing = _plan(level), level.raster.facing
    every = frozenset(range(len(facing)))
    starts = [(frozenset[int](), plan.sliding), (every, plan.pinned), (frozenset[int](), plan.winding)]
    if len(facing) > 1 and facing.max() > _FACING:
        # Sliding along a front gains nothing, and would drag its ends through the walls.
        starts.insert(0, (every - {int(facing.argmax())}, plan.sliding))
    trials = []
    for pinned, stages in starts:
        trials.append(_after(level, replace(plain, pinned=pinned), stages, f"s{len(pinned)}"))
        if trials[-1].error < max(P.get("clear", _CLEAR) * plain.error, _SMALL):
            break
    best = min(trials, key=lambda fit: fit.error)
    return _refined(level, best, plan.refinements) if promising(best, plain) else best


def promising(fit: Fit, plain: Fit) -> bool:
    """Whether to go on. Smeared features are predicted well without warps, yet their warps may serve a finer level."""
    return fit.error < max(plain.error, 5 * _SMALL)


def corrected(level: Level, pinned: frozenset[int]) -> Fit:
    """The level below's warps, moved to where this level has its features."""
    return _refined(level, _after(level, Fit(level.guide, pinned), (), "|guide"), _plan(level).corrections)
