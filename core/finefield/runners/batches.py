"""Making a given set of runs."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from finefield.advice import Advice, Suggestion, phase
from finefield.io.project import Project
from finefield.progress import Progress
from finefield.runners.ledger import Ledger
from finefield.runners.runner import Runner
from finefield.runners.session import Runs, Session, Tally, Target, tried
from finefield.runners.training import trained

_BATCH = "designs"  # the purpose of a batch's tickets


def run_designs(project: Target, runner: Runner, runs: Runs, *, train: bool = False) -> Generator[Progress[Tally]]:
    """Make the given runs, but those that the study has, or that have failed.

    Parameters
    ----------
    project
        The path of a project file. Each run is added to it as it ends.
    runner
        From `Runner.of`.
    runs
        The (level, design) of each, such as `advice.runs`.
    train
        If True, train the emulator afterwards, if there are enough fine runs.

    Yields
    ------
    Progress
        A snapshot, whose `state` is a `Tally`. Nothing runs until you iterate, and closing the generator stops it.

    Examples
    --------
    >>> ff.save(ff.Study.empty({"a": (0, 4)}, costs=[1]), "rig.h5")
    >>> runner = runners.Runner.of(lambda design, level: {"y": design["a"] ** 2})
    >>> *_, last = runners.run_designs("rig.h5", runner, [(0, {"a": 1}), (0, {"a": 3})])
    >>> last.message
    'Made 2 runs.'
    """
    with Session.open(project, runner, _BATCH) as session:
        yield from session.resume(unstarted=False)
        yield from session.run(runs)
        if train and phase(session.study) == "learning":
            yield from trained(session, None, 0)
        yield conclusion(session)


def unfinished(project: Project) -> Advice:
    """The runs that an interrupted `run_designs` has yet to make."""
    study, levels = project.need_study(), dict[tuple[float, ...], set[int]]()
    for ticket in Ledger.of(project).waiting:
        if ticket.purpose == _BATCH and ticket.suits(study) and not tried(study, ticket.design, ticket.level)[0]:
            levels.setdefault(tuple(study.designs(ticket.design)[0]), set()).add(ticket.level)
    left = [Suggestion.of(study, np.array(x), sorted(at), "Left from the last batch.") for x, at in levels.items()]
    advice = Advice.of(study, left, "")
    return replace(advice, summary=f"The last batch was stopped. Still to make: {advice.tally}.")


def abandoned(project: Project) -> Project:
    """The project with no batch to finish. Runs that had started are still taken in by the next work."""
    ledger = Ledger.of(project)
    waiting = (replace(each, purpose="") if each.purpose == _BATCH else each for each in ledger.waiting)
    return replace(ledger, waiting=tuple(waiting)).into(project)


def retry_failed(project: Target, runner: Runner) -> Generator[Progress[Tally]]:
    """Try again the runs that failed or timed out, as after mending the simulator.

    Parameters
    ----------
    project, runner
        As for `run_designs`.

    Yields
    ------
    Progress
        As for `run_designs`.

    Examples
    --------
    >>> ff.save(ff.Study.empty({"a": (0, 4)}, costs=[1]), "rig.h5")
    >>> *_, last = runners.run_designs("rig.h5", runners.Runner.of(lambda design, level: 1 / 0), [(0, {"a": 1})])
    >>> mended = runners.Runner.of(lambda design, level: {"y": design["a"] ** 2})
    >>> *_, last = runners.retry_failed("rig.h5", mended)
    >>> last.message
    'Made 1 run.'
    """
    with Session.open(project, runner, "retry") as session:
        yield from session.retry()
        yield conclusion(session)


def conclusion(session: Session) -> Progress[Tally]:
    """The aim is met unless the runs were wasted."""
    if not (made := len(session.made)):
        return session.step("There was nothing to run: each design has a result, or is known to fail.")
    tally = Tally(session.made, session.study)
    outcome = f", of which {len(tally.unused)} gave no result to use" if tally.unused else ""
    return session.step(f"Made {made} run{'s' * (made > 1)}{outcome}.", met=not tally.wasted)
