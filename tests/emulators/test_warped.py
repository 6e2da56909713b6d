"""The model of a front that moves, against the closed form that made its runs."""

from dataclasses import replace
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield.analysis import holdout
from finefield.analysis.verdict import Evidence, verdict_on
from finefield.emulators import OutputModel, WarpedModel, fit_steps
from finefield.emulators.fronts.frame import Frame
from finefield.emulators.fronts.training import _gain, _sure
from finefield.progress import finish
from finefield.quantities import estimator

RUNS, NEW = qmc.Sobol(2, seed=1).random(32), 0.05 + 0.9 * np.random.default_rng(0).random((24, 2))
COARSE, FINE = np.linspace(0, 1, 50), np.random.default_rng(0).permutation(np.linspace(0, 1, 161))
HOLE = FINE > 0.97


def front(x, s, width=0.02):
    return (1 + x[:, 1:]) * (1 - np.tanh((s - 0.3 - 0.4 * x[:, :1] - 0.05 * x[:, 1:] ** 2) / width)) / 2


def smeared(x):
    return front(x, COARSE - 0.01, 0.04)


def fitted(study, method="auto"):
    return finish(fit_steps(study, method, only=["y"]))


def error(mean, true):
    return np.sqrt(np.nanmean((mean - true) ** 2) / true.var(axis=0).mean())


@pytest.fixture(scope="module")
def emulator():
    """The fine points are in no order, and a few are masked. The coarse front is smeared and misplaced."""
    fine = np.where(HOLE, np.nan, front(RUNS[:10], FINE))
    study = ff.Study.from_arrays([RUNS, RUNS[:10]], {"y": [smeared(RUNS), fine]}, {"y": [COARSE, FINE]}, ["a", "b"])
    return fitted(study.with_test(NEW, {"y": np.where(HOLE, np.nan, front(NEW, FINE))}))


@pytest.fixture(scope="module")
def model(emulator):
    assert isinstance(emulator.models["y"], WarpedModel)
    return emulator.models["y"]


@pytest.mark.parametrize("sizes", [(9,), (6, 7), (3, 5), (4, 1, 5), (3, 4, 5)])
def test_the_grid_is_read_exactly_for_polynomials_of_its_order(sizes):
    def polynomial(places):
        cubic = sum(size > 1 for size in sizes) < 3
        return np.prod([2 + p + (cubic and size > 3) * p**3 for p, size in zip(places, sizes, strict=True)], axis=0)

    rng, axes = np.random.default_rng(0), tuple(np.arange(size, dtype=float) for size in sizes)
    frame = Frame(SimpleNamespace(rigid=()), axes, None, tuple(np.roll(range(len(sizes)), 1)))
    places = [rng.uniform(-1, size, (2, 50)) for size in sizes]
    within = [each.clip(0, size - 1) for each, size in zip(places, sizes, strict=True)]
    values = polynomial(frame.nodes.T) * np.array([[1], [2]])
    np.testing.assert_allclose(frame.reader(places)(values), polynomial(within) * [[1], [2]])


def test_a_front_is_predicted_on_the_fine_mesh_with_a_band_that_holds_it(emulator, model):
    predicted, true = emulator.predict(NEW)["y"], front(NEW, FINE)
    low, high = predicted.interval()
    steep = (true > 0.1 * true.max(axis=1)[:, None]) & (true < 0.9 * true.max(axis=1)[:, None])
    assert (np.isnan(predicted.mean) == HOLE).all() and (np.isnan(high) == HOLE).all()
    assert error(predicted.mean, true) < min(
        0.01, error(fitted(emulator.study, "rna").predict(NEW)["y"].mean, true) / 5
    )
    assert ((low <= true) & (true <= high))[steep].mean() > 0.85 and np.nanmin(low) == 0
    assert "lined up" in " ".join(emulator.notes)


def test_held_out_truth_is_the_real_run(emulator, model):
    x = emulator.study.from_unit(model.held_out.u)
    np.testing.assert_allclose(model.mean(model.held_out.truth)[:, ~HOLE], front(x, FINE[~HOLE]), atol=1e-7)


def test_doubt_about_position_widens_the_band_where_the_field_is_still_flat(emulator, model):
    latent = model.latent(emulator.study.to_unit([[0.5, 0.5]]))
    ahead, far = (np.abs(FINE - 0.5125 - gap).argmin() for gap in (0.08, 0.42))
    (places,) = model.frame.places(model.warp.mean(model.warp.latent(emulator.study.to_unit([[0.5, 0.5]]))))
    steps = (places[0, ahead] - places[0, np.abs(FINE - 0.4725).argmin()]) / 2  # two deviations reach past the front
    doubtful = replace(model, misplacement=0 * model.misplacement + steps**2 / latent.parts[0, :2].sum())
    deviation = np.sqrt(doubtful.variance(latent))[0]
    assert model.mean(latent)[0, ahead] < 0.01 and deviation[ahead] == pytest.approx(1.5 / 2, rel=0.1)
    assert deviation[far] < 0.01
    assert np.linalg.norm(doubtful.loadings(latent, np.eye(len(FINE))[[ahead]])) == pytest.approx(0.75, rel=0.2)


