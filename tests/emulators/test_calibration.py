"""Intervals hold about what they claim, and no more, on functions drawn at random."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield.analysis.scores import coverage, relative_error
from finefield.emulators import METHODS, fine_only, gaps
from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.process import Process

S = np.linspace(0, 1, 12)
NEW = np.random.default_rng(0).random((200, 2))
BEYOND = np.column_stack([np.resize([-0.2, 1.2], 200), NEW[:, 1]])


def waves(seed, size=1.0):
    """A sum of twelve plane waves over two inputs and the mesh, each with about half a period in the unit cube."""
    rng = np.random.default_rng(seed)
    across, along, phase = rng.normal(0, 3, (2, 12)), rng.normal(0, 3, 12), rng.uniform(0, 7, 12)
    return lambda x: size * np.sin((x @ across + phase)[:, None] + S[:, None] * along).mean(axis=2)


def two_levels(seed, coarse, fine):
    low, added = waves(seed), waves(seed + 100, 0.2)
    study = ff.Study.from_arrays([coarse, fine], {"y": [low(coarse), low(fine) + added(fine)]})
    return study, low(NEW) + added(NEW)


def grid(count):
    return np.array(list(product(np.linspace(0, 1, count), repeat=2)))


def held(y, truth, level=0.95):
    return coverage(*y.interval(level), truth)


@pytest.mark.parametrize("fine", [5, 10])
def test_scattered_studies_are_covered_but_not_smothered(fine):
    wide, half, beyond = [], [], []
    for seed in range(10):
        x = qmc.LatinHypercube(2, rng=seed).random(24)
        study, truth = two_levels(seed, x, x[:fine])
        emulator = ff.fit(study)
        wide.append(held(y := emulator.predict(NEW)["y"], truth))
        half.append(held(y, truth, 0.5))
        beyond.append(held(emulator.predict(BEYOND)["y"], waves(seed)(BEYOND) + waves(seed + 100, 0.2)(BEYOND)))
    assert 0.9 < np.mean(wide) < 0.99 and np.sort(wide)[1] > 0.8 and min(wide) > 0.7
    assert 0.4 < np.mean(half) < 0.8
    assert np.mean(beyond) > 0.85


def test_a_noisy_scalar_with_many_runs_is_covered_but_not_smothered():
    found = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = qmc.LatinHypercube(2, rng=seed).random(60)
        runs, truth = (waves(seed)(each)[:, 0] + rng.normal(0, 0.02, len(each)) for each in (x, NEW))
        found.append(held(ff.fit(ff.Study.from_arrays([x], {"y": [runs]})).predict(NEW)["y"], truth))
    assert 0.92 < np.mean(found) < 0.985


@pytest.mark.parametrize(("coarse", "fine"), [(3, 3), (5, 3)])
def test_sweeps_are_covered_between_their_values_but_not_smothered(coarse, fine):
    wide, half = [], []
    for seed in range(4):
        study, truth = two_levels(seed, grid(coarse), grid(fine))
        y = ff.fit(study).predict(NEW)["y"]
        wide.append(held(y, truth))
        half.append(held(y, truth, 0.5))
    assert np.mean(wide) > 0.9 and min(wide) > 0.8
    assert np.mean(half) < 0.9


@pytest.mark.parametrize("phase", [0, 1.6, 2.4])  # near 0.9 the three values lie on a line, and nothing shows it
def test_a_wave_in_the_difference_that_three_values_barely_show_is_covered(phase):
    def coarse(x):
        return 10 * x[:, :1] * S + 5 * x[:, 1:] * S**2

    def fine(x):
        return coarse(x) + np.sin(4.5 * x[:, :1] + phase)

    study = ff.Study.from_arrays([grid(5), grid(3)], {"y": [coarse(grid(5)), fine(grid(3))]})
    emulator = ff.fit(study)
    assert held(emulator.predict(NEW)["y"], fine(NEW)) > 0.9
    on_values = emulator.predict(np.column_stack([np.full(200, 0.5), NEW[:, 1]]))["y"].std.mean()
    assert on_values < emulator.predict(np.column_stack([np.full(200, 0.25), NEW[:, 1]]))["y"].std.mean() / 2
    assert sorted(ff.suggest(emulator, n=2).table["x1"]) == pytest.approx([0.25, 0.75], abs=0.1)


def test_a_stage_that_ignores_a_swept_level_below_still_doubts_what_it_shares_with_it(monkeypatch):
    ignoring = replace(METHODS["lar"], trainer=fine_only.train)
    monkeypatch.setitem(METHODS, "ignoring", ignoring)
    runs = waves(0)(grid(3))
    study = ff.Study.from_arrays([grid(3), grid(3)], {"y": [runs, 1.2 * runs]})
    alone, above = (ff.fit(study, method).predict(NEW)["y"].std.mean() for method in ("fine-only", "ignoring"))
    assert above == pytest.approx(alone, rel=0.05)


def test_a_sweep_with_runs_added_in_its_gaps_is_still_covered():
    def field(x):
        return np.sin(6 * x[:, :1] + 2 * S) * (1 + x[:, 1:]) + np.exp(-20 * (S - x[:, 1:]) ** 2)

    sweep = np.array(list(product(np.linspace(0, 1, 5), [0, 0.5, 1])))
    middles = np.array(list(product([0.125, 0.375, 0.625, 0.875], [0.25, 0.75])))
    widths = []
    for x in sweep, np.vstack([sweep, middles + np.random.default_rng(0).normal(0, 0.01, (8, 2))]):
        y = ff.fit(ff.Study.from_arrays([x], {"y": [field(x)]})).predict(NEW)["y"]
        assert held(y, field(NEW)) > 0.9
        widths.append(y.std.mean())
    assert widths[1] < widths[0] / 2


def test_runs_drawn_from_a_fine_grid_get_the_bands_of_scattered_ones():
    x = np.random.default_rng(0).permutation(grid(10))[:30]
    study, truth = two_levels(0, x, x[:10])
    assert len(np.unique(x[:, 0])) <= 10
    y = ff.fit(study).predict(NEW)["y"]
    assert held(y, truth) > 0.9 and held(y, truth, 0.5) < 0.85
    assert relative_error(y.mean, truth) < 1.1 * relative_error(
        ff.fit(study, "feature-sc").predict(NEW)["y"].mean, truth
    )


def test_bands_are_widest_near_a_jump():
    def field(x):
        return waves(0)(x) + 2 * (x[:, :1] > 0.55) * np.cos(S)

    ratios = []
    for seed in range(3):
        x = qmc.LatinHypercube(2, rng=seed).random(40)
        std = ff.fit(ff.Study.from_arrays([x], {"y": [field(x)]})).predict(NEW)["y"].std.mean(axis=1)
        distance = np.abs(NEW[:, 0] - 0.55)
        ratios.append(std[distance < 0.03].mean() / std[distance > 0.2].mean())
    assert np.median(ratios) > 2


def rod(x):
    return np.exp(x[:, :1] * S) * (1 + x[:, 1:2] ** 2) + np.sin(4 * x[:, 2:] + 2 * S)


def rods(fine, seed):
    x = qmc.LatinHypercube(3, rng=seed).random(50)
    return ff.fit(ff.Study.from_arrays([x, x[:14]], {"y": [0.9 * fine(x) + 0.1 * np.cos(5 * x[:, :1]), fine(x[:14])]}))


def test_a_jump_through_two_levels_is_covered_by_bands_of_the_size_of_the_error():
    def field(x):
        return rod(x) + 2 * (x[:, :1] + 0.4 * x[:, 1:2] > 0.8) * np.cos(2 * S)

    x = np.random.default_rng(0).random((120, 3))
    predictions = [rods(field, seed).predict(x)["y"] for seed in range(3)]
    assert 0.88 < np.mean([held(y, field(x)) for y in predictions]) < 0.99
    assert all(y.std.mean() < 2 * np.sqrt(np.mean((y.mean - field(x)) ** 2)) for y in predictions)


@pytest.mark.parametrize("shape", ["sqexp", "matern52"])
def test_the_error_between_values_equals_that_of_kriging(shape):
    values, y = np.array([0, 0.3, 0.5, 1.0]), np.random.default_rng(0).normal(size=(7, 3))
    middles, kernel = (values[1:] + values[:-1]) / 2, Kernel((Term(shape, 1.0, np.array([[2.0]])),))
    process = Process.condition(kernel, 1e-12, values[:, None], y[:4])
    scale = np.sum((y[:4] - process.constant) * process.weights) / 3
    expected = ((process.mean(middles[:, None]) - y[4:]) ** 2).sum(axis=1) + scale * process.variance(middles[:, None])
    form = gaps._line(shape, 2 * np.append(values, middles)[:, None], y[:4])[1]
    assert np.trace(y.T @ form @ y) == pytest.approx(expected.mean())
