"""Checking a prediction against the solver, for a built-in example."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import streamlit as st

from finefield import digits
from finefield.analysis import scores
from finefield.emulators import Emulator
from finefield.examples import example_of
from finefield.examples.record import ExampleSolver
from finefield.quantities import Quantity, quote
from finefield.report.opening import readable
from finefield.study import Mesh, Study
from finefield.ui import state, widgets
from finefield.ui.explore.viewer import ViewerState
from finefield.ui.field_view import show_comparison
from finefield.ui.widgets import md

_ASKED = "explore.solve"
_SOLVED = "explore.solved"


@dataclass(frozen=True)
class Solved:
    study: str  # its fingerprint
    design: list[float]
    fields: dict[str, np.ndarray]
    meshes: dict[str, Mesh | None]


def button(emulator: Emulator) -> None:
    if state.memo(emulator.study, "simulator", lambda: _simulator(emulator.study)) is not None:
        st.button(
            "Run the solver here",
            _ASKED,
            "Solve this design on the fine mesh, and compare. The run is not added to the study.",
            icon=":material/play_arrow:",
            type="primary",
        )


def comparison(emulator: Emulator, view: ViewerState, quantities: Sequence[Quantity]) -> None:
    """True values and error maps, for as long as the sliders stay at the design that was solved."""
    study, design = emulator.study, view.design.tolist()
    with st.container():
        if st.session_state.get(_ASKED) and (simulate := _simulator(study)) is not None:
            with widgets.guard(), st.spinner("Solving on the fine mesh…"):
                named, level = dict(zip(study.input_names, design, strict=True)), len(study.levels) - 1
                fields, meshes = simulate(named, level), simulate.meshes(level, named)
                st.session_state[_SOLVED] = Solved(study.fingerprint, design, fields, meshes)
        solved: Solved | None = st.session_state.get(_SOLVED)
        if solved is not None and (solved.study, solved.design) == (study.fingerprint, design):
            scalars = readable(study, [quote(name) for name in study.outputs if study.is_scalar(name)])
            for quantity in {each.text: each for each in [*quantities, *scalars] if each.outputs}.values():
                _compare_value(emulator, view.design, quantity, solved)
            if view.field is not None:
                _compare_field(emulator, view.design, _component(study, view.field), solved)


def _component(study: Study, field: str) -> str:
    """Errors are compared one component at a time."""
    if field not in study.vectors:
        return field
    return widgets.field_picker(study, "explore.truth.component", list(study.vectors[field].values()), "Component")


def _simulator(study: Study) -> ExampleSolver | None:
    """The example's solver, unless the study has been given other inputs or meshes since."""
    example = example_of(study)
    if example is None or set(study.input_names) != set(example.simulate.ranges):
        return None
    if len(study.levels) != len(example.simulate.refinements):
        return None
    if set(study.outputs) - set(example.simulate.meshes(-1)) or example.simulate.misplaced(study, -1):
        return None
    return example.simulate


def _compare_value(emulator: Emulator, design: np.ndarray, quantity: Quantity, solved: Solved) -> None:
    fields = {name: np.reshape(values, (1, -1)) for name, values in solved.fields.items()}
    meshes = {name: [mesh] for name, mesh in solved.meshes.items() if mesh is not None}
    estimate, true = quantity.on(emulator).estimate(design[None]), quantity.from_fields(design[None], fields, meshes)[0]
    (low,), (high,) = estimate.interval()
    measured, predicted = (md(f"{text} {quantity.unit}".strip()) for text in digits.together([true, estimate.mean[0]]))
    st.markdown(
        f"The solver gives **{md(quantity.text)}** = {measured}, against a prediction of {predicted}. "
        f"That is {'inside' if low <= true <= high else 'outside'} the 95% interval."
    )


def _compare_field(emulator: Emulator, design: np.ndarray, output: str, solved: Solved) -> None:
    study, predicted = emulator.study, emulator.predict(design[None])[output]
    mean, low, high = (np.ravel(values) for values in (predicted.mean, *predicted.interval(0.95)))
    mesh, true = solved.meshes[output] if study.moves(output) else study.mesh(output), np.ravel(solved.fields[output])
    assert mesh is not None, "it is a field"
    error, held = scores.rmse(mean[None], true[None]), scores.coverage(low[None], high[None], true[None])
    st.markdown(
        f"Against the solver, the RMS error of **{md(output)}** is {md(digits.shown(error, study.units[output], 3))}. "
        f"The 95% interval holds the true value at {held:.0%} of the points."
    )
    show_comparison(mesh, mean, true, output, study.units[output], f"explore.truth.{output}", (low, high))
