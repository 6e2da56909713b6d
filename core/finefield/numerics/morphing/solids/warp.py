"""A smooth deformation that carries the reference close to a run, with as little strain as it can.

Gauss-Newton steps minimise ∫ gap² over the skin + length × ∫ (|F - R|² + a barrier on det F) over the cells, where F
is the deformation gradient and R the nearest rotation at each handle: as-rigid-as-possible registration with
point-to-plane terms. There are a few dozen handles, so a step costs the same on any mesh.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from finefield.numerics.geometry import incidence
from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.solids import laplace
from finefield.numerics.morphing.solids.handles import WIDTH, drawn, handles, stiffening, watched
from finefield.numerics.morphing.solids.skin import FLAT_END, areas, dot, unit
from finefield.numerics.morphing.solids.target import Target
from finefield.numerics.morphing.solids.template import Template

_LENGTH = 0.002  # the gap, in sizes of the part, that a unit of strain may leave open
_TURNING = 0.9  # the share of a rotation that is free. The rest stops a round part from spinning about its axis.
_SQUEEZED, _BARRIER = 0.6, 30.0  # below this share of its usual size, a cell resists so many times as much
_STILL, _STEPS = 1e-3, 30


class Deformation:
    def __init__(self, template: Template, slopes: list[sparse.csr_array], sizes: np.ndarray) -> None:
        points, cells = template.shape.points, template.shape.cells
        length = _LENGTH * (1 if template.shape.full else WIDTH)
        weights, self._basis = handles(template.shape)
        stiff = length * sizes * stiffening(template, sizes)
        self._forces = sparse.csr_array(self._basis.T @ laplace.stiffness(slopes, stiff))
        strain, mass = (self._forces @ self._basis).toarray(), (self._basis.T @ self._basis).toarray() / len(points)
        self._strain = strain + 1e-6 * length * mass + 1e-9 * np.diag(strain.diagonal() + length)
        shares = (incidence(cells, len(points)) @ weights * (stiff / cells.shape[1])[:, None]).T
        self._slopes = sparse.vstack([shares @ each for each in slopes], format="csr")  # (axis × handle, points)
        self._turned = (self._slopes @ self._basis).toarray()
        rows, self._weights = watched(template)
        self._facets, self._samples = template.skin.facets, template.elements[rows]
        self._corners = _at(self._basis, self._samples.triangles)
        self._middles = np.einsum("ec,ecm->em", self._samples.shares, self._corners)
        self._barrier = _Barrier(cells, sizes, self._basis, length)

    def onto(self, target: Target, start: np.ndarray, relax: bool) -> np.ndarray:
        """The warp of `start`. Strain counts from the reference if it is to `relax`, and else from `start`."""
        start = self._centred(target, start) if relax else start
        corners, forces, slopes = start[self._samples.triangles], self._forces @ start, self._slopes @ start
        moves, stride, factors = np.zeros((len(self._strain), 3)), np.inf, None
        for _ in range(_STEPS):
            rates, residuals, typical = self._gaps(target, corners + self._corners @ moves)
            pull = -self._strain @ moves
            if relax:
                pull += self._turned.T @ _rotations(slopes + self._turned @ moves) - forces
                growth, lack = self._barrier.at(start, moves)
                rates, residuals = np.vstack([rates, growth]), np.append(residuals, lack)
            if factors is None or stride > 3 * _STILL:
                # Stiff at first, so that what is matched well leads what is not.
                damping = 1 + 3 * min(stride, typical) / _LENGTH
                factors = cho_factor(rates.T @ rates + np.kron(damping * np.eye(3), self._strain), check_finite=False)
            step = cho_solve(factors, pull.T.ravel() + residuals @ rates, check_finite=False).reshape(3, -1).T
            moves += step
            if (stride := float(np.quantile(np.linalg.norm(self._middles @ step, axis=1), 0.98))) < _STILL:
                break
        return start + self._basis @ moves

    def _gaps(self, target: Target, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The rates (samples, unknowns) at which the weighted gaps close, those gaps, and the typical gap."""
        middles, normals, _ = self._samples.frames(corners)
        match = target.match(middles, normals, self._samples.labels, 2)
        # A crude mesh may not show where a narrow flat face ends. The nearest such border is then another face's.
        unsure, distances = self._samples.labels % 4 == FLAT_END, np.hypot(match.heights, match.beside)
        typical = float(np.sqrt(np.average(match.gaps**2, weights=self._weights * ~unsure)))
        shown = ~unsure | (distances < 2 * target.sizes[match.elements] + 5 * typical)
        strangeness = distances / (5 * typical + 0.01)
        weights = shown * match.cosines.clip(min=0) * np.sqrt(self._weights / (1 + strangeness**2))
        rates = (normals * weights[:, None])[:, :, None] * self._middles[:, None]
        return rates.reshape(len(rates), -1), weights * match.gaps, typical

    def _centred(self, target: Target, points: np.ndarray) -> np.ndarray:
        """Shifted and scaled to the run's centre and spread, if it is far from them."""
        mine, spread = _moments(points, self._facets)
        theirs, wanted = _moments(target.skin.points, target.skin.facets)
        far = np.linalg.norm(mine - theirs) + abs(spread - wanted) > 0.1 * wanted
        return theirs + (points - mine) * wanted / spread if far else points


