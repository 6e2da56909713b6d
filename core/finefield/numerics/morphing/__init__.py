"""One reference mesh, moved onto each run of a study whose shape changes. docs/morphing.md has the method."""

from finefield.numerics.morphing.checks import folded
from finefield.numerics.morphing.driver import StudyMorph, morph, morph_steps
from finefield.numerics.morphing.records import Fault, RunMorph, Shape
from finefield.numerics.morphing.untangling import untangle

__all__ = ["Fault", "RunMorph", "Shape", "StudyMorph", "folded", "morph", "morph_steps", "untangle"]
