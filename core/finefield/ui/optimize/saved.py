"""The project's saved optimisations: choosing, renaming, deleting and comparing them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import pandas as pd
import streamlit as st

from finefield.analysis.distributions import read_scatter
from finefield.digits import column_digits, exact, together
from finefield.errors import FinefieldError
from finefield.io.project import Project
from finefield.optimization import OptimizationResult, Problem
from finefield.optimization.result import KIND
from finefield.study import Study
from finefield.study.arrays import listing
from finefield.ui import state, widgets
from finefield.ui.optimize.form import fill
from finefield.ui.widgets import md

_SHOWN, _LATEST, _OTHERS = "optimize.shown", "optimize.latest", "optimize.others"
_DELETED, _UNDO_DEPTH = "deleted optimization", 5


def choose(study: Study) -> tuple[str, OptimizationResult, dict[str, OptimizationResult]]:
    """The name and result on show, and the others to set beside it. A new result comes to the front."""
    saved, session = state.project().saved(KIND), st.session_state
    names = list(saved)[::-1]
    if session[state.kept(_LATEST, "")] != names[0] or session[state.kept(_SHOWN, "")] not in names:
        state.kept(_SHOWN, "")
        session[_LATEST] = session[_SHOWN] = names[0]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Saved optimisation", names, key=_SHOWN)
        rest = [other for other in names if other != name]
        session[_OTHERS] = [other for other in session[state.kept(_OTHERS, [])] if other in rest]
        others = st.multiselect("Compare with", rest, key=_OTHERS, max_selections=6, placeholder="None") if rest else []
        with st.popover("More"):
            st.text_input("Name", name, key=f"optimize.name.{name}", on_change=_rename, args=(name,), width=360)
            st.button("Put its problem in the form", on_click=fill, args=(study, saved[name].value.problem))
            st.button("Delete it", on_click=_move, args=(name, KIND, _DELETED))
        undo_menu()
    if _stale(name):
        widgets.out_of_date(saved[name], "This optimisation")
    if others:
        st.dataframe(_comparison([name, *others]), placeholder="")
    return name, saved[name].value, {other: saved[other].value for other in others}


def _stale(name: str) -> bool:
    """Confirming a result does not put it out of date."""
    project = state.project()
    saved = project.saved(KIND)[name]
    return project.out_of_date(saved) and not saved.value.only_confirmed(project.need_study())


def undo_menu() -> None:
    """Offer back the last few that were deleted."""
    if names := list(state.project().saved(_DELETED))[::-1]:
        key = "optimize.undo"
        st.menu_button(
            "Undo a deletion",
            names,
            key=key,
            icon=":material/undo:",
            format_func=md,
            on_click=lambda: _move(st.session_state[key], _DELETED, KIND),
        )


def _move(name: str, source: str, target: str) -> None:
    state.update(partial(_moved, name, source, target))


def _moved(name: str, source: str, target: str, project: Project) -> Project:
    if (result := project.saved(source).get(name)) is None:  # another tab has moved it
        return project
    held = project.saved(target)
    free = next(each for n in count(1) if (each := f"{name} ({n})" if n > 1 else name) not in held)
    moved = list((held | {free: result}).items())[-_UNDO_DEPTH * (target == _DELETED) :]
    project = project.without_result(source, name)
    return replace(project, results=project.results | {target: dict(moved)})


def _rename(old: str) -> None:
    new = st.session_state[f"optimize.name.{old}"].strip()

    def change(project: Project) -> Project:
        if new in project.saved(KIND):
            raise FinefieldError(f"Another optimisation is called '{new}'. Choose a different name.")
        renamed = {new if name == old else name: result for name, result in project.saved(KIND).items()}
        return replace(project, results=project.results | {KIND: renamed})

    if new and new != old:
        with widgets.guard():
            latest = state.update(change)
            st.session_state.update({_SHOWN: new, _LATEST: list(latest.saved(KIND))[-1]})


def _comparison(names: list[str]) -> pd.DataFrame:
    """A column for each optimisation: how it was posed, and the best that it found."""
    project, columns = state.project(), {}
    best: dict[tuple[str, str], dict[str, float]] = {}
    digits: dict[tuple[str, str], int] = {}
    for name in names:
        result: OptimizationResult = project.result(KIND, name)
        problem = result.problem
        stale = _stale(name) or result.overtaken(project.need_study())
        columns[name] = {
            "Emulator": result.made_by + " (out of date)" * stale,
            "Constraints": "; ".join(problem.subject_to) or "none",
            "Confidence": f"{exact(100 * problem.confidence)}%",
            "Scatter": "; ".join(f"{item} {spread}" for item, spread in problem.scatter.items()) or "none",
            "Bounds": "; ".join(f"{item} {_bound(ends)}" for item, ends in problem.bounds.items()) or "runs",
            "Feasible designs": str(len(result.table) * result.feasible),
            "Evaluations": f"{result.evaluations:,}" + " (stopped)" * (not result.finished),
        }
        for text, sign in zip(problem.objectives, problem.signs, strict=True) if result.feasible else ():
            meaning = f" = {problem.quantities[text]}" if text in problem.quantities else ""
            row = f"{'Least' if sign > 0 else 'Greatest'} {text}{meaning}", result.units[text]
            best.setdefault(row, {})[name] = sign * (sign * result.table[text]).min()
            digits[row] = max(digits.get(row, 0), column_digits(result.table[text]))
    for (title, unit), values in best.items():
        for name, text in zip(values, together(values.values(), digits[title, unit]), strict=True):
            columns[name][title] = f"{text} {unit}".strip()
    return pd.DataFrame(columns)


def _bound(ends: tuple[Any, ...]) -> str:
    """A range, or some of a choice's values."""
    return ", ".join(ends) if isinstance(ends[0], str) else " to ".join(map(exact, ends))


def describe(result: OptimizationResult, form: Problem | None, study: Study) -> None:
    """Say what was solved, and whether the form now asks for something else."""
    problem = result.problem
    names = [f"{name} is {text}." for name, text in problem.quantities.items()]
    st.caption(md(" ".join([result.posed, *names, f"Found by {result.made_by}."])))
    if redefined := [name for name, text in problem.quantities.items() if study.quantities.get(name, text) != text]:
        st.warning(md(f"Since this was solved, {listing(redefined)} has been redefined."), icon=":material/history:")
    elif form is None or _meaning(form, study) != _meaning(problem, study):
        st.info("This result is for another problem than the one in the form above.", icon=":material/history:")


def _meaning(problem: Problem, study: Study) -> object:
    """Equal for problems that differ only in spelling, or in how hard they are searched."""
    with suppress(FinefieldError):
        quantities, constraints = problem.read(study)
        aims = [{quantities[text].root for text in texts} for texts in (problem.maximize, problem.minimize)]
        limits = {(each.quantity.root, each.upper, each.limit) for each in constraints}
        scatter = {name: str(each) for name, each in read_scatter(study, problem.scatter).items()}
        return aims, limits, problem.bounds, set(problem.integers), limits and (problem.confidence, scatter)
    return None
