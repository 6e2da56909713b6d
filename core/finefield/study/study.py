"""The study: every run at every level, with names, units and costs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.stored import stored
from finefield.study import building
from finefield.study.arrays import design_matrix, freeze, listing
from finefield.study.designs import Coverage, match, tolerance
from finefield.study.mesh import Mesh
from finefield.study.parts import Input, Level, Note


@stored("Study")
@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Runs at any number of levels, cheapest first. Every change returns a new study."""

    inputs: tuple[Input, ...]
    levels: tuple[Level, ...]
    units: dict[str, str]  # of each output; "" if not stated
    test: Level | None = None  # fine runs kept for scoring only
    notes: tuple[Note, ...] = ()
    name: str = ""
    origin: str = ""  # the built-in example that the runs came from

    @classmethod
    def from_arrays(
        cls,
        inputs: Sequence[Any],
        fields: Mapping[str, Sequence[Any]],
        points: Mapping[str, Any] | None = None,
        input_names: Sequence[str] | None = None,
        units: Mapping[str, str] | None = None,
        weights: Mapping[str, Any] | None = None,
        costs: Sequence[float] | None = None,
        level_names: Sequence[str] | None = None,
        run_names: Sequence[Sequence[str] | None] | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        notes: Sequence[Note] = (),
        name: str = "",
        origin: str = "",
    ) -> "Study":
        """Build a study from one array per level, cheapest first.

        `inputs` are (runs, inputs) arrays or DataFrames. `fields` are (runs, points), or (runs,) for a scalar.
        `points` are (points, 1 to 3) or a `Mesh`, and `weights` (points,). `units` is keyed by input or output name.
        Failed runs are left out and repeats merged; `notes` names them. Costs default to 1, 10, 100 and so on.
        """
        names = building.input_names(inputs, input_names)
        levels, found = building.levels(inputs, names, fields, points, weights, costs, level_names, run_names)
        units = building.keyed(units, [*names, *fields], "units")
        variables = building.declared(names, units, building.keyed(bounds, names, "bounds"))
        variables, levels, repeats = building.settle(variables, levels)
        outputs = {output: str(units.get(output) or "") for output in fields}
        return cls(variables, levels, outputs, None, (*notes, *found, *repeats), name, origin)

    @classmethod
    def empty(
        cls,
        bounds: Mapping[str, tuple[float, float]],
        costs: Sequence[float],
        units: Mapping[str, str] | None = None,
        level_names: Sequence[str] | None = None,
    ) -> "Study":
        """A study with ranges and costs but no runs yet."""
        none = [np.empty((0, len(bounds)))] * len(costs)
        return cls.from_arrays(none, {}, None, list(bounds), units, costs=costs, level_names=level_names, bounds=bounds)

    def __repr__(self) -> str:
        runs = ", ".join(f"{len(level)} {level.name}" for level in self.levels)
        return f"<Study of {listing(self.outputs)} over {listing(self.input_names)}; runs: {runs}>"

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.units)

    def mesh(self, output: str) -> Mesh | None:
        """The output's mesh at the finest level that has one; None for a scalar."""
        if output not in self.units:
            raise FinefieldError(f"There is no output '{output}'. The study has {listing(self.outputs)}.")
        return next((level.meshes[output] for level in self.levels[::-1] if output in level.meshes), None)

    def is_scalar(self, output: str) -> bool:
        return self.mesh(output) is None

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever anything that an emulator was trained on does. Test runs, costs and notes do not count."""
        digest = hashlib.sha256(repr((self.inputs, sorted(self.units.items()))).encode())
        for level in self.levels:
            arrays = [level.inputs]
            for output in sorted(level.values):
                arrays.append(level.values[output])
                if (mesh := level.meshes[output]) is not None:
                    digest.update(repr((mesh.axes, mesh.units)).encode())
                    arrays += [a for a in (mesh.points, mesh.given_weights, mesh.cells) if a is not None]
            for array in arrays:
                digest.update(repr(array.shape).encode())
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:24]

    def designs(self, x: Any) -> np.ndarray:
        """(designs, inputs), from an array, a DataFrame or a dict."""
        matrix = design_matrix(x, self.input_names, "The designs")
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise FinefieldError(f"Design {row + 1} has no value for '{self.input_names[column]}'. Fill it in.")
        return matrix

    def to_unit(self, x: Any) -> np.ndarray:
        """Designs scaled so that each input's range is 0 to 1."""
        low, span = building.frame(self.inputs)
        return (self.designs(x) - low) / span

    def from_unit(self, u: np.ndarray) -> np.ndarray:
        low, high = np.array([(variable.low, variable.high) for variable in self.inputs]).T
        return low * (1 - u) + high * u

    @cached_property
    def _all_runs(self) -> np.ndarray:
        return np.vstack([level.inputs for level in self.levels])

    @property
    def run_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest value of each input over the training runs; the declared range if there are none."""
        runs = self._all_runs if len(self._all_runs) else self.from_unit(np.array([[0.0], [1.0]]))
        return runs.min(axis=0), runs.max(axis=0)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self._all_runs)

    def outside(self, x: Any) -> np.ndarray:
        """Whether a prediction at each design would be an extrapolation."""
        x = self.designs(x)
        return self.coverage.outside(x) if len(self._all_runs) else np.ones(len(x), dtype=bool)

    def match(self, x: Any, level: int) -> np.ndarray:
        """The run of `level` at each design, allowing for rounded labels; -1 where there is none."""
        slack = tolerance(*self.from_unit(np.array([[0.0], [1.0]])))
        return match(self.designs(x), self._level(level).inputs, slack)

    def with_runs(
        self,
        level: int,
        inputs: Any,
        fields: Mapping[str, Any],
        points: Mapping[str, Any] | None = None,
        run_names: Sequence[str] | None = None,
    ) -> "Study":
        """Add runs to a level. `points` is needed only for its first runs."""
        outputs = self.units or dict.fromkeys(fields, "")
        joined, found = building.extend(
            self._level(level), self.input_names, outputs, inputs, fields, points, run_names
        )
        variables, levels, repeats = building.settle(self.inputs, self._replacing(level, joined))
        return replace(self, inputs=variables, levels=levels, units=outputs, notes=(*self.notes, *found, *repeats))

    def with_failures(self, level: int, inputs: Any) -> "Study":
        """Record designs that gave no result, so that they are not proposed again."""
        old = self._level(level)
        failed = freeze(np.vstack([old.failed, self.designs(inputs)]))
        return replace(self, levels=self._replacing(level, replace(old, failed=failed)))

    def with_level(self, cost: float, name: str | None = None) -> "Study":
        """Add a finer level, with no runs yet. Test runs join the level that they were made on."""
        if self.test is not None:
            joined = self.with_runs(-1, self.test.inputs, self.test.values, run_names=self.test.runs)
            note = Note("moved", f"The {len(self.test)} test runs are now runs of level '{self.levels[-1].name}'.")
            return replace(joined, test=None, notes=(*joined.notes, note)).with_level(cost, name)
        none = freeze(np.empty((0, len(self.inputs))))
        level = Level(name or f"level {len(self.levels)}", building.cost(cost), none, {}, {}, (), none)
        return replace(self, levels=(*self.levels, level))

    def with_test(self, inputs: Any, fields: Mapping[str, Any], run_names: Sequence[str] | None = None) -> "Study":
        """Set the test runs, which are on the finest level's meshes and are never trained on."""
        test, found = building.test_runs(self.levels[-1], self.input_names, self.units, inputs, fields, run_names)
        if (seen := self.match(test.inputs, -1) >= 0).any():
            names = listing([run for run, used in zip(test.runs, seen, strict=True) if used])
            found.append(Note("repeated", f"The test runs {names} are also training runs, and are not scored."))
        test = test.take(~seen)
        return replace(self, test=test if len(test) else None, notes=(*self.notes, *found))

    def subset(self, runs: Sequence[Any] | None = None, outputs: Sequence[str] | None = None) -> "Study":
        """Some of the runs (their numbers at each level; None for all) and outputs, with the same input ranges."""
        for output in outputs or ():
            self.mesh(output)
        kept = {output: self.units[output] for output in outputs or self.outputs}

        def narrow(level: Level, rows: Any = None) -> Level:
            held = [output for output in kept if output in level.values]
            level = replace(level, values={o: level.values[o] for o in held}, meshes={o: level.meshes[o] for o in held})
            return level if rows is None else level.take(rows)

        levels = tuple(map(narrow, self.levels, runs or [None] * len(self.levels)))
        return replace(self, levels=levels, units=kept, test=None if self.test is None else narrow(self.test))

    def _level(self, level: int) -> Level:
        if not -len(self.levels) <= level < len(self.levels):
            raise FinefieldError(
                f"There is no level {level}. Levels run from 0, the cheapest, to {len(self.levels) - 1}."
            )
        return self.levels[level]

    def _replacing(self, index: int, level: Level) -> tuple[Level, ...]:
        levels = list(self.levels)
        levels[index] = level
        return tuple(levels)
