"""All that the viewer needs to predict and draw an emulator's outputs by itself."""

from typing import Any

import numpy as np
from plotly.colors import get_colorscale, sample_colorscale

from finefield.emulators import Emulator, Model
from finefield.errors import FinefieldError
from finefield.plots import theme
from finefield.plots.pixels import drawing
from finefield.report.designs import design_graph
from finefield.report.nodes import nodes
from finefield.report.parts import CELL_BYTES, is_part, part
from finefield.report.shapes import ShapeExtent, displacements, portable_shape, shape_of
from finefield.report.values import SCALAR, SentMesh, described, gathered
from finefield.study import Mesh, Study
from finefield.study.domain import Domain
from finefield.study.ranking import ranked_outputs
from finefield.study.vectors import Components

# Together these stay under the 200 MB that Streamlit lets one message be.
FIELD_BYTES = 100_000_000
MODEL_BYTES = 80_000_000
_NODE_BYTES = 40  # a point's coordinates and place in the lattice
_WORKING_BYTES = 400  # that a front's graph takes in the browser, for each value
_FEWEST_STEPS = 12  # that a series keeps, before it loses points


def scene(emulator: Emulator, small: bool = False) -> dict[str, Any]:
    """The argument of `Viewer`, ready for `pack`. A model too large for a browser raises FinefieldError.

    With `small`, large bases are rounded, as for a report.
    """
    study, models, shapes = emulator.study, shown(emulator), dict.fromkeys(emulator.shapes.values())
    if (size := sum(model.portable_bytes[0] for model in [*models.values(), *shapes])) > MODEL_BYTES:
        raise FinefieldError(
            f"This emulator takes {size / 1e6:,.0f} MB, and a browser is given {MODEL_BYTES / 1e6:.0f} MB at most. "
            "For live sliders, train on fewer runs or fewer outputs, or with a simpler method, such as feature-sc."
        )
    regions = _regions(emulator)
    outputs = {name: described(emulator, name, regions.get(name, SCALAR), small) for name in models}
    listed = {name: [outputs[name]] for name in ranked_outputs(study, outputs)}
    for name, components in drawn_vectors(emulator).items():
        first, *others = components.values()
        listed[first] = gathered(emulator, name, components, regions[first], outputs)
        listed |= {other: [] for other in others}
    return {
        "inputs": _inputs(study),
        "designs": design_graph(emulator),
        "colours": colours(),
        "outputs": [each for entry in listed.values() for each in entry],
        "undrawn": [{"name": name, "reason": reason} for name, reason in undrawn(emulator).items()],
    }


def _inputs(study: Study) -> list[dict[str, Any]]:
    followers, found = Domain.whole(study.space).followers, []
    for column, (each, low, high) in enumerate(zip(study.inputs, *study.run_range, strict=True)):
        own = each.range
        menu = [{"value": value, "label": label} for value, label in each.labels.items()]
        found.append(
            {"name": each.name, "unit": each.unit, "low": own.low, "high": own.high, "fixed": each.fixed}
            | {"log": each.log, "whole": own.whole, "values": own.values, "follows": followers.get(column)}
            | ({"menu": menu} if each.is_choice else {})
            | {"runLow": low, "runHigh": high}
        )
    return found


def shown(emulator: Emulator) -> dict[str, Model]:
    """The scalars, the fields whose points stay put or are predicted, and the numbers that stand for the others."""
    summaries = emulator.study.summaries.items()
    needless = {name for name, (_, field) in summaries if _placed(emulator, field)} - _durations(emulator)
    return {name: model for name, model in emulator.models.items() if name not in needless and _placed(emulator, name)}


def _durations(emulator: Emulator) -> set[str]:
    """Outputs that end together need only one of theirs shown."""
    found: dict[bytes, str] = {}
    for name, (kind, _) in emulator.study.summaries.items():
        if kind == "duration" and (model := emulator.models.get(name)):
            found.setdefault(model.mean(model.held_out.truth).tobytes(), name)
    return set(found.values())


