"""One output's runs at each level, as coefficients of a basis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from finefield.emulators.samples import Samples
from finefield.numerics.basis import Runs, Span, Stacked, decompose, principal, spread_points
from finefield.numerics.likelihood import KnownNoise
from finefield.study import Mesh, Study
from finefield.study.designs import extended_sweep


@dataclass(frozen=True)
class Tier:
    """A level's runs: values = mean + coefficients @ span."""

    level: int
    u: np.ndarray  # (n, p), in the unit cube
    values: np.ndarray  # (n, d)
    mesh: Mesh | None
    coefficients: np.ndarray  # (n, r)
    span: Span
    rank: int  # how many leading vectors the runs themselves span; the rest come from the tier below
    twins: np.ndarray  # (n,): the run of the tier below at the same design, or -1
    transfer: np.ndarray | None  # (r below, r): the tier below's field, on this mesh and in this basis
    discrete: tuple[int, ...] = ()  # the columns of u that have no design between the runs' values
    owners: tuple[int, ...] = ()
    noise: KnownNoise | None = None  # in the coefficients

    @property
    def swept(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """The columns whose values recur, with designs between them: see `extended_sweep`."""
        return extended_sweep(self.u, self.discrete)

    @property
    def groups(self) -> list[int]:
        """The input that each column of u belongs to."""
        return list(self.owners or range(self.u.shape[1]))

    @property
    def present(self) -> np.ndarray:
        return np.ones(1, dtype=bool) if self.mesh is None else self.mesh.present

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The runs' values (n, s) and the basis (r, s) at a fixed, well-spread subset of the points."""
        points = spread_points(self.present, count)
        return self.values[:, points].astype(float), self.span.columns(points)


def make_tiers(
    study: Study | Samples, output: str, levels: Sequence[int], transfers: bool, logarithm: bool
) -> list[Tier]:
    """The tiers of the given levels. With `transfers`, each basis also holds the field below, where meshes allow."""
    tiers, owners = list[Tier](), tuple(study.space.owners)
    for index in levels:
        level = study.levels[index]
        values, mesh = np.log(level.values[output]) if logarithm else level.values[output], level.meshes[output]
        below = tiers[-1] if tiers else None
        twins = np.full(len(level), -1) if below is None else study.match(level.inputs, below.level)
        runs = Runs(values, centred=True)
        if transfers and below is not None and _comparable(below.mesh, mesh):
            coefficients, span, rank, transfer = _joint_basis(runs, mesh, below)
        else:
            coefficients, span = decompose(runs)
            rank, transfer = coefficients.shape[1], None
        u, discrete = study.to_unit(level.inputs), study.space.discrete(level.inputs)
        if noise := study.noises.get(index) if isinstance(study, Samples) else None:
            slopes = (
                np.nansum(np.exp(-2 * values.astype(float).clip(-150)), axis=1)
                if logarithm
                else np.isfinite(values[0]).sum()
            )
            noise = replace(noise, variances=noise.variances * slopes)
        tiers.append(Tier(index, u, values, mesh, coefficients, span, rank, twins, transfer, discrete, owners, noise))
    return tiers


def _comparable(below: Mesh | None, mesh: Mesh | None) -> bool:
    if below is None or mesh is None:
        return below is mesh
    if below.located and mesh.located:
        return len(below.axes) == len(mesh.axes)
    return len(below) == len(mesh)


def _sampling(below: Mesh, mesh: Mesh) -> sparse.csr_array:
    """Kept with the mesh: every method, output and fold asks for the same one."""
    if vars(mesh).get("_sampling", ("",))[0] != below.digest:
        vars(mesh)["_sampling"] = below.digest, below.interpolation(mesh)
    return vars(mesh)["_sampling"][1]


def _joint_basis(runs: Runs, mesh: Mesh | None, below: Tier) -> tuple[np.ndarray, Span, int, np.ndarray]:
    """A basis that starts with the runs' own span, and goes on with what the field below adds, largest first."""
    sampling, present = None, np.ones(1, dtype=bool)
    if mesh is not None and below.mesh is not None:
        present = mesh.present
        if mesh.located and below.mesh.located and not mesh.same_as(below.mesh):
            sampling = _sampling(below.mesh, mesh)
    # The lower vectors enter at the size of their variation, matched to these runs', so that units do not matter.
    sizes = np.linalg.norm(below.coefficients, axis=0)
    own = np.linalg.norm(runs.columns(spread_points(present, 512))) * np.sqrt(max(present.sum() / 512, 1))
    sizes = np.maximum(sizes / (sizes.max() or 1), 1e-9) * (own or 1.0)
    lower = Span(below.span.source, sizes[:, None] * below.span.mix)
    joint, span = decompose(Stacked(runs, lower, sampling, present))
    mine, theirs = joint[: len(runs.values)], joint[len(runs.values) :]
    _, strength, directions = np.linalg.svd(mine)
    rank = max(1, int(np.count_nonzero(strength > 1e-9 * strength[0])))
    if rank < len(directions):
        directions[rank:] = np.linalg.svd(principal(theirs @ directions[rank:].T))[2] @ directions[rank:]
    span = Span(span.source, directions @ span.mix)
    return mine @ directions.T, span, rank, theirs @ directions.T / sizes[:, None]
