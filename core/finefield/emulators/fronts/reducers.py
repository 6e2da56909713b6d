"""Reductions of a field that is read through a warp, and so has to be built."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from finefield.emulators.fronts.fields import Fields
from finefield.emulators.latent import Latent
from finefield.emulators.reducers import REACH, Reading, Reducer

if TYPE_CHECKING:
    from finefield.emulators.fronts.model import WarpedModel

_FEW_POINTS = 128  # an extreme over no more points than this is as quick as one over a shortlist


@dataclass(frozen=True)
class Warped(Reducer):
    """The "min", "max", "std" or weighted sum. A front's position counts by what it does to the number as a whole."""

    kind: str
    some: "WarpedModel"  # the model at the points that count
    weights: np.ndarray

    @classmethod
    def of(cls, model: "WarpedModel", kind: str, weights: np.ndarray) -> "Warped":
        points = np.flatnonzero(weights)
        return cls(model, kind, model if weights.all() else model.at(points), weights[points])

    def value(self, latent: Latent) -> np.ndarray:
        return self.some.built(latent, lambda fields: self._reduced(fields.mean))

    def read(self, latent: Latent) -> Reading:
        columns = self.some.built(latent, self._columns)
        return Reading(columns[:, 0], columns[:, 2:], columns[:, 1])

    @property
    def wide(self) -> bool:
        return self.kind in ("min", "max") and self.some.width > _FEW_POINTS

    def shortlist(self, latent: Latent) -> np.ndarray:
        def peaks(built: Fields) -> np.ndarray:
            sign = 1 if self.kind == "max" else -1
            changes = 0.0, sign * REACH * np.sqrt(built.heights[1] + built.heights[2]), *chain(*built.shifts)
            return np.column_stack([(sign * (built.mean + built.slope * each)).argmax(axis=1) for each in changes])

        return np.unique(self.some.built(latent, peaks))

    def among(self, points: np.ndarray) -> "Warped":
        return replace(self, some=self.some.at(points), weights=self.weights[points])

    def _reduced(self, fields: np.ndarray) -> np.ndarray:
        if self.kind in ("min", "max"):
            return fields.max(axis=1) if self.kind == "max" else fields.min(axis=1)
        total = fields @ self.weights
        return np.sqrt((fields - total[:, None]) ** 2 @ self.weights) if self.kind == "std" else total

    def _columns(self, built: Fields) -> np.ndarray:
        """A reading's value, extra variance and loadings, side by side."""
        fields, slope = built.mean, built.slope
        value, own = self._reduced(fields), (built.heights[1] + built.heights[2]) * slope**2
        if self.kind in ("min", "max"):
            sign = 1 if self.kind == "max" else -1
            pull = 1.0 * ((sign * fields).argmax(axis=1)[:, None] == np.arange(self.some.width))
            # A point just short of the peak, but less certain, may turn out to be the extreme.
            threat = (self._reduced(fields + sign * REACH * np.sqrt(own)) - value) / REACH
            extra = np.maximum(threat**2 - (pull * own).sum(axis=1), 0)
        elif self.kind == "std":
            pull = (fields - (fields @ self.weights)[:, None]) * self.weights / np.maximum(value, 1e-300)[:, None]
            extra = ((np.sqrt(value**2 + REACH**2 * (own @ self.weights)) - value) / REACH) ** 2
        else:
            pull, extra = self.weights[None], 0 * value
        bends = [
            (self._reduced(fields + slope * up) + self._reduced(fields + slope * down) - 2 * value) / REACH
            for up, down in built.shifts
        ]
        return np.column_stack([value, extra, self.some.first_order(built, pull * slope), *bends])
