"""A level as it is trained on: its runs in use, one row for each design, aligned when asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from finefield.errors import FinefieldError
from finefield.study.alignment import Alignment, same_points
from finefield.study.arrays import freeze
from finefield.study.mesh import Mesh
from finefield.study.record import SUMMARIES, Field, Run
from finefield.study.timing import aligned, steps_of

T = TypeVar("T")


def summary_names(output: str) -> dict[str, str]:
    """The kind of each number that stands for a field whose region moves, by its name."""
    return {f"{kind}({output})": kind for kind in SUMMARIES}


class _Lazy(Mapping[str, T]):
    def __init__(self, names: Callable[[], Sequence[str]], known: Callable[[str], bool], get: Callable[[str], T]):
        self._names, self._known, self._get = names, known, get

    def __getitem__(self, name: str) -> T:
        if not self._known(name):
            raise KeyError(name)
        return self._get(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._known(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())


@dataclass(frozen=True, eq=False, repr=False)
class Level:
    """Derived from a study's runs. A design that was run several times is one row, with the median of its repeats."""

    name: str
    cost: float
    inputs: np.ndarray  # (rows, inputs), in the user's units
    repeats: tuple[tuple[Run, ...], ...]  # each row's runs, masked where they have no value
    failed: np.ndarray  # (designs, inputs) that gave no usable result
    references: Mapping[str, Mesh] = field(default_factory=dict)  # by output, where already chosen
    onto: "Level | None" = None  # the level whose meshes these runs are put on
    alone: "Level | None" = None  # the same runs, aligned with no regard to the other levels
    aligner: Callable[[str], Alignment] | None = None  # and with regard to them

    def __len__(self) -> int:
        return len(self.inputs)

    def __repr__(self) -> str:
        return f"<Level '{self.name}' of {len(self)} runs>"

    @cached_property
    def runs(self) -> tuple[str, ...]:
        """Each row's name."""
        return tuple(runs[0].name for runs in self.repeats)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs that this level has. Each of its runs has them all."""
        return tuple(self.repeats[0][0].outputs) if self.repeats else ()

    def field(self, name: str, row: int) -> Field:
        """A row's output as the solver wrote it, or one of that output's summaries; of repeats, the first's."""
        if name in self.outputs:
            return self.repeats[row][0].outputs[name]
        return Field(self.values[name][row])

    def alignment(self, output: str) -> Alignment:
        if self.onto is not None and output in self.onto.outputs:
            return self.onto.alignment(output)
        known = vars(self).setdefault("_alignments", {})
        if output not in known and self.aligner is not None:
            known[output] = self.aligner(output)
        elif output not in known and self._alike and output not in self.references:
            known[output] = aligned([self.field(output, 0)])
        elif output not in known:
            known[output] = aligned(self.fields(output), self.references.get(output), partial(self.beside, output))
        return known[output]

    def fields(self, output: str) -> list[Field]:
        """Every run's, repeats included, by design."""
        rows = np.lexsort(self.inputs.T[::-1])
        return [each for row in rows for each in _ordered([run.outputs[output] for run in self.repeats[row]])]

    def beside(self, output: str) -> list[list[Field]]:
        """The same, for each output that has this one's steps in every run."""

        def steps(name: str) -> list[str]:
            return [steps_of(mesh).digest if (mesh := run.outputs[name].mesh) else "" for run in runs]

        rows = np.lexsort(self.inputs.T[::-1])
        runs = [run for row in rows for run in sorted(self.repeats[row], key=lambda run: run.digest)]
        return [[run.outputs[name] for run in runs] for name in self.outputs if steps(name) == steps(output)]

    def placed(self, name: str) -> np.ndarray:
        """(rows,): whether each is on the reference. One whose morph failed is not, and its values are NaN."""
        if name not in self.outputs or not self.alignment(name).moves:
            return np.ones(len(self), dtype=bool)
        return np.array([bool(self._nodes(name, row)) for row in range(len(self))], dtype=bool)

    def nodes(self, output: str) -> np.ndarray:
        """(rows, points, axes): where the nodes of space stand in each run; NaN in one that is not `placed`."""
        mesh = self.meshes[output]
        nodes = np.full((len(self), *((1, 0) if mesh is None else mesh.space.points.shape)), np.nan)
        for row in range(len(self)):
            if own := self._nodes(output, row):
                nodes[row] = np.median(own, axis=0) if own[1:] else own[0]
        return nodes

    def _nodes(self, output: str, row: int) -> list[np.ndarray]:
        found = (self.alignment(output).nodes(run.outputs[output], run.design) for run in self.repeats[row])
        return [each for each in found if each is not None]

    @property
    def meshes(self) -> Mapping[str, Mesh | None]:
        """Each output's reference mesh; None for a scalar."""
        return _Lazy(lambda: self.outputs, self._has, lambda o: self.alignment(o).mesh if o in self.outputs else None)

    @property
    def values(self) -> Mapping[str, np.ndarray]:
        """Each output (rows, points) on its reference mesh; one point for a scalar, or for a name such as `max(T)`."""
        return _Lazy(lambda: [o for o in self.outputs if self.alignment(o).kind != "moving"], self._has, self._values)

    def on_one_mesh(self, output: str) -> bool:
        """Whether the runs share their points. Those that do not are not aligned to find out."""
        fields = [] if self._alike else [run.outputs[output] for runs in self.repeats for run in runs]
        return same_points(fields) and (self.alone or self).alignment(output).kind == "shared"

    def rows(self, output: str, start: int = 0) -> list[np.ndarray]:
        """The rows of `values[output]` from `start`, each the run's own array if it can be."""
        return [self._row(output, runs) for runs in self.repeats[start:]]

    def measure(self, reading: Callable[[Run], float]) -> np.ndarray:
        """(rows,): a number read from each run as it was written."""
        return np.array(
            [np.median(list(map(reading, runs))) if runs[1:] else reading(runs[0]) for runs in self.repeats]
        )

    def take(self, rows: Any) -> "Level":
        """Only these rows, on the same meshes."""
        rows = np.arange(len(self))[rows] if np.size(rows) else np.empty(0, dtype=int)
        if np.array_equal(rows, np.arange(len(self))):
            return self
        inputs, repeats = freeze(self.inputs[rows]), tuple(self.repeats[row] for row in rows)
        return replace(self, inputs=inputs, repeats=repeats, onto=self, alone=None, aligner=None)

    @cached_property
    def _alike(self) -> bool:
        return len({run.layout for runs in self.repeats for run in runs}) == 1

    @cached_property
    def _summaries(self) -> dict[str, tuple[str, str]]:
        return {name: (kind, output) for output in self.outputs for name, kind in summary_names(output).items()}

    def _has(self, name: str) -> bool:
        return name in self.outputs or name in self._summaries

    def _values(self, name: str) -> np.ndarray:
        known = vars(self).setdefault("_matrices", {})
        if name not in known and name in self.outputs:
            known[name] = _matrix(self.rows(name))
        elif name not in known:
            kind, output = self._summaries[name]
            known[name] = freeze(self.measure(lambda run: run.outputs[output].summary(kind))[:, None])
        return known[name]

    def _row(self, output: str, runs: Sequence[Run]) -> np.ndarray:
        alignment = self.alignment(output)
        rows = [row for run in runs if (row := alignment.sample(run.outputs[output], run.design)) is not None]
        if alignment.kind in ("deformed", "morphed") and alignment.mesh is not None:
            rows = rows or [np.full(len(alignment.mesh), np.nan, runs[0].outputs[output].values.dtype)]
        elif len(rows) < len(runs):
            raise FinefieldError(
                f"'{output}' of '{runs[0].name}' cannot be put on one mesh with the other runs: "
                f"{alignment.why or 'their points differ'}. Its max, min, mean, integral and volume can be used."
            )
        return np.median(rows, axis=0) if rows[1:] else rows[0]


def _ordered(fields: list[Field]) -> list[Field]:
    return sorted(fields, key=lambda each: (each.ends, each.digest)) if fields[1:] else fields


def _matrix(rows: list[np.ndarray]) -> np.ndarray:
    """The rows as one array: the array that they came in, if they are all of it."""
    whole = rows[0].base
    if isinstance(whole, np.ndarray) and whole.shape == (len(rows), len(rows[0])) and not whole.flags.writeable:
        pairs = zip(rows, whole, strict=True)
        if all(row.__array_interface__ == own.__array_interface__ for row, own in pairs):
            return whole
    return freeze(np.stack(rows))
