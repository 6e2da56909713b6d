"""The blade's solver against beam theory, statics, finer meshes and CalculiX: python -m benchmarks.blade."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.integrate import simpson
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

from benchmarks.common import table
from finefield.examples.blade import Blade, shape
from finefield.examples.blade.elasticity import POISSON, YOUNG, Body, von_mises
from finefield.examples.blade.simulator import body

DESIGN = {"pressure": 0.7, "suction": 0.4, "thickness": 8.5, "twist": 20.0, "span": 65.0}
# A C3D20 brick's corners, and the corners that each of its other nodes lies between.
_CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)])
_EDGES = [(0, 1), (1, 2), (2, 3), (3, 0), (4, 5), (5, 6), (6, 7), (7, 4), (0, 4), (1, 5), (2, 6), (3, 7)]


def solved(design: dict[str, float], refinement: int) -> tuple[Body, np.ndarray]:
    blade = body(design, refinement)
    return blade, blade.displacement(design["pressure"] * blade.load(0) + design["suction"] * blade.load(1))


def cantilever(refinement: int, length: float = 200, width: float = 4, depth: float = 2) -> tuple[float, float]:
    """A slender bar's tip deflection and its stress at half its length, as shares of Euler and Bernoulli's."""
    bar = Body(lambda cube: cube * [[width], [depth], [length]], refinement * np.array([1, 1, 8]))
    moved, inertia = bar.displacement(bar.load(0)), width * depth**3 / 12
    halfway = (bar.lattice == bar.counts[:, None] * [[0.5], [0], [0.5]]).all(axis=0)
    return (
        moved[1].max() / (width * length**4 / (8 * YOUNG * inertia)),
        bar.stress(moved)[2, 2, halfway][0] / (width * length**2 / 8 * depth / 2 / inertia),
    )


def statics(design: dict[str, float], up: float) -> tuple[np.ndarray, np.ndarray]:
    """The load above a layer, and its moment about the origin, from the outlines of the two faces and no mesh."""
    t = np.linspace(0, 1, 2001)
    along, height = np.r_[t, t**0, 1 - t, 0 * t], up + (1 - up) * np.r_[0 * t, t, t**0, 1 - t]
    force, moment = np.zeros(3), np.zeros(3)
    for side, name in enumerate(("pressure", "suction")):
        outline = shape.place(np.array([along, np.full_like(along, side), height]), design).T
        middles, steps = (outline[1:] + outline[:-1]) / 2, np.diff(outline, axis=0)
        force -= design[name] * np.cross(middles, steps).sum(axis=0) / 2  # both by Stokes's theorem
        moment += design[name] * (middles**2).sum(axis=1) @ steps / 2
    return force, moment


def _gap(found: np.ndarray, expected: np.ndarray) -> float:
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def reactions(design: dict[str, float], refinement: int) -> tuple[float, float]:
    """How far the clamp's force and moment are from balancing the load, as shares of it."""
    blade, moved = solved(design, refinement)
    loads = design["pressure"] * blade.load(0) + design["suction"] * blade.load(1)
    held = (loads - (blade.stiffness @ moved.ravel()).reshape(3, -1))[:, blade.clamped].T
    force, moment = statics(design, 0)
    return _gap(held.sum(axis=0), force), _gap(np.cross(blade.basis.doflocs.T[blade.clamped], held).sum(axis=0), moment)


def section(design: dict[str, float], refinement: int, up: float = 0.625) -> tuple[float, float]:
    """How far the stresses on a layer are from balancing the load's moment, and from beam theory's, as shares."""
    blade, moved = solved(design, refinement)
    counts = 2 * blade.counts + 1
    layer = round(up * (counts[2] - 1))
    points = shape.place(shape.grid(refinement), design).reshape(3, *counts)[..., layer]
    traction = blade.on_grid(blade.stress(moved))[2].reshape(3, *counts)[..., layer]
    area = np.linalg.det(np.transpose(np.gradient(points[:2], axis=(1, 2), edge_order=2), (2, 3, 0, 1)))

    def total(values: np.ndarray) -> np.ndarray:
        return simpson(simpson(values * area))

    force, moment = statics(design, layer / (counts[2] - 1))
    centre = total(points) / total(area**0)
    arms, moment = points - centre[:, None, None], moment - np.cross(centre, force)
    slopes = np.linalg.solve(total(arms[:2, None] * arms[:2]), [-moment[1], moment[0]])
    beam = force[2] / total(area**0) + np.tensordot(slopes, arms[:2], 1)
    unbalanced = _gap(total(np.cross(arms, traction, axis=0)), moment)
    return unbalanced, np.sqrt(total((traction[2] - beam) ** 2) / total(beam**2))


