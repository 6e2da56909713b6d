"""Outputs whose region moves, aligned over all of a study's levels together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from finefield.digits import counted
from finefield.limits import MAX_MORPHED
from finefield.progress import Progress, finish
from finefield.study import timing
from finefield.study.alignment import Alignment, node_for_node, same_points
from finefield.study.level import Level
from finefield.study.mesh import Mesh
from finefield.study.morphs import Fit, Morph, MorphRequest, was_morphed
from finefield.study.record import Field

Morphs = tuple[Morph | None, ...]  # a level each; None where its runs need no morph, or can have none

_OWN_MORPH = 0.25  # a level gets one if its share of runs that fit is less than this, beside the finer level's
_NOTABLE, _UNEXPLAINED = 0.003, 0.05  # a change of size, and the share of its variance that a plane may leave
_SPARE = 4  # runs more than the plane has terms


@dataclass(frozen=True, eq=False)
class Shapes:
    """Where a region moves at any level, each level is aligned in the first of these ways that suits it.

    - Runs that share cells are taken node for node.
    - A cheaper level whose runs have one mesh keeps it.
    - The rest are morphed onto one reference. A level that will not take it, such as a model without the bolt holes,
      has a reference of its own.

    That is of space. If the runs of any level end at different times, the steps stretch at every level.
    """

    levels: Sequence[Level]  # each aligned alone
    test: Level | None
    choices: np.ndarray  # (inputs,): which are choices
    pinned: Mapping[str, Morphs]  # by output, where they were found for these runs, or for more

    def moves(self, output: str) -> bool:
        """In space or in time. This does not wait for a morph."""
        return self.reshapes(output) or self.stretches(output)

    def reshapes(self, output: str) -> bool:
        """Whether it moves in space."""
        if output not in (known := vars(self).setdefault("_moves", dict.fromkeys(self.pinned, True))):
            levels = self._having(output).values()
            known[output] = any(_space(level, output).moves or _grows(level, output) for level in levels)
        return known[output]

    def stretches(self, output: str) -> bool:
        levels = self._having(output).values()
        if not any(level.alignment(output).stretches for level in levels):
            return False
        # Curves that are morphed follow their ends already.
        return not self.reshapes(output) or any(_is_series(level, output) for level in levels)

    def alignment(self, index: int, output: str) -> Alignment:
        level = self.levels[index]
        if not self.moves(output):
            return level.alignment(output)
        across, fields = self._in_space(index, output), level.fields(output)
        steps = all(timing.has_steps(each.mesh) for each in fields)
        if not steps or not (_is_series(level, output) or self.stretches(output)):
            return across
        # Every level's reference has the same ends, so that they overlie.
        finest = self.levels[max(self._having(output))].fields(output)
        ends = timing.usual_ends(finest if finest[0].mesh else fields) if self.stretches(output) else None
        space = across if _is_series(level, output) else None
        return timing.timed(fields, space, ends, level.references.get(output), partial(level.beside, output))

    def _in_space(self, index: int, output: str) -> Alignment:
        level = self.levels[index]
        if not self.reshapes(output):
            return _space(level, output)
        if (morph := self.morphs(output)[index]) is None:
            own = self._unmorphed(level, output)
            return replace(own, too_large=True) if own.kind == "moving" and index in self._to_morph(output) else own
        return Alignment("morphed", morph.reference, {}, morph=morph, designs=self._tests(output))

    def morphs(self, output: str) -> Morphs:
        return finish(self._morphing(output))

    def steps(self, output: str) -> Iterator[Progress[None]]:
        """All that is slow in aligning an output, but for reading each run at the reference's nodes."""
        yield from (step.without_state() for step in self._morphing(output) if step.state is None)
        if (morph := self.morphs(output)[-1]) is None:
            return
        for done, (mesh, design) in enumerate(tests := self._test_meshes(output)):
            if morph.known(mesh, design) is None:
                yield Progress(done, len(tests), f"Morphing onto {counted(len(tests), 'test run')}", None)
            morph.fit(mesh, design)

    def found(self) -> tuple[Morph | Fit, ...]:
        """The morphs that are known without any work, and their fits to the test runs."""
        found = dict[Morph | Fit, None]()
        for output in dict.fromkeys(output for level in self.levels for output in level.outputs):
            morphs = self.pinned.get(output) or self._known.get(output) or self._recalled(output)
            found |= dict.fromkeys(filter(None, morphs))
            if morphs and (morph := morphs[-1]) is not None:
                found |= dict.fromkeys(filter(None, (morph.known(*each) for each in self._test_meshes(output))))
        return tuple(found)

    def _recalled(self, output: str) -> Morphs:
        """The morphs that an earlier state of the study had, if these are its runs."""
        digests = (mesh.digest for level in self._having(output).values() for mesh, _ in _meshes(level, output, 1))
        steps = self._morphing(output, recalling=True) if any(map(was_morphed, digests)) else ()
        return next((step.state for step in steps if step.state), ())

    @cached_property
    def _known(self) -> dict[str, Morphs]:
        return {}

    def _having(self, output: str) -> dict[int, Level]:
        return {index: level for index, level in enumerate(self.levels) if output in level.outputs}

    def _unmorphed(self, level: Level, output: str) -> Alignment:
        fields = _fields(level, output)
        own = level.alignment(output).space if _is_series(level, output) else level.alignment(output)
        return (None if same_points(fields) else node_for_node(fields)) or own

    def _morphing(self, output: str, recalling: bool = False) -> Iterator[Progress[Morphs | None]]:
        """If only `recalling`, this ends without a state where there would be work to do."""
        if (known := self.pinned.get(output) or self._known.get(output)) is None:
            morphs: list[Morph | None] = [None] * len(self.levels)
            waiting = self._affordable(output) if self.reshapes(output) else []
            while waiting:
                request = self._request(output, waiting)
                if recalling and request.known() is None:
                    return
                for step in request.steps():
                    if (morph := step.state) is None:
                        yield step.without_state()
                assert morph is not None
                shares = {}
                for index in waiting:
                    fits = [morph.fits[mesh.digest] for mesh, _ in _meshes(self.levels[index], output)]
                    morphs[index], shares[index] = morph, np.mean([not fit.fault for fit in fits])
                waiting = [index for index in waiting if shares[index] < _OWN_MORPH * shares[waiting[-1]]]
            known = self._known[output] = tuple(morphs)
        yield Progress(1, 1, "", known)

    def _affordable(self, output: str) -> list[int]:
        """Every run holds all the finest mesh's nodes, so the cheapest levels are left out until there is room."""
        levels = self._to_morph(output)
        each = max(mesh.region.points.size for mesh, _ in _meshes(self.levels[levels[-1]], output)) if levels else 0
        while each * sum(len(self.levels[index]) for index in levels) > MAX_MORPHED:
            del levels[0]
        return levels

    def _to_morph(self, output: str) -> list[int]:
        having, needy, willing = self._having(output), list[int](), list[int]()
        for index, level in having.items():
            fields = _fields(level, output)
            if any(each.mesh is None or not each.mesh.located or timing.is_sweep(each.mesh) for each in fields):
                continue
            if same_points(fields):  # if their masks differ, the outline is a staircase that no morph can follow
                alone = _space(level, output).kind == "shared" and (len(level) == 1 or index == max(having))
                willing += [index] * alone
            elif node_for_node(fields) is None:
                needy.append(index)
        joined = [i for i in sorted(needy + willing) if any(_joined(mesh) for mesh, _ in _meshes(having[i], output))]
        return joined if set(joined) & set(needy) else []

    def _request(self, output: str, levels: list[int]) -> MorphRequest:
        runs = [(*each, index == levels[-1]) for index in levels for each in _meshes(self.levels[index], output)]
        meshes, designs, finest = zip(*runs, strict=True)
        return MorphRequest(meshes, np.array(designs), np.array(finest), self.choices)

    def _test_meshes(self, output: str) -> list[tuple[Mesh, np.ndarray]]:
        own = [] if self.test is None or output not in self.test.outputs else _meshes(self.test, output)
        return list({mesh.digest: (mesh, design) for mesh, design in sorted(own, key=lambda e: e[1].tolist())}.values())

    def _tests(self, output: str) -> dict[str, np.ndarray]:
        return {mesh.digest: design for mesh, design in self._test_meshes(output)}


