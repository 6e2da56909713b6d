"""`finefield run`."""

from __future__ import annotations

import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finefield.cli.common import AsJson, Method, ProjectFile, Seed, emit, follow, in_digits, option
from finefield.cli.reading import candidates_table
from finefield.cli.simulator import Jobs, Results, Scheduler, Simulator, Timeout
from finefield.cli.starting import Costs, Kinds, Ranges, Rules, Units, open_or_start
from finefield.digits import counted
from finefield.errors import FinefieldError

if TYPE_CHECKING:
    from finefield.optimization import OptimizationResult
    from finefield.progress import Progress
    from finefield.runners import Runner, Tally
    from finefield.study import Study


def command(
    project: ProjectFile,
    simulator: Simulator,
    budget: Annotated[
        float | None,
        option(metavar="COST", help="Go on until the whole study, with the runs already made, has cost this much."),
    ] = None,
    error: Annotated[
        float | None, option(metavar="PERCENT", help="Learn until the error is this share of run-to-run variation.")
    ] = None,
    tolerance: Annotated[
        float | None,
        option(metavar="ERROR", help="Stack meshes until within this of the exact solution, in the output's unit."),
    ] = None,
    count: Annotated[int | None, option("--next", "-n", metavar="N", help="Run the next N suggestions.")] = None,
    designs: Annotated[Path | None, option(metavar="FILE", help="Run a table of designs, or a run sheet.")] = None,
    confirm: Annotated[
        str | None, option(metavar="DESIGNS", help="Run an optimisation's candidates: 1,4,7 or all.")
    ] = None,
    refine: Annotated[
        int | None, option(metavar="N", help="Refine an optimisation with at most N fine runs in all.")
    ] = None,
    retry_failed: Annotated[bool, option("--retry-failed", help="First try again the runs that failed.")] = False,
    ranges: Ranges = None,
    costs: Costs = None,
    units: Units = None,
    kinds: Kinds = None,
    rules: Rules = None,
    optimization: Annotated[
        str | None, option("--optimization", "--optimisation", metavar="NAME", help="Its name or number; or the last.")
    ] = None,
    level: Annotated[
        int | None, option(metavar="N", help="For --designs that give none; by default the finest.")
    ] = None,
    criterion: Annotated[str | None, option(metavar="NAME", help="For active learning: ald, alm, alc or almc.")] = None,
    batch: Annotated[
        int | None, option(metavar="N", help="How many designs active learning chooses at a time.")
    ] = None,
    outputs: Annotated[
        list[str] | None, option("--output", metavar="OUTPUT", help="An output or vector to learn. Repeatable.")
    ] = None,
    norm: Annotated[str, typer.Option(metavar="NORM", help="For --tolerance: l2 or max, over the designs.")] = "l2",
    refinement: Annotated[
        float, typer.Option(metavar="RATIO", help="For --tolerance: how many times finer each mesh is.")
    ] = 2.0,
    results: Results = None,
    jobs: Jobs = 1,
    timeout: Timeout = None,
    scheduler: Scheduler = None,
    method: Method = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run a simulator, storing each result as it finishes. After an interruption the same command resumes."""
    from finefield import runners
    from finefield.advice import DEFAULT_CRITERION
    from finefield.cli.designs import listed_runs

    aims: dict[str, object] = {"--error": error, "--tolerance": tolerance, "--next": count, "--designs": designs}
    aims |= {"--confirm": confirm, "--refine": refine}
    asked = [name for name, value in aims.items() if value is not None]
    asked += ["--budget"] if budget is not None and error is None and tolerance is None else []
    if len(asked) > 1:
        raise FinefieldError(f"{asked[0]} and {asked[1]} ask for different work. Give one at a time.")
    if not asked and not retry_failed:
        raise FinefieldError(f"Say what to run, with one of --budget, {', '.join(aims)} or --retry-failed.")
    if tolerance is not None and len(outputs or ()) > 1:
        raise FinefieldError("A tolerance is for one output. Give --output once.")
    runner = runners.Runner.of(simulator or "", results or (), jobs, timeout, scheduler)
    study, bounds = _prepare(project, runner, ranges, costs or [], units, kinds, rules)
    if bounds and not (asked and asked[0] in ("--budget", "--error", "--next")):
        raise FinefieldError("Only --budget, --error and --next can keep to other ranges. Leave out --range.")
    choice: dict[str, Any] = {"criterion": criterion or DEFAULT_CRITERION, "outputs": outputs, "bounds": bounds or None}
    result = _optimization(project, optimization) if confirm is not None or refine is not None else None
    works = [runners.retry_failed(project, runner)] if retry_failed else []
    if tolerance is not None:
        output = outputs[0] if outputs else None
        works.append(
            runners.stack(
                project, runner, tolerance, budget=budget, output=output, norm=norm, refinement=refinement, seed=seed
            )
        )
    elif budget is not None or error is not None:
        works.append(runners.learn(project, runner, budget, error, batch=batch, method=method, seed=seed, **choice))
    elif count is not None:
        works.append(runners.run_next(project, runner, count, method=method, seed=seed, **choice))
    elif designs is not None:
        works.append(runners.run_designs(project, runner, listed_runs(study, designs, level)))
    elif result is not None and confirm is not None:
        works.append(runners.confirm(project, runner, result, _rows(confirm, result)))
    elif result is not None and refine is not None:
        works.append(runners.refine(project, runner, result.problem, refine, method=method, seed=seed))
    ends = [_finish(work) for work in works]
    _report(project, ends, "".join(asked), result, as_json)


def _finish(work: Generator[Progress[Tally]]) -> Progress[Tally]:
    # Closing ends the simulators at once, even when Ctrl+C arrives between two snapshots.
    with closing(work):
        return follow(work, "Running")


def _prepare(
    path: Path,
    runner: Runner,
    ranges: list[str] | None,
    costs: list[float],
    units: list[str] | None,
    kinds: list[str] | None,
    rules: list[str] | None,
) -> tuple[Study, dict[str, Any]]:
    """The project's study, started if need be and with a level for each further cost; and the ranges to keep to."""
    from finefield.io.project import read, update
    from finefield.runners.simulators import BuiltIn

    old = read(path).study if path.exists() else None
    if old is None and not (ranges or kinds or rules) and isinstance(runner.simulator, BuiltIn):
        study, bounds = runner.simulator.empty_study(costs), dict[str, Any]()
    else:
        opened, bounds = open_or_start(
            path, ranges, costs if old is None else costs[: len(old.levels)], units, kinds, rules
        )
        study = opened.need_study()

    def deepened(study: Study) -> Study:
        for cost in costs[len(study.levels) :]:
            study = study.with_level(cost)
        return study

    runner.simulator.check(deepened(study))
    if old is None or len(costs) > len(old.levels):
        study = update(path, lambda latest: latest.with_study(deepened(latest.study or study))).need_study()
    return study, bounds


def _optimization(path: Path, name: str | None) -> OptimizationResult:
    from finefield.io.project import read
    from finefield.optimization.result import KIND
    from finefield.study.arrays import listing

    saved = read(path).saved(KIND)
    if not saved:
        raise FinefieldError("The project has no optimisation yet. Make one with `finefield optimize`.")
    names = [each for each in saved if name in (None, each, each.partition(":")[0])]
    if not names:
        raise FinefieldError(f"There is no optimisation '{name}'. The project has {listing(list(saved))}.")
    return saved[names[-1]].value


def _rows(text: str, result: OptimizationResult) -> list[int]:
    if text.strip().lower() == "all":
        return list(result.table.index)
    if not re.fullmatch(r"\s*\d{1,9}([,\s]+\d{1,9})*\s*", text):
        raise FinefieldError(f"Cannot use --confirm {text}. Give the designs' numbers, from 1, as 1,4,7; or all.")
    return [int(number) - 1 for number in re.findall(r"\d+", text)]


def _report(
    path: Path, ends: list[Progress[Tally]], aim: str, result: OptimizationResult | None, as_json: bool
) -> None:
    from finefield import runners
    from finefield.io.project import read
    from finefield.runners import ledger
    from finefield.runners.session import runs_folder

    project, last = read(path), ends[-1]
    study, made = last.study, tuple(record for end in ends for record in end.state.made)
    unused = (tally := runners.Tally(made, study)).unused
    lost = (replace(each, reason=unused[each.ticket.name]) for each in made if each.ticket.name in unused)
    failures = ledger.table(tuple(replace(r, status="not used") if r.status == "done" else r for r in lost), study)
    tables = {}
    if aim in ("--budget", "--error", "--tolerance") and (curve := runners.Curve.of(project)) is not None:
        tables["errors"] = f"{curve.measure}{f' ({curve.unit})' * bool(curve.unit)}:", curve.table
    if result is not None and aim == "--confirm":
        table = runners.confirmed(result, study).table
        table = table[table["confirmed"]] if "confirmed" in table else table[:0]
        tables["confirmed"] = "Confirmed:", table.set_axis(table.index + 1).rename_axis("design")
    if result is not None and aim == "--refine":
        tables["rounds"] = "Rounds:", runners.Refinement.of(project, result.problem).table(study)
        tables["best"] = "The best of the fine runs:", runners.Standings.of(study, result.problem).best
    readable = {name: in_digits(table, study) for name, (_, table) in tables.items()}
    if result is not None and "confirmed" in tables:
        readable["confirmed"] = candidates_table(tables["confirmed"][1], result.units, study)
    shown = [part for name, (title, _) in tables.items() for part in (title, readable[name])]
    shown += [f"No result to use (logs are in {runs_folder(path)}):", failures] if len(failures) else []
    met, summary = last.state.met and not tally.wasted, last.message
    if last.state.met and not met:
        summary += f" But {len(unused)} of {counted(len(made), 'run')} gave no result to use. See why before going on."
    data = {"met": met, "summary": summary, "cost": last.state.spent, "runs": ledger.table(made, study)}
    data |= {"levels": {level.name: len(level) for level in study.levels}, "unused": unused}
    emit(as_json, data | {name: table for name, (_, table) in tables.items()}, *shown, *[summary] * met)
    if not met:
        raise FinefieldError(summary)
