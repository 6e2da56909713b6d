"""Tecplot's ASCII files: ordered and finite-element zones, in POINT or BLOCK packing."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from finefield.io.formats import simplices
from finefield.io.formats.contents import Column, Contents, PointData
from finefield.io.formats.headings import distinct, name_and_unit
from finefield.io.formats.lines import AGAIN, Lines
from finefield.io.formats.points import NO_RESULTS, coordinates_of

SIGNATURE = re.compile(r"(?im)^[ \t]*(?:TITLE\s*=.*)?VARIABLES\s*=(?!\s*[(\[])|^[ \t]*ZONE\b.*\b(?:I|N|NODES)\s*=")

_WORDS = re.compile(r'\s*(?:"|\(|(?!nan\b|inf\b|infinity\b)[a-z])', re.IGNORECASE)
_RECORD = re.compile(r"(?i)\s*(ZONE|TEXT|GEOMETRY|CUSTOMLABELS|DATASETAUXDATA|VARAUXDATA)\b(?!\s*=)")
_SETTING = re.compile(r'(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|\([^)]*\)|[^\s,]+)')
_AXIS = re.compile(r"(?i)(?:coordinate[ _]?)?[xyz](?:[-_ ]?coord\w*|/\w|\(\w+\))?")
_ELEMENTS = {"LINESEG": ("line", 2), "TRIANGLE": ("triangle", 3), "QUADRILATERAL": ("quad", 4)}
_ELEMENTS |= {"TETRAHEDRON": ("tetra", 4), "BRICK": ("hexahedron", 8)}


@dataclass(frozen=True, eq=False)
class _Zone:
    title: str
    time: float | None
    values: list[np.ndarray]  # for each variable, at the nodes or at the cells
    centred: frozenset[int]
    block: np.ndarray | None  # split cells

    @property
    def dimension(self) -> int:
        return 0 if self.block is None else self.block.shape[-1] - 1


def read_tecplot(lines: Lines) -> Contents:
    names = _variables(lines)
    zones: list[_Zone] = []
    while lines.peek():
        record = _RECORD.match(lines.peek())
        if record and record[1].upper() != "ZONE":
            lines.take()
            lines.skip_to(_RECORD)  # annotations
        else:
            zones.append(_zone(lines, len(names), zones))
            lines.source.check_unpacked(sum(8 * len(values) for values in zones[-1].values) * len(zones))
    if not zones:
        raise lines.error(f"there are no zones of data. {AGAIN}")
    named = [name_and_unit(name) for name in names]
    axes = _axes([name for name, _ in named], max(zone.dimension for zone in zones))
    if any(zone.centred & set(axes) or zone.centred != zones[0].centred for zone in zones):
        raise lines.error("coordinates or only some zones are cell-centred. Export every variable at the nodes.")
    data = [one for group in _groups(zones, axes) for one in _point_data(lines, group, named, axes)]
    notes = [f"Its {len(zones)} zones were read as {len(data)} set(s) of points."] if len(zones) > 1 else []
    if len(axes) == len(names):
        notes.append(NO_RESULTS)
    return Contents(lines.source.name, "tecplot", point_data=tuple(data), notes=tuple(notes))


def _axes(names: list[str], dimension: int) -> list[int]:
    """Nothing marks the coordinates: they are X, Y and Z side by side, or else the first variables."""
    axes: list[int] = []
    for i, name in enumerate(names):
        if _AXIS.fullmatch(name) and (not axes or axes[-1] == i - 1) and len(axes) < 3:
            axes.append(i)
    return axes if len(axes) >= max(dimension, 1) else list(range(min(max(dimension, 1), len(names))))


def _header(lines: Lines) -> str:
    """One record's lines of words, up to its numbers or the next record."""
    parts: list[str] = []
    while (line := lines.peek()).startswith("#") or (_WORDS.match(line) and not (parts and _RECORD.match(line))):
        parts += [] if lines.take().startswith("#") else [line]
    return " ".join(parts)


def _variables(lines: Lines) -> list[str]:
    listed = re.search(r'(?i)VARIABLES\s*=((?:"[^"]*"|[^"])*?)(?:\b(?:FILETYPE|TITLE)\s*=|$)', _header(lines))
    names = ["".join(name) for name in re.findall(r""""([^"]*)"|'([^']*)'|([^\s,]+)""", listed[1])] if listed else []
    if not names:
        raise lines.error('nothing names the columns. Add a line such as VARIABLES = "X", "Y", "T" at the top.')
    return names


