"""Letting the name of a vector or tensor stand for its components, in any option."""

import re
from collections.abc import Collection, Mapping
from typing import TypeVar

T = TypeVar("T")


def components(name: str, known: Collection[str]) -> list[str]:
    """`U_x` and `U_y` for `U`, whatever their units, and a solver's `S_mises` with those of `S`.

    A name that is `known` itself, or that has no components, stands for itself.
    """
    stem, on, boundary = name.partition(" on ")
    pattern = re.compile(rf"{re.escape(stem)}_([xyz]{{1,2}}|\d|mises){re.escape(on + boundary)}")
    found = [each for each in known if pattern.fullmatch(each)]
    return found if found and name not in known else [name]


def component_name(component: str, whole: str, new: str) -> str:
    """The name that a component takes when its `whole` is called `new`."""
    if component == whole:
        return new
    label = component.partition(" on ")[0].rpartition("_")[2]
    stem, on, boundary = new.partition(" on ")
    return f"{stem}_{label}{on}{boundary}"


def by_component(given: Mapping[str, T], known: Collection[str]) -> dict[str, T]:
    """What is said of a vector, said of each component of which nothing else is."""
    shared = {own: value for name, value in given.items() for own in components(name, known)}
    return {own: given.get(own, value) for own, value in shared.items()}


def renamed_components(renames: Mapping[str, str], known: Collection[str]) -> dict[str, str]:
    """As {old: new}, with `U=V` replaced by `U_x=V_x` and so on."""
    return {
        own: renames.get(own, component_name(own, old, new))
        for old, new in renames.items()
        for own in components(old, known)
    }
