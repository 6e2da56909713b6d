"""`sc` and `feature-sc`: combine the fine runs as the coarse field combines the coarse ones (Xing, Shah and others).

The fine field is Σ c_i yH_i with G c = g. A constant feature makes the c_i sum to one, so unit offsets cancel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from finefield.emulators import fine_only
from finefield.emulators.factorial import held_out
from finefield.emulators.stages import Fitted, Stage, TrainingTask
from finefield.numerics.fitting import optimism
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.likelihood import rounded
from finefield.numerics.process import Process, misfit

# Each takes the field mapped so that the coarse runs span 0 to 1, and is finite beyond that range.
FEATURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "square": np.square,
    "exp": lambda t: np.exp(np.minimum(2 * t, 20)),
    "ln": lambda t: np.log(np.maximum(t, -0.05) + 0.1),
    "sin": lambda t: np.sin(np.pi * t),
    "sqrt": lambda t: np.sqrt(np.maximum(t + 0.1, 0)),
    "abs": lambda t: np.abs(t - 0.5),
    "cos": lambda t: np.cos(np.pi * t),
}
_POINTS, _MOST_RUNS = 256, 200
_PENALTIES = (1e-3, 1e-1, 1e1, 1e3)


@dataclass(frozen=True, eq=False)
class Collocation(Stage):
    """A process with the kernel κ(a, b) = a·b + Σ ω_k f_k(a)·f_k(b) on the coarse field."""

    process: Process
    offset: np.ndarray  # (s,) and
    vectors: np.ndarray  # (r below, s): the coarse field at a subset of the points, mapped to 0 to 1
    gains: dict[str, float]  # √ω for "linear" and each feature in use, times the scale that evens their traces
    centre: np.ndarray  # of the fine runs' feature vectors
    axes: np.ndarray  # (features, k): an orthonormal basis for them
    floor: float  # the nugget that the features displaced: they were fitted to these runs, and may not hold between

    def variance(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        return super().variance(u, w) + self.floor

    def arguments(self, u: np.ndarray, w: np.ndarray) -> np.ndarray:
        """The feature vector within the runs' span, then its distance from that span, which only adds variance."""
        features = _features(w, self.offset, self.vectors, self.gains) - self.centre
        within = features @ self.axes
        return 0.5 + np.column_stack([within, np.linalg.norm(features - within @ self.axes.T, axis=1)])


def _features(w: np.ndarray, offset: np.ndarray, vectors: np.ndarray, gains: dict[str, float]) -> np.ndarray:
    field = offset + w @ vectors
    return np.hstack([gain * (w if name == "linear" else FEATURES[name](field)) for name, gain in gains.items()])


def train_sc(task: TrainingTask) -> Fitted:
    return _train(task, [])


def train_feature_sc(task: TrainingTask) -> Fitted:
    return _train(task, list(FEATURES))


def _train(task: TrainingTask, names: list[str]) -> Fitted:
    if task.lower is None:
        return fine_only.train(task)
    values, vectors = task.lower.sample(_POINTS)
    span = np.ptp(values) or 1.0
    offset, vectors = (values.mean(axis=0) - values.min()) / span, vectors / span
    rows = np.random.default_rng(0).permutation(len(task.w) if task.among is None else task.among)[:_MOST_RUNS]
    grams, scales = [], {}
    for name in ["linear", *names]:
        features = _features(task.w[rows], offset, vectors, {name: 1.0})
        features -= features.mean(axis=0)
        scales[name] = np.sqrt(len(rows)) / (np.linalg.norm(features) or 1)
        features = rounded(features * scales[name])
        grams.append(features @ features.T)
    input_variance = np.zeros(len(task.w)) if task.input_variance is None else task.input_variance
    omega, nugget, plain = choose_weights(
        grams[0] + np.diag(input_variance[rows].astype(np.float32)), np.array(grams[1:]), task.tier.coefficients[rows]
    )
    gains = {
        name: float(scales[name] * np.sqrt(weight)) for name, weight in zip(scales, [1, *omega], strict=True) if weight
    }
    features = _features(task.w, offset, vectors, gains)
    centre = features.mean(axis=0)
    axes = np.linalg.qr((features - centre).T)[0]
    points = 0.5 + np.column_stack([(features - centre) @ axes, np.zeros(len(features))])
    kernel = Kernel((Term("linear", 1.0, np.eye(points.shape[1])),))
    process = Process.condition(kernel, nugget + input_variance, points, task.tier.coefficients)
    tuned = 1 + (len(omega) if omega.any() else 0)
    allowance = optimism(tuned, len(features))
    residuals, factors = held_out(process, task.tier)
    floor = float(np.clip(plain - nugget, 0, np.median(factors) / 4))
    stage = Collocation(process, offset, vectors, gains, centre, axes, floor)
    return Fitted(stage, residuals, factors + floor, allowance, partial(_train, names=names))


def choose_weights(linear: np.ndarray, grams: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The weights ω ≥ 0 and the nugget that minimise the leave-one-out misfit plus λ‖ω‖₁; then the nugget for ω = 0.

    The misfit alone would always pick λ = 0, so λ is the largest that leaves it within a standard error of the best.
    """
    eye, values = np.eye(len(linear)), rounded(values / (np.linalg.norm(values) or 1))
    nuggets = 10.0 ** np.arange(-13, 1.1, 0.5)
    plain = [misfit(linear + nugget * eye, values)[0] for nugget in nuggets]
    sums = np.sum(plain, axis=1)
    best = np.flatnonzero(sums <= 1.02 * sums.min())[-1]  # of equally good nuggets, the largest is the most stable
    unit = plain[best].sum() + 1e-30
    path = [(np.append(np.zeros(len(grams)), nuggets[best]), plain[best])]
    if len(grams) and len(linear) > 3:
        pieces = np.concatenate([grams, eye[None]])

        def objective(logs: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
            weights = np.exp(logs)
            errors, pull = misfit(linear + np.tensordot(weights, pieces, 1), values)
            cost = errors.sum() / unit + penalty * weights[:-1].sum() + 1e-30
            slope = np.tensordot(pieces, pull, 2) / unit + np.append(np.full(len(grams), penalty), 0)
            return float(np.log(cost)), slope * weights / cost

        starts = [np.log([size] * len(grams) + [nuggets[best] * k]) for size in (1e-6, 1e-3, 1e-1) for k in (1, 1e-2)]
        for penalty in _PENALTIES[::-1]:
            start = min(starts, key=lambda logs: objective(logs, penalty)[0])
            bounds, options = [(-30, 5)] * len(start), {"maxfun": 30, "ftol": 1e-4}
            starts.append(minimize(objective, start, (penalty,), "L-BFGS-B", True, bounds=bounds, options=options).x)
            logs = starts[-1].copy()
            for k in np.argsort(logs[:-1]):  # a search in logarithms only approaches zero
                without = np.where(np.arange(len(logs)) == k, -np.inf, logs)
                if objective(without, penalty)[0] <= objective(logs, penalty)[0] + 1e-3:
                    logs = without
            path.append((np.exp(logs), misfit(linear + np.tensordot(np.exp(logs), pieces, 1), values)[0]))
    least = min((errors for _, errors in path), key=np.sum)
    chosen = next(w for w, errors in path if (errors - least).sum() <= (errors - least).std() * np.sqrt(len(least)))
    return chosen[:-1], float(chosen[-1]), float(nuggets[best])
