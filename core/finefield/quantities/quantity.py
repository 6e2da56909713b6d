"""Quantities and constraints, checked against a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.quantities import parsing, regions, tree
from finefield.quantities.units import unit_of
from finefield.study import Field, Level, Mesh, Run, Study
from finefield.study.record import SUMMARIES
from finefield.study.regions import FACETING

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
    # For each reduction, on its output's reference mesh. Where the region moves, they only mark the points present.
    weights: dict[tree.Reduction, np.ndarray] = field(repr=False)
    definitions: dict[str, str] = field(repr=False)  # of the named quantities in it

    @classmethod
    def of(cls, text: str, study: Study, names: parsing.Definitions = None) -> "Quantity":
        """Read `text`, or raise a FinefieldError that says how to mend it. `names` adds to the study's quantities."""
        root = parsing.parse(text, study, names)
        weights = {}
        for leaf in dict.fromkeys(tree.leaves(root)):
            if isinstance(leaf, tree.Reduction):
                try:
                    weights[leaf] = _weights(leaf, study)
                except FinefieldError as error:
                    raise FinefieldError(f"Cannot use '{text}'. {error}") from None
        return cls(text, unit_of(root, study), root, study, weights, parsing.used(text, study, names))

    @property
    def expression(self) -> str:
        """The definition, if the text is a name."""
        return self.definitions.get(self.text.strip(" `"), self.text)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(reduction.output for reduction in self.weights))

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(leaf.name for leaf in tree.leaves(self.root) if isinstance(leaf, tree.InputValue)))

    def from_fields(
        self, x: Any, fields: Mapping[str, Any], meshes: Mapping[str, Sequence[Mesh]] | None = None
    ) -> np.ndarray:
        """(n,) values from fields: (n, d) on the study's finest mesh, or (n,) for a scalar.

        A field whose region moves needs its `meshes`, one a design.
        """
        x = self.study.designs(x)
        readings = {}
        for reduction, weights in self.weights.items():
            if self.study.moves(name := reduction.output):
                own = list(zip(fields.get(name, ()), (meshes or {}).get(name, ()), strict=False))
                if len(own) != len(x) or any(len(values) != len(mesh) for values, mesh in own):
                    raise FinefieldError(f"The region of '{name}' moves, so '{self.text}' needs each field's mesh.")
                given = [Field(np.asarray(values), mesh) for values, mesh in own]
                readings[reduction] = np.array([_measure(reduction, f, True) if f.complete else np.nan for f in given])
                continue
            values = np.asarray(fields.get(name, ()), dtype=float)
            if values.size != len(x) * len(weights):
                raise FinefieldError(
                    f"'{self.text}' needs '{name}' at {len(weights):,} points in each of {len(x)} runs, "
                    f"but was given the shape {values.shape}. Use results on the finest mesh."
                )
            readings[reduction] = regions.reduce(reduction.kind, weights, values.reshape(len(x), len(weights)))
        return tree.evaluate(self.root, x, readings)

    def from_runs(self, level: Level) -> np.ndarray:
        """(rows,) true values, each measured on its run's own mesh. NaN where the run lacks an output, box or probe."""
        return tree.evaluate(self.root, level.inputs, {leaf: self.measured(leaf, level) for leaf in self.weights})

    def from_repeats(self, runs: Sequence[Run]) -> np.ndarray:
        """The same for each of some runs."""
        readings = {leaf: np.array([self._reading(leaf, run) for run in runs]) for leaf in self.weights}
        return tree.evaluate(self.root, np.array([run.design for run in runs]), readings)

    def measured(self, leaf: tree.Reduction, level: Level) -> np.ndarray:
        """(rows,): one reduction in each of a level's runs."""
        return level.measure(lambda run: self._reading(leaf, run))

    def _reading(self, leaf: tree.Reduction, run: Run) -> float:
        own = run.outputs.get(leaf.output)
        return np.nan if own is None else _measure(leaf, own, self.study.moves(leaf.output))

    def on(self, emulator: "Emulator") -> "Estimator":
        """This quantity as the emulator predicts it."""
        from finefield.quantities.estimates import Estimator

        return Estimator.of(self, emulator)


