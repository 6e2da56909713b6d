"""The reference's chains and landmarks, and their match to a run's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from finefield.numerics.morphing.planar import landmarks, stretches
from finefield.numerics.morphing.planar.chains import EdgeChain, chains_of, paired
from finefield.numerics.morphing.planar.polyline import Polyline
from finefield.numerics.morphing.planar.stretches import Stretch
from finefield.numerics.morphing.records import Fault, Shape

_OTHER_LINES = Fault("topology", "its outline and the borders of its parts do not join up as the other runs' do")
_LOST = Fault("corner", "it lacks a corner or a fillet that the other runs have")
_EXTRA = Fault("corner", "it has a corner that the other runs lack")
_DISTINCT, _MOST_TURN = 0.02, np.radians(60)


@dataclass(frozen=True, eq=False)
class Turn:
    """A smooth loop's other match, in which its nodes turn with it."""

    stretch: Stretch
    sound: bool  # whether its form tells how far it has turned, and the mesh round it can follow


@dataclass(frozen=True, eq=False)
class Match:
    stretches: list[Stretch]
    turns: dict[int, Turn]  # by the stretch's number

    def turning(self, numbers: set[int]) -> list[Stretch]:
        return [self.turns[k].stretch if k in numbers else each for k, each in enumerate(self.stretches)]


class Outline:
    def __init__(self, reference: Shape) -> None:
        self.reference, self.chains = reference, chains_of(reference)
        self.marks = []
        for chain in self.chains:
            marked = np.isin(chain.nodes, reference.landmarks)
            marked[[0, -1]] = (marked[0], False) if chain.line.closed else True
            self.marks.append(np.flatnonzero(marked))
        self.pieces = [_cut(chain.line, marks) for chain, marks in zip(self.chains, self.marks, strict=True)]
        self.nodes = np.unique(np.concatenate([chain.nodes for chain in self.chains]))

    @property
    def stretches(self) -> list[Stretch]:
        """The reference's own, in the order of a match's."""
        cut = [
            (chain.nodes[rows], line) for chain, own in zip(self.chains, self.pieces, strict=True) for rows, line in own
        ]
        loops = [(chain.nodes, chain.line) for chain, own in zip(self.chains, self.pieces, strict=True) if not own]
        return [Stretch(nodes, line, line, line.along) for nodes, line in cut + loops]

    def match(self, chains: Sequence[EdgeChain], start: np.ndarray) -> Match | Fault:
        """A run's stretches, from a guess at where the reference's nodes lie on it. Smooth loops come last."""
        guesses = [chain.moved(start) for chain in self.chains]
        others = paired(self.chains, guesses, chains)
        if others is None:
            return _OTHER_LINES
        found, loops = [], []
        junctions: dict[int, int] = {}
        for chain, marks, pieces, guess, other in zip(
            self.chains, self.marks, self.pieces, guesses, others, strict=True
        ):
            ways = [other] if other.directed else [other, other.reversed()]
            if not len(marks):
                way = max(ways, key=lambda way: _area(way.line) @ _area(guess))
                loops.append((chain, guess, way.line))
                continue
            tries = [(best, way) for way in ways if (best := landmarks.matched(chain.line, guess, marks, way.line))]
            if not tries:
                return _LOST
            (vertices, _), other = min(tries, key=lambda each: each[0][1])
            if landmarks.rounded(guess, marks, other.line, vertices):
                return _LOST
            for mine, theirs in zip(chain.nodes[marks], other.nodes[vertices], strict=True):
                if junctions.setdefault(mine, theirs) != theirs:
                    return _OTHER_LINES
            for (rows, own), (_, line) in zip(pieces, _cut(other.line, vertices), strict=True):
                found.append(Stretch(chain.nodes[rows], own, line, stretches.spread(own, line)))
        match = _with_loops(found, loops)
        return _EXTRA if any(landmarks.unexpected(s.own, s.shares, s.line) for s in match.stretches) else match


def _cut(line: Polyline, marks: np.ndarray) -> list[tuple[np.ndarray, Polyline]]:
    """The vertices from each mark to the next, and their line."""
    ends = np.roll(marks, -1)[: len(marks) - (not line.closed)]
    return [(line.between(*pair), line.part(*pair)) for pair in zip(marks, ends, strict=False)]


def _area(line: Polyline) -> np.ndarray:
    """Twice the area that a loop encloses, in each plane of two axes, signed by the way that it runs."""
    products = line.points[:-1].T @ line.points[1:]
    return (products - products.T).ravel()


def _with_loops(found: list[Stretch], loops: list[tuple[EdgeChain, Polyline, Polyline]]) -> Match:
    """A loop with no landmark may begin anywhere. It turns either as the rest of the part does, or with its form."""
    if not loops:
        return Match(found, {})
    frame = np.eye(axes := loops[0][1].points.shape[1])
    if found:
        sources, places = np.vstack([each.own.points for each in found]), np.vstack([each.places for each in found])
        frame += stretches.affine(sources, places - sources, np.concatenate([each.own.weights for each in found]))
    every, turns = list(found), {}
    for chain, guess, line in loops:
        shares = stretches.spread_round(chain.line, chain.line.points @ frame, line)
        every.append(Stretch(chain.nodes, chain.line, line, shares))
        if axes == 2:
            shares, angle, distinct = stretches.turned(chain.line, shares, guess.points, line)
            against = np.angle(np.exp(1j * angle) * (np.trace(frame) - 1j * (frame[0, 1] - frame[1, 0])))
            sound = distinct > _DISTINCT and (abs(against) < _MOST_TURN or len(found) + len(loops) == 1)
            turns[len(every) - 1] = Turn(replace(every[-1], shares=shares), bool(sound))
    return Match(every, turns)


def typical(chains: Sequence[list[EdgeChain]]) -> tuple[int, np.ndarray]:
    """The first of the finest runs with the usual chains and landmarks, and those landmarks' nodes.

    Each chain keeps as many kinds of landmark as most of the runs agree on, so that a ragged outline has none.
    """
    kinds = [frozenset(Counter(chain.label for chain in own).items()) for own in chains]
    usual = Counter(kinds).most_common(1)[0][0]
    runs = [run for run, kind in enumerate(kinds) if kind == usual]
    first = chains[runs[0]]
    ordered = [paired(first, [chain.line for chain in first], chains[run]) or [] for run in runs]
    ladders = [[landmarks.ladder(chain.line) for chain in own] for own in ordered]
    rungs, agreeing = [], np.zeros(len(runs))
    for chain, column in zip(first, zip(*ladders, strict=True), strict=True):
        crowded = len(column[0][0]) > len(chain.nodes) / 6  # as on a staircase, where runs may agree by chance
        for rung, share in enumerate((0.9, 0.9, 0.9, 0) if crowded else (0.5, 0.5, 0.25, 0)):
            counts = np.array([len(ladder[rung]) for ladder in column])
            commonest, times = Counter(counts.tolist()).most_common(1)[0]
            if times >= share * len(runs) and times >= min(2, len(runs) - 1):
                break
        rungs.append(rung)
        agreeing += counts == commonest
    best = int(agreeing.argmax())
    marks = [chain.nodes[ladder[rung]] for chain, ladder, rung in zip(ordered[best], ladders[best], rungs, strict=True)]
    return runs[best], np.unique(np.concatenate(marks))
