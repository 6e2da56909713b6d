"""The models of a field's warps and aligned fields that may replace its plain one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from finefield.emulators.fronts.coarse import CoarseBasis
from finefield.emulators.fronts.frame import Frame
from finefield.emulators.fronts.model import WarpedModel
from finefield.emulators.model import OutputModel
from finefield.emulators.samples import Samples
from finefield.emulators.shapes import Given
from finefield.numerics import registration
from finefield.numerics.basis import spread_points
from finefield.study import Mesh, Study

Trainer = Callable[[Given, Literal["warp", "aligned", "rest", "plain"]], OutputModel]

AT_ONCE = 1_000_000  # values of fields
_PROBES = 256  # points at which a quicker inversion of the warps is checked
_NEAR = 0.02  # of a cell, by which it may differ
_MODES = 24  # of each stage's error in the warp


@dataclass(frozen=True, eq=False)
class Candidate:
    model: WarpedModel
    lost: np.ndarray  # (fine runs, points): what the model's `rest` was trained on

    def averaged(self, given: Given, train: Trainer) -> WarpedModel:
        """The mean of the model and a plain one. Where the two are about as good, their errors partly cancel."""
        model = self.model
        fields = {k: (np.log(values) if model.logarithmic else values, mesh) for k, (values, mesh) in given.items()}
        values, mesh = fields[model.levels[-1]]
        rest = train(fields | {model.levels[-1]: (values + self.lost, mesh)}, "plain")
        frame = replace(model.frame, warp=replace(model.frame.warp, origin=model.frame.warp.origin / 2))
        return replace(model, aligned=_halved(model.aligned), rest=_halved(rest), frame=frame)


def _halved(model: OutputModel) -> OutputModel:
    blur = None if model.blur is None else model.blur / 4
    return replace(model, offset=model.offset / 2, vectors=model.vectors / 2, blur=blur)


def lined_up(
    study: Study, given: Given, plain: OutputModel, logarithmic: bool, waves: bool, train: Trainer, free: bool
) -> Candidate | None:
    """None if no warp is found. `waves` and `free` are as for `register`."""
    levels = [level for level in Samples.of(study, "", given).levels if len(level)]
    scans = []
    for level in levels:
        values, mesh = level.values[""], level.meshes[""]
        assert mesh is not None, "it is a field"
        values = np.log(values) if logarithmic else values
        scans.append(registration.Scan(study.to_unit(level.inputs), values, mesh.points, mesh.interpolation))
    if (found := registration.register(scans, waves, free)) is None:
        return None
    # From here on, runs and points are in the study's order again.
    rows, meshes = [np.argsort(level.runs) for level in levels], [mesh for _, mesh in given.values() if mesh]
    probes, near = (
        meshes[-1].points[spread_points(meshes[-1].present, _PROBES)],
        [_NEAR * (a[1] - a[0]) for a in found.axes[-1]],
    )
    family = found.warp.economical(np.vstack(found.coefficients), probes, near)
    frames = [Frame.of(family, axes, mesh) for axes, mesh in zip(found.axes, meshes, strict=True)]
    warps = [each[own] for each, own in zip(found.coefficients, rows, strict=True)]
    fields = [frame.flat(each[own]) for frame, each, own in zip(frames, found.aligned, rows, strict=True)]
    warp = train({k: (each, Mesh.numbered(each.shape[1])) for k, each in zip(given, warps, strict=True)}, "warp")
    aligned = train({k: (each, frame.mesh) for k, each, frame in zip(given, fields, frames, strict=True)}, "aligned")
    if found.unseen.any():
        aligned = aligned.blurred(frames[-1].flat(found.unseen[None])[0] ** 2)
    values = given[plain.levels[-1]][0]
    back = np.vstack([frames[-1].read(w[None], field[None]) for w, field in zip(warps[-1], fields[-1], strict=True)])
    lost = (np.log(values) if logarithmic else values) - back
    rest = train({plain.levels[-1]: (lost, meshes[-1])}, "rest")
    members = (warp, warps[0]), (aligned, fields[0])
    coarse = CoarseBasis.of(frames[0], meshes[0].present, *members) if len(given) > 1 else None
    counts, misplacement = tuple(mesh.count for mesh in meshes), _misplacement(warp, frames[-1])
    positive = plain.floor == 0 and not logarithmic
    model = WarpedModel(
        warp, aligned, rest, frames[-1], misplacement, counts, coarse, logarithmic, positive, plain.noise
    )
    return Candidate(model, lost)


def _misplacement(warp: OutputModel, frame: Frame) -> np.ndarray:
    """(axes, stages, nodes): how far each stage's errors in the warp move the grid's nodes, squared."""
    nodes = np.zeros((len(frame.nodes), frame.points.shape[1]))
    nodes[:, frame.warp.columns] = frame.nodes
    frame, size = replace(frame, points=nodes), 1e-3 * np.abs(warp.holdout["truth"]).max() or 1.0
    still, stages = np.array(frame.places(np.zeros((1, warp.width)))), []
    for shape in warp.shapes:
        modes = shape[:_MODES] @ warp.vectors
        batches = np.array_split(size * modes, min(1 + len(modes) * still.size // AT_ONCE, len(modes)))
        squares = sum(((np.array(frame.places(each)) - still) ** 2).sum(axis=1, keepdims=True) for each in batches)
        stages.append(squares / size**2 * np.sum(shape**2) / (np.sum(shape[:_MODES] ** 2) or 1))
    return np.concatenate(stages, axis=1)
