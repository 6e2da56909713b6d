"""Emulators: every method predicts a few coefficients of a fixed basis, behind one interface."""

from finefield.emulators.between import BetweenValues
from finefield.emulators.emulator import Emulator
from finefield.emulators.format1 import FORMAT_1_RECORDS
from finefield.emulators.fronts import WarpedModel
from finefield.emulators.interface import Model
from finefield.emulators.latent import Basis, HeldOut, Latent
from finefield.emulators.levelwise import Differences, LevelError
from finefield.emulators.model import OutputModel
from finefield.emulators.moving import MovingField
from finefield.emulators.nargp import greedy_order
from finefield.emulators.portable import portable_model
from finefield.emulators.prediction import OutputPrediction, Prediction
from finefield.emulators.reducers import Reading, Reducer
from finefield.emulators.shapes import traced_folds
from finefield.emulators.training import (
    FEWEST_TO_JUDGE,
    KERNEL_TITLES,
    KERNELS,
    METHODS,
    Method,
    Setup,
    fit,
    fit_steps,
    method_named,
    together,
)

__all__ = [
    "FEWEST_TO_JUDGE",
    "FORMAT_1_RECORDS",
    "KERNELS",
    "KERNEL_TITLES",
    "METHODS",
    "Basis",
    "BetweenValues",
    "Differences",
    "Emulator",
    "HeldOut",
    "Latent",
    "LevelError",
    "Method",
    "Model",
    "MovingField",
    "OutputModel",
    "OutputPrediction",
    "Prediction",
    "Reading",
    "Reducer",
    "Setup",
    "WarpedModel",
    "fit",
    "fit_steps",
    "greedy_order",
    "method_named",
    "portable_model",
    "together",
    "traced_folds",
]
