"""What a built-in example offers, in terms that assume nothing about its physics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from finefield.errors import FinefieldError
from finefield.study import Mesh, Study
from finefield.study.arrays import design_matrix


@dataclass(frozen=True)
class ExampleSolver(ABC):
    """A picklable solver with a mesh for each level: call it as `simulate(design, level)`."""

    ranges: ClassVar[dict[str, tuple[float, float]]]  # of each input, as in the example's study
    finest: ClassVar[int]  # the largest refinement on offer

    refinements: tuple[int, ...] = (1, 4)  # each level's mesh has this many times the coarsest's cells along each axis
    uniform: bool = False

    def __post_init__(self) -> None:
        if not self.refinements or not all(r in range(1, self.finest + 1) for r in self.refinements):
            raise FinefieldError(f"Refinements must be whole numbers from 1 to {self.finest}, not {self.refinements}.")

    def __call__(self, design: Mapping[str, float], level: int) -> dict[str, np.ndarray]:
        """Every output, on `meshes(level, design)`. A failed solve raises FinefieldError."""
        return self._run(self._design(design), self._refinement(level))

    def meshes(self, level: int, design: Mapping[str, float] | None = None) -> dict[str, Mesh | None]:
        """Where each output lies at a level; None for a scalar. A shape that changes is by default the middle one."""
        middle = {name: (low + high) / 2 for name, (low, high) in self.ranges.items()}
        return self._meshes(middle if design is None else self._design(design), self._refinement(level))

    def misplaced(self, study: Study, level: int) -> list[str]:
        """The outputs of a study's level that this solver does not give, or gives on another mesh than the runs'."""
        if not len(runs := study.levels[level]):
            return []
        first = dict(zip(study.input_names, runs.inputs[0], strict=True))
        design = {name: first[name if name in first else study.former[name]] for name in self.ranges}
        meshes = {study.former.get(name, name): mesh for name, mesh in self.meshes(level, design).items()}

        def same(output: str) -> bool:
            own, other = runs.field(output, 0).mesh, meshes[output]
            return own is other if own is None or other is None else own.same_as(other)

        return [output for output in runs.outputs if output not in meshes or not same(output)]

    def refined(self, *refinements: int) -> Self:
        """The same solver with these meshes as its levels."""
        return replace(self, refinements=refinements)

    def sampled(self) -> Self:
        """The same solver with every level's fields on the same uniform grids."""
        return replace(self, uniform=True)

    def _design(self, design: Mapping[str, float]) -> dict[str, float]:
        rows = design_matrix(design, list(self.ranges), "The design")
        if len(rows) != 1 or not np.isfinite(rows).all():
            raise FinefieldError(f"A design needs one finite number for each of {', '.join(self.ranges)}.")
        return dict(zip(self.ranges, rows[0].tolist(), strict=True))

    def _refinement(self, level: int) -> int:
        count = len(self.refinements)
        if level not in range(-count, count):
            raise FinefieldError(f"The simulator has no level {level}. Its levels run from 0 to {count - 1}.")
        return int(self.refinements[level])

    @abstractmethod
    def _run(self, design: dict[str, float], refinement: int) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def _meshes(self, design: dict[str, float], refinement: int) -> dict[str, Mesh | None]: ...


@dataclass(frozen=True)
class Preset:
    """An optimisation problem, ready for `optimize(emulator, **preset.arguments)`."""

    title: str
    maximize: tuple[str, ...] = ()
    minimize: tuple[str, ...] = ()
    subject_to: tuple[str, ...] = ()
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    confidence: float = 0.95
    quantities: dict[str, str] = field(default_factory=dict)

    @property
    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "title"}


@dataclass(frozen=True)
class Example:
    """A study with the solver behind it. The study's `origin` is the example's name."""

    name: str
    title: str
    description: str
    study: Callable[[], Study]
    simulate: ExampleSolver
    presets: tuple[Preset, ...]
    every_run: Callable[[], Study] | None = None  # every design at every level, row for row, with no test runs
    invitation: str = ""  # a button on the first page, which opens it on Explore
    curves: dict[tuple[str, str], str] = field(default_factory=dict)  # the usual title of a quantity against an input
