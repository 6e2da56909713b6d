"""Where the pages, assets and example data are, in a checkout and in an installed wheel."""

from pathlib import Path


def resource(folder: str) -> Path:
    """The folder `pages`, `assets` or `data`."""
    package = Path(__file__).resolve().parent
    installed = package / "_app"
    return (installed if installed.is_dir() else package.parent.parent) / folder
