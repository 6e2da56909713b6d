"""Fields with fronts and spots that move, for `python -m benchmarks.fronts`."""

from collections.abc import Callable

import numpy as np
from scipy.stats import qmc

Solver = Callable[..., tuple[np.ndarray, np.ndarray]]  # from cells and inputs in the unit cube, to points and values


def grid(*counts: int) -> np.ndarray:
    return np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts), indexing="ij"), -1).reshape(-1, len(counts))


def ring(n, a, b, c):
    """An oval front that expands and drifts."""
    points = grid(n, n)
    radius = np.hypot(points[:, 0] - 0.4 - 0.15 * b, (points[:, 1] - 0.5) * (1 + 0.3 * c))
    step = 1 - np.tanh((radius - 0.12 - 0.22 * a**1.5 - 0.5 / n) / (0.012 + 0.5 / n))
    return points, (1 + c) * step * (1 + 0.3 * points[:, 0])


def spots(n, a, b, c, d):
    """Two spots that move independently. One fades away."""
    points, spread = grid(n, n), 0.04**2 + 0.3 / n**2
    centres = [(0.15 + 0.2 * a, 0.25 + 0.5 * b), (0.65 + 0.2 * c, 0.75 - 0.4 * d)]
    first, second = (np.exp(-((points - each) ** 2).sum(1) / 2 / spread) * 0.04**2 / spread for each in centres)
    return points, (1 + a) * first + 1.5 * d * second + 0.3 * points[:, 1]


