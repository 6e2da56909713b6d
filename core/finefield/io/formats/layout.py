"""Finding the table among rows of cells: titles, the header, a row of units and where the body starts."""

import itertools
import re
import statistics
from collections import Counter
from dataclasses import dataclass

from finefield.io.formats.headings import looks_like_unit
from finefield.io.formats.values import KEYS, Complain, is_missing, is_number

Row = tuple[int, list[str]]  # a line's number and its stripped cells

SAMPLE_ROWS = 200
COMMENT = re.compile(r"(?:#+|%|//|!)(?:\s+|$)|#(?=[A-Za-z_]\w*(?:$|[\s(\[]))")
SAMPLE_COLUMNS = 30
NAMELESS = "\0"  # stands for a column past the end of the header, which must turn out to be empty


@dataclass(frozen=True)
class TextLayout:
    first: int  # the line on which the body starts
    width: int
    header: list[str]  # empty if there is none
    units: list[str]
    notes: tuple[str, ...]
    numeric: int  # the first column of numbers
    spare: int = 0  # how many of the last columns are mere separators, which a row may lack
    groups: tuple[str, ...] = ()  # for each column, what the row above the header adds to a name that repeats


def find_layout(sample: list[Row], complain: Complain, spaced: bool = False) -> TextLayout | None:
    """From the first rows that are not blank. None if they hold no numbers. `spaced`: cells are split at spaces."""
    rows = [row for row in sample if not is_comment(row[1]) and any(map(is_number, row[1]))]
    if not rows:
        return None
    rows = _without_preamble(sample, rows)
    late = [cells for _, cells in rows[len(rows) // 3 :]]
    width = max(statistics.multimode(map(len, late)))
    late = [cells for cells in late if len(cells) == width]
    # Of a wide table, the first columns and a spread of the rest tell enough.
    probes = sorted({*range(min(width, SAMPLE_COLUMNS)), *range(0, width, width // SAMPLE_COLUMNS + 1)})
    tallies = {i: Counter(kind_of(cells[i]) for cells in late) for i in probes}
    numeric = [i for i, tally in tallies.items() if tally["number"] >= max(tally["text"], 1)]

    def is_body(cells: list[str]) -> bool:
        named = 0 not in numeric and cells[0] and KEYS.fullmatch(cells[0])
        return not (is_comment(cells) or named or _count(cells, numeric, "text"))

    full = (
        i
        for i, (_, cells) in enumerate(sample)
        if is_body(cells) and 2 * _count(cells, numeric, "number") > len(numeric)
    )
    start = next(full, sample.index(rows[-1]))
    # The first runs may have failed, or be damaged: neither makes them a title.
    while start and is_body(cells := sample[start - 1][1]):
        if not (_count(cells, numeric, "number") or _is_failed_run(sample, start - 1)):
            break
        start -= 1
    above = [(line, uncommented(cells)) for line, cells in sample[:start] if not is_rule(cells)]
    above = [row for row in above if any(row[1])]
    columns = sum(any(cells[i] for cells in late) for i in probes)
    damaged, units = _under_header(above, numeric, columns, complain, None if spaced else width)
    if spaced and units and len(units) != width:
        raise complain(f"there are {len(units)} units for {width} columns. Write - for no unit.", sample[start - 1][0])
    first = damaged or sample[start][0]
    first = _broken_start(above, first, width) or first
    counted = spaced and len(late) > 1 and [row[0] for row in late[1:]] == [_successor(row[0]) for row in late[:-1]]
    header = _header(above, width, complain, spaced, keyed=counted or 0 not in numeric, lone=columns == 1)
    groups = _groups([row for row in above if filled(row[1]) > 1 and (not spaced or len(row[1]) == width)], header)
    notes = []
    if len(above) > bool(header) + bool(groups):
        line = next((line for line, cells in above if cells[:width] != header), above[0][0])
        notes.append(f"Text above the table was skipped, from line {line}.")
    cells = sample[start][1]
    whole = all(re.fullmatch(r"-?\d+", cell) for cell in late[-1])
    if not header and counts_columns(cells) and start + 1 < len(sample) and not (whole and cells[0]):
        first, header = sample[start + 1][0], cells
        notes.append(f"Line {sample[start][0]} only numbers the columns, so it was read as the header.")
    seen = [header, *(cells for line, cells in sample if line >= first and len(cells) == width)]
    used = (i for i in reversed(range(width)) if any(cells[i].strip(NAMELESS) for cells in seen if cells))
    spare = width - 1 - next(used, 0)
    return TextLayout(
        first, max(width, len(header)), header, units, tuple(notes), min(numeric, default=0), spare, groups
    )


def _groups(above: list[Row], header: list[str]) -> tuple[str, ...]:
    """The upper row of a header of two, where it tells like names apart. A merged cell fills only its first column."""
    counts = Counter(filter(None, header))
    for (_, upper), (_, lower) in itertools.pairwise(above[-4:]):
        if lower[: len(header)] == header and len(upper) <= len(lower):
            spread = [""]
            for cell in upper + [""] * len(header):
                spread.append(cell or spread[-1])
            groups = tuple(group if counts[name] > 1 else "" for group, name in zip(spread[1:], header, strict=False))
            if len({pair for pair in zip(groups, header, strict=True) if pair[1]}) > len(counts):
                return groups
    return ()


def _without_preamble(sample: list[Row], rows: list[Row]) -> list[Row]:
    """Of `rows`, which hold numbers, those under a plain header. A solver's settings can outnumber its results."""
    unruled = [row for row in sample if not is_rule(row[1])]
    for (_, names), (line, cells) in itertools.pairwise(unruled):
        fits = len(names) == len(cells) == len(rows[-1][1]) and filled(names) == len(names) > 1
        if fits and all(kind_of(name) == "text" for name in names) and all(map(is_number, cells)):
            return [row for row in rows if row[0] >= line] or rows
    return rows


def _broken_start(above: list[Row], first: int, width: int) -> int | None:
    """Take from the end of `above` a first row that has too few or too many values, and give its line.

    Were it skipped as a title, a run would be lost without a word.
    """
    for count in (1, 2, 3):  # a stray line break makes two rows of one
        rows = above[-count:]
        cells = [cell for _, own in rows for cell in own if cell]
        numbers = sum(bool(re.fullmatch(r"[\d\W]*\d[\d\WeE]*", cell)) for cell in cells)
        if len(rows) < count or rows[0][0] != first - count or any(len(own) == width for _, own in rows):
            break
        names = above[-count - 1] if len(above) > count else (0, [])
        headed = names[0] == first - count - 1 and filled(names[1]) == width and not any(map(is_number, names[1]))
        if abs(len(cells) - width) <= 1 and (2 * numbers >= len(cells) if headed else numbers == len(cells) > 2):
            del above[-count:]
            return rows[0][0]
    return None


def _under_header(
    above: list[Row], numeric: list[int], columns: int, complain: Complain, width: int | None
) -> tuple[int | None, list[str]]:
    """Take from the end of `above` what lies under the header: the first line of damaged rows, and a row of units.

    `columns` counts those in use. `width` is None where cells are split at spaces, as titles then are too.
    """
    damaged = None
    while above:
        (before, upper), (line, lower) = above[-2] if len(above) > 1 else (0, []), above[-1]
        named = filled(upper) >= max(filled(lower) - (upper[:1] == [""]), columns - 1, 1)
        if named and _are_units(upper, lower):
            above.pop()
            return damaged, [re.sub(r"^\[(.*)\]$|^\((.*)\)$|(?i:^units?:?$)", r"\1\2", cell).strip() for cell in lower]
        # A stray word makes a row of numbers look like a header with coordinates for headings.
        numbers = _count(lower, numeric, "number")
        words = [cell for cell in lower[:SAMPLE_COLUMNS] if kind_of(cell) == "text"]
        stray = bool(words) and all(re.search(r"\d[.,]\d|^[\W\d]*\d[\W\d]*$", word) for word in words)
        numerical = 2 * numbers >= len(numeric) or (stray and len(numeric) == 1 and " (" not in lower[0])
        if not (numerical and len(lower) == (width or len(upper)) and (named or (stray and numbers > 1))):
            rival = len(upper) == len(lower) == width and len(set(upper) - {""}) >= max(filled(lower), columns, 3)
            if before == line - 1 and rival and filled(lower) > 1:
                message = "this row or the one above could be the header. Put units in [brackets], or delete one."
                raise complain(message, line)
            break
        damaged = above.pop()[0]
    return damaged, []


def _count(cells: list[str], columns: list[int], kind: str) -> int:
    return sum(kind_of(cells[i]) == kind for i in columns if i < len(cells))


def _header(above: list[Row], width: int, complain: Complain, spaced: bool, keyed: bool, lone: bool) -> list[str]:
    """The row above the body that names its columns: the nearest, or one with a remark or two below it."""
    for _, cells in reversed(above[-3:]):
        if len(cells) >= width and not any(cells[width:]) and (filled(cells) > 1 or lone or not cells[0]):
            return cells[:width]
        if keyed and len(cells) == width - 1 > 1:
            return ["", *cells]  # R and pandas print no heading over row names
    if not above or spaced or filled(above[-1][1]) < 2:
        return []
    line, cells = above[-1]
    if len(cells) > width:
        raise complain(f"the header has {len(cells)} names but the rows have {width} values. Make them match.", line)
    return [*cells, *[NAMELESS] * (width - len(cells))]


def is_comment(cells: list[str]) -> bool:
    return bool(COMMENT.match(cells[0]))


def uncommented(cells: list[str]) -> list[str]:
    """A lone "#" or "%" is a heading or a unit."""
    mark = COMMENT.match(cells[0])
    return [cells[0][mark.end() :], *cells[1:]] if mark and (mark[0] != cells[0] or len(cells) == 1) else cells


def kind_of(cell: str) -> str:
    return "missing" if is_missing(cell) and cell.lower() != "nan" else "number" if is_number(cell) else "text"


def _successor(cell: str) -> str:
    return str(int(cell) + 1) if re.fullmatch(r"[0-9]{1,9}", cell) else ""


def filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def is_rule(cells: list[str]) -> bool:
    return not cells[0].strip("-=:+_") and bool(re.fullmatch(r"[-=:+_]*[-=_]{3}[-=:+_]*", max(cells, key=len)))


def _is_failed_run(sample: list[Row], at: int) -> bool:
    """Whether a row without numbers is a run with at most a name, just under a header."""
    cells = sample[at][1]
    empty = all(map(is_missing, cells[1:])) and len(cells) == len(sample[at + 1][1]) and not is_rule(cells)
    headed = any(filled(row) > max(len(cells) - 2, 1) for _, row in sample[:at])
    return empty and set(cells) - {"", "-"} != set() and (headed or is_missing(cells[0]))


def _are_units(names: list[str], cells: list[str]) -> bool:
    words = [cell for cell in cells if cell not in ("", "1")]
    if set(words) == {"-"}:
        return True
    # "T" or "m" alone under a title is a name.
    title = r"[:=]| .* .* " if len(words) > 1 or "".join(words).startswith(("[", "(")) else r"[:= ]"
    titled = filled(names) <= 2 and any(re.search(title, name) for name in names)
    known = sum(map(looks_like_unit, words))
    return 2 * known > len(words) - (len(words) > 2) and not titled and not any(map(is_number, words))


def counts_columns(cells: list[str]) -> bool:
    """0, 1, 2, as pandas heads a bare matrix, perhaps after the empty heading of its index."""
    numbers = cells[1:] if cells[0] == "" else cells
    return (len(cells) > 2 or numbers != cells) and bool(numbers) and numbers == [str(i) for i in range(len(numbers))]
