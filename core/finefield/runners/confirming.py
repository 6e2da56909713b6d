"""Checking an optimisation's candidates on the fine solver."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from finefield.advice import Advice, Suggestion
from finefield.digits import shown
from finefield.errors import FinefieldError
from finefield.optimization import OptimizationResult
from finefield.progress import Progress
from finefield.runners.batches import conclusion
from finefield.runners.runner import Runner
from finefield.runners.session import Session, Tally, Target, tried
from finefield.study import Study
from finefield.study.failures import HEADING


def confirmed(result: OptimizationResult, study: Study | None) -> OptimizationResult:
    """Put true values beside an optimisation's predictions, wherever the study has a fine run of a design.

    They are worked out afresh from the study, so it makes no difference how the runs arrived.

    Parameters
    ----------
    result
        From `ff.optimize`.
    study
        With the fine runs.

    Returns
    -------
    OptimizationResult
        Whose table also has "true: Q" for each quantity, "confirmed" and "truly feasible", if any design has been run.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> runners.confirmed(ff.optimize(emulator, maximize="y"), emulator.study).table["true: y"].tolist()
    [9.0]
    """
    if study is None or set(result.inputs) != set(study.input_names):
        return result
    if result.overtaken(study):
        result = _with_later_failures(result, study)
    try:
        result = result.confirm(study)
    except FinefieldError:  # the data has been replaced by some that lacks these quantities
        return result
    if "confirmed" not in result.table:
        return result
    marks = [*result.inputs, "confirmed", "truly feasible"]
    return _judged(replace(result, table=result.table[[*marks, *result.table.columns.difference(marks, sort=False)]]))


def _with_later_failures(result: OptimizationResult, study: Study) -> OptimizationResult:
    note = "This optimisation is out of date: runs have failed since it was made. Optimise again to allow for them."
    result = replace(result, notes=(note, *(each for each in result.notes if each != note)))
    if not study.space.fits(result.designs()):
        return result
    chances = study.failures.chance(study.designs(result.designs()))
    return replace(result, table=result.table.assign(**{HEADING: chances}))


def _judged(result: OptimizationResult) -> OptimizationResult:
    """The solver has the last word on whether a candidate is feasible."""
    table = result.table
    broken = ", ".join(str(row + 1) for row in table.index[table["truly feasible"] == "no"])
    if not result.feasible:
        return result
    if len(table) > 1:
        note = [f"On the fine solver, a limit is broken by design {broken}."] if broken else []
        return replace(result, notes=(*note, *result.notes))
    true = {text: table[f"true: {text}"].iloc[0] for text in result.units if f"true: {text}" in table}
    values = ", ".join(f"{text} = {shown(value, result.units[text], 6)}" for text, value in true.items())
    if broken:
        summary = f"The design that was predicted to be best breaks a limit on the fine solver, which gives {values}."
        return replace(result, feasible=False, summary=f"{summary} Refine it.")
    return replace(result, summary=f"{result.summary} The fine solver gives {values}.") if values else result


def to_confirm(result: OptimizationResult, study: Study, rows: Sequence[int]) -> Advice:
    """The fine runs that these candidates still lack. Its `sheet` is a run sheet."""
    if unknown := [row for row in rows if row not in result.table.index]:
        raise FinefieldError(f"There is no design {unknown[0] + 1}. This optimisation has {len(result.table)}.")
    x, fine = study.designs(result.designs(rows)), len(study.levels) - 1
    wanted = zip(rows, x, tried(study, x, fine), strict=True)
    runs = [
        Suggestion.of(study, design, [fine], f"Confirms design {row + 1}.") for row, design, had in wanted if not had
    ]
    numbers = ", ".join(str(row + 1) for row in rows)
    return Advice.of(study, runs, f"Fine runs that confirm design {numbers} of this problem: {result.posed}")


def confirm(
    project: Target, runner: Runner, result: OptimizationResult, rows: Sequence[int]
) -> Generator[Progress[Tally]]:
    """Run some of an optimisation's designs at the finest level. Afterwards, see `confirmed`.

    Parameters
    ----------
    project, runner
        As for `run_designs`.
    result
        From `ff.optimize`.
    rows
        Of the result's table, from 0.

    Yields
    ------
    Progress
        As for `run_designs`.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> result = ff.optimize(emulator, maximize="x1", subject_to="y <= 6")
    >>> ff.save(emulator, "line.h5")
    >>> runner = runners.Runner.of(lambda design, level: {"y": 1 + 2 * design["x1"]})
    >>> *_, last = runners.confirm("line.h5", runner, result, rows=[0])
    >>> last.message
    'Made 1 run.'
    """
    with Session.open(project, runner, "confirming") as session:
        runs = to_confirm(result, session.study, rows).runs
        yield from session.resume(unstarted=False)
        yield from session.run(runs)
        yield conclusion(session)
