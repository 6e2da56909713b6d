"""Choosing from the candidates: filters, and a scatter, parallel coordinates and table that share one selection."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from finefield.digits import beside
from finefield.io import sheets
from finefield.optimization import OptimizationResult
from finefield.plots import front
from finefield.ui import state, widgets
from finefield.ui.widgets import md


def choose(name: str, result: OptimizationResult, others: Mapping[str, OptimizationResult]) -> list[int]:
    """Draw the candidates, and return the rows that are chosen."""
    if len(result.table) == 1:
        _table(result, [0], [], "")
        return [0]
    # Choices belong to these very designs: they outlast a new name or a confirmation, but not another search.
    key = f"optimize.{pd.util.hash_pandas_object(result.designs()).sum():x}"
    with st.expander("Filters and axes"):
        rows, axes = _filters(result, key), _axes(result, key)
    if len(rows) < len(result.table):
        st.caption(f"The filters keep {len(rows)} of {len(result.table)} designs, in the table and its downloads too.")
    selection = state.kept(f"{key}.chosen", [result.knee or 0])
    chosen = st.session_state[selection] = [row for row in st.session_state[selection] if row in rows]
    # A chart keeps its own selection until its key changes, so the key follows the shared one.
    version = f"{key}.{hash((name, *chosen, None, *rows))}"
    _clickable(front.front_figure(result, axes, rows, chosen, others), f"optimize.front.{version}", selection)
    lines = front.parallel_figure(result, rows, chosen, state.project().need_study().inputs)
    _clickable(lines, f"optimize.parallel.{version}", selection)
    st.multiselect(
        "Chosen designs",
        rows,
        key=selection,
        format_func=lambda row: f"Design {row + 1}" + " (knee)" * (row == result.knee),
        placeholder="Click a point, tick a row, or choose here",
        help="Click a point to set it beside the first chosen design, or use Box Select to choose afresh. "
        "The knee is the best compromise. Bars on chosen designs are 95% intervals.",
    )
    _table(result, rows, chosen, selection, f"{key}.{hash(tuple(rows))}")
    return chosen


def _label(result: OptimizationResult, column: str) -> str:
    return f"{column} ({result.units[column]})" if result.units.get(column) else column


def _axes(result: OptimizationResult, key: str) -> list[str]:
    objectives = result.problem.objectives
    columns = list(dict.fromkeys([*objectives, *result.designs().select_dtypes("number")]))
    defaults = [*objectives[:3], None][:3]
    picks = [
        box.selectbox(
            label, options, key=state.kept(f"{key}.{label}", default), format_func=lambda name: name or "None"
        )
        for box, label, options, default in zip(
            st.columns(3, gap="large"),
            ("Across", "Up", "Colour"),
            (columns, columns, ["", *columns]),
            [default or "" for default in defaults],
            strict=True,
        )
    ]
    return [pick for pick in picks if pick]


def _filters(result: OptimizationResult, key: str) -> list[int]:
    table = result.table
    keep = np.ones(len(table), dtype=bool)
    names = [name for name in dict.fromkeys([*result.problem.objectives, *result.inputs]) if table[name].nunique() > 1]
    boxes = st.columns(3, gap="large")
    for number, name in enumerate(names):
        if table[name].dtype.kind not in "iuf":
            options, filtered = sorted(set(table[name]), key=str.casefold), state.kept(f"{key}.filter.{name}", [])
            picked = boxes[number % 3].multiselect(md(name), options, key=filtered, placeholder="All")
            keep &= table[name].isin(picked or options).to_numpy()
            continue
        step = 10.0 ** np.floor(np.log10(np.ptp(table[name]) / 50))
        ends = float(np.floor(table[name].min() / step) * step), float(np.ceil(table[name].max() / step) * step)
        digits = max(0, -int(np.log10(step)))
        filtered = state.kept(f"{key}.filter.{name}", ends)
        boxes[number % 3].slider(
            md(_label(result, name)),
            *ends,
            step=float(step),
            format=f"%.{digits}f",
            key=filtered,
        )
        low, high = st.session_state[filtered]
        keep &= table[name].between(low - 1e-6 * step, high + 1e-6 * step).to_numpy()
    if table["extrapolated"].any() and st.toggle("Only designs within the runs", key=state.kept(f"{key}.in", False)):
        keep &= ~table["extrapolated"].to_numpy()
    return np.flatnonzero(keep).tolist()


def _clickable(figure: Figure, key: str, selection: str) -> None:
    def pick() -> None:
        event, before = st.session_state[key]["selection"], st.session_state[selection]
        rows = list(dict.fromkeys(int(point["customdata"][0]) for point in event["points"] if point.get("customdata")))
        if event["box"] or event["lasso"]:
            st.session_state[selection] = rows or before
        elif rows:
            st.session_state[selection] = list(dict.fromkeys([*before[:1], rows[0]]))

    widgets.chart(figure, key, on_select=pick)


def _table(result: OptimizationResult, rows: list[int], chosen: list[int], selection: str, version: str = "") -> None:
    table = result.table.loc[rows]
    table = table.set_axis(pd.Index(table.index + 1, name="design"))
    if result.knee is not None:
        table = table.assign(knee=[row == result.knee for row in rows])
    spreads = [name for name in table if name.endswith(" std") and name[:-4] in table]
    shown = table.assign(**{name: list(map(beside, table[name], table[name[:-4]])) for name in spreads})
    config = widgets.number_columns(table, {name: _label(result, name) for name in table})
    config["may fail"] = st.column_config.NumberColumn(format="percent", help="The chance that the solver fails.")
    # Long expressions push the last columns out of sight, and these must be seen.
    flags = [name for name in ("extrapolated", "may fail", "confirmed") if name in table and table[name].any()]
    order = list(dict.fromkeys([*flags, *table.columns]))
    if selection:
        key = f"optimize.table.{version}"

        def tick() -> None:
            ticked = [rows[position] for position in st.session_state[key]["selection"]["rows"]]
            st.session_state[selection] = list(dict.fromkeys([*(row for row in chosen if row in ticked), *ticked]))

        # The key stays, for the sake of the user's sort and scroll, so the shared selection is written into it.
        ticks = sorted(map(rows.index, chosen))
        if key not in st.session_state or sorted(st.session_state[key]["selection"]["rows"]) != ticks:
            st.session_state[key] = {"selection": {"rows": ticks}}
        st.dataframe(
            shown,
            height=280,
            hide_index=False,
            column_config=config,
            column_order=order,
            key=key,
            on_select=tick,
            placeholder="",
        )
    else:
        # When confirming moves this down the page, it would take over the next grid's column widths.
        own = st.container(key=f"optimize-best-{len(order)}")
        own.dataframe(shown, column_config=config, column_order=order, placeholder="")
    if rows:
        name = "candidates" if result.feasible else "closest-infeasible-design"
        whole, units = sheets.candidates(result, table)
        widgets.table_downloads(whole, name, "optimize.download", units, result.inputs)
