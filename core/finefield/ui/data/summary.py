"""What a study holds, shown before and after it is saved."""

from collections.abc import Sequence

import streamlit as st

from finefield.io.importing import overview
from finefield.study import Note, Study
from finefield.study.arrays import listing
from finefield.study.notes import percent
from finefield.ui import state
from finefield.ui.widgets import md

_MOST_NOTES = 200
_ICON = ":material/deployed_code:"


def headline(study: Study) -> str:
    """Markdown, such as "80 coarse, 20 fine and 48 test runs"."""
    levels = [*study.levels, *filter(None, [study.test])]
    counts = [f"**{len(level):,}** {md(level.name)}" for level in levels]
    last = f"{counts[-1]} run{'s' * (len(levels[-1]) != 1)}"
    return (f"{', '.join(counts[:-1])} and " if len(counts) > 1 else "") + last


def notes(found: Sequence[Note], key: str, expanded: bool = True) -> None:
    if found:
        with st.expander(f"What was found, and what was done about it ({len(found):,})", expanded and len(found) < 9):
            st.markdown("\n".join(f"- {md(note.text)}" for note in found[:_MOST_NOTES]))
            if len(found) > _MOST_NOTES:
                st.download_button(
                    "Download them all", "\n".join(note.text for note in found), "notes.txt", key=f"{key}.notes"
                )


def left_out(study: Study) -> None:
    """Warn of the runs that the solver finished and the checks have left out."""
    pairs = zip(study.runs, study.standings, strict=True)
    if names := [run.name for run, each in pairs if run.status == "done" and not each.used]:
        count = f"{len(names):,} runs are" if names[1:] else "1 run is"
        st.warning(md(f"{count} not used: {listing(names, 5)}. The list below says why."), icon=":material/block:")


def morphs(study: Study, saved: bool = False) -> None:
    """Wait for the morph of a changing shape, with a bar, and say how well it fits. It comes before what needs it."""
    bar = st.empty()
    shown = -1.0
    for step in study.align_steps():
        if step.fraction < 1 and abs(step.fraction - shown) >= 0.02:
            bar.progress(shown := step.fraction, text=f"The shape changes. {step.message}…")
    if saved and shown >= 0:
        state.handle().add_result(lambda project: project)  # any write takes the new morph into the file
    fits = state.memo(study, "fits", lambda: [study.worst_fit(run) for run in range(len(study.runs))])
    if names := [run.name for run, fit in zip(study.runs, fits, strict=True) if fit and fit.fault]:
        count = f"{len(names):,} runs" if names[1:] else "1 run"
        text = f"The shape changes, and {count} could not be morphed: {listing(list(dict.fromkeys(names)), 5)}."
        bar.warning(md(f"{text} They count for quantities, but not for fields. The list below says why."), icon=_ICON)
    elif misfits := [fit.misfit for fit in fits if fit]:
        text = f"One mesh was morphed onto {len(misfits):,} runs, and misses none by more than {percent(max(misfits))}"
        bar.info(f"The shape changes, and is predicted with the fields. {text} of its size.", icon=_ICON)
    else:
        bar.empty()


def variables(study: Study) -> None:
    """The inputs and the outputs."""
    listed = any(each.values for each in study.inputs)  # which takes the whole width
    left, right = (st.container(), st.container()) if listed else st.columns([2, 3])
    left.dataframe(overview.input_table(study), hide_index=True)
    if study.outputs:
        right.dataframe(state.memo(study, "outputs", lambda: overview.output_table(study)), hide_index=True)
