"""Errors on data that had no part in choosing how the methods predict: `python -m benchmarks.blind`.

The simulations were written after the methods were settled, and the spectra had only been used for timing.
The simulations were in view when the intervals were designed, so their coverage is not blind.
Once a method is changed because of a result here, that study is no longer blind: move it to `problems.py`.
"""

from collections.abc import Iterator

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.sparse import diags, identity, kron
from scipy.sparse.linalg import spsolve
from scipy.stats import gmean

from benchmarks import problems, reference
from benchmarks.accuracy import scores
from benchmarks.common import table

METHODS = "auto", "feature-sc", "fine-only"


def beam(x, cells):
    """The deflection of a tapered, notched cantilever under a spread load and one at its tip."""
    s = np.linspace(0, 1, cells + 1)
    depth = (1 - 0.6 * x[0] * s) * (1 - 0.4 * x[1] * np.exp(-(((s - 0.2 - 0.4 * x[2]) / 0.1) ** 2)))
    curvature = ((1 - s) ** 2 / 2 + x[3] * (1 - s)) / depth**3
    return s, cumulative_trapezoid(cumulative_trapezoid(curvature, s, initial=0), s, initial=0)


def pendulum(x, cells):
    """The angle of a damped pendulum that is let go from high up, by the symplectic Euler method."""
    t, angles, speed = np.linspace(0, 10, cells + 1), [0.5 + 2 * x[0]], 0.0
    for step in np.diff(t):
        speed -= step * ((1 + x[1]) * np.sin(angles[-1]) + (0.1 + 0.5 * x[2]) * speed)
        angles.append(angles[-1] + step * speed)
    return t, np.array(angles)


def reactor(x, cells):
    """The intermediate of A -> B -> C along a cooled tube that the first reaction heats, by implicit steps."""
    a, b, heat, step = 1.0, [0.0], x[0], 1 / cells
    for _ in range(cells):
        made = a - a / (1 + step * (1 + 3 * x[1]) * np.exp(heat))
        a -= made
        b.append((b[-1] + made) / (1 + step * (0.2 + x[2]) * np.exp(1.5 * heat)))
        heat = (heat + (0.5 + 1.5 * x[3]) * made) / (1 + step * (1 + 5 * x[4]))
    return np.linspace(0, 1, cells + 1), np.array(b)


def membrane(x, cells):
    """The sag of an unevenly stretched square membrane, under a tilted load, on a soft round support."""
    axis = np.linspace(0, 1, cells + 1)[1:-1]
    s, z = (each.ravel() for each in np.meshgrid(axis, axis))
    second, same = diags([-1.0, 2.0, -1.0], [-1, 0, 1], (cells - 1, cells - 1)) * cells**2, identity(cells - 1)
    support = 10 ** (1 + 2 * x[0]) * np.exp(-((s - 0.3 - 0.4 * x[1]) ** 2 + (z - 0.3 - 0.4 * x[2]) ** 2) / 0.02)
    stiffness = kron(same, second) + (0.5 + 1.5 * x[3]) * kron(second, same) + diags(support)
    return np.column_stack([s, z]), spsolve(stiffness.tocsc(), 1 + 2 * x[4] * s)


def channel(x, cells):
    """The water's depth upstream of a weir, in a channel that narrows, by Euler's method."""
    s, depths, flow = np.linspace(0, 2000, cells + 1), [2 + x[0]], 1 + x[1]
    for place in s[:-1]:
        q, h = flow * (1 + 0.5 * x[2] * np.sin(np.pi * place / 2000) ** 2), depths[-1]
        slope = 0.0005 + 0.001 * x[3] - (0.02 + 0.015 * x[4]) ** 2 * q**2 / h ** (10 / 3)
        depths.append(h - s[1] * slope / (1 - q**2 / (9.81 * h**3)))
    return s, np.array(depths)


SIMULATIONS: dict[str, problems.Problem] = {
    "beam": (beam, 4, (8, 200)),
    "pendulum": (pendulum, 3, (40, 400)),
    "reactor": (reactor, 5, (12, 300)),
    "membrane": (membrane, 5, (8, 32)),
    "channel": (channel, 5, (16, 400)),
}


def spectra(repeats: int) -> Iterator[reference.Case]:
    """Yang, Bird and Ho's power spectra: 1,128 coarse runs and 20 fine ones. The other 16 fine runs are the test."""
    study = reference.goku()
    fine = study.levels[-1]
    for seed in range(repeats):
        kept, test = np.split(np.random.default_rng(seed).permutation(len(fine)), [20])
        yield study.subset([None, kept]), fine.inputs[test], fine.values["y"][test]


def row(name: str, cases: list[reference.Case]) -> list[object]:
    auto, collocation, alone = (scores(cases, method) for method in METHODS)
    errors = [each.error.mean() for each in (auto, collocation, alone)]
    return [name, *errors, errors[0] / errors[1], auto.coverage.mean(), auto.coverage.min()]


def main() -> None:
    rows = [row(name, list(problems.cases(name, 80, 20, 3, SIMULATIONS))) for name in SIMULATIONS]
    if reference.FOLDER.is_dir():
        rows.append(row("spectra", list(spectra(3))))
    rows.append(["Geometric mean", "", "", "", gmean([each[4] for each in rows]), "", ""])
    header = ["Study", "Error: auto", *METHODS[1:], "auto over feature-sc", "Coverage: auto", "In the worst design"]
    table("Data that chose no method", header, rows)


if __name__ == "__main__":
    main()
