"""The libraries that a report carries: Plotly, and deck.gl, whose luma.gl draws the parts and comes with pydeck."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from plotly.offline import get_plotlyjs

from finefield.report.markup import Markup, embedded


def library_path() -> Path:
    return Path(str(distribution("pydeck").locate_file("pydeck/nbextension/static/index.js")))


@cache
def embedded_library() -> Markup:
    """As `painter.js` finds it."""
    return embedded("ff-library", library_path().read_bytes())


@cache
def embedded_plotly() -> Markup:
    """As `charts.js` finds it."""
    return embedded("ff-plotly", get_plotlyjs().encode())
