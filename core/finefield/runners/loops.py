"""Loops that choose runs, make them and choose again, until a budget is spent or an error is small enough."""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from finefield.advice import DEFAULT_CRITERION, Advice, Stacking, nested_plan, stacking_step, suggest
from finefield.advice.choice import MAX_BATCH, check_request, chosen_outputs, phase
from finefield.advice.plans import FEWEST_RUNS, counts_for
from finefield.advice.region import Bounds, Region
from finefield.errors import FinefieldError
from finefield.io.project import Project
from finefield.runners import curves
from finefield.runners.batches import conclusion
from finefield.runners.ledger import Ledger, spent
from finefield.runners.runner import Runner
from finefield.runners.session import Session, Step, Target
from finefield.runners.training import trained
from finefield.study import Study

_USUAL_BATCH = 4
_ROUNDING = 1 + 1e-9


def run_next(
    project: Target,
    runner: Runner,
    count: int,
    *,
    criterion: str = DEFAULT_CRITERION,
    outputs: Sequence[str] | None = None,
    bounds: Bounds | None = None,
    method: str | None = None,
    seed: int = 0,
) -> Generator[Step]:
    """Make one batch of suggestions, or finish the batch that was interrupted."""
    with Session.open(project, runner, f"next {count} {bounds}") as session:
        interrupted = any(ticket.purpose == session.purpose for ticket in Ledger.of(session.store.read()).waiting)
        yield from session.resume()
        if not interrupted:
            source = (
                (yield from trained(session, method, seed)) if phase(session.study) == "learning" else session.study
            )
            yield from session.run(suggest(source, count, criterion, seed, outputs=outputs, bounds=bounds).runs)
        yield conclusion(session)


def learn(
    project: Target,
    runner: Runner,
    budget: float | None = None,
    error: float | None = None,
    *,
    criterion: str = DEFAULT_CRITERION,
    batch: int | None = None,
    outputs: Sequence[str] | None = None,
    bounds: Bounds | None = None,
    method: str | None = None,
    seed: int = 0,
) -> Generator[Step]:
    """Active learning, from any study or an empty one, until it has cost `budget` or its error is within `error`.

    The budget is for the whole study, runs already made included, so that asking again spends no more. The error is
    a percentage of each output's run-to-run variation. `batch` designs are chosen at a time.
    """
    check_request(criterion, seed)
    if budget is None and error is None:
        raise FinefieldError("A loop needs an end. Give a budget, an error to reach, or both.")
    limit, batch = _limit(budget, "budget"), batch or min(max(_USUAL_BATCH, runner.jobs), MAX_BATCH)
    _limit(error, "error to reach")
    with Session.open(project, runner, f"learning {budget} {error} {bounds}") as session:
        region = Region.of(session.study, bounds)
        enough = max(5, 3 * int(region.free.sum()))  # with fewer fine runs, a small estimate is mostly luck
        yield from session.resume()
        yield from _begin(session, limit, enough, bounds, seed)
        while True:
            emulator = yield from trained(session, method, seed)
            study, names = emulator.study, chosen_outputs(emulator.study, outputs)
            measure, errors = curves.measured(emulator, names, region)
            unit = "% of run-to-run variation"
            session.store.update(
                partial(curves.with_point, study=study, measure=measure, unit=unit, goal=error, errors=errors)
            )
            worst = max(errors, key=errors.__getitem__)
            state = f"{measure}: {errors[worst]:.3g}% in '{worst}', at a cost of {spent(study):.4g}."
            small, judged = error is not None and errors[worst] <= error, len(study.levels[-1]) >= enough
            if small and judged:
                yield session.step(f"The error is within {error:g}%. {state}")
                return
            yield session.step(f"Choosing the next runs. {state}")
            left, advice = limit - spent(study), None
            if small:
                advice = _within(nested_plan(study, [enough] * len(study.levels), seed, bounds), left)
            elif left > 0:
                allowance = left if budget else None
                advice = suggest(emulator, batch, criterion, seed, budget=allowance, outputs=names, bounds=bounds)
            if not (advice and (yield from _follow(session, advice))):
                why = "The budget is spent" if left < sum(level.cost for level in study.levels) else "No run is left"
                short = f", before the error was shown to be within {error:g}%" if error else ""
                yield session.step(f"{why}{short}. {state}", met=error is None)
                return


