"""The record of runs, and the views of it that are trained on: checked once, then immutable."""

from finefield.study.inputs import Input
from finefield.study.level import Level
from finefield.study.mesh import Mesh
from finefield.study.record import Fidelity, Field, Note, Output, Run
from finefield.study.screening import Standing
from finefield.study.series import Series
from finefield.study.space import InputSpace
from finefield.study.study import Study

__all__ = [
    "Fidelity",
    "Field",
    "Input",
    "InputSpace",
    "Level",
    "Mesh",
    "Note",
    "Output",
    "Run",
    "Series",
    "Standing",
    "Study",
]
