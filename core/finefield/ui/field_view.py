"""Fields on a page: choosing a slice, and a prediction beside the truth."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from finefield.digits import together
from finefield.plots import pixels
from finefield.plots.fields import Band, comparison_figures
from finefield.report.comparison import Panel, packed_comparison, panels_against
from finefield.report.packing import asset, script
from finefield.report.parts import is_part
from finefield.study import Mesh
from finefield.ui import widgets
from finefield.ui.widgets import md


def choose_cut(mesh: Mesh, key: str) -> pixels.Cut | None:
    """Widgets that pick a plane through a volume. Other meshes need none."""
    if pixels.drawing(mesh) != "volume":
        return None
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
    component(key=key.replace("__", "_."), data=packed_comparison(panels))


def show_comparison(
    mesh: Mesh, predicted: np.ndarray, true: np.ndarray, name: str, unit: str, key: str, band: Band | None = None
) -> None:
    """Predicted, true and error, side by side."""
    if is_part(mesh):
        show_parts(panels_against(mesh, predicted, true, name, unit, band), key)
        return
    figures = comparison_figures(mesh, predicted, true, name, unit, cut=choose_cut(mesh, key), band=band)
    for number, (column, figure) in enumerate(zip(st.columns(len(figures)), figures, strict=True)):
        with column:
            widgets.chart(figure, key=f"{key}.{number}")
