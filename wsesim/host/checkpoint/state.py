"""A wafer's architectural state as named arrays, which say nothing of the engine's records."""

from __future__ import annotations

import numpy as np

from wsesim.engine.model.state import SPARE_WALK
from wsesim.engine.wafer import Wafer
from wsesim.host.checkpoint.buffers import buffer_arrays, restore_buffers
from wsesim.host.checkpoint.ranges import check_cores, check_routes
from wsesim.host.checkpoint.threads import complete_threads
from wsesim.image.archive import Arrays, Reader
from wsesim.image.isa import Option

# These names are part of the format.
TILE_FIELDS = """
    pc ready running activated blocked last_task last_pc launch launch_pc holds_host halted torn_down
    accounted finish shared_from shared_until wide_groups wide_until links.free links.words links.burst
    counters.cycles counters.sent counters.received counters.instructions counters.tasks
    counters.merged_activations counters.bank_clash_cycles counters.flops counters.sram_bytes
    merged clash_pc clash_lead
    nan.cycle nan.pc nan.state overwrite.cycle overwrite.pc overwrite.state overwritten_pc
    flushing flush_tasks streaming
    threads.pc threads.ready threads.remaining threads.factor threads.destination.at
    threads.destination.stride threads.a.at threads.a.stride threads.b.at threads.b.stride
    threads.uncounted threads.overflows hazards released
""".split()  # noqa: SIM905
ROUTE_FIELDS = """
    ready inputs outputs source
    switch.inputs switch.outputs switch.position switch.last switch.ring switch.pop
""".split()  # noqa: SIM905
# Only a raw image's code changes these.
RAW_TILE_FIELDS = (
    "doubt.cycle",
    "doubt.pc",
    "doubt.state",
    "reprioritised",
    "main_priority",
    "threads.color",
)
ADVANCING_ROUTE_FIELDS = ("advances",)  # and only a send that advances its switch changes these
WALK_FIELDS = ("position", "start", "inner", "task", "lengths", "strides", "low", "high", "fifo")


def state_arrays(wafer: Wafer) -> Arrays:
    """Without SRAM. Every tile must have done all that comes before some cycle, and nothing after."""
    yield from _views(wafer)
    yield from buffer_arrays(wafer)


def restore_state(wafer: Wafer, reader: Reader) -> None:
    """Bring a new wafer to the start of the cycle that was saved."""
    for name, view in _views(wafer):
        reader.read_into(name, view)
    check_cores(wafer)
    for color in wafer.image.switches:
        check_routes(wafer, color)
    restore_buffers(wafer, reader)
    complete_threads(wafer)


def _views(wafer: Wafer) -> Arrays:
    """What is saved as it is."""
    is_raw = wafer.image.is_raw
    for name in (*TILE_FIELDS, *RAW_TILE_FIELDS * is_raw):
        whole, _, part = name.partition(".")
        yield name, _field(wafer.threads, part) if whole == "threads" else _field(wafer.tiles, name)
    yield "registers", wafer.registers
    for name in WALK_FIELDS if wafer.walks.size else ():
        yield f"walks.{name}", wafer.walks[name][..., :SPARE_WALK]
    may_advance = is_raw or bool((wafer.image.vector_operations["options"] & Option.ADVANCE_SWITCH).any())
    for color in sorted(wafer.image.switches):
        for name in (*ROUTE_FIELDS, *ADVANCING_ROUTE_FIELDS * may_advance):
            yield f"routes.{color}.{name}", _field(wafer.routes[..., color], name)
    for color in sorted(wafer.image.filters):
        may_change = is_raw or wafer.image.filters[color]["is_sparse"].any()
        for name in ("count", "high", "period", "next_period") if may_change else ("count",):
            yield f"routes.{color}.filter.{name}", wafer.filters[name][..., color]


def _field(records: np.ndarray, name: str) -> np.ndarray:
    for part in name.split("."):
        records = records[part]
    return records
