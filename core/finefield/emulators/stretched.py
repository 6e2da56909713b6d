"""A process fitted to asinh of the field, measured from its least or greatest value.

That evens out fields which vary by factors or saturate. Measuring from the runs' own extreme, not from zero, keeps the
result the same in any unit. The prediction is projected back on the basis, so that reductions stay dot products.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from finefield.emulators.factorial import held_out
from finefield.emulators.stages import Fitted, Regression, TrainingTask
from finefield.numerics.basis import Runs, decompose
from finefield.numerics.fitting import train
from finefield.numerics.likelihood import KernelFamily, Parameters

_POINTS = 256
_KNEE = 0.1  # of the mean distance from the origin: the transform is linear below it and logarithmic above


@dataclass(frozen=True, eq=False)
class SinhMap:
    """From coefficients z of the transformed field to the level's own: sinh(offset + z @ vectors) @ back + shift."""

    offset: np.ndarray  # (s,), at a subset of the points
    vectors: np.ndarray  # (k, s)
    limit: float  # on the argument of sinh, a little beyond what any run reached
    back: np.ndarray  # (s, r)
    shift: np.ndarray  # (r,)

    def _inner(self, z: np.ndarray) -> np.ndarray:
        return np.clip(self.offset + z @ self.vectors, -self.limit, self.limit)

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return np.sinh(self._inner(z)) @ self.back + self.shift

    def gain(self, z: np.ndarray) -> np.ndarray:
        """By how much the way back magnifies a variance, (n,): half way, in logarithms, to what its slope says."""
        return np.sqrt((np.cosh(self._inner(z)) ** 2).mean(axis=1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Stretched(Regression):
    stretch: SinhMap

    def mean(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        return self.stretch(super().mean(u, w))

    def variance(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        return super().variance(u, w) * self.stretch.gain(super().mean(u, w))

    def covariance(self, u: np.ndarray, w: np.ndarray, other_u: np.ndarray, other_w: np.ndarray) -> np.ndarray:
        gains = self.stretch.gain(super().mean(u, w)), self.stretch.gain(super().mean(other_u, other_w))
        return super().covariance(u, w, other_u, other_w) * np.sqrt(np.outer(*gains))


def stretched(
    task: TrainingTask, family: KernelFamily, extreme: Callable[[np.ndarray], float], start: Parameters | None = None
) -> Fitted:
    """A first stage in asinh of the distance from the runs' `extreme` value."""
    values, coefficients = task.tier.sample(_POINTS)[0], task.tier.coefficients
    origin, centre = extreme(values), values.mean(axis=0)
    knee = _KNEE * np.abs(values - origin).mean() or 1.0
    inner = np.arcsinh((values - origin) / knee)
    z, span = decompose(Runs(inner, centred=True), 1e-6)
    back = np.linalg.lstsq(Runs(values, centred=True).columns(slice(None)), coefficients, rcond=1e-6)[0]
    shift = (origin - centre) @ back + coefficients.mean(axis=0)
    stretch = SinhMap(inner.mean(axis=0), span.dense(), float(np.abs(inner).max() + 1), knee * back, shift)
    if known := task.tier.noise:
        slopes = (1 / (knee**2 + (values - origin) ** 2)).sum(axis=1) / task.tier.present.sum()
        known = replace(known, variances=known.variances * slopes)
    trained = train(family, task.tier.u, z, start, among=task.among, known=known)
    residuals, factors = held_out(trained.process, task.tier)
    held, stage = z - residuals, Stretched(trained.process, np.empty((0, 0)), stretch=stretch)
    again = partial(stretched, family=family, extreme=extreme, start=trained.parameters)
    factors = factors * stretch.gain(held) / trained.shortfall
    return Fitted(stage, coefficients - stretch(held), factors, trained.optimism, again)
