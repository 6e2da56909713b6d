"""What the commands print for a person, on a cantilever whose length changes."""

import json
import re

import numpy as np
import pytest

import finefield as ff
from finefield.cli import main
from finefield.cli.scores import scores_for_reading
from finefield.io.importing.overview import run_table
from finefield.io.project import read

S, LENGTHS = np.linspace(0, 1, 6), np.linspace(1, 2, 6)


def beam(**fields):
    points = [[each * S[:, None] for each in LENGTHS]]
    given = {name: [list(values)] for name, values in fields.items()}
    return ff.Study.from_arrays([LENGTHS], given, dict.fromkeys(fields, points), ["length"])


@pytest.fixture(scope="module")
def study():
    bend = np.outer(LENGTHS**3, S**2)
    return beam(U_x=0.75 * bend, U_y=-bend, stress=np.outer(np.exp(2 * LENGTHS), 1 - S))


def test_the_list_of_runs_gives_the_extreme_that_tells_runs_apart(study):
    table = run_table(study)
    assert list(table)[-2:] == ["max(stress)", "max(norm(U))"]
    assert table["max(norm(U))"].tolist() == pytest.approx(1.25 * LENGTHS**3)
    rise = np.outer(LENGTHS, S)
    table = run_table(beam(sag=0.01 * LENGTHS[:, None] - rise, cooled=400 - rise, heated=rise - 400))
    assert list(table)[-3:] == ["min(sag)", "min(cooled)", "max(heated)"]
    assert table["min(cooled)"].tolist() == pytest.approx(400 - LENGTHS)


def test_validate_prints_a_few_rows_and_one_verdict_and_saves_all(study, tmp_path, capsys):
    ff.save(study, path := tmp_path / "p.h5")
    assert main(["validate", str(path), "-m", "fine-only", "--folds", "2", "--jobs", "1"]) == 0
    said, validation = capsys.readouterr().out, read(path).result("validation", "folds")
    rows = {line.split()[0]: line for line in said.split("\n\n")[1].splitlines()[1:]}
    assert list(rows) == ["U_y", "stress", "max(stress)"]
    errors = validation.table.set_index("output")["error_percent"]
    for name, line in rows.items():
        assert float(re.search(r"(\S+)%", line)[1]) == pytest.approx(errors[name], rel=0.05)
    assert said.count("had not seen") == 1 and validation.verdict(errors[list(rows)].idxmax()).text in said
    assert f"least accurate is {errors.drop(list(rows)).idxmax()}," in said
    assert not re.search("NaN|_percent", said)
    everything = scores_for_reading(validation, list(validation.outputs), every_verdict=True)
    assert all(f"\n{verdict}" in everything[3:] for verdict in validation.verdicts.values())


def test_one_design_has_a_line_for_each_quantity(plate_emulator, tmp_path, capsys):
    ff.save(plate_emulator, path := tmp_path / "p.h5")
    command = ["predict", str(path), "--at", "a=1.5", "--at", "b=2.5", "-q", "max(F)"]
    assert main([*command, "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["table"]
    assert main(command) == 0
    *_, peak, outside = (line.split() for line in capsys.readouterr().out.splitlines()[:5])
    true = [row[f"max(F){part}"] for part in ("", " low", " high")]
    assert [float(peak[place]) for place in (2, 3, 5)] == pytest.approx(true, rel=1e-5) and outside[-1] == "no"
