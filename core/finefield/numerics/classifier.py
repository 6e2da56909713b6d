"""The chance of a yes or no outcome over the unit cube: a probit Gaussian process, fitted by expectation propagation.

The equations are those of Rasmussen and Williams, Gaussian Processes for Machine Learning, section 3.6, for the weights
of a low-rank basis. The process is weighed by its evidence against a chance that is the same everywhere.
"""

from dataclasses import dataclass, replace
from itertools import product
from math import comb

import numpy as np
from scipy import linalg, special

from finefield.numerics.graphs import apply
from finefield.numerics.kernels import profile
from finefield.numerics.traceable import normal_below

_CENTRES = 128  # up to this many outcomes, the basis is exact
_LENGTHS = 0.125, 0.35, 1.0  # times the root of the number of columns
_SHARP = 8.0  # in probits
_AMPLITUDES = 1.5, _SHARP  # a tendency, and a sharp boundary
_STRAYS = 0.0, 0.07  # beside a plane or a ball, which cannot bend round a stray outcome as the Matérn kernel does
_SUBSETS = 3  # the most columns in a subset that is tried by itself
_SWEEPS = 60


@dataclass(frozen=True, eq=False)
class Classifier:
    """chance = belief · (stray + (1 - stray) · Φ(m / √(1 + v))) + (1 - belief) · rate.

    With k the kernel between a point and the centres, m = k @ weights and v = variance - |k @ explained|².
    """

    view: np.ndarray  # (columns,): each one's inverse length scale, or 0 if it is not used
    amplitude: float
    centres: np.ndarray  # (centres, columns)
    weights: np.ndarray  # (centres,)
    explained: np.ndarray  # (centres, centres)
    rate: float  # the chance if place does not matter
    belief: float = 1.0  # the probability that it does
    bowl: float | None = None  # for a plane (0) or a ball in place of the Matérn kernel: the weight of |u - ½|²
    stray: float = 0.0  # the chance of a yes wherever the point is

    def _terms(self, u: np.ndarray) -> np.ndarray:
        """Of a plane or a ball: 1, the columns and their sum of squares, each kind with unit variance over the cube."""
        z, used = (u - 0.5) * self.view * np.sqrt(12), np.count_nonzero(self.view)
        square = ((z**2).sum(axis=1) - 1) * np.sqrt(1.25 * used)
        return self.amplitude * np.column_stack([np.ones_like(square), z, (self.bowl or 0) * square])

    def variance(self, u: np.ndarray) -> np.ndarray | float:
        return 1 + (self.amplitude**2 if self.bowl is None else (self._terms(u) ** 2).sum(axis=1))

    def kernel(self, u: np.ndarray) -> np.ndarray:
        """A constant, for the overall rate, and a Matérn 5/2 or the terms of a plane or ball."""
        if self.bowl is not None:
            return 1 + self._terms(u) @ self._terms(self.centres).T
        squared = apply("distances", u * self.view, self.centres * self.view)
        return 1 + self.amplitude**2 * profile("matern52", squared)[0]

    def chance(self, u: np.ndarray) -> np.ndarray:
        """(points,)."""
        k = self.kernel(u)
        spread = np.maximum(self.variance(u) - ((k @ self.explained) ** 2).sum(axis=1), 0)
        own = self.stray + (1 - self.stray) * normal_below(k @ self.weights / np.sqrt(1 + spread))
        return self.belief * own + (1 - self.belief) * self.rate


def classify(u: np.ndarray, outcomes: np.ndarray) -> Classifier:
    """Learn from points (n, columns) and whether the outcome was yes at each."""
    count, yes = len(outcomes), int(outcomes.sum())
    rate, none = (yes + 0.5) / (count + 1), np.empty(0)
    fits = []
    for columns, prior in _subsets(u, outcomes):
        used = np.isin(np.arange(u.shape[1]), columns)
        centres = _centres(u * used, outcomes)
        plain = Classifier(used / np.sqrt(len(columns)), _SHARP, centres, none, none, rate)
        free = [replace(plain, view=plain.view / length, amplitude=a) for length, a in product(_LENGTHS, _AMPLITUDES)]
        simple = [replace(plain, bowl=bowl, stray=stray) for bowl, stray in product((0.0, 1.0), _STRAYS)]
        for kind in (free, simple):
            for fitted, evidence in (propagate(start, u, outcomes) for start in kind):
                fits.append((evidence + np.log(prior / (2 * len(kind))), fitted))
    # Even odds beforehand, and Jeffreys' prior on the constant chance.
    constant = special.betaln(yes + 0.5, count - yes + 0.5) - special.betaln(0.5, 0.5)
    belief = special.expit(special.logsumexp([evidence for evidence, _ in fits]) - constant)
    return replace(max(fits, key=lambda fit: fit[0])[1], belief=float(belief))


