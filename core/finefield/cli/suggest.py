"""`finefield suggest`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finefield.cli.common import AsJson, Method, ProjectFile, Seed, chosen_emulator, emit
from finefield.cli.optimize import pairs
from finefield.errors import FinefieldError

if TYPE_CHECKING:
    from finefield.advice import Advice, Stacking
    from finefield.io.project import Project
    from finefield.study import Study

Ranges = Annotated[
    list[str] | None,
    typer.Option("--range", "--bound", metavar="NAME=LOW:HIGH", help="An input's range. A new project needs them all."),
]
Costs = Annotated[
    list[float] | None, typer.Option("--cost", help="For a new project: a run's cost at each level, cheapest first.")
]
Units = Annotated[
    list[str] | None, typer.Option("--unit", metavar="NAME=UNIT", help="For a new project: an input's unit.")
]


def command(
    project: ProjectFile,
    n: Annotated[int | None, typer.Option("--n", "-n", help="How many designs; by default 4.")] = None,
    criterion: Annotated[str | None, typer.Option(help="alc (the default), almc, ald or alm.")] = None,
    budget: Annotated[float | None, typer.Option(help="The most that these runs may cost.")] = None,
    outputs: Annotated[list[str] | None, typer.Option("--output", help="Which to learn; by default all.")] = None,
    ranges: Ranges = None,
    costs: Costs = None,
    units: Units = None,
    tolerance: Annotated[float | None, typer.Option(help="Plan a stacking design to this error.")] = None,
    norm: Annotated[str, typer.Option(help="How the tolerance is measured: l2 or max.")] = "l2",
    refinement: Annotated[float, typer.Option(help="How many times finer each level's mesh is.")] = 2.0,
    add_level: Annotated[
        float | None, typer.Option(metavar="COST", help="Add a finer level if the stacking design needs one.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Write a run sheet: .csv, .xlsx or COMSOL sweeps (.txt).")
    ] = None,
    method: Method = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Say which runs to make next. With --range and --cost, start a project from nothing."""
    from finefield.advice import DEFAULT_CRITERION, phase, stacking_step, suggest
    from finefield.io.project import update

    opened, bounds = open_or_start(project, ranges, costs, units)
    study, extra = opened.need_study(), {}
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
            study = update(project, lambda p: p.with_study(p.need_study().with_level(add_level))).need_study()
            step = stacking_step(study, tolerance, seed=seed, **options)
        elif step.new_level_cost is not None and out is not None:
            raise FinefieldError(f"{step.summary} {_ADD_LEVEL}")
        advice, lines, extra = step.advice, _stacking_lines(step), {name: getattr(step, name) for name in _STACKING}
    keep_started(project, study)
    files = _write(advice, out) if out is not None and advice else []
    data = {"summary": advice.summary, "cost": advice.cost, "table": advice.table, "sheet": advice.sheet}
    shown = [f"Wrote {advice.tally}, to {', '.join(map(str, files))}." if files else advice.table] if advice else []
    emit(as_json, data | extra | {"files": files}, *lines, *shown)


_STACKING = ("done", "counts", "finer_mesh", "order", "emulation_bound", "mesh_bound", "single_level_cheaper")
_ADD_LEVEL = "The project lacks that level: ask again with --add-level and the cost of a run there."


def open_or_start(
    path: Path, ranges: list[str] | None, costs: list[float] | None, units: list[str] | None = None
) -> tuple[Project, dict[str, Any]]:
    """The project and the ranges to keep within; or, with no study yet, an unsaved one of those ranges and costs."""
    from finefield.io.project import Project, read
    from finefield.study import Study

    # One number is both ends, which fixes the input.
    ends = {name: text.split(":") for name, text in pairs(ranges, "--range", "flow=0.5:2").items()}
    bounds: dict[str, Any] = {name: given * 2 if len(given) == 1 else given for name, given in ends.items()}
    opened = read(path) if path.exists() or not (ranges or costs) else Project()
    if opened.study is None:
        if not (ranges and costs):
            raise FinefieldError("To start from nothing, give every input's --range and every level's --cost.")
        return opened.with_study(Study.empty(bounds, costs, pairs(units, "--unit", "flow=kg/s"))), {}
    study = opened.study
    if costs and costs != [level.cost for level in study.levels][: len(costs)]:
        raise FinefieldError(f"{path} already has a study, with other costs. Leave --cost out, or name a new file.")
    declared = {variable.name: [variable.low, variable.high] for variable in study.inputs}
    try:
        return opened, {name: given for name, given in bounds.items() if list(map(float, given)) != declared.get(name)}
    except ValueError:
        raise FinefieldError("A --range takes two numbers, as in --range flow=0.5:2.") from None


def keep_started(path: Path, study: Study) -> None:
    """Save a study that `open_or_start` has just made. A project that has one is left alone."""
    from finefield.io.project import read, update

    if not path.exists() or read(path).study is None:
        update(path, lambda latest: latest if latest.study is not None else latest.with_study(study))


def _stacking_lines(step: Stacking) -> list[str]:
    lines = [step.summary, step.verdict, _ADD_LEVEL * (step.new_level_cost is not None)]
    return [line for line in lines if line]


def _write(advice: Advice, out: Path) -> list[Path]:
    from finefield.io.export import write_table

    tables = {out: advice.sheet}
    if out.suffix.lower() == ".txt":  # a sweep is solved on one mesh, so each level gets a file
        sweeps = advice.sweeps
        tables = {
            out.with_stem(f"{out.stem}-level{level}") if len(sweeps) > 1 else out: x for level, x in sweeps.items()
        }
    for path, table in tables.items():
        # The last sheet may hold results that were typed in and not yet imported.
        if path.exists() and out.suffix.lower() != ".txt" and _holds_results(path, advice):
            raise FinefieldError(f"{path} has results in it. Give the new sheet another name.")
        write_table(table, path, advice.units)
    return list(tables)


def _holds_results(path: Path, advice: Advice) -> bool:
    from finefield.io.formats import read_designs

    if not path.is_file() or not path.stat().st_size:
        return False
    own = [*advice.input_names, *map(advice.heading, ("run", "level", "level_name"))]
    return bool(read_designs(path).drop(columns=own, errors="ignore").replace("", None).notna().any(axis=None))
