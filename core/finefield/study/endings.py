"""Which runs were cut short, as by a crash, and which really end sooner than the others."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from finefield.digits import shown
from finefield.study import regions, truncation
from finefield.study.record import Field
from finefield.study.timing import ends_of, history, is_transient, steps_of

_AT, _FAR = 0.005, 0.05  # of an output's range: a last value that is at a stopping value, and one that is clearly not
_MOST = 0.8  # of the runs
_SHORT, _CLEAR = 1.5, 5  # a duration so many times less than its trend, and so many times further off than any other


def cut_short(runs: Sequence[Mapping[str, Field]], output: str, designs: np.ndarray) -> dict[int, str]:
    """The runs that lack a part of an output's region or of its time, and what each lacks."""
    meshes = [run[output].mesh for run in runs]
    series = any(mesh and mesh.clock for mesh in meshes)
    spaces = [mesh and mesh.space for mesh in meshes]
    across = regions.cut_short(spaces, designs) if series else {}
    clocks = [mesh and mesh.clock and mesh.clock.unmasked for mesh in meshes] if series else meshes
    early = regions.cut_short(clocks, designs)
    if series or not any(map(is_transient, meshes)):
        across = truncation.cut_short(spaces, designs) | (across if series else early)
    if not all(map(is_transient, meshes)):
        return early | across
    ends = np.array([ends_of(mesh) for mesh in meshes if mesh])
    stops = list(_stopping_values(runs, output))
    stopped = np.any([reached for _, reached, _ in stops] or np.zeros((1, len(runs))), axis=0)
    whole = stopped | (ends[:, 1] >= ends[:, 1].max() - _AT * np.ptp(ends))
    unit = meshes[0].units[-1] if meshes[0] else ""
    for what, reached, missed in stops:
        for row in np.flatnonzero(missed & ~whole).tolist() if reached.mean() >= _MOST else ():
            early[row] = f"is cut short: it stops at {shown(ends[row, 1], unit)}, before {what} as in the other runs"
    if not early and not stopped.any():
        for row, usual in _far_below_trend(designs, np.diff(ends)[:, 0]).items():
            said = shown(np.ptp(ends[row]), unit), shown(usual, unit, 2)
            early[row] = "is cut short: it lasts {}, where the other runs lead one to expect {}".format(*said)
    return {row: what for row, what in early.items() if not stopped[row]} | across


def _stopping_values(runs: Sequence[Mapping[str, Field]], output: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The values at which the solver seems to stop, such as a cut-off voltage; the runs that reach each; and those that
    clearly do not. Several runs must end there, at different times and while still moving, and none may go beyond it.
    """
    clocks = [steps_of(mesh) for run in runs if (mesh := run[output].mesh)]
    lasts = np.array([ends_of(each)[1] for each in clocks])
    for name in runs[0]:
        fields = [run.get(name) for run in runs]
        if not all(f and f.mesh and steps_of(f.mesh).same_as(own) for f, own in zip(fields, clocks, strict=True)):
            continue
        tables = [history(each)[1][-2:] for each in fields if each]
        extremes = np.array([each.ends for each in fields if each])
        for sign, limit, verb in (1, extremes.max(), "rises"), (-1, extremes.min(), "falls"):
            before, last = np.array([np.nanmax(sign * table, axis=1)[[0, -1]] for table in tables]).T
            gaps, change, size = sign * limit - last, last - before, np.ptp(extremes)
            reached = (gaps <= _AT * size) & (change > _AT * size / 50)
            if len(np.unique(lasts[reached])) > 1:
                yield f"'{name}' {verb} to {shown(limit)}", reached, gaps > np.maximum(_FAR * size, 2 * change)


def _far_below_trend(designs: np.ndarray, durations: np.ndarray) -> dict[int, float]:
    """A few runs that are far shorter than a power law or exponential which fits all the others, with what it gives."""
    if durations.min() <= 0 or durations.max() < _SHORT * durations.min():
        return {}
    columns = np.where(designs.min(axis=0) > 0, np.log(designs.clip(min=1e-300)), designs)[
        :, np.ptp(designs, axis=0) > 0
    ]
    terms = np.column_stack([np.ones(len(designs)), (columns - columns.mean(axis=0)) / np.ptp(columns, axis=0)])
    logs, kept = np.log(durations), np.ones(len(designs), dtype=bool)
    while kept.sum() > max(2 * terms.shape[1] + 2, _MOST * len(kept)):
        leverage = np.einsum("ij,ji->i", terms[kept], np.linalg.pinv(terms[kept]))
        misses = (logs - terms @ np.linalg.lstsq(terms[kept], logs[kept])[0])[kept]
        kept[np.flatnonzero(kept)[(misses / np.sqrt((1 - leverage).clip(min=1e-9))).argmin()]] = False
        trend = terms @ np.linalg.lstsq(terms[kept], logs[kept])[0]
        if ((trend - logs)[~kept] > max(np.log(_SHORT), _CLEAR * np.abs(logs - trend)[kept].max())).all():
            return {int(row): float(np.exp(trend[row])) for row in np.flatnonzero(~kept)}
    return {}
