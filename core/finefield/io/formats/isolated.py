"""Reading in a process of its own. On a damaged file, compiled parsers can crash or spin rather than raise."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from finefield.io.formats.contents import Contents
from finefield.io.formats.lines import AGAIN
from finefield.io.formats.source import Source

_PATIENCE = 60  # seconds, and one more for each megabyte
_IDLE = 60
# One file at a time, so that a crash is never blamed on another session's file.
_turn = threading.Lock()


def read_isolated(reader: Callable[[Source], Contents], source: Source) -> Contents:
    with source.on_disk() as path, _turn:
        try:
            return _worker().submit(_read, reader, path, source.name).result(_PATIENCE + source.size / 1e6)
        except (BrokenProcessPool, TimeoutError) as error:
            _worker().shutdown(kill_workers=True)
            _worker.cache_clear()
            raise source.error(f"it is damaged, or too large for this computer's memory. {AGAIN}") from error


@cache
def _worker() -> ProcessPoolExecutor:
    # An empty value keeps a crash's traceback off the user's terminal.
    return ProcessPoolExecutor(1, timeout=_IDLE, env={"PYTHONFAULTHANDLER": ""})


def _read(reader: Callable[[Source], Contents], path: Path, name: str) -> Contents:
    return reader(Source.of(path, name))
