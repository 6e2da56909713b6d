"""Whether a run can be morphed at all, and whether its morph is sound."""

from dataclasses import dataclass

import numpy as np

from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.records import Fault, RunMorph, Shape

_KINDS = {2: "a curve", 3: "a surface", 4: "a solid"}
# Two meshes of one outline differ by a share of their cells, since flat facets cut across a curve.
_GAP_IN_CELLS, _GAP_IN_SIZE = 0.5, 0.002


@dataclass(frozen=True)
class Topology:
    """What no morph can change."""

    corners: int  # of a cell
    axes: int
    pieces: int
    holes: int  # loops that cannot be shrunk to a point; -1 if the skin touches itself, so that they cannot be counted
    rims: int  # separate pieces of the boundary: for a curve, its ends
    parts: tuple[str, ...]

    @classmethod
    def of(cls, shape: Shape) -> "Topology":
        (count, corners), facets = shape.cells.shape, len(shape.boundary)
        pieces = simplices.pieces(shape.cells)
        if corners == 2:
            holes, rims = pieces - len(shape.points) + count, facets
        elif corners == 3:
            edges = (3 * count + facets) // 2 if shape.full else len(simplices.edges(shape.cells))
            holes, rims = pieces - len(shape.points) + edges - count, simplices.pieces(shape.boundary)
            holes += 0 if facets else pieces
        else:  # a solid has half the handles of its skin
            rims = simplices.pieces(shape.boundary)
            edges = len(simplices.edges(shape.boundary))
            holes = rims - (len(np.unique(shape.boundary)) - edges + facets) // 2
            holes = max(holes, -1) if 2 * edges == 3 * facets else -1
        return cls(corners, shape.points.shape[1], pieces, holes, rims, tuple(sorted(shape.parts)))

    def fault(self, usual: "Topology") -> Fault | None:
        """How this differs from the reference's."""
        if self == usual:
            return None
        if self.corners != usual.corners:
            return Fault("topology", f"it is {_KINDS[self.corners]}, not {_KINDS[usual.corners]}")
        if min(self.holes, usual.holes) < 0:
            return Fault("topology", "its cells, or those of the reference, have no clean outline")
        for mine, theirs, thing in (
            (self.axes, usual.axes, "coordinate"),
            (self.pieces, usual.pieces, "piece"),
            (self.holes, usual.holes, "hole"),
            (self.rims, usual.rims, "end" if self.corners == 2 else "separate border"),
        ):
            if mine != theirs:
                return Fault("topology", f"it has {mine} {thing}{'s' * (mine != 1)}, not {theirs}")
        name = min(set(self.parts) ^ set(usual.parts))
        return Fault("topology", f"it {'has an extra' if name in self.parts else 'lacks the'} part '{name}'")


def checked(reference: Shape, points: np.ndarray | Fault, run: Shape, most: int = 0) -> RunMorph:
    """The reference at `points`, as a fit to the run, unless it folds or misses the run's outline.

    For a quick check, only about `most` nodes of each outline are measured.
    """
    if isinstance(points, Fault):
        return RunMorph(None, np.nan, points)
    size = float(np.linalg.norm(np.ptp(run.points, axis=0)))
    if not size or not np.isfinite(points).all():
        return RunMorph(None, np.nan, Fault("misfit", "the reference could not be moved onto it"))
    both = _gaps(points, reference, run.points, run, most), _gaps(run.points, run, points, reference, most)
    gaps, cells = np.hstack(both)
    misfit = float(gaps.max()) / size
    if (gaps > _GAP_IN_CELLS * cells + _GAP_IN_SIZE * size).any():
        return RunMorph(None, misfit, Fault("misfit", f"the morph misses its outline by {misfit:.1%} of its size"))
    if count := int(folded(reference, points).sum()):
        return RunMorph(None, misfit, Fault("folded", f"the morph folds {count:,} cell{'s' * (count != 1)}"))
    return RunMorph(points, misfit)


def folded(reference: Shape, points: np.ndarray) -> np.ndarray:
    """Whether each cell is turned inside out at `points`. On a curve or a curved surface, that is to have doubled back
    on a neighbour.
    """
    cells = reference.cells
    if reference.full:
        before = simplices.volumes(reference.points, cells)
        return (simplices.volumes(points, cells) * np.sign(before) <= 0) & (before != 0)
    faces = simplices.facets(cells).reshape(-1, cells.shape[1] - 1)
    order = np.argsort(numbers := simplices.numbered(faces), kind="stable")
    shared = np.flatnonzero(np.diff(numbers[order]) == 0)
    pairs = np.array([order[shared], order[shared + 1]])
    before, after = (_opening(each, faces[pairs[0]], cells.ravel()[pairs]) for each in (reference.points, points))
    turned = np.zeros(len(cells), dtype=bool)
    turned[pairs[:, after - before > 1.5] // cells.shape[1]] = True
    return turned


def _opening(points: np.ndarray, hinges: np.ndarray, tips: np.ndarray) -> np.ndarray:
    """The cosine of the angle between two cells at the facet that they share: -1 where they lie flat."""
    arms = points[tips] - points[hinges[:, 0]]
    axis = points[hinges[:, -1]] - points[hinges[:, 0]]
    arms -= axis * ((arms * axis).sum(axis=2) / np.square(axis).sum(axis=1).clip(min=1e-300))[..., None]
    return (arms[0] * arms[1]).sum(axis=1) / np.linalg.norm(arms, axis=2).prod(axis=0).clip(min=1e-300)


def _gaps(points: np.ndarray, shape: Shape, other_points: np.ndarray, other: Shape, most: int) -> np.ndarray:
    """(2, nodes): how far each node of one outline is from the other outline, and the size of the cells there."""
    mine, theirs = (each.boundary if each.full and each.cells.shape[1] > 2 else each.cells for each in (shape, other))
    nodes, first = (each[:: 1 + len(mine) // (2 * most) if most else 1] for each in np.unique(mine, return_index=True))
    found, places = simplices.closest(other_points, theirs, points[nodes])
    sizes = simplices.lengths(points, mine[first // mine.shape[1]]), simplices.lengths(other_points, theirs[found])
    return np.array([np.linalg.norm(places - points[nodes], axis=1), np.maximum(*sizes)])
