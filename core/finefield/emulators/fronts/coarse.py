"""Finding the warp and the aligned field of a real coarse run that the model has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from finefield.emulators.fronts.frame import Frame
from finefield.emulators.model import OutputModel
from finefield.numerics.basis import Runs, Span, spread_points
from finefield.stored import stored

_MOST_VECTORS = 48  # of each basis; the other coefficients stay as predicted
_MOST_POINTS = 4096
_STEP = 1e-4  # of a coefficient's spread over the runs, for its derivative


@stored("CoarseBasis")
@dataclass(frozen=True, eq=False)
class CoarseBasis:
    """The cheapest level's warps and aligned fields. Each basis is the runs' mean, then its leading vectors.

    The vectors have the size of the runs' spread along them.
    """

    frame: Frame  # of some of that level's points
    points: np.ndarray  # their numbers
    warp: np.ndarray  # (1 + vectors, k)
    aligned: np.ndarray  # (1 + vectors, nodes)

    @classmethod
    def of(cls, frame: Frame, present: np.ndarray, *members: tuple[OutputModel, np.ndarray]) -> "CoarseBasis":
        """`members` are the models of the warp and of the aligned field, each with its runs at that level."""
        bases, points = [], spread_points(present, _MOST_POINTS)
        for model, runs in members:
            centred = Runs(runs, centred=True)
            vectors = Span(centred, model.coarse_mix[:_MOST_VECTORS]).dense()
            spreads = (centred.columns(slice(None)) @ vectors.T).std(axis=0)
            bases.append(np.vstack([runs.mean(axis=0), spreads[:, None] * vectors]))
        return cls(frame.at(points), points, *bases)

    def matched(self, fields: np.ndarray, warp: np.ndarray, aligned: np.ndarray) -> np.ndarray:
        """The coefficients of both, side by side, that best give `fields` (n, d), from their predicted values."""
        found = np.hstack([warp, aligned])
        spreads = [np.linalg.norm(basis[1:], axis=1) for basis in (self.warp, self.aligned)]
        columns = np.append(np.arange(len(spreads[0])), warp.shape[1] + np.arange(len(spreads[1])))
        sizes = np.concatenate(spreads).clip(1e-300)
        for row, field in zip(found, fields[:, self.points], strict=True):
            row[columns] = sizes * self._fitted(field, row[columns] / sizes)
        return found

    def _built(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The warp's coefficients and the aligned field, each one row."""
        warp, aligned = np.split(z, [len(self.warp) - 1])
        return self.warp[:1] + warp @ self.warp[1:], self.aligned[:1] + aligned @ self.aligned[1:]

    def _fitted(self, field: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """A shift can also be had by changing the aligned field. So a step of one spread costs as much as the guess's
        whole misfit, which keeps the answer among those that the runs make likely.
        """
        cost = np.linalg.norm(self.frame.read(*self._built(guess))[0] - field) / np.sqrt(len(guess)) or 1.0

        def misfit(z: np.ndarray) -> np.ndarray:
            return np.append((self.frame.read(*self._built(z))[0] - field) / cost, z - guess)

        def slopes(z: np.ndarray) -> np.ndarray:
            warp, aligned = self._built(z)
            read, gain = self.frame.reader(self.frame.places(warp)), self.frame.warp.gain(warp)
            warps = np.vstack([warp, warp + _STEP * self.warp[1:]])
            fields = self.frame.read(warps, np.repeat(aligned, len(warps), axis=0))
            rows = np.vstack(
                [(fields[1:] - fields[0]) / _STEP, *(gain * read(each) for each in self.aligned[1:, None])]
            )
            return np.vstack([rows.T / cost, np.eye(len(z))])

        return least_squares(misfit, guess, slopes, x_scale=1.0, ftol=1e-2, max_nfev=12).x
