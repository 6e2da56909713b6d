"""Built-in studies, each with the solver that made it."""

from finefield.errors import FinefieldError
from finefield.examples import blade, plate, sofc
from finefield.examples.record import Example, ExampleSolver, Preset
from finefield.study import Study

__all__ = ["EXAMPLES", "Example", "ExampleSolver", "Preset", "example", "example_of"]

EXAMPLES: dict[str, Example] = {each.name: each for each in (sofc.EXAMPLE, blade.EXAMPLE, plate.EXAMPLE)}


def example(name: str = "sofc") -> Study:
    """Load a built-in study.

    Parameters
    ----------
    name
        "sofc", a fuel cell (docs/fuel-cell.md); "blade", a turbine blade that changes shape (docs/blade.md); or
        "plate", a small heated plate.

    Returns
    -------
    Study
        Ready for `ff.fit`.

    Examples
    --------
    >>> ff.example("plate").input_names
    ('power', 'cooling', 'position')
    """
    if name not in EXAMPLES:
        raise FinefieldError(f"There is no example '{name}'. Choose from {', '.join(EXAMPLES)}.")
    return EXAMPLES[name].study()


def example_of(study: Study) -> Example | None:
    """The example that a study came from; None for a user's own."""
    return EXAMPLES.get(study.origin)
