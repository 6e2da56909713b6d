"""A stacking design, run to its end."""

import math
from collections.abc import Generator
from functools import partial

from finefield.advice import StackingStep, stacking_step
from finefield.advice.plans import FEWEST_RUNS
from finefield.io.project import Project
from finefield.progress import Progress
from finefield.runners import curves
from finefield.runners.ledger import spent
from finefield.runners.loops import follow, limit_of, within
from finefield.runners.runner import Runner
from finefield.runners.session import Session, Tally, Target
from finefield.runners.training import trained
from finefield.study import Study


def stack(
    project: Target,
    runner: Runner,
    tolerance: float,
    *,
    budget: float | None = None,
    output: str | None = None,
    norm: str = "l2",
    refinement: float = 2.0,
    seed: int = 0,
) -> Generator[Progress[Tally]]:
    """Run a stacking design, until the emulator is within a tolerance of the exact solution. See docs/next-runs.md.

    The study's levels are the meshes on offer, and it needs three. No finer one is asked for, since a simulator that
    lacked it might answer with its finest again, and that would pass for convergence.

    Parameters
    ----------
    project, runner
        As for `run_designs`.
    tolerance
        In the output's unit.
    budget
        The most that the whole study may cost.
    output
        The one that the tolerance is for, if there are several.
    norm
        "l2" for the root mean square error over designs and points, or "max" for the largest.
    refinement
        How many times smaller each level's cells are than the last's, along a side.
    seed
        For the designs.

    Yields
    ------
    Progress
        As for `run_designs`. In the last, `state.met` says whether the tolerance was reached.

    Examples
    --------
    >>> ff.save(ff.Study.empty({"a": (0, 1)}, costs=[1, 4, 16]), "meshes.h5")
    >>> runner = runners.Runner.of(lambda design, level: {"y": (1 + design["a"]) * (1 + 0.1 / 4**level)})
    >>> *_, last = runners.stack("meshes.h5", runner, tolerance=1)
    >>> last.state.met
    True
    """
    limit = limit_of(budget, "budget")
    with Session.open(project, runner, f"stacking {tolerance} {budget} {output} {norm}") as session:
        yield from session.resume()
        while True:
            yield session.step("Estimating the error")
            study = session.study
            step = stacking_step(study, tolerance, output=output, norm=norm, refinement=refinement, seed=seed)
            if step.errors is not None:
                session.store.update(partial(_with_bounds, study=study, step=step, tolerance=tolerance))
            if step.done or step.new_level_cost is not None:
                break
            if not (yield from follow(session, within(step.advice, limit - spent(study)))):
                break
        unused = [level.name for level in study.levels if not len(level)]
        if step.done and unused:
            # An emulator predicts the study's finest level, so that must have runs.
            session.store.update(_without_empty_levels)
        before, switch = session.store.read(), ""
        if len(session.study.levels[-1]) >= FEWEST_RUNS:
            emulator = yield from trained(session, "stacking", seed)
            if before.emulators and (old := before.emulator()).method != emulator.method:
                switch = f" The emulator in use is now {emulator.title}, which the bound is for, and not {old.title}."
        if step.done:
            spare = f" Not needed, and taken off the study: {', '.join(unused)}." if unused else ""
            yield session.step(step.summary + spare + switch)
        else:
            lack = "the study has no finer level. Add one" if step.new_level_cost else "the budget is spent. Raise it"
            why = f": {lack} to go on" if step.advice else ""
            yield session.step(f"The tolerance is not met{why}. {step.summary}{switch}", met=False)


def _with_bounds(project: Project, study: Study, step: StackingStep, tolerance: float) -> Project:
    assert step.errors is not None
    mesh, output = math.inf if step.mesh_bound is None else step.mesh_bound, step.errors.output
    errors = {"in all": step.bound, "between runs": step.emulation_bound, "of the mesh": mesh}
    return curves.with_point(project, study, f"Error bound on {output}", study.unit(output), tolerance, errors)


def _without_empty_levels(project: Project) -> Project:
    study = project.need_study()
    while not len(study.levels[-1]):
        study = study.without_level(-1)
    return project.with_study(study)
