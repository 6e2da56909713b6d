"""Making runs for a project: each is written down before it starts, and stored as soon as it ends."""

import json
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from filelock import FileLock, Timeout

from finefield.advice import Advice
from finefield.advice.region import among, distinct
from finefield.digits import counted
from finefield.errors import FinefieldError
from finefield.io import project as files
from finefield.io.importing import Recipe
from finefield.io.project import Project
from finefield.limits import MAX_RUNS
from finefield.progress import Progress
from finefield.runners import launcher
from finefield.runners.caller import Design
from finefield.runners.ledger import Ledger, Record, Ticket, spent
from finefield.runners.results import with_result
from finefield.runners.runner import Runner
from finefield.runners.simulators import REQUEST, former_inputs
from finefield.study import Run, Study

Runs = Iterable[tuple[int, Any]]  # the level and the design of each

_PATIENCE = 5  # failures at a level, with no success there, before the set-up is blamed instead of the designs
_LOG_TAIL = 4000  # bytes


class Store(Protocol):
    """A project that can be changed safely while others read it."""

    @property
    def path(self) -> Path: ...
    def read(self) -> Project: ...
    def update(self, change: Callable[[Project], Project]) -> Project: ...


Target = Store | str | os.PathLike[str]


@dataclass(frozen=True)
class _File:
    path: Path

    def read(self) -> Project:
        return files.read(self.path)

    def update(self, change: Callable[[Project], Project]) -> Project:
        return files.update(self.path, change)


@dataclass(frozen=True)
class Tally:
    """The state of any work that runs a simulator. All that it reports is already in the project file.

    Attributes
    ----------
    made
        The runs since this work started.
    unused
        Why each of those is not used, by its name.
    spent
        The cost of the whole study.
    met
        In the last snapshot, whether the aim was reached.
    """

    made: tuple[Record, ...]
    study: Study
    met: bool = True

    @property
    def spent(self) -> float:
        return spent(self.study)

    @property
    def unused(self) -> dict[str, str]:
        """Why each of the runs `made` is not used, by its name. Later runs may show that an early one was wrong."""
        standings = {run.source: each for run, each in zip(self.study.runs, self.study.standings, strict=True)}
        found = {record.ticket.name: standings.get(record.ticket.folder) for record in self.made}
        return {name: each.reason for name, each in found.items() if each and not (each.used or each.by_user)}

    @property
    def wasted(self) -> bool:
        """Whether all the runs, or most of many, gave nothing that can be used."""
        count = len(self.unused)
        return 0 < count == len(self.made) or (count >= _PATIENCE and 2 * count > len(self.made))


def runs_folder(project: Path) -> Path:
    """Where a project's runs keep their files and logs."""
    return project.absolute().with_suffix(".runs")


