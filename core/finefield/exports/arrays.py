"""An export's constant arrays, each kept once and in the fewest bytes that hold it exactly."""

import base64
from dataclasses import dataclass
from typing import Literal

import numpy as np

Layout = Literal["plain", "turned", "lower"]


@dataclass(frozen=True)
class PackedArray:
    """How to make one array from a block of numbers."""

    block: int
    shape: tuple[int, ...]
    layout: Layout  # the block has the last axis fastest, or the first, or is the rows of a lower triangle


class ArrayPool:
    def __init__(self) -> None:
        self.blocks: list[np.ndarray] = []  # flat and little-endian
        self._places: dict[tuple[str, bytes], int] = {}

    def add(self, array: np.ndarray, lower: bool = False) -> PackedArray:
        """With `lower`, only the lower triangle is wanted."""
        array = _narrowest(np.asarray(array, dtype=float))
        flat = array[np.tri(len(array), dtype=bool)] if lower else array.ravel()
        if (key := (flat.dtype.str, flat.tobytes())) not in self._places:
            if not lower and (turned := self._places.get((flat.dtype.str, array.T.tobytes()))) is not None:
                return PackedArray(turned, array.shape, "turned")
            self._places[key] = len(self.blocks)
            self.blocks.append(flat)
        return PackedArray(self._places[key], array.shape, "lower" if lower else "plain")

    def encoded(self, width: int) -> tuple[list[int], list[str]]:
        """The byte at which each block starts, and lines of Base64, which needs no padding."""
        parts = [block.tobytes() + bytes(-block.nbytes % 8) for block in self.blocks]
        starts = np.cumsum([0, *map(len, parts)]).tolist()
        text = base64.b64encode(b"".join(parts) + bytes(3 - starts[-1] % 3)).decode()
        return starts, [text[start : start + width] for start in range(0, len(text), width)]


@np.errstate(all="ignore")
def _narrowest(array: np.ndarray) -> np.ndarray:
    narrowed = (array.astype(kind) for kind in ("<u1", "<u2", "<i4", "<f4", "<f8"))
    return next(each for each in narrowed if np.array_equal(each, array, equal_nan=True))
