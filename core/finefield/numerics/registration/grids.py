"""The nodes of a raster along each axis: how many, where, and the weights that take values to others."""

from collections.abc import Collection, Sequence
from math import prod

import numpy as np
from scipy.interpolate import CubicSpline

_FINER = 4  # a raster has at most this many nodes for each point of an uneven mesh


def within(counts: Sequence[float] | np.ndarray, budget: float, kept: Collection[int] = ()) -> list[int]:
    """`counts`, with the largest cut down until their product is about `budget` at most. The `kept` axes' stay."""
    cut, free = np.maximum(np.round(counts), 2).astype(int), ~np.isin(np.arange(len(counts)), list(kept))
    while prod(cut.tolist()) > budget and (most := cut[free].max(initial=0)) > 2:
        cut[free] = np.minimum(cut[free], int(most * 0.97))
    return cut.tolist()


def slices(column: np.ndarray) -> np.ndarray:
    """A coordinate's distinct values."""
    values = np.unique(column)
    return values[np.append(True, np.diff(values) > 1e-6 * np.ptp(values))]


def sliced(points: np.ndarray) -> np.ndarray:
    """(axes,): whether the points lie in slices across each axis, as a grid's do, or a series' steps."""
    return ~_loose(np.array([len(slices(column)) for column in points.T], dtype=float), len(points))


def _loose(distinct: np.ndarray, count: int) -> np.ndarray:
    """(axes,): whether each has too many `distinct` values for `count` points to lie in slices."""
    loose = np.zeros(len(distinct), dtype=bool)
    while distinct[~loose].prod() > _FINER * count:
        loose[np.argmax(distinct * ~loose)] = True
    return loose | (loose.any() & (distinct > 0.25 * distinct.max()))


def node_counts(points: np.ndarray, rigid: Collection[int] = ()) -> list[int]:
    """Nodes along each axis: a grid's own if it is even or `rigid`, and more if it is graded or unstructured."""
    extent, own = np.ptp(points, axis=0), [slices(column) for column in points.T]
    distinct = np.array([len(each) for each in own], dtype=float)
    counts = np.array([np.ptp(each) / np.quantile(np.diff(each), 0.2) + 1 for each in own])
    if (loose := _loose(distinct, len(points))).any():  # such axes are lengths in one unit, so square cells suit them
        share = _FINER * len(points) / distinct[~loose].prod()
        counts[loose] = np.maximum(extent[loose] * (share / extent[loose].prod()) ** (1 / loose.sum()), 8)
    counts[list(rigid)] = distinct[list(rigid)]
    return within(counts, _FINER * len(points), rigid)


def linear(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(new, old): the weights of linear interpolation, for any spacing."""
    return (1 - np.abs(np.interp(new, old, np.arange(len(old)))[:, None] - np.arange(len(old)))).clip(min=0)


def refines(old: np.ndarray, new: np.ndarray, width: float) -> bool:
    """Whether going from one axis to another with that much blur loses nothing."""
    return len(new) >= len(old) and width < 0.5 * (old[1] - old[0])


def resampling(old: np.ndarray, new: np.ndarray, width: float) -> np.ndarray:
    """(new, old): weights that blur by `width`, or by as much as resampling needs."""
    if refines(old, new, width):
        if len(new) == len(old):
            return np.eye(len(old))
        weights = CubicSpline(old, np.eye(len(old)))(new)
        return weights * (np.abs(weights) > 1e-9)  # single precision is slow on tiny numbers
    return gaussian(old, new, max(width, 0.5 * (old[1] - old[0]), 0.5 * (new[1] - new[0])))


def gaussian(old: np.ndarray, new: np.ndarray, width: float) -> np.ndarray:
    """(new, old): weights that blur by a Gaussian whose standard deviation is `width`."""
    distances = np.abs(new[:, None] - old) / width
    weights = np.exp(-(distances.clip(max=6) ** 2) / 2) * (distances < 6)
    return weights / weights.sum(axis=1, keepdims=True)
