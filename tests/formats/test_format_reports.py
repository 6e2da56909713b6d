"""Abaqus's reports, Dakota's tables, Parquet, and what OpenFOAM's function objects write."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from finefield.io.formats import postprocessing, read, sources_in
from tests.formats import meshes
from tests.formats.lookalikes import POINT_FILES, abaqus_report, every_file, named, parse, rows, spreadsheet, written
from tests.formats.programs import cavity, needs_openfoam, run


def held(contents):
    columns = [c for data in contents.point_data for c in (*data.coordinates, *data.parameters, *data.fields)]
    return contents.format, [(column.name, column.unit, column.values.tolist()) for column in columns]


@pytest.mark.parametrize("title", ["Plate study\nExported 2 March\n\n", "sep=,\n", "# Source: bench 2\n"])
@pytest.mark.parametrize("kind", ["probes", "forces", "openfoam-raw", "fluent-xy", "abaqus-xy", "bare grid"])
def test_a_title_does_not_turn_a_solvers_file_into_a_plain_table(kind, title):
    grid = POINT_FILES["comsol-grid"]
    text = grid[grid.index("% Grid") :] if kind == "bare grid" else every_file()[kind].decode()
    assert parse(text).point_data and held(parse(title + text)) == held(parse(text))


def test_a_remark_does_not_name_the_columns_of_a_line():
    text = rows([0, 1], [300, 310])
    assert held(parse(f"# Source: bench\n{text}", "line_T.xy")) == held(parse(text, "line_T.xy"))


def test_a_row_of_units_under_comsols_labels_does_not_replace_them():
    text = spreadsheet(["T (K) @ a=1"], ",", ",")
    assert held(parse(text.replace("a=1\n", "a=1\n%,mm,K\n"))) == held(parse(text))


def test_abaqus_frames_are_times_and_one_written_again_replaces_the_first():
    frames = [(0.5, [1.0, 2.0]), (1.0, [9.0, 9.0]), (1.0, [3.0, 4.0])]
    text = "".join(abaqus_report(["Node Label", "S.Mises"], [1, 2], values, time=time) for time, values in frames)
    (data,) = parse(text).point_data
    assert meshes.times(data) == [0.5, 1]
    assert [(field.name, field.values.tolist()) for field in data.fields] == [("S.Mises", [[1, 2], [3, 4]])]


def test_abaqus_parts_may_use_the_same_labels():
    parts = {"A": [1.0, 2.0], "B": [3.0, 4.0]}
    text = "".join(abaqus_report(["Node Label", "NT11"], [1, 2], values, part=part) for part, values in parts.items())
    (data,) = parse(text).point_data
    assert {part: data.fields[0].values[0, points].tolist() for part, points in data.parts.items()} == parts


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_an_abaqus_table_has_any_separator(separator):
    assert held(parse(POINT_FILES["abaqus"].replace(",", separator))) == held(parse(POINT_FILES["abaqus"]))


def test_dakota_states_its_inputs_only_by_its_default_names():
    text = every_file()["dakota"].decode()
    assert [column.role for column in parse(text).tables[0].columns] == ["key", "ignored", "input", "scalar"]
    assert [column.role for column in parse(text.replace("response_fn_1", "T")).tables[0].columns][2:] == ["", ""]


def test_parquet_keeps_every_digit_gaps_text_and_units():
    frame = pd.DataFrame({"run": ["a", "b"], "L (mm)": [1, 2], "T": [np.pi, np.nan]})
    frame.attrs["units"] = {"T": "K"}
    found = parse(written(frame.to_parquet)).tables[0].frame()
    np.testing.assert_equal(found.to_dict("list"), {"run": ["a", "b"], "L": [1, 2], "T": [np.pi, np.nan]})
    assert found.attrs["units"] == {"L": "mm", "T": "K"}


def test_a_parquet_column_of_lists_is_a_field():
    frame = pd.DataFrame({"a": [1, 2], "x": [[0, 1], [0, 0.5, 1]], "T": [[3, 4], [5, 6, 7]]})
    runs, points = (table.frame().to_dict("list") for table in parse(written(frame.to_parquet)).tables)
    assert runs == {"row": [1, 2], "a": [1, 2]}
    assert points == {"row": [1, 1, 2, 2, 2], "x": [0, 1, 0, 0.5, 1], "T": [3, 4, 5, 6, 7]}


def test_a_restart_replaces_the_steps_that_it_went_over_again():
    parts = {0: ([1, 2, 3], [10, 20, 99]), 2: ([3, 4], [30, 40])}
    files = [parse(f"# Time\tlift\n{rows(*own)}", f"postProcessing/f/{start}/f.dat") for start, own in parts.items()]
    (joined,) = postprocessing.together(files[::-1])
    data, values = meshes.field(joined, "lift")
    assert (meshes.times(data), values.ravel().tolist()) == ([1, 2, 3, 4], [10, 20, 30, 40])


FUNCTIONS = """functions {
    probes { type probes; libs (sampling); fields (p U); probeLocations ((0.0125 0.05 0.005) (1 1 1)); }
    range { type fieldMinMax; libs (fieldFunctionObjects); fields (p); }
    mean { type volFieldValue; libs (fieldFunctionObjects); fields (U); operation volAverage; writeFields false; }
    line { type sets; libs (sampling); writeControl writeTime; fields (p U); setFormat raw; interpolationScheme cell;
           sets (mid_line { type midPoint; axis xyz; start (0 0.05 0.005); end (0.1 0.05 0.005); }); }
    lid { type surfaces; libs (sampling); writeControl writeTime; fields (U); surfaceFormat raw;
          surfaces (lid { type patch; patches (lid); interpolate false; }); }
}"""


@needs_openfoam
def test_what_openfoam_samples_agrees_with_its_cells(tmp_path):
    cavity(tmp_path, lid=1.5, control=FUNCTIONS)
    run(tmp_path, "icoFoam")
    written = {source.name.split("/", 1)[1]: read(source) for source in sources_in(tmp_path / "postProcessing")}
    shutil.rmtree(tmp_path / "postProcessing")
    case = meshes.read_one(tmp_path)

    def cells(name, points=None):
        data, values = meshes.field(case, name)
        nearest = [np.linalg.norm(data.points - point, axis=1).argmin() for point in points or ()]
        return values[-1, nearest] if points else values[-1]

    for name in ("p", "U_x", "U_y"):
        data, values = meshes.field(written[f"probes/0/{name[0]}"], name)
        assert meshes.times(data) == [0.005, 0.01, 0.015, 0.02] and np.isnan(values[:, 1]).all()
        assert values[-1, :1] == pytest.approx(cells(name, [(0.0125, 0.05, 0.005)]), rel=1e-5)
        # Older versions of OpenFOAM write scalars and vectors to separate files, such as mid_line_p.xy.
        (line,) = [contents for path, contents in written.items() if re.match(rf"line/0\.02/.*_{name[0]}[_.]", path)]
        data, values = meshes.field(line, name)
        assert data.size == 4 and values[0] == pytest.approx(cells(name, data.points.tolist()), rel=1e-5)
    mean = named(written["mean/0/volFieldValue.dat"].point_data[0].fields)["volAverage(U)_x"]
    assert mean.values[-1, 0] == pytest.approx(cells("U_x").mean(), rel=1e-4)
    largest = meshes.field(written["range/0/fieldMinMax.dat"], "max of p")[1]
    assert largest[-1, 0] == pytest.approx(cells("p").max(), rel=1e-5)
    data, values = meshes.field(written["lid/0.02/U_lid.raw"], "U_x")
    assert values.tolist() == [[1.5] * 4] and data.points[:, 1].tolist() == [0.1] * 4
