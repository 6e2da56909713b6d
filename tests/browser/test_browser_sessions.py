"""Several tabs and sessions, a restart, and text that must stay text."""

import re
from dataclasses import replace

import numpy as np
from playwright.sync_api import expect

import finefield as ff
from finefield.emulators import METHODS
from finefield.io import project as files
from finefield.ui.navigation import PAGES
from tests.browser.hands import outcome, type_in
from tests.servers import Server


def choose(dashboard, tab, method):
    tab.get_by_role("button", name="Clear all").click()
    dashboard.settle(tab)
    tab.get_by_role("combobox", name="Methods").fill(METHODS[method].title)
    tab.get_by_role("option", name=METHODS[method].title, exact=True).click()
    tab.keyboard.press("Escape")
    expect(tab.get_by_text(METHODS[method].summary)).to_be_visible()


def train(tab):
    tab.get_by_role("button", name=re.compile("Train$")).click()


def expect_in_use(tab, method):
    expect(tab.get_by_role("combobox", name="Emulator in use")).to_have_value(METHODS[method].title)


def test_two_tabs_and_a_script_on_one_project_lose_nothing(dashboard, plate):
    first = dashboard.open("train", study=plate)
    second = dashboard.visit(first.url)
    choose(dashboard, second, "rna")
    train(first)
    expect_in_use(first, "auto")
    # The second tab last looked before either of these changes.
    files.update(dashboard.path(first), lambda project: project.with_result("note", "script", 1))
    train(second)
    expect_in_use(second, "rna")
    first.get_by_role("button", name="Manage").click()
    dashboard.settle(first)
    type_in(first.get_by_role("textbox", name="Name of this project"), "Shared")
    first.get_by_role("button", name="Rename").click()
    expect(first.get_by_role("combobox", name="Project")).to_have_value("Shared")
    project = dashboard.project(second)
    assert (project.name, list(project.emulators), project.result("note", "script")) == ("Shared", ["auto", "rna"], 1)


def test_five_sessions_see_only_their_own_work(dashboard, plate):
    methods = ["sc", "rna", "lar", "resgp", "fine-only"]
    projects = [files.Project(f"Design {i}", replace(plate, name=f"study {i}")) for i in range(5)]
    tabs = [dashboard.open("train", project=project) for project in projects]
    for tab, method in zip(tabs, methods, strict=True):
        choose(dashboard, tab, method)
    for tab in tabs:
        train(tab)
    for i, (tab, method) in enumerate(zip(tabs, methods, strict=True)):
        expect_in_use(tab, method)
        expect(tab.get_by_role("combobox", name="Project")).to_have_value(f"Design {i}")
        expect(tab.get_by_role("button", name="Remove", exact=True)).to_have_count(1)
        assert list(dashboard.project(tab).emulators) == [method]
        text = tab.locator("body").inner_text()
        assert [each for each in methods if METHODS[each].title in text] == [method]


def test_work_survives_a_restart_and_travels_as_a_file(dashboard, plate, tmp_path):
    ff.save(plate, tmp_path / "cell.h5")
    with Server(tmp_path) as server:
        tab = dashboard.visit(f"{server.url}/train?project=cell")
        choose(dashboard, tab, "rna")
        train(tab)
        expect_in_use(tab, "rna")
        url = tab.url
        tab.close()
    with Server(tmp_path, port=server.port):
        tab = dashboard.visit(url)
        expect_in_use(tab, "rna")
        expect(tab.get_by_text(METHODS["rna"].summary)).to_be_visible()
        tab.get_by_role("button", name="Manage").click()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download the project").click()
        download.value.save_as(tmp_path / "Sent.project")
        tab.close()

    tab = dashboard.open("train", project=files.Project())
    tab.get_by_role("button", name="New").click()
    tab.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(tmp_path / "Sent.project")
    expect(tab.get_by_role("combobox", name="Project")).to_have_value("Sent")
    there, here = dashboard.project(tab).emulator(), ff.load(tmp_path / "cell.h5")
    np.testing.assert_array_equal(there.predict([[1.5, 2.5]])["F"].mean, here.predict([[1.5, 2.5]])["F"].mean)


def test_a_deleted_project_is_fetched_back_from_the_page(dashboard, plate):
    tab = dashboard.open("train", project=files.Project("Mistake", plate))
    path, shown = dashboard.path(tab), tab.get_by_role("combobox", name="Project", exact=True)
    for at_once in (True, False):
        tab.get_by_role("button", name="Manage").click()
        tab.get_by_role("button", name="Delete the project").click()
        expect(tab.get_by_text("“Mistake” was deleted")).to_be_visible()
        assert not path.exists()
        if at_once:
            tab.get_by_role("button", name="Undo").click()
        else:
            dashboard.reload(tab)
            tab.get_by_role("button", name="Manage").click()
            tab.get_by_role("button", name="Restore the project").click()
        expect(shown).to_have_value("Mistake")
        dashboard.settle(tab)
        assert dashboard.path(tab) == path and dashboard.project(tab).study.fingerprint == plate.fingerprint

    # Nothing of one project stays on the page of the next.
    field = tab.get_by_role("combobox", name="Field").last
    tab.get_by_role("button", name="Open: Heated plate").click()
    expect(field).to_have_value("temperature")
    dashboard.settle(tab)
    shown.click()
    shown.fill("Mistake")
    tab.get_by_role("option", name="Mistake").click()
    expect(field).to_have_value("F")
    dashboard.settle(tab)


def test_names_stay_text_on_every_page(dashboard, plate):
    # The addresses are the test's own server's, so a failure fetches nothing from elsewhere.
    image, tag = "![x](/fetched.png) :smile: $a$ *b*", "<a href='/fetched'>y</a> %{x}"
    mesh, levels = plate.mesh("F"), plate.levels
    study = ff.Study.from_arrays(
        [level.inputs for level in levels],
        {image: [level.values["F"] for level in levels]},
        {image: [mesh, mesh]},
        [tag, "[z](/fetched)"],
        units={image: "![u](/fetched.png)"},
        level_names=["![c](/fetched.png)", tag],
        name=image,
    )
    tab = dashboard.open("train", emulator=ff.fit(study, "lar"))
    fetched = []
    tab.on("request", lambda request: "fetched" in request.url and fetched.append(request.url))
    assert image in tab.get_by_test_id("stMain").inner_text().replace("\u2060", "")
    for title, _ in PAGES.values():
        dashboard.goto(tab, title)
        if title == "Validate":
            outcome(tab.get_by_role("heading", name="Leaderboard"))
        assert not tab.locator("img[src*='/fetched'], a[*|href*='/fetched'], .katex").count(), title
    assert not fetched
