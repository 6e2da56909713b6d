"""Posing a problem: objectives, constraints, bounds and settings."""

from contextlib import suppress
from itertools import count
from typing import Any

import streamlit as st

from finefield.analysis.distributions import Scatter, read_scatter
from finefield.digits import exact, shown
from finefield.errors import FinefieldError
from finefield.examples import Preset, example_of
from finefield.optimization import Problem
from finefield.optimization.problem import EVALUATIONS, MAX_EVALUATIONS, MAX_OBJECTIVES, MAX_POPULATION, POPULATION
from finefield.quantities import Constraint
from finefield.quantities.quantity import check_order
from finefield.report.ranking import ranked_quantities
from finefield.study import Study
from finefield.study.kinds import described
from finefield.ui import entry, state, widgets
from finefield.ui.analyse.tolerances import scatter_inputs
from finefield.ui.quantity_builder import constraint_builder, constraint_parts, first_offered, quantity_builder
from finefield.ui.widgets import md

_GOALS, _LIMITS = "optimize.goals", "optimize.limits"
_CONFIDENCES = (0.5, 0.8, 0.9, 0.95, 0.99)


def problem_form(study: Study) -> Problem | None:
    """The problem as it stands on screen; None while part of it is missing or wrong."""
    _presets(study)
    with st.container(border=True), widgets.guard():
        goals, limits = _goals(study), _limits(study)
        with entry.checked():
            bounds, integers = _bounds(study)
            settings = _settings(study, constrained=bool(limits))
        if not all(text for _, text in goals) or not all(limits):
            return None
        constraints = [part for row in limits for part in row]
        check_order(constraints)
        maximize, minimize = ([text for aim, text in goals if aim == wanted] for wanted in ("Maximise", "Minimise"))
        subject_to = [each.text for each in constraints]
        return Problem.of(maximize, minimize, subject_to, bounds, integers, **settings).pinned(study)
    return None


def fill(study: Study, problem: Problem) -> None:
    """Put a problem in the form. For callbacks, which run before the widgets are drawn."""
    if lacking := {name: text for name, text in problem.quantities.items() if name not in study.quantities}:
        study = state.update(lambda project: project.defining(lacking)).need_study()
    goals = [("Maximise", text) for text in problem.maximize] + [("Minimise", text) for text in problem.minimize]
    values: dict[str, Any] = {_GOALS: list(range(len(goals))), _LIMITS: list(range(len(problem.subject_to)))}
    for number, (sense, text) in enumerate(goals):
        values |= {f"{_GOALS}.{number}.sense": sense, f"{_GOALS}.{number}": text}
    for number, text in enumerate(problem.subject_to):
        values |= {f"{_LIMITS}.{number}.{part}": value for part, value in constraint_parts(study, text).items()}
    scatter = read_scatter(study, {name: given for name, given in problem.scatter.items() if name in study.input_names})
    for each in (each for each in study.inputs if each.is_choice):
        values[f"optimize.among.{each.name}"] = []
        with suppress(FinefieldError):  # the study may have lost a choice since
            chosen = each.within(problem.bounds[each.name]).values if each.name in problem.bounds else ()
            values[f"optimize.among.{each.name}"] = [each.labels[value] for value in chosen]
    for name in (each.name for each in study.inputs if not each.is_choice):
        low, high = problem.bounds.get(name, (None, None))
        values |= {f"optimize.low.{name}": low, f"optimize.high.{name}": high}
        values[f"optimize.whole.{name}"] = name in problem.integers
        if problem.scatter:
            values |= _scatter_values(f"optimize.scatter.{name}", scatter.get(name))
    values |= {
        f"optimize.{name}": getattr(problem, name) for name in ("confidence", "population", "evaluations", "seed")
    }
    st.session_state.update(values | {"optimize.robust": bool(problem.scatter)})


def _scatter_values(key: str, scatter: Scatter | None) -> dict[str, Any]:
    if scatter is None:
        return {f"{key}.kind": "none"}
    width = scatter.width * (100 if scatter.relative else 1)
    return {f"{key}.kind": scatter.kind, f"{key}.width": width, f"{key}.relative": scatter.relative}


def _presets(study: Study) -> None:
    example = example_of(study)
    if example is None or not example.presets:
        return
    presets: dict[str, Preset] = {preset.title: preset for preset in example.presets}

    st.menu_button(
        "Start from one of this example's problems",
        list(presets),
        key="optimize.preset",
        on_click=lambda: fill(study, Problem.of(**presets[st.session_state["optimize.preset"]].arguments)),
    )


def _add(rows: str, first: dict[str, Any]) -> None:
    number = next(number for number in count() if number not in st.session_state[rows])
    st.session_state[rows] = [*st.session_state[rows], number]
    st.session_state.update({f"{rows}.{number}{part}": value for part, value in first.items()})


def _remove_button(rows: str, number: int, disabled: bool = False) -> None:
    def remove() -> None:
        st.session_state[rows] = [other for other in st.session_state[rows] if other != number]

    key = f"{rows}.{number}.remove"
    with st.container(width="content", gap=None):
        st.space(26)  # the height of the labels beside it
        st.button("Remove", key, on_click=remove, type="tertiary", disabled=disabled)


