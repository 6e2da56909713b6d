"""The `finefield` command: alone it opens the dashboard, and its subcommands do the same work in scripts."""

import io
import json
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from finefield.cli import dashboard
from finefield.cli.common import printable
from finefield.errors import FinefieldError

# In the order of the work. Each module's `command` imports what it needs when it runs, so that --help is quick.
_COMMANDS = {
    "inspect": "Show what one file holds.",
    "import_": "Make a study of result files, and save it in a project.",
    "runs": "List the runs, set some aside, correct names and units, or undo.",
    "inputs": "List the inputs, and declare their kinds and rules.",
    "noise": "List or state the noise in the results.",
    "fit": "Train emulators on the runs.",
    "validate": "Measure the accuracy on fine runs that were not trained on.",
    "define": "Name quantities, such as a peak or a spread.",
    "predict": "Predict quantities or whole fields at new designs.",
    "optimize": "Find the best design, or the Pareto designs.",
    "suggest": "Say which runs to make next.",
    "run": "Run a simulator, and store its results.",
    "report": "Write an HTML report, with live sliders.",
    "export": "Write the emulator as an FMU, or as C, Python, MATLAB or ONNX.",
}


def application() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(dashboard.command)
    for module, summary in _COMMANDS.items():
        app.command(module.rstrip("_"), short_help=summary)(import_module(f"finefield.cli.{module}").command)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. A failure that the user can mend is one line on standard error."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        # Windows gives redirected output the computer's own code page, which may have no θ.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        return application()(arguments, prog_name="finefield", standalone_mode=False) or 0
    except typer.TyperException as error:
        reason, code = error.format_message(), error.exit_code
    except typer.Abort:
        reason, code = "Stopped.", 130
    except FinefieldError as error:
        reason, code = str(error), 1
    except OSError as error:
        reason, code = f"{error.filename}: {error.strerror}." if error.filename else str(error), 1
    except MemoryError:
        reason, code = "There is not enough memory. Use fewer points or designs, or a larger machine.", 1
    reason = " ".join(printable(reason).split())
    print(f"finefield: {reason}", file=sys.stderr)
    if "--json" in arguments:
        print(json.dumps({"error": reason}))
    return code
