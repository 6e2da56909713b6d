"""`finefield suggest`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finefield.cli.common import AsJson, Method, ProjectFile, Seed, chosen_emulator, in_digits
from finefield.cli.outputs import check_table
from finefield.cli.reading import titled
from finefield.cli.saving import Writes
from finefield.cli.starting import Costs, Kinds, Ranges, Rules, Units, keep_started, open_or_start
from finefield.errors import FinefieldError

if TYPE_CHECKING:
    import pandas as pd

    from finefield.advice import Advice, StackingStep
    from finefield.study import Study


def command(
    project: ProjectFile,
    n: Annotated[int | None, typer.Option("--n", "-n", metavar="N", help="How many designs; by default 4.")] = None,
    criterion: Annotated[str | None, typer.Option(metavar="NAME", help="alc (the default), almc, ald or alm.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="COST", help="The most that these runs may cost.")] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option("--output", metavar="OUTPUT", help="An output or vector to learn; by default all."),
    ] = None,
    ranges: Ranges = None,
    costs: Costs = None,
    units: Units = None,
    kinds: Kinds = None,
    rules: Rules = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="ERROR", help="Plan a stacking design to this error.")
    ] = None,
    norm: Annotated[str, typer.Option(metavar="NORM", help="How the tolerance is measured: l2 or max.")] = "l2",
    refinement: Annotated[
        float, typer.Option(metavar="RATIO", help="How many times finer each level's mesh is.")
    ] = 2.0,
    add_level: Annotated[
        float | None, typer.Option(metavar="COST", help="Add a finer level if the stacking design needs one.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Write a run sheet: .csv, .xlsx or COMSOL sweeps (.txt)."),
    ] = None,
    method: Method = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Say which runs to make next. With --range and --cost, start a project from nothing."""
    from finefield.advice import DEFAULT_CRITERION, phase, stacking_step, suggest
    from finefield.io.export import write_tables
    from finefield.io.project import update

    opened, bounds = open_or_start(project, ranges, costs, units, kinds, rules)
    study, extra, writes = opened.need_study(), {}, Writes()
    if tolerance is None:
        if (add_level, norm, refinement) != (None, "l2", 2.0):
            raise FinefieldError("--norm, --refinement and --add-level are for stacking designs. Give --tolerance too.")
        source: Any = study
        if phase(study) == "learning" and (opened.emulators or method):
            # Costs and failed designs can change without putting the emulator out of date.
            source = replace(chosen_emulator(opened, method), study=study)
        advice = suggest(source, n, criterion or DEFAULT_CRITERION, seed, budget=budget, outputs=outputs, bounds=bounds)
        lines = [advice.summary]
    else:
        if n is not None or budget is not None or criterion or method or bounds or len(outputs or ()) > 1:
            raise FinefieldError(
                "A stacking design chooses its own runs, over the whole ranges and for one --output. "
                "Leave out -n, --budget, --criterion, --method and --range."
            )
        options: dict[str, Any] = {"output": outputs[0] if outputs else None, "norm": norm, "refinement": refinement}
        step = stacking_step(study, tolerance, seed=seed, **options)
        if step.new_level_cost is not None and add_level is not None:
            study = study.with_level(add_level)
            with writes.attempt("The new level was not saved in the project."):
                study = update(project, lambda p: p.with_study(p.need_study().with_level(add_level))).need_study()
            step = stacking_step(study, tolerance, seed=seed, **options)
        elif step.new_level_cost is not None and out is not None:
            raise FinefieldError(f"{step.summary} {_ADD_LEVEL}")
        advice, lines, extra = step.advice, _stacking_lines(step), {name: getattr(step, name) for name in _STACKING}
    with writes.attempt("The new project was not saved."):
        keep_started(project, study)
    files: list[Path] = []
    if out is not None and advice:
        tables = _sheets(advice, out)
        with writes.attempt(f"The run sheet was not written to {out}."):
            write_tables(tables, advice.units)
            files = list(tables)
    data = {"summary": advice.summary, "cost": advice.cost, "table": advice.table, "sheet": advice.sheet}
    shown = (
        [f"Wrote {advice.tally}, to {', '.join(map(str, files))}." if files else _for_reading(advice, study)]
        if advice
        else []
    )
    writes.emit(as_json, data | extra | {"files": files}, *lines, *shown)


_STACKING = ("done", "counts", "finer_mesh", "order", "emulation_bound", "mesh_bound", "single_level_cheaper")
_ADD_LEVEL = "The project lacks that level: ask again with --add-level and the cost of a run there."


def _for_reading(advice: Advice, study: Study) -> pd.DataFrame:
    """With the inputs' units, and the names of all the levels at which to run each design."""
    rows = advice.suggestions
    table = in_digits(advice.table[list(advice.input_names)], study)
    table.columns = [titled(each.name, each.unit) for each in study.inputs]
    details = {
        "Run at": [", ".join(advice.level_names[level] for level in row.levels) for row in rows],
        "Cost": [row.cost for row in rows],
        "Why": [row.reason for row in rows],
    }
    return table.assign(**{title + "_" * (title in table): cells for title, cells in details.items()})


def _stacking_lines(step: StackingStep) -> list[str]:
    lines = [step.summary, step.verdict, _ADD_LEVEL * (step.new_level_cost is not None)]
    return [line for line in lines if line]


def _sheets(advice: Advice, out: Path) -> dict[Path, Any]:
    """The table for each file, none of which holds anything that would be lost."""
    tables = {out: advice.sheet}
    if out.suffix.lower() == ".txt":  # a sweep is solved on one mesh, so each level gets a file
        sweeps = advice.sweeps
        tables = {
            out.with_stem(f"{out.stem}-level{level}") if len(sweeps) > 1 else out: x for level, x in sweeps.items()
        }
    for path in tables:
        if out.suffix.lower() == ".txt":
            check_table(path)
        elif _holds_results(path, advice):  # the last sheet may hold results that were typed in and not yet imported
            raise FinefieldError(f"{path} has results in it. Give the new sheet another name.")
    return tables


def _holds_results(path: Path, advice: Advice) -> bool:
    from finefield.io.formats import read_designs

    if not path.is_file() or not path.stat().st_size:
        return False
    own = [*advice.input_names, *map(advice.heading, ("run", "level", "level_name", "purpose"))]
    return bool(read_designs(path).drop(columns=own, errors="ignore").replace("", None).notna().any(axis=None))
