"""Values for the parts of the reference that a run does not reach, taken from the runs that do.

A run's closest value alone would bend a front where it meets a wall or a hole, and each run's at another place.
"""

import numpy as np
from scipy import ndimage

from finefield.numerics.registration import trends
from finefield.numerics.registration.families import P

_ROUNDS = 10


def completed(designs: np.ndarray, values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`values` (n, *grid), where a run goes on from its closest `seen` node as the runs' linear trend does.

    So a flat field stays flat, and so does a part that few runs reach.
    """
    runs, inputs = designs.shape
    if seen.all() or not seen.reshape(runs, -1).any(axis=1).all():
        return values
    deep = ndimage.minimum_filter(seen, 3, axes=range(1, seen.ndim)) if P.get("erode") else seen
    closest = np.array([_closest(each) + run * each.size for run, each in enumerate(deep)])
    terms = trends.terms(designs)[:, : inputs + 1 if runs >= 3 * inputs + 3 else 1].astype(values.dtype)
    own, seen, nearest = values.reshape(runs, -1), seen.reshape(runs, -1), values.take(closest)
    filled = np.where(seen, own, nearest)
    low, high = filled.min(axis=1, keepdims=True), filled.max(axis=1, keepdims=True)
    for _ in range(P.get("rounds", _ROUNDS)):
        trend = terms @ (terms.T @ filled / runs)
        filled = np.where(seen, own, (nearest + trend - trend.take(closest)).clip(low, high))
    return filled.reshape(values.shape)


def _closest(marked: np.ndarray) -> np.ndarray:
    """For each node of a grid, the number of the closest one that is marked."""
    places = ndimage.distance_transform_edt(~marked, return_distances=False, return_indices=True)
    return np.ravel_multi_index(tuple(places), marked.shape).ravel()
