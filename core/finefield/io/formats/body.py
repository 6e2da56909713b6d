"""The rows of a table as named columns, without the totals and remarks that follow them."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from finefield.io.formats.contents import Column, Table
from finefield.io.formats.headings import distinct, name_and_unit, numbered
from finefield.io.formats.layout import (
    NAMELESS,
    SAMPLE_COLUMNS,
    Row,
    TextLayout,
    counts_columns,
    filled,
    is_comment,
    kind_of,
)
from finefield.io.formats.sections import Sections
from finefield.io.formats.values import (
    PLAIN,
    Complain,
    TextColumns,
    as_text,
    is_number,
    matching,
    plain_numbers,
    text_columns,
)

_SUMMARY = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|mean|average|avg|min(?:imum)?|max(?:imum)?|std|stdev):?")
_MEND = "Give every row a value or an empty cell for each column. From a log or listing, export the table as CSV."


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive lines of a table: those that are plainly data as columns of text, and the others as rows."""

    others: list[Row]
    lines: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    columns: list[pa.Array] = field(default_factory=list)


def is_data(columns: list[pa.Array], layout: TextLayout) -> np.ndarray:
    """Which rows have a number in its place, and so far are no comment, total or repeated header."""
    cells = columns[layout.numeric]
    if cells.null_count or plain_numbers(cells) is None:
        plain = matching(cells, rf"^\s*{PLAIN}\s*$")
    else:
        plain = np.ones(len(cells), bool)
    if layout.header and is_number(heading := layout.header[layout.numeric]):
        plain &= ~matching(cells, rf"^\s*{re.escape(heading)}\s*$")
    for labels in (column.dictionary_encode(null_encoding="encode") for column in columns[: layout.numeric]):
        plain &= ~matching(labels.dictionary, rf"(?i)^\s*(?:[#%/!]|{_SUMMARY.pattern}\s*$)")[labels.indices.to_numpy()]
    return plain


