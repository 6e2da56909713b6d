"""Inputs, meshes and runs: checked once, then immutable."""

from finefield.study.mesh import Mesh
from finefield.study.parts import Input, Level, Note
from finefield.study.study import Study

__all__ = ["Input", "Level", "Mesh", "Note", "Study"]
