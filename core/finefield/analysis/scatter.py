"""What scatter in the inputs of one design does to its quantities, limits and fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from finefield.analysis import ranges
from finefield.analysis.distributions import ScatterSpec, scattered
from finefield.analysis.scores import root_mean_square
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.quantities import Constraint, Estimate, Quantity
from finefield.quantities.quantity import check_order
from finefield.study import Mesh


@dataclass(frozen=True, eq=False, repr=False)
class Spread:
    """Many builds of one design, each with its own inputs."""

    table: pd.DataFrame  # by quantity: nominal, mean, std, low and high (95% of builds), emulator_std, unit
    limits: pd.DataFrame  # by limit: the `chance` of breaking it, and the part of that `from_scatter` alone
    chance: float  # of breaking any limit; an upper bound where the emulator's error matters
    designs: pd.DataFrame  # each build's inputs
    values: pd.DataFrame  # each build's predicted quantities; NaN where one is missing
    outside: float  # the share of builds that lie outside the runs
    notes: tuple[str, ...]

    @property
    def from_scatter(self) -> float:
        """The share of builds that break a limit if the emulator is exact; an upper bound for several quantities."""
        return float(min(self.limits["from_scatter"].sum(), 1))

    def __repr__(self) -> str:
        return "\n\n".join([*(t.to_string() for t in (self.table, self.limits) if len(t)), *self.notes])


@dataclass(frozen=True, eq=False)
class SpreadMap:
    """A field's mean and standard deviation over the builds, each (points,)."""

    mean: np.ndarray
    deviation: np.ndarray
    mesh: Mesh | None  # where the points lie: for a part that moves, at the nominal design


def propagate(
    emulator: Emulator,
    design: Any,
    scatter: ScatterSpec,
    quantities: str | Sequence[str] = (),
    limits: str | Sequence[str] = (),
    samples: int = 4096,
    seed: int = 0,
) -> Spread:
    """The spread of `quantities`, and the chance of breaking `limits` such as "max(T) <= 350", about one design.

    Inputs scatter independently. The chances include the emulator's own error.
    """
    study = ranges.study_of(emulator)
    nominal, x = _builds(emulator, design, scatter, samples, seed)
    constraints = [constraint for text in _listed(limits) for constraint in Constraint.of(text, study)]
    check_order(constraints)
    wanted = {text: Quantity.of(text, study) for text in _listed(quantities)}
    wanted |= {constraint.quantity.text: constraint.quantity for constraint in constraints}
    if not wanted:
        raise FinefieldError("Name a quantity, such as mean(T), or a limit, such as max(T) <= 350.")

    estimators, estimates, rows = {text: quantity.on(emulator) for text, quantity in wanted.items()}, {}, {}
    notes: tuple[str, ...] = ()
    for text, predicted in estimators.items():
        estimate = estimates[text] = predicted.estimate(x)
        missing = ranges.missing_among(predicted, x, estimate.mean)
        limited = " They count as breaking its limits." * any(each.quantity.text == text for each in constraints)
        notes += ranges.missing_note(predicted, missing, f"Its figures leave those builds out.{limited}")
        low, high = np.quantile(values := estimate.mean[~missing], [0.025, 0.975])
        rows[text] = {
            "nominal": predicted.mean(nominal)[0],
            "mean": values.mean(),
            "std": values.std(),
            "low": low,
            "high": high,
            "emulator_std": root_mean_square(estimate.std[~missing]),
            "unit": predicted.quantity.unit,
        }
    chances = {c.text: _chance_of_breaking(c, estimates[c.quantity.text]) for c in constraints}
    kept = {c.text: c.margin(estimates[c.quantity.text].mean) >= 0 for c in constraints}
    broken = {text: (chances[text].mean(), np.mean(~kept[text])) for text in chances}
    outside = float(study.outside(x).mean())
    return Spread(
        table=pd.DataFrame.from_dict(rows, orient="index").rename_axis("quantity"),
        limits=pd.DataFrame.from_dict(broken, orient="index", columns=["chance", "from_scatter"]).rename_axis("limit"),
        chance=float(np.mean(np.minimum(sum(chances.values()), 1))),
        designs=study.space.table(x),
        values=pd.DataFrame({text: estimate.mean for text, estimate in estimates.items()}),
        outside=outside,
        notes=ranges.extrapolation_note(outside) + ranges.trust_notes(study, estimators.values()) + notes,
    )


def spread_map(
    emulator: Emulator, output: str, design: Any, scatter: ScatterSpec, samples: int = 4096, seed: int = 0
) -> SpreadMap:
    """The mean and deviation that the scatter gives each point of `output`, which moves with its part."""
    ranges.study_of(emulator)
    model, (nominal, x) = emulator.model(output), _builds(emulator, design, scatter, samples, seed)
    latent = model.latent(emulator.study.to_unit(x), variance=False)
    mean, variance = model.pointwise(latent, lambda basis, rows: np.array([basis.average(rows), basis.variance(rows)]))
    return SpreadMap(mean, np.sqrt(variance), ranges.mesh_at(emulator, output, nominal))


def _listed(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _builds(
    emulator: Emulator, design: Any, scatter: ScatterSpec, samples: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nominal design (1, inputs), and its builds (samples, inputs)."""
    ranges.check_samples(samples)
    nominal = emulator.study.designs(design)
    if len(nominal) != 1:
        raise FinefieldError(f"Scatter is worked out about one design at a time, but {len(nominal)} were given.")
    if broken := [rule.text for rule in emulator.study.space.rules if not rule.holds(nominal)[0]]:
        raise FinefieldError(f"This design breaks the rule '{broken[0]}'. Choose one that keeps it.")
    return nominal, scattered(emulator.study, nominal, scatter, samples, seed)[0]


def _chance_of_breaking(constraint: Constraint, estimate: Estimate) -> np.ndarray:
    if constraint.upper:
        return 1 - estimate.chance_below(constraint.limit)
    # A value exactly at a lower limit keeps it.
    return np.where(np.isnan(estimate.mean), 1, estimate.chance_below(float(np.nextafter(constraint.limit, -np.inf))))
