"""Runs are matched outward from a central one, each starting from a regression on those before it."""

from collections.abc import Iterator

import numpy as np


def outward(designs: np.ndarray, first: int) -> Iterator[int]:
    """Every run's number, from `first`, then always the run that is nearest to one already taken."""
    gaps, left = np.full(len(designs), np.inf), np.ones(len(designs), dtype=bool)
    run = first
    while left.any():
        yield run
        left[run] = False
        gaps = np.minimum(gaps, np.square(designs - designs[run]).sum(axis=1))
        run = int(np.where(left, gaps.round(12), np.inf).argmin())


class Trend:
    """Arrays of one size, such as a boundary's points, as a function of the design."""

    def __init__(self) -> None:
        self.designs: list[np.ndarray] = []
        self.values: list[np.ndarray] = []

    def add(self, design: np.ndarray, value: np.ndarray) -> None:
        self.designs.append(design)
        self.values.append(value)

    def without(self, design: np.ndarray) -> "Trend":
        """The runs at other designs."""
        others = Trend()
        for run in np.flatnonzero((np.reshape(self.designs, (len(self.designs), len(design))) != design).any(axis=1)):
            others.add(self.designs[run], self.values[run])
        return others

    def at(self, design: np.ndarray) -> np.ndarray:
        """Kriging with a linear trend, from the nearest runs. It needs one run at least."""
        offsets = np.array(self.designs) - design
        near = np.argsort(np.square(offsets).sum(axis=1).round(12), kind="stable")[: 30 + 2 * len(design)]
        places = np.vstack([offsets[near], 0 * design])
        kernel = _kernel(places)
        weights = np.linalg.solve(kernel[:-1, :-1] + 1e-4 * np.eye(len(near)), kernel[-1, :-1])
        return np.tensordot(weights / weights.sum(), [self.values[run] for run in near], 1)


def _kernel(places: np.ndarray) -> np.ndarray:
    return 100 + places @ places.T + 0.1 * np.exp(-np.square(places[:, None] - places).sum(axis=2))
