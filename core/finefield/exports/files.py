"""Choosing the back end for a file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.exports.account import Validations
from finefield.exports.model import Exported
from finefield.exports.whole import Quantities, exported


@dataclass(frozen=True)
class Format:
    title: str
    back_end: str  # the module here that has `write(model, path)`
    beside: tuple[str, ...] = ()  # the suffixes of further files that it writes


FORMATS = {
    ".fmu": Format("FMU", "fmu"),
    ".c": Format("C", "c", (".h",)),
    ".py": Format("Python", "python"),
    ".m": Format("MATLAB", "matlab"),
    ".onnx": Format("ONNX", "onnx"),
}


def export(
    emulator: Emulator,
    path: str | os.PathLike[str],
    quantities: Quantities = None,
    fields: Sequence[str] | str = (),
    *,
    validation: Validations = None,
) -> list[Path]:
    """Write an emulator as a file that predicts without Finefield. See docs/exporting.md.

    The file gives each quantity and field under its name, with NAME_low and NAME_high for the 95% interval, and
    `outside`, which is 1 for a design outside the runs.

    Parameters
    ----------
    emulator
        From `ff.fit`.
    path
        Its suffix chooses the kind of file: .fmu, .c, .py, .m or .onnx.
    quantities
        By name, as {"peak": "max(T)"}, or a list, in which each is named by its text. By default they are the study's
        named quantities and scalars; if there are none, and no `fields`, each field's mean, max and min.
    fields
        Outputs to give at every point. Each comes with NAME_points, and a series with NAME_times.
    validation
        From `ff.validate`, for the file to state its figures. Without one it has only estimates of its errors.
        Of several, newest first, each output takes the first that could judge it.

    Returns
    -------
    list of Path
        The files written: `path`, and for C its header.

    Examples
    --------
    >>> emulator = ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}))
    >>> [file.name for file in ff.export(emulator, "model.c", {"twice": "2 * y"})]
    ['model.c', 'model.h']
    """
    _format(Path(path))
    return write(exported(emulator, quantities, fields, validation), Path(path))


def write(model: Exported, path: Path) -> list[Path]:
    """The second half of `export`."""
    kind = _format(path)
    import_module(f"finefield.exports.{kind.back_end}").write(model, path)
    return [path, *map(path.with_suffix, kind.beside)]


def _format(path: Path) -> Format:
    if path.suffix not in FORMATS:
        raise FinefieldError(f"Cannot tell what kind of file '{path.name}' is. End it in one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix]
