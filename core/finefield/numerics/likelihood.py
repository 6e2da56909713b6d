"""The restricted likelihood of a family of kernels, with weak priors and analytic gradients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist
from scipy.special import polygamma

from finefield.numerics.basis import principal
from finefield.numerics.kernels import PRODUCT, Kernel, Term, envelope, profile, warped
from finefield.numerics.triangular import factorise

Parameters = dict[str, np.ndarray]

LEAST_NUGGET = 2e-13


@dataclass(frozen=True)
class TermSpec:
    """One term of a kernel. `groups` numbers each column's length scale; -1 leaves the column out."""

    shape: str
    groups: Sequence[int]


@dataclass(frozen=True)
class KnownNoise:
    """Each run's noise variance (n,), summed over the values' columns. An estimate has finite degrees of freedom."""

    variances: np.ndarray
    dof: float = np.inf

    def __getitem__(self, rows: np.ndarray | slice) -> "KnownNoise":
        return KnownNoise(self.variances[rows], self.dof)


@dataclass(frozen=True)
class KernelFamily:
    """The kernels to search among. The counts say how many leading columns are warped, rotated and tilted."""

    parts: Sequence[TermSpec]
    warp: int = 0
    rotate: int = 0
    tilt: int = 0

    def priors(self, input_variance: bool, known: bool = False) -> dict[str, tuple[int, float, float]]:
        """Each normal prior's size, mean and deviation. Scales are log inverse lengths in the unit cube."""
        priors = {}
        for index, part in enumerate(self.parts):
            count, linear = max(part.groups) + 1, part.shape == "linear"
            priors[f"scale{index}"] = (count, 0.0 if linear else -np.log(count) / 2, 1.5)
            priors[f"amplitude{index}"] = (int(index > 0 and not linear), -2.0, 3.0)  # log
        priors |= {
            "nugget": (1, -14.0, 8.0),  # log
            "input_variance": (int(input_variance), 0.0, 1.5),  # log
            "known": (int(known), 0.0, 8.0),  # log of the values' variance over the process's
            "centre": (self.warp, 0.5, 0.7),
            "sharpness": (self.warp, 0.0, 1.0),  # log
            "rotation": (self.rotate**2, 0.0, 0.3),
            "tilt": (self.tilt, 0.0, 0.5),
        }
        return {name: prior for name, prior in priors.items() if prior[0]}


def rounded(values: np.ndarray) -> np.ndarray:
    """Numbers of order one, to eight digits. A search magnifies round-off, so another unit would lead it elsewhere."""
    return np.round(values * 2.0**26) / 2.0**26


def independent_outputs(values: np.ndarray) -> float:
    """How many independent outputs the columns of centred `values` are worth: 1 for a scalar, and at most 8.

    Counting every point of a field would drown the priors, since neighbouring points say the same thing.
    """
    sizes = np.linalg.svd(values, compute_uv=False)
    return min(float(sizes.sum() ** 2 / (sizes**2).sum()), 8.0) if sizes[0] > 0 else 1.0


