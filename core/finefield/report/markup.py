"""HTML in which a plain string is always text, so that a user's name cannot become markup."""

import gzip
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from plotly.graph_objects import Figure

from finefield import digits


class Markup(str):
    """HTML that is already safe."""


def tag(name: str, *children: Any, **attributes: str) -> Markup:
    """An element. In attribute names `_` stands for `-`, and is dropped from the end, as in `class_`."""
    pairs = "".join(f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else escape(str(child)) for child in children)
    return Markup(f"<{name}{pairs}>{inner}</{name}>")


def embedded(name: str, data: bytes) -> Markup:
    """Compressed data, as `unpack.js` finds it by its `name`."""
    text = b64encode(gzip.compress(data, 6, mtime=0)).decode()
    return tag("script", Markup(text), type="application/octet-stream", id=name)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Markup:
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    rows = list(rows)
    needed = [digits.column_digits(filter(_is_real, column)) for column in zip(*rows, strict=True)]
    body = tag("tbody", *(tag("tr", *map(_cell, row, needed)) for row in rows))
    return tag("div", tag("table", head, body), class_="table")


def _is_real(value: Any) -> bool:
    return isinstance(value, float | np.floating)


def _cell(value: Any, needed: int) -> Markup:
    if isinstance(value, bool | np.bool_):
        return tag("td", "yes" if value else "no")
    if not isinstance(value, str) and pd.isna(value):
        return tag("td")
    return tag("td", digits.shown(value, digits=needed) if _is_real(value) else value)


def chart(figure: Figure) -> Markup:
    """A placeholder that `charts.js` draws."""
    return tag("div", class_="chart", data_figure=figure.update_layout(template="none").to_json())


def warning(text: str) -> Markup:
    return tag("p", text, class_="warning")
