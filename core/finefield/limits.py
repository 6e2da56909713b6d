"""Stated limits, checked before memory is taken."""

MAX_INPUTS = 100
MAX_RUNS = 5_000
MAX_POINTS = 5_000_000
MAX_UPLOAD_BYTES = 2 * 1024**3
MAX_UNPACKED_BYTES = 8 * 1024**3
