"""An approximate inverse of the Jacobian, to precondition GMRES.

Cells are far longer than they are thick, so each field is coupled most strongly within a y-z plane. Those planes are
solved directly, one field at a time. A small, fully coupled problem then carries corrections along the channels.
"""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse.linalg import splu

from finefield.examples.sofc.mesh import RIB
from finefield.examples.sofc.unknowns import Unknowns, unknowns


@lru_cache(maxsize=4)
def _patches(refinement: int) -> sparse.csr_array:
    """(patches, unknowns) sums of one field over a quarter of a layer's width, in one plane. Ordered along x."""
    u = unknowns(refinement)
    keys = []
    for number, field in enumerate(u.fields):
        x, _, y = np.unravel_index(field.cells, u.grid.zone.shape)
        key = (x, u.grid.zone.take(field.cells), y // refinement, number)
        keys.append(np.ravel_multi_index(key, (len(u.grid.zone), RIB, 4, len(u.fields))))
    patch = np.unique(np.concatenate(keys), return_inverse=True)[1].astype(np.int32)
    return sparse.csr_array((np.ones(u.size), (patch, np.arange(u.size, dtype=np.int32))))


def _plane_factor(block: sparse.csr_array, width: int) -> np.ndarray:
    """Banded Cholesky factor of the symmetric matrix with this block's row sums and mean couplings.

    Gas barely moves across the channel, so the block is nearly symmetric already.
    """
    size = block.shape[0]
    band = np.zeros((width + 1, size), order="F")
    band[0] = block.diagonal()
    for offset in (1, width // 2, width):  # neighbours in y, and in z within a channel or a layer
        upper, lower = block.diagonal(offset), block.diagonal(-offset)
        band[offset, :-offset] = (upper + lower) / 2
        band[0, :-offset] += (upper - lower) / 2
        band[0, offset:] -= (upper - lower) / 2
    return cholesky_banded(band, lower=True, overwrite_ab=True, check_finite=False)


class Preconditioner:
    """Block Gauss-Seidel over the fields and the even and odd planes, then the coupled correction."""

    def __init__(self, u: Unknowns, jacobian: sparse.csr_array) -> None:
        self.blocks = []
        for field in (u.ion, u.solid, u.fraction, u.pressure):
            middle = (field.span.start + field.span.stop) // 2
            for span in (slice(field.span.start, middle), slice(middle, field.span.stop)):
                rows = jacobian[span]
                self.blocks.append((span, rows, _plane_factor(rows[:, span], 4 * u.grid.refinement)))
        self.patches = _patches(u.grid.refinement)
        self.patch_rows = self.patches @ jacobian
        # The patches' own order is banded, and the diagonal dominates: neither reordering nor pivoting pays.
        self.coupled = splu((self.patch_rows @ self.patches.T).tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        step = np.zeros_like(residual)
        for span, rows, factor in self.blocks:
            step[span] += cho_solve_banded((factor, True), residual[span] - rows @ step, check_finite=False)
        return step + self.patches.T @ self.coupled.solve(self.patches @ residual - self.patch_rows @ step)
