"""Stated limits, checked before memory is taken."""

MAX_INPUTS = 100
MAX_RUNS = 5_000
MAX_POINTS = 5_000_000
MAX_SERIES = 50_000_000  # values in one run of a series: steps times points
MAX_UPLOAD_BYTES = 2 * 1024**3
MAX_UNPACKED_BYTES = 8 * 1024**3
MAX_MORPHED = 250_000_000  # coordinates in a morph: runs, times the finest mesh's nodes, times axes
