"""Transients whose fronts travel by more than their width between steps, for `python -m benchmarks.fronts`.

Time is the last coordinate.
"""

import numpy as np

from benchmarks.features import Solver, grid


def series(space: np.ndarray, steps: np.ndarray, rows: np.ndarray | list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    space = space.reshape(len(space), -1)
    return np.column_stack([np.tile(space, (len(steps), 1)), np.repeat(steps, len(space))]), np.ravel(rows)


def pulse(n, a, b, c):
    """A narrow pulse that slows and fades, in 8 steps."""
    x, t = np.linspace(0, 1, n), np.linspace(0, 1, 8)[:, None]
    place = 0.1 + 0.15 * b + (0.3 + 0.7 * a) * t * (1 - 0.2 * c * t) * (1 - 2 / n)
    return series(x, t, (1 + b) * np.exp(-c * t) / np.cosh((x - place) / (0.008 + 0.6 / n)) ** 2)


def oval(n, a, b, c):
    """An oval front that expands and drifts in a plane, in 5 steps."""
    points, t = grid(n, n), np.linspace(0.2, 1, 5)[:, None]
    radius = np.hypot(points[:, 0] - 0.4 - 0.15 * b * t, (points[:, 1] - 0.5) * (1 + 0.3 * c))
    ahead = radius - 0.05 - (0.15 + 0.2 * a) * t - 0.5 / n
    return series(points, t, (1 + c) * (1 - np.tanh(ahead / (0.012 + 0.4 / n))))


def jam(n, inflow, capacity, place):
    """The density of traffic behind a bottleneck, in 20 steps. Lighthill and Whitham's equation, by Godunov's flux."""
    density, rows = np.full(n, 0.25 + 0.2 * inflow), []
    limit = 0.25 - (0.2 - 0.08 * capacity) * np.exp(-(((np.linspace(0, 1, n + 1) - 0.6 - 0.2 * place) / 0.05) ** 2))
    for _ in range(2 * n):
        both = np.r_[0.25 + 0.2 * inflow, density, density[-1]]
        demand, supply = (each * (1 - each) for each in (both[:-1].clip(max=0.5), both[1:].clip(min=0.5)))
        density = density - 0.5 * np.diff(4 * limit * np.minimum(demand, supply))
        rows.append(density)
    return series((np.arange(n) + 0.5) / n, np.arange(1, 21) / 20, rows[n // 10 - 1 :: n // 10])


# The search was developed on these. Each has its inputs, and its cells at the two levels.
OWN: dict[Solver, tuple[int, tuple[int, int]]] = {pulse: (3, (50, 200)), oval: (3, (20, 44)), jam: (3, (60, 240))}


def column(n, feed, affinity, flow):
    """The fluid's concentration in an adsorption column, in 7 uneven steps. Langmuir's isotherm, by upwind volumes."""
    strength, steps, rows = 3 + 5 * affinity, 4 * n, []
    total, fluid = np.zeros(n), np.zeros(n)
    for _ in range(steps):
        total = total - (1.2 + 1.0 * flow) * n / steps * np.diff(np.r_[0.5 + feed, fluid])
        half = (1 + 2 * strength - strength * total) / 2  # total = c + 2Kc / (1 + Kc), solved for c
        fluid = (np.sqrt(half**2 + strength * total) - half) / strength
        rows.append(fluid)
    saved = np.array([1, 2, 4, 7, 10, 15, 20])
    return series((np.arange(n) + 0.5) / n, saved / 20, np.array(rows)[saved * steps // 20 - 1])


def slug(n, speed, shear, height):
    """A slug of tracer that a sheared stream carries and bends, in a plane, in 6 steps. Upwind volumes."""
    x, y = (each.reshape(n, n) for each in grid(n, n).T)
    tracer = 1 - np.tanh((np.hypot(x - 0.18, (y - 0.4 - 0.2 * height) / 2) - 0.08) / 0.015)
    courant, rows = (0.45 + 0.2 * speed) * (1 - (1 + 1.5 * shear) * (y - 0.5) ** 2) * (n - 1) / n, []
    for _ in range(n):
        tracer = tracer - courant * np.diff(tracer, axis=0, prepend=0)
        rows.append(tracer)
    return series(grid(n, n), np.arange(1, 7) / 6, rows[n // 6 - 1 :: n // 6])


# These had no say in the search.
UNSEEN: dict[Solver, tuple[int, tuple[int, int]]] = {column: (3, (60, 300)), slug: (3, (24, 60))}
