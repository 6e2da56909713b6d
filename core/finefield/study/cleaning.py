"""From one level's raw arrays to runs that can be trained on, with a note for each thing changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from finefield.errors import FinefieldError
from finefield.limits import MAX_RUNS
from finefield.study.arrays import freeze, listing, numbers
from finefield.study.mesh import Mesh
from finefield.study.parts import Level, Note


def raw_level(
    name: str,
    cost: float,
    inputs: np.ndarray,
    fields: Mapping[str, Any],
    meshes: Mapping[str, Mesh | None],
    runs: Sequence[str] | None,
    first: int = 1,
) -> Level:
    """Check that the arrays of one level fit together. Unnamed runs are numbered from `first`."""
    count = len(inputs)
    if count > MAX_RUNS:
        raise FinefieldError(f"A level may have {MAX_RUNS:,} runs, but '{name}' has {count:,}. Use a subset.")
    if runs is not None and len(runs) != count:
        raise FinefieldError(f"Level '{name}' has {count} runs but {len(runs)} run names. Give one name per run.")
    values = {}
    located: dict[str, Mesh | None] = {}
    for output, data in fields.items():
        what, mesh = f"'{output}' at level '{name}'", meshes.get(output)
        array = numbers([] if data is None else data, what)
        if not count and not array.size:
            if mesh is not None:
                values[output], located[output] = freeze(np.empty((0, len(mesh)))), mesh
            continue
        if array.ndim < 2:
            array = array.reshape(1, -1) if count == 1 else array.reshape(-1, 1)
        if array.ndim != 2 or len(array) != count or not array.shape[1]:
            hint = "Transpose it." if array.ndim == 2 and array.shape[1] == count else "Give one row per run."
            raise FinefieldError(f"{what} should have shape ({count} runs, points), but has {array.shape}. {hint}")
        if mesh is None and array.shape[1] > 1:
            mesh = Mesh.numbered(array.shape[1])
        if mesh is not None and len(mesh) != array.shape[1]:
            raise FinefieldError(
                f"{what} has {array.shape[1]:,} values a run, but its mesh has {len(mesh):,} points. "
                "Give the coordinates that belong to this level."
            )
        values[output], located[output] = array, mesh
    names = tuple(f"run {first + row}" for row in range(count)) if runs is None else tuple(map(str, runs))
    return Level(name, cost, inputs, values, located, names, freeze(np.empty((0, inputs.shape[1]))))


def drop_failures(level: Level, established: Level | None = None) -> tuple[Level, list[Note]]:
    """Mask points that no run has, and drop runs that lack any other value.

    The masks of `established`, the level that these runs will join, are taken as they are.
    """
    placed = np.isfinite(level.inputs).all(axis=1)
    reasons = dict.fromkeys(np.flatnonzero(~placed).tolist(), "an input has no value")
    values, meshes, notes = dict(level.values), dict(level.meshes), []
    for output, array in level.values.items():
        with np.errstate(all="ignore"):
            suspect = ~np.isfinite(array.sum(axis=1))
        mesh = meshes[output]
        if not suspect.any() and (mesh is None or mesh.present.all()):
            continue
        finite = np.isfinite(array)
        present = finite.any(axis=0)
        if established is not None and len(established):
            present = np.ones(len(present), dtype=bool)
        elif not present.any():
            raise FinefieldError(f"'{output}' has no value in any run of level '{level.name}'. Leave that output out.")
        present &= True if mesh is None else mesh.present
        gaps = np.count_nonzero(~finite & present, axis=1)
        partial = (gaps > 0) & (gaps < present.sum())
        if established is None and partial.sum() > max(1, np.count_nonzero(gaps == 0)):
            raise FinefieldError(
                f"'{output}' lacks different points in different runs of level '{level.name}', as when the geometry "
                "moves. Export it on a region that every run covers."
            )
        for row in np.flatnonzero(gaps):
            reasons.setdefault(
                int(row), f"'{output}' " + (f"lacks {gaps[row]:,} values" if partial[row] else "is missing")
            )
        if mesh is not None and not present.all():
            values[output] = freeze(np.where(present, array, np.nan))
            if not np.array_equal(present, mesh.present):
                meshes[output] = replace(mesh, present=freeze(present))
                text = f"{np.count_nonzero(~present):,} points of '{output}' have no value in any run and are masked."
                notes.append(Note("masked", f"Level '{level.name}': {text}"))
    bad = np.isin(np.arange(len(level)), list(reasons))
    for run, why in sorted(reasons.items()):
        notes.append(Note("failed", f"Level '{level.name}': '{level.runs[run]}' is left out, since {why}."))
    failed = freeze(np.vstack([level.failed, level.inputs[bad & placed]]))
    return replace(level, values=values, meshes=meshes, failed=failed).take(~bad), notes


def merge_repeats(level: Level, span: np.ndarray) -> tuple[Level, list[Note]]:
    """Keep one run per design, with the median of its repeats at each point."""
    if len(level) < 2:
        return level, []
    scaled = (level.inputs - level.inputs[0]) / span
    near = KDTree(scaled).query_ball_point(scaled, 1e-7, p=np.inf)
    firsts = np.array([min(rows) for rows in near])
    kept, counts = np.unique(firsts, return_counts=True)
    if len(kept) == len(level):
        return level, []
    merged, notes = level.take(kept), []
    values = {output: array.copy() for output, array in merged.values.items()}
    for place in np.flatnonzero(counts > 1):
        rows, odd = np.flatnonzero(firsts == kept[place]), []
        for output, array in level.values.items():
            values[output][place] = np.median(array[rows], axis=0)
            gaps = np.nanmax(np.abs(array[rows] - values[output][place]), axis=1)
            differs = gaps > 1e-6 * np.nanmax(np.ptp(array, axis=0)) + 1e-12 * np.nanmax(np.abs(array[rows]))
            odd += [
                f"'{level.runs[row]}' disagrees, by up to {gap:.3g} in '{output}'"
                for row, gap in zip(rows[differs], gaps[differs], strict=True)
            ]
        outcome = f"{'; '.join(odd[:6])}. Their median is used" if odd else "they agree, and count once"
        names = listing([level.runs[row] for row in rows])
        notes.append(Note("repeated", f"Level '{level.name}': {names} have the same design; {outcome}."))
    return replace(merged, values={output: freeze(array) for output, array in values.items()}), notes
