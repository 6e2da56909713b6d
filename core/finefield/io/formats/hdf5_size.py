"""Whether an HDF5 file is longer than it says. The library notices only one that is shorter."""

from typing import IO

from finefield.io.formats.lines import AGAIN
from finefield.io.formats.source import Source

HDF5 = b"\x89HDF\r\n\x1a\n"
_BLOCK = 512


def check_length(source: Source, stream: IO[bytes]) -> None:
    """Bytes put into the last array shift its numbers, and push as many past the end that the superblock states.

    What programs leave there is allowed: padding to a whole block, a stretch of zeros, or a line ending.
    """
    size, start = stream.seek(0, 2), 0
    while stream.seek(start) < size and not (head := stream.read(128)).startswith(HDF5):
        start = max(2 * start, _BLOCK)  # past a user block, such as MATLAB's
    if start >= size or not size % _BLOCK:
        return
    version = head[8]
    width, at = (head[13], 24 + 4 * version) if version < 2 else (head[9], 12)
    base, _, end = (int.from_bytes(head[at + n * width :][:width], "little") for n in range(3))
    # Versions of the library differ in whether the end counts from the user block or from the superblock.
    if size <= (last := end - base + start) or size == end + start:
        return
    stream.seek(last)
    rest = stream.read(_BLOCK)
    if rest not in (b"\n", b"\r\n") and (len(rest) < 64 or any(rest)):
        raise source.error(f"it has {size:,} bytes where its header says {last:,}, so numbers may be shifted. {AGAIN}")
