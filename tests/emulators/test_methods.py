import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import finefield as ff
from benchmarks import problems, reference
from finefield.analysis.scores import coverage, relative_error
from finefield.emulators import KERNELS, greedy_order
from finefield.emulators.blend import convex_weights
from finefield.emulators.rna import Recursive
from finefield.emulators.stages import Below
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.process import Process, misfit

SHAPES = {"sqex": ("sqexp", -0.5), "matern1.5": ("product-matern32", -1), "matern2.5": ("product-matern52", -1)}


def high(x):
    return (6 * x - 2) ** 2 * np.sin(12 * x - 4)


def error(case, method, **options):
    study, x, truth = case
    return relative_error(ff.fit(study, method, **options).predict(x)["y"].mean, truth)


def test_rna_reproduces_the_moments_of_its_authors_package(shared):
    folder = shared / "benchmarks" / "scalar"
    for case in json.loads((folder / "rnamf_moments.json").read_text()):
        runs = pd.read_csv(folder / f"{case['problem']}_train.csv").query("design == 1")
        x = pd.read_csv(folder / f"{case['problem']}_test.csv").to_numpy()[:20, :-1]
        below, lower = Below(np.empty((20, 0)), np.zeros(20), np.empty((0, 0))), None
        for given, (_, level) in zip(case["levels"], runs.groupby("level"), strict=True):
            u, y = level.to_numpy()[:, 2:-1], level.to_numpy()[:, -1:]
            w = np.empty((len(u), 0)) if lower is None else lower[1][np.abs(u[:, None] - lower[0]).sum(2).argmin(1)]
            shape, power = SHAPES[case["kernel"]]
            kernel = Kernel((Term(shape, 1.0, np.diag(np.array(given["theta"]) ** power)),))
            points = np.hstack([u, 0.5 + w])
            noise = np.full(len(u), given["nugget"])
            weights = np.linalg.solve(kernel(points, points) + np.diag(noise), y - given["alpha"])
            stage = Recursive(Process(kernel, points, noise, np.array([given["alpha"]]), weights), np.eye(w.shape[1]))
            mean, carried, own = stage.push(x, below)
            # Our variance is that of a new run, so it has the nugget in it.
            below, lower = Below(mean, carried + given["tau2"] * (own - given["nugget"]), np.ones((1, 1))), (u, y)
        assert below.mean[:, 0] == pytest.approx(case["mean"], rel=1e-5, abs=1e-5), case["kernel"]
        assert below.total == pytest.approx(case["variance"], rel=1e-5, abs=1e-5), case["kernel"]


@pytest.mark.parametrize("shape", ["sqexp", "product-matern32", "product-matern52"])
def test_rna_moments_for_fields_equal_monte_carlo(shape):
    rng = np.random.default_rng(0)
    process = Process.condition(
        Kernel((Term(shape, 1.0, np.diag([1.0, 2, 2])),)), 1e-3, rng.random((9, 3)), rng.normal(size=(9, 2))
    )
    stage, u, centre, deviation = (
        Recursive(process, np.eye(2)),
        np.array([[0.4]]),
        np.array([[0.1, -0.2]]),
        np.array([0.24, 0.18]),
    )
    mean, carried, own = stage.push(u, Below(centre, np.array([0.09]), np.diag(deviation / 0.3)))
    arguments = stage.arguments(np.repeat(u, 100_000, axis=0), centre + deviation * rng.normal(size=(100_000, 2)))
    draws, cross = process.mean(arguments), process.kernel(arguments, process.points)
    unexplained = 1 - (cross * np.linalg.solve(process.factor @ process.factor.T, cross.T).T).sum(axis=1)
    assert mean[0] == pytest.approx(draws.mean(axis=0), abs=0.02)
    assert carried[0] == pytest.approx(draws.var(axis=0).sum(), rel=0.02)
    assert own[0] == pytest.approx(unexplained.mean() + 1e-3, rel=0.02)


