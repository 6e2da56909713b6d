"""Text as a stream of numbered lines, and blocks of numbers within it. A whole file is never held as text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from finefield import limits
from finefield.errors import FinefieldError
from finefield.io.formats.source import EXPORT_LESS, Source

REAL = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
NUMBER = re.compile(rf"{REAL}(?:(?:(?=[-+]){REAL})?[ij])?")
_FORMATTED = 8  # numbers with as many decimals, for that to be no chance
AGAIN = "If the file was cut short or edited, export it again."
NOT_TEXT = "there are bytes here that are not text. Export the results as CSV or VTU, or name the file's encoding."

NAME_ENCODING = "Name the file's encoding, such as windows-1252, windows-1251 or shift-jis (--encoding)."
# A few headings are too little to tell other encodings by: "°C" in Windows-1252 is sound Shift-JIS too.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_HEAD = 2**16
_CHUNK = 2**19
_LONGEST_LINE = 32 * limits.MAX_POINTS
_TALLEST_CELL = 100  # lines
_PASTED = (
    ("\x1b", re.compile(r"\x1b\[[\d;]*m"), ""),  # colours
    ("\u00a0", re.compile(r"(?<!\d)\u00a0|\u00a0(?!\d{3})"), " "),  # but not between thousands
    ("`", re.compile(r"(?m)^```\w*[ \t]*$"), " "),
)
_PYTHON_SPELLING = str.maketrans("dD", "ee")


class Lines:
    """A cursor over a text file. `number` is the line last taken, counted from 1."""

    def __init__(self, source: Source, stream: io.TextIOBase) -> None:
        self.source = source
        self.number = 0
        self.unended = False  # the last line has been seen, and has no line break
        self._stream = stream
        self._buffer: list[str] = []
        self._next = 0
        self._last: list[str] = []  # the end of the latest block of numbers

    def error(self, message: str, line: int | None = None) -> FinefieldError:
        return self.source.error(message, line or self.number)

    def peek(self, stripped: bool = True) -> str:
        """The next line that is not blank; "" at the end."""
        while self._fill():
            if line := self._buffer[self._next].strip():
                return line if stripped else self._buffer[self._next]
            self._next += 1
            self.number += 1
        return ""

    def take(self, stripped: bool = True) -> str:
        if line := self.peek(stripped):
            self._next += 1
            self.number += 1
        return line

    def skip_to(self, start: re.Pattern[str]) -> None:
        """Pass over lines up to the first that `start` matches."""
        for _ in self.chunks(start):
            pass

    def chunks(self, stop: re.Pattern[str] | None = None) -> Iterator[tuple[int, list[str]]]:
        """Lines in batches, each with its first line's number, up to the end or to a line that `stop` matches."""
        while self._fill():
            start, end = self._next, len(self._buffer)
            if stop:
                end = next((i for i in range(start, end) if stop.match(self._buffer[i])), end)
            if end == start:
                return
            self._next = end
            self.number += end - start
            yield self.number - (end - start) + 1, self._buffer[start:end]

    def pieces(self, first: int, size: int) -> Iterator[tuple[int, str]]:
        """An unread file from line `first` on, as whole lines and whole quoted cells, with each piece's first line."""
        for self.number in range(1, first):
            self._stream.readline(_LONGEST_LINE)
        while text := self._read(size):
            if '"' in text and text.count('"') % 2:
                more = [self._read(0)]
                while more[-1].count('"') % 2 == 0 and len(more) < _TALLEST_CELL:
                    more.append(self._read(0))
                text += "".join(more)
            yield self.number + 1, text
            self.number += text.count("\n")
            self._last = text.rsplit("\n", 20)[-20:] if self.unended else []

    def block(self, stop: re.Pattern[str] | None = None, delimiter: str | None = "", missing: str = "") -> np.ndarray:
        """Rows of numbers as (rows, columns), real unless one is complex. The delimiter is found if not given."""
        if delimiter == "":
            delimiter = delimiter_of(self.peek())
        table = np.empty((0, 0))
        self._last = []
        for first, lines in self.chunks(stop):
            if not any(map(str.strip, lines)):
                continue
            lines = [line.replace(missing, "nan") for line in lines] if missing else lines
            rows = quick_numbers(lines, delimiter)
            if rows is None or (len(table) and rows.shape[1] != table.shape[1]):
                rows = self._careful_numbers(first, lines, delimiter, table.shape[1])
            if not len(rows):
                continue
            table = extended(table, rows)
            self.source.check_points(len(table), self.number)
            self._last = lines[-20:]
        self.check_ending()
        return table

    def number_at(self, word: str, line: int) -> float | complex:
        value = number(word)
        if value is None:
            raise self.error(f"{word[:40]!r} is not a number. {AGAIN}", line)
        return value

    def _careful_numbers(self, first: int, lines: list[str], delimiter: str | None, width: int) -> np.ndarray:
        """Cell by cell, to allow what a spreadsheet adds on saving and to name the line of anything worse."""
        rows = []
        for at, line in enumerate(lines, start=first):
            if line := unquoted(line).strip().rstrip(f"{delimiter or ''} "):
                words = [word.strip().replace(",", ".") for word in line.split(delimiter)]
                width = width or len(words)
                if len(words) != width:
                    raise self.error(f"there are {len(words)} values where rows above have {width}. {AGAIN}", at)
                rows.append([self.number_at(word, at) for word in words])
        return np.array(rows).reshape(len(rows), width)

    def check_ending(self, typed: bool = False) -> None:
        """A file cut within its last number passes every count, though 1.25E-7 may have become 1.2.

        In a file that may have been `typed`, only exponents or padded decimals show how long a number should be.
        """
        if not self.unended or not self._last or self.peek():
            return
        if self._last[-1].count("(") > self._last[-1].count(")"):
            raise self.error(f"the last row is not whole. {AGAIN}")
        ends = [re.split(r"[\s,;|:]", line[-80:].strip())[-1].lstrip("+-") for line in self._last if line.strip()]
        if len(ends) > 2 and (not typed or _are_formatted(ends[1:-1])):
            lengths = {len(end) for end in ends[:-1] if NUMBER.fullmatch(end.rstrip(")"))} or {0}
            if (
                NUMBER.match(ends[-1])
                and min(lengths) >= 8
                and len(ends[-1]) < min(lengths) - (0 if len(lengths) == 1 else 2)
            ):
                raise self.error(f"the last number looks cut off. {AGAIN} If it is whole, add a line break after it.")

    def _fill(self) -> bool:
        if self._next < len(self._buffer):
            return True
        text = self._read(_CHUNK)
        if text:
            self._buffer, self._next = text.removesuffix("\n").split("\n"), 0
        return bool(text)

    def _read(self, size: int) -> str:
        """About `size` characters, up to the end of a line."""
        text = self._stream.read(size)
        rest = self._stream.readline(_LONGEST_LINE)
        if len(rest) == _LONGEST_LINE:
            raise self.error(f"a line is over {_LONGEST_LINE:,} characters long. {EXPORT_LESS}", self.number + 1)
        text += rest
        if "\0" in text:
            raise self.error(NOT_TEXT, self.number + text.count("\n", 0, text.index("\0")) + 1)
        if text:
            self.unended = bool(text[text.rfind("\n") + 1 :].strip())
        return plain_text(text)


