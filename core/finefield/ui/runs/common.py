"""What the running panels share: which simulator serves the project, its job, and its failures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
import streamlit as st

from finefield.advice.suggestions import runs_by_level
from finefield.digits import shown
from finefield.errors import FinefieldError
from finefield.examples import example_of
from finefield.progress import Progress
from finefield.runners import Ledger, Runner, Tally, ledger, retry_failed
from finefield.runners.simulators import BuiltIn
from finefield.study import Study
from finefield.ui import jobs, settings, state, widgets
from finefield.ui.provenance import Sources
from finefield.ui.widgets import md

_JOBS = NEXT, CONFIRM, REFINE = "runs.next", "runs.confirm", "runs.refine"


def busy() -> bool:
    """Whether runs are being made for this project, so that its study may change at any moment."""
    return any(map(jobs.running, _JOBS))


def runner_for(study: Study) -> Runner | None:
    """The simulator that the dashboard was started with; for an example, its own. If none suits, this says why."""
    runner, example = settings.current().runner, example_of(study)
    if example is not None and not (runner and runner.simulator.title.partition(":")[0] == example.name):
        runner = replace(runner, simulator=BuiltIn(example.name), scheduler=None) if runner else Runner.of(example.name)
    if runner is None:
        st.caption("To make runs from here, start with your solver: `finefield --simulator solver.py:simulate`.")
        return None
    try:
        runner.simulator.check(study)
    except FinefieldError as error:
        st.caption(md(f"The simulator cannot serve this project. {error}"))
        return None
    return runner


def describe(runner: Runner) -> None:
    where = "on the cluster" if runner.scheduler else f"{runner.jobs} run{'s' * (runner.jobs > 1)} at a time"
    # A command's arguments may hold a licence key, and others may be looking at this page.
    st.caption(
        md(f"Simulator: {runner.simulator.title.split()[0]}, {where}.") + " Stop ends the runs in hand." * busy()
    )


@dataclass(frozen=True)
class JobPanel:
    """A job that makes runs, and what the page asks of it. How it ended is shown only while that is still asked."""

    job: str
    asked: Sources

    def button(
        self, label: str, steps: Callable[[], Iterable[Progress[Tally]]], key: str, primary: bool = True
    ) -> None:
        """A button that starts `steps` as the job."""
        kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
        if st.button(label, f"{self.job}.{key}", type=kind, icon=":material/play_arrow:", disabled=busy()):
            for earlier in _JOBS:
                jobs.forget(earlier)
            jobs.start(self.job, steps(), label="Running", made_from=self.asked)
            st.rerun()

    def watch(self, draw: Callable[[], object] = lambda: None) -> None:
        """Progress and `draw` live while any runs are being made; afterwards how the job ended, and `draw`."""

        def live(step: Progress[Tally]) -> None:
            st.progress(step.fraction, md(step.message))
            counts = runs_by_level(map(len, step.study.levels), [level.name for level in step.study.levels])
            st.caption(md(f"The study now has {counts or 'no runs'}, at a cost of {shown(step.state.spent)}."))
            draw()

        kept = "Every finished run is kept, and starting again resumes."
        if jobs.watch(next(filter(jobs.running, _JOBS), self.job), live, 0.7, self.asked, kept):
            return
        if (job := jobs.get(self.job)) is not None and st.session_state.get(f"{self.job}.seen") is not job:
            # It may have ended after the top of this page was drawn.
            st.session_state[f"{self.job}.seen"] = job
            st.rerun()
        ended = jobs.ended(self.job, self.asked)
        last = None if ended is None or ended.error or ended.stopped else ended.last
        if last is not None and last.study.fingerprint == state.project().need_study().fingerprint:
            (st.success if last.state.met else st.warning)(md(last.message))
        draw()


def failures(study: Study, runner: Runner | None, panel: JobPanel) -> None:
    """The runs that gave no result, each with the end of its log."""
    records = Ledger.of(state.project()).records
    failed = tuple(record for record in records if record.status != "done" and record.ticket.suits(study))
    if not failed:
        return
    with st.expander(f"{len(failed)} run{'s' * (len(failed) > 1)} gave no result", icon=":material/error:"):
        st.caption("These designs are not proposed again.")
        table = ledger.table(failed, study)
        st.dataframe(table, column_config=numbers(table, input_units(study)))
        logs = {record.ticket.name: record.log for record in failed[::-1]}
        name = st.selectbox("The end of the log of", list(logs), key=f"{panel.job}.log", width=240)
        st.code(logs[name] or "(empty)", language=None, height=200, wrap_lines=True)
        if runner is not None:
            handle = state.handle()
            panel.button("Try them again", lambda: retry_failed(handle, runner), "retry", primary=False)


def input_units(study: Study) -> dict[str, str]:
    return {each.name: each.unit for each in study.inputs}


def numbers(table: pd.DataFrame, units: dict[str, str]) -> dict[str, Any]:
    """How `st.dataframe` shows the table's columns of numbers."""
    return widgets.number_columns(table, {name: f"{name} ({unit})" for name, unit in units.items() if unit})
