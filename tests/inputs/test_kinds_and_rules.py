"""Whole numbers, listed values and rules, against brute force and closed forms."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import finefield as ff
from finefield import changes, runners
from finefield.advice import criterion_map
from finefield.analysis.sweep import middle, sweep
from finefield.cli import main
from finefield.io.project import Project, read
from finefield.quantities import Quantity, estimator

BOUNDS = {"fins": (3, 9), "inner": (1, 8), "outer": (2, 10)}
SHEETS = [0.5, 0.8, 2.0]
DECLARED = {"kinds": {"fins": "integer", "sheet": SHEETS}, "rules": ["inner <= outer - 1"]}
FRACTIONS = dict.fromkeys("abc", (0, 1))


def loss(x):
    return (x["fins"] - 5.4) ** 2 + 4 * (x["sheet"] - 1.1) ** 2 + 0.1 * ((x["inner"] - 6) ** 2 + (x["outer"] - 5) ** 2)


def planned(bounds, count, **declared):
    study = ff.Study.empty(bounds, [1], **declared)
    return ff.suggest(study, count).table[list(study.input_names)]


@pytest.fixture(scope="module")
def runs():
    return planned(BOUNDS, 48, **DECLARED)


@pytest.fixture(scope="module")
def emulator(runs):
    return ff.fit(ff.Study.from_arrays([runs], {"loss": [loss(runs)]}, **DECLARED), "fine-only")


@pytest.fixture(scope="module")
def mixture():
    x = planned(FRACTIONS, 24, rules="a + b + c = 1")
    values = (x["a"] - 0.6) ** 2 + (x["b"] - 0.5) ** 2 + (x["c"] - 0.2) ** 2
    return ff.fit(ff.Study.from_arrays([x], {"y": [values], "z": [x["b"]]}, rules="a + b + c == 1"), "fine-only")


def assert_possible(table):
    assert table["fins"].dtype.kind == "i" and table["sheet"].isin(SHEETS).all()
    assert (table["inner"] <= table["outer"] - 1 + 1e-9).all()


def test_plans_and_suggestions_keep_to_what_was_declared(runs, emulator):
    assert_possible(runs)
    assert runs["fins"].value_counts().reindex(range(3, 10)).between(4, 10).all()
    assert_possible(ff.suggest(emulator, 6).table)
    assert emulator.study.outside([[5.5, 3, 6, 0.8], [5, 5, 5.5, 0.8], [5, 3, 6, 0.8]]).tolist() == [True, True, False]
    found = criterion_map(emulator, across=["inner", "outer"])
    np.testing.assert_array_equal(np.isnan(found.values[0]), found.axes[0][:, None] > found.axes[1] - 1)


@pytest.mark.parametrize("count", [3, 10])
def test_fractions_are_spread_evenly_over_all_that_sum_to_one(count):
    names = [f"f{j}" for j in range(count)]
    x = planned(dict.fromkeys(names, (0, 1)), 300, rules=" + ".join(names) + " == 1").to_numpy()
    np.testing.assert_allclose(x.sum(axis=1), 1, atol=1e-12)
    assert len(x) == 300 and x.min() >= 0
    assert max(stats.kstest(column, stats.beta(1, count - 1).cdf).statistic for column in x.T) < 0.12


def test_an_equality_of_counts_gives_all_its_solutions_and_no_other():
    x = planned({"m": (0, 10), "n": (0, 10)}, 20, kinds=dict.fromkeys("mn", "integer"), rules="2*m + 3*n == 20")
    assert sorted(map(tuple, x.to_numpy())) == [(m, n) for m, n in product(range(11), repeat=2) if 2 * m + 3 * n == 20]


def test_the_optimum_is_the_best_possible_design(emulator, mixture):
    result = ff.optimize(emulator, minimize="loss")
    assert_possible(result.table)
    assert result.designs().iloc[0].tolist() == pytest.approx([5, 5, 6, 0.8], abs=0.02)
    assert "inner <= outer - 1" in result.posed
    assert_possible(ff.optimize(emulator, "inner", "loss", population=20, evaluations=400).table)
    hopeless = ff.optimize(emulator, minimize="loss", subject_to="inner >= outer", evaluations=600)
    assert not hopeless.feasible
    assert_possible(hopeless.table)
    assert ff.optimize(mixture, minimize="y").designs().iloc[0].tolist() == pytest.approx([0.5, 0.4, 0.1], abs=0.01)
    with pytest.raises(ff.FinefieldError, match="keeps the rules"):
        ff.optimize(emulator, minimize="loss", bounds={"inner": 6, "outer": (2, 6)})


def test_inputs_that_a_rule_ties_share_one_index(emulator):
    low, high = emulator.study.run_range
    inner, outer = np.random.default_rng(0).uniform(low[1:3], high[1:3], (100_000, 2)).T
    pair = 0.1 * ((inner - 6) ** 2 + (outer - 5) ** 2)[inner <= outer - 1]
    parts = np.array([np.var((np.arange(3, 10) - 5.4) ** 2), pair.var(), np.var(4 * (np.array(SHEETS) - 1.1) ** 2)])
    table = ff.sensitivity(emulator, "loss").table
    assert list(table.index) == ["fins", "inner & outer", "sheet"]
    np.testing.assert_allclose(table["total"], parts / parts.sum(), atol=0.01)


def test_calibration_seeks_only_possible_designs(emulator, mixture):
    assert_possible(ff.calibrate(emulator, {"loss": (3.0, 0.3)}, samples=128).samples)
    samples = ff.calibrate(mixture, {"z": (0.3, 0.005)}, samples=256).samples
    np.testing.assert_allclose(samples.sum(axis=1), 1, atol=1e-12)
    assert samples["b"].mean() == pytest.approx(0.3, abs=0.005) and samples["a"].mean() == pytest.approx(0.35, abs=0.06)


def test_tolerances_and_sweeps_keep_an_equality(emulator, mixture):
    builds = ff.propagate(mixture, [0.3, 0.3, 0.4], {"c": 0.05}, "y", samples=64).designs
    np.testing.assert_allclose(builds.sum(axis=1), 1, atol=1e-12)
    assert np.ptp(builds["c"]) > 0.09
    along = sweep(mixture, Quantity.of("a + b + c", mixture.study), middle(mixture.study), ["a"])
    np.testing.assert_allclose(along.mean, 1)
    for arguments, message in [
        ((mixture, [0.3, 0.3, 0.4], dict.fromkeys("abc", 0.01), "y"), "follows from the others"),
        ((mixture, [0.3, 0.3, 0.3], {"a": 0.01}, "y"), "breaks the rule"),
        ((emulator, [5, 3, 6, 0.8], {"fins": 1}, "loss"), "cannot scatter"),
    ]:
        with pytest.raises(ff.FinefieldError, match=message):
            ff.propagate(*arguments)


def test_a_count_with_no_gaps_is_no_sweep():
    space = ff.Study.empty({"n": (1, 9), "a": (1, 9)}, [1], kinds={"n": "integer", "t": SHEETS}).space
    assert space.discrete(np.array([[2, 2, 0.5], [3, 3, 0.8], [4, 4, 0.8]])) == (0, 2)
    assert space.discrete(np.array([[2, 2, 0.5], [4, 3, 2.0]])) == ()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a + b", "compare two sides"),
        ("a < d", "no input called 'd'"),
        ("1 < 2", "two numbers"),
        ("a * b == 0.2", "add up multiples"),
        ("a / 0 == 1", "divides by zero"),
        ("a < 0,5", "compare two sides"),
        ("a < 5 mm", "no input called 'mm'"),
        ("(a < b", "not a whole comparison"),
        ("a > b + 2", "No design"),
    ],
)
def test_a_rule_that_cannot_be_used_says_why(rule, message):
    with pytest.raises(ff.FinefieldError, match=message):
        ff.Study.empty(FRACTIONS, [1], rules=[rule])


def test_runs_hint_at_what_was_not_declared_and_a_script_goes_on(runs, mixture):
    study = ff.Study.from_arrays([runs], {"loss": [loss(runs)]}, units={"inner": "mm", "outer": "mm"})
    assert [hint.input or hint.rule for hint in study.hints] == ["fins", "inner < outer"]
    assert [note.kind for note in study.notes] == ["hint", "hint"]
    assert "'fins': 'integer'" in ff.optimize(ff.fit(study, "fine-only"), minimize="loss", evaluations=400).notes[-2]
    written = mixture.study.levels[0].inputs.round(4)
    rounded = ff.Study.from_arrays([written], {"y": [written[:, 0]]}, input_names=list("abc"))
    assert [hint.rule for hint in rounded.hints] == ["a + b + c == 1"]
    assert not study.with_kinds({"fins": "continuous"}).with_rules("inner <= outer - 1").hints


def test_unrelated_inputs_hint_at_nothing():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = rng.random((rng.integers(6, 30), 4)) + 0.3 * np.arange(4)
        assert not ff.Study.from_arrays([x], {"y": [x.sum(axis=1)]}).hints


def test_declarations_reach_a_trained_emulator_and_outlast_new_names(runs, tmp_path, capsys):
    path = tmp_path / "p.h5"
    ff.save(ff.fit(ff.Study.from_arrays([runs], {"loss": [loss(runs)]}), "fine-only"), path)
    options = ["--kind", "fins=integer", "--kind", "sheet=0.5,0.8,2", "--rule", "inner <= outer - 1"]
    assert main(["inputs", str(path), *options, "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert (said["rules"], said["notes"], said["out_of_date"]) == (DECLARED["rules"], [], [])
    assert_possible(ff.suggest(read(path, fresh=True).emulator(), 3).table)
    project = changes.correct(read(path), {"inner": "bore (in)"})
    assert project.study.rules == project.emulator().study.rules == ("`bore (in)` <= outer - 1",)
    assert changes.undo(changes.undo(project)).emulator().study.rules == ()
    noted = changes.declare(Project(study=ff.load(path).study), {"sheet": [0.5, 2]}, ["inner < 4"]).study.notes
    assert [note.kind for note in noted] == ["declared", "declared"]


def test_a_simulator_is_given_a_count_and_no_design_that_breaks_a_rule(tmp_path):
    path, seen = tmp_path / "p.h5", []
    ff.save(ff.Study.empty(BOUNDS, [1], **DECLARED), path)
    runner = runners.Runner.of(lambda design, level: seen.append(dict(design)) or {"loss": loss(design)})
    list(runners.run_next(path, runner, 4))
    assert_possible(pd.DataFrame(seen))
    with pytest.raises(ff.FinefieldError, match="breaks a rule"):
        list(runners.run_designs(path, runner, [(0, [5, 6, 6, 0.5])]))


@pytest.mark.parametrize(("kinds", "dof"), [({"x3": "integer"}, 23), ({}, 2)])
def test_a_count_is_no_sweep_when_a_maximum_chooses_its_model(kinds, dof, monkeypatch):
    s, x = np.linspace(0, 1, 50), np.column_stack([np.random.default_rng(0).random((24, 2)), np.arange(24) % 3 + 1])
    field = (1 + x[:, :1] * x[:, 2:]) * np.exp(-30 * (s - 0.2 - 0.6 * x[:, 1:2]) ** 2)
    emulator = ff.fit(ff.Study.from_arrays([x], {"T": [field]}, {"T": [s]}, kinds=kinds), "fine-only")
    asked = []
    monkeypatch.setattr(
        "finefield.quantities.gauge_choice.special.fdtri", lambda *given: asked.append(given[:2]) or 1.0
    )
    estimator(emulator, "max(T)").mean(x)
    assert asked == [(dof, dof)]
