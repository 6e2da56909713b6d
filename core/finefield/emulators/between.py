"""What a run would teach of the gaps between a sweep's values.

A stage fitted to a sweep is smooth, and by its own covariance a run just beside an old one would settle everything. Its
bands, though, are wide for what may lie between the values. So advice takes that error to be as rough as the gaps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from finefield.numerics.kernels import Kernel, Term
from finefield.numerics.process import Process
from finefield.study import Study
from finefield.study.designs import swept_values

_ALONG = 0.1  # the variance that parallel gaps share, so that runs go to different ones
_FEW = 5  # values of an input; with more of every one, the stage's own length scales can be trusted


@dataclass(frozen=True, eq=False)
class BetweenValues:
    """A process that is known at a level's runs, at designs u: a Matérn term along each swept input, as long as its
    widest gap, and one over all the inputs.
    """

    process: Process
    u: np.ndarray

    @classmethod
    def of(cls, study: Study, level: int, u: np.ndarray) -> "BetweenValues | None":
        """None unless the level's runs sweep a few values of some input."""
        x = study.levels[level].inputs
        runs = study.to_unit(x)
        swept = swept_values(runs, study.space.discrete(x))
        gaps = {column: np.diff(values).max() for column, (values, _) in swept.items()}
        if all(len(values) > _FEW for values, _ in swept.values()):
            return None
        view = np.diag([1 / gaps.get(column, 1.0) for column in range(runs.shape[1])])
        along = (Term("matern52", _ALONG, view[:, [column]]) for column in gaps)
        kernel = Kernel((Term("matern52", 1.0, view), *along))
        return cls(Process.condition(kernel, 1e-3, runs, np.zeros((len(runs), 1))), u)

    @cached_property
    def variance(self) -> np.ndarray:
        return self.process.variance(self.u)

    def covariance(self, rows: slice) -> np.ndarray:
        return self.process.covariance(self.u[rows], self.u)
