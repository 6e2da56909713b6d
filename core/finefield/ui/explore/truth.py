"""Checking a prediction against the solver, for a built-in example."""

from dataclasses import dataclass

import numpy as np
import streamlit as st

from finefield.analysis import scores
from finefield.emulators import Emulator
from finefield.examples import example_of
from finefield.examples.record import Simulator
from finefield.study import Study
from finefield.ui import state, widgets
from finefield.ui.explore.viewer import View
from finefield.ui.field_view import show_comparison
from finefield.ui.widgets import md

_ASKED = "explore.solve"
_SOLVED = "explore.solved"


@dataclass(frozen=True)
class Solved:
    study: str  # its fingerprint
    design: list[float]
    fields: dict[str, np.ndarray]


def button(emulator: Emulator) -> None:
    if state.memo(emulator.study, "simulator", lambda: _simulator(emulator.study)) is not None:
        st.button(
            "Run the solver here",
            _ASKED,
            "Solve this design on the fine mesh, and compare. The run is not added to the study.",
            icon=":material/play_arrow:",
            type="primary",
        )


def comparison(emulator: Emulator, view: View) -> None:
    """True and error maps, for as long as the sliders stay at the design that was solved."""
    study, design = emulator.study, view.design.tolist()
    with st.container():
        if st.session_state.get(_ASKED) and (simulate := _simulator(study)) is not None:
            with widgets.guard(), st.spinner("Solving on the fine mesh…"):
                fields = simulate(dict(zip(study.input_names, design, strict=True)), len(study.levels) - 1)
                st.session_state[_SOLVED] = Solved(study.fingerprint, design, fields)
        solved: Solved | None = st.session_state.get(_SOLVED)
        if solved is not None and (solved.study, solved.design) == (study.fingerprint, design):
            for output in study.outputs:
                if output == view.field or study.is_scalar(output):
                    _compare(emulator, view.design, output, np.ravel(solved.fields[output]))


def _simulator(study: Study) -> Simulator | None:
    """The example's solver, unless the study has been given other inputs or meshes since."""
    example = example_of(study)
    if example is None or set(study.input_names) != set(example.simulate.ranges):
        return None
    if len(study.levels) != len(example.simulate.refinements):
        return None
    meshes = example.simulate.meshes(-1)
    for output in study.outputs:
        own, solvers = study.mesh(output), meshes.get(output)
        if output not in meshes or not (own is solvers if own is None or solvers is None else own.same_as(solvers)):
            return None
    return example.simulate


def _compare(emulator: Emulator, design: np.ndarray, output: str, true: np.ndarray) -> None:
    study, predicted = emulator.study, emulator.predict(design[None])[output]
    mean, low, high = (np.ravel(values) for values in (predicted.mean, *predicted.interval(0.95)))
    unit = f" {study.units[output]}".rstrip()
    if (mesh := study.mesh(output)) is None:
        where = "inside" if low[0] <= true[0] <= high[0] else "outside"
        st.markdown(
            f"The solver gives **{md(output)}** = {md(f'{true[0]:.6g}{unit}')}, against a prediction of "
            f"{md(f'{mean[0]:.6g}{unit}')}. That is {where} the 95% interval."
        )
        return
    error, held = scores.rmse(mean[None], true[None]), scores.coverage(low[None], high[None], true[None])
    st.markdown(
        f"Against the solver, the RMS error of **{md(output)}** is {md(f'{error:.3g}{unit}')}. "
        f"The 95% interval holds the true value at {held:.0%} of the points."
    )
    show_comparison(mesh, mean, true, output, study.units[output], f"explore.truth.{output}", (low, high))
