"""Values for the parts of the reference that a run does not reach, taken from the runs that do.

A run's closest value alone would bend a front where it meets a wall or a hole, and each run's at another place.
"""

import numpy as np
from scipy import ndimage

from finefield.numerics.registration import trends

_ROUNDS = 10


def complete(designs: np.ndarray, values: np.ndarray, seen: np.ndarray, below: np.ndarray | None = None) -> None:
    """Where `values` (n, *grid) are not `seen`, let each run go on as the linear trend of all the runs does.

    It goes on from its own values, so a flat field stays flat.
    Given the level `below` at these designs, only what that leaves unexplained goes on so.
    """
    if below is not None and seen.any():
        own, lower = values[seen], below[seen] - below[seen].mean()
        below = below * np.clip(own @ lower / (lower @ lower or np.inf), 0, 1.5)
        rest = values - below
        complete(designs, rest, seen)
        if values.ndim == 2:
            _fade(rest, seen)
        np.copyto(values, (rest + below).clip(own.min(), own.max()), where=~seen)
        return
    runs, inputs = designs.shape
    terms = trends.terms(designs)[:, : inputs + 1 if runs >= 3 * inputs + 3 else 1]
    if values.ndim > 2:
        _from_closest(terms.astype(values.dtype), values, seen)
    elif seen.any() and not seen.all():
        _step_by_step(terms, values, seen)


def _fade(rest: np.ndarray, seen: np.ndarray) -> None:
    """Beyond every run, let each curve return to its mean as fast as its autocorrelation falls: simple kriging."""
    means = (rest * seen).sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(min=1)
    power = np.abs(np.fft.rfft((rest - means) * seen, 2 * rest.shape[1])) ** 2
    lagged = np.fft.irfft(power.sum(axis=0))[: rest.shape[1]]
    kept = np.minimum.accumulate((lagged / (lagged[0] or np.inf)).clip(min=0))
    rest[:] = means + (rest - means) * kept[ndimage.distance_transform_cdt(~seen.any(axis=0))]


def _step_by_step(terms: np.ndarray, values: np.ndarray, seen: np.ndarray) -> None:
    """A curve takes the steps from node to node that a ridge regression on the runs which make them gives it."""
    deep, count = ndimage.minimum_filter1d(seen, 3), terms.shape[1]
    steps, made = np.diff(values).astype(float), deep[:, 1:] & deep[:, :-1]
    gaps = np.flatnonzero(~made.all(axis=0))
    squares = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
    normal = (made[:, gaps].T @ squares).reshape(-1, count, count) + np.diag([1e-6, *[1.0] * (count - 1)])
    slopes = np.linalg.solve(normal, ((made * steps)[:, gaps].T @ terms)[..., None])[..., 0]
    steps[:, gaps] = np.where(made[:, gaps], steps[:, gaps], terms @ slopes.T)
    whole = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    whole += np.take_along_axis(values - whole, deep.argmax(axis=1, keepdims=True), 1)
    missing = ~seen & deep.any(axis=1, keepdims=True)
    values[missing] = whole[missing].clip(values[seen].min(), values[seen].max())


def _from_closest(terms: np.ndarray, values: np.ndarray, seen: np.ndarray) -> None:
    """A field goes on from its closest value. The trend is fitted to these guesses too, so where few runs reach it is
    nearly flat.
    """
    runs = len(values)
    flat, gaps = values.reshape(runs, -1), []
    for run, own in enumerate(seen):
        deep = ndimage.minimum_filter(own, 3)  # values at the very edge were interpolated with made-up ones
        if deep.any() and not own.all():
            closest = ndimage.distance_transform_edt(~deep, return_distances=False, return_indices=True)
            missing, anchors = np.flatnonzero(~own), np.ravel_multi_index(tuple(closest[:, ~own]), own.shape)
            flat[run, missing] = flat[run, anchors]
            gaps.append((run, missing, anchors, flat[run].min(), flat[run].max()))
    for _ in range(_ROUNDS if gaps else 0):
        slopes = terms.T @ flat / runs
        for run, missing, anchors, low, high in gaps:
            trend, row = terms[run] @ slopes, flat[run]
            row[missing] = (trend[missing] + (row[anchors] - trend[anchors])).clip(low, high)
