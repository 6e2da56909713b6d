"""Keeping a slip after --out from writing over the user's runs."""

import glob
from pathlib import Path

from finefield.errors import FinefieldError


def check_table(out: Path | None) -> None:
    """Refuse, before the work, a name that is no table's, or a file that is not an earlier result of ours."""
    from finefield.io.export import table_writer

    if out is None:
        return
    table_writer(out)
    if out.is_file() and out.stat().st_size and not _is_ours(out):
        raise _would_be_lost(out)


def check_vtu(out: Path | None) -> None:
    """Refuse to write over a mesh that is not an earlier prediction, such as a solver's."""
    from finefield.io.export import OUTSIDE

    if out is not None and out.is_file() and out.stat().st_size and f'"{OUTSIDE}"'.encode() not in out.read_bytes():
        raise _would_be_lost(out)


def check_pvd(out: Path | None) -> None:
    """The same for a series: its steps must be earlier predictions, and a list with no such steps is a solver's."""
    if out is None:
        return
    steps = sorted((out.parent / out.stem).glob(f"{glob.escape(out.stem)}_*.vtu"))
    for step in steps:
        check_vtu(step)
    if out.is_file() and out.stat().st_size and not (steps and steps[0].name in out.read_text(errors="replace")):
        raise _would_be_lost(out)


def _would_be_lost(out: Path) -> FinefieldError:
    return FinefieldError(f"{out} holds other data, which would be lost. Give --out another name, or delete it.")


def _is_ours(path: Path) -> bool:
    from finefield.io.export import OUTSIDE
    from finefield.io.formats import read

    if path.suffix.lower() == ".csv":  # a predicted field may be large, and its header tells
        with path.open(errors="replace") as file:
            header = file.readline()
    else:
        try:
            contents = read(path)
        except FinefieldError:
            return False
        if contents.format == "comsol-sweep":
            return True
        header = " ".join(column.name for table in contents.tables for column in table.columns)
    return OUTSIDE in header or "extrapolated" in header
