"""`rna`: each level is a Gaussian process of the design and the level below, with closed-form moments.

Heo and Sung (Technometrics, 2025) give the scalar case. For a field, the expectations are products over the
coefficients of the level below.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from finefield.emulators import fine_only
from finefield.emulators.stages import Below, Fitted, Regression, TrainingTask, regress
from finefield.numerics.graphs import apply, in_batches, recomputed, unfolded
from finefield.numerics.kernels import PRODUCT, evaluate, is_flat, profile
from finefield.numerics.likelihood import KernelFamily, TermSpec

# Matérn kernels are not smooth at zero, so even steps over the normal density converge faster than Gauss-Hermite nodes.
NODES = np.linspace(-6, 6, 145)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def expected_kernel(shape: str, runs: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """E[k(w, w_i)], (n, m), for independent normal w with `mean` and `variance` (n, k), in units of length scales."""
    if shape == "sqexp":
        return np.exp(-np.minimum(_exponent(runs, mean, variance), 200))
    return math.prod((WEIGHTS @ values for values in _at_nodes(shape, runs, mean, variance)), start=np.ones(1))


def _exponent(runs: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """-log E[k(w, w_i)] for the squared exponential."""
    widen = 1 + 2 * variance
    return ((runs - mean[:, None]) ** 2 / widen[:, None]).sum(axis=2) + np.log(widen).sum(axis=1)[:, None] / 2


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
    dependence: Any = 0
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


@dataclass(frozen=True, eq=False)
class Recursive(Regression):
    """A regression with one product kernel, whose view is diagonal, averaged over a normal level below."""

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

    @recomputed
    def _forms(self) -> np.ndarray:
        """(2, m²): the products of the runs' weights, and K⁻¹. The kernel's covariance is set against each."""
        weights, root = unfolded(self.process.weights), apply("invert", self.process.factor)
        return np.concatenate([(weights @ weights.T).reshape(1, -1), (root.T @ root).reshape(1, -1)])

    def push(self, u: np.ndarray, below: Below) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, Var(E[f | w]) summed over the coefficients, and E[Var(f | w)] / τ²."""
        process, runs = self.process, len(self._runs)
        design, (shape, lower, mean, variance) = self._scaled(u, below)
        each = lower.size * (1 if shape == "sqexp" else len(NODES))
        expected = design * in_batches(partial(expected_kernel, shape, lower), each, mean, variance)

        def contracted(expected: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
            covariance = kernel_dependence(shape, lower, mean, variance)
            covariance *= expected[:, :, None] * expected[:, None, :]
            return (self._forms @ covariance.reshape(-1, runs**2).T).T

        carried, extra = in_batches(contracted, each + runs**2, expected, mean, variance).T
        explained = (apply("solve", process.factor, expected.T) ** 2).sum(axis=0) + extra
        own = np.maximum(1 - explained, 0) + process.nugget
        if shape == "sqexp" and process.cancels and is_flat(self._runs):  # as in `kernels.combine`
            view = process.kernel.terms[0].view[: u.shape[1], : u.shape[1]]
            exponent = apply("distances", (u - 0.5) @ view, self._runs[:, : u.shape[1]])
            exponent += in_batches(partial(_exponent, lower), each, mean, variance)
            value = np.expm1(-exponent) @ process.weights + process.weights.sum(axis=0)
        else:
            value = expected @ process.weights
        return process.constant + value, np.maximum(carried, 0), own


def train(task: TrainingTask) -> Fitted:
    shape = task.kernel if task.kernel == "sqexp" else PRODUCT + task.kernel
    if task.lower is None:
        return fine_only.train(replace(task, kernel=shape))
    feed = task.feed(40 if shape == "sqexp" else 6)  # quadrature costs a pass for each coefficient
    fitted, trained = regress(task, KernelFamily([TermSpec(shape, task.beside_inputs(feed.shape[1]))]), feed)
    return replace(fitted, stage=Recursive(trained.process, feed))
