"""Graphs of a few array operations: traced from NumPy code, stored, and run here or by another program."""

from finefield.numerics.graphs.derivatives import jvp, vjp
from finefield.numerics.graphs.graph import Graph
from finefield.numerics.graphs.symbols import Symbol
from finefield.numerics.graphs.tracing import Tracer, apply, in_batches, recomputed, traced, unfolded

__all__ = ["Graph", "Symbol", "Tracer", "apply", "in_batches", "jvp", "recomputed", "traced", "unfolded", "vjp"]
