"""A file or run that has no place in the study is named, and one that has is not."""

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from tests.importing.layouts import DESIGNS, csv, file_per_run, profile, sources
from tests.importing.test_import_tables import files


def test_a_run_that_no_row_names_does_not_take_the_row_of_another_level():
    names = {f"{v}_{n:02}": (v, design) for v in ("coarse", "fine") for n, design in enumerate(DESIGNS[v], 1)}
    table = [{"run": name, "a": a, "b": a * b} for name, (_, (a, b)) in names.items() if name != "fine_07"]
    given = sources({f"{name}.csv": profile(*run) for name, run in names.items()} | {"runs.csv": csv(table)})
    with pytest.raises(ff.FinefieldError, match=r"fine_07.csv is in no row of runs.csv"):
        ff.import_study(given)


def test_an_unrelated_table_is_named():
    given = file_per_run() | {"prices.csv": "part,price,stock\nbolt,0.2,400\nnut,0.1,650\n"}
    with pytest.raises(ff.FinefieldError, match=r"^prices.csv has no input.*leave it out"):
        ff.import_study(sources(given))


def test_an_unrelated_table_is_named_where_the_names_give_the_inputs():
    given = {f"a={a}.csv": profile("fine", (a, 1)) for a in range(4)} | {"steel.csv": "rho,k\n7850,45\n8000,16\n"}
    with pytest.raises(ff.FinefieldError, match=r"^steel.csv has no results.*leave it out"):
        ff.import_study(sources(given))


@pytest.mark.parametrize("rows", [1, 30, 61, 95])
def test_a_file_cut_at_a_row_s_end_is_named(rows):
    x, y = (each.ravel() for each in np.meshgrid(*[np.linspace(0, 1, 10)] * 2))
    tables = {f"run_{n}": pd.DataFrame({"x": x, "y": y, "T": n * x + y}) for n in range(1, 7)}
    tables |= {"run_3": tables["run_3"][:rows], "runs": pd.DataFrame({"run": range(1, 7), "a": range(1, 7)})}
    study = ff.import_study(files(**tables))
    (note,) = study.notes
    assert "run_3.csv" in note.text and "set aside" in note.text and ("cut short" in note.text or rows == 1)
    assert len(study.levels[0]) == 5 and not study.moves("T")


def test_runs_that_are_in_the_study_are_not_called_absent():
    names = {f"{v}_{n}.csv": (v, design + (v == "fine") / 7) for v in DESIGNS for n, design in enumerate(DESIGNS[v])}
    table = [{"file": name, "a": a, "b": b} for name, (_, (a, b)) in names.items()]
    study = ff.import_study(sources({name: profile(*run) for name, run in names.items()} | {"runs.csv": csv(table)}))
    assert [len(level) for level in study.levels] == [25, 9] and not study.notes


def test_nor_are_those_that_came_earlier():
    given = file_per_run()
    late = {name: given.pop(name) for name in ("run_000.csv", "run_001.csv")}
    study = ff.import_study(sources(given))
    study = ff.add_runs(study, sources({"runs.csv": given["runs.csv"], "run_000.csv": late["run_000.csv"]}))
    assert [note.text for note in study.notes] == ["runs.csv lists 'run_1', but no coarse results came with it."]