@pytest.mark.parametrize("kernel", KERNELS)
def test_rna_learns_a_square_through_three_levels(kernel):
    x = [np.linspace(0, 1, n) for n in (41, 21, 11)]
    wave = [np.sin(5 * each) for each in x]
    study, new = (
        ff.Study.from_arrays(x, {"y": [wave[0], 2 * wave[1] + x[1], (2 * wave[2] + x[2]) ** 2]}),
        np.linspace(0, 1, 50),
    )
    assert error((study, new, (2 * np.sin(5 * new) + new) ** 2), "rna", kernel=kernel) < 0.1


def test_collocation_is_exact_for_a_linear_map_given_the_coarse_run():
    rng = np.random.default_rng(0)
    x, modes, mapping = rng.random((25, 3)), rng.normal(size=(4, 30)), rng.normal(size=(30, 50))
    coarse = rng.normal(size=(25, 4)) @ modes  # nothing to do with the inputs, so only the real coarse run can help
    study = ff.Study.from_arrays([x[:20], x[:8]], {"y": [coarse[:20], coarse[:8] @ mapping + 5]})
    for method in "sc", "feature-sc":
        mean = ff.fit(study, method).predict(x[20:], coarse={"y": coarse[20:]})["y"].mean
        assert mean == pytest.approx(coarse[20:] @ mapping + 5, abs=1e-6)


def test_features_help_when_the_map_is_not_linear():
    x = np.random.default_rng(0).random((60, 3))
    coarse = x @ np.array([np.sin(k * np.linspace(0, 3, 40)) for k in (1, 2, 3)])
    case = ff.Study.from_arrays([x[:40], x[:16]], {"y": [coarse[:40], coarse[:16] ** 2]}), x[40:], coarse[40:] ** 2
    assert error(case, "feature-sc") < 0.05 * error(case, "sc")


def test_the_misfit_gradient_equals_finite_differences():
    rng = np.random.default_rng(0)
    root, change, values = rng.normal(size=(6, 9)), rng.normal(size=(6, 6)), rng.normal(size=(6, 2))
    gram, change = root @ root.T, change + change.T
    slope = approx_fprime([0.0], lambda t: misfit(gram + t[0] * change, values)[0].sum(), 1e-7)
    assert np.vdot(misfit(gram, values)[1], change) == pytest.approx(slope[0], rel=1e-4)


def test_blend_weights_of_independent_errors_are_inverse_variances():
    assert convex_weights(np.diag([1.0, 4.0])) == pytest.approx([0.8, 0.2])
    assert convex_weights(np.array([[1.0, 1.9], [1.9, 4.0]])) == pytest.approx([1, 0])


def test_lar_finds_a_scale_that_resgp_cannot():
    x, new = np.linspace(0, 1, 41), np.linspace(0, 1, 57)
    case = ff.Study.from_arrays([x, x[::8]], {"y": [high(x), 3 * high(x[::8]) + x[::8]]}), new, 3 * high(new) + new
    assert error(case, "lar") < 0.01 < 0.1 < error(case, "resgp")


