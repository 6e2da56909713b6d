"""Choosing a process's parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.special import chdtri

from finefield.numerics.likelihood import KernelFamily, KnownNoise, Likelihood, Parameters, noise
from finefield.numerics.process import Process

MOST_RUNS = 256  # parameters are fitted on this many runs; all runs are then conditioned on
SCANT = 20  # fewer runs cannot show an error that comes one time in twenty
_SEARCH = {"maxiter": 60, "ftol": 1e-5, "gtol": 1e-2, "maxls": 8, "maxcor": 20}


@dataclass(frozen=True)
class Trained:
    process: Process
    parameters: Parameters
    rho: float
    optimism: float
    shortfall: float = 1.0  # see `Likelihood.shortfall`: the residuals then understate the process's variance


def optimism(parameters: float, runs: int) -> float:
    """By how much squared errors on new runs exceed leave-one-out ones, which had a say in the parameters.

    This is Mallows' estimate for least squares: twice the parameters over the runs.
    """
    return 1 + 2 * parameters / max(runs - 1, 1)


def train(
    family: KernelFamily,
    points: np.ndarray,
    values: np.ndarray,
    start: Parameters | None = None,
    regressor: np.ndarray | None = None,
    input_variance: np.ndarray | None = None,
    among: np.ndarray | None = None,
    known: KnownNoise | None = None,
) -> Trained:
    """Fit a process to values (n, r), from `start` or else from a few guesses. See `Likelihood` for the rest.

    The parameters are chosen on the rows `among`, if given.
    """
    rows = np.random.default_rng(0).permutation(len(points))[:MOST_RUNS] if len(points) > MOST_RUNS else slice(None)
    rows = rows if among is None else among
    likelihood = Likelihood(
        family,
        points[rows],
        values[rows],
        None if regressor is None else regressor[rows],
        None if input_variance is None else input_variance[rows],
        None if known is None else known[rows],
    )
    theta = _search(likelihood, start, afresh=start is None or (len(points) < SCANT and likelihood.outputs > 1))
    kernel, rho = likelihood.kernel(theta), 0.0
    stated = 0.0 if known is None else likelihood.known_noise(theta, known)
    nuggets = noise(theta, kernel.diagonal(points), input_variance) + stated
    if regressor is not None:
        along = Process.condition(kernel, nuggets, points, regressor).weights
        rho = float(
            np.vdot(along, values - values.mean(axis=0))
            / (np.vdot(along, regressor - regressor.mean(axis=0)) or np.inf)
        )
        values = values - rho * regressor
    allowance = optimism(len(likelihood.mean) + (regressor is not None), len(points))
    process = Process.condition(kernel, nuggets, points, values, stated)
    return Trained(process, theta, rho, allowance, likelihood.shortfall(theta))


def _search(likelihood: Likelihood, start: Parameters | None, afresh: bool) -> Parameters:
    """Climb from `start`, or `afresh` from the best guess: from three, when scant data makes several peaks likely.

    Given both, the fresh peak is taken unless a likelihood-ratio test rejects it, for it owes nothing to `start`.
    """
    step = np.minimum(likelihood.deviation, 3.0)  # the search runs in units of the priors' deviations
    reach = np.minimum(6 * likelihood.deviation, 20)
    bounds = np.column_stack([likelihood.mean - reach, likelihood.mean + reach]) / step[:, None]

    def scaled(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = likelihood(point * step)
        return loss, gradient * step

    def climb(vector: np.ndarray, steps: int) -> OptimizeResult:
        options = _SEARCH | {"maxfun": steps}
        return minimize(scaled, vector / step, jac=True, method="L-BFGS-B", bounds=bounds, options=options)

    best = None
    if afresh:
        usual = likelihood.unpack(likelihood.mean)["scale0"]
        guesses = [{"scale0": usual + k, "nugget": np.array([nugget])} for k in (-1, 0, 1, 2) for nugget in (-16, -6)]
        vectors = sorted(map(likelihood.pack, guesses), key=lambda vector: likelihood(vector)[0])
        several = start is None and len(likelihood.points) * likelihood.outputs < 40
        peaks = [climb(vector, 30 if start else 60) for vector in vectors[: 3 if several else 1]]
        best = min(peaks, key=lambda peak: peak.fun)
    if start is not None:
        known = likelihood.pack(start)
        if best is None or best.fun > likelihood(known)[0] + chdtri(len(known), 0.05) / 2:
            best = climb(known, 20)
    assert best is not None, "there is a start, or the search is afresh"
    return likelihood.unpack(best.x * step)
