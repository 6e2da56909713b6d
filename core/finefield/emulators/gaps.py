"""The error between a swept input's values, where no holdout can see. docs/methods.md has the equations."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from finefield.emulators.propagation import TINY
from finefield.emulators.stages import Stage, Task
from finefield.emulators.sweeps import halfway, spline
from finefield.numerics.basis import principal
from finefield.numerics.kernels import evaluate
from finefield.numerics.process import Process, precision_root
from finefield.numerics.triangular import factorise, solve

Lower = Callable[[np.ndarray], np.ndarray]  # the level below (n, r) at designs (n, p)


@dataclass(frozen=True, eq=False)
class Gaps:
    """g_j(x_j): zero at a swept input's values, and `size` on average halfway between them."""

    column: int
    line: Process
    size: float
    unit: float  # the line's own variance there

    @classmethod
    def of(cls, column: int, values: np.ndarray, size: float) -> "Gaps":
        line = spline(values)
        return cls(column, line, size, float(line.variance(halfway(values)[:, None]).mean()))

    def __call__(self, u: np.ndarray) -> np.ndarray:
        return self.size / self.unit * self.line.variance(u[:, self.column : self.column + 1])


def between(task: Task, stage: Stage, lower: Lower, u: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
    """A root (k, r) of the covariance of a stage's error halfway between one input's values, on lines through u.

    No holdout sees there. Along that input, what the stage adds to the level below is taken for a process whose length
    scale is unknown. Parallel lines repeat one another, so together they count as one.
    """
    count, places = len(values), np.append(values, halfway(values))
    samples, u = len(u), np.tile(u, (len(places), 1))
    u[:, column] = np.repeat(places, samples)
    added = stage.mean(u, w := lower(u)) - w @ _inherited(task)
    lines = added.reshape(len(places), -1)
    lines = lines - lines[:count].mean(axis=0)
    known = principal(lines[:count].T).T / (np.linalg.norm(lines[:count]) or 1)
    # From ten times the range down to the shortest wave that the values can show.
    inverse_lengths = np.geomspace(0.1, np.pi / np.sqrt(2) * (count - 1), 24) / np.ptp(values)
    shapes = product(("sqexp", "matern52"), inverse_lengths)
    evidence, forms = zip(*(_line(shape, inverse * places[:, None], known) for shape, inverse in shapes), strict=True)
    sizes, axes = np.linalg.eigh(np.tensordot(softmax(evidence), forms, 1))
    rows = (np.sqrt(sizes.clip(min=0))[:, None] * axes.T) @ lines
    return principal(rows.reshape(-1, added.shape[1])) / np.sqrt(samples)


def _line(shape: str, places: np.ndarray, known: np.ndarray) -> tuple[float, np.ndarray]:
    """One kernel's log evidence from the values `known` at the first places, and F: if y is the stage at all places,
    yᵀFy is its mean squared error at the others.
    """
    count, gram = len(known), evaluate(shape, places, places)
    factor = factorise(gram[:count, :count], np.full(count, 1e-12))[0]
    root, ones = precision_root(factor), solve(factor, np.ones(count))
    weights = gram[count:, :count] @ root.T @ root + solve(factor, ones, transposed=True) / (ones @ ones)
    misses = np.hstack([weights, -np.eye(count - 1)])
    variance = max(np.trace(misses @ gram @ misses.T) / (count - 1), 0)
    misfit = 2 * np.log(factor.diagonal()).sum() + np.log(ones @ ones)
    misfit += (count - 1) * np.log(((root @ known) ** 2).sum() + TINY)
    return -misfit / 2, (misses.T @ misses + np.pad(variance * root.T @ root, (0, count - 1))) / (count - 1)


def _inherited(task: Task) -> np.ndarray:
    """(r below, r): the multiple of the level below that best fits this one, turned to match it if no mesh says how."""
    w, y = task.w - task.w.mean(axis=0), task.tier.coefficients
    if (transfer := task.tier.transfer) is None:
        left, _, right = np.linalg.svd(w.T @ y, full_matrices=False)
        transfer = left @ right
    return transfer * np.vdot(w @ transfer, y) / (np.sum((w @ transfer) ** 2) or 1)
