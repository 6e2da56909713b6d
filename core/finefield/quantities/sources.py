"""Where each reduction's prediction comes from: the predicted field, or a model of the runs' own values of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from finefield.errors import FinefieldError
from finefield.quantities import regions
from finefield.quantities.quantity import Quantity
from finefield.quantities.tree import Reduction
from finefield.study.designs import swept_values

if TYPE_CHECKING:
    from finefield.emulators import Emulator, Reducer

_CHANCE = 0.05  # of taking a model of one number that is no better than the field
_NOTABLE = 0.25  # of the field's held-out error: a smaller bias is only added to the interval


@dataclass(frozen=True, eq=False)
class Source:
    reducer: "Reducer"
    x: np.ndarray  # (runs, inputs): the designs of its model's held-out runs
    truth: np.ndarray  # (runs,): the reduction in each, on the run's own mesh
    bias: float = 0.0  # the root-mean-square change that putting those runs on one mesh makes to it

    @classmethod
    def of(cls, reducer: "Reducer", emulator: "Emulator") -> "Source":
        held = reducer.model.held_out
        return cls(reducer, emulator.study.from_unit(held.u), reducer.value(held.truth))

    @property
    def error(self) -> float:
        """The RMS error to expect on unseen runs. Leaving one out flatters a model by its `error_ratio`."""
        held = self.reducer.model.held_out
        errors = self.truth - self.reducer.value(held.predicted)
        return float(np.sqrt(np.mean(errors**2) / np.clip(held.error_ratio, 0.1, 1)))


def source(quantity: Quantity, leaf: Reduction, emulator: "Emulator") -> Source:
    """The field is read unless resampling or a moving peak may bias that, and the runs' own values predict better."""
    study = emulator.study
    if leaf.kind == "volume" or study.moves(leaf.output):
        return _learned(quantity, leaf, emulator)
    model = emulator.fixed_model(leaf.output)
    field, level = Source.of(model.reducer(leaf.kind, quantity.weights[leaf]), emulator), study.levels[model.levels[-1]]
    if level.alignment(leaf.output).kind == "remeshed":
        own = quantity.measured(leaf, level)[study.space.match(field.x, level.inputs)]
        own = np.where(np.isfinite(own), own, field.truth)
        field = Source(field.reducer, field.x, own, float(np.sqrt(np.mean((own - field.truth) ** 2))))
        if leaf.kind not in ("min", "max") and field.bias < _NOTABLE * field.error:
            return field
    elif not regions.peak_moves(leaf.kind, quantity.weights[leaf], level.values[leaf.output]):
        return field
    try:
        learned = _learned(quantity, leaf, emulator)
    except FinefieldError:  # some run has no point in the box
        return field
    # With few runs the lower error is often only the luckier, so it must pass an F-test. A sweep repeats itself.
    swept = swept_values(model.held_out.u, study.space.discrete(level.inputs))
    sizes = [len(values) for values, _ in swept.values()]
    dof = max(sizes, default=len(field.x)) - 1
    return learned if learned.error**2 < special.fdtri(dof, dof, _CHANCE) * field.error**2 else field


def _learned(quantity: Quantity, leaf: Reduction, emulator: "Emulator") -> Source:
    study, name = emulator.study, f"{leaf.kind}({leaf.output})"

    def measured() -> dict[int, np.ndarray]:
        found = {index: quantity.measured(leaf, study.levels[index]) for index in study.levels_with(leaf.output)}
        if (finest := max((index for index, values in found.items() if len(values) > 1), default=None)) is None:
            raise FinefieldError(f"Cannot use '{quantity.text}': too few runs have '{leaf.output}'. It takes two.")
        if (lacking := ~np.isfinite(found[finest])).any():
            raise FinefieldError(
                f"Cannot use '{quantity.text}'. '{study.levels[finest].runs[lacking.argmax()]}' has no part of "
                f"'{leaf.output}' there. Choose a place that every run covers."
            )
        return {index: values for index, values in found.items() if np.isfinite(values).all()}

    model = (
        emulator.models[name]
        if name in study.summaries and name in emulator.models and not leaf.box
        else emulator.learned(leaf, measured)
    )
    return Source.of(model.reducer("value", np.ones(1)), emulator)
