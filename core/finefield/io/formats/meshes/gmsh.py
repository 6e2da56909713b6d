"""Gmsh's .msh, versions 2 and 4, with every step of its views. VTK has no reader, and meshio keeps only one step."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from finefield.io.formats.meshes import splitting
from finefield.io.formats.meshes.numbered import Elements, Listed, NumberedMesh
from finefield.io.formats.meshes.plan import MeshFormat, ReadingPlan, TimeStep, components
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.source import Source

Tag = tuple[int, int]  # a dimension, and a number among the entities or physical groups of that dimension

_ENTITIES = ("point", "curve", "surface", "volume")
_COUNTED = ("Nodes", "Elements", "NodeData", "ElementData", "ElementNodeData")
_NAME = re.compile(rb'(?m)^([0-3]) +(\d+) +"(.*)"')
_SIGNATURE = re.compile(rb"\s*\$(?:MeshFormat|Comments)")
_SECTION = re.compile(rb"\s*\$(\w+)[ \t]*\r?\n")
_NODES = re.compile(rb"\$Nodes\s+(?:\d+ (?=\d))?(\d{1,18})")
_EDGES = (*range(9), 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15)
# By Gmsh's number: VTK's kind of cell, and its nodes in VTK's order.
_KINDS = {
    15: (1, range(1)), 1: (3, range(2)), 2: (5, range(3)), 3: (9, range(4)), 4: (10, range(4)), 5: (12, range(8)),
    6: (13, range(6)), 7: (14, range(5)), 8: (21, range(3)), 9: (22, range(6)), 10: (28, range(9)), 16: (23, range(8)),
    11: (24, (*range(8), 9, 8)), 17: (25, _EDGES), 12: (29, (*_EDGES, 22, 23, 21, 24, 20, 25, 26)),
    18: (26, (*range(7), 9, 7, 12, 14, 13, 8, 10, 11)), 13: (32, (*range(7), 9, 7, 12, 14, 13, 8, 10, 11, 15, 17, 16)),
    19: (27, (*range(6), 8, 10, 6, 7, 9, 11, 12)), 14: (27, (*range(6), 8, 10, 6, 7, 9, 11, 12)),
}  # fmt: skip
_CORNERS = {"line": 1, "triangle": 2, "quad": 3, "tetra": 4, "hexahedron": 5, "wedge": 6, "pyramid": 7}


class _Numbers:
    """The numbers of one section, in turn."""

    def __init__(self, body: bytes, binary: bool) -> None:
        self._body, self._binary, self._at = body, binary, 0
        self._words: np.ndarray | None = None

    def line(self) -> str:
        """Some headers are text in a binary file too."""
        end = self._body.index(b"\n", self._at) + 1
        line, self._at = self._body[self._at : end], end
        return line.decode(errors="replace").strip()

    def rows(self, count: int, *columns: tuple[str, int]) -> list[np.ndarray]:
        """For each type and width, an array (count, width)."""
        dtype = np.dtype([(str(index), kind, (width,)) for index, (kind, width) in enumerate(columns)])
        if self._binary:
            table = np.frombuffer(self._body, dtype, count, self._at)
            self._at += table.nbytes
            parts = [table[str(index)] for index in range(len(columns))]
        else:
            if self._words is None:
                self._words, self._at = np.array(self._body[self._at :].split(), float), 0
            ends = np.cumsum([width for _, width in columns])
            table = self._words[self._at : self._at + count * ends[-1]].reshape(count, ends[-1])
            self._at += table.size
            parts = np.split(table, ends[:-1], axis=1)
        return [
            part.astype(float if kind == "<f8" else np.int64) for part, (kind, _) in zip(parts, columns, strict=True)
        ]

    def listed(self) -> list[int]:
        """A count, and that many numbers."""
        (count,) = self.whole(1, "<u8")
        return self.rows(count, ("<i4", 1))[0].ravel().tolist()

    def whole(self, count: int, kind: str = "<i4") -> list[int]:
        return self.rows(1, (kind, count))[0][0].tolist()

    def left_over(self) -> bool:
        """Whether the section holds more than was taken. Whatever came after the surplus has then been misread."""
        return bool(self._body[self._at :].strip()) if self._words is None else self._at < len(self._words)


def _kind(number: int) -> tuple[int, list[int], int]:
    """VTK's kind, the nodes that it takes, and how many the element has. Above second order it takes the corners."""
    from meshio.gmsh import gmsh_to_meshio_type

    if number not in gmsh_to_meshio_type:
        raise ValueError(f"it has elements of the unknown type {number}")
    name = gmsh_to_meshio_type[number]
    shape = name.rstrip("0123456789")
    kind, order = _KINDS.get(number) or _KINDS[_CORNERS[shape]]
    return kind, list(order), int(name.removeprefix(shape) or len(order))


