"""Test functions with several levels and known answers.

Each takes designs `x` of shape (designs, inputs) on the unit cube and returns (designs,). Level 0 is the cheapest.
"""

import numpy as np

POISSON_COSTS = (0.18, 0.19, 0.23, 0.27, 0.55)  # of the first five levels, in the stacking designs paper


def perdikaris(x: np.ndarray, level: int) -> np.ndarray:
    """One input and two levels. The fine level is not linear in the coarse one."""
    t = np.ravel(x)
    coarse = np.sin(8 * np.pi * t)
    return (coarse, (t - np.sqrt(2)) * coarse**2)[level]


def park(x: np.ndarray, level: int) -> np.ndarray:
    """Four inputs and two levels."""
    x1, x2, x3, x4 = np.atleast_2d(x).T
    # x₁ is inside the root, where it is usually printed outside, so that x₁ = 0 is defined.
    fine = (np.sqrt(x1**2 + (x2 + x3**2) * x4) - x1) / 2 + (x1 + 3 * x4) * np.exp(1 + np.sin(x3))
    return ((1 + np.sin(x1) / 10) * fine - 2 * x1 + x2**2 + x3**2 + 0.5, fine)[level]


def currin(x: np.ndarray) -> np.ndarray:
    """Two inputs: the limit of `currin_level`."""
    x1, x2 = np.atleast_2d(x).T
    ratio = np.polyval([2300, 1900, 2092, 60], x1) / np.polyval([100, 500, 4, 20], x1)
    with np.errstate(divide="ignore"):
        return -np.expm1(-0.5 / x2) * ratio


def currin_level(x: np.ndarray, level: int) -> np.ndarray:
    """Any number of levels, with first-order convergence. A run costs 4 ** (level + 1)."""
    x1, x2 = np.atleast_2d(x).T
    return currin(x) + 16 * 2.0 ** -(level + 1) * np.exp(-1.4 * x1) * np.cos(3.5 * np.pi * x2)


def poisson(x: np.ndarray) -> np.ndarray:
    """One input: the integral over the unit square of u = exp(a z₁) sin(π z₁) sin(π z₂), with a = 2x - 1."""
    a = 2 * np.ravel(x) - 1
    return 2 * (np.exp(a) + 1) / (a**2 + np.pi**2)


def poisson_level(x: np.ndarray, level: int) -> np.ndarray:
    """That integral from a five-point solve of Poisson's equation with spacing 0.2 / 2 ** level: second order."""
    from scipy.fft import dstn, idstn

    cells = 5 * 2**level
    z = np.arange(1, cells) / cells
    a, z1, z2 = 2 * np.reshape(x, (-1, 1, 1)) - 1, z[:, None], z
    along = (2 * np.pi**2 - a**2) * np.sin(np.pi * z1) - 2 * np.pi * a * np.cos(np.pi * z1)
    source = np.exp(a * z1) * along * np.sin(np.pi * z2)
    eigenvalues = (2 * cells * np.sin(np.pi * z / 2)) ** 2
    modes = dstn(source, type=1, axes=(1, 2)) / np.add.outer(eigenvalues, eigenvalues)
    return idstn(modes, type=1, axes=(1, 2)).sum(axis=(1, 2)) / cells**2
