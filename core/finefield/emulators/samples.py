"""What one model is trained on, with runs and points in an order that depends on neither files nor arrival."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from finefield.numerics.likelihood import KnownNoise
from finefield.study import InputSpace, Mesh, Study


def filled(values: np.ndarray) -> np.ndarray:
    """(rows,): whether each has any value. A run whose morph failed has none."""
    return np.array([not (np.isnan(row[0]) and np.isnan(row).all()) for row in values], dtype=bool)


@dataclass(frozen=True, eq=False)
class Sample:
    """One level's runs of one name. `runs` and `points` are their places in the order given."""

    inputs: np.ndarray
    values: dict[str, np.ndarray] = field(default_factory=dict)
    meshes: dict[str, Mesh | None] = field(default_factory=dict)
    runs: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    points: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))

    def __len__(self) -> int:
        return len(self.inputs)


@dataclass(frozen=True, eq=False)
class Samples:
    """A sample for each of a study's levels; an empty one for a level that is not used."""

    space: InputSpace
    levels: tuple[Sample, ...]
    noises: Mapping[int, KnownNoise] = field(default_factory=dict)  # at each point, of the levels where it is known

    @classmethod
    def of(cls, study: Study, name: str, given: Mapping[int, tuple[np.ndarray, Mesh | None]]) -> "Samples":
        """`given` has the values (rows, points) and the mesh of some levels. A row with no value is left out."""
        levels = [Sample(level.inputs[:0]) for level in study.levels]
        for index, (values, mesh) in given.items():
            inputs = study.levels[index].inputs
            runs, points = (
                np.lexsort(study.space.indicators(inputs).T[::-1]),
                np.arange(1) if mesh is None else mesh.order,
            )
            runs = runs[filled(values)[runs]]
            ordered = np.empty((len(runs), values.shape[1]), values.dtype)
            for row, run in zip(ordered, runs, strict=True):
                row[:] = values[run] if mesh is None or mesh.sorted is mesh else values[run][points]
            levels[index] = Sample(inputs[runs], {name: ordered}, {name: mesh and mesh.sorted}, runs, points)
        return cls(study.space, tuple(levels))

    def noisy(self, study: Study, output: str) -> "Samples":
        """With what the study knows of the noise of the output that these are."""
        known = ((index, level, study.noise(output, index)) for index, level in enumerate(self.levels) if len(level))
        noises = {index: KnownNoise(own.variances[level.runs], own.dof) for index, level, own in known if own}
        return replace(self, noises=noises)

    def to_unit(self, x: np.ndarray) -> np.ndarray:
        return self.space.to_unit(x)

    def match(self, x: np.ndarray, level: int) -> np.ndarray:
        return self.space.match(x, self.levels[level].inputs)
