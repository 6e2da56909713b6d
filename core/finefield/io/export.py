"""Going back out: tables as CSV, Excel and COMSOL sweep files, and predicted fields as CSV and VTU."""

import io
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from finefield.errors import FinefieldError

if TYPE_CHECKING:
    from finefield.emulators import Emulator

Units = Mapping[str, str] | None
Coarse = Mapping[str, np.ndarray] | None  # real coarse runs at the designs, by output

OUTSIDE = "outside the runs"
EXCEL_ROWS, EXCEL_COLUMNS = 1_048_576, 16_384
# Where Excel's separator is ";" or a tab, it starts a new cell at one, whatever the quotes say.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_COMSOL_SPELLING = str.maketrans({"°": "deg", "µ": "u", "μ": "u", "²": "^2", "³": "^3", "·": "*", "Ω": "ohm"})


def to_csv(frame: pd.DataFrame, units: Units = None) -> bytes:
    """The table as CSV, at full precision. Text that a spreadsheet would run gets a leading apostrophe."""
    table = _headed(frame, units)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, table.iloc[:, position].map(_as_text))
    text = table.to_csv(index=False, header=[_as_text(name) for name in table.columns], lineterminator="\r\n")
    # Without the mark, Excel reads "µ" and "°" in the computer's own code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def to_excel(frame: pd.DataFrame, units: Units = None) -> bytes:
    """The table as a workbook of one sheet, in which every string is a text cell."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    table = _headed(frame, units)
    if len(table) >= EXCEL_ROWS or table.shape[1] > EXCEL_COLUMNS:
        raise FinefieldError(f"{len(table):,} rows by {table.shape[1]:,} columns is too much for Excel. Export CSV.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Finefield")
    sheet.freeze_panes = "A2"
    for position, name in enumerate(table.columns, start=1):
        sheet.column_dimensions[get_column_letter(position)].width = min(max(len(name) + 2, 12), 50)

    def cell(value: Any) -> Any:
        if pd.isna(value) is True:
            return None
        if isinstance(value, bool | np.bool_):
            return bool(value)
        if isinstance(value, int | float | np.integer | np.floating) and np.isfinite(value):
            return value
        text = WriteOnlyCell(sheet, _CONTROL.sub(" ", str(value)))
        text.data_type = "s"
        return text

    for row in (table.columns, *table.itertuples(index=False, name=None)):
        sheet.append([cell(value) for value in row])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def to_comsol_sweep(designs: pd.DataFrame, units: Units = None) -> bytes:
    """One line per input, `name v1,v2 [unit]`, for a Parametric Sweep over "Specified combinations"."""
    if designs.empty:
        raise FinefieldError("There are no designs to put in a sweep file.")
    units = designs.attrs.get("units", {}) if units is None else units
    lines: dict[str, str] = {}
    for name, column in designs.items():
        values = pd.to_numeric(column, errors="coerce").to_numpy(float)
        if not np.isfinite(values).all():
            raise FinefieldError(f"A sweep file holds only numbers, but {name!r} has text or gaps. Leave it out.")
        word = sweep_name(str(name))
        if word in lines:
            raise FinefieldError(f"Two inputs would both be called {word!r} in COMSOL. Rename one.")
        unit = re.sub(r"[\[\]\s]+", " ", units.get(str(name), "")).translate(_COMSOL_SPELLING)
        lines[word] = f"{word} {','.join(map(repr, values.tolist()))} [{unit}]\r\n"
    return "".join(lines.values()).encode()


def sweep_name(name: str) -> str:
    """An input's name as COMSOL can take it."""
    return re.sub(r"^(?![A-Za-z_])|[^\w.]+", "_", name)


def table_writer(path: Path) -> Callable[..., bytes]:
    """The format that a file's name asks for."""
    writers = {".csv": to_csv, ".xlsx": to_excel, ".txt": to_comsol_sweep}
    if path.suffix.lower() not in writers:
        raise FinefieldError(f"{path.name}: end the name in .csv, .xlsx or, for a COMSOL sweep file, .txt.")
    return writers[path.suffix.lower()]


def write_table(frame: pd.DataFrame, path: Path | str, units: Units = None) -> None:
    """Write CSV, Excel or a COMSOL sweep file, as the name ends in .csv, .xlsx or .txt."""
    path = Path(path)
    try:
        path.write_bytes(table_writer(path)(frame, units))
    except OSError as error:
        raise FinefieldError(f"{path} cannot be written: {error.strerror}. Choose another place.") from error


