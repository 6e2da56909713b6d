"""Settings of the whole server. They come from the command that starts it, and never from a browser."""

import os
from dataclasses import dataclass
from pathlib import Path

from finefield.runners import Runner


@dataclass(frozen=True)
class Settings:
    workspace: Path
    open_browser: bool = False
    runner: Runner | None = None


_chosen: Settings | None = None


def default_workspace() -> Path:
    return Path(os.environ.get("FINEFIELD_WORKSPACE") or "~/finefield-projects").expanduser()


def configure(settings: Settings | None) -> None:
    global _chosen
    _chosen = settings


def current() -> Settings:
    return _chosen or Settings(default_workspace())
