"""A criterion over one or two inputs, with the others held still."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from finefield.advice.active_learning import DEFAULT_CRITERION, REFERENCE, scores
from finefield.advice.choice import check_request, chosen_outputs
from finefield.advice.lookahead import Lookahead
from finefield.advice.region import Bounds, Region
from finefield.emulators import Emulator
from finefield.errors import FinefieldError
from finefield.study import Input
from finefield.study.arrays import listing

_MEANINGS = {
    "alc": "fall in average variance (%) per unit cost",
    "almc": "variance (% of its average)",
    "ald": "variance caused (% of the average) per unit cost",
    "alm": "variance (% of the finest level's average) per unit cost",
}


@dataclass(frozen=True, eq=False)
class CriterionMap:
    inputs: tuple[Input, ...]  # one or two
    axes: tuple[np.ndarray, ...]
    values: dict[int, np.ndarray]  # by the study's level, with one dimension per axis; NaN where a rule is broken
    meaning: str


def criterion_map(
    emulator: Emulator,
    criterion: str = DEFAULT_CRITERION,
    across: Sequence[str] | None = None,
    at: Any = None,
    *,
    outputs: Sequence[str] | None = None,
    bounds: Bounds | None = None,
    seed: int = 0,
) -> CriterionMap:
    """The criterion for a new design, `across` the first two inputs that vary unless told, through the design `at`.

    `almc` chooses its design by the finest level's variance, so that is its map.
    """
    study, region = emulator.study, Region.of(emulator.study, bounds)
    check_request(criterion, seed)
    free = [study.input_names[column] for column in region.free if region.ranges[column].ordered]
    names = list(dict.fromkeys([across] if isinstance(across, str) else across or free[:2]))
    if not 0 < len(names) <= 2 or not set(names) <= set(free):
        raise FinefieldError(f"A map is across one or two inputs that vary. Choose from {listing(free)}.")
    columns = [study.input_names.index(name) for name in names]
    axes = tuple(region.ranges[each].grid(33 if names[1:] else 301) for each in columns)
    designs = region.section(region.middle if at is None else study.designs(at)[0], columns, axes)

    lookahead = Lookahead(emulator, chosen_outputs(study, outputs), region.sobol(REFERENCE, [seed, 1]), designs)
    if criterion == "almc":
        levels, rows = lookahead.levels[-1:], lookahead.variance()[None] * lookahead.prospect[-1]
    else:
        levels, rows = lookahead.levels, scores(lookahead, criterion)
    rows = 100 * rows[:, REFERENCE : REFERENCE + len(designs)] / (lookahead.average or 1.0)
    rows[:, region.breaks(designs)] = np.nan
    values = {level: row.reshape([len(axis) for axis in axes]) for level, row in zip(levels, rows, strict=True)}
    return CriterionMap(tuple(study.inputs[column] for column in columns), axes, values, _MEANINGS[criterion])
