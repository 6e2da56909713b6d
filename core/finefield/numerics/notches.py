"""The triangles that a Delaunay triangulation lays across the tip of a notch, which are too small to show as a void."""

import numpy as np
from scipy import sparse

_KINK, _NOTCH = np.radians(5), np.radians(40)  # the least turn at each end of a bridge, and at both together
_TRUE, _ROUGH = np.radians(6), np.radians(20)  # how closely walls must run on: behind one triangle, and behind more
_ROUNDEST = np.radians(75)  # the most that a round hole turns at a node
_DEEPEST = 40  # nodes along a wall


def without_bridges(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Triangles (c, 3), less those behind an edge of the outline where both walls run on, node by node, and meet."""
    places = points @ [1, 1j]
    first, second = (places[cells[:, 1:]] - places[cells[:, :1]]).T
    rings = np.where(((first.conj() * second).imag > 0)[:, None], cells, cells[:, ::-1])
    ends = rings.ravel(), np.roll(rings, -1, axis=1).ravel()
    owners = sparse.csr_array((np.arange(len(cells)).repeat(3) + 1, ends), shape=(len(points),) * 2)
    joined = owners + owners.T
    tails, heads = ((owners > 0) > (owners.T > 0)).nonzero()
    if not len(tails):
        return cells
    before, after = np.zeros((2, len(points)), dtype=np.intp)
    before[heads], after[tails] = tails, heads
    turns = np.zeros(len(points))  # negative at an inner corner
    turns[tails] = np.angle((places[heads] - places[tails]) * (places[tails] - places[before[tails]]).conj())
    # A wall may curve, but a larger turn one node back is another corner.
    bends = np.where(np.abs(turns) < _ROUGH, turns, 0)
    kinks = np.array([bends[before[tails]] - turns[tails], bends[after[heads]] - turns[heads]])
    bridges = (kinks.min(axis=0) > _KINK) & (kinks.sum(axis=0) > _NOTCH)
    bridges &= ~_regular(places, turns, np.array([before[tails], tails, heads, after[heads]]))
    kept = np.ones(len(cells), dtype=bool)
    for tail, head in zip(tails[bridges], heads[bridges], strict=True):
        one, off = _wall(places, joined, before[tail], tail, bends[before[tail]])
        other, astray = _wall(places, joined, after[head], head, -bends[after[head]])
        meetings = [(one.index(node), other.index(node)) for node in set(one[1:]) & set(other[1:])]
        if not meetings:
            continue
        here, there = min(meetings, key=lambda each: (sum(each), each))
        if max(*off[:here], *astray[:there]) < (_TRUE if here + there == 2 else _ROUGH):
            kept[_filling(owners, rings, one[: here + 1] + other[:there][::-1])] = False
    return cells[kept]


def _regular(places: np.ndarray, turns: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Whether four `nodes` in a row lie as on a round hole, with even steps and even turns."""
    steps, angles = np.abs(np.diff(places[nodes], axis=0)), turns[nodes]
    even = (np.ptp(steps, axis=0) < 0.02 * steps[1]) & (np.ptp(angles, axis=0) < _KINK)
    return even & (angles[1] > -_ROUNDEST)


def _wall(
    places: np.ndarray, joined: sparse.csr_array, last: int, node: int, bend: float
) -> tuple[list[int], list[float]]:
    """The nodes that carry a wall on from `node`, and by how much each step strays from the curve so far."""
    nodes, strays = [node], []
    while len(nodes) < _DEEPEST:
        near = joined.indices[joined.indptr[node] : joined.indptr[node + 1]]
        turns = np.angle((places[near] - places[node]) * (places[node] - places[last]).conj())
        best = np.abs(turns - bend).argmin()
        if abs(turns[best] - bend) >= _ROUGH:
            break
        strays.append(abs(turns[best] - bend))
        last, node, bend = node, near[best], turns[best]
        nodes.append(node)
    return nodes, strays


def _filling(owners: sparse.csr_array, rings: np.ndarray, rim: list[int]) -> list[int]:
    """The triangles between a rim and the edge that closes it, or none if there is any other node among them."""
    found, open_edges = [], [(0, len(rim) - 1)]
    while open_edges:
        low, high = open_edges.pop()
        if high - low > 1:
            cell = owners[rim[low], rim[high]] - 1
            apex = rings[cell].sum() - rim[low] - rim[high]
            if cell < 0 or apex not in rim[low + 1 : high]:
                return []
            found.append(cell)
            open_edges += [(low, rim.index(apex)), (rim.index(apex), high)]
    return found
