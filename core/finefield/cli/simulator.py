"""The options that name a simulator, which `finefield run` and the dashboard share."""

from typing import Annotated

import typer

Simulator = Annotated[
    str | None,
    typer.Option(
        "--simulator",
        metavar="SIMULATOR",
        help="A function, as solver.py:simulate; a command, as 'solve --flow {flow} --mesh {level}'; "
        "or an example: sofc, blade or plate.",
    ),
]
Results = Annotated[
    list[str] | None,
    typer.Option(
        "--results",
        metavar="PATTERN",
        help="The command's result files, in each run's folder; by default all that can be read. Repeatable.",
    ),
]
Jobs = Annotated[
    int, typer.Option("--jobs", "-j", min=1, metavar="N", help="How many runs go at once on this machine.")
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="End any run that takes longer.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the runs to this Dask scheduler, as tcp://host:8786.")
]
