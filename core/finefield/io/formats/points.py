"""Columns with a row for each point, as one solution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from finefield.io.formats.contents import Column, PointData
from finefield.io.formats.lines import AGAIN
from finefield.io.formats.source import Source

NO_RESULTS = "This file holds a mesh but no results. Export it again with at least one field."


def coordinates_of(source: Source, columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns marked as coordinates, once every point is known to have a place."""
    for column in columns:
        source.check_points(len(column.values))
        if column.values.dtype.kind != "f" or not np.isfinite(column.values).all():
            raise source.error(f"the coordinate {column.name!r} is not a finite number at every point. {AGAIN}")
    return tuple(replace(column, role="coordinate") for column in columns)


def single_solution(source: Source, coordinates: Sequence[Column], fields: Sequence[Column]) -> PointData:
    if not fields:
        raise source.error(NO_RESULTS)
    solved = tuple(replace(column, values=column.values[None]) for column in fields)
    return PointData(coordinates_of(source, coordinates), solved)
