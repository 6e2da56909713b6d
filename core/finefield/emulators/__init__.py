"""Emulators: every method predicts a few coefficients of a fixed basis, behind one interface."""

from finefield.emulators.chain import Belief, Holdout
from finefield.emulators.emulator import Emulator, OutputPrediction, Prediction
from finefield.emulators.model import OutputModel
from finefield.emulators.nargp import greedy_order
from finefield.emulators.training import (
    FEWEST_TO_JUDGE,
    KERNELS,
    METHODS,
    Method,
    Progress,
    fit,
    fit_steps,
    method_named,
)

__all__ = [
    "FEWEST_TO_JUDGE",
    "KERNELS",
    "METHODS",
    "Belief",
    "Emulator",
    "Holdout",
    "Method",
    "OutputModel",
    "OutputPrediction",
    "Prediction",
    "Progress",
    "fit",
    "fit_steps",
    "greedy_order",
    "method_named",
]
