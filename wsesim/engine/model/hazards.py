"""Noticing what a program does that may go otherwise on the chip. None of this changes a run."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.arithmetic import INFINITY_16, NAN_32, SIGN_16, element_bytes
from wsesim.engine.model.buffers import readable
from wsesim.engine.model.state import HAZARD_SHIFT, NEVER, Chip, Hazard, Route, Thread, Tile
from wsesim.image.functions import Function
from wsesim.image.isa import MAIN_THREAD, NONE, RAMP, Type

_LAST_CYCLE = NEVER >> HAZARD_SHIFT
_INFINITY_BRAIN = NAN_32 >> 16 & ~0x7F
# A core cannot see what only passes its router, so it cannot know that a stream has ended so lately.
_PASSING_CYCLES = 64


@compiled
def note_hazard(tile: Tile, hazard: int, place: int, cycle: int) -> None:
    """Engines may meet a tile's hazards out of order, and must all keep the same one."""
    event = min(cycle + 1, _LAST_CYCLE) << HAZARD_SHIFT | place
    if not 0 < tile.hazards[hazard] < event:
        tile.hazards[hazard] = event


@inline
def waiting_inputs(chip: Chip, route: Route, now: int) -> int:
    """The sides to which a route listens, and at which a wavelet has arrived."""
    waiting = 0
    for port in bits(route.inputs):
        waiting |= (readable(chip.slots[route.reader[port]]) <= now) << port
    return waiting


@compiled
def is_flowing(chip: Chip, tile: Tile, color: int, now: int) -> bool:
    """Whether the router has wavelets of a color to pass on, or has just passed one unseen by the core."""
    route = tile.routes[color]
    if tile.halted >> color & 1:
        return False
    if route.inputs >> RAMP and readable(chip.slots[route.reader[RAMP]]) != NEVER:
        return True
    lately = chip.constants.to_core_cycles if route.outputs >> RAMP else _PASSING_CYCLES
    has_passed = route.source != RAMP and route.ready > max(now - lately + 1, 0)
    return has_passed or waiting_inputs(chip, route, now) != 0


@inline
def check_start(chip: Chip, tile: Tile, thread: Thread, index: int, cycle: int) -> None:
    is_forward = thread.function == Function.MOVE and thread.input != NONE and thread.output != NONE
    if is_forward and thread.remaining & 1 and element_bytes(thread.type) == 2:
        note_hazard(tile, Hazard.ODD_FORWARD, thread.pc, cycle)
    if index == MAIN_THREAD and chip.host_colors and thread.remaining and not chip.is_raw:
        colors = 0 if thread.input == NONE else 1 << tile.inputs[thread.input].color
        colors |= 0 if thread.output == NONE else 1 << tile.outputs[thread.output].color
        if colors & chip.host_colors:
            note_hazard(tile, Hazard.BLOCKING_STREAM, thread.pc, cycle)


@inline
def _infinity(type: int) -> int:
    return INFINITY_16 if type == Type.F16 else _INFINITY_BRAIN


@inline
def is_narrow_infinity(value: int, type: int) -> bool:
    return (type == Type.F16 or type == Type.BF16) and value & SIGN_16 - 1 == _infinity(type)


@inline
def overflows(value: int, type: int, a: int, b: int, factor: int) -> bool:
    """An infinity that is passed on, such as the start of a maximum, is none."""
    return is_narrow_infinity(value, type) and not (
        is_narrow_infinity(a, type) or is_narrow_infinity(b, type) or is_narrow_infinity(factor, type)
    )


@inline
def check_end(tile: Tile, thread: Thread, pc: int, cycle: int) -> None:
    if thread.overflows:
        thread.overflows = False
        note_hazard(tile, Hazard.OVERFLOW, pc, cycle)
