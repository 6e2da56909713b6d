"""The morph for solids and for surfaces in space."""

from finefield.numerics.morphing.solids.learning import learn, place

__all__ = ["learn", "place"]
