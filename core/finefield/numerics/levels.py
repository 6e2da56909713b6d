"""Where a function that is linear in each simplex lies above a level. All of it can be traced."""

from functools import reduce

import numpy as np

_HALVINGS = 16  # of a percentile's bracket, before a secant ends the search


def share_above(corners: list[np.ndarray], shares: np.ndarray, strict: bool) -> np.ndarray:
    """(n, k): how much of each of some regions is above 0, or at it unless `strict`.

    `corners` has the values (n, k, cells) at each corner of the cells, whose `shares` (n or 1, 1, cells) add up to 1.
    """
    cells = _cells(corners, shares)
    return cells.above(0 * cells.least, strict)


def percentile(corners: list[np.ndarray], shares: np.ndarray, percent: float) -> np.ndarray:
    """(n, k): the level that this percentage of each region is not above."""
    cells, rest = _cells(corners, shares), 1 - percent / 100
    low, high = cells.least, cells.greatest
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        rises = cells.above(middle) > rest
        low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        cells.narrow(low, high)
    if len(corners) == 1:  # the function is constant in each cell, so the answer is one of its values
        return np.where(corners[0] <= high[:, :, None], corners[0], low[:, :, None]).max(axis=2)
    first, last = cells.above(low), cells.above(high)
    return low + (high - low) * np.clip((first - rest) / np.maximum(first - last, 1e-15), 0, 1)


def first_reached(margins: np.ndarray, times: np.ndarray, strict: bool, never: np.ndarray | float) -> np.ndarray:
    """(n,): when `margins` (n, steps), joined by straight lines, first reach 0; if `strict`, first pass it.

    `times` are (n or 1, steps).
    """
    # A run that stops at the level, as at a cut-off voltage, reaches it whatever the round-off.
    slack = 1e-9 * (margins.max(axis=1) - margins.min(axis=1))[:, None]
    waiting = np.cumsum(margins > slack if strict else margins >= -slack, axis=1) == 0
    found = times[:, 0] + 0 * margins.sum(axis=1)
    if times.shape[1] > 1:
        short, over = np.maximum(-margins[:, :-1], 0), np.maximum(margins[:, 1:], 0)
        spent = np.where(waiting[:, 1:], 1.0, short / np.where(short + over > 0, short + over, 1.0))
        found = found + (np.where(waiting[:, :-1], spent, 0.0) * (times[:, 1:] - times[:, :-1])).sum(axis=1)
    return np.where(waiting[:, -1], never + 0 * found, found)


def _ascending(corners: list[np.ndarray]) -> list[np.ndarray]:
    corners = list(corners)
    for end in range(1, len(corners)):
        for i in range(end, 0, -1):
            corners[i - 1 : i + 1] = np.minimum(corners[i - 1], corners[i]), np.maximum(corners[i - 1], corners[i])
    return corners


def _fraction(ascending: list[np.ndarray], strict: bool) -> np.ndarray:
    """Of a simplex. Like a B-spline, it blends those of the faces that lack its least and its greatest corner."""
    found = [np.where(each > 0 if strict else each >= 0, 1.0, 0.0) for each in ascending]
    under, over = [np.maximum(-each, 0) for each in ascending[:-1]], [np.maximum(each, 0) for each in ascending[1:]]
    for order in range(len(over)):
        reach = [(top, top + bottom) for top, bottom in zip(over[order:], under, strict=False)]
        blends = [top / np.where(whole > 0, whole, 1.0) for top, whole in reach]
        found = [found[i] + blend * (found[i + 1] - found[i]) for i, blend in enumerate(blends)]
    return found[0]


class _Cells:
    """Every cell is measured at every level, as a graph must."""

    def __init__(self, corners: list[np.ndarray], shares: np.ndarray) -> None:
        self._corners, self._shares = _ascending(corners), shares
        self.least, self.greatest = self._corners[0].min(axis=2), self._corners[-1].max(axis=2)

    def above(self, level: np.ndarray, strict: bool = True) -> np.ndarray:
        fractions = _fraction([each - level[:, :, None] for each in self._corners], strict)
        return (fractions * self._shares).sum(axis=2) + 0 * level

    def narrow(self, low: np.ndarray, high: np.ndarray) -> None:
        """Promise that later levels lie between these."""


class _CutCells(_Cells):
    """The same numbers from arrays, where only the few cells that a level cuts need be measured."""

    def __init__(self, corners: list[np.ndarray], shares: np.ndarray) -> None:
        bottom, top = reduce(np.minimum, corners), reduce(np.maximum, corners)
        self.least, self.greatest = bottom.min(axis=2), top.max(axis=2)
        self._corners, self._bottom, self._top = [each.ravel() for each in corners], bottom.ravel(), top.ravel()
        self._rows = np.arange(self.least.size).repeat(bottom.shape[2])
        self._shares = np.broadcast_to(shares, bottom.shape).ravel()
        self._open, self._settled = np.arange(bottom.size), np.zeros(self.least.size)

    def above(self, level: np.ndarray, strict: bool = True) -> np.ndarray:
        own = level.ravel()[self._rows]
        shares = self._shares * (self._bottom > own)
        cut = np.flatnonzero((self._bottom <= own) & (own <= self._top))
        corners = _ascending([each[self._open[cut]] - own[cut] for each in self._corners])
        shares[cut] = self._shares[cut] * _fraction(corners, strict)
        return (self._settled + np.bincount(self._rows, shares, level.size)).reshape(level.shape) + 0 * level

    def narrow(self, low: np.ndarray, high: np.ndarray) -> None:
        over = self._bottom > high.ravel()[self._rows]
        self._settled += np.bincount(self._rows, self._shares * over, low.size)
        kept = np.flatnonzero(~over & (self._top >= low.ravel()[self._rows]))
        self._open, self._rows, self._shares = self._open[kept], self._rows[kept], self._shares[kept]
        self._bottom, self._top = self._bottom[kept], self._top[kept]


def _cells(corners: list[np.ndarray], shares: np.ndarray) -> _Cells:
    return (_CutCells if isinstance(corners[0], np.ndarray) else _Cells)(corners, shares)
