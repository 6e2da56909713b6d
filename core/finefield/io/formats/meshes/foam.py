"""An OpenFOAM case as the solver left it, whole or decomposed. It goes by the name `case.foam`, as in ParaView."""

import gzip
import io
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from finefield import limits
from finefield.io.formats.meshes.datasets import Converter, complaints
from finefield.io.formats.meshes.plan import Block, MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload, may_hold_results
from finefield.io.formats.meshes.vtk_files import FOAM_TENSORS
from finefield.io.formats.source import Source
from finefield.study.arrays import listing

LAST_ITERATION = "The case is steady, so its last iteration is taken."
_PIECE = r"processor(?:\d+|s[-_\d]*)"  # one processor's folder, or a collated one
_MARK = re.compile(rf"(.*?)(?<![^/])(?:system/controlDict|(?:{_PIECE}/)?constant/(?:[^/]+/)?polyMesh/owner(?:\.gz)?)")
_TIME = r"-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_MESH_FILES = ("points", "faces", "owner", "neighbour", "boundary")
_MESH = re.compile(rf"(constant|{_TIME})/(?:[^/]+/)?polyMesh/(?:{'|'.join(_MESH_FILES)})(?:\.gz)?")
_FIELD = re.compile(rf"({_TIME})/(?:(?!uniform|lagrangian|polyMesh)[^/]+/)?([^/]+?)(?:\.gz)?")
_SPARE = re.compile(r".*(?:_0|\.orig|\.bak|\.old|~)")  # the step before, kept for a restart, and backups
_CLASS = re.compile(rb"\bclass\s+(?:vol|point)(?:Scalar|Vector|SphericalTensor|SymmTensor|Tensor)Field\b")
_INCLUDE = re.compile(rb"""#\s*s?include\w*+(?!\s*["<](?:\w[\w.-]*/)*\w[\w.-]*[">])""")
_UNREAL_PATCH = re.compile(rb"(\S+)\s*\{[^}]*?\btype\s+(?:empty|wedge|processor\w*)\s*;")
_SCHEMES = re.compile(r"system/(?:[^/]+/)?fvSchemes")
_LOG = re.compile(r"[^/]*(?:log[^/]*|\.out)")
_TABLES = re.compile(r"(?i)[^/]+\.(?:csv|tsv|xlsx|parquet|npz|npy|mat)")
_BASE_UNITS = ("kg", "m", "s", "K", "mol", "A", "cd")
_NAMED_UNITS = {"kg/(m*s^2)": "Pa", "kg/(m*s)": "Pa*s", "kg/s^3": "W/m^2"}


def cases(sources: Sequence[Source]) -> list[Source]:
    """A stand-in for each case folder among these files."""
    found = {}
    for source in sources:
        if source.path.suffix.lower() in (".foam", ".openfoam") and source.folder:
            root, depth = posixpath.join(posixpath.dirname(source.name), ""), 0
        elif mark := _MARK.fullmatch(source.name):
            root, depth = mark[1], source.name[len(mark[1]) :].count("/")
        else:
            continue
        found[root] = Source(
            f"{root}case.foam", 0, io.BytesIO, folder=source.folder and (source.folder / "_").parents[depth]
        )
    return list(found.values())


def is_solved(case: Source, upload: Upload) -> bool:
    """Whether the solver has written fields, or has tried to and stopped."""
    return bool(_results(case, upload) or unfinished(case, upload))


def is_clutter(name: str, solved: bool) -> bool:
    """Whether a file, by its name within the case, is not to be read by itself."""
    if "postProcessing/" in name or _TABLES.fullmatch(name):
        return False
    own = re.match(rf"(?:system|constant|dynamicCode|logs|{_PIECE}|{_TIME}(?:\.\w+)?)/|[^/]*$", name)
    return bool(own) or not may_hold_results(name) or (solved and name.startswith(("VTK/", "EnSight/")))


def _results(case: Source, upload: Upload) -> dict[str, dict[str, Source]]:
    """The mesh and field files of the case itself, or of each processor where those have gone further."""
    files = upload.around(
        case, "[-0-9]*/**/*", "processor*/**/*", "constant/*/*", "constant/*/polyMesh/*"
    )  # often a link
    pieces: dict[str, dict[str, Source]] = {}
    for name, source in files.items():
        piece, rest = re.split("(?<=/)", name, maxsplit=1) if re.match(f"{_PIECE}/", name) else ("", name)
        field = _FIELD.fullmatch(rest)
        if _MESH.fullmatch(rest) or (field and float(field[1]) and not _SPARE.fullmatch(field[2])):
            pieces.setdefault(piece, {})[rest] = source
    last = {piece: max(_times(own), default=None) for piece, own in pieces.items()}
    ends = {piece: time for piece, time in last.items() if time is not None}
    if "" in ends and ends[""] >= max(ends.values()):
        return {"": pieces[""]}
    return {piece: own for piece, own in pieces.items() if piece} if ends else {}


