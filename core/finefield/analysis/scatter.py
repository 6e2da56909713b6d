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
    """Many builds of one design, each with its own inputs, from `ff.propagate`.

    Attributes
    ----------
    table
        By quantity: `nominal`, `mean`, `std`, the `low` and `high` that hold 95% of builds, `emulator_std` and `unit`.
    limits
        By limit: the `chance` of breaking it, and the part of that `from_scatter` alone.
    chance
        Of breaking any limit. It is an upper bound where the emulator's error matters.
    designs, values
        Each build's inputs, and its predicted quantities: NaN where one is missing.
    outside
        The share of builds that lie outside the runs.
    notes
        Any warnings.
    """

    table: pd.DataFrame
    limits: pd.DataFrame
    chance: float
    designs: pd.DataFrame
    values: pd.DataFrame
    outside: float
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
    """Find what tolerances on one design do to its quantities and limits. See docs/analysis.md.

    Parameters
    ----------
    emulator
        From `ff.fit`.
    design
        One design, as for `Emulator.predict`.
    scatter
        By input name: 0.5 or "2%" for a uniform tolerance, text such as "normal 0.5", or a `Scatter`. Inputs scatter
        independently.
    quantities
        Such as "mean(T)".
    limits
        Such as "max(T) <= 350".
    samples
        The number of builds.
    seed
        For the builds.

    Returns
    -------
    Spread
        With the chance of breaking the limits, which includes the emulator's own error.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> round(ff.propagate(emulator, {"x1": 2}, {"x1": 1}, limits="y <= 6").chance, 2)
    0.25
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
    """Find what tolerances on one design do to each point of a field. On a part that moves, each point moves with it.

    Parameters
    ----------
    output
        The field's name.
    emulator, design, scatter, samples, seed
        As for `ff.propagate`.

    Returns
    -------
    SpreadMap
        The `mean` and standard `deviation` over the builds, each (points,), on the nominal design's `mesh`.

    Examples
    --------
    >>> x = np.arange(5)
    >>> emulator = ff.fit(ff.Study.from_arrays([x], {"T": [np.outer(x, [1, 2, 3])]}))
    >>> ff.spread_map(emulator, "T", {"x1": 2}, {"x1": "normal 0.1"}).deviation.round(2)
    array([0.1, 0.2, 0.3])
    """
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
