"""The morph of some runs' meshes, as it is kept: it is slow to find, so it is found once and goes into the project."""

import hashlib
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from finefield.numerics import interpolation, morphing
from finefield.progress import Progress
from finefield.stored import stored
from finefield.study.arrays import freeze
from finefield.study.mesh import Mesh
from finefield.study.record import Field

# Every morph and fit that anything holds, by key: an open project's, an emulator's, or another output's.
_KNOWN: "WeakValueDictionary[str, Any]" = WeakValueDictionary()
_MORPHED: "WeakValueDictionary[str, Fit]" = WeakValueDictionary()  # by the mesh's digest
_UNDER_WAY: "WeakValueDictionary[str, _Work]" = WeakValueDictionary()
_LATEST: "deque[_Work]" = deque(maxlen=2)  # a study that is made anew from the same files finds its morph here


@stored("Fit")
@dataclass(frozen=True, eq=False)
class Fit:
    """The reference, moved onto one run."""

    key: str
    points: np.ndarray | None  # (reference nodes, axes); None if there is a fault
    misfit: float  # the widest gap between the two outlines, over the part's size; NaN if none was measured
    fault: str = ""  # "topology", "corner", "folded" or "misfit"
    reason: str = ""

    def __post_init__(self) -> None:
        _KNOWN.setdefault(self.key, self)

    @classmethod
    def of(cls, key: str, fit: morphing.RunMorph) -> "Fit":
        fault = () if fit.fault is None else (fit.fault.kind, fit.fault.reason)
        return cls(key, None if fit.points is None else freeze(fit.points), float(fit.misfit), *fault)


@stored("Morph")
@dataclass(frozen=True, eq=False)
class Morph:
    """One mesh, and its place on each of the meshes that it was made from."""

    key: str
    reference: Mesh
    fits: dict[str, Fit]  # by the mesh's digest
    units: np.ndarray  # (fits, columns): their designs, as `_unit` gives them
    designs: np.ndarray  # (runs, inputs)
    choices: np.ndarray  # (inputs,): which are choices
    landmarks: np.ndarray  # the reference's nodes that keep to a feature of the outline

    def __post_init__(self) -> None:
        _KNOWN.setdefault(self.key, self)
        _MORPHED.update(self.fits)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_morpher", "_matrices")}

    @cached_property
    def later(self) -> dict[str, Fit]:
        """The fits to other meshes so far, by key."""
        return {}

    def known(self, mesh: Mesh, design: np.ndarray | None) -> Fit | None:
        """`fit`, if that takes no work."""
        if mesh.digest in self.fits:
            return self.fits[mesh.digest]
        key = self._key(mesh, design)
        return self.later.get(key) or _KNOWN.get(key)

    def fit(self, mesh: Mesh, design: np.ndarray | None) -> Fit:
        """The reference on any run's mesh. The search for a new one starts from its `design`, if that is given."""
        if (fit := self.known(mesh, design)) is None:
            u = self.units.mean(axis=0) if design is None else _unit(design[None], self.designs, self.choices)[0]
            fit = Fit.of(self._key(mesh, design), self._morpher.onto(shape_of(mesh), u))
        return fit if mesh.digest in self.fits else self.later.setdefault(fit.key, fit)

    def sample(self, field: Field, fit: Fit) -> np.ndarray:
        """A run's values at the reference's nodes, within its own range. They are kept for every fold, as the weights
        are for every output.
        """
        rows, matrices = (vars(self).setdefault(name, {}) for name in ("_rows", "_matrices"))
        if (key := (fit.key, field.digest)) not in rows:
            assert fit.points is not None and field.mesh is not None
            mesh, values = field.mesh.unmasked, field.values[field.mesh.present]
            if fit.key not in matrices:
                matrices[fit.key] = mesh.interpolation(self.reference.moved(fit.points))
            curved = partial(interpolation.curved, matrices[fit.key], mesh.points, mesh.simplices, targets=fit.points)
            row = np.apply_along_axis(curved, 0, values)  # each step of a series is a column
            rows[key] = freeze(row.clip(*field.ends).astype(values.dtype))
        return rows[key]

    def _key(self, mesh: Mesh, design: np.ndarray | None) -> str:
        return _digest(self.key, mesh.digest, None if design is None else design.tolist())

    @cached_property
    def _morpher(self) -> morphing.StudyMorph:
        fits = [
            morphing.RunMorph(each.points, each.misfit, morphing.Fault(each.fault, each.reason) if each.fault else None)  # type: ignore[arg-type]
            for each in self.fits.values()
        ]
        return morphing.StudyMorph(replace(shape_of(self.reference), landmarks=self.landmarks), tuple(fits), self.units)


