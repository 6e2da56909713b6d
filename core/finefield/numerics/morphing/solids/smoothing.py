"""Removing from the runs' fits what does not vary smoothly with the design: the jitter of nodes along the skin."""

import numpy as np

_NOISES = 10.0 ** np.arange(-6, 0.1, 0.5)
_COARSE_NOISE = 4.0  # a coarse run's variance, over a fine one's
_EXACT = 1e-16  # an error so small is round-off
_MOST_RUNS = 300  # to choose the kernel by


def smoother(designs: np.ndarray, finest: np.ndarray, values: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """Weights (runs, sound runs) that give the finest level's trend at each design, by kriging of `values` (runs, k).

    Leaving one run out at a time chooses the noise, and drops the inputs that do not change the shape.
    """
    known, some = np.flatnonzero(sound), np.flatnonzero(sound)[:_MOST_RUNS]
    used = np.ones(designs.shape[1], dtype=bool)

    def tried(columns: np.ndarray) -> tuple[float, float]:
        return _best_noise(_kernel(designs[some][:, columns], finest[some]), finest[some], values[some])

    error, noise = tried(used)
    for column in range(len(used)):
        fewer = used & (np.arange(len(used)) != column)
        if (trial := tried(fewer))[0] < 0.999 * error:
            used, (error, noise) = fewer, trial
    among = _kernel(designs[known][:, used], finest[known]) + np.diag(noise * _variances(finest[known]))
    return np.linalg.solve(among, _kernel(designs[:, used], np.ones_like(finest))[known]).T


def _kernel(designs: np.ndarray, finest: np.ndarray) -> np.ndarray:
    """A linear trend, a gentle curve, and an offset of the coarse runs, whose facets cut deeper into the part."""
    products = (designs - 0.5) @ (designs - 0.5).T
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    return 100 + products + 0.1 * np.exp(-squares / 2) + np.outer(~finest, ~finest) * (0.1 + 0.01 * products)


def _variances(finest: np.ndarray) -> np.ndarray:
    return np.where(finest, 1, _COARSE_NOISE)


def _best_noise(kernel: np.ndarray, finest: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The least leave-one-out error, and the noise that gives it."""
    scales = _variances(finest)[:, None] ** -0.5
    spectrum, vectors = np.linalg.eigh(scales * kernel * scales.T)
    turned = vectors.T @ (scales * (values - values.mean(axis=0)))
    products, errors = turned @ turned.T, []
    for noise in _NOISES:
        half = vectors / (spectrum + noise)
        errors.append(np.sum(((half @ products) * half).sum(axis=1) / (half * vectors).sum(axis=1) ** 2))
    best = int(np.argmin((np.array(errors) + _EXACT) * 0.98 ** np.arange(len(errors))))  # the smoother of two equals
    return float(errors[best]) + _EXACT, float(_NOISES[best])