def plain_text(text: str) -> str:
    """Without what a copy from a terminal or a web page brings along. Every line keeps its number."""
    for sign, pattern, replacement in _PASTED:
        text = pattern.sub(replacement, text) if sign in text else text
    return text


def unquoted(row: str) -> str:
    """Without the quotation marks that a spreadsheet adds. A lone one is damage, and 302"0 must not become 3020."""
    return row if row.count('"') % 2 else row.replace('"', "")


def encoding_of(source: Source) -> str:
    """Python's name for the encoding that the user gave, or else for the one that the file's start is in."""
    if source.encoding:
        try:
            return codecs.lookup(io.TextIOWrapper(io.BytesIO(), source.encoding).encoding).name
        except (LookupError, ValueError):
            raise FinefieldError(f"{source.encoding!r} is not an encoding. {NAME_ENCODING}") from None
    head = source.head(_HEAD)
    if len(head) == _HEAD:
        head = head.rstrip(bytes(range(128, 256)))  # not half a character
    best = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False)
    # Sound UTF-8 is no chance, however odd its signs, unless it is full of the zeros of UTF-16.
    return codecs.lookup(min(best, key=lambda match: match.encoding != "utf_8" or b"\0" in head).encoding).name


@contextmanager
def text_of(source: Source) -> Iterator[io.TextIOBase]:
    """The file as text, whichever way its lines end."""
    encoding = encoding_of(source)
    with source.open() as stream:
        try:
            yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)
        except UnicodeError as error:
            raise source.error(f"it is not all {encoding} text. {NAME_ENCODING}") from error


