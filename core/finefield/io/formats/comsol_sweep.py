"""COMSOL's sweep files: one line for each parameter, `name v1,v2,... [unit]`."""

import itertools
import math
import re

import numpy as np

from finefield import limits
from finefield.io.formats.contents import Column, Contents, Table
from finefield.io.formats.lines import AGAIN, REAL, Lines

_LINE = re.compile(r'([^\W\d][\w.]*)\s+("?(?:range\(|[-+.\d])[^\[\]]*)(?:"?\[(.*)\]"?)?')
_RANGE = re.compile(rf"range\(\s*({REAL})\s*,\s*({REAL})\s*,\s*({REAL})\s*\)")
_NAMED_VALUE = re.compile(rf"([^\W\d][\w.]*) +{REAL}")
_DESCRIBED = re.compile(r'[^\W\d][\w.]*\s+\S+\s+"[^"]*"')


def is_sweep(head: list[str]) -> bool:
    """Rows of a table can start with a word too, but have no lists or units, and may repeat the word."""
    found = [_LINE.fullmatch(line) for line in head]
    body = list(itertools.dropwhile(lambda match: not match, found))
    good = [match for match in itertools.takewhile(bool, body) if match]
    # Under a line that may be a table's header, "r1 1,5" is more likely a decimal comma than a list.
    listing = r'^"|range\(|^[^\s;]+,[^\s;]+,' if len(body) < len(found) else r'^"|range\(|^[^\s;]+,\S|\d, '
    listed = any(match[3] is not None or re.search(listing, match[2]) for match in good)
    above = head[len(found) - len(body) - 1].rstrip(",") if 0 < len(body) < len(found) else ""
    headed = "," in above and above.count(",") == head[-len(body)].count(",")
    return listed and not headed and len(good) >= len(body) - 1 and len({match[1] for match in good}) == len(good)


def is_resaved_sweep(head: list[str]) -> bool:
    """A spreadsheet leaves each name in one cell with its first value, which a table would then lose."""
    rows = [re.sub(r"[;\t]", ",", line.replace('"', "")).strip(", ") for line in head]
    return all(re.match(r"[\w.]+ [-+]?[\d.][^\s,]*,", row) for row in rows if row) and is_sweep([*filter(None, rows)])


def is_damaged_sweep(table: Table) -> bool:
    """Whether a table's first cells are mostly a parameter's name together with its first value."""
    first = table.columns[0]
    if table.headed or first.numeric:
        return False
    names = [found[1] for cell in first.values[: limits.MAX_INPUTS] if (found := _NAMED_VALUE.fullmatch(cell))]
    return 2 * len(set(names)) > max(len(table), 2)


def is_parameter_list(head: list[str]) -> bool:
    return all(_DESCRIBED.fullmatch(line) for line in head)


def read_sweep(lines: Lines) -> Contents:
    columns: dict[str, Column] = {}
    gaps = False
    while lines.peek() and not _LINE.fullmatch(lines.peek()):  # a title
        lines.take()
    while lines.peek():
        line = _LINE.fullmatch(lines.take())
        if line is None or line[1] in columns or line[0].count('"') % 2:
            raise lines.error(f"each line should be a new name, its values and perhaps a [unit]. {AGAIN}")
        if len(columns) == limits.MAX_INPUTS:
            raise lines.error(f"the limit is {limits.MAX_INPUTS} inputs. Leave out those that do not vary.")
        unit = (line[3] or "").strip()
        gaps = gaps or bool(re.search(r',[\s"]*(?:,|$)', line[2]))
        columns[line[1]] = Column(line[1], _values(lines, line[2].replace('"', " ")), unit, "input")
    lists = [column.values for column in columns.values()]
    lengths = [len(values) for values in lists]
    note = "The lists are of one length, so they were read as specified combinations."
    if len(set(lengths)) > 1:
        # A list for all combinations has no reason to repeat a value, and a file cut short has a short last list.
        cut = lines.unended and len(set(lengths[:-1])) == 1 and lengths[-1] < lengths[0]
        if cut or gaps or any(len(set(values)) < len(values) for values in lists):
            raise lines.error(f"the lists have from {min(lengths)} to {max(lengths)} values. {AGAIN}")
        _check_runs(lines, math.prod(lengths))
        lists = list(np.array(list(itertools.product(*lists))).T)
        note = "The lists differ in length, so they were read as all combinations."
    table = Table(tuple(Column(c.name, v, c.unit, c.role) for c, v in zip(columns.values(), lists, strict=True)))
    return Contents(lines.source.name, "comsol-sweep", tables=(table,), notes=(note,) if len(lists) > 1 else ())


def _values(lines: Lines, text: str) -> np.ndarray:
    values: list[float | complex] = []
    for match in re.finditer(r"range\([^)]*\)|[^\s,]+", text):
        if span := _RANGE.fullmatch(match[0]):
            start, step, stop = (lines.number_at(word, lines.number).real for word in span.groups())
            steps = (stop - start) / step if step else math.nan
            if not 0 <= steps < math.inf:
                raise lines.error(f"{match[0]} never reaches its end. Correct its step.")
            count = math.floor(steps + 1e-9) + 1
            _check_runs(lines, count)
            values += [float(f"{start + i * step:.15g}") for i in range(count)]
        else:
            values.append(lines.number_at(match[0], lines.number))
        _check_runs(lines, len(values))
    return np.array(values)


def _check_runs(lines: Lines, count: int) -> None:
    if count > limits.MAX_RUNS:
        raise lines.error(f"the sweep has more than the limit of {limits.MAX_RUNS:,} runs. Keep fewer values.")