def read_body(
    pieces: Iterable[Piece], layout: TextLayout, complain: Complain, semicolons: bool
) -> tuple[Table, list[str]]:
    """The table from all its lines, and notes."""
    notes = list(layout.notes)
    sections = Sections(layout, complain)
    blocks: list[Piece] = []
    known: set[int] = set()

    def doubtful() -> Iterator[Row]:
        """The rows that may not be data, each stretch of them with the row of data that ends it."""
        for piece in pieces:
            after = np.unique(np.searchsorted(piece.lines, [0, *(line for line, _ in piece.others)]))
            after = after[after < len(piece.lines)]
            cells = zip(*(column.take(after).to_pylist() for column in piece.columns), strict=True)
            ends = [
                (int(piece.lines[i]), [(c or "").strip() for c in row]) for i, row in zip(after, cells, strict=True)
            ]
            known.update(line for line, _ in ends)
            blocks.extend([replace(piece, others=[])] * bool(ends))
            yield from sorted([*piece.others, *ends])

    kept = (row for row in _body(doubtful(), sections, layout, complain, notes) if row[0] not in known)
    while batch := list(itertools.islice(kept, 1 + 10**6 // layout.width)):
        lines, rows = zip(*batch, strict=True)
        blocks.append(Piece([], np.array(lines), text_columns(rows)))
    if not blocks:
        raise complain("there are no rows of numbers. Check that this is the right file.", layout.first)
    text = [pa.chunked_array(chunks) for chunks in zip(*(block.columns for block in blocks), strict=True)]
    cells = TextColumns(text, np.concatenate([block.lines for block in blocks]), complain, semicolons)
    columns = [cells.column(i, name, unit) for i, (name, unit) in enumerate(_names(layout))]
    used = np.array([not cells.is_blank(i) for i in range(layout.width)])
    if not layout.header:  # a gap within a bare matrix is a missing point, not a margin
        used[used.argmax() : len(used) - used[::-1].argmax()] = True
        if len(used) > SAMPLE_COLUMNS:  # too wide to have been laid out by hand: at most a trailing separator
            used[:-1], used[-1] = True, used[-1] or not used[-2]
    table = _table(columns, layout, complain, used)
    titles, seams = sections.titles(cells.lines), sections.seams(cells.lines)
    if seams and not titles:
        notes.append("The header is repeated further down. The rows under each were read as one table.")
    return replace(table, columns=(*table.columns, *titles * table.headed), seams=seams), notes


def _names(layout: TextLayout) -> list[tuple[str, str]]:
    """Each column's name and unit."""
    names = []
    parts = itertools.zip_longest(layout.groups, layout.header, layout.units, numbered(layout.width), fillvalue="")
    for group, heading, unit, default in parts:
        name, stated = name_and_unit(" ".join([*as_text(group).split(), *as_text(heading.strip(NAMELESS)).split()]))
        if default:
            names.append((name or default, next((text for text in (stated, unit) if text and text != "-"), "")))
    return names


def _table(columns: list[Column], layout: TextLayout, complain: Complain, used: np.ndarray) -> Table:
    """Less empty margins, and with the row numbers that pandas writes marked as such."""
    kept: list[Column] = []
    for i, column in enumerate(columns):
        heading = layout.header[i] if layout.header else ""
        if not used[i] and heading in ("", NAMELESS):
            continue
        if heading == NAMELESS:
            message = f"the rows have {layout.width} values but the header has {i} names. Give each column a name."
            raise complain(f"{message} If numbers have decimal commas, separate columns with semicolons.", layout.first)
        if layout.header and not kept and heading in ("", "Unnamed: 0"):
            unique = column.numeric and len(set(column.values)) == len(column.values)
            whole = unique and np.array_equal(column.values, column.values.round())
            column = replace(column, role="ignored" if whole else "" if column.numeric else "key")
        elif (
            layout.header and heading in ("", "Unnamed: 0") and np.array_equal(column.values, range(len(column.values)))
        ):
            column = replace(column, role="ignored")
        kept.append(column)
    if layout.header and not counts_columns(layout.header):
        return Table(distinct(kept))
    kept = [column for column in kept if column.role != "ignored"]
    return Table(tuple(replace(c, name=name) for c, name in zip(kept, numbered(len(kept)), strict=True)), headed=False)


def _body(
    rows: Iterable[Row], sections: Sections, layout: TextLayout, complain: Complain, notes: list[str]
) -> Iterator[Row]:
    """Rows of the table's width. Remarks and totals may follow the table, but not interrupt it."""
    held: list[Row] = []
    keyed = None
    totals = True  # until a run called "min" shows that such words are names here
    for line, cells in sections.rows(rows):
        if line < layout.first or is_comment(cells):
            continue
        if held and held[-1][0] < sections.start <= line:
            notes.append(_left_out(held[0]))
            held.clear()
        lead = next(at for at, cell in enumerate(cells) if cell)
        keyed = kind_of(cells[lead]) == "text" if keyed is None else keyed
        remark = filled(cells) == 1 < layout.width and kind_of(cells[lead]) == "text"
        if (totals and _SUMMARY.fullmatch(cells[lead])) or (
            remark and (not keyed or len(cells) == 1 or " " in cells[lead])
        ):
            held.append((line, cells))
            continue
        for at, row in (*held, (line, cells)):
            if len(row) < layout.width - layout.spare or any(row[layout.width :]):
                raise complain(f"there are {len(row)} values where other rows have {layout.width}. {_MEND}", at)
            yield at, (row + [""] * layout.spare)[: layout.width]
        totals = totals and not held
        held.clear()
    if held:
        notes.append(_left_out(held[0]))


def _left_out(row: Row) -> str:
    return f"From line {row[0]} ({max(row[1], key=len)[:40]!r}) on, rows are not part of the table."