def summary(design: dict[str, float], refinement: int) -> dict[str, float]:
    blade = Blade().refined(refinement)
    start = time.process_time()
    stress, *moved = blade(design, 0).values()
    seconds, mesh = time.process_time() - start, blade.meshes(0, design)["stress"]
    return {
        "Points": len(mesh),
        "Seconds": seconds,
        "Peak stress": stress.max(),
        "At the clamp": stress[mesh.points[:, 2] == 0].max(),
        "Mean stress": np.average(stress, weights=mesh.weights),
        "Deflection": np.linalg.norm(moved, axis=0).max(),
        "Volume": mesh.weights.sum(),
    }


def order(refinements: tuple[int, ...], values: list[float]) -> float:
    """The p for which three values are a + b / refinement ** p."""
    steps = np.diff(values)
    return brentq(lambda p: np.divide(*np.diff(np.power(refinements, -p))) - steps[0] / steps[1], 0.1, 10)


def _deck(blade: Body, design: dict[str, float]) -> str:
    """The same nodes and bricks for CalculiX, which works out the pressures' forces for itself."""
    number = {tuple(place): node for node, place in enumerate(blade.lattice.T.tolist(), 1)}
    within = np.vstack([_CORNERS, _CORNERS[np.array(_EDGES)].mean(axis=1)])
    lines, loads = ["*NODE, NSET=NODES"], []
    lines += [f"{node}, {x:.10f}, {y:.10f}, {z:.10f}" for node, (x, y, z) in enumerate(blade.basis.doflocs.T, 1)]
    lines += ["*ELEMENT, TYPE=C3D20, ELSET=BRICKS"]
    for brick, origin in enumerate(np.ndindex(*blade.counts), 1):
        nodes = [str(number[tuple(place)]) for place in (within + origin).tolist()]
        lines += [f"{brick}, {', '.join(nodes[:15])},", ", ".join(nodes[15:])]
        loads += [f"{brick}, P3, {design['pressure']}"] * (origin[1] == 0)
        loads += [f"{brick}, P5, {-design['suction']}"] * int(origin[1] == blade.counts[1] - 1)
    lines += ["*MATERIAL, NAME=ALLOY", "*ELASTIC", f"{YOUNG}, {POISSON}"]
    lines += ["*SOLID SECTION, ELSET=BRICKS, MATERIAL=ALLOY", "*BOUNDARY"]
    lines += [f"{node}, 1, 3" for node in np.flatnonzero(blade.clamped) + 1]
    lines += ["*STEP", "*STATIC", "*DLOAD", *loads, "*NODE PRINT, NSET=NODES", "U", "*EL PRINT, ELSET=BRICKS", "S"]
    return "\n".join([*lines, "*END STEP", ""])


def calculix(design: dict[str, float], refinement: int) -> tuple[float, float]:
    """The greatest differences in displacement and in the Gauss points' von Mises stress, as shares of their peaks."""
    blade, moved = solved(design, refinement)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "blade.inp").write_text(_deck(blade, design))
        subprocess.run(["ccx", "blade"], cwd=folder, check=True, capture_output=True)
        rows = [line.split() for line in Path(folder, "blade.dat").read_text().splitlines()]
    nodes, points = (np.array([r for r in rows if len(r) == n and r[0].isdigit()], float) for n in (4, 8))
    theirs = von_mises(points.T[[[2, 5, 6], [5, 3, 7], [6, 7, 4]]]).reshape(-1, 27)
    ours = von_mises(blade.gauss_stress(moved))
    # The two number a brick's Gauss points differently.
    return abs(nodes.T[1:] - moved).max() / abs(moved).max(), abs(np.sort(theirs) - np.sort(ours)).max() / ours.max()


def main() -> None:
    runs = {r: summary(DESIGN, r) for r in (1, 2, 3, 4, 6)}
    table("Refinement", ["r", *runs[1]], [[r, *(f"{value:.5g}" for value in run.values())] for r, run in runs.items()])
    names = ["Mean stress", "Deflection", "Volume"]
    orders = [[rs, *(order(rs, [runs[r][name] for r in rs]) for name in names)] for rs in ((1, 2, 4), (3, 4, 6))]
    table("Order of convergence", ["r", *names], orders)
    bars = [[r, *(f"{share:.4f}" for share in cantilever(r))] for r in (1, 3)]
    table("A slender bar, over beam theory", ["r", "Deflection", "Stress"], bars)
    designs = {"as above": DESIGN, "200 mm, untwisted": DESIGN | {"span": 200.0, "twist": 0.0}}
    layers = [[name, r, *reactions(design, r), *section(design, r)] for name, design in designs.items() for r in (1, 3)]
    table("Statics", ["Blade", "r", "Clamp's force", "Clamp's moment", "Layer's moment", "Layer's stress"], layers)
    if shutil.which("ccx"):
        table("CalculiX", ["r", "Displacement", "Stress"], [[r, *calculix(DESIGN, r)] for r in (1, 3)])
    else:
        print("\nCalculiX is skipped, as ccx is not installed.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
