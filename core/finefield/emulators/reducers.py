"""Reductions computed from an output's basis coefficients, without building its field. All can be traced."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.emulators.latent import Latent
from finefield.numerics.graphs import Symbol, unfolded

if TYPE_CHECKING:
    from finefield.emulators.interface import Model
    from finefield.emulators.model import OutputModel

REACH = 2.0  # deviations; errors are linearised over this distance, the one that intervals and limits depend on
_FEW_POINTS = 512  # an extreme over no more points than this is as quick as one over a shortlist
_BLOCK = 65_536  # values built at a time, few enough to stay in the processor's cache

_Peak = tuple[np.ndarray, ...]  # its height and its point, at each design


@dataclass(frozen=True)
class Reading:
    """A reduction's values (n,) and errors. Two readings of one model have the covariance Σ loadings · loadings'."""

    value: np.ndarray
    loadings: np.ndarray  # (n, k): the error, as multiples of k independent errors of unit variance
    extra: np.ndarray  # (n,): variance that is shared with no other reading

    @classmethod
    def of(
        cls, model: "Model", latent: Latent, value: np.ndarray, gradient: np.ndarray, extra: np.ndarray
    ) -> "Reading":
        """From the value's gradient (n, r) in the model's coefficients."""
        return cls(value, model.through_shapes(latent, gradient), extra)

    @property
    def reach(self) -> np.ndarray:
        """(n,): the distance over which to linearise a function of the value."""
        return REACH * np.sqrt((self.loadings**2).sum(axis=1) + self.extra)


@dataclass(frozen=True)
class Reducer:
    """One number from each of a model's fields."""

    model: "Model"

    def value(self, latent: Latent) -> np.ndarray:
        """(n,) of the predicted fields."""
        raise NotImplementedError

    def read(self, latent: Latent) -> Reading:
        """The values with their errors."""
        raise NotImplementedError

    @property
    def wide(self) -> bool:
        """Whether it would be quicker `among` a `shortlist` of its points."""
        return False

    def shortlist(self, latent: Latent) -> np.ndarray:
        """The points that decide the reading at these designs."""
        raise NotImplementedError

    def among(self, points: np.ndarray) -> "Reducer":
        raise NotImplementedError


@dataclass(frozen=True)
class Linear(Reducer):
    """A mean, integral, probe or scalar output."""

    offset: float
    direction: np.ndarray  # (r,)

    def value(self, latent: Latent) -> np.ndarray:
        return self.offset + latent.mean @ self.direction

    def read(self, latent: Latent) -> Reading:
        value = self.value(latent)
        return Reading.of(self.model, latent, value, self.direction, np.zeros_like(value))


@dataclass(frozen=True)
class StandardDeviation(Reducer):
    """The weighted standard deviation over the points: the root of a quadratic form in (1, coefficients)."""

    gram: np.ndarray  # (r + 1, r + 1)
    noise: np.ndarray  # (q,) mean square of the error about its own mean, for each unit of `Latent.parts`

    @classmethod
    def of(cls, model: "OutputModel", weights: np.ndarray) -> "StandardDeviation":
        kept = weights > 0
        rows = np.vstack([model.offset[kept], model.vectors[:, kept]])
        rows -= (rows @ weights[kept])[:, None]
        rows *= np.sqrt(weights[kept])
        gram = rows @ rows.T
        return cls(model, gram, np.array([np.sum(shape @ gram[1:, 1:] * shape) for shape in model.shapes]))

    def value(self, latent: Latent) -> np.ndarray:
        square = self.gram[0, 0] + ((2 * self.gram[0, 1:] + latent.mean @ self.gram[1:, 1:]) * latent.mean).sum(axis=1)
        return np.sqrt(np.maximum(square, 0))

    def read(self, latent: Latent) -> Reading:
        value = self.value(latent)
        gradient = (self.gram[0, 1:] + latent.mean @ self.gram[1:, 1:]) / np.where(value > 0, value, np.inf)[:, None]
        # Any error roughens a nearly even field, though the gradient there shows none of it.
        rise = (np.sqrt(value**2 + REACH**2 * np.maximum(latent.parts @ self.noise, 0)) - value) / REACH
        return Reading.of(self.model, latent, value, gradient, rise**2)


