"""Functions that SciPy works out quickly for arrays, and that a graph has to spell out."""

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from finefield.numerics.graphs import Symbol, apply

_TAIL = 8.5  # deviations, beyond which the normal distribution holds less than round-off
_NODES = 40


def nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n,): the distance from each of `points` (n, k) to the nearest of `others` (m, k)."""
    if not len(others):
        return points[:, 0] * 0 + np.inf
    if isinstance(points, Symbol):
        return np.sqrt(apply("distances", points, others).min(axis=1))
    return KDTree(others).query(points)[0]


def normal_below(z: np.ndarray) -> np.ndarray:
    """(n,): the standard normal distribution. A graph integrates its density."""
    if not isinstance(z, Symbol):
        return special.ndtr(z)
    z, (nodes, weights) = np.clip(z, -_TAIL, _TAIL), np.polynomial.legendre.leggauss(_NODES)
    return np.clip(0.5 + z * (np.exp((z[:, None] * (nodes + 1)) ** 2 / -8) @ (weights / np.sqrt(8 * np.pi))), 0, 1)
