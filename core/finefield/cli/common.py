"""What the commands share: options, output as text or JSON, and progress bars."""

from __future__ import annotations

import dataclasses
import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from finefield.digits import column_digits, digits_for, shown
from finefield.errors import FinefieldError
from finefield.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from finefield.emulators import Emulator
    from finefield.io.project import Project
    from finefield.study import Study

T = TypeVar("T")
_MOST_FOR_A_RANGE = 9  # digits
_NUMBER = re.compile(r"-?\d")

ProjectFile = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project file (.h5).", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Method = Annotated[
    str | None, typer.Option("--method", "-m", metavar="METHOD", help="Which emulator; by default the active one.")
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="Of text files, such as shift_jis or cp1251.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    """An option whose default is to be left out."""
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def pair(text: str, flag: str, example: str) -> tuple[str, str]:
    """The two sides of NAME=VALUE."""
    name, _, value = (part.strip() for part in text.rpartition("="))
    if not name:
        raise FinefieldError(f"Cannot use {flag} {text}. Write it as NAME=VALUE, as in {flag} {example}.")
    return name, value


def pairs(given: Iterable[str] | None, flag: str, example: str) -> dict[str, str]:
    """A repeated NAME=VALUE option, by name."""
    found = {}
    for text in given or ():
        name, value = pair(text, flag, example)
        if name in found:
            raise FinefieldError(f"Cannot use {flag} {text}. Name each input once.")
        found[name] = value
    return found


def ranges(given: Iterable[str] | None, flag: str) -> dict[str, tuple[Any, ...]]:
    """A repeated NAME=LOW:HIGH option, by name. One number is both ends, which fixes the input.

    A choice takes its values, with commas between them.
    """
    from finefield.study.ranges import read_range

    return {
        name: read_range(name, text.split(":")) if ":" in text else _one(text)
        for name, text in pairs(given, flag, "flow=0.5:2").items()
    }


def _one(text: str) -> tuple[Any, ...]:
    try:
        return (float(text),) * 2
    except ValueError:
        return (text,)


def printable(text: str) -> str:
    """`text` without control characters, with which a name in a file could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def emit(as_json: bool, data: Any, *items: str | pd.DataFrame) -> None:
    """Print `data` as JSON, or else each of `items` for a person to read."""
    if as_json:
        print(json.dumps(_plain(data), allow_nan=False))
        return
    for item in items:
        print(printable(item if isinstance(item, str) else _table(item)))


def follow(steps: Iterable[Progress[T]], label: str) -> Progress[T]:
    """Run `steps` to the end, with a bar if standard error is a terminal, and return the last snapshot."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(label)), total=None)
        for last in steps:
            bar.update(task, completed=last.done, total=last.total)
    return last


def chosen_emulator(project: Project, method: str | None) -> Emulator:
    """The emulator that `--method` names, which must have been trained on the project's present data."""
    emulator = project.emulator(method)
    if project.out_of_date(emulator):
        raise FinefieldError(
            f"The {emulator.method} emulator is out of date: the data has changed since it was trained. "
            f"Run `finefield fit PROJECT --method {emulator.method}` first."
        )
    return emulator


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that names the rows becomes a column."""
    numbered = frame.index.name is None and frame.index.dtype.kind in "iu"
    return frame if numbered or frame.index.name in frame.columns else frame.reset_index()


def in_digits(frame: pd.DataFrame, study: Study | None = None) -> pd.DataFrame:
    """With its numbers as text, in digits enough to tell apart a column's values, and the two ends of a range.

    The inputs of `study` have the digits that their ranges need.
    """
    spans = {each.name: [each.low, each.high] for each in study.inputs if not each.is_choice} if study else {}
    numbers = {name: [cell for cell in column if isinstance(cell, float)] for name, column in frame.items()}
    digits = {name: column_digits([*cells, *spans.get(str(name), ())]) for name, cells in numbers.items()}
    whole = {name for name, cells in numbers.items() if len(cells) == len(frame)}
    for name in map(str, frame):
        ends = ("Least", "Greatest") if name in ("Least", "Greatest") else (f"{name} low", f"{name} high")
        if whole.issuperset(ends):
            needed = max((digits_for(row) for row in frame[list(ends)].to_numpy()), default=0)
            digits |= dict.fromkeys((name, *ends), max(digits[name], min(needed, _MOST_FOR_A_RANGE)))
    text = frame.astype(object)
    for name in filter(numbers.get, numbers):
        text[name] = [_cell(cell, digits[name]) for cell in text[name]]
    return text


def _cell(cell: object, digits: int) -> object:
    return shown(cell, digits=digits) if isinstance(cell, float) and not math.isnan(cell) else cell


def _table(frame: pd.DataFrame) -> str:
    """Words stand to the left and numbers to the right. A missing number is a dash."""
    if frame.empty:
        return "(no rows)"
    columns = []
    for title, column in in_digits(_with_index(frame)).items():
        cells = ["-" if gap else _word(cell) for cell, gap in zip(column.tolist(), column.isna(), strict=True)]
        width = max(map(len, [str(title), *cells]))
        filled = [cell for cell in cells if cell.strip("-")]
        pad = str.rjust if 2 * sum(bool(_NUMBER.match(cell)) for cell in filled) >= len(filled) else str.ljust
        columns.append([pad(cell, width) for cell in (str(title), *cells)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _word(cell: object) -> str:
    if not isinstance(cell, str) and isinstance(plain := _plain(cell), bool):
        return "yes" if plain else "no"
    return str(cell).replace("\n", " ")


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        return _plain(_with_index(value).to_dict("records"))
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
