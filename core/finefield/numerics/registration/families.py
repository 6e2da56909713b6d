"""The warps among which one stage of the search chooses, and what each costs in strain."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy import linalg

from finefield.numerics.registration import splines

_SHIFT, _STRETCH, _BEND = 1.0, 3.0, 0.1  # the weights in the strain of a warp's derivatives of order 0, 1 and 2


@dataclass(frozen=True, eq=False)
class WarpFamily:
    """Warps that differ from a `guide` by a few smooth shapes, each scaled by a few smooth terms in the design.

    A member is given by its `amounts`, a flat array in the order (term, moving axis, shape).
    """

    guide: np.ndarray  # (n, axes, splines along each axis ...)
    terms: np.ndarray  # (n, j), orthogonal, with a mean square of 1
    costs: np.ndarray  # (j,): what each term's strain counts for
    count: int  # of shapes along each axis
    pinned: frozenset[int]  # the axes whose two walls stay in their own planes
    rigid: frozenset[int] = frozenset()  # those along which no point moves

    @property
    def moving(self) -> list[int]:
        return [axis for axis in range(self.guide.shape[1]) if axis not in self.rigid]

    def shapes(self, axis: int) -> list[np.ndarray]:
        """For each axis, (splines, count): the factors of the shapes that move points along `axis`."""
        dimension, size = self.guide.shape[1:3]
        return [splines.shapes(size, k == axis and axis in self.pinned)[:, : self.count] for k in range(dimension)]

    @cached_property
    def _modes(self) -> np.ndarray:
        """(moving axes, splines, shapes)."""
        return np.array([reduce(np.kron, self.shapes(axis)) for axis in self.moving])

    @cached_property
    def strain(self) -> np.ndarray:
        """The quadratic form in the amounts that is added to the logarithm of the misfit."""
        dimension, size = self.guide.shape[1:3]
        shift, stretch, bend = splines.energies(size, dimension)
        strain = _SHIFT * shift + _STRETCH * stretch + _BEND * bend
        return np.kron(np.diag(self.costs), linalg.block_diag(*(modes.T @ strain @ modes for modes in self._modes)))

    def controls(self, amounts: np.ndarray) -> np.ndarray:
        each = np.einsum("jam,asm->jas", amounts.reshape(len(self.costs), len(self._modes), -1), self._modes)
        controls = self.guide.copy()
        controls[:, self.moving] += np.tensordot(self.terms, each, 1).reshape(len(controls), -1, *controls.shape[2:])
        return controls

    def closest(self, controls: np.ndarray) -> np.ndarray:
        """The amounts of the member that is closest to `controls`."""
        each = np.tensordot(self.terms.T / len(self.terms), (controls - self.guide)[:, self.moving], 1)
        return np.einsum("jas,ams->jam", each.reshape(*each.shape[:2], -1), np.linalg.pinv(self._modes)).ravel()

    def around(self, controls: np.ndarray) -> "WarpFamily":
        """This family, moved so that `controls` is a member: what an earlier stage found beyond it is kept."""
        return replace(self, guide=self.guide + controls - self.controls(self.closest(controls)))

    def by_shape(self, slopes: np.ndarray) -> np.ndarray:
        """(rows, moving axes * shapes), from derivatives (rows, moving axes, splines ...) in a run's controls."""
        return np.hstack(list(slopes.reshape(len(slopes), *self._modes.shape[:2]).transpose(1, 0, 2) @ self._modes))
