"""The box of designs that an analysis covers, and predictions over many designs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from finefield.analysis.distributions import sobol_points
from finefield.emulators import FEWEST_TO_JUDGE, Emulator
from finefield.errors import FinefieldError
from finefield.quantities import Estimator
from finefield.study import Mesh, Study
from finefield.study.domain import Domain

Bounds = Mapping[str, Any]  # (low, high) or one value; for a choice, some of its values

MOST_SAMPLES = 2**16
_DESIGNS_AT_ONCE = 4096


class Box(Domain):
    """The designs that an analysis covers."""

    @classmethod
    def of(cls, study: Study, bounds: Bounds | None) -> "Box":
        """The range of the runs, except where `bounds` gives (low, high) or one value."""
        low, high = (ends.copy() for ends in study.run_range)
        still = np.array([item.fixed for item in study.inputs]) | (low == high)
        high[still] = low[still]
        box = cls.within(study.space, low, high).bounded(bounds)
        if idle := [study.input_names[j] for j in box.varying if still[j]]:
            raise FinefieldError(f"{idle[0]} has the same value in every run, so its effect is unknown. Leave it out.")
        if not len(box.free):
            raise FinefieldError("Every input is held at one value. Give at least one a range.")
        return box

    @property
    def factors(self) -> dict[str, list[int]]:
        """Every input by its name, but those that rules tie together under one name."""
        groups = {column: group for group in self.groups for column in group}
        each = (groups.get(column, [column]) for column in range(len(self.ranges)))
        return {" & ".join(self.space.inputs[column].name for column in group): group for group in each}

    def spread(self, count: int, seed: int) -> np.ndarray:
        """(count, inputs) designs that fill the box evenly."""
        return self.designs(self.even_shares(count, seed))

    def even_shares(self, count: int, seed: int) -> np.ndarray:
        return self.keeping_rules(lambda size: sobol_points(size, len(self.free), seed), count)


def study_of(emulator: Emulator) -> Study:
    """The emulator's study. Passing the study itself is an easy slip."""
    if not isinstance(emulator, Emulator):
        raise FinefieldError(
            f"This needs an emulator, not a {type(emulator).__name__.lower()}. "
            "Train one with ff.fit(study), or open one with ff.load(path)."
        )
    return emulator.study


def mesh_at(emulator: Emulator, output: str, design: np.ndarray) -> Mesh | None:
    """The output's mesh, in the shape that is predicted for one design."""
    if (predicted := emulator.predict(design)[output]).withheld[0]:
        raise FinefieldError(f"There is no map of '{output}' here, since the runs nearby could not be morphed.")
    return predicted.meshes[0]


def check_samples(samples: int) -> None:
    if not 64 <= samples <= MOST_SAMPLES:
        raise FinefieldError(f"The number of samples must be from 64 to {MOST_SAMPLES:,}, not {samples}.")


def in_batches(predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """predict(x), in pieces that keep the kernel matrices small."""
    return np.concatenate([predict(x[i : i + _DESIGNS_AT_ONCE]) for i in range(0, len(x), _DESIGNS_AT_ONCE)])


def missing_among(predicted: Estimator, x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n,): where the quantity's `values` are missing. Refuses any other lack of a value, and a lack of all of them."""
    text, lacking = predicted.quantity.text, ~np.isfinite(values)
    if lacking.any() and not predicted.missing(x[lacking]).all():
        raise FinefieldError(
            f"'{text}' has no value at some of these designs, as after a division by zero or the root of a negative "
            "number. Narrow the ranges, or change the expression."
        )
    if lacking.all():
        raise FinefieldError(f"'{text}' is missing at all of these designs: {predicted.why_missing}. Move it.")
    return lacking


def missing_note(
    predicted: Estimator, missing: np.ndarray, consequence: str = "", among: str = "these designs"
) -> tuple[str, ...]:
    """A warning if a quantity is missing at some of the designs."""
    if not missing.any():
        return ()
    where = "here" if len(missing) == 1 else f"at {_amount(missing.mean()).lower()} of {among}"
    return (f"'{predicted.quantity.text}' is missing {where}: {predicted.why_missing}. {consequence}".strip(),)


def shape_notes(emulator: Emulator, x: np.ndarray, outputs: Iterable[str]) -> tuple[str, ...]:
    """Warnings if these outputs' part cannot be predicted at some designs, or comes out with cells inside out."""
    parts = {emulator.shapes[name]: name for name in outputs if name in emulator.shapes}.values()
    fields = [emulator.predict(x)[name] for name in parts]
    marks = {
        "No shape or field is predicted {}: the runs nearby could not be morphed.": [each.withheld for each in fields],
        "The predicted part folds over itself {}, and may be impossible to make.": [each.folded for each in fields],
    }
    counts = {words: int(np.any(marked, axis=0).sum()) for words, marked in marks.items()}
    return tuple(
        words.format("here" if len(x) == 1 else f"at {count} of the {len(x)} designs")
        for words, count in counts.items()
        if count
    )


def _amount(share: float) -> str:
    return "Under 1%" if share < 0.01 else "Over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def extrapolation_note(share: float) -> tuple[str, ...]:
    """A warning if that share of the designs lies outside the runs."""
    if not share:
        return ()
    return (f"{_amount(share)} of these designs lie outside the runs, where predictions are extrapolated.",)


def trust_notes(study: Study, estimators: Iterable[Estimator] = ()) -> tuple[str, ...]:
    """Warnings if validation would give no verdict, or if a quantity is not predicted at the finest level."""
    notes = []
    if len(study.levels[-1]) < FEWEST_TO_JUDGE:
        notes.append(
            "There are too few fine runs to judge the accuracy, so these figures may be far out. Add fine runs."
        )
    for each in estimators:
        top = study.levels[min((model.levels[-1] for model in each.models), default=-1)]
        if top is not study.levels[-1]:
            notes.append(f"'{each.quantity.text}' rests on '{top.name}' runs alone: finer runs lack its output.")
    return tuple(notes)
