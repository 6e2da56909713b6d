"""A few designs' fields, and the ways in which they may be wrong. The same lines run on arrays and on symbols."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from finefield.emulators.fronts.frame import Places, Reader
from finefield.emulators.latent import Latent
from finefield.emulators.model import valued
from finefield.emulators.reducers import REACH

if TYPE_CHECKING:
    from finefield.emulators.fronts.model import WarpedModel


@dataclass(frozen=True, eq=False)
class Fields:
    """Arrays are (n, points), and are built when asked for. Errors are those before any logarithm is undone."""

    model: "WarpedModel"
    warp: Latent
    aligned: Latent
    rest: Latent

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(n, k), of the warps."""
        return self.model.warp.mean(self.warp)

    @cached_property
    def on_grid(self) -> np.ndarray:
        """(n, nodes): the aligned fields."""
        return self.model.aligned.mean(self.aligned)

    @cached_property
    def _places(self) -> Places:
        return self.model.frame.places(self.coefficients)

    @cached_property
    def mean(self) -> np.ndarray:
        field = self.model.frame.read(self.coefficients, self.on_grid, self.model.frame.reader(self._places))
        return valued(field + self.model.rest.mean(self.rest), self.model)

    @property
    def slope(self) -> np.ndarray | float:
        """Of the values in what the coefficients give."""
        return self.mean if self.model.logarithmic else 1.0

    @cached_property
    def _roughly(self) -> Reader:
        return self.model.frame.reader(self._places, linear=True)

    @cached_property
    def _gain(self) -> np.ndarray:
        return self.model.frame.warp.gain(self.coefficients)

    @cached_property
    def _centre(self) -> np.ndarray:
        return self._roughly(self.on_grid)

    @cached_property
    def shifts(self) -> list[list[np.ndarray]]:
        """Along each axis, the changes if the field lies `REACH` deviations to one side, and to the other."""
        frame, places, shifts = self.model.frame, self._places, []
        for axis in np.flatnonzero(self.model.misplacement.any(axis=(1, 2))).tolist():
            reach = REACH * np.sqrt(self._roughly(self.warp.parts @ self.model.misplacement[axis]))
            moved = ([*places[:axis], places[axis] + step, *places[axis + 1 :]] for step in (reach, -reach))
            shifts.append(
                [self._gain * (frame.reader(each, linear=True)(self.on_grid) - self._centre) for each in moved]
            )
        return shifts

    @cached_property
    def position(self) -> np.ndarray:
        """The variance from the steeper secant: the true front may lie where the predicted field is flat."""
        return reduce(add, (np.maximum(up**2, down**2) for up, down in self.shifts), 0 * self._centre) / REACH**2

    @cached_property
    def heights(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The variances from the warp's gain, from the aligned field, and from what resampling loses."""
        model, warp = self.model, self.model.frame.warp
        growth = np.array([[np.sum((shape @ model.warp.vectors @ warp.growth) ** 2)] for shape in model.warp.shapes])
        gain = (self._gain * (self._centre - warp.origin)) ** 2 * (self.warp.parts @ growth)
        return gain, self._gain**2 * self._roughly(model.aligned.variance(self.aligned)), model.rest.variance(self.rest)

    @property
    def variance(self) -> np.ndarray:
        variance = reduce(add, self.heights, self.position)
        if (jumps := self.model.jumps) is None:
            return variance
        return variance + self._gain**2 * self._roughly(jumps + 0 * self._gain)
