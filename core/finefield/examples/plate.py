"""A small example with a series solution: a heater on a thin aluminium plate.

The plate obeys -k t ∇²T + h (T - T₀) = q. Its left edge is held at the air's temperature T₀, and the other edges are
insulated. A coarse run keeps fewer terms of the series, and reports them on fewer points.
"""

from functools import cache
from typing import ClassVar

import numpy as np

from finefield.errors import FinefieldError
from finefield.examples.plans import run_names, sobol_designs, split
from finefield.examples.record import Example, ExampleSolver, Preset
from finefield.study import Mesh, Study

LENGTH, WIDTH = 0.1, 0.05  # m
CONDUCTANCE = 0.2  # W/K: conductivity times thickness
HEATER_SPREAD, HEATER_Y = 0.008, 0.02  # m: the standard deviation and the place of a Gaussian source
AIR = 300.0  # K
UNITS = {"power": "W", "cooling": "W/m²K", "position": "mm", "temperature": "K", "heat_loss": "W"}


class Plate(ExampleSolver):
    """The plate's `temperature`, and its `heat_loss` to the air."""

    ranges: ClassVar = {"power": (5.0, 25.0), "cooling": (20.0, 200.0), "position": (25.0, 75.0)}
    finest = 32

    def _axes(self, refinement: int) -> tuple[np.ndarray, np.ndarray]:
        along, across = (100, 50) if self.uniform else (10 * refinement + 1, 5 * refinement + 1)
        return np.linspace(0, LENGTH, along), np.linspace(0, WIDTH, across)

    def _run(self, design: dict[str, float], refinement: int) -> dict[str, np.ndarray]:
        if design["cooling"] < 0 or not 0 <= design["position"] <= 1e3 * LENGTH:
            raise FinefieldError("The plate needs cooling of at least 0 W/m²K, and a position from 0 to 100 mm.")
        kx, ky = np.pi * (np.arange(4 * refinement) + 0.5) / LENGTH, np.pi * np.arange(2 * refinement) / WIDTH
        squared = np.add.outer(kx**2, ky**2)
        shape = np.outer(2 * np.sin(kx * design["position"] / 1e3), np.where(ky > 0, 2, 1) * np.cos(ky * HEATER_Y))
        source = design["power"] / (LENGTH * WIDTH) * shape * np.exp(-squared * HEATER_SPREAD**2 / 2)
        rise = source / (CONDUCTANCE * squared + design["cooling"])
        x, y = self._axes(refinement)
        return {
            "temperature": AIR + (np.sin(np.outer(x, kx)) @ rise @ np.cos(np.outer(ky, y))).ravel(),
            "heat_loss": design["cooling"] * WIDTH * (rise[:, 0] / kx).sum(),
        }

    def _meshes(self, design: dict[str, float], refinement: int) -> dict[str, Mesh | None]:
        points = np.stack(np.meshgrid(*self._axes(refinement), indexing="ij"), axis=-1).reshape(-1, 2)
        return {"temperature": Mesh.of(1e3 * points, axes=("x", "y"), units="mm"), "heat_loss": None}


@cache
def every_run() -> Study:
    """64 designs at both levels. Costs are the number of terms in the series, relative to a coarse run's."""
    plate, designs = Plate(), sobol_designs(Plate.ranges, 64)
    runs = [[plate(dict(zip(plate.ranges, x, strict=True)), level) for x in designs] for level in (0, 1)]
    return Study.from_arrays(
        [designs, designs],
        {output: [np.array([run[output] for run in level]) for level in runs] for output in runs[0][0]},
        points={"temperature": [plate.meshes(level)["temperature"] for level in (0, 1)]},
        input_names=list(plate.ranges),
        units=UNITS,
        costs=[r**2 for r in plate.refinements],
        run_names=[run_names(len(designs))] * 2,
        bounds=plate.ranges,
        name="Heated plate",
        origin="plate",
    )


@cache
def study() -> Study:
    return split(every_run(), coarse=40, fine=12)


EXAMPLE = Example(
    name="plate",
    title="Heated plate",
    description="A heater on a cooled aluminium plate, with a temperature map and the heat lost to the air. "
    "It has 40 coarse runs, 12 fine ones and 24 test runs, and trains in a moment.",
    study=study,
    every_run=every_run,
    simulate=Plate(),
    presets=(
        Preset(
            "Most power for the least cooling, below 340 K",
            maximize=("power",),
            minimize=("cooling",),
            subject_to=("max(temperature) <= 340",),
        ),
    ),
)
