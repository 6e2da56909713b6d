import re
import threading
from contextlib import closing

import pandas as pd
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.io.project import Project, read
from finefield.optimization.result import KIND
from finefield.runners import Curve, Runner, run_designs
from finefield.runners.ledger import spent
from finefield.runners.simulators import BuiltIn
from tests.browser.hands import outcome
from tests.running.solvers import S, field

# Each time that the loop's chart is built anew, it is blank for a moment.
WATCH = """() => {
    window.charts = new Set();
    new MutationObserver(() => {
        for (const chart of document.querySelectorAll(".st-key-runs-curve .js-plotly-plot")) window.charts.add(chart);
    }).observe(document.body, { childList: true, subtree: true });
}"""


def test_a_loop_draws_its_error_while_it_runs_and_keeps_its_runs_when_stopped(dashboard):
    tab = dashboard.open("next_runs", study=BuiltIn("plate").empty_study())
    budget = tab.get_by_role("textbox", name="Budget for a loop")
    budget.fill("20000")
    budget.press("Enter")
    dashboard.settle(tab)
    tab.evaluate(WATCH)
    tab.get_by_role("button", name="Loop: suggest").click()
    points = tab.locator(".st-key-runs-curve .scatterlayer .trace").first.locator(".point")
    expect(points.first).to_be_attached()
    expect(points.nth(points.count())).to_be_attached()
    assert tab.evaluate("window.charts.size") == 1
    tab.get_by_role("button", name="Stop", exact=True).click()
    expect(tab.get_by_text("Every finished run is kept")).to_be_visible()
    project = dashboard.project(tab)
    assert len(project.study.levels[1]) >= 9 and Curve.of(project).table.index[1] <= spent(project.study) < 20000


def test_run_these_finishes_a_batch_that_was_stopped(dashboard, tmp_path):
    emulator, path = ff.fit(ff.example("plate"), "lar"), tmp_path / "plate.h5"
    ff.save(emulator, path)
    batch = ff.suggest(emulator, 4).runs
    calls, stopped, left = [], threading.Event(), len(batch) - 1

    def solve(design, level):
        if calls:
            stopped.wait(60)
        calls.append(design)
        return BuiltIn("plate").solver(design, level)

    with closing(run_designs(path, Runner.of(solve), batch)) as steps:
        next(step for step in steps if step.done)
    stopped.set()

    tab = dashboard.open("next_runs", project=read(path))
    expect(tab.get_by_text("The last batch was stopped")).to_be_visible()
    assert len(downloaded(tab, "next_runs-sheet")) == left
    tab.get_by_role("button", name="Run these").click()
    outcome(tab.get_by_text(f"Made {left} run"))
    study = dashboard.project(tab).study
    assert all(study.match(design, level)[0] >= 0 for level, design in batch)
    tab.get_by_text("Runs to meet a tolerance").click()
    expect(tab.get_by_text(f"Made {left} run")).to_have_count(0)


def test_a_candidate_is_confirmed_by_the_solver_and_then_refined(dashboard):
    emulator = ff.fit(ff.example("plate"), "lar")
    result = ff.optimize(emulator, "power", subject_to="max(temperature) <= 320", evaluations=300)
    other = ff.optimize(emulator, "power", subject_to="max(temperature) <= 310", evaluations=300)
    project = Project().with_emulator(emulator).with_result(KIND, "cooler", other).with_result(KIND, "1: power", result)
    tab = dashboard.open("optimize", project=project, dark=True)
    tab.get_by_role("button", name="Run it on the fine solver").click()
    outcome(tab.get_by_text("The fine solver gives"))
    dashboard.settle(tab)
    true = BuiltIn("plate").solver(result.designs(), 1)["temperature"].max()
    assert downloaded(tab, "optimize-download")["true: max(temperature) (K)"].item() == pytest.approx(true)

    tab.get_by_text("Refine: optimise").click()
    rounds = tab.get_by_label("Most fine runs")
    rounds.fill("2")
    rounds.press("Enter")
    dashboard.settle(tab)
    tab.get_by_role("button", name=re.compile("Refine$")).click()
    outcome(tab.get_by_text("The best feasible fine run is"))
    dashboard.settle(tab)
    best = downloaded(tab, "runs-best").iloc[0]
    assert "max(temperature) <= 320" in best["problem"] and best["fine run"].startswith("run_")
    design = {
        "power": best["power (W)"],
        "cooling": best.filter(like="cooling").item(),
        "position": best["position (mm)"],
    }
    assert BuiltIn("plate").solver(design, 1)["temperature"].max() <= 320 and design["power"] > result.table["power"][0]

    tab.get_by_role("combobox", name="Saved optimisation").click()
    tab.keyboard.press("Control+A")
    tab.keyboard.type("cool")
    tab.get_by_role("option", name="cooler").click()
    expect(tab.get_by_text("The best feasible fine run is")).to_have_count(0)


def test_a_run_sheet_that_comes_back_by_upload_confirms_its_design(dashboard, plate_emulator, tmp_path):
    result = ff.optimize(plate_emulator, "a", subject_to="max(F) <= 327", evaluations=300)
    tab = dashboard.open("optimize", project=Project().with_emulator(plate_emulator).with_result(KIND, "1: a", result))
    sheet = downloaded(tab, "runs-sheet")
    (run,) = sheet.to_dict("records")
    assert "confirm design 1" in run["purpose"] and "max(F) <= 327" in run["purpose"]
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    # The solver turns out hotter than the emulator knew.
    pd.DataFrame({"s": S, "F": field(run["a"], run["b"]) + 2}).to_csv(tmp_path / f"{run['run']}.csv", index=False)
    tab.get_by_test_id("stMain").locator("input[type=file]").set_input_files(sorted(tmp_path.glob("*.csv")))
    tab.get_by_role("button", name="Add these runs").click()
    expect(tab.get_by_text("breaks a limit on the fine solver")).to_be_visible()
    dashboard.settle(tab)
    row = downloaded(tab, "optimize-download").iloc[0]
    assert row["true: max(F) (K)"] == pytest.approx(field(run["a"], run["b"]).max() + 2)
    assert str(row["confirmed"]).lower() in ("true", "yes") and row["truly feasible"] == "no"


def downloaded(tab, key):
    with tab.expect_download() as download:
        tab.locator(f".st-key-{key}-csv button").click()
    return pd.read_csv(download.value.path())
