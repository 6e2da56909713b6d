"""`finefield predict`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finefield.cli.common import AsJson, Method, ProjectFile, chosen_emulator, emit, pairs
from finefield.cli.outputs import check_pvd, check_table, check_vtu
from finefield.cli.reading import designs_table
from finefield.digits import counted
from finefield.errors import FinefieldError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from finefield.emulators import Emulator, Prediction
    from finefield.quantities import Quantity
    from finefield.study import Study


def command(
    project: ProjectFile,
    designs: Annotated[
        Path | None, typer.Argument(help="A table with a column per input and a row per design.")
    ] = None,
    at: Annotated[list[str] | None, typer.Option(metavar="INPUT=VALUE", help="One design. Give it per input.")] = None,
    coarse: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Predict from real coarse runs: their files, as for `finefield import`. Repeatable."
        ),
    ] = None,
    quantity: Annotated[
        list[str] | None,
        typer.Option(
            "--quantity",
            "-q",
            metavar="QUANTITY",
            help='Such as "max(T)". By default the named ones, and each output\'s mean and extremes.',
        ),
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="OUTPUT", help="Give this output at every point, in place of quantities. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="FILE",
            help="Write .csv or .xlsx; with --field and one design, also .vtu, or .pvd for a series.",
        ),
    ] = None,
    method: Method = None,
    as_json: AsJson = False,
) -> None:
    """Predict quantities or a whole field, with their uncertainty, at new designs."""
    from finefield.analysis.ranges import shape_notes
    from finefield.cli.designs import listed_designs
    from finefield.io import export
    from finefield.io.project import read
    from finefield.io.writing import write_files
    from finefield.quantities import usual_quantities

    emulator = chosen_emulator(read(project), method)
    study, suffix = emulator.study, out.suffix.lower() if out else None
    if sum(map(bool, (designs, at, coarse))) != 1:
        raise FinefieldError(
            f"Give the designs in one way: a table, --at {study.input_names[0]}=VALUE for each input, or --coarse FILE."
        )
    if field and quantity:
        raise FinefieldError("Ask for --field or for --quantity, not both.")
    if suffix not in (None, ".csv", ".xlsx", *[".vtu", ".pvd"] * bool(field)):
        raise FinefieldError("End the name after --out in .csv or .xlsx, or in .vtu or .pvd together with --field.")
    if out and out.resolve() in [path.resolve() for path in (designs or project, *(coarse or ()))]:
        raise FinefieldError(f"{out} is one of the files being read. Give --out another name.")
    {".vtu": check_vtu, ".pvd": check_pvd}.get(suffix or "", check_table)(out)

    if coarse:
        x, runs = _coarse_runs(emulator, coarse)
    else:
        x, runs = listed_designs(study, designs) if designs else _typed(study, at), None
    missing: list[str] = []
    if field and out and suffix in (".vtu", ".pvd"):
        if suffix == ".vtu":
            write_files({out: export.field_to_vtu(emulator, x, field, runs)})
        else:
            export.write_pvd(emulator, x, field, out, runs)
        names = export.with_components(study, field)
        units = {each.name: each.unit for each in study.inputs} | {name: study.unit(name) for name in names}
        written = ", ".join(field)
    else:
        if field:
            table, units = export.field_table(emulator, x, field, runs)
        else:
            usual = usual_quantities(study) if out or as_json else _fewer(usual_quantities(study), study)
            table, units, missing = _quantities(emulator, x, quantity or usual, runs)
        written = counted(len(table), "row")
        if out:
            export.write_table(table, out, units)

    outside = int(study.outside(x).sum())
    notes = [*emulator.notes, *missing, *shape_notes(emulator, x, export.with_components(study, field or ()))]
    if outside:
        notes.append(f"Outside the runs: {outside} of {counted(len(x), 'design')}. Those numbers are extrapolations.")
    if (near := study.failures.near(x)).any():
        chance = (
            f"The chance that the solver gives no result there is up to {study.failures.chance(x[near]).max():.0%}."
        )
        notes.append(f"Near runs that failed: {near.sum()} of {counted(len(x), 'design')}. {chance}")
    data = {"method": emulator.method, "units": units, "outside": outside, "notes": notes}
    if out:
        emit(as_json, data | {"out": out}, f"Wrote {written} to {out}.", *notes)
    else:
        emit(as_json, data | {"table": table}, "" if as_json else designs_table(table, units, study), *notes)


def _fewer(texts: list[str], study: Study) -> list[str]:
    """For the screen: without the means of components, and with one volume for the fields that share a mesh."""
    from finefield.quantities import quote

    parts = [own for each in study.vectors.values() for own in each.values()]
    unsaid, meshes = {f"mean({quote(own)})" for own in parts}, set()
    for name in sorted(study.outputs, key=parts.__contains__):
        if (volume := f"volume({quote(name)})") in texts and (mesh := study.mesh(name)):
            unsaid |= {volume} if mesh.digest in meshes else set()
            meshes.add(mesh.digest)
    return [text for text in texts if text not in unsaid]


def _typed(study: Study, given: Sequence[str] | None) -> np.ndarray:
    from finefield.quantities.reductions import suggestion

    design: dict[str, Any] = {}
    for name, value in pairs(given, "--at", f"{study.input_names[0]}=1.5").items():
        if name not in study.input_names:
            raise FinefieldError(
                f"--at {name}={value}: there is no input called '{name}'. {suggestion(name, study.input_names, repr)}"
                f"The inputs are {', '.join(study.input_names)}."
            )
        try:
            design[name] = value if name in study.space.words else float(value)
        except ValueError:
            raise FinefieldError(
                f"--at {name}={value}: write the value as a plain number, such as 1.5 or 2e-3."
            ) from None
    return study.designs({each.name: each.low for each in study.inputs if each.fixed} | design)


def _coarse_runs(emulator: Emulator, paths: Sequence[Path]) -> tuple[np.ndarray, dict[str, Any]]:
    """The designs and fields of new coarse runs, lined up with the study's own coarse mesh."""
    from finefield.io.importing import add_runs

    study = emulator.study
    index = min(model.levels[0] for model in emulator.models.values())
    new = add_runs(study.subset([[]] * len(study.levels)), paths, level=index)
    given, usable = sum(bool(run.outputs) for run in new.runs if not run.test), sum(map(len, new.levels[index].repeats))
    if not usable or usable < given:
        raise FinefieldError("Some of those coarse runs have no results. Give only runs that finished.")
    level = replace(new.levels[index], onto=study.levels[index])
    names = [name for name, model in emulator.models.items() if model.levels[0] == index and name in level.values]
    rows = range(len(level))
    return level.inputs, {
        name: [level.field(name, row) for row in rows] if study.moves(name) else level.values[name] for name in names
    }


