"""Panels that run the simulator, for the Next runs and Optimise pages."""
