"""The computing behind docs/paper.md, on the heated plate."""

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from benchmarks.paper import accuracy, problems
from finefield.examples import EXAMPLES, Preset

PLATE = EXAMPLES["plate"]


def test_the_accuracy_study_scores_unseen_runs():
    runs = PLATE.every_run().subset(outputs=["temperature"])
    draw = accuracy.Draw.of(runs, "temperature", 24, 0)
    assert len(draw.truth()) == len(runs.levels[0]) - 24
    assert (draw.pool.match(draw.test.levels[0].inputs, 0) == -1).all()

    curves = accuracy.learning_curves(runs, [24], [1, 3], 1, [("sc", "random"), ("greedy-nar", "greedy")])
    assert curves["fine"].tolist() == [24, 24, 8, 8]
    order = np.random.default_rng(0).permutation(len(runs.levels[0]))
    study, test = runs.subset([order[:24], order[:8]]), runs.levels[1].take(order[24:])
    misses = ff.fit(study, "sc").predict(test.inputs)["temperature"].mean - test.values["temperature"]
    assert curves["rmse"][2] == pytest.approx(np.sqrt(np.mean(misses**2)))

    given = accuracy.given_true_coarse(runs, 24, [24], 1)
    assert given["rmse"].max() < curves["rmse"][0]
    medians = accuracy.coarse_errors(runs, [8, 32], 1).groupby("coarse")["rmse"].median()
    assert medians[32] < medians[8]
    best, median, worst = accuracy.best_median_worst(runs, 24, 8)
    assert best.rmse < median.rmse < worst.rmse


def test_a_saving_compares_mean_errors_and_counts_repeats():
    rows = [("feature-sc", "pivoted", 0, 1.0), ("feature-sc", "pivoted", 1, 5.0)]
    rows += [("lar", "random", 0, 4.0), ("lar", "random", 1, 4.0)]
    errors = pd.DataFrame(rows, columns=["method", "choice", "repeat", "rmse"])
    assert accuracy.saving(errors, "lar", "random") == (25, 1)


def test_an_answer_is_checked_on_the_solver():
    study = PLATE.study()
    preset = Preset("", ("power",), (), ("max(temperature) <= 325",), {}, 0.95)
    row = problems.answer(PLATE, ff.fit(study, "sc"), preset)
    hottest = PLATE.simulate({name: row[name] for name in study.input_names}, 1)["temperature"].max()
    assert row["true: max(temperature)"] == pytest.approx(hottest)
    assert row["truly feasible"] == (hottest <= 325)
    assert not problems.on_solver(PLATE, preset, row | {"power": 2 * row["power"]})["truly feasible"]
