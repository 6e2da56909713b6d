"""The main job on a solver that is not ours: Gmsh and scikit-fem mesh and solve a bracket whose shape changes."""

import json
import sys

import numpy as np
import pytest

from finefield.cli import main

RANGES = ["width=24:40", "arm=80:120", "fillet=4:14", "bore=3:8"]
LIMIT = 180


def test_the_lightest_bracket_is_confirmed_on_its_own_mesh(shared, tmp_path, capsys):
    reason = "it needs `uv run --with gmsh --with scikit-fem --with meshio pytest`"
    meshio, *_ = (pytest.importorskip(name, reason=reason) for name in ("meshio", "gmsh", "skfem"))
    solver = shared / "benchmarks/shapes/make.py"
    values = "width={width} arm={arm} fillet={fillet} bore={bore}"
    simulator = ["--simulator", f'"{sys.executable}" "{solver}" out.vtu bracket {{level}} {values}']

    def command(name, *arguments):
        assert main([name, str(tmp_path / "bracket.h5"), *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    ranges = [word for each in RANGES for word in ("--range", each)]
    command("run", *simulator, *ranges, "--cost", "1", "--cost", "4", "--budget", "60", "--batch", "12")
    command("optimize", "--minimize", "volume(von_mises)", "--subject-to", f"max(von_mises) <= {LIMIT}")
    before = set(tmp_path.rglob("out.vtu"))
    (best,) = command("run", *simulator, "--confirm", "1")["confirmed"]

    def stress_and_area(path):
        mesh = meshio.read(path)
        a, b, c = mesh.points[mesh.cells_dict["triangle"]].transpose(1, 0, 2)
        return mesh.point_data["von_mises"].max(), np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2

    ((stress, area),) = map(stress_and_area, set(tmp_path.rglob("out.vtu")) - before)
    assert best["true: max(von_mises)"] == pytest.approx(stress, rel=1e-9)
    assert best["true: volume(von_mises)"] == pytest.approx(area, rel=1e-9)
    assert stress <= LIMIT and best["truly feasible"] == "yes"
    assert area < min(size for peak, size in map(stress_and_area, before) if peak <= LIMIT)
