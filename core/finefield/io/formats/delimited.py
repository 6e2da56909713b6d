"""CSV and other text tables, with any separator, with or without a header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from finefield import limits
from finefield.io.formats.body import names_of, read_body, table_of
from finefield.io.formats.contents import Column, Table
from finefield.io.formats.layout import COMMENT, SAMPLE_ROWS, Layout, Row, find_layout
from finefield.io.formats.lines import AGAIN, extended, lines_of, quick_numbers, real_if_possible
from finefield.io.formats.source import Source
from finefield.io.formats.values import is_number

_DELIMITERS = ("\t", ";", ",", "|", None)
_ONE_COLUMN = "\x1f"
_SAMPLE_CHARACTERS = 2**20
_WORD = re.compile(r'"([^"]*)"|(\S+(?: +[(\[]\S*[)\]])?)')


def read_table(source: Source) -> tuple[Table, list[str]]:
    """The file's table, and notes on what was skipped."""
    head = _head(source)
    delimiter = _delimiter(source, head)
    sample = list(_rows(source, iter(head), delimiter))
    if delimiter is None:
        sample = _respaced(sample, dict(head))
    layout = find_layout(sample, source.error, spaced=delimiter is None)
    if layout is None:
        raise source.error("it holds no table of numbers. Check that this is the right file.")
    table = _all_numbers(source, layout, delimiter)
    if table is not None:
        named = zip(names_of(layout), table.T, strict=True)
        columns = [Column(name, real_if_possible(values), unit) for (name, unit), values in named]
        return table_of(columns, layout, source.error), list(layout.notes)
    return read_body(_rows(source, _numbered(source), delimiter), layout, source.error, delimiter == ";")


def split_row(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _numbered(source: Source) -> Iterator[tuple[int, str]]:
    with lines_of(source) as lines:
        for first, chunk in lines.chunks():
            yield from enumerate(chunk, start=first)


def _head(source: Source) -> list[tuple[int, str]]:
    head, size = [], 0
    for number, line in _numbered(source):
        if line.strip(" \t,;"):
            # A row may be a run's whole field, after its key and inputs.
            source.check_points(max(map(line.count, ",;\t")) - limits.MAX_INPUTS, number)
            head.append((number, line))
            size += len(line)
            if len(head) == SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(head) > 5):
                break
    return head


def _delimiter(source: Source, head: list[tuple[int, str]]) -> str | None:
    """The separator that makes the most of the cells numbers; None for spaces."""
    body = [
        (at, line.lstrip(",;")[:2000] if len(line) > 2000 else line)
        for at, line in head
        if re.search(r"\d", line) and not COMMENT.match(line.lstrip())
    ]
    body = body[len(body) // 3 :][-30:]

    def score(delimiter: str | None) -> float:
        rows = [line.split() if delimiter is None else split_row(line, delimiter) for _, line in body]
        shares = [sum(map(is_number, row)) / max(len(row) - row.count(""), 1) for row in rows if len(row) > 1]
        return sum(shares) if 2 * len(shares) >= len(rows) else 0

    best = max(_DELIMITERS, key=score)
    if not score(best):
        return _ONE_COLUMN
    if best is None and all(is_number(line.strip()) and not is_number(line.split()[-1]) for _, line in body):
        return _ONE_COLUMN  # numbers with their unit
    if best == "," and all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line.strip()) for _, line in body):
        # Two columns of whole numbers, or one with decimal commas.
        names = [line for _, line in head if not re.fullmatch(r"[-+\d,eE\s]*", line)]
        if (names and len(split_row(names[-1], ",")) == 1) or any(re.search(r",0\d", line) for _, line in body):
            return _ONE_COLUMN
        if not names and all(re.search(r",\d{4}|^[^,]*$", line) for _, line in body):
            message = f"{body[0][1]!r} could be two numbers, or one with a decimal comma. Add a header row."
            raise source.error(message, body[0][0])
    return best


def _rows(source: Source, lines: Iterator[tuple[int, str]], delimiter: str | None) -> Iterator[Row]:
    """The rows that are not blank."""
    begun = False
    for number, line in lines:
        if line == '""' and begun:  # how a gap in a single column is written
            cells = ["nan"]
        elif delimiter is None:
            cells = _words(line)
        elif '"' in line and not (COMMENT.match(line) and line.count('"') % 2):
            # A quoted cell may hold line breaks.
            rest = (f"{more}\n" for _, more in lines)
            try:
                reader = csv.reader(itertools.chain([f"{line}\n"], rest), delimiter=delimiter, skipinitialspace=True)
                cells = [cell.strip() for cell in next(reader)]
            except csv.Error as error:
                raise source.error(f"a quotation mark is never closed. {AGAIN}", number) from error
            if any(cell.count("\n") > 1 and cell.count(delimiter) > 1 for cell in cells):
                raise source.error(f"a quotation mark is not closed on this row. {AGAIN}", number)
        else:
            cells = [cell.strip() for cell in line.split(delimiter)]
        if any(cells) and cells != ["\x1a"]:
            begun = begun or any(map(is_number, cells))
            yield number, cells


def _words(line: str) -> list[str]:
    """Cells apart by spaces. A unit stays with its name, and a comment mark with the first word."""
    line = line.strip()
    mark = COMMENT.match(line)
    text = line[mark.end() :] if mark else line
    if text.startswith('("') and text.endswith('")'):  # Fluent's report files
        text = text[1:-1]
    bracketed = text.startswith(("(", "["))
    words = text.split() if bracketed or not re.search(r'["(\[]', text) else [a or b for a, b in _WORD.findall(text)]
    return [f"# {''.join(words[:1])}", *words[1:]] if mark else words


def _respaced(sample: list[Row], lines: dict[int, str]) -> list[Row]:
    """Names may hold spaces where wider gaps, or commas, keep them apart."""
    if not sample:
        return sample
    width = Counter(len(cells) for _, cells in sample[len(sample) // 3 :]).most_common(1)[0][0]
    rows = []
    for number, cells in sample:
        if not any(map(is_number, cells[:width])):
            text = COMMENT.sub("", lines[number].strip(), count=1)
            ways = (re.split(gap, text) for gap in (r"\s*[,;]\s*", r"\s{2,}|\t"))
            cells = next((way for way in ways if len(way) == width), cells)
        rows.append((number, cells))
    return rows


def _all_numbers(source: Source, layout: Layout, delimiter: str | None) -> np.ndarray | None:
    """The body at full speed and in its own size of memory, if it is nothing but plain numbers."""
    table = np.empty((0, layout.width))
    with lines_of(source) as lines:
        for first, chunk in lines.chunks():
            if chunk := [line for line in chunk[max(layout.first - first, 0) :] if line.strip()]:
                rows = quick_numbers(chunk, None if delimiter == _ONE_COLUMN else delimiter)
                if rows is None or rows.shape[1] != layout.width:
                    return None
                table = extended(table, rows)
    return table if len(table) else None
