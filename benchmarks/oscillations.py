"""Fields whose waves or peaks fill the region, for `python -m benchmarks.fronts waves`. Each has three inputs."""

import numpy as np
from scipy.special import airy, erf, j0

from benchmarks.problems import Problem


def _plane(cells):
    axis = np.linspace(0, 1, cells)
    return np.column_stack([each.ravel() for each in np.meshgrid(axis, axis)])


def _swing(force, start, duration, steps):
    """The place of a unit mass that is let go from rest, by the symplectic Euler method."""
    t, places, speed = np.linspace(0, duration, steps + 1), [start], 0.0
    for now in t[:-1]:
        speed += t[1] * force(now, places[-1], speed)
        places.append(places[-1] + t[1] * speed)
    return t, np.array(places)


def ripple(x, cells):
    """A damped wave that the coarse level slows."""
    s, number = np.linspace(0, 1, cells + 1), (14 + 16 * x[0]) * (1 - 3 / cells)
    return s, (1 + x[1]) * np.exp(-(0.5 + 2 * x[2]) * s) * np.sin(number * s * (1 + 0.2 * x[1] * s))


def drum(x, cells):
    """Rings about a point that moves."""
    points = 2 * _plane(cells) - 1
    radius = np.hypot(points[:, 0] - 0.3 * x[0] + 0.15, points[:, 1])
    return points, (1 + x[2]) * j0((7 + 6 * x[1]) * (1 - 1 / cells) * radius)


def springs(x, cells):
    """The response in decibels of three masses on springs, which the coarse level stiffens."""
    frequencies, k = np.linspace(0.2, 6, 200), 4 * (1 + np.array([x[0], 1.5 * x[1], 0.5 * x[0]])) * (1 + 2 / cells)
    stiffness = (np.diag(k + np.r_[k[1:], 0]) - np.diag(k[1:], 1) - np.diag(k[1:], -1)) * (1 + 0.04j * (1 + 2 * x[2]))
    return frequencies, 20 * np.log10(
        np.abs(np.linalg.inv(stiffness - frequencies[:, None, None] ** 2 * np.eye(3))[:, 2, 2])
    )


def etalon(x, cells):
    """The transmission of two parallel mirrors."""
    s = np.linspace(0, 1, 4 * cells)
    return s, 1 / (1 + (1 + 4 * x[2]) * np.sin((8 + 4 * x[0] + x[1]) * (1 + s) * (1 + 0.5 / cells)) ** 2)


def duffing(x, cells):
    """A driven mass on a spring that stiffens."""
    return _swing(
        lambda t, q, v: (0.2 + 0.4 * x[2]) * np.cos(1.2 * t) - q - (0.2 + x[1]) * q**3 - 0.1 * v, 0.5 + x[0], 25, cells
    )


def van_der_pol(x, cells):
    return _swing(lambda _, q, v: (0.5 + 2 * x[1]) * (1 - q**2) * v - (1 + 0.5 * x[2]) * q, 0.5 + x[0], 20, cells)


def slits(x, cells):
    """Two sources that interfere."""
    (s, z), number, gap = (points := _plane(cells)).T, (12 + 8 * x[0]) * (1 - 1 / cells), 0.15 + 0.2 * x[1]
    first, second = (np.cos(number * r) / np.sqrt(r) for r in np.hypot(s + 0.1, [z - 0.5 - gap, z - 0.5 + gap]))
    return points, first + (0.3 + x[2]) * second


def beats(x, cells):
    """Two tones that shift independently, so that no warp lines up both."""
    t = np.linspace(0, 1, cells + 1)
    low, high = (15 + 12 * x[0]) * (1 - 2 / cells), (35 + 14 * x[1]) * (1 - 3 / cells)
    return t, np.sin(low * t) + (0.5 + x[2]) * np.sin(high * t)


# The search was developed on these.
OWN: dict[str, Problem] = {
    "ripple": (ripple, 3, (50, 300)),
    "drum": (drum, 3, (20, 48)),
    "springs": (springs, 3, (10, 100)),
    "etalon": (etalon, 3, (20, 80)),
    "Duffing": (duffing, 3, (150, 1000)),
    "van der Pol": (van_der_pol, 3, (300, 1200)),
    "slits": (slits, 3, (20, 48)),
    "beats": (beats, 3, (60, 300)),
}


def prey(x, cells):
    """The prey of Lotka and Volterra's cycle, by symplectic steps in the logarithms."""
    t, logs, hunters = np.linspace(0, 20, cells + 1), [np.log(1.5 + 1.5 * x[0])], 0.0
    for step in np.diff(t):
        hunters += step * (0.7 + 0.6 * x[1]) * (np.exp(logs[-1]) - 1)
        logs.append(logs[-1] + step * (0.8 + 0.5 * x[2]) * (1 - np.exp(hunters)))
    return t, np.exp(logs)


def caustic(x, cells):
    """The intensity beside a caustic."""
    s = np.linspace(0, 1, cells + 1)
    return s, (1 + x[2]) * airy((7 + 4 * x[0]) * (1 - 2 / cells) * (0.1 + 0.2 * x[1] - s))[0] ** 2


def crossing(x, cells):
    """Two peaks of a chromatogram, which change places between designs."""
    t, width = np.linspace(0, 1, cells + 1), 0.02 + 0.6 / cells
    first, second = (np.exp(-(((t - place) / width) ** 2)) for place in (0.25 + 0.4 * x[0], 0.35 + 0.4 * x[1]))
    return t, (first + (0.5 + x[2]) * second) * 0.02 / width


def hammer(x, cells):
    """The pressure at a valve that is shut: square waves that friction damps."""
    t = np.linspace(0, 1, cells + 1)
    return t, (1 + x[1]) * np.exp(-2 * x[2] * t) * erf(np.sin((12 + 6 * x[0]) * t) * cells**0.5 / 3)


def wake(x, cells):
    """A street of vortices behind a body."""
    s, z = (points := _plane(cells)).T
    street = np.sin((10 + 6 * x[0]) * (1 - 2 / cells) * s) * np.exp(-(((z - 0.5) / (0.1 + 0.15 * x[1] * s)) ** 2))
    return points, street * np.exp(-s * (x[2] + 10 / cells))


def standing(x, cells):
    """A driven membrane, whose modes rise and fall without moving."""
    s, z = (points := _plane(cells)).T
    m, n = np.mgrid[1:5, 1:5].reshape(2, -1, 1)
    detuning = (m**2 + (1 + 0.3 * x[1]) * n**2) * (1 + 1 / cells) - (8 + 12 * x[0])
    loads = np.sin(m * (0.6 + 0.5 * x[2])) * np.sin(0.9 * n) * detuning / (detuning**2 + 4)
    return points, (loads * np.sin(np.pi * m * s) * np.sin(np.pi * n * z)).sum(axis=0)


# The two planes had no say in the search. The search along curves was checked on the others.
UNSEEN: dict[str, Problem] = {
    "prey": (prey, 3, (100, 600)),
    "caustic": (caustic, 3, (50, 300)),
    "crossing": (crossing, 3, (60, 400)),
    "hammer": (hammer, 3, (80, 500)),
    "wake": (wake, 3, (20, 48)),
    "standing": (standing, 3, (16, 40)),
}
