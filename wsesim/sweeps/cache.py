"""The cache's folder: the simulator's answers for each point, and checkpoints of unfinished ones."""

import os
from dataclasses import replace
from pathlib import Path

from wsesim.caches import cache_root, discard_unused, key_of, read_entry, write_entry
from wsesim.errors import InputError, quoted
from wsesim.files import PathLike, Unwritable, check_writable
from wsesim.host.cache.answers import MAX_BYTES
from wsesim.sweeps.jobs import Outcome

HEADER = b"wsesim answers 2\n"


def prepare(folder: PathLike | None) -> Path:
    """Make the cache's folder, or refuse it."""
    if folder is None:
        folder = cache_root() / "sweeps"
    if not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
        raise InputError(f"the cache cannot be {quoted(folder)}", "name a folder")
    root = Path(folder).absolute()
    try:
        for path in (entry(root), checkpoint(root)):
            path.parent.mkdir(parents=True, exist_ok=True)
            check_writable(path)
    except OSError as error:
        raise InputError(
            f"cannot keep the cache in {folder}: {error.strerror}", "name another folder"
        ) from None
    discard_unused(checkpoint(root).parent.glob("*.point.npz"))  # after an edit, nothing asks for them again
    return root


def entry(root: Path, *point: object) -> Path:
    return root / "points" / f"{key_of(point)}.answers"


def checkpoint(root: Path, *point: object) -> Path:
    return root / "checkpoints" / f"{key_of(point)}.point.npz"


def load(path: Path) -> dict[bytes, bytes]:
    return read_entry(path, HEADER, dict[bytes, bytes], 2 * MAX_BYTES) or {}


def store(path: Path, outcome: Outcome) -> Outcome:
    """Move its answers to the cache. A full disk should not cost the result, which then gains a warning."""
    if not outcome.answers:
        return outcome
    answers, outcome = outcome.answers, replace(outcome, answers={})
    try:
        write_entry(path, HEADER, answers)
    except Unwritable as error:
        warning = f"the result is not cached: cannot write its entry: {error.reason}"
        return replace(outcome, warnings=(*outcome.warnings, warning))
    return outcome
