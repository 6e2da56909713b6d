"""The gauge of a reduction of arithmetic on fields, whose error is found by moving the fields across their bands."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from finefield.emulators import Model, Reading
from finefield.quantities.gauges import Gauge, Latents
from finefield.quantities.integrands import Banded, Integrand, Tap
from finefield.quantities.tree import FieldValue, Reduction, leaves, never_negative
from finefield.study import InputSpace

_REACH = 2.0  # deviations, as for every other reading
_AT_ONCE = 200_000  # values, few enough to stay in the processor's cache
_PRIOR_RUNS = 2  # that the band is of the right size counts as this many held-out runs


@dataclass(frozen=True, eq=False)
class _Bounded(Gauge):
    """It knows what its reduction keeps within."""

    ends: tuple[float, float]

    @property
    def floor(self) -> float:
        return self.ends[0]

    @property
    def ceiling(self) -> float:
        return self.ends[1]


@dataclass(frozen=True, eq=False)
class Secant(_Bounded):
    """The whole band is moved at once, as if no errors cancelled. Held-out runs then say how much of that is needed."""

    integrand: Integrand
    fields: dict[str, Model]
    space: InputSpace
    narrowed: dict[Tap, Model] = field(repr=False)  # each on the points that its tap reads
    x: Any = None
    gain: float = 1.0
    unseen: float = 0.0  # the mean square of errors of which the band gave no sign

    @classmethod
    def of(cls, integrand: Integrand, fields: dict[str, Model], space: InputSpace) -> "Secant":
        narrowed, known = {}, dict[tuple[str, bytes], Model]()
        for tap in integrand.every_tap:
            model, points = fields[tap.output], tap.points
            if (key := (tap.output, points.tobytes())) not in known:
                known[key] = model if len(points) == model.width else model.at(points)
            narrowed[tap] = known[key]
        low, high = integrand.limits
        low = max(low, floor_of(integrand.reduction, {name for name, own in fields.items() if own.floor == 0}))
        return cls((low, high), integrand, fields, space, narrowed)

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(self.fields.values())

    @property
    def logarithmic(self) -> bool:
        return False

    def given(self, x: np.ndarray) -> "Secant":
        return replace(self, x=x)

    def value(self, latents: Latents) -> np.ndarray:
        return self._banded(latents, banded=False)[0]

    def read(self, latents: Latents) -> Reading:
        value, reach = self._banded(latents, banded=True)
        return Reading(value, np.zeros_like(value)[:, None], (self.gain * reach / _REACH) ** 2 + self.unseen)

    def fitted(self, x: np.ndarray, latents: Latents, truth: np.ndarray) -> "Secant":
        """Sized by the errors of held-out runs."""
        value, reach = self.given(x)._banded(latents, banded=True)
        errors = truth - value
        seen, unseen = (np.isfinite(errors) & own for own in (reach > 0, reach == 0))
        scores = _REACH * errors[seen] / reach[seen]
        gain = np.sqrt((scores @ scores + _PRIOR_RUNS) / (len(scores) + _PRIOR_RUNS))
        return replace(self, gain=float(gain), unseen=float(errors[unseen] @ errors[unseen] / max(len(errors), 1)))

    def missing(self, u: np.ndarray) -> np.ndarray:
        if not self._may_never:
            return super().missing(u)
        latents = {model: model.latent(u, variance=False) for model in self.models}
        return np.isnan(self.given(self.space.from_unit(u)).value(latents))

    @cached_property
    def _may_never(self) -> bool:
        return self.integrand.reduction.may_never

    def _banded(self, latents: Latents, banded: bool) -> tuple[np.ndarray, np.ndarray]:
        step = max(1, _AT_ONCE // self.integrand.size)
        if not isinstance(self.x, np.ndarray) or len(self.x) <= step:
            return self._rows(self.x, latents, banded)
        blocks = [slice(start, start + step) for start in range(0, len(self.x), step)]
        found = [self._rows(self.x[rows], {m: latents[m][rows] for m in self.models}, banded) for rows in blocks]
        value, reach = map(np.concatenate, zip(*found, strict=True))
        return value, reach

    def _rows(self, x: np.ndarray, latents: Latents, banded: bool) -> tuple[np.ndarray, np.ndarray]:
        built: dict[Model, Banded] = {}

        def read(tap: Tap) -> Banded:
            if (model := self.narrowed[tap]) not in built:
                latent = latents[self.fields[tap.output]]
                built[model] = model.mean(latent), _REACH * np.sqrt(model.variance(latent)) if banded else None
            return built[model]

        value, reach = self.integrand(x, read)
        return value[:, 0, 0], np.zeros_like(value[:, 0, 0]) if reach is None else reach[:, 0, 0]


@dataclass(frozen=True, eq=False)
class Kept(_Bounded):
    """A model of the runs' own values, kept within what the reduction can be, and missing where the field says so."""

    inner: Gauge
    witness: Secant | None = None

    @property
    def models(self) -> tuple[Model, ...]:
        return *self.inner.models, *(self.witness.models if self.witness else ())

    @property
    def logarithmic(self) -> bool:
        return self.inner.logarithmic

    def given(self, x: np.ndarray) -> "Kept":
        return replace(self, witness=self.witness and self.witness.given(x))

    def value(self, latents: Latents) -> np.ndarray:
        return self._kept(self.inner.value(latents), latents)

    def read(self, latents: Latents) -> Reading:
        reading = self.inner.read(latents)
        return replace(reading, value=self._kept(reading.value, latents))

    def missing(self, u: np.ndarray) -> np.ndarray:
        return self.witness.missing(u) if self.witness else super().missing(u)

    def _kept(self, values: np.ndarray, latents: Latents) -> np.ndarray:
        values = np.clip(values, *self.ends)
        return values + 0 * self.witness.value(latents) if self.witness else values


def floor_of(leaf: Reduction, positive: set[str]) -> float:
    """0 if the form keeps it there or above, given that the `positive` outputs stay there."""
    plain = [
        each
        for each in leaves(leaf, within=True)
        if (isinstance(each, FieldValue) or (isinstance(each, Reduction) and each.body is None))
        and each.output in positive
    ]
    return 0.0 if never_negative(leaf, plain) else -np.inf
