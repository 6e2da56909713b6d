"""Choosing what to validate, starting it in the background, and knowing when its result no longer holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from finefield.analysis.holdout import BASELINE, setups_for
from finefield.analysis.scoreboard import Validation, data_mark, usual_scoring
from finefield.analysis.validation import validate_steps
from finefield.digits import counted
from finefield.emulators import METHODS, Setup
from finefield.examples import example_of
from finefield.io.project import Project
from finefield.io.validations import with_validation
from finefield.study import Study
from finefield.ui import entry, jobs, state, training, widgets
from finefield.ui.request import Request
from finefield.ui.widgets import md

KIND = "validation"
_ON, _FOLDS, _FOLLOWED = "validate.on", "validate.folds", "validate.followed"
_FOLD_COUNT = "the number of folds"
_USUAL_FOLDS = 5


def sources(mark: str, setups: Mapping[str, Setup]) -> dict[str, Any]:
    """What scores depend on. `mark` is from `data_mark`."""
    found: dict[str, Any] = {"the data": mark}
    for method, setup in setups.items():
        name = training.title(method)
        found |= {f"the kernel of {name}": setup.kernel, f"the seed of {name}": setup.seed}
    return found


def present_sources(study: Study, on: str) -> dict[str, Any]:
    mark = state.memo(study, ("data mark", on), lambda: data_mark(study, on))
    return sources(mark, {method: each.setup for method, each in state.project().emulators.items()})


def current(project: Project, study: Study) -> Validation | None:
    """Draw the choices and the progress. Returns the validation that they describe, if it has been made."""
    active = project.emulator() if project.emulators else None
    trained = list(dict.fromkeys([active.method, *project.emulators])) if active else [training.DEFAULT]
    _follow_latest(project)
    with st.container(border=True, horizontal=True, vertical_alignment="bottom"):
        methods = entry.several(
            "Methods to compare",
            list(METHODS),
            # Training another method starts the choice afresh, so that it is not left out unnoticed.
            key=state.kept(f"validate.methods.{'.'.join(sorted(trained))}", trained),
            format_func=training.title,
            placeholder="Choose one or more",
            help=f"Each is fitted as it was trained. {training.title(BASELINE)} is always scored too: it shows what "
            "the coarse runs add.",
        )
        on = _scored_runs(study)
        folds = _folds() if on == "folds" else 1
        busy = jobs.running(KIND)
        asked = st.button("Validate", type="primary", icon=":material/play_arrow:", disabled=not methods or busy)
    now = present_sources(study, on) | {_FOLD_COUNT: min(folds, len(study.levels[-1]))}
    request = Request(KIND, on, study, now)
    first_visit = jobs.get(KIND) is None and not project.saved(KIND) and (active or example_of(study))
    if methods and (asked or first_visit):
        seed = active.seed if active else 0
        setups = list(setups_for(methods, seed, trained=project.emulators).values())
        request.start(validate_steps(study, setups, folds, seed, on=on), "Validating", with_validation)
    if not request.watch(busy) and on not in state.project().saved(KIND):
        widgets.prompt("Press **Validate** to see how well each method predicts fine runs that it has not seen.")
    if (validation := request.result("The last validation", "Validate", _recorded)) is None:
        return None
    if missing := [
        training.title(name) for name in METHODS if name in {*methods, *project.emulators} - {*validation.methods}
    ]:
        st.info(md(f"Not scored below: {', '.join(missing)}. Choose the methods above and validate again."))
    return validation.relabelled(study)


def _recorded(validation: Validation) -> dict[str, Any]:
    return sources(validation.fingerprint, validation.setups) | {_FOLD_COUNT: validation.fold_count}


def _follow_latest(project: Project) -> None:
    """Set the controls to a validation that they have not yet shown, such as one made by the command."""
    if not (saved := project.saved(KIND)):
        return
    latest: Validation = list(saved.values())[-1].value
    mark = [latest.on, latest.fold_count, latest.fingerprint]
    if st.session_state[state.kept(_FOLLOWED, [])] != mark:
        st.session_state.update({_FOLLOWED: mark, _ON: latest.on})
        if latest.on == "folds":
            chosen = str(st.session_state[state.kept(_FOLDS, _USUAL_FOLDS)]).strip()
            if not chosen.isdecimal() or latest.fold_count != min(int(chosen), len(latest.runs)):
                st.session_state[_FOLDS] = max(latest.fold_count, 2)


def _scored_runs(study: Study) -> str:
    if study.test is None:
        return "folds"
    names = {"test": f"The {counted(len(study.test), 'test run')}", "folds": "Cross-validation"}
    key = state.kept(_ON, usual_scoring(study))
    return st.radio("Score on", list(names), key=key, format_func=names.__getitem__, horizontal=True, on_change=_show)


def _show() -> None:
    """A report carries the latest validation, so the one on screen becomes that."""
    on = st.session_state[_ON]

    def change(project: Project) -> Project:
        saved = project.saved(KIND)
        return replace(project, results=project.results | {KIND: dict(sorted(saved.items(), key=lambda s: s[0] == on))})

    if on in list(state.project().saved(KIND))[:-1]:
        state.handle().add_result(change)


def _folds() -> int:
    tip = "The fine runs are split into this many groups, and each group is held out in turn."
    return entry.whole("Folds", _FOLDS, _USUAL_FOLDS, 2, help=tip, width=130)
