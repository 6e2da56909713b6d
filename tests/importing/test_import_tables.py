"""Tables of results as engineers keep them, where a misreading would pass unnoticed."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import finefield as ff
from finefield.io.importing.overview import level_table
from tests.importing.layouts import sources, suggested

X = qmc.LatinHypercube(2, seed=1).random(20) + 1


def runs(count, offset, **more):
    a, b = X[:count].T
    return pd.DataFrame({"a": a, "b": b, **more, "T": 300 + 10 * a * b + offset})


COARSE, FINE = runs(20, 3), runs(6, 0)


def load(given, *topics, **choices):
    """With the inputs given, and the suggested answers to just these questions."""
    return suggested(given, *topics, recipe=ff.Recipe(**choices).answering(inputs=["a", "b"]))


def files(**tables):
    return sources({f"{name}.csv": table.to_csv(index=False) for name, table in tables.items()})


def assert_levels(study, coarse=20, fine=6):
    assert study.input_names == ("a", "b") and study.outputs == ("T",)
    for level, count, offset in zip(study.levels, (coarse, fine), (3, 0), strict=True):
        assert len(level) == count
        np.testing.assert_allclose(level.values["T"][:, 0], 300 + 10 * level.inputs.prod(axis=1) + offset)


@pytest.mark.parametrize(
    ("heading", "coarse", "fine", "count"),
    [
        ("mesh", 2, 0.5, 20),
        ("mesh", 2e-4, 5e-5, 20),
        ("mesh", 3, 1, 6),
        ("mesh [mm]", 4, 1, 20),
        ("Element size", 4, 2, 20),
        ("Mesh size (mm)", 2, 0.5, 6),
        ("mesh", 12_000, 480_000, 6),
        ("level", 1, 2, 20),
    ],
)
def test_numbered_meshes_are_put_in_order(heading, coarse, fine, count):
    table = pd.concat([runs(count, 0, **{heading: fine}), runs(20, 3, **{heading: coarse})])
    assert_levels(suggested(files(doe=table), "inputs", "levels"), fine=count)
    assert_levels(ff.import_study(files(doe=table), inputs=["a", "b"], levels=[coarse, fine]), fine=count)


@pytest.mark.parametrize(("coarse", "fine", "count"), [("mesh_2mm", "mesh_1mm", 20), ("grid3", "grid1", 6)])
def test_numbered_files_are_put_in_order(coarse, fine, count):
    assert_levels(load(files(**{coarse: COARSE, fine: runs(count, 0)}), "levels"), fine=count)


def test_a_cell_size_is_not_taken_for_a_level_s_number():
    study = load(files(coarse=COARSE[:15], fine=FINE))
    with pytest.raises(ff.FinefieldError, match="level"):
        ff.add_runs(study, files(more=runs(20, 3, **{"mesh size": 1})[15:]))


@pytest.mark.parametrize("headings", [("T coarse", "T fine"), ("LF_T [K]", "HF_T [K]"), ("T (coarse)", "T (fine)")])
def test_levels_may_stand_side_by_side(headings):
    table = COARSE[["a", "b"]].assign(**dict(zip(headings, (COARSE["T"], FINE["T"]), strict=True)))
    assert_levels(load(files(doe=table)))


def test_inputs_that_are_called_coarse_and_fine_stay_inputs():
    study = suggested(files(mixes=COARSE.rename(columns={"a": "coarse sand", "b": "fine sand"})), "inputs")
    assert study.input_names == ("coarse sand", "fine sand") and len(study.levels) == 1


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [("Converged", "Yes", "No"), ("converged", 1, 0), ("Converged?", True, False), ("Status", "No error", "Error")],
)
def test_a_run_that_did_not_converge_is_left_out(heading, good, bad):
    coarse = COARSE.assign(**{heading: [good] * 19 + [bad]})
    assert_levels(load(files(coarse=coarse, fine=FINE.assign(**{heading: good}))), coarse=19)


def test_later_runs_at_level_1_of_1_and_2_do_not_pass_for_fine():
    study = load(files(doe=pd.concat([COARSE[:15].assign(level=1), FINE.assign(level=2)])), "levels")
    assert_levels(ff.add_runs(study, files(more=COARSE[15:].assign(level=1))))
    study = load(files(doe=pd.concat([COARSE[:15].assign(fidelity=1), FINE.assign(fidelity=2)])))
    with pytest.raises(ff.FinefieldError, match="Which level of the study is 1"):
        ff.add_runs(study, files(more=COARSE[15:].assign(fidelity=1)))
    assert_levels(ff.add_runs(study, files(more=COARSE[15:].assign(level="coarse"))))


def test_a_finest_level_with_the_most_runs_is_queried():
    study = load(files(coarse=FINE, fine=COARSE))
    assert any("has more runs" in note.text for note in study.notes)


def test_a_file_s_own_level_outranks_its_mesh_size():
    tables = {"coarse": runs(20, 3, **{"mesh size": [2, 3] * 10}), "fine": runs(6, 0, **{"mesh size": [2, 3] * 3})}
    study = suggested(files(**tables), "inputs")
    assert [len(level) for level in study.levels] == [20, 6] and study.input_names == ("a", "b", "mesh size")


@pytest.mark.parametrize("heading", ["#", "Nr.", "Experiment", "RunOrder"])
def test_a_run_s_number_is_no_input(heading):
    numbered = [table.set_axis(table.index + 1).reset_index(names=heading) for table in (COARSE, FINE)]
    assert_levels(suggested(files(coarse=numbered[0], fine=numbered[1]), "inputs"))


def test_naming_the_values_of_a_column_makes_it_the_level():
    table = pd.concat([FINE.assign(model="LES"), COARSE.assign(model="RANS")])
    study = ff.import_study(files(doe=table), inputs=["a", "b"], levels=["RANS", "LES"])
    assert_levels(study)
    assert [level.name for level in study.levels] == ["RANS", "LES"]


def test_one_path_needs_no_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([COARSE.assign(level="coarse"), FINE.assign(level="fine")]).to_csv("doe.csv", index=False)
    assert_levels(ff.import_study("doe.csv", inputs=["a", "b"]))


def long_table(count):
    return pd.concat([runs(count, 10 * x, x=x) for x in (0, 0.5, 1)]).sort_index(kind="stable")


@pytest.mark.parametrize("said", [{}, {"T": "failed"}, {"status": "diverged"}])
def test_a_failed_run_may_be_one_row_with_no_coordinates(said):
    table = pd.concat([long_table(8)[:9], pd.DataFrame([{"a": 1.5, "b": 1.25} | said]), long_table(8)[9:]])
    (level,) = load(sources({"runs.csv": table.to_csv(index=False)})).levels
    assert level.failed.tolist() == [[1.5, 1.25]] and level.values["T"].shape == (8, 3)


def test_a_value_with_no_coordinates_is_still_refused():
    table = pd.concat([long_table(8), pd.DataFrame([{"a": 1.5, "b": 1.25, "T": 320}])])
    with pytest.raises(ff.FinefieldError, match="a point has no coordinates"):
        load(sources({"runs.csv": table.to_csv(index=False)}))


def test_runs_that_differ_in_the_seventh_digit_have_names_that_differ():
    table = long_table(3).assign(a=np.repeat([101325.1, 101325.2, 101325.4], 3), b=np.repeat([1, 1, 2], 3))
    names = [run.name for run in load(sources({"runs.csv": table.to_csv(index=False)})).runs]
    assert names == ["runs.csv: a=101325.1, b=1", "runs.csv: a=101325.2, b=1", "runs.csv: a=101325.4, b=2"]


def test_the_summary_tells_runs_that_are_set_aside_from_those_that_failed():
    table = long_table(12)
    table.loc[2, "T"], table.loc[[4, 5], "T"] = np.nan, 0
    study = load(sources({"runs.csv": table.to_csv(index=False)})).set_aside(0)
    assert level_table(study)[["Runs", "Failed", "Set aside"]].to_numpy().tolist() == [[8, 1, 3]]