def _nodes(numbers: _Numbers, version: float) -> Listed:
    if version < 4:
        tags, points = numbers.rows(int(numbers.line()), ("<i4", 1), ("<f8", 3))
        return tags.ravel(), points
    blocks = []
    for _ in range(numbers.whole(4 if version > 4 else 2, "<u8")[0]):
        (first, second, parametric), (count,) = numbers.whole(3), numbers.whole(1, "<u8")
        if version > 4:
            blocks.append(numbers.rows(count, ("<u8", 1)) + numbers.rows(count, ("<f8", 3 + parametric * first)))
        else:
            blocks.append(numbers.rows(count, ("<i4", 1), ("<f8", 3 + parametric * second)))
    return np.concatenate([tags.ravel() for tags, _ in blocks]), np.concatenate([own[:, :3] for _, own in blocks])


def _entities(numbers: _Numbers, version: float) -> dict[Tag, list[int]]:
    """The physical groups of each point, curve, surface and volume."""
    found = {}
    for dimension, count in enumerate(numbers.whole(4, "<u8")):
        for _ in range(count):
            (tag,), _ = numbers.whole(1), numbers.rows(1, ("<f8", 3 if version > 4 and not dimension else 6))
            found[dimension, tag], *_ = (numbers.listed() for _ in range(1 + bool(dimension)))
    return found


def _elements(
    numbers: _Numbers, version: float, binary: bool, entities: dict[Tag, list[int]]
) -> tuple[dict[int, np.ndarray], dict[Tag, np.ndarray]]:
    """By Gmsh's type, rows of an element's number and its nodes; and the numbers of each physical group's elements."""
    found, groups = defaultdict[int, list[np.ndarray]](list), defaultdict[Tag, list[np.ndarray]](list)
    for _ in range(numbers.whole(4 if version > 4 else 2, "<u8")[0] if version >= 4 else 0):
        (first, second, kind), (count,) = numbers.whole(3), numbers.whole(1, "<u8")
        found[kind] += numbers.rows(count, ("<u8" if version > 4 else "<i4", 1 + _kind(kind)[2]))
        dimension, entity = (first, second) if version > 4 else (second, first)
        for group in entities.get((dimension, entity), ()):
            groups[dimension, abs(group)].append(found[kind][-1][:, 0])
    left = int(numbers.line()) if version < 4 else 0
    while left > 0:
        if binary:
            kind, count, tags = numbers.whole(3)
            rows = numbers.rows(count, ("<i4", 1 + tags + _kind(kind)[2]))[0]
        else:
            number, kind, tags, *rest = map(int, numbers.line().split())
            rows = np.array([[number, *rest]])
        found[kind].append(rows[:, [0, *range(1 + tags, rows.shape[1])]])
        for group in set(rows[:, 1].tolist()) - {0} if tags else ():
            groups[_dimension(kind), group].append(rows[rows[:, 1] == group, 0])
        left -= len(rows)
    return {k: np.concatenate(rows) for k, rows in found.items()}, {k: np.concatenate(own) for k, own in groups.items()}


@cache
def _dimension(number: int) -> int:
    kind, order, _ = _kind(number)
    return splitting.split(kind, np.array([order])).shape[2] - 1


def _named(groups: dict[Tag, np.ndarray], names: dict[Tag, str]) -> dict[str, np.ndarray]:
    """A group with no name goes by its number. Where two are alike, each says what it is, as `surface 1`."""
    labels = {tag: names.get(tag) or str(tag[1]) for tag in groups}
    counts = Counter(labels.values())
    return {
        f"{_ENTITIES[tag[0]]} {label}" if counts[label] > 1 else label: groups[tag] for tag, label in labels.items()
    }


