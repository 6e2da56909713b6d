"""Where runs are made: on this machine through joblib, or on a cluster through Dask."""

import multiprocessing
import os
import queue
import subprocess
import sys
import threading
import time
import traceback
from asyncio import CancelledError
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from finefield.errors import FinefieldError
from finefield.runners import caller, launcher
from finefield.runners.caller import Design
from finefield.runners.simulators import REQUEST

_BEAT = 0.5  # seconds between snapshots while nothing finishes, so that a stop is soon noticed
_TRIES = 3
_CONNECTING = 10  # seconds


@dataclass(frozen=True)
class RunTask:
    """One run, as it travels to a worker. It has `arguments` to start, or else a function to `call`."""

    folder: Path
    design: Design
    level: int
    timeout: float
    arguments: Sequence[str] = ()
    call: Callable[[Design, int], Any] | None = None


def attempt(task: RunTask, environment: dict[str, str] | None = None) -> Path:
    """Make the run, unless it has been made. Doing this twice does no harm, which is what lets work resume."""
    folder = task.folder
    if not (folder / REQUEST).exists():
        raise FinefieldError(f"A worker cannot see {folder}. Keep the project on a file system that they all share.")
    if task.call is not None:
        _call(task.call, task)
        return folder
    for _ in range(_TRIES):
        command = [sys.executable, "-P", launcher.__file__, str(folder), str(task.timeout), *task.arguments]
        # No pipe, which would break if this process died, and the run is meant to go on without it.
        with (folder / launcher.LOG).open("ab") as log:
            subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, check=False)
        if not launcher.finished(folder):
            time.sleep(_BEAT)  # whatever ended the run may be about to end this process too
        if launcher.finished(folder) or launcher.stopped(folder):
            return folder
    launcher.conclude(folder, "failed", f"it was killed {_TRIES} times, perhaps for want of memory", incidental=True)
    return folder


def _call(function: Callable[[Design, int], Any], task: RunTask) -> None:
    with launcher.claimed(task.folder) as wanted:
        if not wanted:
            return
        start = time.monotonic()
        try:
            caller.save(function(task.design.copy(), task.level), task.folder / launcher.WORK)
        except (Exception, SystemExit) as error:
            (task.folder / launcher.LOG).write_text(traceback.format_exc(), "utf-8")
            launcher.conclude(task.folder, "failed", f"it raised {type(error).__name__}", time.monotonic() - start)
        else:
            launcher.conclude(task.folder, "done", "", time.monotonic() - start)


def locally(tasks: Sequence[RunTask], jobs: int) -> Generator[list[Path]]:
    """The folders of the runs that have ended since the last look."""
    ended: queue.SimpleQueue[Path | Exception] = queue.SimpleQueue()
    closed = threading.Event()

    def work() -> None:
        # A thread is enough to wait for a simulator that has a process of its own.
        prefer = "threads" if tasks[0].call is None else "processes"
        pool = Parallel(jobs, prefer=prefer, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs")
        try:
            for folder in pool(delayed(attempt)(task) for task in tasks if not closed.is_set()):
                ended.put(folder)
        except Exception as error:
            ended.put(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        while thread.is_alive() or not ended.empty():
            thread.join(_BEAT)
            arrived = [ended.get() for _ in range(ended.qsize())]
            yield [item for item in arrived if isinstance(item, Path)]
            if errors := [item for item in arrived if isinstance(item, Exception)]:
                raise _interrupted(errors[0]) from errors[0]
    finally:
        closed.set()
        thread.join(10 * _BEAT)


def on_cluster(tasks: Sequence[RunTask], address: str) -> Generator[list[Path]]:
    """As `locally`. The scheduler gives a lost worker's runs to another."""
    try:
        from distributed import Client
    except ImportError:
        raise FinefieldError("A cluster needs Dask. Install Finefield with the extra: finefield[cluster].") from None
    try:
        client = Client(address, timeout=_CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FinefieldError(f"No Dask scheduler answers at {address}. Start it, or correct the address.") from error
    with client:
        futures = [
            client.submit(_attempt_on_worker, task, pure=False, priority=-place) for place, task in enumerate(tasks)
        ]
        while futures:
            time.sleep(_BEAT)
            ended = {future for future in futures if future.done()}
            futures = [future for future in futures if future not in ended]
            try:
                folders = [future.result() for future in ended]
            except (Exception, CancelledError) as error:
                raise _interrupted(error) from error
            yield folders


def _attempt_on_worker(task: RunTask) -> Path:
    from distributed import get_worker

    return attempt(task, _users_environment() if get_worker().nanny else None)


def _users_environment() -> dict[str, str]:
    """A Dask worker's environment, less what its nanny added to suit Python tasks, such as OMP_NUM_THREADS=1.

    A variable is the user's if it is not at Dask's own default, or if the nanny was started with it.
    """
    import dask.config
    import psutil

    defaults = dask.config.get("distributed.nanny.pre-spawn-environ", config=dask.config.merge(*dask.config.defaults))
    added = {name: str(value) for name, value in defaults.items()} | {"PYTHONHASHSEED": "6640"}
    given: dict[str, str] = {}
    if (parent := multiprocessing.parent_process()) is not None:
        with suppress(psutil.Error):
            nanny = psutil.Process(parent.pid)
            # Windows shows a process's present environment, where the others show the one that it began with.
            given = (nanny.parent() or nanny if os.name == "nt" else nanny).environ()
    return {name: value for name, value in os.environ.items() if value != added.get(name) or value == given.get(name)}


def _interrupted(error: BaseException) -> FinefieldError:
    if isinstance(error, FinefieldError):
        return FinefieldError(str(error))
    return FinefieldError(
        f"The runs were interrupted ({type(error).__name__}: {str(error)[:200]}). Every finished run is kept: "
        "start again to resume."
    )
