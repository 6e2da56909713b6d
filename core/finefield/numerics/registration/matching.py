"""Levenberg-Marquardt on all of a level's warps at once.

The cost is the logarithm of the misfit, plus strain, plus a penalty on squeezing. The misfit is what a regression over
the designs leaves of the aligned runs, integrated over each run's own region, so hiding a hard place gains nothing.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import linalg

from finefield.numerics.registration import splines, warps
from finefield.numerics.registration.families import WarpFamily
from finefield.numerics.registration.rasters import Raster, WarpedRuns

_LEAST = 0.25  # of a cell's volume: squeezing it further is penalised
_SQUEEZE = 300.0
_STEPS = 8
_SETTLED = 0.02  # a smaller fall in the cost ends the search


@dataclass(frozen=True, eq=False)
class _Trial:
    amounts: np.ndarray
    view: WarpedRuns
    residuals: np.ndarray  # (n, *grid)
    misfit: float
    cost: float


@dataclass(frozen=True, eq=False)
class Matching:
    pictures: Raster
    axes: list[np.ndarray]  # the grid, in the reference, on which runs are compared
    family: WarpFamily
    regression: np.ndarray  # (n, n): takes values to their residuals
    known: np.ndarray | float = 0.0  # the part of the aligned runs that the level below explains
    beyond: np.ndarray | None = None  # their values outside their regions

    def solve(self, controls: np.ndarray) -> np.ndarray:
        """The best controls that can be reached from these."""
        best, damping = self._try(self.family.closest(controls)), 1.0
        for _ in range(_STEPS):
            before = best.cost
            best, damping = self._step(best, damping)
            if before - best.cost < _SETTLED:
                break
        return self.family.controls(best.amounts)

    def _step(self, start: _Trial, damping: float) -> tuple[_Trial, float]:
        strain, (normal, gradient) = self.family.strain, self._squeezing(start.amounts)
        normal = normal + self._normal_matrix(start.view) / start.misfit
        normal[np.diag_indices(len(normal))] *= 1.0001  # it was summed in single precision
        gradient = gradient + self._gradient(start) / start.misfit + strain @ start.amounts
        for _ in range(3):
            step = linalg.lu_solve(linalg.lu_factor(normal + (1 + damping) * strain), gradient)
            trial = self._try(start.amounts - step)
            if start.cost - trial.cost > 1.2 * gradient @ step:  # the minimum is flatter than a parabola's
                trial = min(trial, self._try(start.amounts - 2 * step), key=lambda each: each.cost)
            elif trial.cost >= start.cost:
                trial = self._try(start.amounts - 0.4 * step)
            if trial.cost < start.cost:
                return trial, damping / 4
            damping = 10 * damping + 10
        return start, damping

    def _try(self, amounts: np.ndarray) -> _Trial:
        controls = self.family.controls(amounts)
        view = self.pictures.view(controls, self.axes, self.beyond)
        residuals = np.tensordot(self.regression.astype(np.float32), view.values - self.known, 1)
        misfit = float((view.weights * residuals**2).sum(dtype=float)) + 1e-9 * residuals.size
        short = (_LEAST - warps.dilation(controls, self._lattice, self.family.moving)[0]).clip(min=0)
        cost = np.log(misfit) + amounts @ self.family.strain @ amounts + _SQUEEZE * (short**2).sum() / len(short)
        return _Trial(amounts, view, residuals, misfit, cost)

    def _gradient(self, trial: _Trial) -> np.ndarray:
        """Half the misfit's gradient: through the values, the region's outline and each node's volume."""
        view, size = trial.view, self.family.guide.shape[-1]
        pull = np.tensordot(self.regression.T.astype(np.float32), view.weights * trial.residuals, 1)
        half = trial.residuals**2 / 2

        def summed(values: np.ndarray, slope: int = -1) -> np.ndarray:
            return splines.along_axes(values, [each.T for each in splines.matrices(self.axes, size, slope)])

        by_control = [
            summed(pull * slope + half * view.weights * fading)
            + sum(
                summed(half * view.cover * cofactor, k)
                for k, cofactor in zip(self.family.moving, cofactors, strict=True)
            )
            for slope, fading, cofactors in zip(view.slopes, view.fading, view.cofactors, strict=True)
        ]
        return (self.family.terms.T @ self.family.by_shape(np.stack(by_control, 1))).ravel()

    def _normal_matrix(self, view: WarpedRuns) -> np.ndarray:
        """JᵀJ, for the residuals' derivative J in the amounts. It is summed over runs first, and then axis by axis."""
        family, dimension, grid = self.family, len(self.axes), view.values.shape[1:]
        (runs, terms), count, moving = family.terms.shape, family.count, len(family.moving)
        slopes, weights = np.stack(view.slopes, 1).reshape(runs, moving, -1), view.weights.reshape(runs, -1)
        strength = np.square(slopes).sum(axis=(0, 1)) * weights.mean(axis=0)
        steep = np.flatnonzero(strength >= 0.01 * strength.mean())
        mixing = (family.terms[:, :, None] * self.regression.T[:, None]).reshape(runs, -1).astype(np.float32)
        columns = (np.ascontiguousarray(slopes[:, :, steep].T).reshape(-1, runs) @ mixing).reshape(len(steep), -1, runs)
        columns *= np.sqrt(weights.T[steep, None])
        local = np.zeros((moving, terms, moving, terms, len(strength)), np.float32)
        local[..., steep] = np.moveaxis(columns @ columns.transpose(0, 2, 1), 0, -1).reshape(*local.shape[:4], -1)

        matrices = splines.matrices(self.axes, family.guide.shape[-1])
        shapes = [list(map(np.matmul, matrices, family.shapes(axis))) for axis in family.moving]
        order = (*range(0, 2 + 2 * dimension, 2), *range(1, 2 + 2 * dimension, 2))
        normal = np.empty((terms, moving, count**dimension) * 2)
        for a, b in zip(*np.tril_indices(moving), strict=True):
            pairs = [_row_products(x, y).T for x, y in zip(shapes[a], shapes[b], strict=True)]
            block = splines.along_axes(local[a, :, b].reshape(terms, terms, *grid), pairs)
            block = block.reshape(terms, terms, *[count] * 2 * dimension).transpose(order)
            block = block.reshape((terms, count**dimension) * 2)
            normal[:, a, :, :, b], normal[:, b, :, :, a] = block, block.transpose(2, 3, 0, 1)
        return normal.reshape(terms * moving * count**dimension, -1)

    @cached_property
    def _lattice(self) -> list[np.ndarray]:
        """Where squeezing is checked."""
        count = self.family.guide.shape[-1] * (3 if len(self.family.moving) == 1 else 1)
        return [np.linspace(axis[0], axis[-1], count) for axis in self.axes]

    def _squeezing(self, amounts: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The squeezing penalty's share of the normal matrix and of the gradient."""
        family = self.family
        volume, cofactors = warps.dilation(family.controls(amounts), self._lattice, family.moving)
        tight = np.argsort(volume, axis=None)[: min(np.count_nonzero(volume < _LEAST + 0.05), 1000)]
        if not len(tight):
            return 0.0, 0.0
        where = np.unravel_index(tight, volume.shape)
        slopes = [
            reduce(
                _row_products,
                map(np.ndarray.__getitem__, splines.matrices(self._lattice, family.guide.shape[-1], k), where[1:]),
            )
            for k in family.moving
        ]
        rows = [sum(each[where][:, None] * slope for each, slope in zip(row, slopes, strict=True)) for row in cofactors]
        jacobian = _row_products(family.terms[where[0]], family.by_shape(np.stack(rows, 1)))
        weight = _SQUEEZE / len(volume)
        return weight * (jacobian.T @ jacobian), -weight * (_LEAST - volume[where]).clip(min=0) @ jacobian


def _row_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each row's Kronecker product."""
    return (a[:, :, None] * b[:, None]).reshape(len(a), -1)
