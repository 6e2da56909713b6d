"""Names and units in column headings."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from finefield.io.formats.contents import Column
from finefield.io.formats.lines import real_if_possible

TIMES = re.compile(r"t|(?i:time|temps|zeit|tempo|tiempo|freq|frequency|eigenfrequency)|lambda|时间")
_SYMBOL = (
    r"(?:[pnuµμmcdhkMG]?(?:m|g|s|A|K|mol|Hz|N|Pa|J|Wh?|C|V|F|S|T|H|[lL]|bar|[oO]hm|Ω|rad|eV|Nm)"
    r"|°[CF]?|deg ?[CF]?|%(?!-?\d)|rpm|min|hr?|sec|atm|psi|ksi|in|ft|lbf?|dB|ppm|sccm|slpm|1|-"
    r"|(?i:[lg]pm|cfm|(?:wt|vol|mol)\.?%|kelvin|celsius"
    r"|(?:watt|volt|amp|pascal|newton|degree|second|hour|met(?:re|er))s?))(?:\^?-?\d|[²³])?"
)
_UNIT = re.compile(rf"\[.*\]|\(.*\)|(?i:units?):?|{_SYMBOL}(?:(?: |[*·.]| ?/ ?\(?){_SYMBOL}\)?)*")


def name_and_unit(heading: str) -> tuple[str, str]:
    """Split "T (K)", "T [K]" or "T[K]". The brackets of "mag(U)", "U[0]" and "2 * (a + b)" belong to the name."""
    heading = heading.replace("（", "(").replace("）", ")").strip()
    opening = {")": "(", "]": "["}.get(heading[-1:])
    if opening is None:
        return heading, ""
    depth = 0
    for at in range(len(heading) - 1, 0, -1):
        depth += (heading[at] == heading[-1]) - (heading[at] == opening)
        if depth == 0:
            name, unit = heading[:at].rstrip(), heading[at + 1 : -1].strip()
            apart = heading[at - 1].isspace() or (opening == "[" and not unit.isdigit())
            if apart and name[-1] not in "+-*/^<>=":
                return name, unit
            break
    return heading, ""


def looks_like_unit(text: str) -> bool:
    return len(text) < 40 and bool(_UNIT.fullmatch(text))


def columns_of(headings: Iterable[str], table: np.ndarray) -> tuple[Column, ...]:
    """The columns of a (rows, columns) array, with the units that their headings state."""
    names = map(name_and_unit, headings)
    return distinct([Column(n, real_if_possible(v), u) for (n, u), v in zip(names, table.T, strict=True)])


def numbered(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]


def distinct(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Columns with names of their own. An exact copy is dropped; "T (K)" and "T (degC)" keep their brackets."""
    counts = Counter(column.name for column in columns)
    if len(counts) == len(columns):
        return tuple(columns)
    found: dict[str, Column] = {}
    copies: Counter[str] = Counter()
    for column in columns:
        base = name = f"{column.name} ({column.unit})" if counts[column.name] > 1 and column.unit else column.name
        if name in found and column.numeric == found[name].numeric and _same(found[name], column):
            continue
        while name in found:
            copies[base] += 1
            name = f"{base} #{copies[base] + 1}"
        found[name] = replace(column, name=name)
    return tuple(found.values())


def _same(one: Column, other: Column) -> bool:
    return np.array_equal(one.values, other.values, equal_nan=one.numeric)
