"""Every run of a study in a table, any one of them on its own mesh, and what can be done with it."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from finefield import changes
from finefield.changes.corrections import can_restore, can_set_aside
from finefield.changes.matching import Key, keyed
from finefield.io.formats import Source
from finefield.io.importing import overview
from finefield.plots.fields import field_figure
from finefield.report.comparison import Panel
from finefield.report.parts import is_part
from finefield.study import Run, Standing, Study
from finefield.study.ranking import ranked_outputs
from finefield.ui import state, widgets
from finefield.ui.data import changing
from finefield.ui.field_view import choose_cut, choose_step, show_parts
from finefield.ui.widgets import md

_ALL, _NOT_USED = "All runs", "Not used"


def show(study: Study, key: str, saved: bool = False) -> None:
    """Only a `saved` study's runs can be changed."""
    if not study.runs:
        return
    keys = state.memo(study, "run keys", lambda: list(keyed(study.runs)))
    places = _filtered(study, key)
    remembered = st.session_state.get(f"{key}.chosen")
    place = keys.index(remembered) if remembered in keys else None
    place = place if place in places else _usual(study, places)

    def choose(chosen: int) -> None:
        st.session_state[f"{key}.chosen"] = keys[chosen]

    choose(place)
    _table(study, places, place, choose, key)
    run, standing = study.runs[place], study.standings[place]
    fields = ranked_outputs(study, (name for name, own in run.outputs.items() if own.mesh is not None))
    labels = {each: f"{each + 1}: {study.runs[each].name} ({study.level_name(study.runs[each])})" for each in places}
    box = f"{key}.run.{hash(tuple(labels.values()))}"
    st.session_state[box] = place
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Run", places, format_func=labels.__getitem__, key=box, on_change=lambda: choose(st.session_state[box])
        )
        # Under one key, the browser would go on showing another project's field.
        output = st.selectbox("Field", fields, key=f"{key}.field.{hash(tuple(fields))}") if fields else None
        if saved:
            _actions(study, place, keys[place], key)
    with st.container():
        if not standing.used:
            st.info(md(f"'{run.name}' {_verdict(standing)}."), icon=":material/block:")
    if output is not None:
        with widgets.guard():
            _draw(run, output, {each.name: each.unit for each in study.output_types}[output], study.moves(output), key)


def _table(study: Study, places: list[int], place: int, choose: Callable[[int], None], key: str) -> None:
    """The ticked row is always the run that the buttons act on."""
    table = state.memo(study, "run table", lambda: overview.run_table(study))
    key = f"{key}.table.{hash(tuple(places))}"
    ticked = {"selection": {"rows": [places.index(place)]}}
    if key not in st.session_state or st.session_state[key]["selection"]["rows"] != ticked["selection"]["rows"]:
        st.session_state[key] = ticked
    formats = state.memo(study, "run formats", lambda: widgets.number_columns(table))
    st.dataframe(
        table.iloc[places],
        height="auto" if len(places) < 8 else 285,
        hide_index=False,
        column_config=formats | {overview.WHY: st.column_config.TextColumn(width="medium")},
        placeholder="",
        key=key,
        on_select=lambda: choose(places[st.session_state[key]["selection"]["rows"][0]]),
        selection_mode="single-row-required",
    )


def _verdict(standing: Standing) -> str:
    if standing.status == "replaced":
        return f"was replaced by {standing.reason}"
    if standing.by_user:
        return "was set aside by you"
    return f"is {'not used' if standing.status == 'failed' else standing.status}, since {standing.reason}"


def _filtered(study: Study, key: str) -> list[int]:
    groups = {_ALL: list(range(len(study.runs)))}
    for place, run in enumerate(study.runs):
        groups.setdefault(study.level_name(run), []).append(place)
    if unused := [place for place, standing in enumerate(study.standings) if not standing.used]:
        groups[_NOT_USED] = unused
    if st.session_state.get(f"{key}.group") not in groups:
        st.session_state[f"{key}.group"] = _ALL
    labels = {name: md(f"{name} ({len(places):,})") for name, places in groups.items()}
    chosen = st.radio(
        "Runs to list",
        list(groups),
        None,
        labels.__getitem__,
        f"{key}.group",
        horizontal=True,
        label_visibility="collapsed",
    )
    return groups[chosen or _ALL]


def _usual(study: Study, places: list[int]) -> int:
    """The first that the checks have set aside, or else the first of the finest runs in use."""
    if doubtful := [place for place in places if (s := study.standings[place]).status == "set aside" and not s.by_user]:
        return doubtful[0]
    return max(
        places, key=lambda place: (study.standings[place].used, not study.runs[place].test, study.runs[place].level)
    )


def _actions(study: Study, place: int, run: Key, key: str) -> None:
    def act(change: changing.Change) -> None:
        st.session_state[f"{key}.chosen"] = run
        changing.attempt(change)

    if can_restore(study, place):
        tip = "Use this run again, whatever the checks say of it."
        st.button(
            "Restore", f"{key}.restore", tip, act, (partial(changes.restore, runs=[run]),), icon=":material/restore:"
        )
    elif can_set_aside(study, place):
        tip = "Stop using this run. It stays in the list, and can be restored."
        if study.standings[place].status == "failed":
            tip = "If the failure was no fault of the design: it then teaches nothing, and may be proposed again."
        st.button(
            "Set aside", f"{key}.aside", tip, act, (partial(changes.set_aside, runs=[run]),), icon=":material/block:"
        )
    if study.standings[place].status == "replaced":
        return
    turn = st.session_state.setdefault(f"{key}.turn", 0)

    def dropped() -> None:
        st.session_state[f"{key}.turn"] += 1
        sources = [Source.of(each.getvalue(), each.name) for each in st.session_state[f"{key}.file.{turn}"]]
        act(partial(changes.replace_run, key=run, given=sources))

    with st.popover("Replace", icon=":material/upload_file:", key=f"{key}.replace.{turn}"):
        label = md(f"The new results of '{study.runs[place].name}'")
        st.file_uploader(label, accept_multiple_files=True, key=f"{key}.file.{turn}", on_change=dropped)
        st.caption("The run keeps its level and inputs. Its earlier results stay in the list, and can be restored.")


def _draw(run: Run, output: str, unit: str, moves: bool, key: str) -> None:
    field = run.outputs[output].valid()
    if field is None or field.mesh is None:
        st.caption(md(f"'{output}' has no value at any point of this run."))
        return
    if moves and is_part(field.mesh, moves):
        show_parts([Panel(run.name, field.mesh, field.values, output, unit)], f"{key}.part")
    else:
        step, cut = choose_step(field.mesh, field.values, f"{key}.{output}"), choose_cut(field.mesh, f"{key}.{output}")
        widgets.chart(field_figure(field.mesh, field.values, output, unit, cut=cut, step=step), key=f"{key}.figure")
    steps = "" if field.mesh.times is None else f" and {len(field.mesh.times):,} steps"
    st.caption(f"As the solver wrote it, at {field.mesh.space.count:,} points{steps}.")
