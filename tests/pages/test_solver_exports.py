"""The fuel cell's runs, uploaded as a solver would have written them."""

import re

import numpy as np
import pytest

import finefield as ff
from finefield.io.project import Project
from tests.importing.layouts import comsol, csv, zipped
from tests.pages.test_data_page import drop, press, shown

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


@pytest.mark.parametrize(("written", "share"), [(sweeps, 5e-3), (archive, 1e-3)])
def test_exports_predict_as_the_arrays_do(open_page, cell, expected, written, share):
    at = drop(open_page("data", project=Project()), written(cell))
    assert re.search("40 (coarse|first) and 8 (fine|second) runs", shown(at).replace("*", ""))
    press(at, "Use this study")
    study = open_page.project().study
    found = predicted(study, cell) @ study.mesh(OUTPUT).interpolation(cell.mesh(OUTPUT).points).T
    assert np.sqrt(np.mean((found - expected) ** 2) / expected.var(axis=0).mean()) < share
