"""COMSOL's text exports: Spreadsheet, Table, Grid and Sectionwise."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from finefield.io.formats import simplices
from finefield.io.formats.contents import Column, Contents, PointData, Table
from finefield.io.formats.headings import columns_of, looks_like_unit, name_and_unit, numbered
from finefield.io.formats.labels import is_time, solutions, split_labels
from finefield.io.formats.lines import AGAIN, Lines, delimiter_of, unquoted
from finefield.io.formats.points import NO_RESULTS

SIGNATURE = re.compile(
    r'(?m)^"?% *(?:Version\W+COMSOL|Dimension\W+\d.*\s+"?% *Nodes\W|Table[:,;])'
    r'|\A\s*"?% *(?i:Grid|Coordinates)[",; ]*\n\s*"?[-+.\d]'
)

_KEYS = "Model|Version|Date|Dimension|Nodes|Elements|Expressions|Description|Length unit|Table"
_METADATA = re.compile(rf'({_KEYS})"?[:,;\t](.*)')
_MARKED = re.compile(r'\s*"?%')
# Quadrilaterals and hexahedra list their nodes with x varying fastest, not around the edge.
_ELEMENTS = {"seg": "line", "edg": "line", "lin": "line", "tri": "triangle", "qua": "pixel", "tet": "tetra"}
_ELEMENTS |= {"hex": "voxel", "pri": "wedge"}
_UNNAMED = {3: "triangle", 4: "tetra", 6: "wedge", 8: "voxel"}
_NODES = {"line": 2, "triangle": 3, "pixel": 4, "tetra": 4, "voxel": 8, "wedge": 6}


@dataclass(frozen=True)
class _Header:
    lines: Lines
    entries: dict[str, tuple[str, int]]  # value and line
    last: str  # the first % line that is not an entry: column labels, or the name of a section

    def count(self, key: str) -> int | None:
        if key not in self.entries:
            return None
        value, line = self.entries[key]
        if not re.fullmatch(r"[0-9]{1,18}", value) or (key == "Dimension" and int(value) > 3):
            raise self.lines.error(f"{key} cannot be {value[:40]!r}. {AGAIN}", line)
        return int(value)

    def check(self, key: str, found: int, what: str, remedy: str = AGAIN) -> None:
        if self.count(key) not in (None, found):
            raise self.lines.error(f"the header says {key}: {self.count(key)}, but there are {found} {what}. {remedy}")

    def coordinates(self, headings: list[str], columns: np.ndarray) -> tuple[Column, ...]:
        length = self.entries.get("Length unit", ("", 0))[0].replace("null", "")
        if not np.isfinite(columns).all() or np.imag(columns).any():
            raise self.lines.error(f"some coordinates above are not finite real numbers. {AGAIN}")
        named = zip(map(name_and_unit, headings), columns, strict=False)
        return tuple(Column(name, values.real.copy(), unit or length, "coordinate") for (name, unit), values in named)


def read_comsol(lines: Lines) -> Contents:
    entries, last = {}, ""
    lines.skip_to(_MARKED)
    while _MARKED.match(lines.peek()) and last.strip(",; ").lower() not in ("grid", "coordinates"):
        text = _marked(lines)
        entry = _METADATA.match(text)
        if entry and entry[1] not in entries:
            entries[entry[1]] = entry[2].strip('",; \t'), lines.number
            last = ""
        elif (words := re.findall(r"[^,;\s]+", text)) and not (last and all(map(looks_like_unit, words))):
            last = text
    header = _Header(lines, entries, last)
    lines.source.check_points(header.count("Nodes") or 0, entries.get("Nodes", ("", 0))[1])
    if not lines.peek():
        raise lines.error("there are no numbers after the header. Evaluate the results, then export them again.")
    layout = last.strip(",; ").lower()
    if "Dimension" not in entries and "Nodes" not in entries and layout not in ("grid", "coordinates"):
        return _table(header)
    data, notes = {"grid": _grid, "coordinates": _sectionwise}.get(layout, _spreadsheet)(header)
    name = {"grid": "grid", "coordinates": "sectionwise"}.get(layout, "spreadsheet")
    notes += [] if data.fields else [NO_RESULTS]
    return Contents(lines.source.name, f"comsol-{name}", point_data=(data,), notes=tuple(notes))


def _marked(lines: Lines) -> str:
    """The next line without its %, which a spreadsheet may have put inside quotes."""
    line = lines.take().replace("\u00a0", " ")
    return (line.replace('"', "") if line.startswith('"') else line)[1:].strip()


def _numbers(lines: Lines) -> np.ndarray:
    return lines.block(_MARKED)


def _spreadsheet(header: _Header) -> tuple[PointData, list[str]]:
    lines, label_line = header.lines, header.lines.number
    dimension = header.count("Dimension")
    if dimension is None:
        raise lines.error(f"the header has no Dimension line. {AGAIN}")
    delimiter = delimiter_of(lines.peek())
    table = _numbers(lines)
    labels: list[str] | None
    if len(table) == 1 and lines.peek():
        # The transposed form: a label, then its values on one line.
        labels, rows = [header.last], [table[0]]
        while lines.peek():
            labels.append(_marked(lines))
            rows.append(_numbers(lines).ravel())
            header.check("Nodes", len(rows[-1]), "values on this line")
        if len({len(row) for row in rows}) > 1:
            raise lines.error(f"the lines above differ in length. {AGAIN}")
        table = np.array(rows).T
    elif lines.peek():
        raise lines.error("a second header starts here. Keep each export in a file of its own.", lines.number + 1)
    elif header.last:
        labels = split_labels(header.last, delimiter, table.shape[1], dimension)
    else:
        labels = [*"xyz"[:dimension], *numbered(table.shape[1])[dimension:]]
    graph = " If it is the export of a graph, use Export > Data instead." if dimension == 1 else ""
    header.check("Nodes", len(table), "rows", AGAIN + graph)
    header.check("Expressions", table.shape[1] - dimension, f"columns after the {dimension} coordinates")
    if labels is None or table.shape[1] < max(dimension, 1):
        message = f"the labels do not match the {table.shape[1]} columns of numbers. Export the data again as CSV."
        raise lines.error(message, label_line)
    data, notes = solutions(header.coordinates(labels, table.T[:dimension]), labels[dimension:], table.T[dimension:])
    return _curves(data, notes) if dimension == data.solutions == 1 and not data.parameters else (data, notes)


def _curves(data: PointData, notes: list[str]) -> tuple[PointData, list[str]]:
    """The export of a graph lists one curve after another, with nothing between them."""
    (axis,) = data.coordinates
    starts = np.flatnonzero(axis.values == axis.values[0])
    size = data.size // len(starts)
    if len(starts) == 1 or size < 3 or not np.array_equal(axis.values, np.tile(axis.values[:size], len(starts))):
        return data, notes
    fields = tuple(replace(column, values=column.values.reshape(-1, size)) for column in data.fields)
    keys = Column("curve", np.arange(1.0, len(starts) + 1), role="key")
    note = f"It lists {len(starts)} curves without their parameters. Export > Data would label them."
    return PointData((replace(axis, values=axis.values[:size]),), fields, (keys,)), [*notes, note]


def _table(header: _Header) -> Contents:
    lines = header.lines
    delimiter = delimiter_of(lines.peek())
    table = _numbers(lines)
    if lines.peek():
        raise lines.error("a second header starts here. Keep each table in a file of its own.", lines.number + 1)
    if not table.size:
        raise lines.error("the table is empty. Evaluate the results, then export them again.")
    headings = split_labels(header.last, delimiter, table.shape[1]) if header.last else None
    notes = () if headings else ("The headings cannot be told apart, so columns are numbered. CSV would keep them.",)
    # "Force (N), Point: 3" keeps its place in its name, as another column may hold another point.
    tidy = [re.sub(r"^(.*?)( \(\S*\))(, \w+: .*)$", r"\1\3\2", text) for text in headings or numbered(table.shape[1])]
    columns = tuple(replace(c, role="time") if is_time(c.name, c.unit) else c for c in columns_of(tidy, table))
    return Contents(lines.source.name, "comsol-table", tables=(Table(columns),), notes=notes)


def _grid(header: _Header) -> tuple[PointData, list[str]]:
    lines = header.lines
    axes: list[list[complex]] = []
    while lines.peek() and not _MARKED.match(lines.peek()) and len(axes) < 3:
        row = unquoted(lines.take()).rstrip(",;")
        axes.append([lines.number_at(word.strip(), lines.number) for word in row.split(delimiter_of(row))])
    header.check("Dimension", len(axes), "axes")
    size = math.prod(map(len, axes))
    lines.source.check_points(size, lines.number)
    header.check("Nodes", size, "points in the grid")
    # Each line of values runs along x; lines advance through y, then z.
    points = np.array([axis.ravel() for axis in np.meshgrid(*axes[::-1], indexing="ij")[::-1]])
    return solutions(header.coordinates([*"xyz"], points), *_data_sections(header, size))


def _sectionwise(header: _Header) -> tuple[PointData, list[str]]:
    lines = header.lines
    points = _numbers(lines)
    header.check("Nodes", len(points), "points")
    header.check("Dimension", points.shape[1], "coordinates")
    if not 0 < points.shape[1] <= 3:
        raise lines.error(f"the points above have {points.shape[1]} coordinates. {AGAIN}")
    coordinates = header.coordinates([*"xyz"], points.T)
    blocks = []
    while re.match(r"\W*Elements", lines.peek()):
        title = _marked(lines)
        line, cells = lines.number, simplices.indices(_numbers(lines), len(points))
        kind = _ELEMENTS.get(title.partition("(")[2][:3].lower())
        if "(" not in title and cells is not None:
            kind = "pixel" if (cells.shape[1], points.shape[1]) == (4, 2) else _UNNAMED.get(cells.shape[1], "line")
        if kind is None and cells is not None:
            message = f"{title[:40]!r} is not a known kind of element. Export in the Spreadsheet format."
            raise lines.error(message, line)
        block = simplices.split(kind, cells) if kind and cells is not None and cells.shape[1] == _NODES[kind] else None
        if block is None:
            raise lines.error(f"the elements above do not fit the {len(points)} points. {AGAIN}")
        blocks.append(block)
    header.check("Elements", sum(map(len, blocks)), "elements")
    data, notes = solutions(coordinates, *_data_sections(header, len(points)))
    return replace(data, cells=simplices.joined(blocks), location="nodes"), notes


def _data_sections(header: _Header, size: int) -> tuple[list[str], list[np.ndarray]]:
    """Each `% Data` section's label, which is on that line or the next, and its values."""
    lines = header.lines
    labels: list[str] = []
    columns = []
    while lines.peek():
        title = re.fullmatch(r'"?Data(?: *\((.*)\))?[",;\s]*', _marked(lines))
        if title is None:
            raise lines.error(f"a line saying '% Data' should be here. {AGAIN}")
        label = title[1] or ""
        if re.match(r'"?%(?! *Data\b)', lines.peek()):
            label = _marked(lines).strip('",; ')
        labels.append(label or f"data {len(labels) + 1}")
        columns.append(_numbers(lines).ravel())
        if len(columns[-1]) != size:
            raise lines.error(f"{labels[-1]!r} has {len(columns[-1])} values for {size} points. {AGAIN}")
    header.check("Expressions", len(labels), "sections of data")
    return labels, columns
