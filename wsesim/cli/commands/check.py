"""wsesim check"""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from wsesim.cli.options import add_machine_options, chosen_machine
from wsesim.cli.output import one_line, pairs, show
from wsesim.cli.output_files import check_outputs
from wsesim.cli.parser import Parser
from wsesim.cli.program_options import parse_program
from wsesim.errors import InputError, counted
from wsesim.host.runtime import Runtime
from wsesim.image.files import IMAGE, save_image
from wsesim.image.listing import format_image
from wsesim.machine import Machine
from wsesim.runs.blame import blaming_the_program
from wsesim.runs.program import Program

LARGEST_SYMBOLS, LARGEST_TENSORS = 8, 12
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
            show([*_tile_lines(program, machine), ending])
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
    shown, others = names[:LARGEST_SYMBOLS], names[LARGEST_SYMBOLS:]
    lines = pairs({name: f"{symbols[name]['bytes']:6,} bytes" for name in shown})
    return [*lines, f"and {len(others):,} more"] if others else lines


def _listed(items: Iterable[object], limit: int | None = None) -> list[str]:
    names = [str(item) for item in items]
    count = len(names) if limit is None else f"{len(names)} of {limit}"
    text = f"{count}: {', '.join(names)}" if names else ""
    return textwrap.wrap(text, _VALUE_WIDTH, break_long_words=False)


def _tile_lines(program: Program, machine: Machine) -> Iterator[str]:
    from wsesim.ipu.compiler import compile_graph  # slow to import, and a mesh has no need of it
    from wsesim.runs.ipu import graph_of, ipus_in_use

    executable = compile_graph(graph_of(program, machine))
    memory, limit = executable.memory, machine["sram.bytes"]
    tile, most = int(memory.total.argmax()), int(memory.total.max())
    ipus = ipus_in_use(len(set(executable.tiles // machine["chip.tiles"])), machine["system.ipus"])
    yield f"{counted(len(executable.tiles), 'tile')} in use, on {ipus}. Code sizes are estimates."
    yield f"The fullest is tile {tile:,}, with {most:,} of {limit:,} bytes ({most / limit:.0%}):"
    yield from pairs({name: f"{sizes[tile]:7,}" for name, sizes in memory.bytes.items()}, "  ")
    yield "Its largest tensors:"
    largest = list(memory.largest(tile).items())[:LARGEST_TENSORS]
    yield from pairs({one_line(name): f"{size:7,}" for name, size in largest}, "  ")
    yield ""
