"""What a set of designs covers: its swept values, and which designs lie outside it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from finefield.numerics.traceable import nearest

_CLOSE = 0.2  # of the widest gap between an input's values


def tolerance(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far beyond a range a rounded label of its end may be: five significant digits, but never much of it."""
    size, span = np.maximum(np.abs(low), np.abs(high)), high - low
    return np.maximum(np.minimum(1e-4 * size, np.where(span > 1e-7 * size, 2e-3 * span, np.inf)), 1e-300)


def swept_values(u: np.ndarray, discrete: Collection[int] = ()) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """The inputs whose values recur, by column of the unit cube: the distinct values, and each run's place among them.

    Among inputs that do not recur, one with just two values is taken for a switch, and is left out. So are the
    `discrete` columns, which have nothing between their values.
    """
    found = {
        j: np.unique(column, return_inverse=True)
        for j, column in enumerate(np.round(u, 4).T)
        if np.ptp(column) > 1e-4 and j not in discrete
    }
    if all(2 * len(values) <= len(u) for values, _ in found.values()):
        return dict(found)
    return {j: each for j, each in found.items() if 2 < len(each[0]) <= len(u) / 3}


def extended_sweep(u: np.ndarray, discrete: Collection[int] = ()) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """`swept_values`, also for a sweep to which other runs were added, as long as those are the fewer.

    Added runs gather in the middles of the gaps, so values that are close beside the widest gap count as one.
    """
    columns = {j: column for j, column in enumerate(np.round(u, 4).T) if np.ptp(column) > 1e-4 and j not in discrete}
    if len(plain := swept_values(u, discrete)) == len(columns):
        return plain
    found = {}
    for j, column in columns.items():
        values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        if 2 * counts[counts > 2].sum() <= len(u):
            return plain
        places = np.append(0, np.cumsum(np.diff(values) > _CLOSE * np.diff(values).max()))[places]
        found[j] = np.array([np.median(column[places == k]) for k in range(places.max() + 1)]), places
    return found


@dataclass(frozen=True, eq=False)
class Coverage:
    """The part of the design space that the runs speak for."""

    low: np.ndarray
    high: np.ndarray
    slack: np.ndarray
    varies: np.ndarray  # which inputs the rest is about, each scaled to its range
    seen: np.ndarray  # the runs
    centre: np.ndarray
    thin: np.ndarray  # (inputs, k): directions in which the runs hardly differ
    reach: np.ndarray  # (k,)
    gap: float
    switches: np.ndarray  # inputs run at two values only, between which nothing is known or allowed for

    @classmethod
    def of(cls, runs: np.ndarray) -> "Coverage":
        low, high = runs.min(axis=0), runs.max(axis=0)
        slack = tolerance(low, high)
        varies = high - low > slack
        seen = (runs - low)[:, varies] / (high - low)[varies]
        centre, count = seen.mean(axis=0), max(1, seen.shape[1])
        variance, directions = np.linalg.eigh((seen - centre).T @ (seen - centre) / len(seen))
        thin = directions[:, variance < 0.05**2]
        reach = np.abs((seen - centre) @ thin).max(axis=0) + 0.05
        # An even design of this many runs would leave no point of the box further than about this from a run.
        gap = float(np.sqrt(count) * max(1.5 * len(seen) ** (-1 / count), 0.2))
        switches = np.asarray(np.isin(np.round(seen, 4), (0, 1)).all(axis=0) & (len(seen) > 2))
        switches[list(swept_values(seen))] = False
        return cls(low, high, slack, varies, seen, centre, thin, reach, gap, switches)

    def beyond(self, designs: np.ndarray) -> np.ndarray:
        """(designs, columns): whether each coordinate is past the runs' range."""
        return (designs < self.low - self.slack) | (designs > self.high + self.slack)

    def outside(self, designs: np.ndarray) -> np.ndarray:
        """Whether each design is beyond the runs' range, off the line or plane that they keep to, or in a gap."""
        found, varies = np.any(self.beyond(designs), axis=1), np.flatnonzero(self.varies)
        if not len(varies):
            return found
        asked = (np.clip(designs, self.low, self.high) - self.low)[:, varies] / (self.high - self.low)[varies]
        if len(self.reach):
            found = found | (np.abs((asked - self.centre) @ self.thin) > self.reach).any(axis=1)
        if self.switches.any():
            found = found | ((np.abs(asked - 0.5) < 0.45) & self.switches).any(axis=1)
        return found | (nearest(asked, self.seen) > self.gap)
