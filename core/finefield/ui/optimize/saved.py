"""The project's saved optimisations: choosing, renaming, deleting and comparing them."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from finefield.errors import FinefieldError
from finefield.io.project import Project
from finefield.optimization import Result
from finefield.optimization.result import KIND
from finefield.study import Study
from finefield.ui import state, widgets
from finefield.ui.optimize.form import fill

_SHOWN, _LATEST, _OTHERS = "optimize.shown", "optimize.latest", "optimize.others"


def choose(study: Study) -> tuple[str, Result, dict[str, Result]]:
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
            st.button("Delete it", on_click=_delete, args=(name,))
    widgets.out_of_date(saved[name], "This optimisation")
    if others:
        st.dataframe(_comparison([name, *others]), placeholder="")
    return name, saved[name].value, {other: saved[other].value for other in others}


def _delete(name: str) -> None:
    state.update(lambda latest: latest.without_result(KIND, name))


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
    for name in names:
        result: Result = project.result(KIND, name)
        problem = result.problem
        stale = project.out_of_date(project.saved(KIND)[name])
        columns[name] = {
            "Emulator": result.method + " (out of date)" * stale,
            "Constraints": "; ".join(problem.subject_to) or "none",
            "Confidence": f"{100 * problem.confidence:g}%",
            "Scatter": "; ".join(f"{item} {spread}" for item, spread in problem.scatter.items()) or "none",
            "Bounds": "; ".join(f"{item} {low:g} to {high:g}" for item, (low, high) in problem.bounds.items())
            or "runs",
            "Feasible designs": str(len(result.table) * result.feasible),
            "Evaluations": f"{result.evaluations:,}" + " (stopped)" * (not result.finished),
        }
        for text, sign in zip(problem.objectives, problem.signs, strict=True):
            best = f"{sign * (sign * result.table[text]).min():.6g} {result.units[text]}"
            columns[name][f"{'Least' if sign > 0 else 'Greatest'} {text}"] = best if result.feasible else ""
    return pd.DataFrame(columns)
