"""Small simulators for the tests, and ways to wait for them."""

import sys
import time
from collections import deque
from pathlib import Path

import numpy as np
import psutil

import finefield as ff
from finefield.io.project import read
from finefield.runners import Ledger

S = np.linspace(0, 1, 5)
PYTHON = f'"{sys.executable}" -S'

# F = 300 + 10as + 5bs². It notes its start and end in calls.txt, and waits while the file hold-<a> exists.
SCRIPT = """
import os, sys, time
home = os.path.dirname(__file__)
a, b, level = map(float, sys.argv[1:4])
def note(what):
    with open(os.path.join(home, "calls.txt"), "a") as calls:
        print(what, a, os.getpid(), file=calls)
note("start")
print("solving", sys.argv[1:], flush=True)
while os.path.exists(os.path.join(home, f"hold-{a}")):
    time.sleep(0.02)
if os.path.exists(os.path.join(home, f"fail-{a}")):
    sys.exit("the mesh is tangled")
with open("field.csv", "w") as out:
    print("x (m),F (K)", file=out)
    for s in (0, 0.25, 0.5, 0.75, 1):
        print(s, 300 + 10 * a * s + 5 * b * s * s - (1 - level), sep=",", file=out)
note("end")
"""


def field(a, b):
    return 300 + 10 * a * S + 5 * b * S**2


def wavy(design, level):
    """A field that takes some learning, and whose coarse level is biased high."""
    fine = np.sin(3 * design["a"] * S) + np.cos(2 * design["b"]) * S
    return {"F": (S, fine if level else 1.1 * fine + 0.3 + 0.1 * design["a"] * S)}


def empty_project(folder, costs=(1, 10)):
    ff.save(ff.Study.empty({"a": (1, 3), "b": (1, 3)}, costs), path := folder / "study.h5")
    return path


def command(folder):
    (folder / "solve.py").write_text(SCRIPT)
    return f'{PYTHON} "{folder / "solve.py"}" {{a}} {{b}} {{level}}'


def calls(folder, what):
    """The input a and the process of each call that has reached `what`."""
    path = Path(folder) / "calls.txt"
    lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return [(float(a), int(pid)) for event, a, pid in lines if event == what]


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def last(steps):
    return deque(steps, maxlen=1)[0]


def records(path):
    return Ledger.of(read(path, fresh=True)).records


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
