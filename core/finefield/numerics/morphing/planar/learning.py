"""A study's curves or flat regions, from their outlines inward."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from finefield.numerics.morphing import checks
from finefield.numerics.morphing.continuation import Trend, outward
from finefield.numerics.morphing.planar import landmarks
from finefield.numerics.morphing.planar.chains import EdgeChain, chains_of
from finefield.numerics.morphing.planar.interior import Interior
from finefield.numerics.morphing.planar.outline import Match, Outline, typical
from finefield.numerics.morphing.planar.polyline import Polyline
from finefield.numerics.morphing.planar.refining import refined
from finefield.numerics.morphing.planar.stretches import Stretch
from finefield.numerics.morphing.records import Fault, Learning, Shape


class _Template(Outline):
    """The reference, ready to be moved."""

    def moved(self, stretches: Sequence[Stretch]) -> np.ndarray:
        return self.along(stretches) if self.reference.cells.shape[1] == 2 else self._interior.moved(stretches)

    def along(self, stretches: Sequence[Stretch]) -> np.ndarray:
        """With only the outline's nodes moved."""
        points = self.reference.points.copy()
        for stretch in stretches:
            points[stretch.nodes] = stretch.places
        return points

    def guess(self, trend: Trend, design: np.ndarray) -> np.ndarray:
        points = self.reference.points.copy()
        if trend.values:
            points[self.nodes] = trend.at(design)
        return points

    def centred(self, outline: np.ndarray) -> "_Template":
        """Moved onto a central outline, which halves the farthest movement if the finest runs are few."""
        if any(landmarks.ragged(each.own) for each in self.stretches):  # a mean of ragged outlines would hide that
            return self
        lines = [Polyline(outline[each.nodes], each.own.closed) for each in self.stretches]
        points = self.moved(
            [replace(each, line=line, shares=line.along) for each, line in zip(self.stretches, lines, strict=True)]
        )
        sound = np.isfinite(points).all() and not checks.folded(self.reference, points).any()
        return _Template(replace(self.reference, points=points)) if sound else self

    @cached_property
    def _interior(self) -> Interior:
        return Interior(self.reference, self.stretches)


def learn(shapes: Sequence[Shape], designs: np.ndarray, finest: np.ndarray) -> Learning:
    chains: list[list[EdgeChain]] = []
    for shape in shapes:
        yield 0.1 * len(chains) / len(shapes)
        chains.append(chains_of(shape))
    fine = np.flatnonzero(finest)
    first, marks = typical([chains[run] for run in fine])
    template = _Template(replace(shapes[fine[first]], landmarks=marks))
    template = _Template(refined(template.reference, template.stretches))
    trend = yield from _explored(template, chains, designs, fine[first])
    template = template.centred(template.guess(trend, np.mean(trend.designs or designs, axis=0)))
    matches = []
    for run, own in enumerate(chains):  # again, now that the runs on every side tell where each should lie
        yield 0.4 + 0.3 * run / len(shapes)
        match = template.match(own, template.guess(trend.without(designs[run]), designs[run]))
        matches.append(match if isinstance(match, Match) else template.match(own, template.guess(trend, designs[run])))
    turning = _turning(matches)
    placed: list[np.ndarray | Fault] = []
    for run, match in enumerate(matches):
        yield 0.7 + 0.3 * run / len(shapes)
        placed.append(match if isinstance(match, Fault) else template.moved(match.turning(turning)))
    return template.reference, placed


def _explored(
    template: _Template, chains: Sequence[list[EdgeChain]], designs: np.ndarray, first: int
) -> Generator[float, None, Trend]:
    """The outline's nodes as a function of the design, from matching the runs outward from the reference's."""
    trend, turning = Trend(), None
    matches: list[Match] = []
    for done, run in enumerate(outward(designs, first)):
        yield 0.1 + 0.3 * done / len(designs)
        if isinstance(match := template.match(chains[run], template.guess(trend, designs[run])), Match):
            matches.append(match)
            if turning != (turning := _turning(matches)):
                trend.values = [template.along(each.turning(turning))[template.nodes] for each in matches[:-1]]
            trend.add(designs[run], template.along(match.turning(turning))[template.nodes])
    return trend


def _turning(matches: Sequence[Match | Fault]) -> set[int]:
    """The loops whose nodes turn with them. It is one choice for all runs, so that the morph is smooth."""
    sound = [{k for k, turn in match.turns.items() if turn.sound} for match in matches if isinstance(match, Match)]
    return set.intersection(*sound) if sound else set()


def place(reference: Shape, shape: Shape, start: np.ndarray) -> np.ndarray | Fault:
    template = _template(reference)
    match = template.match(chains_of(shape), start)
    if isinstance(match, Fault):
        return match

    def gap(stretch: Stretch) -> float:
        return float(np.square(stretch.places - start[stretch.nodes]).sum())

    nearer = {k for k, turn in match.turns.items() if gap(turn.stretch) < gap(match.stretches[k])}
    return template.moved(match.turning(nearer))


_template = lru_cache(2)(_Template)
