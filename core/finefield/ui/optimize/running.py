"""Running an optimisation in the background, and drawing it as it goes."""

import streamlit as st

from finefield.emulators import Emulator
from finefield.io.project import Project
from finefield.optimization import Problem, Snapshot, optimize_steps
from finefield.optimization.result import KIND, unused_name
from finefield.plots import front
from finefield.ui import jobs, widgets
from finefield.ui.widgets import md

JOB = "optimize"


def start(emulator: Emulator, problem: Problem) -> None:
    """Search, and save what is found whether the search ends or is stopped."""

    def save(project: Project, last: Snapshot) -> Project:
        name = unused_name(problem, project.saved(KIND))
        return project.with_result(KIND, name, last.result(), emulator.study)

    jobs.start(JOB, optimize_steps(emulator, problem), save, "Optimising")


def draw(snapshot: Snapshot) -> None:
    st.progress(snapshot.done / snapshot.total, md(f"{snapshot.message}, after {snapshot.done:,} evaluations"))
    if not snapshot.feasible:
        return
    names = snapshot.judge.problem.objectives
    units = [snapshot.judge.estimators[name].quantity.unit for name in names]
    figures = {"convergence": front.convergence_figure(snapshot.history, names[0], units[0])}
    if len(names) > 1:
        some = snapshot.values[:: 1 + len(snapshot.values) // 400]
        figures = {"front": front.growing_figure(some, names, units)} | figures
    for column, (key, figure) in zip(st.columns(len(figures)), figures.items(), strict=True):
        with column:
            widgets.chart(figure, f"optimize.live.{key}")
