"""A front that travels by several widths between a series' steps, against the closed form that made its runs."""

import numpy as np
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield.emulators.fronts.jumps import between_steps
from finefield.exports import exported
from finefield.numerics.registration import Scan
from finefield.numerics.registration.screen import undersampled
from finefield.quantities import estimator
from finefield.study import Mesh, Series
from tests.emulators.test_warped import error, fitted
from tests.exports.test_whole import assert_matches, run

RUNS, NEW = qmc.Sobol(2, seed=1).random(32), 0.05 + 0.9 * np.random.default_rng(0).random((16, 2))
COARSE, FINE = np.linspace(0, 1, 40), np.linspace(0, 1, 120)
STEPS = np.array([0, 0.01, 0.15, 0.35, 0.6, 1])


def front(x, s, t, width=0.015):
    """(designs, steps, points)."""
    a, b = x.T[:, :, None, None]
    return (1 + b) * (1 - np.tanh((s - 0.1 - 0.05 * b - (0.3 + 0.4 * a) * t[:, None]) / width)) / 2


@pytest.fixture(scope="module")
def emulator():
    """The steps are uneven, and the coarse level has others."""
    others = np.linspace(0, 1, 5)
    fields = {"y": [front(RUNS, COARSE - 0.01, others, 0.04), front(RUNS[:10], FINE, STEPS)]}
    return ff.fit(ff.Study.from_arrays([RUNS, RUNS[:10]], fields, {"y": [COARSE, FINE]}, times={"y": [others, STEPS]}))


def test_each_step_has_one_sharp_front_inside_its_band(emulator):
    predicted, true = emulator.predict(NEW)["y"], front(NEW, FINE, STEPS)
    (low, high), steep = predicted.interval(), np.abs(np.gradient(true, axis=2)) > 0.05
    assert error(predicted.mean, true) < 0.005
    assert (np.abs(np.diff(predicted.mean)).sum(axis=2) < 1.05 * np.ptp(true, axis=2)).all()
    assert ((low <= true) & (true <= high))[steep].mean() > 0.85


def test_the_runs_are_given_back(emulator):
    np.testing.assert_allclose(emulator.predict(RUNS[:10])["y"].mean, front(RUNS[:10], FINE, STEPS), atol=0.01)


def test_the_file_the_export_and_the_gradient_agree_with_it(emulator, tmp_path):
    mean, probe = emulator.predict(NEW)["y"].mean, "mean(y)"
    ff.save(emulator, tmp_path / "front.h5")
    np.testing.assert_allclose(ff.load(tmp_path / "front.h5").predict(NEW)["y"].mean, mean, atol=1e-9)
    assert_matches(run(exported(emulator, [], ["y"]), NEW), "y", emulator.predict(NEW)["y"])
    value = estimator(emulator, probe).mean
    differences = [(value(NEW + step) - value(NEW - step)) / 2e-4 for step in 1e-4 * np.eye(2)]
    np.testing.assert_allclose(emulator.gradient(NEW, probe), np.transpose(differences), rtol=0.02)


def found(values, space, steps, *coarser):
    mesh = Series.over(Mesh.of(space), steps)
    return undersampled([*coarser, Scan(RUNS, values.reshape(len(RUNS), -1), mesh.points, mesh.interpolation)])


@pytest.mark.parametrize(("count", "expected"), [(3, {1}), (10, {1}), (200, set())])
def test_time_is_undersampled_only_if_the_front_jumps_between_steps(count, expected):
    steps = np.linspace(0, 1, count)
    assert found(front(RUNS, FINE, steps), FINE, steps) == expected


def test_a_sudden_change_of_the_whole_field_is_still_lined_up_along_time():
    steps = np.linspace(0, 1, 12)
    switched = np.tanh((steps[:, None] - 0.2 - 0.5 * RUNS[:, :1, None]) / 0.03) * (1 + FINE)
    assert not found(switched, FINE, steps)


def test_time_is_found_undersampled_over_scattered_points():
    cloud = qmc.Halton(2, seed=0).random(900)
    assert found(front(RUNS, cloud[:, 0], STEPS, 0.04), cloud, STEPS) == {2}


def test_no_axis_is_rigid_if_a_coarser_level_has_no_slices():
    cloud = Mesh.of(qmc.Halton(2, seed=0).random(200))
    coarse = Scan(RUNS, RUNS @ cloud.points.T, cloud.points, cloud.interpolation)
    assert not found(front(RUNS, FINE, STEPS), FINE, STEPS, coarse)


def test_an_event_that_moves_along_undersampled_steps_is_followed_from_few_runs():
    def flash(x):
        a, b = x.T[:, :, None, None]
        return 1 / np.cosh((FINE - 0.3 - 0.4 * a) / 0.02) / np.cosh((steps[:, None] - 0.25 - 0.5 * b) / 0.05)

    steps = np.linspace(0, 1, 20)
    assert found(flash(RUNS), FINE, steps) == {1}
    study = ff.Study.from_arrays([RUNS[:7]], {"y": [flash(RUNS[:7])]}, {"y": [FINE]}, times={"y": [steps]})
    assert error(fitted(study).predict(NEW)["y"].mean, flash(NEW)) < 0.15


def test_the_band_allows_for_a_front_that_is_read_between_a_runs_own_steps(tmp_path):
    """A Courant number sets the steps, so every run shows the front at the same few places, and all agree."""
    times = [np.append(np.arange(0, 0.99, 0.08 / (0.3 + 0.4 * a)), 1) for a, _ in RUNS[:12]]
    runs = [front(x[None], FINE, own)[0] for x, own in zip(RUNS, times, strict=False)]
    emulator = fitted(ff.Study.from_arrays([RUNS[:12]], {"y": [runs]}, {"y": [FINE]}, times={"y": [times]}))
    ff.save(emulator, tmp_path / "front.h5")
    predicted = ff.load(tmp_path / "front.h5").predict(NEW)["y"]
    (low, high), true = predicted.interval(), front(NEW, FINE, predicted.times[0])
    assert ((low <= true) & (true <= high))[np.abs(np.gradient(true, axis=2)) > 0.05].mean() > 0.9
    assert (high - low)[..., FINE > 0.95].max() < 0.05
    assert_matches(run(exported(emulator, [], ["y"]), NEW), "y", predicted)


def test_only_a_sudden_change_is_in_doubt_and_only_between_steps():
    times, wanted = np.array([0, 1, 3, 4, 6, 7.0]), np.array([0.5, 3, 3.25, 3.5, 5])
    variance = between_steps(times, np.column_stack([2 * times, 2.0 * (times > 3)]), wanted)
    np.testing.assert_allclose(variance.T, [[0] * 5, [0, 0, 0.75, 1, 0]], atol=1e-12)
