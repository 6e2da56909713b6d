"""The live viewer as a Streamlit component. It predicts in the browser, and reports its design when a drag ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import streamlit as st

from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.quantities import Quantity
from finefield.report.packing import asset, pack, script
from finefield.report.readings import cards
from finefield.report.scene import drawn_fields, drawn_vectors, scene
from finefield.ui import state, widgets
from finefield.ui.explore import remembered
from finefield.ui.explore.still import still_viewer

_WIDGET = "explore.viewer"

_component = st.components.v2.component("finefield_viewer", js=script("component.js"), css=asset("viewer.css"))


@dataclass(frozen=True, eq=False)
class ViewerState:
    design: np.ndarray  # (inputs,), in the user's units
    field: str | None  # the one on screen, which may be a vector; None if there is no field to draw


def live_viewer(emulator: Emulator, quantities: Sequence[Quantity]) -> ViewerState:
    """Draw the sliders, the prediction and the values of `quantities`."""
    study, token = emulator.study, state.token(emulator)
    now = remembered.opening().state(emulator)
    message: dict[str, Any] = {"token": token, "state": now}
    if _reported().get("token") != token:
        try:
            message["scene"] = state.memo(emulator, "scene", lambda: scene(emulator))
        except FinefieldError as error:
            st.caption(f"The field follows a slider when it is let go. {widgets.md(error)}")
            return ViewerState(*still_viewer(emulator, quantities, now))
    message["readings"] = cards(emulator, quantities, now)
    _component(key=_WIDGET, data=pack(message), on_view_change=lambda: remembered.remember(study, _reported()))
    design, field = np.array(now["design"]), now["field"]
    first = next(iter(drawn_vectors(emulator).get(field, {"": field}).values()))
    return ViewerState(
        design, field if first in drawn_fields(emulator) and not emulator.withheld(first, design)[0] else None
    )


def _reported() -> dict[str, Any]:
    return (st.session_state.get(_WIDGET) or {}).get("view") or {}
