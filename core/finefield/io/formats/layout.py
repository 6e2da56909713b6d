"""Finding the table among rows of cells: titles, the header, a row of units, the body and what follows it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from finefield.io.formats.contents import Column, Table
from finefield.io.formats.headings import distinct, looks_like_unit, name_and_unit, numbered
from finefield.io.formats.lines import AGAIN
from finefield.io.formats.values import KEYS, Cells, Complain, as_text, is_missing, is_number

Row = tuple[int, list[str]]  # a line's number and its stripped cells

SAMPLE_ROWS = 200
COMMENT = re.compile(r"(?:#+|%|//|!)(?:\s+|$)|#(?=[A-Za-z_]\w*(?:$|[\s(\[]))")
_SAMPLE_COLUMNS = 30
_NAMELESS = "\0"  # stands for a column past the end of the header, which must turn out to be empty
_SUMMARY = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|mean|average|avg|min(?:imum)?|max(?:imum)?|std|stdev):?")


@dataclass(frozen=True)
class Layout:
    first: int  # the line on which the body starts
    width: int
    header: list[str]  # empty if there is none
    units: list[str]
    notes: tuple[str, ...]


def find_layout(sample: list[Row], complain: Complain, spaced: bool = False) -> Layout | None:
    """From the first rows that are not blank. None if they hold no numbers. `spaced`: cells are split at spaces."""
    rows = [row for row in sample if not is_comment(row[1]) and any(map(is_number, row[1]))]
    if not rows:
        return None
    late = [cells for _, cells in rows[len(rows) // 3 :]]
    width = Counter(map(len, late)).most_common(1)[0][0]
    late = [cells for cells in late if len(cells) == width]
    # Of a wide table, the first columns and a spread of the rest tell enough.
    probes = sorted({*range(min(width, _SAMPLE_COLUMNS)), *range(0, width, width // _SAMPLE_COLUMNS + 1)})
    tallies = {i: Counter(_kind(cells[i]) for cells in late) for i in probes}
    numeric = [i for i, tally in tallies.items() if tally["number"] >= max(tally["text"], 1)]

    def count(cells: list[str], kind: str) -> int:
        return sum(_kind(cells[i]) == kind for i in numeric if i < len(cells))

    def is_body(cells: list[str]) -> bool:
        named = 0 not in numeric and cells[0] and KEYS.fullmatch(cells[0])
        return not (is_comment(cells) or named or count(cells, "text"))

    full = (i for i, (_, cells) in enumerate(sample) if is_body(cells) and 2 * count(cells, "number") > len(numeric))
    start = next(full, sample.index(rows[-1]))
    # The first runs may have failed, or be damaged: neither makes them a title.
    while start and is_body(cells := sample[start - 1][1]):
        if not (count(cells, "number") or _is_failed_run(sample, start - 1)):
            break
        start -= 1
    above = [(line, _uncommented(cells)) for line, cells in sample[:start] if not _is_rule(cells)]
    above = [row for row in above if any(row[1])]
    first = sample[start][0]
    units: list[str] = []
    columns = sum(any(cells[i] for cells in late) for i in probes)
    while above:
        upper, (line, lower) = above[-2][1] if len(above) > 1 else [], above[-1]
        named = _filled(upper) >= max(_filled(lower) - (upper[:1] == [""]), columns - 1, 1)
        # A stray word makes a row of numbers look like a header with coordinates for headings.
        numbers = count(lower, "number")
        stray = any(re.search(r"\d[.,]\d", cell) and not is_number(cell) for cell in lower[:_SAMPLE_COLUMNS])
        numerical = 2 * numbers >= len(numeric) or (stray and len(numeric) == 1 and " (" not in lower[0])
        if named and not units and _are_units(upper, lower):
            units = [re.sub(r"^\[(.*)\]$|^\((.*)\)$|(?i:^units?:?$)", r"\1\2", cell).strip() for cell in lower]
            if spaced and len(units) != width:
                raise complain(f"there are {len(units)} units for {width} columns. Write - for no unit.", line)
        elif numerical and not units and len(lower) == width and (named or (stray and numbers > 1)):
            first = line
        else:
            break
        above.pop()
    header = _header(above, width, complain, spaced, keyed=0 not in numeric, lone=columns == 1)
    notes = [f"Text above the table was skipped, from line {above[0][0]}."] if len(above) > bool(header) else []
    cells = sample[start][1]
    if not header and start + 1 < len(sample) and _counts_columns(cells):
        first, header = sample[start + 1][0], cells
        notes.append(f"Line {sample[start][0]} only numbers the columns, so it was read as the header.")
    return Layout(first, max(width, len(header)), header, units, tuple(notes))


def _header(above: list[Row], width: int, complain: Complain, spaced: bool, keyed: bool, lone: bool) -> list[str]:
    """The row above the body that names its columns: the nearest, or one with a remark or two below it."""
    for _, cells in reversed(above[-3:]):
        if len(cells) >= width and not any(cells[width:]) and (_filled(cells) > 1 or lone or not cells[0]):
            return cells[:width]
        if keyed and len(cells) == width - 1 > 1:
            return ["", *cells]  # R gives row names no heading
    if not above or spaced or _filled(above[-1][1]) < 2:
        return []
    line, cells = above[-1]
    if len(cells) > width:
        raise complain(f"the header has {len(cells)} names but the rows have {width} values. Make them match.", line)
    return [*cells, *[_NAMELESS] * (width - len(cells))]


def read_body(rows: Iterable[Row], layout: Layout, complain: Complain, semicolons: bool) -> tuple[Table, list[str]]:
    """The table from all the rows, cell by cell, and notes."""
    notes = list(layout.notes)
    body = _body(rows, layout, complain, notes)
    blocks, lines = [], []
    while batch := list(itertools.islice(body, max(1, 100_000 // layout.width))):
        blocks.append(np.array([cells for _, cells in batch], np.dtypes.StringDType()))
        lines.append(np.array([line for line, _ in batch]))
    if not blocks:
        raise complain("there are no rows of numbers. Check that this is the right file.", layout.first)
    text = np.concatenate(blocks)
    blocks.clear()
    cells = Cells(text, np.concatenate(lines), complain, semicolons)
    used = (text != "").any(axis=0)
    if not layout.header:  # a gap within a bare matrix is a missing point, not a margin
        used[used.argmax() : len(used) - used[::-1].argmax()] = True
        if len(used) > _SAMPLE_COLUMNS:  # too wide to have been laid out by hand: at most a trailing separator
            used[:-1], used[-1] = True, used[-1] or not used[-2]
    columns = [cells.column(i, name, unit) for i, (name, unit) in enumerate(names_of(layout))]
    return table_of(columns, layout, complain, used), notes


def names_of(layout: Layout) -> list[tuple[str, str]]:
    """Each column's name and unit."""
    names = []
    for heading, unit, default in itertools.zip_longest(layout.header, layout.units, numbered(layout.width)):
        name, stated = name_and_unit(" ".join(as_text((heading or "").strip(_NAMELESS)).split()))
        if default:
            names.append((name or default, next((text for text in (stated, unit) if text and text != "-"), "")))
    return names


