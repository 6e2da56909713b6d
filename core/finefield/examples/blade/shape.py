"""The blade's shape, as a smooth map from the unit cube, and the grids that it carries. Lengths are in millimetres.

The cube's axes run from the leading to the trailing edge, from the pressure to the suction side, and from root to tip.
"""

from collections.abc import Mapping
from functools import cache
from itertools import permutations

import numpy as np

BRICKS = np.array([5, 1, 4])  # along each of the cube's axes, at a refinement of 1
CHORD = 40.0  # at the root
TAPER = 0.2  # the tip's section is smaller by this share
TURNING = np.radians(80)  # of the camber line, from end to end
STAGGER = 20.0  # degrees from the x axis to the chord at the root; the twist adds to it at the tip
# A square clamped edge has an infinite stress. This fillet meets the clamp at 45°, and moves the peak well above it.
FILLET_HEIGHT, FILLET_WIDTH = 12.0, 4.0
_NOSE = 0.6  # how far each end bulges, as a share of its half thickness


def place(cube: np.ndarray, design: Mapping[str, float]) -> np.ndarray:
    """(3, points): where points (3, points) of the unit cube lie in the blade."""
    along, across, up = cube[0], 2 * cube[1] - 1, cube[2]
    # Layers are closest at the root, and those in the fillet barely move with the span.
    z = 1.5 * FILLET_HEIGHT * up + (design["span"] - 1.5 * FILLET_HEIGHT) * up**3
    flare = FILLET_WIDTH * (1 - z / FILLET_HEIGHT).clip(min=0) ** 3
    scale = 1 - TAPER * z / design["span"]

    s = along - 0.6 * np.sin(2 * np.pi * along) / (2 * np.pi)  # closest at the edges
    half = scale * design["thickness"] / 2 * _profile(s) + flare
    camber, tangent = _camber(s)
    ends = s**8 - (1 - s) ** 8
    reach = ends * (_NOSE * half * (1 - across**2) + (1 - _NOSE) * flare)
    section = scale * CHORD * camber + tangent * (reach + 1j * across * half)
    section = section * np.exp(-1j * np.radians(STAGGER + design["twist"] * z / design["span"]))
    return np.array([section.real, section.imag, z])


def _profile(s: np.ndarray) -> np.ndarray:
    """Thickness along the camber line, as a share of the greatest: a round nose, and a long tail."""
    start, end = 0.03, 0.88
    t = start + (end - start) * s
    return np.sqrt(t) * (1 - t) / (2 / 27**0.5)


def _camber(s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A circular arc of unit chord as complex numbers, about its section's centroid, and its unit tangent."""
    radius = 0.5 / np.sin(TURNING / 2)
    tangent = np.exp(1j * TURNING * (0.5 - s))
    return radius * (1j * tangent - (-0.08 + 0.93j)), tangent


def grid(refinement: int) -> np.ndarray:
    """(3, points): the corners of the bricks in the unit cube, and the middles of their edges, faces and insides."""
    steps = 2 * refinement * BRICKS
    return np.indices(steps + 1).reshape(3, -1) / steps[:, None]


@cache
def tetrahedra(refinement: int) -> np.ndarray:
    """(cells, 4) points of `grid`: each eighth of a brick cut in six, about the line from its corner to the middle."""
    counts = 2 * refinement * BRICKS + 1
    boxes = np.indices(counts - 1).reshape(3, -1).T
    start, towards = boxes + boxes % 2, 1 - 2 * (boxes % 2)
    cells = []
    for order in permutations(range(3)):
        steps = np.eye(3, dtype=int)[list(order)]
        corners = start[:, None] + towards[:, None] * np.vstack([[0, 0, 0], steps.cumsum(axis=0)])
        own = np.ravel_multi_index(tuple(corners.T), counts).T
        mirrored = towards.prod(axis=1) * np.linalg.det(steps) < 0
        cells.append(np.where(mirrored[:, None], own[:, [1, 0, 2, 3]], own))
    return np.vstack(cells)
