"""CalculiX's results file (.frd), as text or binary."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from finefield.io.formats.meshes.numbered import Elements, Listed, NumberedMesh
from finefield.io.formats.meshes.plan import MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload, may_hold_results
from finefield.io.formats.source import Source

_SIGNATURE = re.compile(rb"(?s) {4}1C.*?\n {4}(?:1[CU]|2C)| {4}1C\s*\Z")
_NODES = re.compile(rb"(?m)^ {4}2C +(\d+)")
# VTK's kind of cell and order of nodes. The file lists the middles of the upright edges before those of the top.
_ELEMENTS = {
    1: (12, range(8)), 2: (13, range(6)), 3: (10, range(4)), 6: (24, range(10)), 7: (5, range(3)), 8: (22, range(6)),
    4: (25, [*range(12), *range(16, 20), *range(12, 16)]),
    5: (26, [*range(9), *range(12, 15), *range(9, 12)]),
    9: (9, range(4)), 10: (23, range(8)), 11: (3, range(2)), 12: (21, (0, 2, 1)),
}  # fmt: skip
_MODES = {2: "frequency", 4: "buckling factor"}  # by the kind of analysis
_NO_RESULTS = ("ERROR", "HERROR")  # estimates of the mesh's error
_OF_OPTIMISING = re.compile(r"NORM|RAND|SEN\w+|PRJGRAD|[DS]OR\d.*")  # normals, random fields and sensitivities
_NUMBER = re.compile(rb"[-+]?(?:\d\.\d+E[-+]\d{2,3}?(?=\d\.|\D|$)|NaN|INF)", re.IGNORECASE)


@dataclass
class _Result:
    """The blocks of one increment or mode."""

    kind: int
    value: float
    arrays: dict[str, Listed] = field(default_factory=dict)  # node numbers and values


class _Records:
    """The file's lines and blocks, in turn."""

    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def line(self) -> bytes:
        if self._at >= len(self._content):
            raise ValueError("it ends before CalculiX finished it")
        end = self._content.find(b"\n", self._at) + 1 or len(self._content)
        line, self._at = self._content[self._at : end], end
        return line.rstrip(b"\r\n")

    def text(self) -> list[bytes]:
        """The lines up to the end of this block."""
        end = self._content.find(b"\n -3", self._at - 1)
        if end < 0:
            raise ValueError("it ends before CalculiX finished it")
        lines, self._at = self._content[self._at : end + 1].splitlines(), end + 1
        self.line()
        return lines

    def binary(self, dtype: np.dtype, count: int) -> np.ndarray:
        if self._at + count * dtype.itemsize > len(self._content):
            raise ValueError("it ends before CalculiX finished it")
        found = np.frombuffer(self._content, dtype, count, self._at)
        self._at += found.nbytes
        return found

    def table(self, header: bytes, width: int) -> Listed:
        """The node numbers (n,) and values (n, width) that follow a header."""
        count, form = _count_and_form(header)
        if form >= 2:
            rows = self.binary(np.dtype([("node", "<i4"), ("values", f"<f{4 * form - 4}", (width,))]), count)
            return rows["node"], rows["values"].astype(float)
        lines, start = self.text(), 13 if form else 8
        nodes = np.array([line[3:start] for line in lines if line.startswith(b" -1")], "S10").astype(np.int64)
        count = count or len(nodes)
        body = b"".join(line[start:].rstrip() for line in lines)
        # Numbers touch, and take 12 characters unless the exponent has three digits, as on Windows.
        words = (
            np.frombuffer(body, "S12") if len(body) == 12 * count * width else np.array(_NUMBER.findall(body), "S16")
        )
        if len(nodes) != count or len(words) != count * width:
            raise ValueError(f"a block does not have the {count:,} rows of {width} that its header says")
        return nodes, words.astype(float).reshape(count, width)

    def elements(self, header: bytes) -> list[Elements]:
        count, form = _count_and_form(header)
        found, size = defaultdict[int, list[list[int]]](list), 10 if form else 5
        for _ in range(count if form >= 2 else 0):
            number, kind, _, _ = self.binary(np.dtype("<i4"), 4).tolist()
            found[kind].append([number, *self.binary(np.dtype("<i4"), len(_ELEMENTS[kind][1])).tolist()])
        for line in self.text() if form < 2 else ():
            if line.startswith(b" -1"):
                found[kind := int(line[size + 3 : size + 8])].append([int(line[3 : size + 3])])
            else:
                found[kind][-1] += [int(line[at : at + size]) for at in range(3, len(line.rstrip()), size)]
        if sum(map(len, found.values())) < count:  # a composite shell counts once, and is listed for each layer
            raise ValueError(f"it does not have the {count:,} elements that its header says")
        tables = [(*_ELEMENTS[kind], np.array(rows)) for kind, rows in found.items()]
        return [Elements(kind, rows[:, 0], rows[:, 1:][:, list(order)]) for kind, order, rows in tables]


