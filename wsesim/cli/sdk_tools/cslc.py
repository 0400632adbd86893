"""`cslc`, as `wsesim sdk` puts it on the path."""

import argparse
import os
import re
import sys
from contextlib import closing

from wsesim.cli.failures import exit_status
from wsesim.cli.parser import Parser, pair
from wsesim.cli.progress import CompileProgress
from wsesim.errors import InputError, quoted, suggest, warn
from wsesim.files import read_text
from wsesim.frontends.csl.compiler import margins, reporting
from wsesim.frontends.csl.device.build import MAX_FILE_MIB
from wsesim.frontends.csl.syntax.parser import parse
from wsesim.host.settings import check_count
from wsesim.machine import Machine, load_machine
from wsesim.machine.mesh import CONSTANTS
from wsesim.sdk.artifacts import Description, clear_artifacts
from wsesim.sdk.compile_cache import compile_cached
from wsesim.sdk.session import Session

_SIDES = ("west", "east")
_NAMED_NUMBER = re.compile(r"\s*(\w{1,200})\s*:\s*(0[xX][\da-fA-F]{1,16}|-?\d{1,20})\s*")
# These tune the vendor's compiler.
_IGNORED_VALUES = """
    max-inlined-iterations max-parallelism llvm-option link-section-start-address-bytes
    comptime-func-depth-limit output-json
"""
_IGNORED_SWITCHES = """
    verbose warnings-as-errors disable-warnings dump-dsr-alloc-graph output-llvm-ir g no-debug-info
"""


def main(words: list[str]) -> None:
    parser = _parser()
    arguments = parser.parse([_spelled_out(word, parser) for word in words])
    session = Session.current()
    machine = _machine(arguments.arch, session)
    description = _description(arguments, session)
    clear_artifacts(arguments.o)
    if session.params:
        _check_declared(arguments.file, session.params)
    options = {
        "params": description.params,
        "colors": description.colors,
        "import_paths": [os.path.relpath(path or ".") for path in arguments.import_path],
        "fabric": None if session.params else arguments.fabric_dims,  # the script's is for its own sizes
        "offsets": description.offsets,
        "memcpy": description.memcpy,
        "buffers": _buffers(arguments),
        "fp16_format": arguments.fp16_format,
    }
    with closing(CompileProgress()) as progress:
        artifacts = compile_cached(arguments.file, machine, options, progress)
    artifacts.write(arguments.o, description)


def _machine(arch: str | None, session: Session) -> Machine:
    machine = session.machine_for(arch or "wse2")
    generation = "core.data_tasks_by_color"  # the constant that tells a WSE-2 from a WSE-3
    if arch and machine[generation] != load_machine(arch)[generation]:
        warn(f"--arch={arch} gives way to the machine {machine.name}, which is of the other kind")
    return machine


def _buffers(arguments: argparse.Namespace) -> tuple[int, int]:
    return arguments.width_west_buf, arguments.width_east_buf


def _description(arguments: argparse.Namespace, session: Session) -> Description:
    if arguments.memcpy and arguments.channels is not None:
        check_count("--channels", arguments.channels, 1, CONSTANTS["host.channels"].high)
    for side, columns in zip(_SIDES, _buffers(arguments), strict=True):
        check_count(f"--width-{side}-buf", columns, 0, CONSTANTS["mesh.width"].high)
    least_offsets, _ = margins(arguments.memcpy, _buffers(arguments))
    return Description(
        params=_numbers("--params", arguments.params) | session.params,
        colors=_numbers("--colors", arguments.colors),
        offsets=arguments.fabric_offsets or least_offsets,
        memcpy=arguments.memcpy,
        channels=arguments.channels,
        west_buffers=arguments.width_west_buf,
    )


def _check_declared(file: str, swept: dict[str, int]) -> None:
    """A script's own stray parameter draws only a warning, but a sweep over one would vary nothing."""
    with reporting():
        declared = parse(read_text(file, MAX_FILE_MIB, "replace"), os.path.abspath(file)).parameters
    for name in swept.keys() - declared:
        raise InputError(f"{file} has no param {name}", suggest(name, declared))


def _parser() -> Parser:
    parser = Parser("cslc", "Compile a CSL program for wsesim. Flags that cannot matter here are ignored.")
    add, pairs = parser.add_argument, "NAME:NUMBER,..."
    add("file", metavar="FILE.csl", help="the file with the layout block")
    add("-o", default="out", metavar="FOLDER", help="where the image and out.json go (default: out)")
    add("--arch", choices=("wse2", "wse3"), help="the machine, unless `wsesim sdk` names one (default: wse2)")
    add("--fabric-dims", type=pair, metavar="W,H", help="the fabric that the rectangle must fit")
    add("--fabric-offsets", type=pair, metavar="X,Y", help="where the rectangle starts in it")
    add("--params", action="append", default=[], metavar=pairs, help="the file's parameters")
    add("--colors", action="append", default=[], metavar=pairs, help="those that are colors")
    add("--import-path", action="append", default=[], metavar="FOLDER", help="where to look for <modules>")
    add("--memcpy", action="store_true", help="let the host copy and launch")
    add("--channels", type=int, metavar="N", help="the I/O channels of the host's copies (default: 1)")
    for side in _SIDES:
        add(f"--width-{side}-buf", type=int, default=0, metavar="N", help=f"memcpy's buffers in the {side}")
    add("--fp16-format", default="f16", metavar="f16|bf16", help="the floats of 16 bits (default: f16)")
    for name in _IGNORED_VALUES.split():
        add(f"--{name}", help=argparse.SUPPRESS)
    for name in _IGNORED_SWITCHES.split():
        add(f"--{name}", action="store_true", help=argparse.SUPPRESS)
    return parser


def _spelled_out(word: str, parser: Parser) -> str:
    """Any flag may have one dash or two."""
    flag, equals, value = word.partition("=")
    spellings = (f"-{flag}", flag[1:]) if flag.startswith("-") else ()
    return next((each for each in spellings if each in parser.flags), flag) + equals + value


def _numbers(flag: str, lists: list[str]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for item in filter(str.strip, ",".join(lists).split(",")):
        if not (match := _NAMED_NUMBER.fullmatch(item)):
            fix = "write a name and a whole number, like M:4"
            raise InputError(f"{flag} cannot have {quoted(item)}", fix)
        name, digits = match.groups()
        number = int(digits, 16 if "x" in digits.lower() else 10)
        if numbers.setdefault(name, number) != number:
            raise InputError(f"{flag} gives {name} two values", "drop one")
    return numbers


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
