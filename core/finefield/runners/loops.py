"""Loops that choose runs, make them and choose again, until a budget is spent or an error is small enough."""

import math
from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import accumulate

from finefield.advice import DEFAULT_CRITERION, Advice, nested_plan, suggest
from finefield.advice.choice import MAX_BATCH, check_request, chosen_outputs, phase
from finefield.advice.plans import FEWEST_RUNS, counts_for, nest
from finefield.advice.region import Bounds, Region, is_open
from finefield.analysis.ranges import trust_notes
from finefield.digits import exact, shown
from finefield.errors import FinefieldError
from finefield.progress import Progress
from finefield.runners import curves
from finefield.runners.batches import conclusion
from finefield.runners.curves import Curve
from finefield.runners.ledger import KIND, Ledger, Lineage, spent
from finefield.runners.runner import Runner
from finefield.runners.session import Session, Tally, Target
from finefield.runners.training import trained
from finefield.study import Study

_USUAL_BATCH = 4
_CHECKS = 8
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
) -> Generator[Progress[Tally]]:
    """Make one batch of suggestions, or finish the batch that was interrupted.

    Parameters
    ----------
    project, runner
        As for `run_designs`.
    count
        The `n` of `ff.suggest`.
    criterion, outputs, bounds, seed
        As for `ff.suggest`.
    method
        As for `ff.fit`. The default is that of the emulator in use, or "auto".

    Yields
    ------
    Progress
        As for `run_designs`.

    Examples
    --------
    >>> ff.save(ff.Study.empty({"a": (0, 4)}, costs=[1]), "rig.h5")
    >>> runner = runners.Runner.of(lambda design, level: {"y": design["a"] ** 2})
    >>> *_, last = runners.run_next("rig.h5", runner, 3)
    >>> last.message
    'Made 3 runs.'
    """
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
) -> Generator[Progress[Tally]]:
    """Run active learning to a budget or an error, from any study or an empty one. It leaves a trained emulator.

    Parameters
    ----------
    project, runner
        As for `run_designs`.
    budget
        For the whole study, runs already made included, so that asking again spends no more.
    error
        To reach, as a percentage of each output's run-to-run variation. With too few test runs to measure it on, it
        must be borne out by eight fresh fine runs.
    batch
        How many designs are chosen at a time. The default is four, or the runner's `jobs` if that is more.
    criterion, outputs, bounds, method, seed
        As for `run_next`.

    Yields
    ------
    Progress
        As for `run_designs`.

    Examples
    --------
    >>> ff.save(ff.Study.empty({"a": (0, 4)}, costs=[1]), "rig.h5")
    >>> runner = runners.Runner.of(lambda design, level: {"y": design["a"] ** 2})
    >>> *_, last = runners.learn("rig.h5", runner, budget=6)
    >>> last.state.spent
    6.0
    """
    check_request(criterion, seed)
    if budget is None and error is None:
        raise FinefieldError("A loop needs an end. Give a budget, an error to reach, or both.")
    limit, batch = limit_of(budget, "budget"), batch or min(max(_USUAL_BATCH, runner.jobs), MAX_BATCH)
    limit_of(error, "error to reach")
    with Session.open(project, runner, f"learning {budget} {error} {bounds}") as session:
        region = Region.of(session.study, bounds)
        yield from session.resume()
        yield from _begin(session, limit, max(5, 3 * len(region.free)), bounds, seed)
        while True:
            emulator = yield from trained(session, method, seed)
            study, names = emulator.study, chosen_outputs(emulator.study, outputs)
            if (curve := Curve.of(session.store.read())) is None or not _vouches(curve, study, names):
                curve = _plot(session, *curves.measured(emulator, names, region), error)
            errors = curve.table.iloc[-1]
            measure = "Error on fresh fine runs" if curve.checked else curve.measure
            state = f"{measure}: {errors.max():.3g}% in '{errors.idxmax()}', at a cost of {shown(spent(study))}."
            if curve.measure == curves.ESTIMATED:
                state = " ".join((state, *trust_notes(study)))
            small = error is not None and errors.max() <= error
            if small and (curve.checked or curve.measure != curves.ESTIMATED):
                yield session.step(f"The error is within {exact(error or 0)}%. {state}")
                return
            yield session.step(f"Choosing the next runs. {state}")
            left, advice = limit - spent(study), None
            if small and (check := _check(study, region, seed)).cost <= left * _ROUNDING:
                advice = check
            elif left > 0:
                allowance = left if budget else None
                advice = suggest(emulator, batch, criterion, seed, budget=allowance, outputs=names, bounds=bounds)
            if not (advice and (yield from follow(session, advice))):
                why = "The budget is spent" if left < sum(level.cost for level in study.levels) else "No run is left"
                short = f", before the error was shown to be within {exact(error)}%" if error else ""
                yield session.step(f"{why}{short}. {state}", met=error is None)
                return
            fresh = session.study.levels[-1].take(slice(len(study.levels[-1]), None))
            if small and advice is check and len(fresh) >= curves.FEWEST_TESTS:
                _plot(session, curve.measure, curves.scored(emulator, fresh, names), error, checked=True)


