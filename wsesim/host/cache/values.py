"""Hashing and storing what passes between the host and a simulation, without knowing its fields."""

import dataclasses
import hashlib
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, cast

import numpy as np

from wsesim.errors import Source
from wsesim.machine import Machine


class Values:
    """A type that it does not know is a `TypeError`. Of dataclasses, only the `kinds` can be stored."""

    def __init__(self, kinds: Iterable[type]) -> None:
        self._kinds = {kind.__name__: kind for kind in kinds}
        self._files: dict[str, int] = {}  # of the sources that were hashed; a number is stored, and no path

    def hash(self, value: Any) -> bytes:
        digest = hashlib.sha256()
        self._feed(digest, value)
        return digest.digest()

    def _feed(self, digest: Any, value: Any) -> None:
        parts: Iterable[Any] = ()
        if isinstance(value, str | bytes | int | float | slice | np.dtype | Enum | None):
            head = ascii(value)
        elif isinstance(value, np.ndarray | np.generic):
            head = f"{value.dtype.str}{value.shape}"
            if value.dtype.names:  # the padding between fields may hold anything
                parts = [(name, cast(Any, value)[name]) for name in value.dtype.names]
            else:
                parts = [hashlib.sha256(np.ascontiguousarray(value).data).digest()]
        elif isinstance(value, Source):
            head = f"{self._files.setdefault(value.file, len(self._files))}:{value.line}"
            parts = [value.file.rpartition("/")[2]]
        elif isinstance(value, Machine):  # without the notes on where its constants come from
            head, parts = "Machine", [value.name, value.constants()]
        elif dataclasses.is_dataclass(value):
            # A field of the type `object` is a handle, which nothing can look into.
            names = [f.name for f in dataclasses.fields(value) if f.compare and f.type != "object"]
            head, parts = type(value).__name__, [getattr(value, name) for name in names]
        elif isinstance(value, list | tuple | set | frozenset | Mapping):
            head, parts = type(value).__name__, value.items() if isinstance(value, Mapping) else value
        else:
            raise TypeError(f"the cache cannot hash a {type(value).__name__}")
        digest.update(f"{head}(".encode())
        for part in sorted(parts) if isinstance(value, set | frozenset) else parts:
            self._feed(digest, part)
        digest.update(b")")

    def pack(self, value: Any) -> Any:
        """Plain data for MessagePack, in which each list starts with its type's name."""
        if type(value) in (str, int, float, bool, type(None)):
            return value
        if type(value) is np.ndarray:
            return ["array", np.lib.format.dtype_to_descr(value.dtype), value.shape, value.tobytes()]
        if type(value) is Source and value.file in self._files:
            return ["source", self._files[value.file], value.line]
        if type(value) in (list, tuple, dict):
            return [type(value).__name__, *map(self.pack, value.items() if type(value) is dict else value)]
        if type(value) in self._kinds.values():
            return [type(value).__name__, self.pack(vars(value))]
        raise TypeError(f"the cache cannot store a {type(value).__name__}")

    def unpack(self, packed: Any) -> Any:
        match packed:
            case ["array", description, shape, data]:
                return np.frombuffer(data, np.lib.format.descr_to_dtype(description)).reshape(shape).copy()
            case ["source", file, line]:
                return Source(list(self._files)[file], line)
            case ["list" | "tuple" | "dict" as kind, *items]:
                return {"list": list, "tuple": tuple, "dict": dict}[kind](map(self.unpack, items))
            case [kind, fields]:
                return self._kinds[kind](**self.unpack(fields))
        return packed
