"""What the report says of the data, the validation and each optimisation."""

import json
from collections.abc import Iterator

import numpy as np

from finefield import digits
from finefield.analysis.holdout import setups_for
from finefield.analysis.scoreboard import Validation, usual_scoring
from finefield.analysis.sweep import by_effect, sweep
from finefield.analysis.validation import validate
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.io.importing.overview import left_out
from finefield.io.project import Project
from finefield.io.validations import validations_of
from finefield.optimization.result import KIND, OptimizationResult
from finefield.plots.front import front_figure
from finefield.plots.sweep import curve_figure
from finefield.plots.validation import calibration_figure, leaderboard_figure
from finefield.report.markup import Markup, chart, table, tag, warning
from finefield.report.opening import Opening
from finefield.report.readings import reading
from finefield.runners import confirmed
from finefield.study import Input, Level, Study
from finefield.study.kinds import described
from finefield.study.ranking import ranked_outputs

# A study with no more runs than this is validated for its report, if it has not been already.
MOST_TO_VALIDATE = 400
_SCORES = {
    "method": "Method",
    "rmse": "RMS error",
    "error_percent": "% of run-to-run variation",
    "worst_rmse": "Worst run",
    "coverage_percent": "% inside the 95% interval",
}


def quantities(emulator: Emulator, opening: Opening) -> Iterator[Markup]:
    """The chosen quantities and every named one, at the opening design and along one input through it."""
    study, now = emulator.study, opening.state(emulator)
    chosen, design = opening.chosen(study), now["design"]
    listed = opening.listed(study)
    if not listed:
        yield tag("p", "No quantity was chosen.")
        return
    place = ", ".join(f"{each.name} {each.said(value, 12)}" for each, value in zip(study.inputs, design, strict=True))
    back = tag("button", "Move the sliders there", data_design=json.dumps(design))
    yield tag("p", f"At {place}. Those under the sliders follow them; this table and the curves do not. ", back)
    rows = []
    for quantity in listed:
        read = reading(quantity.on(emulator), design, now["pinned"])
        meaning = quantity.expression if quantity.expression != quantity.text else ""
        rows.append([read.name, read.value, read.interval, *[read.change] * bool(read.change), meaning])
    yield table(["Quantity", "Value", "Uncertainty", *["Change"] * bool(now["pinned"]), "Definition"], rows)
    if chosen and (names := by_effect(emulator, chosen[0])):
        across = opening.across if opening.across in names else names[0]
        figures = (curve_figure(sweep(emulator, each, np.array(design), [str(across)])) for each in chosen)
        yield tag("div", *map(chart, figures), class_="row")


def data(emulator: Emulator) -> Iterator[Markup]:
    study = emulator.study
    inputs = [
        (
            each.name,
            each.unit,
            described(each),
            *_ends(each, ends),
        )
        for each, *ends in zip(study.inputs, *study.run_range, strict=True)
    ]
    levels = [(level.name, len(level), *left_out(study, level), level.cost) for level in study.levels]
    if study.test is not None:
        levels.append(("test, not trained on", len(study.test), *left_out(study, study.test), study.levels[-1].cost))
    tables = [
        table(["Input", "Unit", "Kind", "Least run", "Greatest run"], inputs),
        table(["Level", "Runs", "Failed", "Set aside", "Cost of a run"], levels),
    ]
    yield tag("div", *tables, class_="row")
    if study.rules:
        yield tag("p", f"Rules between the inputs: {'; '.join(study.rules)}.")
    headings = ["Output", "Unit", "Axes", *(f"Points, {level.name}" for level in study.levels)]
    yield table(headings, [_output_row(study, output) for output in study.outputs])
    yield _listed([*(note.text for note in study.notes), *emulator.notes])


def _ends(each: Input, ends: list[float]) -> list[str]:
    if each.is_choice:
        return ["", ""]
    return [f"{digits.exact(each.low)}, fixed", ""] if each.fixed else digits.together(ends, 6)


def _output_row(study: Study, output: str) -> list[str]:
    mesh = study.mesh(output)
    axes = "scalar" if mesh is None else ", ".join(mesh.axes)
    return [output, study.units[output], axes, *(_points(level, output) for level in study.levels)]


