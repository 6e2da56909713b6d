"""The live viewer as a Streamlit component. It predicts in the browser, and reports its design when a drag ends."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import streamlit as st

from finefield.analysis.sweep import middle
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.plots.fields import field_figure
from finefield.plots.theme import SPREAD
from finefield.report.packing import asset, pack, script
from finefield.report.scene import scene
from finefield.study import Study
from finefield.ui import state, widgets
from finefield.ui.field_view import choose_cut

_KEPT = "explore.view"
_WIDGET = "explore.viewer"

_component = st.components.v2.component("finefield_viewer", js=script("component.js"), css=asset("viewer.css"))


@dataclass(frozen=True, eq=False)
class View:
    design: np.ndarray  # (inputs,), in the user's units
    field: str | None  # the one on screen; None if every output is a scalar


def live_viewer(emulator: Emulator) -> View:
    """Draw the sliders and the prediction."""
    study, token = emulator.study, state.token(emulator)
    kept = st.session_state[state.kept(_KEPT, {})]
    fields = [name for name in study.outputs if not study.is_scalar(name)]
    field = kept["field"] if kept.get("field") in fields else next(iter(fields), None)
    design, pinned = (_design(study, kept.get(name)) for name in ("design", "pinned"))
    design = design or state.memo(study, "middle", lambda: middle(study)).tolist()
    message: dict[str, Any] = {"token": token, "state": {"design": design, "pinned": pinned, "field": field}}
    if _reported().get("token") != token:
        try:
            message["scene"] = state.memo(emulator, "scene", lambda: scene(emulator))
        except FinefieldError as error:
            st.caption(f"The field follows a slider when it is let go. {widgets.md(error)}")
            return _still_viewer(emulator, design)
    _component(key=_WIDGET, data=pack(message), on_view_change=lambda: _remember(study))
    return View(np.array(design, dtype=float), field)


def _still_viewer(emulator: Emulator, start: list[float]) -> View:
    """The same by way of Python, for a model that is too large to send."""
    study, (side, main) = emulator.study, st.columns([1, 3])
    design = np.array(start)
    for column, each in enumerate(study.inputs):
        label = widgets.md(f"{each.name} ({each.unit})" if each.unit else each.name)
        if each.fixed:
            side.caption(f"{label}: {each.low:.10g}, fixed")
        else:
            low, high = min(each.low, start[column]), max(each.high, start[column])
            design[column] = side.slider(label, low, high, start[column], (high - low) / 200, "%.5g")
    if study.outside(design[None])[0]:
        side.warning("Outside the runs. The prediction and its interval may be far off.")
    with main:
        name = widgets.field_picker(study, "explore.still", scalars=False)
        if (mesh := study.mesh(name)) is None:
            return View(design, None)
        predicted, unit, cut = emulator.predict(design[None])[name], study.units[name], choose_cut(mesh, "explore.cut")
        low, high = (edge[0] for edge in predicted.interval(0.95))
        widgets.chart(field_figure(mesh, predicted.mean[0], name, unit, cut=cut, band=(low, high), title="Prediction"))
        widgets.chart(field_figure(mesh, (high - low) / 2, "± 95%", unit, cut=cut, title="Uncertainty", colours=SPREAD))
    return View(design, name)


def open_at(design: Mapping[str, float]) -> None:
    """Set where the sliders are when the Explore page is next opened."""
    kept = st.session_state[state.kept(_KEPT, {})]
    st.session_state[_KEPT] = kept | {"design": {name: float(value) for name, value in design.items()}}


def _reported() -> dict[str, Any]:
    return (st.session_state.get(_WIDGET) or {}).get("view") or {}


def _remember(study: Study) -> None:
    view = _reported()
    named = {name: dict(zip(study.input_names, view.get(name) or (), strict=False)) for name in ("design", "pinned")}
    st.session_state[_KEPT] = named | {"field": view.get("field")}


def _design(study: Study, named: Mapping[str, float] | None) -> list[float] | None:
    """A remembered design, unless it was for other inputs."""
    if not named or set(named) != set(study.input_names):
        return None
    return [each.low if each.fixed else named[each.name] for each in study.inputs]
