"""ParaView's CSV, which is a table with coordinates and helper columns of known names."""

import re
from dataclasses import replace

import numpy as np

from finefield.io.formats.contents import Contents, Table
from finefield.io.formats.points import single_solution
from finefield.io.formats.source import Source

_AXIS = re.compile(r"(?i)(?:Points|Coordinates|CellCenters)[:_ ]([012])")
_HELPER = re.compile(r"(?i)vtk\w+|arc_length|(?:Point|Cell|Row|Process) ID|Block (?:Name|Number)|Cell Type")
_DERIVED = re.compile(r"(?i)Points_Magnitude|TimeStep|Structured Coordinates[:_]\w+")


def is_paraview(table: Table) -> bool:
    return table.headed and any(_AXIS.fullmatch(c.name) or c.name == "vtkValidPointMask" for c in table.columns)


def from_table(source: Source, table: Table, notes: list[str]) -> Contents:
    by_name = {column.name.lower(): column for column in table.columns}
    axes = {found[1]: c for c in table.columns if (found := _AXIS.fullmatch(c.name))}
    coordinates = [replace(axes[axis], name="xyz"[int(axis)]) for axis in sorted(axes)]
    time = by_name.pop("time", None)
    helpers = [c for c in table.columns if _HELPER.fullmatch(c.name) or _DERIVED.fullmatch(c.name) or not c.numeric]
    if not coordinates and "arc_length" in by_name:
        coordinates = [by_name["arc_length"]]
    fields = [c for c in table.columns if c not in (*helpers, *axes.values(), time)]
    mask = by_name.get("vtkvalidpointmask")
    if mask is not None and (missed := mask.values == 0).any():
        # ParaView writes 0 for a probe that fell outside the mesh.
        fields = [replace(column, values=np.where(missed, np.nan, column.values)) for column in fields]
        notes.append(f"{missed.sum()} points lie outside the mesh (vtkValidPointMask is 0), and have no values.")
    several = time is not None and len(set(time.values)) > 1
    if left := [c.name for c in (*helpers, *([time] if time and not several else [])) if c not in coordinates]:
        notes.append(f"Left out, as they are not results: {', '.join(left)}.")
    if time is not None and several:
        columns = (replace(time, role="time"), *(replace(c, role="coordinate") for c in coordinates), *fields)
        return Contents(source.name, "paraview", tables=(Table(columns),), notes=tuple(notes))
    data = single_solution(source, coordinates, fields)
    return Contents(source.name, "paraview", point_data=(data,), notes=tuple(notes))
