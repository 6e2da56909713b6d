"""The fuel-cell solver as the rest of Finefield calls it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.examples.record import ExampleSolver
from finefield.examples.sofc import outputs
from finefield.examples.sofc.materials import MATERIALS
from finefield.examples.sofc.newton import CellSolution, converge
from finefield.study import Mesh

WIDE_RANGES = {"porosity": (0.2, 0.9), "voltage": (0.1, 0.95), "temperature": (800.0, 1500.0), "pressure": (0.5, 3.0)}


def solve(design: Mapping[str, float], refinement: int, materials: str = "paper") -> CellSolution:
    """The whole state of the cell on 360 × refinement³ cells. A failed solve raises FinefieldError."""
    if materials not in MATERIALS:
        raise FinefieldError(f"The fuel cell has no materials '{materials}'. Choose from {', '.join(MATERIALS)}.")
    if not (0 < design["porosity"] <= 1 and design["temperature"] > 0 and design["pressure"] > 0):
        raise FinefieldError("The fuel cell needs a porosity above 0 and up to 1, and positive kelvin and atmospheres.")
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return converge(MATERIALS[materials](design), refinement)
    except (ArithmeticError, RuntimeError, np.linalg.LinAlgError) as error:
        where = ", ".join(f"{name} = {exact(design[name])}" for name in WIDE_RANGES)
        tested = ", ".join(f"{name} {low:g} to {high:g}" for name, (low, high) in WIDE_RANGES.items())
        raise FinefieldError(f"The fuel-cell solve failed at {where} ({error}). It is tested for {tested}.") from error


@dataclass(frozen=True)
class FuelCell(ExampleSolver):
    """The cell with the "paper" or the "thermal" materials."""

    ranges: ClassVar = {
        "porosity": (0.4, 0.85),
        "voltage": (0.3, 0.95),
        "temperature": (973.0, 1273.0),
        "pressure": (0.5, 2.5),
    }
    finest = 12  # memory grows faster than the cube of the refinement, and is several gigabytes here

    materials: str = "paper"

    def _run(self, design: dict[str, float], refinement: int) -> dict[str, np.ndarray]:
        fields = outputs.nodal(solve(design, refinement, self.materials))
        return {name: outputs.sample(name, field[None], refinement, self.uniform)[0] for name, field in fields.items()}

    def _meshes(self, design: dict[str, float], refinement: int) -> dict[str, Mesh | None]:
        return {name: outputs.output_mesh(name, refinement, self.uniform) for name in outputs.UNITS}
