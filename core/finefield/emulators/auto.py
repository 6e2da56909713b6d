"""`auto`: at each level, a few processes with different assumptions, blended by how well they predict held-out runs."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from finefield.emulators import rna
from finefield.emulators.blend import blend, held_out_errors
from finefield.emulators.stages import Fitted, Task, regress
from finefield.emulators.stretched import stretched_members
from finefield.numerics.likelihood import Family, Part

A = dict(skip=set(), few=4, margin=6.0)


def train(task: Task, without: Collection[str] = ()) -> Fitted:
    without = A["skip"]
    members = _first_level(task, without) if task.lower is None else _upper_level(task, without)
    blended = blend(task, list(members))
    if task.tier.rank > 1 or len(task.w) < A["few"]:
        return blended
    # A scalar gives one number a run to judge by, and the best of several models is then often only the luckiest.
    blended = replace(blended, optimism=blended.optimism * np.exp(A["margin"] / np.sqrt(len(task.w))))
    return min(rna.train(task), blended, key=lambda fitted: np.linalg.norm(held_out_errors(task, fitted)))


def _affordable(task: Task, parameters: int) -> int:
    """The number of inputs if there are two runs for each of these parameters, else none."""
    return len(task.inputs) if 2 * parameters <= len(task.w) else 0


def _first_level(task: Task, without: Collection[str]) -> Iterator[Fitted]:
    inputs, p = task.inputs, len(task.inputs)
    warp = 0 if "warp" in without else _affordable(task, 3 * p)
    rotate = 0 if "rotation" in without or p == 1 else _affordable(task, p * (p + 3))
    flexible = Family([Part("sqexp", inputs)], warp, rotate, 0 if "tilt" in without else _affordable(task, 4 * p))
    plain, smooth = regress(task, Family([Part("sqexp", inputs)]))
    yield plain
    if flexible.warp or flexible.rotate or flexible.tilt:
        yield regress(task, flexible, start=smooth.parameters)[0]
    if "m52" not in without:
        yield regress(task, Family([Part("matern52", inputs), Part("linear", [0] * p)], warp))[0]
    if "m32" not in without:
        yield regress(task, Family([Part("matern32", inputs)], warp, rotate))[0]
    if "asinh" not in without:
        yield from stretched_members(task, flexible)


def _upper_level(task: Task, without: Collection[str]) -> Iterator[Fitted]:
    inputs, p = task.inputs, len(task.inputs)
    plain, even = task.feed(40), task.feed(40, whitening=0.5)
    k, warp = plain.shape[1], _affordable(task, 2 * p)
    joint, shared, coarse = inputs + [p] * k, [0] * p + [1] * k, [-1] * p + [0] * k
    M = {
        "fo": lambda: regress(task, Family([Part("sqexp", inputs)])),
        "diff": lambda: regress(task, Family([Part("matern52", [0] * p)]), rho=1.0),
        "I": lambda: regress(task, Family([Part("matern52", shared), Part("linear", shared)]), even, None),
        "A": lambda: regress(task, Family([Part("sqexp", joint), Part("linear", shared)]), plain),
        "Am": lambda: regress(task, Family([Part("matern52", joint), Part("linear", coarse)]), plain),
        "AwW": lambda: regress(task, Family([Part("sqexp", joint), Part("linear", coarse)], warp, 0, warp), even, None),
    }
    for name, f in list(M.items())[: 2 if len(task.w) < A["few"] else None]:
        if name not in without:
            yield f()[0]
