"""What a run's processes inherit, and how they end."""

import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest

from finefield.runners import Runner, launcher, pools, run_designs
from finefield.runners.simulators import REQUEST
from tests.running.solvers import PYTHON, empty_project, ended, last, records, until
from tests.running.test_running_resumes import started

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests fork, and start sessions")

# It leaves three sleepers, each of which notes its id: in a new session, orphaned by a double fork and deaf to
# SIGTERM, and orphaned with an empty environment.
DETACHING = """
import os, signal, subprocess, sys, time
home = os.path.dirname(__file__)
def note(pid):
    with open(os.path.join(home, "pids.txt"), "a") as pids:
        print(pid, file=pids)
sleep = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
note(subprocess.Popen(sleep, start_new_session=True).pid)
for environment in (None, {}):
    if not os.fork():
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN if environment is None else signal.SIG_DFL)
        note(subprocess.Popen(sleep, env=environment).pid)
        os._exit(0)
    os.wait()
time.sleep(60)
"""


@pytest.fixture
def sleepers(tmp_path):
    (tmp_path / "detach.py").write_text(DETACHING)
    (notes := tmp_path / "pids.txt").touch()

    def pids():
        return list(map(int, notes.read_text().split()))

    yield pids
    for pid in pids():
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).cwd().startswith(str(tmp_path)):
                process.kill()


@pytest.mark.parametrize("cause", ["time limit", "stop"])
def test_detached_processes_end_with_their_run_and_no_others(tmp_path, sleepers, cause):
    path = empty_project(tmp_path)
    runner = Runner.of(f'{PYTHON} "{tmp_path}/detach.py" {{a}} {{b}}', timeout=2 if cause == "time limit" else None)
    with ExitStack() as stack:
        bystander = started(stack, [sys.executable, "-S", "-c", "import time; time.sleep(60)"], tmp_path / "out.txt")
        steps = run_designs(path, runner, [(1, [1, 2])])
        until(lambda: next(steps) and len(sleepers()) == 3)
        assert not any(map(ended, sleepers()))
        last(steps) if cause == "time limit" else steps.close()
        until(lambda: not any(map(launcher.under_way, (tmp_path / "study.runs").glob("run_*"))))
        assert all(map(ended, sleepers())) and bystander.poll() is None
    assert [record.status for record in records(path)] == ["timed out"] * (cause == "time limit")


def test_other_systems_find_orphans_by_their_environment(tmp_path, sleepers):
    (tmp_path / "run" / launcher.WORK).mkdir(parents=True)
    script = (
        f"import pathlib, psutil, runpy, sys; supervise = runpy.run_path({launcher.__file__!r})['supervise']; "
        "supervise.__globals__['_GRACE'] = 0.1; sys.platform = 'darwin'; "
        "supervise(pathlib.Path('run'), 1.5, [sys.executable, '-S', sys.argv[1]])"
    )
    subprocess.run([sys.executable, "-c", script, str(tmp_path / "detach.py")], cwd=tmp_path, check=True)
    assert list(map(ended, sleepers()[:2])) == [True, True]


@pytest.mark.parametrize(
    ("codes", "status"),
    [
        ([1, 0], "done"),  # taskkill, Task Manager
        ([0xFFFFFFFF, 0], "done"),  # Stop-Process
        ([15, 0xC000013A, 0], "done"),  # psutil, then Ctrl+C
        ([1, 1], "failed"),
        ([2], "failed"),
        ([0xC0000005], "failed"),  # an access violation
    ],
)
def test_a_solver_killed_on_windows_is_run_again(tmp_path, monkeypatch, codes, status):
    left = list(codes)

    class Solver:
        pid = 0

        def __init__(self, *_, **__):
            self.returncode = left.pop(0)

        def poll(self):
            return self.returncode

    def launch(*_, **__):
        with launcher.claimed(tmp_path):
            launcher.supervise(tmp_path, 10, ["solver"])

    for name, value in {"_WINDOWS": True, "_POLL": 0, "_end": lambda *_: None, "sys.platform": "win32"}.items():
        monkeypatch.setattr(f"finefield.runners.launcher.{name}", value)
    monkeypatch.setattr(subprocess, "Popen", Solver)
    monkeypatch.setattr(subprocess, "run", launch)
    monkeypatch.setattr(pools, "_BEAT", 0)
    (tmp_path / REQUEST).touch()
    pools.attempt(pools.RunTask(tmp_path, {}, 0, 10, ["solver"]))
    assert not left and f'"status": "{status}"' in (tmp_path / launcher.OUTCOME).read_text()


def test_a_solver_under_dask_inherits_the_users_variables_and_not_the_nannys(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    names = ["OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    for name in names:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "1")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "3")
    (tmp_path / "solve.py").write_text(f"import os, sys; sys.exit(repr([os.environ.get(name) for name in {names}]))")
    (tmp_path / "cluster.py").write_text(
        "import time, distributed\n"
        "if __name__ == '__main__':\n"
        "    cluster = distributed.LocalCluster(n_workers=1, host='127.0.0.1', dashboard_address='127.0.0.1:0')\n"
        "    print('at', cluster.scheduler_address, flush=True)\n"
        "    time.sleep(120)\n"
    )
    path, log = empty_project(tmp_path), tmp_path / "dask.txt"
    with ExitStack() as stack:
        started(stack, [sys.executable, "cluster.py"], log)
        (address,) = until(lambda: [line[3:] for line in log.read_text().split("\n") if line.startswith("at ")])
        runner = Runner.of(f'{PYTHON} "{tmp_path}/solve.py" {{a}} {{b}}', scheduler=address)
        last(run_designs(path, runner, [(1, [1, 2])]))
    assert records(path)[0].log.strip() == repr([None, None, None, "1", "3"])
