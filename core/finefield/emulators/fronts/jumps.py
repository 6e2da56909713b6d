"""The doubt about a front that a run's own steps jump across, once the run is read at the reference's steps.

Read between two steps, it shows as two half fronts. All runs have them, so held-out errors cannot reveal it.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from finefield.emulators.fronts.model import WarpedModel
from finefield.study import Study
from finefield.study.steps import sudden_changes
from finefield.study.timing import Timed, history

_MOST_RUNS = 12
_SAME_STEP = 1e-3  # of the shortest interval between two


def with_jumps(model: WarpedModel, study: Study, output: str) -> WarpedModel:
    """`model`, with that variance in the reference. It is unchanged unless its runs are series with their own steps."""
    level, frame = study.levels[model.levels[-1]], model.frame
    alignment, mesh = level.alignment(output), level.meshes[output]
    if not isinstance(alignment, Timed) or mesh is None or mesh.times is None or len(mesh.times) < 2:
        return model
    rows = np.lexsort(level.inputs.T)[:: -(-len(level) // _MOST_RUNS)]
    warps = model.warp.mean(model.warp.latent(study.to_unit(level.inputs[rows]), variance=False))
    found, fewest = [], len(mesh.times)
    for row, warp in zip(rows, warps[:, None], strict=True):
        times, table = history(field := level.field(output, row))
        wanted, near = alignment.times(field), _SAME_STEP * np.diff(times).min(initial=np.ptp(times))
        if field.mesh is None or len(times) < 2 or (len(times) == len(wanted) and np.abs(times - wanted).max() <= near):
            continue
        own = between_steps(times, np.log(table) if model.logarithmic else table, wanted)
        if (read := alignment.across.read(field.mesh.space, own.T)) is None:
            continue
        places = np.tile(mesh.points[0], (model.aligned.width, 1))
        places[:, frame.warp.columns] = frame.warp.to_mesh(warp, frame.axes).reshape(len(frame.axes), -1).T
        found.append(mesh.interpolation(places) @ np.nan_to_num(read.T.ravel()) / frame.warp.gain(warp)[0] ** 2)
        fewest = min(fewest, len(times))
    if not found:
        return model
    variance = (np.sum(found, axis=0) / len(rows)).reshape([len(axis) for axis in frame.axes])
    # A narrow pulse leaves no trace between its two places, which may be as far apart as if it crossed the region.
    reach = [*(1 + 2 * (len(axis) // fewest // 2 + 1) for axis in frame.axes[:-1]), 1]
    return replace(model, jumps=frame.flat(ndimage.grey_closing(variance.clip(min=0), reach)[None]))


def between_steps(times: np.ndarray, table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(wanted, points): the variance of histories (times, points) that are read at the `wanted` times."""
    place = np.interp(wanted, times, np.arange(len(times)))
    before = place.astype(int).clip(max=len(times) - 2)
    return ((place - before) * (1 + before - place))[:, None] * sudden_changes(times, table)[before] ** 2
