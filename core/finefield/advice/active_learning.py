"""Active learning: the run that teaches the emulator most for its cost, by one of four criteria."""

from collections.abc import Sequence

import numpy as np

from finefield.advice.lookahead import Lookahead
from finefield.advice.region import Region, distinct, farthest_first, is_open
from finefield.advice.suggestions import Advice, Suggestion
from finefield.digits import together
from finefield.emulators import FEWEST_TO_JUDGE, Emulator
from finefield.study import Study
from finefield.study.arrays import listing

CRITERIA = {
    "alc": "The run that cuts the finest level's average variance most for its cost.",
    "almc": "The design where the finest level is least certain, at the level that cuts most for its cost.",
    "ald": "The design and level that cause the most of the finest level's variance, for the cost.",
    "alm": "The design and level with the largest variance of their own, for the cost.",
}
DEFAULT_CRITERION = "alc"
REFERENCE = 256  # designs that stand for the whole region

_FRESH = 768  # candidates
_REUSED = 512  # further candidates, from the cheaper levels' runs


def learn(
    emulator: Emulator,
    count: int,
    criterion: str,
    seed: int,
    budget: float,
    outputs: Sequence[str],
    region: Region,
    candidates: np.ndarray | None = None,
) -> Advice:
    """Up to `count` designs within the budget. Each is chosen as though those before it had been run."""
    study = emulator.study
    offered = distinct(study, _candidates(study, region, seed) if candidates is None else candidates)
    lookahead = Lookahead(emulator, outputs, region.sobol(REFERENCE, [seed, 1]), offered)
    allowed = np.isin(np.arange(len(lookahead.designs)), REFERENCE + np.arange(len(offered)))
    chosen: dict[int, Suggestion] = {}
    left, before = budget * (1 + 1e-12), lookahead.average
    while len(chosen) < count and (possible := lookahead.open & allowed & (lookahead.costs <= left)).any():
        row, design = _best(lookahead, criterion, possible)
        reason = _reason(lookahead, criterion, study, row, design)
        left -= lookahead.costs[row, design]
        # A design picked again at a finer level stays one row.
        levels = (*(chosen[design].levels if design in chosen else ()), *lookahead.add(row, design))
        chosen[design] = Suggestion.of(study, lookahead.designs[design], levels, reason)

    summary = f"Chosen to improve the predictions of {listing(list(outputs))} by {emulator.title}."
    if len(study.levels[-1]) < FEWEST_TO_JUDGE:
        summary += " With so few runs at the finest level, its variances are rough."
    elif chosen and before > 0:
        summary += f" It expects these runs to cut its error by {_percent(1 - np.sqrt(lookahead.average / before))}."
    if any(lookahead.swept.intersection(each.levels) for each in chosen.values()):
        summary += " Some inputs have been swept over only a few values, so these runs go between them."
    if unused := [level.name for index, level in enumerate(study.levels) if index not in lookahead.levels]:
        summary += f" It does not use {listing(unused)}, so no run is proposed there."
    if not (lookahead.open & allowed).any():
        summary += " No other candidate design is left."
    elif not chosen:
        given, cost = together([budget, lookahead.costs[lookahead.open].min()])
        summary = f"No run fits a budget of {given}: the cheapest costs {cost}."
    return Advice.of(study, chosen.values(), " ".join([summary, *study.hints_against(lookahead.designs[list(chosen)])]))


def scores(lookahead: Lookahead, criterion: str) -> np.ndarray:
    """(levels, designs): the criterion per unit of cost. For `almc` this is its second step, which is `alc`."""
    if criterion == "alm":
        gain = np.array([lookahead.variance(level) for level in lookahead.levels])
    else:
        gain = lookahead.parts() if criterion == "ald" else lookahead.falls()
    costs = lookahead.costs
    return gain * lookahead.prospect / np.where(costs > 0, costs, np.inf)


def _best(lookahead: Lookahead, criterion: str, possible: np.ndarray) -> tuple[int, int]:
    values = np.where(possible, scores(lookahead, criterion), -1.0)
    if criterion == "almc":
        # A level that has already run the least certain design offers its next one. Otherwise the dearer level would
        # win unopposed, whatever it cost.
        peaks = np.where(possible, lookahead.variance() * lookahead.prospect, -1.0).argmax(axis=1)
        row = int(values[np.arange(len(peaks)), peaks].argmax())
        return row, int(peaks[row])
    row, design = divmod(int(values.argmax()), values.shape[1])
    return row, design


def _reason(lookahead: Lookahead, criterion: str, study: Study, row: int, design: int) -> str:
    level, average, here = lookahead.levels[row], lookahead.average, lookahead.variance()[design]
    name = study.levels[level].name
    if not average > 0 or not here > 0:
        return "The emulator sees no uncertainty to remove, so this run only checks it."
    if criterion == "alm":
        deviation = _percent(np.sqrt(lookahead.variance(level)[design]))
        return f"The deviation at {name} is {deviation} of the run-to-run variation here: the most for its cost."
    if criterion == "ald":
        share = _percent(lookahead.parts()[row, design] / here)
        return f"The variance here is {here / average:.3g} times the average, and {name} causes {share} of it."
    cut = _percent(lookahead.falls()[row, design] / average)
    if criterion == "almc":
        return f"The variance peaks here, at {here / average:.3g} times the average, which this run cuts by {cut}."
    return f"Cuts the average variance by {cut}: the most for its cost."


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def _candidates(study: Study, region: Region, seed: int) -> np.ndarray:
    """Designs that cheaper levels have run, which cost less to take further, then new ones."""
    top = study.levels[-1]
    reused = np.vstack([top.inputs[:0], *(level.inputs for level in study.levels[-2::-1])])
    reused = reused[region.holds(reused) & is_open(study, reused, len(study.levels) - 1)]
    if len(reused) > _REUSED:
        reused = reused[farthest_first(study.to_unit(reused), study.to_unit(top.inputs), _REUSED)]
    # Each round of a loop sees other designs. None lies on a face of the region: variances peak there, but runs there
    # taught the emulator less about the inside.
    made = sum(len(level) + len(level.failed) for level in study.levels)
    return np.vstack([reused, region.sobol(_FRESH, [seed, 2, made])])
