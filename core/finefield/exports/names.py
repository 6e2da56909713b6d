"""Users' names and text, made fit for exported code. None of them can become code."""

import re
import unicodedata
from collections.abc import Collection, Iterable

_LONGEST = 56  # with a number to tell it from another, this is within MATLAB's 63 and C99's 63
_NEGATIVE = re.compile(r"(^|[=(,<>])\s*-(?=[\w.(`])")  # without its sign, -power would pass for power
# What would end a comment, start a block of them, join the next line to it, or set a Python file's encoding.
_LIVE = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)|(?<=-)(?=-)|(?<=[%#])(?=[{}!])|(?<=coding)(?=[:=])")


def identifiers(names: Iterable[str], reserved: Collection[str] = ()) -> list[str]:
    """An identifier for each name, in order: an ASCII letter, then letters, digits and single underscores.

    No two are the same, and none is `reserved`. A name that is fit as it stands is kept.

    >>> identifiers(["max(T)", "max(T)_low", "max_T", "Δp", "2nd", "if"], reserved={"if"})
    ['max_T_2', 'max_T_low', 'max_T', 'Delta_p', 'v_2nd', 'if_2']
    """
    given = list(names)
    stems, taken, found = [_stem(name) for name in given], set(reserved), dict[int, str]()
    for place in sorted(range(len(given)), key=lambda place: stems[place] != given[place]):
        identifier, number = stems[place], 1
        while identifier in taken:
            identifier = f"{stems[place]}_{(number := number + 1)}"
        taken.add(identifier)
        found[place] = identifier
    return [found[place] for place in range(len(given))]


def _stem(name: str) -> str:
    letters = "".join(map(_spelt, unicodedata.normalize("NFKD", _NEGATIVE.sub(r"\1 minus ", name))))
    stem = "_".join(re.findall("[A-Za-z0-9]+", letters))
    stem = stem if stem[:1].isalpha() else f"v_{stem}".rstrip("_")
    # A long name keeps its end, which tells a value from the ends of its interval.
    return stem if len(stem) <= _LONGEST else f"{stem[: _LONGEST - 13].rstrip('_')}_{stem[-12:].lstrip('_')}"


def _spelt(character: str) -> str:
    """A Greek letter by its name, and an accent as nothing."""
    if greek := re.fullmatch(r"GREEK (CAPITAL|SMALL) LETTER (\w+)", unicodedata.name(character, "")):
        word = greek[2].lower().replace("lamda", "lambda")
        return f" {word.title() if greek[1] == 'CAPITAL' else word} "
    return "" if unicodedata.combining(character) else character


def comment(text: str) -> str:
    """One printable line that stays within a comment of C, Python, MATLAB or XML. A string still needs its quoting.

    >>> comment("ends */ here\\nand goes on")
    'ends * / here and goes on'
    """
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return _LIVE.sub(" ", line.replace("\\", "\N{SET MINUS}"))
