"""`suggest`: check the request, and give the kind of advice that suits the runs so far."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from finefield.advice.active_learning import CRITERIA, DEFAULT_CRITERION, learn
from finefield.advice.pivoting import pivot
from finefield.advice.plans import FEWEST_RUNS, counts_for, nested_plan
from finefield.advice.region import Bounds, Region
from finefield.advice.suggestions import Advice
from finefield.components import components
from finefield.emulators import Emulator, fit
from finefield.errors import FinefieldError
from finefield.limits import MAX_RUNS
from finefield.study import Study
from finefield.study.ranking import incidental

MAX_BATCH = 256
_USUAL_BATCH = 4


def suggest(
    source: Emulator | Study,
    n: int | None = None,
    criterion: str = DEFAULT_CRITERION,
    seed: int = 0,
    *,
    budget: float | None = None,
    outputs: Sequence[str] | str | None = None,
    bounds: Bounds | None = None,
    candidates: Any = None,
) -> Advice:
    """Say which runs to make next. See docs/next-runs.md.

    Parameters
    ----------
    source
        An emulator is asked by active learning. A study with no runs gets a nested Sobol plan, one with coarse runs
        alone gets fine runs by pivoting, and any other is given an "auto" emulator first.
    n
        The most designs: four by default. In a first plan, the number of runs at the finest level.
    criterion
        Of active learning: "alc", "almc", "ald" or "alm".
    seed
        The same seed gives the same advice.
    budget
        The most to spend, in the unit of the study's costs.
    outputs
        Those to learn. The default is all.
    bounds
        (low, high) by input name, to choose designs within. Equal ends fix an input.
    candidates
        Designs to choose among, if only those can be made. This needs an emulator.

    Returns
    -------
    Advice
        Print it for the runs and their reasons.

    Examples
    --------
    >>> study = ff.Study.empty({"a": (0, 1), "b": (0, 1)}, costs=[1, 4])
    >>> {level: len(designs) for level, designs in ff.suggest(study, n=5).sweeps.items()}
    {0: 10, 1: 5}
    """
    if not isinstance(source, Emulator | Study):
        raise FinefieldError(f"Advice needs an emulator or a study, not a {type(source).__name__}.")
    study = source.study if isinstance(source, Emulator) else source
    kind = "learning" if isinstance(source, Emulator) else phase(study)
    check_request(criterion, seed)
    most = MAX_BATCH if kind == "learning" else MAX_RUNS
    if n is not None and not (isinstance(n, Integral) and 1 <= n <= most):
        raise FinefieldError(f"Ask for a whole number of designs from 1 to {most:,}, not {n}.")
    if budget is not None and not (isinstance(budget, Real) and 0 < float(budget) < np.inf):
        raise FinefieldError(f"The budget must be a number above zero, in the unit of the costs, not {budget}.")
    if candidates is not None and kind != "learning":
        raise FinefieldError("Choosing among candidates needs an emulator. Make the first runs, then ask again.")
    region = Region.of(study, bounds)
    if kind == "plan":
        return nested_plan(study, counts_for(study, n, budget), seed, bounds)
    names, count = chosen_outputs(study, outputs), n or (most if budget else _USUAL_BATCH)
    if kind == "pivoting":
        return pivot(study, _thin_level(study), count, budget or np.inf, names, region)
    if candidates is not None:
        candidates = study.designs(candidates)
        candidates = candidates[region.holds(candidates)]
        if not 0 < len(candidates) <= MAX_RUNS:
            raise FinefieldError(
                f"Give 1 to {MAX_RUNS:,} candidates within the bounds, kinds and rules, not {len(candidates):,}."
            )
    if isinstance(source, Study):
        source = replace(fit(study.subset(outputs=names), seed=seed), study=study)  # the run sheet lists every output
    return learn(source, count, criterion, seed, budget or np.inf, names, region, candidates)


def phase(study: Study) -> str:
    """Which advice a study is ready for: "plan", "pivoting" or "learning"."""
    if len(study.levels[-1]) >= FEWEST_RUNS:
        return "learning"
    return "pivoting" if any(len(level) >= FEWEST_RUNS for level in study.levels) else "plan"


def _thin_level(study: Study) -> int:
    """The level above the finest that has enough runs."""
    return 1 + max(index for index, level in enumerate(study.levels) if len(level) >= FEWEST_RUNS)


def check_request(criterion: str, seed: int) -> None:
    if not isinstance(criterion, str) or criterion not in CRITERIA:
        raise FinefieldError(f"There is no criterion '{criterion}'. Choose from {', '.join(CRITERIA)}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise FinefieldError(f"The seed must be a whole number, zero or more, not {seed}.")


def chosen_outputs(study: Study, outputs: Sequence[str] | str | None) -> list[str]:
    """What advice aims to learn: by default, the outputs that the finest runs have, but for solve times and round-off.

    One whose region moves is joined by its volume, and the extreme that varies more: the other is often no more than
    the mesh's noise about zero. Unless every run could be morphed, its mean stands for its field.
    """
    having = [level for level in study.levels if len(level) > 1]
    names, volumes = [], set()
    every, left = (having[-1] if having else study).outputs, incidental(study)
    asked = [outputs] if isinstance(outputs, str) else outputs or [name for name in every if name not in left] or every
    for name in (own for each in asked for own in components(each, study.outputs)):
        levels = study.levels_with(name)  # refuses an unknown name
        if not study.moves(name) or f"volume({name})" not in study.targets:
            names.append(name)
            continue
        values = max((study.levels[index] for index in levels), key=len).values
        extreme = max(f"max({name})", f"min({name})", key=lambda each: np.ptp(values[each]))
        field = all(study.levels[index].placed(name).all() for index in levels)
        varying = [each for each in (extreme, f"mean({name})") if np.ptp(values[each])]
        names += [name] * bool(varying) + [extreme] * (extreme in varying) if field else varying
        if (volume := values[f"volume({name})"].tobytes()) not in volumes:  # fields on one mesh have one volume
            volumes.add(volume)
            names.append(f"volume({name})")
    return list(dict.fromkeys(names))
