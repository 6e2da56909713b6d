"""The main job, in a browser: upload, train, see the errors, explore, optimise, export."""

import re
import runpy

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from finefield.quantities import estimator
from tests.browser.hands import box, button, outcome, type_in


def press(tab, label):
    tab.get_by_test_id("stMain").get_by_role("button", name=re.compile(f"(^| ){label}$")).click()


def upload_and_train(dashboard, paths):
    tab = dashboard.open()
    # By its key, since the box for further runs may be drawn first.
    tab.locator("[class*=st-key-study-upload] input[type=file]").set_input_files(paths)
    press(tab, "Use this study")
    expect(tab.get_by_role("heading", name="Your study")).to_be_visible()
    dashboard.goto(tab, "Train")
    press(tab, "Train")
    outcome(tab.get_by_role("heading", name="Trained emulators"))
    return tab, dashboard.project(tab).emulator()


def error_traces(dashboard, tab):
    """The kind and the colour limits of each trace that Validate draws for a held-out run."""
    dashboard.goto(tab, "Validate")
    outcome(tab.get_by_role("heading", name="Leaderboard"))
    charts = tab.locator("[class*=st-key-validate-maps] .js-plotly-plot")
    expect(charts.first.locator(".heatmaplayer image, .scatterlayer .trace").first).to_be_attached()
    dashboard.settle(tab)
    return charts.evaluate_all("charts => charts.flatMap(c => c._fullData.map(t => [t.type, t.zmin, t.zmax]))")