class _Barrier:
    """Some of the cells, which resist being squeezed."""

    def __init__(self, cells: np.ndarray, sizes: np.ndarray, basis: sparse.csr_array, length: float) -> None:
        rows, shares = drawn(np.sqrt(sizes))
        self._cells, self._sizes, self._corners = cells[rows], sizes[rows], _at(basis, cells[rows])
        self._weights = np.sqrt(_BARRIER * length * shares * np.sqrt(self._sizes) * np.sqrt(sizes).sum())

    def at(self, start: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rates (squeezed cells, unknowns) at which they grow, and what they lack, both weighted."""
        corners = start[self._cells] + self._corners @ moves
        points, cells = corners.reshape(-1, 3), np.arange(self._cells.size).reshape(self._cells.shape)
        if cells.shape[1] == 4:
            sizes, slopes = simplices.volumes(points, cells), simplices.volume_slopes(points, cells)
        else:
            normals = areas(points, cells)
            sizes = np.linalg.norm(normals, axis=1)
            slopes = np.cross(unit(normals)[:, None], corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]) / 2
        usual = self._sizes * np.average(np.abs(sizes) / self._sizes, weights=self._weights**2)
        rows = np.flatnonzero(sizes < _SQUEEZED * usual)
        rates = slopes[rows].mT @ self._corners[rows] * (self._weights / usual)[rows, None, None]
        return rates.reshape(len(rows), moves.size), (self._weights * (_SQUEEZED - sizes / usual))[rows]


def _at(basis: sparse.csr_array, cells: np.ndarray) -> np.ndarray:
    return basis[cells.ravel()].toarray().reshape(*cells.shape, -1)


def _moments(points: np.ndarray, facets: np.ndarray) -> tuple[np.ndarray, float]:
    weights = np.bincount(facets.ravel(), np.linalg.norm(areas(points, facets), axis=1).repeat(3), len(points))
    centre = weights @ points / weights.sum()
    return centre, float(np.sqrt(weights @ dot(points - centre, points - centre) / weights.sum()))


def _rotations(slopes: np.ndarray) -> np.ndarray:
    """The rotation nearest to each handle's mean deformation gradient, both as (axis × handle, 3)."""
    left, _, right = np.linalg.svd(slopes.reshape(3, -1, 3).transpose(1, 0, 2))
    left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
    return (_TURNING * left @ right + (1 - _TURNING) * np.eye(3)).transpose(1, 0, 2).reshape(-1, 3)
