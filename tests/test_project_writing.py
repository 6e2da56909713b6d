"""Changing a project file in place: kills, full disks, readers, and room."""

import errno
import inspect
import io
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import deque
from dataclasses import replace

import h5py
import numpy as np
import pytest

import finefield as ff
from finefield.io import disk, journal, parts
from finefield.io import project as files
from finefield.runners import Runner, run_designs
from finefield.study import views

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals and limits on a file's size")


def grown(project):
    """One more run, and a result that must always agree with the runs."""
    n = len(project.study.levels[0])
    study = project.study.with_runs(0, [[n]], {"T": [300 + n + np.linspace(0, 1, 1500)]})
    return project.with_study(study).with_result("count", "runs", np.full(3000, n + 1.0))


def runs_in(project):
    level = project.study.levels[0]
    np.testing.assert_array_equal(level.values["T"], 300 + np.arange(len(level))[:, None] + np.linspace(0, 1, 1500))
    assert (project.result("count", "runs") == len(level)).all()
    return len(level)


def assert_whole(path):
    """Finefield and h5py agree on it."""
    project = files.read(path, fresh=True)
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["/study/levels/0/values/T"], project.study.levels[0].values["T"])
    return runs_in(project)


def script(*lines):
    head = ["import os, sys, numpy as np", "from finefield.io import project as files", "path = sys.argv[1]"]
    return [sys.executable, "-c", "\n".join([*head, inspect.getsource(grown), *lines])]


@pytest.fixture
def path(tmp_path):
    x = np.arange(2.0)
    study = ff.Study.from_arrays([x], {"T": [300 + x[:, None] + np.linspace(0, 1, 1500)]})
    files.update(tmp_path / "p.h5", lambda project: grown(project.with_study(study)))
    return tmp_path / "p.h5"


def test_a_change_is_made_in_place_and_leaves_one_file(path):
    inode = path.stat().st_ino
    for _ in range(3):
        files.update(path, grown)
        assert path.stat().st_ino == inode
    assert {each.name for each in path.parent.iterdir()} <= {"p.h5", ".p.h5.lock"}
    assert assert_whole(shutil.copy(path, path.with_name("copy.h5"))) == 6


def test_a_simulators_run_is_added_without_going_over_the_old_results(tmp_path, monkeypatch):
    path, s, x = tmp_path / "p.h5", np.linspace(0, 1, 1500), np.arange(70.0)
    ff.save(ff.Study.from_arrays([x], {"T": [300 + x[:, None] + s]}, {"T": [s]}, ["a"]), path)
    runner, calls = Runner.of(lambda design, _: {"T": (s, 300 + design["a"] + s)}), []

    def count(module, name, label):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: calls.append(label(*given)) or function(*given))

    count(views, "view", lambda *_: "judged")
    count(parts, "digest", lambda array: "hashed" * (array.size == len(s)))
    size, inode = path.stat().st_size, path.stat().st_ino
    deque(run_designs(path, runner, [(0, [70])]), maxlen=0)
    assert calls.count("judged") == 1 and 0 < calls.count("hashed") < 5
    assert path.stat().st_ino == inode and path.stat().st_size < 1.1 * size
    assert len(ff.load(path).levels[0]) == 71


