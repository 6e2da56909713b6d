"""The viewer as a component: what the browser and Python tell each other."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.emulators import METHODS
from finefield.io.project import Project
from tests.browser.hands import type_in
from tests.browser.viewing import GRID, study_on
from tests.servers import Server


@pytest.fixture(scope="module")
def plane():
    return ff.fit(study_on(GRID), "resgp")


def downloaded(tab, label):
    with tab.expect_download() as download:
        tab.get_by_role("button", name=label).click(delay=60)
    return download.value


def test_trial_silent_extrapolation_on_screen_and_the_design_survives_a_reload(dashboard, plate_emulator):
    tab = dashboard.open("explore", emulator=plate_emulator)
    a, b = (tab.get_by_role("spinbutton", name=name, exact=True) for name in "ab")
    readings = tab.locator(".ff-readings")
    expect(readings).to_contain_text("330 K")
    expect(tab.locator(".ff-outside")).to_be_hidden()

    tab.get_by_role("slider", name="b", exact=True).press("End")
    expect(b).to_have_value("3")
    expect(readings).to_contain_text("335 K")
    expect(readings).to_have_attribute("aria-busy", "false")
    a.fill("30")
    a.press("Enter")
    expect(tab.locator(".ff-outside")).to_contain_text("The runs have a from 1 to 3")
    expect(readings).not_to_contain_text("335 K")
    dashboard.settle(tab)
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Field as CSV").click()
    table = pd.read_csv(download.value.path())
    assert table["F (K)"].to_numpy() == pytest.approx(plate_emulator.predict([[30, 3]])["F"].mean[0])

    tab.reload()
    expect(a).to_have_value("30")
    dashboard.goto(tab, "Train")
    dashboard.goto(tab, "Explore")
    expect(b).to_have_value("3")
    expect(tab.locator(".ff-viewer")).to_have_count(1)


def test_a_value_typed_with_no_enter_is_in_every_download(dashboard, plate_emulator, tmp_path):
    tab = dashboard.open("explore", emulator=ff.define(plate_emulator, {"Spread": "max(F) - min(F)"}))
    box = tab.get_by_role("spinbutton", name="a", exact=True)
    # The second is outside the runs, so a warning appears above the button.
    for typed, value in [("1,25", 1.25), ("4e0", 4)]:
        type_in(box, typed)
        table = pd.read_csv(downloaded(tab, "Field as CSV").path())
        assert (set(table["a"]), set(table["b"]), set(table["emulator"])) == ({value}, {2}, {plate_emulator.signature})
        assert table["F (K)"].to_numpy() == pytest.approx(plate_emulator.predict([[value, 2]])["F"].mean[0])

    tab.get_by_role("button", name="Pin this design").click()
    type_in(box, "2.75")
    downloaded(tab, "Download a report").save_as(tmp_path / "report.html")
    expect(tab.locator(".ff-readings")).to_have_attribute("aria-busy", "false")
    on_screen = tab.locator(".ff-readings > div").first.inner_text().split("\n")
    tab.goto((tmp_path / "report.html").as_uri())
    expect(tab.get_by_role("spinbutton", name="a", exact=True)).to_have_value("2.75")
    expect(tab.get_by_text("Pinned, outside the runs: a 4, b 2")).to_be_visible()
    row = tab.get_by_role("row").filter(has_text="Spread").get_by_role("cell")
    expect(row).to_have_text([*on_screen, "max(F) - min(F)"])


def test_a_download_may_pass_the_message_limit_and_outlasts_a_drag(dashboard, plane, tmp_path):
    ff.save(plane, tmp_path / "plane.h5")
    with Server(tmp_path, env={"STREAMLIT_SERVER_MAX_MESSAGE_SIZE": "1"}) as server:
        tab = dashboard.visit(f"{server.url}/explore?project=plane")
        slider = tab.get_by_role("slider", name="a (W)")
        expect(slider).to_be_visible()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download a report").click()
            tab.wait_for_timeout(300)
            slider.press("End")
        assert download.value.suggested_filename == "plane.html" and download.value.path().stat().st_size > 2**21
        tab.close()


def test_on_a_small_screen_a_drag_shows_the_map_and_the_change_from_the_pin(dashboard, plane):
    tab = dashboard.open("explore", emulator=plane)
    slider, picture = tab.get_by_role("slider", name="a (W)"), tab.get_by_role("img", name="Prediction")
    for width in (800, 1024):
        tab.set_viewport_size({"width": width, "height": 768})
        expect(slider).to_be_in_viewport()
        expect(picture).to_be_in_viewport(ratio=0.99)
    tab.get_by_role("button", name="Pin this design").click()
    expect(tab.locator(".ff-change").first).to_have_text("0 K from the pinned design")
    designs = [[float(box.input_value()) for box in tab.get_by_role("spinbutton").all()]]
    slider.press("End")
    designs.append([float(box.input_value()) for box in tab.get_by_role("spinbutton").all()])
    before, after = np.average(plane.predict(designs)["T"].mean, axis=1, weights=plane.study.mesh("T").weights)
    change = tab.locator(".ff-readings > div", has_text="mean(T)").locator(".ff-change")
    expect(change).to_have_text(f"{after - before:+.4g} K from the pinned design")


def test_the_line_cut_survives_a_change_of_emulator_and_a_reload(dashboard, plane):
    tab = dashboard.open("explore", project=Project().with_emulator(ff.fit(plane.study, "sc")), emulator=plane)
    note, handle = tab.locator(".ff-cut .ff-note"), tab.get_by_role("button", name="Whole line")
    middle = note.inner_text()
    x, y, width, height = handle.bounding_box().values()
    tab.mouse.move(x + width / 2, y + height / 2)
    tab.mouse.down()
    tab.mouse.move(x + width / 2, y - 40)
    tab.mouse.up()
    moved, old = note.inner_text(), tab.locator(".ff-viewer").element_handle()
    assert moved != middle and re.search(r"\d", moved)
    tab.get_by_role("combobox", name="Emulator in use").click()
    tab.get_by_role("option", name=METHODS["sc"].title).click()
    tab.wait_for_function("old => !old.isConnected", arg=old)
    expect(note).to_have_text(moved)
    tab.reload()
    expect(note).to_have_text(moved)