def _begin(session: Session, budget: float, enough: int, bounds: Bounds | None, seed: int) -> Generator[Step]:
    """The runs for a first emulator, on about half the budget: a nested plan, or else fine runs by pivoting."""
    while (kind := phase(study := session.study)) != "learning":
        left, nested = budget - spent(study), sum(level.cost for level in study.levels)
        if kind == "plan":
            share = None if budget == math.inf else min(budget, max(budget / 2, FEWEST_RUNS * nested))
            advice = nested_plan(study, counts_for(study, enough, share), seed, bounds)
        else:
            count = int(max(min(enough, left / 2 / nested), FEWEST_RUNS))
            advice = suggest(study, count, seed=seed, bounds=bounds)
        if not (yield from _follow(session, _within(advice, left))):
            raise FinefieldError(
                f"An emulator needs results from {FEWEST_RUNS} runs at the finest level, and there are "
                f"{len(study.levels[-1])} after a cost of {spent(study):.4g}. Raise the budget, which is for the "
                "whole study, or see why runs failed."
            )


def stack(
    project: Target,
    runner: Runner,
    tolerance: float,
    *,
    budget: float | None = None,
    output: str | None = None,
    norm: str = "l2",
    refinement: float = 2.0,
    seed: int = 0,
) -> Generator[Step]:
    """A stacking design, until the emulator is within `tolerance` of the exact solution, in the output's unit.

    The study's levels are the meshes on offer. No finer one is asked for, since a simulator that lacked it might
    answer with its finest again, and that would pass for convergence.
    """
    limit = _limit(budget, "budget")
    with Session.open(project, runner, f"stacking {tolerance} {budget} {output} {norm}") as session:
        yield from session.resume()
        while True:
            yield session.step("Estimating the error")
            study = session.study
            step = stacking_step(study, tolerance, output=output, norm=norm, refinement=refinement, seed=seed)
            if step.errors is not None:
                session.store.update(partial(_with_bounds, study=study, step=step, tolerance=tolerance))
            if step.done or step.new_level_cost is not None:
                break
            if not (yield from _follow(session, _within(step.advice, limit - spent(study)))):
                break
        unused = [level.name for level in study.levels if not len(level)]
        if step.done and unused:
            # An emulator predicts the study's finest level, so that must have runs.
            session.store.update(_without_empty_levels)
        if len(session.study.levels[-1]) >= FEWEST_RUNS:
            yield from trained(session, "stacking", seed)
        if step.done:
            spare = f" Not needed, and taken off the study: {', '.join(unused)}." if unused else ""
            yield session.step(step.summary + spare)
        else:
            lack = "the study has no finer level. Add one" if step.new_level_cost else "the budget is spent. Raise it"
            why = f": {lack} to go on" if step.advice else ""
            yield session.step(f"The tolerance is not met{why}. {step.summary}", met=False)


def _with_bounds(project: Project, study: Study, step: Stacking, tolerance: float) -> Project:
    assert step.errors is not None
    mesh, output = math.inf if step.mesh_bound is None else step.mesh_bound, step.errors.output
    errors = {"in all": step.bound, "between runs": step.emulation_bound, "of the mesh": mesh}
    return curves.with_point(project, study, f"Error bound on {output}", study.units[output], tolerance, errors)


def _without_empty_levels(project: Project) -> Project:
    study = project.need_study()
    used = max(index for index, level in enumerate(study.levels) if len(level)) + 1
    return project.with_study(replace(study, levels=study.levels[:used]))


def _follow(session: Session, advice: Advice) -> Generator[Step, None, bool]:
    """Make the runs, and say whether there were any to make."""
    before = len(session.made)
    yield from session.run(advice.runs)
    return len(session.made) > before


def _within(advice: Advice, left: float) -> Advice:
    """The leading suggestions that the rest of the budget covers."""
    count = sum(cost <= left * _ROUNDING for cost in accumulate(each.cost for each in advice.suggestions))
    return replace(advice, suggestions=advice.suggestions[:count])


def _limit(value: float | None, what: str) -> float:
    if value is not None and not 0 < value < math.inf:
        raise FinefieldError(f"The {what} must be a number above zero, not {value}.")
    return math.inf if value is None else value
