"""Calling a Python simulator and saving what it returns. As a script, it does so in a process of its own."""

import json
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

RETURNED = "returned.npz"  # in the run's work folder
MESH_PARTS = {"points": "points", "weights": "given_weights", "axes": "axes", "units": "units", "cells": "cells"}


class Design(dict[str, Any]):
    """A run's inputs by name. One that has been renamed is also found under its former names."""

    def __init__(self, values: Mapping[str, Any], former: Mapping[str, str] | None = None) -> None:
        super().__init__(values)
        self.former = dict(former or {})

    def __missing__(self, name: str) -> Any:
        if name not in self.former:
            raise KeyError(name)
        return self[self.former[name]]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self.former

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self.former.get(name, name), default)

    def copy(self) -> "Design":
        return Design(self, self.former)

    def under_all_names(self) -> dict[str, Any]:
        return {name: self[name] for name in (*self, *self.former)}


def save(returned: Any, work: Path) -> None:
    """Keep {output: values, (points, values) or (points, times, values)} as arrays: "names", "0 values" and so on.

    A bare value has the name "". None means that the function wrote files instead.
    """
    if returned is None:
        return
    outputs = dict(returned) if isinstance(returned, Mapping) else {"": returned}
    arrays: dict[str, Any] = {"names": np.array(list(outputs), dtype=str)}
    for number, values in enumerate(outputs.values()):
        if isinstance(values, tuple) and len(values) == 2 and getattr(values[0], "times", None) is not None:
            values = values[0].space, values[0].times, np.reshape(values[1], values[0].shape)
        if isinstance(values, tuple) and len(values) == 3 and np.ndim(values[2]) > 1:
            arrays[f"{number} times"], values = np.asarray(values[1], dtype=float), values[::2]
        if isinstance(values, tuple) and len(values) == 2 and np.ndim(values[1]):
            where, values = values
            if hasattr(where, "given_weights"):
                parts = {part: getattr(where, name) for part, name in MESH_PARTS.items()}
                parts |= {f"part {index}": rows for index, rows in enumerate(where.parts.values())}
                parts["part names"] = list(where.parts) or None
            else:
                parts = {"points": np.asarray(where, dtype=float), "axes": list(getattr(where, "columns", ())) or None}
            arrays |= {f"{number} {part}": np.asarray(array) for part, array in parts.items() if array is not None}
        arrays[f"{number} values"] = np.asarray(values)
    np.savez(work / RETURNED, allow_pickle=False, **arrays)


def _load(home: str, source: str, name: str) -> Callable[..., Any]:
    sys.path[:0] = [str(Path(source).parent), home] if source.endswith(".py") else [home]
    return (runpy.run_path(source) if source.endswith(".py") else vars(import_module(source)))[name]


def _main(cannot_start: str, home: str, source: str, name: str, arguments: str) -> None:
    try:
        function = _load(home, source, name)
    except Exception as error:
        traceback.print_exc()
        if isinstance(error, KeyError) and error.args == (name,):
            print(f"{source} has no function '{name}'", file=sys.stderr)
        sys.exit(int(cannot_start))
    work = Path.cwd()
    *leading, design, former, level = json.loads(arguments)
    save(function(*leading, Design(design, former), level), work)


if __name__ == "__main__":
    _main(*sys.argv[1:])