def _subsets(u: np.ndarray, outcomes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """All the columns, and the few in which the outcomes differ most, each with its prior probability.

    A subset shares its prior with all others of its size, which pays for having been picked by the data.
    """
    width, gaps = u.shape[1], []
    for column in u.T:
        totals = np.bincount(np.unique(column, return_inverse=True)[1], outcomes - outcomes.mean()).cumsum()
        gaps.append(np.ptp(totals))  # Kuiper's statistic, up to a factor
    order, sizes = np.argsort(-np.round(gaps, 9), kind="stable"), sorted({*range(1, min(_SUBSETS, width) + 1), width})
    return [(order[:size], 1 / (len(sizes) * comb(width, size))) for size in sizes]


def _centres(u: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The points; or if they are many, some of each outcome, each the farthest from those before."""
    if len(u) <= _CENTRES:
        return u
    chosen = list[np.ndarray]()
    for own, total in zip(sorted([u[outcomes], u[~outcomes]], key=len), (_CENTRES // 2, _CENTRES), strict=True):
        gaps = np.full(len(own), np.inf)
        while len(chosen) < total and gaps.any():
            chosen.append(own[gaps.argmax()])
            gaps = np.minimum(gaps, ((own - chosen[-1]) ** 2).sum(axis=1))
    return np.array(chosen)


def propagate(start: Classifier, u: np.ndarray, outcomes: np.ndarray) -> tuple[Classifier, float]:
    """The posterior for the kernel of `start`, and the logarithm of its evidence. All sites are updated at once."""
    values, vectors = linalg.eigh(start.kernel(start.centres))
    whiten = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
    basis, sign = start.kernel(u) @ whiten, np.where(outcomes, 1.0, -1.0)
    noise = 1 + np.maximum(start.variance(u) - (basis**2).sum(axis=1), 0)  # the probit's, and what the basis misses
    precision, shift = np.zeros((2, len(u)))
    for sweep in range(_SWEEPS):
        root = linalg.cholesky(np.eye(basis.shape[1]) + (basis.T * precision) @ basis, lower=True)
        half = linalg.solve_triangular(root, basis.T, lower=True)
        mean, variance = half.T @ (pulled := half @ shift), (half**2).sum(axis=0)
        cavity = 1 / (1 / variance - precision)
        centre = cavity * (mean / variance - shift)
        width = np.sqrt(noise + cavity)
        log_chance = special.log_ndtr(z := sign * centre / width) + np.log1p(-start.stray)
        if start.stray:
            log_chance[outcomes] = np.logaddexp(log_chance[outcomes], np.log(start.stray))
        ratio = (1 - start.stray) * np.exp(-(z**2) / 2 - log_chance) / np.sqrt(2 * np.pi)
        new_mean = centre + sign * cavity * ratio / width
        # A stray outcome could have negative precision, and is given none instead.
        new_variance = cavity * (1 - cavity * (ratio * (z + ratio)).clip(min=0) / width**2)
        if (np.abs(new_mean - mean) / np.sqrt(variance)).max() < 1e-2 or sweep == _SWEEPS - 1:
            break
        precision += 0.6 * (1 / new_variance - 1 / variance)
        shift += 0.6 * (new_mean / new_variance - mean / variance)
    sites = log_chance + (np.log(cavity / variance) + centre**2 / cavity - mean**2 / variance) / 2
    evidence = sites.sum() + pulled @ pulled / 2 - np.log(root.diagonal()).sum()
    values, vectors = linalg.eigh(root @ root.T)
    explained = whiten @ vectors * np.sqrt(np.maximum(1 - 1 / values, 0))
    weights = whiten @ linalg.solve_triangular(root.T, pulled)
    return replace(start, weights=weights, explained=explained), float(evidence)
