"""`rna`: each level is a Gaussian process of the design and the level below, with closed-form moments.

Heo and Sung (Technometrics, 2025) give the scalar case. For a field, the expectations are products over the
coefficients of the level below.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from finefield.emulators import fine_only
from finefield.emulators.stages import Below, Fitted, Regression, Task, regress
from finefield.numerics.kernels import PRODUCT, evaluate, profile
from finefield.numerics.likelihood import Family, Part
from finefield.numerics.process import solve
from finefield.stored import stored

# Matérn kernels are not smooth at zero, so even steps over the normal density converge faster than Gauss-Hermite nodes.
NODES = np.linspace(-6, 6, 145)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def expected_kernel(shape: str, runs: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """E[k(w, w_i)], (n, m), for independent normal w with `mean` and `variance` (n, k), in units of length scales."""
    if shape == "sqexp":
        widen = 1 + 2 * variance
        exponent = ((runs - mean[:, None]) ** 2 / widen[:, None]).sum(axis=2) + np.log(widen).sum(axis=1)[:, None] / 2
        return np.exp(-np.minimum(exponent, 200))
    return np.prod([WEIGHTS @ values for values in _at_nodes(shape, runs, mean, variance)], axis=0)


def kernel_dependence(shape: str, runs: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """E[k_i k_j] / (E[k_i] E[k_j]) - 1, (n, m, m).

    Written so that it vanishes with the variance. The textbook form subtracts nearly equal numbers instead.
    """
    if shape == "sqexp":
        gap, s = runs - mean[:, None], variance[:, None]
        cross = (gap * (4 * s / (1 + 4 * s))) @ gap.transpose(0, 2, 1)
        square = (gap**2 * 4 * s**2 / ((1 + 2 * s) * (1 + 4 * s))).sum(axis=2)
        square -= np.log1p(4 * s**2 / (1 + 4 * s)).sum(axis=2) / 4
        return np.expm1(np.minimum(cross - square[:, :, None] - square[:, None, :], 300))
    dependence = np.zeros((len(mean), len(runs), len(runs)))
    for values in _at_nodes(shape, runs, mean, variance):
        relative = values / (WEIGHTS @ values)[:, None] - 1
        dependence += (1 + dependence) * ((relative.transpose(0, 2, 1) * WEIGHTS) @ relative)
    return dependence


def _at_nodes(shape: str, runs: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> list[np.ndarray]:
    """For each coefficient, its Matérn factor (n, nodes, m) at the quadrature nodes."""
    nodes = mean.T[:, :, None] + np.sqrt(variance).T[:, :, None] * NODES
    return [
        profile(shape.removeprefix(PRODUCT), (w[:, :, None] - run) ** 2)[0]
        for w, run in zip(nodes, runs.T, strict=True)
    ]


@stored("Recursive")
@dataclass(frozen=True, eq=False)
class Recursive(Regression):
    """A regression with one product kernel, whose view is diagonal, averaged over a normal level below."""

    averages = True

    @cached_property
    def _runs(self) -> np.ndarray:
        return (self.process.points - 0.5) @ self.process.kernel.terms[0].view

    def _scaled(self, u: np.ndarray, below: Below) -> tuple[np.ndarray, tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
        """The kernel's design part (n, m), and the arguments for the expectations of its other part."""
        term, p = self.process.kernel.terms[0], u.shape[1]
        design = evaluate(term.shape, (u - 0.5) @ term.view[:p, :p], self._runs[:, :p])
        view = self.feed @ term.view[p:, p:]
        variance = below.total[:, None] * ((below.spread @ view) ** 2).sum(axis=0)
        return design, (term.shape, self._runs[:, p:], below.mean @ view, variance)

    def expect(self, u: np.ndarray, below: Below) -> np.ndarray:
        design, moments = self._scaled(u, below)
        return self.process.constant + (design * expected_kernel(*moments)) @ self.process.weights

    def push(self, u: np.ndarray, below: Below) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, Var(E[f | w]) summed over the coefficients, and E[Var(f | w)] / τ²."""
        process, runs = self.process, len(self._runs)
        design, (shape, lower, mean, variance) = self._scaled(u, below)
        expected = design * expected_kernel(shape, lower, mean, variance)
        carried, explained = np.zeros(len(u)), (solve(process.factor, expected.T) ** 2).sum(axis=0)
        inverse_root = solve(process.factor, np.eye(runs))
        forms = np.stack([process.weights @ process.weights.T, inverse_root.T @ inverse_root]).reshape(2, -1)
        uncertain = np.flatnonzero(below.total > 0)
        for rows in np.array_split(uncertain, 1 + len(uncertain) * runs**2 // 1_000_000):
            covariance = kernel_dependence(shape, lower, mean[rows], variance[rows])
            covariance *= expected[rows, :, None] * expected[rows, None, :]
            carried[rows], extra = forms @ covariance.reshape(len(rows), runs**2).T
            explained[rows] += extra
        own = np.maximum(1 - explained, 0) + process.noise.min()
        return process.constant + expected @ process.weights, np.maximum(carried, 0), own


def train(task: Task) -> Fitted:
    shape = task.kernel if task.kernel == "sqexp" else PRODUCT + task.kernel
    if task.lower is None:
        return fine_only.train(replace(task, kernel=shape))
    feed = task.feed(40 if shape == "sqexp" else 6)  # quadrature costs a pass for each coefficient
    fitted, trained = regress(task, Family([Part(shape, task.inputs + [len(task.inputs)] * feed.shape[1])]), feed)
    return replace(fitted, stage=Recursive(trained.process, feed))
