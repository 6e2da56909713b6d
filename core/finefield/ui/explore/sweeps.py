"""The chosen quantities against one input, or one of them against two."""

import numpy as np
import streamlit as st

from finefield.analysis.sweep import Sweep, by_effect, sweep
from finefield.emulators import Emulator
from finefield.plots.sweep import contour_figure, curve_figure
from finefield.quantities import Constraint, Quantity
from finefield.ui import state, widgets
from finefield.ui.explore.remembered import ACROSS
from finefield.ui.quantity_builder import constraint_builder

_NONE = "(nothing)"


def show(emulator: Emulator, quantities: list[Quantity], design: np.ndarray) -> None:
    if not quantities:
        st.caption("Choose a quantity to see its value beside the sliders, and how it changes with each input.")
        return
    names = state.memo(emulator, ("explore.effects", quantities[0].text), lambda: by_effect(emulator, quantities[0]))
    if not names:
        return
    varying = [name for name in emulator.study.input_names if name in names]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        across = _pick("Plot against", varying, ACROSS, names[0])
        # A map would draw something between one choice and the next.
        chosen = [each.name for each in emulator.study.inputs if each.is_choice]
        others = [name for name in varying if name not in (across, *chosen) and across not in chosen]
        up = _pick("And against", [_NONE, *others], "explore.up", _NONE)
        st.caption("The other inputs stay where the sliders are.")
    if up == _NONE:
        _curves(emulator, quantities, design, across)
    else:
        _contour(emulator, quantities, design, (across, up))


def _curves(emulator: Emulator, quantities: list[Quantity], design: np.ndarray, name: str) -> None:
    columns = st.columns(min(len(quantities), 2))
    for number, quantity in enumerate(quantities):
        with columns[number % 2], widgets.guard():
            _draw(sweep(emulator, quantity, design, [name]), f"explore.curve.{number}")


def _contour(emulator: Emulator, quantities: list[Quantity], design: np.ndarray, names: tuple[str, str]) -> None:
    by_text = {quantity.text: quantity for quantity in quantities}
    plot, controls = st.columns([5, 3])
    constraints: list[Constraint] = []
    with controls:
        quantity = by_text[_pick("Quantity on the map", list(by_text), "explore.mapped", quantities[0].text)]
        count = st.selectbox("Constraints to shade", range(9), key=state.kept("explore.constraints", 1), width=240)
        for number in range(1, count + 1):
            constraints += constraint_builder(
                emulator.study, f"explore.constraint.{number}", label=f"Constraint {number}"
            )
    with plot, widgets.guard():
        _draw(sweep(emulator, quantity, design, names, constraints), "explore.contour")


def _draw(swept: Sweep, key: str) -> None:
    widgets.chart((contour_figure if swept.inputs[1:] else curve_figure)(swept), key=key)
    for note in swept.notes:
        st.caption(widgets.md(note))


def _pick(label: str, options: list[str], key: str, default: str) -> str:
    if st.session_state[state.kept(key, default)] not in options:
        st.session_state[key] = default
    return st.selectbox(label, options, key=key, width=240)
