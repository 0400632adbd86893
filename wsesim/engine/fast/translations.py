"""A kernel's machine code, which is kept on disk for later runs."""

from __future__ import annotations

import ctypes
import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from wsesim.engine.fast import native
from wsesim.engine.fast.blocks import Blocks
from wsesim.engine.jit.cache import cache_folder, keep, kept, source_digest
from wsesim.engine.jit.processor import Loaded, machine_code

_MOST_KEPT = 256


class Translations:
    """`entries` has an address for each instruction at which machine code can start, and 0 for the others."""

    def __init__(self, blocks: Blocks, entries: np.ndarray) -> None:
        self._blocks, self._entries = blocks, entries
        self._paths: dict[int, Path] = {}  # of the kernels that have been looked for on disk
        self._loaded: dict[int, Loaded] = {}

    def use(self, kernel: int, may_translate: bool) -> None:
        """The kernel's machine code from disk, or else a new translation."""
        if kernel not in self._paths:
            self._paths[kernel] = self._path(kernel)
            if (code := kept(self._paths[kernel])) is not None:
                self._load(kernel, code)
        if may_translate and kernel not in self._loaded:
            code = translate(self._blocks, kernel)
            _keep(self._paths[kernel], code)
            self._load(kernel, code)

    def _load(self, kernel: int, code: bytes) -> None:
        loaded = self._loaded[kernel] = Loaded(code)
        own = self._blocks.part(kernel)
        table = (ctypes.c_int64 * (own.stop - own.start)).from_address(loaded.address(native.TABLE))
        self._entries[own] = np.array(table) * self._blocks.entries[own]

    def _path(self, kernel: int) -> Path:
        blocks, own = self._blocks, self._blocks.part(kernel)
        digest = hashlib.sha256(_translator_digest() + repr(own).encode())
        fields = [blocks.code[name] for name in blocks.code.dtype.names or ()]  # padding may hold anything
        for array in (*fields, blocks.entries, blocks.is_translated, blocks.columns):
            digest.update(array[own].tobytes())
        return cache_folder() / "programs" / digest.hexdigest()


@cache
def _translator_digest() -> bytes:
    return source_digest(Path(native.__file__))


def translate(blocks: Blocks, kernel: int) -> bytes:
    return machine_code(native.assembly(blocks, kernel), is_hasty=True)


def _keep(path: Path, code: bytes) -> None:
    keep(path, code)
    with suppress(OSError):
        for old in sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime)[:-_MOST_KEPT]:
            old.unlink()
