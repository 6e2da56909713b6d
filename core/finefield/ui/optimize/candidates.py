"""One candidate, or two side by side: their numbers and their fields."""

import numpy as np
import pandas as pd
import streamlit as st

from finefield.digits import beside, column_digits, digits_for, shown, together
from finefield.emulators import Emulator
from finefield.io.project import Project
from finefield.optimization import OptimizationResult
from finefield.plots.fields import field_figure
from finefield.report.comparison import Panel
from finefield.report.opening import posed
from finefield.report.parts import is_part
from finefield.report.scene import drawn_fields
from finefield.study import Run, Study
from finefield.study.failures import HEADING
from finefield.ui import state, widgets
from finefield.ui.field_view import at_one_time, choose_cut, show_parts
from finefield.ui.widgets import md

_CHARACTER = 7  # pixels


def show(result: OptimizationResult, rows: list[int]) -> None:
    """The first two of `rows`, on one colour scale: as predicted, and as the fine solver gave them if it has."""
    rows, project = rows[:2], state.project()
    titles = [f"Design {row + 1}" if result.feasible else "The closest design, which is not feasible" for row in rows]
    st.subheader(" beside ".join([titles[0], *map(str.lower, titles[1:])]))
    table = _side_by_side(result, rows, titles)
    # Left to itself, the grid fits the usual name and clips the longest.
    width = 24 + _CHARACTER * max(map(len, table.index))
    st.dataframe(table, height="content", column_config={"_index": st.column_config.Column("", width=width)})
    names = [f"Design {row + 1}: " * (len(rows) > 1) for row in rows]
    study, designs = project.need_study(), result.designs(rows)
    emulator, runs = _emulator(project, result), _fine_runs(study, designs, names)
    predictable = [] if emulator is None else drawn_fields(emulator)
    solved = [name for run in runs.values() for name, own in run.outputs.items() if own.mesh is not None]
    fields = [name for name in study.outputs if name in (*predictable, *solved)]
    if emulator is None:
        st.caption("No emulator in the project takes these designs' inputs, so their fields cannot be predicted.")
    if fields:
        about = [name for each in posed(study, result.problem) for name in each.outputs]
        output, maps = widgets.field_picker(study, "optimize.field", fields, about=about), []
        if emulator is not None and output in predictable:
            _say_if_retrained(emulator, result)
            maps += _predicted(emulator, output, designs, names)
        for name, run in runs.items():
            if (own := run.outputs.get(output)) is not None and own.mesh is not None:
                maps.append(Panel(f"{name}Fine run", own.mesh, own.values, output, study.units[output]))
        if maps:
            _draw(output, maps)
        if emulator is not None and output in emulator.shapes:
            st.caption(
                "A maximum in the table may differ from the map's. It is learned from the runs' own maxima, unless "
                "the predicted field's proves better."
            )
    widgets.say_if_moving(study, [name for name in study.outputs if name not in fields])


def _side_by_side(result: OptimizationResult, rows: list[int], titles: list[str]) -> pd.DataFrame:
    table, lines = result.table.loc[rows], {}
    for name in result.units:
        if name.rpartition(" ")[2] in ("std", "low", "high") and f"{name.rpartition(' ')[0]} std" in table:
            continue
        if table[name].dtype.kind not in "biuf":
            lines[name] = [*table[name], *[""] * (len(rows) - 1)]
            continue
        values = table[name].to_numpy(float)
        # Enough for the whole front, an input's range or a quantity's interval, even if one design is shown.
        around = [*result.ranges.get(name, ()), *table.get(f"{name} low", ()), *table.get(f"{name} high", ())]
        digits = 2 if name == HEADING else max(column_digits(result.table[name]), digits_for(around))
        cells = [text * bool(np.isfinite(value)) for text, value in zip(together(values, digits), values, strict=True)]
        if f"{name} low" in table:
            ends = [together(pair, 6) for pair in zip(table[f"{name} low"], table[f"{name} high"], strict=True)]
            cells = [f"{cell}   (95%: {low} to {high})" for cell, (low, high) in zip(cells, ends, strict=True)]
        steps = [beside(step, values[0]) for step in np.diff(values).tolist()]
        changes = ["+" * (step > 0) + shown(step, digits=4) if step and np.isfinite(step) else "" for step in steps]
        lines[f"{name} ({result.units[name]})" if result.units[name] else name] = [*cells, *changes]
    return pd.DataFrame.from_dict(lines, orient="index", columns=[*titles, *["Change"] * (len(rows) - 1)])


def _emulator(project: Project, result: OptimizationResult) -> Emulator | None:
    """The one that found the designs, or else the one in use."""
    own = project.emulators.get(result.method)
    for each in [own] * (own is not None and _found(own, result)) + [project.emulator(), own]:
        if each is not None and _named(result.designs(), each.study) is not None:
            return each
    return None


def _found(emulator: Emulator, result: OptimizationResult) -> bool:
    same = emulator.signature == result.emulator if result.emulator else emulator.method == result.method
    return same and emulator.study.fingerprint == result.fingerprint


def _say_if_retrained(emulator: Emulator, result: OptimizationResult) -> None:
    if not _found(emulator, result):
        st.caption(
            f"These fields are predicted by the emulator as it is now, {md(emulator.title)}. The numbers above are "
            "from the earlier one that found the designs."
        )


def _named(designs: pd.DataFrame, study: Study) -> pd.DataFrame | None:
    """The designs under the study's present names; None if it has other inputs, or lacks a choice."""
    designs = designs.rename(columns=study.former)
    return designs if study.space.fits(designs) else None


def _fine_runs(study: Study, designs: pd.DataFrame, names: list[str]) -> dict[str, Run]:
    if (named := _named(designs, study)) is None:
        return {}
    matches = zip(names, study.match(named, -1), strict=True)
    return {name: study.levels[-1].repeats[row][0] for name, row in matches if row >= 0}


def _predicted(emulator: Emulator, output: str, designs: pd.DataFrame, names: list[str]) -> list[Panel]:
    study = emulator.study
    widgets.say_if_coarse(study, [output])
    prediction = emulator.predict(_named(designs, study))
    field, maps = prediction[output], []
    low, high = field.interval(0.95)
    for number, (name, mesh) in enumerate(zip(names, field.meshes, strict=True)):
        assert mesh is not None
        if field.withheld[number]:
            st.caption(f"{name}No picture: the runs nearby could not be matched to the others point for point.")
            continue
        title = f"{name}Predicted" + " (outside the runs)" * bool(prediction.outside[number])
        maps.append(Panel(title, mesh, field.mean[number], output, study.units[output], (low[number], high[number])))
    return maps


def _draw(output: str, maps: list[Panel]) -> None:
    if all(is_part(each.mesh) for each in maps):
        show_parts(maps, "optimize.maps")
        return
    maps = at_one_time(maps, "optimize.maps")
    cut, limits = choose_cut(maps[0].mesh, "optimize.cut"), None
    if len(maps) > 1:
        values = np.concatenate([each.values[each.mesh.present] for each in maps])
        limits = float(np.nanmin(values)), float(np.nanmax(values))
    columns = st.columns(min(len(maps), 2))
    for number, each in enumerate(maps):
        figure = field_figure(
            each.mesh, each.values, output, each.unit, cut=cut, limits=limits, band=each.band, title=each.title
        )
        with columns[number % 2]:
            widgets.chart(figure, f"optimize.map.{number}")
