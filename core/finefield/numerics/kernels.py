"""Kernels: sums of simple shapes, each seen through its own linear view of the warped inputs."""

import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from finefield.numerics.graphs import apply, unfolded

PRODUCT = "product-"


def profile(shape: str, squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stationary shape at squared distances, and its derivative with respect to them."""
    if shape == "sqexp":
        value = np.exp(-np.minimum(squared, 200))  # smaller numbers are slow, and change nothing
        return value, -value
    r = np.sqrt({"matern32": 3, "matern52": 5}[shape] * np.minimum(squared, 4000))
    decay = np.exp(-r)
    first = (1 + r) * decay
    return (first, -1.5 * decay) if shape == "matern32" else (first + r * r * decay / 3, -5 / 6 * first)


def evaluate(shape: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The matrix (len(a), len(b)) of `linear`, a stationary shape, or a `product-` of one over the columns."""
    a = unfolded(a)
    if shape == "linear":
        return a @ b.T
    if not shape.startswith(PRODUCT):
        return profile(shape, apply("distances", a, b))[0]
    factors = (profile(shape.removeprefix(PRODUCT), (a[:, k, None] - b[:, k]) ** 2)[0] for k in range(b.shape[1]))
    return reduce(operator.mul, factors)


def less_one(shape: str, squared: np.ndarray) -> np.ndarray:
    """A stationary shape less 1, with the digits that subtracting would lose at short distances."""
    if shape == "sqexp":
        return np.expm1(-squared)
    r = np.sqrt({"matern32": 3, "matern52": 5}[shape] * np.minimum(squared, 4000))
    rise = r if shape == "matern32" else r + r * r / 3
    return np.expm1(-r) * (1 + rise) + rise


def is_flat(runs: np.ndarray) -> bool:
    """Whether a stationary shape is nearer 1 than 0 between most of the runs, given in length scales."""
    return bool(2 * runs.var(axis=0).sum() < 0.7)


def combine(shape: str, a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """evaluate(shape, a, b) @ weights.

    A flat kernel has huge weights that cancel. The part that does not depend on `a` is summed first, since its
    round-off would otherwise differ from one design, or one program, to the next.
    """
    if shape == "linear":
        return a @ (b.T @ weights)
    if not is_flat(b):
        return evaluate(shape, a, b) @ weights
    if not shape.startswith(PRODUCT):
        return less_one(shape, apply("distances", a, b)) @ weights + weights.sum(axis=0)
    factors = (less_one(shape.removeprefix(PRODUCT), (a[:, k, None] - b[:, k]) ** 2) for k in range(b.shape[1]))
    return reduce(lambda p, q: p + q + p * q, factors) @ weights + weights.sum(axis=0)


def warped(x: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """Stretch the first inputs about a centre c with sharpness s: asinh(s (x - c)), scaled to span 1 over [0, 1]."""
    centre, sharpness = warp
    low, high = np.arcsinh(-sharpness * centre), np.arcsinh(sharpness * (1 - centre))
    bent = (np.arcsinh(sharpness * (x[:, : len(centre)] - centre)) - low) / (high - low)
    return np.hstack([bent, x[:, len(centre) :]])


def envelope(x: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """How the amplitude grows across the first inputs. It levels off outside the unit cube."""
    return np.exp((np.clip(x[:, : len(tilt)], -0.5, 1.5) - 0.5) @ tilt)


@dataclass(frozen=True, eq=False)
class Term:
    """amplitude · shape((x - ½) @ view, (x' - ½) @ view)."""

    shape: str
    amplitude: float
    view: np.ndarray  # (inputs, k)

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.amplitude * evaluate(self.shape, (a - 0.5) @ self.view, (b - 0.5) @ self.view)

    def times(self, a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.amplitude * combine(self.shape, (a - 0.5) @ self.view, (b - 0.5) @ self.view, weights)

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        return self.amplitude * (
            (((x - 0.5) @ self.view) ** 2).sum(axis=1) if self.shape == "linear" else np.ones_like(x[:, 0])
        )


@dataclass(frozen=True, eq=False)
class Kernel:
    """envelope(x) · envelope(x') · Σ term(warped(x), warped(x'))."""

    terms: tuple[Term, ...]
    warp: np.ndarray | None = None  # (2, p): centres and sharpnesses
    tilt: np.ndarray | None = None  # (p,)

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        left, right = self._bent(a), self._bent(b)
        matrix = sum((term(left, right) for term in self.terms[1:]), self.terms[0](left, right))
        if self.tilt is None:
            return matrix
        return matrix * np.outer(unfolded(envelope(a, self.tilt)), envelope(b, self.tilt))

    def times(self, a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """self(a, b) @ weights, with less round-off. The weights are (len(b), r)."""
        left, right = self._bent(a), self._bent(b)
        weights = weights if self.tilt is None else weights * envelope(b, self.tilt)[:, None]
        total = reduce(operator.add, (term.times(left, right, weights) for term in self.terms))
        return total if self.tilt is None else total * envelope(a, self.tilt)[:, None]

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        bent = self._bent(x)
        values = sum((term.diagonal(bent) for term in self.terms[1:]), self.terms[0].diagonal(bent))
        return values if self.tilt is None else values * envelope(x, self.tilt) ** 2

    def _bent(self, x: np.ndarray) -> np.ndarray:
        return x if self.warp is None else warped(x, self.warp)
