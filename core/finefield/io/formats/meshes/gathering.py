"""Sorting an upload into what is read, what is read through another file, and what holds no results."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import PurePosixPath

from finefield.errors import FinefieldError
from finefield.io.formats.contents import Contents
from finefield.io.formats.meshes import foam, foam_legacy, foam_outcome
from finefield.io.formats.meshes.reading import Bundle, mesh_format
from finefield.io.formats.meshes.upload import Upload
from finefield.io.formats.meshes.vtk_files import VTK, is_by_foam
from finefield.io.formats.postprocessing import HISTORIES
from finefield.io.formats.source import Source
from finefield.study.arrays import listing

_STEP = re.compile(r"(?<![^/])data/(?P<ensight>\d{8})/[^/]+$|_(?P<vtk>\d+)(?:\.vtk|/internal\.vtu)$")


@dataclass(frozen=True)
class SortedUpload:
    sources: list[Source]  # to read: a series or a case is one, and the files that it names are not among them
    passed_over: list[str]  # what solvers leave beside their results
    unsolved: list[str]  # case folders without fields
    samples: set[str]  # files in which OpenFOAM sampled the fields of a case that is read whole
    iterated: set[str]  # the histories and exported fields of steady cases
    steps: dict[str, set[int]]  # the step numbers of OpenFOAM's exports, unless their case is known to be transient
    doubts: dict[str, str]  # for the files of cases that did not end well, why
    homes: set[str]  # the folders of runs

    @property
    def notes(self) -> list[str]:
        lists = {
            "Passed over, as they hold no results or only a copy of them": self._kinds_passed_over(),
            "Left out, as OpenFOAM has written no fields in them after time 0": listing(self.unsolved, 10),
        }
        return [f"{text}: {names}." for text, names in lists.items() if names]

    def _kinds_passed_over(self) -> str:
        """By their names within a run's folder, since every run leaves the same ones."""
        files, folders = set[str](), set[str]()
        for path in map(PurePosixPath, self.passed_over):
            if set(map(str, path.parents)).isdisjoint(self.unsolved):
                first, *rest = path.relative_to(next((up for up in path.parents if str(up) in self.homes), "")).parts
                (folders if rest else files).add("*/uniform" if rest[:1] == ["uniform"] else first)
        lists = {"": files, "files in ": folders}
        return ", and ".join(text + listing(sorted(names), 15) for text, names in lists.items() if names)

    def in_context(self, contents: Contents) -> Contents:
        """A sample of a case's fields has their names. It is renamed after its function and file, and set aside."""
        if contents.source not in self.samples or not any(data.coordinates for data in contents.point_data):
            return contents
        function, *_, file = contents.source.rpartition("postProcessing/")[2].split("/") * 2
        where = f"{function} {posixpath.splitext(file)[0]}"
        data = tuple(
            replace(each, fields=tuple(replace(f, name=f"{f.name} on {where}", role="ignored") for f in each.fields))
            for each in contents.point_data
        )
        note = "The case's own fields are read, so samples of them are ignored unless you mark them as fields."
        return replace(contents, point_data=data, notes=(note,))

    def converged(self, contents: Contents) -> Contents:
        """What a steady case calls time counts its iterations, and only the last is a result."""
        times = {time for data in contents.point_data for each in data.parameters for time in each.values.tolist()}
        counted = bool(times) and times <= self.steps.get(contents.source, set())
        contents = replace(contents, doubt=self.doubts.get(contents.source, ""))
        if contents.source not in self.iterated:
            return replace(contents, counted=counted)
        if contents.format not in HISTORIES and not (times and contents.source in self.steps):
            return contents
        data = tuple(
            replace(each, parameters=(), fields=tuple(replace(f, values=f.values[-1:]) for f in each.fields))
            for each in contents.point_data
        )
        return replace(contents, point_data=data, notes=(*contents.notes, foam.LAST_ITERATION))


