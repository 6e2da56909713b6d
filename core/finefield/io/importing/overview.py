"""A study and its files as tables, for people to check before they train."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from finefield.digits import digits_for, shown
from finefield.io.formats import PointData
from finefield.io.importing.files import Files, Group
from finefield.io.importing.recipe import Recipe
from finefield.study import Field, Level, Standing, Study
from finefield.study.kinds import described
from finefield.study.ranking import ranked_outputs
from finefield.study.vectors import is_tensor

WHY, MISFIT, NO_MORPH = "Why not used", "Misfit (%)", "Why not morphed"


def file_table(files: Files, recipe: Recipe) -> pd.DataFrame:
    """A row for each group of files, with what is done with it."""
    rows = [
        (group.label, _holds(group), part.use, part.level, part.output if part.use != "ignored" else "")
        for group, part in zip(files.groups, recipe.parts, strict=True)
    ]
    return pd.DataFrame(rows, columns=["Files", "Holds", "Used as", "Level", "Output"])


def _holds(group: Group) -> str:
    data = group.first.data
    if isinstance(data, PointData):
        size = _counts({each.data.size for each in group.items if isinstance(each.data, PointData)}) + " points"
        size += f", {data.solutions:,} solutions" if data.solutions != 1 else ""
    else:
        shape = group.first.matrix.shape if isinstance(data, np.ndarray) else (len(data), len(data.columns))
        size = " × ".join(f"{length:,}" for length in shape)
    return (f"{len(group.items):,} files, " if len(group.items) > 1 else "") + f"{size} ({group.first.format})"


def level_table(study: Study) -> pd.DataFrame:
    levels = [(level, level.cost) for level in study.levels] + ([(study.test, np.nan)] if study.test else [])
    rows = [(level.name, len(level), *left_out(study, level), cost) for level, cost in levels]
    return pd.DataFrame(rows, columns=["Level", "Runs", "Failed", "Set aside", "Cost"])


def left_out(study: Study, level: Level) -> tuple[int, int]:
    """How many of the level's designs have no result since a run failed, and how many of its runs are set aside."""
    pairs = [pair for pair in zip(study.runs, study.standings, strict=True) if study.level_name(pair[0]) == level.name]
    failures = np.reshape([run.design for run, each in pairs if each.status == "failed"], (-1, len(study.inputs)))
    failed = study.space.match(level.failed, failures[np.isfinite(failures).all(axis=1)]) >= 0
    return int(failed.sum()), sum(each.status == "set aside" for _, each in pairs)


def input_table(study: Study) -> pd.DataFrame:
    rows = []
    for each in study.inputs:
        low, high = _ends(np.array([each.low, each.high]))
        ends = ("", "") if each.is_choice else (low, "fixed" if each.fixed else high)
        rows.append((each.name, each.unit or "not stated" * (not each.is_choice), *ends, described(each)))
    return pd.DataFrame(rows, columns=["Input", "Unit", "From", "To", "Kind"])


def output_table(study: Study) -> pd.DataFrame:
    """A row for each output at each level that has runs."""
    rows = []
    for output, unit in study.units.items():
        for level in (level for level in study.levels if output in level.outputs):
            fields = [runs[0].outputs[output] for runs in level.repeats]
            mesh, values = fields[0].mesh, np.array([own.ends for own in fields])
            points = _counts({len(own.mesh.space) if own.mesh else 1 for own in fields})
            if steps := {len(own.mesh.clock) for own in fields if own.mesh and own.mesh.clock}:
                points += f", at {_counts(steps)} steps"
            axes = "a single number" if mesh is None else "no coordinates"
            if mesh is not None and mesh.located:
                axes = ", ".join(f"{a} ({u})" if u else a for a, u in zip(mesh.axes, mesh.units, strict=True))
            ends = _ends(values)
            rows.append((output, unit or "not stated", level.name, points, axes, *ends))
    return pd.DataFrame(rows, columns=["Output", "Unit", "Level", "Points", "Over", "Least", "Greatest"])


def _counts(sizes: set[int]) -> str:
    return f"{min(sizes):,}" + f" to {max(sizes):,}" * (len(sizes) > 1)


