"""How wrong an aligned field may be in the parts of the reference that no run reached, where a new design may read it.

All runs are completed alike there, so an emulator of them sees no cause for doubt.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

_MIRRORED = (1.5, 2, 3, 5)  # times the way back to what was seen
_FAR = (7, 10, 14)  # likewise, for the grid's edge, which stands for all that lies beyond it
_DRIFT = (-0.2, -0.1, 0.1, 0.2)  # likewise


def unseen_deviation(field: np.ndarray, correction: np.ndarray, seen: Sequence[np.ndarray]) -> np.ndarray:
    """A standard deviation at each node of the finest level's mean `field`, which is the level below plus `correction`.

    `seen` has, for each level on its own grid over the same box, the nodes that any run reached. What none saw may
    vary as much as the field does just inside. Where only coarser levels saw, so may the correction, and the features
    may be misplaced by more the further out they lie.
    """
    anywhere = np.any([_on_grid(each, field.shape) for each in seen], axis=0)
    causes = (field, anywhere, _MIRRORED), (correction, seen[-1], _MIRRORED), (field, seen[-1], _DRIFT)
    change = np.linalg.norm([_greatest_change(*cause) for cause in causes], axis=0)
    edge = ~ndimage.binary_erosion(np.ones(field.shape))
    return np.maximum(change, edge * _greatest_change(field, anywhere, _FAR)) / 2


def _on_grid(seen: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    sizes = zip(seen.shape, counts, strict=True)
    return seen[np.ix_(*(np.linspace(0, old - 1, new).round().astype(int) for old, new in sizes))]


def _greatest_change(field: np.ndarray, seen: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Between each node and the places that lie these `shares` of the way to the closest node that was `seen`."""
    change, missing = np.zeros(field.shape), ~ndimage.maximum_filter(seen, 3)  # a run is read just beyond its own nodes
    if missing.any() and seen.any():
        closest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)[:, missing]
        nodes = np.array(np.nonzero(missing))
        read = [ndimage.map_coordinates(field, nodes + k * (closest - nodes), order=1, mode="nearest") for k in shares]
        change[missing] = np.abs(read - field[missing]).max(axis=0)
    return change
