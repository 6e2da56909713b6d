"""Comparing designs: which are the same run, and which lie outside the runs."""

import numpy as np
from scipy.spatial import KDTree


def tolerance(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far apart two labels of one value may be: five significant digits, but never much of the range."""
    size, span = np.maximum(np.abs(low), np.abs(high)), high - low
    return np.maximum(np.minimum(1e-4 * size, np.where(span > 1e-4 * size, 2e-3 * span, np.inf)), 1e-300)


def match(designs: np.ndarray, runs: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """The closest run within `slack` of each design, or -1."""
    if not len(runs) or not len(designs):
        return np.full(len(designs), -1)
    with np.errstate(over="ignore"):
        scaled = np.clip((designs - runs[0]) / slack, -1e100, 1e100)
    distance, index = KDTree((runs - runs[0]) / slack).query(scaled, p=np.inf)
    return np.where(distance <= 1, index, -1)


def outside(designs: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Whether each design is beyond the runs' range, off the line or plane that they keep to, or in a wide gap."""
    low, high = runs.min(axis=0), runs.max(axis=0)
    slack = tolerance(low, high)
    beyond = ((designs < low - slack) | (designs > high + slack)).any(axis=1)
    varies = high - low > slack
    if not varies.any():
        return beyond
    seen, asked = ((x - low)[:, varies] / (high - low)[varies] for x in (runs, designs))
    centre = seen.mean(axis=0)
    variance, directions = np.linalg.eigh((seen - centre).T @ (seen - centre) / len(seen))
    thin = directions[:, variance < 0.05**2]
    astray = (np.abs((asked - centre) @ thin) > np.abs((seen - centre) @ thin).max(axis=0) + 0.05).any(axis=1)
    # An even design of this many runs would leave no point of the box further than about this from a run.
    gap = np.sqrt(seen.shape[1]) * max(1.5 * len(seen) ** (-1 / seen.shape[1]), 0.2)
    return beyond | astray | (KDTree(seen).query(asked)[0] > gap)
