"""Sets of objective values (n, k), in which less is better."""

import moocore
import numpy as np


def unbeaten(values: np.ndarray) -> np.ndarray:
    """Which rows no other row matches or betters in every objective. Of equal rows, one is kept."""
    return moocore.is_nondominated(values)


def scaled(values: np.ndarray) -> np.ndarray:
    """Each objective from 0 at its best to 1 at its worst."""
    span = np.ptp(values, axis=0)
    return (values - values.min(axis=0)) / np.where(span > 0, span, 1)


def thin(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows spread over the front: each objective's best, then always the farthest from those taken."""
    if len(values) <= count:
        return np.arange(len(values))
    columns = scaled(values).T.copy()
    ends = list(np.unique(columns.argmin(axis=1)))
    distance, taken = np.full(len(values), np.inf), []
    for _ in range(count):
        taken.append(ends.pop() if ends else distance.argmax())
        distance = np.minimum(distance, ((columns - columns[:, taken[-1], None]) ** 2).sum(axis=0))
    return np.unique(taken)


def knee(values: np.ndarray) -> int | None:
    """The best compromise: the row that bulges furthest towards the ideal. None for fewer than three rows.

    A front that is straight or hollow has no bulge, and its middle is taken instead.
    """
    if len(values) < 3:
        return None
    unit = scaled(values)
    total = unit.sum(axis=1)
    bulge = total[unit.argmin(axis=0)].min() - total.min()
    return int(total.argmin() if bulge > 0.02 else unit.max(axis=1).argmin())


def hypervolume(values: np.ndarray, best: np.ndarray, worst: np.ndarray) -> float:
    """The share of the box from `best` to `worst` that the rows beat."""
    unit = (values - best) / np.where(worst > best, worst - best, 1)
    # The exact volume takes time exponential in the number of objectives.
    rows = thin(unit, 100) if unit.shape[1] > 3 else slice(None)
    return float(moocore.hypervolume(unit[rows], ref=np.ones(unit.shape[1])))
