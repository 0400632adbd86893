"""Finished points on disk, one JSON file each, and the checkpoints of unfinished ones."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from wsesim.errors import InputError, quoted
from wsesim.files import PathLike, check_writable, read_json, write_bytes
from wsesim.shapes import COUNT, check_shape
from wsesim.sweeps.jobs import Outcome

FORMAT = 1
MAX_ENTRY_MIB = 256
CHECKPOINT_DAYS = 14
_FIELDS = {"status": str, "result": dict, "error": str, "warnings": [str], "inputs": {...: str}}
_RESULTS = {
    "ok": {"machine": str, "cycles": COUNT, "wavelet_hops": COUNT}
    | dict.fromkeys(("options", "constants", "program", "counters"), dict),
    "failed": lambda result: not result,
}


def key_of(*parts: object) -> str:
    """The parts are built-in values, whose text says all about them."""
    return hashlib.sha256(ascii((FORMAT, parts)).encode()).hexdigest()


def prepare(folder: PathLike | None) -> Path:
    """Make the cache's folder, or refuse it."""
    if folder is None:
        folder = Path(os.environ.get("WSESIM_CACHE") or platformdirs.user_cache_dir("wsesim"), "sweeps")
    if not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InputError(f"the cache cannot be {quoted(folder)}", "name a folder")
    root = Path(folder).absolute()
    try:
        for path in (_entry(root, "any"), checkpoint(root, "any")):
            path.parent.mkdir(parents=True, exist_ok=True)
            check_writable(path)
    except OSError as error:
        raise InputError(
            f"cannot keep the cache in {folder}: {error.strerror}", "name another folder"
        ) from None
    _discard_old_checkpoints(checkpoint(root, "any").parent)
    return root


def checkpoint(root: Path, key: str) -> Path:
    return root / "checkpoints" / f"{key}.point.npz"


def load(root: Path, key: str, digest: Callable[[str], str]) -> Outcome | None:
    """None unless the entry is whole, of this format, and made from the inputs as they are now."""
    try:
        entry = read_json(_entry(root, key), MAX_ENTRY_MIB, fix="")
        check_shape(entry, {"sha256": str, "format": int, "key": str} | _FIELDS, rule="", fix="")
        check_shape(entry["result"], _RESULTS[entry["status"]], rule="", fix="")
        if entry.pop("sha256") != _checksum(entry) or (entry["format"], entry["key"]) != (FORMAT, key):
            return None
        if any(digest(name) != then for name, then in entry["inputs"].items()):
            return None
    except (InputError, OSError, KeyError, ValueError):
        return None
    return Outcome(
        entry["status"], entry["result"], entry["error"], tuple(entry["warnings"]), entry["inputs"]
    )


def store(root: Path, key: str, outcome: Outcome) -> Outcome:
    """A full disk should not cost the result itself, so the outcome then gains a warning."""
    if outcome.inputs is None:
        return outcome
    entry = {"format": FORMAT, "key": key} | {name: getattr(outcome, name) for name in _FIELDS}
    try:
        write_bytes(_entry(root, key), json.dumps(entry | {"sha256": _checksum(entry)}).encode())
    except InputError as error:
        return replace(outcome, warnings=(*outcome.warnings, f"the result is not cached: {error.rule}"))
    return outcome


def forget(root: Path, key: str) -> None:
    for path in (_entry(root, key), checkpoint(root, key)):
        with suppress(OSError):
            path.unlink()


def _entry(root: Path, key: str) -> Path:
    return root / "points" / f"{key}.json"


def _checksum(entry: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(entry).encode()).hexdigest()


def _discard_old_checkpoints(folder: Path) -> None:
    """They are large, and after an edit nothing asks for them again."""
    for path in folder.glob("*.point.npz"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > CHECKPOINT_DAYS * 86_400:
                path.unlink()
