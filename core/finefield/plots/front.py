"""Figures of an optimisation. A point's `customdata` starts with its row in the result's table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from finefield.digits import column_digits, shown, together
from finefield.optimization import OptimizationResult
from finefield.plots import theme
from finefield.study import Input

CHOSEN = theme.COLOURS[1:3]  # the first chosen design, and the others


def convergence_figure(history: pd.DataFrame, objective: str = "", unit: str = "") -> go.Figure:
    """The best value so far, or the front's hypervolume, against the designs evaluated."""
    measure = history.columns[1]
    title = theme.label(objective, unit) if measure == "best" else "Hypervolume (share of the range)"
    figure = theme.figure(320, xaxis_title="Designs evaluated", yaxis_title=title, showlegend=False)
    mode = "lines+markers" if len(history) < 30 else "lines"
    return figure.add_scatter(x=history["evaluations"], y=history[measure], mode=mode, line_shape="hv", name="")


def growing_figure(values: np.ndarray, names: Sequence[str], units: Sequence[str]) -> go.Figure:
    """The first two objectives of a front (n, k) that is still being searched."""
    x, y = (theme.label(name, unit) for name, unit in zip(names[:2], units[:2], strict=True))
    figure = theme.figure(320, xaxis_title=x, yaxis_title=y, showlegend=False)
    return figure.add_scatter(x=values[:, 0], y=values[:, 1], mode="markers", marker_size=5, name="")


def front_figure(
    result: OptimizationResult,
    axes: Sequence[str] | None = None,
    rows: Sequence[int] | None = None,
    chosen: Sequence[int] = (),
    others: Mapping[str, OptimizationResult] | None = None,
) -> go.Figure:
    """The candidates on two columns, coloured by a third if `axes` has one. Those not in `rows` are greyed."""
    x, y, *colour = axes or result.problem.objectives[:3]
    table = result.table
    kept = table if rows is None else table.loc[list(rows)]
    titles = {name: theme.label(name, result.units[name]) for name in (x, y, *colour)}
    figure = theme.figure(400, xaxis_title=theme.label(x, result.units[x], 90), yaxis_title=titles[y], showlegend=True)
    across, up = (f"{titles[name]}: %{{{axis}:.{column_digits(table[name])}~g}}" for axis, name in (("x", x), ("y", y)))
    hover = f"Design %{{customdata[1]}}<br>{across}<br>{up}<extra></extra>"

    def add(part: pd.DataFrame, name: str, marker: dict[str, object], **options: object) -> None:
        if len(part):
            options = {"customdata": [[row, row + 1] for row in part.index], "hovertemplate": hover} | options
            figure.add_scatter(x=part[x], y=part[y], mode="markers", name=name, marker=marker, **options)

    silent = {"customdata": None, "hovertemplate": None, "hoverinfo": "skip"}
    add(table.drop(kept.index), "Filtered out", {"color": theme.MUTED, "opacity": 0.3, "size": 5}, **silent)
    for (name, other), tint in zip((others or {}).items(), theme.COLOURS[3:], strict=False):
        if other.feasible and x in other.table and y in other.table:
            add(other.table, theme.text(name), {"color": tint, "symbol": "cross", "size": 6}, **silent)
    for outside, name, symbol in (False, "Candidates", "circle"), (True, "Outside the runs", "diamond"):
        part = kept[kept["extrapolated"] == outside]
        marker = {"size": 8, "symbol": symbol, "color": theme.BAD if outside else theme.ACCENT}
        add(part, name, marker | ({"color": part[colour[0]], "coloraxis": "coloraxis"} if colour else {}))
    if colour:
        bar = {"title": {"text": titles[colour[0]], "side": "right"}, "thickness": 12}
        figure.update_layout(coloraxis={"colorscale": theme.SEQUENTIAL, "colorbar": bar})
    if result.knee in kept.index:
        add(table.loc[[result.knee]], "Knee", {"symbol": "star", "size": 16, "color": theme.GOOD})
    for part, tint in zip((table.loc[list(chosen[:1])], table.loc[list(chosen[1:])]), CHOSEN, strict=True):
        ring = {"symbol": "circle-open", "size": 20, "color": tint, "line_width": 2.5}
        bars = {f"error_{axis}": _interval(part, name, tint) for axis, name in (("x", x), ("y", y))}
        add(part, f"Design {part.index[0] + 1}" if len(part) == 1 else "Chosen", ring, **bars)
    return figure


