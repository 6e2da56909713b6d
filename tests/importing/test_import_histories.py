"""Histories as people save them in tables."""

import numpy as np
import pandas as pd
import pytest

from finefield.io.importing import Recipe, import_study
from finefield.io.importing.recipe import Answers
from tests.importing.layouts import csv, sources

POWER, TIMES, PLACES = np.arange(1.0, 9), np.linspace(0, 4, 9), np.arange(1, 5)
RUNS = [f"run{number}" for number in range(len(POWER))]
T = 300 + np.multiply.outer(np.outer(POWER, TIMES), PLACES)  # (runs, steps, points)


def load(files):
    return import_study(sources(files), Recipe(answers=Answers(inputs=("power",))))


def beside_designs(tables):
    return {"designs.csv": csv({"run": RUNS, "power": POWER})} | {name: csv(each) for name, each in tables.items()}


def probes(values):
    return {f"T_{place}": column for place, column in zip(PLACES, values.T, strict=True)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (beside_designs({"T.csv": {"Time (s)": TIMES} | dict(zip(RUNS, T[..., 0], strict=True))}), T[..., 0]),
        (beside_designs({f"{run}.csv": {"time": TIMES} | probes(T[row]) for row, run in enumerate(RUNS)}), T),
        ({"all.csv": csv({"power": POWER.repeat(9), "time": np.tile(TIMES, 8)} | probes(T.reshape(-1, 4)))}, T),
    ],
    ids=["a column for each run", "a file for each run", "a row for each step"],
)
def test_the_time_of_a_wide_table_gives_its_steps(files, expected):
    study = load(files)
    assert study.levels[0].values["T"] == pytest.approx(expected.reshape(len(POWER), -1))
    assert np.unique(study.mesh("T").points[:, -1]) == pytest.approx(TIMES)


def test_one_time_for_each_run_is_a_result():
    study = load({"all.csv": csv({"power": POWER, "time": POWER**2} | probes(T[:, -1]))})
    assert study.is_scalar("time") and study.mesh("T").times is None


@pytest.mark.parametrize("points", [1, 4])
def test_a_restart_replaces_the_steps_that_it_gives_again(points):
    tables = {}
    for run, own in zip(RUNS, T[..., :points], strict=True):
        table = pd.DataFrame({"time": TIMES.repeat(points), "x": np.tile(PLACES[:points], 9), "T": own.ravel()})
        if run == "run2":
            diverged = table[table.time.between(2, 2.5)].assign(T=1e9)
            table = pd.concat([table[table.time < 2], diverged, table[table.time >= 2]])
        tables[f"{run}.csv"] = table if points > 1 else table.drop(columns="x")
    study = load(beside_designs(tables))
    assert study.levels[0].values["T"] == pytest.approx(T[..., :points].reshape(len(POWER), -1))
    assert any("twice in 'run2'" in note.text for note in study.notes)
