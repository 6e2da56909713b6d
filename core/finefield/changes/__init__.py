"""Changing a project's runs without losing any unawares. Each change is a function from a project to a project.

`save` applies one to the latest file, unless it would lose more than the user has agreed to. `undo` takes it back.
"""

from finefield.changes.corrections import add_level, correct, remove_level, restore, set_aside
from finefield.changes.declarations import declare, state_noise
from finefield.changes.history import History, forget, redo, undo
from finefield.changes.losses import Loss, Losses, Unagreed
from finefield.changes.saving import save
from finefield.changes.uploads import add_files, recipe_of, replace_run, use_upload

__all__ = [
    "History",
    "Loss",
    "Losses",
    "Unagreed",
    "add_files",
    "add_level",
    "correct",
    "declare",
    "forget",
    "recipe_of",
    "redo",
    "remove_level",
    "replace_run",
    "restore",
    "save",
    "set_aside",
    "state_noise",
    "undo",
    "use_upload",
]
