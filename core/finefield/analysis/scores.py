"""Scores of predictions against true runs.

Arrays are (runs, points), or (runs,) for a scalar output. Every point counts alike, and masked points (NaN in the
truth) are left out. A prediction that is NaN where the truth is not makes the score NaN, so it cannot hide.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

# A point whose deviation across runs is under this share of the largest is held fixed, as on a boundary.
STILL = 1e-6
# Differences under this share of a value are rounding, not variation.
ROUNDING = 1e-13
_BLOCK = 32_768  # points scored at a time, few enough to stay in the processor's cache
_STEPS = 4096


def _present(truth: ArrayLike, *others: ArrayLike) -> list[np.ndarray]:
    """The arrays as (runs, points), without the masked points, or the runs that could not be morphed."""
    runs = np.asarray(truth, dtype=float)
    tables = [np.broadcast_to(np.asarray(a, dtype=float), runs.shape).reshape(len(runs), -1) for a in (runs, *others)]
    tables = tables if (rows := _filled(tables[0])).all() else [table[rows] for table in tables]
    keep = np.isfinite(tables[0]).all(axis=0)
    return tables if keep.all() else [table[:, keep] for table in tables]


def _filled(runs: np.ndarray) -> np.ndarray:
    """The rows with any value, or all if there is none."""
    empty = np.isnan(runs).all(axis=1)
    return ~empty | empty.all()


def root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def rmse(mean: ArrayLike, truth: ArrayLike) -> float:
    """Root mean square error over runs and points, in the output's unit."""
    true, predicted = _present(truth, mean)
    return root_mean_square(predicted - true)


def variation(truth: ArrayLike) -> float:
    """How much the runs differ: the root of the mean over points of the variance across runs, in the output's unit."""
    (true,) = _present(truth)
    spread = float(np.sqrt(true.var(axis=0).mean()))
    return spread if spread > ROUNDING * np.abs(true).max() else 0.0


def relative_error(mean: ArrayLike, truth: ArrayLike) -> float:
    """The RMSE as a fraction of the run-to-run variation, which no offset can flatter. NaN if the runs are alike."""
    spread = variation(truth)
    return rmse(mean, truth) / spread if spread else np.nan


def moving_points(truth: np.ndarray) -> np.ndarray:
    """Which points of (runs, points) change from run to run. An interval says nothing about the others."""
    deviation = np.nan_to_num(truth[_filled(truth)].std(axis=0), nan=-1.0)
    return deviation >= STILL * max(deviation.max(), 0.0)


def coverage(low: ArrayLike, high: ArrayLike, truth: ArrayLike) -> float:
    """The fraction of true values inside their intervals, over the points that change from run to run."""
    true, below, above = _present(truth, low, high)
    return float(((below <= true) & (true <= above))[:, moving_points(true)].mean())


def crps(mean: ArrayLike, std: ArrayLike, truth: ArrayLike, dof: float = np.inf) -> float:
    """Mean continuous ranked probability score, in the output's unit: small when bands are both right and tight.

    The forecast is mean + std * t, with t a Student variable of `dof` degrees of freedom. It is infinite up to one.
    """
    if dof <= 1:
        return np.inf
    true, centre, scale = _present(truth, mean, std)
    miss = np.abs(true - centre)
    sharp = scale <= 1e-12 * miss  # a point forecast scores its miss
    z = miss / np.where(sharp, 1.0, scale)
    return float(np.where(sharp, miss, scale * _standard_crps(z, dof)).mean())


def of_run(
    true: np.ndarray,
    mean: np.ndarray,
    std: np.ndarray,
    dof: float,
    limits: np.ndarray,
    moving: np.ndarray,
    logarithmic: bool = False,
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """One run's RMSE and CRPS; the share of its `moving` points within each of `limits` deviations; and the averages
    of its truth, its prediction and the ends of its 95% interval. Arrays are (points,), with none masked.
    """
    squares, ranked, inside = 0.0, 0.0, np.zeros(len(limits))
    moving = moving if moving.any() else ~moving
    for start in range(0, len(true), _BLOCK):
        part = slice(start, start + _BLOCK)
        miss, scale = np.abs(true[part] - mean[part]), std[part]
        squares += float(miss @ miss)
        ranked += float(_tabled_crps(miss, scale, dof).sum())
        if logarithmic:
            miss = mean[part] * np.abs(np.log(np.maximum(true[part], 1e-300) / mean[part]))
        inside += [np.count_nonzero((miss <= limit * scale) & moving[part]) for limit in limits]
    centre, reach = mean.mean(), special.stdtrit(dof, 0.975) * std.mean()
    ends = (
        centre * np.exp(np.minimum(reach / centre, 300) * np.array([-1, 1]))
        if logarithmic
        else (centre - reach, centre + reach)
    )
    means = np.array([true.mean(dtype=float), centre, *ends])
    return np.sqrt(squares / len(true)), ranked / len(true), inside / np.count_nonzero(moving), means


def _tabled_crps(miss: np.ndarray, scale: np.ndarray, dof: float) -> np.ndarray:
    """CRPS = miss + scale · g(miss / (miss + scale)), where g is smooth and bounded, and is read from a table."""
    if dof <= 1 or not np.isfinite(total := miss + scale).all():
        return np.full(len(miss), np.inf)
    place = _STEPS * miss / np.maximum(total, 1e-300)
    left, table = place.astype(np.intp), _crps_table(dof)
    return miss + scale * (table[left] + (place - left) * np.diff(table)[left])


@lru_cache(32)
def _crps_table(dof: float) -> np.ndarray:
    shares = np.minimum(np.arange(_STEPS + 2) / _STEPS, 1 - 1e-7)
    z = shares / (1 - shares)
    return _standard_crps(z, dof) - z


def _standard_crps(z: np.ndarray, dof: float) -> np.ndarray:
    if np.isinf(dof):
        return z * (2 * special.ndtr(z) - 1) + np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2) - 1 / np.sqrt(np.pi)
    between = 2 * np.sqrt(dof) / (dof - 1) * np.exp(special.betaln(0.5, dof - 0.5) - 2 * special.betaln(0.5, dof / 2))
    density = np.exp(-(dof + 1) / 2 * np.log1p(z**2 / dof) - special.betaln(0.5, dof / 2)) / np.sqrt(dof)
    return z * (2 * special.stdtr(dof, z) - 1) + 2 * density * (dof + z**2) / (dof - 1) - between
