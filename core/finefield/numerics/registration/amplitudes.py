"""How much stronger one run's features are than another's. Taken out, it cannot be mistaken for motion."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from finefield.numerics.likelihood import rounded
from finefield.numerics.registration.rasters import Raster

_SPREAD = 0.15  # of the peaks' logarithms; less is left to the aligned field
_UNEXPLAINED = 0.25  # of that spread
_BEND = 1.7  # keeps each law's pole outside the unit cube


@dataclass(frozen=True, eq=False)
class Amplitude:
    """A field stands above or below `origin` by a gain that is a product of power laws, one in each input."""

    origin: float
    bends: np.ndarray
    slopes: np.ndarray

    @classmethod
    def none(cls, inputs: int) -> "Amplitude":
        return cls(0.0, np.ones(inputs), np.zeros(inputs))

    @classmethod
    def fit(cls, designs: np.ndarray, raster: Raster) -> "Amplitude":
        """To the runs' peaks, measured from the value that the field has where it varies least."""
        runs, inputs = designs.shape
        values = raster.values[:, raster.inside > 0]
        spread = values.std(axis=0)
        quiet = np.sort(values[:, spread <= max(1.5 * spread.min(), 1e-3 * spread.max())].mean(axis=0))
        origin = float(quiet[len(quiet) // 2])
        peaks = np.abs(values - origin).max(axis=1)
        if runs < 3 * inputs + 3 or peaks.min() <= 1e-3 * peaks.max():
            return cls.none(inputs)
        logs = rounded(np.log(peaks) - np.log(peaks).mean())

        def solved(bends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            laws = _laws(designs, bends)
            laws -= laws.mean(axis=0)
            slopes = np.linalg.lstsq(laws, logs)[0]
            return slopes, np.append(laws @ slopes - logs, 1e-3 * bends)

        if logs.std() < _SPREAD:
            return cls.none(inputs)
        bends = least_squares(lambda b: solved(b)[1], np.full(inputs, 0.1), bounds=(-_BEND, _BEND), max_nfev=12).x
        slopes, misfit = solved(bends)
        return cls(origin, bends, slopes) if misfit[:runs].std() < _UNEXPLAINED * logs.std() else cls.none(inputs)

    def logarithms(self, designs: np.ndarray) -> np.ndarray:
        """(n,): of the gains."""
        return _laws(designs, self.bends) @ self.slopes

    def removed(self, designs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`values` (n, ...), as they would be with the gain of the middle design."""
        gains = np.exp(self.logarithms(designs)).reshape(-1, *[1] * (values.ndim - 1))
        return self.origin + (values - self.origin) / gains


def _laws(designs: np.ndarray, bends: np.ndarray) -> np.ndarray:
    bends = np.where(np.abs(bends) < 1e-9, 1e-9, bends)
    return np.log1p(bends * (designs.clip(-0.05, 1.05) - 0.5)) / bends
