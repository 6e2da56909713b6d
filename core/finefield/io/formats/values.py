"""Cells as people and spreadsheets write them, turned into columns of numbers or of text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finefield.errors import FinefieldError
from finefield.io.formats.contents import Column
from finefield.io.formats.headings import looks_like_unit
from finefield.io.formats.lines import NUMBER, number, real_if_possible

Complain = Callable[[str, int], FinefieldError]  # a message and a line, to an error that also names the file

PLAIN = r"[-+]?(?:[0-9]+\.?|[0-9]*[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"  # with either decimal mark
KEYS = re.compile(
    r"(?i)(?:run|case|design|sample|point|file|folder|job|dp)?[ _]?(?:name|id|no\.?|number|#)?"
    r"|index|key|label|notes?|comments?|remarks?|reason|status|level|fidelity"
)
_FAILED = "fail(?:ed)?|error|diverged"
_MISSING = re.compile(
    rf"(?i)|[-–—?.]+|[-+]?nan(?:\(ind\))?|n/?a|n\.a\.?|null|none|missing|{_FAILED}|<na>"
    r"|#(?:n/a|nv|div/0!|value!|num!|ref!|name\?|null!)|-?1\.#(?:ind|qnan)0*"
)
_NARROW = {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}  # as typed on East Asian keyboards
_ASCII = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "’": "'"}) | _NARROW
_COMMA = re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}")
_STUCK = re.compile(rf"{PLAIN}[,;](?:$|[^\d\s])")  # a number that a separator of another kind was left on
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
    cell = cell.translate(_ASCII).lstrip("'")
    if cell.startswith("(") and cell.endswith("j)"):
        return cell[1:-1], ""
    found = _WITH_UNIT.fullmatch(cell)
    return (found[1], found[2].strip("[]")) if found and looks_like_unit(found[2]) else (cell, "")


def matching(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells hold the pattern."""
    return np.array(pc.match_substring_regex(cells, pattern).fill_null(False))


