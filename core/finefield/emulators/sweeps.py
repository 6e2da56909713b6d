"""Judging a stage whose runs are a sweep: a few values of each input, in many combinations.

Leaving one run out proves little there, since other runs share each of its values. A sum of effects is then predicted
exactly, however wrong the model is between those values. So whole values are left out as well.
"""

import numpy as np

from finefield.numerics.process import Process
from finefield.study.designs import swept_values


def held_out(process: Process, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Leave-one-out residuals and variance factors. For a sweep, the residuals include the error between its values."""
    residuals, factors = process.leave_one_out()
    for values, places in swept_values(u).values():
        # Without one value a gap is twice as wide. The error halfway across a real gap is a share of the error
        # there, and a smaller share of that from extrapolating to an end. Two values show only the slope.
        shares = np.full(len(values), max(1.6 / len(values) ** 1.5, 0.1))
        shares[[0, -1]] /= 3
        groups = [np.flatnonzero(places == place) for place in range(len(values))]
        residuals = residuals + shares[places, None] * process.leave_groups_out(groups)
    return residuals, factors


def midpoints(u: np.ndarray) -> np.ndarray | None:
    """Each run moved halfway to the closest other value of each swept input; None if there is no such input."""
    swept, between = swept_values(u), u.copy()
    for column, (values, places) in swept.items():
        below, above = np.diff(values, prepend=-np.inf), np.diff(values, append=np.inf)
        between[:, column] += np.where(above <= below + 1e-3, above, -below)[places] / 2
    return between if swept else None
