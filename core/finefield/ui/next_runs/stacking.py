"""A stacking design: the runs that bring one output within a tolerance of the exact solution."""

from typing import Any

import numpy as np
import streamlit as st

from finefield import changes
from finefield.advice import NORMS, Advice, StackingStep, stacking_step
from finefield.digits import counted, shown
from finefield.examples import example_of
from finefield.plots.advice import bound_figure
from finefield.plots.fields import field_figure
from finefield.study import Study
from finefield.study.domain import Domain
from finefield.ui import entry, state, widgets
from finefield.ui.next_runs import sheet
from finefield.ui.widgets import md


@entry.checked()
def choices(study: Study) -> dict[str, Any] | None:
    """The arguments for `stacking_step`, once there is a tolerance."""
    which, limit, measure, finer = st.columns(4)
    with which:
        output = (
            widgets.field_picker(study, "next_runs.output", study.targets, label="Output") if study.outputs else None
        )
    unit = study.unit(output) if output else ""
    # Each output has its own unit, so each keeps its own tolerance. One typed before any run carries over.
    earlier = st.session_state[state.kept("next_runs.tolerance.None", "")]
    key = state.kept(f"next_runs.tolerance.{output}", earlier)
    with limit:
        tolerance = entry.optional("Tolerance", key, None, unit, least=0, placeholder="In the output's unit")
    names = {name: f"The {meaning} error" for name, meaning in NORMS.items()}
    norm = measure.selectbox(
        "Applies to", list(NORMS), format_func=names.__getitem__, key=state.kept("next_runs.norm", "l2")
    )
    example = example_of(study)
    ratio = 2 if example is None else example.simulate.refinements[1] / example.simulate.refinements[0]
    with finer:
        tip = "How many times smaller the cells get, along one side, at every step from level to level."
        refinement = entry.number("Mesh refinement", "next_runs.refinement", ratio, least=1.05, help=tip)
    if tolerance is None:
        widgets.prompt(
            "Type the error that you can accept against the exact solution, the mesh's own error included. "
            "This page then says how many runs each level needs, and whether a finer mesh is needed."
        )
        return None
    return {"tolerance": tolerance, "output": output, "norm": norm, "refinement": refinement}


def step_for(study: Study, request: dict[str, Any]) -> StackingStep:
    with st.spinner("Estimating the errors"):
        return state.memo(study, ("stacking", *request.items()), lambda: stacking_step(study, **request))


def show(study: Study, step: StackingStep) -> Advice | None:
    """Returns the advice, unless it needs a level that the study lacks."""
    (st.success if step.done else st.info)(md(step.summary))
    if step.errors is not None:
        unit = study.unit(step.errors.output)
        figures = {
            "Error between runs, at most": (step.emulation_bound, unit),
            "Finest mesh's error": (step.mesh_bound, unit),
            "Order of convergence": (step.order, ""),
        }
        known = {
            label: shown(size, own, 3) for label, (size, own) in figures.items() if size is not None and size < np.inf
        }
        widgets.figures(dict.fromkeys(figures, "not known") | known)
    if step.verdict:
        st.markdown(md(step.verdict))
    if step.new_level_cost is None:
        sheet.show(step.advice)
        return step.advice
    first = counted(step.counts[-1], "run")
    st.caption(f"The finer level starts with {first}. Its cost below is a guess: correct it if you can.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        guess = step.new_level_cost
        cost = entry.number("Cost of a run there", f"next_runs.cost.{guess}", guess, least=0, width=200)
        if st.button("Add the finer level", type="primary"):
            count = len(study.levels)
            state.update(lambda p: p if len(p.need_study().levels) > count else changes.add_level(p, cost))
            st.rerun()
    return None


def draw_bounds(study: Study, step: StackingStep) -> None:
    if step.errors is None or np.isinf(step.bound):
        return
    output, domain = step.errors.output, Domain.whole(study.space)
    free = [study.inputs[column] for column in domain.free if domain.ranges[column].ordered]
    if not free:
        return
    mesh, unit = step.errors.emulator.study.mesh(output), study.unit(output)
    st.subheader("Bound on the error at each point")
    along = st.selectbox("Along", free, format_func=lambda each: each.name, width=240) if free[1:] else free[0]
    column = study.inputs.index(along)
    x = domain.section(domain.middle, [column], [np.union1d(along.range.grid(101), domain.middle[column])])
    x = x[~domain.breaks(x)]
    values = x[:, column]
    largest = np.array([np.nanmax(step.pointwise(design[None])) for design in x])
    figures = [bound_figure(along, values, largest, output, unit)]
    text = "The other inputs are at mid-range. " * (len(free) > 1)
    if mesh is not None:
        figures.append(field_figure(mesh, step.pointwise(x[None, largest.argmax()])[0], "bound", unit))
        text += "The curve is the largest bound in the field, and beside it is the whole field at the curve's peak."
    for index, (place, figure) in enumerate(zip(st.columns(len(figures)), figures, strict=True)):
        with place:
            widgets.chart(figure, f"next_runs.bound.{index}")
    st.caption(text)
