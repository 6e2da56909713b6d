"""Opening and changing a project file, so that no reader, crash or full disk meets it half-written."""

import io
import os
import shutil
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from filelock import FileLock

from finefield.errors import FinefieldError
from finefield.io import format2, journal
from finefield.io.format2 import ProjectContents
from finefield.stored import FORMAT

VERSION = 2

_READERS_WAIT, _WRITERS_WAIT = 60.0, 2.0  # seconds, for each other
_SLACK = 2**19  # bytes of unused room that are never worth a rewrite
# Any HDF5 since 1.8 reads this. With no cache, a row is written without reading the rest of its chunk.
_HDF5 = {"libver": ("v108", "v108"), "rdcc_nbytes": 0}
_DAMAGE = (OSError, LookupError, TypeError, ValueError, AttributeError, RuntimeError, OverflowError)


class NotSaved(FinefieldError):
    """The disk refused a change, and the file is as it was."""

    def __init__(self, target: Path, error: Exception) -> None:
        number = getattr(error, "errno", None)
        self.reason = os.strerror(number) if number else "the write failed"
        super().__init__(
            f"{target.name} could not be saved ({self.reason}) and is as it was. "
            "Check the folder's free space and permissions."
        )


def text(file: h5py.File, name: str) -> str:
    return bytes(file.attrs[name]).decode()


def is_project(stream: IO[bytes]) -> bool:
    """Whether a file says that it is a project, of any version. Nothing else in it is checked."""
    try:
        with h5py.File(stream, "r") as file:
            return _marked(file)
    except _DAMAGE:
        return False


def _marked(file: h5py.File) -> bool:
    return isinstance(file.attrs.get("format"), bytes) and text(file, "format") == FORMAT


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """The file, checked to be a project that this version can read. Any damage becomes a plain message."""
    if not path.is_file():
        raise FinefieldError(
            f"There is no project file at {path}. Check the name, or make one with `finefield import`."
        )
    foreign = FinefieldError(
        f"{path.name} is not a Finefield project. Choose another file; solver results are imported."
    )
    try:
        with io.FileIO(path) as raw, journal.lock(raw, exclusive=False, seconds=_READERS_WAIT):
            view = journal.Committed(raw)
            if view.read(8) != b"\x89HDF\r\n\x1a\n":
                raise foreign
            with h5py.File(view, "r") as file:
                if not _marked(file):
                    raise foreign
                if (version := int(file.attrs["version"])) > VERSION:
                    raise FinefieldError(
                        f"{path.name} was saved by a newer Finefield (format {version}; this one reads up to "
                        f"{VERSION}). Upgrade Finefield to open it."
                    )
                yield file
        if view.pages:
            _finish(path)
    except PermissionError as error:
        raise FinefieldError(f"{path.name} cannot be read: permission is denied.") from error
    except TimeoutError as error:
        raise FinefieldError(f"Another program has {path.name} open for writing. Close it there.") from error
    except _DAMAGE as error:
        reason = f" ({error})" if type(error) is ValueError else ""
        raise FinefieldError(
            f"{path.name} is incomplete or damaged{reason}. Copy or download it again, or go back to an earlier copy."
        ) from error


def _finish(path: Path) -> None:
    """Copy a killed writer's journal into place if that is allowed, since other programs do not read through it."""
    with suppress(OSError), io.FileIO(path, "r+") as raw, journal.lock(raw, exclusive=True, seconds=0) as alone:
        if alone:
            journal.Transaction(raw)


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The turn of one writer. Readers go on meanwhile."""
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise FinefieldError(f"Cannot save to {target}: give a file name, in a folder that exists.")
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise NotSaved(target, error) from error
    try:
        yield target
    finally:
        lock.release()


def write(target: Path, title: str, new: ProjectContents, old: ProjectContents | None, revision: str) -> str:
    """Make the file hold `new`, in a writer's turn. If it is at `revision` it holds `old`. Returns the new revision."""
    partial = target.with_name(f".{target.name}.partial")
    header = {"title": title, "revision": uuid.uuid4().hex}
    try:
        partial.unlink(missing_ok=True)
        if old is None or _wasteful(target, old, new) or not _amend(target, header, old, new, revision):
            _rewrite(target, partial, header, new)
    except OSError as error:
        raise NotSaved(target, error) from error
    return header["revision"]


