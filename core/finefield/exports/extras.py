"""The packages that only some kinds of export need."""

import shlex
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

from finefield.errors import FinefieldError


def need(package: str, extra: str, purpose: str) -> None:
    """Refuse, with the command that installs `package`, unless it is there."""
    try:
        import_module(package)
    except ImportError:
        raise FinefieldError(
            f"{purpose} needs the package {package}, from the extra finefield[{extra}]. "
            f"Install it with: {installing(package)}"
        ) from None


def installing(*arguments: str) -> str:
    """A command for the Python that is running, which may not be the one on the path. One that uv made has no pip."""
    pip = [sys.executable, "-m", "pip", "install"]
    words = [*(pip if find_spec("pip") else ["uv", "pip", "install", "--python", sys.executable]), *arguments]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
