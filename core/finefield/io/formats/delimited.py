"""CSV and other text tables, with any separator, with or without a header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from finefield import limits
from finefield.io.formats.body import Piece, is_data, read_body
from finefield.io.formats.contents import Table
from finefield.io.formats.layout import COMMENT, SAMPLE_ROWS, Row, TextLayout, find_layout
from finefield.io.formats.lines import AGAIN, Lines, lines_of
from finefield.io.formats.prose import is_prose
from finefield.io.formats.source import Source
from finefield.io.formats.values import is_number, matching

_DELIMITERS = ("\t", ";", ",", "|", None)
_ONE_COLUMN = "\x1f"
_SAMPLE_CHARACTERS = 2**20
_PIECE = 2**22  # characters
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
    _check_spaces(source, [row for row in sample if row[0] >= layout.first])
    with lines_of(source) as lines:
        table, notes = read_rows(lines, layout, delimiter, [row for row in sample if row[0] < layout.first])
        lines.check_ending(typed=True)
    text = "\n".join(line[:200] for _, line in head)
    if is_prose(source.name, text, table, delimiter is None, sum(at < layout.first for at, _ in head)):
        raise source.error(
            "this looks like a log or a list of settings, not a table. "
            "If it holds results, save them as CSV with a header row.",
            layout.first,
        )
    return table, notes


def _check_spaces(source: Source, rows: list[Row]) -> None:
    """A spreadsheet keeps each line of a spaced table as one cell, and "1 341.5" would then pass for 1341.5."""
    numbers = [[cell for cell in cells if is_number(cell)] for _, cells in rows]
    if numbers and all(len(own) == 1 and re.fullmatch(r"[-+]?\d+( \d+)+(\.\d*)?", own[0]) for own in numbers[:20]):
        message = f"{numbers[0][0]!r} could be one number or several. Give the file as the program wrote it."
        raise source.error(f"{message} Or save numbers without separators.", rows[0][0])


def read_rows(
    lines: Lines, layout: TextLayout, delimiter: str | None, above: Sequence[Row] = (), blanks: str = ""
) -> tuple[Table, list[str]]:
    """The table of an unread file whose layout is known, and notes. `blanks` are characters that count as spaces."""

    def pieces() -> Iterator[Piece]:
        yield Piece(list(above))
        # Each piece has an array for each column, so a wide table needs long pieces.
        for first, text in lines.pieces(layout.first, min(max(_PIECE, 2000 * layout.width), 32 * _PIECE)):
            for character in blanks:
                text = text.replace(character, " ")
            yield _parse(lines.source, first, text, layout, delimiter)

    return read_body(pieces(), layout, lines.source.error, delimiter == ";")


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
    if best is None and score("\t") and _is_tabbed([line for _, line in body]):
        return "\t"
    if best == "," and score(";") and sum((";" in line) - ("," in line) for _, line in head) > 0:
        return ";"  # and the commas are decimal marks
    if best is None and all(is_number(line.strip()) and not is_number(line.split()[-1]) for _, line in body):
        return _ONE_COLUMN  # numbers with their unit
    if best == "," and all(re.fullmatch(r"-?\d+(,\d+([eE][-+]?\d+)?)?", line.strip()) for _, line in body):
        # Two columns of whole numbers, or one with decimal commas.
        names = [line for _, line in head if not re.fullmatch(r"[-+\d,eE\s]*", line)]
        lone = bool(names) and len(split_row(names[-1], ",")) == 1
        rival = lone and any(re.fullmatch(r"[^,]+,[^\W\d][^,]*", line) for line in names[-3:])
        if (lone and not rival) or any(re.search(r",0\d", line) for _, line in body):
            return _ONE_COLUMN
        if rival or (not names and all(re.search(r",\d{4}|^[^,]*$", line) for _, line in body)):
            message = f"{body[0][1]!r} could be two numbers, or one with a decimal comma."
            raise source.error(f"{message} Put one header row just above the numbers.", body[0][0])
    return best


def _is_tabbed(lines: list[str]) -> bool:
    """Whether tabs alone keep the cells apart. Split at spaces too, "Design 1" would give one more number."""
    cells = (cell.split() for line in lines for cell in line.split("\t"))
    crowded = any(words[1:] and all(map(is_number, words)) for words in cells)
    return len({line.count("\t") for line in lines}) == 1 and not crowded


def _rows(
    source: Source, lines: Iterator[tuple[int, str]], delimiter: str | None, begun: bool = False
) -> Iterator[Row]:
    """The rows that are not blank. `begun`: the lines are past the header."""
    for number, line in lines:
        if line == '""' and begun:  # how a gap in a single column is written
            cells = ["nan"]
        elif delimiter is None:
            cells = _words(line)
        elif '"' in line and not (COMMENT.match(line) and line.count('"') % 2):
            # A quoted cell may hold line breaks.
            rest = itertools.chain([f"{line}\n"], (f"{more}\n" for _, more in lines), _unclosed())
            try:
                cells = [cell.strip() for cell in next(csv.reader(rest, delimiter=delimiter, skipinitialspace=True))]
            except csv.Error as error:
                raise source.error(f"a quotation mark is never closed. {AGAIN}", number) from error
            if any(cell.count("\n") > ('"' not in cell) and cell.count(delimiter) > 1 for cell in cells):
                raise source.error(f"a quotation mark is not closed on this row. {AGAIN}", number)
        else:
            cells = [cell.strip() for cell in line.split(delimiter)]
        if any(cells) and cells != ["\x1a"]:
            begun = begun or any(map(is_number, cells))
            yield number, cells


def _unclosed() -> Iterator[str]:
    """At the end of a file, the csv module would close a quotation itself."""
    yield from ()
    raise csv.Error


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


def _parse(source: Source, first: int, text: str, layout: TextLayout, delimiter: str | None) -> Piece:
    """Whole lines of the body. Arrow splits them, and only those that are not plainly data are looked at singly."""
    parsed = _spaced(text, layout.width) if delimiter is None else _delimited(text, layout.width, delimiter)
    if parsed is None:
        return Piece(list(_rows(source, enumerate(text.split("\n"), first), delimiter, begun=True)))
    full, columns = parsed
    plain = is_data(columns, layout)
    if not plain.all():
        columns = [column.filter(plain) for column in columns]
    full[full] = plain
    lines = [] if full.all() else text.split("\n")
    others = ((first + at, lines[at]) for at in np.flatnonzero(~full).tolist())
    rows = [row for other in others for row in _rows(source, iter([other]), delimiter, begun=True)]
    return Piece(rows, first + np.flatnonzero(full), columns)


def _delimited(text: str, width: int, delimiter: str) -> tuple[np.ndarray, list[pa.Array]] | None:
    """Which lines have `width` cells, and their columns. None if a quotation follows a space or spans lines."""
    if '"' in text and (f'{delimiter} "' in text or '\n "' in text):
        return None
    names, ragged = [str(i) for i in range(width)], []

    def skip(row: Any) -> str:
        ragged.append(row.number - 1)
        return "skip"

    data = text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=skip),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    full = np.ones(len(table) + len(ragged), bool)
    if '"' in text and len(full) != text.count("\n") + (text[-1] != "\n"):
        return None
    full[ragged] = False
    return full, [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def _spaced(text: str, width: int) -> tuple[np.ndarray, list[pa.Array]]:
    """Which lines have `width` plain words, and their columns."""
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten())
    words = pc.ascii_split_whitespace(lines)
    full = words.value_lengths().to_numpy() == width
    if any(mark in text for mark in '"(['):
        full &= ~matching(lines, r'["(\[]')
    starts, cells = words.offsets.to_numpy()[:-1][full], words.flatten()
    return full, [cells.take(starts + i) for i in range(width)]