def as_bytes(title: str, contents: ProjectContents) -> bytes:
    """A whole project file, made without touching a disk."""
    stream = io.BytesIO()
    with h5py.File(stream, "w", **_HDF5) as file:
        _fill(file, {"title": title, "revision": uuid.uuid4().hex}, ProjectContents(), contents, lambda: None)
    return stream.getvalue()


def _wasteful(target: Path, old: ProjectContents, new: ProjectContents) -> bool:
    """Whether so much of the file would be unused or rewritten that a new one is better, and has room."""
    size = new.size
    waste = max(target.stat().st_size - size, new.dropped_from(old))
    return waste > size / 2 + _SLACK and shutil.disk_usage(target.parent).free > size


def _amend(target: Path, header: dict[str, str], old: ProjectContents, new: ProjectContents, revision: str) -> bool:
    """Change the file in place, unless that might disturb someone. A new file, swapped in, never does."""
    with ExitStack() as stack:
        try:
            raw = stack.enter_context(io.FileIO(target, "r+"))
            alone = stack.enter_context(journal.lock(raw, exclusive=True, seconds=_WRITERS_WAIT))
            # A second name for the file may be a backup.
            if not alone or os.fstat(raw.fileno()).st_nlink > 1:
                return False
        except (PermissionError, TimeoutError):
            return False
        draft = journal.Transaction(raw)
        stack.callback(draft.abandon)
        try:
            with _uninterrupted(draft) as check, h5py.File(draft, "r+", **_HDF5) as file:
                if text(file, "revision") != revision:
                    return False
                _fill(file, header, old, new, check)
        except _DAMAGE:
            draft.check()
            return False  # The file is not as it was read, and all that it should hold is in memory.
        draft.commit()
    return True


def _rewrite(target: Path, partial: Path, header: dict[str, str], new: ProjectContents) -> None:
    try:
        with io.FileIO(partial, "x+") as raw:
            if target.exists():
                shutil.copymode(target, partial)
            draft = journal.Transaction(raw)
            with _uninterrupted(draft) as check, h5py.File(draft, "w", **_HDF5) as file:
                _fill(file, header, ProjectContents(), new, check)
            draft.commit()
        _swap(partial, target)
        _sync(target.parent)
    finally:
        with suppress(OSError):
            partial.unlink()


def _fill(
    file: h5py.File, header: dict[str, str], old: ProjectContents, new: ProjectContents, check: Callable[[], None]
) -> None:
    for name, value in {"format": FORMAT, **header}.items():
        encoded = np.bytes_(value[:200].encode(errors="replace"))
        if name not in file.attrs or file.attrs[name] != encoded:
            file.attrs[name] = encoded
    file.attrs.modify("version", VERSION)
    format2.write(file, old, new, check)


@contextmanager
def _uninterrupted(draft: journal.Transaction) -> Iterator[Callable[[], None]]:
    """Hold Ctrl-C back until the check that this gives is called: inside HDF5 it would be a failed write."""
    handler, held = signal.getsignal(signal.SIGINT), list[Any]()

    def release() -> None:
        if held and callable(handler):
            handler(signal.SIGINT, held.pop())

    def check() -> None:
        release()
        draft.check()

    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield check
        return
    signal.signal(signal.SIGINT, lambda _, frame: held.append(frame))
    try:
        yield check
    finally:
        signal.signal(signal.SIGINT, handler)
        release()


def _sync(folder: Path) -> None:
    """Later changes go into the new file, so a power cut must not bring the old one back. Windows has no such call."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _swap(partial: Path, target: Path) -> None:
    # Windows refuses while a reader has the target open, which is never for long.
    for _ in range(100):
        try:
            return os.replace(partial, target)
        except PermissionError:
            time.sleep(0.05)
    os.replace(partial, target)
