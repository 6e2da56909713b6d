"""The main job on other people's files: upload, train, see the errors, explore, optimise."""

import json

import numpy as np
import pytest

from finefield.io.project import Project
from finefield.quantities import estimator
from tests.pages.test_data_page import drop, press


@pytest.mark.parametrize(
    ("files", "runs", "heatmaps"),
    [
        ("fields/sofc_current.npz", [80, 20], 3),
        ("fields/gas_turbine.npz", [80, 20], 0),
        ("cosmology/*.txt", [50, 3], 0),
    ],
)
def test_the_journey_on_real_files(open_page, shared, files, runs, heatmaps):
    uploads = {path.name: path.read_bytes() for path in sorted((shared / "benchmarks").glob(files))}
    at = press(drop(open_page("data", project=Project()), uploads), "Use this study")
    open_page.settle(press(open_page.goto(at, "train"), "Train"))
    emulator = open_page.project().emulator()
    study = emulator.study
    assert [len(level) for level in study.levels] == runs and len(study.test) >= 10
    (output,) = study.outputs

    open_page.settle(open_page.goto(at, "validate"))
    maps = [chart for chart in at.get("plotly_chart") if "validate.maps" in chart.proto.id]
    kinds = [trace["type"] for chart in maps for trace in json.loads(chart.proto.spec)["data"]]
    assert kinds.count("heatmap") == heatmaps and (heatmaps or kinds.count("scatter") >= 3)
    assert not open_page.goto(at, "explore").error

    press(open_page.goto(at, "optimize"), "Add an objective")
    at.text_input("optimize.evaluations").input("1000").run()
    open_page.settle(press(at, "Optimise"))
    (saved,) = open_page.project().saved("optimization").values()
    table, mean, peak = saved.value.table, f"mean({output})", f"max({output})"
    designs = table[list(study.input_names)]
    means = np.average(emulator.predict(designs)[output].mean, axis=1, weights=study.mesh(output).weights)
    np.testing.assert_allclose(table[mean], means, rtol=1e-9)
    np.testing.assert_allclose(table[peak], estimator(emulator, peak).mean(designs), rtol=1e-9)
    assert len(at.dataframe[0].value) == len(table) >= 5 and table["feasible"].all()
    assert table.sort_values(mean)[peak].is_monotonic_increasing, "no design dominates another"
