"""Holding runs out of a study, refitting without them, and scoring the predictions of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse, special

from finefield.analysis import outlines, scores
from finefield.emulators import KERNELS, Emulator, Setup, WarpedModel, fit_steps
from finefield.errors import FinefieldError
from finefield.progress import finish
from finefield.quantities import estimator, quote
from finefield.stored import stored
from finefield.study import Field, Level, Mesh, Study
from finefield.study.arrays import listing
from finefield.study.ranking import round_off

BASELINE = "fine-only"
# The stated chances at which intervals are checked.
CONFIDENCES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99)
_VALUES_AT_ONCE = 4_000_000

Methods = str | Setup | Sequence[str | Setup]
Summaries = Mapping[str, tuple[str, str]]  # the kind and the output, by a name such as `max(S)`


@stored("RunScores")
@dataclass(frozen=True, eq=False)
class RunScores:
    """How well each of some runs was predicted, in the output's unit."""

    rmse: np.ndarray  # (runs,)
    crps: np.ndarray  # (runs,)
    covered: np.ndarray  # (runs, CONFIDENCES): the fraction of points inside each interval
    budget: np.ndarray  # (runs, levels): the predicted variance that each level's stage causes
    means: np.ndarray  # (runs, 4): truth, prediction and the 95% interval's ends, each averaged over the points
    # (runs,): how far a moving part's predicted outline is from the true one, as a share of its size; otherwise NaN
    gaps: np.ndarray = field(default_factory=lambda: np.empty(0))
    aligned: np.ndarray = field(default_factory=lambda: np.empty(0))  # (runs,): whether its model lined up fronts

    @property
    def rows(self) -> np.ndarray:
        """Those that were scored: a field may be withheld at some."""
        return np.flatnonzero(~np.isnan(self.rmse))

    @property
    def known(self) -> "RunScores":
        """Just those."""
        if len(self.rows) == len(self.rmse):
            return self
        return RunScores(*(getattr(self, item.name)[self.rows] for item in fields(self)))


@dataclass(frozen=True, eq=False)
class Placement:
    """A run's own mesh beside the part that was predicted for it."""

    part: Mesh
    own: Mesh

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Reads a field on the part at the run's nodes."""
        return self.part.interpolation(self.own)

    @cached_property
    def nearest(self) -> np.ndarray:
        """The part's node that is nearest to each of the run's."""
        return self.part.nearest(self.own)

    @cached_property
    def gap(self) -> float:
        """Between their outlines, as a share of the run's size."""
        return outlines.gap(self.part.space, self.own.space) / outlines.size(self.own.space)


Placements = dict[tuple[int, str], Placement]  # by a run's row and its mesh's digest, for outputs with one shape


def check_study(study: Study) -> None:
    if not isinstance(study, Study):
        raise FinefieldError(f"Validation takes a study, not {type(study).__name__}. For an emulator, pass its .study.")
    if not len(study.levels[-1]):
        raise FinefieldError(
            f"Accuracy cannot be judged, since there are no {study.levels[-1].name} runs to compare with. Add some."
        )


def setups_for(
    methods: Methods, seed: int = 0, kernel: str | None = None, trained: Mapping[str, Emulator] | None = None
) -> dict[str, Setup]:
    """How to fit each method asked for, and the baseline that shows whether the coarse runs help.

    A method among `trained` is fitted as it was there. `kernel` overrules that, for those asked for that take one.
    """
    asked = [methods] if isinstance(methods, str | Setup) else list(methods)
    if kernel is not None and kernel not in KERNELS:
        raise FinefieldError(f"There is no kernel '{kernel}'. Choose from {', '.join(KERNELS)}.")

    def setup(method: str, kernel: str | None) -> Setup:
        own = trained[method].setup if trained and method in trained else Setup.of(method, None, seed)
        return Setup.of(method, kernel or own.kernel, own.seed)

    setups = [each if isinstance(each, Setup) else setup(each, kernel) for each in asked]
    if kernel and not any(each.kernel == kernel for each in setups):
        raise FinefieldError(f"None of {listing([each.method for each in setups])} takes a kernel. Leave it out.")
    found = {each.method: each for each in setups}
    return found if BASELINE in found else found | {BASELINE: setup(BASELINE, None)}