def parallel_figure(
    result: OptimizationResult,
    rows: Sequence[int] | None = None,
    chosen: Sequence[int] = (),
    inputs: Sequence[Input] = (),
) -> go.Figure:
    """A line for each candidate, across the inputs that differ and the objectives.

    Each of `inputs` is drawn over its whole range, so that a trifling difference does not fill its axis.
    These are ordinary lines, since Plotly's own parallel coordinates report no selection.
    """
    table = result.table
    varying = [name for name in result.inputs if table[name].nunique() > 1]
    names = list(dict.fromkeys([*varying, *result.problem.objectives]))
    # Words stand evenly along their axis.
    words = {name: sorted(set(table[name]), key=str.casefold) for name in names if table[name].dtype.kind not in "biuf"}
    values = table[names].assign(**{n: table[n].map(own.index) for n, own in words.items()}).to_numpy(float)
    low, high = values.min(axis=0), values.max(axis=0)
    heights = np.where(high > low, (values - low) / np.where(high > low, high - low, 1), 0.5)
    for each in inputs:
        if each.name in varying and each.name not in words and not each.is_choice:
            axis = names.index(each.name)
            low[axis], high[axis] = min(low[axis], each.low), max(high[axis], each.high)
            heights[:, axis] = each.between(low[axis], high[axis]).share(values[:, axis])
    ticks = [theme.label(name, result.units[name], max(10, 120 // len(names))) for name in names]
    figure = theme.figure(
        340,
        showlegend=False,
        xaxis={"tickvals": list(range(len(names))), "ticktext": ticks, "range": [-0.4, len(names) - 0.6]},
        yaxis={"visible": False, "range": [-0.15, 1.15]},
    )
    figure.update_xaxes(showgrid=True, tickangle=0, zeroline=False)
    kept = list(table.index if rows is None else rows)
    knee = [row for row in kept if row == result.knee]
    layers = [(kept, theme.ACCENT, 1), (knee, theme.GOOD, 3), (chosen[1:], CHOSEN[1], 3), (chosen[:1], CHOSEN[0], 3)]
    hover, digits = "Design %{customdata[1]}: %{customdata[2]}<extra></extra>", max(map(column_digits, values.T))
    cells = table[names].map(lambda cell: theme.text(cell) if isinstance(cell, str) else shown(cell, digits=digits))
    for part, tint, width in layers:
        # One trace holds many lines, with a gap after each.
        figure.add_scatter(
            x=[position for _ in part for position in (*range(len(names)), None)],
            y=[height for row in part for height in (*heights[row].tolist(), None)],
            customdata=[[row, row + 1, value] for row in part for value in (*cells.iloc[row], None)],
            mode="lines+markers",
            line={"color": tint, "width": width},
            marker={"size": 4 + width},
            opacity=0.45 if width == 1 else 1,
            hovertemplate=hover,
        )
    ends = [together(pair, 4) for pair in zip(low, high, strict=True)]
    for name, own in words.items():
        ends[names.index(name)] = [theme.text(own[0]), theme.text(own[-1])]
    for height, labels in zip((-0.09, 1.09), zip(*ends, strict=True), strict=True):
        figure.add_scatter(
            x=list(range(len(names))), y=[height] * len(names), text=labels, mode="text", hoverinfo="skip"
        )
    return figure


def _interval(part: pd.DataFrame, name: str, tint: str) -> dict[str, object] | None:
    if f"{name} low" not in part:
        return None
    above, below = part[f"{name} high"] - part[name], part[name] - part[f"{name} low"]
    return {"type": "data", "array": above, "arrayminus": below, "color": tint, "thickness": 1.2}