def move_a_slider(dashboard, tab, emulator, output):
    """Send the first slider to its end: the range under the picture must then be Python's."""
    dashboard.goto(tab, "Explore")
    note = tab.locator(".ff-prediction .ff-note").first
    expect(note).to_contain_text(" to ")
    before = note.inner_text()
    tab.get_by_role("slider", name=emulator.study.input_names[0]).first.press("End")
    expect(note).not_to_have_text(before)
    design = [
        float(tab.get_by_role("spinbutton", name=name).first.input_value()) for name in emulator.study.input_names
    ]
    field = emulator.predict([design])[output].mean
    plain = note.inner_text().replace("−", "-").replace(",", "")
    shown = [float(word) for word in re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?", plain)]
    np.testing.assert_allclose(shown[:2], [field.min(), field.max()], atol=0.01 * np.ptp(field))


def pose(dashboard, tab, output):
    """Ask for the highest mean with the lowest peak."""
    dashboard.goto(tab, "Optimise")
    press(tab, "Add an objective")
    expect(tab.get_by_role("textbox", name="Objective 2")).to_have_value(f"max({output})")
    dashboard.settle(tab)


def download_front(tab, emulator, output):
    """The downloaded table, checked against the emulator and for being a front."""
    with tab.expect_download() as download:
        tab.locator("[class*=st-key-optimize-download]").get_by_role("button", name="CSV").click()
    expect(tab.get_by_role("button", name="Download as CSV")).to_have_count(0)
    table = pd.read_csv(download.value.path()).rename(columns=lambda name: re.sub(r" \([^()]*\)$", "", name))
    study = emulator.study
    fields = emulator.predict(table[list(study.input_names)])[output].mean
    means = np.average(fields, axis=1, weights=study.mesh(output).weights)
    peaks = estimator(emulator, f"max({output})").mean(table[list(study.input_names)])
    np.testing.assert_allclose(table[f"mean({output})"], means, rtol=1e-9)
    np.testing.assert_allclose(table[f"max({output})"], peaks, rtol=1e-9)
    assert len(table) >= 5 and table["feasible"].all() and (table[f"mean({output}) std"] > 0).all()
    assert table.sort_values(f"mean({output})")[f"max({output})"].is_monotonic_increasing, "no design dominates another"
    return table


def heat(designs, points, coarse=False):
    (power, flow), (x, z) = designs.T[:, :, None], points.T
    fine = 300 + power * np.exp(-flow * (x - 0.4) ** 2) * (1 + 0.5 * z)
    return 0.9 * fine + 25 + flow * x if coarse else fine


def grid(nx, nz):
    return np.array([(x, z) for x in np.linspace(0, 1, nx) for z in np.linspace(0, 0.5, nz)])


def test_from_uploaded_files_to_a_table_of_pareto_designs(dashboard, tmp_path):
    designs = np.random.default_rng(0).uniform((10, 1), (50, 4), (30, 2))
    for level, x, points in (("coarse", designs, grid(7, 4)), ("fine", designs[:12], grid(21, 11))):
        pd.DataFrame(x, columns=["power", "flow"]).to_csv(tmp_path / f"{level}_inputs.csv", index=False)
        pd.DataFrame(points, columns=["x", "z"]).to_csv(tmp_path / f"{level}_points.csv", index=False)
        np.save(tmp_path / f"{level}_T.npy", heat(x, points, level == "coarse"))
    tab, emulator = upload_and_train(dashboard, sorted(tmp_path.iterdir()))

    predicted, true, error = [trace[1:] for trace in error_traces(dashboard, tab) if trace[0] == "heatmap"]
    assert predicted == true and 300 < true[0] < true[1] and error[0] == -error[1] < 0
    move_a_slider(dashboard, tab, emulator, "T")

    pose(dashboard, tab, "T")
    tab.get_by_text("Confidence, scatter and effort").click()
    effort = tab.get_by_role("textbox", name="Most evaluations")
    effort.fill("1000000")
    effort.press("Enter")
    dashboard.settle(tab)
    press(tab, "Optimise")
    front = ".st-key-optimize-live-front .scatterlayer"
    expect(tab.locator(f"{front} .point").first).to_be_attached()
    first = tab.locator(front).inner_html()
    moved = "([at, first]) => ![undefined, '', first].includes(document.querySelector(at)?.innerHTML)"
    tab.wait_for_function(moved, arg=[front, first])
    expect(tab.locator(".st-key-optimize-live-convergence .js-line")).to_be_attached()
    press(tab, "Stop")
    expect(tab.get_by_text("stopped early")).to_be_visible()

    table = download_front(tab, emulator, "T")
    (saved,) = dashboard.project(tab).saved("optimization").values()
    assert not saved.value.finished and len(saved.value.table) == len(table)
    truth = heat(table[["power", "flow"]].to_numpy(), grid(21, 11))
    np.testing.assert_allclose(table["max(T)"], truth.max(axis=1), atol=0.5)

    dashboard.goto(tab, "Export")
    tab.get_by_text("Python (.py)").click()
    type_in(box(tab, "Name"), "heater")
    press(tab, "Build the file")
    outcome(button(tab, "Download heater.py"))
    with tab.expect_download() as download:
        press(tab, "Download heater.py")
    predict = runpy.run_path(download.value.path())["predict"]
    np.testing.assert_allclose(predict(table[["power", "flow"]])["max(T)"], table["max(T)"], rtol=1e-7)


def test_a_newcomer_reaches_a_live_fuel_cell_in_one_click_and_leaves_no_file(dashboard):
    tab = dashboard.open()
    # A mistake that is found in a widget's callback must not leave the page blank.
    twice = [{"name": "a.csv", "mimeType": "text/csv", "buffer": b"a,b"}] * 2
    tab.locator("[class*=st-key-study-upload] input[type=file]").set_input_files(twice)
    expect(tab.get_by_test_id("stAlert")).to_contain_text("Several files are called")
    dashboard.settle(tab)
    press(tab, "Explore the example")
    canvas = tab.locator(".ff-prediction canvas").first
    expect(tab.locator(".ff-prediction .ff-note").first).to_contain_text("A/m²")
    before = canvas.evaluate("canvas => canvas.toDataURL()")
    tab.get_by_role("slider", name="voltage").press("Home")
    tab.wait_for_function("([canvas, before]) => canvas.toDataURL() !== before", arg=[canvas.element_handle(), before])
    assert not dashboard.path(tab).exists()
