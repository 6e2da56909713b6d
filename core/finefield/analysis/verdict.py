"""What the scores of one output mean, in plain words."""

from dataclasses import dataclass

import numpy as np

from finefield.analysis.holdout import BASELINE, CONFIDENCES, RunScores
from finefield.analysis.scores import root_mean_square
from finefield.digits import shown
from finefield.emulators import FEWEST_TO_JUDGE, Setup

_FEWEST_TO_TRUST = 10
# Below this share of the variation, errors are rounding and their ratios mean nothing.
_EXACT = 1e-9
_GRADES = (
    (0.05, "That is small beside the effect of the inputs."),
    (0.2, "That is enough to see trends, but confirm a chosen design with a fine run."),
    (0.5, "That is rough: only large differences between designs can be trusted."),
    (np.inf, "That is too large to choose designs by."),
)


@dataclass(frozen=True)
class Verdict:
    """One method's standing on one output. A part that cannot be told is empty."""

    judged: bool
    accuracy: str  # how large the error is, or why it is unknown
    coarse: str = ""  # whether the coarse runs helped
    intervals: str = ""  # whether the intervals can be believed
    advice: str = ""  # which runs to add
    add_to_level: int | None = None  # the level that `advice` names
    shape: str = ""  # how well a moving part's outline is predicted
    fronts: str = ""  # whether the runs were lined up

    @property
    def sentences(self) -> tuple[str, ...]:
        parts = self.accuracy, self.shape, self.fronts, self.coarse, self.intervals, self.advice
        return tuple(part for part in parts if part)

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Evidence:
    """What a verdict rests on."""

    output: str
    unit: str
    variation: float
    method: str
    scores: RunScores
    others: dict[str, RunScores]  # of the other methods that could run
    setups: dict[str, Setup]
    level_names: tuple[str, ...]
    level_spends: tuple[float, ...]  # runs times cost
    fine_runs: int
    swept: tuple[str, ...] = ()
    withheld: int = 0  # runs that have no scores, since no field is predicted there


def too_few(output: str, count: int, kind: str) -> Verdict:
    runs = f"{count} {kind} run{'' if count == 1 else 's'}"
    return Verdict(
        False,
        f"The accuracy of {output} cannot be judged from {runs}.",
        advice=f"Add {kind} runs: {FEWEST_TO_JUDGE} is the least, and {_FEWEST_TO_TRUST} give a fair idea.",
    )


def verdict_on(evidence: Evidence) -> Verdict:
    """The verdict on a method that has been scored on enough runs."""
    if not evidence.variation:
        return Verdict(False, f"{evidence.output} is the same in every run scored, so its accuracy cannot be judged.")
    helped, coarse = _coarse(evidence)
    level, advice = _advice(evidence, helped)
    return Verdict(
        True,
        _accuracy(evidence) + _rival(evidence),
        coarse,
        _intervals(evidence.scores),
        advice,
        level,
        _shape(evidence),
        _fronts(evidence.scores.aligned),
    )


def _figure(value: float) -> str:
    """Two significant digits, without an exponent for everyday sizes."""
    return shown(float(f"{value:.2g}"))


def _accuracy(evidence: Evidence) -> str:
    errors, unit = evidence.scores.rmse, f" {evidence.unit}".rstrip()
    error = root_mean_square(errors)
    share = error / evidence.variation
    grade = next(words for limit, words in _GRADES if share < limit)
    if evidence.swept:
        grade = (
            f"But the runs are a sweep, and these repeat its values of {', '.join(evidence.swept)}. Between "
            "those values the error can be far larger: go by the intervals, or add test runs there."
        )
    caveat = " With so few runs scored, this is only a rough guide." if len(errors) < _FEWEST_TO_TRUST else ""
    return (
        f"On {len(errors)} runs that it had not seen, {evidence.setups[evidence.method].title} missed "
        f"{evidence.output} by {_figure(error)}{unit} (root mean square), which is {_figure(100 * share)}% of the "
        f"variation from run to run. {grade} The worst run was missed by {_figure(errors.max())}{unit}.{caveat}"
    )


def _shape(evidence: Evidence) -> str:
    if not np.isfinite(gaps := 100 * evidence.scores.gaps).any():
        return ""
    count, gaps = evidence.withheld, gaps.clip(min=0.001)  # a smaller gap is round-off
    left = f" Not scored: {count} run{'s' * (count != 1)} among those that could not be morphed, with no field."
    return (
        f"The predicted outline was within {_figure(float(np.median(gaps)))}% of the part's size in the median run, "
        f"and {_figure(gaps.max())}% in the worst.{left * bool(count)}"
    )


