"""`finefield` with no subcommand."""

from pathlib import Path
from typing import Annotated

import typer

from finefield.cli.simulator import Jobs, Results, Scheduler, Simulator, Timeout
from finefield.errors import FinefieldError


def command(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="By default 8501, or the next one that is free.")
    ] = None,
    workspace: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="The folder that holds the projects; by default ~/finefield-projects."),
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="The address to listen on; 0.0.0.0 lets other machines in, with the token."
        ),
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    simulator: Simulator = None,
    results: Results = None,
    jobs: Jobs = 1,
    timeout: Timeout = None,
    scheduler: Scheduler = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Predict fine simulation fields from many coarse runs and a few fine ones, then optimise.

    With no command, this opens the dashboard.
    """
    if version:
        from importlib import metadata

        print(f"finefield {metadata.version('finefield')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from finefield.runners import Runner
        from finefield.ui import server, settings

        if simulator is None and (results or jobs > 1 or timeout is not None or scheduler):
            raise FinefieldError("--results, --jobs, --timeout and --scheduler are for a simulator. Add --simulator.")
        runner = None if simulator is None else Runner.of(simulator, results or (), jobs, timeout, scheduler)
        settings.configure(settings.Settings(workspace or settings.default_workspace(), browser, runner))
        server.serve(host, port)
