"""Smooth, invertible warps that line up the fronts and spots of a field's runs. See docs/fronts.md."""

from finefield.numerics.registration.driver import Registration, register
from finefield.numerics.registration.rasters import Scan
from finefield.numerics.registration.warps import Warp

__all__ = ["Registration", "Scan", "Warp", "register"]
