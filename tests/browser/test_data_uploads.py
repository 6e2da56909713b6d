"""The fuel cell's runs, uploaded as a solver would have written them."""

import numpy as np
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.io.project import Project
from tests.importing.layouts import comsol, csv, zipped

OUTPUT = "overpotential"


@pytest.fixture(scope="module")
def cell():
    """A field that is on each level's own mesh, with few enough runs to write out quickly."""
    return ff.example("sofc").subset([range(40), range(8)], [OUTPUT])


def predicted(study, cell):
    return ff.fit(study, "feature-sc").predict(cell.test.inputs)[OUTPUT].mean


@pytest.fixture(scope="module")
def expected(cell):
    points = {OUTPUT: [level.meshes[OUTPUT].points for level in cell.levels]}
    fields = {OUTPUT: [level.values[OUTPUT] for level in cell.levels]}
    return predicted(ff.Study.from_arrays([level.inputs for level in cell.levels], fields, points), cell)


def sweeps(study):
    files = {}
    for name, level, unit, scale in zip(("first", "second"), study.levels, ("m", "mm"), (1e-3, 1), strict=True):
        designs = (zip(study.input_names, design, strict=True) for design in level.inputs)
        labels = [f"{OUTPUT} (V) @ " + ", ".join(f"{key}={value:.5g}" for key, value in each) for each in designs]
        files[f"{name}.txt"] = comsol(
            level.meshes[OUTPUT].points * scale, labels, level.values[OUTPUT], unit, "xyz"
        ).encode()
    return files


def archive(study):
    files, table, random = {}, [], np.random.default_rng(0)
    for level in study.levels:
        for design, values in zip(level.inputs, level.values[OUTPUT], strict=True):
            order = random.permutation(len(values))
            columns = dict(zip("xyz", level.meshes[OUTPUT].points[order].T, strict=True))
            files[f"case_{len(table)}/anode.csv"] = csv(columns | {OUTPUT: values[order].astype(float)})
            table.append({"case": len(table), "level": level.name} | dict(zip(study.input_names, design, strict=True)))
    return {"cases.zip": zipped(files | {"runs.csv": csv(table[::-1])})}


def upload(dashboard, files):
    tab = dashboard.open("data", project=Project())
    payload = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files.items()]
    tab.locator("input[type=file]").first.set_input_files(payload)
    return tab


def save(dashboard, tab):
    tab.get_by_role("button", name="Use this study").click()
    expect(tab.get_by_role("heading", name="Your study")).to_be_visible()
    return dashboard.project(tab).study


@pytest.mark.parametrize(("written", "share"), [(sweeps, 5e-3), (archive, 1e-3)])
def test_exports_predict_as_the_arrays_do(dashboard, cell, expected, written, share):
    tab = upload(dashboard, written(cell))
    expect(tab.get_by_text("40 coarse and 8 fine runs")).to_be_visible()
    study = save(dashboard, tab)
    found = predicted(study, cell) @ study.mesh(OUTPUT).interpolation(cell.mesh(OUTPUT).points).T
    difference = np.sqrt(np.mean((found - expected) ** 2) / expected.var(axis=0).mean())
    print(f"difference, as a share of run-to-run variation: {difference:.1e}")
    assert difference < share


def test_a_role_is_corrected_in_the_table(dashboard):
    tab = upload(dashboard, {"runs.csv": b"a,b,c\n1,5,2\n2,3,9\n4,4,1\n"})
    expect(tab.get_by_text("These files hold no results")).to_be_visible()
    tab.get_by_text("Correct columns, names, units and costs").click()
    grid = tab.get_by_role("tabpanel", name="Columns").get_by_test_id("stDataFrame")
    grid.scroll_into_view_if_needed()
    dashboard.settle(tab)
    box = grid.bounding_box()
    grid.dblclick(position={"x": box["width"] - 60, "y": box["height"] - 18}, delay=50)
    tab.get_by_role("option", name="scalar").click()
    assert save(dashboard, tab).outputs == ("c",)
