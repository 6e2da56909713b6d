"""How the examples choose their designs, and split them into coarse, fine and test runs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from finefield.numerics.pivot import pivot_order
from finefield.study import Study


def sobol_designs(ranges: Mapping[str, tuple[float, float]], count: int) -> np.ndarray:
    """The first `count` points, a power of two, of the unscrambled Sobol sequence."""
    from scipy.stats import qmc  # slow to import, and the default example's designs are stored

    return qmc.scale(qmc.Sobol(len(ranges), scramble=False).random(count), *np.transpose(list(ranges.values())))


def run_names(count: int) -> list[str]:
    """A design has the same name at each level."""
    return [f"run {number}" for number in range(1, count + 1)]


def pivoted(outputs: Iterable[np.ndarray], count: int) -> np.ndarray:
    """The runs that best span outputs (runs, points), which are scaled so that each has a say whatever its unit."""
    return pivot_order(np.hstack([values / np.linalg.norm(values) for values in outputs]), count)


def split(every_run: Study, coarse: int, fine: int) -> Study:
    """The first designs as coarse runs, fine runs chosen from those by pivoting, and the remainder as test runs."""
    cheap, costly = every_run.levels
    chosen = pivoted([values[:coarse] for values in cheap.values.values()], fine)
    study = every_run.subset(runs=[np.arange(coarse), chosen])
    tests = [replace(runs[0], test=True) for runs in costly.repeats[coarse:]]
    return study.with_record([*(replace(run, status="done") for run in study.runs), *tests])
