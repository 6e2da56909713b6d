"""The shift and stretch that lay each run of a curve on the middle one, found by trying them all.

A gradient cannot tell one wave of a train from the next. Here each run takes the best match near to where the runs
placed before it say that it should lie, and the order works outwards from the middle design.
"""

import numpy as np

from finefield.numerics.registration import splines, warps
from finefield.numerics.registration.rasters import Raster

_NODES, _BLUR = 128, 0.015
_MOVES = np.linspace(-0.5, 0.5, 41)  # of either end, as a share of the box
_LONGEST = 2.0  # stretch, or its inverse
_CLOSE = 0.02  # of a run's variance: matches that leave less are alike
_SLOPE, _SCATTER = 0.3, 0.03  # deviations of an end's move: over an input's range, and about the linear trend


def affine_controls(designs: np.ndarray, raster: Raster) -> np.ndarray:
    """(n, 1, splines), of warps that are straight lines, and whose mean moves nothing."""
    picture = raster.blurred(_BLUR, [_NODES])
    (x,), middle = picture.axes, int(np.linalg.norm(designs - designs.mean(axis=0), axis=1).argmin())
    moves = warps.nodes([_MOVES, _MOVES]).reshape(2, -1).T
    lengths = 1 + moves[:, 1] - moves[:, 0]
    moves = moves[(lengths > 1 / _LONGEST) & (lengths < _LONGEST)]
    costs = _costs(x, picture.values.astype(float), middle, x + moves @ np.array([1 - x, x]))
    first, last = _outwards(designs - designs[middle], moves, costs).T
    stretch = 1 / (1 + last - first)
    shift = -first * stretch
    places = shift[:, None] + stretch[:, None] * (x - shift.mean()) / stretch.mean()
    return np.linalg.lstsq(splines.matrices([x], warps.SIZES[1])[0], (places - x).T)[0].T[:, None]


def _costs(x: np.ndarray, runs: np.ndarray, middle: int, places: np.ndarray) -> np.ndarray:
    """(runs, moves): the logarithm of the share of a run's variance that the middle run, read at `places`, leaves."""
    both = 1.0 * ((places >= x[0]) & (places <= x[-1]))
    count, read = both.sum(axis=1).clip(min=1), np.interp(places, x, runs[middle])
    read = both * (read - (both * read).sum(axis=1, keepdims=True) / count[:, None])
    variance = runs**2 @ both.T - (runs @ both.T) ** 2 / count
    explained = (runs @ read.T).clip(min=0) ** 2 / ((read**2).sum(axis=1) + 1e-9) / (variance + 1e-9)
    return np.log(1 + _CLOSE - explained.clip(max=1))


def _outwards(offsets: np.ndarray, moves: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(runs, 2): each run's move. A Bayesian linear regression on the runs so far gives the prior for the next."""
    covariance, slopes = _SLOPE**2 * np.eye(offsets.shape[1]), np.zeros((offsets.shape[1], 2))
    found, left = np.zeros((len(offsets), 2)), list(range(len(offsets)))
    while left:
        variances = ((offsets[left] @ covariance) * offsets[left]).sum(axis=1) + _SCATTER**2
        run, variance = left.pop(int(variances.argmin())), variances.min()
        expected, gain = offsets[run] @ slopes, covariance @ offsets[run] / variance
        found[run] = moves[np.argmin(costs[run] + ((moves - expected) ** 2).sum(axis=1) / (4 * variance))]
        slopes, covariance = (
            slopes + np.outer(gain, found[run] - expected),
            covariance - np.outer(gain, gain) * variance,
        )
    return found