class Likelihood:
    """Minus the log posterior of a family's parameters, given values (n, r) at points (n, columns).

    With `regressor` Z, the process models values - ρZ, and ρ takes its best value. `input_variance` (n,) is each run's
    extra noise, up to a fitted factor. `known` noise has no such factor: see `_misfit`.
    """

    def __init__(
        self,
        family: KernelFamily,
        points: np.ndarray,
        values: np.ndarray,
        regressor: np.ndarray | None = None,
        input_variance: np.ndarray | None = None,
        known: KnownNoise | None = None,
    ) -> None:
        values = values - values.mean(axis=0)
        size = np.linalg.norm(values) or 1.0
        self.family, self.points, self.values = family, rounded(points), rounded(values / size)
        self.input_variance = None if input_variance is None else input_variance.astype(np.float32).astype(float)
        self.outputs = independent_outputs(self.values)
        self.regressor = None if regressor is None else rounded((regressor - regressor.mean(axis=0)) / size)
        if regressor is None and values.shape[1] > len(values):
            self.values = principal(self.values.T).T  # only YYᵀ matters
        self._variance = size**2 / max(len(points) - 1, 1)
        self.known = None if known is None else (known.variances / self._variance).astype(np.float32).astype(float)
        self._vagueness = 0.0 if known is None else float(polygamma(1, known.dof / 2))
        priors = family.priors(input_variance is not None, known is not None)
        counts, means, deviations = zip(*priors.values(), strict=True)
        self.mean, self.deviation = np.repeat(means, counts), np.repeat(deviations, counts)
        self._places = {
            name: slice(end - priors[name][0], end) for name, end in zip(priors, np.cumsum(counts), strict=True)
        }
        self._members = [np.equal.outer(part.groups, np.arange(max(part.groups) + 1)) * 1.0 for part in family.parts]
        # Length scales below the runs' spacing would explain any data, so they pay a price. The spacing is that
        # in a plane at most, since few inputs matter at once.
        self._spacing = 0.7 * len(points) ** (-1 / min(self._members[0].shape[1], 2))

    def pack(self, given: Parameters) -> np.ndarray:
        """A vector of the given parameters, with the others at their prior means."""
        vector = self.mean.copy()
        for name, place in self._places.items():
            vector[place] = given.get(name, vector[place])
        return vector

    def unpack(self, vector: np.ndarray) -> Parameters:
        return {name: vector[place] for name, place in self._places.items()}

    def kernel(self, theta: Parameters) -> Kernel:
        terms = []
        for index, (part, member) in enumerate(zip(self.family.parts, self._members, strict=True)):
            scales = member @ np.exp(theta[f"scale{index}"])
            view = np.diag(scales)
            if index == 0 and (count := self.family.rotate):
                view[:count, :count] += scales[:count, None] * theta["rotation"].reshape(count, count)
            amplitude = np.exp(theta[f"amplitude{index}"][0]) if f"amplitude{index}" in theta else 1
            terms.append(Term(part.shape, float(amplitude), view[:, scales > 0]))
        warp = np.array([theta["centre"], np.exp(theta["sharpness"])]) if self.family.warp else None
        return Kernel(tuple(terms), warp, theta.get("tilt"))

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        loss, gradient = self._evidence(self.unpack(vector))
        distance = (vector - self.mean) / self.deviation
        tension, place = distance.copy(), self._places["scale0"]
        tension[place] -= tension[place].sum() / (1 + len(tension[place]))  # length scales are long or short together
        roughness = self._spacing * np.exp(vector[place])
        gradient = self.outputs * gradient + tension / self.deviation
        gradient[place] += roughness
        return self.outputs * loss + distance @ tension / 2 + roughness.sum(), gradient

    def _evidence(self, theta: Parameters) -> tuple[float, np.ndarray]:
        """The data's part of the loss, with its gradient by the chain rule, from K back to the parameters."""
        x, n, kernel, gradient = self.points, len(self.points), self.kernel(theta), np.zeros(len(self.mean))
        slope = self.unpack(gradient)
        bent = (x if kernel.warp is None else warped(x, kernel.warp)) - 0.5
        seen = [bent @ term.view for term in kernel.terms]
        pieces = [_piece(term, z) for term, z in zip(kernel.terms, seen, strict=True)]
        matrix = sum((piece for piece, _ in pieces[1:]), pieces[0][0])
        if kernel.tilt is not None:
            swell = np.outer(*[envelope(x, kernel.tilt)] * 2)
            matrix = matrix * swell
        known = 0.0 if self.known is None else np.exp(theta["known"]) * self.known
        factor = factorise(matrix, noise(theta, matrix.diagonal(), self.input_variance) + known)[0]
        loss, pull, strain = self._misfit(factor, theta)

        trace = pull.trace()
        slope["nugget"][:] = np.exp(theta["nugget"]) * trace
        if self.input_variance is not None:
            slope["input_variance"][:] = np.exp(theta["input_variance"]) * pull.diagonal() @ self.input_variance
        if self.known is not None:
            slope["known"][:] = pull.diagonal() @ known + strain
        pull.flat[:: n + 1] += LEAST_NUGGET * trace / n
        if kernel.tilt is not None:
            slope["tilt"][:] = 2 * (pull * matrix).sum(axis=1) @ (x[:, : len(kernel.tilt)] - 0.5)
            pull *= swell
        along_bent = np.zeros_like(bent)
        for index, (term, z, (piece, derivative)) in enumerate(zip(kernel.terms, seen, pieces, strict=True)):
            along_z = _pull_back(term, z, piece, derivative, pull)
            along_view = bent.T @ along_z
            slope[f"scale{index}"][:] = (along_view * term.view).sum(axis=1) @ self._members[index]
            if f"amplitude{index}" in slope:
                slope[f"amplitude{index}"][:] = np.vdot(pull, piece)
            if index == 0 and (count := self.family.rotate):
                scales = self._members[0][:count] @ np.exp(theta["scale0"])
                slope["rotation"][:] = (scales[:, None] * along_view[:count, :count]).ravel()
            along_bent += along_z @ term.view.T
        if kernel.warp is not None:
            slope["centre"][:], slope["sharpness"][:] = _warp_slopes(x, kernel.warp, bent + 0.5, along_bent)
        return loss, gradient

    def known_noise(self, theta: Parameters, known: KnownNoise) -> np.ndarray:
        """What that noise adds to the kernel matrix's diagonal."""
        return np.exp(theta["known"]) * (known.variances / self._variance).astype(np.float32)

    def shortfall(self, theta: Parameters) -> float:
        """By what factor the runs scatter less than their known noise would have them; at least 1."""
        if self.known is None:
            return 1.0
        matrix = self.kernel(theta)(self.points, self.points)
        nuggets = noise(theta, matrix.diagonal(), self.input_variance) + np.exp(theta["known"]) * self.known
        strain = self._misfit(factorise(matrix, nuggets)[0], theta)[2]
        return float(np.exp(np.clip(-2 * strain / max(len(matrix) - 1, 1), 0, 60)))

    def _misfit(self, factor: np.ndarray, theta: Parameters) -> tuple[float, np.ndarray, float]:
        """½ ln|K| + ½ ln 1ᵀK⁻¹1 + ½ (n - 1) ln tr(YᵀQY) with Q the precision, and its derivatives in K and in z.

        That takes the process's variance at its best value, at which the noise in K is exp(z) times the known noise.
        Holding z at zero would add (n - 1) z² / 4, to second order. The variance of an estimate's logarithm loosens it.
        """
        n = len(factor)
        inverse = lapack.dtrtri(factor, lower=1)[0]
        ones = inverse.sum(axis=1)
        root = inverse - np.outer(ones, ones @ inverse / (ones @ ones))
        white = root @ self.values
        if self.regressor is not None:
            other = root @ self.regressor
            white = white - other * (np.vdot(other, white) / (np.vdot(other, other) + 1e-300))
        energy, weights = np.vdot(white, white) + 1e-24, root.T @ white
        loss = np.log(factor.diagonal()).sum() + np.log(ones @ ones) / 2 + (n - 1) / 2 * np.log(energy)
        z = 0.0 if self.known is None else float(theta["known"][0] + np.log(energy))
        strain = z / (2 / max(n - 1, 1) + self._vagueness)
        pull = (root.T @ root - (n - 1 + 2 * strain) / energy * (weights @ weights.T)) / 2
        return float(loss) + strain * z / 2, pull, strain


