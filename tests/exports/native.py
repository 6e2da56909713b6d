"""Calling exported C files and FMUs, as their users do."""

import ctypes
import math
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

from finefield.exports.names import identifiers

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]


def compile_with(program, *arguments, cwd):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]


class Compiled:
    """The file `path` of the `Exported` model, compiled with warnings as errors."""

    def __init__(self, path, model, level="-O0"):
        compile_with("gcc", *STRICT, level, "-shared", "-fPIC", path, "-o", path.with_suffix(".so"), "-lm", cwd=None)
        self.library, self.model = ctypes.CDLL(str(path.with_suffix(".so"))), model
        (self.prefix,) = identifiers([path.stem])
        header = path.with_suffix(".h").read_text("utf-8")
        self.work = [int(size) for size in re.findall(rf"#define {self.prefix}_(?:derivative_)?work (\d+)", header)]

    def __call__(self, x, dx=None, only=None):
        """Each result by its name, with a row for each design; with `dx`, its derivative."""
        function = getattr(self.library, f"{self.prefix}_{'predict' if dx is None else 'derivative'}")
        wanted = [each for each in self.model.results if only is None or each.name in only]
        found = {each.name: np.full((len(x), *each.shape), -7.0) for each in wanted}
        for row in range(len(x)):
            work = np.full(self.work[dx is not None] + 8, np.nan)
            given = [np.array(each[row], dtype=float) for each in (x, dx) if each is not None]
            places = [found[k.name][row:].ctypes.data if k.name in found else None for k in self.model.results]
            function(*(each.ctypes for each in given), (ctypes.c_void_p * len(places))(*places), work.ctypes)
            assert np.isnan(work[-8:]).all()
        self.touched = int(np.count_nonzero(~np.isnan(work)))
        return found


@contextmanager
def opened(path, kind="CoSimulation", **options):
    """An FMU after its initialisation, and its variables by name."""
    import fmpy

    described = fmpy.read_model_description(path)
    folder = fmpy.extract(path, path.with_suffix(""))
    fmu = fmpy.instantiate_fmu(str(folder), described, kind, **options)
    fmu.setupExperiment()
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    yield fmu, {each.name: each for each in described.modelVariables}
    fmu.terminate()
    fmu.freeInstance()


def through_fmu(path, model, x):
    """Each result by its name, with a row for each design."""
    rows = []
    with opened(path) as (fmu, variables):
        listed = list(variables.values())
        inputs, (*reals, flag) = listed[: len(model.inputs)], [k.valueReference for k in listed[len(model.inputs) :]]
        for design in x:
            for each, value in zip(inputs, design, strict=True):
                if each.type == "Real":
                    fmu.setReal([each.valueReference], [value])
                else:
                    fmu.setInteger([each.valueReference], [int(value) + (each.type == "Enumeration")])
            fmu.doStep(len(rows), 1)
            rows.append(fmu.getReal(reals) + fmu.getBoolean([flag]))
    parts = np.split(np.array(rows), np.cumsum([math.prod(each.shape) for each in model.results])[:-1], axis=1)
    return {each.name: part.reshape(len(x), *each.shape) for each, part in zip(model.results, parts, strict=True)}
