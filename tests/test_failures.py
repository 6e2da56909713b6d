"""Failed runs teach where the solver fails."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessClassifier, kernels

import finefield as ff
from finefield.cli import main
from finefield.io.project import read, update
from finefield.numerics.classifier import Classifier, classify, propagate
from finefield.optimization import Problem
from finefield.runners import Runner, pools, refine, run_designs
from tests.running.solvers import command, empty_project, last

X = stats.qmc.Sobol(2, seed=3).random(64)[:48]
ANYWHERE = np.random.default_rng(99).random((500, 2))
SAFE, RISKY = [0.3, 0.3], [0.9, 0.9]


def in_corner(x):
    return np.asarray(x)[:, :2].sum(axis=1) > 1.4


def lift(x):
    return -((x - 0.85) ** 2).sum(axis=1)


def study_of(x, failed, **options):
    bounds = {"a": (0, 1), "b": (0, 1)}
    study = ff.Study.from_arrays([x[~failed]], {"y": [lift(x[~failed])]}, input_names=["a", "b"], bounds=bounds)
    return study.with_failures(0, x[failed], **options) if failed.any() else study


@pytest.fixture(scope="module")
def cornered():
    return ff.fit(study_of(X, in_corner(X)), "fine-only")


@pytest.mark.parametrize("bowl", [None, 0.0, 1.0])
def test_the_classifier_agrees_with_the_exact_posterior(bowl):
    """A probit's evidence is the probability of an orthant, and a prediction is the ratio of two."""
    u, outcomes = X[:7], np.array([1, 0, 0, 1, 1, 0, 0], dtype=bool)
    start = Classifier(np.array([2.0, 1.0]), 2.0, u[:6], np.empty(0), np.empty(0), 0.5, bowl=bowl)
    sign = np.where(outcomes, 1, -1)
    covariance = (replace(start, centres=u).kernel(u) + np.eye(7)) * np.outer(sign, sign)
    six, seven = (stats.multivariate_normal(cov=covariance[:n, :n], seed=0).cdf(np.zeros(n)) for n in (6, 7))
    fitted, evidence = propagate(start, u[:6], outcomes[:6])
    assert evidence == pytest.approx(np.log(six), abs=0.03 if bowl is None else 0.1)
    assert fitted.chance(u[6:])[0] == pytest.approx(1 - seven / six, abs=0.01 if bowl is None else 0.02)