class Session:
    """The only work that is running simulations for a project."""

    def __init__(self, store: Store, runner: Runner, purpose: str) -> None:
        self.store, self.runner, self.purpose = store, runner, purpose
        self.folder = runs_folder(store.path)
        self.made: tuple[Record, ...] = ()
        self._unread: set[str] = set()  # the folders of runs that ended well, but left nothing that could be used

    @classmethod
    @contextmanager
    def open(cls, project: Target, runner: Runner, purpose: str) -> Iterator["Session"]:
        """Work that is interrupted is taken up again by work with the same `purpose`."""
        store = _File(Path(project)) if isinstance(project, str | os.PathLike) else project
        session = cls(store, runner, purpose)
        runner.simulator.check(session.study)
        session.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(session.folder / launcher.LOCK, blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise FinefieldError("Runs are already being made for this project. Wait for them, or stop them.") from None
        try:
            (session.folder / launcher.STOP).unlink(missing_ok=True)
            yield session
        finally:
            lock.release()

    @property
    def study(self) -> Study:
        return self.store.read().need_study()

    def step(self, message: str, met: bool = True) -> Progress[Tally]:
        return Progress(0, 0, message, Tally(self.made, self.study, met))

    def resume(self, unstarted: bool = True) -> Iterator[Progress[Tally]]:
        """Take in the runs that any earlier work had started and, if `unstarted`, make the rest of this work's."""
        study, waiting = self.study, Ledger.of(self.store.read()).waiting
        kept = [t for t in waiting if (unstarted and t.purpose == self.purpose) or self._started(t)]
        # Meanwhile the data may have been replaced, or a result uploaded.
        kept = [t for t in kept if t.suits(study) and not tried(study, t.design, t.level)[0]]
        if len(kept) < len(waiting):
            self.store.update(lambda project: replace(Ledger.of(project), waiting=tuple(kept)).into(project))
        yield from self._make(kept)

    def run(self, runs: Runs) -> Iterator[Progress[Tally]]:
        """Make those of `runs` that have been neither made nor found to fail."""
        study, by_level = self.study, dict[int, list[np.ndarray]]()
        for level, design in runs:
            if level not in range(len(study.levels)):
                raise FinefieldError(f"There is no level {level}. Levels run from 0 to {len(study.levels) - 1}.")
            by_level.setdefault(int(level), []).append(study.designs(design))
        wanted = []
        for level, designs in sorted(by_level.items()):
            x = distinct(study, np.vstack(designs))
            x = x[~tried(study, x, level)]
            if not (possible := study.space.possible(x)).all():
                raise FinefieldError(
                    f"The design {study.space.named(x[possible.argmin()])} breaks a rule, or has a fraction where a "
                    "whole number is declared. Correct it, or change the declaration."
                )
            if len(x) + len(study.levels[level]) > MAX_RUNS:
                raise FinefieldError(f"A level may have {MAX_RUNS:,} runs. Ask for fewer.")
            wanted += [(level, study.space.named(row)) for row in x]
        if any(level < len(study.levels) - 1 for level, _ in wanted) and not self.runner.simulator.knows_levels(study):
            raise FinefieldError("The command is never told which mesh to use. Put {level} in it; 0 is the cheapest.")
        first = Advice.of(study, [], "").first_run
        for record in Ledger.of(self.store.read()).records:
            first = max(first, record.ticket.number + 1)
        tickets = tuple(
            Ticket(number, secrets.token_hex(3), level, design, self.purpose)
            for number, (level, design) in enumerate(wanted, first)
        )
        self._check_set_up(ticket.level for ticket in tickets)
        if tickets:
            self.store.update(lambda project: Ledger.of(project).with_waiting(tickets).into(project))
        yield from self._make(tickets)

    def retry(self) -> Iterator[Progress[Tally]]:
        """Try the failed runs again. One whose files could not be read is only read again, if that now works."""
        study = self.study
        records = [
            record
            for record in Ledger.of(self.store.read()).records
            if record.ticket.suits(study) and (record.status != "done" or _fails(study, record.ticket))
        ]
        for ticket in (record.ticket for record in records):
            folder, project = self.folder / ticket.folder, self.store.read().with_study(_without(study, [ticket]))
            if launcher.finished(folder) and _fails(self._absorb(project, ticket)[0], ticket):
                (folder / launcher.OUTCOME).unlink()
        tickets = [replace(record.ticket, purpose=self.purpose) for record in records]

        def reopen(project: Project) -> Project:
            ledger = Ledger.of(project)
            ledger = replace(ledger, records=tuple(record for record in ledger.records if record not in records))
            return ledger.with_waiting(tickets).into(project.with_study(_without(project.need_study(), tickets)))

        self.store.update(reopen)
        yield from self.resume()

    def _started(self, ticket: Ticket) -> bool:
        return launcher.under_way(self.folder / ticket.folder) or launcher.finished(self.folder / ticket.folder)

    def _make(self, tickets: Iterable[Ticket]) -> Iterator[Progress[Tally]]:
        waiting = {self.folder / ticket.folder: ticket for ticket in tickets}
        if not (total := len(waiting)):
            return
        former = former_inputs(self.study)
        for folder, ticket in waiting.items():
            folder.mkdir(exist_ok=True)
            if not launcher.under_way(folder):
                request = {
                    "run": ticket.name,
                    "level": ticket.level,
                    "inputs": Design(ticket.design, former).under_all_names(),
                }
                (folder / REQUEST).write_text(json.dumps(request, indent=2), "utf-8")
        self._store(waiting, list(filter(launcher.finished, waiting)))
        if not waiting:
            return
        try:
            with closing(self.runner.start(dict(waiting), former)) as arrivals:
                try:
                    for ended in arrivals:
                        self._store(waiting, ended)
                        self._check_set_up(ticket.level for ticket in waiting.values())
                        if ended:
                            self._check_results()
                        done = total - len(waiting)
                        yield Progress(
                            done, total, f"{done} of {counted(total, 'run')} made", Tally(self.made, self.study)
                        )
                except (GeneratorExit, KeyboardInterrupt):
                    # Only the user's own stop ends the runs in hand. After an error they go on, for a later resume.
                    (self.folder / launcher.STOP).touch()
                    raise
        finally:
            self._store(waiting, list(filter(launcher.finished, waiting)))
        if waiting:
            raise FinefieldError("The runs were stopped. Every finished run is kept: start again to resume.")

    def _store(self, waiting: dict[Path, Ticket], ended: list[Path]) -> None:
        """Move the runs that have ended from `waiting` to the project, in one write."""
        outcomes = {folder: _outcome(folder) for folder in ended if launcher.finished(folder)}
        broken = [folder for folder, outcome in outcomes.items() if outcome["status"] == "broken"]
        records: list[Record] = []

        def add(project: Project) -> Project:
            ledger = Ledger.of(project)
            for ticket in (waiting[folder] for folder in outcomes if folder not in broken):
                study, record = self._absorb(project, ticket)
                project, ledger = project.with_study(study), ledger.with_record(record)
                records.append(record)
            return ledger.into(project)

        if len(outcomes) > len(broken):
            self.store.update(add)
            self.made += tuple(records)
        for record in records:
            del waiting[self.folder / record.ticket.folder]
        for folder in broken:
            (folder / launcher.OUTCOME).unlink()
        if broken:
            reason = outcomes[broken[0]]["reason"] or _log(broken[0]).strip().rpartition("\n")[2]
            raise FinefieldError(f"The simulator could not start: {reason}. Mend it and start again.")

    def _absorb(self, project: Project, ticket: Ticket) -> tuple[Study, Record]:
        """The study with a finished run's result or its failure, and the record of that."""
        study, folder = project.need_study(), self.folder / ticket.folder
        if not ticket.suits(study):
            raise FinefieldError(f"The project's data was replaced during the runs. Their files are in {self.folder}.")
        record = Record(ticket, **_outcome(folder))
        if record.status == "done":
            if study.match(ticket.design, ticket.level)[0] >= 0:
                return study, record
            recipe = Recipe.from_json(text) if (text := project.result("recipe", "data")) else None
            try:
                grown = with_result(study, ticket, folder / launcher.WORK, self.runner.results, recipe)
            except FinefieldError as error:
                self._unread.add(ticket.folder)
                record = replace(record, status="failed", reason=str(error).rstrip("."), incidental=True)
            else:
                number = max(n for n, run in enumerate(grown.runs) if run.source == ticket.folder)
                if (standing := grown.standings[number]).status not in ("failed", "incomplete"):
                    return grown, record
                runs = list(grown.runs)
                if standing.status == "incomplete":  # nothing more will come of this run
                    self._unread.add(ticket.folder)
                    record, lack = replace(record, incidental=True), standing.reason.removesuffix(" yet")
                    runs[number] = replace(runs[number], status="failed", reason=lack, incidental=True)
                reason = runs[number].reason or standing.reason
                return grown.with_record(runs), replace(record, status="failed", reason=reason, log=_log(folder))
        design = study.designs(ticket.design)[0]
        failure = Run(
            ticket.name, ticket.level, design, {}, "failed", record.reason, ticket.folder, incidental=record.incidental
        )
        return study.adding([failure]), replace(record, log=_log(folder))

    def _check_results(self) -> None:
        """Results that the solver finished, but that cannot be used, are no fault of the designs."""
        study = self.study
        aside = {
            run.source: s.reason
            for run, s in zip(study.runs, study.standings, strict=True)
            if s.status == "set aside" and not s.by_user
        }
        for level in {record.ticket.level for record in self.made}:
            own = [record for record in self.made if record.ticket.level == level]
            lost = [record for record in own if record.ticket.folder in {*self._unread, *aside}]
            if len(lost) >= _PATIENCE and len(lost) > sum(r.status == "done" and r not in lost for r in own) > 0:
                raise FinefieldError(
                    f"The simulator finished, but {len(lost)} of its {len(own)} results at level "
                    f"'{study.levels[level].name}' cannot be used, so the work is stopped. {lost[-1].ticket.name}: "
                    f"{aside.get(lost[-1].ticket.folder) or lost[-1].reason}. The files are in {self.folder}. "
                    "Mend what it writes, or --results, and retry the failed runs (--retry-failed)."
                )

    def _check_set_up(self, levels: Iterable[int]) -> None:
        """A mistake in the set-up must not use up the budget, one failure after another."""
        for level in set(levels):
            own = [record for record in self.made if record.ticket.level == level]
            if len(own) >= _PATIENCE and not any(record.status == "done" for record in own):
                raise FinefieldError(
                    f"Every run at level '{self.study.levels[level].name}' has failed, so the rest are held back. "
                    f"{own[-1].ticket.name}: {own[-1].reason}. The logs are in {self.folder}. "
                    "Mend the simulator, and retry the failed runs (--retry-failed)."
                )


def tried(study: Study, x: Any, level: int) -> np.ndarray:
    """Whether each design has been run at `level`, with or without a result."""
    own = study.levels[level]
    return among(study, study.designs(x), np.vstack([own.inputs, own.failed])) >= 0


def _fails(study: Study, ticket: Ticket) -> bool:
    return bool(among(study, study.designs(ticket.design), study.levels[ticket.level].failed)[0] >= 0)


def _without(study: Study, tickets: Sequence[Ticket]) -> Study:
    """The study less these runs' failures. What they wrote is still in their folders."""
    designs = np.array([run.design for run in study.runs]).reshape(-1, len(study.inputs))
    dropped = np.zeros(len(designs), dtype=bool)
    for ticket in tickets:
        rows = np.flatnonzero(
            [run.level == ticket.level and not run.test for run in study.runs] & np.isfinite(designs).all(axis=1)
        )
        dropped[rows[among(study, designs[rows], study.designs(ticket.design)) >= 0]] = True
    kept = zip(study.runs, study.standings, dropped, strict=True)
    return study.with_record(run for run, standing, drop in kept if not drop or standing.used or standing.by_user)


def _outcome(folder: Path) -> dict[str, Any]:
    return json.loads((folder / launcher.OUTCOME).read_text("utf-8"))


def _log(folder: Path) -> str:
    if not (folder / launcher.LOG).exists():
        return ""
    with (folder / launcher.LOG).open("rb") as log:
        log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
        return log.read().decode(errors="replace")