def field_table(
    emulator: "Emulator", designs: Any, output: str, coarse: Coarse = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each point of each design: inputs, coordinates, mean, deviation and extrapolation flag; and units."""
    study = emulator.study
    x, mean, std, outside = _predicted(emulator, designs, output, coarse)
    size = mean.shape[1]
    columns = [(one.name, one.unit, np.repeat(x[:, i], size)) for i, one in enumerate(study.inputs)]
    if (mesh := study.mesh(output)) is not None:
        for axis, unit, values in zip(mesh.axes, mesh.units, mesh.points.T, strict=True):
            name = f"{axis} coordinate" if axis in (*study.input_names, output) else axis
            columns.append((name, unit, np.tile(values, len(x))))
    unit = study.units.get(output, "")
    columns += [(output, unit, mean.ravel()), (f"{output} std", unit, std.ravel())]
    columns.append((OUTSIDE, "", np.repeat(outside, size)))
    return pd.DataFrame({name: values for name, _, values in columns}), {name: unit for name, unit, _ in columns}


def field_to_csv(emulator: "Emulator", design: Any, output: str) -> bytes:
    """The predicted field as CSV, a row for each point."""
    return to_csv(*field_table(emulator, design, output))


def field_to_vtu(emulator: "Emulator", design: Any, output: str, coarse: Coarse = None) -> bytes:
    """The field predicted at one design, on its own cells, for ParaView."""
    import meshio

    x, mean, std, outside = _predicted(emulator, design, output, coarse)
    if len(x) != 1:
        raise FinefieldError(f"A VTU file holds the field at one design, not {len(x)}. Export each, or use CSV.")
    mesh = emulator.study.mesh(output)
    if mesh is None:
        raise FinefieldError(f"{output!r} is one number a design, so it has no mesh. Export it as CSV.")
    size, dimension = mesh.points.shape
    # An x-z plane stays in the x-z plane, so that it lies on the solver's own geometry.
    axes = [axis.lower() for axis in mesh.axes]
    named = len(set(axes) & set("xyz")) == dimension
    points = np.zeros((size, 3))
    points[:, ["xyz".index(axis) for axis in axes] if named else range(dimension)] = mesh.points
    cells = mesh.simplices
    if cells is None or not len(cells):
        cells = np.arange(size)[:, None]
    unit = emulator.study.units.get(output, "")
    arrays = {
        _heading(output, unit): mean[0],
        _heading(f"{output} std", unit): std[0],
        OUTSIDE: np.full(size, outside[0], np.uint8),
    }
    # meshio puts names into the XML as they are, in the computer's own encoding.
    arrays = {_xml(name): values for name, values in arrays.items()}
    kind = ("vertex", "line", "triangle", "tetra")[cells.shape[1] - 1]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "field.vtu")
        meshio.vtu.write(path, meshio.Mesh(points, [(kind, cells)], point_data=arrays))
        return path.read_bytes()


def _predicted(emulator: "Emulator", designs: Any, output: str, coarse: Coarse) -> tuple[np.ndarray, ...]:
    """Designs (n, p), mean (n, d), deviation (n, d) and whether each design is outside the runs (n,)."""
    if output not in emulator.study.outputs:
        raise FinefieldError(f"There is no output {output!r}. Choose from {', '.join(emulator.study.outputs)}.")
    x = emulator.study.designs(designs)
    prediction = emulator.predict(x, coarse)
    field = prediction[output]
    return x, field.mean.reshape(len(x), -1), field.std.reshape(len(x), -1), prediction.outside


def _headed(frame: pd.DataFrame, units: Units) -> pd.DataFrame:
    """A copy with units in its headings, and its index as a column if that says more than the row number."""
    units = frame.attrs.get("units", {}) if units is None else units
    if any(frame.index.names) or not (frame.index.empty or pd.api.types.is_integer_dtype(frame.index)):
        frame = frame.reset_index(allow_duplicates=True)
    return frame.set_axis([_heading(str(name), units.get(name, "")) for name in frame.columns], axis="columns")


def _heading(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def _as_text(value: Any) -> Any:
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def _xml(name: str) -> str:
    return escape(_CONTROL.sub(" ", name), {'"': "&quot;"}).encode("ascii", "xmlcharrefreplace").decode()
