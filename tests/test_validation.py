import json
import os

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import finefield as ff
from finefield.analysis import holdout, parallel, scores
from finefield.analysis.learning import learning_curves
from finefield.analysis.validation import validate_steps
from finefield.cli import main
from finefield.io import project

S = np.linspace(0, 1, 12)


def wave(x):
    return 300 + np.sin(5 * x[:, :1] + 2 * S) * np.cos(4 * x[:, 1:]) + x[:, 1:] * S


def bent(x):
    return wave(x) + 0.3 * np.sin(6 * x[:, :1] * x[:, 1:] + 3 * S)


def waves(coarse=40, fine=10, cheap=lambda x: 0.9 * wave(x), true=wave):
    x = np.random.default_rng(0).random((coarse + 12, 2))
    study = ff.Study.from_arrays([x[:coarse], x[:fine]], {"T": [cheap(x[:coarse]), true(x[:fine])]}, units={"T": "K"})
    return study.with_test(x[coarse:], {"T": true(x[coarse:])})


@pytest.fixture(scope="module")
def study():
    return waves()


@pytest.fixture(scope="module")
def validation(study):
    return ff.validate(study, ["sc"], folds=3, jobs=1)


def test_folds_match_a_cross_validation_done_by_hand(study, validation):
    x, coarse, fine = study.levels[0].inputs, study.levels[0].values["T"], study.levels[1].values["T"]
    predicted = np.empty_like(fine)
    for fold in range(3):
        held = np.flatnonzero(validation.folds == fold)
        training = study.subset([np.setdiff1d(range(len(coarse)), held), np.setdiff1d(range(10), held)])
        predicted[held] = ff.fit(training, "sc").predict(x[held])["T"].mean
    row = validation.table.set_index("method").loc["sc"]
    assert row["rmse"] == pytest.approx(np.sqrt(np.mean((predicted - fine) ** 2)))
    run = study.levels[1].runs[4]
    np.testing.assert_allclose(validation.held_out(study, "T", "sc", run).predicted, predicted[4])
    assert validation.run_errors("T", "sc")[run] == pytest.approx(np.sqrt(np.mean((predicted - fine)[4] ** 2)))


def test_a_held_out_run_leaves_every_level_even_with_rounded_labels():
    x = np.random.default_rng(0).random((12, 2)) + 1
    inputs = [x.round(4)[::-1], x[:8], x[:4]]
    study = ff.Study.from_arrays(inputs, {"y": [each.sum(axis=1) for each in inputs]})
    left = holdout.without(study, np.array([1, 2]))
    assert [len(level) for level in left.levels] == [10, 6, 2]
    assert all(np.abs(level.inputs[:, None] - x[1:3]).max(axis=2).min() > 1e-3 for level in left.levels)


def test_scores_on_test_runs_are_those_of_the_fitted_emulator(study):
    row = ff.validate(study, "sc", on="test").table.set_index("method").loc["sc"]
    predicted, truth = ff.fit(study, "sc").predict(study.test.inputs)["T"], study.test.values["T"]
    assert row["error_percent"] == pytest.approx(100 * scores.relative_error(predicted.mean, truth))
    assert row["coverage_percent"] == pytest.approx(100 * scores.coverage(*predicted.interval(0.95), truth))
    assert row["crps"] == pytest.approx(scores.crps(predicted.mean, predicted.std, truth, predicted.dof))


def test_trial_flattering_scores(plate):
    table = ff.validate(plate, ["sc"], folds=3).table
    variation = np.sqrt(plate.levels[1].values["F"].var(axis=0).mean())
    assert set(table["method"]) == {"sc", "fine-only"}
    assert list(table["unit"]) == ["K", "K"]
    assert variation < 10
    np.testing.assert_allclose(table["error_percent"], 100 * table["rmse"] / variation)


@pytest.mark.parametrize("fine", [[2], [2, 3]])
def test_trial_too_few_fine_runs_gives_no_verdict(curves, fine):
    validation = ff.validate(curves.subset([None, fine]))
    assert not validation.verdicts["H"].judged
    assert "cannot be judged" in repr(validation)
    assert (validation.table["note"] != "").all()


def test_the_verdict_says_that_good_coarse_runs_helped(validation):
    verdict = validation.verdict("T")
    assert verdict.judged
    assert "The coarse runs helped" in verdict.coarse
    assert " K (root mean square)" in verdict.accuracy


def test_the_verdict_names_a_method_that_did_better(validation):
    assert "Stochastic collocation (squared exponential) did better" in validation.verdict("T", "fine-only").accuracy
    assert "did better" not in validation.verdict("T", "sc").accuracy


def test_the_verdict_gives_no_credit_to_coarse_runs_that_are_noise():
    noise = waves(20, 20, cheap=lambda x: np.random.default_rng(1).normal(size=(len(x), len(S))))
    verdict = ff.validate(noise, "sc", on="test").verdict("T")
    assert "did not help" in verdict.coarse
    assert verdict.add_to_level == 1


