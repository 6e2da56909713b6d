"""Stacking designs: from the runs so far and a tolerance on the exact solution, what to run next."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from finefield.advice.active_learning import DEFAULT_CRITERION
from finefield.advice.bounds import ErrorBounds
from finefield.advice.choice import check_request, chosen_outputs
from finefield.advice.plans import nest, queues
from finefield.advice.region import Region, among, distinct, is_open
from finefield.advice.suggestions import Advice, runs_by_level
from finefield.digits import shown
from finefield.emulators import fit
from finefield.errors import FinefieldError
from finefield.study import Study
from finefield.study.arrays import listing

NORMS = {"l2": "root mean square", "max": "largest"}
MOST_RUNS = 1000  # at a level

_FIRST_RUNS = 5  # for each input that varies
_AIM = 0.95  # the kernels are chosen afresh at each step, so aiming at the limit itself often just misses it
_GROWTH = 3  # a kernel chosen on few runs is a poor guide to many, so no level grows faster than this in one step


@dataclass(frozen=True, eq=False)
class StackingStep:
    """One step of a stacking design. Make `advice`'s runs, add them to the study, and ask again."""

    advice: Advice  # empty when done, or when no run can help
    counts: tuple[int, ...]  # the runs that each level is expected to need in all
    done: bool = False
    finer_mesh: bool = False  # whether the advice opens a level that has no runs
    new_level_cost: float | None = None  # an estimate, if the study lacks that level: see Study.with_level
    errors: ErrorBounds | None = None  # None until every level in use has its first runs
    emulation_bound: float = np.inf
    mesh_bound: float | None = None
    order: float | None = None
    single_level_cheaper: bool | None = None

    @property
    def summary(self) -> str:
        return self.advice.summary

    @property
    def bound(self) -> float:
        """On the distance from the exact solution, in the output's unit."""
        return self.emulation_bound + (np.inf if self.mesh_bound is None else self.mesh_bound)

    @property
    def verdict(self) -> str:
        """The order of convergence and what follows from it, in words; empty until it can be estimated."""
        if self.order is None or self.single_level_cheaper is None:
            return ""
        choice = (
            "Finer meshes cost so little more that the finest level alone would be cheaper."
            if self.single_level_cheaper
            else "Several levels are cheaper than one."
        )
        return f"The estimated order of convergence is {self.order:.2f}. {choice}"

    def pointwise(self, x: Any) -> np.ndarray:
        """That bound at designs x: (designs, points), or (designs,) for a scalar."""
        if self.errors is None:
            raise FinefieldError("There is no error bound yet. Make the runs that this step asks for.")
        study = self.errors.emulator.study
        bound = self.errors.pointwise(study.to_unit(x))
        return bound[:, 0] if study.is_scalar(self.errors.output) else bound


def stacking_step(
    study: Study,
    tolerance: float,
    *,
    output: str | None = None,
    norm: str = "l2",
    refinement: float = 2.0,
    seed: int = 0,
) -> StackingStep:
    """The next runs towards an emulator within `tolerance` of the exact solution, in the output's unit.

    Each level's mesh is `refinement` times finer than the last. Half the tolerance goes to interpolating between the
    runs and half to the finest mesh's error. Levels with no runs yet are meshes to open when they are needed.
    """
    _check(study, tolerance, output, norm, refinement, seed)
    step = _step(study, tolerance, output, norm, refinement, seed)
    name = step.errors.output if step.errors else output
    limit = f"{tolerance:.12g} {study.unit(name) if name else ''}".strip()
    aim = f"To bring the {NORMS[norm]} error{f' of {name}' * bool(name)} within {limit}."
    return replace(step, advice=replace(step.advice, aim=aim))


