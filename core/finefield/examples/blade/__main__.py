"""Regenerate the example's runs: `python -m finefield.examples.blade`."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rich.progress import track
from threadpoolctl import threadpool_limits

from finefield.examples.blade.runs import RUNS
from finefield.examples.blade.simulator import Blade
from finefield.examples.plans import pivoted, sobol_designs


def _solved(designs: np.ndarray, level: int, title: str) -> tuple[np.ndarray, float]:
    """The values (runs, outputs, points), and the median processor time of a run."""
    values, seconds = [], []
    with threadpool_limits(1):
        for design in track(designs, title):
            start = time.process_time()
            values.append(list(Blade()(dict(zip(Blade.ranges, design, strict=True)), level).values()))
            seconds.append(time.process_time() - start)
    return np.array(values, np.float32), float(f"{np.median(seconds):.2g}")


def write(path: Path, coarse: int = 64, fine: int = 16, test: int = 12) -> None:
    """The first Sobol designs are the coarse runs, pivoting chooses the fine ones, and the next are the test runs."""
    designs = sobol_designs(Blade.ranges, 2 ** (coarse + test - 1).bit_length())[: coarse + test]
    arrays: dict[str, Any] = {"designs": designs, "coarse_rows": np.arange(coarse)}
    arrays["coarse_values"], cheap = _solved(designs[:coarse], 0, "Coarse")
    arrays["fine_rows"] = pivoted(arrays["coarse_values"].swapaxes(0, 1).astype(float), fine)
    arrays["fine_values"], costly = _solved(designs[arrays["fine_rows"]], 1, "Fine")
    arrays["test_rows"] = np.arange(coarse, coarse + test)
    arrays["test_values"], _ = _solved(designs[coarse:], 1, "Test")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, seconds=[cheap, costly], **arrays)
    partial.replace(path)


def regenerate(path: Annotated[Path, typer.Argument(help="The NPZ file to write.", dir_okay=False)] = RUNS) -> None:
    """Solve the blade at the example's designs, and store the fields and costs."""
    write(path)


if __name__ == "__main__":
    typer.run(regenerate)