def _view(numbers: _Numbers, at_each_node: bool) -> tuple[str, int, float, np.ndarray, np.ndarray]:
    """Its name, step and time, the numbers of its nodes or elements, and values (rows, nodes of each, components)."""
    texts, reals, wholes = ([numbers.line() for _ in range(int(numbers.line()))] for _ in range(3))
    step, width, count = map(int, wholes[:3])
    if at_each_node:
        rows = [(tag, numbers.rows(size, ("<f8", width))[0]) for tag, size in (numbers.whole(2) for _ in range(count))]
        tags, values = np.array([tag for tag, _ in rows]), np.zeros((count, max(len(own) for _, own in rows), width))
        for row, (_, own) in zip(values, rows, strict=True):
            row[: len(own)] = own
    else:
        tags, values = numbers.rows(count, ("<i4", 1), ("<f8", width))
    return texts[0].strip('"'), step, float(reals[0] if reals else 0), tags.ravel(), values.reshape(count, -1, width)


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    source.check_points(sum(map(int, _NODES.findall(source.head(2**16)))))
    return ReadingPlan({"main": source}, _read)


def _sections(content: bytes) -> Iterator[tuple[str, bytes]]:
    at = 0
    while found := _SECTION.match(content, at):
        if (end := content.find(b"$End" + found[1], found.end())) < 0:
            break
        yield found[1].decode(), content[found.end() : end]
        at = end + 4 + len(found[1])
    if content[at:].strip():
        raise ValueError("it ends within a section")


def _read(source: Source, folder: Path) -> Iterator[TimeStep]:
    version, binary, nodes, elements = 2.0, False, (np.empty(0, int), np.empty((0, 3))), dict[int, np.ndarray]()
    views: dict[tuple[float, int], dict[tuple[str, str], list[Listed]]] = defaultdict(lambda: defaultdict(list))
    names, entities, groups = dict[Tag, str](), dict[Tag, list[int]](), dict[Tag, np.ndarray]()
    for section, body in _sections((folder / "main").read_bytes()):
        numbers = _Numbers(body, binary)
        if section == "MeshFormat":
            version, binary = float(body.split()[0]), body.split()[1] == b"1"
        elif section == "Nodes":
            nodes = _nodes(numbers, version)
        elif section == "PhysicalNames":
            names = {(int(d), int(tag)): name.decode(errors="replace").strip() for d, tag, name in _NAME.findall(body)}
        elif section == "Entities":
            entities = _entities(numbers, version)
        elif section == "PartitionedEntities":
            entities = {}  # the elements are of other entities, whose groups are not read
        elif section == "Elements":
            elements, groups = _elements(numbers, version, binary, entities)
        elif section in ("NodeData", "ElementData", "ElementNodeData"):
            name, step, time, tags, values = _view(numbers, section == "ElementNodeData")
            views[time, step][section, name].append((tags, values))
        if section in _COUNTED and numbers.left_over():
            raise ValueError(f"its section {section} is longer than it says")
    kinds = {number: _kind(number) for number in elements}
    repeats = version < 4 and len(groups) > 1
    listed = [Elements(kinds[n][0], rows[:, 0], rows[:, 1:][:, kinds[n][1]], repeats) for n, rows in elements.items()]
    mesh = NumberedMesh(*nodes, listed, _named(groups, names))
    if not views:
        yield TimeStep(None, [mesh.bare()])
    timed = len({time for time, _ in views}) == len(views)  # otherwise the steps only count
    for (time, step), own in sorted(views.items()):
        at_nodes, at_cells = dict[str, Listed](), dict[str, Listed]()
        for (section, name), parts in own.items():
            tags, values = (np.concatenate(each) for each in zip(*parts, strict=True))
            if section == "ElementNodeData":
                for number, rows in elements.items():
                    chosen, order = np.isin(tags, rows[:, 0]), kinds[number][1]
                    if chosen.any():
                        values[chosen, : len(order)] = values[chosen][:, order]
            for label, column in components(name, values.reshape(-1, values.shape[2])).items():
                column = column.reshape(values.shape[:2]) if section == "ElementNodeData" else column
                (at_nodes if section == "NodeData" else at_cells)[label] = tags, column
        yield TimeStep(None if len(views) == 1 else time if timed else step, mesh.blocks(at_nodes, at_cells))


GMSH = MeshFormat("mesh", "a Gmsh mesh", lambda source, head: bool(_SIGNATURE.match(head)), _plan)
