"""Outputs that are positive and span decades: whether to fit their logarithm, and whether zero is a floor."""

from collections.abc import Sequence

import numpy as np

from finefield.emulators.samples import Samples
from finefield.numerics.basis import spread_points
from finefield.numerics.fitting import train
from finefield.numerics.likelihood import KernelFamily, TermSpec

_POINTS = 256
_DECADES = 100


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:, spread_points(np.isfinite(values[0]), _POINTS)].astype(float)


def stays_positive(study: Samples, output: str, levels: Sequence[int]) -> bool:
    """Whether no value is negative, and they crowd towards zero as those of a decay do.

    A margin that merely comes close to zero in one run may well cross it. So may a field that is held at zero on a
    boundary, and it takes more to show that such a one decays. Zeros count only where another run has none.
    """
    runs = [study.levels[index].values[output] for index in levels]
    if (least := min(np.nanmin(each) for each in runs)) < 0:
        return False
    return any(
        values.max() >= _DECADES * values.min() and np.quantile(values, 0.25) < values.max() * (0.1 if least else 0.001)
        for values in (each[:, each.any(axis=0)].ravel() for each in map(_sample, runs))
        if len(values) > 3
    )


def suits_logarithms(study: Samples, output: str, levels: Sequence[int]) -> bool:
    """Whether a positive output spans decades, and its cheapest runs predict each other better in logarithms."""
    runs = [study.levels[index].values[output] for index in levels]
    if len(runs[0]) < 4 or min(np.nanmin(each) for each in runs) <= 0:
        return False
    u, values = study.to_unit(study.levels[levels[0]].inputs), _sample(runs[0])
    # A field may span decades from place to place, and yet change little from run to run.
    if (values.max(axis=0) < _DECADES * values.min(axis=0)).all():
        return False
    family = KernelFamily([TermSpec("sqexp", study.space.owners)])
    plain, logged = (train(family, u, each).process.leave_one_out()[0] for each in (values, np.log(values)))
    return bool(np.linalg.norm(values * np.expm1(-logged.clip(-50, 50))) < np.linalg.norm(plain))