def _step(study: Study, tolerance: float, output: str | None, norm: str, refinement: float, seed: int) -> StackingStep:
    region = Region.of(study)
    first = _FIRST_RUNS * len(region.free)
    used = max([1, *(index + 1 for index, level in enumerate(study.levels) if len(level))])
    have = [len(level) for level in study.levels[:used]]
    start = _opening(study, region, used, first, seed)
    if start:
        summary = f"The levels in use need {first} runs each, on shared designs, before errors can be estimated."
        return StackingStep(replace(start, summary=summary), _totals(have, start), finer_mesh=not have[-1])
    if min(have) < 2:
        raise FinefieldError("Too many runs have failed for a stacking design. Narrow the inputs' ranges.")

    name = chosen_outputs(study, output)[0]
    part = study.subset(outputs=[name])
    part = part.with_record((run for run in part.runs if run.level < used), fidelities=part.fidelities[:used])
    emulator = fit(part, "stacking", seed)
    reference = np.vstack([region.sobol(1024, [seed, 1]), region.sobol(256, [seed, 2], 1.5)][: 1 + (norm == "max")])
    errors = ErrorBounds(emulator, name, norm, refinement, study.to_unit(reference))
    step = StackingStep(
        Advice.of(study, [], ""),
        tuple(have),
        errors=errors,
        emulation_bound=errors.emulation(),
        mesh_bound=errors.mesh,
        order=errors.order,
        single_level_cheaper=_single_level_cheaper(errors, len(region.free)),
    )
    unit = f" {study.unit(name)}".rstrip()
    between = f"The error between runs is bounded by {shown(step.emulation_bound, digits=3)}{unit}"
    if step.emulation_bound > tolerance / 2:
        counts, advice = _more_runs(study, region, errors, _AIM * tolerance / 2, first, seed)
        summary = f"{between}, over half the tolerance. {advice.summary}"
        return replace(step, counts=counts, advice=replace(advice, summary=summary))
    if step.mesh_bound is not None and step.mesh_bound <= tolerance / 2:
        summary = (
            f"The tolerance is met. {between}, and the mesh's is estimated at {shown(step.mesh_bound, digits=3)}{unit}."
        )
        return replace(step, done=True, advice=replace(step.advice, summary=summary))

    cost = _next_cost(study, refinement) if used == len(study.levels) else None
    deeper = study if cost is None else study.with_level(cost)
    advice = _opening(deeper, region, used + 1, first, seed)
    summary = f"{between}, which is enough. {_why_finer(step, refinement, unit)}"
    counts = _totals([*have, 0], advice)
    return replace(step, advice=replace(advice, summary=summary), counts=counts, finer_mesh=True, new_level_cost=cost)


def _check(study: Study, tolerance: float, output: str | None, norm: str, refinement: float, seed: int) -> None:
    if not isinstance(study, Study):
        raise FinefieldError(f"A stacking design needs a Study, not a {type(study).__name__}.")
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < np.inf):
        raise FinefieldError(f"The tolerance must be a number above zero, in the output's unit, not {tolerance}.")
    if not (isinstance(refinement, Real) and 1 < float(refinement) < np.inf):
        raise FinefieldError(f"Each mesh must be finer than the last: give a refinement above 1, not {refinement}.")
    if norm not in NORMS:
        raise FinefieldError(f"There is no norm '{norm}'. Choose from {', '.join(NORMS)}.")
    if (output is None and len(study.outputs) > 1) or output in study.vectors:
        raise FinefieldError(f"A tolerance is for one output. Name one of {listing(study.outputs)}.")
    if study.outputs:
        chosen_outputs(study, output)
    check_request(DEFAULT_CRITERION, seed)


def _totals(have: list[int], advice: Advice) -> tuple[int, ...]:
    return tuple(count + sum(level == index for level, _ in advice.runs) for index, count in enumerate(have))


def _opening(study: Study, region: Region, used: int, first: int, seed: int) -> Advice:
    """The runs that give each level its first designs, and every run a twin at the levels below."""
    waiting, wanted = queues(study, region, first, seed), []
    above = np.empty((0, len(study.inputs)))
    for index in reversed(range(used)):
        level = study.levels[index]
        twins = distinct(study, above[is_open(study, above, index)])
        queue = waiting[index][among(study, waiting[index], twins) < 0]
        # A solver that keeps failing must not be asked for ever.
        short = max(first - len(level) - len(twins), 0) if len(level.failed) < 2 * first else 0
        wanted.append(np.vstack([twins, queue[:short]]))
        above = np.vstack([above, level.inputs, wanted[-1]])
    reason = "Needed to compare this level with its neighbours."
    return Advice.of(study, nest(study, wanted[::-1], reason), "")


