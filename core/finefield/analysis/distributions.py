"""How far a built design may stray from its nominal inputs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from finefield.digits import exact
from finefield.errors import FinefieldError
from finefield.stored import stored
from finefield.study import Study
from finefield.study.domain import Domain

KINDS = ("uniform", "normal", "triangular", "lognormal")

_UNIT_QUANTILE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "uniform": lambda p: 2 * p - 1,
    "normal": special.ndtri,
    "triangular": lambda p: np.sign(p - 0.5) * (1 - np.sqrt(1 - np.abs(2 * p - 1))),
}
_TEXT = re.compile(r"(?P<kind>[a-z]*)\s*(?:±|\+/?-)?\s*(?P<width>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?P<percent>%?)")


@stored("Scatter")
@dataclass(frozen=True)
class Scatter:
    """One input's distribution, with the design's own value as its mean.

    Parameters
    ----------
    kind
        "uniform", "normal", "triangular" or "lognormal".
    width
        The half-width of a uniform or triangular distribution, and the standard deviation of the others.
    relative
        If True, `width` is a fraction of the design's value. Otherwise it is in the input's unit.

    Examples
    --------
    >>> print(ff.Scatter("normal", 0.02, relative=True))
    normal ±2%
    """

    kind: str
    width: float
    relative: bool = False

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise FinefieldError(f"There is no distribution called {self.kind!r}. Choose from {', '.join(KINDS)}.")
        if not 0 <= self.width < np.inf:
            raise FinefieldError(f"A tolerance must be a finite number, zero or more, not {self.width}.")

    def quantile(self, nominal: np.ndarray, p: np.ndarray) -> np.ndarray:
        """The values below which the fractions `p` fall, about the nominal values; the two broadcast."""
        width = self.width * np.abs(nominal) if self.relative else self.width
        if self.kind != "lognormal":
            return nominal + width * _UNIT_QUANTILE[self.kind](p)
        if np.any(nominal <= 0):
            raise FinefieldError("A lognormal distribution needs a positive input. Choose normal for this one.")
        variance = np.log1p((width / nominal) ** 2)
        return nominal * np.exp(np.sqrt(variance) * special.ndtri(p) - variance / 2)

    def described(self, unit: str) -> str:
        width = f"{exact(100 * self.width)}%" if self.relative else f"{exact(self.width)} {unit}".strip()
        return f"{self.kind} ±{width}"

    def __str__(self) -> str:
        return self.described("")


ScatterSpec = Mapping[str, Scatter | float | str]


def read_scatter(study: Study, spec: ScatterSpec) -> dict[str, Scatter]:
    """Check a distribution per input. 0.5, "±0.5" and "2%" are uniform tolerances; "normal 0.5" names its kind."""
    inputs = {item.name: item for item in study.inputs}
    found = {}
    for name, given in spec.items():
        if name not in inputs:
            raise FinefieldError(f"There is no input called {name!r} to scatter. Choose from {', '.join(inputs)}.")
        found[name] = given if isinstance(given, Scatter) else _parse(name, str(given))
        if not inputs[name].scatters and found[name].width:
            raise FinefieldError(f"{name} is a whole number or a choice, and cannot scatter. Remove its tolerance.")
        if inputs[name].fixed and found[name].width:
            raise FinefieldError(
                f"{name} has the same value in every run, so the effect of its scatter is unknown. "
                "Remove its tolerance, or add runs that vary it."
            )
    return found


def _parse(name: str, text: str) -> Scatter:
    parts = _TEXT.fullmatch(text.strip().lower())
    if parts is None:
        raise FinefieldError(f"Cannot read the tolerance {text!r} of {name}. Write it as 0.5, 2% or normal 0.5.")
    relative = bool(parts["percent"])
    return Scatter(parts["kind"] or "uniform", float(parts["width"]) / (100 if relative else 1), relative)


def sobol_points(count: int, dimensions: int, seed: int) -> np.ndarray:
    """(count, dimensions) evenly spread fractions, strictly between 0 and 1 so that every quantile is finite."""
    from scipy.stats import qmc  # slow to import, and the dashboard starts without it

    points = qmc.Sobol(dimensions, rng=seed).random_base2(int(np.ceil(np.log2(count))))
    return points[:count].clip(1e-12, 1 - 1e-12)


def scattered(study: Study, designs: np.ndarray, spec: ScatterSpec, count: int = 256, seed: int = 0) -> np.ndarray:
    """(designs, count, inputs): each design as it might be built, in the user's units.

    Every design gets the same draws, so a statistic of them changes smoothly from one design to the next.
    """
    scatter = read_scatter(study, spec)
    p = sobol_points(count, len(study.inputs), seed)
    built = np.repeat(np.asarray(designs, dtype=float)[:, None, :], count, axis=1)
    for j, name in enumerate(study.input_names):
        if name in scatter:
            built[:, :, j] = scatter[name].quantile(built[:, :1, j], p[:, j])
    if not study.rules:
        return built
    # An equality holds in every build: an input with no tolerance of its own takes up the difference.
    moved = [j for j, name in enumerate(study.input_names) if name in scatter and scatter[name].width]
    return Domain.whole(study.space).steering(moved).completed(np.vstack(list(built))).reshape(built.shape)