def _placed(emulator: Emulator, name: str) -> bool:
    """Whether it is known where and when an output's values lie."""
    study = emulator.study
    return not study.moves(name) or name in emulator.shapes or (name in emulator.times and not study.reshapes(name))


def drawn_fields(emulator: Emulator) -> list[str]:
    return [name for name in shown(emulator) if emulator.study.mesh(name) is not None]


def drawn_vectors(emulator: Emulator) -> dict[str, Components]:
    """The vectors and tensors whose components are all drawn, on the same points."""
    groups = _groups(emulator)
    vectors = emulator.study.vectors.items()
    return {name: own for name, own in vectors if any(set(own.values()) <= set(names) for _, names in groups)}


def undrawn(emulator: Emulator) -> dict[str, str]:
    """Why each field whose shape is not predicted has no picture."""
    return {
        name: f"The region of {name} changes with the design, and the runs could not be matched point for point, so "
        "there is no picture. The Data page says why. Its max, min, mean, integral and volume are learned from each "
        "run's own mesh."
        for name in emulator.study.outputs
        if not _placed(emulator, name)
    }


def _groups(emulator: Emulator) -> list[tuple[Mesh, list[str]]]:
    """The fields that are on one mesh, and move together."""
    groups: dict[tuple[str, bytes], tuple[Mesh, list[str]]] = {}
    for name in drawn_fields(emulator):
        mesh, model = emulator.study.mesh(name), emulator.shapes.get(name)
        assert mesh is not None
        key = mesh.digest, b"" if model is None else model.mean(model.held_out.predicted[[0]]).tobytes()
        groups.setdefault(key, (mesh, []))[1].append(name)
    return list(groups.values())


def _regions(emulator: Emulator) -> dict[str, SentMesh]:
    """Fields on one mesh share its points. `FIELD_BYTES` is shared out: what small meshes leave goes to large ones."""
    sized = []
    for mesh, names in _groups(emulator):
        shape = shape_of(emulator, names[0], mesh.space)
        place = _NODE_BYTES + (8 + 4 * shape.rank) * len(shape.axes) + CELL_BYTES * (len(shape.axes) == 3)
        models = [emulator.models[name] for name in names]
        value = sum(model.portable_bytes[1] + _WORKING_BYTES * model.slow for model in models)
        sized.append((place * len(mesh.space) + value * len(mesh), place, value, mesh, shape, names))
    found, left = dict[str, SentMesh](), FIELD_BYTES
    for done, (_, place, value, mesh, shape, names) in enumerate(sorted(sized, key=lambda item: item[0])):
        share, space = left // (len(sized) - done), mesh.space
        steps = _steps(len(mesh) // len(space), (share // len(space) - place) // value)
        each = place + value * len(steps)
        points, picture = _region(emulator, space, shape, names, max(share // each, 100))
        columns = (steps[:, None] * len(space) + points).ravel()
        found |= dict.fromkeys(names, SentMesh(points, steps, columns, picture))
        left -= each * len(points)
    return found


def _steps(count: int, room: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, max(room, _FEWEST_STEPS))).round().astype(int)


def _region(
    emulator: Emulator, mesh: Mesh, shape: ShapeExtent, names: list[str], most: int
) -> tuple[np.ndarray, dict[str, Any]]:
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
    return drawn.points, {kind: drawn.description | more}


def colours() -> dict[str, np.ndarray]:
    scales = {"prediction": theme.SEQUENTIAL, "margin": theme.SPREAD, "difference": theme.DIVERGING}
    return {panel: _shades(scale) for panel, scale in scales.items()}


def _shades(scale: str) -> np.ndarray:
    """256 colours as red, green, blue and opacity, end to end."""
    colours = sample_colorscale(get_colorscale(scale), np.linspace(0, 1, 256).tolist(), colortype="tuple")
    return np.rint(255 * np.column_stack([colours, np.ones(256)])).astype(np.int32).ravel()
