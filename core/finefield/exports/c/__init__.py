"""The C back end: one C99 file and its header, which need only the maths library."""

from pathlib import Path

from finefield.errors import FinefieldError
from finefield.exports.c.source import MARK, source
from finefield.exports.model import Exported
from finefield.exports.names import identifiers
from finefield.io.writing import explained, write_files


def write(model: Exported, path: Path) -> None:
    """Write `path`, and beside it the header. The file's name is the prefix of every public name in them."""
    header = path.with_suffix(".h")
    for each in path, header:
        if _is_foreign(each):
            raise FinefieldError(
                f"{each} would be replaced, and Finefield did not write it. Choose another name, or move that file."
            )
    text = source(model, *identifiers([path.stem]))
    write_files({path: text.code.encode(), header: text.header.encode()})


def _is_foreign(path: Path) -> bool:
    if not path.is_file():
        return False
    with explained(path), path.open("rb") as file:
        return file.read(len(MARK)) not in (b"", MARK.encode())
