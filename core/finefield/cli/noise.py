"""`finefield noise`."""

from typing import Annotated

from finefield.cli.common import AsJson, ProjectFile, emit, option, pairs
from finefield.components import by_component


def command(
    project: ProjectFile,
    stated: Annotated[
        list[str] | None,
        option("--set", metavar="OUTPUT=SIZE", help="A run's standard deviation, in the output's unit; or `auto`."),
    ] = None,
    level: Annotated[str | None, option(metavar="NAME", help="Whose noise it is; by default the finest's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List what is known of the noise in the results, and state it."""
    from finefield import changes
    from finefield.io.project import read
    from finefield.study.noise import described

    opened = read(project)
    if given := pairs(stated, "--set", "T=0.5"):
        name = opened.need_study().fidelities[-1].name if level is None else level
        given = by_component(given, opened.need_study().outputs)
        sizes = {output: {name: None if text.lower() == "auto" else text} for output, text in given.items()}
        opened = changes.save(project, lambda latest: changes.state_noise(latest, sizes))[0]
    study = opened.need_study()
    found = [
        {"level": each.name, "output": output, "deviation": noise.deviation, "stated": noise.stated}
        for index, each in enumerate(study.fidelities)
        for output in study.outputs
        if (noise := study.noise(output, index))
    ]
    lines = list(described(study)) or ["No noise is stated, and no repeats differ. State it with --set OUTPUT=SIZE."]
    if stale := [name for name, emulator in opened.emulators.items() if opened.out_of_date(emulator)]:
        lines.append(f"Out of date: {', '.join(stale)}. Run `finefield fit` again.")
    emit(as_json, {"noise": found, "out_of_date": stale}, *lines)
