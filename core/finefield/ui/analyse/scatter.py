"""What tolerances on one design's inputs do to a quantity, a limit and a field."""

import streamlit as st

from finefield.analysis.distributions import Scatter
from finefield.analysis.scatter import Spread, propagate, spread_map
from finefield.digits import beside, exact, shown, together
from finefield.emulators import Emulator
from finefield.io import sheets
from finefield.plots import theme
from finefield.plots.analysis import spread_figure
from finefield.plots.fields import field_figure
from finefield.quantities import Constraint, Quantity
from finefield.report.comparison import Panel
from finefield.report.parts import is_part
from finefield.ui import entry, state, widgets
from finefield.ui.analyse.tolerances import design_with_scatter
from finefield.ui.field_view import choose_cut, choose_step, show_parts
from finefield.ui.quantity_builder import quantity_builder
from finefield.ui.widgets import md


def show(emulator: Emulator) -> None:
    st.caption("No design is built exactly. Give each input its scatter, and see how much the result spreads.")
    with entry.checked():
        with st.container(border=True):
            design, scatter = design_with_scatter(emulator.study, "analyse.scatter")
        with st.container(border=True):
            quantity = quantity_builder(emulator.study, "analyse.scatter.quantity")
            limits = {} if quantity is None else _limits(quantity)
    if quantity is None:
        return
    if not scatter:
        widgets.prompt("Give at least one input a distribution, and a width above zero.")
        return
    texts = [f"{quantity.text} {sign} {exact(limit)}" for sign, limit in limits.items()]
    with st.spinner("Scattering the inputs…"):
        key = ("spread", quantity.text, *texts, *design.items(), *scatter.items())
        spread = state.memo(emulator, key, lambda: propagate(emulator, design, scatter, quantity.text, texts))
    _summary(spread, quantity)
    values, nominal = spread.values[quantity.text].to_numpy(), spread.table.loc[quantity.text, "nominal"]
    figure = spread_figure(values, quantity.text, quantity.unit, nominal, list(limits.values()))
    widgets.chart(figure, key="analyse.scatter.histogram")
    constraints = [part for text in texts for part in Constraint.of(text, emulator.study)]
    table, units = sheets.tolerances(emulator, spread, design, scatter, constraints)
    widgets.table_downloads(table, f"spread of {quantity.text}", "analyse.scatter.table", units)
    widgets.say_if_moving(emulator.study, [name for name in quantity.outputs if name not in emulator.models])
    for output in quantity.outputs:
        _maps(emulator, output, design, scatter)


def _limits(quantity: Quantity) -> dict[str, float]:
    with st.container(horizontal=True):
        given = {
            sign: entry.optional(
                label, f"analyse.scatter.limit.{sign}.{quantity.text}", None, quantity.unit, placeholder="No limit"
            )
            for sign, label in ((">=", "Must be at least"), ("<=", "Must be at most"))
        }
    return {sign: limit for sign, limit in given.items() if limit is not None}


def _chance(chance: float, builds: int) -> str:
    """A sample cannot show that something never happens."""
    least = 3 / builds
    return (
        f"under {least:.1%}" if chance < least else f"over {1 - least:.1%}" if chance > 1 - least else f"{chance:.1%}"
    )


def _summary(spread: Spread, quantity: Quantity) -> None:
    row, unit = spread.table.loc[quantity.text], f" {quantity.unit}".rstrip()
    for note in spread.notes:
        st.warning(md(note), icon=":material/warning:")
    mean, low, high = together(row[["mean", "low", "high"]])
    figures = {
        "Mean": mean + unit,
        "Standard deviation": shown(beside(row["std"], row["mean"]), unit.strip(), 3),
        "Emulator's own error": shown(beside(row["emulator_std"], row["mean"]), unit.strip(), 3),
    }
    words = f"95% of builds give {low} to {high}{unit}."
    if len(spread.limits):
        builds = len(spread.designs)
        figures["Chance of breaking a limit"] = _chance(spread.chance, builds)
        alone = _chance(spread.from_scatter, builds)
        words += f" The chance includes the emulator's error; from scatter alone it is {alone}."
    widgets.figures(figures)
    st.caption(md(words))


def _maps(emulator: Emulator, output: str, design: dict[str, float], scatter: dict[str, Scatter]) -> None:
    if emulator.study.is_scalar(output) or output not in emulator.models:
        return
    st.subheader(md(f"Where {output} scatters most"))
    key = ("spread map", output, *design.items(), *scatter.items())
    maps = state.memo(emulator, key, lambda: spread_map(emulator, output, design, scatter))
    if (mesh := maps.mesh) is None:
        return
    unit = emulator.study.units[output]
    if output in emulator.shapes:
        st.caption("Each point moves with the part, which is drawn at the nominal design.")
        if is_part(mesh):
            deviation = Panel("Standard deviation", mesh, maps.deviation, output, unit, kind="margin")
            show_parts([Panel("Mean", mesh, maps.mean, output, unit), deviation], f"analyse.scatter.{output}")
            return
    step = choose_step(mesh, maps.mean, f"analyse.scatter.{output}")
    cut = choose_cut(mesh, f"analyse.scatter.{output}")
    panels = (("Mean", maps.mean, theme.SEQUENTIAL), ("Standard deviation", maps.deviation, theme.SPREAD))
    for column, (title, values, colours) in zip(st.columns(2), panels, strict=True):
        with column:
            figure = field_figure(mesh, values, output, unit, cut=cut, step=step, title=title, colours=colours)
            widgets.chart(figure, key=f"analyse.scatter.{output}.{title}")
