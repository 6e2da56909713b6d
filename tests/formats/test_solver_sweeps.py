"""Sweeps by real solvers, each on two meshes, from the folders that they leave to a validated emulator."""

import shutil

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.stats import qmc

import finefield as ff
from finefield.cli import main
from finefield.io.project import read
from tests.formats.programs import cantilever, cavity, foam_values, needs_openfoam, printed_displacements, run

UNIT_DESIGNS = qmc.Halton(2, seed=1).random(14)
FINE_RUNS = 7


def imported(folder, *options):
    """The study, after checking that importing it changed nothing in the folder."""
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    project = folder.with_suffix(".h5")
    assert main(["import", str(project), str(folder), *options]) == 0
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
    study = read(project).study
    assert [len(level) for level in study.levels] == [len(UNIT_DESIGNS), FINE_RUNS]
    return study


def error_percent(study, output):
    """Of the variation from run to run, on fine runs that were held out."""
    table = ff.validate(study, folds=FINE_RUNS, jobs=1).table.set_index(["output", "method"])
    return table.loc[(output, "auto"), "error_percent"]


def ignoring(*names):
    return [word for name in names for word in ("--role", f"{name}=ignored")]


@needs_openfoam
def test_an_openfoam_sweep_with_its_inputs_in_the_folders_names(tmp_path):
    def solved(folder, cells, lid, nu):
        cavity(folder, (cells, cells), lid, nu, steady=True)
        run(folder, "simpleFoam")
        return max(folder.glob("[1-9]*"), key=lambda path: float(path.name))

    designs = qmc.scale(UNIT_DESIGNS, [0.5, 0.004], [1.5, 0.01]).round(4)
    for level, cells, count in (("coarse", 8, None), ("fine", 16, FINE_RUNS)):
        for lid, nu in designs[:count]:
            solved(tmp_path / f"sweep/{level}/lid={lid}_nu={nu}", cells, lid, nu)
    cavity(short := tmp_path / "sweep/coarse/lid=1_nu=0.007", (8, 8), steady=True, control="endTime 25;")
    run(short, "simpleFoam")
    study = imported(tmp_path / "sweep", *ignoring("U_y", "U_z"))
    assert [each.reason[:36] for each in study.standings if not each.used] == ["it did not converge: at iteration 25"]
    assert (list(study.input_names), study.unit("U_x"), len(study.mesh("p"))) == (["lid", "nu"], "m/s", 256)
    assert error_percent(study, "U_x") < 3

    unseen = solved(tmp_path / "unseen", 16, 1.1, 0.006)
    prediction = ff.fit(study).predict({"lid": 1.1, "nu": 0.006})
    for name, truth in (("U_x", foam_values(unseen / "U")[:, 0]), ("p", foam_values(unseen / "p")[:, 0])):
        assert np.abs(prediction[name].mean[0] - truth).max() < 0.01 * np.ptp(truth)


@pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
def test_a_calculix_sweep_with_its_inputs_in_a_run_table(tmp_path):
    designs, rows = qmc.scale(UNIT_DESIGNS, [50, 110e3], [150, 210e3]).round(), ["run,force (N),modulus (MPa)"]
    for number, (force, modulus) in enumerate(designs, start=1):
        rows.append(f"run_{number},{force},{modulus}")
        for level, cells in {"coarse": (3, 1, 1), "fine": (8, 2, 2)}.items():
            if level == "coarse" or number <= FINE_RUNS:
                cantilever(tmp_path / f"sweep/{level}/run_{number}", cells, force=force, modulus=modulus)
    (tmp_path / "sweep/runs.csv").write_text("\n".join(rows))
    others = ["DISP_x", "DISP_y", *(f"STRESS_{pair}" for pair in ("xx", "yy", "zz", "xy", "yz", "zx"))]
    study = imported(tmp_path / "sweep", "--inputs", "force,modulus", *ignoring(*others))
    assert list(study.outputs) == ["DISP_z", "STRESS_mises"]
    assert error_percent(study, "DISP_z") < 3

    cantilever(tmp_path / "unseen", (8, 2, 2), force=120, modulus=150e3)
    truth = printed_displacements(tmp_path / "unseen")
    predicted = ff.fit(study).predict({"force": 120, "modulus": 150e3})["DISP_z"]
    gaps, nodes = KDTree(predicted.points[0]).query(truth[:, :3])
    assert gaps.max() < 1e-3 and np.abs(predicted.mean[0, nodes] - truth[:, 5]).max() < 0.01 * np.ptp(truth[:, 5])
    # Beam theory, for a load that is spread along the span: W L³ / 8 E I.
    assert -predicted.mean.min() == pytest.approx(120 * 100**3 / (8 * 150e3 * 10**4 / 12), rel=0.02)
