"""Choosing quantities, and their values at the sliders' design."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import streamlit as st

from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.examples import example_of
from finefield.quantities import Estimate, Quantity, usual_quantities
from finefield.study import Study
from finefield.ui import state
from finefield.ui.quantity_builder import quantity_builder

_CHOSEN = "explore.quantities"


@dataclass(frozen=True)
class Reading:
    """A quantity at one design, as it is shown."""

    name: str
    value: str
    interval: str


def choose(study: Study) -> list[Quantity]:
    """Widgets for a list of quantities. Remembered ones that this study cannot give are dropped."""
    suggested = _suggested(study)
    remembered = st.session_state[state.kept(_CHOSEN, suggested[:2])]
    texts = [text for text in remembered if _read(study, text) is not None]
    if texts != remembered:
        st.session_state[_CHOSEN] = texts = texts or suggested[:2]
    with st.container(horizontal=True, vertical_alignment="center"):
        options = list(dict.fromkeys([*suggested, *texts]))
        st.multiselect(
            "Quantities", options, key=_CHOSEN, label_visibility="collapsed", placeholder="Choose quantities"
        )
        with st.popover("Build another", icon=":material/function:"):
            built = quantity_builder(study, "explore.builder")
            more = [*texts, built.text] if built is not None and built.text not in texts else None
            st.button(
                "Add it",
                type="primary",
                disabled=more is None,
                on_click=st.session_state.update,
                args=({_CHOSEN: more},),
            )
    return [quantity for text in texts if (quantity := _read(study, text)) is not None]


def reading(emulator: Emulator, quantity: Quantity, design: np.ndarray) -> Reading:
    value, low, high = _figures(quantity.on(emulator).estimate(design[None]))
    return Reading(quantity.text, f"{value} {quantity.unit}".strip(), f"95% interval {low} to {high}")


def _suggested(study: Study) -> list[str]:
    """The usual quantities. The first is followed by what an example's last preset seeks."""
    example = example_of(study)
    sought = [text for preset in example.presets[-1:] for text in preset.maximize] if example else []
    first, *others = usual_quantities(study)
    sought = [text for text in sought if (quantity := _read(study, text)) is not None and quantity.outputs]
    return list(dict.fromkeys([first, *sought, *others]))


def _read(study: Study, text: str) -> Quantity | None:
    with suppress(FinefieldError):
        return state.memo(study, ("explore.quantity", text), lambda: Quantity.of(text, study))
    return None


def _figures(estimate: Estimate) -> list[str]:
    """The value and its interval's ends, in enough digits to tell them apart."""
    mean, low, high = (float(values[0]) for values in (estimate.mean, *estimate.interval()))
    digits = int(np.clip(np.log10(abs(mean) / (high - low)) + 3, 4, 8)) if mean and 0 < high - low < np.inf else 5
    return ["undefined" if np.isnan(value) else f"{value:.{digits}g}" for value in (mean, low, high)]