def _quantities(
    emulator: Emulator, x: np.ndarray, texts: Sequence[str], coarse: dict[str, Any] | None
) -> tuple[pd.DataFrame, dict[str, str], list[str]]:
    """The table, its units, and notes on what is missing from it."""
    import numpy as np
    import pandas as pd

    from finefield.analysis.ranges import missing_note
    from finefield.io.export import cautions
    from finefield.quantities import Quantity

    study = emulator.study
    columns: dict[str, Any] = dict(study.space.table(x).items())
    units = {each.name: each.unit for each in study.inputs}
    prediction, notes = emulator.predict(x, coarse), list[str]()
    for quantity in [Quantity.of(text, study) for text in texts]:
        if coarse is None:
            estimate = quantity.on(emulator).estimate(x)
            values = [estimate.mean, estimate.std, *estimate.interval()]
        else:
            # A quantity's interval is calibrated for predictions from the inputs alone, so none is claimed here.
            values = [_from_coarse(quantity, emulator, prediction)]
        if not np.isfinite(values[0]).all():
            notes += missing_note(predicted := quantity.on(emulator), predicted.missing(x))
        for suffix, column in zip(("", " std", " low", " high"), values, strict=False):
            columns[quantity.text + suffix], units[quantity.text + suffix] = column, quantity.unit
    return pd.DataFrame(columns | cautions(prediction)), units, notes


def _from_coarse(quantity: Quantity, emulator: Emulator, prediction: Prediction) -> np.ndarray:
    """A moving part's `max` and the like have their own models, which take the coarse run's. Fields give the rest."""
    if any(map(emulator.study.moves, quantity.outputs)):
        predicted, latents = quantity.on(emulator), {each.model: each.latent for each in prediction.values()}
        if set(predicted.models) <= set(latents):
            return predicted.mean_from(prediction.designs, latents)
    fields = {output: prediction[output].mean for output in quantity.outputs}
    meshes = {output: [each for each in prediction[output].meshes if each] for output in fields}
    return quantity.from_fields(prediction.designs, fields, meshes)
