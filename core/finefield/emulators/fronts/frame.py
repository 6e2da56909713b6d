"""Reading a field that lies on the reference grid at a mesh's points. The same lines run on arrays and on symbols."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from operator import add, mul

import numpy as np

from finefield.numerics.registration import Warp
from finefield.stored import stored
from finefield.study import Mesh, Series

Places = Sequence[np.ndarray]  # (n, points) along each axis of the grid, in steps from its first node
Reader = Callable[[np.ndarray], np.ndarray]  # from values on the grid (n, nodes) to values at the places (n, points)


@stored("Frame")
@dataclass(frozen=True, eq=False)
class Frame:
    """A mesh's points, and the grid that a warp takes them into. It is evenly spaced along the axes that move."""

    warp: Warp
    axes: tuple[np.ndarray, ...]
    points: np.ndarray  # (points, axes)
    order: tuple[int, ...]  # of the axes in a field on the grid, slowest first

    @classmethod
    def of(cls, warp: Warp, axes: Sequence[np.ndarray], mesh: Mesh) -> "Frame":
        """A series' time is its last axis, but its values go step by step."""
        timed = mesh.times is not None and len(mesh.times) > 1
        return cls(warp, tuple(axes), mesh.points, tuple(np.roll(range(len(axes)), timed).tolist()))

    def flat(self, fields: np.ndarray) -> np.ndarray:
        """(n, nodes), from fields that have the last axis fastest."""
        shaped = fields.reshape(len(fields), *map(len, self.axes))
        return shaped.transpose(0, *(1 + axis for axis in self.order)).reshape(len(fields), -1)

    @property
    def nodes(self) -> np.ndarray:
        return self.flat(np.array(np.meshgrid(*self.axes, indexing="ij"))).T

    @property
    def mesh(self) -> Mesh:
        if self.order[0] == 0:
            return Mesh.of(self.nodes)
        return Series.over(Mesh.of(self.nodes[: len(self.nodes) // len(self.axes[-1]), :-1]), self.axes[-1])

    def at(self, points: np.ndarray) -> "Frame":
        return replace(self, points=self.points[points])

    def places(self, coefficients: np.ndarray) -> Places:
        """Where the warps with these coefficients (n, k) take the points."""
        places = []
        for k, place in enumerate(self.warp.to_reference(coefficients, self.points)):
            axis = self.axes[k]
            if k in self.warp.rigid:
                slices = np.interp(self.points[:, self.warp.columns[k]], axis, np.arange(len(axis))).round()
                places.append(0 * coefficients[:, :1] + slices)
            else:
                places.append((place - axis[0]) * ((len(axis) - 1) / (np.ptp(axis) or 1)))
        return places

    def reader(self, places: Places, linear: bool = False) -> Reader:
        """Lagrange interpolation: cubic if one or two axes move, and linear if more do, where a cubic takes 64 nodes.

        Beyond the grid it gives the value at the edge.
        """
        sizes = [len(axis) for axis in self.axes]
        order = 2 if linear or sum(size > 1 for size in sizes) - len(self.warp.rigid) > 2 else 4
        orders = [1 if axis in self.warp.rigid else order for axis in range(len(sizes))]
        strides = [prod(sizes[k] for k in self.order[self.order.index(axis) + 1 :]) for axis in range(len(sizes))]
        firsts, weights = zip(*map(_lagrange, places, sizes, orders), strict=True)
        take = _taker(reduce(add, map(mul, firsts, strides)).astype(int), prod(sizes))

        def read(values: np.ndarray, axis: int = 0, shift: int = 0) -> np.ndarray:
            if axis == len(sizes):
                return take(values, shift)
            terms = (read(values, axis + 1, shift + k * strides[axis]) * w for k, w in enumerate(weights[axis]))
            return reduce(add, terms)

        return read

    def read(self, coefficients: np.ndarray, values: np.ndarray, reader: Reader | None = None) -> np.ndarray:
        """(n, points), from the warps' coefficients (n, k) and aligned fields (n, nodes), by their `reader` if made."""
        aligned = (reader or self.reader(self.places(coefficients)))(values)
        return self.warp.origin + self.warp.gain(coefficients) * (aligned - self.warp.origin)


def _lagrange(place: np.ndarray, size: int, order: int) -> tuple[np.ndarray, list[np.ndarray | float]]:
    """The first of the nodes round each place, and the weight of each."""
    place = np.clip(place, 0, size - 1)
    if 1 in (size, order):
        return place, [1.0]
    order = order if size >= order else 2
    first = np.clip(np.floor(place) - (order // 2 - 1), 0, size - order)
    t = place - first
    if order == 2:
        return first, [1 - t, t]
    low, high = t * (t - 1), (t - 2) * (t - 3)
    return first, [(1 - t) * high / 6, t * high / 2, low * (3 - t) / 2, low * (t - 2) / 6]


def _taker(index: np.ndarray, nodes: int) -> Callable[[np.ndarray, int], np.ndarray]:
    """Picks values at `index` plus a shift. For arrays one flat index serves every shift, and is far quicker."""
    if not isinstance(index, np.ndarray):
        return lambda values, shift: np.take_along_axis(values, index + shift, 1)
    flat = index + nodes * np.arange(len(index))[:, None]
    return lambda values, shift: values.reshape(-1)[shift:].take(flat, mode="clip")
