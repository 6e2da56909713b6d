"""The steps of the calibration, each against simulation or brute force."""

from dataclasses import replace

import numpy as np
import pytest

import finefield as ff
from finefield.emulators import fine_only
from finefield.emulators.folds import cross_validate
from finefield.emulators.stages import TrainingTask
from finefield.emulators.tiers import make_tiers
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.process import Process


def task_of(x, values):
    tier = make_tiers(ff.Study.from_arrays([x], {"y": [values]}), "y", [0], False, False)[0]
    return TrainingTask(tier, None, x[:, :0], x[:, :0], None, "sqexp", 0)


@pytest.mark.parametrize("inverse_length", [0.7, 2, 30])
def test_the_residuals_degrees_of_freedom_give_the_scatter_of_their_mean_square(inverse_length):
    rng = np.random.default_rng(0)
    x, kernel = rng.random((9, 2)), Kernel((Term("sqexp", 1.0, inverse_length * np.eye(2)),))
    draws = np.linalg.cholesky(kernel(x, x) + 1e-9 * np.eye(9)) @ rng.standard_normal((9, 100_000))
    process = Process.condition(kernel, 1e-9, x, draws)
    residuals, factors = process.leave_one_out()
    squares = (residuals**2 / factors[:, None]).mean(axis=0)
    assert process.residual_dof == pytest.approx(2 * squares.mean() ** 2 / squares.var(), rel=0.04)


def test_residuals_have_the_size_of_those_under_parameters_chosen_without_their_runs():
    rng = np.random.default_rng(0)
    x = rng.random((10, 3))
    task = task_of(x, np.sin(x @ rng.normal(0, 2, (3, 4))))
    u, values, fold, errors = task.tier.u, task.tier.coefficients, np.random.default_rng(0).permutation(10) % 5, []
    for run in range(10):
        alone, others = fine_only.train(task.take(fold != fold[run])).stage.process, np.arange(10) != run
        process = Process.condition(alone.kernel, alone.noise[0], u[others], values[others])
        errors.append(values[run] - process.mean(u[[run]])[0])
    fitted = fine_only.train(task)
    assert np.linalg.norm(fitted.residuals) < 0.9 * np.linalg.norm(errors)
    assert np.linalg.norm(cross_validate(task, fitted).residuals) == pytest.approx(np.linalg.norm(errors), rel=0.03)


def test_refits_find_the_optimism_of_parameters_fitted_to_noise():
    promised, corrected, found = [], [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        task = task_of(rng.random((14, 6)), rng.standard_normal((14, 2)))
        fitted, new = fine_only.train(task), rng.random((200, 6))
        factor = fitted.stage.variance(new, new[:, :0]).mean()
        promised.append(cross_validate(task, replace(fitted, again=None, optimism=1)).scale * factor)
        corrected.append(cross_validate(task, fitted).scale * factor)
        found.append(2 + (fitted.stage.mean(new, new[:, :0]) ** 2).sum(axis=1).mean())
    assert np.mean(promised) < np.mean(corrected) < 1.2 * np.mean(found)
    assert abs(np.mean(corrected) - np.mean(found)) < abs(np.mean(promised) - np.mean(found))
