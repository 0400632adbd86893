"""Migrating the checkpoints of release efba341. Their state and journal are as in version 2.

They hold the code, but only a hash of the symbols and routes, so those come from compiling the program again.
"""

import linecache
import tomllib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wsesim.errors import CheckpointError, Source, warn
from wsesim.host.checkpoint.fingerprints import FINGERPRINT_BYTES, fingerprint
from wsesim.host.checkpoint.identity import PACKAGE, behaviour, edited, is_bundled, routes_of, source_files
from wsesim.host.checkpoint.machines import Choice, nearest
from wsesim.image.archive import Damage, Reader, require
from wsesim.image.arrays import completed_machine, leaves
from wsesim.image.checker import check_image
from wsesim.image.code_checker import InvalidImage
from wsesim.image.contents import Image
from wsesim.image.debug import Debug, Loop, Subroutine
from wsesim.image.isa import NONE, TEARDOWN_TASK, ZERO, Instruction, Op, VectorOperation
from wsesim.machine import Machine
from wsesim.machine.spec import Setting

_RELEASE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_NEWER_FIELDS = (".is_exact", ".low", ".high")
COUNTERS: list[str] = _RELEASE["counters"]


def read_machine(reader: Reader) -> tuple[Machine, Choice]:
    constants = reader.read_json("machine", dict[str, Any])
    settings = {key: Setting(value, "assumed", "a checkpoint") for key, value in constants.items()}
    machines = _RELEASE["machines"]
    choice = nearest(constants, {name: machines["wse3"] | own for name, own in machines.items()})
    return completed_machine(Machine(choice.base, "", "mesh", settings)), choice


def read_image(reader: Reader, fresh: Image, name: str) -> Image:
    """`fresh` is the program as it compiles today, and is returned if the stored code is the same."""

    def refusal(cause: str) -> CheckpointError:
        rule = f"{name} is a checkpoint of another program: {cause}"
        return CheckpointError(rule, "resume with the same code, options and inputs")

    if _read_hash(reader, "program") != _program_hash(fresh):
        raise refusal("its symbols, initial values or routes differ")
    image = _read_code(reader, fresh)
    if behaviour(image) == behaviour(fresh):
        return fresh
    files = [
        file for file in source_files(fresh) if not Path(file).is_relative_to(PACKAGE) or is_bundled(file)
    ]
    if (paths := _find_sources(_read_hash(reader, "source"), files)) is None:
        raise refusal("the source code differs")
    image.debug.sources = _read_sources(reader, paths, len(image.code))
    for kernel in image.kernels:
        kernel.state_machines = [replace(states, entries={}) for states in kernel.state_machines]
    try:
        check_image(image)
    except InvalidImage as error:
        raise Damage(error.cause) from None
    if _differ_in_constants_alone(image, fresh):
        raise refusal("a constant in its PE code differs")
    image.debug.subroutines, image.debug.loops = _find_subroutines(image), _find_loops(image)
    warn(
        f"{name} is from a release that did not record a program's options, and the PEs go on with its code",
        "make sure that the options are those of that run",
    )
    return image


def _program_hash(image: Image) -> bytes:
    kernels = [
        [
            {name: (s.address, s.length, s.dtype.name, s.initial) for name, s in kernel.symbols.items()},
            [kernel.table[name] for name in ("urgent", "listening", "main_priority", "teardown_colors")],
            *(sorted(kernel.exports), kernel.data_bytes, kernel.blocked),
            *(kernel.input_colors, kernel.output_colors),
        ]
        for kernel in image.kernels
    ]
    return fingerprint(kernels, image.placement, *routes_of(image))


def _read_code(reader: Reader, fresh: Image) -> Image:
    """The operations have kept their numbers, and code addresses sit in the state, so nothing moves."""
    code = Instruction.zeros(reader.length("code.op"))
    vectors = VectorOperation.zeros(reader.length("vector_operations.function"))
    for name, view in (*leaves("code", code), *leaves("vector_operations", vectors)):
        if not name.endswith(_NEWER_FIELDS):
            reader.read_into(name, view)
    is_branch = code["op"] == Op.BRANCH
    code["taken_cycles"][~is_branch] = 0  # where it meant nothing
    # The checker lets a loop go round in no time only if its step, just before the branch, cannot wrap.
    closes_free_loop = is_branch & (code["taken_cycles"] == 0) & (code["target"] <= np.arange(len(code)))
    code["is_exact"][:-1] = closes_free_loop[1:]

    kernels = []
    for number, kernel in enumerate(fresh.kernels):
        table = kernel.table.copy()
        for name in ("entries", "control_entries"):
            reader.read_into(f"kernels.{number}.{name}", table[name])
        addresses = reader.read(f"kernels.{number}.exports", (len(kernel.exports),)).tolist()
        entries = zip(sorted(kernel.exports.items()), addresses, strict=True)
        exports = {name: replace(entry, address=address) for (name, entry), address in entries}
        kernels.append(replace(kernel, table=table, exports=exports))
    messages = [message for message in fresh.debug.messages if not message.fix]  # the libraries had no rules
    debug = Debug([], messages=messages, terms=fresh.debug.terms)
    registers = int(reader.read("code.registers"))
    return replace(
        fresh, kernels=kernels, code=code, vector_operations=vectors, registers=registers, debug=debug
    )