def _weights(leaf: tree.Reduction, study: Study) -> np.ndarray:
    if (mesh := study.mesh(leaf.output)) is None:
        return np.ones(1)
    if not study.moves(leaf.output):
        return regions.weights(leaf, mesh)
    if leaf.box or leaf.kind == "at":
        regions.window(leaf, mesh)  # refuses a place that is ill put, but not one that some shapes do not reach
    return mesh.present.astype(float)


def _measure(leaf: tree.Reduction, own: Field, moves: bool) -> float:
    """On the field's own mesh. NaN if that does not reach the box or the probe; but a moving part's sum is then 0."""
    if (mesh := own.mesh) is None:
        return np.nan if leaf.box else own.summary(leaf.kind)
    if leaf.kind in SUMMARIES and not leaf.box:
        return own.summary(leaf.kind)
    if any(axis >= len(mesh.axes) for axis, _, _ in leaf.box):
        return np.nan
    if moves and leaf.box and (window := regions.window(leaf, mesh)) is not None:
        cells, values = mesh.simplices, np.where(mesh.present, own.values, 0.0)
        return float(
            window.reduce(mesh.points[..., None], cells[mesh.present[cells].all(axis=1)], values[:, None])[0][0]
        )
    weights = _own_weights(leaf, mesh)
    return np.nan if weights is None else float(regions.reduce(leaf.kind, weights, own.values[None])[0])


@lru_cache(8)
def _own_weights(leaf: tree.Reduction, mesh: Mesh) -> np.ndarray | None:
    try:
        return regions.weights(leaf, mesh, FACETING)
    except FinefieldError:
        return None


@dataclass(frozen=True, eq=False)
class Constraint:
    """A limit on a quantity: from above if `upper`, otherwise from below."""

    text: str
    quantity: Quantity
    limit: float
    upper: bool

    @classmethod
    def of(cls, text: str, study: Study, names: parsing.Definitions = None) -> tuple["Constraint", ...]:
        """The constraints in `text`: two for a range such as `300 <= mean(T) <= 350`."""
        parts = parsing.comparisons(text, study, names)
        return tuple(cls._between(text if len(parts) == 1 else " ".join(part), part, study, names) for part in parts)

    @classmethod
    def _between(cls, text: str, part: Sequence[str], study: Study, names: parsing.Definitions) -> "Constraint":
        left, sign, right = part
        trees = [parsing.parse(side, study, names) for side in (left, right)]
        first, second = map(parsing.constant, trees)
        if first is None and second is None:
            subtracted = f"({right})" if isinstance(trees[1], tree.Operation) else right
            return cls(text, Quantity.of(f"{left} - {subtracted}", study, names), 0.0, sign == "<=")
        if first is None and second is not None:
            return cls(text, Quantity.of(left, study, names), second, sign == "<=")
        if second is None and first is not None:
            return cls(text, Quantity.of(right, study, names), first, sign == ">=")
        raise FinefieldError(f"'{text}' compares two numbers. Put an input or a quantity on one side.")

    def margin(self, values: np.ndarray) -> np.ndarray:
        """The room left before the limit, in the quantity's unit: negative where it is broken."""
        return self.limit - values if self.upper else values - self.limit

    def true_margins(self, level: Level) -> np.ndarray:
        """(rows,): the margin in each run, on its own mesh; of repeats, the least. Round-off counts as none."""
        margins = np.array([self.margin(self.quantity.from_repeats(runs)).min() for runs in level.repeats])
        return np.where(np.abs(margins) <= 1e-12 * abs(self.limit), 0, margins)


def check_order(constraints: Sequence[Constraint]) -> None:
    """Refuse a lower limit that lies above an upper limit on the same quantity."""
    for low, high in permutations(constraints, 2):
        if high.upper and not low.upper and low.limit > high.limit and low.quantity.root == high.quantity.root:
            raise FinefieldError(
                f"The limits on {low.quantity.text} are reversed: nothing is at least {exact(low.limit)} and at most "
                f"{exact(high.limit)}. Swap them, or change one."
            )
