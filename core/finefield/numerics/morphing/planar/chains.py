"""The lines of a mesh that a morph must keep: its outline and the borders of its named parts."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.planar.polyline import Polyline
from finefield.numerics.morphing.records import Shape


@dataclass(frozen=True, eq=False)
class EdgeChain:
    """A loop, or a line from one end or junction to the next."""

    nodes: np.ndarray
    line: Polyline
    label: Hashable  # equal for chains that may be matched
    directed: bool  # whether its two sides differ, so that it runs the same way in every run

    def moved(self, points: np.ndarray) -> Polyline:
        return Polyline(points[self.nodes], self.line.closed)

    def reversed(self) -> "EdgeChain":
        return EdgeChain(
            self.nodes[::-1], Polyline(self.line.points[::-1], self.line.closed), self.label, self.directed
        )


def chains_of(shape: Shape) -> list[EdgeChain]:
    members = np.zeros((len(shape.points), len(shape.parts)), dtype=bool)
    for column, rows in enumerate(shape.parts.values()):
        members[rows, column] = True
    sides: Sequence[tuple[bytes | None, bytes | None]]
    if shape.cells.shape[1] == 2:
        edges, sides = shape.cells, [(None, None)] * len(shape.cells)
    else:
        edges, sides = _borders(shape, members)
    names = members[edges].all(axis=1)
    labels = [(*side, own.tobytes()) for side, own in zip(sides, names, strict=True)]
    # A named point is a junction too.
    marked = {int(node) for rows in shape.parts.values() if len(rows) == 1 for node in rows}
    chains = []
    for nodes, (left, right, name), closed in _walks(edges.tolist(), labels, marked):
        line = Polyline(shape.points[nodes], closed)
        outer = left != right and closed and line.turns[:, 2].sum() > 0
        chains.append(EdgeChain(np.array(nodes), line, (left, right, name, closed, bool(outer)), left != right))
    return chains


def paired(
    chains: Sequence[EdgeChain], guesses: Sequence[Polyline], others: Sequence[EdgeChain]
) -> list[EdgeChain] | None:
    """`others` in the order of `chains`, by their distance from where those are guessed to be. None if they differ."""
    if len(chains) != len(others):
        return None
    mine, theirs = (np.array([_sketch(line) for line in lines]) for lines in (guesses, [c.line for c in others]))
    costs = np.square(mine[:, None] - theirs).sum(axis=2)
    apart = np.array([[one.label != other.label for other in others] for one in chains])
    rows, columns = linear_sum_assignment(costs + apart * (1 + len(chains) * costs.max()))
    return None if apart[rows, columns].any() else [others[column] for column in columns]


def _sketch(line: Polyline) -> np.ndarray:
    centre, radius = line.spread
    return np.append(centre, 2 * radius)


def _borders(shape: Shape, members: np.ndarray) -> tuple[np.ndarray, list[tuple[bytes | None, bytes | None]]]:
    """The edges on the outline, between parts and along named lines, and the parts to the left and right of each."""
    if not shape.parts:
        return shape.boundary, [(b"", None)] * len(shape.boundary)
    inside = members[shape.cells].all(axis=1)
    areas = np.array([2 * len(np.unique(shape.cells[own])) for own in inside.T]) > members.sum(axis=0)
    edges = simplices.facets(shape.cells).reshape(-1, 2)
    order = np.argsort(numbers := simplices.numbered(edges), kind="stable")
    twins, shared = np.full(len(edges), -1), np.flatnonzero(np.diff(numbers[order]) == 0)
    twins[order[shared]], twins[order[shared + 1]] = order[shared + 1], order[shared]
    owners = _without_ears(inside & areas, twins.reshape(-1, 3) // 3)
    sets, kinds = np.unique(owners, axis=0, return_inverse=True)
    left, right = kinds.repeat(3), np.where(twins < 0, -1, kinds[twins // 3])
    # A named line's points may be joined by a short cut across a corner, which is no part of it.
    named = members[edges].all(axis=1) & ~areas & ~inside.repeat(3, axis=0) & ~inside[twins // 3]
    named = named.any(axis=1) & ~np.isin(edges, shape.boundary).all(axis=1) & (np.arange(len(edges)) < twins)
    kept = np.flatnonzero((left > right) | ((left == right) & named))
    words = [*(row.tobytes() for row in sets), None]
    return edges[kept], [(words[left[edge]], words[right[edge]]) for edge in kept]


def _without_ears(owners: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """A cell in the corner of one part has all its points in the next part too. It belongs with its third side."""
    beside = owners[neighbours]
    fewer = (beside <= owners[:, None]).all(axis=2) & (beside != owners[:, None]).any(axis=2) & (neighbours >= 0)
    ears = np.flatnonzero(fewer.all(axis=1))
    alike = (beside[ears, :, None] == beside[ears, None]).all(axis=3).sum(axis=2)
    owners = owners.copy()
    owners[ears] = beside[ears, alike.argmin(axis=1)]
    return owners


def _walks(edges: list[list[int]], labels: list[tuple], marked: set[int]) -> list[tuple[list[int], tuple, bool]]:
    """The edges joined into chains: each one's nodes, its label, and whether it is a loop with no junction."""
    at = defaultdict(list)
    for number, pair in enumerate(edges):
        for node in pair:
            at[node].append(number)
    junctions = {
        node for node, own in at.items() if len(own) != 2 or labels[own[0]] != labels[own[1]] or node in marked
    }
    walks, taken = [], set()
    for first in [*sorted(junctions), *sorted(at)]:
        for edge in at[first]:
            if edge in taken:
                continue
            nodes, forward = [first], edges[edge][0] == first
            while True:
                taken.add(edge)
                nodes.append(node := sum(edges[edge]) - nodes[-1])
                if node in junctions or node == first:
                    break
                edge = sum(at[node]) - edge
            walks.append((nodes if forward else nodes[::-1], labels[edge], first not in junctions))
    return walks
