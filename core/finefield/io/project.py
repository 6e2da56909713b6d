"""The project file: a study, its emulators and saved results, in one HDF5 file that is only ever replaced whole."""

from __future__ import annotations

import os
import shutil
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from filelock import FileLock

from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.io import codec
from finefield.stored import stored
from finefield.study import Level, Study

FORMAT = "finefield project"
VERSION = 1
PathLike = str | os.PathLike[str]

# The projects used last, by revision, so that a page's rerun costs one look at the file's header.
_RECENT: OrderedDict[Path, tuple[str, Project]] = OrderedDict()
_RECENT_LIMIT = 8
_RECENT_LOCK = threading.Lock()


@stored("Result")
@dataclass(frozen=True, eq=False)
class Result:
    """A saved result, with the fingerprint of the study that it came from."""

    value: Any
    fingerprint: str


@dataclass(frozen=True, eq=False)
class Project:
    """All that a project file holds. `scripted` is true while nothing but `save` has written the file."""

    name: str = ""
    study: Study | None = None
    emulators: dict[str, Emulator] = field(default_factory=dict)
    active: str = ""
    results: dict[str, dict[str, Result]] = field(default_factory=dict)
    scripted: bool = False

    @property
    def title(self) -> str:
        return self.name or (self.study.name if self.study is not None else "") or "Untitled project"

    def need_study(self) -> Study:
        if self.study is None:
            raise FinefieldError("The project has no runs yet. Add them on the Data page or with `finefield import`.")
        return self.study

    def emulator(self, name: str | None = None) -> Emulator:
        """The emulator of that method; by default the active one."""
        if not self.emulators:
            raise FinefieldError(
                "The project has no emulator yet. Train one on the Train page or with `finefield fit`."
            )
        name = name or (self.active if self.active in self.emulators else list(self.emulators)[-1])
        if name not in self.emulators:
            raise FinefieldError(f"The project has no {name!r} emulator. It has: {', '.join(self.emulators)}.")
        return self.emulators[name]

    def out_of_date(self, item: Emulator | Result) -> bool:
        """Whether the data has changed since `item` was made."""
        fingerprint = item.fingerprint if isinstance(item, Result) else item.study.fingerprint
        return self.study is not None and fingerprint != self.study.fingerprint

    def with_study(self, study: Study) -> Project:
        return replace(self, study=study)

    def with_emulator(self, emulator: Emulator) -> Project:
        """Add `emulator` as the active one, in place of any other of its method."""
        study = emulator.study if self.study is None else self.study
        emulators = self.emulators | {emulator.method: emulator}
        return replace(self, study=study, emulators=emulators, active=emulator.method)

    def without_emulator(self, name: str) -> Project:
        emulators = {method: emulator for method, emulator in self.emulators.items() if method != name}
        return replace(
            self, emulators=emulators, active=next(iter(emulators), "") if self.active == name else self.active
        )

    def saved(self, kind: str) -> dict[str, Result]:
        """The results of one kind by name, oldest first."""
        return dict(self.results.get(kind, {}))

    def result(self, kind: str, name: str, default: Any = None) -> Any:
        saved = self.saved(kind)
        return saved[name].value if name in saved else default

    def with_result(self, kind: str, name: str, value: Any, study: Study | None = None) -> Project:
        """Add a result computed from `study`, which is by default the current one."""
        study = self.study if study is None else study
        result = Result(value, "" if study is None else study.fingerprint)
        return replace(
            self, results=self.results | {kind: self.without_result(kind, name).saved(kind) | {name: result}}
        )

    def without_result(self, kind: str, name: str) -> Project:
        others = {key: result for key, result in self.saved(kind).items() if key != name}
        return replace(self, results=self.results | {kind: others})


def save(item: Emulator | Study, path: PathLike, overwrite: bool = False) -> None:
    """Put an emulator or a study in the project file at `path`, beside what the file already holds.

    A save that would lose runs gathered elsewhere is refused. `overwrite=True` replaces the whole file.
    """
    if not isinstance(item, Emulator | Study):
        raise FinefieldError(f"save takes an emulator or a study and then a path, but got a {type(item).__name__}.")
    study = item.study if isinstance(item, Emulator) else item
    with _locked(path) as target:
        old = Project(scripted=True) if overwrite or not _exists(target) else read(target, fresh=True)
        if old.study is not None and not _may_replace(old, old.study, item):
            raise FinefieldError(
                f"{target.name} holds runs that this study lacks, and saving would lose them. "
                "Save under another name, or pass overwrite=True to replace the whole project."
            )
        new = replace(old, study=study, active="")
        _write(new.with_emulator(item) if isinstance(item, Emulator) else new, target)


def load(path: PathLike, what: str | None = None) -> Any:
    """The active emulator of a project file, or its study if it has none. `what` asks for a method, or for "study"."""
    project = read(path, fresh=True)
    if what == "study" or not (what or project.active):
        return project.need_study()
    emulator = project.emulator(what)
    if what is None and project.out_of_date(emulator):
        raise FinefieldError(
            f"The data in {Path(path).name} has changed since its emulator was trained. Train again on "
            f"load(path, 'study'), or ask for the old emulator with load(path, {emulator.method!r})."
        )
    return emulator


def read(path: PathLike, fresh: bool = False) -> Project:
    """The project at `path`. Unless `fresh`, an unchanged file gives the same objects as last time."""
    path = Path(path).resolve()
    with _opened(path) as file:
        if fresh:
            return _decode(file)
        revision, project = _RECENT.get(path, ("", None))
        if project is None or revision != _text(file, "revision"):
            project = _decode(file)
        _remember(path, _text(file, "revision"), project)
        return project


