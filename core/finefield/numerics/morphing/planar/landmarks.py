"""Corners and jumps in curvature: finding them on a fine outline, and finding them again on any other."""

import numpy as np

from finefield.numerics.morphing.planar.polyline import FLAT, Polyline

_FADING, _KINK, _SHARP = np.radians(3), np.radians(15), np.radians(55)
_CANDIDATES = 20  # vertices that are tried for each landmark


def ladder(line: Polyline) -> list[np.ndarray]:
    """Ever fewer vertices: all landmarks, corners, sharp corners, and none. Free ends are not among them."""
    sharp = (line.angles > _SHARP) & (line.angles > 1.5 * np.minimum(*_neighbours(line, line.angles)))
    sharp |= line.angles > 1.5 * _SHARP
    corners = sharp | _kinks(line, _KINK)
    every = corners if _faceted(line) else corners | _breaks(line)
    return [np.flatnonzero(each[:-1]) for each in (every, corners, sharp, sharp & False)]


def _neighbours(line: Polyline, values: np.ndarray, reach: int = 1) -> tuple[np.ndarray, np.ndarray]:
    return line.beside(values, -reach), line.beside(values, reach)


def _kinks(line: Polyline, least: float) -> np.ndarray:
    """Vertices that turn far more than the curvature on either side explains."""
    explained = np.maximum(*_neighbours(line, line.angles))
    return (line.angles > least) & (line.angles > 4 * explained)


def _faceted(line: Polyline) -> bool:
    """Whether a curve has many slight kinks, as when cells were split with their new nodes on the chords."""
    return bool((_kinks(line, 3 * FLAT) & (line.angles < _KINK)).sum() >= 8)


def _breaks(line: Polyline) -> np.ndarray:
    """Vertices where a straight stretch ends, or one arc gives way to another."""
    flat = line.angles <= FLAT
    (before, after), (earlier, later) = _neighbours(line, flat), _neighbours(line, flat, 2)
    # A curve that changes hands is flat for an instant too, but its curvature grows steadily from there.
    onward, backward = (line.beside(line.angles, reach) < 2.6 * line.angles for reach in (1, -1))
    ends = (before & (earlier | ~later & onward & _steady(line, 1))) | (
        after & (later | ~earlier & backward & _steady(line, -1))
    )
    clear, reversing = line.angles > 3 * FLAT, _reversals(line)
    if not line.closed:  # a free end turns no angle, whatever the curvature there
        clear[[1, -2]] = False
    return (ends & clear) | ((clear | reversing) & (_abruptness(line) > 0.9)) | _kinks(line, 3 * FLAT)


def _reversals(line: Polyline) -> np.ndarray:
    """Vertices between bends of opposite hands. Where two arcs meet so, their turns may cancel at the joint."""
    clear = np.minimum(*_neighbours(line, line.angles)) > 3 * FLAT
    return clear & (np.multiply(*_neighbours(line, line.turns)).sum(axis=1) < 0)


def _steady(line: Polyline, way: int) -> np.ndarray:
    """Whether the next two vertices have about the same curvature."""
    near, far = (line.beside(line.curvatures, way * reach) for reach in (1, 2))
    return np.linalg.norm(near - far, axis=1) < 0.05 * np.linalg.norm(near, axis=1)


def _abruptness(line: Polyline) -> np.ndarray:
    """From 0 to 1: how much of the change in curvature near each vertex happens right at it."""
    (before, after), (earlier, later) = (_neighbours(line, line.curvatures, reach) for reach in (1, 2))
    jump, first, second, size = (
        np.linalg.norm(each, axis=1) for each in (after - before, before - earlier, later - after, before + after)
    )
    return jump / (jump + first + second + 0.02 * size + 1e-300)