def _find_sources(stored: bytes, files: list[str]) -> dict[str, str] | None:
    """The paths of the program's files by their names, or None if the stored hash is not of these."""
    own = [file for file in files if not is_bundled(file)]
    # A wheel has the bundled programs inside the package, and the release left those out of the hash.
    for hashed in (files, own):
        if stored == fingerprint([linecache.getlines(file) for file in hashed]):
            return {Path(file).name: file if file in hashed else edited(file) for file in files}
    released = [_RELEASE["programs"].get(Path(file).name) for file in files]
    if not own and stored.hex()[:16] in released:
        return {Path(file).name: edited(file) for file in files}
    return None


def _read_sources(reader: Reader, paths: dict[str, str], size: int) -> list[Source]:
    names, numbers = reader.read_json("code.files", list[str]), reader.read("code.file", (size,))
    require((numbers >= 0) & (numbers < len(names)), "code.file")
    files = [name and paths.get(name, edited(f"{PACKAGE.name}/lib/{name}")) for name in names]
    lines = reader.read("code.line", (size,)).tolist()
    return [Source(files[number], line) for number, line in zip(numbers, lines, strict=True)]


def _differ_in_constants_alone(old: Image, new: Image) -> bool:
    """That is the mark of another option, and not of another compiler."""
    # A vector statement for which the chip has no instruction compiles to more than in that release.
    before, after = map(_ops_by_line, (old, new))
    changed = {line for line, ops in before.items() if Op.VECTOR in ops and ops != after[line]}
    a, b = (
        each.code[[not (source.is_in_library or source.line in changed) for source in each.debug.sources]]
        for each in (old, new)
    )
    if not np.array_equal(a["op"], b["op"]):
        return False
    targets = [np.flatnonzero(each.code["op"] == Op.RESUME) for each in (old, new)]
    is_continuation = np.isin(a["constant"], targets[0]) & np.isin(b["constant"], targets[1])
    return bool(np.any((a["constant"] != b["constant"]) & ~is_continuation))


def _ops_by_line(image: Image) -> dict[int, list[int]]:
    ops = defaultdict(list)
    for source, op in zip(image.debug.sources, image.code["op"].tolist(), strict=True):
        if not source.is_in_library:
            ops[source.line].append(op)
    return ops


def _find_subroutines(image: Image) -> list[Subroutine]:
    code, links = image.code, dict[int, int | None]()
    generated = set(np.flatnonzero(code["op"] == Op.RESUME).tolist())
    for kernel in image.kernels:
        starts = [*kernel.table["entries"].tolist(), *kernel.table["control_entries"].tolist()]
        links |= dict.fromkeys(starts + [entry.address for entry in kernel.exports.values()])
        generated.add(int(kernel.table["entries"][TEARDOWN_TASK]))
    calls = code[(code["op"] == Op.CALL) & (code["b"] == ZERO)]
    links |= zip(calls["target"].tolist(), calls["result"].tolist(), strict=True)
    links |= {int(start): int(code["result"][start]) for start in np.flatnonzero(code["op"] == Op.RESUME)}
    return [
        Subroutine(f"code_{start}", start, links[start], start in generated)
        for start in sorted(links.keys() - {NONE})
    ]


def _find_loops(image: Image) -> list[Loop]:
    code = image.code
    jumps = (code["op"] == Op.BRANCH) | (code["op"] == Op.JUMP) & (code["b"] == ZERO)
    ends = np.flatnonzero(jumps & (code["target"] <= np.arange(len(code)))).tolist()
    sources = image.debug.sources
    return [Loop(int(code["target"][end]), end, not sources[end].text.startswith("while ")) for end in ends]


def _read_hash(reader: Reader, name: str) -> bytes:
    return reader.read(name, (FINGERPRINT_BYTES,), np.uint8).tobytes()
