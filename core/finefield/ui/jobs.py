"""Long work in the background. A job belongs to a project, so it outlives a page switch and a reload."""

import threading
from collections.abc import Callable, Generator, Iterable
from typing import Any

import streamlit as st

from finefield.io.project import Project
from finefield.progress import Progress
from finefield.ui import state
from finefield.ui.boundary import explain
from finefield.ui.markdown import md
from finefield.ui.provenance import Sources, changed, digests
from finefield.ui.workspace import Handle

Finish = Callable[[Project, Any], Project]

_JOBS: dict[tuple[Handle, str], "Job"] = {}
_LOCK = threading.Lock()


class Job:
    """A thread that takes snapshots from `steps`, and saves the last through `finish` when it ends or is stopped."""

    def __init__(
        self, handle: Handle, steps: Iterable[Any], finish: Finish | None, label: str, made_from: Sources | None = None
    ) -> None:
        self.label = label
        self.made_from = digests(made_from or {})
        self.last: Any = None
        self.error: str | None = None
        self.stopped = False
        self._thread = threading.Thread(target=self._work, args=(handle, steps, finish), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        """Cease to iterate, once the step in hand is done."""
        self.stopped = True

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _work(self, handle: Handle, steps: Iterable[Any], finish: Finish | None) -> None:
        try:
            for snapshot in steps:
                self.last = snapshot
                if self.stopped:
                    break
            if finish is not None and self.last is not None:
                handle.add_result(lambda project: finish(project, self.last))
        except Exception as error:
            self.error = explain(error)
        finally:
            if isinstance(steps, Generator):
                steps.close()


def start(
    key: str,
    steps: Iterable[Any],
    finish: Finish | None = None,
    label: str = "Working",
    made_from: Sources | None = None,
) -> Job:
    """Start the project's job `key`, unless it is already running, perhaps from another tab."""
    handle = state.handle()
    with _LOCK:
        job = _JOBS.get((handle, key))
        if job is None or not job.running:
            job = _JOBS[handle, key] = Job(handle, steps, finish, label, made_from)
        return job


def get(key: str) -> Job | None:
    return _JOBS.get((state.handle(), key))


def running(key: str) -> bool:
    job = get(key)
    return job is not None and job.running


def ended(key: str, now: Sources | None = None) -> Job | None:
    """The job, if it has ended and what it was made from still holds. Only then is its news worth showing."""
    job = get(key)
    return None if job is None or job.running or changed(job.made_from, digests(now or {})) else job


def forget(key: str) -> None:
    """Drop a job that has ended, with its error and last snapshot."""
    if not running(key):
        _JOBS.pop((state.handle(), key), None)


def under_way(handle: Handle) -> list[Job]:
    return [job for (owner, _), job in _JOBS.copy().items() if owner == handle and job.running]


def watch(
    key: str,
    draw: Callable[[Any], object] | None = None,
    every: float = 0.5,
    now: Sources | None = None,
    kept: str = "",
) -> bool:
    """Draw the job live with a Stop button, and rerun the page when it ends. Returns whether it is running.

    Afterwards this gives its error, or says that it was stopped and what was `kept`, while `now` is what it was
    made from.
    """
    job = get(key)
    if job is None:
        return False
    if not job.running:
        if ended(key, now) is job and job.error:
            st.error(md(job.error), icon=":material/error:")
        elif ended(key, now) is job and job.stopped:
            st.info(f"Stopped. {kept}", icon=":material/stop:")
        return False

    @st.fragment(run_every=every)
    def live() -> None:
        if not job.running:
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Stop", key=f"_stop.{key}", icon=":material/stop:", on_click=job.stop, disabled=job.stopped)
            st.caption("Stopping after the step in hand…" if job.stopped else f"{md(job.label)}…")
        if job.last is not None:
            (draw or _bar)(job.last)

    live()
    return True


def _bar(progress: Progress[Any]) -> None:
    st.progress(progress.fraction, text=md(progress.message) or None)