def test_greedy_order_covers_every_cluster_of_coarse_fields():
    x = np.linspace(0, 1, 12)
    coarse = np.eye(3)[np.arange(12) // 4] + 0.01 * x[:, None]
    study = ff.Study.from_arrays([x, []], {"y": [coarse, None]})
    assert sorted(greedy_order(study, "y", 3) // 4) == [0, 1, 2]


def test_auto_beats_the_papers_method_and_ignores_noise():
    study, x, truth = case = next(problems.cases("layer", 80, 20, 1))
    assert error(case, "auto") < 0.8 * error(case, "feature-sc")
    coarse, fine = study.levels
    noise = np.random.default_rng(0).normal(size=coarse.values["y"].shape)
    useless = ff.Study.from_arrays([coarse.inputs, fine.inputs], {"y": [noise, fine.values["y"]]}), x, truth
    assert error(useless, "auto") < 1.1 * error(useless, "fine-only")


@pytest.mark.parametrize("name", reference.SETS)
def test_the_papers_methods_match_their_reference_errors(shared, name):
    cases = list(reference.field_cases(name))
    for method in "sc", "feature-sc", "rna":
        predictions = [(ff.fit(study, method).predict(x)["y"], truth) for study, x, truth in cases]
        assert (
            100 * np.mean([relative_error(y.mean, t) for y, t in predictions])
            < 1.15 * reference.PROTOTYPE[name][method]
        )
        assert 0.88 <= np.mean([coverage(*y.interval(), t) for y, t in predictions]) <= 0.99


def test_three_fine_runs_give_percent_level_power_spectra(shared):
    study, x, truth = reference.cosmology()
    assert np.abs(10 ** (ff.fit(study).predict(x)["y"].mean - truth) - 1).mean() < 0.013


@pytest.mark.parametrize("method", ["auto", "rna"])
def test_trial_fine_runs_with_no_coarse_twin(curves, method):
    coarse, x = curves.levels[0], np.array([0.03, 0.38, 0.62, 0.77, 0.97])
    study = ff.Study.from_arrays([coarse.inputs, x], {"H": [coarse.values["H"], high(x)]})
    assert ff.fit(study, method).predict([0.5])["H"].mean[0] == pytest.approx(0.909, abs=0.3)


@pytest.mark.parametrize("method", ["auto", "rna", "feature-sc", "lar"])
def test_trial_negative_variance(method):
    x, fine = np.linspace(0, 1, 200), np.linspace(0, 1, 6)
    emulator = ff.fit(ff.Study.from_arrays([x, fine], {"H": [x, 2 * fine + 1]}), method)
    std = emulator.predict(np.concatenate([x, x + 1e-9, fine, fine + 1e-9]))["H"].std
    assert np.isfinite(std).all() and (std >= 0).all()
    assert emulator.predict([0.5])["H"].mean[0] == pytest.approx(2, abs=1e-3)


def test_a_positive_scalar_that_spans_decades_stays_positive():
    x, new = np.linspace(0, 1, 21), np.linspace(0, 1, 101)
    study = ff.Study.from_arrays([x, x[::4]], {"H": [0.8 * np.exp(-12 * x), np.exp(-12 * x[::4])]})
    emulator = ff.fit(study)
    h = emulator.predict(new)["H"]
    assert h.mean == pytest.approx(np.exp(-12 * new), rel=1e-2)
    assert (h.interval()[0] > 0).all()
    assert emulator.predict([0.3], {"H": [0.8 * np.exp(-3.6)]})["H"].mean == pytest.approx(np.exp(-3.6), rel=1e-2)


def test_two_level_methods_say_which_levels_they_use(plate):
    coarse, fine = plate.levels
    levels = [coarse, coarse, fine]
    study = ff.Study.from_arrays([each.inputs for each in levels], {"F": [each.values["F"] for each in levels]})
    emulator = ff.fit(study, "sc")
    assert emulator.models["F"].levels == (0, 2)
    assert "only 'coarse', 'fine'" in emulator.notes[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda e: ff.fit(e.study, "kriging"), "Choose from auto"),
        (lambda e: ff.fit(e.study, "rna", kernel="rbf"), "Choose from sqexp"),
        (lambda e: ff.fit(e.study.subset([None, [0]])), "at least 2 runs"),
        (lambda e: e.predict({"a": 2}), "'b' is missing"),
        (lambda e: e.predict([[2, np.nan]]), "no value for 'b'"),
        (lambda e: e.predict([2, 2])["G"], "predicts 'F'"),
        (lambda e: e.predict([2, 2])["F"].interval(95), "between 0 and 1"),
        (lambda e: e.predict([2, 2], {"F": np.ones(4)}), r"shape \(1, 5\)"),
        (lambda e: e.predict([2, 2], {"F": np.full(5, np.nan)}), "must be complete"),
    ],
)
def test_mistakes_name_their_remedy(plate_emulator, mistake, message):
    with pytest.raises(ff.FinefieldError, match=message):
        mistake(plate_emulator)


def test_levels_that_look_reversed_are_queried(plate):
    levels = plate.levels[::-1]
    study = ff.Study.from_arrays([each.inputs for each in levels], {"F": [each.values["F"] for each in levels]})
    assert "cheapest first?" in ff.fit(study, "sc").notes[0]
