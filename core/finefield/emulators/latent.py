"""What a model knows at some designs before any field is built. Other code only hands it back to the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from finefield.numerics.basis import blocks


@dataclass(frozen=True, eq=False)
class Latent:
    """A row for each design. Rows can be picked, averaged and subtracted, as the fields that they stand for can."""

    mean: np.ndarray  # (n, r): the coefficients
    parts: np.ndarray  # (n, stages): the total variance that each stage causes, cheapest first; (n, 0) if not asked for

    @classmethod
    def exact(cls, mean: np.ndarray) -> "Latent":
        return cls(mean, mean[:, :0])

    @classmethod
    def unknown(cls, u: np.ndarray) -> "Latent":
        """What lies below the cheapest level, at designs u: no coefficients and no parts."""
        return cls(u[:, :0], u[:, :0])

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, rows: Any) -> "Latent":
        return Latent(self.mean[rows], self.parts[rows])

    def __sub__(self, other: "Latent") -> "Latent":
        """The difference of the means, for `Basis.mean_product`."""
        return Latent.exact(self.mean - other.mean)

    def above(self, other: "Latent") -> "Latent":
        """The means of both: these rows, and then the other's."""
        return Latent.exact(np.vstack([self.mean, other.mean]))

    def average(self) -> "Latent":
        """One row: the mean over the designs."""
        return Latent.exact(self.mean.mean(axis=0, keepdims=True))


@dataclass(frozen=True, eq=False)
class Basis:
    """Some of a model's points, at which fields are linear in their coefficients. See `Model.pointwise`."""

    offset: np.ndarray
    vectors: np.ndarray
    floor: float = -np.inf

    def average(self, latent: Latent) -> np.ndarray:
        """(points,): the mean of the fields."""
        return np.maximum(latent.average().mean[0] @ self.vectors + self.offset, self.floor)

    def mean_product(self, left: Latent, right: Latent) -> np.ndarray:
        """(points,): the mean over the rows of the product of two differences of fields. No field is built."""
        moments, product = left.mean.T @ right.mean / len(left), np.empty(len(self.offset))
        for block in blocks(len(product)):
            product[block] = np.einsum("rd,rd->d", moments @ self.vectors[:, block], self.vectors[:, block])
        return product + 0 * self.offset

    def variance(self, latent: Latent) -> np.ndarray:
        """(points,): of the fields, about their mean."""
        departures = latent - latent.average()
        return self.mean_product(departures, departures).clip(min=0)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The fine runs, and their predictions when each is left out at every level. Rows are in no particular order."""

    u: np.ndarray  # (runs, p): their designs, in the unit cube
    truth: Latent
    predicted: Latent

    def __getitem__(self, rows: Any) -> "HeldOut":
        return HeldOut(self.u[rows], self.truth[rows], self.predicted[rows])
