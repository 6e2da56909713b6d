"""The blade's solver as the rest of Finefield calls it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar

import numpy as np

from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.examples.blade import shape
from finefield.examples.blade.elasticity import Body, von_mises
from finefield.examples.record import ExampleSolver
from finefield.study import Mesh
from finefield.study.arrays import freeze

OUTPUTS = {"stress": "MPa", "displacement_x": "mm", "displacement_y": "mm", "displacement_z": "mm"}
INPUTS = {"pressure": "MPa", "suction": "MPa", "thickness": "mm", "twist": "deg", "span": "mm"}
MESHABLE = {"thickness": (3.0, 12.0), "twist": (-20.0, 45.0), "span": (40.0, 200.0)}  # no cell folds in these


def body(design: Mapping[str, float], refinement: int) -> Body:
    """The blade in 20 × refinement³ bricks."""
    return Body(partial(shape.place, design=_meshable(design)), refinement * shape.BRICKS)


def _meshable(design: Mapping[str, float]) -> Mapping[str, float]:
    for name, (low, high) in MESHABLE.items():
        if not low <= design[name] <= high:
            raise FinefieldError(
                f"The blade needs a {name} from {low:g} to {high:g} {INPUTS[name]}, not {exact(design[name])}."
            )
    return design


@cache
def _unit_cube(refinement: int) -> Mesh:
    return Mesh.of(shape.grid(refinement).T, cells=shape.tetrahedra(refinement), axes=("x", "y", "z"), units="mm")


@dataclass(frozen=True)
class Blade(ExampleSolver):
    """The von Mises `stress`, and the three components of `displacement`."""

    ranges: ClassVar = {
        "pressure": (0.25, 0.75),
        "suction": (0.25, 0.75),
        "thickness": (6.0, 11.0),
        "twist": (0.0, 40.0),
        "span": (50.0, 80.0),
    }
    finest = 8  # memory grows as the fifth power of the refinement, and is a few gigabytes here

    refinements: tuple[int, ...] = (1, 3)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.uniform:
            raise FinefieldError("The blade changes shape, so its fields cannot be sampled on one uniform grid.")

    def _run(self, design: dict[str, float], refinement: int) -> dict[str, np.ndarray]:
        blade = body(design, refinement)
        moved = blade.displacement(design["pressure"] * blade.load(0) + design["suction"] * blade.load(1))
        return dict(zip(OUTPUTS, [von_mises(blade.on_grid(blade.stress(moved))), *blade.on_grid(moved)], strict=True))

    def _meshes(self, design: dict[str, float], refinement: int) -> dict[str, Mesh | None]:
        cube = _unit_cube(refinement)  # so that a level's runs hold one array of cells between them
        points = np.ascontiguousarray(shape.place(cube.points.T, _meshable(design)).T)
        return dict.fromkeys(OUTPUTS, replace(cube, points=freeze(points)))
