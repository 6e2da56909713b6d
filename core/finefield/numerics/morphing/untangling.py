"""Opening cells that a movement has folded or crushed, in two or three dimensions."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from finefield.numerics.geometry import incidence
from finefield.numerics.morphing import simplices
from finefield.numerics.morphing.records import Shape

_FLOOR = 0.08  # of a cell's share of the whole in the reference
_RINGS = {2: (4, 12, 40), 3: (1, 3)}  # of cells round a crushed one, that may move
_PENALTIES = (1e1, 1e2, 1e3, 1e4)


def untangle(
    reference: Shape,
    points: np.ndarray,
    held: np.ndarray | None = None,
    springs: Callable[[], np.ndarray] | None = None,
    floor: float = _FLOOR,
) -> np.ndarray:
    """`points`, with the nodes near crushed cells moved as little as will open them. It may fail: see `folded`.

    The nodes `held` stay. By default those are the boundary's, unless that leaves a fold. `springs` gives
    each node a stiffness (nodes, axes, axes), in units of the mesh's own, so that the boundary may slide instead.
    """
    if not reference.full or points.shape[1] == 1 or not np.isfinite(points).all():
        return points
    cells = reference.cells
    before = simplices.volumes(reference.points, cells)
    cells, before = cells[before != 0], before[before != 0]
    expected = before * np.abs(simplices.volumes(points, cells)).sum() / np.abs(before).sum()
    ratios = simplices.volumes(points, cells) / expected
    if ratios.min() >= floor:
        return points
    touching, rings = incidence(cells, len(points)), _RINGS[points.shape[1]]
    stiffness, none = springs() if springs else np.zeros((len(points), 1, 1)), np.empty(0, dtype=np.intp)
    kept = held if held is not None else none if springs else np.unique(reference.boundary)
    tries = [(count, kept, stiffness) for count in rings]
    for count, fixed, own in tries + [(rings[1], none, 0 * stiffness)] * (held is None):
        near = ratios < floor
        for _ in range(count):
            free = touching.T @ near > 0
            near = touching @ free > 0
        free[fixed] = False
        opened = _opened(reference.points, points, cells[near], expected[near], np.flatnonzero(free), own, floor)
        if (simplices.volumes(opened, cells) / expected).min() > 0:
            return opened
    return points


def _opened(
    before: np.ndarray,
    points: np.ndarray,
    cells: np.ndarray,
    expected: np.ndarray,
    free: np.ndarray,
    springs: np.ndarray,
    floor: float,
) -> np.ndarray:
    """Gauss-Newton on the movement's roughness plus a growing penalty on cells below the floor.

    The penalty starts from nothing at the floor, so the result varies continuously with `points`.
    """
    if not len(free):
        return points
    axes = points.shape[1]
    slopes = simplices.volume_slopes(before, cells) / expected[:, None, None]
    laplacian = simplices.assembled(slopes @ slopes.transpose(0, 2, 1), cells, len(points))[free][:, free]
    rough = sparse.kron(laplacian + sparse.diags_array(1e-6 * laplacian.diagonal()), np.eye(axes), "csr")
    blocks = np.broadcast_to(springs[free] * laplacian.diagonal()[:, None, None], (len(free), axes, axes))
    rough += simplices.assembled(blocks, np.arange(len(free) * axes).reshape(-1, axes), len(free) * axes)
    columns, unknown = (np.add.outer(axes * each, np.arange(axes)) for each in (cells, free))

    def moved(shift: np.ndarray) -> np.ndarray:
        places = points.copy()
        places[free] += shift.reshape(-1, axes)
        return places

    def energy(shift: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        short = (floor - simplices.volumes(moved(shift), cells) / expected).clip(min=0)
        return float(shift @ (rough @ shift) + penalty * short @ short), short

    shift = np.zeros(unknown.size)
    for penalty in _PENALTIES:
        now, short = energy(shift, penalty)
        for _ in range(8):
            if not (tight := np.flatnonzero(short)).size:
                break
            rates = simplices.volume_slopes(moved(shift), cells[tight]) / expected[tight, None, None]
            starts = np.arange(0, rates.size + 1, rates[0].size)
            jacobian = sparse.csr_array((rates.ravel(), columns[tight].ravel(), starts), (len(tight), points.size))
            jacobian = jacobian[:, unknown.ravel()]
            matrix = (rough + penalty * jacobian.T @ jacobian).tocsc()
            step = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve(
                penalty * jacobian.T @ short[tight] - rough @ shift
            )
            length = next((each for each in 0.5 ** np.arange(12) if energy(shift + each * step, penalty)[0] < now), 0)
            shift, last = shift + length * step, now
            now, short = energy(shift, penalty)
            if now > 0.99 * last:
                break
        if short.max() < floor / 2:
            break
    return moved(shift)
