"""The Gaussian process that every method shares: many outputs, one kernel, an unknown constant mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from finefield.numerics.graphs import apply, recomputed
from finefield.numerics.kernels import Kernel
from finefield.numerics.triangular import factorise, solve


def precision_root(factor: np.ndarray) -> np.ndarray:
    """B with BᵀB = K⁻¹ - K⁻¹11ᵀK⁻¹ / 1ᵀK⁻¹1: the precision once the constant mean is integrated out."""
    inverse = lapack.dtrtri(factor, lower=1)[0]
    ones = inverse.sum(axis=1)
    return inverse - np.outer(ones, ones @ inverse / (ones @ ones))


def misfit(gram: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each run's squared leave-one-out error (m,), and the derivative of their sum in the Gram matrix."""
    root = precision_root(factorise(gram, np.zeros(len(gram)))[0])
    precision, weights = root.T @ root, root.T @ (root @ values)
    residuals = weights / precision.diagonal()[:, None]
    errors = (residuals**2).sum(axis=1)
    scaled = precision / precision.diagonal()
    return errors, 2 * ((scaled * errors) @ precision - scaled @ residuals @ weights.T)


@dataclass(frozen=True, eq=False)
class Process:
    """A process conditioned on runs. Variances are factors: multiply them by each output's own scale."""

    kernel: Kernel
    points: np.ndarray  # (n, inputs)
    noise: np.ndarray  # (n,)
    constant: np.ndarray  # (r,)
    weights: np.ndarray  # (n, r): K⁻¹(Y - constant)
    known: np.ndarray | float = 0.0  # the part of `noise` that is known to be only that, and is not predicted
    cancels: bool = True  # whether the weights may so outweigh the values that a plain sum's round-off shows

    @classmethod
    def condition(
        cls,
        kernel: Kernel,
        noise: np.ndarray | float,
        points: np.ndarray,
        values: np.ndarray,
        known: np.ndarray | float = 0.0,
    ) -> "Process":
        factor, noise = factorise(kernel(points, points), noise + np.zeros(len(points)))
        ones, white = solve(factor, np.ones(len(points))), solve(factor, values)
        constant = ones @ white / (ones @ ones)
        weights = solve(factor, white - np.outer(ones, constant), transposed=True)
        cancels = factor[0, 0] ** 2 * np.linalg.norm(weights) > 1e4 * np.linalg.norm(values - values.mean(axis=0))
        process = cls(kernel, points, noise, constant, weights, known, bool(cancels))
        vars(process)["factor"] = factor
        return process

    @property
    def nugget(self) -> float:
        """The least noise that any run has, besides what is known."""
        return float(np.maximum(self.noise - self.known, 1e-15 * self.noise).min())

    @recomputed
    def factor(self) -> np.ndarray:
        """The Cholesky factor L of the runs' kernel matrix, noise included."""
        return apply("cholesky", self.kernel(self.points, self.points), self.noise)

    @recomputed
    def _ones(self) -> np.ndarray:
        return apply("solve", self.factor, np.ones((len(self.points), 1)))[:, 0]

    def mean(self, x: np.ndarray) -> np.ndarray:
        """(len(x), r)."""
        if self.cancels:
            return self.constant + self.kernel.times(x, self.points, self.weights)
        return self.constant + self.kernel(x, self.points) @ self.weights  # which shares its work with the variance

    def _explained(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """L⁻¹k(x), and the deviation that comes from not knowing the constant."""
        white = apply("solve", self.factor, self.kernel(x, self.points).T)
        return white, (1 - self._ones @ white) / np.sqrt(self._ones @ self._ones)

    def variance(self, x: np.ndarray) -> np.ndarray:
        """The variance of a new run at each x, less its known noise. Always positive."""
        white, drift = self._explained(x)
        return np.maximum(self.kernel.diagonal(x) - (white**2).sum(axis=0), 0) + drift**2 + self.nugget

    def covariance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        (left, left_drift), (right, right_drift) = self._explained(a), self._explained(b)
        return self.kernel(a, b) - left.T @ right + np.outer(left_drift, right_drift)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each run less its prediction from the others (n, r), and that prediction's variance (n,)."""
        variance = 1 / (precision_root(self.factor) ** 2).sum(axis=0)
        return self.weights * variance[:, None], variance

    @property
    def residual_dof(self) -> float:
        """Satterthwaite's degrees of freedom for the mean square of the standardised leave-one-out residuals.

        Under a smooth kernel they are strongly correlated, and so worth far fewer than n - 1.
        """
        root = precision_root(self.factor)
        root = root / np.linalg.norm(root, axis=0)
        return float(len(root) ** 2 / np.sum((root.T @ root) ** 2))

    def leave_groups_out(self, groups: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each run less its prediction from the runs outside its group (n, r), and that prediction's variance (n,)."""
        root, white = precision_root(self.factor), self.factor.T @ self.weights
        residuals, variances = np.zeros_like(self.weights), np.zeros(len(root))
        for rows in groups:
            inverse = np.linalg.pinv(root[:, rows], 1e-14)
            residuals[rows], variances[rows] = inverse @ white, (inverse**2).sum(axis=1)
        return residuals, variances
