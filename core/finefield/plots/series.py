"""One step of a series, as a plain field."""

import numpy as np

from finefield.digits import together
from finefield.study import Mesh


def peak_step(mesh: Mesh, values: np.ndarray) -> int:
    """The step whose values reach furthest from zero.

    A uniform step, such as the start, shows nothing and is passed over. A tie, as at a held wall, goes to the last.
    """
    steps = np.ma.masked_invalid(by_step(mesh, values))
    reach, spread = np.abs(steps).max(axis=1).filled(0), steps.ptp(axis=1).filled(0)
    reach = np.where(spread >= 1e-3 * spread.max(), reach, -1)
    return int(np.flatnonzero(reach >= (1 - 1e-6) * reach.max())[-1])


def by_step(mesh: Mesh, values: np.ndarray) -> np.ndarray:
    """(steps, points of the mesh's `space`). A field that is no series has one step."""
    return np.reshape(values, (-1, len(mesh.space)))


def step_labels(mesh: Mesh) -> list[str]:
    """Such as "t = 2.5 s", in digits that tell the steps apart."""
    times = [] if mesh.times is None else together(mesh.times, 4)
    return [f"{mesh.axes[-1]} = {time} {mesh.units[-1]}".strip() for time in times]


def titled(title: str, mesh: Mesh, step: int) -> str:
    """A title, with the time if there is one."""
    return ", ".join(filter(None, [title, *step_labels(mesh)[step : step + 1]]))


def same_step(mesh: Mesh, step: int, other: Mesh) -> int:
    """The step of `other` that is nearest to this one, as a share of each's duration."""
    if mesh.times is None or other.times is None:
        return 0
    own, others = ((times - times[0]) / (np.ptp(times) or 1) for times in (mesh.times, other.times))
    return int(np.abs(others - own[step]).argmin())
