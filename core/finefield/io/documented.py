"""What other programs find in a project file, at the paths that docs/project-file.md gives."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

import numpy as np

from finefield.emulators import Emulator
from finefield.io import parts
from finefield.study import Level, Mesh, Run, Study


@dataclass(frozen=True)
class Rows:
    """A table with a row for each design. A row is the same for as long as its runs and the table's mark are."""

    width: int
    mark: str
    runs: tuple[tuple[Run, ...], ...]
    starting: Callable[[int], Sequence[np.ndarray]]  # the rows from that one on


@dataclass(frozen=True)
class ArrayGroup:
    """Arrays by their paths inside a group, which is made again only when its mark changes."""

    mark: str
    arrays: Callable[[], Iterable[tuple[str, np.ndarray]]]


def tables(study: Study | None) -> dict[str, Rows]:
    """The designs of the runs in use, and each output for which they share a mesh."""
    found = {}
    for path, level in _levels(study):
        found[f"{path}/inputs"] = Rows(level.inputs.shape[1], "", level.repeats, partial(_designs, level))
        for output in filter(level.on_one_mesh, level.outputs):
            width, mark = (1, "") if (mesh := level.meshes[output]) is None else (len(mesh), mesh.digest)
            found[f"{path}/values/{_name(output)}"] = Rows(width, mark, level.repeats, partial(level.rows, output))
    return found


def groups(
    study: Study | None, tables: Container[str], emulators: Mapping[str, Emulator], results: Mapping[str, Any]
) -> dict[str, ArrayGroup]:
    found = {}
    for path, level in _levels(study):
        for output in level.outputs:
            if f"{path}/values/{_name(output)}" in tables and (mesh := level.meshes[output]) is not None:
                places = _places(mesh)
                found[f"{path}/meshes/{_name(output)}"] = ArrayGroup(
                    " ".join(map(parts.array_key, places.values())), places.items
                )
        apart = [output for output in level.outputs if f"{path}/values/{_name(output)}" not in tables]
        for row, (run, *_) in enumerate(level.repeats if apart else ()):
            found[f"{path}/runs/{row}"] = ArrayGroup(
                parts.text_key(repr((run.digest, apart))), partial(_own, run, apart)
            )
    for method, emulator in emulators.items():
        found[f"/emulators/{_name(method)}"] = ArrayGroup(parts.part_of(emulator).key, partial(_bases, emulator))
    for kind, saved in results.items():
        for name, result in saved.items():
            part = parts.part_of(result)
            found[f"/results/{_name(kind)}/{_name(name)}"] = ArrayGroup(part.key, partial(_arrays_of, part))
    return found


def outline(study: Study | None) -> Any:
    """The names, units and costs that go with the tables."""
    if study is None:
        return None
    levels = [{"fields": {"name": level.name, "cost": level.cost}} for level in study.levels]
    fields = {"name": study.name, "inputs": study.inputs, "units": study.units}
    return {"path": "/study", "fields": parts.encode(fields)[0]["dict"] | {"levels": levels}}


@lru_cache(4096)
def _name(name: str) -> str:
    """Names such as `a/b`, `.` and the empty one mean something else to HDF5."""
    return quote(name, safe=" ()", errors="replace").replace(".", "%2E") or "%"


def _levels(study: Study | None) -> Iterator[tuple[str, Level]]:
    if study is not None:
        yield from ((f"/study/levels/{number}", level.alone or level) for number, level in enumerate(study.levels))
        yield from (("/study/test", level.alone or level) for level in [study.test] if level is not None)


def _designs(level: Level, start: int) -> list[np.ndarray]:
    rows = enumerate(level.repeats[start:], start)
    return [level.inputs[row] if runs[1:] else runs[0].design for row, runs in rows]


def _places(mesh: Mesh) -> dict[str, np.ndarray]:
    return {"points": mesh.space.points} | ({} if mesh.clock is None else {"times": mesh.clock.points})


def _own(run: Run, outputs: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    for output in outputs:
        own = run.outputs[output]
        arrays = {"values": own.values} | (_places(own.mesh) | {"cells": own.mesh.space.cells} if own.mesh else {})
        yield from ((f"{_name(output)}/{name}", array) for name, array in arrays.items() if array is not None)


def _bases(emulator: Emulator) -> Iterator[tuple[str, np.ndarray]]:
    for group, models in ("models", emulator.models), ("shapes", emulator.shapes), ("times", emulator.times):
        for output, model in models.items():
            for name, array in model.documented.items():
                yield f"{group}/{_name(output)}/{name}", array


def _arrays_of(part: parts.StoredPart) -> Iterator[tuple[str, np.ndarray]]:
    def walk(node: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
        match node:
            case {"array": str(key)}:
                yield path[1:], part.needs.arrays[key]
            case {"fields": dict(items)} | {"dict": dict(items)}:
                for name, item in items.items():
                    yield from walk(item, f"{path}/{_name(name)}")
            case list(entries) | {"list": list(entries)} | {"table": list(entries)} | {"levels": list(entries)}:
                for number, item in enumerate(entries):
                    yield from walk(item, f"{path}/{number}")
                if "table" in node and isinstance(node, dict):
                    yield from walk(node["index"], f"{path}/index")

    return walk(json.loads(part.text), "")
