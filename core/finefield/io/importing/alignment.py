"""Putting the runs of one level on one mesh: by coordinates, never by the order of the points."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from finefield.errors import FinefieldError
from finefield.io.importing.solutions import Sampling
from finefield.study import Mesh

_SAME_POINT = 2e-5  # of the region's size: coordinates are often written with five or six digits


def commonest(samplings: Sequence[Sampling]) -> Sampling:
    """The mesh that most runs use; if all differ, one of middling size."""
    ordered = sorted(samplings, key=lambda each: len(each.points))
    keys = [(each.points.shape, float(np.abs(each.points[:: 1 + len(each.points) // 999]).sum())) for each in ordered]
    key, count = Counter(keys).most_common(1)[0]
    return ordered[keys.index(key)] if count > 1 else ordered[len(ordered) // 2]


def varying_axes(points: np.ndarray) -> np.ndarray:
    """False for the z of a plane, and for an axis that holds only round-off."""
    extent = np.ptp(points, axis=0)
    varies = extent > 1e-9 * np.abs(points).max(axis=0)
    lengths = extent > 1e-12 * extent.max()
    return varies & lengths if (varies & lengths).any() else np.arange(points.shape[1]) == 0


def tidied(sampling: Sampling) -> Sampling:
    """Without constant coordinates, and with x, y and z in that order."""
    kept = list(np.flatnonzero(varying_axes(sampling.points)))
    if set(sampling.axes) <= set("xyz"):
        kept.sort(key=lambda index: sampling.axes[index])
    if kept == list(range(len(sampling.axes))):
        return sampling
    cells = sampling.cells if sampling.cells is not None and sampling.cells.shape[1] <= len(kept) + 1 else None
    axes, units = (tuple(names[index] for index in kept) for names in (sampling.axes, sampling.units))
    return Sampling(sampling.points[:, kept], axes, units, cells, sampling.weights)


def mesh_of(sampling: Sampling) -> Mesh:
    if sampling.axes == ("point",):
        return Mesh.numbered(len(sampling.points)).weighted(sampling.weights)
    return Mesh.of(sampling.points, sampling.weights, sampling.axes, sampling.units, sampling.cells)


def oriented(sampling: Sampling, like: Sampling, what: str) -> Sampling:
    """With the axes of `like`: by name where the names agree, else in the order given."""
    if len(sampling.axes) != len(like.axes):
        raise FinefieldError(
            f"{what} varies along {', '.join(sampling.axes)}, but other runs along {', '.join(like.axes)}. "
            "Export every run on the same line, plane or volume."
        )
    if set(sampling.axes) == set(like.axes) and sampling.axes != like.axes:
        sampling = replace(sampling, points=sampling.points[:, [sampling.axes.index(axis) for axis in like.axes]])
    return replace(sampling, axes=like.axes, units=like.units)


def transfer(source: Sampling, target: Sampling, what: str) -> np.ndarray | sparse.csr_array | None:
    """How to get a field from `source` to `target`: None if nothing is needed, else an order or an interpolation."""
    extent = np.ptp(target.points, axis=0)
    scale = np.where(extent > 0, extent, 1.0)
    slack = _SAME_POINT * (1 + (np.abs(target.points).max(axis=0) / scale).clip(max=50).max())
    old, new = source.points / scale, target.points / scale
    if old.shape == new.shape:
        if np.abs(old - new).max() <= slack and (len(old) < 1 / slack or np.array_equal(old, new)):
            return None
        tree = KDTree(new)
        distance, nearest = tree.query(old, p=np.inf)
        own = tree.query(new, p=np.inf)[1]
        # Points that coincide share a nearest point, and are then paired in the order written.
        if distance.max() <= slack and np.array_equal(np.sort(nearest), np.sort(own)):
            order = np.empty(len(new), dtype=int)
            order[np.argsort(own, kind="stable")] = np.argsort(nearest, kind="stable")
            return order
    mesh = mesh_of(replace(source, weights=None))
    if reason := _movement(source, target, mesh, scale):
        raise FinefieldError(
            f"{what} covers a different region from the other runs: {reason}. A field cannot be predicted on a region "
            "that moves. Export every run on the same fixed points, or in coordinates scaled to the geometry."
        )
    return mesh.interpolation(target.points)


def _movement(source: Sampling, target: Sampling, mesh: Mesh, scale: np.ndarray) -> str:
    """Why two meshes are not of one region; "" if they are."""
    old, new = source.points / scale, target.points / scale
    spacing = min(len(old), len(new)) ** (-1 / old.shape[1])
    # Cell centres stop short of the boundary by an amount that depends on the mesh.
    allowed = min(0.75 * spacing, 0.04)
    if old.shape == new.shape and len(old) > old.shape[1] + 1:
        terms = np.column_stack([np.ones(len(old)), old])
        if np.abs(terms @ np.linalg.lstsq(terms, new)[0] - new).max() < 1e-4:
            allowed = 1e-3  # the same mesh, stretched or shifted
    ends = [np.array([points.min(axis=0), points.max(axis=0)]) for points in (source.points, target.points)]
    gaps = np.abs(ends[0] - ends[1]).max(axis=0) / scale
    if gaps.max() > allowed:
        axis = int(gaps.argmax())
        here, there = ("{:.6g} to {:.6g}".format(*each[:, axis]) for each in ends)
        return f"its {target.axes[axis]} goes from {here}, and theirs from {there}"
    for region, inner, outer in ((mesh, source, target), (mesh_of(target), target, source)):
        beyond = outer.points[~region.contains(outer.points)]
        if len(beyond):
            tree = KDTree(inner.points / scale)
            distance, nearest = tree.query(beyond / scale)
            reach = tree.query(tree.data[nearest], k=[min(len(tree.data), 2 * old.shape[1] + 1)])[0][:, 0]
            if (distance > 1.01 * reach).any():
                point = ", ".join(f"{value:.4g}" for value in beyond[np.argmax(distance - reach)])
                return f"only one of them has points near ({point})"
    return ""


def moved(values: np.ndarray, how: np.ndarray | sparse.csr_array | None) -> np.ndarray:
    """Apply a transfer to a field."""
    return values if how is None else values[how] if isinstance(how, np.ndarray) else how @ values