@pytest.mark.parametrize("runs, inputs", [(60, 2), (60, 5), (300, 3)])
def test_chances_are_calibrated_on_a_known_region(runs, inputs):
    chances, truths = [], []
    for seed in range(600 // runs):
        rng = np.random.default_rng(seed)
        u, fresh = rng.random((runs, inputs)), rng.random((500, inputs))
        chances.append(classify(u, in_corner(u) | (rng.random(runs) < 0.05)).chance(fresh))
        truths.append(np.where(in_corner(fresh), 1, 0.05))
    chance, truth = np.concatenate(chances), np.concatenate(truths)
    bins = np.digitize(chance, [0.1, 0.3, 0.5, 0.7, 0.9])
    assert np.abs(np.bincount(bins, chance - truth)).sum() / len(chance) < 0.05
    assert np.mean((chance - truth) ** 2) < 0.35 * truth.var()


def test_a_ball_in_six_inputs_is_avoided_and_learned_better_than_by_scikit_learn():
    avoided, errors = [], []
    for rng in map(np.random.default_rng, range(6)):
        u = rng.random((540, 6))
        distance = np.linalg.norm(u - rng.uniform(0.2, 0.8, 6), axis=1)
        fails = distance < np.quantile(distance, 0.2)
        good, bad, fresh = u[:40][~fails[:40]], u[:40][fails[:40]], u[40:]
        known = ff.Study.from_arrays([good], {"y": [good[:, 0]]}).with_failures(0, bad).failures
        theirs = GaussianProcessClassifier(16 * kernels.Matern(nu=2.5)).fit(u[:40], fails[:40])
        chances = np.array([known.chance(fresh), theirs.predict_proba(fresh)[:, 1]])
        errors.append(((chances - fails[40:]) ** 2).mean(axis=1))
        avoided.append([known.avoided(fresh)[rows].mean() for rows in (fails[40:], ~fails[40:])])
    (inside, outside), (own, other) = np.mean(avoided, axis=0), np.mean(errors, axis=0)
    assert inside > 0.8 and outside < 0.2 and own < 0.7 * other


def test_a_material_that_always_fails_is_avoided_and_the_others_are_not():
    table = pd.DataFrame({"a": X[:24, 0], "b": X[:24, 1], "alloy": np.resize(["steel", "lead", "brass"], 24)})
    good, lead = table[table.alloy != "lead"], table[table.alloy == "lead"]
    y = lift(good[["a", "b"]].to_numpy()) + (good.alloy == "brass")
    emulator = ff.fit(ff.Study.from_arrays([good], {"y": [y]}).with_failures(0, lead), "fine-only")
    fresh = pd.DataFrame(ANYWHERE, columns=["a", "b"])
    chances = {word: emulator.predict(fresh.assign(alloy=word)).may_fail for word in set(table.alloy)}
    assert chances["lead"].min() > 0.85 and max(chances["steel"].max(), chances["brass"].max()) < 0.1
    assert set(ff.suggest(emulator, 8).table.alloy) == {"steel", "brass"}
    assert ff.optimize(emulator, maximize="y", evaluations=300).designs().alloy.tolist() == ["brass"]


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_random_failures_give_their_rate_and_fence_off_nothing(rate):
    known = []
    for rng in map(np.random.default_rng, range(20)):
        known.append(study_of(rng.random((40, 2)), rng.random(40) < rate).failures)
    assert np.mean([each.chance(ANYWHERE).mean() for each in known]) == pytest.approx(rate, abs=0.04)
    assert sum(each.clustered for each in known) <= 2
    assert np.mean([each.avoided(ANYWHERE).mean() for each in known]) < 0.02


def test_an_optimum_beside_a_random_failure_is_found_and_flagged():
    x = np.vstack([X, [0.86, 0.85]])
    found = ff.optimize(ff.fit(study_of(x, np.arange(49) % 6 == 0), "fine-only"), maximize="y")
    assert found.designs().to_numpy()[0] == pytest.approx([0.85, 0.85], abs=0.01)
    assert any("near runs that failed" in note for note in found.notes)


def test_predictions_carry_the_chance(cornered):
    safe, risky = cornered.predict([SAFE, RISKY]).may_fail
    assert safe < 0.03 and risky > 0.85
    sound = replace(cornered, study=study_of(X[~in_corner(X)], np.zeros((~in_corner(X)).sum(), dtype=bool)))
    assert sound.predict([SAFE, RISKY]).may_fail.tolist() == [0, 0]
    assert "may fail" not in ff.optimize(sound, maximize="y", evaluations=300).table


@pytest.mark.parametrize("aims", [{"maximize": "y"}, {"maximize": ["y", "a"], "evaluations": 1000}])
def test_a_search_keeps_away_and_says_so(cornered, aims):
    found = ff.optimize(cornered, **aims)
    total = found.designs().sum(axis=1)
    assert found.feasible and total.min() > 1.2 and total.max() < 1.45 and found.table["may fail"].max() < 0.25
    assert "near runs that failed" in found.notes[-2] and "kept away" in found.notes[-1]


@pytest.mark.parametrize("forced", [{"bounds": {"a": (0.8, 1), "b": (0.8, 1)}}, {"subject_to": "a + b >= 1.65"}])
def test_a_search_with_nowhere_else_to_go_finds_the_optimum_and_warns(cornered, forced):
    found = ff.optimize(cornered, maximize="y", **forced)
    assert found.designs().to_numpy()[0] == pytest.approx([0.85, 0.85], abs=0.03)
    assert found.table["may fail"][0] > 0.8 and "found no way" in found.notes[-1]


@pytest.mark.parametrize("criterion", ["alc", "alm"])
def test_suggestions_keep_away(cornered, criterion):
    advice = ff.suggest(cornered, 12, criterion)
    assert max(row.design.sum() for row in advice.suggestions) < 1.45 and "likely to fail" in advice.summary


def test_refining_closes_in_on_the_edge_of_the_failures(tmp_path, cornered):
    def solver(design, level):
        assert design["a"] + design["b"] <= 1.4
        return {"y": lift(np.array([[design["a"], design["b"]]]))[0]}

    ff.save(cornered, path := tmp_path / "p.h5")
    study = last(refine(path, Runner.of(solver), Problem.of("y", evaluations=300), 3)).study
    assert max(run.design.sum() for run in study.runs[len(X) :]) < 1.45
    assert study.levels[0].values["y"].max() > cornered.study.levels[0].values["y"].max()


def test_failures_of_the_fine_level_alone_are_not_drowned_by_coarse_results():
    coarse, fine = np.vstack([X, ANYWHERE[:200]]), X[~in_corner(X)]
    study = ff.Study.from_arrays([coarse, fine], {"y": [lift(coarse), lift(fine)]}).with_failures(1, X[in_corner(X)])
    assert study.failures.chance([RISKY])[0] > 0.85 and study.failures.chance([RISKY], level=0)[0] == 0


def test_what_is_not_the_designs_fault_teaches_nothing(cornered):
    study = cornered.study
    assert not study_of(X, in_corner(X), incidental=True).failures
    assert not study_of(X, in_corner(X), incidental=True).subset().failures
    assert study.subset().failures.signature == study.failures.signature
    assert not study.with_runs(0, X[in_corner(X)], {"y": lift(X[in_corner(X)])}).failures
    assert not study_of(X, np.zeros(len(X), dtype=bool)).set_aside(0).set_aside(1).failures
    aside, places = study, [place for place, run in enumerate(study.runs) if run.status == "failed"]
    for place in places:
        aside = aside.set_aside(place)
    assert not aside.failures
    for place in places:
        aside = aside.restore(place)
    assert aside.failures.signature == study.failures.signature


@pytest.mark.parametrize(
    "result, status, teaches",
    [("", "diverged", 1), ("", "", 1), ("-9999", "", 1), ("", "killed", 0), ("1", "cancelled", 0), ("", "not run", 0)],
)
def test_a_tables_status_says_whether_a_failure_teaches(tmp_path, result, status, teaches):
    rows = [f"{a},{b},{2 + a * b},ok" for a, b in X[:12]]
    (tmp_path / "runs.csv").write_text("\n".join(["a,b,y,status", *rows, f"0.5,0.5,{result},{status}"]))
    study = ff.import_study([tmp_path / "runs.csv"], inputs=["a", "b"])
    assert (len(study.levels[0]), study.failures.failed.sum()) == (12, teaches)


def test_a_killed_job_and_unreadable_results_teach_nothing(tmp_path, monkeypatch):
    def solver(design, level):
        assert design["a"] != 3
        return {"y": "words" if design["a"] == 2 else 1.0}

    path = empty_project(tmp_path)
    last(run_designs(path, Runner.of(solver), [(0, np.array([a, 1.0])) for a in (1, 2, 3)]))
    monkeypatch.setattr(pools.subprocess, "run", lambda *_, **__: None)  # as if it were killed each time
    last(run_designs(path, Runner.of(command(tmp_path)), [(0, np.array([1.5, 1.0]))]))
    study = read(path, fresh=True).study
    assert sorted(study.levels[0].failed[:, 0]) == [1.5, 2, 3]
    assert study.failures.designs[study.failures.failed].tolist() == [[3, 1]]


def test_the_commands_follow_failures_that_came_after_training(tmp_path, capsys):
    def run(*arguments):
        assert main([arguments[0], str(path), *arguments[1:], "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    at, works = ["--at", "a=0.9", "--at", "b=0.9"], X[~in_corner(X)]
    ff.save(ff.fit(study_of(works, in_corner(works)), "fine-only"), path := tmp_path / "p.h5")
    assert "may fail" not in run("predict", *at)["table"][0]
    update(path, lambda project: project.with_study(project.study.with_failures(0, X[in_corner(X)])))
    told = run("predict", *at)
    assert told["table"][0]["may fail"] > 0.85 and "Near runs that failed: 1 of 1" in told["notes"][-1]
    run("runs", *(word for number in range(len(works), len(X)) for word in ("--set-aside", str(number + 1))))
    assert ff.load(path).predict([RISKY]).may_fail[0] == 0
    run("runs", "--undo")
    assert ff.load(path).predict([RISKY]).may_fail[0] == pytest.approx(told["table"][0]["may fail"])
