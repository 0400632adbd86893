"""A program's machine code, which is kept on disk for later runs."""

from __future__ import annotations

import ctypes
import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from wsesim.engine.fast import native
from wsesim.engine.fast.native import Program
from wsesim.engine.jit.cache import cache_folder, keep, kept
from wsesim.engine.jit.processor import Loaded, machine_code

_MOST_KEPT = 64


class NativeCode:
    """`entries` has an address for each instruction at which it can start, and 0 for the others."""

    def __init__(self, program: Program, code: bytes) -> None:
        self._loaded = Loaded(code)
        table = (ctypes.c_int64 * len(program.code)).from_address(self._loaded.address(native.TABLE))
        self.entries = np.array(table) * program.entries


def kept_translation(program: Program) -> NativeCode | None:
    code = kept(_path(program))
    return None if code is None else NativeCode(program, code)


def new_translation(program: Program) -> NativeCode:
    code = translate(program)
    _keep(_path(program), code)
    return NativeCode(program, code)


def translate(program: Program) -> bytes:
    return machine_code(native.assembly(program), is_hasty=True)


def _path(program: Program) -> Path:
    digest = hashlib.sha256(Path(native.__file__).read_bytes())
    fields = [program.code[name] for name in program.code.dtype.names or ()]  # padding may hold anything
    for array in (*fields, program.entries, program.is_translated, np.asarray(program.columns)):
        digest.update(array.tobytes())
    return cache_folder() / "programs" / digest.hexdigest()


def _keep(path: Path, code: bytes) -> None:
    keep(path, code)
    with suppress(OSError):
        for old in sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime)[:-_MOST_KEPT]:
            old.unlink()
