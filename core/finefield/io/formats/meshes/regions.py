"""From the blocks of each step to fields on regions: parts are joined, boundaries kept apart, and times stacked."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from finefield.io.formats.contents import Column, PointData
from finefield.io.formats.headings import distinct, name_and_unit
from finefield.io.formats.labels import solutions
from finefield.io.formats.lines import AGAIN
from finefield.io.formats.meshes.cells import Cells
from finefield.io.formats.meshes.plan import Block, TimeStep
from finefield.io.formats.points import NO_RESULTS, coordinates_of
from finefield.io.formats.source import Source
from finefield.study.arrays import listing

_MOST_SUPPORTED = 500_000  # cells. Splitting more would slow the import of every study, and few would morph so many
_HELPER = re.compile(
    r"vtk\w+|gmsh:.+|(?:cell|patch|point|proc)ID|(?:cell|point)_tags|HigherOrderDegrees_.|RationalWeights"
    r"|object_id|PROC_ID|ObjectId|ids|(?:Global|Pedigree)(?:Node|Element|Point|Cell)Ids?|(?:Node|Element) Ids"
)
_TAGS = re.compile(
    r"(?i)(?:part|region|zone|material|mat|body|(?:sub)?domain)s?[ _]?(?:ids?|tags?|index|number)?"
    r"|gmsh:physical|cell_tags"
)
_MOST_TAGS = 200
_APART = "To use those on the mesh's shells, beams or faces, export them as a part of their own."


@dataclass(frozen=True)
class _Region:
    """The blocks on which a field lies at one step. Equal meshes are one object, so they compare quickly."""

    location: Literal["nodes", "cells", ""]
    parts: tuple[tuple[str, Cells], ...] = ()
    boundary: str = ""  # its name, if it has fewer dimensions than the rest of the file


@dataclass
class _Series:
    """One field on one region."""

    unit: str
    optional: bool
    steps: list[int] = field(default_factory=list)
    values: list[np.ndarray] = field(default_factory=list)


def point_data(source: Source, steps: Iterable[TimeStep]) -> tuple[list[PointData], list[str]]:
    """The fields of all steps, and notes. Fields share a PointData when they share their region and their times."""
    found: dict[tuple[_Region, str], _Series] = {}
    times: list[float | None] = []
    notes: dict[str, None] = {}
    helpers: dict[str, None] = {}
    tagged: dict[Cells, np.ndarray] = {}
    size, step = 0, TimeStep(None, ())
    for index, step in enumerate(steps):
        times.append(step.time)
        notes |= dict.fromkeys(step.notes)
        source.check_points(sum(len(block.cells.points) for block in _bodies(step.blocks)))
        _tag(_bodies(step.blocks), tagged)
        for block in step.blocks:
            if block.cells.lesser and not all(map(_HELPER.fullmatch, block.at_cells)):
                notes[f"Cell values are read only on cells of {block.cells.dimension} dimensions. {_APART}"] = None
        for region, name, own, values in _fields(source, step):
            if _HELPER.fullmatch(own):
                helpers[own] = None
                continue
            optional = bool(region.boundary) or own in step.optional
            series = found.setdefault((region, name), _Series(step.units.get(own, ""), optional))
            series.steps.append(index)
            series.values.append(values)
            source.check_unpacked(size := size + values.nbytes)
    if helpers:
        notes[f"Left out, as they are not results: {', '.join(helpers)}."] = None
    if not found:
        if not (bodies := _bodies(step.blocks)):
            raise source.error(f"it holds no points. {AGAIN}")
        bare = _Region("nodes", tuple((block.name, block.cells) for block in bodies))
        return [_empty(source, bare, "")], [*notes, NO_RESULTS]
    if boundaries := list(dict.fromkeys(region.boundary for region, _ in found if region.boundary)):
        notes[f"The values on {listing(boundaries)} are ignored unless you mark them as fields."] = None
    together: dict[tuple[_Region, tuple[int, ...]], dict[str, _Series]] = defaultdict(dict)
    for (region, name), series in found.items():
        together[region, tuple(series.steps)][name] = series
    gathered, firsts = [], dict[str, str]()
    for (region, indices), fields in together.items():
        data, more = _stacked(source, _empty(source, region, step.units.get("length", "")), fields)
        notes |= dict.fromkeys(more)
        if firsts.setdefault(data.name, first := data.fields[0].name) != first:
            data = replace(data, name=f"{data.name} of {first}")
        own_times = [times[index] for index in indices]
        if None not in own_times and not data.parameters:
            data = replace(data, parameters=(Column("time", np.array(own_times), step.units.get("time", ""), "time"),))
        gathered.append(data)
    return gathered, list(notes)


def _tag(blocks: Sequence[Block], earlier: dict[Cells, np.ndarray]) -> None:
    """Give the cells the parts that go by numbers in an array such as `material`, unless it changes with time."""
    names = [n for block in blocks[:1] for n in block.at_cells if _TAGS.fullmatch(n)]
    for name in (name for name in names if all(name in block.at_cells for block in blocks)):
        numbers = np.unique(np.concatenate([block.at_cells[name] for block in blocks]))
        if 1 < len(numbers) <= _MOST_TAGS and (numbers % 1 == 0).all():
            changed = False
            for cells, tags in ((block.cells, block.at_cells[name]) for block in blocks):
                if cells not in earlier and not cells.groups:
                    earlier[cells], cells.groups = tags, {f"{each:.0f}": tags == each for each in np.unique(tags)}
                elif not np.array_equal(earlier.get(cells, tags), tags):
                    changed = True
            for cells in earlier if changed else ():
                cells.groups = {}
            return


def _bodies(blocks: Sequence[Block]) -> list[Block]:
    """The blocks of the highest dimension in which there are results. The others are their boundaries."""
    solved = [block for block in blocks if not all(map(_HELPER.fullmatch, (*block.at_nodes, *block.at_cells)))]
    top = max((block.cells.dimension for block in solved or blocks), default=0)
    return [block for block in solved or blocks if block.cells.dimension == top and len(block.cells.points)]


def _fields(source: Source, step: TimeStep) -> Iterator[tuple[_Region, str, str, np.ndarray]]:
    """Each field's region, its name, the file's name for it, and its values."""
    bodies = _bodies(step.blocks)
    sets: dict[str, list[Block]] = {"": list(bodies)}
    taken = {name for block in bodies for name in (*block.at_nodes, *block.at_cells)}
    others = [block for block in step.blocks if bodies and block.cells.dimension < bodies[0].cells.dimension]
    for index, block in enumerate(others, start=1):
        rival = not taken.isdisjoint((*block.at_nodes, *block.at_cells))
        sets.setdefault(block.name.rpartition("/")[2] or f"boundary {index}" * rival, []).append(block)
    for boundary, blocks in sets.items():
        having: dict[tuple[Literal["nodes", "cells"], str], list[Block]] = defaultdict(list)
        for block in blocks:
            for own in block.at_nodes:
                having["nodes", own].append(block)
            for own in block.at_cells if len(block.cells.numbers) else ():
                having["cells", own].append(block)
        for (location, own), parts in having.items():
            if len({block.cells for block in parts}) < len(parts) and not boundary:
                raise source.error(f"it gives {own!r} twice on one mesh at one time. Keep one of the two.")
            name = f"{own} at nodes" if location == "nodes" and ("cells", own) in having else own
            values = np.concatenate([(each.at_nodes if location == "nodes" else each.at_cells)[own] for each in parts])
            region = _Region(location, tuple((block.name, block.cells) for block in parts), boundary)
            yield region, f"{name} on {boundary}" if boundary else name, own, values
    for name, number in step.numbers.items():
        yield _Region(""), f"global {name}" if name in taken else name, name, np.array([number])


def _empty(source: Source, region: _Region, unit: str) -> PointData:
    """The region, with no fields yet."""
    if not region.parts:
        return PointData((), (), name="numbers")
    meshes, on_cells = [cells for _, cells in region.parts], region.location == "cells"
    places = [cells.measures[0] if on_cells else cells.points for cells in meshes]
    starts = np.cumsum([0, *map(len, places)])
    axes = [Column(axis, values, unit) for axis, values in zip("xyz", np.concatenate(places).T, strict=False)]
    weights = np.concatenate([cells.measures[1] for cells in meshes]) if on_cells and meshes[0].dimension else None
    pieces = []
    if not on_cells and not (len(meshes) == 1 and meshes[0].regular):
        pieces = [
            cells.simplices + start for cells, start in zip(meshes, starts, strict=False) if cells.simplices is not None
        ]
    return PointData(
        coordinates_of(source, axes),
        (),
        cells=np.concatenate(pieces) if pieces else None,
        weights=weights,
        name=f"{region.boundary} {'cells' if on_cells else 'points'}".strip(),
        location=region.location,
        parts=_parts(region, starts),
        support=_support(source, region, unit, np.concatenate(places)) if weights is not None else None,
    )


def _parts(region: _Region, starts: np.ndarray) -> dict[str, np.ndarray]:
    """The named blocks, and what each block names within it. Values on cells have no boundaries among them."""
    blocks, within = defaultdict[str, list[np.ndarray]](list), defaultdict[str, list[np.ndarray]](list)
    for (block, cells), start, end in zip(region.parts, starts, starts[1:], strict=False):
        blocks[block].append(np.arange(start, end))
        if region.location == "cells":
            own = {name: np.flatnonzero(held) for name, held in cells.groups.items()}
        elif cells.groups and cells.simplices is not None:
            own = {name: cells.simplices[held[cells.owners]] for name, held in cells.groups.items()} | {
                **cells.boundaries
            }
        else:
            own = dict(cells.boundaries)
        for name, rows in own.items():
            within[name].append(rows + start)
    named = within | {name: each for name, each in blocks.items() if name and len(blocks) > 1}
    return {name: np.concatenate(each) for name, each in named.items()}


def _support(source: Source, region: _Region, unit: str, centres: np.ndarray) -> PointData | None:
    """The cells that hold the values, in case the shape changes. A slab one cell thick gives one of its sides."""
    if not 1 < len(centres) <= _MOST_SUPPORTED or any(cells.regular for _, cells in region.parts):
        return None
    nodes = _empty(source, replace(region, location="nodes"), unit)
    points, cells, parts = nodes.points, nodes.cells, nodes.parts
    starts = np.cumsum([0, *(len(each.numbers) for _, each in region.parts)])
    owners = np.concatenate([each.owners + start for (_, each), start in zip(region.parts, starts, strict=False)])
    for axis in np.flatnonzero((np.ptp(centres, axis=0) == 0) & (np.ptp(points, axis=0) > 0)):
        if cells is None or cells.shape[1] < 3:
            return None
        behind = (points[:, axis] <= centres[0, axis] + 1e-4 * np.ptp(points[:, axis]))[cells]
        rows = behind.sum(axis=1) == cells.shape[1] - 1
        cells, owners = cells[rows][behind[rows]].reshape(-1, cells.shape[1] - 1), owners[rows]
        parts = {name: np.unique(own) for name, own in parts.items()}
        points[:, axis] = centres[0, axis]
    if cells is None or not len(cells):
        return None
    axes = (replace(column, values=own) for column, own in zip(nodes.coordinates, points.T, strict=True))
    return replace(nodes, coordinates=tuple(axes), cells=cells, parts=parts, owners=owners)


def _stacked(source: Source, data: PointData, fields: dict[str, _Series]) -> tuple[PointData, list[str]]:
    if any("_@_" in name for name in fields):
        if any(len(series.values) > 1 for series in fields.values()):
            raise source.error("its arrays are labelled with parameters, and it has times too. Give its files singly.")
        own, notes = solutions(
            data.coordinates, list(map(_label, fields)), [each.values[0] for each in fields.values()]
        )
        return replace(data, fields=own.fields, parameters=own.parameters, rounded=own.rounded), notes
    columns = []
    for heading, series in fields.items():
        name, unit = name_and_unit(heading.replace("@", " at "))
        columns.append(Column(name, np.stack(series.values), unit or series.unit, "ignored" if series.optional else ""))
        series.values.clear()
    return replace(data, fields=distinct(columns)), []


def _label(name: str) -> str:
    """COMSOL writes underscores for spaces, but those within a parameter's name are its own."""
    own, at, where = name.partition("_@_")
    where = re.sub(r"(?<=[,:])_|(?<==)([^_,]*)_", r"\1 ", where)
    return own.replace("@", " at ") + (f" @ {where}" if at else "")
