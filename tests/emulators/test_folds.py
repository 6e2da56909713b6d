"""The steps of the calibration, each against simulation or brute force."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import t as student

import finefield as ff
from finefield.emulators import fine_only
from finefield.emulators.blend import blend
from finefield.emulators.chain import Chain, Link, build
from finefield.emulators.folds import cross_validate
from finefield.emulators.scaling import VarianceScaling, degrees_of_freedom, fit_scaling
from finefield.emulators.stages import Fitted, Stage, TrainingTask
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


@dataclass(frozen=True, eq=False)
class Line(Stage):
    """It predicts `slope` times the first input, with a variance factor that grows by `growth` along it."""

    slope: float = 0.0
    growth: float = 0.0
    dof = 4.0

    def mean(self, u, w):
        return self.slope * u[:, :1]

    def variance(self, u, w):
        return 1 + self.growth * u[:, 0]


def scaled(task, fitted):
    folds = cross_validate(task, fitted)
    return fit_scaling(task, fitted, folds, lambda u: u[:, :0], 0)[0], folds


def test_a_member_that_is_all_but_exact_does_not_shape_the_variance_of_anothers_errors():
    rng = np.random.default_rng(0)
    task, errors = task_of(rng.random((30, 2)), rng.random(30)), rng.standard_normal((30, 1))
    # The sharp member leans on a doubtful level below, which earns the blunt one its place in the blend.
    task = replace(task, lower=task.tier, w=np.zeros((30, 1)), held=rng.standard_normal((30, 1)))

    class Leaning(Line):
        def mean(self, u, w):
            return w

    blended = blend(task, [Fitted(Line(), errors, np.ones(30)), Fitted(Leaning(0, 1e6), errors / 1e4, np.ones(30))])
    (blunt, sharp), far = blended.stage.weights, np.ones((1, 2))
    worst = np.mean(errors**2) * (blunt + sharp * np.sqrt(1e6) / 1e4) ** 2  # if the two always err together
    promised = np.mean(blended.residuals**2 / blended.factors[:, None]) * blended.stage.variance(far, far)[0]
    assert min(blunt, sharp) > 0.2 and worst <= promised < 1000 * worst


def test_a_member_that_few_runs_cannot_rule_out_widens_the_band_where_it_disagrees():
    rng = np.random.default_rng(0)
    task, errors = task_of(rng.random((6, 2)), rng.random(6)), rng.standard_normal((6, 1)) / 100
    members = [Fitted(Line(), errors, np.ones(6)), Fitted(Line(1.0), 4 * errors, np.ones(6))]
    blended = blend(task, [replace(each, again=lambda _, each=each: each) for each in members])
    assert len(blended.stage.members) == 1
    scaling, folds = scaled(task, blended)
    chance, u = 4.0**-4 / (1 + 4.0**-4), np.array([[0.3, 0.5], [0.8, 0.5]])
    assert scaling(u, np.ones(2)) == pytest.approx(np.mean(errors**2) + chance * u[:, 0] ** 2, rel=0.25)
    even = replace(scaling, scale=scaling.disagreement(task.tier.u).mean())
    assert degrees_of_freedom(even, replace(folds, dof=1), task.tier) == pytest.approx(2**2 / (1 / 1 + 1 / 4))


@pytest.mark.parametrize("seed", range(3))
def test_the_refits_spread_is_counted_once_and_is_followed_beyond_the_runs(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((40, 3))
    task = task_of(x, np.sin(x @ rng.normal(0, 2, (3, 4))))
    fitted, u = fine_only.train(task), task.tier.u
    scaling, folds = scaled(task, fitted)
    seen, spread = np.mean((fitted.residuals**2).sum(axis=1) / fitted.factors), scaling.disagreement(u).min()
    assert scaling(u, np.ones(40)).min() == pytest.approx(max(folds.scale, seen + spread))
    for column, value in product(range(3), (-0.2, 1.2)):
        u = rng.random((300, 3))
        u[:, column], w = value, u[:, :0]
        apart = np.mean([((each.mean(u, w) - fitted.stage.mean(u, w)) ** 2).sum(axis=1) for each in folds.refits])
        assert (scaling.disagreement(u) * fitted.stage.variance(u, w)).mean() > 0.6 * apart


@pytest.mark.parametrize("luck", [1e-3, 1])
def test_a_handful_of_runs_only_half_decide_the_size_of_the_error(luck):
    rng = np.random.default_rng(0)
    task, errors = task_of(rng.random((6, 3)), rng.random(6)), luck * rng.standard_normal((6, 1))
    task = replace(task, lower=task.tier, w=np.zeros((6, 1)), held=np.zeros((6, 1)))
    member = Fitted(Line(), errors, np.ones(6))
    fitted = blend(task, [replace(member, again=lambda _: member)])
    scaling = fit_scaling(task, fitted, cross_validate(task, fitted), lambda u: 0 * u[:, :1], 0)[0]
    assert scaling.scale == pytest.approx(np.sqrt(np.mean(errors**2) * task.tier.coefficients.var(ddof=1) / 4))


def test_held_out_errors_and_their_variance_bear_the_same_handicap():
    rng = np.random.default_rng(0)
    x = rng.random((10, 3))
    task = task_of(x, np.sin(x @ rng.normal(0, 2, (3, 4))))
    chain, _, held = build([task.tier], fine_only.train, "sqexp", 0)
    (link,) = chain.links
    squares, factors = ((held.truth.mean - held.predicted.mean) ** 2).sum(axis=1), fine_only.train(task).factors
    assert np.mean(squares / factors) > 1.1 * link.scaling.scale
    own = held.predicted.parts[:, 0] * link.scaling.scale / link.scaling(task.tier.u, np.ones(10))  # without d
    assert np.mean(squares / own) == pytest.approx(1)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
def test_the_tails_of_two_stages_hold_whatever_their_true_shares(share):
    rng = np.random.default_rng(0)
    tier, dofs, true = task_of(rng.random((4, 1)), rng.random(4)).tier, np.array([59, 3]), np.array([1 - share, share])

    class Passing(Line):
        def push(self, u, below):
            return below.mean, below.total, np.ones(len(u))

    def chance(variances):
        links = zip((Line(), Passing()), variances, dofs, strict=True)
        chain = Chain(tuple(Link(s, VarianceScaling(v), np.ones(1), np.ones((1, 1)), dof) for s, v, dof in links))
        return 2 * student.cdf(student.ppf(0.975, chain.dof(tier)) * np.sqrt(variances.sum()), np.inf) - 1

    assert 0.945 < np.mean([chance(each) for each in true * rng.chisquare(dofs, (400, 2)) / dofs]) < 0.97
