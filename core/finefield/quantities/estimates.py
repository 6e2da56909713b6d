"""A quantity as an emulator predicts it, with intervals calibrated on the quantity's own errors."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from finefield.errors import FinefieldError
from finefield.quantities import stepping, tree
from finefield.quantities.gauge_choice import GaugeChoice, choose_gauge, held_out
from finefield.quantities.gauges import Gauge, Latents
from finefield.quantities.quantity import Quantity
from finefield.study.timing import is_transient

if TYPE_CHECKING:
    from finefield.emulators import Emulator, Model

_PRIOR_RUNS = 2  # the field's own variance scale counts as this many held-out runs


@dataclass(frozen=True)
class Estimate:
    """A Student distribution for each design's value, with the centre `mean` and the width `scale`."""

    mean: np.ndarray
    scale: np.ndarray
    dof: float
    floor: float = -np.inf  # what the quantity cannot be less than
    logarithmic: bool = False  # it is the logarithm that is Student, with the width scale / mean
    ceiling: float = np.inf  # nor more than

    @property
    def std(self) -> np.ndarray:
        """The root-mean-square error to expect."""
        return self.scale

    def quantile(self, p: float) -> np.ndarray:
        """The value that the truth is below with probability `p`."""
        reach = special.stdtrit(self.dof, p) * self.scale
        if self.logarithmic:
            return np.clip(self.mean * np.exp(np.minimum(reach / self.mean, 300)), self.floor, self.ceiling)
        return np.clip(self.mean + reach, self.floor, self.ceiling)

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        if not 0 < level < 1:
            raise FinefieldError(f"An interval's level is a fraction between 0 and 1, such as 0.95, not {level}.")
        return self.quantile(0.5 - level / 2), self.quantile(0.5 + level / 2)

    def chance_below(self, limit: float) -> np.ndarray:
        """The probability that the truth is at most `limit`."""
        with np.errstate(all="ignore"):
            gap = self.mean * np.log(max(limit, 0) / self.mean) if self.logarithmic else limit - self.mean
            chance = special.stdtr(self.dof, gap / self.scale)
        chance = np.where(self.scale > 0, chance, self.mean <= limit) * (limit >= self.floor)
        return np.where(self.mean <= self.ceiling, 1.0, chance) if limit >= self.ceiling else chance


@dataclass(frozen=True)
class LeaveOneOut:
    """What leaving out each fine run showed about one quantity."""

    factor: float  # by which to stretch the emulator's own deviations
    dof: float
    truth: np.ndarray  # (m,) the quantity in the fine runs
    errors: np.ndarray  # (m,) truth less prediction


