"""Figures of sensitivity, scatter and calibration."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from finefield.analysis.sensitivity import Sensitivity
from finefield.plots import theme

_MOST_BARS = 20
_PANELS_ACROSS = 4


def sensitivity_figure(result: Sensitivity) -> go.Figure:
    """Each input's share alone and with its interactions, the greatest first."""
    table = 100 * result.table.sort_values("total", ascending=False).head(_MOST_BARS)
    figure = theme.figure(
        150 + 44 * len(table),
        xaxis={"title": theme.text(f"Share of the variance of {result.quantity} (%)"), "range": [0, 102]},
        yaxis={"autorange": "reversed", "type": "category", "showgrid": False},
    )
    for column, name in (("total", "With its interactions"), ("first_order", "Alone")):
        share = table[column].to_numpy()
        figure.add_bar(
            x=share,
            y=[theme.text(name) for name in table.index],
            orientation="h",
            name=name,
            error_x={
                "array": table[f"{column}_high"] - share,
                "arrayminus": share - table[f"{column}_low"],
                "color": theme.MUTED,
                "thickness": 1,
            },
            hovertemplate="%{y}: %{x:.1f}%",
        )
    return figure


def spread_figure(values: np.ndarray, name: str, unit: str, nominal: float, limits: Sequence[float] = ()) -> go.Figure:
    """A quantity's histogram over the builds, with its nominal value and any limits."""
    figure = theme.figure(320, xaxis_title=theme.label(name, unit), yaxis_title="Share of builds (%)", bargap=0.04)
    figure.add_trace(_histogram(values[np.isfinite(values)]))
    if np.isfinite(nominal):
        line = {"color": theme.MUTED, "dash": "dot"}
        figure.add_vline(nominal, line=line, annotation_text="nominal", annotation_position="top")
    for limit in limits:
        figure.add_vline(limit, line_color=theme.BAD, annotation_text="limit")
    return figure


def posterior_figure(samples: pd.DataFrame, units: Mapping[str, str], logs: Collection[str] = ()) -> go.Figure:
    """Each sought input's histogram, with its 95% interval shaded. A wide one among `logs` is drawn by decades."""
    columns = min(samples.shape[1], _PANELS_ACROSS)
    rows = -(-samples.shape[1] // columns)
    figure = make_subplots(rows, columns, vertical_spacing=0.3 / rows)
    for number, name in enumerate(samples):
        place = {"row": number // columns + 1, "col": number % columns + 1}
        if samples[name].dtype.kind not in "iuf":
            chances = 100 * samples[name].value_counts(normalize=True).sort_index()
            bars = {"marker_color": theme.ACCENT, "showlegend": False, "name": ""}
            figure.add_bar(x=list(map(theme.text, chances.index)), y=chances.to_numpy(), **bars, **place)
            figure.update_xaxes(title=theme.label(name, units[name]), type="category", **place)
            continue
        wide = name in logs and 0 < 10 * samples[name].min() < samples[name].max()
        figure.add_trace(_histogram(samples[name].to_numpy(), 30, wide), **place)
        figure.add_vrect(*samples[name].quantile([0.025, 0.975]), fillcolor=theme.BAND, line_width=0, **place)
        figure.update_xaxes(title=theme.label(name, units[name]), type="log" if wide else "linear", **place)
    return theme.style(figure, 40 + 240 * rows, bargap=0.04).update_yaxes(title="Chance (%)", col=1)


def joint_figure(samples: pd.DataFrame, across: str, up: str, units: Mapping[str, str]) -> go.Figure:
    """Two inputs' posterior samples. A ridge shows that one can make up for the other."""
    figure = theme.figure(xaxis_title=theme.label(across, units[across]), yaxis_title=theme.label(up, units[up]))
    marker = {"color": theme.ACCENT, "size": 5, "opacity": 0.45}
    return figure.add_scatter(x=samples[across].to_numpy(), y=samples[up].to_numpy(), mode="markers", marker=marker)


def _histogram(values: np.ndarray, bins: int = 50, log: bool = False) -> go.Bar:
    pad = 0.0 if np.ptp(values) > 1e-12 * np.abs(values).max() else 1e-3 * abs(values[0]) or 1.0
    edges = (np.geomspace if log else np.linspace)(values.min() - pad, values.max() + pad, bins + 1)
    counts = np.histogram(values, edges)[0]
    return go.Bar(
        x=(edges[1:] + edges[:-1]) / 2,
        y=100 * counts / len(values),
        width=0.96 * np.diff(edges),
        marker_color=theme.ACCENT,
        showlegend=False,
        hovertemplate=theme.hover("x", edges, 5) + ": %{y:.2g}%<extra></extra>",
    )
