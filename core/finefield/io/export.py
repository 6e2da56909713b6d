"""Going back out: tables as CSV, Excel and COMSOL sweep files, and predicted fields as CSV, VTU and PVD."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from finefield.errors import FinefieldError
from finefield.io import vtu
from finefield.io.writing import explained, write_files
from finefield.study import failures
from finefield.units import for_comsol

if TYPE_CHECKING:
    from finefield.emulators import Emulator, OutputPrediction, Prediction
    from finefield.study import Study

Units = Mapping[str, str] | None
Outputs = str | Sequence[str]  # one output, or several; a vector may go by its own name
Coarse = Mapping[str, np.ndarray] | None  # real coarse runs at the designs, by output

OUTSIDE = "outside the runs"
WEIGHT = "weight"  # the size of the cell that a point stands for
EXCEL_ROWS, EXCEL_COLUMNS = 1_048_576, 16_384
# Where Excel's separator is ";" or a tab, it starts a new cell at one, whatever the quotes say.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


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
        unit = for_comsol(units.get(str(name), ""), str(name))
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
    write_tables({Path(path): frame}, units)


def write_tables(tables: Mapping[Path, pd.DataFrame], units: Units = None) -> None:
    """Write all of the files, or leave them all as they were."""
    contents = {}
    for path, frame in tables.items():
        with explained(path):  # a workbook is put together in a temporary file
            contents[path] = table_writer(path)(frame, units)
    write_files(contents)


def field_table(
    emulator: "Emulator", designs: Any, output: Outputs, coarse: Coarse = None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each design, step and point: inputs, coordinates, means, deviations and cautions; and units."""
    study, prediction = emulator.study, emulator.predict(designs, coarse)
    chosen, x = _chosen(prediction, output), prediction.designs
    regions = _by_region({name: each for name, each in chosen.items() if not each.scalar})
    if len(regions) > 1:
        one, other = (next(iter(region)) for region in regions[:2])
        raise FinefieldError(f"{one!r} and {other!r} lie on different points. Give each a table, or export VTU.")
    first = next(iter((regions or [chosen])[0].values()))
    size = 1 if first.mesh is None else len(first.mesh)
    columns = [(one.name, one.unit, np.repeat(one.written(x[:, i]), size)) for i, one in enumerate(study.inputs)]
    if (mesh := first.mesh) is not None:
        for axis, unit, values in zip(mesh.axes, mesh.units, _coordinates(first), strict=True):
            name = f"{axis} coordinate" if axis in (*study.input_names, *chosen) else axis
            columns.append((name, unit, values.ravel()))
    for name, each in chosen.items():
        for heading, values in ((name, each.mean), (f"{name} std", each.std)):
            columns.append((heading, study.unit(name), np.repeat(values, size) if each.scalar else values.ravel()))
    columns += [(name, "", np.repeat(values, size)) for name, values in cautions(prediction).items()]
    return pd.DataFrame({name: values for name, _, values in columns}), {name: unit for name, unit, _ in columns}


def _coordinates(field: "OutputPrediction") -> list[np.ndarray]:
    """Along each of its mesh's axes, in the shape of its mean."""
    if field.times is None:
        return list(np.moveaxis(field.points, 2, 0))
    return list(np.broadcast_arrays(*np.moveaxis(field.points, 2, 0)[:, :, None], field.times[..., None]))


def cautions(prediction: "Prediction") -> dict[str, np.ndarray]:
    """The last columns of a table of predictions. The chance of failing is among them if a run has failed."""
    chance = {failures.HEADING: prediction.may_fail} if prediction.study.failures else {}
    return chance | {OUTSIDE: prediction.outside}


def field_to_csv(emulator: "Emulator", design: Any, output: Outputs) -> bytes:
    """The predicted fields as CSV, a row for each point."""
    return to_csv(*field_table(emulator, design, output))


