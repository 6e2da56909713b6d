"""A project: a study, its emulators and saved results, in one HDF5 file."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py

from finefield.emulators import METHODS, Emulator
from finefield.errors import FinefieldError
from finefield.io import disk, format1, format2, parts
from finefield.io.format2 import ProjectContents
from finefield.quantities import define
from finefield.stored import stored
from finefield.study import Run, Study

if TYPE_CHECKING:
    pass

PathLike = str | os.PathLike[str]

UNTITLED = "Untitled project"

# The projects used last, so that a page's rerun costs one look at the file's header, and a change only what it changes.
_RECENT: OrderedDict[Path, _State] = OrderedDict()
_RECENT_LIMIT, _RECENT_BYTES = 8, 2**31  # the last two are kept whatever their size
_RECENT_LOCK = threading.Lock()


@stored("Result")
@dataclass(frozen=True, eq=False)
class SavedResult:
    """A saved result, with the fingerprint of its study and a digest of each thing that it was made from, by name."""

    value: Any
    fingerprint: str
    made_from: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Project:
    """All that a project file holds. `scripted` is true while nothing but `save` has written the file."""

    name: str = ""
    study: Study | None = None
    emulators: dict[str, Emulator] = field(default_factory=dict)
    active: str = ""
    results: dict[str, dict[str, SavedResult]] = field(default_factory=dict)
    scripted: bool = False
    morphs: tuple[Any, ...] = ()  # of the study, held only so that it finds them

    @property
    def title(self) -> str:
        return self.name or (self.study.name if self.study is not None else "") or UNTITLED

    def named(self, default: str) -> Project:
        """The project with the name `default`, unless it or its study has one."""
        return replace(self, name=default) if self.title == UNTITLED else self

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

    def out_of_date(self, item: Emulator | SavedResult) -> bool:
        """Whether the data has changed since `item` was made."""
        fingerprint = item.fingerprint if isinstance(item, SavedResult) else item.study.fingerprint
        return self.study is not None and fingerprint != self.study.fingerprint

    def with_study(self, study: Study) -> Project:
        """With `study` in place of its own. Named quantities stay, unless `study` defines them anew."""
        return self._naming(study, (self.study.quantities if self.study is not None else {}) | study.quantities)

    def defining(self, quantities: Mapping[str, str | None]) -> Project:
        """With quantities named, or names removed, as by `ff.define`: for the study and every emulator."""
        study = define(self.need_study(), quantities)
        return self._naming(study, study.quantities)

    def _naming(self, study: Study, quantities: Mapping[str, str]) -> Project:
        study = study.with_quantities(quantities)
        emulators = {method: emulator.following(study) for method, emulator in self.emulators.items()}
        return replace(self, study=study, emulators=emulators)

    def with_emulator(self, emulator: Emulator) -> Project:
        """Add `emulator` as the active one, in place of any other of its method."""
        study = emulator.study if self.study is None else self.study
        emulators = self.emulators | {emulator.method: emulator.following(study)}
        return replace(self, study=study, emulators=emulators, active=emulator.method)

    def without_emulator(self, name: str) -> Project:
        """If it was the active one, the best guess takes over: current before out of date, and the yardstick last."""
        emulators = {method: emulator for method, emulator in self.emulators.items() if method != name}
        ranked = sorted(
            (method for method in METHODS if method in emulators),
            key=lambda method: (METHODS[method].levels == "finest", self.out_of_date(emulators[method])),
        )
        active = self.active if self.active in emulators else next(iter(ranked), "")
        return replace(self, emulators=emulators, active=active)

    def saved(self, kind: str) -> dict[str, SavedResult]:
        """The results of one kind by name, oldest first."""
        return dict(self.results.get(kind, {}))

    def result(self, kind: str, name: str, default: Any = None) -> Any:
        saved = self.saved(kind)
        return saved[name].value if name in saved else default

    def with_result(
        self, kind: str, name: str, value: Any, study: Study | None = None, made_from: dict[str, str] | None = None
    ) -> Project:
        """Add a result computed from `study`, which is by default the current one."""
        study = self.study if study is None else study
        result = SavedResult(value, "" if study is None else study.fingerprint, made_from or {})
        return replace(
            self, results=self.results | {kind: self.without_result(kind, name).saved(kind) | {name: result}}
        )

    def without_result(self, kind: str, name: str) -> Project:
        others = {key: result for key, result in self.saved(kind).items() if key != name}
        return replace(self, results=self.results | {kind: others})


@dataclass(frozen=True)
class _State:
    """A project as its file holds it. A file of an older format, or none, has no `contents` to build on."""

    project: Project
    revision: str = ""
    contents: ProjectContents | None = None
    size: int = 0


def save(item: Emulator | Study, path: PathLike, overwrite: bool = False) -> None:
    """Put an emulator or a study in a project file, beside what the file already holds. See docs/project-file.md.

    Parameters
    ----------
    item
        An emulator, which is saved with its study, or a study alone.
    path
        Such as "pump.h5".
    overwrite
        If True, replace the whole file. Otherwise a save that would lose runs gathered elsewhere is refused.

    Examples
    --------
    >>> ff.save(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]}), "line.h5")
    >>> ff.load("line.h5").outputs
    ('y',)
    """
    if not isinstance(item, Emulator | Study):
        raise FinefieldError(f"save takes an emulator or a study and then a path, but got a {type(item).__name__}.")
    study = item.study if isinstance(item, Emulator) else item
    with disk.locked(path) as target:
        state = _State(Project(scripted=True)) if overwrite or not _exists(target) else _latest(target)
        old = state.project
        if old.study is not None and not _may_replace(old, old.study, item):
            raise FinefieldError(
                f"{target.name} holds runs that this study lacks, and saving would lose them. "
                "Save under another name, or pass overwrite=True to replace the whole project."
            )
        # Names given on a page or by a command are kept. A script's own are as it leaves them.
        new = replace(old._naming(study, study.quantities) if old.scripted else old.with_study(study), active="")
        _write(new.with_emulator(item) if isinstance(item, Emulator) else new, target, state)


def load(path: PathLike, what: str | None = None) -> Any:
    """Read an emulator or a study from a project file.

    Parameters
    ----------
    path
        Such as "pump.h5".
    what
        A method's name for its emulator, or "study". By default the emulator in use, or the study if there is none.

    Returns
    -------
    Emulator or Study
        As it was saved.

    Raises
    ------
    FinefieldError
        If the data has changed since the emulator in use was trained, unless `what` names its method.

    Examples
    --------
    >>> ff.save(ff.fit(ff.Study.from_arrays([[0, 1, 2, 3, 4]], {"y": [[1, 3, 5, 7, 9]]})), "line.h5")
    >>> ff.load("line.h5").method, ff.load("line.h5", "study").outputs
    ('auto', ('y',))
    """
    target = Path(path).resolve()
    with disk.opened(target) as file:
        project = _remember(target, _decode(file)).project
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
    """The project at `path`. Unless `fresh`, whatever has not changed gives the same objects as last time."""
    path = Path(path).resolve()
    if not fresh:
        return _latest(path).project
    with disk.opened(path) as file:
        return _decode(file).project


def read_title(path: Path) -> str:
    """A project's title, without reading its data."""
    with disk.opened(path) as file:
        return disk.text(file, "title")


