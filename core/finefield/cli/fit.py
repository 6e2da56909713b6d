"""`finefield fit`."""

from functools import reduce
from typing import Annotated

import typer

from finefield.cli.common import AsJson, ProjectFile, Seed, follow
from finefield.cli.saving import Writes
from finefield.errors import FinefieldError


def command(
    project: ProjectFile,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            metavar="METHOD",
            help="auto (the default), feature-sc, sc, rna, stacking, lar, resgp, nargp, greedy-nar or fine-only. "
            "Repeatable; the first becomes active.",
        ),
    ] = None,
    kernel: Annotated[
        str | None, typer.Option(metavar="KERNEL", help="sqexp, matern32 or matern52, for the methods that take one.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train emulators on a project's runs, and save them in the project."""
    from finefield.emulators.batch import fit_many
    from finefield.io.project import Project, read, update

    study = read(project).need_study()
    batch = follow(fit_many(study, methods or ["auto"], seed, kernel), "Training").state
    writes = Writes()
    if batch.emulators:
        with writes.attempt("What was trained was not saved."):
            update(project, lambda latest: reduce(Project.with_emulator, reversed(batch.emulators), latest))
    if batch.failures:
        reasons = [f"{method} was not trained: {reason}" for method, reason in batch.failures.items()]
        others = writes.failures or ["The others were saved."] * bool(batch.emulators)
        raise FinefieldError(" ".join(reasons + others))
    kept = "" if writes.failures else f", and saved it in {project}"
    runs = {level.name: len(level) for level in study.levels}
    counts = ", ".join(f"{count} {name}" for name, count in runs.items())
    trained = [{"method": each.method, "seed": each.seed, "notes": each.notes} for each in batch.emulators]
    lines = ["\n  ".join([f"Trained {each.method} on {counts} runs{kept}.", *each.notes]) for each in batch.emulators]
    lines += [f"Next: finefield validate {project}"] * (not writes.failures)
    writes.emit(as_json, {"project": project, "runs": runs, "outputs": study.outputs, "emulators": trained}, *lines)