def _zone(lines: Lines, count: int, earlier: list[_Zone]) -> _Zone:
    settings = {key.upper(): value.strip('"') for key, value in _SETTING.findall(_header(lines))}
    line = lines.number

    def whole(*keys: str) -> int:
        text = next((settings[key] for key in keys if key in settings), "0")
        if not re.fullmatch(r"[0-9]{1,18}", text):
            raise lines.error(f"{keys[0]} cannot be {text[:40]!r}. {AGAIN}", line)
        return int(text)

    packing = settings.get("DATAPACKING", settings.get("F", "")).upper()
    kind = settings.get("ET", settings.get("ZONETYPE", "QUADRILATERAL" if "FE" in packing else "ORDERED"))
    kind = kind.upper().removeprefix("FE")
    unknown = {"PASSIVEVARLIST", "FACENEIGHBORCONNECTIONS", "NV"} & settings.keys() | {kind} - {*_ELEMENTS, "ORDERED"}
    if unknown:
        raise lines.error(f"zones with {min(unknown)} are not supported. Save the data as VTU or CSV.", line)
    shape = [whole(key) or 1 for key in "IJK"]
    if kind == "ORDERED":
        nodes, cells, corners = math.prod(shape), math.prod(max(size - 1, 1) for size in shape), 0
    else:
        nodes, cells, corners = whole("N", "NODES", "I"), whole("E", "ELEMENTS", "J"), _ELEMENTS[kind][1]
    lines.source.check_points(nodes, line)
    centred = frozenset(i for i, to in _lists(settings.get("VARLOCATION", ""), count) if to.upper() == "CELLCENTERED")
    shared = {i: _earlier(lines, earlier, to).values[i] for i, to in _lists(settings.get("VARSHARELIST", ""), count)}
    duplicated = re.findall(r"\w+", settings.get("D", "").upper())
    shared |= {i: _earlier(lines, earlier, "").values[i] for i in range(count) if str(i + 1) in duplicated}
    connected = settings.get("CONNECTIVITYSHAREZONE", "" if "FECONNECT" in duplicated else None)
    sizes = {i: cells if i in centred else nodes for i in range(count)}
    own = [i for i in range(count) if i not in shared]
    expected = sum(sizes[i] for i in own) + (cells * corners if connected is None else 0)
    lines.source.check_unpacked(8 * expected)
    sized = kind != "ORDERED" or "I" in settings or "J" in settings
    numbers = _numbers(lines, expected if sized else lines.source.size)
    if not sized and own and len(numbers) and len(numbers) % len(own) == 0:
        shape[0] = nodes = len(numbers) // len(own)
        sizes, expected = dict.fromkeys(sizes, nodes), len(numbers)
    if len(numbers) != expected or not nodes or any(len(values) != sizes[i] for i, values in shared.items()):
        raise lines.error(f"the zone that starts on line {line} needs {expected} numbers, not {len(numbers)}. {AGAIN}")
    *parts, rest = np.split(numbers, np.cumsum([sizes[i] for i in own], dtype=int))
    if "BLOCK" not in packing and not centred and own:
        parts = list(numbers[: nodes * len(own)].reshape(nodes, -1).T)
    if kind == "ORDERED":
        block = simplices.lattice(shape)
    elif connected is not None:
        block = _earlier(lines, earlier, connected).block
    else:
        numbered = simplices.indices(rest.reshape(cells, corners), nodes)
        block = None if numbered is None else simplices.split(_ELEMENTS[kind][0], numbered)
    if (block is None and (corners or centred)) or (block is not None and block.max(initial=0) >= nodes):
        raise lines.error(f"the elements above do not fit the zone's {nodes} nodes. {AGAIN}")
    time = lines.number_at(settings["SOLUTIONTIME"], line).real if "SOLUTIONTIME" in settings else None
    values = shared | dict(zip(own, parts, strict=True))
    return _Zone(settings.get("T", f"zone {len(earlier) + 1}"), time, [values[i] for i in range(count)], centred, block)


