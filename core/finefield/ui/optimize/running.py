"""Running an optimisation in the background, and drawing it as it goes."""

import streamlit as st

from finefield.emulators import Emulator
from finefield.io.project import Project
from finefield.optimization import Problem, optimize_steps
from finefield.optimization.result import KIND, unused_name
from finefield.optimization.search import Search
from finefield.plots import front
from finefield.progress import Progress
from finefield.ui import jobs
from finefield.ui.live_chart import live_chart
from finefield.ui.provenance import Sources
from finefield.ui.widgets import md

JOB = "optimize"


def sources(emulator: Emulator, problem: Problem | None) -> Sources:
    """A search's error or stop is news only while these hold."""
    return {"the emulator": emulator, "the problem": problem}


def start(emulator: Emulator, problem: Problem) -> None:
    """Search, and save what is found whether the search ends or is stopped."""

    def save(project: Project, last: Progress[Search]) -> Project:
        name = unused_name(problem, project.saved(KIND))
        return project.with_result(KIND, name, last.state.result(), emulator.study)

    jobs.start(JOB, optimize_steps(emulator, problem), save, "Optimising", sources(emulator, problem))


def draw(progress: Progress[Search]) -> None:
    search = progress.state
    st.progress(progress.fraction, md(f"{progress.message}, after {search.evaluations:,} evaluations"))
    if not search.feasible:
        return
    names = search.scorer.problem.objectives
    units = [search.scorer.estimators[name].quantity.unit for name in names]
    figures = {"convergence": front.convergence_figure(search.history, names[0], units[0])}
    if len(names) > 1:
        some = search.values[:: 1 + len(search.values) // 400]
        figures = {"front": front.growing_figure(some, names, units)} | figures
    for column, (key, figure) in zip(st.columns(len(figures)), figures.items(), strict=True):
        with column:
            live_chart(figure, f"optimize.live.{key}")