def read_title(path: Path) -> str:
    """A project's title, without reading its data."""
    with _opened(path) as file:
        return _text(file, "title")


def update(path: PathLike, change: Callable[[Project], Project], start: Callable[[], Project] = Project) -> Project:
    """Apply `change` to the file's latest contents, or to `start()` if there is no file. Other writers wait."""
    with _locked(path) as target:
        project = replace(change(read(target) if _exists(target) else start()), scripted=False)
        _remember(target, _write(project, target), project)
        return project


def _may_replace(project: Project, old: Study, item: Emulator | Study) -> bool:
    new = item.study if isinstance(item, Emulator) else item
    # A script that is run again saves over what it saved before.
    trained = any(not project.out_of_date(emulator) for emulator in project.emulators.values())
    if project.scripted and (trained or item is new):
        return True
    levels = all(any(_holds(level, part) for level in new.levels) for part in old.levels)
    return levels and (old.test is None or any(_holds(level, old.test) for level in (new.test, *new.levels) if level))


def _holds(level: Level, part: Level) -> bool:
    """Whether every run of `part` is in `level`, with the same results."""
    rows = {design.tobytes(): row for row, design in enumerate(level.inputs)}
    return all(
        design.tobytes() in rows
        and all(
            name in level.values
            and np.array_equal(level.values[name][rows[design.tobytes()]], values[i], equal_nan=True)
            for name, values in part.values.items()
        )
        for i, design in enumerate(part.inputs)
    )


def _exists(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _remember(path: Path, revision: str, project: Project) -> None:
    with _RECENT_LOCK:
        _RECENT[path] = revision, project
        _RECENT.move_to_end(path)
        if len(_RECENT) > _RECENT_LIMIT:
            _RECENT.popitem(last=False)


def _text(file: h5py.File, name: str) -> str:
    return bytes(file.attrs[name]).decode()


def _decode(file: h5py.File) -> Project:
    project = Project(**codec.read(file))
    sound = (
        isinstance(project.name, str)
        and isinstance(project.active, str)
        and isinstance(project.study, Study | None)
        and all(isinstance(emulator, Emulator) for emulator in project.emulators.values())
        and all(isinstance(result, Result) for kind in project.results.values() for result in kind.values())
    )
    if not sound:
        raise ValueError("its parts are not those of a project")
    return project


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    """The file, checked to be a project that this version can read. Any damage becomes a plain message."""
    if not path.is_file():
        raise FinefieldError(
            f"There is no project file at {path}. Check the name, or make one with `finefield import`."
        )
    foreign = FinefieldError(
        f"{path.name} is not a Finefield project. Choose another file; solver results are imported."
    )
    try:
        if not h5py.is_hdf5(path):
            raise foreign
        # The file is never changed in place, so HDF5's own lock, which network drives often refuse, is not needed.
        with h5py.File(path, "r", locking=False) as file:
            if not isinstance(file.attrs.get("format"), bytes) or _text(file, "format") != FORMAT:
                raise foreign
            if (version := int(file.attrs["version"])) > VERSION:
                raise FinefieldError(
                    f"{path.name} was saved by a newer Finefield (format {version}; this one reads up to {VERSION}). "
                    "Upgrade Finefield to open it."
                )
            yield file
    except PermissionError as error:
        raise FinefieldError(f"{path.name} cannot be read: permission is denied.") from error
    except (OSError, LookupError, TypeError, ValueError, AttributeError, RuntimeError, OverflowError) as error:
        reason = f" ({error})" if type(error) is ValueError else ""
        raise FinefieldError(
            f"{path.name} is incomplete or damaged{reason}. Copy or download it again, or go back to an earlier copy."
        ) from error


@contextmanager
def _locked(path: PathLike) -> Iterator[Path]:
    target = Path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise FinefieldError(f"Cannot save to {target}: give a file name, in a folder that exists.")
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise _unsaved(target, error) from error
    try:
        yield target
    finally:
        lock.release()


def _unsaved(target: Path, error: Exception) -> FinefieldError:
    number = getattr(error, "errno", None)
    reason = os.strerror(number) if number else "the write failed"
    return FinefieldError(
        f"{target.name} could not be saved ({reason}) and is as it was. Check the folder's free space and permissions."
    )


def _write(project: Project, target: Path) -> str:
    """Write beside the target and then swap, so that a crash leaves the old file whole. Returns the revision."""
    revision = uuid.uuid4().hex
    partial = target.with_name(f".{target.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with h5py.File(partial, "x", locking=False) as file:
            if target.exists():
                shutil.copymode(target, partial)
            for name, text in {"format": FORMAT, "revision": revision, "title": project.title[:200]}.items():
                file.attrs[name] = np.bytes_(text.encode(errors="replace"))
            file.attrs["version"] = VERSION
            codec.write(file, {part.name: getattr(project, part.name) for part in fields(project)})
        with partial.open("r+b") as stream:
            os.fsync(stream.fileno())
        _swap(partial, target)
    except (OSError, RuntimeError) as error:
        raise _unsaved(target, error) from error
    finally:
        partial.unlink(missing_ok=True)
    return revision


def _swap(partial: Path, target: Path) -> None:
    # Windows refuses while a reader has the target open, which is never for long.
    for _ in range(100):
        try:
            return os.replace(partial, target)
        except PermissionError:
            time.sleep(0.05)
    os.replace(partial, target)