def _space(level: Level, output: str) -> Alignment:
    return level.alignment(output).space


def _fields(level: Level, output: str) -> list[Field]:
    return [timing.in_space(each) for each in level.fields(output)]


def _is_series(level: Level, output: str) -> bool:
    return all(each.mesh is not None and each.mesh.clock is not None for each in level.fields(output))


def _meshes(level: Level, output: str, rows: int | None = None) -> list[tuple[Mesh, np.ndarray]]:
    """Each run's mesh of space, and its design; or those of the first `rows`."""
    return [
        (mesh.space, design)
        for design, runs in zip(level.inputs[:rows], level.repeats[:rows], strict=True)
        for run in runs
        if (mesh := run.outputs[output].mesh) is not None
    ]


def _joined(mesh: Mesh) -> bool:
    return bool(len(mesh.region.simplices))


def _grows(level: Level, output: str) -> bool:
    """Whether a region that moves by too little of a cell to be seen still has a size that follows the design."""
    if _space(level, output).kind != "remeshed":
        return False
    meshes, designs = zip(*_meshes(level, output), strict=True)
    if any(mesh.region.cells is None for mesh in meshes):
        return False
    sizes, x = np.array([mesh.region.weights.sum() for mesh in meshes]), np.array(designs)
    terms = np.column_stack([np.ones(len(x)), (x - x.min(axis=0)) / np.where(np.ptp(x, axis=0), np.ptp(x, axis=0), 1)])
    fitted, _, rank, _ = np.linalg.lstsq(terms, sizes)
    if len(sizes) - rank < _SPARE or np.ptp(sizes) < _NOTABLE * sizes.mean():
        return False
    return bool(np.square(sizes - terms @ fitted).sum() / (len(sizes) - rank) < _UNEXPLAINED * sizes.var(ddof=1))
