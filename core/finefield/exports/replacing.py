"""An export replaces only an earlier one: a model.py or motor.h that is there already may be the user's own work."""

from pathlib import Path

from finefield.errors import FinefieldError
from finefield.io.writing import explained, write_files

MARK = "An emulator, exported by Finefield."  # near the top of every source file


def save(texts: dict[Path, str]) -> None:
    for path in texts:
        check_ours(path, MARK.encode())
    write_files({path: text.encode() for path, text in texts.items()})


def check_ours(path: Path, mark: bytes) -> None:
    """Refuse if there is a file, and it does not have `mark` near its start."""
    if path.is_file():
        with explained(path), path.open("rb") as file:
            start = file.read(200)
        if start and mark not in start:
            raise not_ours(path)


def not_ours(path: Path) -> FinefieldError:
    return FinefieldError(
        f"{path} would be replaced, and Finefield did not write it. Choose another name, or move that file."
    )
