"""Keeping a search from profiting by an impossible sign.

Where a positive quantity decays towards zero, a field's emulator wobbles about zero, and a minimiser would offer the
deepest wobble. Wherever the emulator cannot tell the value from zero, a fit to its logarithm in the fine runs decides.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from finefield.emulators import Emulator, fit
from finefield.quantities import Estimate, Estimator
from finefield.quantities.tree import never_negative
from finefield.study import Study


@dataclass(frozen=True, eq=False)
class SignGuard:
    """For an objective that, signed so that less is better, is negative in no fine run."""

    sign: float
    runs: np.ndarray  # (m, p)
    values: np.ndarray  # (m,) signed
    tolerance: float  # the largest leave-one-out error
    wobbles: bool  # negative predictions were seen, so small positive ones are suspect too

    @classmethod
    def of(cls, estimator: Estimator, sign: float, x: np.ndarray, predicted: np.ndarray) -> "SignGuard | None":
        """A guard, unless the runs or the signed values `predicted` at `x` show that negative values are real."""
        quantity = estimator.quantity
        if not quantity.outputs or never_negative(quantity.root):
            return None
        fine = quantity.study.levels[min(model.levels[-1] for model in estimator.models)]
        # One run settles most cases, at a fraction of the cost.
        for runs in fine.take([0]), fine:
            values = sign * quantity.from_runs(runs)
            if not (np.isfinite(values) & (values >= 0)).all():
                return None
        errors, negative = np.abs(estimator.leave_one_out.errors), _crosses(estimator, predicted)
        guard = cls(sign, fine.inputs, values, errors[np.isfinite(errors)].max(initial=0), bool(negative.any()))
        if guard.wobbles:
            estimate = estimator.estimate(x[negative])
            if (predicted[negative] < -np.maximum(guard.tolerance, _reach(estimate))).any():
                return None
        return guard

    def lift(self, estimator: Estimator, x: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The signed values `predicted` at `x`, with each that cannot be told from zero replaced."""
        rows = np.flatnonzero(_crosses(estimator, predicted) | self.wobbles)
        if not rows.size:
            return predicted
        values, reach = predicted[rows], _reach(estimator.estimate(x[rows]))
        unclear = (values < reach) & (values >= -np.maximum(self.tolerance, reach))
        size = np.exp(self._logarithm.predict(x[rows])["log"].mean.clip(max=300)) - self._shift
        lifted = predicted.copy()
        lifted[rows] = np.where(unclear, size.clip(0, np.abs(values) + reach), values)
        return lifted

    @cached_property
    def _shift(self) -> float:
        """What to add before taking logarithms, if some runs are exactly zero."""
        return 0.0 if self.values.all() else float(self.values[self.values > 0].min(initial=self.values.max() or 1))

    @cached_property
    def _logarithm(self) -> Emulator:
        return fit(Study.from_arrays([self.runs], {"log": [np.log(self.values + self._shift)]}), "fine-only")


def _crosses(estimator: Estimator, predicted: np.ndarray) -> np.ndarray:
    """A positive output's wobbles are cut off at zero."""
    return predicted <= 0 if any(model.floor == 0 for model in estimator.models) else predicted < 0


def _reach(estimate: Estimate) -> np.ndarray:
    return special.stdtrit(estimate.dof, 0.975) * estimate.scale
