"""One output's runs on one reference mesh. It is derived from the runs, and changes none of them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakValueDictionary

import numpy as np
from scipy.spatial import KDTree

from finefield.errors import FinefieldError
from finefield.study import regions
from finefield.study.arrays import freeze
from finefield.study.mesh import Mesh
from finefield.study.morphs import Fit, Morph
from finefield.study.record import Field
from finefield.study.reference import reference

Kind = Literal["shared", "remeshed", "deformed", "morphed", "stretched", "moving"]

_AT_ONCE = 500_000  # points that are looked for in one search
_SAMPLED, _NEIGHBOURS = 2000, 8  # of bare points: how many are compared, and the fewest that can be

# A study that gains a run at one level need not align the others again.
_KNOWN: "WeakValueDictionary[tuple[str, ...], Alignment]" = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the reference's nodes stand in each run, and the values there.

    | kind     | The runs                         | The reference                                   |
    | shared   | have the same points             | is their mesh                                   |
    | remeshed | cover one region                 | is fine wherever any run is                     |
    | deformed | share cells, with nodes moved    | has their cells, and their nodes' mean places   |
    | morphed  | change shape, and are remeshed   | is moved onto each run                          |
    | stretched| end at different times           | has steps at equal shares of each duration      |
    | moving   | cover regions with no such match | is one run's mesh, and has no values            |

    A shared or deformed reference has the named parts on which the runs agree. A remeshed one has none.
    """

    kind: Kind
    mesh: Mesh | None
    rows: dict[str, np.ndarray]  # each remeshed run's values at the reference's nodes, by its field's digest
    why: str = ""  # how the regions differ
    morph: Morph | None = None
    designs: Mapping[str, np.ndarray] | None = None  # of the test runs, by their meshes' digests
    too_large: bool = False  # the runs could be morphed, but for the memory that it would take
    stretches: bool = False  # whether the steps keep to equal shares of each run's duration

    @property
    def moves(self) -> bool:
        return self.kind in ("deformed", "morphed", "stretched", "moving")

    @property
    def derived(self) -> bool:
        """Whether the reference was made for these runs, other than by a morph."""
        return self.kind in ("remeshed", "stretched")

    @property
    def space(self) -> "Alignment":
        """Without time: see `Timed`."""
        return self

    def fit(self, field: Field, design: np.ndarray | None = None) -> Fit | None:
        """The morph onto any run, with its misfit. A `design` helps with a run that the study does not have."""
        if self.morph is None or field.mesh is None:
            return None
        return self.morph.fit(field.mesh, (self.designs or {}).get(field.mesh.digest, design))

    def nodes(self, field: Field, design: np.ndarray | None = None) -> np.ndarray | None:
        """(points, axes): where the reference's nodes stand in any run. None if they have no place there."""
        mesh, own = self.mesh, field.mesh
        if mesh is None or own is None or self.kind == "moving":
            return None
        if (fit := self.fit(field, design)) is not None:
            return fit.points
        return mesh.points if not self.moves else own.points if _same_cells(own, mesh) else None

    def sample(self, field: Field, design: np.ndarray | None = None) -> np.ndarray | None:
        """(points,): any run's values at the reference's nodes. None if it cannot be put there."""
        if (known := self.rows.get(field.digest)) is not None:
            return known
        mesh, own = self.mesh, field.mesh
        if mesh is None or own is None:
            return field.values if mesh is own else None
        return self.read(own, field.values, design)

    def read(self, own: Mesh, values: np.ndarray, design: np.ndarray | None = None) -> np.ndarray | None:
        """`sample`, for values (points,) or (points, steps) on a run's mesh."""
        mesh, field = self.mesh, Field(values, own)
        if mesh is None:
            return None
        if self.morph is not None and (fit := self.fit(field, design)) is not None:
            return None if fit.fault else self.morph.sample(field, fit)
        if self.moves:
            return None if self.nodes(field) is None else _masked(values, mesh)
        order = regions.pairing(own, mesh)
        if order is not None and (own is mesh or own.present[order][mesh.present].all()):
            return _masked(values if isinstance(order, slice) else values[order], mesh)
        if own.located and mesh.located and len(own.axes) == len(mesh.axes):
            return _masked(own.interpolation(mesh) @ values, mesh)
        return None

    def to_run(self, field: Field, *arrays: np.ndarray, points: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Values on the reference, at a run's own nodes.

        `points` are where the reference's nodes stand, as in a predicted part. By default that is on the run itself.
        """
        mesh, own = self.mesh, field.mesh
        if mesh is None or own is None:
            return arrays
        if points is None and (mesh is own or (self.kind == "deformed" and _same_cells(own, mesh))):
            return arrays
        order = None if self.moves or points is not None else regions.pairing(mesh, own)
        if order is not None and mesh.present[order][own.present].all():
            return tuple(values[order] for values in arrays)
        points = self.nodes(field) if points is None else points
        if points is None or not (mesh.located and own.located) or len(mesh.axes) != len(own.axes):
            why = f": {fit.reason}" if (fit := self.fit(field)) and fit.fault else ""
            raise FinefieldError(f"A run is on points that the others cannot be put on{why}.")
        matrix = (mesh if points is mesh.points else mesh.moved(points)).interpolation(own)
        return tuple(matrix @ values for values in arrays)


def align(fields: Sequence[Field], onto: Mesh | None = None) -> Alignment:
    """The alignment of fields that are listed by design. `onto` is a reference found earlier for the same runs.

    It takes all of a study's levels to morph them: see `Shapes`.
    """
    key = (*(each.digest for each in fields), "" if onto is None else onto.digest)
    if (known := _KNOWN.get(key)) is None:
        known = _KNOWN[key] = _aligned(fields, onto)
    return known


def _base(fields: Sequence[Field]) -> tuple[Mesh | None, list[Mesh]]:
    """The finest of the fields' meshes, or the commonest of those; and all that differ."""
    meshes = {each.mesh.digest: each.mesh for each in fields if each.mesh is not None}
    counts = Counter(each.mesh.digest for each in fields if each.mesh is not None)
    return max(meshes.values(), key=lambda mesh: (mesh.count, counts[mesh.digest]), default=None), [*meshes.values()]


def same_points(fields: Sequence[Field]) -> bool:
    """Whether the fields have the same points, in any order. This is quick, and builds nothing."""
    base, meshes = _base(fields)
    return base is None or (
        all(each.mesh is not None for each in fields) and all(regions.pairing(m, base) is not None for m in meshes)
    )


def _aligned(fields: Sequence[Field], onto: Mesh | None) -> Alignment:
    base, meshes = _base(fields)
    if base is None:
        return Alignment("shared", None, {})
    if any(each.mesh is None for each in fields):
        return Alignment("moving", base, {}, "it is one number in some runs")
    if same_points(fields):
        if all(
            mesh is base or np.array_equal(mesh.present[regions.pairing(mesh, base)], base.present) for mesh in meshes
        ):
            return Alignment("shared", _with_common_parts(base, meshes, regions.pairing), {})
        return Alignment("moving", base, {}, "it lacks different points in different runs")
    remeshed = _remeshed(fields, base, onto)
    if isinstance(remeshed, Alignment):
        return remeshed
    return replace(node_for_node(fields) or Alignment("moving", base, {}), why=remeshed)


def node_for_node(fields: Sequence[Field]) -> Alignment | None:
    """The alignment of fields whose meshes share their cells; None if they do not."""
    base, meshes = _base(fields)
    if base is None or any(each.mesh is None for each in fields) or not all(_same_cells(m, base) for m in meshes):
        return None
    points = freeze(np.mean([each.mesh.points for each in fields if each.mesh is not None], axis=0))
    base = _with_common_parts(base, meshes, lambda *_: slice(None))
    return Alignment("deformed", replace(base, points=points, given_weights=None, support=None).shared(), {})


def _with_common_parts(
    base: Mesh, meshes: Sequence[Mesh], pairing: Callable[[Mesh, Mesh], np.ndarray | slice | None]
) -> Mesh:
    """With the parts that are the same points in every run. Any other differs with the design."""
    common = {
        name: rows
        for name, rows in base.named_parts.items()
        if all(
            mesh is base or (name in mesh.parts and (mesh.within(name)[pairing(mesh, base)] == base.within(name)).all())
            for mesh in meshes
        )
    }
    return base if len(common) == len(base.parts) else base.with_parts(common)


def _remeshed(fields: Sequence[Field], base: Mesh, onto: Mesh | None) -> Alignment | str:
    """The runs on a reference, or why they are not of one region."""
    parts = {each.mesh.digest: each.mesh.unmasked for each in fields if each.mesh is not None}
    base = parts[base.digest]
    own = {each.digest: Field(each.values[m.present], parts[m.digest]) for each in fields if (m := each.mesh)}
    for part in parts.values():
        if part is not base and (why := regions.other_extent(part, base)):
            return why
    # Building a reference is slow, and a few runs nearly always show a region that moves.
    for part in [part for part in parts.values() if part is not base and onto is None][:: 1 + len(parts) // 2]:
        outside = part.locate(base, base.scale)[1]
        if why := regions.beyond(part, base.points, outside, _exact(part, base)):
            return why
    mesh = reference(base, list(own.values())).with_parts({}) if onto is None else onto
    rows: dict[str, np.ndarray] = {}
    others = [] if onto is not None else [part for part in parts.values() if part is not base]
    # A refinement with cells begins with the base's own nodes. The others stand on its facets, or on another run's.
    count = len(mesh) if mesh.cells is None else len(base)
    for part in parts.values():
        matrix, outside = part.locate(mesh, base.scale)
        if part in others and (why := regions.beyond(part, mesh.points[:count], outside[:count], _exact(part, base))):
            return why
        rows |= {
            key: (matrix @ each.values).astype(each.values.dtype) for key, each in own.items() if each.mesh is part
        }
    return _reaching_out(others, base) or Alignment("remeshed", mesh, rows)


def _reaching_out(parts: Sequence[Mesh], base: Mesh) -> str:
    """Where any of `parts`, which each hold the whole of the base, reaches out of it. One no larger cannot."""
    size = (1 + 1e-9) * base.weights.sum() if parts and base.given_weights is None else -1.0
    larger = [part for part in parts if not _exact(part, base) or part.weights.sum() > size]
    step = 1 + _AT_ONCE // len(base)
    for group in (larger[start : start + step] for start in range(0, len(larger), step)):
        outside = base.locate(np.vstack([part.points for part in group]))[1]
        for part, own in zip(group, np.split(outside, np.cumsum([len(part) for part in group])[:-1]), strict=True):
            if why := regions.beyond(base, part.points, own, _exact(part, base)):
                return why
    return ""


def _exact(mesh: Mesh, other: Mesh) -> bool:
    return mesh.cells is not None and other.cells is not None


def _same_cells(mesh: Mesh, other: Mesh) -> bool:
    if mesh.points.shape != other.points.shape or not np.array_equal(mesh.present, other.present):
        return False
    if mesh.support is not None and other.support is not None:
        return _same_cells(mesh.support, other.support)
    if mesh.cells is None and other.cells is None:
        return mesh.located and other.located and _same_neighbours(mesh, other)
    return mesh.cells is not None and other.cells is not None and np.array_equal(mesh.cells, other.cells)


def _same_neighbours(mesh: Mesh, other: Mesh) -> bool:
    """Whether two lists of bare points are one mesh, moved: what lies side by side in one does so in the other."""
    if len(mesh.axes) == 1:  # any two lines are alike in that, and are matched better by their ends
        return False
    rows, count = np.arange(0, len(other), 1 + len(other) // _SAMPLED), min(len(other), _NEIGHBOURS)
    if "_nearest" not in vars(other):
        vars(other)["_nearest"] = KDTree(other.points).query(other.points[rows], k=[min(2, count)])[1][:, 0]
    steps = [each.points[vars(other)["_nearest"]] - each.points[rows] for each in (other, mesh)]
    # The steps between neighbours change by about one linear map, where a new mesh scatters them.
    sizes = np.linalg.norm(steps[0], axis=1, keepdims=True).clip(min=1e-300)
    before, after = (each / sizes for each in steps)
    expected = before @ np.linalg.lstsq(before, after)[0]
    return count == _NEIGHBOURS and bool(
        (np.linalg.norm(after - expected, axis=1) < np.linalg.norm(expected, axis=1)).all()
    )


def _masked(values: np.ndarray, mesh: Mesh) -> np.ndarray:
    if mesh.count == len(mesh) or np.isnan(values[mesh.absent]).all():
        return values
    return np.where(mesh.present, values.T, np.nan).T
