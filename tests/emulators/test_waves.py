"""Lining up fields whose waves fill the region, and slide through its ends."""

from unittest.mock import patch

import numpy as np
import pytest
from scipy.stats import qmc

import finefield as ff
from benchmarks import oscillations, problems
from finefield.emulators import WarpedModel
from finefield.exports import exported
from tests.emulators.test_warped import error, fitted
from tests.exports.test_whole import assert_matches, run

S = np.linspace(0, 1, 200)


@pytest.mark.parametrize(("name", "most", "least"), [("etalon", 0.2, 0.4), ("springs", 0.07, 0.3)])
def test_peaks_that_fill_the_range_are_lined_up_from_six_fine_runs(name, most, least):
    ((study, x, true),) = problems.cases(name, 40, 6, 1, oscillations.OWN)
    lined_up, plain = (error(fitted(study, each).predict(x)["y"].mean, true) for each in ("auto", "rna"))
    assert lined_up < most and plain > least


def pulses(x, s=S):
    return (1 + x[:, 1:]) * (np.exp(3 * np.cos(22 * (s + 0.2 * x[:, :1])) - 3) - 0.1)


def test_the_interval_allows_for_waves_that_no_run_showed():
    runs, x = qmc.Halton(2, seed=0).random(20) * [0.8, 1], np.array([[0.4, 0.5], [0.9, 0.5], [1.1, 0.5]])
    emulator = fitted(ff.Study.from_arrays([runs], {"y": [pulses(runs)]}, {"y": [S]}))
    predicted, true, model = emulator.predict(x)["y"], pulses(x), emulator.models["y"]
    (low, high), new = predicted.interval(), S + 0.2 * x[:, :1] > 1.17
    assert isinstance(model, WarpedModel) and np.abs(predicted.mean - true)[new].max() > 0.5
    assert ((low <= true) & (true <= high))[new].all()
    assert (high - low)[0].max() < 0.2
    end = model.reducer("sum", 1.0 * (S == 1)).read(model.latent(emulator.study.to_unit(x)))
    assert end.reach[0] < 0.1 and end.reach[2] > abs(end.value[2] - true[2, -1]) > 0.5


@pytest.fixture(scope="module")
def averaged():
    """The aligned emulator, the plain one, and the one that is left if only their average shows a gain."""
    runs = qmc.Halton(2, seed=0).random(24)
    fields = [pulses(runs, S[::3] + 0.01) + 3, pulses(runs[:8]) + 3]
    study = ff.Study.from_arrays([runs, runs[:8]], {"y": fields}, {"y": [S[::3], S]})
    found = []
    for gains in [2], [1, 1], [1, 2]:
        with patch("finefield.emulators.fronts.training._gain", side_effect=gains):
            found.append(fitted(study))
    return found


def test_the_average_is_that_of_the_aligned_and_the_plain_model(averaged):
    x = np.random.default_rng(0).random((10, 2))
    aligned, plain, both = (each.predict(x)["y"].mean for each in averaged)
    assert np.abs(both - (aligned + plain) / 2).max() < 0.03 * np.abs(aligned - plain).max()
    study, model = averaged[2].study, averaged[2].models["y"]
    np.testing.assert_allclose(model.mean(model.held_out.truth), pulses(study.from_unit(model.held_out.u)) + 3, 1e-6)


def test_the_average_is_saved_exported_and_planned_from(averaged, tmp_path):
    emulator, x = averaged[2], np.array([[0.3, 0.6], [0.7, 0.2]])
    ff.save(emulator, tmp_path / "average.h5")
    predicted = emulator.predict(x)["y"]
    np.testing.assert_allclose(ff.load(tmp_path / "average.h5").predict(x)["y"].interval(), predicted.interval())
    assert_matches(run(exported(emulator, [], ["y"]), x), "y", predicted)
    model = emulator.models["y"]
    latent = model.latent(emulator.study.to_unit(x))
    np.testing.assert_allclose(model.variance_by_level(latent, S).sum(axis=1), model.variance(latent) @ S)
    assert len(ff.suggest(emulator, n=2).table) == 2
    given = emulator.predict(x, coarse={"y": pulses(x, S[::3] + 0.01) + 3})["y"].mean
    assert error(given, pulses(x) + 3) < 1.2 * error(predicted.mean, pulses(x) + 3)
