"""Choosing a file's reader by what the file holds."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from finefield.io.formats import (
    abaqus,
    ansys,
    arrays,
    comsol,
    comsol_sweep,
    dakota,
    histories,
    meshes,
    openfoam,
    paraview,
    refusals,
    tecplot,
)
from finefield.io.formats.contents import TITLE, Contents, Table
from finefield.io.formats.delimited import read_table
from finefield.io.formats.excel import read_excel
from finefield.io.formats.hdf5_size import HDF5
from finefield.io.formats.isolated import read_isolated
from finefield.io.formats.lines import NAME_ENCODING, NUMBER, Lines, encoding_of, lines_of, plain_text, text_of
from finefield.io.formats.parquet import read_parquet
from finefield.io.formats.source import Source, is_zip, members, zip_kind

_HEAD = 2**16
_TITLE_LINES = 30
_CHANGED_SWEEP = (
    "this may be a COMSOL sweep file that a spreadsheet has changed. "
    "Give the original or, if it is a table, add a header row."
)
_SIGNED: list[tuple[re.Pattern[str], Callable[[Lines], Contents]]] = [
    (comsol.SIGNATURE, comsol.read_comsol),
    (abaqus.SIGNATURE, abaqus.read_report),
    (abaqus.XY, abaqus.read_xy),
    (ansys.FLUENT_XY, ansys.read_fluent_xy),
    (ansys.FLUENT_REPORT, ansys.read_fluent_report),
    (openfoam.RAW, openfoam.read_raw),
    (ansys.WORKBENCH, ansys.read_workbench),
    (tecplot.SIGNATURE, tecplot.read_tecplot),
]
_TABLES = [
    (paraview.is_paraview, paraview.from_table),
    (ansys.is_fluent, ansys.from_table),
    (abaqus.is_abaqus, abaqus.from_table),
    (dakota.is_dakota, dakota.from_table),
]


def read(file: Source | Path | str, encoding: str = "") -> Contents:
    """What one file holds. A file that cannot be read raises FinefieldError, with its name and, in text, the line.

    `encoding`, such as "shift-jis", is needed for text that is neither Unicode nor Windows-1252.
    """
    source = replace(Source.of(file), encoding=encoding) if encoding else Source.of(file)
    source.check_size()
    with source.damage("a data file"):
        return _recognise(source)


def _recognise(source: Source) -> Contents:
    if reason := refusals.by_name(source):
        raise source.error(reason)
    if is_zip(source):
        return _read_zip(source)
    head = source.head(_HEAD)
    if head.startswith(b"\x93NUMPY"):
        return arrays.read_numpy(source)
    if kind := meshes.mesh_format(source, head):
        return meshes.read_mesh(source, kind)
    if any(head.startswith(HDF5, offset) for offset in (0, 512, 1024, 2048)):
        return read_isolated(arrays.read_hdf5, source)
    if re.match(rb"MATLAB \d\.\d MAT-file", head):
        return read_isolated(arrays.read_matlab, source)
    if head.startswith(b"PAR1\x15"):
        return read_parquet(source)
    if reason := refusals.by_content(head):
        raise source.error(reason)
    return _read_text(source)


def _read_zip(source: Source) -> Contents:
    inside = members(source)
    kind = zip_kind(inside)
    if kind == "excel" and not any(name.startswith("xl/") for name in inside):
        raise source.error(
            "this is a document or a CAD model, which Finefield does not read. Export the numbers as CSV."
        )
    if kind == "excel":
        return read_excel(source)
    if kind == "npz":
        return arrays.read_numpy(source, inside)
    if kind == "ods":
        raise source.error("this is an OpenDocument file. Save it as .xlsx or CSV.")
    raise source.error(f"this is a zip of {len(inside)} files where one file is needed. Choose one of them.")


def _read_text(source: Source) -> Contents:
    with text_of(source) as stream:
        head = stream.read(_HEAD)
    contents = _parse_text(source, head)
    # Another script, read as Windows-1252, turns into runs of accents and symbols.
    if not source.encoding and re.search(r"[^\0-\x7f]{3}", head) and not encoding_of(source).startswith("utf"):
        return replace(
            contents, notes=(*contents.notes, f"It is not Unicode, so names may be garbled. {NAME_ENCODING}")
        )
    return contents


def _parse_text(source: Source, head: str) -> Contents:
    whole, head = len(head) < _HEAD, plain_text(head)
    rows = [line.strip() for line in head.split("\n") if line.strip()]
    if not rows and whole:
        raise source.error("the file is empty. Export it again.")
    reader, skipped = _signed(source, head)
    if reader is None and rows:
        # An .xy file may be bare numbers, so only its name tells it from any other matrix.
        if source.path.suffix.lower() == ".xy" and (rows[0][0] == "#" or NUMBER.fullmatch(rows[0].split()[0])):
            reader = openfoam.read_xy
        elif comsol_sweep.is_parameter_list(rows):
            raise source.error("this is a COMSOL parameter list, not runs. Save the Parametric Sweep's table instead.")
        elif comsol_sweep.is_sweep(rows):
            reader = comsol_sweep.read_sweep
        elif comsol_sweep.is_resaved_sweep(rows):
            raise source.error(_CHANGED_SWEEP)
    if reader is not None:
        with lines_of(source) as lines:
            for _ in range(skipped):
                lines.take()
            contents = reader(lines)
        return replace(contents, notes=("Text above the header was skipped.",) * bool(skipped) + contents.notes)
    return _read_table(source, head)


def _read_table(source: Source, head: str) -> Contents:
    """Text with no solver's header. It is a plain table only if nothing shows it to be something else."""
    edited = refusals.as_edited(head)
    if edited and "%eval_id" not in head.lower():  # Dakota's tables are known only once they are read
        raise source.error(edited)
    table, notes = read_table(source)
    for is_kind, convert in _TABLES:
        if table.headed and is_kind(table):
            return convert(source, table, notes)
    if edited:
        raise source.error(edited)
    if comsol_sweep.is_damaged_sweep(table):
        raise source.error(_CHANGED_SWEEP)
    if abaqus.XY_RETYPED.search(head) and table.columns[-1].name != TITLE:
        if table.seams:
            raise source.error(
                "its header repeats. In an Abaqus XY report the later table would replace the earlier, "
                "but this header is not as Abaqus writes it. Keep one header, and the rows that you want."
            )
        notes.append("It was read as a plain table. If it is an Abaqus XY report, restore its first heading, X.")
    if source.path.suffix.lower() == ".xy":
        apart = bool(re.search(r'[^\W\d].*\n[\s",;]*\n[ "]*[-+.\d]', head[:4096]))
        if line := openfoam.from_table(source, table, notes, apart):
            return line
    return Contents(source.name, "table", tables=(table,), notes=tuple(notes))


