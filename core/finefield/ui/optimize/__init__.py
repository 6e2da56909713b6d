"""The parts of the Optimise page."""
