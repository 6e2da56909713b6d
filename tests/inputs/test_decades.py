"""Inputs and outputs that span decades, against closed forms."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield import changes
from finefield.analysis.scatter import spread_map
from finefield.analysis.sensitivity import sensitivity_map
from finefield.analysis.sweep import middle, sweep
from finefield.cli import main
from finefield.io.project import Project, read
from finefield.quantities import Quantity, estimator

S = np.linspace(0, 1, 70)


def designs(count, seed):
    u = qmc.Sobol(2, seed=seed).random(64)[:count]
    return np.column_stack([10 ** (-12 + 6 * u[:, 0]), 1 + u[:, 1]])


def response(x):
    return np.sin(np.log10(x[:, 0]) + 9) + x[:, 1]


def study_of(x, **options):
    return ff.Study.from_arrays([x], {"y": [response(x)]}, input_names=["D", "L"], **options)


@pytest.fixture(scope="module")
def emulator():
    return ff.fit(study_of(designs(32, 0)))


@pytest.mark.parametrize(
    ("values", "log"),
    [
        ([1, 10, 100], True),
        ([1e-3, 2e-3, 5e-3, 0.01, 0.1, 1], True),
        ([0.001, 0.25, 0.5, 0.75, 1], False),
        (np.random.default_rng(0).random(500), False),
        ([0, 1e-3, 1e-2, 1e-1, 1], False),
        ([1, 3, 10, 30], False),
    ],
)
def test_the_scale_is_told_from_how_the_runs_are_spread(values, log):
    assert ff.Study.from_arrays([np.array(values)], {"y": [np.arange(len(values)) + 50.0]}).inputs[0].log is log


def test_six_decades_are_predicted_as_well_as_with_logarithms_taken_by_hand(emulator):
    x = designs(64, 1)
    x = x[~emulator.study.outside(x)]
    assert len(x) > 50
    assert np.abs(emulator.predict(x)["y"].mean - response(x)).max() < 0.01
    assert emulator.study.outside([[1e-13, 1.5], [0, 1.5], [-1, 1.5]]).all()
    assert np.isfinite(emulator.predict([[0, 1.5]])["y"].mean).all()


def test_plans_searches_and_analyses_reach_every_decade(emulator):
    plan = ff.suggest(ff.Study.empty({"D": (1e-12, 1e-6), "L": (1, 2)}, [1]), 32)
    assert np.histogram(np.log10(plan.table["D"]), 4, (-12, -6))[0].tolist() == [8] * 4
    assert "decades" in plan.summary
    best = ff.optimize(emulator, minimize="y").table.iloc[0]
    assert np.log10(best["D"]) == pytest.approx(-9 - np.pi / 2, abs=0.02)
    low, high = np.log10(emulator.study.run_range)[:, 0] + 9
    sine, length = np.sin(np.linspace(low, high, 9999)).var(), np.ptp(emulator.study.run_range, axis=0)[1] ** 2 / 12
    assert ff.sensitivity(emulator, "y").table.loc["D", "total"] == pytest.approx(sine / (sine + length), abs=0.01)
    found = ff.calibrate(emulator, {"y": (1.5, 0.01)}, {"L": 1.5, "D": (1e-11, 1e-7)}, samples=256)
    assert found.table.loc["D", "median"] == pytest.approx(1e-9, rel=0.02, abs=0)
    along = sweep(emulator, Quantity.of("y", emulator.study), middle(emulator.study), ["D"]).values[0]
    assert np.ptp(np.diff(np.log(along))) < 1e-9


def test_an_emulator_keeps_the_scale_that_it_was_trained_on(emulator, tmp_path):
    study, x = emulator.study, designs(8, 2)
    plain = ff.fit(study.with_kinds({"D": "continuous"}))
    assert plain.study.fingerprint != study.fingerprint
    earlier = replace(plain, study=study, frame=())  # as a file from before there were scales holds it
    ff.save(earlier, tmp_path / "p.h5")
    project = read(tmp_path / "p.h5", fresh=True).with_study(study)
    assert not project.out_of_date(project.emulator())
    np.testing.assert_array_equal(project.emulator().predict(x)["y"].mean, plain.predict(x)["y"].mean)
    assert ff.fit(project.emulator().study, "fine-only").study.inputs[0].log


def test_only_a_change_of_scale_puts_an_emulator_out_of_date(emulator):
    project = changes.declare(Project().with_emulator(emulator), {"D": "log", "L": "continuous"})
    assert not project.out_of_date(project.emulator())
    project = changes.declare(project, {"L": "log"})
    assert project.out_of_date(project.emulator()) and not project.emulator().study.inputs[1].log
    assert not changes.undo(project).out_of_date(project.emulator())


def test_a_kind_that_cannot_hold_is_refused():
    with pytest.raises(ff.FinefieldError, match="goes down to 0"):
        ff.Study.empty({"a": (0, 1)}, [1], kinds={"a": "log"})
    with pytest.raises(ff.FinefieldError, match="no kind"):
        ff.Study.empty({"a": (0, 1)}, [1], kinds={"a": "lgo"})


def test_the_commands_declare_a_scale(tmp_path, capsys):
    path = str(tmp_path / "p.h5")
    assert main(["suggest", path, "--range", "a=1:50", "--cost", "1", "--kind", "a=log"]) == 0
    assert ff.load(path).inputs[0].log
    capsys.readouterr()
    assert main(["inputs", path, "--kind", "a=auto", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["inputs"]["a"]["kind"] == "continuous"


def decay(x, error=0.0):
    return x[:, 1:] * np.exp(-(1 + error) * x[:, :1] ** 1.5 * S)


def decaying(method="auto", field=decay):
    x = [1, 1] + [5, 1] * qmc.Sobol(2, seed=0).random(32)
    fields = {"c": [field(x, 0.1), field(x[:12])]}
    return ff.fit(ff.Study.from_arrays([x, x[:12]], fields, {"c": [S, S]}, ["k", "a"]), method)


@pytest.fixture(scope="module")
def decays():
    return decaying()


UNSEEN = [1.3, 1.1] + [4.4, 0.8] * qmc.Sobol(2, seed=5).random(32)


def test_a_decaying_field_is_right_in_proportion_at_every_point(decays):
    predicted = decays.predict(UNSEEN)["c"]
    np.testing.assert_allclose(predicted.mean, decay(UNSEEN), rtol=0.02)
    low, high = predicted.interval()
    assert (low > 0).all() and np.mean((low <= decay(UNSEEN)) & (decay(UNSEEN) <= high)) > 0.8
    known = decays.predict(UNSEEN, coarse={"c": decay(UNSEEN, 0.1)})["c"].mean
    np.testing.assert_allclose(known, decay(UNSEEN), rtol=0.02)


@pytest.mark.parametrize("text", ["mean(c)", "min(c)", "max(c)", "std(c)", "at(c, x=0.7)", "integral(c, x=(0.5, 1))"])
def test_its_quantities_are_those_of_the_field_itself(decays, text):
    found, model = estimator(decays, text), decays.models["c"]
    fields = {"c": decays.predict(UNSEEN)["c"].mean}
    np.testing.assert_allclose(found.mean(UNSEEN), found.quantity.from_fields(UNSEEN, fields), rtol=1e-9)
    (gauge,), latent = found.gauges.values(), model.latent(decays.study.to_unit(UNSEEN[:1]))
    drawn = gauge.value({model: model.draw(latent[[0] * 4000], np.random.default_rng(0))})
    assert np.linalg.norm(gauge.reducer.read(latent).loadings) == pytest.approx(drawn.std(), rel=0.1)


def test_its_maps_are_those_of_the_field_itself(decays):
    spread = spread_map(decays, "c", [3, 1.5], {"k": 1.0})
    builds = decay(np.column_stack([np.linspace(2, 4, 4001), np.full(4001, 1.5)]))
    np.testing.assert_allclose(spread.mean, builds.mean(axis=0), rtol=0.01)
    np.testing.assert_allclose(spread.deviation[5:], builds.std(axis=0)[5:], rtol=0.02)
    shares = sensitivity_map(decays, "c").total["k"]
    assert shares[14] == pytest.approx(ff.sensitivity(decays, f"at(c, x={S[14]})").table.loc["k", "total"], abs=1e-3)
    assert len(ff.suggest(decays, 2)) == 2


@pytest.mark.parametrize(
    "made", [lambda: decaying("stacking"), lambda: decaying(field=lambda x, error=0.0: decay(x, error) ** 2 * S)]
)
def test_a_field_that_is_not_fitted_in_logarithms_stops_at_zero(made):
    emulator = made()
    model, predicted = emulator.models["c"], emulator.predict(UNSEEN)["c"]
    assert replace(model, positive=False).mean(predicted.latent).min() < 0
    assert predicted.mean.min() == predicted.interval()[0].min() == 0
    assert estimator(emulator, "min(c)").estimate(UNSEEN).interval()[0].min() == 0


def test_a_field_that_is_zero_until_something_reaches_it_stops_at_zero():
    def pressure(x):
        return np.sqrt(np.maximum(1 - (S / (0.2 + 0.6 * x[:, None])) ** 2, 0))

    x, new = np.linspace(0, 1, 12), np.linspace(0.02, 0.98, 40)
    predicted = ff.fit(ff.Study.from_arrays([x], {"p": [pressure(x)]}, {"p": [S]}), "rna").predict(new[:, None])["p"]
    assert replace(predicted.model, positive=False).mean(predicted.latent).min() < -0.01
    assert predicted.mean.min() == predicted.interval()[0].min() == 0


def test_a_margin_that_is_positive_in_every_run_may_still_cross_zero():
    x = np.linspace(0, 1, 12)
    emulator = ff.fit(ff.Study.from_arrays([x], {"margin": [x + 0.001]}))
    assert emulator.predict([-0.05])["margin"].mean[0] == pytest.approx(-0.049, abs=0.005)
