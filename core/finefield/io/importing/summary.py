"""What one file holds, without asking anything."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.formats import PointData, Source, Table
from finefield.io.importing import paths, wide
from finefield.io.importing.files import Group, read_files
from finefield.io.importing.proposals import outline
from finefield.io.importing.recipe import FileChoices, Recipe
from finefield.io.importing.variables import input_matrix, input_names


@dataclass(frozen=True, eq=False)
class Summary:
    """Every solution counts as a run here, and time as an input."""

    format: str
    points: int = 0
    runs: int = 0
    inputs: dict[str, list[float]] = field(default_factory=dict)
    fields: dict[str, dict[str, Any]] = field(default_factory=dict)  # unit, min and max
    notes: tuple[str, ...] = ()


def describe(file: Source | Path | str, encoding: str = "") -> Summary:
    """Of a file with several tables or arrays: every field, with the counts and inputs of the largest."""
    files = read_files([file], encoding=encoding)
    if files.problems:
        raise FinefieldError(next(iter(files.problems.values())))
    if not files.groups:
        raise FinefieldError(f"{getattr(file, 'name', file)} holds no data.")
    parts = dict(zip(files.groups, outline(files, Recipe(), complete=False)[0].parts, strict=True))
    each = [_of_group(group, parts) for group in files.groups]
    results = [one for one in each if one.fields]
    main = max(results or each, key=lambda one: (one.points * one.runs, one.points))
    listed = max(each, key=lambda one: (bool(one.inputs), one.runs == main.runs, one is main))
    fields: dict[str, dict[str, Any]] = {}
    for one in results:
        for name, new in one.fields.items():
            fields[name] = _extremes(
                new["unit"],
                [np.array([e[end] for e in (new, fields.get(name, new)) for end in ("min", "max")], dtype=float)],
            )
    formats = dict.fromkeys(one.format for one in each)
    inputs = listed.inputs if listed.runs == main.runs else {}
    notes = [note.text for note in files.notes]
    for name, values in inputs.items():
        if name in _times(parts) and (count := len(set(values))) > 1:
            notes.append(
                f"An import takes the {count:,} values of '{name}' as the steps of one series for each design."
            )
    return Summary(", ".join(formats), main.points, main.runs, inputs, fields, tuple(notes))


def _times(parts: dict[Group, FileChoices]) -> set[str]:
    stated = {
        column.name
        for group in parts
        for column in getattr(group.first.data, "parameters", ())
        if column.role == "time"
    }
    return stated | {name for part in parts.values() for name in part.having("time")}


def _extremes(unit: str, arrays: list[np.ndarray]) -> dict[str, Any]:
    """Over finite values, by magnitude if complex. Going row by row keeps the memory small."""
    low, high = np.inf, -np.inf
    for array in arrays:
        for row in np.atleast_2d(array) if array.dtype.kind in "biufc" else ():
            values = np.abs(row) if np.iscomplexobj(row) else row.astype(float, copy=False)
            finite = np.isfinite(values)
            low, high = values.min(initial=low, where=finite), values.max(initial=high, where=finite)
    return {"unit": unit, "min": float(low) if low <= high else None, "max": float(high) if low <= high else None}


def _of_group(group: Group, parts: dict[Group, FileChoices]) -> Summary:
    part, first = parts[group], group.first
    if part.use == "values":
        matrix = first.matrix
        fields = {part.output or "output": _extremes(first.unit, [matrix])}
        return Summary(first.format, matrix.size // len(matrix), len(matrix), fields=fields)
    if part.use == "inputs":
        matrix = input_matrix(group, parts)
        names = input_names(parts, matrix.shape[1], None)
        return Summary(first.format, 0, len(matrix), dict(zip(names, matrix.real.T.tolist(), strict=True)))
    if part.use != "columns":
        return Summary(first.format, max(first.matrix.shape) if part.use == "coordinates" or not group.plain else 0)
    inputs: dict[str, list[float]] = defaultdict(list)
    arrays: dict[str, list[np.ndarray]] = defaultdict(list)
    units, points, runs = {}, 0, 0
    for index, item in enumerate(group.items):
        size, rows = _counts(item.data, part)
        points, runs = max(points, size), runs + len(rows)
        for column in item.columns:
            if part.columns.get(column.name) in ("input", "time") and column.numeric:
                inputs[column.name] += column.values[rows].real.tolist()
            elif part.columns.get(column.name) in ("field", "scalar"):
                arrays[column.name].append(column.values)
                units[column.name] = column.unit
        for slot in group.slots if len(group.items) > 1 else ():
            if part.columns[slot.name] in ("input", "time"):
                inputs[slot.name] += [paths.number(slot.texts[index])] * len(rows)
        for family in _fields_in_columns(item.data, part):
            arrays[family.output or part.output or ""] += [member.values for member in family.members]
            units[family.output or part.output or ""] = family.members[0].unit
    fields = {name: _extremes(units[name], each) for name, each in arrays.items()}
    return Summary(first.format, points, runs, dict(inputs), fields)


def _fields_in_columns(data: object, part: FileChoices) -> list[wide.NumberedColumns]:
    found = wide.families(data) if isinstance(data, Table) else []
    return [family for family in found if part.columns.get(family.name) == "field"]


def _counts(data: Table | PointData | np.ndarray, part: FileChoices) -> tuple[int, np.ndarray]:
    """The points in a run, and the first row of each run."""
    if isinstance(data, PointData):
        return data.size, np.arange(data.solutions)
    if widths := [len(family.members) for family in _fields_in_columns(data, part)]:
        return (len(data), np.arange(max(widths))) if part.having("coordinate") else (max(widths), np.arange(len(data)))
    if not part.having("field") or not isinstance(data, Table):
        return int(bool(part.having("scalar"))), np.arange(len(data))
    frame = data.frame()
    labels = [name for name in part.having("key", "level", "input", "time") if name in frame]
    blocks = list(frame.groupby(labels, sort=False, dropna=False).indices.values()) if labels else [frame.index]
    return max(map(len, blocks)), np.array([rows[0] for rows in blocks])
