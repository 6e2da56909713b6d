"""Which runs to make next: first plans, pivoting, active learning and stacking designs."""

from finefield.advice.active_learning import CRITERIA, DEFAULT_CRITERION
from finefield.advice.choice import MAX_BATCH, phase, suggest
from finefield.advice.maps import CriterionMap, criterion_map
from finefield.advice.plans import nested_plan
from finefield.advice.stacking import NORMS, StackingStep, stacking_step
from finefield.advice.suggestions import Advice, Suggestion

__all__ = [
    "CRITERIA",
    "DEFAULT_CRITERION",
    "MAX_BATCH",
    "NORMS",
    "Advice",
    "CriterionMap",
    "StackingStep",
    "Suggestion",
    "criterion_map",
    "nested_plan",
    "phase",
    "stacking_step",
    "suggest",
]