@pytest.mark.parametrize(("kind", "reduced"), [("sum", np.mean), ("max", np.max), ("std", np.std)])
def test_a_reduction_and_its_errors_are_those_of_drawn_fields(emulator, model, kind, reduced):
    inside = (FINE > 0.5) & (FINE < 0.6)
    latent = model.latent(emulator.study.to_unit([[0.5, 0.5]]))
    reading = model.reducer(kind, inside / inside.sum()).read(latent)
    some = model.at(np.flatnonzero(inside))
    drawn = reduced(some.mean(model.draw(latent[[0] * 500], np.random.default_rng(0))), axis=1)
    assert reading.value[0] == pytest.approx(reduced(model.mean(latent)[0, inside]))
    assert np.linalg.norm(reading.loadings) == pytest.approx(drawn.std(), rel=0.15)


def test_shortcuts_change_nothing(emulator, model):
    latent, whole = model.latent(emulator.study.to_unit(NEW)), model.reducer("max", 1.0 * ~HOLE)
    few = whole.among(whole.shortlist(latent))
    assert whole.wide and not few.wide
    np.testing.assert_allclose(few.read(latent).reach, whole.read(latent).reach, atol=1e-10)
    thorough = replace(model, frame=replace(model.frame, warp=replace(model.frame.warp, effort=())))
    assert model.frame.warp.effort != ()
    np.testing.assert_allclose(model.mean(latent), thorough.mean(latent), atol=5e-3)


def test_summaries_agree_with_the_fields_themselves(emulator, model):
    u, weights = emulator.study.to_unit(NEW), ~HOLE * FINE
    latent = model.latent(u)
    total = np.nansum(model.variance(latent) * weights, axis=1)
    np.testing.assert_allclose(model.variance_by_level(latent, weights).sum(axis=1), total)
    np.testing.assert_allclose(
        model.pointwise(latent, lambda b, rows: b.variance(rows)), model.mean(latent).var(0), 0, 1e-12
    )
    assert 0.3 < sum(each.causes[1] for each in model.level_errors(u, weights)).mean() / total.mean() < 3
    assert len(ff.suggest(emulator, n=2).table) == 2


def test_a_probe_that_the_front_crosses_reads_the_field(emulator, model):
    probe = estimator(emulator, "at(y, x=0.5)")
    (low, high), true = probe.estimate(NEW).interval(), front(NEW, 0.5)[:, 0]
    assert probe.models == [model] and error(probe.mean(NEW), true) < 0.02
    assert ((low <= true + 1e-9) & (true <= high)).mean() > 0.85


def test_a_real_coarse_run_moves_the_front_to_where_it_has_it(emulator):
    x = NEW[:3]
    other = x + np.array([0.02, 0])
    given = emulator.predict(x, coarse={"y": smeared(other)})["y"].mean
    usual, true = emulator.predict(x)["y"].mean, front(other, FINE)
    assert error(given, true) < error(usual, true) / 3


def test_it_survives_the_project_file(emulator, tmp_path):
    ff.save(emulator, tmp_path / "front.h5")
    coarse = {"y": smeared(NEW[:1])}
    here, there = (each.predict(NEW[:1], coarse)["y"] for each in (emulator, ff.load(tmp_path / "front.h5")))
    np.testing.assert_allclose(there.interval(), here.interval(), atol=1e-9)
    with h5py.File(tmp_path / "front.h5") as file:
        offset, vectors = (file[f"emulators/auto/models/y/{name}"][()][..., ~HOLE] for name in ("offset", "vectors"))
    departures = front(RUNS[:10], FINE[~HOLE]) - offset
    np.testing.assert_allclose(departures @ vectors.T @ vectors, departures, atol=1e-6)


def test_the_verdict_says_so_and_gives_the_coarse_runs_no_credit_for_it(emulator):
    study, rows = emulator.study, np.arange(len(NEW))
    ours, alone = (holdout.score_runs(each, "y", study.test, rows) for each in (emulator, fitted(study, "fine-only")))
    setups = {"auto": emulator.setup}
    verdict = verdict_on(Evidence("y", "", 0.4, "auto", ours, {"fine-only": alone}, setups, ("c", "f"), (1, 1), 10))
    assert "lined up" in verdict.fronts and "helped" not in verdict.text and not alone.aligned.any()


def test_a_field_that_spans_decades_keeps_its_relative_accuracy():
    def field(x):
        return np.exp(2 * front(x, np.sort(FINE), 0.04) + 6 * x[:, 1:])

    emulator = fitted(ff.Study.from_arrays([RUNS[:24]], {"y": [field(RUNS[:24])]}, {"y": [np.sort(FINE)]}))
    predicted, model = emulator.predict(NEW)["y"], emulator.models["y"]
    low, high = predicted.interval()
    assert isinstance(model, WarpedModel) and model.logarithmic
    assert np.abs(np.log(predicted.mean / field(NEW))).max() < 0.1
    assert ((low <= field(NEW)) & (field(NEW) <= high)).mean() > 0.85


def test_one_lucky_run_does_not_decide(plate_emulator):
    usual = np.array([100.0, 1, 1, 1, 1, 1])
    assert not _sure(usual, np.array([1.0, 1.1, 0.9, 1.2, 1, 1.1]))
    lower = usual * [0.2, 0.3, 0.2, 0.3, 0.2, 0.3]
    assert _sure(usual, lower) and _gain(usual, lower) > 2
    assert isinstance(plate_emulator.models["F"], OutputModel)