def _fronts(aligned: np.ndarray) -> str:
    if not aligned.any():
        return ""
    which = "" if aligned.all() else f" for {aligned.sum()} of these {len(aligned)} predictions"
    return f"Its fronts or peaks move, and the runs were lined up{which}, since held-out runs showed that this pays."


def _coarse(evidence: Evidence) -> tuple[bool | None, str]:
    """Whether the coarse runs helped, or None if that is unclear."""
    if evidence.method == BASELINE or not any(evidence.level_spends[:-1]):
        return None, ""
    if BASELINE not in evidence.others:
        return None, "Whether the coarse runs helped is unknown, since the fine runs alone could not be fitted."
    gain, clear = _compare(evidence, BASELINE)
    without = f"the fine runs alone give {_percent(evidence, BASELINE)}"
    if not clear:
        return None, f"The coarse runs made no clear difference: {without}."
    if gain > 1 and evidence.scores.aligned.any():
        return None, f"With no coarse runs and no lining up, the error is {_percent(evidence, BASELINE)}."
    if gain > 1:
        return True, f"The coarse runs helped: {without}, {_figure(gain)} times the error."
    return False, f"The coarse runs did not help: {without}, which is better. Use them alone for this output."


def _rival(evidence: Evidence) -> str:
    """Name the best of the other multi-level methods, if it clearly did better."""
    compared = {method: _compare(evidence, method) for method in evidence.others if method != BASELINE}
    better = {method: gain for method, (gain, clear) in compared.items() if clear and gain < 1}
    if not better:
        return ""
    best = min(better, key=better.__getitem__)
    return f" On the same runs {evidence.setups[best].title} did better, with {_percent(evidence, best)}."


def _compare(evidence: Evidence, method: str) -> tuple[float, bool]:
    """`method`'s error over ours, and whether they clearly differ. Resampling stops one lucky run from deciding."""
    ours, theirs = (np.maximum(s.rmse, _EXACT * evidence.variation) for s in (evidence.scores, evidence.others[method]))
    draws = np.random.default_rng(0).integers(len(ours), size=(1000, len(ours)))
    low, high = np.quantile((theirs[draws] ** 2).sum(axis=1) / (ours[draws] ** 2).sum(axis=1), [0.05, 0.95])
    gain = root_mean_square(theirs) / root_mean_square(ours)
    return gain, bool((low > 1 and gain > 1.1) or (high < 1 and gain < 1 / 1.1))


def _percent(evidence: Evidence, method: str) -> str:
    return f"{_figure(100 * root_mean_square(evidence.others[method].rmse) / evidence.variation)}%"


def _intervals(scores: RunScores) -> str:
    held = scores.covered[:, CONFIDENCES.index(0.95)].mean()
    found = f"Its 95% intervals held {100 * held:.0f}% of the true values"
    if held < 0.85:
        return f"{found}, so they are too narrow: allow more margin than they show."
    wide = scores.covered[:, CONFIDENCES.index(0.6)].mean() > 0.9
    return f"{found}, and are wider than they need be." if wide else f"{found}."


def _advice(evidence: Evidence, helped: bool | None) -> tuple[int | None, str]:
    """Name the level whose stage causes most of the predicted variance."""
    names, finest = evidence.level_names, len(evidence.level_names) - 1
    budget = evidence.scores.budget.mean(axis=0)
    if root_mean_square(evidence.scores.rmse) < _EXACT * evidence.variation:
        return None, "The error is down to rounding, so more runs would add nothing."
    if helped is False or not np.isfinite(budget).all() or not budget[:-1].any():
        return finest, f"More {names[finest]} runs would cut the error most."
    shares = budget / budget.sum()
    level = int(shares.argmax())
    kind = "the expensive ones" if level == finest else "the cheap ones" if level == 0 else "a middle level"
    advice = (
        f"More {names[level]} runs ({kind}) would cut the error most: about {min(100 * shares[level], 99):.0f}% of the "
        "uncertainty comes from having too few of them."
    )
    # Doubling a level's runs removes a like fraction of its share, at the cost of what it has had so far.
    bargain = int((shares / np.maximum(evidence.level_spends, 1e-300)).argmax())
    if bargain < level and shares[bargain] >= 0.2:
        advice += f" For their cost, {names[bargain]} runs do more at first: they cause {100 * shares[bargain]:.0f}%."
    if evidence.fine_runs < _FEWEST_TO_TRUST:
        advice += f" With so few {names[finest]} runs that split is unsure: check the learning curves."
    return level, advice
