"""Fields whose fronts or peaks move: the warp that lines the runs up is emulated beside the aligned field."""

from finefield.emulators.fronts.model import WarpedModel

__all__ = ["WarpedModel"]
