"""Comparing meshes: the same points in another order, the same region meshed again, or a region that has moved."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from finefield.digits import together
from finefield.numerics import geometry
from finefield.study.mesh import Mesh

_SAME_POINT = 2e-5  # of the region's size: coordinates are often written with five or six digits
FACETING = 0.25  # of a cell: how far a straight edge may cut inside a curved boundary


def _extent(mesh: Mesh) -> np.ndarray:
    extent = np.ptp(mesh.bounds, axis=0)
    return np.where(extent > 0, extent, extent.max() or 1.0)


def _rounding(mesh: Mesh) -> float:
    return _SAME_POINT * (1 + (np.abs(mesh.bounds).max(axis=0) / _extent(mesh)).clip(max=50).max())


def pairing(mesh: Mesh, onto: Mesh) -> np.ndarray | slice | None:
    """The points of `mesh` that are those of `onto`, in its order; None unless the two have the same points."""
    if vars(mesh).get("_pairing", ("",))[0] != onto.digest:
        vars(mesh)["_pairing"] = onto.digest, _pairing(mesh, onto)
    return vars(mesh)["_pairing"][1]


def _pairing(mesh: Mesh, onto: Mesh) -> np.ndarray | slice | None:
    if mesh.clock is not None or onto.clock is not None:
        if mesh.clock is None or onto.clock is None or pairing(mesh.clock, onto.clock) is None:
            return None
        across = pairing(mesh.space, onto.space)
        return np.arange(len(mesh)).reshape(mesh.shape)[:, across].ravel() if isinstance(across, np.ndarray) else across
    if mesh.points is onto.points or not (mesh.located and onto.located):
        return slice(None) if len(mesh) == len(onto) else None
    scale, slack = _extent(onto), _rounding(onto)
    if mesh.points.shape != onto.points.shape or (np.abs(mesh.bounds - onto.bounds) / scale).max() > slack:
        return None
    order = np.empty(len(onto), dtype=int)
    order[onto.order] = mesh.order
    sided = (mesh.cells is None) == (onto.cells is None)
    old, new = ((each.sides if sided else each.points) / scale for each in (mesh, onto))
    if not np.array_equal(old[order], new):
        tree = KDTree(new)
        if tree.query(old[:: 1 + len(old) // 64], p=np.inf)[0].max() > slack:
            return None
        distance, nearest = tree.query(old, p=np.inf)
        own = tree.query(new, p=np.inf)[1]
        # Points that still coincide share a nearest point, and are then paired in the order written.
        if distance.max() > slack or not np.array_equal(np.sort(nearest), np.sort(own)):
            return None
        order[np.argsort(own, kind="stable")] = np.argsort(nearest, kind="stable")
    return slice(None) if (np.diff(order) == 1).all() else order


def _allowance(mesh: Mesh, other: Mesh, gaps: np.ndarray) -> np.ndarray:
    """(2, axes): how large the `gaps` between the ends of two meshes of one region may be, as shares of its extent."""
    slight = min(0.75 * min(len(mesh), len(other)) ** (-1 / len(mesh.axes)), 0.04)
    allowed = np.full(mesh.bounds.shape, slight)
    if mesh.cells is None and other.cells is None and gaps.max() > slight:
        allowed[:, _centred_alike(mesh, other)] = np.inf
    return allowed


def _centred_alike(mesh: Mesh, other: Mesh) -> np.ndarray:
    """(axes,): whether both ends differ as cell centres do, which stop short of the boundary by a share of a cell."""
    inward = (mesh.bounds - other.bounds) * [[1], [-1]]
    ours, theirs = _end_cells(mesh), _end_cells(other)
    wider = ours - theirs
    if mesh.plain_grid is not None and other.plain_grid is not None:
        return (np.abs(inward - wider / 2) <= 0.1 * np.maximum(ours, theirs)).all(axis=0)
    shares = inward / np.where(wider, wider, np.inf)
    # Small cells at one end leave no gap there, and then only the cells' total size tells this from a shorter region.
    sizes = [each.given_weights.sum() for each in (mesh, other) if each.given_weights is not None]
    if len(sizes) == 2 and np.ptp(sizes) <= 1e-3 * max(sizes):
        return ((shares >= 0) & (np.abs(inward) <= np.maximum(ours, theirs))).all(axis=0)
    return ((shares > 0.15) & (shares < 0.75)).all(axis=0)


def _end_cells(mesh: Mesh) -> np.ndarray:
    """(2, axes): the width of the outermost cells, if the points are cell centres; off a grid, of the usual cell."""
    if (grid := mesh.plain_grid) is None:
        corners = mesh.points[mesh.simplices[:: 1 + len(mesh.simplices) // 2000]]
        even = _extent(mesh) * len(mesh) ** (-1 / len(mesh.axes))
        return np.tile(np.ptp(corners, axis=1).mean(axis=0) if len(corners) else even, (2, 1))

    def width(centres: np.ndarray) -> float:
        steps = np.abs(np.diff(centres[:3]))  # cells that grow by a constant ratio
        return 2 * steps[0] / (1 + steps[-1] / steps[0]) if len(steps) else 0.0

    return np.array([(width(axis), width(axis[::-1])) for axis in grid[0]]).T


def _span(mesh: Mesh, axis: int) -> str:
    return " to ".join(together(mesh.bounds[:, axis], 6))


def other_extent(mesh: Mesh, base: Mesh) -> str:
    """How the ends of two meshes show that they are not of one region; "" if they do not."""
    if len(mesh.axes) != len(base.axes) or mesh.located != base.located:
        return f"one is over {', '.join(mesh.axes)} and another over {', '.join(base.axes)}"
    if not mesh.located:
        return f"one has {len(mesh):,} values and another {len(base):,}, with no coordinates"
    gaps = np.abs(mesh.bounds - base.bounds) / _extent(base)
    if gaps.max() <= _rounding(base):
        return ""
    if mesh.cells is not None and base.cells is not None:
        # A flat face is where it is on any mesh. Curved ones are left to the test of each point.
        allowed = np.where(_flat_ends(mesh) & _flat_ends(base), 5 * _rounding(base), np.inf)
    else:
        allowed = np.full(gaps.shape, 1e-3) if _stretched(mesh, base) else _allowance(mesh, base, gaps)
    if not (gaps > allowed).any():
        return ""
    axis = int((gaps * (gaps > allowed)).max(axis=0).argmax())
    return f"{base.axes[axis]} goes from {_span(mesh, axis)} in one run, and from {_span(base, axis)} in another"


def _flat_ends(mesh: Mesh) -> np.ndarray:
    assert mesh.cells is not None
    dimension = mesh.cells.shape[1] - 1
    counts = (np.abs(mesh.points - mesh.bounds[:, None]) <= _rounding(mesh) * _extent(mesh)).sum(axis=1)
    return counts >= max(0.4 * len(mesh) ** (1 - 1 / dimension), 3 * (dimension - 1), len(mesh.axes) - dimension + 1)


def _stretched(mesh: Mesh, base: Mesh) -> bool:
    """Whether one is the other, stretched or shifted."""
    if len(mesh) != len(base) or len(mesh) <= len(mesh.axes) + 1:
        return False
    terms, new = np.column_stack([np.ones(len(mesh)), mesh.sorted.points]), base.sorted.points / _extent(base)
    return bool(np.abs(terms @ np.linalg.lstsq(terms, new)[0] - new).max() < 1e-4)


def beyond(mesh: Mesh, others: np.ndarray, outside: np.ndarray, exact: bool) -> str:
    """Where another run's points reach out of the region of `mesh`, given how far `outside` they are; "" if nowhere.

    `exact` says that both runs gave their cells.
    """
    rows = np.flatnonzero(outside > FACETING)
    if len(rows) and not exact:
        # The outline of bare points is known only to within their spacing, which may be uneven.
        points = mesh.points / mesh.scale
        distance, nearest = KDTree(points).query(others[rows] / mesh.scale)
        reach = geometry.spacing(points, np.empty((0, 0)))
        rows = rows[distance > 1.01 * np.maximum(reach[nearest], np.quantile(reach, 0.9))]
    if not len(rows):
        return ""
    place = others[rows[outside[rows].argmax()]]
    return f"only some runs have points near ({', '.join(f'{value:.4g}' for value in place)})"


def cut_short(meshes: Sequence[Mesh | None], designs: np.ndarray) -> dict[int, str]:
    """The runs that lack part of an extent that most of the others share, and what each lacks.

    A shorter region is real if others are longer, or if an input that those others share is different in that run.
    """
    counts = Counter(map(id, meshes))
    if len(counts) == 1 or len(meshes) < 3:
        return {}
    shapes = [(0, False) if mesh is None else (len(mesh.axes), True) if mesh.located else (len(mesh), False)
              for mesh in meshes]  # fmt: skip
    shape, count = Counter(shapes).most_common(1)[0]
    if not _most(count, len(meshes)):
        return {}
    alike = {row: mesh for row, mesh in enumerate(meshes) if shapes[row] == shape and mesh is not None}
    usual = max(alike.values(), key=lambda mesh: counts[id(mesh)], default=None)
    found = {
        row: f"is {_described(mesh)}, where the other runs' is {_described(usual)}"
        for row, mesh in enumerate(meshes)
        if shapes[row] != shape
    }
    if usual is None or not usual.located:
        return found
    rows, bounds = np.array(list(alike)), np.array([mesh.bounds for mesh in alike.values()])
    common = np.median(bounds, axis=0)
    extent = np.ptp(common, axis=0)
    lacks = (bounds - common) * [[1], [-1]] / np.where(extent > 0, extent, np.inf)
    short, slight = lacks.max(axis=(1, 2)) > 0, set(alike)
    for row, lack in zip(rows[short], lacks[short], strict=True):
        if (lack > _allowance(mesh := alike[row], usual, lack)).any() and lacks.min() > -min(0.1 * lack.max(), 0.01):
            sharing = np.abs(lacks).max(axis=(1, 2)) <= min(0.1 * lack.max(), 0.01)
            others, axis = designs[rows[sharing]], int(lack.max(axis=0).argmax())
            if (
                _most(len(others), len(meshes))
                and not ((np.ptp(others, axis=0) == 0) & (others[0] != designs[row])).any()
            ):
                ends = " to ".join(together(common[:, axis], 6))
                found[row] = f"is cut short: its {mesh.axes[axis]} goes from {_span(mesh, axis)}, not {ends}"
            slight.remove(row)
    for row in slight if _most(counts[id(usual)], len(meshes)) else ():
        if _begins(usual, alike[row]):
            found[row] = f"is cut short: it has the first {len(alike[row]):,} of {len(usual):,} points"
    return found


def _begins(whole: Mesh, part: Mesh) -> bool:
    return part.cells is None and len(part) < len(whole) and np.array_equal(part.points, whole.points[: len(part)])


def _most(sharing: int, runs: int) -> bool:
    return sharing >= 2 and 2 * sharing > runs - 1


def _described(mesh: Mesh | None) -> str:
    if mesh is None:
        return "one number"
    return f"over {', '.join(mesh.axes)}" if mesh.located else f"{len(mesh):,} values with no coordinates"
