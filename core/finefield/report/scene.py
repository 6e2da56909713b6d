"""All that the viewer needs to predict and draw an emulator's outputs by itself."""

from typing import Any

import numpy as np
from plotly.colors import get_colorscale, sample_colorscale
from scipy.special import stdtrit

from finefield.emulators import FEWEST_TO_JUDGE, Emulator, OutputModel
from finefield.errors import FinefieldError
from finefield.plots import theme
from finefield.plots.pixels import drawing
from finefield.report.nodes import Nodes, nodes
from finefield.report.parts import CELL_BYTES, is_part, part
from finefield.report.shapes import Shape, displacements, portable_shape, shape_of
from finefield.study import Mesh, Study, failures
from finefield.study.domain import Domain

# Together these stay under the 200 MB that Streamlit lets one message be.
FIELD_BYTES = 100_000_000
MODEL_BYTES = 80_000_000
_NODE_BYTES = 40  # a point's coordinates and place in the lattice
_SAMPLED_DESIGNS = 32


def scene(emulator: Emulator) -> dict[str, Any]:
    """The argument of `Viewer`, ready for `pack`. A model too large for a browser raises FinefieldError."""
    study, models, shapes = emulator.study, shown(emulator), dict.fromkeys(emulator.shapes.values())
    if (size := sum(model.portable_bytes[0] for model in [*models.values(), *shapes])) > MODEL_BYTES:
        raise FinefieldError(
            f"This emulator takes {size / 1e6:,.0f} MB, and a browser is given {MODEL_BYTES / 1e6:.0f} MB at most. "
            "For live sliders, train on fewer runs or fewer outputs."
        )
    regions = _regions(emulator, drawn_fields(emulator))
    drawn = {name: (region.points, region.description) for names, region in regions.items() for name in names}
    return {
        "inputs": _inputs(study),
        "rules": [
            {"text": rule.text, "sign": rule.sign, "room": rule.room, "tolerance": rule.tolerance(rounded=True)}
            for rule in study.space.rules
        ],
        "coverage": study.coverage,
        "failures": {"patterns": study.failures.patterns, "far": failures.FAR},
        "colours": colours(),
        "outputs": [_output(emulator, name, *drawn.get(name, (np.arange(1), {}))) for name in models],
        "undrawn": [{"name": name, "reason": reason} for name, reason in undrawn(emulator).items()],
    }


def _inputs(study: Study) -> list[dict[str, Any]]:
    followers, (origins, spans), found = Domain.whole(study.space).followers, study.space.frame, []
    for column, (each, low, high) in enumerate(zip(study.inputs, *study.run_range, strict=True)):
        own, places = each.range, np.equal(study.space.owners, column)
        menu = [{"value": value, "label": label} for value, label in each.labels.items()]
        found.append(
            {"name": each.name, "unit": each.unit, "low": own.low, "high": own.high, "fixed": each.fixed}
            | {"log": each.log, "whole": own.whole, "values": own.values, "follows": followers.get(column)}
            | ({"menu": menu, "slots": each.slots} if each.is_choice else {})
            | {"origins": origins[places].tolist(), "spans": spans[places].tolist(), "runLow": low, "runHigh": high}
        )
    return found


def shown(emulator: Emulator) -> dict[str, OutputModel]:
    """The scalars, the fields whose points stay put or are predicted, and the numbers that stand for the others."""
    study, shapes = emulator.study, emulator.shapes
    needless = {name for name, (_, field) in study.summaries.items() if field in shapes}
    models = {name: model for name, model in emulator.models.items() if name not in needless}
    return {name: model for name, model in models.items() if name in shapes or not study.moves(name)}


def drawn_fields(emulator: Emulator) -> list[str]:
    return [name for name in shown(emulator) if emulator.study.mesh(name) is not None]


def undrawn(emulator: Emulator) -> dict[str, str]:
    """Why each field whose shape is not predicted has no picture."""
    return {
        name: f"The region of {name} changes with the design, and the runs could not be matched point for point, so "
        "there is no picture. The Data page says why. Its max, min, mean, integral and volume are learned from each "
        "run's own mesh."
        for name in emulator.study.outputs
        if emulator.study.moves(name) and name not in emulator.shapes
    }


