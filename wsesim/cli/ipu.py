"""What the commands print for an IPU."""

from collections.abc import Iterator
from typing import Any

from wsesim.cli.output import one_line, pairs, table
from wsesim.errors import counted
from wsesim.machine import Machine
from wsesim.observe.ipu_profile import Profile
from wsesim.runs.program import Program
from wsesim.runs.result import Result

ROWS = 12


def is_ipu(result: Result) -> bool:
    return "exchanged_bytes" in result.counters


def ipus_in_use(used: int, of: int) -> str:
    return f"{used} of {counted(of, 'IPU')}" if used < of else counted(of, "IPU")


def step_tables(profile: Profile) -> Iterator[Any]:
    shares = ", ".join(f"{name} {share:.1%}" for name, share in profile.shares.items())
    yield f"Shares of the simulated cycles of all tiles: {shares}. Tile balance: {profile.tile_balance:.0%}."
    yield profile.explain_sync()
    rows = (
        [
            *(one_line(step.name, 36), f"{step.cycles:,}", f"{step.cycles / max(profile.cycles, 1):.1%}"),
            *(f"{cycles:,}" for cycles in (step.compute, step.barriers, step.exchange)),
            "" if step.balance is None else f"{step.balance:.0%}",
        ]
        for step in profile.supersteps[:ROWS]
    )
    headers = ["top steps", "cycles", "share", "compute", "barriers", "exchange", "balance"]
    yield table(headers, rows, left=["top steps"])
    yield "A step's cycles are its slowest tile's, with the exchanges that serve it."


def memory_lines(program: Program, machine: Machine) -> Iterator[str]:
    from wsesim.ipu.compiler import compile_graph  # slow to import, and a mesh has no need of it
    from wsesim.runs.ipu import graph_of

    executable = compile_graph(graph_of(program, machine))
    memory, limit = executable.memory, machine["sram.bytes"]
    tile, most = int(memory.total.argmax()), int(memory.total.max())
    ipus = ipus_in_use(len(set(executable.tiles // machine["chip.tiles"])), machine["system.ipus"])
    yield f"{counted(len(executable.tiles), 'tile')} in use, on {ipus}. Code sizes are estimates."
    yield f"The fullest is tile {tile:,}, with {most:,} of {limit:,} bytes ({most / limit:.0%}):"
    yield from pairs({name: f"{sizes[tile]:7,}" for name, sizes in memory.bytes.items()}, "  ")
    yield "Its largest tensors:"
    largest = list(memory.largest(tile).items())[:ROWS]
    yield from pairs({one_line(name): f"{size:7,}" for name, size in largest}, "  ")
    yield ""
