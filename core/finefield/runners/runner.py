"""A simulator, with where and for how long it may run."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any

from finefield.errors import FinefieldError
from finefield.runners import pools, simulators
from finefield.runners.caller import Design
from finefield.runners.ledger import Ticket
from finefield.runners.simulators import Simulator


@dataclass(frozen=True)
class Runner:
    """A simulator, with where and for how long it may run. Make one with `Runner.of`.

    It is never stored in a project, and never comes from a browser. See docs/simulators.md.

    Attributes
    ----------
    simulator, results, jobs, timeout, scheduler
        From the arguments of `Runner.of`.
    """

    simulator: Simulator
    results: tuple[str, ...]
    jobs: int
    timeout: float
    scheduler: str | None

    @classmethod
    def of(
        cls,
        simulator: str | Callable[[Design, int], Any],
        results: Sequence[str] | str = (),
        jobs: int = 1,
        timeout: float | None = None,
        scheduler: str | None = None,
    ) -> "Runner":
        """Say how to make a run.

        Parameters
        ----------
        simulator
            A function of (design, level), "file.py:function", a command template, or a built-in example's name. A
            function gets the inputs as a dict. It returns a dict with a number for each scalar, and (points, values)
            for each field.
        results
            Patterns for the files that a command writes. The default is all that can be read.
        jobs
            How many runs go at once on this machine.
        timeout
            In seconds, for each run. It needs a command, or a function that is named as text.
        scheduler
            The address of a Dask scheduler, to run on its workers.

        Returns
        -------
        Runner
            For the functions of `finefield.runners`.

        Examples
        --------
        >>> runners.Runner.of("plate", jobs=4, timeout=3600).jobs
        4
        """
        if not isinstance(jobs, Integral) or jobs < 1:
            raise FinefieldError(f"The number of jobs must be a whole number, 1 or more, not {jobs}.")
        if timeout is not None and not timeout > 0:
            raise FinefieldError(f"The time limit must be a number of seconds above zero, not {timeout}.")
        patterns = (results,) if isinstance(results, str) else tuple(results)
        for pattern in map(PurePath, patterns):
            if pattern.anchor or not pattern.parts or any(p == ".." or "**" in p != "**" for p in pattern.parts):
                raise FinefieldError(f"Cannot look for results in '{pattern}'. Name files inside each run's folder.")
        if callable(simulator) and timeout is not None:
            raise FinefieldError("A time limit needs a process to end. Name the function, as 'file.py:function'.")
        chosen = simulators.Local(simulator) if callable(simulator) else simulators.named(simulator, not scheduler)
        return cls(chosen, patterns, jobs, float(timeout or math.inf), scheduler)

    def start(self, tickets: dict[Path, Ticket], former: dict[str, str]) -> Generator[list[Path]]:
        """Make the runs, each in its folder. Yields the folders of those that have ended, about twice a second.

        `former` gives the present name of each input by its former ones, which the simulator may still use.
        """
        tasks = [self._task(folder, Design(ticket.design, former), ticket.level) for folder, ticket in tickets.items()]
        return pools.on_cluster(tasks, self.scheduler) if self.scheduler else pools.locally(tasks, self.jobs)

    def _task(self, folder: Path, design: Design, level: int) -> pools.RunTask:
        if self.simulator.call is not None and self.timeout == math.inf:
            return pools.RunTask(folder, design, level, self.timeout, call=self.simulator.call)
        return pools.RunTask(folder, design, level, self.timeout, self.simulator.arguments(design, level, folder))