def _regions(emulator: Emulator, fields: list[str]) -> dict[tuple[str, ...], Nodes]:
    """Fields on one mesh share its points. `FIELD_BYTES` is shared out: what small meshes leave goes to large ones."""
    groups: dict[tuple[str, bytes], tuple[Mesh, list[str]]] = {}
    for name in fields:
        mesh, model = emulator.study.mesh(name), emulator.shapes.get(name)
        assert mesh is not None
        key = mesh.digest, b"" if model is None else model.mean(model.held_out.predicted[[0]]).tobytes()
        groups.setdefault(key, (mesh, []))[1].append(name)
    sized = []
    for mesh, names in groups.values():
        shape = shape_of(emulator, names[0], mesh)
        each = _NODE_BYTES + sum(emulator.models[name].portable_bytes[1] for name in names)
        each += (8 + 4 * shape.rank) * len(shape.axes) + CELL_BYTES * (len(shape.axes) == 3)
        sized.append((each, mesh, shape, names))
    found, left = {}, FIELD_BYTES
    for done, (each, mesh, shape, names) in enumerate(sorted(sized, key=lambda item: item[0] * len(item[1]))):
        found[tuple(names)] = region = _region(
            emulator, mesh, shape, names, max(left // (len(sized) - done) // each, 100)
        )
        left -= each * len(region.points)
    return found


def _region(emulator: Emulator, mesh: Mesh, shape: Shape, names: list[str], most: int) -> Nodes:
    moves, axes = bool(shape.rank), shape.axes
    # A fixed plane that is too large is still a map.
    if len(axes) == 1 or not (moves or is_part(mesh)) or (not moves and len(mesh) > most and drawing(mesh) == "plane"):
        kind, drawn, more = "lattice", nodes(mesh, most), dict[str, Any]()
    else:
        kind, drawn, more = (
            "part",
            part(mesh, most, axes),
            {"displacements": displacements(emulator, mesh, axes, names)},
        )
    more |= {"bounds": shape.bounds.T[list(axes)], "shape": portable_shape(emulator, names[0], shape, drawn.points)}
    return Nodes(drawn.points, {kind: drawn.description | more})


def _output(emulator: Emulator, name: str, points: np.ndarray, region: dict[str, Any]) -> dict[str, Any]:
    study, model = emulator.study, emulator.models[name]
    factor = stdtrit(model.dof, 0.975)
    # Scales hold still, so they are set beforehand from designs all over the range.
    latent = model.latent(_spread_designs(study, model.levels[0]))
    doubts = [np.sqrt(np.nanmax(model.variance(latent[[row]])[0, points])) for row in range(len(latent))]
    level = study.levels[model.levels[-1]]
    runs = level.values[name][level.placed(name)] if name in emulator.shapes else level.values[name]
    usual = 0.5 if "part" in region else 0.75  # a part's peak is a small spot, and would leave the rest dark
    low, high = runs.min(axis=0)[points], runs.max(axis=0)[points]
    return {
        "name": name,
        "unit": study.unit(name),
        "summarises": study.summaries[name][1] if name in study.summaries else None,
        **model.portable(points),
        "factor": factor,
        "judged": len(runs) >= FEWEST_TO_JUDGE,
        "range": [np.nanmin(low), np.nanmax(high)],
        "typical": [np.quantile(np.nanmin(runs, axis=1), 1 - usual), np.quantile(np.nanmax(runs, axis=1), usual)],
        "change": np.nanmax(high - low) / 4,
        "doubt": factor * np.quantile(doubts, 0.75),
        "gaps": _gaps(study, name) if name in emulator.shapes else None,
        **region,
    }


def _gaps(study: Study, name: str) -> dict[str, Any] | None:
    """Where a field is withheld, as `isWithheld` takes it."""
    if not (found := study.unmorphed(name)):
        return None
    runs = found.failures
    u = runs.space.to_unit(runs.designs)
    about = {
        "limit": found.limit,
        "beside": found.other_topology,
        "unmorphed": u[runs.failed],
        "morphed": u[~runs.failed],
    }
    return {"patterns": runs.patterns, "far": failures.FAR, **about}


def _spread_designs(study: Study, level: int) -> np.ndarray:
    """Designs between pairs of runs, in the unit cube: at a run itself there is next to no doubt."""
    runs, rng = study.to_unit(study.levels[level].inputs), np.random.default_rng(0)
    first, second = runs[rng.integers(len(runs), size=(2, _SAMPLED_DESIGNS))]
    moving = [not study.inputs[owner].range.discrete for owner in study.space.owners]
    return first + rng.random((_SAMPLED_DESIGNS, 1)) * (second - first) * moving


def colours() -> dict[str, np.ndarray]:
    scales = {"prediction": theme.SEQUENTIAL, "margin": theme.SPREAD, "difference": theme.DIVERGING}
    return {panel: _shades(scale) for panel, scale in scales.items()}


def _shades(scale: str) -> np.ndarray:
    """256 colours as red, green, blue and opacity, end to end."""
    colours = sample_colorscale(get_colorscale(scale), np.linspace(0, 1, 256).tolist(), colortype="tuple")
    return np.rint(255 * np.column_stack([colours, np.ones(256)])).astype(np.int32).ravel()