def _check(study: Study, region: Region, seed: int) -> Advice:
    """Fine runs that the emulator had no part in choosing. It cannot know of a feature that all its own have missed."""
    x = region.sobol(_CHECKS, [seed, 3, len(study.levels[-1]) + len(study.levels[-1].failed)])
    wanted = [x[:0]] * (len(study.levels) - 1) + [x[is_open(study, x, len(study.levels) - 1)]]
    return Advice.of(study, nest(study, wanted, "Checks the estimated error."), "")


def _vouches(curve: Curve, study: Study, outputs: list[str]) -> bool:
    """Whether the curve ends with a check of this very study."""
    return curve.checked and curve.lineage == Lineage.of(study) and list(curve.table) == outputs


def _plot(session: Session, measure: str, errors: dict[str, float], goal: float | None, checked: bool = False) -> Curve:
    study, unit = session.study, "% of run-to-run variation"
    project = session.store.update(
        lambda latest: curves.with_point(latest, study, measure, unit, goal, errors, checked)
    )
    return project.result(KIND, "curve")


def _begin(
    session: Session, budget: float, enough: int, bounds: Bounds | None, seed: int
) -> Generator[Progress[Tally]]:
    """The runs for a first emulator, on about half the budget: a nested plan, or else fine runs by pivoting."""
    while (kind := phase(study := session.study)) != "learning":
        left, nested = budget - spent(study), sum(level.cost for level in study.levels)
        if kind == "plan":
            share = None if budget == math.inf else min(budget, max(budget / 2, FEWEST_RUNS * nested))
            advice = nested_plan(study, counts_for(study, enough, share), seed, bounds)
        else:
            count = int(max(min(enough, left / 2 / nested), FEWEST_RUNS))
            advice = suggest(study, count, seed=seed, bounds=bounds)
        if not (yield from follow(session, within(advice, left))):
            raise FinefieldError(
                f"An emulator needs results from {FEWEST_RUNS} runs at the finest level, and there are "
                f"{len(study.levels[-1])} after a cost of {shown(spent(study))}. Raise the budget, which is for the "
                "whole study, or see why runs failed."
            )


def follow(session: Session, advice: Advice) -> Generator[Progress[Tally], None, bool]:
    """Make the runs, and say whether there were any to make."""
    before = len(session.made)
    yield from session.run(advice.runs)
    return len(session.made) > before


def within(advice: Advice, left: float) -> Advice:
    """The leading suggestions that the rest of the budget covers."""
    count = sum(cost <= left * _ROUNDING for cost in accumulate(each.cost for each in advice.suggestions))
    return replace(advice, suggestions=advice.suggestions[:count])


def limit_of(value: float | None, what: str) -> float:
    if value is not None and not 0 < value < math.inf:
        raise FinefieldError(f"The {what} must be a number above zero, not {value}.")
    return math.inf if value is None else value
