"""What a back end is given: one graph, with a description of what goes in and what comes out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from finefield.numerics import graphs
from finefield.numerics.graphs import Graph, Tracer

Kind = Literal["value", "low", "high", "points", "folded", "times", "may_fail", "outside"]


@dataclass(frozen=True)
class ExportedInput:
    """One input: a column of x, in the user's units."""

    name: str
    unit: str
    low: float  # of the runs
    high: float
    default: float  # the defaults together are a run's design, so they keep every rule
    words: tuple[str, ...] = ()  # of a choice that has names: x holds 0 for the first, 1 for the second ...
    values: tuple[float, ...] = ()  # all that a choice allows, as x holds them; any other gives NaN
    whole: bool = False  # a count, or a word's number


@dataclass(frozen=True)
class ExportedResult:
    """One of the graph's outputs, which has the shape (designs, *shape)."""

    name: str
    unit: str
    shape: tuple[int, ...]  # () for a number
    meaning: str
    kind: Kind = "value"
    of: str = ""  # the name of the quantity or field that it belongs to


@dataclass(frozen=True, eq=False)
class Constant:
    """An array that is the same for every design, such as a mesh's cells. Those count nodes from 0."""

    name: str
    unit: str
    values: np.ndarray
    meaning: str


@dataclass(frozen=True, eq=False)
class Exported:
    """All text here is the user's, unescaped: see `names`. A result is NaN where the emulator gives none."""

    graph: Graph  # from "x" (designs, inputs) to each result, by its name
    inputs: tuple[ExportedInput, ...]
    results: tuple[
        ExportedResult, ...
    ]  # the quantities, then the fields, then "may_fail" if any run did, and "outside", which is 0 or 1
    constants: tuple[Constant, ...] = ()
    about: tuple[str, ...] = ()  # sentences: what it was trained on, and how accurate it was found

    @cached_property
    def derivative(self) -> Graph:
        """From "x" and a direction "dx" (designs, inputs) to each result's derivative along it, by its name."""

        def outputs(tracer: Tracer) -> dict[str, Any]:
            x, dx = (tracer.input(name, "n", len(self.inputs)) for name in ("x", "dx"))
            names = [each.name for each in self.results]
            return dict(zip(names, graphs.jvp(self.graph(*names, x=x), x, dx), strict=True))

        return graphs.traced(outputs)
