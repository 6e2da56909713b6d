"""The fuel-cell solver's cost, its means against the paper and a second solver, and convergence at the corners."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

import numpy as np
import pandas as pd

from benchmarks.common import SHARED, best_time, table
from finefield.examples import sofc
from finefield.examples.sofc.materials import MATERIALS
from finefield.study import Level

DESIGN = {"porosity": 0.625, "voltage": 0.625, "temperature": 1123.0, "pressure": 1.5}  # the ranges' centre
PAPER = {"current": 1058.0, "potential": -0.0970, "anode_current": 19.754e6}


def measure(refinement: int) -> tuple[float, float, list[float]]:
    """Seconds, peak megabytes and each field's mean. It needs a process of its own, for the memory."""
    cell = sofc.FuelCell().refined(refinement)
    fields, meshes = cell(DESIGN, 0), cell.meshes(0)
    seconds = best_time(partial(cell, DESIGN, 0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, peak, [np.average(fields[name], weights=meshes[name].weights) for name in fields]


def cost_and_order() -> None:
    refinements = (1, 2, 4, 8)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        seconds, peaks, values = zip(*pool.map(measure, refinements), strict=True)
    ratios = ["", *np.divide(seconds[1:], seconds[:-1])]
    rows = zip(refinements, (f"{360 * r**3:,}" for r in refinements), seconds, ratios, peaks, strict=True)
    table("Cost of one solve", ["Refinement", "Cells", "Seconds", "Times the row above", "Peak memory (MB)"], rows)
    changes = np.diff(values, axis=0)
    orders = np.log2(changes[:-1] / changes[1:])
    errors = 100 * np.abs(np.divide(values, values[-1] + changes[-1] / 3) - 1)  # against Richardson's limit
    header = ["Mean of", "Order, r = 1, 2, 4", "Order, r = 2, 4, 8", "Coarse error (%)", "Fine error (%)"]
    table("Convergence", header, zip(sofc.FuelCell().meshes(0), *orders, errors[0], errors[2], strict=True))


def means(level: Level, output: str) -> np.ndarray:
    return np.average(level.values[output], axis=1, weights=level.meshes[output].weights)


def agreement() -> None:
    study = sofc.every_run()
    ours = {output: means(study.levels[1], output).mean() for output in PAPER}
    rows = [
        (name, f"{value:.5g}", f"{ours[name]:.4g}", 100 * (ours[name] / value - 1)) for name, value in PAPER.items()
    ]
    table("Means over the 128 fine runs", ["Field", "Paper", "Finefield", "Difference (%)"], rows)

    path = SHARED / "benchmarks" / "sofc_means.csv"
    if not path.exists():
        print(f"\nSkipped the comparison with a second solver: {path} is absent.")
        return
    reference = pd.read_csv(path)

    def worst(level: Level, output: str, refinement: int) -> float:
        expected = reference[f"mean_{output}_r{refinement}"]
        return 100 * (means(level, output) - expected).abs().max() / abs(expected.mean())

    gaps = [(name, worst(study.levels[0], name, 1), worst(study.levels[1], name, 4)) for name in study.outputs]
    table("Worst run against a second solver (% of the data mean)", ["Field", "Coarse", "Fine"], gaps)


def corners() -> None:
    """A corner that fails raises, and ends the benchmark."""
    designs = [dict(zip(sofc.WIDE_RANGES, corner, strict=True)) for corner in product(*sofc.WIDE_RANGES.values())]
    rows = []
    for materials, refinement in product(MATERIALS, (1, 4)):
        solutions = (sofc.solve(design, refinement, materials) for design in designs)
        imbalances = [solution.equations.imbalance(solution.state) for solution in solutions]
        rows.append((materials, refinement, f"{len(imbalances)} of {len(designs)}", max(imbalances)))
    table("Corners of the wide range", ["Materials", "Refinement", "Converged", "Worst imbalance"], rows)


if __name__ == "__main__":
    cost_and_order()
    agreement()
    corners()
