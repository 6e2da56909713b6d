"""Emulators: every method predicts a few coefficients of a fixed basis, behind one interface."""

from finefield.emulators.chain import Belief, Holdout
from finefield.emulators.emulator import Emulator, OutputPrediction, Prediction
from finefield.emulators.model import OutputModel
from finefield.emulators.nargp import greedy_order
from finefield.emulators.training import KERNELS, METHODS, Method, Progress, fit, fit_steps

__all__ = [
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
]