def _count_and_form(header: bytes) -> tuple[int, int]:
    """The flow solver leaves the count out. Forms 0 and 1 are text."""
    return int(header[24:36].strip() or 0), int(header[73:75].strip() or 0)


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    source.check_points(sum(map(int, _NODES.findall(source.head(2**16)))))
    with source.open() as stream:
        stream.seek(max(0, source.size - 200))
        if not stream.read().rstrip().endswith(b" 9999"):
            raise source.error(
                "CalculiX did not finish it: the run failed or is still going, or the file was cut short. "
                "Run it again, or leave it out."
            )
    return ReadingPlan({"main.frd": source}, _read)


def _read(source: Source, folder: Path) -> Iterator[TimeStep]:
    records = _Records((folder / "main.frd").read_bytes())
    nodes, points, elements = np.empty(0, int), np.empty((0, 3)), list[Elements]()
    results: dict[bytes, _Result] = {}
    while (line := records.line()).strip() != b"9999":
        if line.startswith(b"    2C"):
            nodes, points = records.table(line, 3)
        elif line.startswith(b"    3C"):
            elements = records.elements(line)
        elif line.startswith(b"  100C"):
            result = results.setdefault(line[6:24] + line[56:63], _Result(int(line[56:58]), float(line[12:24])))
            result.arrays |= _arrays(records, line)
    mesh = NumberedMesh(nodes, points, elements)
    solved = [result for result in results.values() if result.arrays]
    notes = ["Sensitivities, normals and random fields are left out."] * (len(solved) < len(results))
    for step in _steps(solved, mesh) if solved else [TimeStep(None, [mesh.bare()])]:
        yield replace(step, notes=[*step.notes, *notes])


def _arrays(records: _Records, header: bytes) -> dict[str, Listed]:
    title = records.line()
    name, entities = title[5:13].decode().strip(), [records.line() for _ in range(int(title[13:18]))]
    if _OF_OPTIMISING.fullmatch(name) and _count_and_form(header)[1] < 2:
        records.text()
        return {}
    entities = [each for each in entities if each[33:38].strip() != b"1"]  # these are left for a viewer to work out
    nodes, values = records.table(header, len(entities))
    labels = [each[5:13].decode().strip() for each in entities]
    kinds = {int(each[18:23]) for each in entities}
    if (kinds, len(labels)) in (({2}, 3), ({4}, 6)):
        labels = ["".join(("", *"xyz")[int(each[at : at + 5].strip() or 0)] for at in (23, 28)) for each in entities]
    columns = {
        f"{name}_{label}" if len(labels) > 1 else name: each for label, each in zip(labels, values.T, strict=True)
    }
    if name in ("STRESS", "ZZSTR") and len(labels) == 6:
        normal, shear = values[:, :3], values[:, 3:]
        differences = normal - np.roll(normal, 1, axis=1)
        columns[f"{name}_mises"] = np.sqrt((differences**2).sum(axis=1) / 2 + 3 * (shear**2).sum(axis=1))
    return {key: (nodes, column) for key, column in columns.items()}


def _steps(results: list[_Result], mesh: NumberedMesh) -> Iterator[TimeStep]:
    """A step for each increment, and one without a time for all of the modes."""
    counts: Counter[int] = Counter()
    numbers: dict[str, float] = {}
    shapes: dict[str, Listed] = {}
    for result in results:
        if result.kind not in _MODES:
            yield TimeStep(result.value, mesh.blocks(result.arrays), optional=frozenset(_NO_RESULTS))
        elif result.value or result.kind == 2:  # a buckling step starts with the state under its load
            counts[result.kind] += 1
            numbers[label := f"{_MODES[result.kind]} {counts[result.kind]}"] = result.value
            shapes |= {f"{name} at {label}": array for name, array in result.arrays.items()}
    if numbers:
        note = "Mode shapes have no fixed sign, so they are ignored unless you mark them as fields."
        yield TimeStep(None, mesh.blocks(shapes), numbers, optional=frozenset(shapes), notes=[note])


def _clutter(source: Source, upload: Upload) -> list[str]:
    names = upload.beside(source)
    printed = {name.removesuffix(".frd") + ".dat" for name in names if name.endswith(".frd")}
    return [name for name in names if ("/" not in name and not may_hold_results(name)) or name in printed]


FRD = MeshFormat(
    "calculix", "a CalculiX file", lambda source, head: bool(_SIGNATURE.match(head)), _plan, clutter=_clutter
)
