"""`auto`: at each level, a few processes with different assumptions, blended by how well they predict held-out runs."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from scipy.special import fdtri

from finefield.emulators import rna
from finefield.emulators.blend import Blend, blend, held_out_errors
from finefield.emulators.folds import cross_validate
from finefield.emulators.stages import Fitted, TrainingTask, regressed
from finefield.emulators.stretched import stretched
from finefield.numerics.likelihood import KernelFamily, TermSpec

Member = Callable[[TrainingTask], Fitted]

_FEW = 4  # with fewer runs than this, only the simplest members can be judged
_CHANCE = 0.05  # of taking a blend that is no better than `rna`


def train(task: TrainingTask, without: Collection[str] = (), regimes: bool = False) -> Fitted:
    """`without` names members or ingredients to leave out, for measuring what each is worth.

    `regimes` is for runs that each go on until something stops them. Those at the corners may be stopped by something
    else, where what is learned from the others can go far astray. So no input is warped or tilted at the first level,
    and above it one member has no map from the level below.
    """
    without = {*without, "warp", "tilt"} if regimes else without
    named = _first_level(task, without) if task.lower is None else _upper_level(task)
    if regimes and task.lower is not None and len(task.w) >= 3 * _FEW:
        named["multiple"] = _member(KernelFamily([TermSpec("sqexp", task.inputs)]), rho=None)
    members = [member for name, member in named.items() if name not in without]
    fits = [member(task) for member in members]
    blended = blend(task, fits)
    if task.tier.rank > 1 or len(task.w) < _FEW or task.tier.swept:
        return blended
    # A scalar gives one number a run to judge by, so the best of several flexible models is often only the luckiest.
    # The blend must beat `rna` in an F-test, with Bonferroni's allowance for having had several members to try. It
    # must do so again once its members are fitted from nothing without each fold: one that climbs from its own peak
    # keeps much of what it learned from that fold.
    plain, dof = rna.train(task), len(task.w) - 1
    bar = fdtri(dof, dof, _CHANCE / len(members))
    if _error(task, blended) >= bar * _error(task, plain):
        return plain
    kept = [
        member for member, fit in zip(members, fits, strict=True) if fit.stage in cast(Blend, blended.stage).members
    ]
    anew = replace(blended, again=lambda fold: blend(fold, [member(fold) for member in kept]))
    return blended if _cross_validated_error(task, anew) < bar * _cross_validated_error(task, plain) else plain


def _error(task: TrainingTask, fitted: Fitted) -> float:
    return float(np.sum(held_out_errors(task, fitted) ** 2))


def _cross_validated_error(task: TrainingTask, fitted: Fitted) -> float:
    return _error(task, replace(fitted, residuals=cross_validate(task, fitted).residuals, optimism=1.0))


def _affordable(task: TrainingTask, parameters: int) -> int:
    """The number of inputs if there are two runs for each of these parameters, else none.

    Nor can a sweep of under five values afford any: a warp straightens whatever passes through four points.
    """
    if any(len(values) < 5 for values, _ in task.tier.swept.values()):
        return 0
    return len(task.inputs) if 2 * parameters <= len(task.w) else 0


def _member(family: KernelFamily, feed: np.ndarray | None = None, rho: float | None = 0.0) -> Member:
    return partial(regressed, family=family, feed=feed, rho=rho)


def _first_level(task: TrainingTask, without: Collection[str]) -> dict[str, Member]:
    inputs, p = task.inputs, len(task.inputs)
    warp = 0 if "warp" in without else _affordable(task, 3 * p)
    rotate = 0 if "rotation" in without or p == 1 else _affordable(task, p * (p + 3))
    flexible = KernelFamily(
        [TermSpec("sqexp", inputs)], warp, rotate, 0 if "tilt" in without else _affordable(task, 4 * p)
    )
    return {
        "smooth": _member(flexible),
        "rough": _member(KernelFamily([TermSpec("matern32", inputs)], warp, rotate)),
        "from least": partial(stretched, family=flexible, extreme=np.min),
        "from greatest": partial(stretched, family=flexible, extreme=np.max),
    }


def _upper_level(task: TrainingTask) -> dict[str, Member]:
    inputs, p = task.inputs, len(task.inputs)
    members = {}
    if len(task.w) < 3 * _FEW:
        members["difference"] = _member(KernelFamily([TermSpec("matern52", [0] * p)]), rho=1.0)
    if len(task.w) < _FEW:
        return members | {"fine only": _member(KernelFamily([TermSpec("sqexp", inputs)]))}
    plain, even = task.feed(40), task.feed(40, whitening=0.5)
    k, warp = plain.shape[1], _affordable(task, 2 * p)
    joint, shared, coarse = task.beside_inputs(k), [0] * p + [1] * k, [-1] * p + [0] * k
    return members | {
        "fine trend": _member(KernelFamily([TermSpec("matern52", inputs), TermSpec("linear", [0] * p)])),
        "shared scale": _member(
            KernelFamily([TermSpec("matern52", shared), TermSpec("linear", shared)]), even, rho=None
        ),
        "map": _member(KernelFamily([TermSpec("matern52", joint), TermSpec("linear", coarse)]), plain),
        "warped map": _member(
            KernelFamily([TermSpec("sqexp", joint), TermSpec("linear", coarse)], warp, 0, warp), even, rho=None
        ),
    }
