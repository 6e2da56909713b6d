"""Judging a stage whose runs are a sweep: a few values of each input, in many combinations.

Leaving one run out proves little there, since other runs share each of its values. A sum of effects is then predicted
exactly, however wrong the model is between those values. So whole values are left out as well.
"""

import numpy as np

from finefield.emulators.tiers import Tier
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.process import Process


def held_out(process: Process, tier: Tier) -> tuple[np.ndarray, np.ndarray]:
    """Leave-one-out residuals and variance factors. For a sweep, both include the error between its values."""
    residuals, factors = process.leave_one_out()
    for values, places in tier.swept.values():
        # Without one value a gap is twice as wide, so only a share of the error there is made in a real gap.
        line = spline(values)
        shares = (line.variance(halfway(values)[:, None]).mean() / line.leave_one_out()[1])[places]
        errors, variances = process.leave_groups_out([np.flatnonzero(places == k) for k in range(len(values))])
        residuals, factors = residuals + np.sqrt(shares)[:, None] * errors, factors + shares * variances
    return residuals, factors


def spline(values: np.ndarray) -> Process:
    """A process on one input that is known at `values`. Its variance has the shape of a spline's squared error."""
    kernel = Kernel((Term("matern52", 1.0, np.array([[1 / (4 * np.diff(values).max())]])),))
    return Process.condition(kernel, 1e-10, values[:, None], np.zeros((len(values), 1)))


def halfway(values: np.ndarray) -> np.ndarray:
    return (values[1:] + values[:-1]) / 2


def midpoints(tier: Tier) -> np.ndarray:
    """Each run moved halfway to the closest other value of each swept input."""
    between = tier.u.copy()
    for column, (values, places) in tier.swept.items():
        below, above = np.diff(values, prepend=-np.inf), np.diff(values, append=np.inf)
        between[:, column] += np.where(above <= below + 1e-3, above, -below)[places] / 2
    return between
