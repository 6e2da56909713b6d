"""Quantities and constraints, checked against a study."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.digits import exact, shown
from finefield.errors import FinefieldError
from finefield.numerics.clipping import SUMS
from finefield.quantities import parsing, regions, tree
from finefield.quantities.integrands import reduced
from finefield.quantities.layouts import Meshes, ReductionLayout
from finefield.quantities.reductions import own_mesh
from finefield.quantities.units import unit_of
from finefield.study import Field, Level, Mesh, Run, Study
from finefield.study.arrays import listing
from finefield.study.record import SUMMARIES
from finefield.study.regions import FACETING
from finefield.study.timing import ends_of, is_transient

if TYPE_CHECKING:
    from finefield.emulators import Emulator
    from finefield.quantities.estimates import Estimator

_OVERSHOOT = 0.02  # of the duration: how far a time may pass the last step


@dataclass(frozen=True, eq=False)
class Quantity:
    """One number for each design, such as `max(T) - min(T)`."""

    text: str
    unit: str
    root: tree.Node
    study: Study = field(repr=False)
    # For each reduction, on its output's reference mesh. Where the region moves, they only mark the points present;
    # and for one with a body, they are a single 1.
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
        return tuple(dict.fromkeys(name for reduction in self.weights for name in reduction.outputs))

    @property
    def inputs(self) -> tuple[str, ...]:
        terms = tree.leaves(self.root, within=True)
        return tuple(dict.fromkeys(leaf.name for leaf in terms if isinstance(leaf, tree.InputValue)))

    def from_fields(
        self, x: Any, fields: Mapping[str, Any], meshes: Mapping[str, Sequence[Mesh]] | None = None
    ) -> np.ndarray:
        """(n,) values from fields: (n, d) on the study's finest mesh, or (n,) for a scalar.

        A field whose region moves needs its `meshes`, one a design.
        """
        x = self.study.designs(x)
        readings = {}
        for leaf, weights in self.weights.items():
            if not on_reference(leaf, self.study):
                own = {name: self._with_meshes(name, len(x), fields, meshes or {}) for name in leaf.outputs}
                runs = [Run("", 0, design, {name: own[name][row] for name in own}) for row, design in enumerate(x)]
                complete = [all(each.complete for each in run.outputs.values()) for run in runs]
                readings[leaf] = np.array(
                    [self._reading(leaf, r) if ok else np.nan for r, ok in zip(runs, complete, strict=True)]
                )
            elif leaf.body is not None:
                given = {name: self._on_finest(name, len(x), fields) for name in leaf.outputs}
                readings[leaf] = worked_out(layout(leaf, self.study), x, given)
            elif leaf.kind == "duration":
                readings[leaf] = np.full(len(x), Field(weights, self.study.mesh(leaf.output)).summary(leaf.kind))
            else:
                readings[leaf] = regions.reduce(leaf.kind, weights, self._on_finest(leaf.output, len(x), fields))
        return tree.evaluate(self.root, x, readings)

    def _on_finest(self, name: str, count: int, fields: Mapping[str, Any]) -> np.ndarray:
        values, mesh = np.asarray(fields.get(name, ()), dtype=float), self.study.mesh(name)
        if values.size != count * (points := 1 if mesh is None else len(mesh)):
            raise FinefieldError(
                f"'{self.text}' needs '{name}' at {points:,} points in each of {count} runs, "
                f"but was given the shape {values.shape}. Use results on the finest mesh."
            )
        return values.reshape(count, points)

    def _with_meshes(
        self, name: str, count: int, fields: Mapping[str, Any], meshes: Mapping[str, Sequence[Mesh]]
    ) -> list[Field]:
        if not (self.study.moves(name) or meshes.get(name)):
            mesh = self.study.mesh(name)
            return [Field(row, mesh) for row in self._on_finest(name, count, fields)]
        own = list(zip(fields.get(name, ()), meshes.get(name, ()), strict=False))
        if len(own) != count or any(np.size(values) != len(mesh) for values, mesh in own):
            raise FinefieldError(f"The region of '{name}' moves, so '{self.text}' needs each field's mesh.")
        return [Field(np.ravel(values), mesh) for values, mesh in own]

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
        if not all(name in run.outputs for name in leaf.outputs):
            return np.nan
        moves = self.study.moves(leaf.output)
        if leaf.body is None:
            return _measure(leaf, run.outputs[leaf.output], moves)
        own = _own_layout(leaf, tuple(run.outputs[name].mesh for name in leaf.outputs), moves)
        if not isinstance(own, ReductionLayout):
            return own
        return float(worked_out(own, run.design[None], {n: run.outputs[n].values[None] for n in leaf.outputs})[0])

    def on(self, emulator: "Emulator") -> "Estimator":
        """This quantity as the emulator predicts it."""
        from finefield.quantities.estimates import Estimator

        return Estimator.of(self, emulator)


def on_reference(leaf: tree.Reduction, study: Study) -> bool:
    """Whether it can be read from fields on the references: no region in it moves, and they have its parts."""
    terms = [each for each in tree.leaves(leaf, within=True) if isinstance(each, tree.Reduction) and each.part]
    lacking = any((mesh := study.mesh(each.output)) is None or each.part not in mesh.space.parts for each in terms)
    return not (lacking or any(map(study.moves, leaf.outputs)))


def layout(leaf: tree.Reduction, study: Study) -> ReductionLayout:
    """For one that is `on_reference`."""
    return _layout(leaf, tuple(map(study.mesh, leaf.outputs)), False)


@lru_cache(8)
def _layout(leaf: tree.Reduction, meshes: tuple[Mesh | None, ...], moves: bool) -> ReductionLayout:
    return ReductionLayout.of(leaf, Meshes(dict(zip(leaf.outputs, meshes, strict=True)), cut=moves))


def _own_layout(leaf: tree.Reduction, meshes: tuple[Mesh | None, ...], moves: bool) -> ReductionLayout | float:
    """Or the value, on meshes that do not reach its place."""
    try:
        return _layout(leaf, meshes, moves)
    except FinefieldError as error:
        own = isinstance(error, regions.EmptyBox) and error.reduction == leaf
        return 0.0 if own and moves and leaf.kind in SUMS else np.nan


def worked_out(laid_out: ReductionLayout, x: np.ndarray, fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """(n,) from whole fields (n, d) on the layout's meshes."""
    return reduced(laid_out, x, lambda tap: (fields[tap.output][:, tap.points].astype(float), None))[0]


