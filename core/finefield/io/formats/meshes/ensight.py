"""EnSight Gold: a case file, which names a geometry and a file for each variable and step."""

import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from finefield.io.formats.meshes.datasets import Converter, leaves
from finefield.io.formats.meshes.plan import MeshFormat, ReadingPlan, TimeStep
from finefield.io.formats.meshes.upload import Upload, is_below
from finefield.io.formats.source import Source

_SIGNATURE = re.compile(rb"(?im)^\s*FORMAT\s*^\s*(?:#.*\s*)*type:\s*(?:ensight|master_server)")
_NAMES_A_FILE = re.compile(r"model|measured|match|boundary|rigid_body|.* file|.* per (?!case).*")
_VARIABLE = re.compile(r"(?:scalar|vector|tensor \w+) per (node|element)")
_TIMES = re.compile(r"(?i)number of steps:\s*(\d+)(?:(?!number of steps)[\s\S])*?time values:([-+.\deE\s]*)")
_KEYWORD = rb"(part|coordinates|block|point|nsided|nfaced|(?:bar|tria|quad|tetra|pyramid|penta|hexa)\d+)( undef)?"
_IRREGULAR = re.compile(rb"\w partial|\bg_[a-z]{3}|BEGIN TIME STEP|\A(?:P\0\0\0|\0\0\0P)")  # the last is Fortran's
_CUT_NUMBER = re.compile(rb"[eE][-+]\d\d\s+-?[\d.]+(?:[eE][-+]?\d?)?\Z")
_TENSORS = {6: ("xx", "yy", "zz", "xy", "yz", "xz")}


def _lines(source: Source) -> Iterator[tuple[str, list[str]]]:
    for line in source.head(source.size).decode(errors="replace").splitlines():
        key, _, rest = line.partition(":")
        if not key.lstrip().startswith("#"):
            yield key.strip().lower(), shlex.split(rest.replace("\\", "/").replace("'", "\\'"), comments=True)


def _matching(source: Source, upload: Upload, pattern: str) -> list[str]:
    """The files that a name stands for, in which each * is a digit of a step's number."""
    pattern = posixpath.normpath(pattern)
    like = re.compile(re.sub(r"(?:\\\*)+", r"\\d+", re.escape(pattern)))
    near = upload.around(source, re.sub(r"\*+", "*", pattern)) if "*" in pattern else ()
    return [name for name in near if like.fullmatch(name)] or [pattern]


def _names(source: Source, upload: Upload) -> Iterator[str]:
    for key, words in _lines(source):
        words = words[: (*words, "change_coords_only").index("change_coords_only")]
        if _NAMES_A_FILE.fullmatch(key):
            for pattern in words[-3:-1] if key.startswith("complex") else words[-1:]:
                yield from _matching(source, upload, pattern)


def _clutter(source: Source, upload: Upload) -> list[str]:
    """foamToEnsight leaves a note of the time in each step's folder."""
    return [name for name in upload.beside(source) if re.fullmatch(r"data/\d+/(?:time|index)", name)]


def _plan(source: Source, upload: Upload) -> ReadingPlan:
    text = re.sub(r"(?m)^\s*#.*", "", source.head(source.size).decode(errors="replace"))
    if not re.search(r"(?i)type:\s*ensight\s+gold", text):
        raise source.error("this is EnSight 6, or a server-of-servers file. Export one EnSight Gold case.")
    # VTK reads the case file in its own way, so no word in it may lead out of the folder.
    for word in re.split(r"""[\s"]+|(?<=\w\w):""", text):
        if not is_below(word):
            upload.need_below(source, word)
    cut = _CUT_NUMBER.search(source.head(source.size)[-30:])
    if any(len(values.split()) < int(count) for count, values in _TIMES.findall(text)) or cut:
        raise ValueError("it lists fewer times than it has steps")
    files = dict(upload.need_below(source, name) for name in _names(source, upload))
    variables = {
        (found[1], words[-2]): _matching(source, upload, words[-1])
        for key, words in _lines(source)
        if (found := _VARIABLE.fullmatch(key)) and len(words) > 1
    }
    tidy = b"".join(
        line.rstrip() + b"\n" for line in source.head(source.size).splitlines()
    )  # VTK keeps spaces in names
    return ReadingPlan(files | {"main.case": Source.of(tidy, source.name)}, partial(_read, variables))


def _read(variables: Mapping[tuple[str, str], list[str]], source: Source, folder: Path) -> Iterator[TimeStep]:
    """VTK makes up the values that a short file lacks, so each file must hold as many as some step was given."""
    from vtkmodules.vtkIOEnSight import vtkGenericEnSightReader

    reader = vtkGenericEnSightReader()
    reader.SetCaseFileName(str(folder / "main.case"))
    reader.ReadAllVariablesOn()
    given = defaultdict[tuple[str, str], Counter[int]](Counter)  # the most values on a mesh of each size
    for step in Converter(source, _TENSORS).steps(reader):
        parts = list(leaves(reader.GetOutputDataObject(0)))
        for place, name in variables:
            arrays = [(part.GetPointData() if place == "node" else part.GetCellData()).GetArray(name) for part in parts]
            values = sum(array.GetNumberOfValues() for array in arrays if array is not None)
            given[place, name] |= Counter({sum(part.GetNumberOfCells() for part in parts): values})
        yield step
    for variable, names in variables.items():
        for name in names:
            content = (folder / name).read_bytes()
            if _values_in(content) not in (None, *given[variable].values()) or _CUT_NUMBER.search(content[-30:]):
                raise ValueError(f"{name} does not have a value for each {variable[0]}")


def _values_in(content: bytes) -> float | None:
    """What a variable's file holds besides its title, keywords and part numbers; None if that is not all it takes."""
    if _IRREGULAR.search(content):
        return None
    if binary := b"\0" in content[80:]:
        keywords, count = re.findall(_KEYWORD + rb"[\0 ]", content[80:]), len(content) / 4 - 20
    else:
        body = content.partition(b"\n")[2]
        keywords, count = re.findall(_KEYWORD, body), len(body.split())
    for word, undefined in keywords:
        count -= (20 if binary else 1 + bool(undefined)) + (word == b"part") + bool(undefined)
    return count


ENSIGHT = MeshFormat(
    "ensight", "an EnSight case", lambda source, head: bool(_SIGNATURE.search(head)), _plan, _names, _clutter
)
