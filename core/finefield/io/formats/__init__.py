"""Readers for solvers' files. Each gives the same description of what a file holds, whatever its format."""

from finefield.io.formats.contents import Column, Contents, PointData, Table
from finefield.io.formats.reading import read, read_designs
from finefield.io.formats.source import Source, sources_in, unpack

__all__ = ["Column", "Contents", "PointData", "Source", "Table", "read", "read_designs", "sources_in", "unpack"]
