"""Keeping the project's emulator up to date as runs arrive."""

from collections.abc import Generator
from dataclasses import replace

from finefield.emulators import Emulator, fit_steps
from finefield.progress import Progress
from finefield.runners.session import Session, Tally


def trained(session: Session, method: str | None, seed: int) -> Generator[Progress[Tally], None, Emulator]:
    """An emulator of the runs so far, saved as the project's active one. By default the active one's method."""
    project = session.store.read()
    method = method or (project.emulator().method if project.emulators else "auto")
    old = project.emulators.get(method)
    if old is not None and not project.out_of_date(old):
        # Failures and costs are no part of what an emulator was trained on, but advice reads them from it.
        emulator = replace(old, study=project.need_study().pinned(like=old.study))
    else:
        for progress in fit_steps(project.need_study(), method, seed, old.kernel if old else None):
            yield session.step(progress.message)
        assert progress.state is not None
        emulator = progress.state
    session.store.update(lambda latest: latest.with_emulator(emulator))
    return emulator
