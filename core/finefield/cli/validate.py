"""`finefield validate`."""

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
            help="Repeat it to compare several. By default those trained, or else auto.",
        ),
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Score on the test runs instead of cross-validating.")] = False,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="How many groups to hold out in turn.")] = 5,
    kernel: Annotated[
        str | None, typer.Option(metavar="KERNEL", help="For the methods that take one. By default each as trained.")
    ] = None,
    learning: Annotated[bool, typer.Option("--learning", help="Also give the error with fewer runs.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Print every component and summary, each with its verdict.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Worker processes; by default one a core.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Score methods on fine runs that they have not seen, and save the result in the project."""
    from finefield.analysis.holdout import setups_for
    from finefield.analysis.learning import learning_steps
    from finefield.analysis.validation import validate_steps
    from finefield.cli.scores import learning_for_reading, main_outputs, scores_for_reading
    from finefield.io.project import read, update
    from finefield.io.validations import with_validation

    saved = read(project)
    study, on = saved.need_study(), "test" if test else "folds"
    methods = methods or ([saved.emulator().method, *saved.emulators] if saved.emulators else ["auto"])
    setups = list(setups_for(methods, seed, kernel, saved.emulators).values())
    validation = follow(validate_steps(study, setups, folds, seed, on=on, jobs=jobs), "Validating").state
    assert validation is not None
    if all(entry.scores is None for entry in validation.entries):
        raise FinefieldError(f"Accuracy cannot be judged. {validation.entries[0].failure}")
    writes = Writes()
    with writes.attempt("The validation was not saved in the project."):
        update(project, lambda latest: with_validation(latest, validation, study))
    verdicts = {output: {"judged": each.judged, "text": each.text} for output, each in validation.verdicts.items()}
    data = {"on": on, "table": validation.table, "verdicts": verdicts}
    outputs = list(validation.outputs) if everything else main_outputs(validation, study)
    shown = scores_for_reading(validation, outputs, everything)
    if learning:
        curves = follow(learning_steps(study, setups, seed=seed, jobs=jobs), "Learning curves").state
        assert curves is not None
        data["learning"] = curves.table
        shown += learning_for_reading(curves.table, outputs)
    writes.emit(as_json, data, *shown)
