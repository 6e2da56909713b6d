"""OpenFOAM's sampled surfaces (.raw) and lines (.xy)."""

import re

from finefield.io.formats.contents import Contents
from finefield.io.formats.headings import columns_of, numbered
from finefield.io.formats.lines import AGAIN, Lines
from finefield.io.formats.points import single_solution

RAW = re.compile(r"\A\s*#\s*(\S+)\s+(?:POINT|FACE)_DATA\s+(\d{1,18})")

_COMPONENTS = {1: [""], 3: ["_x", "_y", "_z"], 6: ["_xx", "_xy", "_xz", "_yy", "_yz", "_zz"]}
_VECTOR = re.compile(r"U(?!Prime).*|wallShearStress.*|vorticity|grad\(?[a-zT].*|D|[cp]\w+Displacement")
_TENSOR = re.compile(r"R|UPrime2Mean|sigma|turbulenceProperties:R")


def read_raw(lines: Lines) -> Contents:
    title = RAW.match(lines.take())
    assert title, "chosen by this pattern"
    field, count = title[1], int(title[2])
    lines.source.check_points(count, lines.number)
    names = _comment(lines)
    table = lines.block()
    if len(table) != count or table.shape[1] < 4:
        raise lines.error(f"the header promises {count} points with values, but there are {len(table)} rows. {AGAIN}")
    names = names or [*"xyz", *(field + part for part in _COMPONENTS.get(table.shape[1] - 3, []))]
    if len(names) != table.shape[1]:
        raise lines.error(f"the header has {len(names)} names but the rows have {table.shape[1]} values. {AGAIN}")
    columns = columns_of(names, table)
    data = single_solution(lines.source, columns[:3], columns[3:])
    return Contents(lines.source.name, "openfoam-raw", point_data=(data,))


def read_xy(lines: Lines) -> Contents:
    """Newer versions name the columns in a comment; older ones only in the file's name, as `line_p_T.xy`."""
    names = _comment(lines)
    table = lines.block()
    width = table.shape[1]
    if width < 2:
        raise lines.error(f"there should be a position and at least one value on each line. {AGAIN}")
    notes = []
    if len(names) != width:
        names = _names_in(lines.source.path.stem, width)
        notes.append("The fields were named from the file's name." if names else "Nothing names the fields.")
    columns = columns_of(names or ["position", *numbered(width)[1:]], table)
    axes = 3 if names[:3] == [*"xyz"] else 1
    data = single_solution(lines.source, columns[:axes], columns[axes:])
    return Contents(lines.source.name, "openfoam-xy", point_data=(data,), notes=tuple(notes))


def _comment(lines: Lines) -> list[str]:
    names: list[str] = []
    while lines.peek().startswith("#"):
        names = lines.take().lstrip("#").split()
    return names


def _names_in(stem: str, width: int) -> list[str]:
    """The last words of the name that fill the columns, after one coordinate or three."""
    words = re.split(r"_(?!rgh)", stem)[1:]
    for axes in (["position"], [*"xyz"]):
        names: list[str] = []
        for word in reversed(words):
            size = 6 if _TENSOR.fullmatch(word) else 3 if _VECTOR.fullmatch(word) else 1
            names = [word + part for part in _COMPONENTS[size]] + names
            if len(axes) + len(names) == width:
                return axes + names
    return []
