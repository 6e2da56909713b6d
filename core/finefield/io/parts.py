"""A project as arrays and parts of JSON text, each named by a key that is a digest of its contents.

A change to a project leaves most keys as they were, so only the rest need be written, or read by another process.
Stored objects never change, so each keeps its encoding for as long as it lives.
"""

import dataclasses
import hashlib
import json
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from finefield.io import codec
from finefield.stored import TAGS
from finefield.study import Mesh

KEY_LENGTH = 24
# These have a part each. Other records lie in their owner's.
_APART = ("Study", "Mesh", "Series", "Morph", "Emulator", "Predictor", "Result")
_PAGE = 32  # a longer tuple of records is kept in parts of this many, so that adding to it changes only the last

_dumps = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


@dataclass(eq=False)
class Needs:
    """What some JSON refers to, by key."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    parts: dict[str, "StoredPart"] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)  # the values of parts, and the records in tuples

    def add(self, other: "Needs") -> None:
        self.arrays.update(other.arrays)
        self.parts.update(other.parts)
        self.objects.update(other.objects)

    def closure(self) -> "Needs":
        """With all that the parts need in turn."""
        whole, waiting = Needs(), [self]
        while waiting:
            needs = waiting.pop()
            waiting += [part.needs for key, part in needs.parts.items() if key not in whole.parts]
            whole.add(needs)
        return whole


@dataclass(eq=False)
class StoredPart:
    key: str
    text: str
    needs: Needs
    members: tuple[Any, ...] = ()  # of a page, whose ids would otherwise pass to other objects

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the object that it encodes, as sent to a worker process, starts without it."""
        return type(None), ()


# Arrays take no attributes, so their keys are kept by id, for as long as they live.
_KEYS: dict[int, str] = {}
_WATCHES: dict[int, weakref.ref[np.ndarray]] = {}
_PAGES: weakref.WeakValueDictionary[tuple[int, ...], StoredPart] = weakref.WeakValueDictionary()


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]


def digest(array: np.ndarray) -> str:
    """An array's key, worked out afresh."""
    array = _numbers(array)
    found = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    found.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return found.hexdigest()[:KEY_LENGTH]


def array_key(array: np.ndarray) -> str:
    if array.flags.writeable:
        return digest(array)
    if id(array) not in _KEYS:
        _note(array, digest(array))
    return _KEYS[id(array)]


def _note(array: np.ndarray, key: str) -> None:
    number, keys, watches = id(array), _KEYS, _WATCHES
    watches[number] = weakref.ref(array, lambda _: (keys.pop(number, None), watches.pop(number, None)))
    keys[number] = key


def part_of(value: Any) -> StoredPart:
    """The encoding of an object of a stored class."""
    if (part := vars(value).get("_part")) is None:
        encoder = _Encoder()
        text = _dumps(encoder.fields(value))
        part = vars(value)["_part"] = StoredPart(text_key(text), text, encoder.needs)
    return part


def encode(value: Any) -> tuple[Any, Needs]:
    """The JSON for `value`, and everything that it needs."""
    encoder = _Encoder()
    return encoder.encode(value), encoder.needs.closure()


def decode(node: Any, size: int, text: Callable[[str], str], array: Callable[[str], np.ndarray], known: Needs) -> Any:
    """The reverse of `encode`. Whatever is not `known` is fetched by its key, and checked against it."""
    decoder = _Decoder(size, text, array, known)
    return decoder.decode(node), decoder.needs.closure()


def _numbers(array: np.ndarray) -> np.ndarray:
    # MATLAB would read HDF5's booleans as the words TRUE and FALSE.
    return array.view(np.uint8) if array.dtype == bool else array


