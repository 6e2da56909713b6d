"""The common form that every table, export and array is cut into: one result, or one row of a run table."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Sampling:
    """The points of a field, as a file gave them but in the study's units."""

    points: np.ndarray  # (points, axes)
    axes: tuple[str, ...]
    units: tuple[str, ...]
    cells: np.ndarray | None = None
    weights: np.ndarray | None = None
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # the point numbers of each named part
    support: "Sampling | None" = None  # where the points are cell centres: the cells' nodes, on the same axes
    owners: np.ndarray | None = None  # of a support: the centre that each of its cells belongs to
    time: str = ""  # the axis that counts the steps of an array, each of which has the same points


@dataclass(frozen=True, eq=False)
class Values:
    """One output of one solution. `sampling` is None for a scalar, and for a field without coordinates."""

    array: np.ndarray  # (points,)
    sampling: Sampling | None = None


@dataclass(frozen=True, eq=False)
class Solution:
    """What one place in one file says about one run."""

    source: str
    name: str  # for messages and for the study's list of runs
    level: str  # "" if not stated here
    inputs: dict[str, float] = field(default_factory=dict)
    outputs: dict[str, Values] = field(default_factory=dict)
    key: str = ""
    path: str = ""  # of a file that holds this run alone, which a run table may name
    time: tuple[str, float] | None = None  # the axis and the value
    slack: dict[str, float] = field(default_factory=dict)  # how far each input may have been rounded
    row: int | None = None  # its place in a table or array that has a row for each run
    failed: bool = False
    incidental: bool = False  # if it has no result, that is no fault of its design
    doubt: str = ""  # these two are its file's: see `Contents`
    counted: bool = False