def assign_folds(runs: int, folds: int, seed: int) -> np.ndarray:
    """Each fine run's fold, at random, with sizes as equal as they can be."""
    if folds < 2:
        raise FinefieldError(f"Cross-validation needs 2 folds or more, not {folds}.")
    return np.random.default_rng(seed).permutation(runs) % folds


def without(study: Study, held: np.ndarray) -> Study:
    """The study less the fine runs `held`, and less their twins at every level, so that only inputs predict them."""
    fine = study.levels[-1]
    kept = [np.flatnonzero(study.space.match(level.inputs, fine.inputs[held]) < 0) for level in study.levels[:-1]]
    return study.subset([*kept, np.setdiff1d(np.arange(len(fine)), held)])


def scored_outputs(study: Study, runs: Level) -> list[str]:
    """The study's targets that these runs can score. Round-off cannot be predicted, and is not scored."""
    noise = round_off(study)
    return [name for name in study.targets if name in runs.values and name not in noise]


def summaries_of_fields(study: Study, scored: Sequence[str]) -> Summaries:
    """Those among `scored` whose quantity may read the predicted field, and so must be fitted beside it."""
    return {
        name: (kind, output)
        for name, (kind, output) in study.summaries.items()
        if name in scored and output in scored and kind not in ("volume", "duration")
    }


def refit(study: Study, setup: Setup, summaries: Sequence[str] = ()) -> Emulator:
    """Fit a study's outputs and just these `summaries`. A method that breaks down on so few runs gives a reason."""
    try:
        return finish(fit_steps(study, setup.method, setup.seed, setup.kernel, [*study.outputs, *summaries]))
    except np.linalg.LinAlgError as error:
        raise FinefieldError(f"The fit broke down on these runs ({error}).") from error


