"""A result that a button asks for. It is made in the background, saved, and shown only while it is current."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from finefield.io.project import Project
from finefield.progress import Progress
from finefield.study import Study
from finefield.ui import jobs, state
from finefield.ui.markdown import md
from finefield.ui.provenance import Sources, changed, digests


@dataclass(frozen=True)
class Request:
    """What the controls ask for at present. `kind` names both the job and the kind of saved result."""

    kind: str
    name: str
    study: Study
    made_from: Sources

    def start(
        self, steps: Iterable[Progress[Any]], label: str, keep: Callable[[Project, Any, Study], Project] | None = None
    ) -> None:
        """Run `steps`, whose last state is the result, and redraw the page. `keep` saves it in its own way."""

        def save(latest: Project, step: Progress[Any]) -> Project:
            if step.state is None:
                return latest
            if keep is not None:
                return keep(latest, step.state, self.study)
            return latest.with_result(self.kind, self.name, step.state, self.study, digests(self.made_from))

        jobs.start(self.kind, steps, save, label, self._job_sources)
        st.rerun()

    def watch(self, busy: bool) -> bool:
        """Draw the progress, error or stop. `busy` is whether the job was running when its button was drawn."""
        job = jobs.get(self.kind)
        finished = job is not None and job.last is not None and job.last.state is not None
        kept = "Its last step was in hand, so the result is whole." if finished else "Nothing new was saved."
        running = jobs.watch(self.kind, now=self._job_sources, kept=kept)
        if busy and not running:
            st.rerun()
        return running

    def result(self, what: str, button: str, recorded: Callable[[Any], Sources] | None = None) -> Any:
        """The saved result. If it was made from something else, this says so, naming `what` it is, and gives None.

        `recorded` reads the sources from a result that keeps its own, as one made by a command does.
        """
        if (saved := state.project().saved(self.kind).get(self.name)) is None:
            return None
        then = saved.made_from if recorded is None else digests(recorded(saved.value))
        if not then:
            text = f"{what} may be out of date: an earlier version did not record what it was made from."
        elif changes := changed(then, digests(self.made_from)):
            text = f"{what} is out of date: {md(' and '.join(changes))} changed after it was made."
        else:
            return saved.value
        if not jobs.running(self.kind):
            st.warning(f"{text} Press **{button}** again.", icon=":material/history:")
        return None if then else saved.value

    @property
    def _job_sources(self) -> Sources:
        return {"the result": self.name, **self.made_from}
