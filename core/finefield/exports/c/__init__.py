"""The C back end: one C99 file and its header, which need only the maths library."""

from pathlib import Path

from finefield.exports.c.source import source
from finefield.exports.model import Exported
from finefield.exports.names import identifiers
from finefield.exports.replacing import save


def write(model: Exported, path: Path) -> None:
    """Write `path`, and beside it the header. The file's name is the prefix of every public name in them."""
    text = source(model, *identifiers([path.stem]))
    save({path: text.code, path.with_suffix(".h"): text.header})
