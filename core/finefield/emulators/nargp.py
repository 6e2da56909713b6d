"""`nargp` and `greedy-nar`: Gaussian processes that take the coarse field as an input, propagated by sampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finefield.emulators import fine_only
from finefield.emulators.stages import Below, Fitted, Regression, TrainingTask, regress
from finefield.emulators.tiers import make_tiers
from finefield.numerics.fitting import train
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.likelihood import KernelFamily, TermSpec
from finefield.numerics.process import Process
from finefield.study import Study

_PAIRS, _DIRECTIONS, _COEFFICIENTS = 16, 8, 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampled(Regression):
    """A regression averaged over fixed draws of the level below."""

    draws: np.ndarray  # (samples, directions), with zero mean and unit covariance

    def push(self, u: np.ndarray, below: Below) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count, deviation = min(self.draws.shape[1], len(below.spread)), np.sqrt(below.total)[:, None]
        samples = [below.mean + deviation * step for step in self.draws[:, :count] @ below.spread[:count]]
        means, owns = zip(*((self.mean(u, w), self.variance(u, w)) for w in samples), strict=True)
        mean = _average(means)
        return mean, _average([(each - mean) ** 2 for each in means]).sum(axis=1), _average(owns)


def _average(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return sum(arrays[1:], arrays[0]) / len(arrays)


def train_nargp(task: TrainingTask) -> Fitted:
    """The kernel k₁(x, x') k₂(w, w') + k₃(x, x')."""
    if task.lower is None:
        return fine_only.train(task)
    feed = task.feed(_COEFFICIENTS)
    parts = [
        TermSpec("sqexp", task.beside_inputs(feed.shape[1])),
        TermSpec("sqexp", task.inputs + [-1] * feed.shape[1]),
    ]
    return _sampled(task, KernelFamily(parts), feed)


def train_greedy_nar(task: TrainingTask) -> Fitted:
    """A process from the coarse field alone to the fine one."""
    if task.lower is None:
        return fine_only.train(task)
    feed = task.feed(_COEFFICIENTS)
    return _sampled(task, KernelFamily([TermSpec("sqexp", [-1] * len(task.inputs) + [0] * feed.shape[1])]), feed)


def _sampled(task: TrainingTask, family: KernelFamily, feed: np.ndarray) -> Fitted:
    fitted, trained = regress(task, family, feed)
    half = np.linalg.qr(np.random.default_rng(task.seed).normal(size=(_PAIRS, _DIRECTIONS)))[0] * np.sqrt(_PAIRS)
    return replace(fitted, stage=Sampled(trained.process, feed, draws=np.vstack([half, -half])))


def greedy_order(study: Study, output: str, count: int) -> np.ndarray:
    """The coarse runs that `greedy-nar` would repeat on the fine mesh: each where its variance is then largest.

    The length scale is refitted after each pick, for as long as the study has the fine runs that were picked.
    """
    levels = [0, len(study.levels) - 1] if len(study.levels[-1]) else [0]
    coarse, fine = (tiers := make_tiers(study, output, levels, transfers=False, logarithm=False))[0], tiers[-1]
    feed = TrainingTask(fine, coarse, coarse.coefficients, coarse.coefficients, None, "sqexp", 0).feed(_COEFFICIENTS)
    points, twins = 0.5 + coarse.coefficients @ feed, study.match(study.levels[0].inputs, -1)
    kernel = Kernel((Term("sqexp", 1.0, np.eye(feed.shape[1])),))
    picks = [int(np.linalg.norm(points - 0.5, axis=1).argmax())]
    while len(picks) < min(count, len(points)):
        if len(picks) > 3 and (twins[picks] >= 0).all():
            family = KernelFamily([TermSpec("sqexp", [0] * feed.shape[1])])
            kernel = train(family, points[picks], fine.coefficients[twins[picks]]).process.kernel
        variance = Process.condition(kernel, 1e-10, points[picks], np.zeros((len(picks), 1))).variance(points)
        variance[picks] = -1
        picks.append(int(variance.argmax()))
    return np.array(picks[:count])
