"""One candidate, or two side by side: their numbers and their fields."""

import numpy as np
import pandas as pd
import streamlit as st

from finefield.emulators import Emulator
from finefield.optimization import Result
from finefield.plots.fields import field_figure
from finefield.ui import state, widgets
from finefield.ui.field_view import choose_cut


def show(result: Result, rows: list[int]) -> None:
    """The first two of `rows`, on one colour scale."""
    rows = rows[:2]
    titles = [f"Design {row + 1}" if result.feasible else "The closest design, which is not feasible" for row in rows]
    st.subheader(" beside ".join([titles[0], *map(str.lower, titles[1:])]))
    st.dataframe(_side_by_side(result, rows, titles), height="content")
    emulator = state.project().emulators.get(result.method)
    if emulator is None or emulator.study.fingerprint != result.fingerprint:
        st.caption("The emulator that found these designs has been replaced. Optimise again to see their fields.")
    elif not all(map(emulator.study.is_scalar, emulator.study.outputs)):
        _fields(emulator, result.designs(rows), titles)


def _side_by_side(result: Result, rows: list[int], titles: list[str]) -> pd.DataFrame:
    table, lines = result.table.loc[rows], {}
    for name in result.units:
        if name.rpartition(" ")[2] in ("std", "low", "high") and f"{name.rpartition(' ')[0]} std" in table:
            continue
        cells = [f"{value:.6g}" if np.isfinite(value) else "" for value in table[name]]
        if f"{name} low" in table:
            ends = zip(cells, table[f"{name} low"], table[f"{name} high"], strict=True)
            cells = [f"{cell}   (95%: {low:.5g} to {high:.5g})" for cell, low, high in ends]
        changes = [f"{change:+.4g}" if change and np.isfinite(change) else "" for change in np.diff(table[name])]
        lines[f"{name} ({result.units[name]})" if result.units[name] else name] = [*cells, *changes]
    return pd.DataFrame.from_dict(lines, orient="index", columns=[*titles, *["Change"] * (len(rows) - 1)])


def _fields(emulator: Emulator, designs: pd.DataFrame, titles: list[str]) -> None:
    study = emulator.study
    output = widgets.field_picker(study, "optimize.field", scalars=False)
    mesh = study.mesh(output)
    assert mesh is not None
    cut, prediction = choose_cut(mesh, "optimize.cut"), emulator.predict(designs)
    field = prediction[output]
    low, high = field.interval(0.95)
    limits = (float(np.nanmin(field.mean)), float(np.nanmax(field.mean))) if len(titles) > 1 else None
    for number, column in enumerate(st.columns(len(titles))):
        name = titles[number] if len(titles) > 1 else "Predicted"
        title = name + " (outside the runs)" * bool(prediction.outside[number])
        band = low[number], high[number]
        figure = field_figure(
            mesh, field.mean[number], output, study.units[output], cut=cut, limits=limits, band=band, title=title
        )
        with column:
            widgets.chart(figure, f"optimize.map.{number}")
