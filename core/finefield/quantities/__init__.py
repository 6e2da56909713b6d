"""From fields to single numbers: the language of objectives and constraints, and its evaluation."""

from finefield.quantities.estimates import Estimate, Estimator, estimator
from finefield.quantities.parsing import quote
from finefield.quantities.quantity import Constraint, Quantity, usual_quantities

__all__ = ["Constraint", "Estimate", "Estimator", "Quantity", "estimator", "quote", "usual_quantities"]
