"""The one way in which a page takes a number: as text, which is read as the importer would or refused in words.

Streamlit's own number boxes and columns drop or reinterpret what they cannot parse, and say nothing.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pandas as pd
import streamlit as st

from finefield.digits import exact, together
from finefield.errors import FinefieldError
from finefield.io.formats.typed import read_number
from finefield.study import Input
from finefield.ui import state
from finefield.ui.markdown import md
from finefield.ui.scripts import script

Rows = Sequence[Sequence[Any]]

# A table's cell editor sets a timer at each key. On a busy machine the timer of the last character fires after Enter or
# Tab has been pressed, and closes the editor without saving. So the editor is shown only the keys that it acts on.
_CELL_KEYS = """
const hide = (event) => {
  if (event.target.matches?.("#portal .gdg-input") && !["Enter", "Tab", "Escape"].includes(event.key)) {
    event.stopPropagation();
  }
};
export default () => document.addEventListener("keydown", hide, true);
"""

_faults: ContextVar[list[str] | None] = ContextVar("faults", default=None)


@contextmanager
def checked() -> Iterator[None]:
    """Let a group of boxes finish drawing, and then raise the faults of all. Outside one, a box raises at once."""
    faults: list[str] = []
    marker = _faults.set(faults)
    try:
        yield
    finally:
        _faults.reset(marker)
    if faults:
        refuse(" ".join(faults))


def refuse(reason: str) -> None:
    """Raise `reason`: now, or at the end of the `checked` group."""
    if (faults := _faults.get()) is None:
        raise FinefieldError(reason)
    faults.append(reason)


def optional(label: str, key: str, default: float | None = None, unit: str = "", **options: Any) -> float | None:
    """A box that may be empty. Its text is kept under `key`, where a callback may also put a number.

    `options` are `least`, `most`, `name` (for errors, if the label says too little) and those of `st.text_input`.
    """
    return _box(label, key, default, unit, **options)


def number(label: str, key: str, default: float, unit: str = "", **options: Any) -> float:
    """A box that must be filled."""
    value = _box(label, key, default, unit, required=True, **options)
    return default if value is None else value


def whole(label: str, key: str, default: int, least: int, most: float = math.inf, **options: Any) -> int:
    """A box for a count or a seed."""
    return int(number(label, key, default, least=least, most=most, integer=True, **options))


def value_of(each: Input, key: str, default: float) -> float:
    """A box, or a menu, for one value of an input."""
    if not each.values:
        return number(each.name, key, default, each.unit, integer=each.kind == "integer")
    if st.session_state[state.kept(key := f"{key}.listed", default)] not in each.values:
        st.session_state[key] = min(each.values, key=lambda value: abs(value - default))
    title = md(f"{each.name} ({each.unit})" if each.unit else each.name)
    return st.selectbox(title, list(each.labels), key=key, format_func=each.labels.__getitem__)


def several(label: str, options: Sequence[str], **more: Any) -> list[str]:
    """`st.multiselect`, in which Enter takes the first match and not all of them, and no choice is out of sight."""
    return st.multiselect(label, options, select_all=False, filter_mode="contains", wrap=True, **more)


def among(each: Input, key: str) -> tuple[str, ...]:
    """Some of a choice's values, by name. None stands for all that have runs."""
    options = list(each.labels.values())
    st.session_state[key] = [label for label in st.session_state[state.kept(key, [])] if label in options]
    return tuple(several(md(each.name), options, key=key, placeholder="All that have runs"))


def interval(label: str, keys: Sequence[str], ends: tuple[float, float], unit: str = "") -> tuple[float, float]:
    """Boxes for the two ends of a range. An empty one keeps its own of `ends`."""
    typed = [
        optional(f"{label} {word}", key, None, unit, placeholder=end)
        for word, key, end in zip(("from", "to"), keys, together(ends, 6), strict=True)
    ]
    low, high = (float(end) if value is None else value for value, end in zip(typed, ends, strict=True))
    if low <= high:
        return low, high
    refuse(f"The range of {label} is reversed: it runs from {exact(low)} down to {exact(high)}. Put the lower first.")
    return ends


def text_box(label: str, key: str, **options: Any) -> str:
    """A box for the text under `key`, which is already kept."""
    # In a closed popover the browser misses the run that sets a value, and on opening it shows the default instead.
    return st.text_input(label, st.session_state[key], key=key, autocomplete="off", **options) or ""


def editor(frame: pd.DataFrame, key: str, **options: Any) -> pd.DataFrame:
    """`st.data_editor`, without its habit of losing what is typed quickly."""
    edited = st.data_editor(frame, key=key, **options)  # noqa: TID251
    script(_CELL_KEYS, "cell_keys", key)
    return edited


def table(key: str, rows: Rows, columns: Mapping[str, str | None]) -> list[list[str]]:
    """An editable table of text, which starts as `rows`. `columns` are headings with their help. See `cell`."""
    # The editor holds its changes against the table it started from, so that table must stay put while it is shown.
    if key not in st.session_state or f"{key}.start" not in st.session_state:
        st.session_state[f"{key}.start"] = [list(map(_text, row)) for row in rows]
    edited = editor(
        pd.DataFrame(st.session_state[f"{key}.start"], columns=list(columns), dtype="str"),
        key=key,
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
        column_config={title: st.column_config.TextColumn(help=tip) for title, tip in columns.items()},
    )
    return [[text.strip() for text in row] for row in edited.fillna("").to_numpy().tolist()]


def cell(text: str, place: str, unit: str = "") -> float:
    """The number in a cell of a `table`, or in a box that is not kept. `place` names it, as "Row 2, 'Noise'"."""
    try:
        return read_number(text, unit)
    except FinefieldError as error:
        raise FinefieldError(f"{place}: {error}") from None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else exact(value)


def _box(
    label: str,
    key: str,
    default: float | None,
    unit: str,
    *,
    least: float = -math.inf,
    most: float = math.inf,
    integer: bool = False,
    required: bool = False,
    name: str = "",
    **options: Any,
) -> float | None:
    if not isinstance(text := st.session_state[state.kept(key, _text(default))], str):
        text = st.session_state[key] = _text(text)
    value, fault = None, "Enter a number." * required
    if text.strip():
        try:
            value = read_number(text, unit)
            fault = _out_of_range(value, least, most, integer)
        except FinefieldError as error:
            fault = str(error)
    fault *= not options.get("disabled")
    title = md(f"{label} ({unit})" if unit else label)
    text_box(title, key, icon=":material/error:" if fault else None, **options)
    if fault:
        refuse(f"{name or label}: {fault}")
    return None if fault else value


def _out_of_range(value: float, least: float, most: float, integer: bool) -> str:
    if least <= value <= most and (value.is_integer() or not integer):
        return ""
    ends = f"from {exact(least)} to {exact(most)}" if most < math.inf else f"of at least {exact(least)}"
    return f"{exact(value)} cannot be used. Enter a {'whole ' * integer}number{f' {ends}' * (least > -math.inf)}."
