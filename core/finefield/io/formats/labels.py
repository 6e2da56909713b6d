"""COMSOL's column labels, `T (K) @ 2: t=1 s, L=3 mm`, and the solutions that they describe."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from finefield.io.formats.contents import Column, PointData
from finefield.io.formats.headings import TIMES, distinct, name_and_unit
from finefield.io.formats.lines import NUMBER, number, real_if_possible

_PAIRS = re.compile(r"(?:\d+: *)?(?:[^=,]+=[^=,]*, )*(?P<name>[^=,]+)=\S+")
_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
# A heading ends with its unit, or with the place where it was evaluated.
_HEADING_END = re.compile(rf"(?: {_BRACKETS})?, \w+: (?:\d+|{_BRACKETS})| {_BRACKETS}(?!,| *[-+*/^(@])")
_TABLE_WIDTH = 25


def split_labels(line: str, delimiter: str | None, count: int, coordinates: int = 0) -> list[str] | None:
    """The `count` labels of a header line, or None if no way of reading it gives that many."""
    ways = _spaced(line, coordinates) if delimiter is None else _delimited(line, delimiter)
    return next(([label.strip() for label in labels] for labels in ways if len(labels) == count), None)


def _delimited(line: str, delimiter: str) -> Iterator[list[str]]:
    line = line.rstrip(delimiter + " ")
    if '"' in line:
        yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    # A delimiter within brackets is part of an expression, and one before a space is part of a label.
    breaks, depth = [-1], 0
    for mark in re.finditer(rf"[()\[\]]|{re.escape(delimiter)}(?! )", line):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if mark[0] == delimiter and depth <= 0:
            breaks.append(mark.start())
    yield [line[start + 1 : end] for start, end in zip(breaks, [*breaks[1:], len(line)], strict=True)]
    yield re.split(rf"{re.escape(delimiter)}(?! *[^\s=,@;]+=)", line)
    yield line.split(delimiter)


def _spaced(line: str, coordinates: int) -> Iterator[list[str]]:
    if "\t" in line:
        yield re.sub(r"\t (?=\S)", ", ", line).split("\t")
    pieces = re.split(r"\s{2,}|\t", line)
    yield pieces
    words = re.match(rf"(?:\S+(?: {_BRACKETS})?\s+){{{coordinates}}}", line)
    if "@" in line and words:
        yield [*_words(words[0]), *_split_at_signs(re.split(r"\s{2,}|\t", line[words.end() :]))]
    for shortest in (_TABLE_WIDTH - 3, 0):
        yield [heading for piece in pieces for heading in _split_fused(piece, shortest)]
    yield _words(line)


def _words(text: str) -> list[str]:
    return re.findall(rf"\S+(?: {_BRACKETS})?", text)


def _split_at_signs(pieces: list[str]) -> Iterator[str]:
    """Labels only one space apart. A unit and the next expression are both bare words; the last label tells which."""
    units = {name: unit for name, (_, unit) in _parameters(pieces[-1].rpartition(" @ ")[2]).items()}
    for piece in pieces:
        expression, *rest = piece.split(" @ ")
        for text in rest[:-1]:
            pairs = _PAIRS.match(text)
            end = pairs.end() if pairs else len(text.partition(" ")[0])
            unit = units.get(pairs["name"].strip(), "") if pairs else ""
            if unit and text.startswith(f" {unit} ", end):
                end += len(unit) + 1
            yield f"{expression} @ {text[:end]}"
            expression = text[end:]
        yield " @ ".join([expression, *rest[-1:]])


def _split_fused(piece: str, shortest: int) -> Iterator[str]:
    """A table pads its headings to a fixed width, and runs longer ones together with no gap."""
    start = 0
    for end in _HEADING_END.finditer(piece):
        if end.end() - start >= shortest and end.end() < len(piece):
            yield piece[start : end.end()]
            start = end.end()
    yield piece[start:]


def _parameters(text: str) -> dict[str, tuple[str, str]]:
    """Each parameter's value, as written, and its unit."""
    found = {}
    for pair in re.split(r"[,;]\s+", re.sub(r"^\d+:\s*", "", text.strip())):
        name, equals, value = (part.strip() for part in pair.partition("="))
        digits = NUMBER.match(value)
        if digits and value[digits.end() :][:1] in ("", " ", "["):
            found[name] = digits[0], value[digits.end() :].strip(" []")
        elif pair:
            found[name if equals else "solution"] = value if equals else name, ""
    return found


def solutions(
    coordinates: tuple[Column, ...], labels: Sequence[str], columns: Sequence[np.ndarray] | np.ndarray
) -> tuple[PointData, list[str]]:
    """Gather columns of point values into fields and solutions, by their labels. Also gives notes."""
    fields: dict[tuple[str, str], dict[tuple[str, int], int]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    order: dict[tuple[str, int], None] = {}
    labelled = any("@" in label for label in labels)
    for position, label in enumerate(labels):
        expression, _, where = (part.strip() for part in label.partition("@"))
        # Rounding can give two runs one label, so a label's second appearance is another solution.
        solution = where, seen[expression, where]
        seen[expression, where] += 1
        fields.setdefault(name_and_unit(expression), {})[solution] = position
        if where or not labelled:
            order[solution] = None
    notes = []
    if twins := [where for where, repeat in order if repeat]:
        notes.append(
            f"More than one solution has the label {twins[0]!r}; they are kept apart by position. "
            "Labels are rounded: add a run table with the exact values."
            if labelled
            else "Columns with one name were read as separate solutions. A Data export would label them."
        )
    gathered = []
    for (name, unit), positions in fields.items():
        found = [positions.get(solution, positions.get(("", 0))) for solution in order]
        like = columns[next(iter(positions.values()))]
        values = np.stack([np.full(like.shape, np.nan) if at is None else columns[at] for at in found] or [like])
        if None in found:
            notes.append(f"{name} is not given for {found.count(None)} of the {len(found)} solutions.")
        gathered.append(Column(name, real_if_possible(values), unit))
    parameters = _parameter_columns([_parameters(where) for where, _ in order])
    return PointData(coordinates, distinct(gathered), parameters, rounded=bool(parameters)), notes


def _parameter_columns(rows: list[dict[str, tuple[str, str]]]) -> tuple[Column, ...]:
    columns = []
    for heading in dict.fromkeys(name for row in rows for name in row):
        texts, units = zip(*(row.get(heading, ("NaN", "")) for row in rows), strict=True)
        values = [number(text) for text in texts]
        name, unit = name_and_unit(heading)
        if None in values or len(set(units) - {""}) > 1:
            written = [f"{text} {unit}".strip() for text, unit in zip(texts, units, strict=True)]
            columns.append(Column(name, np.array(written, object), role="key"))
        else:
            unit = unit or max(units)
            columns.append(Column(name, np.array(values), unit, "time" if is_time(name, unit) else "input"))
    return tuple(columns)


def is_time(name: str, unit: str) -> bool:
    """Whether a parameter counts the solutions of one run. A `t` or `lambda` in millimetres is a length."""
    return bool(TIMES.fullmatch(name)) and not re.fullmatch(r"[numcµ]?m|in|W/.*", unit)
