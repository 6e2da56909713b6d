"""`stacking`: interpolate the difference between each level and the one below, and add the differences up.

Sung, Ji, Mak, Wang and Tang (SIAM/ASA Journal on Uncertainty Quantification, 2024).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from finefield.emulators.factorial import held_out
from finefield.emulators.stages import Fitted, Regression, TrainingTask
from finefield.errors import FinefieldError
from finefield.numerics.basis import principal
from finefield.numerics.fitting import optimism
from finefield.numerics.kernels import Kernel, Term, profile
from finefield.numerics.process import Process, misfit

SMOOTHNESS = {"matern32": 1.5, "matern52": 2.5}

_NUGGET = 1e-13
_MOST_RUNS = 256  # the kernel is chosen on this many
_EVIDENCE = 16  # runs; the error rests on the few worst runs, so more do not make it a surer guide
_PRIOR = 1.0  # deviation of the log inverse length scales about zero; a few runs alone would choose wildly


@dataclass(frozen=True, eq=False)
class Difference(Regression):
    """The level below plus an interpolant, with what `levelwise.Differences` needs to bound its error."""

    def extras(self, u: np.ndarray, w: np.ndarray) -> dict[str, Any]:
        process, (term,) = self.process, self.process.kernel.terms
        return {
            "difference": process.mean(u),
            "smoothness": SMOOTHNESS[term.shape],
            "inverse_lengths": term.view.diagonal(),
            "noise": process.noise.min(),
            "whitened": process.factor.T @ process.weights,
        } | ({} if self.transfer is None else {"transfer": self.transfer})


def train(task: TrainingTask) -> Fitted:
    """Z = fine - coarse, by a Matérn kernel whose smoothness and length scales give the least leave-one-out error."""
    tier = task.tier
    if task.lower is not None and tier.transfer is None:
        raise FinefieldError("Stacking subtracts levels whose meshes differ. Give the coordinates of every mesh.")
    differences = tier.coefficients if tier.transfer is None else tier.coefficients - task.w @ tier.transfer
    # Added runs leave this sample mostly as it was, so the kernel does not jump from step to step.
    rows = np.random.default_rng(0).random(len(tier.u)).argsort()[:_MOST_RUNS]
    sample = differences[rows] - differences[rows].mean(axis=0)
    sample = principal(sample.T).T / (np.linalg.norm(sample) or 1)
    searches = {shape: _search(shape, tier.u[rows], sample) for shape in SMOOTHNESS}
    shape = min(searches, key=lambda name: searches[name][0])
    kernel = Kernel((Term(shape, 1.0, np.diag(np.exp(searches[shape][1]))),))
    process = Process.condition(kernel, _NUGGET, tier.u, differences)
    stage = Difference(process, np.empty((task.w.shape[1], 0)), tier.transfer)
    return Fitted(stage, *held_out(process, tier), optimism(tier.u.shape[1] + 1, len(rows)))


def _search(shape: str, u: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
    starts = [np.full(u.shape[1], level - np.log(u.shape[1]) / 2) for level in (-1.0, 0.5, 2.0)]
    start = min(starts, key=lambda scales: leave_one_out_loss(scales, shape, u, values)[0])
    bounds, options = [(-4, 5)] * len(start), {"maxfun": 40, "ftol": 1e-5}
    best = minimize(leave_one_out_loss, start, (shape, u, values), jac=True, bounds=bounds, options=options)
    return float(best.fun), best.x


def leave_one_out_loss(scales: np.ndarray, shape: str, u: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
    """(n/2) ln of the squared leave-one-out error, plus a weak prior, and its gradient in the log inverse lengths."""
    seen = u * np.exp(scales)
    matrix, slope = profile(shape, cdist(seen, seen, "sqeuclidean"))
    errors, pull = misfit(matrix + _NUGGET * np.eye(len(u)), values)
    error, links = errors.sum() + 1e-24, (pull + pull.T) / 2 * slope
    gradient = 4 * (links.sum(axis=1) @ seen**2 - (seen * (links @ seen)).sum(axis=0))
    half = min(len(u) - 1, _EVIDENCE) / 2
    return half * np.log(error) + scales @ scales / (2 * _PRIOR**2), half * gradient / error + scales / _PRIOR**2
