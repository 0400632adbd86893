"""What all caches on disk have in common: their folder, their keys, and entries with a checksum."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from wsesim.files import PathLike, atomic_write, discard_older

T = TypeVar("T")

UNUSED_DAYS = 14


def cache_root() -> Path:
    return Path(os.environ.get("WSESIM_CACHE") or platformdirs.user_cache_dir("wsesim"))


def key_of(value: object) -> str:
    """A hash of built-in values, whose text says all about them."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def digest_of(path: PathLike) -> str:
    """A hash of a file's content, or nothing if it cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_entry(path: Path, header: bytes, kind: type[T], max_bytes: int) -> T | None:
    """None unless the entry is whole and of this format."""
    with suppress(OSError, msgspec.DecodeError):
        if path.stat().st_size <= max_bytes:
            with path.open("rb") as file:
                found, checksum, body = file.read(len(header)), file.read(32), file.read()
            if (found, checksum) == (header, hashlib.sha256(body).digest()):
                return msgspec.msgpack.decode(body, type=kind)
    return None


def write_entry(path: Path, header: bytes, value: object) -> None:
    body = msgspec.msgpack.encode(value)
    with atomic_write(path) as file:
        file.writelines([header, hashlib.sha256(body).digest(), body])


def discard_unused(paths: Iterable[Path]) -> None:
    discard_older(paths, UNUSED_DAYS * 86_400)