def matched(own: Polyline, guess: Polyline, marks: np.ndarray, line: Polyline) -> tuple[np.ndarray, float] | None:
    """The vertices of `line` that answer to the vertices `marks` of the reference's `own`, and the match's cost.

    `guess` is where `own` is expected to lie. An open line's ends are among the marks. A crude curve has a kink at
    every vertex, so no vertex is judged alone: dynamic programming finds those that, in order, give each stretch
    between them the direction, length and turning that it should have.
    """
    count, (centre, radius), (middle, size) = len(line.steps), guess.spread, line.spread
    bent = ((line.angles > FLAT) | _reversals(line))[:-1]
    # The corner between two straight walls is not there in a design that puts them in line.
    fading = (np.maximum(*_neighbours(own, own.angles)) <= FLAT) & (guess.angles < _FADING)
    inner = marks if line.closed else marks[1:-1]
    if bent.sum() < (~fading[inner]).sum():
        return None
    doubts = np.where(_breaks(line) | _kinks(line, _KINK), 0, 1 - _abruptness(line))
    options, costs = [], []
    for mark in marks:
        if not line.closed and mark in (0, len(own.steps)):
            options.append(np.array([count if mark else 0]))
            costs.append(np.zeros(1))
            continue
        bends = np.arange(count) if fading[mark] else np.flatnonzero(bent)
        away = np.square((line.points[bends] - middle) / size - (guess.points[mark] - centre) / radius).sum(axis=1)
        cost = 4 * away + np.square(line.turns[bends] - guess.turns[mark]).sum(axis=1) + 0.3 * doubts[bends]
        best = np.argsort(cost.round(9), kind="stable")[:_CANDIDATES]
        options.append(bends[best])
        costs.append(cost[best])
    # Each row holds the search that begins at one choice for the first landmark.
    origins = options[0][:, None]
    totals, choices = np.where(np.eye(len(origins)), costs[0], np.inf), []
    for step in range(1, len(marks) + line.closed):
        here = step % len(marks)
        first, last = marks[step - 1 : step], marks[here : here + 1]
        wanted, found = _stretches(guess, first, last), _stretches(line, options[step - 1], options[here])
        cost = 3 * np.square(found[0] - wanted[0]).sum(axis=2) + 0.3 * np.square(np.log(found[1] / wanted[1]))
        cost += 0.3 * np.square(found[2] - wanted[2]) + (costs[here] if here else 0)
        if own.part(first[0], last[0]).straight:
            cost += (found[2] / 0.05).clip(max=1)
        before, after = ((each - origins) % (count + (not line.closed)) for each in (options[step - 1], options[here]))
        allowed = before[:, :, None] < after[:, None] if here else (after == 0)[:, None]
        tries = np.where(allowed, totals[:, :, None] + cost, np.inf).round(9)
        totals = tries.min(axis=1)
        choices.append(tries.argmin(axis=1))
    if not np.isfinite(totals.min()):
        return None
    row, column = np.unravel_index(totals.argmin(), totals.shape)
    path = [column]
    for choice in choices[::-1]:
        path.append(choice[row, path[-1]])
    return np.array([own_options[pick] for own_options, pick in zip(options, path[::-1], strict=False)]), totals.min()


def _stretches(line: Polyline, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each first vertex to each last: the chord over the length, the share of the length, and the angle turned."""
    first, wraps = first[:, None], last <= first[:, None]
    share = (line.along[last] - line.along[first] + wraps).clip(min=1e-9)
    angles = np.where(line.angles > FLAT, line.angles, 0)
    turned = angles.cumsum()
    inner = turned[last] - angles[last] - turned[first] + wraps * (turned[-1] - turned[0])
    chords = (line.points[last] - line.points[first]) / (share * line.steps.sum()).clip(min=1e-300)[..., None]
    return chords, share, np.where(inner > FLAT / 2, inner, 0)


def rounded(guess: Polyline, marks: np.ndarray, line: Polyline, found: np.ndarray) -> bool:
    """Whether one of the reference's corners is a curve on this line."""
    expected, angles = guess.angles[marks], line.angles[found]
    beside = np.maximum(*_neighbours(line, line.angles))[found]
    corners = _kinks(guess, 2 * _KINK)[marks]
    return bool((corners & (angles < 0.55 * expected) & (beside > 0.4 * angles)).any())


def ragged(line: Polyline) -> bool:
    """Whether a stretch of the reference has corners that are no landmarks, as a staircase of cells has."""
    return bool(line.angles.max() > _SHARP or _kinks(line, _KINK).any()) or _faceted(line)


def unexpected(own: Polyline, shares: np.ndarray, line: Polyline) -> bool:
    """Whether a stretch has a corner where the reference's `own`, with its vertices at `shares`, turns far less."""
    kinks = np.flatnonzero(_kinks(line, _KINK)[:-1])
    if not len(kinks) or ragged(own):
        return False
    steps, offsets = np.diff(line.along), shares - line.along[kinks, None]
    offsets = (offsets + 0.5) % 1 - 0.5 if line.closed else offsets
    near = (offsets >= -0.6 * steps[kinks - 1, None]) & (offsets <= 0.6 * steps[kinks, None])
    return bool((near @ own.angles < 0.35 * line.angles[kinks]).any())
