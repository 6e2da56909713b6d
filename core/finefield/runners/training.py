"""Keeping the project's emulator up to date as runs arrive."""

from collections.abc import Generator
from dataclasses import replace

from finefield.emulators import Emulator, fit_steps
from finefield.runners.session import Session, Step


def trained(session: Session, method: str | None, seed: int) -> Generator[Step, None, Emulator]:
    """An emulator of the runs so far, saved as the project's active one. By default the active one's method."""
    project = session.store.read()
    method = method or (project.emulator().method if project.emulators else "auto")
    old = project.emulators.get(method)
    if old is not None and not project.out_of_date(old):
        # Failures and costs are no part of what an emulator was trained on, but advice reads them from it.
        emulator = replace(old, study=project.need_study())
    else:
        for progress in fit_steps(project.need_study(), method, seed, old.kernel if old else None):
            yield session.step(progress.message)
        assert progress.emulator is not None
        emulator = progress.emulator
    session.store.update(lambda latest: latest.with_emulator(emulator))
    return emulator
