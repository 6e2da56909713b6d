"""Small inputs that stand for kinds of misreading, from their files to the numbers that a user is given."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import finefield as ff
from finefield.io.importing import describe
from finefield.quantities import Quantity
from tests.importing.layouts import sources, suggested

CASES = Path(__file__).parent / "cases"


def true(study, quantity):
    """At each run of the finest level, in the order of the first input."""
    level = study.levels[-1]
    return Quantity.of(quantity, study).from_runs(level)[np.argsort(level.inputs[:, 0])]


def test_each_remeshed_fillet_keeps_its_own_peak():
    study = suggested([CASES / "fillet"], "inputs")
    assert study.input_names == ("r", "t")
    np.testing.assert_array_equal(true(study, "max(vm)"), true(study, "peak"))


@pytest.mark.parametrize("case", ["refined-hot-spot", "refined-points"])
def test_a_hot_spot_that_the_mesh_follows_keeps_its_heat(case):
    study = ff.import_study(CASES / case)
    assert not study.moves("T")
    np.testing.assert_allclose(true(study, "max(T)"), [400] * 8)
    result = ff.optimize(ff.fit(study), minimize=["position"], subject_to=["max(T) <= 390"])
    assert not result.feasible


def test_a_jump_between_cells_stays():
    study = ff.import_study(CASES / "jump-in-cells")
    quantities = "max(S)", "mean(S)", "at(S, x=0.45, y=0.3)", "at(S, x=0.55, y=0.3)"
    assert [true(study, each)[2] for each in quantities] == pytest.approx([300, 165, 300, 30])


def test_stretched_cells_are_taken_node_for_node():
    for run in ff.import_study(CASES / "moved-nodes").runs:
        mesh = run.outputs["T"].mesh
        assert (len(mesh), mesh.bounds[1, 0]) == (36, pytest.approx(run.design[0]))


def test_the_steps_of_a_series_are_no_repeats():
    study = ff.import_study(CASES / "time-series")
    (level,) = study.levels
    x, time = study.mesh("T").points[:, [0, -1]].T
    np.testing.assert_allclose(level.values["T"], 300 + level.inputs * time * (1 + x) / 4)
    assert (study.mesh("T").times.tolist(), study.notes) == ([0, 5, 10, 20, 40], ())
    last = ff.import_study(CASES / "time-series", ff.Recipe(times="last"))
    assert (true(last, "max(T)")[1], np.hypot(true(last, "max(U_x)"), true(last, "max(U_y)"))[1]) == (380, 10)
    assert true(last, "integral(part)")[1] == pytest.approx(1 * 4 + 2 * 8)


def test_an_abaqus_report_has_one_field():
    study = ff.import_study(CASES / "abaqus")
    assert (study.input_names, study.outputs, len(study.mesh("S-Mises"))) == (("load",), ("S-Mises",), 12)


def test_a_matrix_lies_over_the_points_beside_it():
    study = ff.import_study(CASES / "matrix")
    assert (study.input_names, study.outputs) == (("omega", "qv"), ("P",))
    np.testing.assert_allclose(study.mesh("P").points, np.loadtxt(CASES / "matrix/coordinate.csv", delimiter=","))
    np.testing.assert_allclose(study.levels[0].values["P"], np.loadtxt(CASES / "matrix/P.csv", delimiter=",").T)


def test_matlab_s_arrays_of_structs_are_runs():
    old, new = (ff.import_study(CASES / "matlab-structs" / name, inputs="L,W") for name in ("s7.mat", "s73.mat"))
    assert (old.outputs, old.levels[0].values["T"].shape) == (("T",), (8, 20))
    np.testing.assert_array_equal(new.levels[0].inputs, old.levels[0].inputs)
    np.testing.assert_array_equal(new.levels[0].values["T"], old.levels[0].values["T"])


def test_formulas_with_no_value_are_refused_and_percentages_agree():
    with pytest.raises(ff.FinefieldError, match=r"runs.xlsx.*never calculated.*save it"):
        ff.import_study(CASES / "formulas/runs.xlsx")
    for name in ("pct.csv", "pct_date.xlsx"):
        (porosity,) = ff.import_study(CASES / "formulas" / name).inputs
        assert (porosity.low, porosity.unit) == (pytest.approx(30), "%")


def _at_two_designs(file):
    return ff.import_study(sources({f"a={a}/{file}": (CASES / file).read_bytes() for a in (1, 2)}))


@pytest.mark.parametrize(("name", "points", "cells"), [("grid.txt", 9, 8), ("sectionwise.txt", 3, 1)])
def test_comsol_exports_without_their_header_keep_their_mesh(name, points, cells):
    study = _at_two_designs(f"comsol-bare/{name}")
    mesh = study.mesh(*study.outputs)
    assert (mesh.points.shape, len(mesh.simplices)) == ((points, 2), cells)


def test_openfoam_s_probes_and_lines_keep_their_components_and_axes():
    probes = _at_two_designs("openfoam/postProcessing/pr/0/U")
    assert probes.outputs == ("U_x", "U_y", "U_z") and probes.mesh("U_x").axes[-1] == "time"
    assert np.isfinite(probes.levels[0].values["U_x"][0]).sum() == 2 * 20
    file = "openfoam/postProcessing/sets3/0.1/mid_line_x_p.xy"
    line = _at_two_designs(file)
    assert line.outputs == ("p",)
    np.testing.assert_array_equal(line.levels[0].values["p"][0], pd.read_csv(CASES / file, sep=r"\s+", header=None)[3])


def test_a_polar_of_one_row_is_whole():
    found = describe(CASES / "polar/one.pol")
    assert (found.runs, found.fields["CD"]["max"]) == (1, 0.005)