def wave(n, a, b, c):
    """A pulse in x and t, which in some runs leaves through the far end."""
    x, t = (points := grid(n, n // 2 + 5)).T
    place = 0.1 + 0.15 * b + (0.3 + 0.7 * a) * t * (1 - 0.2 * c * t) * (1 - 2 / n)
    return points, (1 + b) * np.exp(-c * t) / np.cosh((x - place) / (0.015 + 0.6 / n)) ** 2


def ignition(n, a, b, c):
    """A temperature that jumps twice, after a delay that the coarse level overstates."""
    t, delay, width = (
        np.linspace(0, 1, n),
        0.12 * np.exp(1.3 * a + 0.5 * b * (1 - 0.3 * a)) * (1 + 6 / n),
        0.003 + 0.5 / n,
    )
    main, first = (0.5 + 0.5 * np.tanh(z) for z in ((t - delay) / width, (t - 0.55 * delay) / (2 * width)))
    return t[:, None], 800 + 200 * a + (900 + 500 * c) * main * np.exp(-0.3 * (t - delay)) + 200 * b * first


def plume(n, a, b, c):
    """A plume that bends, in a volume."""
    x, y, z = (points := grid(n, n, n)).T
    spread = (0.05 + 0.04 * z) ** 2 + 0.2 / n**2
    squared = (x - 0.25 - 0.2 * a - 0.3 * b * z**2) ** 2 + (y - 0.3 - 0.4 * c + 0.1 * z * a) ** 2
    return points, (1 + c) * 0.05**2 / spread / (1 + squared / 4 / spread) ** 2 + 0.1 * a * z


def corner(n, a, b, c):
    """A slanting front across an L of scattered points."""
    edge = [point for point in grid(n, n) if point.min() == 0 or point.max() == 1]
    points = np.vstack([qmc.Halton(2, seed=n).random(n * n), edge])
    x, y = (points := points[points.min(axis=1) <= 0.6]).T
    return points, (1 + c) * np.tanh((x + (0.2 + 0.5 * b) * y + 0.3 * c * y**2 - 0.3 - 0.4 * a) / (0.03 + 0.5 / n))


def beside(n, a, b, c):
    """A wavy front beside a boundary layer that stays put."""
    x, y = (points := grid(n, n)).T
    front = np.tanh((x - 0.35 - 0.4 * a - 0.15 * b * np.sin(3 * y)) / (0.012 + 0.5 / n))
    return points, (1 + c) * np.exp(-x / 0.05) + 2 * np.sin(2 * y + c) * x + 0.6 * front


def flame(n, fuel, diffusion, wind):
    """A Fisher-KPP front that grows from a kernel in a sheared wind. Explicit upwind differences, at t = 1."""
    x, y = (each.reshape(n, n) for each in grid(n, n).T)
    rate, spread, speed = 14 + 10 * fuel, 4e-4 * (1 + diffusion), (0.05 + 0.25 * wind) * (0.5 + y)
    u, steps = np.exp(-((x - 0.35) ** 2 + (y - 0.5) ** 2) / 0.06**2), 600
    for _ in range(steps):
        g = np.pad(u, 1, "edge")
        around = (g[2:, 1:-1] + g[:-2, 1:-1] + g[1:-1, 2:] + g[1:-1, :-2] - 4 * u) * (n - 1) ** 2
        u = u + (spread * around - speed * (u - g[:-2, 1:-1]) * (n - 1) + rate * u * (1 - u)) / steps
    return grid(n, n), 300 + (1200 + 600 * fuel) * u.ravel()


def flood(n, viscosity, rate, connate):
    """Water driving oil along a core, by Buckley and Leverett's equation: a fan behind a shock. Upwind volumes."""
    start, steps = 0.05 + 0.15 * connate, 4 * n
    water = np.full(n, start)
    for _ in range(steps):
        mobile = (np.r_[0.9, water] - start) / (0.9 - start)
        flow = mobile**2 / (mobile**2 + (1 - mobile) ** 2 / (1 + 4 * viscosity))
        water = water - (0.15 + 0.2 * rate) * n / steps * np.diff(flow)
    return (np.arange(n)[:, None] + 0.5) / n, water


def bore(n, head, place, ridge):
    """The surface after a dam breaks, upstream of a ridge. Shallow-water equations, by Rusanov's flux."""
    x, steps = (np.arange(n) + 0.5) / n, 2 * n
    bed = (0.05 + 0.15 * ridge) * np.exp(-(((x - 0.65) / 0.1) ** 2))
    state = np.array([0.5 + (0.4 + 0.8 * head) * np.clip((0.3 + 0.2 * place - x) * n + 0.5, 0, 1), 0 * x])
    for _ in range(steps):
        (surface, flow), ground = (both := np.pad(state, ((0, 0), (1, 1)), "edge")), np.pad(bed, 1, "edge")
        depth = surface - ground
        flux, speed = np.array([flow, flow**2 / depth]), np.abs(flow) / depth + np.sqrt(depth)
        change = -np.diff(flux[:, 1:] + flux[:, :-1] - np.maximum(speed[1:], speed[:-1]) * np.diff(both)) / 2
        change[1] -= depth[1:-1] * (surface[2:] - surface[:-2]) / 2
        state = state + 0.3 * n / steps * change
    return x[:, None], state[0]


# The search was developed on these. Each has its inputs, and its cells at the two levels.
OWN: dict[Solver, tuple[int, tuple[int, int]]] = {
    ring: (3, (32, 80)),
    spots: (4, (32, 64)),
    wave: (3, (50, 120)),
    ignition: (3, (120, 600)),
    plume: (3, (12, 24)),
    corner: (3, (28, 60)),
    beside: (3, (32, 72)),
    flame: (3, (32, 96)),
    flood: (3, (60, 480)),
    bore: (3, (80, 640)),
}


def grain(n, cooling, gradient, stretch):
    """A crystal that grows faster on its cold side, and along one axis. Allen and Cahn's equation, at t = 1."""
    x, y = (each.reshape(n, n) for each in grid(n, n).T)
    drive, spread, steps = 0.15 + 0.2 * cooling + 0.5 * gradient * (x - 0.5), 0.004, 800
    phase = np.tanh((0.14 - np.hypot(x - 0.45, y - 0.5)) / 0.02)
    for _ in range(steps):
        g = np.pad(phase, 1, "edge")
        along, across = g[2:, 1:-1] + g[:-2, 1:-1] - 2 * phase, g[1:-1, 2:] + g[1:-1, :-2] - 2 * phase
        around = (along + (1 + 1.5 * stretch) * across) * (n - 1) ** 2
        phase = phase + (spread * around + 20 * (1 - phase**2) * (phase + drive)) / steps
    return grid(n, n), phase.ravel()


def melt(n, heating, height, cold):
    """The liquid fraction of a slab that melts from a heated patch of one wall. The enthalpy method, at t = 0.1."""
    y, steps = np.linspace(0, 1, n), n**2 // 2
    wall = (0.6 + 0.9 * heating) * (0.3 + np.exp(-(((y - 0.3 - 0.4 * height) / 0.25) ** 2)))
    enthalpy = np.full((n, n), -0.1 - 0.4 * cold)
    for _ in range(steps):
        temperature = enthalpy - 0.8 * (liquid := (enthalpy + 0.1).clip(0, 1))
        g = np.pad(temperature, 1, "edge")
        g[0, 1:-1] = wall
        enthalpy = enthalpy + 0.2 * (g[2:, 1:-1] + g[:-2, 1:-1] + g[1:-1, 2:] + g[1:-1, :-2] - 4 * temperature)
    return grid(n, n), liquid.ravel()


# These had no say in the search.
UNSEEN: dict[Solver, tuple[int, tuple[int, int]]] = {grain: (3, (40, 96)), melt: (3, (24, 64))}
