"""The parts of the Next runs page."""
