"""The error between a swept input's values, where no holdout can see. docs/methods.md has the equations."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from finefield.emulators.factorial import halfway, spline
from finefield.emulators.propagation import TINY
from finefield.emulators.stages import Stage, TrainingTask
from finefield.emulators.tiers import Tier
from finefield.numerics.basis import principal
from finefield.numerics.kernels import evaluate
from finefield.numerics.process import Process, precision_root
from finefield.numerics.triangular import factorise, solve

_MOST_VALUES = 20  # of a swept input; among more, leaving one out shows the error between them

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


def between(task: TrainingTask, stage: Stage, lower: Lower, u: np.ndarray) -> list[tuple[Gaps, np.ndarray]]:
    """Each gap term, with a root (k, r) of its covariance halfway between the values, from lines through designs u.

    One is of what the stage adds to the level below. Where the stage carries up less of that level's variance than it
    inherits of its field, another makes up the rest.
    """
    inherited, uncarried = inheritance(task, stage)
    parts = [(task.tier, lambda x: stage.mean(x, w := lower(x)) - w @ inherited)]
    if task.lower is not None and uncarried.any() and _few(task.tier):
        parts.append((task.lower, lambda x: lower(x) @ uncarried))
    roots = [(*each, _root(field, u, *each)) for tier, field in parts for each in _few(tier).items()]
    return [(Gaps.of(column, values, float((root**2).sum())), root) for column, values, root in roots]


def _few(tier: Tier) -> dict[int, np.ndarray]:
    return {column: values for column, (values, _) in tier.swept.items() if len(values) <= _MOST_VALUES}


def _root(field: Callable[[np.ndarray], np.ndarray], u: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
    """Along one input, `field` is taken for a process whose length scale is unknown.

    Parallel lines repeat one another, so together they count as one.
    """
    count, places = len(values), np.append(values, halfway(values))
    samples, u = len(u), np.tile(u, (len(places), 1))
    u[:, column] = np.repeat(places, samples)
    added = field(u)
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


def inheritance(task: TrainingTask, stage: Stage) -> tuple[np.ndarray, np.ndarray]:
    """(r below, r): the multiple of the level below that best fits this one, turned to match it if no mesh says how.

    Then what is left of it, in quadrature, after the multiple by which the stage leans on that level.
    """
    u, w, y = task.tier.u, task.w - task.w.mean(axis=0), task.tier.coefficients
    if (transfer := task.tier.transfer) is None:
        left, _, right = np.linalg.svd(w.T @ y, full_matrices=False)
        transfer = left @ right
    fitting, leaning = (
        np.vdot(w @ transfer, each) / (np.sum((w @ transfer) ** 2) or 1)
        for each in (y, stage.mean(u, task.w) - stage.mean(u, task.w - w))
    )
    return transfer * fitting, transfer * np.sqrt(max(fitting**2 - leaning**2, 0))
