"""The noise in a level's results: as the user stated it, or as the scatter of its repeats shows it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from finefield.components import by_component
from finefield.digits import shown
from finefield.errors import FinefieldError
from finefield.study import building
from finefield.study.arrays import listing
from finefield.study.level import Level

if TYPE_CHECKING:
    from finefield.study.contents import StudyContents
    from finefield.study.study import Study

_ROUND_OFF = 1e-6  # of the values' size: repeats that differ by less agree


@dataclass(frozen=True, eq=False)
class Noise:
    """Of one output at one level."""

    deviation: float  # of one run at each point, in the output's unit
    dof: float  # of the repeats that it was estimated from; infinite if it was stated
    counts: np.ndarray  # (rows,): how many different results each design has

    @property
    def stated(self) -> bool:
        return self.dof == np.inf

    @property
    def variances(self) -> np.ndarray:
        """(rows,): that of the median of each design's runs. For normal noise this is exact to within 3%."""
        return self.deviation**2 * np.pi / (2 * self.counts + np.where(self.counts % 2, 1, 2) * (np.pi - 2))


def noise_of(level: Level, output: str, stated: float | None) -> Noise | None:
    """None if there is none, or nothing is known of it. Copies of one result count once."""
    if output not in level.outputs or stated == 0:
        return None
    results = [{run.outputs[output].digest: run for run in runs} if runs[1:] else {} for runs in level.repeats]
    counts = np.array([len(each) or 1 for each in results])
    if stated is not None:
        return Noise(stated, np.inf, counts)
    squares, dof = 0.0, 0
    for runs in (each for each in results if len(each) > 1):
        rows = [level.alignment(output).sample(run.outputs[output], run.design) for _, run in sorted(runs.items())]
        values = np.array([row for row in rows if row is not None], dtype=float)
        if len(values) > 1 and np.nanmax(np.ptp(values, axis=0)) > _ROUND_OFF * np.nanmax(np.abs(values)):
            squares, dof = squares + len(values) * np.nanmean(values.var(axis=0)), dof + len(values) - 1
    return Noise(float(np.sqrt(squares / dof)), dof, counts) if dof else None


def described(study: "StudyContents") -> Iterator[str]:
    """A sentence for each level and output whose noise is stated or estimated."""
    for index, level in enumerate(study.fidelities):
        for output, unit in study.units.items():
            if output in level.noise:
                yield f"Level '{level.name}': the noise of '{output}' is stated as {shown(level.noise[output], unit)}."
            elif noise := study.noise(output, index):
                size, repeats = shown(noise.deviation, unit, 2), f"{noise.dof:.0f} repeat" + "s" * (noise.dof > 1)
                yield f"Level '{level.name}': the noise of '{output}' is about {size}, from {repeats}."


def with_noise(study: "Study", given: Mapping[str, Any] | None) -> "Study":
    fidelities, names = list(study.fidelities), [each.name for each in study.fidelities]
    outputs = [each.name for each in study.output_types]
    given = by_component(given, outputs) if isinstance(given, Mapping) else given
    for output, entry in building.keyed(given, outputs, "noise").items():
        for name, value in _by_level(entry, names, output).items():
            index = names.index(name)
            own = {key: each for key, each in fidelities[index].noise.items() if key != output}
            own |= {} if value is None else {output: _deviation(value, output)}
            fidelities[index] = replace(fidelities[index], noise=dict(sorted(own.items())))
    if all(new.noise == old.noise for new, old in zip(fidelities, study.fidelities, strict=True)):
        return study
    return replace(study, fidelities=tuple(fidelities))


def _by_level(entry: Any, names: Sequence[str], output: str) -> Mapping[str, Any]:
    if isinstance(entry, Mapping):
        if unknown := [name for name in entry if name not in names]:
            raise FinefieldError(f"There is no level '{unknown[0]}'. The study has {listing(names)}.")
        return entry
    entries = [None] * len(names) if entry is None else np.atleast_1d(np.array(entry, dtype=object))
    if len(entries) != len(names):
        raise FinefieldError(
            f"Give the noise of '{output}' for each of the {len(names)} levels, with None where it is not known, "
            f"or by level, as in {{'{names[-1]}': 0.5}}."
        )
    return dict(zip(names, entries, strict=True))


def _deviation(value: Any, output: str) -> float:
    try:
        deviation = float(value)
    except (TypeError, ValueError):
        deviation = np.nan
    if not 0 <= deviation < 1e100:
        raise FinefieldError(
            f"The noise of '{output}' must be a standard deviation in its own unit, such as 0.5, not '{value}'."
        )
    return deviation
