"""Predict fine simulation fields from many coarse runs and a few fine ones, then optimise.

Make a `Study` with `import_study`, `Study.from_arrays` or `example`. Then `fit` an emulator, `validate` it, and
`optimize`, `suggest` or `export` with it. The examples in each name's `help()` start from:

    import numpy as np
    import finefield as ff
    from finefield import runners
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from finefield.advice import suggest as suggest
    from finefield.analysis.calibration import calibrate as calibrate
    from finefield.analysis.distributions import Scatter as Scatter
    from finefield.analysis.learning import learning_curves as learning_curves
    from finefield.analysis.scatter import propagate as propagate
    from finefield.analysis.scatter import spread_map as spread_map
    from finefield.analysis.sensitivity import sensitivity as sensitivity
    from finefield.analysis.sensitivity import sensitivity_map as sensitivity_map
    from finefield.analysis.validation import validate as validate
    from finefield.emulators import Emulator as Emulator
    from finefield.emulators import fit as fit
    from finefield.errors import FinefieldError as FinefieldError
    from finefield.examples import example as example
    from finefield.exports import export as export
    from finefield.io.importing import Recipe as Recipe
    from finefield.io.importing import add_runs as add_runs
    from finefield.io.importing import import_study as import_study
    from finefield.io.project import load as load
    from finefield.io.project import save as save
    from finefield.optimization import optimize as optimize
    from finefield.quantities import define as define
    from finefield.study import Field as Field
    from finefield.study import Mesh as Mesh
    from finefield.study import Study as Study

# Names load on first use, so that the command line and worker processes start quickly.
_HOMES = {
    "Emulator": "emulators",
    "Field": "study",
    "FinefieldError": "errors",
    "Mesh": "study",
    "Recipe": "io.importing",
    "Scatter": "analysis.distributions",
    "Study": "study",
    "add_runs": "io.importing",
    "calibrate": "analysis.calibration",
    "define": "quantities",
    "example": "examples",
    "export": "exports",
    "fit": "emulators",
    "import_study": "io.importing",
    "learning_curves": "analysis.learning",
    "load": "io.project",
    "optimize": "optimization",
    "propagate": "analysis.scatter",
    "save": "io.project",
    "sensitivity": "analysis.sensitivity",
    "sensitivity_map": "analysis.sensitivity",
    "spread_map": "analysis.scatter",
    "suggest": "advice",
    "validate": "analysis.validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'finefield' has no attribute {name!r}")
    return getattr(import_module(f"finefield.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
