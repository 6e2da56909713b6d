"""deck.gl, whose luma.gl draws the parts. It comes with pydeck."""

import gzip
from base64 import b64encode
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


def library_path() -> Path:
    return Path(str(distribution("pydeck").locate_file("pydeck/nbextension/static/index.js")))


@cache
def packed_library() -> str:
    """As `painter.js` finds it in a report."""
    return b64encode(gzip.compress(library_path().read_bytes(), 6, mtime=0)).decode()
