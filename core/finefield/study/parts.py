"""The records that a study is made of."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from finefield.stored import stored
from finefield.study.arrays import freeze
from finefield.study.mesh import Mesh


@stored("Input")
@dataclass(frozen=True)
class Input:
    """A design variable. Its range is the declared one, widened to hold the runs."""

    name: str
    unit: str
    low: float
    high: float

    @property
    def fixed(self) -> bool:
        return self.high - self.low <= 1e-12 * max(abs(self.low), abs(self.high))


@stored("Note")
@dataclass(frozen=True)
class Note:
    """Something found in the runs, and what was done about it."""

    kind: str
    text: str


@stored("Level")
@dataclass(frozen=True, eq=False)
class Level:
    """The runs made on one mesh."""

    name: str
    cost: float
    inputs: np.ndarray  # (runs, inputs), in the user's units
    values: dict[str, np.ndarray]  # (runs, points); one point for a scalar
    meshes: dict[str, Mesh | None]  # None for a scalar
    runs: tuple[str, ...]
    failed: np.ndarray  # (designs, inputs) that gave no result

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Any) -> "Level":
        """Only the runs with these numbers."""
        rows = np.arange(len(self))[rows] if np.size(rows) else np.empty(0, dtype=int)
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return replace(
            self,
            inputs=freeze(self.inputs[rows]),
            values={name: freeze(values[rows]) for name, values in self.values.items()},
            runs=tuple(self.runs[row] for row in rows),
        )