def _times(files: Mapping[str, Source]) -> set[float]:
    return {float(field[1]) for name in files if (field := _FIELD.fullmatch(name))}


def written_times(case: Source, upload: Upload) -> list[float]:
    return sorted({time for files in _results(case, upload).values() for time in _times(files)})


def dictionary(source: Source | None) -> bytes:
    """Without its comments."""
    return re.sub(rb"(?s)//[^\n]*|/\*.*?\*/", b"", source.head(2**16)) if source else b""


def _setting(case: Source, upload: Upload, name: str, pattern: bytes) -> str:
    found = re.search(pattern, dictionary(upload.find(case, name)))
    return found[1].decode(errors="replace") if found else ""


def is_steady(case: Source, upload: Upload) -> bool:
    """By the time scheme of the case or of each of its regions, or else by the solver's name."""
    names = [name for name in upload.around(case, "system/**/fvSchemes") if _SCHEMES.fullmatch(name)]
    for derivative in (b"d2dt2", b"ddt"):  # a solid has the first
        pattern = rb"%bSchemes\s*\{[^}]*?\bdefault\s+(?:bounded\s+)?(\w+)" % derivative
        if schemes := {_setting(case, upload, name, pattern) for name in names} - {"", "none"}:
            return schemes <= {"steadyState", "localEuler"}
    return "simple" in _solver(case, upload).lower()


def _solver(case: Source, upload: Upload) -> str:
    return _setting(case, upload, "system/controlDict", rb"\bapplication\s+(\w+)")


def unfinished(case: Source, upload: Upload) -> Source | None:
    """The solver's log, if the case holds some and none has its last word."""
    found = logs(case, upload)
    return None if not found or any(map(has_ended, found)) else found[-1]


def logs(case: Source, upload: Upload) -> list[Source]:
    """The solver's. That of the usual name outranks others."""
    if not (solver := _solver(case, upload)):
        return []
    named = re.compile(rb"(?m)^Exec\s*: (?:\S*/)?%b(?!.*-postProcess)\s" % solver.encode())
    files = upload.around(case, "*log*", "*.out")
    if (usual := f"log.{solver}") in files:
        return [files[usual]]
    return [each for name, each in files.items() if _LOG.fullmatch(name) and named.search(each.head(4096))]


def has_ended(log: Source) -> bool:
    return bool(re.search(rb"(?m)^End\s*$", tail(log)))


def tail(source: Source) -> bytes:
    with source.open() as stream:
        stream.seek(max(0, source.size - 2**16))
        return stream.read()


def _names(case: Source, upload: Upload) -> list[str]:
    return [piece + name for piece, files in _results(case, upload).items() for name in files]