def _lists(text: str, count: int) -> list[tuple[int, str]]:
    """`([1-3,5]=2, [4])` as each variable's index with what its list is set to."""
    if "[" not in text:
        return list(enumerate(re.findall(r"\w+", text)[:count]))
    return [
        (i, to)
        for spans, to in re.findall(r"\[([^\]]*)\]\s*(?:=\s*(\w+))?", text)
        for low, high in re.findall(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", spans)
        for i in range(max(int(low), 1) - 1, min(int(high or low), count))
    ]


def _earlier(lines: Lines, zones: list[_Zone], number: str) -> _Zone:
    """The zone of that number, or the one before."""
    if not zones or (number and number not in map(str, range(1, len(zones) + 1))):
        raise lines.error(f"this zone shares data with one that is not above it. {AGAIN}")
    return zones[int(number or 0) - 1]


def _numbers(lines: Lines, most: int) -> np.ndarray:
    """Numbers up to the next record, however they are spread over lines. `3*0.5` is 0.5 three times."""
    parts, total = [np.empty(0)], 0
    for first, chunk in lines.chunks(_RECORD):
        try:
            parts.append(np.array(" ".join(chunk).replace(",", " ").split(), float))
            total += len(parts[-1])
        except ValueError:
            values, counts = [], []
            for at, text in enumerate(chunk, start=first):
                for word in re.split(r"(?<![^\s,])#", text)[0].replace(",", " ").split():
                    repeat = re.fullmatch(r"([0-9]{1,12})\*(.*)", word)
                    values.append(lines.number_at(repeat[2] if repeat else word, at).real)
                    counts.append(int(repeat[1]) if repeat else 1)
                    total += counts[-1]
                    if total > most:
                        raise lines.error(f"there are more numbers than the zone's size allows. {AGAIN}", at) from None
            parts.append(np.repeat(np.array(values), np.array(counts, int)))
    return np.concatenate(parts)


def _groups(zones: list[_Zone], axes: list[int]) -> list[list[list[_Zone]]]:
    """Sets of points, each a list of solutions, each the zones that make it up.

    Zones of one dimension and time are parts of one region, unless they lie on the same points or are curves.
    """
    sets: dict[tuple[int, bytes], list[list[_Zone]]] = {}
    regions: dict[tuple[int, float | None, int], list[_Zone]] = {}
    repeats: dict[tuple[float | None, bytes], int] = {}
    for position, zone in enumerate(zones):
        place = zone.time, b"".join(zone.values[i].tobytes() for i in axes)
        repeats[place] = repeats.get(place, -1) + 1
        regions.setdefault((zone.dimension, zone.time, position if len(axes) == 1 else repeats[place]), []).append(zone)
    for (dimension, _, _), parts in regions.items():
        sets.setdefault((dimension, b"".join(z.values[i].tobytes() for z in parts for i in axes)), []).append(parts)
    return [sets[key] for key in sorted(sets, key=lambda key: -key[0])]


def _point_data(
    lines: Lines, solutions: list[list[_Zone]], named: list[tuple[str, str]], axes: list[int]
) -> list[PointData]:
    parts, centred = solutions[0], solutions[0][0].centred

    def gathered(i: int) -> Column:
        rows = [np.concatenate([zone.values[i] for zone in zones]) for zones in solutions]
        if len({len(row) for row in rows}) > 1:
            raise lines.error(f"zones on the same nodes have different numbers of cells. {AGAIN}")
        return Column(named[i][0], np.array(rows), named[i][1])

    coordinates = coordinates_of(lines.source, [replace(c, values=c.values[0]) for c in map(gathered, axes)])
    offsets = np.cumsum([0, *(len(zone.values[axes[0]]) for zone in parts)])
    blocks = [zone.block + offset for zone, offset in zip(parts, offsets, strict=False) if zone.block is not None]
    times = [zones[0].time for zones in solutions]
    parameters: tuple[Column, ...] = ()
    if len(solutions) > 1 and None not in times and len(set(times)) == len(times):
        parameters = (Column("time", np.array(times), role="time"),)
    elif len(solutions) > 1:
        parameters = (Column("zone", np.array([zones[0].title for zones in solutions], object), role="key"),)
    nodal = distinct([gathered(i) for i in range(len(named)) if i not in axes and i not in centred])
    cells = simplices.joined(blocks)
    # An I-ordered zone in a plane or a volume is how scattered points are written, so its order is not a path.
    cells = None if cells is None or cells.shape[1] == 2 or cells.shape[1] > len(axes) + 1 else cells
    titles = [zone.title for zone in parts]
    by_title = _named(titles, np.diff(offsets))
    data = PointData(coordinates, nodal, parameters, cells, name=titles[0], location="nodes", parts=by_title)
    if not centred:
        return [data]
    measured = [simplices.centres_and_sizes(data.points, block) for block in blocks]
    centres, sizes = (np.concatenate(part) for part in zip(*measured, strict=True))
    places = tuple(replace(column, values=values) for column, values in zip(coordinates, centres.T, strict=True))
    at_cells = PointData(
        places, distinct([*map(gathered, sorted(centred))]), parameters, weights=sizes, name="cells", location="cells"
    )
    joined = [zone.title for zone in parts if zone.block is not None]
    at_cells = replace(at_cells, parts=_named(joined, [len(own) for _, own in measured]))
    return [data, at_cells] if nodal else [at_cells]


def _named(titles: list[str], sizes: np.ndarray | list[int]) -> dict[str, np.ndarray]:
    """The points of the zones of each title, if there are several titles."""
    if len(names := list(dict.fromkeys(titles))) < 2:
        return {}
    owners = np.repeat(list(map(names.index, titles)), sizes)
    return {name: np.flatnonzero(owners == number) for number, name in enumerate(names) if name}
