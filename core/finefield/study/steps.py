"""What steps resolve: the reference's steps for runs that each have their own, and changes too quick for a run's."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

_TOLERANCE = 1e-3  # of the runs' range: what reading a run at the reference's steps may change
_SAME = 1e-6  # of the duration
_PROBES = 64  # points of space
_GROWTH, _ALWAYS = 4, 2000  # noise would call for every step: so many times the longest run's, or so many values


def reference_steps(
    times: Sequence[np.ndarray], outputs: Sequence[Sequence[np.ndarray]], ends: np.ndarray
) -> np.ndarray:
    """Steps from ends[0] to ends[1], for runs with ascending `times`. Each output has (steps, points) for each run.

    They start as the longest run's. Each interval in which some run is missed then gains the step that is missed most.
    """
    longest, near = max(times, key=len), _SAME * np.ptp(ends)
    steps = np.unique([*ends, *longest[(longest > ends[0] + near) & (longest < ends[1] - near)]])
    if len(steps) < 2 or all(len(own) == len(longest) and np.abs(own - longest).max() <= near for own in times):
        return steps
    probes = [np.hstack(each) for each in zip(*(_scaled(times, tables) for tables in outputs), strict=True)]
    most = max(_GROWTH * len(longest), _ALWAYS // max(tables[0].shape[1] for tables in outputs))
    candidates = np.concatenate(times)
    while len(steps) < most:
        misses = np.concatenate([_misses(own, each, steps) for own, each in zip(times, probes, strict=True)])
        after = np.searchsorted(steps, candidates).clip(1, len(steps) - 1)
        new = (misses > _TOLERANCE) & (candidates > steps[after - 1] + near) & (candidates < steps[after] - near)
        if not new.any():
            break
        worst = np.flatnonzero(new)[np.lexsort([candidates[new], -misses[new]])]
        worst = worst[np.sort(np.unique(after[worst], return_index=True)[1])]
        # The largest first, so that there is room left for an event amid noise.
        worst = worst[misses[worst] >= misses[worst[0]] / 2]
        steps = np.union1d(steps, candidates[worst[: most - len(steps)]])
    return steps


def sudden_changes(times: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(intervals, points): the part of each change in histories (times, points) that may have come at any moment.

    It is what the neighbouring intervals' slopes do not foretell. It counts only as far as it rivals the largest change
    nearby, since curves follow a front that takes several steps to pass.
    """
    spans, changes = np.diff(times)[:, None], np.diff(table, axis=0).astype(float)
    slopes = np.pad(changes / spans, ((1, 1), (0, 0)), "reflect")
    sizes = np.minimum(np.abs(changes), np.abs(changes - spans * (slopes[:-2] + slopes[2:]) / 2))
    return np.sign(changes) * sizes * (sizes / maximum_filter1d(np.abs(changes), 3, axis=0).clip(min=1e-300)) ** 2


def _scaled(times: Sequence[np.ndarray], tables: Sequence[np.ndarray]) -> list[np.ndarray]:
    probes = [_probes(own, table) for own, table in zip(times, tables, strict=True)]
    size = max(each.max() for each in probes) - min(each.min() for each in probes)
    return [each / (size or 1) for each in probes]


def _probes(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(steps, probes): the histories of the points that bend most, each in its own stretch of the run."""
    values = values[:, np.isfinite(values).all(axis=0)]
    if values.shape[1] <= _PROBES or len(times) < 3:
        return values.astype(float) if values.size else np.zeros((len(times), 1))
    share = ((times[1:-1] - times[:-2]) / (times[2:] - times[:-2]))[:, None]
    bends = np.abs(values[1:-1] - (1 - share) * values[:-2] - share * values[2:])
    chosen = [part.max(axis=0).argmax() for part in np.array_split(bends, min(len(bends), _PROBES))]
    return values[:, np.unique([*chosen, values.max(axis=0).argmax(), values.min(axis=0).argmin()])].astype(float)


def _misses(times: np.ndarray, probes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(own steps,): how far a run is from itself, once it has been read at `steps`."""
    return np.max([np.abs(np.interp(times, steps, np.interp(steps, times, each)) - each) for each in probes.T], axis=0)
