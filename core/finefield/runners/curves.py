"""Error against cost, as a loop goes on. The project keeps each curve, so that a resumed loop continues it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from finefield.advice.region import Region, point_shares
from finefield.analysis import scores
from finefield.analysis.holdout import score_runs, variation
from finefield.emulators import Basis, Emulator, Latent
from finefield.io.project import Project
from finefield.runners.ledger import KIND, Lineage, spent
from finefield.stored import stored
from finefield.study import Level, Study

_REFERENCE = 256  # designs that stand for the whole region
FEWEST_TESTS = 5
ESTIMATED = "Estimated error"


@stored("ErrorCurve")
@dataclass(frozen=True, eq=False)
class Curve:
    """`table` has a row for each round: the study's whole cost as its index, and a column for each kind of error."""

    measure: str
    unit: str
    goal: float | None
    table: pd.DataFrame
    lineage: Lineage
    checked: bool = False  # whether the last row was borne out by runs that the emulator had not seen

    @classmethod
    def of(cls, project: Project) -> "Curve | None":
        """The latest loop's curve, unless the data has been replaced since."""
        curve = project.result(KIND, "curve")
        return curve if curve is not None and project.study and curve.lineage.leads_to(project.study) else None


def with_point(
    project: Project,
    study: Study,
    measure: str,
    unit: str,
    goal: float | None,
    errors: dict[str, float],
    checked: bool = False,
) -> Project:
    """Add the errors of `study` to the project's curve, or begin another if they are of a different kind."""
    table, old = pd.DataFrame(errors, index=pd.Index([spent(study)], name="cost")), Curve.of(project)
    if old is not None and (old.measure, list(old.table)) == (measure, list(errors)):
        table = pd.concat([old.table[old.table.index < spent(study)], table])
    return project.with_result(KIND, "curve", Curve(measure, unit, goal, table, Lineage.of(study), checked), study)


def measured(emulator: Emulator, outputs: list[str], region: Region) -> tuple[str, dict[str, float]]:
    """How the error is measured, and each output's RMS error as a percentage of its run-to-run variation."""
    test = emulator.study.test
    if test is None or len(test := test.take(region.holds(test.inputs))) < FEWEST_TESTS:
        return ESTIMATED, {output: _estimated(emulator, output, region) for output in outputs}
    return "Error on the test runs", scored(emulator, test, outputs)


def scored(emulator: Emulator, unseen: Level, outputs: list[str]) -> dict[str, float]:
    """The same errors, on fine runs that the emulator was not trained on."""
    prediction, errors = emulator.predict(unseen.inputs), {}
    for output in outputs:
        truth = unseen.values[output]
        mean = prediction[output].mean.reshape(truth.shape)
        misses = score_runs(emulator, output, unseen, np.arange(len(unseen))).known.rmse
        # An output that never varies has no variation to be a share of.
        exact = np.allclose(mean, truth, rtol=1e-12, atol=0, equal_nan=True)
        spread = variation(emulator.study, unseen, output) if misses.size else 0.0
        errors[output] = 100 * scores.root_mean_square(misses) / spread if spread else np.inf
        errors[output] = 0.0 if exact and misses.size else errors[output]
    return errors


def _estimated(emulator: Emulator, output: str, region: Region) -> float:
    """The worse of the error that the emulator expects over the region and that of leaving out each fine run.

    A loop steers by the first, and would stop just when that happened to be too hopeful.
    """
    study, model = emulator.study, emulator.models[output]
    shares = point_shares(study.mesh(output))

    def mean_square(rows: Latent, statistic: Callable[[Basis, Latent], np.ndarray]) -> float:
        return float(np.nansum(model.pointwise(rows, statistic) * shares))

    def missed(basis: Basis, pairs: Latent) -> np.ndarray:
        errors = pairs[: len(pairs) // 2] - pairs[len(pairs) // 2 :]
        return basis.mean_product(errors, errors)

    latent, runs = model.latent(study.to_unit(region.sobol(_REFERENCE, [0, 1]))), model.held_out
    expected = model.variance_by_level(latent, shares).sum(axis=1).mean()
    held_out = mean_square(runs.truth.above(runs.predicted), missed)
    # Chosen runs crowd the region's faces, so their own spread would flatter the error.
    variation = min(mean_square(each, Basis.variance) for each in (latent, runs.truth))
    if not np.nanmax(np.ptp(study.levels[model.levels[-1]].values[output], axis=0)):
        return 0.0
    return 100 * float(np.sqrt(max(expected, held_out) / variation)) if variation > 0 else np.inf