@pytest.mark.parametrize(("sizes", "true", "level"), [((14, 12), wave, 0), ((60, 6), bent, 1)])
def test_the_verdict_names_the_level_that_holds_the_error_up(sizes, true, level):
    verdict = ff.validate(waves(*sizes, true=true), "rna", on="test").verdict("T")
    assert verdict.add_to_level == level
    assert ("unsure" in verdict.advice) == (sizes[1] < 10)


def test_a_method_that_cannot_run_is_reported_beside_the_others():
    x = np.random.default_rng(0).random((12, 2))
    unplaced = ff.Study.from_arrays([x, x[:6]], {"T": [wave(x)[:, :5], wave(x[:6])]})
    validation = ff.validate(unplaced, ["resgp"], folds=2)
    table = validation.table.set_index("method")
    assert np.isnan(table.loc["resgp", "rmse"])
    assert "coordinates" in table.loc["resgp", "note"]
    assert table.loc["fine-only", "rmse"] > 0
    assert not validation.verdict("T", "resgp").judged


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"methods": ["best"]}, "Choose from"),
        ({"folds": 1}, "2 folds"),
        ({"on": "test"}, "no test runs"),
        ({"kernel": "matern32"}, "takes a kernel"),
        ({"kernel": "rbf"}, "no kernel 'rbf'"),
    ],
)
def test_mistakes_are_explained(plate, options, words):
    with pytest.raises(ff.FinefieldError, match=words):
        ff.validate(plate, **options)


def test_test_runs_that_cannot_be_scored_are_not_called_absent(curves):
    study = curves.with_test({"x": [0.33]}, {"H": [0.0]})
    with pytest.raises(ff.FinefieldError, match=r"None of the test runs can be scored.*'test 1' is set aside"):
        ff.validate(study.set_aside(len(study.runs) - 1), on="test")


def test_new_test_runs_make_a_validation_out_of_date(study):
    validation = ff.validate(study, "fine-only", on="test")
    changed = study.with_test(study.test.inputs, {"T": study.test.values["T"] + 1})
    with pytest.raises(ff.FinefieldError, match="Validate again"):
        validation.held_out(changed, "T", "fine-only", validation.runs[0])


def test_workers_give_the_same_scores_on_one_thread_each_and_outlive_a_stop(study, validation, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "4")

    def probe():
        return os.getpid(), max(pool["num_threads"] for pool in threadpool_info())

    stopped = validate_steps(study, ["sc"], folds=10, jobs=2)
    assert [next(stopped).done, next(stopped).done] == [0, 1]
    stopped.close()
    np.testing.assert_allclose(
        ff.validate(study, ["sc"], folds=3, jobs=2).table["rmse"], validation.table["rmse"], 1e-4
    )
    pids, threads = zip(*parallel.run_all(probe, [()] * 4, 2), strict=True)
    assert os.getpid() not in pids
    assert set(threads) == {1}


def test_learning_curves_fall_to_the_error_of_the_whole_study(study):
    table = learning_curves(study, "sc", steps=2, repeats=2, jobs=1).table.query("method == 'sc'")
    whole = scores.rmse(ff.fit(study, "sc").predict(study.test.inputs)["T"].mean, study.test.values["T"])
    assert table["runs"].tolist() == [10, 40, 3, 10]
    np.testing.assert_allclose(table["rmse"].iloc[[1, 3]], whole)
    assert (table["rmse"].iloc[[0, 2]] > 2 * whole).all()


def test_learning_curves_hold_runs_out_when_there_are_no_test_runs(plate):
    curves = learning_curves(plate, "fine-only", steps=2, repeats=2, jobs=1)
    assert curves.on == "folds"
    assert curves.table["runs"].tolist() == [3, 8]


def test_the_command_prints_json_and_saves_its_result(study, validation, tmp_path, capsys):
    ff.save(study, path := tmp_path / "waves.h5")
    assert main(["validate", str(path), "-m", "sc", "--folds", "3", "--jobs", "1", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["table"][0]["rmse"] == pytest.approx(validation.table["rmse"][0])
    assert project.read(path).result("validation", "folds").verdict("T").text == printed["verdicts"]["T"]["text"]


def test_the_command_scores_each_method_with_its_own_kernel_unless_given_one(study, tmp_path, capsys):
    trained = {"lar": "matern32", "fine-only": "matern52", "sc": None}
    for method, kernel in trained.items():
        ff.save(ff.fit(study, method, seed=2, kernel=kernel), path := tmp_path / "waves.h5")

    def error(method, kernel):
        emulator = ff.fit(study, method, seed=2, kernel=kernel)
        return pytest.approx(scores.rmse(emulator.predict(study.test.inputs)["T"].mean, study.test.values["T"]))

    def printed(*options):
        assert main(["validate", str(path), "--test", "--jobs", "1", "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    assert {row["method"]: row["rmse"] for row in printed()["table"]} == {m: error(m, k) for m, k in trained.items()}
    found = printed("-m", "fine-only", "--kernel", "matern32", "--learning")
    assert found["table"][0]["rmse"] == error("fine-only", "matern32")
    assert found["learning"][-1]["rmse"] == error("fine-only", "matern32")


def test_a_change_of_costs_changes_the_advice_but_no_score(study, validation):
    dearer = validation.relabelled(study.with_costs([3, 700]))
    assert dearer.level_spends == (120, 7000) and dearer.table.equals(validation.table)
