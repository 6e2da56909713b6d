"""Correcting an upload, and a study's runs, in their tables."""

from playwright.sync_api import expect

from finefield.io.project import Project
from tests.browser.hands import click_grid, type_cell
from tests.importing.layouts import csv


def upload(dashboard, files):
    tab = dashboard.open("data", project=Project())
    payload = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files.items()]
    tab.locator("[class*=st-key-study-upload] input[type=file]").set_input_files(payload)
    return tab


def save(dashboard, tab):
    tab.get_by_role("button", name="Use this study").click()
    expect(tab.get_by_role("heading", name="Your study")).to_be_visible()
    return dashboard.project(tab).study


def opened(dashboard, tab, name):
    """The table under one tab of the corrections."""
    tab.get_by_text("Correct columns, names, units and costs").click()
    tab.get_by_role("tab", name=name).click()
    grid = tab.get_by_role("tabpanel", name=name).get_by_test_id("stDataFrame")
    dashboard.settle(tab)
    grid.evaluate("grid => grid.scrollIntoView({block: 'center'})")
    return grid


def test_a_role_is_corrected_in_the_table(dashboard):
    tab = upload(dashboard, {"runs.csv": b"a,b,c\n1,5,2\n2,3,9\n4,4,1\n"})
    # Slow motion, as on a busy machine.
    dashboard.context.new_cdp_session(tab).send("Animation.setPlaybackRate", {"playbackRate": 0.25})
    grid = opened(dashboard, tab, "Columns")
    place = 0.9 * grid.bounding_box()["width"], 52 + 35
    click_grid(grid, *place)
    expect(grid.locator("td[aria-selected=true]")).to_have_text("input")
    click_grid(grid, *place)
    tab.get_by_role("option", name="scalar").click()
    expect(tab.get_by_text("Answered")).to_be_visible()
    dashboard.settle(tab)
    assert save(dashboard, tab).outputs == ("b", "c")


def test_a_stated_unit_is_corrected_and_two_inputs_cannot_share_a_name(dashboard):
    tab = upload(dashboard, {"runs.csv": b"input: a,input: b,p (Pa)\n1,5,2\n2,3,9\n4,4,1\n"})
    grid = opened(dashboard, tab, "Names and units")
    type_cell(grid, 0.5, 1, "a")
    expect(tab.get_by_text("would both be called 'a'")).to_be_visible()
    expect(tab.get_by_role("button", name="Use this study")).to_have_count(0)
    dashboard.settle(tab)
    type_cell(grid, 0.5, 1, "depth")
    expect(tab.get_by_role("button", name="Use this study")).to_be_visible()
    dashboard.settle(tab)
    type_cell(grid, 0.7, 2, "MPa")
    expect(tab.locator("[class*=st-key-data-preview-table] th", has_text="p (MPa)")).to_be_attached()
    dashboard.settle(tab)
    study = save(dashboard, tab)
    assert (study.input_names, study.units) == (("a", "depth"), {"p": "MPa"})
    assert study.levels[0].values["p"].ravel().tolist() == [2, 9, 1]


def test_the_ticked_run_is_the_one_that_is_set_aside_or_replaced(dashboard, plate):
    def statuses():
        runs = dashboard.project(tab).study.runs
        return {number: run.status for number, run in enumerate(runs, 1) if run.status != "done"}

    def tick(number):
        dashboard.settle(tab)
        click_grid(grid, 16, (number + 0.5) * 35)
        expect(box).to_have_value(f"{number}: run {number} (coarse)")
        dashboard.settle(tab)

    tab = dashboard.open("data", study=plate)
    grid, box = tab.locator("[class*=st-key-data-study-table]"), tab.get_by_role("combobox", name="Run")
    tick(3)
    tab.get_by_role("button", name="Set aside").click()
    expect(tab.get_by_text("'run 3' was set aside by you")).to_be_visible()
    assert statuses() == {3: "set aside"}
    dashboard.settle(tab)
    box.click()
    tab.get_by_role("option", name="4: run 4 (coarse)", exact=True).click()
    expect(tab.get_by_role("button", name="Set aside")).to_be_visible()
    tick(3)  # which does nothing unless the tick has followed the box
    tick(5)
    tab.get_by_role("button", name="Replace").click()
    new = csv({"s": plate.mesh("F").points[:, 0], "F": plate.levels[0].values["F"][4] + 1}).encode()
    chooser = tab.get_by_test_id("stPopoverBody").locator("input[type=file]")
    chooser.set_input_files({"name": "new.csv", "mimeType": "text/csv", "buffer": new})
    expect(tab.get_by_role("dialog").get_by_text("would be replaced by other results: 'run 5'")).to_be_visible()
    assert statuses() == {3: "set aside"}
    tab.get_by_role("button", name="Go on", exact=True).click()
    expect(tab.get_by_text("Last change: replaced 'run 5'")).to_be_visible()
    assert statuses() == {3: "set aside", 5: "replaced"}
