"""Choosing the quantities to show."""

from finefield.quantities import Quantity
from finefield.study import Study
from finefield.ui import state
from finefield.ui.explore import remembered
from finefield.ui.explore.remembered import QUANTITIES
from finefield.ui.quantity_picker import quantity_picker


def choose(study: Study) -> list[Quantity]:
    """Widgets for a list of quantities. Remembered ones that this study cannot give are dropped."""
    opening = remembered.opening()
    left = None if opening.quantities is None else tuple(opening.quantities)
    chosen = state.memo(study, (QUANTITIES, left), lambda: opening.chosen(study))
    quantity_picker(study, chosen, QUANTITIES, "explore.builder")
    return chosen