def _ends(values: np.ndarray) -> list[str]:
    ends = [end.reduce(values, axis=None) for end in (np.fmin, np.fmax)]
    return [shown(end, digits=digits_for(ends, 6)) for end in ends]


def run_table(study: Study) -> pd.DataFrame:
    """A row for every run, used or not, numbered from 1: what became of it, its inputs, and its own extreme values."""
    runs = study.runs
    columns: list[tuple[str, Any]] = [
        ("Run", [run.name for run in runs]),
        ("Level", [study.level_name(run) for run in runs]),
        ("Status", [standing.status for standing in study.standings]),
    ]
    if any(fits := [study.worst_fit(run) for run in range(len(runs))]):
        columns.append((MISFIT, [np.nan if fit is None else round(100 * fit.misfit, 3) for fit in fits]))
    if any(fit and fit.fault for fit in fits):
        columns.append((NO_MORPH, [fit.reason if fit else "" for fit in fits]))
    designs = np.array([run.design for run in runs]).reshape(len(runs), len(study.declared))
    columns += [
        (_titled(a.name, a.unit), a.written(values)) for a, values in zip(study.declared, designs.T, strict=True)
    ]
    if any(run.source for run in runs):
        columns.append(("Source", [run.source for run in runs]))
    columns += _extremes(study)
    if not all(standing.used for standing in study.standings):
        columns.append((WHY, list(map(_why, study.standings))))
    table: dict[str, Any] = {}
    for name, values in columns:
        table[name + "_" * (name in table)] = values
    return pd.DataFrame(table, pd.RangeIndex(1, len(runs) + 1, name="No."))


def _extremes(study: Study) -> list[tuple[str, Any]]:
    """A column for each output, but one for a whole vector field: its greatest magnitude."""
    fields = {
        each.name: [(own := run.outputs.get(each.name)) and own.valid() for run in study.runs]
        for each in study.output_types
    }
    columns, wholes = {}, dict[str, str]()
    for name, parts in study.vectors.items():
        by_run = list(zip(*(fields[own] for own in parts.values()), strict=True))
        if not is_tensor(parts) and all(map(_on_one_mesh, by_run)):
            wholes |= dict.fromkeys(parts.values(), name)
            columns[name] = [_greatest_norm(own) for own in by_run]
    found = {}
    types = {each.name: each for each in study.output_types}
    for each in map(types.__getitem__, ranked_outputs(study, types)):
        if each.name in wholes:
            title, values = f"max(norm({wholes[each.name]}))", columns[wholes[each.name]]
        else:
            ends = np.reshape([own.ends if own else (np.nan, np.nan) for own in fields[each.name]], (-1, 2))
            end = _telling_end(ends)
            spread = any(own and own.mesh for own in fields[each.name])
            title, values = f"{('min', 'max')[end]}({each.name})" if spread else each.name, ends[:, end].tolist()
        found[wholes.get(each.name, each.name)] = _titled(title, each.unit), values
    return list(found.values())


def _on_one_mesh(components: Sequence[Field | None]) -> bool:
    """Or else absent altogether, as from a run that failed."""
    meshes = {own and own.mesh and own.mesh.digest for own in components}
    return not any(components) or (len(meshes) == 1 and None not in meshes)


def _greatest_norm(components: Sequence[Field | None]) -> float:
    if not (given := [own for own in components if own]) or given[0].mesh is None:
        return np.nan
    norm = np.hypot.reduce([own.values for own in given], dtype=float)
    return float(np.fmax.reduce(norm[given[0].mesh.present], initial=np.nan))


def _telling_end(ends: np.ndarray) -> int:
    """Of the runs' (least, greatest): the end of larger size, unless only the other one differs between runs."""
    ends = ends[np.isfinite(ends).all(axis=1)]
    if not len(ends):
        return 1
    sizes, varies = np.median(np.abs(ends), axis=0), np.ptp(ends, axis=0) > 0
    # The ends of a symmetric field differ by the mesh's noise, which should not decide.
    return int(varies[1] if varies[0] != varies[1] else sizes[0] <= 1.05 * sizes[1])


def _why(standing: Standing) -> str:
    if standing.status == "replaced":
        return f"by {standing.reason}"
    return standing.reason or ("by you" if standing.by_user else "")


def _titled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