def field_to_vtu(emulator: "Emulator", design: Any, output: Outputs, coarse: Coarse = None) -> bytes:
    """The fields predicted at one design, on their own cells, for ParaView. The design and scalars are field data."""
    regions, about = _at_one_design(emulator, design, output, coarse)
    if series := [name for fields in regions for name, each in fields.items() if each.times is not None]:
        raise FinefieldError(f"{series[0]!r} has a field for each step, and a VTU file holds one. Export it as PVD.")
    return about.written(regions, 0)


def field_to_pvd(
    emulator: "Emulator", design: Any, output: Outputs, name: str = "prediction", coarse: Coarse = None
) -> dict[str, bytes]:
    """A series predicted at one design, for ParaView: the contents of `name`.pvd, and of a VTU file for each step.

    They are keyed by their paths, with the steps in the folder `name`. A field with no steps is the same in each.
    """
    regions, about = _at_one_design(emulator, design, output, coarse)
    clocks = {own: each.times[0] for fields in regions for own, each in fields.items() if each.times is not None}
    if not clocks:
        raise FinefieldError(
            f"{next(iter(regions[0]))!r} is no series on a mesh, so it has no steps. Export it as VTU."
        )
    (first, times), *others = clocks.items()
    if other := next((own for own, each in others if not np.array_equal(each, times)), None):
        raise FinefieldError(f"{first!r} and {other!r} have different steps. Export each by itself.")
    steps = {f"{name}/{name}_{step:04}.vtu": about.written(regions, step) for step in range(len(times))}
    return {f"{name}.pvd": vtu.to_pvd(dict(zip(steps, times.tolist(), strict=True)))} | steps


def write_pvd(emulator: "Emulator", design: Any, output: Outputs, path: Path | str, coarse: Coarse = None) -> None:
    """Write `field_to_pvd`'s files: the list at `path`, and the steps in a folder of the same name beside it."""
    path = Path(path)
    (_, listed), *steps = field_to_pvd(emulator, design, output, path.stem, coarse).items()
    with explained(path):
        (path.parent / path.stem).mkdir(exist_ok=True)
    write_files({path.parent / name: contents for name, contents in steps} | {path: listed})


def zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


@dataclass(frozen=True)
class _About:
    """What a VTU file says of its design."""

    study: "Study"
    numbers: dict[str, float]
    outside: bool

    def written(self, regions: "list[dict[str, OutputPrediction]]", step: int) -> bytes:
        return vtu.to_vtu([_region(self.study, fields, self.outside, step) for fields in regions], self.numbers)


def _at_one_design(
    emulator: "Emulator", design: Any, output: Outputs, coarse: Coarse
) -> "tuple[list[dict[str, OutputPrediction]], _About]":
    study, prediction = emulator.study, emulator.predict(design, coarse)
    chosen, x = _chosen(prediction, output), prediction.designs
    if len(x) != 1:
        raise FinefieldError(f"A VTU file holds the field at one design, not {len(x)}. Export each, or use CSV.")
    regions = _by_region({name: each for name, each in chosen.items() if not each.scalar})
    if not regions:
        raise FinefieldError(f"{next(iter(chosen))!r} is one number a design, so it has no mesh. Export it as CSV.")
    if withheld := [name for name, each in chosen.items() if each.withheld[0]]:
        raise FinefieldError(f"{withheld[0]!r} has no shape at this design: the runs nearby could not be morphed.")
    # Field data are numbers, so a word goes in the name.
    numbers = {
        f"{one.name} = {one.said(value)}" if one.words else _label(one.name, one.unit): 1.0 if one.words else value
        for one, value in zip(study.inputs, x[0], strict=True)
    }
    for name, each in chosen.items():
        if each.scalar:
            numbers |= {
                _label(name, study.unit(name)): each.mean[0],
                _label(f"{name} std", study.unit(name)): each.std[0],
            }
    if study.failures:
        numbers[failures.HEADING] = prediction.may_fail[0]
    return regions, _About(study, numbers, prediction.outside[0])


