"""Regenerate the example's runs: `python -m finefield.examples.sofc`."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer
from joblib import Parallel, delayed
from rich.progress import track
from threadpoolctl import threadpool_limits

from finefield.examples.plans import sobol_designs
from finefield.examples.sofc.outputs import UNITS, nodal
from finefield.examples.sofc.runs import RUNS
from finefield.examples.sofc.simulator import FuelCell, solve


def _timed_run(design: np.ndarray, refinement: int, materials: str) -> tuple[dict[str, np.ndarray], float]:
    with threadpool_limits(1):
        start = time.process_time()
        fields = nodal(solve(dict(zip(FuelCell.ranges, design, strict=True)), refinement, materials))
        return fields, time.process_time() - start


def regenerate(
    path: Annotated[Path, typer.Argument(help="The NPZ file to write.", dir_okay=False)] = RUNS,
    materials: Annotated[Literal["paper", "thermal"], typer.Option(help="The set of material properties.")] = "paper",
    count: Annotated[int, typer.Option(help="The number of Sobol designs.", min=1)] = 128,
    jobs: Annotated[int, typer.Option(help="Processes; -1 for one per core.")] = -1,
) -> None:
    """Solve the fuel cell at Sobol designs on the coarse and the fine mesh, and store the fields and costs."""
    if path.resolve() == RUNS and (materials, count) != ("paper", 128):
        raise typer.BadParameter("The example needs 128 designs with the paper's materials. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    designs = sobol_designs(FuelCell.ranges, count)
    arrays: dict[str, Any] = {"designs": designs, "materials": materials, "seconds": []}
    with Parallel(jobs, return_as="generator") as parallel:
        for r in FuelCell().refinements:
            solving = parallel(delayed(_timed_run)(design, r, materials) for design in designs)
            fields, seconds = zip(*track(solving, f"{360 * r**3:>6,} cells", total=count), strict=True)
            arrays["seconds"].append(float(f"{np.median(seconds):.2g}"))
            arrays |= {f"{name}_{r}": np.array([run[name] for run in fields], np.float32) for name in UNITS}
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, **arrays)
    partial.replace(path)


if __name__ == "__main__":
    typer.run(regenerate)