def noise(theta: Parameters, diagonal: np.ndarray, input_variance: np.ndarray | None) -> np.ndarray:
    """What each run adds to the kernel matrix's `diagonal`."""
    nugget = LEAST_NUGGET * diagonal.sum() / len(diagonal) + np.exp(theta["nugget"])
    return nugget + (
        np.zeros(len(diagonal)) if input_variance is None else np.exp(theta["input_variance"]) * input_variance
    )


def _piece(term: Term, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A term's matrix at its own view z of the runs, and the derivative that `_pull_back` needs."""
    if term.shape == "linear":
        return z @ z.T, z
    if term.shape.startswith(PRODUCT):
        gaps = z.T[:, :, None] - z.T[:, None, :]
        value, derivative = profile(term.shape.removeprefix(PRODUCT), gaps**2)
        return term.amplitude * value.prod(axis=0), derivative / value * gaps
    value, derivative = profile(term.shape, cdist(z, z, "sqeuclidean"))
    return term.amplitude * value, derivative


def _pull_back(term: Term, z: np.ndarray, piece: np.ndarray, derivative: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """The loss's derivative in z, given `pull`, its derivative in the term's matrix."""
    if term.shape == "linear":
        return 2 * pull @ z
    if term.shape.startswith(PRODUCT):
        return 4 * (derivative * (pull * piece)).sum(axis=2).T
    links = pull * derivative
    return 4 * term.amplitude * (links.sum(axis=1)[:, None] * z - links @ z)


def _warp_slopes(x: np.ndarray, warp: np.ndarray, bent: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loss's derivatives in each warp's centre and log sharpness, given `pull`, that in the warped inputs."""
    centre, sharpness = warp
    count = len(centre)
    inner = sharpness * (np.vstack([x[:, :count], np.zeros(count), np.ones(count)]) - centre)
    span, share = np.arcsinh(inner[-1]) - np.arcsinh(inner[-2]), bent[:, :count]
    rates = np.stack([-sharpness + 0 * inner, inner]) / np.sqrt(1 + inner**2)
    change = (rates[:, :-2] - (1 - share) * rates[:, -2:-1] - share * rates[:, -1:]) / span
    along_centre, along_sharpness = (change * pull[:, :count]).sum(axis=1)
    return along_centre, along_sharpness
