"""Fluent's ASCII exports and XY plots, and Workbench's design points."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from finefield.io.formats.contents import Column, Contents, Table
from finefield.io.formats.delimited import read_table, split_row
from finefield.io.formats.headings import columns_of, distinct, name_and_unit
from finefield.io.formats.lines import AGAIN, Lines
from finefield.io.formats.points import single_solution
from finefield.io.formats.source import Source
from finefield.io.formats.values import TextColumns, text_columns

FLUENT_XY = re.compile(r'\A\s*\((?:title|labels) "')
FLUENT_REPORT = re.compile(r'(?m)^\("(?:Iteration|Time Step)" "')
WORKBENCH = re.compile(r'(?mi)^"?#.*\bP\d+ - [\s\S]*?^[ "]*Name[ "]*[,;\t][ "]*P\d+')

_COUNTERS = ("nodenumber", "cellnumber")
_PARAMETER = re.compile(r'(?i)\b(P\d+)\s-\s(.*?)(?:(?<=\])(?=[ "]*[,;\t])|[",;\t ]*(?=[,;\t] *"?P\d+\s-\s|$))')


def is_fluent(table: Table) -> bool:
    return any(column.name.lower() in _COUNTERS for column in table.columns)


def from_table(source: Source, table: Table, notes: list[str]) -> Contents:
    """An ASCII export. Its numbering restarts on each surface, and is dropped."""
    named = {column.name.lower().replace(" ", "-"): column for column in table.columns}
    axes = {axis: named[f"{axis}-coordinate"] for axis in "xyz" if f"{axis}-coordinate" in named}
    fields = [c for c in table.columns if c.numeric and c.name.lower() not in _COUNTERS and c not in axes.values()]
    data = single_solution(source, [replace(column, name=axis) for axis, column in axes.items()], fields)
    data = replace(data, location="cells" if "cellnumber" in named else "nodes")
    return Contents(source.name, "fluent", point_data=(data,), notes=tuple(notes))


def read_fluent_xy(lines: Lines) -> Contents:
    """A set of points for each named curve."""
    labels, curves = ["position", "value"], []
    while line := lines.take():
        quoted = re.findall(r'"([^"]*)"', line)
        if line.startswith("(labels") and len(quoted) == 2:
            labels = quoted
        elif line.startswith("((") and line.endswith(")"):
            table = lines.block(re.compile(r"\s*[()]"))
            if table.shape[1] != 2 or lines.take() != ")":
                raise lines.error(f"a curve should be two columns and then a closing bracket. {AGAIN}")
            position, *values = columns_of(labels, table)
            curves.append(replace(single_solution(lines.source, [position], values), name="".join(quoted)))
        elif not (line.startswith("(") and line.endswith(")")):
            raise lines.error(f"{line[:40]!r} is outside every curve. {AGAIN}")
    if not curves:
        raise lines.error(f"there are no curves. {AGAIN}")
    return Contents(lines.source.name, "fluent-xy", point_data=tuple(curves))


def read_fluent_report(lines: Lines) -> Contents:
    """A row for each iteration or time step. The flow's time, where it is given, says more than the step's number."""
    table, _ = read_table(lines.source)
    step, *others = table.columns
    timed = any(column.name == "flow-time" for column in others)
    columns = [replace(column, role="time" if column.name == "flow-time" else "scalar") for column in others]
    table = replace(table, columns=(replace(step, role="ignored" if timed else "time"), *columns))
    return Contents(lines.source.name, "fluent-report", tables=(table,))


def read_workbench(lines: Lines) -> Contents:
    """The design points since the last change that invalidated results, under the parameters' own names."""
    names: dict[str, str] = {}
    header: list[str] = []
    rows: list[tuple[int, dict[str, str]]] = []
    outdated, delimiter = 0, ","
    while line := lines.take():
        if line.lstrip('"').startswith("#"):
            names |= {key.upper(): name for key, name in _PARAMETER.findall(line)}
            if "invalidated" in line:
                outdated += len(rows)
                rows = []
        elif start := re.match(r'(?i)"?Name[ "]*([,;\t])', line):
            delimiter = start[1]
            header = split_row(line.rstrip(delimiter), delimiter)
        elif re.match(r'(?i)"?Units\b', line):  # the comments give them too
            continue
        elif header and any(cells := split_row(line, delimiter)):
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise lines.error(f"there are {len(cells)} values where the header has {len(header)}. {AGAIN}")
            rows.append((lines.number, dict(zip(header, cells, strict=False))))
    notes = []
    if outdated:
        notes.append(f"{outdated} outdated rows were left out: a later change to the project invalidated them.")
    if not rows:
        raise lines.error(f"there are no current design points. {''.join(notes)} Update them in Workbench.")
    header = list(rows[-1][1])
    if older := sum(not row.keys() >= set(header) for _, row in rows):
        notes.append(f"{older} rows are from before a parameter was added, and have no value for it.")
    text = [
        pa.chunked_array([column]) for column in text_columns([[row.get(key, "") for key in header] for _, row in rows])
    ]
    body = TextColumns(text, np.array([number for number, _ in rows]), lines.source.error, delimiter == ";")
    # A log calls every row "DP 0", so its names are a key only if they differ.
    labels = np.array([row[header[0]] for _, row in rows], object)
    columns = [Column("Name", labels, role="key" if len(set(labels)) == len(labels) else "ignored")]
    headings = [names.get(key.upper(), key) for key in header]
    columns += [body.column(i, *name_and_unit(heading)) for i, heading in enumerate(headings) if i and heading]
    return Contents(lines.source.name, "workbench", tables=(Table(distinct(columns)),), notes=tuple(notes))