def table_of(columns: list[Column], layout: Layout, complain: Complain, used: np.ndarray | None = None) -> Table:
    """Less empty margins, and with the row numbers that pandas writes marked as such."""
    kept: list[Column] = []
    for i, column in enumerate(columns):
        heading = layout.header[i] if layout.header else ""
        if used is not None and not used[i] and heading in ("", _NAMELESS):
            continue
        if heading == _NAMELESS:
            message = f"the rows have {layout.width} values but the header has {i} names. Give each column a name."
            raise complain(f"{message} If numbers have decimal commas, separate columns with semicolons.", layout.first)
        if layout.header and not kept and heading in ("", "Unnamed: 0"):
            whole = column.numeric and len(set(column.values)) == len(column.values) and not np.any(column.values % 1)
            column = replace(column, role="ignored" if whole else "" if column.numeric else "key")
        kept.append(column)
    if layout.header and not _counts_columns(layout.header):
        return Table(distinct(kept))
    kept = [column for column in kept if column.role != "ignored"]
    return Table(tuple(replace(c, name=name) for c, name in zip(kept, numbered(len(kept)), strict=True)), headed=False)


def _body(rows: Iterable[Row], layout: Layout, complain: Complain, notes: list[str]) -> Iterator[Row]:
    """Rows of the table's width. Remarks and totals may follow the table, but not interrupt it."""
    held: list[Row] = []
    keyed = None
    for line, cells in rows:
        if line < layout.first or is_comment(cells) or _is_rule(cells) or cells == layout.header:
            continue
        lead = next(at for at, cell in enumerate(cells) if cell)
        keyed = _kind(cells[lead]) == "text" if keyed is None else keyed
        remark = _filled(cells) == 1 < layout.width and _kind(cells[lead]) == "text"
        if _SUMMARY.fullmatch(cells[lead]) or (remark and (not keyed or len(cells) == 1 or " " in cells[lead])):
            held.append((line, cells))
            continue
        for at, row in (*held, (line, cells)):
            if (len(row) < layout.width and layout.header[len(row) :] != [_NAMELESS]) or any(row[layout.width :]):
                raise complain(f"there are {len(row)} values where other rows have {layout.width}. {AGAIN}", at)
            yield at, [*row, ""][: layout.width]
        held.clear()
    if held:
        notes.append(f"From line {held[0][0]} ({max(held[0][1], key=len)[:40]!r}) on, rows are not part of the table.")


