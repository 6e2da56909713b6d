"""Fitting a kernel's parameters by restricted likelihood, with weak priors and analytic gradients."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from finefield.numerics.basis import principal
from finefield.numerics.kernels import PRODUCT, Kernel, Term, envelope, profile, warped
from finefield.numerics.process import Process, factorise

Parameters = dict[str, np.ndarray]

_LEAST_NUGGET = 2e-13
_MOST_RUNS = 256  # parameters are fitted on this many runs; all runs are then conditioned on
P = dict(
    scale=1.5,
    spread=1.0,
    rot=0.3,
    tilt=1.0,
    sharp=1.0,
    centre=0.7,
    amp=3.0,
    nug=-14.0,
    nugsd=8.0,
    it=60,
    ftol=1e-5,
    power=1.0,
    cap=8.0,
)


@dataclass(frozen=True)
class Part:
    """One term of a kernel. `groups` numbers each input's length scale; -1 leaves the input out."""

    shape: str
    groups: Sequence[int]


@dataclass(frozen=True)
class Family:
    """The kernels to search among. The counts say how many leading inputs are warped, rotated and tilted."""

    parts: Sequence[Part]
    warp: int = 0
    rotate: int = 0
    tilt: int = 0


@dataclass
class Likelihood:
    """Minus the log posterior of a family's parameters, given values (n, r) at points (n, inputs).

    With `regressor` Z, the process models values - ρZ, and ρ takes its best value. `doubt` (n,) is each run's
    extra noise, up to a fitted factor.
    """

    family: Family
    points: np.ndarray
    values: np.ndarray
    regressor: np.ndarray | None = None
    doubt: np.ndarray | None = None
    priors: dict[str, tuple[np.ndarray, np.ndarray]] = field(init=False)  # name: mean and deviation

    def __post_init__(self) -> None:
        family, self.priors = self.family, {}
        size = np.linalg.norm(self.values) or 1.0
        self.values = self.values / size
        shares = np.linalg.svd(self.values, compute_uv=False) + 1e-100
        shares = shares ** P["power"]
        self.outputs = min(float(shares.sum() ** 2 / (shares**2).sum()), P["cap"])  # how many independent ones
        if self.regressor is not None:
            self.regressor = self.regressor / size
        elif self.values.shape[1] > len(self.values):
            self.values = principal(self.values.T).T

        def prior(name: str, count: int, mean: float, deviation: float) -> None:
            if count:
                self.priors[name] = np.full(count, mean), np.full(count, deviation)

        for index, part in enumerate(family.parts):
            count = max(part.groups) + 1
            prior(f"scale{index}", count, 0.0 if part.shape == "linear" else -0.5 * np.log(count), P["scale"])
            prior(f"amplitude{index}", int(index > 0 and part.shape != "linear"), -2.0, P["amp"])
        prior("nugget", 1, P["nug"], P["nugsd"])
        prior("doubt", int(self.doubt is not None), 0.0, 1.5)
        prior("centre", family.warp, 0.5, P["centre"])
        prior("sharpness", family.warp, 0.0, P["sharp"])
        prior("rotation", family.rotate**2, 0.0, P["rot"])
        prior("tilt", family.tilt, 0.0, P["tilt"])
        self._mean, self._deviation = (np.concatenate(each) for each in zip(*self.priors.values(), strict=True))
        ends = np.cumsum([len(mean) for mean, _ in self.priors.values()])
        self._places = {
            name: slice(end - len(self.priors[name][0]), end) for name, end in zip(self.priors, ends, strict=True)
        }
        self._members = [
            np.equal.outer(part.groups, np.arange(max(part.groups) + 1)).astype(float) for part in family.parts
        ]

    def pack(self, given: Parameters) -> np.ndarray:
        """A vector of the given parameters, with the others at their prior means."""
        return np.concatenate([given.get(name, mean) + 0 * mean for name, (mean, _) in self.priors.items()])

    def unpack(self, vector: np.ndarray) -> Parameters:
        return {name: vector[place] for name, place in self._places.items()}

    def _views(self, theta: Parameters) -> list[np.ndarray]:
        """Each term's view (inputs, inputs): scale every input, then mix the leading ones of the first term."""
        views = [np.diag(member @ np.exp(theta[f"scale{index}"])) for index, member in enumerate(self._members)]
        if count := self.family.rotate:
            views[0][:count, :count] = views[0][:count, :count] @ (
                np.eye(count) + theta["rotation"].reshape(count, count)
            )
        return views

    def kernel(self, theta: Parameters) -> Kernel:
        terms = (
            Term(part.shape, float(np.exp(theta.get(f"amplitude{index}", [0])[0])), view[:, view.any(axis=0)])
            for index, (part, view) in enumerate(zip(self.family.parts, self._views(theta), strict=True))
        )
        warp = np.array([theta["centre"], np.exp(theta["sharpness"])]) if self.family.warp else None
        return Kernel(tuple(terms), warp, theta.get("tilt"))

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        theta, x, n = self.unpack(vector), self.points, len(self.points)
        kernel, gradient = self.kernel(theta), np.zeros(len(vector))
        slope = self.unpack(gradient)
        bent = (x if kernel.warp is None else warped(x, kernel.warp)) - 0.5
        seen = [bent @ term.view for term in kernel.terms]
        pieces = [_piece(term, z) for term, z in zip(kernel.terms, seen, strict=True)]
        matrix = sum((piece for piece, _ in pieces[1:]), pieces[0][0])
        if kernel.tilt is not None:
            swell = np.outer(*[envelope(x, kernel.tilt)] * 2)
            matrix = matrix * swell
        floor = _LEAST_NUGGET * matrix.trace() / n
        factor, _ = factorise(matrix, floor + self.noise(theta, self.doubt, n))
        loss, pull = self._misfit(factor)

        slope["nugget"][:] = np.exp(theta["nugget"]) * pull.trace()
        if self.doubt is not None:
            slope["doubt"][:] = np.exp(theta["doubt"]) * pull.diagonal() @ self.doubt
        pull.flat[:: n + 1] += _LEAST_NUGGET * pull.trace() / n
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
        distance = (vector - self._mean) / self._deviation
        return self.outputs * loss + distance @ distance / 2, self.outputs * gradient + distance / self._deviation

    @staticmethod
    def noise(theta: Parameters, doubt: np.ndarray | None, count: int) -> np.ndarray:
        return np.exp(theta["nugget"]) + (np.zeros(count) if doubt is None else np.exp(theta["doubt"]) * doubt)

    def _misfit(self, factor: np.ndarray) -> tuple[float, np.ndarray]:
        """½ ln|K| + ½ ln 1ᵀK⁻¹1 + ½ (n - 1) ln tr(YᵀQY) with Q the precision, and its derivative in K."""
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
        return float(loss), (root.T @ root - (n - 1) / energy * (weights @ weights.T)) / 2

    def search(self, starts: Sequence[Parameters]) -> tuple[Parameters, float]:
        """Climb from the most promising start. The search runs in units of the priors' deviations."""
        step = np.minimum(self._deviation, 3.0)

        def scaled(point: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = self(point * step)
            return loss, gradient * step

        vectors = [self.pack(start) for start in starts]
        first = min(vectors, key=lambda vector: self(vector)[0]) if len(vectors) > 1 else vectors[0]
        reach = np.where(self._deviation > 5, 2.5, 6) * self._deviation
        bounds = np.column_stack([self._mean - reach, self._mean + reach]) / step[:, None]
        options = {"maxfun": P["it"], "maxiter": P["it"], "ftol": P["ftol"], "gtol": 1e-2, "maxls": 8, "maxcor": 20}
        best = minimize(scaled, first / step, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return self.unpack(best.x * step), float(best.fun)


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


@dataclass(frozen=True)
class Trained:
    process: Process
    parameters: Parameters
    loss: float
    rho: float
    optimism: float


def train(
    family: Family,
    points: np.ndarray,
    values: np.ndarray,
    start: Parameters | None = None,
    regressor: np.ndarray | None = None,
    doubt: np.ndarray | None = None,
) -> Trained:
    """Fit a process to values (n, r), from `start` or else from a few guesses. See `Likelihood` for the rest."""
    rows = np.random.default_rng(0).permutation(len(points))[:_MOST_RUNS] if len(points) > _MOST_RUNS else slice(None)
    likelihood = Likelihood(
        family,
        points[rows],
        values[rows] - values[rows].mean(axis=0),
        None if regressor is None else regressor[rows],
        None if doubt is None else doubt[rows],
    )
    usual = likelihood.priors["scale0"][0]
    guesses = [{"scale0": usual + step, "nugget": np.array([nugget])} for step in (-1, 0, 1, 2) for nugget in (-16, -6)]
    theta, loss = likelihood.search(guesses if start is None else [start])
    kernel = likelihood.kernel(theta)
    noise = _LEAST_NUGGET * kernel.diagonal(points).mean() + likelihood.noise(theta, doubt, len(points))
    rho = 0.0
    if regressor is not None:
        along = Process.condition(kernel, noise, points, regressor).weights
        rho = float(np.vdot(along, values) / (np.vdot(along, regressor) + 1e-300))
        values = values - rho * regressor
    return Trained(Process.condition(kernel, noise, points, values), theta, loss, rho, 1.0)
