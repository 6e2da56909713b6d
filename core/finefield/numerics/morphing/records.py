"""What a morph takes and gives."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from finefield.numerics.morphing import simplices


@dataclass(frozen=True, eq=False)
class Shape:
    """One run's mesh."""

    points: np.ndarray  # (m, 1 to 3)
    cells: np.ndarray  # (c, 2 to 4): segments, triangles or tetrahedra, as point numbers
    parts: Mapping[str, np.ndarray] = field(default_factory=dict)  # each named part's point numbers
    # Of a reference: the nodes that keep to a feature of the outline, such as a corner. `StudyMorph.onto` needs them.
    landmarks: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.intp))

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
class RunMorph:
    """The reference, moved onto one run."""

    points: np.ndarray | None  # (reference nodes, axes); None if there is a fault
    misfit: float  # the widest gap between the two outlines, over the part's diagonal; NaN if none was measured
    fault: Fault | None = None


# A kind's pass over a study: it yields the share that is done, and returns the reference with its nodes on each run.
Learning = Generator[float, None, tuple[Shape, Sequence[np.ndarray | Fault]]]
