"""Choosing the runs that span the others best."""

import numpy as np
from scipy.linalg import qr

from finefield.numerics.basis import Runs, triangle


def pivot_order(values: np.ndarray, count: int) -> np.ndarray:
    """The first `count` pivots of the uncentred Gram matrix of `values` (runs, points). Masked points are ignored."""
    # Pivoted QR of the runs picks what pivoted Cholesky of their Gram matrix would, without squaring its condition.
    factor = triangle(Runs(np.asarray(values).reshape(len(values), -1)))
    return qr(factor, mode="r", pivoting=True)[1][:count].astype(int)
