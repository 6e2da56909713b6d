"""The morph for curves and for regions in a plane."""

from finefield.numerics.morphing.planar.learning import learn, place

__all__ = ["learn", "place"]
