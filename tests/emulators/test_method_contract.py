"""What every method must do."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield.emulators import METHODS

pytestmark = pytest.mark.parametrize("method", METHODS)
X = qmc.Halton(2, rng=0).random(24)
NEW = 0.1 + 0.8 * np.random.default_rng(0).random((30, 2))


def field(x, points, bias=0.0):
    """Held at 7 at the first point, and missing at the last."""
    s = np.linspace(0, 1, points)
    values = 7 + s * np.sin(2 * x[:, :1] + s) * (1 + x[:, 1:]) * (1 + bias * x[:, 1:]) + bias * s
    values[:, -1] = np.nan
    return values


@cache
def emulator(method, gain=1.0, offset=0.0):
    fields = [field(X, 9, 0.2), field(X[:10], 13)]
    outputs = {"T": [gain * f + offset for f in fields], "flat": [np.full(24, 3.0), np.full(10, 3.0)]}
    points = {"T": [gain * np.linspace(0, 1, n) for n in (9, 13)]}
    return ff.fit(
        ff.Study.from_arrays([gain * X + offset, gain * X[:10] + offset], outputs, points, ["a", "b"]), method
    )


def test_it_learns_the_field(method):
    t, truth = emulator(method).predict(NEW)["T"], field(NEW, 13)
    low, high = t.interval(0.95)
    assert t.mean.shape == t.std.shape == low.shape == (30, 13)
    assert np.sqrt(np.nanmean((t.mean - truth) ** 2) / np.nanmean(truth.var(axis=0))) < 0.15
    assert ((low <= truth) & (truth <= high))[:, 1:-1].mean() > 0.75


def test_constant_and_masked_points(method):
    prediction = emulator(method).predict(NEW)
    t, flat = prediction["T"], prediction["flat"]
    assert t.mean[:, 0] == pytest.approx(7, abs=1e-9)
    assert t.std[:, 0] == pytest.approx(0, abs=1e-9)
    assert np.isnan(t.mean[:, -1]).all() and np.isnan(t.std[:, -1]).all()
    assert flat.mean.tolist() == [3] * 30 and flat.std.tolist() == [0] * 30


def test_the_same_seed_gives_the_same_answer(method):
    first, second = (e.predict(NEW)["T"] for e in (emulator(method), ff.fit(emulator(method).study, method)))
    np.testing.assert_array_equal(first.mean, second.mean)
    np.testing.assert_array_equal(first.std, second.std)


def test_a_batch_equals_single_designs_in_any_form(method):
    batch = emulator(method).predict(NEW)["T"]
    a, b = NEW[3]
    for design in NEW[3], {"b": b, "a": a}, [{"b": b, "a": a}], pd.DataFrame({"b": [b], "note": ["x"], "a": [a]}):
        single = emulator(method).predict(design)["T"]
        np.testing.assert_allclose(single.mean[0], batch.mean[3], atol=1e-7)
        np.testing.assert_allclose(single.std[0], batch.std[3], rtol=1e-2, atol=1e-9)
    assert emulator(method).predict(np.empty((0, 2)))["T"].std.shape == (0, 13)


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1.8, 459.67)])
def test_a_change_of_units_changes_nothing(method, gain, offset):
    usual, other = emulator(method).predict(NEW)["T"], emulator(method, gain, offset).predict(gain * NEW + offset)["T"]
    np.testing.assert_allclose((other.mean - offset) / gain, usual.mean, atol=0.05 * np.nanmean(usual.std))
    np.testing.assert_allclose(other.std / gain, usual.std, rtol=0.05, atol=1e-9)


def test_bands_widen_away_from_the_runs(method):
    prediction = emulator(method).predict([X[0], [0.5, 0.5], [1.5, 1.5], [1e12, -1e12]])
    at_run, inside, outside, absurd = np.nanmean(prediction["T"].std, axis=1)
    assert max(at_run, inside) < outside / 2 and inside < absurd < np.inf
    assert prediction.outside.tolist() == [False, False, True, True]


def test_a_round_trip_through_the_project_file(method, tmp_path):
    ff.save(emulator(method), tmp_path / "model.h5")
    before, after = (e.predict(NEW)["T"] for e in (emulator(method), ff.load(tmp_path / "model.h5")))
    np.testing.assert_allclose(after.mean, before.mean, atol=1e-7)
    np.testing.assert_allclose(after.std, before.std, rtol=1e-3, atol=1e-9)


def test_trial_too_few_fine_runs_give_no_tight_band(method, curves):
    two = ff.fit(curves.subset([None, [2, 3]]), method)
    low, high = two.predict([1.0])["H"].interval()
    assert low[0] < 15.83 < high[0]
    assert any("cannot be judged" in note for note in two.notes)
