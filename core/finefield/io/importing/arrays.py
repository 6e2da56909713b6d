"""Bare arrays: designs, values and coordinates, which belong together only by their shapes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.importing import words
from finefield.io.importing.files import Group
from finefield.io.importing.labels import has_results
from finefield.io.importing.names import Names
from finefield.io.importing.recipe import TEST, FileChoices, Use
from finefield.io.importing.solutions import Sampling, Solution, Values
from finefield.io.importing.variables import axes_of, input_matrix, input_names
from finefield.limits import MAX_INPUTS, MAX_RUNS
from finefield.study import Study


class Arrays:
    """The arrays among the files, in the study's names and units."""

    def __init__(
        self, parts: Mapping[Group, FileChoices], names: Names, levels: Mapping[str, str], study: Study | None
    ) -> None:
        self._parts, self._names, self._levels, self._study = parts, names, levels, study
        self._samplings: dict[tuple[str, str, int], Sampling | None] = {}
        self.used: set[Group] = set()

    def _of(self, *uses: Use) -> list[tuple[Group, str]]:
        """The groups with these uses, each with its level."""
        labels = [(group, part.level or "") for group, part in self._parts.items() if part.use in uses]
        return [(group, self._levels.get(label, label)) for group, label in labels]

    def _numbers(self, group: Group, what: str) -> np.ndarray:
        return self._names.convert("axis", what, group.first.matrix, "", group.label)

    def designs(self) -> list[Solution]:
        """A solution, with no outputs, for each row of each array of inputs."""
        rows = []
        for group, level in self._of("inputs", "inputs, first rows"):
            matrix = input_matrix(group, self._parts)
            if matrix.shape[1] > MAX_INPUTS or len(matrix) > MAX_RUNS * (len(self._levels) + 1):
                raise FinefieldError(
                    f"{group.label} has {len(matrix):,} rows and {matrix.shape[1]:,} columns, but a study may have "
                    f"{MAX_RUNS:,} runs a level and {MAX_INPUTS} inputs. Does it hold values rather than inputs?"
                )
            found = input_names(self._parts, matrix.shape[1], self._study)
            columns = {
                self._names.name("input", name): self._names.convert("input", name, values, "", group.label)
                for name, values in zip(found, matrix.T, strict=True)
            }
            for row in range(len(matrix)):
                inputs = {name: float(values[row]) for name, values in columns.items()}
                rows.append(Solution(group.label, f"run {row + 1}", level, inputs, row=row))
        return rows

    @property
    def longer_lists(self) -> set[str]:
        """The arrays of inputs whose first rows serve an array of fewer runs."""
        return {group.label for group, _ in self._of("inputs, first rows")}

    def results(self, designs: Sequence[Solution]) -> list[Solution]:
        """A solution, with no inputs, for each run in each array of values."""
        results, counts = [], {}
        for group, level in self._of("values"):
            counts[group] = set(Counter(e.source for e in designs if e.level in (level, "") or not level).values())
        # A square array could be read either way, and is then read like the others.
        turned = any(len(g.first.matrix) not in own and g.first.matrix.shape[-1] in own for g, own in counts.items())
        for group, level in self._of("values"):
            found = self._parts[group].output or "output"
            name = self._names.name("output", found)
            array = self._names.convert("output", found, group.first.matrix, group.first.unit, group.label)
            array = _runs_first(array, counts[group], turned, group.label)
            flat = array.reshape(len(array), -1)
            sampling = self.locate(level, name, flat.shape[1], array.shape[1:]) if flat.shape[1] > 1 else None
            for row, values in enumerate(flat):
                results.append(Solution(group.label, "", level, outputs={name: Values(values, sampling)}, row=row))
        return results

    def locate(self, level: str, output: str, size: int, shape: tuple[int, ...] = ()) -> Sampling | None:
        """The coordinates and weights given for a field of this size, if any."""
        if (level, output, size) not in self._samplings:
            sampling = self._coordinates(level, output, size, shape)
            for group in self._meant("weights", level, output):
                if group.first.matrix.size == size:
                    self.used.add(group)
                    counted = Sampling(np.arange(1.0, size + 1)[:, None], ("point",), ("",))
                    sampling = replace(sampling or counted, weights=self._numbers(group, "weights").ravel())
                    break
            self._samplings[level, output, size] = sampling
        return self._samplings[level, output, size]

    def _meant(self, use: Use, level: str, output: str) -> list[Group]:
        """The arrays that may be meant for an output at a level, those that name either first."""
        outputs = {self._names.name("output", p.output or "") for p in self._parts.values() if has_results(p)}
        finest = ["", *self._levels.values()][-1]
        ranked: list[tuple[bool, bool, int, Group]] = []
        for group, own in self._of(use):
            target = self._names.name("output", self._parts[group].output or "")
            if (own in (level, "") or (level, own) == (TEST, finest)) and (target == output or target not in outputs):
                ranked.append((target != output, own != level, len(ranked), group))
        return [group for *_, group in sorted(ranked)]

    def _coordinates(self, level: str, output: str, size: int, shape: tuple[int, ...]) -> Sampling | None:
        whole: dict[str, np.ndarray] = {}
        edges: dict[str, np.ndarray] = {}
        listed: list[Group] = []  # rows of points, which can only be those of each step
        for group in self._meant("coordinates", level, output):
            matrix, axes = self._numbers(group, "coordinates"), axes_of(group)
            if matrix.ndim > 2 or (matrix.ndim == 2 and min(matrix.shape) > 3) or not np.isfinite(matrix).all():
                raise FinefieldError(f"{group.label}: coordinates need 1 to 3 numbers for every point. Correct them.")
            upright = len(matrix) == size or matrix.shape[-1] == len(axes)
            matrix = matrix.reshape(-1, 1) if len(axes) == 1 else matrix if upright else matrix.T
            found = {
                self._names.name("axis", axis): self._names.convert("axis", axis, values, unit, group.label)
                for (axis, unit), values in zip(axes, matrix.T, strict=False)
            }
            into = whole if len(matrix) == size else edges if len(matrix) in shape else None
            if into is edges and len(axes) > 1:
                listed.append(group)
            if into is not None and not found.keys() & into.keys():
                into |= found
                self.used.add(group)
        time = next((axis for axis in edges if words.named_role(axis) == "time" and not whole and shape[1:]), "")
        if time and len(shape) == 2 and len(edges) > 2:
            whole = _at_each_step(edges, time, shape)
        elif listed:
            self.used -= set(listed)
        elif not whole and len(shape) > 1 and len(shape) <= 3 + bool(time):
            whole = _grid(edges, shape, time)
        if not whole:
            return None
        units = tuple(self._names.unit("axis", axis) for axis in whole)
        return Sampling(
            np.column_stack(list(whole.values())).astype(float), tuple(whole), units, time=time * (time in whole)
        )

    def check_all_used(self) -> None:
        for group, _ in self._of("coordinates", "weights"):
            if group not in self.used:
                sizes = ", ".join(f"{size:,}" for size in sorted({size for *_, size in self._samplings})) or "none"
                raise FinefieldError(
                    f"{group.label} has {max(group.first.matrix.shape):,} points, which fits no field at its level "
                    f"(points a run: {sizes}). Correct its level, or mark it as ignored."
                )

    def ranges(self, inputs: Sequence[str]) -> dict[str, tuple[float, float]] | None:
        for group, _ in self._of("input ranges"):
            ends = np.atleast_2d(self._numbers(group, "input ranges"))
            ends = ends if ends.shape == (len(inputs), 2) else ends.T
            if ends.shape != (len(inputs), 2):
                raise FinefieldError(f"{group.label} should have a low and a high value for {len(inputs)} inputs.")
            return {name: (low, high) for name, (low, high) in zip(inputs, ends, strict=True)}
        return None

    def selections(self) -> dict[str, tuple[str, np.ndarray]]:
        """For each level with a list of run numbers, its source and its rows from 0. Of several lists, the first."""
        lists = {level: (group, self._numbers(group, "run numbers")) for group, level in self._of("run numbers")}
        start = int(all(group.first.format == "matlab" and rows.min() > 0 for group, rows in lists.values()))
        return {level: (g.label, np.atleast_2d(rows)[0].ravel() - start) for level, (g, rows) in lists.items()}


