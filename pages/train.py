"""Choose methods, train them, and see which emulators the project holds."""

from dataclasses import replace

import streamlit as st

from finefield.emulators import KERNEL_TITLES, METHODS, Emulator
from finefield.study.ranking import ranked_outputs
from finefield.ui import entry, jobs, state, training, widgets
from finefield.ui.widgets import md

KERNELS = {"Each method's own": None} | {title[0].upper() + title[1:]: name for name, title in KERNEL_TITLES.items()}


def choose() -> None:
    with entry.checked(), st.container(border=True):
        methods = entry.several(
            "Methods",
            list(METHODS),
            key=state.kept("train.methods", [training.DEFAULT]),
            format_func=training.title,
            placeholder="Choose one or more",
            help="If in doubt, keep the automatic blend. Validate compares methods on your own runs.",
        )
        tunable = any(len(METHODS[method].kernels) > 1 for method in methods)
        for method in methods:
            st.caption(f"**{training.title(method)}** (`{method}`): {md(METHODS[method].summary)}")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            kernel = st.selectbox(
                "Kernel",
                list(KERNELS),
                key=state.kept("train.kernel", next(iter(KERNELS))),
                help="How smoothly the results are taken to vary with the inputs. Matérn 3/2 is the roughest.",
                disabled=not tunable,
                width=220,
            )
            tip = "The same seed gives the same emulator."
            seed = entry.whole("Seed", "train.seed", 0, 0, 2**31 - 1, help=tip, width=130)
            train = st.button("Train", type="primary", icon=":material/play_arrow:", disabled=not methods or busy)
    if train:
        training.start(methods, seed, KERNELS[kernel] if tunable else None)
        st.rerun()


def describe(method: str, emulator: Emulator) -> None:
    stale, active = project.out_of_date(emulator), emulator is project.emulator()
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            marks = " :green-badge[in use]" * active + " :orange-badge[out of date]" * stale
            st.markdown(f"**{md(emulator.title)}**{marks}", width="stretch")
            if stale:
                st.button(
                    "Train again", key=f"again.{method}", on_click=training.again, args=(emulator,), disabled=busy
                )
            if not active and st.button("Use", key=f"use.{method}"):
                state.update(lambda latest: replace(latest, active=method))
                st.rerun()
            if st.button("Remove", key=f"remove.{method}", type="tertiary"):
                state.update(lambda latest: latest.without_emulator(method))
                st.rerun()
        runs = ", ".join(f"{len(level)} {level.name}" for level in emulator.study.levels)
        st.caption(md(f"Runs: {runs}. Seed {emulator.seed}." + " The data has changed since." * stale))
        for note in emulator.notes:
            st.caption(f":material/info: {md(note)}")


st.title("Train")
study = widgets.need_results()
runs = ", ".join(f"{len(level)} {level.name}" for level in study.levels)
wholes = {name: whole for whole, own in study.vectors.items() for name in own.values()}
outputs = dict.fromkeys(wholes.get(name, name) for name in ranked_outputs(study, study.outputs))
st.caption(md(f"An emulator learns to predict {', '.join(outputs)} at any design, from your runs: {runs}."))

busy = jobs.running(training.JOB)
with widgets.guard():
    choose()
if not training.watch() and busy:
    st.rerun()

project = state.project()
if project.emulators:
    st.subheader("Trained emulators")
    for name, trained in project.emulators.items():
        describe(name, trained)
    with st.container(horizontal=True):
        widgets.link("validate", "Next: see how far to trust it")
        widgets.link("explore", "Explore the predictions")
