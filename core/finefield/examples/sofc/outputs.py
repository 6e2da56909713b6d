"""The four output fields: at the solver's own nodes, and on the meshes that a study holds."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from finefield.examples.sofc.mesh import (
    ANODE,
    CATHODE,
    ELECTROLYTE,
    HALF_WIDTH,
    LENGTH,
    THICKNESS,
    X,
    Y,
    Z,
    grid,
    hat_weights,
)
from finefield.examples.sofc.newton import CellSolution
from finefield.study import Mesh

UNITS = {"current": "A/m²", "potential": "V", "anode_current": "A/m³", "overpotential": "V"}
VOLUMES = {"anode_current": ANODE, "overpotential": CATHODE}
LAYERS = (ANODE, ELECTROLYTE, CATHODE)


def nodal(solution: CellSolution) -> dict[str, np.ndarray]:
    """Planes as (x, z) arrays and volumes as (x, y, z) arrays, at the positions that `_nodes` gives.

    The planes come from the cells beside the symmetry plane, which is second-order accurate. They include the layers'
    boundaries, where the slope jumps and interpolating between centres would cut the corner.
    """
    equations, state = solution.equations, solution.state
    u, mesh = equations.unknowns, equations.unknowns.grid
    rows = mesh.rows(*LAYERS)
    potential = u.ion.on_grid(state)[:, rows, 0]
    resistance = (mesh.widths(Z) / (2 * equations.ionic_conductivity))[0, rows, 0]  # of each half cell
    current = np.pad(-np.diff(potential) / (resistance[:-1] + resistance[1:]), ((0, 0), (1, 1)))
    on_top = potential - current[:, 1:] * resistance
    interfaces = mesh.rows(ELECTROLYTE)[[0, -1]] - rows[0] + [0, 1]
    fields = {"current": current, "potential": np.insert(potential, interfaces, on_top[:, interfaces - 1], axis=1)}

    density = equations.reaction(state).value / mesh.volumes.take(u.sites)
    for name, values in (("anode_current", density), ("overpotential", equations.overpotential(state))):
        inside = mesh.zone.take(u.sites) == VOLUMES[name]
        fields[name] = values[inside].reshape(len(mesh.zone), -1, mesh.zone.shape[Y]).swapaxes(1, 2)
    return fields


def _nodes(name: str, refinement: int) -> list[np.ndarray]:
    mesh = grid(refinement)
    x, z, y = map(mesh.centres, (X, Z, Y))
    if name in VOLUMES:
        return [x, y, z[mesh.rows(VOLUMES[name])]]
    rows = mesh.rows(*LAYERS)
    if name == "current":
        return [x, mesh.edges[Z][rows[0] : rows[-1] + 2]]
    return [x, np.sort(np.r_[z[rows], THICKNESS, 2 * THICKNESS])]


def _uniform_axes(name: str) -> list[np.ndarray]:
    x = np.linspace(0, LENGTH, 100)
    if name not in VOLUMES:
        return [x, np.linspace(0, 3 * THICKNESS, 50)]
    return [x, np.linspace(0, HALF_WIDTH, 50), THICKNESS * (LAYERS.index(VOLUMES[name]) + np.linspace(0, 1, 50))]


@lru_cache(maxsize=32)
def _sampling(name: str, refinement: int) -> list[np.ndarray]:
    """A (samples, nodes) interpolation matrix for each axis. Fields are level at the walls, where nothing flows."""
    nodes, axes = _nodes(name, refinement), _uniform_axes(name)
    weights = list(map(hat_weights, nodes, axes))
    if name in VOLUMES:
        # Reactions fall off exponentially with depth, and straight lines would overstate their mean.
        # The slope of a spline through the running integral keeps every cell's mean instead.
        mesh = grid(refinement)
        rows = mesh.rows(VOLUMES[name])
        edges = mesh.edges[Z][rows[0] : rows[-1] + 2]
        integrals = np.tri(len(edges), len(rows), -1) * np.diff(edges)
        ends = ("natural", "not-a-knot") if VOLUMES[name] == ANODE else ("not-a-knot", "natural")
        weights[-1] = CubicSpline(edges, integrals, bc_type=ends)(axes[-1], 1)
    return weights


def sample(name: str, values: np.ndarray, refinement: int, uniform: bool) -> np.ndarray:
    """(runs, points) on `output_mesh`, from several runs' nodal values."""
    if uniform or name not in VOLUMES:
        for weights in _sampling(name, refinement):
            values = np.tensordot(values, weights, axes=(1, 1))  # each axis in turn moves to the end
    return values.reshape(len(values), -1).astype(float, copy=False)


@lru_cache(maxsize=32)
def output_mesh(name: str, refinement: int, uniform: bool) -> Mesh:
    """In millimetres. Planes are on a 100 × 50 grid, and volumes on the solver's cells or a 100 × 50 × 50 grid."""
    axes, weights = _uniform_axes(name), None
    if name in VOLUMES and not uniform:
        mesh = grid(refinement)
        axes, weights = _nodes(name, refinement), 1e9 * mesh.volumes[:, mesh.rows(VOLUMES[name])].swapaxes(1, 2)
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    return Mesh.of(1e3 * points, weights, axes="xyz" if name in VOLUMES else "xz", units="mm")