def gather(given: Sequence[Source]) -> SortedUpload:
    upload, sources = Upload(given), {source.name: source for source in given}
    clutter, unsolved, samples, iterated = set[str](), [], set[str](), set[str]()
    cases = foam.cases(given)
    solved = {case.name: case for case in cases if foam.is_solved(case, upload)}
    for case in cases:
        inside = upload.beside(case)
        own = {each.name for name, each in inside.items() if foam.is_clutter(name, case.name in solved)}
        clutter |= own - set(solved)
        processed = {each.name for name, each in inside.items() if name.startswith("postProcessing/")}
        if processed and foam.unfinished(case, upload):  # or its forces would stay when the case is left out
            clutter |= processed
        elif processed and foam.is_steady(case, upload):
            iterated |= processed
        if case.name in solved:
            samples |= processed
        elif len(own) == len(inside):
            unsolved.append(posixpath.dirname(case.name) or case.name)
    sources |= solved
    loose = [each for each in given if each.name not in clutter]
    sources |= {each.name: each for each in foam_legacy.series(loose, upload)}
    kinds, named, tidied = {}, dict[str, set[str]](), set[tuple[str, str]]()
    for source in [each for each in sources.values() if each.name not in clutter]:
        with suppress(FinefieldError), source.damage("a file"):  # reading it will say what is wrong
            if kind := mesh_format(source, source.head(2**16)):
                kinds[source.name] = kind
                named[source.name] = _found(source, kind.names(source, upload), upload) - {source.name}
                if (folder := (kind.name, posixpath.dirname(source.name))) not in tidied:
                    tidied.add(folder)
                    clutter |= _found(source, kind.clutter(source, upload), upload) - {source.name}
    members = {name: _reached(name, named) for name in sorted(named.keys() - set().union(*named.values()))}
    within = set[str]()
    for name in sorted(members, key=lambda name: -len(members[name])):
        if kinds[name] is VTK and members[name] and members[name] <= within:  # a second list of the same files
            clutter.add(name)
        within |= members[name]
    kept = [each for name, each in sources.items() if name not in within and name not in clutter]
    steps = {name: numbers for name in members if (numbers := _foam_steps(members[name], sources))}
    doubts: dict[str, str] = {}
    for case in cases:
        exports = [name for name in steps if name.startswith(case.name.removesuffix("case.foam"))]
        if foam.is_steady(case, upload):
            iterated.update(exports)
        elif upload.find(case, "system/fvSchemes"):
            steps = {name: own for name, own in steps.items() if name not in exports}
        with suppress(FinefieldError), case.damage("an OpenFOAM case"):
            processed = {each.name for name, each in upload.beside(case).items() if name.startswith("postProcessing/")}
            doubts |= dict.fromkeys((case.name, *processed, *exports), foam_outcome.doubt(case, upload))
    return SortedUpload(
        [_bundled(each, upload, members[each.name]) if members.get(each.name) else each for each in kept],
        [each.name for each in given if each.name in clutter and each.name not in within],
        unsolved,
        samples,
        iterated,
        steps,
        doubts,
        {posixpath.dirname(name) for name in (*members, *(case.name for case in cases))},
    )


def _foam_steps(members: frozenset[str], sources: dict[str, Source]) -> set[int]:
    """foamToVTK and foamToEnsight name their files by the solver's count of steps."""
    found = {name: step for name in members if name in sources and (step := _STEP.search(name))}
    if found and (name := min(found)) and (found[name]["ensight"] or is_by_foam(sources[name])):
        return {int(step["ensight"] or step["vtk"]) for step in found.values()}
    return set()


def _found(source: Source, names: Iterable[str], upload: Upload) -> set[str]:
    return {other.name for name in names if (other := upload.find(source, name))}


def _reached(name: str, named: dict[str, set[str]]) -> frozenset[str]:
    found, fresh = set[str](), named[name]
    while fresh:
        found |= fresh
        fresh = set().union(*(named.get(each, ()) for each in fresh)) - found
    return frozenset(found)


def _bundled(source: Source, upload: Upload, members: frozenset[str]) -> Bundle:
    return Bundle(**{each.name: getattr(source, each.name) for each in fields(Source)}, upload=upload, members=members)
