"""Which results share a unit, so that it is typed once."""

from collections.abc import Iterable

from finefield.study.record import Output
from finefield.study.vectors import gathered


def fellows(name: str, names: Iterable[str]) -> list[str]:
    """The other components of the vector or tensor that `name` is part of, with its von Mises value."""
    names = list(names)
    for whole, components in gathered((Output(each, location="nodes") for each in names), (), ()).items():
        if name in (own := [*components.values(), f"{whole}_mises"]):
            return [each for each in own if each != name and each in names]
    return []
