"""Meshes whose nodes and elements go by numbers, and whose results may cover only some of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finefield.io.formats.meshes import splitting
from finefield.io.formats.meshes.cells import Batch, Cells
from finefield.io.formats.meshes.plan import Block

Listed = tuple[np.ndarray, np.ndarray]  # the numbers of nodes or elements, and their values


@dataclass(frozen=True, eq=False)
class Elements:
    kind: int  # VTK's
    numbers: np.ndarray  # (elements,)
    nodes: np.ndarray  # (elements, nodes of each), in VTK's order
    repeats: bool = False  # whether one may be listed again, under another number

    @cached_property
    def originals(self) -> np.ndarray:
        """The number under which each was first listed."""
        if not self.repeats:
            return self.numbers
        first, which = np.unique(self.nodes, axis=0, return_index=True, return_inverse=True)[1:]
        return self.numbers[first[which]]


class NumberedMesh:
    def __init__(
        self,
        nodes: np.ndarray,
        points: np.ndarray,
        elements: Sequence[Elements],
        groups: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """`groups` has the numbers of each named part's elements, which are all of one dimension."""
        self._groups = groups or {}
        order = np.argsort(nodes)
        self._nodes, self._points, self._elements = nodes[order], points[order], elements
        self._made: dict[tuple[str, bytes], Cells] = {}

    def bare(self) -> Block:
        return Block("", self._with_nodes(self._nodes))

    def blocks(self, at_nodes: Mapping[str, Listed], at_cells: Mapping[str, Listed] | None = None) -> list[Block]:
        """A block for each set of nodes or elements that has values."""
        found: dict[Cells, Block] = {}
        for name, (numbers, values) in at_nodes.items():
            own, first = np.unique(numbers, return_index=True)
            cells = self._with_nodes(own)
            found.setdefault(cells, Block("", cells)).at_nodes[name] = values[first]
        for name, (numbers, values) in (at_cells or {}).items():
            own, first = np.unique(numbers, return_index=True)
            cells = self._with_elements(own, apart=values.ndim == 2)
            block = found.setdefault(cells, Block("", cells))
            if values.ndim == 1:
                block.at_cells[name] = values[first][cells.numbers]
            else:  # a value at each of an element's nodes
                rows = [values[first][places, : each.nodes.shape[1]] for each, places in self._among(own)]
                block.at_nodes[name] = np.concatenate([each.ravel() for each in rows])
        return list(found.values())

    def _with_nodes(self, nodes: np.ndarray) -> Cells:
        if (key := ("nodes", nodes.tobytes())) not in self._made:
            batches = []
            for each in self._elements:
                # Gmsh's version 2 lists an element again for each further group that it is in.
                whole = np.isin(each.nodes, nodes).all(axis=1) & (each.originals == each.numbers)
                rows = splitting.split(each.kind, np.searchsorted(nodes, each.nodes[whole]))
                batches.append(Batch(each.numbers[whole], rows))
            cells = Cells(self._points[self._places(nodes)], batches)
            self._made[key] = self._named(cells, cells.numbers, nodes)
        return self._made[key]

    def _with_elements(self, numbers: np.ndarray, apart: bool) -> Cells:
        """These elements, numbered by their place among `numbers`. Apart, each has nodes of its own."""
        if (key := ("apart" if apart else "joined", numbers.tobytes())) not in self._made:
            among = self._among(numbers)
            if sum(len(places) for _, places in among) != len(numbers):
                raise ValueError("it has results in elements that its mesh lacks")
            rows, points = [self._places(each.nodes) for each, _ in among], self._points
            if apart:
                points = points[np.concatenate([each.ravel() for each in rows])]
                starts = np.cumsum([0, *(each.size for each in rows)])
                rows = [at + np.arange(each.size).reshape(each.shape) for each, at in zip(rows, starts, strict=False)]
            split = [Batch(at, splitting.split(each.kind, own)) for (each, at), own in zip(among, rows, strict=True)]
            cells = Cells(points, split)
            self._made[key] = self._named(cells, numbers[cells.numbers], self._nodes[:0] if apart else self._nodes)
        return self._made[key]

    def _named(self, cells: Cells, elements: np.ndarray, nodes: np.ndarray) -> Cells:
        """With the groups among its `elements`, and those of fewer dimensions among its `nodes`."""
        groups, boundaries = {}, {}
        for name, numbers in self._groups.items():
            members = [(each, np.isin(each.numbers, numbers)) for each in self._elements]
            own = np.concatenate(
                [each.numbers[np.isin(each.originals, each.originals[held])] for each, held in members]
            )
            if (held := np.isin(elements, own)).any():
                groups[name] = held
                continue
            rows = [(e.kind, e.nodes[held & np.isin(e.nodes, nodes).all(axis=1)]) for e, held in members if held.any()]
            faces = [splitting.split(kind, np.searchsorted(nodes, each)) for kind, each in rows if len(each)]
            if faces and faces[0].shape[2] <= cells.dimension:
                boundaries[name] = np.concatenate([each.reshape(-1, each.shape[2]) for each in faces])
        cells.groups, cells.boundaries = groups, boundaries
        return cells

    def _among(self, numbers: np.ndarray) -> list[tuple[Elements, np.ndarray]]:
        masks = [(each, np.isin(each.numbers, numbers)) for each in self._elements]
        chosen = [Elements(each.kind, each.numbers[mask], each.nodes[mask]) for each, mask in masks if mask.any()]
        return [(each, np.searchsorted(numbers, each.numbers)) for each in chosen]

    def _places(self, nodes: np.ndarray) -> np.ndarray:
        if not np.isin(nodes, self._nodes).all():
            raise ValueError("it refers to nodes that its mesh lacks")
        return np.searchsorted(self._nodes, nodes)
