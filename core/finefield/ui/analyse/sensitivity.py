"""Which inputs matter, to a quantity and across a field."""

import numpy as np
import streamlit as st

from finefield.analysis.ranges import Bounds
from finefield.analysis.sensitivity import sensitivity, sensitivity_map
from finefield.analysis.sweep import middle
from finefield.emulators import Emulator
from finefield.io import sheets
from finefield.plots import pixels
from finefield.plots.analysis import sensitivity_figure
from finefield.plots.fields import curves_figure, field_figure
from finefield.report.comparison import Panel
from finefield.ui import entry, state, widgets
from finefield.ui.analyse.tolerances import range_inputs
from finefield.ui.field_view import choose_cut, choose_step, show_parts
from finefield.ui.quantity_builder import quantity_builder
from finefield.ui.widgets import md

_MOST_MAPS = 6


def show(emulator: Emulator) -> None:
    text = "How much of a quantity's variation each input causes, as the inputs vary evenly over their ranges."
    logs = ", ".join(each.name for each in emulator.study.inputs if each.log)
    st.caption(md(text + f" For {logs}, that is evenly over the decades." * bool(logs)))
    with entry.checked(), st.container(border=True):
        quantity = quantity_builder(emulator.study, "analyse.sensitivity.quantity")
        bounds = range_inputs(emulator.study, "analyse.sensitivity.range")
    if quantity is None:
        return
    with st.spinner("Varying the inputs…"):
        key = ("sensitivity", quantity.text, *bounds.items())
        result = state.memo(emulator, key, lambda: sensitivity(emulator, quantity.text, bounds))
    st.markdown(f"**{md(result.summary)}**")
    for note in result.notes:
        st.warning(md(note), icon=":material/warning:")
    if result.varies:
        widgets.chart(sensitivity_figure(result), key="analyse.sensitivity.bars")
        st.caption("The whiskers are 95% intervals from sampling. They leave out the emulator's own error.")
        table, units = sheets.sensitivity(emulator, result, bounds)
        widgets.table_downloads(table, f"sensitivity of {quantity.text}", "analyse.sensitivity.table", units)
    widgets.say_if_moving(emulator.study, [name for name in quantity.outputs if name not in emulator.models])
    for output in quantity.outputs:
        _maps(emulator, output, bounds)


def _maps(emulator: Emulator, output: str, bounds: Bounds) -> None:
    if emulator.study.is_scalar(output) or output not in emulator.models:
        return
    st.subheader(md(f"Where each input matters to {output}"))
    with st.spinner("Mapping the shares…"):
        asked = ("sensitivity map", output, *bounds.items())
        maps = state.memo(emulator, asked, lambda: sensitivity_map(emulator, output, bounds))
    if (mesh := maps.mesh) is None:
        return
    if not maps.varies.any():
        st.info(md(f"{output} does not vary at any point over these ranges."))
        return
    names = sorted(maps.total, key=lambda name: -maps.total[name][maps.varies].mean())
    if len(names) > _MOST_MAPS:
        names = st.multiselect("Inputs", names, names[:_MOST_MAPS], max_selections=2 * _MOST_MAPS)
    # Where nothing varies there is no share to draw.
    shares = {name: np.where(maps.varies, 100 * maps.total[name], np.nan) for name in names}
    key = f"analyse.shares.{output}"
    if pixels.drawing(mesh) == "curve":
        step = choose_step(mesh, _usual(emulator, output), key)
        figure = curves_figure(mesh, shares, "Share of the variance", "%", step).update_yaxes(range=[-2, 102])
        widgets.chart(figure, key=key)
    elif output in emulator.shapes:
        if panels := [Panel(name, mesh, np.nan_to_num(values), "Share", "%") for name, values in shares.items()]:
            show_parts(panels, key)
    else:
        step = choose_step(mesh, _usual(emulator, output), key)
        cut, columns = choose_cut(mesh, key), st.columns(2 if len(names) in (2, 4) else 3)
        for number, (name, values) in enumerate(shares.items()):
            with columns[number % len(columns)]:
                figure = field_figure(mesh, values, "Share", "%", cut=cut, step=step, limits=(0, 100), title=name)
                widgets.chart(figure.update_layout(height=340), key=f"{key}.{number}")
    moving = "Each point moves with the part, which is drawn at the middle of the ranges."
    if emulator.study.stretches(output) and not emulator.study.reshapes(output):
        moving = "Designs are compared at equal shares of their durations. The times are those of the middle design."
    points = moving if emulator.study.moves(output) else "Points that never vary are blank."
    st.caption(f"Shares include interactions, so they can add up to more than 100%. {points}")


def _usual(emulator: Emulator, output: str) -> np.ndarray:
    """The field at the middle of the runs, whose peak says which time to open on."""
    return emulator.predict(middle(emulator.study)[None])[output].mean[0]
