"""Where a part's runs could not be morphed. The other runs say nothing of its shape there, so no field is predicted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from finefield.study.failures import Failures

if TYPE_CHECKING:
    from finefield.study.contents import StudyContents

# Another topology is another part, where any other fault may be a weakness of the morph on one mesh.
_OTHER_TOPOLOGY, _OTHER_FAULT = 0.1, 0.5


@dataclass(frozen=True, eq=False)
class Unmorphed:
    """The runs that have no morph, learned as the solver's failures are. It is false if there are none."""

    failures: Failures
    limit: float  # the chance from which a design counts as among them

    @classmethod
    def of(cls, study: "StudyContents", output: str) -> "Unmorphed":
        """From the levels on the finest one's reference.

        A design counts as morphed if any of its runs is, unless one of the finest level has another topology.
        """
        levels = [level for level in study.levels if output in level.outputs and study.moves(output)]
        morph = levels[-1].alignment(output).morph if levels else None
        rows = [
            (*design, level is levels[-1], fit.fault == "topology", bool(fit.fault))
            for level in levels
            if morph is not None and level.alignment(output).morph is morph
            for design, runs in zip(level.inputs, level.repeats, strict=True)
            for run in runs
            if (fit := level.alignment(output).fit(run.outputs[output], design)) is not None
        ]
        table = np.unique(np.reshape(rows, (-1, len(study.inputs) + 3)), axis=0)
        x, (finest, other, failed) = table[:, :-3], table[:, -3:].T > 0
        sound = ~failed & (study.space.match(x, x[finest & other]) < 0)
        kept = sound | (failed & (study.space.match(x, x[sound]) < 0))
        kept &= (failed & kept).any()
        failures = Failures(study.space, x[kept], np.zeros(kept.sum(), dtype=int), failed[kept])
        return cls(failures, _OTHER_TOPOLOGY if other[kept].any() else _OTHER_FAULT)

    def __bool__(self) -> bool:
        return bool(self.failures)

    @property
    def other_topology(self) -> bool:
        return self.limit == _OTHER_TOPOLOGY

    def among(self, x: np.ndarray) -> np.ndarray:
        """(designs,): whether each lies among those runs. The design of a run that was morphed does not."""
        if not self or not x.shape[0]:
            return np.zeros_like(x[:, 0]) > 0
        runs = self.failures
        doubtful = runs.chance(x) >= self.limit
        if self.other_topology:
            doubtful = doubtful | runs.beside(x)
        morphed = runs.designs[~runs.failed]
        return doubtful & ~runs.space.is_among(x, morphed) if len(morphed) else doubtful
