"""Runs whose size cannot be right, as after a wrong unit or a crash that wrote zeros. A real extreme is not one."""

import numpy as np
from scipy.spatial import KDTree

_FAR = np.log(30)  # from the neighbouring runs
_WILD = np.log(300)
_ALIKE = np.log(5)  # two levels' results at one design
_STEEP = np.log(3)
_FEWEST = 5  # runs, to judge by without another level
_NOTHING, _ROUND_OFF = 1e-300, 1e-12
_NO_UNIT = 1e10  # times: beyond this a result has diverged, or vanished
OTHER_LENGTH = 20  # times; an inch is 25.4 mm


def sizes_of(ends: np.ndarray) -> np.ndarray:
    """(runs,): the logarithm of each run's largest magnitude, from its least and greatest values (runs, 2)."""
    return np.log(np.maximum(np.abs(ends).max(axis=1), _NOTHING))


def suspicious(sizes: np.ndarray) -> bool:
    """Whether `outliers` could find anything."""
    return len(sizes) > 2 and bool(np.ptp(sizes) > _FAR)


def outliers(designs: np.ndarray, ends: np.ndarray, twins: np.ndarray) -> dict[int, float]:
    """The rows that are out of all proportion to their neighbours, each with the factor by which it is.

    `twins` (runs,) is the size of another level's run at each design, or NaN.
    """
    order = np.lexsort([*ends.T, *designs.T])
    designs, ends, twins = designs[order], ends[order], twins[order]
    sizes, count = sizes_of(ends), len(order)
    # Ranks make an input that spans decades as even as any other.
    u = np.column_stack([np.searchsorted(np.sort(column), column) / count for column in designs.T])
    most = min(2 * u.shape[1] + 2, 24)
    near = KDTree(u).query(u, k=min(most + 1, count))[1]
    suspect = np.abs(sizes - np.median(sizes[near], axis=1)) > _FAR
    if suspect.sum() > max(1, count // 4):
        return {}
    sound, found = np.flatnonzero(~suspect), {}
    ratios = (sizes - twins)[sound][np.isfinite(twins[sound])]
    for row in np.flatnonzero(suspect):
        around = sound[np.argsort(np.linalg.norm(u[sound] - u[row], axis=1), kind="stable")[:most]]
        miss, zero = sizes[row] - np.median(sizes[around]), not ends[row].any()
        against = sizes[row] - twins[row] - np.median(ratios) if len(ratios) > 1 else np.nan
        contradicted = np.sign(miss) * against > _FAR
        if abs(miss) < _FAR or not ends[around].any(axis=1).all() or (abs(against) < _ALIKE and not zero):
            continue
        steps = np.sign(miss) * (sizes[near[row, 1:3]] - np.median(sizes[around]))
        if not zero and ((steps > _FAR / 2) & (np.abs(steps - abs(miss)) > _FAR / 2) & (steps > abs(miss) / 3)).any():
            continue  # one of a flight of steps
        if not contradicted and (count < _FEWEST or abs(miss) < 2 * np.ptp(sizes[around])):
            continue
        if miss < 0 and not contradicted and (miss > -_WILD or _may_vanish(designs[row], designs[sound], ends[sound])):
            continue
        if not contradicted and miss > 0 and _in_the_tail(sizes[row], sizes[around[: u.shape[1] + 1]], sizes[sound]):
            continue
        if not _led_up_to(u[around] - u[row], np.sign(miss) * (sizes[around] - sizes[row]), contradicted):
            found[int(order[row])] = 0.0 if zero else float(np.exp(min(miss, 700)))
    return found


def out_of_scale(sizes: np.ndarray, others: np.ndarray, far: float) -> np.ndarray:
    """Whether each size is `far` times beyond the others, and much further than they spread on that side."""
    if (middle := np.median(others)) < _ROUND_OFF:
        return np.zeros(len(sizes), bool)
    with np.errstate(all="ignore"):
        gaps = np.array([sizes / others.max(), others.min() / sizes])
        spreads = np.array([[others.max() / middle], [middle / others.min()]])
        return ((gaps > np.maximum(far, spreads**3)) & (gaps < _NO_UNIT)).any(axis=0)


def within_reach(designs: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each design is near enough to the others for their results to say what is likely there."""
    low, high = others.min(axis=0), others.max(axis=0)
    return (np.maximum(low - designs, designs - high) <= (high - low) / 2).all(axis=1)


def other_lengths(sides: np.ndarray, designs: np.ndarray) -> dict[int, float]:
    """The few runs whose region's longest side is out of scale, as in another unit, each with the factor."""
    usual = (sides < OTHER_LENGTH * (middle := np.median(sides))) & (sides > middle / OTHER_LENGTH)
    if usual.all() or usual.sum() < max(3, len(sides) / 2):
        return {}
    odd = out_of_scale(sides, sides[usual], OTHER_LENGTH) & within_reach(designs, designs[usual])
    return {int(row): float(sides[row] / middle) for row in np.flatnonzero(odd)}


def _in_the_tail(size: float, nearest: np.ndarray, others: np.ndarray) -> bool:
    """Whether the others climb steeply to their largest, and the run is beside that one or goes little past it."""
    climb = others.max() - np.median(others)
    return bool(climb > _STEEP and (nearest.max() == others.max() or size - others.max() < 1.5 * climb))


def _may_vanish(design: np.ndarray, others: np.ndarray, ends: np.ndarray) -> bool:
    """Whether nothing is a natural result: the others change sign or come near it, or an input is zero here alone."""
    signs, sizes = np.sign(ends.sum(axis=1)), np.abs(ends).max(axis=1)
    crossing = bool((ends[:, 0] * ends[:, 1] >= 0).all()) and signs.min() < 0 < signs.max()
    return crossing or sizes.min() < 0.15 * sizes.max() or bool(((design == 0) & others.all(axis=0)).any())


def _led_up_to(offsets: np.ndarray, short: np.ndarray, contradicted: bool) -> bool:
    """Whether the neighbours, nearest first, head for the run. `short` is the log of each one's size over the run's,
    signed to be negative. Towards a pole the reciprocal falls to zero, as a vanishing result itself does.
    """
    if not contradicted and short[:2].max() == short.max() > -_WILD and np.ptp(short) > np.log(1.5):
        return True
    falling = np.exp(short.max() - short)
    for along in offsets, np.linalg.norm(offsets, axis=1):
        terms = np.column_stack([np.ones(len(short)), along])
        line = np.linalg.lstsq(terms, falling)[0]
        if len(short) > terms.shape[1] and line[0] < 0.3 and np.std(falling - terms @ line) < 0.25 * np.std(falling):
            return True
    return False
