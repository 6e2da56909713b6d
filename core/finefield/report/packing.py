"""What is sent to the viewer: its data as one run of bytes, and its modules as one script."""

import json
import math
import re
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from finefield.resources import resource

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w/]+\.js)";\n', re.MULTILINE)
_NAMED_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)


def pack(value: Any, shuffle: bool = False) -> bytes:
    """Dictionaries, sequences, numbers, text, arrays and dataclasses, as `unpack.js` reads them.

    With `shuffle`, each array is its numbers' first bytes, then their second, and so on, which compresses better.
    """
    body = bytearray()
    starts: dict[int, tuple[np.ndarray, int]] = {}  # holding each array keeps its id from being used again

    def place(array: np.ndarray) -> dict[str, Any]:
        kind = "int32" if array.dtype.kind in "biu" else array.dtype.name
        if id(array) not in starts:
            starts[id(array)] = array, len(body)
            numbers = array.astype(np.dtype(kind).newbyteorder("<"), copy=False).reshape(-1, 1)
            body.extend(np.ascontiguousarray(numbers).view(np.uint8).tobytes("F" if shuffle else "C"))
            body.extend(bytes(-len(body) % 8))
        return {"$array": kind, "shape": array.shape, "start": starts[id(array)][1], "shuffled": shuffle}

    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return place(np.asarray(item)) if item.ndim else plain(item.item())
        if is_dataclass(item):
            return {part.name: plain(getattr(item, part.name)) for part in fields(item)}
        if isinstance(item, dict):
            return {name: plain(part) for name, part in item.items()}
        if isinstance(item, list | tuple):
            return [plain(part) for part in item]
        if isinstance(item, float) and not math.isfinite(item):
            return {"$float": json.dumps(item)}
        return item

    header = json.dumps(plain(value)).encode()
    header += b" " * (-len(header) % 8)
    return b"".join([len(header).to_bytes(8, "little"), header, body])


@cache
def script(entry: str) -> str:
    """A module of `assets/viewer` joined with all that it imports, since a component and a report take one script."""
    sources: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in sources:
            source = asset(name)
            for imported in _IMPORT.findall(source):
                add(imported)
            sources[name] = _NAMED_EXPORT.sub("", _IMPORT.sub("", source))

    add(entry)
    return "\n".join(sources.values())


def asset(name: str) -> str:
    return (resource("assets") / "viewer" / name).read_text("utf-8")
