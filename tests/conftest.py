import compileall
import errno
import gc
import os
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import finefield as ff
from benchmarks.common import SHARED
from finefield.emulators import model
from finefield.io import journal
from tests.searches import remember

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
threadpool_limits(1)
# The tests already fill every core, so starting workers only costs time. A test of workers asks for them.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"


def pytest_sessionstart():
    """Scores of tests start a process, which would compile the package anew wherever Python is told to keep nothing."""
    compileall.compile_dir(ff.__path__[0], quiet=2)


def pytest_collection_finish():
    """What has been imported lasts, so the garbage collector need not keep going through it."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def searches(tmp_path_factory):
    """The folder of this run's remembered searches. Each worker's own folder is inside the run's."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "searches"
    folder.mkdir(mode=0o700, exist_ok=True)
    remember(folder)
    return folder


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"the reference data belongs to other people and is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def curves():
    """A scalar H = (6x - 2)² sin(12x - 4), with 21 coarse runs and 6 fine ones."""
    coarse, fine = np.linspace(0, 1, 21), np.linspace(0, 1, 6)

    def high(x):
        return (6 * x - 2) ** 2 * np.sin(12 * x - 4)

    low = 0.5 * high(coarse) + 10 * (coarse - 0.5) - 5
    return ff.Study.from_arrays([coarse, fine], {"H": [low, high(fine)]}, input_names=["x"])


@pytest.fixture(scope="session")
def plate():
    """A field F = 300 + 10as + 5bs² on five points, with 25 coarse runs and 9 fine ones."""
    s = np.linspace(0, 1, 5)
    coarse, fine = (np.array([(a, b) for a in np.linspace(1, 3, n) for b in np.linspace(1, 3, n)]) for n in (5, 3))

    def field(x):
        return 300 + 10 * x[:, :1] * s + 5 * x[:, 1:] * s**2

    fields = {"F": [0.9 * field(coarse) + 20 + 2 * s, field(fine)]}
    mesh = ff.Mesh.of(s, axes=["s"])
    return ff.Study.from_arrays([coarse, fine], fields, {"F": [mesh, mesh]}, ["a", "b"], units={"F": "K"})


@pytest.fixture(scope="session")
def plate_emulator(plate):
    return ff.fit(plate)


@pytest.fixture
def disk_space(monkeypatch):
    """Set `.full` to make every write to a project file fail."""
    space, write = SimpleNamespace(full=False), journal._write

    def limited(*arguments):
        if space.full:
            raise OSError(errno.ENOSPC, "full")
        write(*arguments)

    monkeypatch.setattr(journal, "_write", limited)
    return space


@pytest.fixture
def trained(monkeypatch):
    """The chain of stages behind each model that the test fits. A model itself keeps only their graph."""
    chains, graph_of = [], model.graph_of
    monkeypatch.setattr(model, "graph_of", lambda chain, *rest: chains.append(chain) or graph_of(chain, *rest))
    return chains


@pytest.fixture(scope="session")
def rod_emulator():
    """A rod whose length is an input. S has no coordinates to match, D a mesh that stretches, and G a fixed one."""
    x = 1 + np.random.default_rng(0).random((12, 2))
    remeshed = [np.linspace(0, length, 8 + k) for k, length in enumerate(x[:, 0])]
    stretched, fixed = [ff.Mesh.of(np.linspace(0, length, 6)) for length in x[:, 0]], np.linspace(0, 1, 5)
    fields = {
        "S": [[load * s for load, s in zip(x[:, 1], remeshed, strict=True)]],
        "G": [x[:, :1] + x[:, 1:] * fixed],
        "D": [[load * mesh.points[:, 0] ** 2 for load, mesh in zip(x[:, 1], stretched, strict=True)]],
    }
    points = {"D": [stretched], "G": [fixed]}
    return ff.fit(ff.Study.from_arrays([x], fields, points, ["length", "load"], {"S": "MPa"}), "rna")
