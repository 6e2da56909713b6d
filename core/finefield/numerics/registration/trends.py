"""Smooth functions of the design: terms to build warps from, and one process that stands in for the emulator."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from finefield.numerics.fitting import Trained, train
from finefield.numerics.likelihood import KernelFamily, TermSpec
from finefield.numerics.process import Process, precision_root


def terms(designs: np.ndarray, relevance: np.ndarray | None = None) -> np.ndarray:
    """(n, n): orthogonal functions of the design, much like polynomials, with a mean square of 1.

    The constant comes first, then the linear ones, then the rest from the smoothest. Among those, inputs of high
    `relevance` come early.
    """
    runs, inputs = designs.shape
    left, sizes, _ = np.linalg.svd(designs - designs.mean(axis=0), full_matrices=False)
    linear = np.column_stack([np.full(runs, runs**-0.5), left[:, sizes > 1e-6 * sizes[0]]])
    rest = np.linalg.qr(linear, mode="complete")[0][:, linear.shape[1] :]
    relevance = np.ones(inputs) if relevance is None else relevance
    scaled = designs * relevance / np.linalg.norm(relevance)
    vectors = np.linalg.eigh(rest.T @ np.exp(-cdist(scaled, scaled, "sqeuclidean") / 2) @ rest)[1]
    return np.hstack([linear, rest @ vectors[:, ::-1]]) * runs**0.5


def led_by(patterns: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Terms like `others` (n, j), but with the two main `patterns` (n, ...) over the runs first. None is constant."""
    flat = (patterns - patterns.mean(axis=0)).reshape(len(patterns), -1)
    kept = np.empty((len(flat), 0))
    for column in *np.linalg.svd(flat, full_matrices=False)[0].T[:2] * len(flat) ** 0.5, *others.T:
        new = column - column.mean() - kept @ (kept.T @ column) / len(flat)
        if new.std() > 0.02:
            kept = np.column_stack([kept, new / new.std()])
    return kept


@dataclass(frozen=True, eq=False)
class FieldTrend:
    """A Gaussian process over the designs, the same at every point of a field."""

    trained: Trained

    @classmethod
    def fit(cls, designs: np.ndarray, values: np.ndarray, start: "FieldTrend | None" = None) -> "FieldTrend":
        """For `values` (n, ...). It is as flexible as `auto`'s, or warps would bend to make up for it."""
        runs, inputs = designs.shape
        flat = (values - values.mean(axis=0)).reshape(runs, -1).astype(float)
        sizes, vectors = np.linalg.eigh(flat @ flat.T)
        kept = sizes >= 1e-12 * sizes[-1]
        warp, tilt = (inputs * (runs >= each * inputs) for each in (6, 8))
        family = KernelFamily([TermSpec("sqexp", range(inputs))], warp, 0, tilt)
        parameters = start.trained.parameters if start else None
        return cls(train(family, designs, vectors[:, kept] * np.sqrt(sizes[kept]), parameters))

    @cached_property
    def _root(self) -> np.ndarray:
        return precision_root(self.trained.process.factor)

    @property
    def whitening(self) -> np.ndarray:
        """(n, n): takes values to residuals that are independent, each as much its own run's as can be."""
        _, sizes, vectors = np.linalg.svd(self._root)
        return vectors.T * (sizes / np.sqrt((sizes**2).mean())) @ vectors

    @property
    def held_out(self) -> np.ndarray:
        """(n, n): takes values to each run's error when it is predicted from the others."""
        precision = self._root.T @ self._root
        return precision / precision.diagonal()[:, None]

    def at(self, designs: np.ndarray) -> np.ndarray:
        """(designs, n): takes values to their prediction at other designs. A run's own design gives that run."""
        own = self.trained.process
        shares = Process.condition(own.kernel, own.noise, own.points, np.eye(len(own.points))).mean(designs)
        same = cdist(designs, own.points) < 1e-9
        return np.where(same.any(axis=1, keepdims=True), same / same.sum(axis=1, keepdims=True).clip(min=1), shares)