@posix
def test_a_kill_at_any_moment_loses_nothing(path):
    # The parent forks a writer on request, since a new interpreter for each kill would take a second.
    forking = script(
        "for _ in sys.stdin:",
        "    if os.fork() == 0:",
        "        os.write(1, b'%d\\n' % os.getpid())",
        "        while True: os.write(1, b'%d\\n' % len(files.update(path, grown).study.levels[0]))",
        "    os.wait()",
        "    os.write(1, b'dead\\n')",
    )
    random, count = np.random.default_rng(0), 3
    with subprocess.Popen([*forking, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as parent:
        for _ in range(25):
            parent.stdin.write(b"\n")
            writer = int(parent.stdout.readline())
            try:
                count = int(parent.stdout.readline())
                time.sleep(random.uniform(0, 0.03))
            finally:
                os.kill(writer, signal.SIGKILL)
            for line in iter(parent.stdout.readline, b"dead\n"):
                count = int(line)
            alone = shutil.copy(path, path.with_name("alone.h5"))
            assert runs_in(files.read(alone, fresh=True)) in (count, count + 1)
    files.update(path, grown)
    assert assert_whole(path) > 28 and not list(path.parent.glob("*.partial"))


def test_the_file_is_sound_after_each_write_and_half_of_one(path, monkeypatch):
    states, write, opening = [], journal._write, io.FileIO

    def read_only(name, mode="r"):
        if mode != "r":
            raise PermissionError
        return opening(name)

    def watched(file, start, data):
        for piece in (data[: len(data) // 2], data):
            write(file, start, piece)
            states.append(path.read_bytes())

    with monkeypatch.context() as patch:
        patch.setattr(journal, "_write", watched)
        files.update(path, grown)
    counts = []
    for number, state in enumerate(states):
        left = path.with_name("left.h5")
        left.write_bytes(state)
        with monkeypatch.context() as patch:
            patch.setattr(io, "FileIO", read_only)
            counts.append(runs_in(files.read(left, fresh=True)))
        assert left.read_bytes() == state
        if number % 4:
            assert assert_whole(left) == counts[-1]
        else:
            files.update(left, grown)
            assert assert_whole(left) == counts[-1] + 1
    assert counts == sorted(counts) and counts.count(3) > 2 and counts.count(4) > 2


def test_a_disk_that_fills_at_any_write_leaves_the_old_project_or_the_new(path, monkeypatch):
    before, write, outcomes = path.read_bytes(), journal._write, []

    def filling(file, start, data):
        if next(room, None) is None:
            write(file, start, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "full")
        write(file, start, data)

    monkeypatch.setattr(journal, "_write", filling)
    while outcomes.count("saved") < 3:
        path.write_bytes(before)
        room = iter(range(len(outcomes)))
        try:
            files.update(path, grown)
        except disk.NotSaved as error:
            assert "No space left" in str(error) and path.read_bytes() == before and runs_in(files.read(path)) == 3
            outcomes.append("refused")
        else:
            assert runs_in(files.read(path, fresh=True)) == 4
            outcomes.append("saved")
    assert outcomes.count("refused") > 1


@posix
def test_a_real_limit_on_the_size_gives_a_message_and_no_crash(path):
    limited = script(
        "import resource, finefield as ff",
        "size, study = os.path.getsize(path), files.read(path).study",
        "for room in range(0, size, size // 12):",
        "    for limit, save in [(size + room // 8, lambda: files.update(path, grown)),",
        "                        (room // 2, lambda: ff.save(study, path, overwrite=True))]:",
        "        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))",
        "        try: save()",
        "        except ff.FinefieldError as error: print(error)",
    )
    before = path.read_bytes()
    said = subprocess.run([*limited, path], capture_output=True, text=True, check=True)
    assert said.stdout.count("p.h5 could not be saved (File too large) and is as it was") >= 24 and not said.stderr
    assert path.read_bytes() == before and not list(path.parent.glob("*.partial"))


@posix
def test_ctrl_c_inside_hdf5_stops_the_change_cleanly(path, monkeypatch):
    before, write = path.read_bytes(), journal.Transaction.write

    def interrupted(draft, data):
        signal.raise_signal(signal.SIGINT)
        return write(draft, data)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(journal.Transaction, "write", interrupted)
        files.update(path, grown)
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert path.read_bytes() == before and runs_in(files.update(path, grown)) == 4


def test_a_reader_sees_only_whole_states_while_another_process_writes(path):
    seen = []
    with subprocess.Popen([*script("for _ in range(40): files.update(path, grown)"), path]) as writer:
        while writer.poll() is None:
            seen += [runs_in(files.read(path)), runs_in(files.read(path, fresh=True))]
            time.sleep(0.01)
    assert seen == sorted(seen) and len(set(seen)) > 2 and assert_whole(path) == 43


def test_a_reader_fetches_only_what_another_writer_changed(path, monkeypatch):
    files.update(path, lambda project: project.with_result("large", "array", np.arange(10.0**6)))
    other = path.with_name("other.h5")
    shutil.copy(path, other)
    files.update(other, grown)
    before = files.read(path)
    path.write_bytes(other.read_bytes())
    sizes, read = [], journal._read
    monkeypatch.setattr(journal, "_read", lambda file, at, into: sizes.append(len(into)) or read(file, at, into))
    after = files.read(path)
    assert runs_in(after) == 4 and sum(sizes) < 200_000
    assert after.result("large", "array") is before.result("large", "array")


@posix
def test_a_program_that_has_the_file_open_and_a_linked_backup_keep_what_they_had(path, monkeypatch):
    monkeypatch.setattr(disk, "_WRITERS_WAIT", 0.01)
    with h5py.File(path, locking=True) as file:
        files.update(path, grown)
        assert file["/results/count/runs/value"][0] == 3
    os.link(path, path.with_name("backup.h5"))
    files.update(path, grown)
    assert (assert_whole(path.with_name("backup.h5")), assert_whole(path)) == (4, 5)


def test_a_drive_without_locks_is_never_changed_in_place(path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "no locks")

    monkeypatch.setattr(journal, "_set_lock", refuse)
    inode = path.stat().st_ino
    files.update(path, grown)
    assert path.stat().st_ino != inode and assert_whole(path) == 4


def test_replaced_results_leave_no_trace_and_take_no_lasting_room(path):
    random, largest = np.random.default_rng(0), 0
    for number in range(40):
        secret = random.random(random.integers(10_000, 100_000))
        files.update(path, lambda p, a=secret, n=number: p.with_result("k", "a", a).with_result("k", f"{n}", a[:9] + 1))
        largest = max(largest, path.stat().st_size)
    assert largest < 4 * 800_000
    assert secret[-4:].tobytes() in path.read_bytes()
    files.update(path, lambda project: project.with_result("k", "a", "confidential").with_result("k", "b", secret[:99]))
    files.update(path, lambda project: project.without_result("k", "a").without_result("k", "b"))
    left = path.read_bytes()
    assert b"confidential" not in left and secret[-4:].tobytes() not in left and secret[:4].tobytes() not in left


def test_an_array_changed_after_saving_cannot_spoil_the_file(path):
    array = np.zeros(5)
    files.update(path, lambda project: project.with_result("k", "a", array))
    array += 1
    os.link(path, path.with_name("backup.h5"))
    files.update(path, lambda project: replace(project, name="written anew"))
    assert not files.read(path, fresh=True).result("k", "a").any()


def test_a_download_is_a_whole_project(path):
    path.with_name("copy.h5").write_bytes(data := files.as_bytes(files.read(path)))
    assert assert_whole(path.with_name("copy.h5")) == 3
    assert disk.is_project(io.BytesIO(data)) and not disk.is_project(io.BytesIO(b"x,T\n1,2\n"))


def test_the_documented_tables_follow_any_sequence_of_changes(tmp_path):
    random, path, s = np.random.default_rng(0), tmp_path / "p.h5", np.linspace(0, 1, 6)

    def added(study, x, order=slice(None), dtype=float):
        values = (300 + x + s + 1e-3 * random.random(6)).astype(dtype)
        return study.with_runs(random.integers(2), [[x]], {"T": [values[order]], "q": [1 + x]}, {"T": s[order]})

    changes = [
        *[lambda study: added(study, random.random())] * 4,
        lambda study: added(study, random.random(), random.permutation(6)),
        lambda study: added(study, random.random(), dtype=np.float32),
        lambda study: added(study, study.runs[random.integers(len(study.runs))].design[0]),
        lambda study: study.set_aside(random.integers(len(study.runs))),
        lambda study: study.restore(next(n for n, run in enumerate(study.runs) if run.outputs)),
        lambda study: study.with_failures(0, [[random.random()]]),
    ]
    ff.save(added(ff.Study.empty({"x": (0, 1)}, [1, 10]), 0.5), path)
    inode = path.stat().st_ino
    for _ in range(60):
        change = changes[random.integers(len(changes))]
        study = files.update(path, lambda project, change=change: project.with_study(change(project.study))).study
        with h5py.File(path) as file:
            for number, level in enumerate(study.levels):
                group = file[f"/study/levels/{number}"]
                np.testing.assert_array_equal(group["inputs"], level.inputs)
                for name in level.outputs:
                    np.testing.assert_array_equal(group["values"][name], level.values[name], strict=True)
                if len(level):
                    np.testing.assert_array_equal(group["meshes/T/points"], level.meshes["T"].points)
        assert path.stat().st_ino == inode
    back = files.read(path, fresh=True).study
    assert [(run.status, [each.digest for each in run.outputs.values()]) for run in back.runs] == [
        (run.status, [each.digest for each in run.outputs.values()]) for run in study.runs
    ]
