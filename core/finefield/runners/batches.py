"""Making a given set of runs."""

from collections.abc import Generator

from finefield.advice import DEFAULT_CRITERION, suggest
from finefield.runners.ledger import Ledger
from finefield.runners.runner import Runner
from finefield.runners.session import Runs, Session, Step, Target


def run_designs(project: Target, runner: Runner, runs: Runs) -> Generator[Step]:
    """Make each (level, design) of `runs`, such as `advice.runs`, unless the study has it or it has failed."""
    with Session.open(project, runner, "designs") as session:
        yield from session.resume(unstarted=False)
        yield from session.run(runs)
        yield conclusion(session)


def run_next(
    project: Target, runner: Runner, count: int, criterion: str = DEFAULT_CRITERION, seed: int = 0
) -> Generator[Step]:
    """Make one batch of suggestions, or finish the batch that was interrupted."""
    with Session.open(project, runner, f"next {count}") as session:
        interrupted = any(ticket.purpose == session.purpose for ticket in Ledger.of(session.store.read()).waiting)
        yield from session.resume()
        if not interrupted:
            yield session.step("Choosing the runs")
            yield from session.run(suggest(session.study, count, criterion, seed).runs)
        yield conclusion(session)


def retry_failed(project: Target, runner: Runner) -> Generator[Step]:
    """Try again the runs that failed or timed out, as after mending the simulator."""
    with Session.open(project, runner, "retry") as session:
        yield from session.retry()
        yield conclusion(session)


def conclusion(session: Session) -> Step:
    """The aim is met unless every run failed."""
    made = session.made
    failed = sum(record.status != "done" for record in made)
    if not made:
        return session.step("There was nothing to run: each design has a result, or is known to fail.")
    outcome = f", of which {failed} gave no result" if failed else ""
    return session.step(f"Made {len(made)} run{'s' * (len(made) > 1)}{outcome}.", met=failed < len(made))
