"""Quantities and constraints, checked against a study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.quantities import parsing, regions, tree
from finefield.quantities.units import unit_of
from finefield.study import Study

if TYPE_CHECKING:
    from finefield.emulators import Emulator
    from finefield.quantities.estimates import Estimator


@dataclass(frozen=True, eq=False)
class Quantity:
    """One number for each design, such as `max(T) - min(T)`."""

    text: str
    unit: str
    root: tree.Node
    study: Study = field(repr=False)
    weights: dict[tree.Reduction, np.ndarray] = field(repr=False)  # (d,) for each reduction in the expression

    @classmethod
    def of(cls, text: str, study: Study) -> "Quantity":
        """Read `text`, or raise a FinefieldError that says how to mend it."""
        root = parsing.parse(text, study)
        weights = {}
        for leaf in dict.fromkeys(tree.leaves(root)):
            if isinstance(leaf, tree.Reduction):
                mesh = study.mesh(leaf.output)
                try:
                    weights[leaf] = np.ones(1) if mesh is None else regions.weights(leaf, mesh)
                except FinefieldError as error:
                    raise FinefieldError(f"Cannot use '{text}'. {error}") from None
        return cls(text, unit_of(root, study), root, study, weights)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(reduction.output for reduction in self.weights))

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(leaf.name for leaf in tree.leaves(self.root) if isinstance(leaf, tree.InputValue)))

    def from_fields(self, x: Any, fields: Mapping[str, Any]) -> np.ndarray:
        """(n,) values from simulated fields: (n, d) on the study's finest mesh, or (n,) for a scalar."""
        x = self.study.designs(x)
        readings = {}
        for reduction, weights in self.weights.items():
            values = np.asarray(fields.get(reduction.output, ()), dtype=float)
            if values.size != len(x) * len(weights):
                raise FinefieldError(
                    f"'{self.text}' needs '{reduction.output}' at {len(weights):,} points in each of {len(x)} runs, "
                    f"but was given the shape {values.shape}. Use results on the finest mesh."
                )
            readings[reduction] = regions.reduce(reduction.kind, weights, values.reshape(len(x), len(weights)))
        return tree.evaluate(self.root, x, readings)

    def on(self, emulator: "Emulator") -> "Estimator":
        """This quantity as the emulator predicts it."""
        from finefield.quantities.estimates import Estimator

        return Estimator.of(self, emulator)


@dataclass(frozen=True, eq=False)
class Constraint:
    """A limit on a quantity: from above if `upper`, otherwise from below."""

    text: str
    quantity: Quantity
    limit: float
    upper: bool

    @classmethod
    def of(cls, text: str, study: Study) -> tuple["Constraint", ...]:
        """The constraints in `text`: two for a range such as `300 <= mean(T) <= 350`."""
        parts = parsing.comparisons(text, study)
        return tuple(cls._between(text if len(parts) == 1 else " ".join(part), *part, study) for part in parts)

    @classmethod
    def _between(cls, text: str, left: str, sign: str, right: str, study: Study) -> "Constraint":
        first, second = (parsing.constant(parsing.parse(side, study)) for side in (left, right))
        if first is None and second is None:
            subtracted = f"({right})" if isinstance(parsing.parse(right, study), tree.Operation) else right
            return cls(text, Quantity.of(f"{left} - {subtracted}", study), 0.0, sign == "<=")
        if first is None and second is not None:
            return cls(text, Quantity.of(left, study), second, sign == "<=")
        if second is None and first is not None:
            return cls(text, Quantity.of(right, study), first, sign == ">=")
        raise FinefieldError(f"'{text}' compares two numbers. Put an input or a quantity on one side.")

    def margin(self, values: np.ndarray) -> np.ndarray:
        """The room left before the limit, in the quantity's unit: negative where it is broken."""
        return self.limit - values if self.upper else values - self.limit


def usual_quantities(study: Study) -> list[str]:
    """Each scalar output, and each field's mean, greatest and least value."""
    forms = {True: ["{}"], False: ["mean({})", "max({})", "min({})"]}
    return [form.format(parsing.quote(output)) for output in study.outputs for form in forms[study.is_scalar(output)]]
