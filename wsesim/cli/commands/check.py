"""wsesim check"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from wsesim.cli.ipu import memory_lines
from wsesim.cli.options import add_machine_options, chosen_machine
from wsesim.cli.output import pairs, show
from wsesim.cli.output_files import check_outputs
from wsesim.cli.parser import Parser
from wsesim.cli.program_options import parse_program
from wsesim.errors import InputError, counted
from wsesim.host.runtime import Runtime
from wsesim.image.files import IMAGE, save_image
from wsesim.image.listing import format_image
from wsesim.machine import Machine
from wsesim.runs.blame import blaming_the_program

LARGEST = 8  # symbols
_VALUE_WIDTH = 60  # what the names leave of 80 columns


def main(parser: Parser, words: list[str]) -> None:
    add_machine_options(parser)
    parser.add_argument("--listing", action="store_true", help="print the compiled image as text")
    parser.add_argument("--image", metavar="PATH", help="write the compiled image")
    program, arguments = parse_program(parser, words)
    machine = chosen_machine(program, arguments)
    check_outputs(arguments, {"image": IMAGE}, {})
    ending = f"{type(program).__name__} compiles for {machine.name}. Nothing was simulated."
    if machine.family == "ipu":
        if arguments.listing or arguments.image:
            raise InputError("an IPU's graph does not become an image", "leave out --listing and --image")
        with blaming_the_program():
            show([*memory_lines(program, machine), ending])
        return
    with blaming_the_program():
        runtime = Runtime(program.layout_for(machine), machine)
    if arguments.image:
        save_image(runtime.image, arguments.image)
    if arguments.listing:
        print(format_image(runtime.image), end="")
    else:
        show([*_kernel_lines(runtime), ending])


def _kernel_lines(runtime: Runtime) -> Iterator[str]:
    for kernel in runtime.footprint():
        yield f"{kernel['kernel']}, on {counted(kernel['pes'], 'PE')}"
        yield from (*_describe(kernel, runtime.machine), "")


def _describe(kernel: dict[str, Any], machine: Machine) -> Iterator[str]:
    data, code, limit = kernel["data_bytes"], kernel["code_bytes"], machine["sram.bytes"]
    sections = {
        "SRAM": [
            f"{data + code:,} of {limit:,} bytes ({(data + code) / limit:.0%}), the runtime's included",
            f"{data:,} of data",
            f"{code:,} of code (an estimate)",
        ],
        "largest symbols": _largest(kernel["symbols"]),
        "colors": _listed(kernel["colors"], machine["router.colors"]),
        "input queues": _listed(kernel["input_queues"], len(machine["queues.input_words"])),
        "output queues": _listed(kernel["output_queues"], len(machine["queues.output_words"])),
        "microthreads": _listed(kernel["microthreads"], machine["core.microthreads"]),
        "local tasks": [f"{id}: {name}" for id, name in kernel["local_tasks"].items()],
        "data tasks": [f"queue {queue}: {name}" for queue, name in kernel["data_tasks"].items()],
        "control tasks": [f"{id}: {name}" for id, name in kernel["control_tasks"].items()],
        "states": _listed(kernel["states"]),
        "routines": [f"{name}: {counted(cycles, 'cycle')}" for name, cycles in kernel["routines"].items()],
    }
    for name, lines in sections.items():
        for number, line in enumerate(lines or ["none"]):
            yield f"  {'' if number else name:17}{line}"


def _largest(symbols: dict[str, dict[str, int]]) -> list[str]:
    names = sorted(symbols, key=lambda name: -symbols[name]["bytes"])
    lines = pairs({name: f"{symbols[name]['bytes']:6,} bytes" for name in names[:LARGEST]})
    return [*lines, f"and {len(names) - LARGEST:,} more"] if len(names) > LARGEST else lines


def _listed(items: Iterable[object], limit: int | None = None) -> list[str]:
    names = [str(item) for item in items]
    count = len(names) if limit is None else f"{len(names)} of {limit}"
    text = f"{count}: {', '.join(names)}" if names else ""
    return textwrap.wrap(text, _VALUE_WIDTH, break_long_words=False)