def _points(level: Level, output: str) -> str:
    """How many the runs have, on their own meshes."""
    fields = [run.outputs[output] for runs in level.repeats for run in runs if output in run.outputs]
    points = _span([len(each.values if each.mesh is None else each.mesh.space) for each in fields])
    steps = _span([len(each.mesh.times) for each in fields if each.mesh is not None and each.mesh.times is not None])
    return f"{points}, at {steps} steps" if steps else points


def _span(counts: list[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)})) if counts else ""


def validation(project: Project, emulator: Emulator) -> Iterator[Markup]:
    study = emulator.study
    if project.study is not None and not project.out_of_date(emulator):
        study = project.study  # which may have been given test runs since
    saved = next(iter(validations_of(project, emulator)), None)
    try:
        found = saved or _new_validation(project, emulator, study)
    except FinefieldError as error:
        yield warning(f"This emulator has not been validated, so its accuracy is not known. {error}")
        return
    own = "" if saved else " The project has no validation of this emulator, so this one was made for the report."
    yield tag("p", f"Scored on {found.scored_on}.{own}", class_="faint")
    for output in ranked_outputs(study, found.outputs):
        verdict, unit = found.verdict(output, emulator.method), found.units[output]
        yield tag("h3", f"{output} ({unit})" if unit else output)
        yield tag("p", verdict.text) if verdict.judged else warning(verdict.text)
        scores = found.table[found.table["output"] == output]
        rows = [
            [found.setups[row["method"]].title, *(float(f"{row[name]:.3g}") for name in list(_SCORES)[1:])]
            for _, row in scores.iterrows()
        ]
        yield table(
            [f"{title} ({unit})" if unit and "rmse" in name else title for name, title in _SCORES.items()], rows
        )
        if verdict.judged:
            figures = leaderboard_figure(found, output), calibration_figure(found, output)
            yield tag("div", *map(chart, figures), class_="row")


def _new_validation(project: Project, emulator: Emulator, study: Study) -> Validation:
    if sum(map(len, study.levels)) > MOST_TO_VALIDATE:
        raise FinefieldError(
            "Validate it on the Validate page or with `finefield validate`, and make the report again."
        )
    setups = setups_for(emulator.method, emulator.seed, trained=project.emulators)
    return validate(study, list(setups.values()), seed=emulator.seed, on=usual_scoring(study))


def optimisation(project: Project, emulator: Emulator) -> Iterator[Markup]:
    saved = project.saved(KIND)
    if not saved:
        yield tag("p", "No optimisation has been saved. Run one on the Optimise page or with `finefield optimize`.")
    for name, each in reversed(saved.items()):
        result = confirmed(each.value, project.study)
        yield tag("h3", name)
        yield tag("p", _posed(result), class_="faint")
        if result.fingerprint != emulator.study.fingerprint and not result.only_confirmed(emulator.study):
            yield warning("This optimisation was made from other data than the emulator above, and is out of date.")
        yield tag("p", result.summary) if result.feasible else warning(result.summary)
        yield from map(warning, result.notes)
        if result.feasible and len(result.problem.objectives) > 1:
            yield chart(front_figure(result).update_layout(dragmode="zoom"))
        yield _candidates(result, emulator.study)


def _posed(result: OptimizationResult) -> str:
    names = [f"{name} is {text}." for name, text in result.problem.quantities.items()]
    return " ".join([result.posed, *names, f"Found in {result.evaluations:,} evaluations by {result.made_by}."])


def _candidates(result: OptimizationResult, study: Study) -> Markup:
    """The whole table, with its flags first. Each design's number is a button that moves the sliders to it."""
    first = "feasible", "extrapolated", "may fail", "confirmed", "truly feasible"
    flags = [name for name in first if name in result.table]
    columns = result.table[[*flags, *result.table.columns.drop(flags)]]
    headings = [f"{name} ({unit})" if (unit := result.units.get(name)) else name for name in columns]
    rows = []
    for row, cells in enumerate(columns.itertuples(index=False)):
        label: str = f"{row + 1}, knee" if row == result.knee else str(row + 1)
        if study.space.fits(result.designs([row])):
            design = json.dumps(study.designs(result.designs([row]))[0].tolist())
            label = tag("button", label, data_design=design, title="Move the sliders to this design")
        rows.append([label, *cells])
    return table(["Design", *headings], rows)


def _listed(notes: list[str]) -> Markup:
    return tag("ul", *(tag("li", note) for note in notes)) if notes else Markup()