def _runs_first(array: np.ndarray, counts: set[int], turned: bool, label: str) -> np.ndarray:
    """Turn an array whose runs are along its last axis, or which is a single run."""
    if (turned or len(array) not in counts) and array.shape[-1] in counts:
        return np.moveaxis(array, -1, 0)
    if len(array) not in counts and 1 in counts:
        return array[None]
    if len(array) > MAX_RUNS and len(array) not in counts:
        raise FinefieldError(f"{label} has {len(array):,} rows, and no inputs for as many runs. Say what it holds.")
    return array


def _at_each_step(edges: Mapping[str, np.ndarray], time: str, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """The points of an array of steps by points, or of points by steps."""
    steps, places = len(edges[time]), {name: values for name, values in edges.items() if name != time}
    if {len(values) for values in places.values()} != {shape[0] * shape[1] // steps}:
        raise FinefieldError(f"The coordinates and '{time}' do not fit an array of {shape[0]} by {shape[1]} a run.")
    first = shape[0] == steps
    columns = {name: values[None] if first else values[:, None] for name, values in places.items()}
    columns[time] = edges[time][:, None] if first else edges[time][None]
    return {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}


def _grid(edges: Mapping[str, np.ndarray], shape: tuple[int, ...], time: str) -> dict[str, np.ndarray]:
    """The points of an array with an axis for each coordinate. Axes that have no vector are counted off."""
    spare, axes = dict(sorted(edges.items(), key=lambda edge: (edge[0] != time, edge[0]))), {}
    for counter, length in zip("ijkl", shape, strict=False):
        name = next((name for name, values in spare.items() if len(values) == length), counter)
        axes[name] = spare.pop(name, np.arange(1.0, length + 1))
    return dict(zip(axes, (each.ravel() for each in np.meshgrid(*axes.values(), indexing="ij")), strict=True))
