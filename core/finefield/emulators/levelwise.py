"""A model level by level, for deciding where to run next."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from finefield.emulators.latent import Latent
from finefield.numerics.basis import principal
from finefield.numerics.graphs import Graph
from finefield.numerics.triangular import factorise, solve

if TYPE_CHECKING:
    from finefield.emulators.model import OutputModel


@dataclass(frozen=True, eq=False)
class LevelError:
    """The error that one level adds at some designs, with the level below at its mean."""

    level: int
    variance: np.ndarray  # (n,), up to a constant
    causes: dict[int, np.ndarray]  # (n,): the variance that it causes at each level from its own up, over the points
    _graph: Graph
    _stage: int
    _u: np.ndarray
    _w: np.ndarray

    def covariance(self, rows: slice) -> np.ndarray:
        """(rows, n), on the scale of `variance`."""
        below = {f"mean_{self._stage - 1}": self._w[rows], f"below_{self._stage}": self._w}
        return self._graph(f"covariance_{self._stage}", u=self._u[rows], v=self._u, **below)[0]


def level_errors(model: "OutputModel", u: np.ndarray, weights: np.ndarray) -> list[LevelError]:
    """Lower levels keep their variance only as a sum over points, so they borrow the finest level's weighting."""
    stages = range(len(model.levels))
    names = ["mean", *(f"{name}_{k}" for name in ("mean", "parts", "variance") for k in stages)]
    at = dict(zip(names, model.graph(*names, u=u), strict=True))
    scales = model.gains(Latent.exact(at["mean"]), weights)
    if model.logarithmic and not model.in_logarithms:
        scales = scales * at["mean"] ** 2
    errors = []
    for k in stages:
        causes = {model.levels[j]: at[f"parts_{j}"][:, k] * scales[..., k] for j in stages[k:]}
        below = at[f"mean_{k - 1}"] if k else u[:, :0]
        errors.append(LevelError(model.levels[k], at[f"variance_{k}"], causes, model.graph, k, u, below))
    return errors


@dataclass(frozen=True, eq=False)
class Differences:
    """A `stacking` model as the sum of its interpolants, one for each level's difference from the last."""

    _model: "OutputModel"

    def _each(self, name: str, first: int = 0, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._model.graph(*(f"{name}_{k}" for k in range(first, len(self._model.levels))), **inputs)

    @property
    def smoothness(self) -> float:
        """ν, the least over the levels."""
        return float(np.min(self._each("smoothness")))

    @property
    def inverse_lengths(self) -> np.ndarray:
        """(levels, inputs), in the unit cube."""
        return np.array(self._each("inverse_lengths"))

    @cached_property
    def native_norms(self) -> np.ndarray:
        """(levels, points): R = sqrt(zᵀK⁻¹z) of each level's difference z, at each of the finest mesh's points."""
        vectors, whitened, norms = self._model.vectors, self._each("whitened"), []
        lift, transfers = np.eye(whitened[-1].shape[1], len(vectors)), self._each("transfer", 1)
        for white in reversed(whitened):
            norms.append(np.linalg.norm(principal(white @ lift) @ vectors, axis=0))
            lift = transfers.pop() @ lift if transfers else lift
        return np.array(norms[::-1]) + 0 * self._model.offset

    def powers(self, u: np.ndarray) -> np.ndarray:
        """(levels, designs): the power function sqrt(1 - kᵀK⁻¹k), widened for the unknown constant."""
        return np.sqrt(self._each("variance", u=u))

    def future_powers(self, level: int, added: np.ndarray, u: np.ndarray) -> np.ndarray:
        """(1 + len(added), designs): a level's power function now, and after each of the designs `added` in turn.

        A Cholesky factor holds those of its leading rows, so one solve gives every count.
        """
        variance, noise = self._model.graph(f"variance_{level}", f"noise_{level}", u=u)
        if not len(added):
            return np.sqrt(variance)[None]
        (covariance,) = self._model.graph(f"covariance_{level}", u=added, v=np.vstack([added, u]))
        among, across = np.hsplit(covariance, [len(added)])
        explained = np.cumsum(solve(factorise(among, np.full(len(added), noise))[0], across) ** 2, axis=0)
        return np.sqrt(np.vstack([variance, np.maximum(variance - explained, noise)]))

    def last(self, u: np.ndarray) -> np.ndarray:
        """(designs, points): the finest level's field, less the departure of the level below from its runs' mean."""
        (difference,) = self._each("difference", len(self._model.levels) - 1, u=u)
        return self._model.mean(Latent.exact(difference[:, : len(self._model.vectors)]))
