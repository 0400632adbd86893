"""What a checkpoint belongs to: a machine, a program, and the code that the program was compiled to.

The saved state is full of addresses in that code. A later release may compile the same program to
other code, so a checkpoint carries its own.
"""

from __future__ import annotations

import json
import linecache
import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from wsesim.errors import InputError, Source, warn
from wsesim.files import PathLike
from wsesim.lowered.image import Image
from wsesim.lowered.isa import NONE, Instruction, Op, VectorOperation
from wsesim.machine import Machine
from wsesim.runtime.checkpoint.archive import Arrays, Damage, Reader, require
from wsesim.runtime.checkpoint.fingerprints import FINGERPRINT_BYTES, fingerprint

T = TypeVar("T")

_PACKAGE = Path(__file__).parents[2]
_ENTRY_TABLES = ("entries", "control_entries")
_MAX_REGISTERS = 1 << 15


def identity_arrays(image: Image, machine: Machine, program: bytes) -> Arrays:
    yield "machine", _as_text(machine.constants())
    for name, digest in (("program", program), ("source", _source(image)), ("compiler", _compiler())):
        yield name, np.frombuffer(digest, np.uint8)
    files = sorted({Path(source.file).name for source in image.sources})
    yield "code.files", _as_text(files)
    yield "code.file", np.array([files.index(Path(source.file).name) for source in image.sources])
    yield "code.line", np.array([source.line for source in image.sources])
    yield from _code(image)


def program_fingerprint(image: Image) -> bytes:
    """All of a program but its code."""
    kernels = [
        [
            {name: (s.address, s.length, s.dtype.name, s.initial) for name, s in kernel.symbols.items()},
            [kernel.table[name] for name in ("urgent", "listening", "main_priority", "teardown_colors")],
            *(sorted(kernel.exports), kernel.data_bytes, kernel.blocked),
            *(kernel.input_colors, kernel.output_colors),
        ]
        for kernel in image.kernels
    ]
    routes = image.switches, image.halted, sorted(image.rewritten), *sorted(image.filters.items())
    return fingerprint(kernels, image.placement, *routes, sorted(image.swaps.items()))


def match_identity(reader: Reader, path: PathLike, image: Image, machine: Machine, program: bytes) -> None:
    """Refuse a checkpoint of something else. One from another release gives `image` its code."""
    name, constants = os.fspath(path), machine.constants()
    for key, value in _read_text(reader, "machine", dict).items():
        if constants.get(key) != value:
            rule = f"{name} is a checkpoint of another machine, whose {key!s:.60} is {value!s:.60}"
            raise InputError(rule, "resume with the same --machine and --set")
    stranger = InputError(
        f"{name} is a checkpoint of another program", "resume with the same code and options"
    )
    if _read_digest(reader, "program") != program:
        raise stranger
    stored = _read_code(reader, image)
    if fingerprint(list(_code(stored))) == fingerprint(list(_code(image))):
        return
    if _read_digest(reader, "compiler") == _compiler() or _read_digest(reader, "source") != _source(image):
        raise stranger
    _check_code(stored)
    stored.sources = _read_sources(reader, image, len(stored.code))
    vars(image).update(vars(stored))
    warn(
        f"{name} is from another release of wsesim, so the PEs go on with the code that it holds",
        "make sure that the program's options are those of that run",
    )


def _code(image: Image) -> Arrays:
    yield "code.registers", np.array(image.registers)
    yield from _leaves("code", image.code)
    yield from _leaves("vector_operations", image.vector_operations)
    for number, kernel in enumerate(image.kernels):
        yield from ((f"kernels.{number}.{name}", kernel.table[name]) for name in _ENTRY_TABLES)
        addresses = [kernel.exports[name].address for name in sorted(kernel.exports)]
        yield f"kernels.{number}.exports", np.array(addresses, np.int64)


def _leaves(name: str, records: np.ndarray) -> Arrays:
    if not records.dtype.names:
        yield name, records
    for field in records.dtype.names or ():
        yield from _leaves(f"{name}.{field}", records[field])


def _read_code(reader: Reader, image: Image) -> Image:
    stored = replace(
        image,
        code=Instruction.zeros(reader.length("code.op")),
        vector_operations=VectorOperation.zeros(reader.length("vector_operations.function")),
        registers=int(reader.read("code.registers")),
        kernels=[replace(kernel, table=kernel.table.copy()) for kernel in image.kernels],
    )
    for name, view in (
        *_leaves("code", stored.code),
        *_leaves("vector_operations", stored.vector_operations),
    ):
        reader.read_into(name, view)
    for number, kernel in enumerate(stored.kernels):
        for name in _ENTRY_TABLES:
            reader.read_into(f"kernels.{number}.{name}", kernel.table[name])
        addresses = reader.read(f"kernels.{number}.exports", (len(kernel.exports),)).tolist()
        entries = zip(sorted(kernel.exports.items()), addresses, strict=True)
        kernel.exports = {name: replace(entry, address=address) for (name, entry), address in entries}
    return stored


def _check_code(image: Image) -> None:
    code, size = image.code, len(image.code)
    require(0 < image.registers <= _MAX_REGISTERS, "code.registers")
    require(code["op"] <= max(Op), "code.op")
    for name in ("result", "a", "b"):
        require((code[name] >= 0) & (code[name] < image.registers), f"code.{name}")
    jumps = code["target"][np.isin(code["op"], (Op.BRANCH, Op.JUMP, Op.CALL))]
    rows = code["target"][code["op"] == Op.VECTOR]
    require((jumps >= 0) & (jumps < size), "code.target")
    require((rows >= 0) & (rows < len(image.vector_operations)), "code.target")
    for name, values in _code(image):
        if name.startswith("kernels."):
            require((values >= NONE) & (values < size), name)


def _read_sources(reader: Reader, image: Image, size: int) -> list[Source]:
    """The lines of wsesim's own libraries may have moved, so they are left out."""
    paths = {Path(file).name: file for file in _users_files(image)}
    files, numbers = _read_text(reader, "code.files", list), reader.read("code.file", (size,))
    require((numbers >= 0) & (numbers < len(files)), "code.file")
    places = zip((str(files[number]) for number in numbers), reader.read("code.line", (size,)), strict=True)
    return [Source(paths[file], int(line)) if file in paths else Source(file, 0) for file, line in places]


def _users_files(image: Image) -> list[str]:
    files = {source.file for source in image.sources if source.file}
    return sorted((file for file in files if not Path(file).is_relative_to(_PACKAGE)), key=os.path.basename)


def _source(image: Image) -> bytes:
    return fingerprint([linecache.getlines(file) for file in _users_files(image)])


@cache
def _compiler() -> bytes:
    folders = ("dsl", "compiler", "lowered", "lib", "programs")
    return fingerprint(
        [path.read_bytes() for name in folders for path in sorted(_PACKAGE.glob(f"{name}/*.py"))]
    )


def _as_text(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _read_text(reader: Reader, name: str, kind: type[T]) -> T:
    try:
        value = json.loads(reader.read(name, (reader.length(name),), np.uint8).tobytes())
    except (ValueError, RecursionError):
        raise Damage(f"{name} is not JSON") from None
    if not isinstance(value, kind):
        raise Damage(f"it has impossible values in {name}")
    return value


def _read_digest(reader: Reader, name: str) -> bytes:
    return reader.read(name, (FINGERPRINT_BYTES,), np.uint8).tobytes()
