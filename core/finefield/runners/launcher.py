"""One attempt at one run, which leaves its outcome in the run's folder.

As a script it starts the simulator and watches over it. Being a process of its own, it outlives a killed Finefield or
a lost worker, and its lock tells whoever resumes to wait for the run instead of repeating it. It imports nothing of
Finefield's, so that it starts at once.
"""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

WORK, LOG, OUTCOME, LOCK = "work", "log.txt", "outcome.json", "lock"  # in a run's folder
STOP = "stop"  # beside the runs' folders
CANNOT_START = 78  # sysexits' "configuration error": the fault is in the set-up, whatever the design

_POLL = 0.2  # seconds
_FROM_OUTSIDE = {getattr(signal, name) for name in ("SIGHUP", "SIGINT", "SIGKILL", "SIGTERM") if hasattr(signal, name)}


def stopped(folder: Path) -> bool:
    return (folder.parent / STOP).exists()


def finished(folder: Path) -> bool:
    return (folder / OUTCOME).exists()


def under_way(folder: Path) -> bool:
    if not folder.exists():
        return False
    try:
        with FileLock(folder / LOCK, blocking=False):
            return False
    except Timeout:
        return True


def conclude(folder: Path, status: str, reason: str = "", seconds: float = 0.0) -> None:
    """Record how the run ended: "done", "failed", "timed out", or "broken" if the simulator could not start."""
    partial = folder / f"{OUTCOME}.partial"
    partial.write_text(json.dumps({"status": status, "reason": reason, "seconds": seconds}), "utf-8")
    partial.replace(folder / OUTCOME)


@contextmanager
def claimed(folder: Path) -> Iterator[bool]:
    """Wait for any other attempt, then say whether the run is still to be made. If so, its work folder is empty."""
    with FileLock(folder / LOCK):
        wanted = not finished(folder) and not stopped(folder)
        if wanted:
            if (folder / WORK).exists():
                earlier = next(path for n in count(1) if not (path := folder / f"earlier-{n}").exists())
                (folder / WORK).rename(earlier)
            (folder / WORK).mkdir()
        yield wanted


def supervise(folder: Path, timeout: float, arguments: Sequence[str]) -> None:
    """Run the simulator. One that is stopped, or killed from outside, has not failed and leaves no outcome."""
    start = time.monotonic()
    with (folder / LOG).open("ab") as log:
        try:
            process = subprocess.Popen(arguments, cwd=folder / WORK, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        except OSError as error:
            return conclude(folder, "broken", f"{arguments[0]}: {error.strerror}")
    try:
        while process.returncode is None and not stopped(folder) and time.monotonic() - start < timeout:
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(_POLL, timeout))
    finally:
        if (code := process.poll()) is None:
            _end(process.pid)
    seconds = time.monotonic() - start
    if code is None:
        if seconds >= timeout:
            conclude(folder, "timed out", f"it was still going after {timeout:g} s", seconds)
    elif code == 0:
        conclude(folder, "done", "", seconds)
    elif code == CANNOT_START:
        conclude(folder, "broken", "", seconds)
    elif -code not in _FROM_OUTSIDE and code - 128 not in _FROM_OUTSIDE:
        # A scheduler ends a job's processes one by one, and the solver may notice first.
        time.sleep(_POLL)
        conclude(folder, "failed", f"it ended with {'exit code' if code > 0 else 'signal'} {abs(code)}", seconds)


def _end(pid: int) -> None:
    """End a process and all that it started, with a moment to hand back licences."""
    import psutil

    family = []
    with suppress(psutil.Error):
        family = [parent := psutil.Process(pid), *parent.children(recursive=True)]
    for ending in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.Error):
                ending(member)
        family = psutil.wait_procs(family, timeout=2)[1]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), claimed(Path(sys.argv[1])) as to_make:
        if to_make:
            supervise(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
