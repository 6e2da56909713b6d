"""One HTML file that opens offline: the live sliders, the data, the validation and the optimisations."""

from datetime import date

from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.io.project import Project
from finefield.report import sections
from finefield.report.library import embedded_library, embedded_plotly
from finefield.report.markup import Markup, embedded, tag, warning
from finefield.report.opening import Opening
from finefield.report.packing import asset, pack, script
from finefield.report.readings import cards
from finefield.report.scene import scene

# The browser itself then refuses any request, whatever a library or a name in the data might ask for.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_CONTAINS = (
    "This file contains the model. Anyone who has it can predict every output at any design, and can recover the "
    "runs' designs and much of their results. Share it as you would the data itself."
)


def render(project: Project, method: str | None = None, opening: Opening | None = None) -> str:
    """The report on one of a project's emulators: by default the active one, at the middle of the runs."""
    emulator, opening = project.emulator(method), opening or Opening()
    stale = "The data has changed since this emulator was trained. This report is about the earlier data."
    parts = [
        tag("h1", project.title),
        tag("p", f"Finefield report, {date.today():%d %B %Y}. Emulator: {emulator.signature}.", class_="faint"),
        tag("p", _CONTAINS, class_="notice"),
        *([warning(stale)] if project.out_of_date(emulator) else []),
        tag("section", tag("h2", "Explore"), live(emulator, opening)),
        tag("section", tag("h2", "Quantities"), *sections.quantities(emulator, opening)),
        tag("section", tag("h2", "Data"), *sections.data(emulator)),
        tag("section", tag("h2", "Validation"), *sections.validation(project, emulator)),
        tag("section", tag("h2", "Optimisation"), *sections.optimisation(project, emulator)),
    ]
    if any('class="chart"' in part for part in parts):
        parts += [embedded_plotly(), tag("script", Markup(script("charts.js")), type="module")]
    return page(project.title, *parts)


def live(emulator: Emulator, opening: Opening | None = None) -> Markup:
    """The viewer, with its data and its script, or the reason why there is none."""
    opening = opening or Opening()
    state = opening.state(emulator)
    try:
        shown = scene(emulator, small=True)
    except FinefieldError as error:
        return warning(str(error))
    readings = cards(emulator, opening.listed(emulator.study), state)
    data = pack({"scene": shown, "state": state, "readings": readings}, shuffle=True)
    return tag(
        "div",
        tag("noscript", "The sliders and charts need JavaScript. Open this file in a web browser."),
        embedded("ff-scene", data),
        *([embedded_library()] if any("part" in output for output in shown["outputs"]) else []),
        tag("script", Markup(script("standalone.js")), type="module"),
        id="ff-live",
    )


def page(title: str, *body: Markup) -> str:
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">'),
        tag("title", title),
        tag("style", Markup(asset("report.css") + asset("viewer.css"))),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", tag("main", *body)), lang="en-GB")
