"""Small simulations of our own, each on two meshes, as a check on choices made with the reference sets in view."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import solve_banded
from scipy.stats import qmc

import finefield as ff

Solver = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]  # design, cells -> points, values
Problem = tuple[Solver, int, tuple[int, int]]  # with its number of inputs, and its cells at the two levels


def _rod(conductance, drift, decay, source):
    """Upwind finite differences for -(k u')' + v u' + c u = f, with u = 0 at both ends."""
    n = len(conductance)
    lower, upper = conductance[:-1] * n**2 + drift * n, conductance[1:] * n**2
    bands = np.array([np.roll(-upper, 1), lower + upper + decay, np.roll(-lower, -1)])
    return np.pad(solve_banded((1, 1), bands, source), 1)


def layer(x, cells):
    """A boundary layer behind a moving source."""
    s = np.linspace(0, 1, cells + 1)
    source = np.exp(-(((s[1:-1] - 0.2 - 0.5 * x[2]) / 0.15) ** 2))
    return s, _rod(np.full(cells, 10 ** (-2 + x[0])), 0.5 + x[1], 3 * x[3], source)


def wall(x, cells):
    """Heat through eight layers of uncertain conductivity."""
    s = np.linspace(0, 1, cells + 1)
    conductance = np.exp(np.interp((s[1:] + s[:-1]) / 2, np.linspace(0, 1, len(x)), 2 * x))
    return s, 290 + 500 * _rod(conductance, 0, 0, 1 + np.sin(5 * s[1:-1]))


def resonance(x, cells):
    """A damped string's response in decibels against frequency, with peaks that move."""
    s, frequencies = np.linspace(0, 1, cells + 1), np.linspace(1, 11, 80)
    stiffness, load = 1 + 0.6 * x[0] + 0.8 * x[1] * (s[1:] + s[:-1]) / 2, s[1:-1] ** 2 + 0j
    shapes = [_rod(stiffness, 0, -(w**2) + 1j * w * (0.5 + x[2]), load) for w in frequencies]
    return frequencies, 10 * np.log10(np.mean(np.abs(shapes) ** 2, axis=1))


def plume(x, cells):
    """A plume that turns and spreads. The coarse mesh smears it."""
    axis = np.linspace(0, 1, cells)
    s, z = (each.ravel() for each in np.meshgrid(axis, axis))
    width = (0.02 + 0.05 * x[0]) * (0.3 + s) + 0.2 / cells * (1 + x[1]) * s
    values = (1 + 2 * x[2]) * np.exp(-((z - 0.35 - 0.3 * x[1] * s) ** 2) / width - s * x[3]) / np.sqrt(width)
    return np.column_stack([s, z]), values


def thermostat(x, cells):
    """A heated rod whose power is cut back once its peak reaches a limit, so that the response has a kink."""
    s = np.linspace(0, 1, cells + 1)
    rise = _rod(np.full(cells, 0.5 + x[0]), 4 * x[1], 0, np.full(cells - 1, 4 + 12 * x[2]))
    return s, rise / max(rise.max(), 1)


def noisy(x, cells):
    """The wall again with three layers, from a solver that stops early."""
    s, values = wall(x, cells)
    return s, values + np.random.default_rng(int(1e9 * abs(x[0])) + cells).normal(0, 0.03 + 1.5 / cells, len(s))


PROBLEMS: dict[str, Problem] = {
    "layer": (layer, 4, (12, 200)),
    "wall": (wall, 8, (6, 120)),
    "resonance": (resonance, 3, (6, 60)),
    "plume": (plume, 4, (7, 22)),
    "thermostat": (thermostat, 3, (6, 100)),
    "noisy": (noisy, 3, (8, 100)),
}


def cases(
    name: str, coarse: int, fine: int, repeats: int, among: dict[str, Problem] = PROBLEMS, beyond: float = 0.0
) -> Iterator[tuple[ff.Study, np.ndarray, np.ndarray]]:
    """Studies with random nested designs, each with 100 test designs and their fine fields.

    With `beyond`, each test design has one input that far outside its range.
    """
    solver, inputs, cells = among[name]
    for seed in range(repeats):
        x = qmc.LatinHypercube(inputs, rng=seed).random(coarse)
        test = np.random.default_rng(seed).random((100, inputs))
        if beyond:
            rows = np.arange(len(test))
            test[rows, rows // 2 % inputs] = np.where(rows % 2, 1 + beyond, -beyond)
        designs = [x, x[:fine], test]
        runs = [[solver(each, n) for each in part] for part, n in zip(designs, [*cells, cells[1]], strict=True)]
        values = [np.array([field for _, field in part]) for part in runs]
        points = [part[0][0] for part in runs[:2]]
        yield ff.Study.from_arrays(designs[:2], {"y": values[:2]}, {"y": points}), test, values[2]