def is_comment(cells: list[str]) -> bool:
    return bool(COMMENT.match(cells[0]))


def _uncommented(cells: list[str]) -> list[str]:
    """A lone "#" or "%" is a heading or a unit."""
    mark = COMMENT.match(cells[0])
    return [cells[0][mark.end() :], *cells[1:]] if mark and (mark[0] != cells[0] or len(cells) == 1) else cells


def _kind(cell: str) -> str:
    return "missing" if is_missing(cell) and cell.lower() != "nan" else "number" if is_number(cell) else "text"


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _is_rule(cells: list[str]) -> bool:
    return not cells[0].strip("-=:+_") and bool(re.fullmatch(r"[-=:+_]*[-=_]{3}[-=:+_]*", max(cells, key=len)))


def _is_failed_run(sample: list[Row], at: int) -> bool:
    """Whether a row without numbers is a run with at most a name, just under a header."""
    cells = sample[at][1]
    empty = all(map(is_missing, cells[1:])) and len(cells) == len(sample[at + 1][1]) and not _is_rule(cells)
    headed = any(_filled(row) > max(len(cells) - 2, 1) for _, row in sample[:at])
    return empty and set(cells) - {"", "-"} != set() and (headed or is_missing(cells[0]))


def _are_units(names: list[str], cells: list[str]) -> bool:
    words = [cell for cell in cells if cell not in ("", "1")]
    # "T" or "m" alone under a title is a name.
    title = r"[:=]| .* .* " if len(words) > 1 or "".join(words).startswith(("[", "(")) else r"[:= ]"
    titled = _filled(names) <= 2 and any(re.search(title, name) for name in names)
    known = sum(map(looks_like_unit, words))
    return 2 * known > len(words) - (len(words) > 2) and not titled and not any(map(is_number, words))


def _counts_columns(cells: list[str]) -> bool:
    """0, 1, 2, as pandas heads a bare matrix, perhaps after the empty heading of its index."""
    numbers = cells[1:] if cells[0] == "" else cells
    return (len(cells) > 2 or numbers != cells) and bool(numbers) and numbers == [str(i) for i in range(len(numbers))]