def _signed(source: Source, head: str) -> tuple[Callable[[Lines], Contents] | None, int]:
    """The reader whose header the text has, and the lines of title above it. As a plain table it would be misread."""
    for skipped in range(_TITLE_LINES + 1):
        for pattern, reader in _SIGNED:
            if (pattern.match if skipped else pattern.search)(head):
                return reader, skipped
        if histories.is_history(source.name, head):
            return histories.read_history, skipped
        title, _, head = head.lstrip().partition("\n")
        words = re.findall(r'[^\s",;]+', title[:2000])
        numbers = sum(bool(NUMBER.fullmatch(word)) for word in words)
        if 2 * numbers > len(words):  # the rows have begun
            break
    return None, 0


def read_designs(file: Source | Path | str) -> pd.DataFrame:
    """A table of designs from any file that holds one, with its stated units in `attrs["units"]`.

    Without a header the columns are numbered from 0. From a COMSOL export of fields it is the swept parameters.
    """
    source = Source.of(file)
    contents = read(source)
    tables = contents.tables or [Table(data.parameters) for data in contents.point_data if data.parameters]
    if tables:
        frame = tables[0].frame()
        return frame if tables[0].headed else frame.set_axis(range(frame.shape[1]), axis="columns")
    numeric = {name: values for name, values in contents.arrays.items() if values.dtype.kind == "f"}
    if len(numeric) == 1 and (matrix := next(iter(numeric.values()))).ndim == 2:
        return pd.DataFrame(matrix)
    if len({values.size for values in numeric.values()}) == 1 and all(
        np.squeeze(v).ndim <= 1 for v in numeric.values()
    ):
        frame = pd.DataFrame({name: values.ravel() for name, values in numeric.items()})
        frame.attrs["units"] = contents.units
        return frame if contents.format != "npy" or len(numeric) > 1 else frame.set_axis([0], axis="columns")
    raise source.error("it holds no one table of designs. Use a table with a column per input and a row per design.")
