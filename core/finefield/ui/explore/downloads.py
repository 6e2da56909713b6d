"""Downloads of the field on screen."""

from collections.abc import Callable
from functools import partial

import numpy as np

from finefield.emulators import Emulator
from finefield.io import export
from finefield.io.sheets import with_constants
from finefield.ui.explore.viewer import ViewerState
from finefield.ui.widgets import download, file_name, md


def buttons(emulator: Emulator, view: ViewerState) -> None:
    """The files are written at the click, with every point of the mesh."""
    study = emulator.study
    if view.field is None or (mesh := study.mesh(export.with_components(study, view.field)[0])) is None:
        return
    writers: dict[str, tuple[Callable[..., bytes], str]] = {"CSV": (_csv, ".csv")}
    if mesh.located:
        writers |= {"VTU": (export.field_to_vtu, ".vtu")} if mesh.times is None else {"PVD": (_pvd, ".zip")}
    for name, (write, suffix) in writers.items():
        download(
            f"Field as {name}",
            partial(write, emulator, view.design[None], view.field),
            file_name(view.field, suffix),
            f"explore.{name}",
            help=f"The predicted {md(view.field)} at this design, with its standard deviation.",
        )


def _pvd(emulator: Emulator, design: np.ndarray, field: str) -> bytes:
    return export.zipped(export.field_to_pvd(emulator, design, field, file_name(field, "")))


def _csv(emulator: Emulator, design: np.ndarray, field: str) -> bytes:
    table, units = export.field_table(emulator, design, field)
    return export.to_csv(with_constants(table, {"emulator": emulator.signature}), units)
