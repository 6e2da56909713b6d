"""An export replaces only an earlier one: a model.py or motor.h that is there already may be the user's own work."""

from pathlib import Path

from finefield.errors import FinefieldError
from finefield.io.writing import explained, write_files

MARK = "An emulator, exported by Finefield."  # near the top of every source file


def save(texts: dict[Path, str]) -> None:
    for path in filter(Path.is_file, texts):
        with explained(path), path.open("rb") as file:
            start = file.read(200)
        if start and MARK.encode() not in start:
            raise not_ours(path)
    write_files({path: text.encode() for path, text in texts.items()})


def not_ours(path: Path) -> FinefieldError:
    return FinefieldError(
        f"{path} would be replaced, and Finefield did not write it. Choose another name, or move that file."
    )
