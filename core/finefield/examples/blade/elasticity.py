"""Linear elasticity of a body that is mapped from the unit cube, on 20-node bricks. Units are mm, N and MPa.

The body is clamped where the cube's third coordinate is 0, and loaded on the two faces across its second.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded
from skfem import Basis, BilinearForm, Element, ElementHexS2, LinearForm, MeshHex1
from skfem.quadrature import get_quadrature
from skfem.refdom import RefHex, RefQuad

YOUNG, POISSON = 200e3, 0.3
_SHEAR = YOUNG / (2 * (1 + POISSON))
_LAME = 2 * _SHEAR * POISSON / (1 - 2 * POISSON)
_ORDER = 5  # three Gauss points each way


@dataclass(repr=False)
class _Bricks(MeshHex1):
    elem: type[Element] = ElementHexS2


class Body:
    """`place` maps points (3, n) of the unit cube into the body, which is cut into `counts` bricks along each axis."""

    def __init__(self, place: Callable[[np.ndarray], np.ndarray], counts: np.ndarray) -> None:
        self.counts, self._origins = counts, np.indices(tuple(counts)).reshape(3, -1)
        corners = self._origins[:, None] + RefHex.p.astype(int)[:, :, None]
        lattice = np.indices(counts + 1, dtype=float).reshape(3, -1)
        mesh = _Bricks.from_mesh(MeshHex1(lattice, np.ravel_multi_index(tuple(corners), counts + 1)))
        self.lattice = mesh.doflocs  # (3, nodes): each node's place, counted in bricks
        self.basis = Basis(
            replace(mesh, doflocs=place(self.lattice / counts[:, None])), ElementHexS2(), intorder=_ORDER
        )
        self.clamped = self.lattice[2] == 0
        self._order = np.lexsort(self.lattice[np.argsort(counts)])  # the longest axis slowest, for a narrow band

    @cached_property
    def stiffness(self) -> sparse.csr_array:
        """Every node's x comes first, then y, then z."""
        products = {}
        for i, j in combinations_with_replacement(range(3), 2):
            products[i, j] = BilinearForm(lambda u, v, _, i=i, j=j: v.grad[i] * u.grad[j]).assemble(self.basis)
            products[j, i] = products[i, j].T
        laplacian = sum(products[i, i] for i in range(3))
        blocks = [[_LAME * products[i, j] + _SHEAR * products[j, i] for j in range(3)] for i in range(3)]
        return sparse.block_array(blocks, format="csr") + _SHEAR * sparse.block_diag([laplacian] * 3, "csr")

    def load(self, side: int) -> np.ndarray:
        """(3, nodes): the forces of 1 MPa along the cube's second axis: a pressure on side 0, a suction on side 1."""
        points, weights = get_quadrature(RefQuad, _ORDER)
        face = Basis(
            self.basis.mesh,
            self.basis.elem,
            quadrature=(np.insert(points, 1, side, axis=0), weights),
            elements=np.flatnonzero(self._origins[1] == side * (self.counts[1] - 1)),
        )
        # Nanson's formula: this gradient times an element of volume is the normal times an element of area.
        normal = face.interpolate(self.lattice[1]).grad
        return np.array([LinearForm(lambda v, _, part=part: part * v).assemble(face) for part in normal])

    def displacement(self, forces: np.ndarray) -> np.ndarray:
        """(3, nodes), under forces (3, nodes)."""
        free = (self._order[~self.clamped[self._order], None] + self.basis.N * np.arange(3)).ravel()
        moved = np.zeros(forces.size)
        moved[free] = _solve(self.stiffness, forces.ravel(), free)
        return moved.reshape(3, -1)

    def gauss_stress(self, displacement: np.ndarray) -> np.ndarray:
        """(3, 3, bricks, Gauss points), by Hooke's law."""
        gradient = np.array([self.basis.interpolate(part).grad for part in displacement])
        return _SHEAR * (gradient + gradient.swapaxes(0, 1)) + _LAME * np.multiply.outer(np.eye(3), np.trace(gradient))

    def stress(self, displacement: np.ndarray) -> np.ndarray:
        """(3, 3, nodes): the continuous field that is closest, in least squares, to the bricks' own stresses."""
        own = self.gauss_stress(displacement)
        parts = own.reshape(9, *own.shape[2:])
        moments = np.array([LinearForm(lambda v, _, part=part: part * v).assemble(self.basis) for part in parts])
        smooth = np.empty_like(moments)
        mass = BilinearForm(lambda u, v, _: u * v).assemble(self.basis)
        smooth[:, self._order] = _solve(mass, moments.T, self._order).T
        return smooth.reshape(3, 3, -1)

    def on_grid(self, values: np.ndarray) -> np.ndarray:
        """Values (..., nodes) at the bricks' corners and the middles of their edges, faces and insides, in C order."""
        within = np.indices((3, 3, 3)).reshape(3, -1)
        shapes = np.array([self.basis.elem.lbasis(within / 2, node)[0] for node in range(self.basis.Nbfun)])
        points = np.ravel_multi_index(tuple(2 * self._origins[:, :, None] + within[:, None]), 2 * self.counts + 1)
        gridded = np.empty((*values.shape[:-1], points.max() + 1))
        gridded[..., points] = values[..., self.basis.element_dofs.T] @ shapes
        return gridded


def _solve(matrix: sparse.csr_array, right: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The unknowns `rows` with the others at zero, by Cholesky's method on the band that this order gives."""
    lower = sparse.tril(matrix[rows][:, rows], format="coo")
    band = np.zeros(((lower.row - lower.col).max() + 1, len(rows)), order="F")
    band[lower.row - lower.col, lower.col] = lower.data
    return solveh_banded(band, right[rows], overwrite_ab=True, lower=True, check_finite=False)


def von_mises(stress: np.ndarray) -> np.ndarray:
    """The equivalent stress (...), of tensors (3, 3, ...)."""
    deviator = stress - np.multiply.outer(np.eye(3), np.trace(stress) / 3)
    return np.sqrt(1.5 * (deviator**2).sum(axis=(0, 1)))
