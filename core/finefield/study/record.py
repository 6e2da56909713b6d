"""What a study stores: its runs as the solver wrote them, and the names of their outputs and levels."""

import hashlib
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from finefield.stored import stored
from finefield.study.mesh import Mesh

Status = Literal["done", "failed", "set aside", "kept", "replaced"]
SUMMARIES = ("max", "min", "mean", "integral", "volume", "duration")


@stored("Field")
@dataclass(frozen=True, eq=False)
class Field:
    """One output of one run, on the run's own mesh.

    Parameters
    ----------
    values
        (points,). A scalar is one value.
    mesh
        Where they lie. A scalar has none.

    Examples
    --------
    >>> field = ff.Field(np.array([300.0, 320.0, 310.0]), ff.Mesh.of([0, 1, 3]))
    >>> len(field.mesh)
    3
    """

    values: np.ndarray
    mesh: Mesh | None = None

    @cached_property
    def digest(self) -> str:
        """Of all that training depends on, which for a morph includes the named parts."""
        if self.mesh is None or not self.mesh.parts:
            return self.result
        return hashlib.sha256(f"{self.result}{self.mesh.digest}".encode()).hexdigest()[:32]

    @cached_property
    def result(self) -> str:
        """Equal for the same values at the same points. A run is the same whether or not its parts were kept."""
        digest = hashlib.sha256(f"{self.values.dtype}{self.mesh and self.mesh.digest_without_parts}".encode())
        digest.update(np.ascontiguousarray(self.values).data)
        return digest.hexdigest()[:32]

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and greatest value at the mesh's present points: not finite if one is, or if there are none."""
        whole = self.mesh is None or self.mesh.count == len(self.values)
        values = self.values if whole or self.mesh is None else self.values[self.mesh.present]
        return (float(values.min()), float(values.max())) if len(values) else (np.nan, np.nan)

    @cached_property
    def complete(self) -> bool:
        return bool(np.isfinite(self.ends).all())

    def valid(self, codes: Collection[float] = ()) -> "Field | None":
        """The same values, masked where they are not finite or are one of `codes`. None if that is everywhere."""
        if self.complete and not (codes and any(self.ends[0] <= code <= self.ends[1] for code in codes)):
            return self
        known = vars(self).setdefault("_valid", {})
        if (key := frozenset(codes)) not in known:
            present = np.isfinite(self.values) & ~np.isin(self.values, list(codes))
            present &= True if self.mesh is None else self.mesh.present
            known[key] = Field(self.values, self.mesh and self.mesh.masked(present)) if present.any() else None
        return known[key]

    def summary(self, kind: str) -> float:
        """One of `SUMMARIES`, over the whole of the run's own region. The volume of a series is that of space."""
        if kind in ("min", "max") or self.mesh is None:
            return self.ends[kind == "max"]
        if kind == "duration":
            return float(np.ptp((self.mesh.clock or self.mesh).unmasked.bounds[:, -1]))
        if kind == "volume":
            return float(self.mesh.space.weights.sum())
        integral = float(np.where(self.mesh.present, self.values, 0) @ self.mesh.weights)
        return integral if kind == "integral" else integral / float(self.mesh.weights.sum())


@stored("Run")
@dataclass(frozen=True, eq=False)
class Run:
    """One call of the solver.

    `status` is what was recorded of it: "done", "failed", or what the user chose: "set aside", "kept" whatever the
    checks say, or "replaced" by a later run. One that is "done" but has a `reason`, such as that it did not converge,
    is set aside by the checks. Whether it is used is in `Study.standings`.
    """

    name: str
    level: int
    design: np.ndarray  # (inputs,), in the user's units
    outputs: dict[str, Field] = field(default_factory=dict)
    status: Status = "done"
    reason: str = ""  # why it failed, or what replaced it
    source: str = ""  # the file or folder that it came from
    test: bool = False  # kept for scoring, while its level is the finest
    incidental: bool = False  # if it gave no result, that says nothing of its design: it was killed, say

    @property
    def marked_failed(self) -> bool:
        """A failure that the user has set aside keeps its reason, and is a failure again when it is restored."""
        return self.status == "failed" or (self.status == "set aside" and bool(self.reason))

    # A study is judged anew whenever it gains a run, so what it needs of each old run is worked out only once.

    @cached_property
    def digest(self) -> str:
        """Of its results."""
        digests = sorted((str(output), own.digest) for output, own in self.outputs.items())
        return hashlib.sha256(repr(digests).encode()).hexdigest()[:32]

    @cached_property
    def layout(self) -> str:
        """Equal for runs that have the same outputs on the same meshes."""
        meshes = sorted((str(output), own.mesh and own.mesh.digest) for output, own in self.outputs.items())
        return sys.intern(repr(meshes))

    def masked(self, outputs: dict[str, Field]) -> "Run":
        """This run with only these parts of its outputs."""
        if outputs == self.outputs:
            return self
        if (known := vars(self).get("_masked")) is None or known.outputs != outputs:
            known = vars(self)["_masked"] = replace(self, outputs=dict(outputs))
        return known


@stored("Output")
@dataclass(frozen=True)
class Output:
    """A result of the solver."""

    name: str
    unit: str = ""
    location: Literal["nodes", "cells", ""] = ""  # where a field's values lie, if the files said
    time: str = ""  # which of its axes is time or frequency
    aliases: tuple[str, ...] = field(default=(), compare=False, repr=False)  # former names, which files may still use
    unit_aliases: tuple[str, ...] = field(default=(), compare=False, repr=False)  # units that the user corrected

    @property
    def component(self) -> tuple[str, str] | None:
        """The vector and the axis, for a name such as `U_x`."""
        vector, _, axis = self.name.rpartition("_")
        return (vector, axis) if vector and axis in ("x", "y", "z") else None


@stored("Fidelity")
@dataclass(frozen=True, eq=False)
class Fidelity:
    """A level's name, and the cost of one run there."""

    name: str
    cost: float
    meshes: dict[str, Mesh] = field(default_factory=dict)  # for its first runs, if they come without points
    aliases: tuple[str, ...] = field(default=(), compare=False, repr=False)  # former names, which files may still use
    noise: dict[str, float] = field(default_factory=dict)  # the stated standard deviation of a run, by output


@stored("Note")
@dataclass(frozen=True)
class Note:
    """Something found in the runs, and what was done about it."""

    kind: str
    text: str
