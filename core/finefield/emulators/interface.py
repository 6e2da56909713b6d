"""What every kind of model tells the rest of the program."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import numpy as np

from finefield.emulators.latent import Basis, HeldOut, Latent

if TYPE_CHECKING:
    from finefield.emulators.levelwise import LevelError
    from finefield.emulators.reducers import Reducer


class Model:
    """Predicts one output through a few coefficients, whose covariance is Σ_j parts_j · shapes_jᵀshapes_j.

    `latent`, `mean`, `variance` and `loadings` can be traced into a graph.
    """

    levels: tuple[int, ...]  # the study's level for each stage
    shapes: tuple[np.ndarray, ...]
    dof: float  # of the Student tails
    logarithmic: bool  # whether this is a positive output whose errors are relative ones
    positive: bool  # whether a prediction below zero is put at zero
    noise: float  # the known standard deviation of a run at the top level, which the variance leaves out

    @property
    def width(self) -> int:
        """The number of points: 1 for a scalar."""
        raise NotImplementedError

    @property
    def in_logarithms(self) -> bool:
        """Whether the coefficients give the field's logarithm."""
        raise NotImplementedError

    @property
    def slow(self) -> bool:
        """Whether every use has to build whole fields, so that thousands of designs take seconds."""
        return False

    @property
    def floor(self) -> float:
        """What no prediction is less than."""
        return 0.0 if self.positive or self.logarithmic else -np.inf

    def latent(self, u: np.ndarray, variance: bool = True, coarse: np.ndarray | None = None) -> Latent:
        """What is known at designs u (n, p) in the unit cube. It is quicker without `variance`.

        `coarse` is what `project` made of real runs of the cheapest level at those designs.
        """
        raise NotImplementedError

    @property
    def held_out(self) -> HeldOut:
        raise NotImplementedError

    def mean(self, latent: Latent) -> np.ndarray:
        """(n, points); NaN at masked points."""
        raise NotImplementedError

    def variance(self, latent: Latent) -> np.ndarray:
        """(n, points): the squared error to expect."""
        raise NotImplementedError

    def loadings(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        """(n, k): a `Reading`'s loadings, for a number whose derivative in the field's values is `weights`.

        They are (n, points) or (1, points). Those of masked points are ignored.
        """
        raise NotImplementedError

    def at(self, points: np.ndarray) -> Self:
        """This model on some of its points, by their numbers. It takes the same `Latent`, and has the same errors."""
        raise NotImplementedError

    def blurred(self, variance: np.ndarray) -> Self:
        """With this further `variance` at each point for a held-out run. It grows and shrinks with the model's own."""
        raise NotImplementedError

    def reducer(self, kind: str, weights: np.ndarray) -> "Reducer":
        """The "min", "max" or "std" over the points with `weights`. Any other kind is the weighted sum."""
        raise NotImplementedError

    def variance_by_level(self, latent: Latent, weights: np.ndarray) -> np.ndarray:
        """(n, len(levels)): the variance that each level causes, summed over the points with `weights`."""
        raise NotImplementedError

    def level_errors(self, u: np.ndarray, weights: np.ndarray) -> "list[LevelError]":
        """The errors that the levels add at designs u, with variances summed over the points with `weights`."""
        raise NotImplementedError

    def project(self, runs: np.ndarray, fields: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The coefficients of real coarse `fields` (n, d) at designs u, given the coarse `runs` of training."""
        raise NotImplementedError

    @property
    def documented(self) -> dict[str, np.ndarray]:
        """The arrays that other programs find by name in a project file."""
        raise NotImplementedError

    @property
    def portable_bytes(self) -> tuple[int, int]:
        """The size of what another program needs to predict no points, and what each point adds."""
        raise NotImplementedError

    def pointwise(self, latent: Latent, statistic: Callable[[Basis, Latent], np.ndarray]) -> np.ndarray:
        """(..., points): a `statistic` of the fields at each point. It may average and subtract its rows."""
        raise NotImplementedError

    def draw(self, latent: Latent, rng: np.random.Generator) -> Latent:
        """One possible truth at each design, with normal errors."""
        mean = latent.mean.copy()
        for part, shape in zip(latent.parts.T, self.shapes, strict=True):
            mean += np.sqrt(part)[:, None] * (rng.standard_normal((len(mean), len(shape))) @ shape)
        return Latent.exact(mean)

    def through_shapes(self, latent: Latent, gradient: np.ndarray) -> np.ndarray:
        """(n, k): the loadings of a number with this gradient (n, r) in the coefficients."""
        return np.hstack(
            [np.sqrt(latent.parts[:, k : k + 1]) * (gradient @ shape.T) for k, shape in enumerate(self.shapes)]
        )
