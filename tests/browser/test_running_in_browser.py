import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import finefield as ff
from finefield.io.project import Project
from finefield.optimization.result import KIND
from finefield.runners import Curve
from finefield.runners.ledger import spent
from finefield.runners.simulators import BuiltIn
from tests.running.solvers import S, field


def test_a_loop_draws_its_error_while_it_runs_and_keeps_its_runs_when_stopped(dashboard):
    tab = dashboard.open("next_runs", study=BuiltIn("plate").empty_study())
    budget = tab.get_by_role("spinbutton", name="Budget for a loop")
    budget.fill("20000")
    budget.press("Enter")
    dashboard.settle(tab)
    tab.get_by_role("button", name="Loop: suggest").click()
    expect(tab.locator(".st-key-runs-curve .scatterlayer .trace").first.locator(".point").nth(1)).to_be_attached()
    tab.get_by_role("button", name="Stop", exact=True).click()
    expect(tab.get_by_text("Every finished run is kept")).to_be_visible()
    project = dashboard.project(tab)
    assert len(project.study.levels[1]) >= 9 and Curve.of(project).table.index[1] <= spent(project.study) < 20000


def test_a_candidate_is_confirmed_by_the_solver_and_then_refined(dashboard):
    emulator = ff.fit(ff.example("plate"), "lar")
    result = ff.optimize(emulator, "power", subject_to="max(temperature) <= 320", evaluations=300)
    project = Project().with_emulator(emulator).with_result(KIND, "1: power", result)
    tab = dashboard.open("optimize", project=project, dark=True)
    tab.get_by_role("button", name="Run it on the fine solver").click()
    expect(tab.get_by_text("The fine solver gives")).to_be_visible()
    dashboard.settle(tab)
    true = BuiltIn("plate").solver(result.designs(), 1)["temperature"].max()
    assert downloaded(tab, "optimize-download")["true: max(temperature) (K)"].item() == pytest.approx(true)

    tab.get_by_text("Refine: optimise").click()
    rounds = tab.get_by_label("Most fine runs")
    rounds.fill("2")
    rounds.press("Enter")
    dashboard.settle(tab)
    tab.get_by_role("button", name=re.compile("Refine$")).click()
    expect(tab.get_by_text("The best feasible fine run is")).to_be_visible()
    dashboard.settle(tab)
    best = downloaded(tab, "runs-best").iloc[0]
    design = {
        "power": best["power (W)"],
        "cooling": best.filter(like="cooling").item(),
        "position": best["position (mm)"],
    }
    assert BuiltIn("plate").solver(design, 1)["temperature"].max() <= 320 and design["power"] > result.table["power"][0]


def test_a_run_sheet_that_comes_back_by_upload_confirms_its_design(dashboard, plate_emulator, tmp_path):
    result = ff.optimize(plate_emulator, "a", subject_to="max(F) <= 327", evaluations=300)
    tab = dashboard.open("optimize", project=Project().with_emulator(plate_emulator).with_result(KIND, "1: a", result))
    sheet = downloaded(tab, "runs-sheet")
    (run,) = sheet.to_dict("records")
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