def with_components(study: "Study", output: Outputs) -> list[str]:
    """These outputs, with each vector's name replaced by those of its components."""
    vectors, asked = study.vectors, [output] if isinstance(output, str) else output
    return [name for each in asked for name in vectors.get(each, {"": each}).values()]


def _chosen(prediction: "Prediction", output: Outputs) -> "dict[str, OutputPrediction]":
    if not (names := with_components(prediction.study, output)):
        raise FinefieldError("Name at least one output to export.")
    return {name: prediction[name] for name in names}


def _by_region(fields: "dict[str, OutputPrediction]") -> "list[dict[str, OutputPrediction]]":
    """The fields, gathered by the points and cells that they share."""
    regions: list[dict[str, OutputPrediction]] = []
    for name, field in fields.items():
        shared = next((each for each in regions if _same_region(field, next(iter(each.values())))), None)
        if shared is None:
            regions.append(shared := {})
        shared[name] = field
    return regions


def _same_region(one: "OutputPrediction", other: "OutputPrediction") -> bool:
    assert one.mesh is not None and other.mesh is not None, "both are fields"
    if one.mesh.axes != other.mesh.axes or not np.array_equal(one.points, other.points, equal_nan=True):
        return False
    if one.times is not None and other.times is not None and not np.array_equal(one.times, other.times):
        return False
    ours, theirs = (() if each.cells is None else each.cells for each in (one.mesh.space, other.mesh.space))
    return np.array_equal(ours, theirs)


def _region(study: "Study", fields: "dict[str, OutputPrediction]", outside: bool, step: int) -> vtu.UnstructuredGrid:
    first = next(iter(fields.values()))
    assert first.mesh is not None, "it is a field"
    mesh, at = first.mesh.space, 0 if first.times is None else (0, step)
    size, axes = len(mesh), [axis.lower() for axis in mesh.axes]
    # An x-z plane stays in the x-z plane, so that it lies on the solver's own geometry.
    named = len(set(axes) & set("xyz")) == len(axes)
    points = np.zeros((size, 3))
    points[:, ["xyz".index(axis) for axis in axes] if named else range(len(axes))] = first.points[0]
    # One cell without values would make ParaView's integral over the whole region NaN.
    valued = np.any([np.isfinite(each.mean[at])[first.cells].all(axis=1) for each in fields.values()], axis=0)
    cells = first.cells[valued] if valued.any() else np.arange(size)[:, None]
    # A vector in a plane has 0 across it. One that lacks a component in space stays as its components.
    least = len(set(axes) & set("xyz"))
    vectors = {name: own for name, own in study.vectors.items() if len({*own} & {*"xyz"}) >= max(least, 1)}
    vectors = {name: own for name, own in vectors.items() if {*own.values()} <= {*fields}}
    arrays = {}
    for name in fields:
        whole, own = next(((whole, own) for whole, own in vectors.items() if name in own.values()), (name, {}))
        for suffix, part in (("", "mean"), (" std", "std")):
            values = {each: getattr(fields[each], part)[at] for each in own.values() or [name]}
            columns = [values[own[axis]] if axis in own else np.zeros(size) for axis in "xyz"]
            arrays[_label(whole + suffix, study.unit(name))] = np.column_stack(columns) if own else values[name]
    if mesh.given_weights is not None and mesh.located and first.shape is None:
        arrays.setdefault(WEIGHT, mesh.weights)
    for part in mesh.parts:
        arrays.setdefault(_label(f"part {part}", ""), mesh.within(part).astype(np.uint8))
    return vtu.UnstructuredGrid(points, cells, arrays | {OUTSIDE: np.full(size, outside, np.uint8)})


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


def _label(name: str, unit: str) -> str:
    """A heading that XML can hold."""
    return _CONTROL.sub(" ", _heading(name, unit))
