"""What a file holds, said the same way for every format and before any role is chosen."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

Role = Literal["", "input", "coordinate", "time", "key", "level", "scalar", "field", "ignored"]
TITLE = "table title"  # the column that tells stacked tables apart


@dataclass(frozen=True, eq=False)
class Column:
    """Named values. `unit` is "" when the file states none; `role` is "" unless the format itself tells."""

    name: str
    values: np.ndarray
    unit: str = ""
    role: Role = ""
    failed: np.ndarray | None = None  # which of the missing numbers were a word such as "failed", if any was

    def take(self, rows: np.ndarray | slice) -> "Column":
        return replace(self, values=self.values[rows], failed=None if self.failed is None else self.failed[rows])

    @property
    def numeric(self) -> bool:
        """Numbers are float64 or complex128, NaN where missing. Anything else is an object array of str."""
        return self.values.dtype.kind in "fc"

    @cached_property
    def changes(self) -> np.ndarray:
        """The first row, and each whose value differs from the one above. Few, for a long table's keys and inputs."""
        above, below = self.values[:-1], self.values[1:]
        rows = np.flatnonzero(above != below)
        if self.numeric:
            rows = rows[~(np.isnan(above[rows]) & np.isnan(below[rows]))]
        return np.r_[0, rows + 1]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length with distinct names. A row may be a run, a point, or a point of a run."""

    columns: tuple[Column, ...]
    name: str = ""  # the sheet, or "" for a file's only table
    headed: bool = True  # False: the file had no header, and the names are "column 1", "column 2", ...
    seams: tuple[int, ...] = ()  # the rows at which further tables, stacked under the first, began

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def frame(self) -> pd.DataFrame:
        """The table, with the stated units in `attrs["units"]`."""
        frame = pd.DataFrame({column.name: column.values for column in self.columns})
        frame.attrs["units"] = {column.name: column.unit for column in self.columns if column.unit}
        return frame


@dataclass(frozen=True, eq=False)
class PointData:
    """Fields on one set of points, for one or more solutions."""

    coordinates: tuple[Column, ...]  # 0 to 3, each (points,), as written: constant ones and repeated points stay
    fields: tuple[Column, ...]  # each (solutions, points)
    parameters: tuple[Column, ...] = ()  # each (solutions,); role "time" for t, freq and the like, else "input"
    cells: np.ndarray | None = None  # (cells, 2 to 4) segments, triangles or tetrahedra, indices from 0
    weights: np.ndarray | None = None  # (points,) length, area or volume, where the points are cell centres
    rounded: bool = False  # the parameters come from labels that hold about five digits
    name: str = ""  # tells apart several in one file, such as "points" and "cells"
    location: Literal["nodes", "cells", ""] = ""  # where the values lie, if the format says
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # each named part's points, or its cells or faces
    support: "PointData | None" = None  # where the points are cell centres: the nodes, cells and parts, with no fields
    owners: np.ndarray | None = None  # of a support: the centre that each of its cells belongs to

    @property
    def solutions(self) -> int:
        return self.fields[0].values.shape[0] if self.fields else 0

    @property
    def size(self) -> int:
        """The number of points."""
        return (self.coordinates or self.fields)[0].values.shape[-1]

    @property
    def points(self) -> np.ndarray:
        """(points, coordinates)."""
        return np.column_stack([np.empty((self.size, 0)), *(column.values for column in self.coordinates)])


@dataclass(frozen=True, eq=False)
class Contents:
    """One file. At least one of `tables`, `point_data` and `arrays` is filled."""

    source: str  # the file's name, with its folders
    format: str
    tables: tuple[Table, ...] = ()
    point_data: tuple[PointData, ...] = ()
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # of the arrays that state one
    notes: tuple[str, ...] = ()  # whole sentences on what was left out or assumed
    doubt: str = ""  # what shows that the solve did not end well, as "it diverged: ..."
    counted: bool = False  # its times are the numbers of its steps, and so may be iterations
