"""What the viewer is told of one output: its model, and the ranges that its scales start from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from finefield.analysis.sweep import middle
from finefield.emulators import FEWEST_TO_JUDGE, Emulator, portable_model
from finefield.plots.series import peak_step
from finefield.study import Mesh, Study
from finefield.study.timing import is_sweep
from finefield.study.vectors import Components, along, counts, is_tensor

_SAMPLED_DESIGNS = 32


@dataclass(frozen=True, eq=False)
class SentMesh:
    """What is sent of a mesh."""

    points: np.ndarray  # of its space
    steps: np.ndarray
    columns: np.ndarray  # the places of those points' values in the field, step by step
    drawing: dict[str, Any]  # its "lattice" or its "part"


SCALAR = SentMesh(np.arange(1), np.arange(1), np.arange(1), {})


def described(emulator: Emulator, name: str, region: SentMesh, small: bool) -> dict[str, Any]:
    """With `small`, a large basis is rounded."""
    study, model, runs = emulator.study, emulator.models[name], _runs(emulator, name)
    kind, field = study.summaries.get(name, (None, None))
    factor = stdtrit(model.dof, 0.975)
    # Scales hold still, so they are set beforehand from designs all over the range.
    latent = model.latent(typical := _spread_designs(study, model.levels[0]))
    deviations = [np.sqrt(np.nanmax(model.variance(latent[[row]])[0, region.columns])) for row in range(len(latent))]
    stride = len(region.points) if len(region.steps) > 1 else 1
    return {
        "name": name,
        "unit": study.unit(name),
        "summarises": None if kind == "duration" else field,
        **portable_model(model, region.columns, typical if small else None, stride),
        "order": _order(study.mesh(name), region),
        "bytes": model.portable_bytes[1],
        "factor": factor,
        "judged": len(runs) >= FEWEST_TO_JUDGE,
        "typicalMargin": factor * np.quantile(deviations, 0.75),
        **_drawn(emulator, name, runs, region),
    }


def gathered(
    emulator: Emulator, name: str, components: Components, region: SentMesh, outputs: dict[str, dict[str, Any]]
) -> list[dict[str, Any]]:
    """A vector's or tensor's magnitude, and then its components' `outputs`, as one entry in the list of fields."""
    own, weights = [outputs[each] for each in components.values()], np.array(counts(components))
    first, mesh = own[0], emulator.study.mesh(own[0]["name"])
    assert mesh is not None
    runs = [_runs(emulator, each["name"]) for each in own]
    shared = min(map(len, runs))  # only the scales rest on these
    lengths = np.sqrt(sum(weight * each[:shared] ** 2 for weight, each in zip(weights, runs, strict=True)))
    magnitude = {key: first[key] for key in ("unit", "summarises")} | {
        "name": name,
        "components": list(components.values()),
        "counts": weights,
        "positive": True,
        "bytes": sum(each["bytes"] for each in own),
        "judged": all(each["judged"] for each in own),
        "typicalMargin": np.sqrt(weights @ np.square([each["typicalMargin"] for each in own])),
        **_drawn(emulator, name, lengths, region),
    }
    entry: dict[str, Any] = {"entry": name}
    if not is_tensor(components):
        by_axis = dict(zip(mesh.space.axes, along(components, mesh.space.axes), strict=True))
        (drawing,) = region.drawing.values()
        if any(named := [by_axis[axis["name"]] for axis in drawing["axes"]]):
            entry["arrows"] = {"magnitude": name, "along": named}
    labels = ["Magnitude", *components]
    return [each | entry | {"label": label} for each, label in zip([magnitude, *own], labels, strict=True)]


def _order(mesh: Mesh | None, region: SentMesh) -> dict[str, Any] | None:
    """Which of the mesh's points each one sent is, unless some values are left out."""
    if mesh is None or mesh.present[region.columns].sum() < mesh.count:
        return None
    return {"points": region.points, "of": len(mesh.space)}


def _runs(emulator: Emulator, name: str) -> np.ndarray:
    level = emulator.study.levels[emulator.models[name].levels[-1]]
    return level.values[name][level.placed(name)] if emulator.study.moves(name) else level.values[name]


def _drawn(emulator: Emulator, name: str, runs: np.ndarray, region: SentMesh) -> dict[str, Any]:
    usual = 0.5 if "part" in region.drawing else 0.75  # a part's peak is a small spot, and would leave the rest dark
    low, high = runs.min(axis=0)[region.columns], runs.max(axis=0)[region.columns]
    return {
        "count": len(region.points),
        "time": _time(emulator, name, region.steps),
        "range": [np.nanmin(low), np.nanmax(high)],
        "typical": [np.quantile(np.nanmin(runs, axis=1), 1 - usual), np.quantile(np.nanmax(runs, axis=1), usual)],
        "change": np.nanmax(high - low) / 4,
        **region.drawing,
    }


def _time(emulator: Emulator, name: str, steps: np.ndarray) -> dict[str, Any] | None:
    """Of an output or a vector."""
    first = next(iter(emulator.study.vectors.get(name, {"": name}).values()))
    mesh, model = emulator.study.mesh(first), emulator.times.get(first)
    if mesh is None or mesh.times is None:
        return None
    usual = emulator.predict(middle(emulator.study)[None])[name]
    times = mesh.times if model is None else model.mean(model.held_out.truth)
    return {
        "name": mesh.axes[-1],
        "unit": mesh.units[-1],
        "nodes": mesh.times[steps].astype(float),
        "numbers": steps + 1,
        "sweep": is_sweep(mesh),
        "bounds": [times.min(), times.max()],
        "peak": np.abs(steps - peak_step(mesh, getattr(usual, "magnitude", usual).mean)).argmin(),
        "model": model and model.portable(steps),
    }


def _spread_designs(study: Study, level: int) -> np.ndarray:
    """Designs between pairs of runs, in the unit cube: at a run itself there is next to no variance."""
    runs, rng = study.to_unit(study.levels[level].inputs), np.random.default_rng(0)
    first, second = runs[rng.integers(len(runs), size=(2, _SAMPLED_DESIGNS))]
    moving = [not study.inputs[owner].range.discrete for owner in study.space.owners]
    return first + rng.random((_SAMPLED_DESIGNS, 1)) * (second - first) * moving
