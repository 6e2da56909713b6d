"""Spreading the reference's nodes along a smooth stretch of a run's outline, between landmarks or round a loop."""

from dataclasses import dataclass

import numpy as np

from finefield.numerics.morphing.planar.polyline import Polyline, shares_of

_SAMPLES, _SHIFTS = 128, 1024
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Stretch:
    nodes: np.ndarray  # of the reference
    own: Polyline  # the reference's
    line: Polyline  # the run's
    shares: np.ndarray  # where each node lies along `line`

    @property
    def places(self) -> np.ndarray:
        return self.line.at(self.shares)


def spread(own: Polyline, line: Polyline) -> np.ndarray:
    """Shares of an open `line`: by length, once `own` is stretched by the affine map that takes it closest."""
    shares = own.along
    for _ in range(0 if own.straight or line.straight else _ROUNDS):
        shares = _stretched(own, line.at(shares))
    return shares


def spread_round(own: Polyline, toward: np.ndarray, line: Polyline) -> np.ndarray:
    """Shares of a loop, as in `spread`. They begin where that puts the nodes nearest to `toward`, but for a shift."""
    shares = own.along
    for _ in range(_ROUNDS):
        placed = shares + _peak(np.einsum("saa->s", _agreement(toward, shares, line)))
        shares = _stretched(own, line.at(placed))
    return placed


def turned(own: Polyline, shares: np.ndarray, guess: np.ndarray, line: Polyline) -> tuple[np.ndarray, float, float]:
    """Shares of a loop in a plane that keep to its form as it turns, from those that are near `guess`.

    Also gives the angle, and how distinctly the form tells it: 0 for a circle.
    """
    shares = shares - shares[0]
    shift = _peak(np.einsum("saa->s", _agreement(guess, shares, line)))
    for _ in range(_ROUNDS):
        sums = _agreement(own.points, shares, line)
        cosines, sines = sums[:, 0, 0] + sums[:, 1, 1], sums[:, 0, 1] - sums[:, 1, 0]
        shift = _peak(scores := np.hypot(cosines, sines), shift)
        placed = shares + shift
        shares = _stretched(own, line.at(placed))
    best = round(shift * _SHIFTS) % _SHIFTS
    return placed, float(np.arctan2(sines[best], cosines[best])), float(1 - scores.min() / scores[best])


def affine(sources: np.ndarray, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The linear part of the map that fits best. A direction in which the sources hardly spread is left out."""
    sources = sources - weights @ sources / weights.sum()
    moments = (sources.T * weights) @ sources
    return np.linalg.solve(moments + 1e-6 * np.trace(moments) * np.eye(len(moments)), (sources.T * weights) @ places)


def _stretched(own: Polyline, places: np.ndarray) -> np.ndarray:
    matrix = affine(own.points, places, own.weights)
    return shares_of(np.linalg.norm(np.diff(own.points, axis=0) @ matrix, axis=1))


def _agreement(points: np.ndarray, shares: np.ndarray, line: Polyline) -> np.ndarray:
    """(shifts, axes, axes): the covariance of `points` with the loop's, for each shift of their `shares`."""
    even = np.arange(_SAMPLES) / _SAMPLES
    mine = np.column_stack([np.interp(even, shares, axis) for axis in points.T])
    first, second = (np.fft.rfft(each - each.mean(axis=0), axis=0) for each in (mine, line.at(even)))
    return np.fft.irfft(first.conj()[:, :, None] * second[:, None], _SHIFTS, axis=0)


def _peak(scores: np.ndarray, start: float | None = None) -> float:
    """The shift, from 0 to 1, with the highest score, or else the first peak uphill of `start`."""
    count = len(scores)
    top = int(scores.argmax()) if start is None else round(start * count) % count
    while scores[higher := max((top - 1) % count, (top + 1) % count, key=scores.__getitem__)] > scores[top]:
        top = higher
    before, at, after = scores[[top - 1, top, (top + 1) % count]]
    return (top + (after - before) / (2 * (2 * at - before - after) or 1)) / count