@dataclass(frozen=True, eq=False)
class Estimator:
    """Evaluates one quantity from an emulator's models. Designs `x` are in the user's units.

    `mean` and `estimate` can be traced.
    """

    quantity: Quantity
    emulator: "Emulator"
    choices: dict[tree.Reduction, GaugeChoice]
    gauges: dict[tree.Reduction, Gauge]  # the choices' own, unless narrowed
    whole: "Estimator | None" = None  # the estimator that this one was narrowed from
    shortlists: dict[tree.Reduction, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, quantity: Quantity, emulator: "Emulator") -> "Estimator":
        if quantity.study is not emulator.study:
            quantity = Quantity.of(quantity.text, emulator.study, quantity.definitions)
        choices = {leaf: choose_gauge(quantity, leaf, emulator) for leaf in quantity.weights}
        return cls(quantity, emulator, choices, {leaf: each.gauge for leaf, each in choices.items()})

    @property
    def models(self) -> list["Model"]:
        """Those that the quantity reads."""
        return list(dict.fromkeys(model for gauge in self.gauges.values() for model in gauge.models))

    def latents(self, x: np.ndarray, variance: bool = True) -> Latents:
        u = np.clip(self.emulator.study.to_unit(x), -1e6, 1e6)  # as in `predict`, so that a graph has each model once
        return {model: model.latent(u, variance) for model in self.models}

    def mean(self, x: Any) -> np.ndarray:
        """(n,) the predicted quantity; NaN where it is `missing`."""
        x = self.emulator.study.designs(x)
        return self.mean_from(x, self.latents(x, variance=False))

    def estimate(self, x: Any, between_steps: bool = True) -> Estimate:
        """The quantity with its uncertainty. Without the error `between_steps`, it is of what a run would give."""
        x = self.emulator.study.designs(x)
        return self.estimate_from(x, self.latents(x), between_steps)

    def mean_from(self, x: np.ndarray, latents: Latents) -> np.ndarray:
        """`mean`, for callers that share each model's prediction among several quantities."""
        return tree.evaluate(self.quantity.root, x, self.readings(x, latents))

    def readings(self, x: np.ndarray, latents: Latents) -> dict[tree.Reduction, np.ndarray]:
        """(n,) for each of its reductions."""
        values = {leaf: gauge.given(x).value(latents) for leaf, gauge in self.gauges.items()}
        return {leaf: self._unless_withheld(leaf, x, own) for leaf, own in values.items()}

    def _unless_withheld(self, leaf: tree.Reduction, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        if not self.choices[leaf].withholds:
            return values
        return np.where(self.emulator.withheld(leaf.output, x), np.nan, values)

    def missing(self, x: Any) -> np.ndarray:
        """(n,): where a probe or a box lies outside the part, the field is withheld, or a level is never reached."""
        x = self.emulator.study.designs(x)
        u, found = self.emulator.study.to_unit(x), np.zeros(len(x), dtype=bool)
        for leaf, gauge in self.gauges.items():
            found |= gauge.missing(u) | np.isnan(self._unless_withheld(leaf, x, np.zeros(len(x))))
        return found

    @property
    def ends_sooner(self) -> bool:
        """Whether it is only the duration, and no shape, that may leave it missing."""
        study, outputs = self.emulator.study, self.quantity.outputs
        moving = [name for name in outputs if study.moves(name)]
        return bool(moving) and all(is_transient(study.mesh(name)) and not study.reshapes(name) for name in moving)

    @property
    def why_missing(self) -> str:
        """A clause for people."""
        if any(leaf.may_never for leaf in self.gauges):
            return (
                "its level is not reached in the time that is simulated (add never=end to count that as the last time)"
            )
        if self.ends_sooner:
            return "the run is predicted to end before that time"
        unmorphed = any(each.withholds for each in self.choices.values())
        return "its place is outside the part" + ", or the runs nearby could not be morphed" * unmorphed

    def estimate_from(self, x: np.ndarray, latents: Latents, between_steps: bool = True) -> Estimate:
        """`estimate`, likewise."""
        mean, deviation = self._moments(x, latents)
        positive = [leaf for leaf, gauge in self.gauges.items() if gauge.floor >= 0]
        floor = 0.0 if tree.never_negative(self.quantity.root, positive) else -np.inf
        ceiling, leave_one_out = np.inf, self.leave_one_out
        if isinstance(root := self.quantity.root, tree.Reduction):
            floor, ceiling = max(floor, self.gauges[root].floor), self.gauges[root].ceiling
        scale = leave_one_out.factor * deviation
        if between_steps and self.step_error:
            scale = np.sqrt(scale**2 + (self.step_error * mean if self._logarithmic else self.step_error) ** 2)
        return Estimate(mean, scale, leave_one_out.dof, floor, self._logarithmic, ceiling)

    def narrowed(self, x: Any) -> "Estimator":
        """An estimator whose `min` and `max` read only the points that are, or may be, extreme at the designs `x`.

        It is exact at `x`. Narrowing it again adds to its points, and returns it unchanged if none is new.
        """
        whole = self.whole or self
        if not (wide := {leaf: gauge for leaf, gauge in whole.gauges.items() if gauge.wide}):
            return self
        latents = self.latents(self.emulator.study.designs(x))
        known = {leaf: self.shortlists.get(leaf, np.empty(0, dtype=np.intp)) for leaf in wide}
        points = {leaf: np.union1d(known[leaf], gauge.shortlist(latents)) for leaf, gauge in wide.items()}
        if all(len(points[leaf]) == len(known[leaf]) for leaf in wide):
            return self
        gauges = whole.gauges | {leaf: gauge.among(points[leaf]) for leaf, gauge in wide.items()}
        return replace(self, gauges=gauges, whole=whole, shortlists=points)

    @cached_property
    def leave_one_out(self) -> LeaveOneOut:
        """Bands at points do not bound a maximum, so each quantity is set against its own leave-one-out errors."""
        if self.whole is not None:
            return self.whole.leave_one_out
        if not self.gauges:
            return LeaveOneOut(1.0, np.inf, np.empty(0), np.empty(0))
        x, left_out = held_out(self.models, self.emulator.study)
        held = {gauge.model: gauge.model.held_out for gauge in self.gauges.values()}
        truth = tree.evaluate(self.quantity.root, x, self._in_runs(x))
        mean, deviation = self._moments(x, {model: runs.predicted for model, runs in left_out.items()})
        usable = np.isfinite(truth - mean) & (deviation > 0)
        scores = (mean * np.log(truth / mean) if self._logarithmic else truth - mean)[usable] / deviation[usable]
        factor = max(1, np.sqrt((scores @ scores + _PRIOR_RUNS) / (len(scores) + _PRIOR_RUNS)))
        return LeaveOneOut(float(factor), min(model.dof for model in held), truth, truth - mean)

    @cached_property
    def step_error(self) -> float:
        """The root-mean-square error, over the fine runs, of reading histories as straight between their steps.

        It is relative if the quantity's other errors are.
        """
        if self.whole is not None:
            return self.whole.step_error
        if not self.gauges:
            return 0.0
        x = held_out(self.models, self.emulator.study)[0]
        own, shifts = self._in_runs(x), stepping.shifts(list(self.gauges), self.emulator.study, x)
        # One reduction that cannot be read between its steps must not hide the error of the rest.
        moved = {leaf: own[leaf] + shift for leaf, shift in shifts.items() if np.isfinite(shift).any()}
        straight, curved = (tree.evaluate(self.quantity.root, x, each) for each in (own, own | moved))
        with np.errstate(all="ignore"):
            errors = curved / straight - 1 if self._logarithmic else curved - straight
        errors = errors[np.isfinite(errors)]
        return float(np.sqrt(errors @ errors / max(len(errors), 1)))

    def _in_runs(self, x: np.ndarray) -> dict[tree.Reduction, np.ndarray]:
        """Each reduction's true values in some of the held-out runs."""
        return {leaf: each.truth[self.emulator.study.space.match(x, each.x)] for leaf, each in self.choices.items()}

    @property
    def _logarithmic(self) -> bool:
        root = self.quantity.root
        return isinstance(root, tree.Reduction) and self.gauges[root].logarithmic and root.kind != "std"

    def _moments(self, x: np.ndarray, latents: Latents) -> tuple[np.ndarray, np.ndarray]:
        """Value and uncalibrated deviation. Reductions of one model share its errors; models are independent."""
        readings = {leaf: gauge.given(x).read(latents) for leaf, gauge in self.gauges.items()}
        values = {leaf: self._unless_withheld(leaf, x, reading.value) for leaf, reading in readings.items()}
        mean = tree.evaluate(self.quantity.root, x, values)
        variance = np.zeros_like(mean)
        loadings: dict[Model, np.ndarray] = {}
        for leaf, reading in readings.items():
            model, bias = self.gauges[leaf].model, self.choices[leaf].bias
            slope = self._slope(x, values, mean, leaf, reading.reach + 2 * bias)
            loadings[model] = loadings.get(model, 0) + slope[:, None] * reading.loadings
            variance += slope**2 * (reading.extra + bias**2)
        variance += sum((loading**2).sum(axis=1) for loading in loadings.values())
        return mean, np.where(np.isnan(mean), np.nan, np.sqrt(variance))

    def _slope(
        self,
        x: np.ndarray,
        values: dict[tree.Reduction, np.ndarray],
        mean: np.ndarray,
        leaf: tree.Reduction,
        step: np.ndarray,
    ) -> np.ndarray:
        """The steeper secant on either side. A derivative would claim certainty at the foot of a square."""
        up, down = (tree.evaluate(self.quantity.root, x, values | {leaf: values[leaf] + s}) for s in (step, -step))
        with np.errstate(all="ignore"):
            rise, fall = up - mean, mean - down
            steeper = np.where(np.isnan(fall) | (np.abs(rise) >= np.abs(fall)), rise, fall)
            return np.where(step > 0, steeper / step, 0.0)


def estimator(emulator: "Emulator", text: str) -> Estimator:
    """Read `text` and prepare it for evaluation on the emulator."""
    return Quantity.of(text, emulator.study).on(emulator)
