"""Fields on a page: choosing a time and a slice, and a prediction beside the truth."""

from collections.abc import Sequence

import numpy as np
import streamlit as st
from plotly.graph_objects import Figure

from finefield.digits import shown, together
from finefield.plots import pixels
from finefield.plots.fields import Band, comparison_figures
from finefield.plots.series import by_step, peak_step, same_step, step_labels
from finefield.report.comparison import Panel, packed_comparison, panels_against
from finefield.report.packing import asset, script
from finefield.report.parts import is_part
from finefield.study import Mesh, Series
from finefield.study.timing import is_sweep
from finefield.ui import widgets
from finefield.ui.widgets import md


def choose_step(mesh: Mesh, values: np.ndarray, key: str) -> int:
    """A slider that picks a series' step, and starts at the peak of `values`. Other fields have just step 0."""
    if len(labels := step_labels(mesh)) < 2:
        return 0
    key = f"{key}.step.{len(labels)}"
    start = st.session_state.get(key, peak_step(mesh, values))
    label = "Frequency" if is_sweep(mesh) else "Time"
    return st.select_slider(label, range(len(labels)), start, format_func=lambda step: md(labels[step]), key=key)


def at_one_time(panels: Sequence[Panel], key: str) -> list[Panel]:
    """Series at the step that a slider picks of the first, or as near to it as their own steps are."""
    first = panels[0]
    step = choose_step(first.mesh, first.values, key)
    return [each.at_step(same_step(first.mesh, step, each.mesh)) for each in panels]


def choose_cut(mesh: Mesh, key: str) -> pixels.Cut | None:
    """Widgets that pick a plane through a volume. Other meshes need none."""
    if pixels.drawing(mesh) != "volume":
        return None
    mesh = mesh.space
    left, right = st.columns([1, 3])
    axis = left.selectbox(
        "Slice across", range(3), pixels.default_cut(mesh).axis, format_func=mesh.axes.__getitem__, key=f"{key}.axis"
    )
    positions = pixels.lines_along(mesh, axis, 41)
    labels = together(positions)
    number = right.select_slider(
        md(f"Position along {mesh.axes[axis]}"),
        range(len(positions)),
        len(positions) // 2,
        format_func=lambda line: md(f"{labels[line]} {mesh.units[axis]}".strip()),
        key=f"{key}.position.{axis}.{len(positions)}",
    )
    return pixels.Cut(axis, float(positions[number]))


def show_parts(panels: Sequence[Panel], key: str) -> None:
    """Fields on their own parts, side by side, under one camera."""
    component = st.components.v2.component("finefield_parts", js=script("comparison.js"), css=asset("viewer.css"))
    component(key=key.replace("__", "_."), data=packed_comparison(at_one_time(panels, key)))


def show_comparison(
    mesh: Mesh, predicted: np.ndarray, true: np.ndarray, name: str, unit: str, key: str, band: Band | None = None
) -> None:
    """Predicted, true and error, side by side; and for a series, the history at its peak."""
    if is_part(mesh):
        show_parts(panels_against(mesh, predicted, true, name, unit, band), key)
    else:
        step, cut = choose_step(mesh, true, key), choose_cut(mesh, key)
        _in_a_row(comparison_figures(mesh, predicted, true, name, unit, cut=cut, step=step, band=band), key)
    if isinstance(mesh, Series):
        _show_history(mesh, predicted, true, name, unit, f"{key}.history", band)


def _show_history(
    mesh: Series, predicted: np.ndarray, true: np.ndarray, name: str, unit: str, key: str, band: Band | None
) -> None:
    point = np.nan_to_num(np.abs(by_step(mesh, true)[peak_step(mesh, true)]), nan=-1).argmax()
    predicted, true, *ends = (by_step(mesh, each)[:, point] for each in (predicted, true, *(band or ())))
    place = zip(mesh.space.axes, mesh.space.points[point], mesh.space.units, strict=True)
    st.caption(md(f"Every step, at the true peak: {', '.join(f'{a} = {shown(x, u, 4)}' for a, x, u in place)}."))
    _in_a_row(comparison_figures(mesh.clock, predicted, true, name, unit, band=band and (ends[0], ends[1])), key)


def _in_a_row(figures: Sequence[Figure], key: str) -> None:
    for number, (column, figure) in enumerate(zip(st.columns(len(figures)), figures, strict=True)):
        with column:
            widgets.chart(figure, key=f"{key}.{number}")
