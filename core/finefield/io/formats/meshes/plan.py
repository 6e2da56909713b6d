"""What a mesh format has to say about itself, and what its reader gives."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from finefield.io.formats.meshes.cells import Cells
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source


@dataclass(frozen=True, eq=False)
class Block:
    """One mesh of a file, with its values. Each array is one component, with NaN where it is masked."""

    name: str
    cells: Cells
    at_nodes: dict[str, np.ndarray] = field(default_factory=dict)  # each (points,)
    at_cells: dict[str, np.ndarray] = field(default_factory=dict)  # each (len(cells.numbers),)

    def keeping(self, wanted: Callable[[str], bool]) -> "Block":
        """With only the arrays whose names are wanted."""
        kept = [{name: each[name] for name in filter(wanted, each)} for each in (self.at_nodes, self.at_cells)]
        return Block(self.name, self.cells, *kept)


@dataclass(frozen=True, eq=False)
class TimeStep:
    """The results at one time."""

    time: float | None
    blocks: Sequence[Block]
    numbers: Mapping[str, float] = field(default_factory=dict)  # results that lie at no point
    units: Mapping[str, str] = field(default_factory=dict)  # of the arrays, "time" and "length", where stated
    optional: frozenset[str] = frozenset()  # arrays that are proposed as ignored
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class ReadingPlan:
    """`files` are copied under these names into an empty folder, which `read` is given in another process.

    There a parser may crash without harm. The source that `read` is given serves only to word errors.
    """

    files: Mapping[str, Source]
    read: Callable[[Source, Path], Iterator[TimeStep]]


@dataclass(frozen=True)
class MeshFormat:
    name: str  # for `Contents.format`
    title: str  # for messages
    recognises: Callable[[Source, bytes], bool]  # from the file and its first bytes
    plan: Callable[[Source, Upload], ReadingPlan]  # checks the headers against the limits, and finds the files named
    names: Callable[[Source, Upload], Iterable[str]] = lambda source, upload: ()  # the other files that it names
    clutter: Callable[[Source, Upload], Iterable[str]] = lambda source, upload: ()  # what its program leaves beside it


def components(name: str, array: np.ndarray, labels: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """An array with a row for each place, as its columns: a vector `U` gives `U_x`, `U_y` and `U_z`."""
    columns = np.asarray(array, float).reshape(len(array), -1).T
    if len(columns) == 1:
        return {name: columns[0]}
    if len(set(filter(None, labels))) != len(columns):
        labels = "xyz" if len(columns) <= 3 else [str(index) for index in range(len(columns))]
    labels = [label.lower() if set(label) <= set("XYZ") else label for label in labels]
    own, at, where = name.partition("_@_")  # COMSOL puts the parameters after the name
    return {f"{own}_{label}{at}{where}": column for label, column in zip(labels, columns, strict=False)}
