"""Every page shows a study whose region moves, or whose outputs only some levels have."""

import json

import numpy as np
import pytest

import finefield as ff
from finefield.io.project import Project

DESIGNS = [np.linspace(1, 2, 9), np.linspace(1, 2, 5)]


def remeshed():
    points = [[np.linspace(0, length, 8 + row) for row, length in enumerate(x)] for x in DESIGNS]
    fields = {"S": [[(1 + level) * s**2 for s in runs] for level, runs in enumerate(points)]}
    return ff.Study.from_arrays(DESIGNS, fields, {"S": points}, ["length"])


def partly_coarse():
    s = np.linspace(0, 1, 6)
    fields = {"mass": [DESIGNS[0] ** 2, 1.1 * DESIGNS[1] ** 2], "S": [DESIGNS[0][:, None] * s, None]}
    return ff.Study.from_arrays(DESIGNS, fields, {"S": [s, None]}, ["length"])


def transient():
    """On a line. It peaks half way through, and the runs end at different times."""
    s, shares = np.linspace(0, 1, 6), np.linspace(0, 1, 5)
    fields = {"S": [[np.outer(np.sin(np.pi * shares), length + s**length) for length in x] for x in DESIGNS]}
    times = {"S": [[length * shares for length in x] for x in DESIGNS]}
    return ff.Study.from_arrays(DESIGNS, fields, {"S": [s, s]}, ["length"], times=times)


def optimised(study):
    emulator = ff.fit(study, "resgp")
    result = ff.optimize(emulator, "max(S)", population=10, evaluations=40)
    return Project(study=study).with_emulator(emulator).with_result("optimization", "peak", result)


def captions(at):
    return " ".join(each.value for each in at.caption)


@pytest.mark.parametrize("make", [remeshed, partly_coarse])
def test_the_pages_open(open_page, make):
    at = open_page("data", project=optimised(make()))
    for page in ("train", "validate", "optimize", "analyse", "next_runs"):
        assert not open_page.settle(open_page.goto(at, page)).error, page


def test_a_series_is_drawn_at_its_peak_or_at_the_time_chosen(open_page):
    at = open_page("data", study=transient())
    (slider,) = at.select_slider
    assert (slider.value, slider.options[2]) == (2, "time = 0.5")
    (chart,) = slider.set_value(1).run().get("plotly_chart")
    assert json.loads(chart.proto.spec)["layout"]["title"]["text"] == "time = 0.25"


def test_an_output_that_no_fine_run_has_is_said_to_be_coarse(open_page):
    assert "are for the coarse level" in captions(open_page("explore", project=optimised(partly_coarse())))