def _more_runs(
    study: Study, region: Region, errors: ErrorBounds, goal: float, first: int, seed: int
) -> tuple[tuple[int, ...], Advice]:
    """The runs that each level should need in all, and those to make now."""
    have = np.array([len(level) for level in study.levels[: len(errors.sizes)]])
    for reach in (_GROWTH, np.inf):  # looking far ahead is slow, and seldom needed
        room = np.clip((reach - 1) * have, 0, np.maximum(MOST_RUNS - have, 0)).astype(int)
        waiting = [queue[:n] for queue, n in zip(queues(study, region, room.max(), seed), room, strict=False)]
        powers = [errors.future_powers(level, x) for level, x in enumerate(waiting)]
        counts, enough = _allocate(errors, region, powers, goal)
        if enough and (counts < have + room).all():
            break
    if enough:
        now = np.minimum(counts, _GROWTH * have)
        summary = f"That should take {runs_by_level(counts, [level.name for level in study.levels])} in all."
        summary += " Make these first, and the estimate will sharpen." * bool((now < counts).any())
    else:
        # The first runs may have made the output look rougher than it is, so look again at the level most at fault.
        worst = np.argmax(errors.sizes * [errors.over_designs(power[-1]) for power in powers])
        now = np.where(np.arange(len(have)) <= worst, np.maximum(have, _GROWTH * first), have)
        summary = f"Even {MOST_RUNS:,} runs at a level are not expected to be enough: choose a looser tolerance."
        summary += " These runs will check that estimate." * bool((now > have).any())
    wanted = [queue[:n] for queue, n in zip(waiting, now - have, strict=True)]
    reason = "Lowers the error between this level's runs."
    return tuple(counts.tolist()), Advice.of(study, nest(study, wanted, reason), summary)


def _allocate(errors: ErrorBounds, region: Region, powers: list[np.ndarray], goal: float) -> tuple[np.ndarray, bool]:
    """n_l = μ (‖θ_l‖^ν R_l / C_l)^(p / (ν + p)), not rising with l, for the least μ that meets the goal, if any."""
    levels, nu, p = errors.emulator.study.levels, errors.differences.smoothness, len(region.free)
    have = np.array([len(level) for level in levels])
    scales = np.linalg.norm(errors.differences.inverse_lengths[:, np.isin(region.space.owners, region.free)], axis=1)
    shares = (scales**nu * errors.sizes / [level.cost for level in levels]) ** (p / (nu + p))
    shares = np.maximum.accumulate(shares[::-1])[::-1] / shares.max()
    trials = np.ceil(np.outer(np.geomspace(1, 1e9, 4000), shares))
    added = np.clip(trials - have, 0, [len(power) - 1 for power in powers]).astype(int)

    def meets(more: np.ndarray) -> bool:
        return errors.emulation(np.array([power[n] for power, n in zip(powers, more, strict=True)])) <= goal

    least = bisect_left(added, True, key=meets)
    return have + added[min(least, len(added) - 1)], least < len(added)


def _single_level_cheaper(errors: ErrorBounds, inputs: int) -> bool | None:
    """With cost growing as refinement^(βl), several levels beat one when α/β < 2ν/p."""
    if errors.order is None or errors.order <= 0:
        return None
    costs = np.log([level.cost for level in errors.emulator.study.levels]) / np.log(errors.refinement)
    growth = np.polyfit(np.arange(len(costs)), costs, 1)[0]
    return bool(errors.order * inputs >= 2 * errors.differences.smoothness * growth)


def _next_cost(study: Study, refinement: float) -> float:
    """As the last step grew, or as a two-dimensional mesh would."""
    *lower, top = (level.cost for level in study.levels)
    return top * (max(top / lower[-1], 1.0) if lower else refinement**2)


def _why_finer(step: StackingStep, refinement: float, unit: str) -> str:
    needed = f"A mesh {refinement:g} times finer is needed"
    if step.mesh_bound is None:
        return f"{needed}: it takes three levels to estimate the mesh's error."
    if step.mesh_bound == np.inf:
        return f"{needed}: the differences between levels are not shrinking. Check that the solver converges."
    return (
        f"{needed}: this one's error is estimated at {shown(step.mesh_bound, digits=3)}{unit}, over half the tolerance."
    )
