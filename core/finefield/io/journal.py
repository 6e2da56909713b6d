"""Changing a file in place, all at once or not at all.

A draft puts new bytes past the file's end, where no reader looks, and holds changes to older bytes in memory. To
commit, it appends those changes as a journal, copies them into place, and cuts the journal off. A file that ends in a
whole journal is read as if the copying had finished, so it is sound at every moment, with nothing beside it.
"""

import errno
import io
import os
import struct
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

_PAGE = 4096
_OFFSET = struct.Struct("<Q")
_END = struct.Struct("<QQI8s")  # the file's size once changed, the number of pages, their CRC-32, and _MARK
_MARK = b"ff-redo1"


class Committed(io.RawIOBase):
    """What was last committed to `file`. The caller holds its lock."""

    def __init__(self, file: io.FileIO) -> None:
        self.file, self.position = file, 0
        self.size, self.pages = _journal(file)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        target, start = memoryview(buffer).cast("B"), self.position
        _read(self.file, start, target)
        for page, inside, outside in _spans(start, len(target)) if self.pages else ():
            if page in self.pages:
                target[outside] = self.pages[page][inside]
        self.position += len(target)
        return len(target)


class Transaction(Committed):
    """`file` with changes that no reader sees until `commit`. The caller holds its lock, exclusively.

    Writing never fails, since HDF5 may crash if it does. `check` and `commit` raise the error instead.
    """

    def __init__(self, file: io.FileIO) -> None:
        super().__init__(file)
        if self.pages:
            self._apply()
        self.original = self.size
        self.error: OSError | None = None

    def write(self, buffer: Any) -> int:
        data, start = memoryview(buffer).cast("B"), self.position
        # The page in which the file ends is held too, so that each page is either in memory or on disk.
        held = min(max(self.original + -self.original % _PAGE - start, 0), len(data))
        if self.error is None and held < len(data):
            try:
                _write(self.file, start + held, data[held:])
            except OSError as error:
                self.error = error
        for page, inside, outside in _spans(start, held if self.error is None else len(data)):
            if page not in self.pages:
                self.pages[page] = _read(self.file, page, memoryview(bytearray(_PAGE)))
            self.pages[page][inside] = data[outside]
        self.position += len(data)
        self.size = max(self.size, self.position)
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self.size = self.position if size is None else size
        return self.size

    def check(self) -> None:
        if self.error is not None:
            raise self.error

    def commit(self) -> None:
        self.check()
        if not self.pages:
            self.file.truncate(self.size)
            os.fsync(self.file.fileno())
            return
        # Nothing may reach the disk later than the journal that relies on it.
        os.fsync(self.file.fileno())
        body = b"".join(part for page, data in self.pages.items() for part in (_OFFSET.pack(page), data))
        end = max(self.size, self.file.seek(0, os.SEEK_END))
        journal = body + _END.pack(self.size, len(self.pages), _checksum(body, self.size), _MARK)
        _write(self.file, end + -end % _PAGE, memoryview(journal))
        os.fsync(self.file.fileno())
        self.original = end + -end % _PAGE + len(journal)
        try:
            self._apply()
        except OSError:
            return  # A disk that copies on write may be too full for this. The journal stands, so the change is made.

    def abandon(self) -> None:
        """Give back the room that an uncommitted draft took."""
        if self.file.seek(0, os.SEEK_END) > self.original:
            self.file.truncate(self.original)

    def _apply(self) -> None:
        for page, data in self.pages.items():
            _write(self.file, page, data[: max(self.size - page, 0)])
        os.fsync(self.file.fileno())
        self.file.truncate(self.size)
        self.pages = {}


@contextmanager
def lock(file: io.FileIO, exclusive: bool, seconds: float) -> Iterator[bool]:
    """Lock `file` as HDF5 does. Gives False if its drive has no locks, and raises TimeoutError if it stays busy."""
    deadline, held = time.monotonic() + seconds, False
    while not held:
        try:
            _set_lock(file, "exclusive" if exclusive else "shared")
            held = True
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                break
            if time.monotonic() > deadline:
                raise TimeoutError from None
            time.sleep(0.002)
    try:
        yield held
    finally:
        if held:  # closing would not do, if a process has been forked meanwhile
            _set_lock(file, "none")


def _set_lock(file: io.FileIO, kind: Literal["shared", "exclusive", "none"]) -> None:
    if sys.platform == "win32":
        import msvcrt

        # These locks are never shared, and they bar the bytes that they cover, so this one is far past the end.
        file.seek(2**40)
        msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK if kind == "none" else msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        operations = {"shared": fcntl.LOCK_SH, "exclusive": fcntl.LOCK_EX, "none": fcntl.LOCK_UN}
        fcntl.flock(file, operations[kind] | fcntl.LOCK_NB)


def _journal(file: io.FileIO) -> tuple[int, dict[int, memoryview]]:
    """The committed size of the file, and any pages that have yet to be copied into place."""
    length = file.seek(0, os.SEEK_END)
    size, count, checksum, mark = _END.unpack(_read(file, max(length - _END.size, 0), memoryview(bytearray(_END.size))))
    step = _OFFSET.size + _PAGE
    start = length - _END.size - count * step
    if mark != _MARK or start < size:
        return length, {}
    body = _read(file, start, memoryview(bytearray(count * step)))
    if _checksum(body, size) != checksum:
        return length, {}
    return size, {
        _OFFSET.unpack_from(body, at)[0]: body[at + _OFFSET.size : at + step] for at in range(0, len(body), step)
    }


def _checksum(body: bytes | memoryview, size: int) -> int:
    return zlib.crc32(body, zlib.crc32(_OFFSET.pack(size)))


def _spans(start: int, length: int) -> Iterator[tuple[int, slice, slice]]:
    """Each page that a stretch of the file touches, with the shared bytes' place in the page and in the stretch."""
    for page in range(start - start % _PAGE, start + length, _PAGE) if length else ():
        low, high = max(page, start), min(page + _PAGE, start + length)
        yield page, slice(low - page, high - page), slice(low - start, high - start)


def _read(file: io.FileIO, start: int, target: memoryview) -> memoryview:
    """Fill `target`, with zeros past the file's end."""
    file.seek(start)
    done = 0
    while done < len(target) and (count := file.readinto(target[done:])):
        done += count
    target[done:] = bytes(len(target) - done)
    return target


def _write(file: io.FileIO, start: int, data: memoryview) -> None:
    file.seek(start)
    while data:
        data = data[file.write(data) :]
