"""A turbine blade whose shape changes with the design: the solver, its stored runs and its design problems."""

from finefield.examples.blade.runs import QUANTITIES, study
from finefield.examples.blade.simulator import Blade
from finefield.examples.record import Example, Preset

__all__ = ["EXAMPLE", "Blade"]

_LOADS = {"pressure": (0.6, 0.6), "suction": (0.6, 0.6)}

EXAMPLE = Example(
    name="blade",
    title="Turbine blade",
    description="Stress and deflection of a 3-D blade under a pressure and a suction. Its shape changes with its "
    "thickness, twist and span. It has 64 coarse runs on 20 bricks, 16 fine ones on 540, and 12 test runs.",
    study=study,
    simulate=Blade(),
    invitation="Try a 3-D blade",
    presets=(
        Preset(
            "Least mass within a stress limit",
            minimize=("Mass",),
            subject_to=("Peak stress <= 250",),
            bounds=_LOADS | {"span": (70.0, 70.0)},
            quantities=QUANTITIES,
        ),
        Preset(
            "Longest and lightest within a stress limit",
            maximize=("span",),
            minimize=("Mass",),
            subject_to=("Peak stress <= 250",),
            bounds=_LOADS,
            quantities=QUANTITIES,
        ),
    ),
)
