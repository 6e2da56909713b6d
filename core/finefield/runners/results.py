"""From what a simulator left in its folder to one more run of the study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from finefield.errors import FinefieldError
from finefield.io.formats import sources_in
from finefield.io.formats.headings import name_and_unit
from finefield.io.importing import Recipe, read_files
from finefield.io.importing.simulated import NotOne, run_in
from finefield.runners.caller import MESH_PARTS, RETURNED
from finefield.runners.ledger import Ticket
from finefield.study import Mesh, Run, Study, merging
from finefield.study.arrays import listing, numbers
from finefield.units import factor


def with_result(study: Study, ticket: Ticket, work: Path, patterns: Sequence[str], recipe: Recipe | None) -> Study:
    """The study with this run as it was written. Raises FinefieldError unless the folder holds exactly one result."""
    if (work / RETURNED).exists():
        typed, run = _returned(study, ticket, work / RETURNED)
    else:
        typed, run = _written(study, ticket, work, patterns, recipe)
    run = replace(run, name=ticket.name, source=ticket.folder)
    aside = [each for each in study.runs if each.status == "set aside"]
    rivals = (aside[number] for number in merging.rivals(aside, run, study.space))
    if same := [each.name for each in rivals if merging.agrees(each, run)]:
        raise FinefieldError(f"it gave the same results as '{same[0]}', which you have set aside.")
    return typed.adding([run])


def _returned(study: Study, ticket: Ticket, path: Path) -> tuple[Study, Run]:
    """The study with the types of the run's outputs, and the run."""
    fields, points, times = {}, {}, {}
    with np.load(path) as saved:
        keys = [key or next(iter(study.outputs), "output") for key in saved["names"].tolist()]
        units = dict((key, "") if key in study.outputs else name_and_unit(key) for key in keys)
        units = {study.former.get(name, name): unit for name, unit in units.items()}
        units |= {each.name: "" for each in study.output_types if units.get(each.name) in each.unit_aliases}
        names, wanted = list(units), study.levels[ticket.level].outputs
        if len(names) < len(keys):
            raise FinefieldError(f"the function returned {listing(keys)}, two of which have one name.")
        if not names or not set(wanted) <= set(names) or (study.outputs and not set(study.outputs) & set(names)):
            expected = listing(wanted or study.outputs) or "a dict of outputs"
            raise FinefieldError(f"the function returned {listing(names) or 'nothing'}, not {expected}.")
        for number, name in enumerate(names):
            if factor(units[name], study.units.get(name, "")) != 1:
                raise FinefieldError(f"'{name}' is in {units[name]}, but the study has it in {study.units[name]}.")
            values = numbers(saved[f"{number} values"], f"'{name}'")
            if (key := f"{number} times") in saved:
                times[name] = saved[key]
            elif values.ndim != 2 or not _last_mesh(study, name, series=True):
                values = values.ravel()
            parts = {part: saved[key] for part in MESH_PARTS if (key := f"{number} {part}") in saved}
            parts |= {part: parts[part].tolist() for part in ("axes", "units") if part in parts}
            if (key := f"{number} part names") in saved:
                parts["parts"] = {part: saved[f"{number} part {index}"] for index, part in enumerate(saved[key])}
            if parts:
                points[name] = _like_the_others(Mesh.of(**parts), "axes" in parts, study, name)
                if len(points[name]) != (count := values.shape[min(1, values.ndim - 1)]):
                    raise FinefieldError(f"'{name}' has {count:,} values for its {len(points[name]):,} points.")
            fields[name] = values[None]
    grown = study.with_runs(ticket.level, ticket.design, fields, points, [ticket.name], times)
    grown = grown.with_units({name: unit for name, unit in units.items() if unit and not study.units.get(name)})
    return study.with_record(study.runs, output_types=grown.output_types), grown.runs[-1]


def _last_mesh(study: Study, output: str, series: bool = False) -> Mesh | None:
    mesh = next((own.mesh for run in study.runs[::-1] if (own := run.outputs.get(output)) and own.mesh), None)
    return None if series and mesh and mesh.clock is None else mesh


def _like_the_others(mesh: Mesh, named: bool, study: Study, output: str) -> Mesh:
    """With the names, order and units of the axes that the study has for this output."""
    like = (last := _last_mesh(study, output)) and last.space
    if like is None or not like.located or len(like.axes) != len(mesh.axes):
        return mesh
    order = [mesh.axes.index(axis) for axis in like.axes] if named and set(mesh.axes) == set(like.axes) else slice(None)
    return Mesh.of(mesh.points[:, order], mesh.given_weights, like.axes, like.units, mesh.cells, mesh.named_parts)


def _written(
    study: Study, ticket: Ticket, work: Path, patterns: Sequence[str], recipe: Recipe | None
) -> tuple[Study, Run]:
    recipe = recipe or Recipe()
    paths = sorted({path for pattern in patterns or ["**/*"] for path in work.glob(pattern) if path.is_file()})
    if not paths:
        like = f" like {listing(patterns)}" if patterns else ""
        raise FinefieldError(f"it left no file{like} in its folder. Write the results there, or in {{folder}}.")
    sources = [
        replace(source, name=f"{ticket.name}/{(path.relative_to(work).parent / source.name).as_posix()}")
        for path in paths
        for source in sources_in(path)
    ]
    files = read_files(sources, recipe.skip, recipe.encoding, one_run=True)
    # Solvers leave much besides their results. A file that was asked for by name has to be readable.
    design = dict(zip(study.input_names, study.designs(ticket.design)[0].tolist(), strict=True))
    readable = files if patterns else replace(files, problems={})
    try:
        typed, run = run_in(study, ticket.level, design, readable, recipe)
    except NotOne as error:
        raise FinefieldError(f"{error} Name the right files with --results.") from error
    except FinefieldError as error:
        unread = "" if patterns else " ".join(list(files.problems.values())[:2])
        raise FinefieldError(f"{error} {unread}".strip()) from error
    # Remarks on reading would be repeated for every run.
    return study.with_record(study.runs, output_types=typed.output_types), run
