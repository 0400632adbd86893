"""Keeping machine code on disk. A cache that is missing, damaged or read-only costs only time."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import platformdirs

from wsesim.engine.jit.processor import processor

_ROOT = Path(__file__).parents[3]
_MESH = _ROOT / "wsesim/engine/entry_points.py"
_IMPORT = re.compile(r"^(?:from|import) (wsesim[\w.]*)(?: import ([\w, ]+))?", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size

ENGINE_FILE = "engine"


def compiled_sources(entry_points: Path) -> list[Path]:
    """A file and all the modules of wsesim that it imports, directly or not."""
    found = [entry_points]
    for path in found:  # which grows
        for module, names in _IMPORT.findall(path.read_text("utf-8")):
            stem = _ROOT.joinpath(*module.split("."))
            for candidate in (stem, *(stem / name for name in re.findall(r"\w+", names))):
                source = candidate.with_suffix(".py")
                if source not in found and source.is_file():
                    found.append(source)
    return found


def source_digest(entry_points: Path = _MESH) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in compiled_sources(entry_points))).digest()


@cache
def cache_folder(entry_points: Path = _MESH) -> Path:
    """A folder for all the source behind some entry points. Computers and installations may share it."""
    tools = processor(), llvmlite.__version__, bool(os.environ.get("WSESIM_CHECK_BOUNDS"))
    digest = hashlib.sha256(repr(tools).encode() + source_digest(entry_points))
    root = os.environ.get("WSESIM_CACHE") or platformdirs.user_cache_dir("wsesim")
    return Path(root, f"engine-{digest.hexdigest()[:16]}")


def kept(path: Path) -> bytes | None:
    with suppress(OSError):
        data = path.read_bytes()
        checksum, code = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    return None


def keep(path: Path, code: bytes) -> None:
    """The checksum tells a reader of a file that is only half written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError as error:
        say(
            f"The compiled simulator cannot be kept in {path.parent}: {error.strerror}. "
            "Set WSESIM_CACHE to a folder that you can write, or every run will compile it again."
        )


@cache
def say(message: str) -> None:
    """Each message once."""
    print(message, file=sys.stderr)
