"""Kernels, the Gaussian process, bases and pivoting: arrays only."""
