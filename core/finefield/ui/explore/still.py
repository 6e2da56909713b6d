"""Sliders and maps by way of Python, for a model that is too large to send to the browser."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import streamlit as st

from finefield import digits
from finefield.emulators import Emulator
from finefield.plots import theme
from finefield.plots.fields import field_figure
from finefield.quantities import Quantity
from finefield.report.comparison import Panel
from finefield.report.parts import is_part
from finefield.report.readings import reading
from finefield.report.scene import drawn_fields, undrawn
from finefield.study.domain import Domain
from finefield.ui import state, widgets
from finefield.ui.explore import remembered
from finefield.ui.field_view import choose_step, show_parts
from finefield.ui.widgets import md

_STOPS = 200


def still_viewer(
    emulator: Emulator, quantities: Sequence[Quantity], now: Mapping[str, Any]
) -> tuple[np.ndarray, str | None]:
    """`now` is the viewer's state. Returns the sliders' design, and the field on screen."""
    study, (side, main) = emulator.study, st.columns([1, 3])
    design, turn = np.array(now["design"]), state.token(emulator)

    domain = Domain.whole(study.space)

    def move(column: int, key: str) -> None:
        design[column] = st.session_state[key]
        remembered.remember(study, {**now, "design": domain.conformed(design).tolist()})

    for column, (each, start) in enumerate(zip(study.inputs, now["design"], strict=True)):
        label = md(f"{each.name} ({each.unit})" if each.unit else each.name)
        key = f"explore.slider.{turn}.{column}"
        if each.fixed:
            side.caption(f"{label}: {md(each.labels.get(each.low) or digits.exact(each.low))}, fixed")
        elif column in domain.followers:
            side.caption(f"{label}: {digits.exact(start)}, by the rules")
        elif each.is_choice:
            st.session_state[key] = start
            side.selectbox(
                label, list(each.labels), 0, each.labels.__getitem__, key, on_change=move, args=(column, key)
            )
        elif each.log or each.range.discrete:
            stops = sorted({*each.range.rounded(each.range.grid(_STOPS), 3).tolist(), *each.values, start})
            st.session_state[key] = start
            side.select_slider(label, stops, format_func=digits.exact, key=key, on_change=move, args=(column, key))
        else:
            low, high = min(each.low, start), max(each.high, start)
            st.session_state[key] = start
            form = f"%.{digits.column_digits([low, high])}g"
            side.slider(label, low, high, None, (high - low) / _STOPS, form, key, on_change=move, args=(column, key))
    if study.outside(design[None])[0]:
        side.warning("Outside the runs. The prediction and its interval may be far off.")
    if study.failures:
        say = side.warning if study.failures.avoided(design[None])[0] else side.caption
        say(f"Chance that the solver fails: {study.failures.chance(design[None])[0]:.0%}.")
    for quantity in quantities:
        read = reading(quantity.on(emulator), design.tolist())
        side.metric(md(read.name), md(read.value))
        side.caption(md(read.interval))
    for reason in undrawn(emulator).values():
        main.caption(md(reason))
    if not (fields := drawn_fields(emulator)):
        return design, None
    with main:
        name = widgets.field_picker(study, "explore.still", fields)
        _maps(emulator, name, design)
    return design, name


def _maps(emulator: Emulator, name: str, design: np.ndarray) -> None:
    mesh, unit, predicted = emulator.study.mesh(name), emulator.study.units[name], emulator.predict(design[None])[name]
    assert mesh is not None
    if predicted.withheld[0]:
        st.info("No picture here: the runs near this design could not be matched to the others point for point.")
        return
    low, high = (edge[0] for edge in predicted.interval(0.95))
    mean, margin = predicted.mean[0], (high - low) / 2
    mesh = predicted.meshes[0] or mesh
    if is_part(mesh):
        band = Panel("Uncertainty", mesh, margin, "± 95%", unit, kind="margin")
        show_parts([Panel("Prediction", mesh, mean, name, unit, (low, high)), band], "explore.parts")
        return
    step = choose_step(mesh, mean, "explore.still")
    widgets.chart(field_figure(mesh, mean, name, unit, step=step, band=(low, high), title="Prediction"))
    widgets.chart(field_figure(mesh, margin, "± 95%", unit, step=step, title="Uncertainty", colours=theme.SPREAD))