def _check_on_runs(leaf: tree.Reduction, study: Study) -> None:
    """Refuse what can be laid out on none of the finest runs."""
    level, refusals = study.levels[max(levels_with(leaf, study), default=-1)], []
    for runs in level.repeats:
        try:
            _layout(leaf, tuple(runs[0].outputs[name].mesh for name in leaf.outputs), study.moves(leaf.output))
            return
        except FinefieldError as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]


def levels_with(leaf: tree.Reduction, study: Study) -> list[int]:
    """Those that have all of its outputs."""
    return sorted(set.intersection(*(set(study.levels_with(name)) for name in leaf.outputs)))


def _check_within_runs(name: str, study: Study, time: float, remedy: str) -> None:
    """Refuse a time after the runs' common end. Cut back to that, it would answer for what was never simulated."""
    if (mesh := study.mesh(name)) is not None and is_transient(mesh) and not study.stretches(name):
        first, last = ends_of(mesh)
        if last + _OVERSHOOT * (last - first) < time < np.inf:
            stop, asked = (shown(each, mesh.units[-1], 6) for each in (last, time))
            raise FinefieldError(f"The runs of '{name}' stop at {stop}, so they cannot tell of {asked}. {remedy}")


def _check_windows(leaf: tree.Reduction, study: Study) -> None:
    for each in (each for each in tree.leaves(leaf, within=True) if isinstance(each, tree.Reduction)):
        curve = each.box and not each.clock and len(own_mesh(study, each.output).axes) == 1
        if (window := each.box[0][1:] if curve else each.span) and window[0] < window[1]:
            _check_within_runs(each.clock or each.output, study, window[1], "Close the window with end.")


def _weights(leaf: tree.Reduction, study: Study) -> np.ndarray:
    _check_windows(leaf, study)
    if leaf.body is not None:
        if any(map(study.levels_with, leaf.outputs)) and not levels_with(leaf, study):
            raise FinefieldError(f"No run has all of {listing(leaf.outputs)}. Reduce each by itself.")
        layout(leaf, study) if on_reference(leaf, study) else _check_on_runs(leaf, study)
        return np.ones(1)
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
        return own.summary(leaf.kind) if leaf.whole else np.nan
    if leaf.kind in SUMMARIES and leaf.whole:
        return own.summary(leaf.kind)
    if any(axis >= len(mesh.space.axes) for axis, _, _ in leaf.box):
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
            return cls._on(text, Quantity.of(left, study, names), second, sign == "<=", names)
        if second is None and first is not None:
            return cls._on(text, Quantity.of(right, study, names), first, sign == ">=", names)
        raise FinefieldError(f"'{text}' compares two numbers. Put an input or a quantity on one side.")

    @classmethod
    def _on(cls, text: str, quantity: Quantity, limit: float, upper: bool, names: parsing.Definitions) -> "Constraint":
        """A level that is never reached meets "not before this time", if the run lasts that long."""
        root, written = quantity.root, quantity.text
        if not upper and isinstance(root, tree.Reduction) and root.kind == "first_time" and root.never is None:
            _check_within_runs(root.clock, quantity.study, limit, f"Lower the limit of '{text}', or run for longer.")
            while (name := written.strip("() `")) in quantity.definitions:
                written = quantity.definitions[name]
            if call := re.search(r"(?is)first_time\s*\(.*", written):
                spare = call[0].count(")") - call[0].count("(")  # of brackets round the whole
                opened = call[0].rsplit(")", 1 + spare)[0].rstrip(", ")
                quantity = Quantity.of(f"{opened}, never=end)", quantity.study, names)
        return cls(text, quantity, limit, upper)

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
