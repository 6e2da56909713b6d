"""Where each unknown lives, and how flows add up in the cells. Nothing here depends on the design."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from finefield.examples.sofc.mesh import (
    AIR,
    ANODE,
    CATHODE,
    ELECTROLYTE,
    FUEL,
    RIB,
    Faces,
    Grid,
    X,
    Z,
    grid,
    prolongation,
)
from finefield.examples.sofc.mesh import faces as find_faces


@dataclass(frozen=True, eq=False)
class Unknown:
    """One physical unknown: a slice of the state vector."""

    span: slice
    cells: np.ndarray  # the flat grid index of each of its values
    index: np.ndarray  # on the grid: the place in the state vector, or -1
    faces: Faces
    a: np.ndarray  # the place in the state vector of the cell on each side of each face
    b: np.ndarray

    def on_grid(self, state: np.ndarray) -> np.ndarray:
        return np.where(self.index >= 0, state[self.index], np.nan)


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The ionic and electronic potentials (V), the gauge pressure (Pa) and the reactant's mole fraction."""

    grid: Grid
    ion: Unknown
    solid: Unknown
    pressure: Unknown
    fraction: Unknown
    sites: np.ndarray  # the flat grid indices of the electrodes' cells
    outflow: sparse.csr_array  # (unknowns, every field's faces in turn): sums the flows out of each cell

    @property
    def fields(self) -> tuple[Unknown, ...]:
        return self.ion, self.solid, self.pressure, self.fraction

    @property
    def size(self) -> int:
        return self.fraction.span.stop


def _field(start: int, inside: np.ndarray, faces: Faces) -> Unknown:
    # Even y-z planes come first, then odd ones, so that the linear solver can relax each half as one block.
    flat = np.arange(inside.size).reshape(inside.shape)
    cells = np.concatenate([flat[parity::2][inside[parity::2]] for parity in (0, 1)])
    index = np.full(inside.shape, -1, np.int32)
    index.flat[cells] = start + np.arange(len(cells))
    return Unknown(slice(start, start + len(cells)), cells, index, faces, index.take(faces.a), index.take(faces.b))


@lru_cache(maxsize=4)
def unknowns(refinement: int) -> Unknowns:
    mesh = grid(refinement)
    electrodes, channels = np.isin(mesh.zone, [ANODE, CATHODE]), np.isin(mesh.zone, [FUEL, AIR])
    layers, gas, ribs = electrodes | (mesh.zone == ELECTROLYTE), electrodes | channels, mesh.zone == RIB
    contacts = electrodes & (np.roll(ribs, 1, Z) | np.roll(ribs, -1, Z))
    openings = channels.copy()
    openings[1:-1] = False
    gas_faces = find_faces(mesh, gas, openings, X)

    ion = _field(0, layers, find_faces(mesh, layers, np.zeros_like(layers), Z))
    solid = _field(ion.span.stop, electrodes, find_faces(mesh, electrodes, contacts, Z))
    pressure = _field(solid.span.stop, gas, gas_faces)
    fraction = _field(pressure.span.stop, gas, gas_faces)

    a, b = (np.concatenate([getattr(field, side) for field in (ion, solid, pressure, fraction)]) for side in "ab")
    face = np.arange(len(a), dtype=np.int32)
    outflow = sparse.csr_array((np.r_[np.ones(len(a)), -1.0 * (a != b)], (np.r_[a, b], np.r_[face, face])))
    return Unknowns(mesh, ion, solid, pressure, fraction, np.flatnonzero(electrodes), outflow)


@lru_cache(maxsize=4)
def refine(coarse: int, fine: int) -> sparse.csr_array:
    """The matrix that carries a state from one refinement to another."""
    pairs = zip(unknowns(coarse).fields, unknowns(fine).fields, strict=True)
    return sparse.block_diag([prolongation(grid(coarse), grid(fine), a.cells, b.cells) for a, b in pairs], "csr")