def _goals(study: Study) -> list[tuple[str, str]]:
    """(sense, text) of each objective; the text is empty if it cannot be read."""
    st.markdown("**Objectives**")
    numbers, goals = st.session_state[state.kept(_GOALS, [0])], []
    for position, number in enumerate(numbers, 1):
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            peak = first_offered(study, f"{_GOALS}.{number}").startswith("max(")
            key = state.kept(f"{_GOALS}.{number}.sense", "Minimise" if peak else "Maximise")
            sense = st.selectbox(f"Aim {position}", ["Maximise", "Minimise"], key=key, width=125)
            with st.container(gap="xxsmall"):
                quantity = quantity_builder(study, f"{_GOALS}.{number}", label=f"Objective {position}")
            _remove_button(_GOALS, number, disabled=len(numbers) == 1)
        goals.append((sense, "" if quantity is None else quantity.text))
    usual = ranked_quantities(study)
    unused = next((text for text in usual if text not in [text for _, text in goals]), usual[0])
    st.button(
        "Add an objective",
        icon=":material/add:",
        on_click=_add,
        args=(_GOALS, {"": unused, ".sense": "Minimise"}),
        disabled=len(numbers) >= MAX_OBJECTIVES,
        help="With two or more you get a Pareto front: the designs where one can gain only if another loses.",
    )
    return goals


def _limits(study: Study) -> list[tuple[Constraint, ...]]:
    """The constraints of each row; none for a row that is incomplete."""
    st.markdown("**Constraints**")
    limits = []
    for position, number in enumerate(st.session_state[state.kept(_LIMITS, [])], 1):
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            with st.container(gap="xxsmall"):
                parts = constraint_builder(study, f"{_LIMITS}.{number}", label=f"Constraint {position}")
            _remove_button(_LIMITS, number)
        limits.append(parts)
    usual = ranked_quantities(study)
    first = {".quantity": next((text for text in usual if text.startswith("max(")), usual[0]), ".sign": "<="}
    st.button("Add a constraint", icon=":material/add:", on_click=_add, args=(_LIMITS, first | {".limit": None}))
    return limits


def _bounds(study: Study) -> tuple[dict[str, tuple[Any, ...]], list[str]]:
    bounds, integers, wider = dict[str, tuple[Any, ...]](), [], []
    fixed: dict[str, float] = {}
    with st.expander("Ranges of the inputs"):
        st.caption("An empty box keeps the end of the runs' range. Equal ends fix an input.")
        for variable, least, most in zip(study.inputs, *study.run_range, strict=True):
            name = variable.name
            if variable.is_choice:
                bounds |= {name: among} if (among := entry.among(variable, f"optimize.among.{name}")) else {}
                continue
            with st.container(horizontal=True, vertical_alignment="bottom"):
                keys = f"optimize.low.{name}", f"optimize.high.{name}"
                ends = entry.interval(name, keys, (least, most), variable.unit)
                if variable.range.discrete:
                    st.caption(described(variable).capitalize(), width=130)
                elif st.checkbox("Whole numbers", key=state.kept(f"optimize.whole.{name}", False)):
                    integers.append(name)
            if any(st.session_state[key].strip() for key in keys):
                bounds[name] = ends
                fixed |= {name: ends[0]} if ends[0] == ends[1] else {}
                if max(least - bounds[name][0], bounds[name][1] - most) > 0.02 * (most - least):
                    wider.append(name)
    if held := [f"{each.name} = {shown(fixed[each.name], each.unit)}" for each in study.inputs if each.name in fixed]:
        st.caption(md(f"Held fixed: {', '.join(held)}."))
    if study.rules:
        st.caption(md(f"Every design keeps the study's rules: {'; '.join(study.rules)}."))
    if wider:
        st.caption(f":material/warning: Beyond the runs, where predictions are extrapolations: {md(', '.join(wider))}.")
    return bounds, integers


def _settings(study: Study, constrained: bool) -> dict[str, Any]:
    with st.expander("Confidence, scatter and effort"):
        now = st.session_state[state.kept("optimize.confidence", 0.95)]
        first, second, third, fourth = st.columns(4)
        confidence = first.selectbox(
            "Constraints hold",
            sorted({*_CONFIDENCES, now}),
            key="optimize.confidence",
            format_func=lambda level: "On the mean" if level == 0.5 else f"{exact(100 * level)}% confidence",
            help="The emulator is not exact, so a design is kept this surely inside each limit.",
        )
        with second:
            population = entry.whole("Designs on the front", "optimize.population", POPULATION, 4, MAX_POPULATION)
        with third:
            evaluations = entry.whole("Most evaluations", "optimize.evaluations", EVALUATIONS, 8, MAX_EVALUATIONS)
        with fourth:
            seed = entry.whole("Seed", "optimize.seed", 0, 0, 2**32 - 1)
        robust = st.toggle(
            "Constraints must also hold when the inputs scatter", key=state.kept("optimize.robust", False)
        )
        scatter = scatter_inputs(study, "optimize.scatter") if robust else None
    if constrained and confidence == 0.5:
        st.caption(":material/warning: A design on a limit that is held on the mean is as likely to break it as not.")
    return {
        "confidence": confidence,
        "population": population,
        "evaluations": evaluations,
        "seed": seed,
        "scatter": scatter,
    }