def update(path: PathLike, change: Callable[[Project], Project], start: Callable[[], Project] = Project) -> Project:
    """Apply `change` to the file's latest contents, or to `start()` if there is no file. Other writers wait."""
    with disk.locked(path) as target:
        state = _latest(target) if _exists(target) else _State(start())
        project = replace(change(state.project), scripted=False)
        _write(project, target, state)
        return project


def as_bytes(project: Project) -> bytes:
    """The file of `project`, for a download."""
    return disk.as_bytes(project.title, _contents(project))


def _may_replace(project: Project, old: Study, item: Emulator | Study) -> bool:
    new = item.study if isinstance(item, Emulator) else item
    if new.runs[: len(old.runs)] == old.runs:
        return True
    # A script that is run again saves over what it saved before.
    trained = any(not project.out_of_date(emulator) for emulator in project.emulators.values())
    if project.scripted and (trained or item is new):
        return True
    lost = {each for run in old.runs if run.status != "replaced" for each in _results(run)}
    lost -= {each for run in new.runs for each in _results(run)}
    # A study of format 1 has only what was made of its runs: the median of repeats, or values with their mask.
    return not lost or lost <= {
        (design.tobytes(), parts.array_key(row))
        for level in (each.alone or each for each in (*new.levels, *filter(None, [new.test])))
        for output in filter(level.on_one_mesh, level.outputs)
        for design, row in zip(level.inputs, level.rows(output), strict=True)
    }


def _results(run: Run) -> set[tuple[bytes, str]]:
    """By their numbers alone, so that a change of name, unit or level loses nothing."""
    return {(run.design.tobytes(), parts.array_key(each.values)) for each in run.outputs.values()}


def _exists(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _remember(path: Path, state: _State) -> _State:
    with _RECENT_LOCK:
        _RECENT[path] = state
        _RECENT.move_to_end(path)
        while len(_RECENT) > _RECENT_LIMIT or (
            len(_RECENT) > 2 and sum(each.size for each in _RECENT.values()) > _RECENT_BYTES
        ):
            _RECENT.popitem(last=False)
    return state


def _latest(path: Path) -> _State:
    with disk.opened(path) as file:
        state = _RECENT.get(path)
        if state is None or state.revision != disk.text(file, "revision"):
            state = _decode(file, state.contents if state else None)
        return _remember(path, state)


def _decode(file: h5py.File, known: ProjectContents | None = None) -> _State:
    if file.attrs["version"] == 1:
        values, contents = format1.read(file), None
    else:
        values, contents = format2.read(file, known or ProjectContents())
    project = Project(**values)
    sound = (
        isinstance(project.name, str)
        and isinstance(project.active, str)
        and isinstance(project.study, Study | None)
        and all(isinstance(emulator, Emulator) for emulator in project.emulators.values())
        and all(isinstance(result, SavedResult) for kind in project.results.values() for result in kind.values())
    )
    if not sound:
        raise ValueError("its parts are not those of a project")
    return _State(project, disk.text(file, "revision"), contents, file.id.get_filesize())


def _contents(project: Project, old: ProjectContents | None = None) -> ProjectContents:
    values = {part.name: getattr(project, part.name) for part in fields(project)}
    return ProjectContents.of(values | {"morphs": () if project.study is None else project.study.morphs_so_far}, old)


def _write(project: Project, target: Path, old: _State) -> None:
    contents = _contents(project, old.contents)
    revision = disk.write(target, project.title, contents, old.contents, old.revision)
    _remember(target, _State(project, revision, contents, target.stat().st_size))
