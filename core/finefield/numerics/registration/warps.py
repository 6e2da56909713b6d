"""A family of smooth maps from one reference onto each run, and their inverses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from finefield.numerics.registration import splines
from finefield.stored import stored

SIZES = {1: 26, 2: 8, 3: 5, 4: 3}  # splines along each axis, by the number of axes
_LATTICE = {1: 193, 2: 25, 3: 10, 4: 6}  # nodes along each axis at which a warp is inverted
_REFINED = {1: 2049, 2: 129, 3: 37, 4: 17}  # and from which scattered points are read
_STEPS = {1: 13, 2: 7, 3: 7, 4: 7}  # of Newton's method
_TRIED = 12  # warps on which less effort is tried
_LEAST_PIVOT = 0.05


@stored("Warp")
@dataclass(frozen=True, eq=False)
class Warp:
    """In the unit box, a run's feature at `r + spline(r)` stands at `r` in the reference."""

    columns: np.ndarray  # (axes,): which of the points' coordinates vary, as two do for a plane in space
    bounds: np.ndarray  # (2, axes): the box, in the mesh's units
    modes: np.ndarray  # (coefficients, axes, splines along each axis ...): the spline that each coefficient adds
    origin: float  # the value from which gains are measured
    growth: np.ndarray  # (coefficients, 1): what each adds to the gain's logarithm
    effort: tuple[int, ...] = ()  # the lattice's nodes along each axis, then Newton's steps; by default the most
    rigid: tuple[int, ...] = ()  # the axes along which nothing moves, and the reference has the mesh's own slices

    def gain(self, coefficients: Any) -> Any:
        """(n, 1): a run is `origin + gain * (aligned - origin)`. Can be traced."""
        return np.exp(coefficients @ self.growth)

    def to_mesh(self, coefficients: np.ndarray, axes: Sequence[np.ndarray]) -> np.ndarray:
        """(n, axes, *grid): where the nodes of a grid in the reference lie in each run."""
        low, extent = self.bounds[0], np.ptp(self.bounds, axis=0)
        unit = [(axis - start) / length for axis, start, length in zip(axes, low, extent, strict=True)]
        shape = (-1, *[1] * len(axes))
        return forward(np.tensordot(coefficients, self.modes, 1), unit) * extent.reshape(shape) + low.reshape(shape)

    def to_reference(self, coefficients: Any, points: np.ndarray) -> list[Any]:
        """For each axis, (n, m): where fixed `points` (m, axes) lie in the reference. Can be traced."""
        low, extent = self.bounds[0], np.ptp(self.bounds, axis=0)
        dimension, size = self.modes.shape[1:3]
        *counts, steps = self.effort or _most_effort(dimension)
        controls = coefficients @ self.modes.reshape(len(self.modes), -1)
        axes, corners = _reading(((points if points.shape[1] == dimension else points[:, self.columns]) - low) / extent)
        refine = [_refinement(dimension, count)(axis) for count, axis in zip(counts, axes, strict=True)]
        needed = [each.any(axis=0) for each in refine]  # few, for a probe
        refine = [each[:, kept] for each, kept in zip(refine, needed, strict=True)]
        lattice = nodes([np.linspace(0, 1, len(kept))[kept] for kept in needed])
        found = inverse(controls, size, lattice.reshape(dimension, -1), steps)
        places = []
        for each, start, length in zip(found, low, extent, strict=True):
            refined = each * length + start
            for factor in refine:  # each takes the first axis, and leaves its own last
                rest = refined.shape[1] // factor.shape[1]
                refined = refined.reshape(-1, factor.shape[1], rest).transpose(0, 2, 1) @ factor.T
                refined = refined.reshape(-1, rest * len(factor))
            if corners:
                refined = sum(np.take(refined, indices, 1) * weights for indices, weights in corners)
            places.append(refined)
        return places

    def economical(self, coefficients: np.ndarray, points: np.ndarray, tolerance: Sequence[float]) -> "Warp":
        """Inverted with the least effort that moves no place by over `tolerance` (axes,): gentle warps need little.

        It is tried on the largest of these coefficients, enlarged, since new designs reach further than the runs.
        """
        sizes = np.abs(coefficients @ self.modes.reshape(len(self.modes), -1)).max(axis=1)
        tried, dimension = 1.25 * coefficients[np.argsort(-sizes)[:_TRIED]], self.modes.shape[1]
        exact, limits = np.array(self.to_reference(tried, points)), np.reshape(tolerance, (-1, 1, 1))

        best = replace(self, effort=_most_effort(dimension))
        for k, most in enumerate(best.effort):
            for less in (1, 2, 3, 5) if k == dimension else (max(most // share + 1, 4) for share in (6, 3, 2)):
                other = replace(best, effort=(*best.effort[:k], less, *best.effort[k + 1 :]))
                if (np.abs(np.array(other.to_reference(tried, points)) - exact) <= limits).all():
                    best = other
                    break
        return best


def _most_effort(dimension: int) -> tuple[int, ...]:
    return *[_LATTICE[dimension]] * dimension, _STEPS[dimension]


def nodes(axes: Sequence[np.ndarray]) -> np.ndarray:
    """(axes, *grid): a grid's coordinates."""
    return np.array(np.meshgrid(*axes, indexing="ij"))


def forward(controls: np.ndarray, axes: Sequence[np.ndarray]) -> np.ndarray:
    """(n, axes, *grid): where the splines (n, axes, size ...) take a grid's nodes."""
    return splines.along_axes(controls, splines.matrices(axes, controls.shape[-1])) + nodes(axes).astype(controls.dtype)


def dilation(controls: np.ndarray, axes: Sequence[np.ndarray], moving: list[int]) -> tuple[np.ndarray, list[list[Any]]]:
    """The Jacobian's determinant (n, *grid), which is negative in a fold, and its derivative in each entry.

    Only the `moving` axes have rows and columns, since the others' rows are the identity's.
    """
    count, controls = range(len(moving)), controls[:, moving]
    columns = [splines.along_axes(controls, splines.matrices(axes, controls.shape[-1], j)) for j in moving]
    rows = [[columns[j][:, i] + 1 if i == j else columns[j][:, i] for j in count] for i in count]
    cofactors = [[_cofactor(rows, i, j) for j in count] for i in count]
    return reduce(np.add, map(np.multiply, rows[0], cofactors[0])), cofactors


def inverse(controls: Any, size: int, targets: np.ndarray, steps: int | None = None) -> list[Any]:
    """For each axis, (n, m): what the splines (n, axes * size ** axes) take to `targets` (axes, m).

    Newton's method follows the answer while the warp grows from nothing, in steps that do not depend on the design.
    """
    dimension, count = targets.shape
    steps = steps or _STEPS[dimension]
    places = [controls[:, :1] * 0 + row for row in targets]
    for share in np.minimum(np.arange(1, steps + 1) / max(steps - 3, 1), 1):
        terms = [(controls * share).reshape(-1, dimension * size ** (dimension - 1), size)]  # the value, then slopes
        for done, place in enumerate(reversed(places)):
            values, slopes = splines.basis(place[:, None], size)
            pairs = [(terms[0], values), (terms[0], slopes), *((term, values) for term in terms[1:])]
            shape = (-1, dimension * size ** (dimension - 1 - done), size, count)
            terms = [(a.reshape(*shape) * b[:, None]).sum(2) if done else a @ b for a, b in pairs]
        rows = [
            [*(terms[1 + j][:, i] + float(i == j) for j in range(dimension)), places[i] + terms[0][:, i] - targets[i]]
            for i in range(dimension)
        ]
        places = [place - np.clip(step, -0.5, 0.5) for place, step in zip(places, _solve(rows), strict=True)]
    return places


def reach(controls: np.ndarray) -> np.ndarray:
    """(2, axes): a box in the reference that the splines (n, axes, size ...) take over the whole unit box."""
    dimension, size = controls.shape[1:3]
    lattice = nodes([np.linspace(0, 1, 5 if dimension == 2 else 3)] * dimension).reshape(dimension, -1)
    reached = np.array(inverse(controls.reshape(len(controls), -1), size, lattice))
    return np.array([reached.min(axis=(1, 2)).clip(-1, 0), reached.max(axis=(1, 2)).clip(1, 2)])


def _cofactor(rows: list[list[np.ndarray]], i: int, j: int) -> np.ndarray:
    minor = [row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]]
    if len(minor) > 1:
        return (-1) ** (i + j) * sum(entry * _cofactor(minor, 0, k) for k, entry in enumerate(minor[0]))
    return (-1) ** (i + j) * minor[0][0] if minor else np.ones_like(rows[0][0])


def _solve(rows: list[list[Any]]) -> list[Any]:
    """Gauss-Jordan elimination of the rows [A | b], at every point at once. It stays finite where a warp folds."""
    for k in range(len(rows)):
        pivot, *rest = rows[k]
        pivot = np.maximum(pivot, _LEAST_PIVOT)
        rest = [each / pivot for each in rest]
        rows = [
            rest if i == k else [a - row[0] * b for a, b in zip(row[1:], rest, strict=True)]
            for i, row in enumerate(rows)
        ]
    return [row[0] for row in rows]


@cache
def _refinement(dimension: int, count: int) -> BSpline:
    """From places along an axis to the weights of the lattice's nodes: cubic onto a finer grid, and then linear.

    Scattered points take the two steps apart, and a grid's at once, with the same result.
    """
    finer = np.linspace(0, 1, _REFINED[dimension])
    place = finer * (count - 1)
    first = np.clip(place.astype(int) - 1, 0, count - 4)
    weights = np.zeros((len(finer), count))
    for k in range(4):  # Lagrange's
        weights[np.arange(len(finer)), first + k] = prod((place - first - j) / (k - j) for j in range(4) if j != k)
    return make_interp_spline(finer, weights, k=1)


def _reading(points: np.ndarray) -> tuple[list[np.ndarray], list[tuple[np.ndarray, Any]]]:
    """A grid, and the node numbers and weights that read `points` from it: none if they are its nodes, in order."""
    axes, choices = [], []
    for column in points.T:
        axis, rows = np.unique(column, return_inverse=True)
        if len(axis) <= (count := _REFINED[points.shape[1]]) or len(axis) ** 2 <= len(points) * 16:
            choices.append([(rows, 1.0)])
        else:
            axis, left = np.linspace(0, 1, count), np.clip(column * (count - 1), 0, count - 2).astype(int)
            share = column * (count - 1) - left
            choices.append([(left, 1 - share), (left + 1, share)])
        axes.append(axis)
    shape = [len(axis) for axis in axes]
    corners = [
        (np.ravel_multi_index([rows for rows, _ in corner], shape), prod(weights for _, weights in corner))
        for corner in product(*choices)
    ]
    plain = len(corners) == 1 and np.array_equal(corners[0][0], np.arange(prod(shape)))
    return axes, [] if plain else corners
