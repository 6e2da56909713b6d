"""What OpenFOAM's function objects write at each time: probes, forces, coefficients, averages and the like."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from finefield.io.formats.contents import Column, Contents, PointData
from finefield.io.formats.delimited import read_rows
from finefield.io.formats.layout import TextLayout
from finefield.io.formats.lines import AGAIN, REAL, Lines, lines_of, number
from finefield.io.formats.openfoam import COMPONENTS
from finefield.io.formats.points import coordinates_of

_PROBE = re.compile(rf"Probe (\d+) \(({REAL}) ({REAL}) ({REAL})\)")
_MARKS = r"Probe \d+ \(|CofR\s*:|(?:Region|Selection) type\s*:|Residuals\s*$|Solver information|Time *\t"
_HEADING = re.compile(r"([^\s()]*)\(([^()]* [^()]*)\)|(\S+)")
_VALUE = re.compile(r"(?<!\w)\(([^()]*)\)|([^\s()]+(?:\([^\s()]*\))?)")
_LABELS = {"patch", "field", "zone"}
_NOT_FOUND = -1e36  # a probe outside the mesh gives -1e300, or -1e37 in single precision


def is_history(name: str, head: str) -> bool:
    """A table of anyone's may start with `# Time`, so there must be some other mark of OpenFOAM."""
    header = re.match(r"(?:\s*#.*\n)*", head)
    assert header, "it may be empty"
    timed = re.search(r"(?m)^\s*#\s*Time\b(?!\s*:).*(?:\n\s*#.*:.*)*\s*\Z", header[0])  # remarks may follow
    vectors = re.match(r"\s*\S+\s+\(+[-\d]", head[header.end() :])
    marked = vectors or "postProcessing/" in name or re.search(rf"(?m)^\s*#\s*(?:{_MARKS})", header[0])
    return bool((timed and marked) or _PROBE.match(header[0].lstrip().lstrip("# ")))


def read_history(lines: Lines) -> Contents:
    comments = []
    while lines.peek().startswith("#"):
        comments.append(lines.take().lstrip("#").strip())
    if not lines.peek():
        raise lines.error("there are no rows after the header. Let the solver run until it writes some.")
    if probes := {found[1]: found.groups()[1:] for found in map(_PROBE.match, comments) if found}:
        return _probes(lines, probes, comments)
    header = next((line for line in reversed(comments) if re.match(r"Time\b(?!\s*:)", line)), comments[-1])
    names = [name for prefix, group, word in _HEADING.findall(header) for name in _spread(prefix, group, word)]
    (time, *columns), notes = _columns(lines, names)
    frame = pd.DataFrame({column.name: column.values for column in columns if column.numeric})
    times = time.values
    if labels := [column.values for column in columns if column.name in _LABELS and not column.numeric]:
        # A row for each patch or field at each time.
        frame = frame.groupby([times, labels[0]], sort=False).last().unstack(sort=False)
        times, frame.columns = frame.index.to_numpy(), [f"{name} of {label}" for name, label in frame.columns]
    if frame.empty:
        raise lines.error("there are no numbers beside the times. Check that this is the right file.")
    # The file of moments has the same headings as that of forces.
    prefix = "moment_" if comments[0] in ("Moment", "Moments") else ""
    about_solver = comments[0] in ("Residuals", "Solver information")
    fields = [
        Column(prefix + name, frame[name].to_numpy()[:, None], role="ignored" if about_solver else "") for name in frame
    ]
    data = PointData((), tuple(fields), (Column("time", times, role="time"),))
    return in_order(Contents(lines.source.name, "openfoam-history", point_data=(data,), notes=tuple(notes)))


def in_order(history: Contents) -> Contents:
    """Less the steps that a restart from an earlier time went over again."""
    (data,) = history.point_data
    times = data.parameters[0].values
    kept = np.r_[times[:-1] < np.minimum.accumulate(times[::-1])[::-1][1:], True]
    if kept.all():
        return history
    fields, parameters = ([replace(c, values=c.values[kept]) for c in own] for own in (data.fields, data.parameters))
    note = "Its time goes back, as after a restart. Steps that were gone over again are taken from the later rows."
    data = replace(data, fields=tuple(fields), parameters=tuple(parameters))
    return replace(history, point_data=(data,), notes=(*history.notes, note))


def _spread(prefix: str, group: str, word: str) -> list[str]:
    """`forces(pressure viscous)` heads two vectors, and `(total_x total_y total_z)` three numbers."""
    return [word] if word else [f"{prefix}_{part}".lstrip("_") for part in group.split()]


def _columns(lines: Lines, names: Sequence[str]) -> tuple[list[Column], list[str]]:
    """The time and the other columns, with a column for each component of a vector or tensor, and notes."""
    sizes = [len(group.split()) if group else 1 for group, _ in _VALUE.findall(lines.peek())]
    if len(sizes) == len(names) and set(sizes) <= COMPONENTS.keys():
        names = [name + part for name, size in zip(names, sizes, strict=True) for part in COMPONENTS[size]]
    if sum(sizes) != len(names) or len(set(names)) < max(len(names), 2):
        message = f"the header has {len(names)} names but this row has {sum(sizes)} values. {AGAIN}"
        raise lines.error(message, lines.number + 1)
    layout = TextLayout(lines.number + 1, len(names), list(names), [], (), 0)
    with lines_of(lines.source) as again:
        table, notes = read_rows(again, layout, None, blanks="()")
        again.check_ending()
    if not table.columns[0].numeric or not np.isfinite(table.columns[0].values).all():
        raise lines.source.error(f"a row has no time. {AGAIN}")
    return [column for column in table.columns if column.name in names], notes


def _probes(lines: Lines, probes: dict[str, tuple[str, ...]], comments: list[str]) -> Contents:
    """One field, which the file is named for. Probes that lie outside the mesh may have no column."""
    listed = [found[1].split() for line in comments if (found := re.fullmatch(r"(?:Probe|Time)((?:\s+\d+)+)", line))]
    numbers = listed[-1] if listed else list(probes)
    if not probes.keys() >= set(numbers):
        raise lines.error(f"the header does not give every probe's position. {AGAIN}")
    (time, *columns), notes = _columns(lines, ["time", *(f"probe {each}" for each in numbers)])
    parts = COMPONENTS.get(len(columns) // len(numbers), [])
    if len(columns) != len(parts) * len(numbers) or not all(column.numeric for column in columns):
        raise lines.source.error(f"the probes do not all hold numbers of one kind. {AGAIN}")
    values = np.column_stack([column.values for column in columns]).reshape(len(time.values), len(numbers), -1)
    values[values <= _NOT_FOUND] = np.nan
    if lost := [each for each, gone in zip(numbers, np.isnan(values).all(axis=(0, 2)), strict=True) if gone]:
        notes.append(f"Probes outside the mesh have no values: {', '.join(lost[:20])}.")
    name = re.sub(r"(?i)\.(?:txt|dat|csv)$", "", lines.source.path.name)
    points = np.array([[number(word) for word in probes[each]] for each in numbers])
    data = PointData(
        coordinates_of(lines.source, [Column(axis, own) for axis, own in zip("xyz", points.T, strict=True)]),
        tuple(Column(name + part, values[:, :, i]) for i, part in enumerate(parts)),
        (replace(time, role="time"),),
    )
    return in_order(Contents(lines.source.name, "openfoam-probes", point_data=(data,), notes=tuple(notes)))
