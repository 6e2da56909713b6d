import json

import pandas as pd
import pytest

import finefield as ff
from finefield.cli import main
from finefield.io.project import read


@pytest.fixture
def project(plate_emulator, tmp_path):
    ff.save(plate_emulator, tmp_path / "plate.h5")
    return tmp_path / "plate.h5"


def test_the_optimum_is_printed_written_and_saved(project, capsys):
    out = project.with_suffix(".csv")
    goal = ["--maximize", "mean(F)", "--subject-to", "max(F) <= 330", "--bound", "b=2", "--bound", "a=1:2.5"]
    assert main(["optimize", str(project), *goal, "--scatter", "a=0.1", "--json", "-o", str(out)]) == 0
    (row,) = json.loads(capsys.readouterr().out)["table"]
    assert (row["a"], row["b"]) == pytest.approx((1.91, 2), abs=0.01)
    assert pd.read_csv(out)["mean(F) (K)"][0] == pytest.approx(row["mean(F)"])
    saved = read(project, fresh=True).result("optimization", "1: maximise mean(F)")
    assert saved.table.to_dict("records") == [row]
    assert main(["optimize", str(project), *goal, "--evaluations", "240", "-o", str(out)]) == 0
    (peak,) = (line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("max(F) (K)"))
    written = pd.read_csv(out).loc[0, [f"max(F){part} (K)" for part in ("", " low", " high")]]
    assert [float(peak[place]) for place in (2, 3, 5)] == pytest.approx(written.tolist(), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--subject-to", "max(F) <= 310"], "No feasible design"),
        (["--bound", "a=1,2"], "two finite numbers"),
        (["--bound", "a"], "flow=0.5:2"),
    ],
)
def test_failure_is_one_line_and_writes_no_table(project, capsys, options, reason):
    out = project.with_suffix(".csv")
    assert main(["optimize", str(project), "--minimize", "b", "-o", str(out), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
    assert not out.exists()
