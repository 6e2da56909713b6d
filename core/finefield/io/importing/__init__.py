"""Making a study of files: read them, propose a recipe, let the user correct it, and follow it."""

from finefield.io.importing.assembly import add_runs, build, import_study
from finefield.io.importing.files import Files, read_files
from finefield.io.importing.proposals import propose
from finefield.io.importing.recipe import Recipe
from finefield.io.importing.summary import describe

__all__ = ["Files", "Recipe", "add_runs", "build", "describe", "import_study", "propose", "read_files"]