def beside_truth(
    emulator: Emulator, output: str, runs: Level, rows: np.ndarray, placed: Placements | None = None
) -> Iterator[tuple[Field, np.ndarray, np.ndarray, Placement | None]]:
    """Each of `rows` of `runs` as the solver wrote it, with the predicted mean and deviation at its own nodes; and, if
    the part moves, its placement. Those nodes are looked for in the predicted part, so its error counts too.
    """
    model, moves = emulator.models[output], emulator.study.moves(output)
    level = emulator.study.levels[model.levels[-1]]
    for batch in np.array_split(rows, min(len(rows), 1 + len(rows) * model.width // _VALUES_AT_ONCE)):
        latent = model.latent(emulator.study.to_unit(runs.inputs[batch]))
        parts = emulator.predict(runs.inputs[batch])[output].meshes if moves else [None] * len(batch)
        for row, mean, variance, part in zip(batch, model.mean(latent), model.variance(latent), parts, strict=True):
            own, deviation = runs.field(output, row), np.sqrt(variance + model.noise**2, out=variance)  # runs are noisy
            placement = Placement(part, own.mesh) if part and own.mesh else None
            if placement and placed is not None:
                placement = placed.setdefault((row, placement.own.digest), placement)
            if placement and placement.own.located and len(placement.own.axes) == len(placement.part.axes):
                mean, deviation = placement.matrix @ mean, placement.matrix @ deviation
            elif own.mesh is not None:
                mean, deviation = level.alignment(output).to_run(
                    own, mean, deviation, points=part.space.points if part else None
                )
            yield own, mean, deviation.clip(min=0), placement  # round-off in the weights can take it below zero


def has_outline(emulator: Emulator, output: str) -> bool:
    """Whether a part's outline is predicted. A duration is scored as a number of its own."""
    return output in emulator.shapes and not (emulator.study.stretches(output) and output not in emulator.times)


def predictable(emulator: Emulator, output: str, runs: Level, rows: np.ndarray) -> np.ndarray:
    """(rows,): false for a run whose field is withheld, since it lies among runs that could not be morphed."""
    return ~emulator.withheld(output, runs.inputs[rows]) if output in emulator.shapes else np.ones(len(rows), bool)


def score_runs(
    emulator: Emulator, output: str, runs: Level, rows: np.ndarray, placed: Placements | None = None
) -> RunScores:
    """Score the predictions of `rows` of `runs`, each on its own mesh. One that is not `predictable` scores NaN."""
    model, kept = emulator.models[output], np.flatnonzero(predictable(emulator, output, runs, rows))
    rmse, crps, covered, means, gaps = (
        np.full((len(rows), *shape), np.nan) for shape in ((), (), (len(CONFIDENCES),), (4,), ())
    )
    limits = special.stdtrit(model.dof, (1 + np.array(CONFIDENCES)) / 2)
    # The runs of a part that moves may have no place on the reference, as those that were trained on have.
    source = emulator.study.levels[model.levels[-1]] if emulator.study.moves(output) else runs
    varies, found = (
        _varying(source, output),
        beside_truth(emulator, output, runs, rows[kept], placed) if kept.size else (),
    )
    for row, (own, mean, deviation, placement) in zip(kept, found, strict=True):
        true, moving = own.values, varies
        if placement:
            moving, gaps[row] = varies[placement.nearest], placement.gap if has_outline(emulator, output) else np.nan
        elif own.mesh is not None:
            moving = source.alignment(output).to_run(own, varies)[0] > 0.5
        if own.mesh is not None and own.mesh.count < len(true):
            true, mean, deviation, moving = (each[own.mesh.present] for each in (true, mean, deviation, moving))
        scored = scores.of_run(true, mean, deviation, model.dof, limits, moving, model.logarithmic)
        rmse[row], crps[row], covered[row], means[row] = scored
    if not np.isfinite(rmse[kept]).all():
        raise FinefieldError("It gave no number for some of the runs.")
    budget, mesh = np.zeros((len(rows), len(emulator.study.levels))), emulator.study.mesh(output)
    shares = np.ones(1) if mesh is None else mesh.present / mesh.count
    budget[:, list(model.levels)] = model.variance_by_level(
        model.latent(emulator.study.to_unit(runs.inputs[rows])), shares
    )
    return RunScores(rmse, crps, covered, budget, means, gaps, np.full(len(rows), isinstance(model, WarpedModel)))


def score_summary(emulator: Emulator, name: str, kind: str, output: str, runs: Level, rows: np.ndarray) -> RunScores:
    """Score a number such as `max(S)` as searches and exports predict it, which need not be by its own model."""
    estimate = estimator(emulator, f"{kind}({quote(output)})").estimate(runs.inputs[rows], between_steps=False)
    limits, moving = special.stdtrit(estimate.dof, (1 + np.array(CONFIDENCES)) / 2), np.ones(1, dtype=bool)
    each = zip(runs.values[name][rows], estimate.mean[:, None], estimate.std[:, None], strict=True)
    found = [scores.of_run(*run, estimate.dof, limits, moving, estimate.logarithmic) for run in each]
    rmse, crps, covered, means = map(np.array, zip(*found, strict=True))
    return replace(score_runs(emulator, name, runs, rows), rmse=rmse, crps=crps, covered=covered, means=means)


def variation(study: Study, runs: Level, output: str) -> float:
    """How much the output differs among these runs or, if fewer than two of them could be morphed, the fine runs."""
    few = runs.placed(output).sum() < min(2, len(runs))
    return scores.variation((study.levels[study.levels_with(output)[-1]] if few else runs).values[output])


def _varying(runs: Level, output: str) -> np.ndarray:
    """Kept with the runs, since every fold and method asks."""
    known = vars(runs).setdefault("_varying", {})
    if output not in known:
        known[output] = scores.moving_points(runs.values[output])
    return known[output]
