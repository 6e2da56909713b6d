"""The ways of reading one reduction from what an emulator's models know at some designs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from finefield.emulators import Latent, Model, MovingField, Reading, Reducer

Latents = Mapping[Model, Latent]

_TRIALS = 64  # shapes that are disturbed, to see what the shape's error does to a reduction


class Gauge:
    """Its readings are NaN where they are missing. `value` and `read` can be traced."""

    @property
    def models(self) -> tuple[Model, ...]:
        """Those that it reads."""
        raise NotImplementedError

    @property
    def model(self) -> Model:
        """The one whose errors a reading's loadings stand for."""
        return self.models[0]

    @property
    def logarithmic(self) -> bool:
        """Whether its values are positive, with errors in proportion."""
        return self.model.logarithmic

    @property
    def floor(self) -> float:
        """What the reduction cannot be less than."""
        return self.model.floor

    @property
    def ceiling(self) -> float:
        return np.inf

    def given(self, x: np.ndarray) -> "Gauge":
        """Ready to be read at these designs, since inputs may stand within a reduction."""
        return self

    def value(self, latents: Latents) -> np.ndarray:
        raise NotImplementedError

    def read(self, latents: Latents) -> Reading:
        raise NotImplementedError

    def missing(self, u: np.ndarray) -> np.ndarray:
        """(n,) at designs in the unit cube."""
        return np.zeros(len(u), dtype=bool)

    @property
    def wide(self) -> bool:
        """Whether it would be quicker `among` a `shortlist` of its points."""
        return False

    def shortlist(self, latents: Latents) -> np.ndarray:
        """The points that decide the reading at these designs."""
        raise NotImplementedError

    def among(self, points: np.ndarray) -> "Gauge":
        raise NotImplementedError


@dataclass(frozen=True)
class Direct(Gauge):
    """From one model: of the number itself, or of a field at points whose places do not matter."""

    reducer: Reducer

    @property
    def models(self) -> tuple[Model, ...]:
        return (self.reducer.model,)

    def value(self, latents: Latents) -> np.ndarray:
        return self.reducer.value(latents[self.model])

    def read(self, latents: Latents) -> Reading:
        return self.reducer.read(latents[self.model])

    @property
    def wide(self) -> bool:
        return self.reducer.wide

    def shortlist(self, latents: Latents) -> np.ndarray:
        return self.reducer.shortlist(latents[self.model])

    def among(self, points: np.ndarray) -> "Direct":
        return Direct(self.reducer.among(points))


@dataclass(frozen=True)
class Average(Gauge):
    """Of two models' readings, whose errors are taken to be independent until the quantity is calibrated."""

    first: Direct
    second: Direct
    share: float  # the first's

    @property
    def models(self) -> tuple[Model, ...]:
        return self.first.model, self.second.model

    def value(self, latents: Latents) -> np.ndarray:
        return self.share * self.first.value(latents) + (1 - self.share) * self.second.value(latents)

    def read(self, latents: Latents) -> Reading:
        first, second, rest = self.first.read(latents), self.second.read(latents), 1 - self.share
        extra = self.share**2 * first.extra + rest**2 * ((second.loadings**2).sum(axis=1) + second.extra)
        return Reading(self.share * first.value + rest * second.value, self.share * first.loadings, extra)

    @property
    def wide(self) -> bool:
        return self.first.wide

    def shortlist(self, latents: Latents) -> np.ndarray:
        return self.first.shortlist(latents)

    def among(self, points: np.ndarray) -> "Average":
        return replace(self, first=self.first.among(points))


@dataclass(frozen=True, eq=False)
class _Placed(Gauge):
    part: MovingField

    @property
    def logarithmic(self) -> bool:
        return self.model.logarithmic and np.isnan(self.part.window.empty)  # a sum may be of nothing

    def missing(self, u: np.ndarray) -> np.ndarray:
        if np.isfinite(self.part.window.empty):
            return super().missing(u)
        return ~self.part.meets(self.part.shape.latent(u, variance=False))


@dataclass(frozen=True, eq=False)
class OnPart(_Placed):
    """From the predicted field on the predicted part, with the errors of both."""

    u: np.ndarray  # designs that stand for all, in the unit cube

    @property
    def models(self) -> tuple[Model, ...]:
        return self.part.model, self.part.shape

    def value(self, latents: Latents) -> np.ndarray:
        return self.part.value(*map(latents.__getitem__, self.models))

    def read(self, latents: Latents) -> Reading:
        field, shape = map(latents.__getitem__, self.models)
        reading = self.part.read(field, shape)
        return replace(reading, extra=reading.extra + self._gain * shape.parts.sum(axis=1))

    @cached_property
    def _gain(self) -> float:
        """The mean square change in the value for each unit of the shape's variance."""
        u, model = np.resize(self.u, (_TRIALS, self.u.shape[1])), self.part.shape
        field, shape = (each.latent(u, variance=False) for each in self.models)
        usual = model.held_out.predicted.parts.mean(axis=0)
        drawn = model.draw(replace(shape, parts=np.tile(usual, (len(u), 1))), np.random.default_rng(0))
        changes = self.part.value(field, drawn) - self.part.value(field, shape)
        changes = changes[np.isfinite(changes)]
        return float(np.mean(changes**2) / usual.sum()) if changes.any() else 0.0


@dataclass(frozen=True, eq=False)
class WherePresent(_Placed):
    """Another gauge, which knows nothing of shapes, at the designs whose part meets the box or holds the probe."""

    inner: Gauge

    @property
    def models(self) -> tuple[Model, ...]:
        return *self.inner.models, self.part.shape

    def value(self, latents: Latents) -> np.ndarray:
        return self._kept(self.inner.value(latents), latents)

    def read(self, latents: Latents) -> Reading:
        reading = self.inner.read(latents)
        return replace(reading, value=self._kept(reading.value, latents))

    def _kept(self, values: np.ndarray, latents: Latents) -> np.ndarray:
        return np.where(self.part.meets(latents[self.part.shape]), values, self.part.window.empty)
