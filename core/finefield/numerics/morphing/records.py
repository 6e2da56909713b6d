"""What a morph takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from finefield.numerics.morphing import simplices


@dataclass(frozen=True, eq=False)
class Shape:
    """One run's mesh."""

    points: np.ndarray  # (m, 1 to 3)
    cells: np.ndarray  # (c, 2 to 4): segments, triangles or tetrahedra, as point numbers
    parts: Mapping[str, np.ndarray] = field(default_factory=dict)  # each named part's point numbers

    @property
    def full(self) -> bool:
        """Whether the cells have as many dimensions as the space, unlike a curve in a plane or a curved surface."""
        return self.cells.shape[1] == self.points.shape[1] + 1

    @cached_property
    def boundary(self) -> np.ndarray:
        """The facets that only one cell has."""
        return simplices.boundary(self.cells)


@dataclass(frozen=True)
class Fault:
    """Why a run has no morph."""

    kind: Literal["topology", "corner", "folded", "misfit"]
    reason: str  # a clause for people, such as "it has 2 holes, not 1"


@dataclass(frozen=True, eq=False)
class Fit:
    """The reference, moved onto one run."""

    points: np.ndarray | None  # (reference nodes, axes); None if there is a fault
    misfit: float  # the widest gap between the two outlines, over the part's diagonal; NaN if none was measured
    fault: Fault | None = None


class Morpher(Protocol):
    """What the morph of one kind of mesh has learned from a study's runs."""

    @property
    def reference(self) -> Shape: ...

    def place(self, shape: Shape, design: np.ndarray) -> np.ndarray | Fault:
        """The reference's nodes on another run, not yet checked."""
