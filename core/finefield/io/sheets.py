"""Results as tables that stand alone: further columns, the same in every row, say what each came from."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from finefield.analysis.calibration import Posterior
from finefield.analysis.distributions import Scatter
from finefield.analysis.ranges import Bounds, Box
from finefield.analysis.scatter import Spread
from finefield.analysis.sensitivity import Sensitivity
from finefield.emulators import Emulator
from finefield.optimization import OptimizationResult
from finefield.quantities import Constraint, Quantity


class Sheet(NamedTuple):
    table: pd.DataFrame
    units: dict[str, str]  # by column


def with_constants(table: pd.DataFrame, constants: Mapping[str, object]) -> pd.DataFrame:
    """With a column for each constant that is not empty text."""
    said = {heading: value for heading, value in constants.items() if value != ""}
    return pd.concat([table, pd.DataFrame(said, index=table.index)], axis="columns")


def candidates(result: OptimizationResult, table: pd.DataFrame) -> Sheet:
    """`table` has some or all of the result's rows."""
    about = {"problem": result.posed, "emulator": result.made_by}
    return Sheet(with_constants(table, about | _remarks(result.problem.quantities, result.notes)), result.units)


def sensitivity(emulator: Emulator, result: Sensitivity, bounds: Bounds) -> Sheet:
    """A row for each input, with its shares and its range."""
    names = Quantity.of(result.quantity, emulator.study).definitions
    about = {"quantity": result.quantity, "emulator": emulator.signature}
    table = _with_ranges(result.table, emulator, bounds).reset_index()
    return Sheet(with_constants(table, about | _remarks(names, [result.summary, *result.notes])), {})


def tolerances(
    emulator: Emulator,
    spread: Spread,
    design: Mapping[str, object],
    scatter: Mapping[str, Scatter],
    limits: Iterable[Constraint],
) -> Sheet:
    """A row for each quantity, with the limits, the chance of breaking them, the design and its scatter."""
    study, about, units = emulator.study, dict[str, object](), {}
    for limit in limits:
        side = "upper limit" if limit.upper else "lower limit"
        about[side], units[side] = limit.limit, limit.quantity.unit
        about[f"chance of breaking the {side}"] = spread.limits.loc[limit.text, "chance"]
    if about:
        about |= {"chance of breaking a limit": spread.chance, "chance from scatter alone": spread.from_scatter}
    for each in study.inputs:
        about[f"design: {each.name}"], units[f"design: {each.name}"] = design[each.name], each.unit
        own = scatter.get(each.name)
        about[f"scatter: {each.name}"] = "none" if own is None else own.described(each.unit)
    about |= {"builds": len(spread.designs), "emulator": emulator.signature}
    names = {name: text for each in spread.table.index for name, text in Quantity.of(each, study).definitions.items()}
    return Sheet(with_constants(spread.table.reset_index(), about | _remarks(names, spread.notes)), units)


def calibration(posterior: Posterior, emulator: Emulator | None = None, bounds: Bounds | None = None) -> Sheet:
    """A row for each input, with the measurements; and with the emulator and the ranges, if they are known."""
    table, about, units, names = posterior.table, dict[str, object](), {}, dict[str, str]()
    for text, row in posterior.fit.iterrows():
        for column, heading in ("measured", "measured"), ("noise", "noise"), ("predicted", "at the best fit"):
            about[f"{heading}: {text}"], units[f"{heading}: {text}"] = row[column], row["unit"]
        names |= {} if emulator is None else Quantity.of(str(text), emulator.study).definitions
    if emulator is not None:
        table, about["emulator"] = _with_ranges(table, emulator, bounds), emulator.signature
    about |= _remarks(names, [posterior.summary, *posterior.notes])
    return Sheet(with_constants(table.reset_index(), about), units)


def _with_ranges(table: pd.DataFrame, emulator: Emulator, bounds: Bounds | None) -> pd.DataFrame:
    box, units = Box.of(emulator.study, bounds), [each.unit for each in emulator.study.inputs]
    ranges = pd.DataFrame({"range from": box.low, "range to": box.high, "unit": units}, emulator.study.input_names)
    ranges.loc[[each.name for each in emulator.study.inputs if each.is_choice], ["range from", "range to"]] = None
    return table.assign(**ranges.reindex(table.index))


def _remarks(definitions: Mapping[str, str], notes: Iterable[str]) -> dict[str, str]:
    named = " ".join(f"{name} is {text}." for name, text in definitions.items())
    return {"definitions": named, "notes": " ".join(notes)}
