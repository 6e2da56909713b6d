"""`finefield optimize`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from finefield.cli.common import (
    AsJson,
    Method,
    ProjectFile,
    Seed,
    chosen_emulator,
    follow,
    in_digits,
    option,
    pairs,
    ranges,
)
from finefield.cli.outputs import check_table
from finefield.cli.reading import candidates_table
from finefield.cli.saving import Writes
from finefield.errors import FinefieldError


def _many(*names: str, metavar: str, help: str) -> Any:
    return option(*names, metavar=metavar, help=f"{help} Repeatable.")


def command(
    project: ProjectFile,
    maximize: Annotated[
        list[str] | None, _many("--maximize", "--maximise", metavar="QUANTITY", help="As 'mean(T)'.")
    ] = None,
    minimize: Annotated[
        list[str] | None, _many("--minimize", "--minimise", metavar="QUANTITY", help="As 'std(T)'.")
    ] = None,
    subject_to: Annotated[list[str] | None, _many("--subject-to", metavar="LIMIT", help="As 'max(T) <= 350'.")] = None,
    bounds: Annotated[
        list[str] | None,
        _many("--bound", "--bounds", metavar="NAME=LOW:HIGH", help="By default the runs' range; NAME=VALUE fixes it."),
    ] = None,
    integers: Annotated[list[str] | None, _many("--integer", metavar="NAME", help="An input of whole numbers.")] = None,
    scatter: Annotated[
        list[str] | None,
        _many("--scatter", metavar="NAME=SPREAD", help="Hold the limits under scatter: 0.5, 2% or 'normal 0.5'."),
    ] = None,
    confidence: Annotated[
        float, typer.Option(metavar="CHANCE", help="How surely each limit holds; 0.5 holds it on the mean.")
    ] = 0.95,
    population: Annotated[int, typer.Option(metavar="N", help="The most designs on a Pareto front.")] = 120,
    evaluations: Annotated[int, typer.Option(metavar="N", help="The most designs to evaluate.")] = 10_000,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Write the table as .csv, .xlsx or a COMSOL sweep (.txt)."),
    ] = None,
    method: Method = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Find the best design, or the Pareto designs, and save them in the project. Fails if none is feasible."""
    from finefield.io import sheets
    from finefield.io.export import write_table
    from finefield.io.project import read, update
    from finefield.optimization import Problem, optimize_steps
    from finefield.optimization.result import KIND, unused_name

    problem = Problem.of(
        maximize or (), minimize or (), subject_to or (), ranges(bounds, "--bound"), integers or (), confidence, seed,
        scatter=pairs(scatter, "--scatter", "flow=2%"), population=population, evaluations=evaluations,
    )  # fmt: skip
    emulator = chosen_emulator(read(project), method)
    check_table(out)
    result = follow(optimize_steps(emulator, problem), "Optimising").state.result()
    writes, rows, written = Writes(), result.table, list[str]()
    with writes.attempt("The optimisation was not saved in the project."):
        update(project, lambda p: p.with_result(KIND, unused_name(problem, p.saved(KIND)), result, emulator.study))
    if out is not None and result.feasible:
        with writes.attempt(f"The table was not written to {out}."):
            whole = sheets.candidates(result, result.table).table
            write_table(result.designs() if out.suffix.lower() == ".txt" else whole, out, result.units)
            rows, written = rows.iloc[[result.knee or 0]], [f"Written to {out}."]
    fields = ("feasible", "summary", "notes", "knee", "evaluations", "units", "table")
    compromise = [f"The best compromise is No. {(result.knee or 0) + 1}."] * (len(result.table) > 1)
    # What could be neither saved nor written is printed whole.
    lost = writes.failures and not written
    table = in_digits(rows, emulator.study) if lost else candidates_table(rows, result.units, emulator.study)
    shown = [result.summary, *compromise, "", table, *[""] * bool(result.notes or written), *result.notes, *written]
    if writes.failures and not result.feasible:
        writes.failures.insert(0, result.summary)
    writes.emit(as_json, {name: getattr(result, name) for name in fields}, *(shown if result.feasible else ()))
    if not result.feasible:
        raise FinefieldError(result.summary)