def _plan(case: Source, upload: Upload) -> ReadingPlan:
    if log := unfinished(case, upload):
        raise case.error(
            f"the solver did not finish: {log.path.name} lacks the line 'End'. Run the case again, or leave it out. "
            "If you stopped it on purpose, move the log out of the case."
        )
    pieces = _results(case, upload)
    if not pieces:
        raise case.error("the case has no results after time 0. Solve it, and give the whole case folder.")
    if any(piece.startswith("processors") for piece in pieces):
        raise case.error("its results are in collated processor files. Run reconstructPar.")
    times = sorted(set.union(*map(_times, pieces.values())))
    steady = is_steady(case, upload)
    times = times[-1:] if steady else times
    files: dict[str, Source] = {}
    units: dict[str, str] = {}
    size, cells, unreal = 0, 0, set[str]()
    fields: dict[tuple[str, float], set[str]] = {(piece, time): set() for piece in pieces for time in times}
    for piece, own in pieces.items():
        having = {name.removesuffix(".gz").rpartition("polyMesh/")[2] for name in own if _MESH.fullmatch(name)}
        if lacking := [name for name in _MESH_FILES if name not in having]:
            raise case.error(f"{piece}constant/polyMesh lacks {listing(lacking)}. Give the whole case folder.")
        files[f"{piece}case.foam"] = case
        for name, source in own.items():
            field = _FIELD.fullmatch(name)
            if field and float(field[1]) not in times:
                continue
            text = text_of(source)
            head = text[:4096]
            if field and b"FoamFile" in head and b"}" in head.partition(b"FoamFile")[2] and not _CLASS.search(head):
                continue  # fluxes on faces, and dictionaries
            case.check_unpacked(size := size + len(text))
            if re.search(r"constant/.*/owner", name) and (count := re.search(rb"\bnCells:\s*(\d+)", head)):
                case.check_points(cells := cells + int(count[1]))
            if _INCLUDE.search(text):
                raise source.error("it includes a file from outside the case. Write it out with foamFormatConvert.")
            if field:
                fields[piece, float(field[1])].add(field[2])
                units[field[2]] = _unit(head)
            elif "/boundary" in name:
                unreal |= {patch.decode(errors="replace") for patch in _UNREAL_PATCH.findall(text)}
                if lost := {f"processor{int(n)}/" for n in re.findall(rb"neighbProcNo\s+(\d+)", text)} - set(pieces):
                    raise case.error(f"the folder {min(lost)} is missing. Add it, or run reconstructPar.")
            files[piece + name] = source
    return ReadingPlan(files, partial(_read, fields, units, unreal, steady))


def text_of(source: Source) -> bytes:
    source.check_size()
    with source.damage("an OpenFOAM file"), source.open() as stream:
        text = (gzip.GzipFile(fileobj=stream) if source.name.endswith(".gz") else stream).read(
            limits.MAX_UPLOAD_BYTES + 1
        )
    replace(source, size=len(text)).check_size()
    return text


def _unit(head: bytes) -> str:
    """From the powers of the SI base units that a field's file states."""
    stated = re.search(rb"\bdimensions\s*\[((?:\s*-?\d+){5,7})\s*\]", head)
    powers = list(zip(_BASE_UNITS, map(int, stated[1].split()), strict=False)) if stated else []
    above, below = ([f"{base}^{n * sign}".removesuffix("^1") for base, n in powers if n * sign > 0] for sign in (1, -1))
    unit = "*".join(above) or "1" * bool(below)
    unit += f"/({'*'.join(below)})" if len(below) > 1 else f"/{below[0]}" if below else ""
    return _NAMED_UNITS.get(unit, unit)


def _read(
    fields: Mapping[tuple[str, float], set[str]],
    units: Mapping[str, str],
    unreal: set[str],
    steady: bool,
    source: Source,
    folder: Path,
) -> Iterator[TimeStep]:
    from vtkmodules.vtkIOGeometry import vtkOpenFOAMReader

    converter, readers = Converter(source, FOAM_TENSORS), {piece: vtkOpenFOAMReader() for piece, _ in fields}
    for piece, reader in readers.items():
        reader.SetFileName(str(folder / piece / "case.foam"))
        reader.SetCreateCellToPoint(False)
    for time in sorted({time for _, time in fields}):
        blocks: list[Block] = []
        for piece, reader in readers.items():
            with complaints():
                reader.UpdateInformation()
                for patch in map(reader.GetPatchArrayName, range(reader.GetNumberOfPatchArrays())):
                    own_name = patch.rpartition("/")[2]
                    reader.SetPatchArrayStatus(patch, "group" not in patch.split("/") and own_name not in unreal)
                reader.UpdateTimeStep(time)
                own = converter.blocks(reader.GetOutput())
            arrays = {array for block in own for array in (*block.at_cells, *block.at_nodes)}
            wanted = set.union(*(fields[each, time] for each in readers))
            if lost := {n for n in wanted if n not in fields[piece, time] or not arrays & {n, f"{n}_x", f"{n}_xx"}}:
                raise ValueError(f"{piece}{time:.12g}/{min(lost)} is missing or incomplete")
            blocks += [replace(block, name=block.name.removesuffix("internalMesh").rstrip("/")) for block in own]
        stated = {a: units.get(a) or units.get(a.rpartition("_")[0], "") * (a not in units) for a in arrays}
        notes = [LAST_ITERATION] * steady
        yield TimeStep(None if steady else time, blocks, units=stated | {"time": "s", "length": "m"}, notes=notes)


FOAM = MeshFormat(
    "openfoam-case",
    "an OpenFOAM case",
    lambda source, head: source.path.suffix.lower() in (".foam", ".openfoam") and source.size < 100,
    _plan,
    _names,
)
