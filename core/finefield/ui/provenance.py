"""What a result was made from, in a form that can be saved and compared with what the page shows now."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from finefield.emulators import Emulator
from finefield.study import Study

# Each thing by the words that name it to the user, such as {"the emulator": emulator, "the ranges": bounds}.
Sources = Mapping[str, Any]


def digests(sources: Sources) -> dict[str, str]:
    """Equal things have equal digests, after a restart too."""
    texts = {name: json.dumps(_plain(value)) for name, value in sources.items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}


def changed(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names of the things whose digests differ. What only one side names is not compared."""
    return [name for name, digest in now.items() if then.get(name, digest) != digest]


def _plain(value: Any) -> Any:
    match value:
        case Study():
            return value.fingerprint
        case Emulator():
            return _plain([value.setup, value.study])
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case Mapping():
            return sorted([str(key), _plain(item)] for key, item in value.items())
        case list() | tuple():
            return [_plain(item) for item in value]
        case int() | float():
            return value + 0.0  # 1 and 1.0 are one number, and so are 0 and -0.0
    return _plain([getattr(value, part.name) for part in fields(value)]) if is_dataclass(value) else value