@contextmanager
def lines_of(source: Source) -> Iterator[Lines]:
    with text_of(source) as stream:
        yield Lines(source, stream)


def delimiter_of(row: str) -> str | None:
    """What separates a row of numbers; None for spaces and tabs."""
    for mark in ";|:":
        if mark in row:
            return mark
    return "," if "," in row and not re.search(r"\d\s+[-+]?\d", row) else None


def number(word: str) -> float | complex | None:
    """A real number, Fortran's 1.0D+00, or COMSOL's and MATLAB's a+bi; None for anything else."""
    if not NUMBER.fullmatch(word):
        return None
    word = word.translate(_PYTHON_SPELLING)
    return complex(f"{word[:-1]}j") if word[-1] in "ij" else float(word)


def quick_numbers(lines: list[str], delimiter: str | None) -> np.ndarray | None:
    """(rows, columns), correctly rounded, if the lines hold nothing but rows of numbers of one length."""
    # Arrow is three times as fast as NumPy at this. pandas is as fast, but may be wrong in the last digit.
    text = pc.ascii_trim_whitespace(pa.array([line for line in lines if line and not line.isspace()], pa.string()))
    rows = pc.ascii_split_whitespace(text) if delimiter is None else pc.split_pattern(text, delimiter)
    if len(rows.value_lengths().unique()) != 1:
        return None
    with suppress(pa.ArrowInvalid):
        words = rows.flatten() if delimiter is None else pc.ascii_trim_whitespace(rows.flatten())
        return words.cast(pa.float64()).to_numpy().reshape(len(rows), -1)
    # NumPy would take an accountant's (1.5) for a positive complex number.
    if not any("i" in line for line in lines) or any("(" in line for line in lines):
        return None
    try:
        # Only an "i" that ends a number is the imaginary unit: "inf" has one too.
        lines = [re.sub(r"i\b", "j", line) for line in lines]
        return np.loadtxt(lines, complex, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None


def _are_formatted(numbers: list[str]) -> bool:
    """Whether a program wrote them all to one length: with exponents, or with a fixed count of decimals."""
    if all(re.fullmatch(r"\d\.\d+[eE][-+]\d+", each) for each in numbers):
        return True
    decimals = {len(found[1]) if (found := re.fullmatch(r"\d+\.(\d+)", each)) else 0 for each in numbers}
    return len(numbers) >= _FORMATTED and len(decimals) == 1 and min(decimals) >= 4


def extended(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`table` with more rows. It grows in place, as joining the pieces at the end would hold every number twice."""
    table = table.astype(np.result_type(table, rows), copy=False)
    table.resize((len(table) + len(rows), rows.shape[1]), refcheck=False)
    table[len(table) - len(rows) :] = rows
    return table


def real_if_possible(values: np.ndarray) -> np.ndarray:
    """A real column of a file with complex ones is still real."""
    return values.real.copy() if values.dtype.kind == "c" and not np.nan_to_num(values.imag).any() else values
