"""The registers through which a core reads and changes its router, its filters and its scheduler."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import lowest_bit
from wsesim.engine.model.buffers import MISSING, readable, writable
from wsesim.engine.model.faults import fault
from wsesim.engine.model.parts import filter_of, is_color
from wsesim.engine.model.state import NEVER, Chip, Problem, Tile
from wsesim.image.isa import PORTS, QUEUES, RAMP, SWITCH_POSITIONS, TASK_SLOTS, Instruction, Op, Setting
from wsesim.image.routing import Filter, Switch

_SIDES = (1 << PORTS) - 1


@compiled
def access_setting(chip: Chip, tile: Tile, instruction: Instruction, pc: int, now: int) -> None:
    setting, index = instruction.target, tile.registers[instruction.b] + instruction.constant
    value, writes = tile.registers[instruction.a], instruction.op == Op.WRITE_SETTING
    if setting >= Setting.URGENT:
        if writes:
            _prioritise(chip, tile, setting, index, value)
        else:
            tile.registers[instruction.result] = _status(chip, tile, setting)
    elif not is_color(chip, tile, index):
        fault(chip, tile, Problem.UNKNOWN_COLOR, index, pc, now)
    elif setting < Setting.FILTER_HIGH:
        if writes:
            _write_switch(tile.routes[index].switch, setting, value)
            _follow_switch(tile, index)
        else:
            tile.registers[instruction.result] = _read_switch(tile.routes[index].switch, setting)
    elif not tile.routes[index].is_filtered:
        fault(chip, tile, Problem.NO_FILTER, index, pc, now)
    elif writes:
        _write_filter(filter_of(chip, tile, index), setting, value & 0x1FFFF)
    else:
        filter = filter_of(chip, tile, index)
        limit = filter.high if setting == Setting.FILTER_HIGH else filter.period
        tile.registers[instruction.result] = filter.count if setting == Setting.FILTER_COUNT else limit


@inline
def _read_switch(switch: Switch, setting: int) -> int:
    if setting < SWITCH_POSITIONS:
        return switch.inputs[setting] | (switch.outputs[setting] & _SIDES) << 8
    if setting == Setting.POSITION:
        return switch.position
    return switch.ring if setting == Setting.RING else switch.pop


@inline
def _write_switch(switch: Switch, setting: int, value: int) -> None:
    if setting < SWITCH_POSITIONS:
        switch.inputs[setting], switch.outputs[setting] = value & _SIDES, value >> 8 & _SIDES
    elif setting == Setting.POSITION:
        switch.position = value & (SWITCH_POSITIONS - 1)
    elif setting == Setting.RING:
        switch.ring = value != 0
    else:
        switch.pop = value & 3


@inline
def _follow_switch(tile: Tile, color: int) -> None:
    """Work out the route afresh. A side that a position does not name is that of the position before."""
    route = tile.routes[color]
    switch = route.switch
    route.inputs, route.outputs, switch.last = switch.inputs[0], switch.outputs[0], 0
    for position in range(1, SWITCH_POSITIONS):
        if switch.inputs[position] or switch.outputs[position]:
            switch.last = position
        if position <= switch.position:
            route.inputs = switch.inputs[position] or route.inputs
            route.outputs = (switch.outputs[position] or route.outputs) & _SIDES
    route.source = lowest_bit(route.inputs) if route.inputs else RAMP


@inline
def _write_filter(filter: Filter, setting: int, value: int) -> None:
    if setting == Setting.FILTER_HIGH:
        filter.high = value
    elif setting == Setting.FILTER_PERIOD:
        filter.period = value
    else:
        filter.count = value


@inline
def _prioritise(chip: Chip, tile: Tile, setting: int, slot: int, value: int) -> None:
    if setting == Setting.MAIN_PRIORITY:
        tile.main_priority = value & 7
    elif setting == Setting.URGENT and 0 <= slot < TASK_SLOTS:
        was_urgent = (chip.task_tables[tile.kernel].urgent ^ tile.reprioritised) >> slot & 1
        tile.reprioritised ^= (was_urgent ^ (value != 0)) << slot


@inline
def _status(chip: Chip, tile: Tile, setting: int) -> int:
    if setting == Setting.HALTED:
        return tile.halted
    status = 0
    for queue in range(QUEUES):
        end = tile.outputs[queue] if setting == Setting.OUTPUT_STATUS else tile.inputs[queue]
        reader = writer = end.slot
        if end.slot != MISSING and setting == Setting.OUTPUT_STATUS:
            reader = tile.routes[end.color].reader[RAMP]
        elif end.slot != MISSING:
            writer = tile.routes[end.color].writer[RAMP]
        status |= (readable(chip.slots[reader]) == NEVER) << queue
        status |= (writable(chip.slots[writer]) == NEVER) << (QUEUES + queue)
    return status