def plain_numbers(cells: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """Correctly rounded, and NaN for an empty cell, if all are numbers as programs write them."""
    # A cast that fails is slow, so the first few cells go ahead.
    for tidy in (lambda text: text, pc.ascii_trim_whitespace):
        with suppress(pa.ArrowInvalid):
            if len(cells) > 1000:
                tidy(cells[:20]).cast(pa.float64())
            return tidy(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def text_columns(rows: Sequence[Sequence[str]]) -> list[pa.Array]:
    """Rows of one length as columns, in which an empty cell is null."""
    cells = pa.array([cell or None for column in zip(*rows, strict=True) for cell in column], pa.string())
    return [cells[start : start + len(rows)] for start in range(0, len(cells), len(rows))]


class TextColumns:
    """The body of a table as columns of text, with each row's line. Its decimal mark is decided from all of it."""

    def __init__(
        self, columns: Sequence[pa.ChunkedArray], lines: np.ndarray, complain: Complain, semicolons: bool = False
    ) -> None:
        self._columns, self._complain, self._semicolons = columns, complain, semicolons
        self._order = np.argsort(lines, kind="stable") if (lines[1:] < lines[:-1]).any() else slice(None)
        self.lines = lines[self._order]
        self._numbers = [plain_numbers(column) for column in columns]
        self._spelt = {i: _spellings(columns[i]) for i, numbers in enumerate(self._numbers) if numbers is None}

    def is_blank(self, position: int) -> bool:
        if position in self._spelt:
            return not matching(self._spelt[position][0], ".").any()
        return bool(self._columns[position].null_count == len(self.lines))

    def column(self, position: int, name: str, unit: str) -> Column:
        numbers = self._numbers[position]
        if numbers is not None and self._meaning(".") == "decimal":
            return Column(name, numbers[self._order], unit)
        # Keys and coordinates repeat, so each spelling is looked at once.
        spellings, codes = self._spelt.get(position) or _spellings(self._columns[position])
        codes = codes[self._order]
        plain = matching(spellings, f"^{PLAIN}$")
        for mark in (mark for mark in ",." if self._meaning(mark) != "decimal"):
            plain &= ~matching(spellings, rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
        label = KEYS.fullmatch(name)  # where "failed" is a word to keep, not a missing number
        others = zip(np.flatnonzero(~plain).tolist(), spellings.filter(~plain).to_pylist(), strict=True)
        filled = {code: text for code, text in others if text and (label or not is_missing(text))}

        def complain(message: str, code: int) -> FinefieldError:
            return self._complain(message, self.lines[np.argmax(codes == code)])

        if words := {code: text for code, text in filled.items() if not is_number(text)}:
            counts = np.bincount(codes)
            wordy, numeric = counts[list(words)].sum(), counts[plain].sum() + counts[list(filled.keys() - words)].sum()
            textual = not numeric or (wordy > numeric and any(re.search(r"[^\W\deE]", w) for w in words.values()))
            if label or (textual and not all(map(_STUCK.match, words.values()))):
                return Column(name, np.array([as_text(text) for text in spellings.to_pylist()], object)[codes], unit)
            code, word = next(iter(words.items()))
            message = f"{word[:40]!r} in {name!r} is not a number. Correct it, or empty the cell if the run failed."
            raise complain(message, code)
        values = np.full(len(spellings), np.nan, complex)
        values[plain] = plain_numbers(pc.replace_substring(spellings.filter(plain), ",", "."))
        for code, text in filled.items():
            digits, own_unit = _bare(text)
            unit = unit or own_unit
            value = self._value(digits)
            if value is None:
                message = f"{text!r} in {name!r} could have a decimal mark or a thousands separator."
                raise complain(f"{message} Save numbers without separators.", code)
            if own_unit not in ("", unit):
                raise complain(f"{name!r} is in {unit} but this cell is in {own_unit}. Use one unit in a column.", code)
            values[code] = value
        if percentages := {code for code, text in filled.items() if _bare(text)[1] == "%"}:
            fractions = np.flatnonzero((values != 0) & (np.abs(values) <= 1)).tolist()
            for code in (code for code in fractions if code not in percentages):
                message = f"{spellings[code].as_py()!r} in {name!r} could be a fraction or a percentage."
                raise complain(f"{message} Write every cell of the column with %, or none.", code)
        failed = matching(spellings, f"(?i)^(?:{_FAILED})$")
        return Column(name, real_if_possible(values)[codes], unit, failed=failed[codes] if failed.any() else None)

    def _value(self, digits: str) -> float | complex | None:
        """None where 1,234 or 1.234 could be either of two numbers."""
        if either := _EITHER.fullmatch(digits):
            meaning = self._meaning(either[1])
            return float(digits.replace(either[1], "." if meaning == "decimal" else "")) if meaning else None
        if grouped := _GROUPED.fullmatch(digits):
            digits = digits.replace(grouped[1], "")
        return number(digits.replace(",", "."))

    def _meaning(self, mark: str) -> Literal["decimal", "thousands", ""]:
        """Of the mark in 1,234 or 1.234."""
        decimals, groups = self._marks
        if mark in groups:
            return "" if mark in decimals else "thousands"
        usual = (mark == "." or self._semicolons) and not groups and not decimals
        return "decimal" if usual or mark in decimals else ""

    @cached_property
    def _marks(self) -> tuple[set[str], set[str]]:
        """The marks that some cell shows beyond doubt to be a decimal mark, and a thousands separator."""
        decimals: set[str] = set()
        groups: set[str] = set()
        if not any(matching(spellings, r",\d|\.\d{3}\.\d{3}").any() for spellings, _ in self._spelt.values()):
            return decimals, groups
        for position, column in enumerate(self._columns):
            cells = self._spelt[position][0] if position in self._spelt else pc.ascii_trim_whitespace(column)
            plain = matching(cells, f"^{PLAIN}$")
            certain = cells.filter(plain & ~matching(cells, f"^{_EITHER.pattern}$"))
            decimals |= {mark for mark in ",." if pc.any(pc.match_substring(certain, mark)).as_py()}
            for text in set(cells.filter(~plain).drop_null().to_pylist()):
                digits = _bare(text)[0]
                if _EITHER.fullmatch(digits) or not is_number(digits):
                    continue
                if grouped := _GROUPED.fullmatch(digits):
                    groups |= {grouped[1]} & {",", "."}
                    decimals |= {grouped[2]} - {None}
                else:
                    decimals |= set(digits) & {",", "."}
        return decimals, groups


def _spellings(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct cells, stripped, and which of them each row has."""
    chunks = cells.dictionary_encode(null_encoding="encode").chunks
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
    return pc.utf8_trim_whitespace(chunks[0].dictionary.fill_null("")), codes
