"""Finding the warp and the aligned field of a real coarse run that the model has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from finefield.emulators.fronts.frame import Frame
from finefield.emulators.latent import Latent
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

    def matched(self, fields: np.ndarray, warp: Latent, aligned: Latent) -> np.ndarray:
        """The coefficients of both, side by side, that best give `fields` (n, d), from their predicted values."""
        found = np.hstack([warp.mean, aligned.mean])
        spreads = [np.linalg.norm(basis[1:], axis=1) for basis in (self.warp, self.aligned)]
        columns = np.append(np.arange(len(spreads[0])), warp.mean.shape[1] + np.arange(len(spreads[1])))
        sizes = np.concatenate(spreads).clip(1e-300)
        for row, field in zip(found, fields[:, self.points], strict=True):
            row[columns] = sizes * self._fitted(field, row[columns] / sizes)
        return found

    def _fields(self, z: np.ndarray) -> np.ndarray:
        warp, aligned = np.hsplit(z, [len(self.warp) - 1])
        return self.frame.read(self.warp[0] + warp @ self.warp[1:], self.aligned[0] + aligned @ self.aligned[1:])

    def _fitted(self, field: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """A shift can also be had by changing the aligned field. So a step of one spread costs as much as the guess's
        whole misfit, which keeps the answer among those that the runs make likely.
        """
        eye = np.eye(len(guess))
        cost = np.linalg.norm(self._fields(guess[None])[0] - field) / np.sqrt(len(guess)) or 1.0

        def misfit(z: np.ndarray) -> np.ndarray:
            return np.append((self._fields(z[None])[0] - field) / cost, z - guess)

        def slopes(z: np.ndarray) -> np.ndarray:
            fields = self._fields(np.vstack([z, z + _STEP * eye]))
            return np.vstack([(fields[1:] - fields[0]).T / (_STEP * cost), eye])

        return least_squares(misfit, guess, slopes, method="lm", x_scale=1.0, ftol=1e-3, max_nfev=12).x