def was_morphed(digest: str) -> bool:
    """A quick test of whether any morph is known for the mesh with this digest."""
    return digest in _MORPHED


def shape_of(mesh: Mesh) -> morphing.Shape:
    """The region where a field has values. Bare points are joined up, if their outline can be told."""
    mesh = mesh.region
    return morphing.Shape(mesh.points, mesh.simplices, mesh.parts)


@dataclass(frozen=True, eq=False)
class MorphRequest:
    """The runs to morph, in any order."""

    meshes: Sequence[Mesh]
    designs: np.ndarray  # (runs, inputs)
    finest: np.ndarray  # (runs,): those that the reference may be made from
    choices: np.ndarray

    @cached_property
    def _runs(self) -> list[tuple[list[float], str, bool]]:
        return sorted(zip(self.designs.tolist(), (m.digest for m in self.meshes), self.finest.tolist(), strict=True))

    @cached_property
    def key(self) -> str:
        return _digest(self._runs, self.choices.tolist())

    def known(self) -> Morph | None:
        return _KNOWN.get(self.key)

    def steps(self) -> Iterator[Progress[Morph | None]]:
        """Those who ask at the same time share the work, and one who is stopped leaves it for the next."""
        if (known := self.known()) is not None:
            yield Progress(1, 1, "", known)
            return
        work = _UNDER_WAY.setdefault(self.key, _Work(self.key, self._steps()))
        if work not in _LATEST:
            _LATEST.append(work)
        while (step := work.advance()).state is None:
            yield step
        yield step

    def _steps(self) -> Iterator[Progress[Morph | None]]:
        """Runs on one mesh, as when they differ only in a load, have one fit."""
        designs, digests, finest = map(np.array, zip(*self._runs, strict=True))
        meshes, u = {mesh.digest: mesh for mesh in self.meshes}, _unit(designs, designs, self.choices)
        rows = {digest: digests == digest for digest in dict.fromkeys(digests.tolist())}
        units = np.array([u[own].mean(axis=0) for own in rows.values()])
        finest = np.array([finest[own].any() for own in rows.values()])
        message, shapes = f"Morphing one mesh onto {len(designs):,} runs", []
        for digest in rows:
            yield Progress(0, 1, message, None)
            shapes.append(shape_of(meshes[digest]))
        for step in morphing.morph_steps(shapes, units, finest):
            if (found := step.state) is None:
                yield Progress(step.done, step.total, message, None)
        assert found is not None
        like, own = meshes[list(rows)[finest.argmax()]], found.reference
        reference = Mesh.of(own.points, None, like.axes, like.units, own.cells, own.parts).shared()
        fits = {each: Fit.of(_digest(self.key, each), fit) for each, fit in zip(rows, found.fits, strict=True)}
        morph = Morph(self.key, reference, fits, freeze(units), freeze(designs), self.choices, freeze(own.landmarks))
        vars(morph)["_morpher"] = found
        yield Progress(1, 1, message, morph)


class _Work:
    def __init__(self, key: str, steps: Iterator[Progress[Morph | None]]) -> None:
        self._key, self._steps, self._lock = key, steps, threading.Lock()
        self._last: Progress[Morph | None] | BaseException = Progress(0, 1, "", None)

    def advance(self) -> Progress[Morph | None]:
        with self._lock:
            if isinstance(self._last, Progress) and self._last.state is None:
                try:
                    self._last = next(self._steps)
                except BaseException as error:  # it ends for all who wait, and whoever asks next starts afresh
                    self._last = error
                    _UNDER_WAY.pop(self._key, None)
            if isinstance(self._last, BaseException):
                raise self._last
            return self._last


def _unit(x: np.ndarray, runs: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """Designs scaled to the runs' own range, so that declaring a range or a kind does not call for a new morph."""
    columns = [
        np.equal.outer(own, np.unique(all_)) if choice else (own - all_.min()) / (np.ptp(all_) or np.inf)
        for own, all_, choice in zip(x.T, runs.T, choices, strict=True)
    ]
    return np.column_stack(columns).astype(float)


def _digest(*items: Any) -> str:
    return hashlib.sha256(repr(items).encode()).hexdigest()[:32]
