"""Counting the numbers in VTK's XML text. VTK takes as many as it expects, so one too many shifts the rest unseen."""

import math
import re
from collections.abc import Iterator
from xml.etree import ElementTree

_KINDS = ("Cells", "Verts", "Lines", "Strips", "Polys")
# A sign starts a new number even with no space before it, as in Fortran's fixed columns.
_NUMBER = re.compile(r"(?:[-+]|(?<![\d.]))(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf)\S*)")


def parsed(content: bytes) -> ElementTree.Element:
    """Without the appended data, which need not be XML."""
    text, appended, _ = content.partition(b"<AppendedData")
    return ElementTree.fromstring(text + b"</VTKFile>" * bool(appended))


def check_counts(content: bytes) -> None:
    """Raise ValueError if an array in text holds more than its piece declares."""
    if not re.search(rb"""format\s*=\s*["']ascii""", content):
        return
    for piece in parsed(content).iter("Piece"):
        for array, rows in _declared(piece):
            if array.get("format") == "ascii" and array.get("type") != "String":
                name, wanted = array.get("Name", "Points"), rows * int(array.get("NumberOfComponents") or 1)
                rest, count = _NUMBER.subn("", array.text or "")
                if rest.strip():
                    raise ValueError(f"{name!r} has {rest.split()[0][:20]!r} among its numbers")
                if count > wanted:
                    raise ValueError(f"{name!r} has {count:,} values where {wanted:,} are declared")


def _declared(piece: ElementTree.Element) -> Iterator[tuple[ElementTree.Element, int]]:
    """The arrays of a piece, each with the number of its rows."""
    ends = list(map(int, piece.get("Extent", "").split()))
    if sides := [high - low for low, high in zip(ends[::2], ends[1::2], strict=False)]:
        points, cells = math.prod(side + 1 for side in sides), math.prod(max(side, 1) for side in sides)
        yield from zip(piece.iterfind("Coordinates/DataArray"), (side + 1 for side in sides), strict=False)
    else:
        counts = {kind: int(piece.get(f"NumberOf{kind}") or 0) for kind in _KINDS}
        points, cells = int(piece.get("NumberOfPoints") or 0), sum(counts.values())
        for kind, count in counts.items():
            arrays = {each.get("Name"): each for each in piece.iterfind(f"{kind}/DataArray")}
            offsets = (arrays["offsets"].text or "").split() if "offsets" in arrays else []
            if count and offsets and offsets[-1].isdigit() and "connectivity" in arrays:
                yield from ((arrays["offsets"], count), (arrays["connectivity"], int(offsets[-1])))
    for holder, rows in {"Points": points, "PointData": points, "CellData": cells}.items():
        yield from ((array, rows) for array in piece.iterfind(f"{holder}/DataArray") if rows > 0)