class _Encoder(codec.Encoder):
    def __init__(self) -> None:
        self.needs = Needs()

    def array(self, value: np.ndarray) -> dict[str, Any]:
        if value.flags.writeable:  # it may be written again long after its key was taken
            value = value.copy(order="K")
            value.flags.writeable = False
        key = array_key(value)
        self.needs.arrays[key] = _numbers(value)
        # The order in memory decides how BLAS rounds, so keeping it keeps predictions to the last bit.
        flags = {"boolean": value.dtype == bool, "fortran": value.flags.fnc}
        return {"array": key} | {flag: True for flag, on in flags.items() if on}

    def fields(self, value: Any) -> dict[str, Any]:
        names = [each.name for each in dataclasses.fields(value) if each.init]
        return {"class": TAGS[type(value)], "fields": {name: self.encode(getattr(value, name)) for name in names}}

    def instance(self, value: Any) -> dict[str, Any]:
        return {"part": self.refer(part_of(value), value)} if TAGS[type(value)] in _APART else self.fields(value)

    def refer(self, part: StoredPart, value: Any) -> str:
        self.needs.parts[part.key], self.needs.objects[part.key] = part, value
        return part.key

    def sequence(self, values: tuple[Any, ...]) -> Any:
        if len(values) <= _PAGE or not set(map(type, values)) <= TAGS.keys():
            return [self.member(value) for value in values]
        pages = (values[start : start + _PAGE] for start in range(0, len(values), _PAGE))
        return {"pages": [self.refer(self.page(page), page) for page in pages]}

    def member(self, value: Any) -> Any:
        if type(value) not in TAGS or TAGS[type(value)] in _APART:
            return self.encode(value)
        part = part_of(value)
        self.needs.add(part.needs)
        self.needs.objects[part.key] = value
        return json.loads(part.text)

    def page(self, values: tuple[Any, ...]) -> StoredPart:
        ids = tuple(map(id, values))
        if (part := _PAGES.get(ids)) is None:
            encoder = _Encoder()
            text = _dumps(encoder.sequence(values))
            part = _PAGES[ids] = StoredPart(text_key(text), text, encoder.needs, values)
        return part


class _Decoder(codec.Decoder):
    def __init__(self, size: int, text: Callable[[str], str], array: Callable[[str], np.ndarray], known: Needs) -> None:
        super().__init__(size)
        self.fetch_text, self.fetch_array = text, array
        self.needs, self.known = Needs(), Needs()
        self.known.add(known)
        self.reordered: dict[str, np.ndarray] = {}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(self.member(item) for item in node)
        return super().decode(node)

    def kept(self, node: dict[str, Any]) -> Any:
        match node:
            case {"array": str(key)}:
                return self.array(key, bool(node.get("boolean")), bool(node.get("fortran")))
            case {"class": str(tag), "fields": dict(fields)}:
                return codec.stored_class(tag)(**{name: self.decode(item) for name, item in fields.items()})
            case {"part": str(key)}:
                return self.part(key)
            case {"pages": list(keys)}:
                return tuple(member for key in keys for member in self.part(key))
        raise ValueError("the index holds an entry of no known kind")

    @contextmanager
    def apart(self) -> Iterator[Needs]:
        outer, self.needs = self.needs, Needs()
        yield self.needs
        self.needs = outer

    def part(self, key: str) -> Any:
        if key not in self.known.parts:
            if text_key(text := self.fetch_text(key)) != key:
                raise ValueError("a record fails its checksum")
            with self.apart() as needs:
                value = self.decode(json.loads(text))
            if isinstance(value, Mesh):  # so that runs added later are on the very same mesh
                value = value.shared()
            if type(value) in TAGS:
                part = vars(value)["_part"] = StoredPart(key, text, needs)
            elif isinstance(value, tuple) and len(value) <= _PAGE:
                part = _PAGES[tuple(map(id, value))] = StoredPart(key, text, needs, value)
            else:
                raise ValueError("a record is of no known kind")
            self.known.parts[key], self.known.objects[key] = part, value
        self.needs.parts[key], self.needs.objects[key] = self.known.parts[key], self.known.objects[key]
        return self.known.objects[key]

    def member(self, node: Any) -> Any:
        """Equal records are one object, so that an emulator's study shares its runs with the project's."""
        if not isinstance(node, dict) or "class" not in node:
            return self.decode(node)
        key = text_key(text := _dumps(node))
        if key not in self.known.objects:
            with self.apart() as needs:
                self.known.objects[key] = self.kept(node)
            vars(self.known.objects[key])["_part"] = StoredPart(key, text, needs)
        value = self.needs.objects[key] = self.known.objects[key]
        self.needs.add(part_of(value).needs)
        return value

    def array(self, key: str, boolean: bool, fortran: bool) -> np.ndarray:
        if key not in self.known.arrays:
            if digest(array := self.fetch_array(key)) != key:
                raise ValueError("an array fails its checksum")
            _note(array, key)
            self.known.arrays[key] = array
        array = self.known.arrays[key]
        if not (array.flags.f_contiguous if fortran else array.flags.c_contiguous):
            if (name := f"{key}{fortran}") not in self.reordered:
                self.reordered[name] = np.array(array, order="F" if fortran else "C")
                self.reordered[name].flags.writeable = False
            array = self.reordered[name]
        self.needs.arrays[key] = array
        return array.view(bool) if boolean else array
