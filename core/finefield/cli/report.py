"""`finefield report`."""

from pathlib import Path
from typing import Annotated

import typer

from finefield.cli.common import AsJson, Method, ProjectFile, chosen_emulator, emit
from finefield.errors import FinefieldError


def command(
    project: ProjectFile,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help="The file to write; by default the project's name with .html."
        ),
    ] = None,
    method: Method = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML file, with live sliders, that opens offline. It contains the model."""
    from finefield.io.project import read
    from finefield.io.writing import write_files
    from finefield.report import render

    contents = read(project).named(project.stem)
    emulator = chosen_emulator(contents, method)
    out = out or project.with_suffix(".html")
    # The suffix also keeps a slip of the keyboard from writing over the project or the runs.
    if out.suffix.lower() not in (".html", ".htm") or out.resolve() == project.resolve():
        raise FinefieldError(f"The report cannot be written to {out}. Give --out a new name that ends in .html.")
    if not out.parent.is_dir():
        raise FinefieldError(f"There is no folder {out.parent}. Create it, or choose another --out.")
    page = render(contents, emulator.method).encode()
    write_files({out: page})
    size = len(page)
    said = f"Wrote {out} ({size / 1e6:.1f} MB). It contains the model: share it as you would the data."
    emit(as_json, {"report": out, "method": emulator.method, "bytes": size, "contains_model": True}, said)
