"""The gauge of a reduction of arithmetic on fields, whose error is found by moving the fields across their bands."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.emulators import Model, Reading
from finefield.quantities.gauges import Gauge, Latents
from finefield.quantities.integrands import Banded, reduced
from finefield.quantities.layouts import ReductionLayout, Tap
from finefield.quantities.tree import FieldValue, Reduction, leaves, never_negative
from finefield.study import InputSpace

if TYPE_CHECKING:
    from finefield.emulators import Emulator

_REACH = 2.0  # deviations, as for every other reading
_AT_ONCE = 200_000  # values, few enough to stay in the processor's cache
_PRIOR_RUNS = 2  # that the band is of the right size counts as this many held-out runs
_NEVER_NARROWED = ("percentile", "first_time")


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

    layout: ReductionLayout
    space: InputSpace
    tapped: dict[Tap, tuple[Model, Model]] = field(repr=False)  # a model, and the same on the points that are read
    x: Any = None
    gain: float = 1.0  # by which the fields' bands are stretched
    unseen: float = 0.0  # the mean square of errors of which the bands gave no sign

    @classmethod
    def of(cls, layout: ReductionLayout, emulator: "Emulator") -> "Secant":
        tapped, known = dict[Tap, tuple[Model, Model]](), dict[tuple[Model, bytes], Model]()
        for tap in layout.every_tap:
            moving = emulator.shapes | emulator.times if tap.role == "times" else emulator.shapes
            model, points = emulator.model(tap.output) if tap.role == "values" else moving[tap.output], tap.points
            if (key := (model, points.tobytes())) not in known:
                known[key] = model if len(points) == model.width else model.at(points)
            tapped[tap] = model, known[key]
        positive = {name for name in layout.reduction.outputs if emulator.model(name).floor == 0}
        low, high = layout.limits
        return cls((max(low, floor_of(layout.reduction, positive)), high), layout, emulator.study.space, tapped)

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(dict.fromkeys(model for model, _ in self.tapped.values()))

    @property
    def logarithmic(self) -> bool:
        return False

    def given(self, x: np.ndarray) -> "Secant":
        return replace(self, x=x)

    def value(self, latents: Latents) -> np.ndarray:
        return self._banded(latents, banded=False)[0]

    def read(self, latents: Latents) -> Reading:
        value, reach = self._banded(latents, banded=True)
        return Reading(value, np.zeros_like(value)[:, None], (reach / _REACH) ** 2 + self.unseen)

    def fitted(self, x: np.ndarray, latents: Latents, truth: np.ndarray) -> "Secant":
        """Sized by the errors of held-out runs."""
        value, reach = self.given(x)._banded(latents, banded=True)
        errors = truth - value
        seen = np.isfinite(errors) & (reach > 0)
        scores = _REACH * errors[seen] / reach[seen]
        gain = float(np.sqrt((scores @ scores + _PRIOR_RUNS) / (len(scores) + _PRIOR_RUNS)))
        # A percentile lies at a few points, whose errors do not cancel. A level that the band only grazes puts a first
        # time far off, and would pass for a band that is too wide.
        gauge = replace(self, gain=max(gain, 1.0) if self.layout.reduction.kind in _NEVER_NARROWED else gain)
        unseen = errors[np.isfinite(errors) & (gauge.given(x)._banded(latents, banded=True)[1] == 0)]
        return replace(gauge, unseen=float(unseen @ unseen / max(len(errors), 1)))

    def missing(self, u: np.ndarray) -> np.ndarray:
        if not self.layout.reduction.may_never:
            return super().missing(u)
        latents = {model: model.latent(u, variance=False) for model in self.models}
        return np.isnan(self.given(self.space.from_unit(u)).value(latents))

    def _banded(self, latents: Latents, banded: bool) -> tuple[np.ndarray, np.ndarray]:
        step = max(1, _AT_ONCE // self.layout.size)
        if not isinstance(self.x, np.ndarray) or len(self.x) <= step:
            return self._rows(self.x, latents, banded)
        blocks = [slice(start, start + step) for start in range(0, len(self.x), step)]
        found = [self._rows(self.x[rows], {m: latents[m][rows] for m in self.models}, banded) for rows in blocks]
        value, reach = map(np.concatenate, zip(*found, strict=True))
        return value, reach

    def _rows(self, x: np.ndarray, latents: Latents, banded: bool) -> tuple[np.ndarray, np.ndarray]:
        built: dict[Model, Banded] = {}

        def read(tap: Tap) -> Banded:
            whole, model = self.tapped[tap]
            if model not in built:
                latent, wanted = latents[whole], banded and tap.role == "values"
                reach = self.gain * _REACH * np.sqrt(model.variance(latent)) if wanted else None
                built[model] = model.mean(latent), reach
            return built[model]

        value, reach = reduced(self.layout, x, read)
        return value, np.zeros_like(value) if reach is None else reach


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
