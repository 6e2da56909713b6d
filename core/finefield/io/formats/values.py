"""Cells as people and spreadsheets write them, turned into columns of numbers or of text."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.formats.contents import Column
from finefield.io.formats.headings import looks_like_unit
from finefield.io.formats.lines import NUMBER, number, real_if_possible

Complain = Callable[[str, int], FinefieldError]  # a message and a line, to an error that also names the file

KEYS = re.compile(
    r"(?i)(?:run|case|design|sample|point|file|folder|job|dp)?[ _]?(?:name|id|no\.?|number|#)?"
    r"|index|key|label|notes?|comments?|remarks?|reason|status|level|fidelity"
)
_MISSING = re.compile(
    r"(?i)|[-–—?.]+|[-+]?nan(?:\(ind\))?|n/?a|n\.a\.?|null|none|missing|fail(?:ed)?|error|diverged|<na>"
    r"|#(?:n/a|nv|div/0!|value!|num!|ref!|name\?|null!)|-?1\.#(?:ind|qnan)0*"
)
_NARROW = {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}  # as typed on East Asian keyboards
_PLAIN = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "’": "'"}) | _NARROW
_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")
_WITH_UNIT = re.compile(r"([-+]?[\d.,]*\d(?:[eE][-+]?\d+)?)(?: +|(?=[%°\[]))(\S+)")


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_number(cell: str) -> bool:
    """In any spelling, with or without a unit."""
    cell = _bare(cell)[0]
    return bool(NUMBER.fullmatch(cell) or _COMMA.fullmatch(cell) or _GROUPED.fullmatch(cell))


def as_text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return re.sub(r"(?:^|(?<=[;\t]))'(?=[\s\"]*[=+\-@])", "", cell)


def _bare(cell: str) -> tuple[str, str]:
    """A cell's number as plain characters, and its unit."""
    cell = cell.translate(_PLAIN).lstrip("'")
    if cell.startswith("(") and cell.endswith("j)"):
        return cell[1:-1], ""
    found = _WITH_UNIT.fullmatch(cell)
    return (found[1], found[2].strip("[]")) if found and looks_like_unit(found[2]) else (cell, "")


class Cells:
    """The body of a table as stripped text, (rows, columns). Its decimal mark is decided once, from all of it."""

    def __init__(self, cells: np.ndarray, lines: np.ndarray, complain: Complain, semicolons: bool = False) -> None:
        self._cells, self._lines, self._complain, self._semicolons = cells, lines, complain, semicolons
        self._commas, points = (bool((np.strings.find(cells, mark) >= 0).any()) for mark in ",.")
        self._beyond_doubt = not self._commas or (semicolons and not points)

    def column(self, position: int, name: str, unit: str) -> Column:
        cells = self._cells[:, position]
        if self._beyond_doubt and (np.strings.find(cells, "_") < 0).all():  # Python reads "1_2" as 12
            with suppress(ValueError):
                plain = np.strings.replace(cells, ",", ".") if self._commas else cells
                return Column(name, np.where(cells == "", "nan", plain).astype(float), unit)
        # Keys and coordinates repeat, so each spelling is looked at once.
        texts = cells.tolist()
        label = KEYS.fullmatch(name)  # where "failed" is a word to keep, not a missing number
        filled = {text: _bare(text) for text in dict.fromkeys(texts) if text and (label or not is_missing(text))}
        words = {text: None for text in filled if not is_number(text)}
        if words:
            wordy = sum(text in words for text in texts)
            lettered = len(words) == len(filled) or any(re.search(r"[^\W\deE]", word) for word in words)
            if label or (lettered and 2 * wordy > sum(text in filled for text in texts)):
                return Column(name, np.array([as_text(text) for text in texts], object), unit)
            word = next(iter(words))
            message = f"{word[:40]!r} in {name!r} is not a number. Correct it, or empty the cell if the run failed."
            raise self._complain(message, self._lines[texts.index(word)])
        values = {}
        for text, (digits, own_unit) in filled.items():
            unit = unit or own_unit
            value = self._value(digits)
            if value is None:
                message = f"{text!r} in {name!r} could have a decimal mark or a thousands separator."
                raise self._complain(f"{message} Save numbers without separators.", self._lines[texts.index(text)])
            if own_unit not in ("", unit):
                message = f"{name!r} is in {unit} but this cell is in {own_unit}. Use one unit in a column."
                raise self._complain(message, self._lines[texts.index(text)])
            values[text] = value
        return Column(name, real_if_possible(np.array([values.get(text, np.nan) for text in texts])), unit)

    def _value(self, digits: str) -> float | complex | None:
        """None where 1,234 or 1.234 could be either of two numbers."""
        if either := _EITHER.fullmatch(digits):
            decimals, groups = self._marks
            mark, other = either[1], ",."[either[1] == ","]
            if mark in groups and mark not in decimals:
                return float(digits.replace(mark, ""))
            usual = mark == "." or self._semicolons
            if (mark in decimals and mark not in groups) or (usual and not groups and other not in decimals):
                return float(digits.replace(",", "."))
            return None
        if grouped := _GROUPED.fullmatch(digits):
            digits = digits.replace(grouped[1], "")
        return number(digits.replace(",", "."))

    @cached_property
    def _marks(self) -> tuple[set[str], set[str]]:
        """The marks that some cell shows beyond doubt to be a decimal mark, and a thousands separator."""
        decimals: set[str] = set()
        groups: set[str] = set()
        for text in set(self._cells.ravel().tolist()) if self._commas else ():
            digits = _bare(text)[0]
            if _EITHER.fullmatch(digits) or not is_number(digits):
                continue
            if grouped := _GROUPED.fullmatch(digits):
                groups |= {grouped[1]} & {",", "."}
                decimals |= {grouped[2]} - {None}
            else:
                decimals |= set(digits) & {",", "."}
        return decimals, groups