@dataclass(frozen=True)
class Extreme(Reducer):
    """The greatest (sign 1) or least (sign -1) value over some points of the field."""

    sign: int
    offset: np.ndarray  # (c,)
    vectors: np.ndarray  # (r, c)
    variance: np.ndarray  # (q, c)

    @property
    def wide(self) -> bool:
        return len(self.offset) > _FEW_POINTS

    def shortlist(self, latent: Latent) -> np.ndarray:
        return np.unique(self._peaks(latent))

    def among(self, points: np.ndarray) -> "Extreme":
        return replace(
            self, offset=self.offset[points], vectors=self.vectors[:, points], variance=self.variance[:, points]
        )

    def value(self, latent: Latent) -> np.ndarray:
        if isinstance(latent.mean, Symbol):
            return self._at(latent, next(self._blocks(latent))[1].argmax(axis=1))
        batches = _batches(latent, max(64, _BLOCK // len(self.offset)))
        tops = [reduce(np.maximum, (values.max(axis=1) for _, values in self._blocks(rows))) for rows in batches]
        return self.sign * np.concatenate(tops)

    def read(self, latent: Latent) -> Reading:
        where, rival = self._peaks(latent)
        peak, other = self._at(latent, where), self._at(latent, rival)
        own, rivals = ((latent.parts * _columns(self.variance, points)).sum(axis=1) for points in (where, rival))
        # A point just short of the peak, but less certain, may turn out to be the extreme.
        extra = np.maximum((self.sign * (other - peak) / REACH + np.sqrt(rivals)) ** 2 - own, 0)
        return Reading.of(self.model, latent, peak, _columns(self.vectors, where), extra)

    def _at(self, latent: Latent, points: np.ndarray) -> np.ndarray:
        """The value at one point for each design. Its derivative then need not go through the whole field."""
        return (latent.mean * _columns(self.vectors, points)).sum(axis=1) + _columns(self.offset[None], points)[:, 0]

    def _peaks(self, latent: Latent) -> list[np.ndarray]:
        """(n,) twice: the points at which the signed field is highest, and the top of its band."""
        fields, bands = [], []
        for rows in _batches(latent, max(64, _BLOCK // len(self.offset))):
            field = band = None
            for points, values in self._blocks(rows):
                tops = np.sqrt(rows.parts @ self.variance[:, points])
                tops *= REACH
                tops += values
                field, band = _higher(field, values, points.start), _higher(band, tops, points.start)
            fields.append(field)
            bands.append(band)
        return [np.concatenate([peak[1] for peak in peaks if peak]) for peaks in (fields, bands)]

    def _blocks(self, latent: Latent) -> Iterator[tuple[slice, np.ndarray]]:
        """The field times its sign, a few points at a time."""
        width = len(self.offset) if isinstance(latent.mean, Symbol) else _BLOCK // max(len(latent), 1)
        for start in range(0, len(self.offset), width):
            points = slice(start, start + width)
            values = latent.mean @ self.vectors[:, points]
            values += self.offset[points]
            if self.sign < 0:
                values *= -1
            yield points, values


def _batches(latent: Latent, most: int) -> list[Latent]:
    """Of at most so many designs. A graph sees to that by itself."""
    if isinstance(latent.mean, Symbol) or len(latent) <= most:
        return [latent]
    return [latent[first : first + most] for first in range(0, len(latent), most)]


def _higher(known: _Peak | None, values: np.ndarray, start: int) -> _Peak:
    """The peak of `values` (n, points), whose points count from `start`, unless the `known` one is as high."""
    place = values.argmax(axis=1)
    height = values.max(axis=1) if isinstance(values, Symbol) else values[np.arange(len(place)), place]
    if known is None:
        return height, start + place
    return np.maximum(height, known[0]), np.where(height > known[0], start + place, known[1])


def _columns(matrix: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(n, rows): one column for each design."""
    return (unfolded(matrix) if isinstance(places, Symbol) else matrix)[:, places].T


@dataclass(frozen=True)
class Rising(Reducer):
    """Another reduction, put through the model's own map from its basis to its values: the exponential, or a floor."""

    inner: Reducer

    def _mapped(self, value: np.ndarray) -> np.ndarray:
        return exponential(1.0 * value) if self.model.in_logarithms else np.maximum(value, 0)

    def value(self, latent: Latent) -> np.ndarray:
        return self._mapped(self.inner.value(latent))

    def read(self, latent: Latent) -> Reading:
        reading = self.inner.read(latent)
        value = self._mapped(reading.value)
        slope = value if self.model.in_logarithms else np.ones_like(value)
        return Reading(value, slope[:, None] * reading.loadings, slope**2 * reading.extra)

    @property
    def wide(self) -> bool:
        return self.inner.wide

    def shortlist(self, latent: Latent) -> np.ndarray:
        return self.inner.shortlist(latent)

    def among(self, points: np.ndarray) -> "Rising":
        return replace(self, inner=self.inner.among(points))


@dataclass(frozen=True)
class Built(Reducer):
    """A weighted sum or standard deviation of a field that is fitted in logarithms, and so has to be built."""

    spread: bool
    weights: np.ndarray  # (c,)
    offset: np.ndarray  # (c,)
    vectors: np.ndarray  # (r, c)

    def value(self, latent: Latent) -> np.ndarray:
        return np.concatenate([value for value, _ in self._rows(latent)])

    def read(self, latent: Latent) -> Reading:
        values, gradients = zip(*((value, pull @ self.vectors.T) for value, pull in self._rows(latent)), strict=True)
        value = np.concatenate(values)
        return Reading.of(self.model, latent, value, np.concatenate(gradients), np.zeros_like(value))

    def _rows(self, latent: Latent) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few designs' values, and their derivatives in the logarithm at each point."""
        for rows in _batches(latent, max(8, _BLOCK // len(self.offset))):
            fields = exponential(rows.mean @ self.vectors + self.offset)
            value, pull = fields @ self.weights, fields * self.weights
            if self.spread:
                fields -= value[:, None]
                value = np.sqrt(fields**2 @ self.weights)
                pull *= fields / np.where(value > 0, value, np.inf)[:, None]
            yield value, pull


def exponential(logarithms: np.ndarray) -> np.ndarray:
    """In place, and with a square that is finite and above zero."""
    out: dict[str, Any] = {} if isinstance(logarithms, Symbol) else {"out": logarithms}
    return np.exp(np.clip(logarithms, -300, 300, **out), **out)


def reducer(model: "OutputModel", kind: str, weights: np.ndarray) -> Reducer:
    points = slice(None) if weights.all() else np.flatnonzero(weights)
    offset, vectors = model.offset[points], model.vectors[:, points]
    found: Reducer
    if kind in ("min", "max"):
        found = Extreme(model, 1 if kind == "max" else -1, offset, vectors, model.point_variance[:, points])
    elif model.in_logarithms:
        return Built(model, kind == "std", weights[points], offset, vectors)
    elif kind == "std":
        return StandardDeviation.of(model, weights)
    else:
        found = Linear(model, float(offset @ weights[points]), vectors @ weights[points])
    return Rising(model, found) if model.in_logarithms or model.positive else found
