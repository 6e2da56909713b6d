"""One reference mesh, moved onto each run of a study whose shape changes. docs/morphing.md has the method."""

from finefield.numerics.morphing.driver import Morph, morph
from finefield.numerics.morphing.records import Fault, Fit, Shape

__all__ = ["Fault", "Fit", "Morph", "Shape", "morph"]
