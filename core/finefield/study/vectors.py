"""Vectors and tensors. Each component is stored and learned under its own name, such as `U_x`; this gathers them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from finefield.errors import FinefieldError
from finefield.study.arrays import numbers
from finefield.study.record import Output

Components = dict[str, str]  # the output for each axis ("x"), or for each pair of axes ("xy")

_ROUND_OFF = 1e-10
_PAIRS = tuple(a + b for a in "xyz" for b in "xyz")
# By their number, in VTK's order.
_LABELS = {
    2: ("x", "y"),
    3: ("x", "y", "z"),
    4: ("xx", "xy", "yx", "yy"),
    6: ("xx", "yy", "zz", "xy", "yz", "xz"),
    9: _PAIRS,
}


def gathered(outputs: Iterable[Output], scalars: Collection[str], taken: Collection[str]) -> dict[str, Components]:
    """The vectors and tensors among some outputs: two or more components in one unit, whose name is not `taken`."""
    groups: dict[tuple[str, str], dict[str, Output]] = {}
    for each in outputs:
        stem, on, boundary = each.name.partition(" on ")
        whole, _, label = stem.rpartition("_")
        # A mesh file may only number a tensor's components. In a table, `mode_0` is no component.
        numbered = label.isdigit() and each.location
        kind = "vector" if label in _LABELS[3] else "tensor" if label in _PAIRS else "numbered" if numbered else ""
        if whole and kind:
            groups.setdefault((whole + on + boundary, kind), {})[label] = each
    found: dict[str, Components] = {}
    for (name, kind), own in groups.items():
        if kind == "numbered":
            if len(own) not in (6, 9) or set(own) != set(map(str, range(len(own)))):
                continue
            own = {label: own[str(index)] for index, label in enumerate(_LABELS[len(own)])}
        alike = len({(each.unit, each.name in scalars) for each in own.values()}) == 1
        if len(own) > 1 and alike and name not in taken:
            order = _LABELS[6] if set(own) == set(_LABELS[6]) else sorted(own)
            found.setdefault(name, {label: own[label].name for label in order})
    return found


def round_off(ends: Mapping[str, np.ndarray]) -> set[str]:
    """The components that are nothing beside their fellows, as a 2-D solve leaves `U_z`.

    `ends` has each output's least and greatest values, as (runs, 2).
    """
    found = set()
    for own in gathered((Output(name, location="nodes") for name in ends), (), ()).values():
        sizes = {name: np.median(np.abs(ends[name]).max(axis=1)) for name in own.values()}
        found |= {name for name, size in sizes.items() if size < _ROUND_OFF * max(sizes.values())}
    return found


def is_tensor(components: Collection[str]) -> bool:
    return any(len(label) == 2 for label in components)


def counts(components: Collection[str]) -> list[int]:
    """How often each component counts in the squared magnitude: a symmetric tensor's `xy` stands for `yx` too."""
    return [1 + (label[::-1] not in components) for label in components]


def along(components: Components, axes: Sequence[str]) -> list[str | None]:
    """A vector's component along each of a mesh's axes, if it has one. On an x-z plane, `y` may name the second."""
    letters = [axis.lower() for axis in axes]
    if not set(letters) <= set("xyz") or (letters == ["x", "z"] and "z" not in components):
        letters = list("xyz"[: len(axes)])
    return [components.get(letter) for letter in letters]


def split(fields: Any, timed: Collection[str] = ()) -> tuple[Any, dict[str, str]]:
    """Users' fields, each a list with an entry a level, with a vector's array replaced by those of its components.

    Also gives the name that each output came under. The `timed` ones have steps before their points.
    """
    if not isinstance(fields, Mapping):
        return fields, {}
    found, wholes = {}, {}
    for name, levels in fields.items():
        listed = isinstance(levels, list | tuple)
        parts = [_components(each, name, 1 + (name in timed)) for each in levels] if listed else []
        if not (labels := {tuple(each) for each in parts if each}):
            found[name], wholes[name] = levels, name
            continue
        if len(labels) > 1 or any(
            not own and each is not None and len(each) for own, each in zip(parts, levels, strict=True)
        ):
            raise FinefieldError(f"'{name}' must have the same number of components at every level.")
        for label in labels.pop():
            if (own := f"{name}_{label}") in fields:
                raise FinefieldError(f"'{own}' is given by itself, and as a component of '{name}'. Leave one out.")
            found[own], wholes[own] = [each.get(label) for each in parts], name
    return found, wholes


def shared_out(given: Any, wholes: Mapping[str, str]) -> Any:
    """Points, units or the like by name, with what is said of a vector said of each of its components."""
    if not isinstance(given, Mapping):
        return given
    own = {name: given[whole] for name, whole in wholes.items() if whole in given}
    return own | {name: value for name, value in given.items() if name in wholes or name not in wholes.values()}


def _components(runs: Any, name: str, places: int) -> dict[str, Any]:
    """Nothing, unless each run has further dimensions after the `places` that count its steps and points."""
    if not isinstance(runs, list | tuple | np.ndarray) or not getattr(runs, "shape", True) or not len(runs):
        return {}
    tail = numbers(runs[0], f"'{name}'").shape[places:]
    if tail not in ((2, 2), (3, 3), *((count,) for count in _LABELS)):
        return {}
    arrays = [numbers(each, f"'{name}'") for each in runs]
    if any(each.shape[places:] != tail for each in arrays):
        raise FinefieldError(f"'{name}' must have the same number of components in every run.")
    arrays = [each.reshape(*each.shape[:places], -1) for each in arrays]
    return {label: [each[..., i] for each in arrays] for i, label in enumerate(_LABELS[arrays[0].shape[-1]])}
