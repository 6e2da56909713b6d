"""The error of taking a history to be straight between its steps. Held-out runs share it, so cannot show it."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import sparse

from finefield.errors import FinefieldError
from finefield.quantities import tree
from finefield.quantities.integrands import reduced
from finefield.quantities.layouts import Meshes, ReductionLayout, Tap
from finefield.quantities.quantity import levels_with
from finefield.quantities.reductions import own_mesh
from finefield.quantities.tree import FieldValue, Node, Reduction
from finefield.study import Mesh, Run, Study
from finefield.study.steps import sudden_changes
from finefield.study.timing import is_transient, steps_of

_PIECES = 4  # of each step: straight lines between them keep a sixteenth of the error
_LARGE = 500_000  # values in a run, beyond which a step is only halved
_SAMPLED = 256  # places, for whether they change at once
_VALUES, _FEWEST_RUNS = 5_000_000, 4  # to be read in all: the error's size needs only a sample of large runs


def shifts(leaves: list[Reduction], study: Study, x: np.ndarray) -> dict[Reduction, np.ndarray]:
    """(n,) for each reduction that reads a history: its change in the fine runs at `x`, if their steps are joined by
    curves in place of straight lines. Sudden changes come early in half of the runs, and late in the others. NaN in
    the runs that are not read."""
    timed = {leaf: history for leaf in leaves if (history := _over_time(leaf, study)) is not None}
    if not timed:
        return {}
    size = max(len(own_mesh(study, leaf.output)) for leaf in timed)
    count, pieces = min(len(x), max(_VALUES // size, _FEWEST_RUNS)), _PIECES if size <= _LARGE else 2
    chosen = np.random.default_rng(0).permutation(len(x))[:count]
    found = {leaf: np.full(len(x), np.nan) for leaf in timed}
    for leaf, history in timed.items():
        for level in (study.levels[index] for index in reversed(levels_with(leaf, study))):
            if (rows := study.space.match(x[chosen], level.inputs)).max(initial=-1) >= 0 and len(level) > 1:
                moves, places = study.moves(leaf.output), chosen[rows >= 0]
                for turn, (place, row) in enumerate(zip(places, rows[rows >= 0], strict=True)):
                    found[leaf][place] = _shift(history, level.repeats[row][0], pieces, moves, late=turn % 2 == 1)
                break
    return found


def _over_time(leaf: Reduction, study: Study) -> Reduction | None:
    """With a clock, which a reduction of plain curves lacks, and with a body. None if it reads no history."""
    if leaf.kind in ("value", "volume", "duration"):
        return None
    body = tree.replaced(leaf.integrand, lambda term: _within(term, study))
    if leaf.clock:
        return replace(leaf, body=body)
    if leaf.part or not is_transient(own_mesh(study, leaf.output)):
        return None if body == leaf.integrand and not _has_clock(body) else replace(leaf, body=body)
    body = tree.replaced(body, lambda term: replace(term, history=True) if isinstance(term, FieldValue) else term)
    span = leaf.box[0][1:] if leaf.box else None
    return replace(leaf, body=body, box=(), span=span, spatial=False, clock=leaf.output)


def _within(term: tree.Leaf, study: Study) -> Node:
    return (isinstance(term, Reduction) and _over_time(term, study)) or term


def _has_clock(body: Node) -> bool:
    return any(isinstance(term, Reduction) and term.clock for term in tree.leaves(body, within=True))


def _shift(leaf: Reduction, run: Run, pieces: int, moves: bool, late: bool) -> float:
    if not all(name in run.outputs for name in leaf.outputs):
        return np.nan
    if (layouts := _layouts(leaf, tuple(run.outputs[name].mesh for name in leaf.outputs), pieces, moves, late)) is None:
        return np.nan
    straight, curved = (float(reduced(each, run.design[None], partial(_read, run))[0][0]) for each in layouts)
    times = layouts[0].times
    if len(times) > 1 and (leaf.kind == "first_time" or (leaf.axis and leaf.axis not in layouts[0].axes)):
        # A time may leap to another peak, in a run that happens to graze a level. That says nothing of other designs.
        return float(np.clip(curved - straight, -(longest := np.diff(times).max()), longest))
    return curved - straight


def _read(run: Run, tap: Tap) -> tuple[np.ndarray, None]:
    """A tap's values in a run. After the steps come the sudden changes between them."""
    field = run.outputs[tap.output]
    table = field.values.reshape(-1, tap.width)
    if field.mesh is None or tap.along.used[-1] < len(table):
        return field.values[None, tap.points].astype(float), None
    clock, table = steps_of(field.mesh), table[:, tap.across.used].astype(float)
    steps = np.unique(clock.unmasked.points[:, 0])
    table = np.vstack([table, _at_once(steps, clock.interpolation(steps), table)])
    return table[tap.along.used].reshape(1, -1), None


def _at_once(steps: np.ndarray, ordering: sparse.csr_array, table: np.ndarray) -> np.ndarray:
    """The sudden changes of histories, if most have them in the same intervals, as at a probe or in a small box.

    Otherwise none: a front that sweeps a region is at some place in it at every moment, so its history is smooth.
    """
    some = sudden_changes(steps, ordering @ table[:, :: 1 + table.shape[1] // _SAMPLED])
    if np.sum(np.abs(some).mean(axis=1) ** 2) > np.sum(np.mean(some**2, axis=1)) / 2:
        return sudden_changes(steps, ordering @ table)
    return np.broadcast_to(0.0, (len(some), table.shape[1]))


@lru_cache(4)
def _layouts(
    leaf: Reduction, meshes: tuple[Mesh | None, ...], pieces: int, moves: bool, late: bool
) -> tuple[ReductionLayout, ReductionLayout] | None:
    straight = Meshes(dict(zip(leaf.outputs, meshes, strict=True)), cut=moves)
    try:
        return ReductionLayout.of(leaf, straight), ReductionLayout.of(leaf, replace(straight, pieces=pieces, late=late))
    except FinefieldError:  # the run does not reach its place or time
        return None
