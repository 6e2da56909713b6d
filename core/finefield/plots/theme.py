"""The look that every figure shares, and the one place where users' text is made safe for Plotly."""

import textwrap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from finefield.digits import column_digits

# Perceptually uniform scales: values, errors about zero, and uncertainty.
SEQUENTIAL = "Viridis"
DIVERGING = "Balance"
SPREAD = "Plasma"  # Streamlit takes the darkest colour of Magma and Inferno for a placeholder, and swaps it

# Mid-toned, so that each can be read on a light and on a dark page.
ACCENT = "#14919b"
MUTED = "#8792a2"
GOOD = "#2f9e6b"
BAD = "#dc5a4b"
BAND = "rgba(20, 145, 155, 0.2)"
COLOURS = [ACCENT, "#e08a1e", "#8a6fdf", "#d1599b", "#4a8fe7", "#7ba428", BAD, "#a8794f", "#2dbfa8", MUTED]

TICKS = {"exponentformat": "power", "minexponent": 5}  # 100030.26, and not 1.0003026×10⁵
_GRID = "rgba(135, 146, 162, 0.22)"
_AXES = {"automargin": True, "gridcolor": _GRID, "zerolinecolor": _GRID, **TICKS}
_LOOK = {
    "margin": {"l": 8, "r": 8, "t": 40, "b": 8},
    "paper_bgcolor": "rgba(0, 0, 0, 0)",  # clear, so that it takes the page's
    "plot_bgcolor": "rgba(0, 0, 0, 0)",
    "colorway": COLOURS,
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
}
# Plotly reads tags, entities, `%{...}` in templates and `$...$` as TeX; it decodes numeric entities back to text.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>{}$"}


def text(value: object) -> str:
    """`value` as literal text in a title, trace name, tick label or hover template."""
    return str(value).translate(_ENTITIES)


def label(name: object, unit: str = "", width: int = 38) -> str:
    """An axis title, such as `T (K)`. Plotly would clip a long one, so it is broken into lines of `width`."""
    return "<br>".join(map(text, textwrap.wrap(f"{name} ({unit})" if unit else str(name), width)))


def hover(variable: str, values: np.ndarray, least: int = 6) -> str:
    """`variable` in a hover template, with the digits that tell `values` apart."""
    finite = values[np.isfinite(values)]
    return f"%{{{variable}:.{column_digits([finite.min(), finite.max()] if finite.size else [], least)}~g}}"


def log_axis(values: Any) -> dict[str, Any]:
    """A logarithmic axis for `values`. Plotly would label 7, 8, 9 and 10 on top of each other."""
    values = np.ravel(values).astype(float)
    powers = np.log10(values[np.isfinite(values) & (values > 0)])
    decades = np.ptp(powers) if len(powers) else 0
    step = None if decades < 0.7 else "D2" if decades < 3 else int(np.ceil(decades / 8))
    return {"type": "log", "dtick": step, "tickformat": "~g"}


def style(fig: go.Figure, height: int = 380, **layout: Any) -> go.Figure:
    """Give `fig` the shared look, on all its axes."""
    return fig.update_layout(_LOOK, height=height).update_xaxes(_AXES).update_yaxes(_AXES).update_layout(**layout)


def figure(height: int = 380, **layout: Any) -> go.Figure:
    """An empty figure with the shared look. Plotly builds a layout several times as fast as it updates one."""
    return go.Figure(layout=_LOOK | {"height": height, "xaxis": _AXES, "yaxis": _AXES}).update_layout(**layout)
