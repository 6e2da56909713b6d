"""Reductions computed from an output's basis coefficients, without building its field."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from finefield.emulators import Belief, OutputModel

REACH = 2.0  # deviations; errors are linearised over this distance, the one that intervals and limits depend on
_BLOCK = 65_536  # values built at a time, few enough to stay in the processor's cache


@dataclass(frozen=True)
class Reading:
    """A reduction's values (n,), their gradient (n, r) in the coefficients, and variance (n,) that it misses."""

    value: np.ndarray
    gradient: np.ndarray
    extra: np.ndarray


@dataclass(frozen=True)
class Linear:
    """A mean, integral, probe or scalar output."""

    offset: float
    direction: np.ndarray  # (r,)

    def value(self, coefficients: np.ndarray) -> np.ndarray:
        return self.offset + coefficients @ self.direction

    def read(self, belief: "Belief") -> Reading:
        gradient = np.broadcast_to(self.direction, belief.mean.shape)
        return Reading(self.value(belief.mean), gradient, np.zeros(len(gradient)))


@dataclass(frozen=True)
class Spread:
    """The weighted standard deviation over the points: the root of a quadratic form in (1, coefficients)."""

    gram: np.ndarray  # (r + 1, r + 1)
    noise: np.ndarray  # (q,) mean square of the error about its own mean, for each unit of `Belief.parts`

    @classmethod
    def of(cls, model: "OutputModel", weights: np.ndarray) -> "Spread":
        kept = weights > 0
        rows = np.vstack([model.offset[kept], model.vectors[:, kept]])
        rows -= (rows @ weights[kept])[:, None]
        rows *= np.sqrt(weights[kept])
        gram = rows @ rows.T
        return cls(gram, np.array([np.sum(shape @ gram[1:, 1:] * shape) for shape in model.shapes]))

    def value(self, coefficients: np.ndarray) -> np.ndarray:
        square = self.gram[0, 0] + np.sum((2 * self.gram[0, 1:] + coefficients @ self.gram[1:, 1:]) * coefficients, 1)
        return np.sqrt(square.clip(min=0))

    def read(self, belief: "Belief") -> Reading:
        value = self.value(belief.mean)
        gradient = (self.gram[0, 1:] + belief.mean @ self.gram[1:, 1:]) / np.where(value > 0, value, np.inf)[:, None]
        # Any error roughens a nearly even field, though the gradient there shows none of it.
        rise = (np.sqrt(value**2 + REACH**2 * (belief.parts @ self.noise).clip(min=0)) - value) / REACH
        return Reading(value, gradient, rise**2)


@dataclass(frozen=True)
class Extreme:
    """The greatest (sign 1) or least (sign -1) value over some points of the field."""

    sign: int
    offset: np.ndarray  # (c,)
    vectors: np.ndarray  # (r, c)
    variance: np.ndarray  # (q, c)

    def among(self, points: np.ndarray) -> "Extreme":
        return replace(
            self, offset=self.offset[points], vectors=self.vectors[:, points], variance=self.variance[:, points]
        )

    def value(self, coefficients: np.ndarray) -> np.ndarray:
        best = np.full(len(coefficients), -np.inf)
        for rows, _, values in self._blocks(coefficients):
            best[rows] = np.maximum(best[rows], values.max(axis=1))
        return self.sign * best

    def read(self, belief: "Belief") -> Reading:
        (peak, threat), (where, _) = self.peaks(belief)
        own = np.sum(belief.parts * self.variance[:, where].T, axis=1)
        # A point just short of the peak, but less certain, may turn out to be the extreme.
        extra = (((threat - peak) / REACH) ** 2 - own).clip(min=0)
        return Reading(self.sign * peak, self.vectors[:, where].T, extra)

    def peaks(self, belief: "Belief") -> tuple[np.ndarray, np.ndarray]:
        """Heights and points, each (2, n), of the peak of the signed field and of the top of its band."""
        heights, where = np.full((2, len(belief.mean)), -np.inf), np.zeros((2, len(belief.mean)), dtype=np.intp)
        for rows, points, values in self._blocks(belief.mean):
            band = REACH**2 * belief.parts[rows] @ self.variance[:, points]
            np.sqrt(band, out=band)
            band += values
            for height, place, block in zip(heights[:, rows], where[:, rows], (values, band), strict=True):
                top = block.argmax(axis=1)
                found = block[np.arange(len(top)), top]
                np.copyto(place, points.start + top, where=found > height)
                np.maximum(height, found, out=height)
        return heights, where

    def _blocks(self, coefficients: np.ndarray) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """The field times its sign, a few designs and points at a time."""
        step = max(64, _BLOCK // len(self.offset))
        for first in range(0, len(coefficients), step):
            signed = self.sign * coefficients[first : first + step]
            width = _BLOCK // len(signed)
            for start in range(0, len(self.offset), width):
                points = slice(start, start + width)
                values = signed @ self.vectors[:, points]
                values += self.sign * self.offset[points]
                yield slice(first, first + step), points, values


Reducer = Linear | Spread | Extreme


def reducer(kind: str, weights: np.ndarray, model: "OutputModel") -> Reducer:
    """The reduction of that kind, with the weights of `regions.weights`."""
    if kind == "std":
        return Spread.of(model, weights)
    points = slice(None) if weights.all() else np.flatnonzero(weights)
    if kind in ("min", "max"):
        sign = 1 if kind == "max" else -1
        return Extreme(sign, model.offset[points], model.vectors[:, points], model.point_variance[:, points])
    return Linear(float(model.offset[points] @ weights[points]), model.vectors[:, points] @ weights[points])
