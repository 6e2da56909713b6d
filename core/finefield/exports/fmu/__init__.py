"""The FMU back end: the C model behind FMI 2.0, with its source and its binaries."""

import io
import math
import uuid
import zipfile
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from finefield.errors import FinefieldError
from finefield.exports.c.source import literal, source
from finefield.exports.fmu import binaries
from finefield.exports.fmu.description import description, documentation, type_of
from finefield.exports.model import Constant, Exported
from finefield.exports.names import identifiers
from finefield.exports.replacing import not_ours
from finefield.exports.scripts import filled
from finefield.io.writing import write_files

_MOST_OUTPUTS = 300_000  # each takes 300 bytes of XML, which an importer reads whole


def write(model: Exported, path: Path) -> None:
    """The file's name is the model's identifier."""
    compiler = binaries.compiler()
    if _is_foreign(path):
        raise not_ours(path)
    (identifier,) = identifiers([path.stem])
    firsts = [0, *accumulate(math.prod(each.shape) for each in model.results)]
    if firsts[-1] > _MOST_OUTPUTS:
        raise FinefieldError(
            f"FMI 2.0 has no arrays, so these fields would be {firsts[-1]:,} separate outputs, and the most is "
            f"{_MOST_OUTPUTS:,}. Export quantities of them, such as a maximum or a probe, or choose .c."
        )
    code = source(replace(model, constants=()), identifier).code
    guid = "{" + str(uuid.uuid5(uuid.NAMESPACE_OID, code)) + "}"
    code = filled(
        "fmu/interface.c.in",
        model=code,
        p=identifier,
        guid=guid,
        entries=firsts[-1],
        outside=[each.kind for each in model.results].index("outside"),
        types=", ".join(map(type_of, model.inputs)),
        starts=", ".join(literal(each.default) for each in model.inputs),
        firsts=", ".join(map(str, firsts)),
    )
    tables = [f"resources/{name}.csv" for name in identifiers(each.name for each in model.constants)]
    contents = {
        "modelDescription.xml": description(model, identifier, guid),
        "documentation/index.html": documentation(model, identifier, tables),
        f"sources/{identifier}.c": code.encode(),
        **dict(zip(tables, map(_table, model.constants), strict=True)),
        **binaries.build(compiler, code, identifier),
    }
    write_files({path: _zipped(contents)})


def _is_foreign(path: Path) -> bool:
    """Whether another tool's FMU is there."""
    try:
        with zipfile.ZipFile(path) as archive:
            return b'generationTool="Finefield ' not in archive.read("modelDescription.xml")
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


def _table(constant: Constant) -> bytes:
    rows = np.reshape(constant.values, (len(constant.values), -1)).tolist()
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def _zipped(contents: dict[str, bytes]) -> bytes:
    """With no dates, so that the same model gives the same file."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.startswith("binaries/") else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
