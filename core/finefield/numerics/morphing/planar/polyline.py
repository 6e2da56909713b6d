"""A polyline, and the smooth curve that it stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

FLAT = 2e-3  # radians: less is round-off, as in coordinates written with six digits
_ROUGHEST = 0.03


@dataclass(frozen=True, eq=False)
class Polyline:
    points: np.ndarray  # (n, 1 to 3); a closed one ends with its first point again
    closed: bool = False

    @cached_property
    def steps(self) -> np.ndarray:
        return np.linalg.norm(np.diff(self.points, axis=0), axis=1)

    @cached_property
    def along(self) -> np.ndarray:
        """Each vertex's share of the length."""
        return shares_of(self.steps)

    @cached_property
    def weights(self) -> np.ndarray:
        """The length that each vertex stands for."""
        return np.convolve(self.steps, [0.5, 0.5])

    @cached_property
    def tangents(self) -> np.ndarray:
        """(n - 1, 3)"""
        tangents = np.zeros((len(self.steps), 3))
        tangents[:, : self.points.shape[1]] = np.diff(self.points, axis=0) / self.steps.clip(min=1e-300)[:, None]
        return tangents

    @cached_property
    def turns(self) -> np.ndarray:
        """(n, 3): the angle turned at each vertex, times the axis that it turns about. Zero at a free end."""
        before, after = self._sides(self.tangents)
        axes = _cross(before, after)
        sines = np.linalg.norm(axes, axis=1)
        angles = np.arctan2(sines, (before * after).sum(axis=1))
        # Coordinates with few digits make a slanting line zigzag.
        flips = ((axes[1:] * axes[:-1]).sum(axis=1) < 0) & (np.maximum(angles[1:], angles[:-1]) < _ROUGHEST)
        zigzag = angles[1:-1][flips[1:] & flips[:-1]]
        if len(zigzag) >= 3 and zigzag.max() > FLAT / 2:
            angles[angles <= 2 * zigzag.max()] = 0
        return axes * (angles / sines.clip(min=1e-300))[:, None]

    @cached_property
    def angles(self) -> np.ndarray:
        return np.linalg.norm(self.turns, axis=1)

    @cached_property
    def curvatures(self) -> np.ndarray:
        """(n, 3)"""
        return self.turns / np.mean(self._sides(self.steps), axis=0).clip(min=1e-300)[:, None]

    @cached_property
    def straight(self) -> bool:
        return bool(self.angles.max() <= FLAT and np.linalg.norm(self.turns.sum(axis=0)) <= 10 * FLAT)

    @cached_property
    def spread(self) -> tuple[np.ndarray, float]:
        """The centre of its length, and the root-mean-square distance from there."""
        weights, middles = np.diff(self.along), (self.points[1:] + self.points[:-1]) / 2
        centre = weights @ middles
        return centre, float(np.sqrt(weights @ (np.square(middles - centre).sum(axis=1) + self.steps**2 / 12)))

    def beside(self, values: np.ndarray, offset: int) -> np.ndarray:
        """For each vertex, the value of the one `offset` further on, or of the free end that comes first."""
        rows = np.arange(len(values)) + offset
        return values[rows % (len(values) - 1) if self.closed else rows.clip(0, len(values) - 1)]

    def between(self, first: int, last: int) -> np.ndarray:
        """The vertices from one to another. Round a closed polyline they may pass its start."""
        count = len(self.steps)
        return np.arange(first, last + 1) if last > first else np.arange(first, last + count + 1) % count

    def part(self, first: int, last: int) -> "Polyline":
        return Polyline(self.points[self.between(first, last)])

    def at(self, shares: np.ndarray) -> np.ndarray:
        """Points of a smooth curve through the vertices, by their share of its length.

        A coarse mesh cuts across a curve, and would teach a shape that is too small and differs from run to run.
        """
        along, (first, second) = self._curve
        shares = shares % 1 if self.closed else shares
        edge = (np.searchsorted(along, shares, side="right") - 1).clip(0, len(self.steps) - 1)
        t = ((shares - along[edge]) / np.diff(along)[edge].clip(min=1e-300))[:, None]
        chord = self.points[edge] + t * (self.points[edge + 1] - self.points[edge])
        return chord + t * (1 - t) * ((2 - t) * first[edge] + (1 + t) * second[edge])

    @property
    def middles(self) -> np.ndarray:
        """The smooth curve's point half way along each edge."""
        return self.at((self._curve[0][:-1] + self._curve[0][1:]) / 2)

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Each edge bulges as a cubic with the curvatures of its ends. Neither may be far more than the other, so that
        a straight edge beside a kink stays straight.
        """
        if self.straight:
            return self.along, np.zeros((2, len(self.steps), self.points.shape[1]))
        curvatures = self.curvatures.copy()
        if not self.closed:
            curvatures[[0, -1]] = curvatures[[1, -2]]
        ends = np.array([curvatures[:-1], curvatures[1:]])
        sizes = np.linalg.norm(ends, axis=2, keepdims=True)
        ends *= np.minimum(1, 3 * sizes[::-1] / sizes.clip(min=1e-300)) * self.steps[:, None]
        lengths = self.steps * (1 + np.square(ends.mean(axis=0)).sum(axis=1) / 24)
        bulges = _cross(self.tangents, ends) * self.steps[:, None] / 6
        return shares_of(lengths), bulges[..., : self.points.shape[1]]

    def _sides(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values of the edges before and after each vertex."""
        first, last = (values[-1:], values[:1]) if self.closed else (values[:1], values[-1:])
        return np.concatenate([first, values]), np.concatenate([values, last])


def shares_of(steps: np.ndarray) -> np.ndarray:
    """From 0 to 1, in proportion to the steps."""
    along = np.append(0, steps.cumsum())
    return along / along[-1] if along[-1] else np.linspace(0, 1, len(along))


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]
