"""How routes change: by control wavelets, and by the core's instructions."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits, lowest_bit
from wsesim.engine.model.buffers import MISSING
from wsesim.engine.model.faults import fault
from wsesim.engine.model.hazards import is_flowing, note_hazard
from wsesim.engine.model.parts import is_color
from wsesim.engine.model.queues import tie
from wsesim.engine.model.settings import access_setting
from wsesim.engine.model.state import Chip, Hazard, Problem, Tile
from wsesim.image.isa import (
    COMMAND_BITS,
    COMMAND_SHIFT,
    COMMANDS,
    CONTROL_TASK_SHIFT,
    CONTROL_TASKS,
    FORM_SHIFT,
    NOWHERE,
    PORTS,
    QUEUES,
    RAMP,
    SWITCH_POSITIONS,
    TEARDOWN_TASK,
    Command,
    Form,
    Instruction,
    Op,
    Pop,
)
from wsesim.image.routing import Switch


@inline
def _command(payload: int) -> int:
    return (payload >> COMMAND_SHIFT) & 3


@inline
def is_idle_control(switch: Switch, payload: int) -> bool:
    """Whether a control wavelet passes a router as it is, and leaves that as it is."""
    return _command(payload) == Command.NOP and (switch.pop == Pop.NEVER or switch.pop == Pop.ON_ADVANCE)


@inline
def _without_first_command(payload: int) -> int:
    """The commands go on from bit 29 to bit 0. A no-op moves in, with the last one's third bit."""
    commands = payload >> COMMAND_SHIFT & 0xFF | (payload & 0xFFFF) << 8
    last_bit = commands & (1 << (COMMANDS * COMMAND_BITS - 1))
    commands = commands >> COMMAND_BITS | last_bit
    task = payload & ((CONTROL_TASKS - 1) << CONTROL_TASK_SHIFT)
    return (commands & 0xFF) << COMMAND_SHIFT | task | commands >> 8


@compiled
def after_pop(chip: Chip, switch: Switch, payload: int) -> int:
    """The control wavelet as it leaves this router."""
    command = _command(payload)
    can_move = switch.position < switch.last or switch.ring
    advances = command == Command.ADVANCE and switch.last > 0 and can_move
    if (
        switch.pop == Pop.ALWAYS
        or (switch.pop == Pop.ON_ADVANCE and advances)
        or (switch.pop == Pop.ON_ADVANCE_OR_NOP and (advances or command == Command.NOP))
    ):
        form = 0 if chip.is_raw else payload >> FORM_SHIFT
        if chip.is_raw or form >= Form.COMMANDS:
            return _without_first_command(payload) | form << FORM_SHIFT
        data = payload & ((1 << COMMAND_SHIFT) - 1)
        later_commands = (payload & (1 << FORM_SHIFT) - 1) >> (COMMAND_SHIFT + COMMAND_BITS)
        return data | later_commands << COMMAND_SHIFT | Form.POPPED_DATA << FORM_SHIFT
    return payload


@compiled
def apply_command(tile: Tile, color: int, payload: int) -> None:
    """Carry out a control wavelet's first command, after it has left by the old route."""
    switch, command = tile.routes[color].switch, _command(payload)
    if command == Command.ADVANCE and switch.position < switch.last:
        _set_position(tile, color, switch.position + 1)
    elif command == Command.RESET or (command == Command.ADVANCE and switch.ring):
        _set_position(tile, color, 0)
    elif command == Command.TEARDOWN:
        tile.halted |= 1 << color
        if tile.teardown_colors >> color & 1:
            tile.torn_down |= 1 << color
            tile.activated |= 1 << TEARDOWN_TASK  # `torn_down` keeps count, so a merge loses nothing


@compiled
def _set_position(tile: Tile, color: int, position: int) -> None:
    """A side that a later position does not name stays as it is."""
    route = tile.routes[color]
    switch = route.switch
    switch.position = position
    if switch.inputs[position]:
        route.inputs = switch.inputs[position]
        route.source = lowest_bit(route.inputs)
    if switch.outputs[position] or not position:
        route.outputs = switch.outputs[position] & ~NOWHERE


@compiled
def configure(chip: Chip, tile: Tile, instruction: Instruction, pc: int, now: int) -> None:
    """Execute an instruction that touches the router or a queue."""
    color = tile.registers[instruction.b] + instruction.constant
    may_reroute = instruction.op == Op.SET_ROUTE or instruction.op == Op.WRITE_SETTING
    if not (may_reroute and is_color(chip, tile, color)):
        _configure(chip, tile, instruction, pc, now)
        return
    route = tile.routes[color]
    inputs, outputs, was_flowing = route.inputs, route.outputs, is_flowing(chip, tile, color, now)
    _configure(chip, tile, instruction, pc, now)
    if was_flowing and (route.inputs != inputs or route.outputs != outputs):
        note_hazard(tile, Hazard.REROUTE, pc, now)


@compiled
def _configure(chip: Chip, tile: Tile, instruction: Instruction, pc: int, now: int) -> None:
    op, registers = instruction.op, tile.registers
    if op >= Op.READ_SETTING:
        access_setting(chip, tile, instruction, pc, now)
        return
    if op == Op.FLUSH:
        if tile.flushing >> instruction.target & 1:
            fault(chip, tile, Problem.SECOND_FLUSH, instruction.target % QUEUES, pc, now)
        tile.flushing |= 1 << instruction.target
        tile.flush_tasks[instruction.target] = instruction.constant
        return
    color = registers[instruction.b] + instruction.constant
    low, high = registers[instruction.a] & 0xFF, registers[instruction.a] >> 8
    if not is_color(chip, tile, color):
        fault(chip, tile, Problem.UNKNOWN_COLOR, color, pc, now)
        return
    switch, position = tile.routes[color].switch, instruction.target
    if (op == Op.SET_ROUTE or op == Op.SET_SWITCH) and not _is_legal(chip, tile, color, position, low, high):
        fault(chip, tile, Problem.BAD_ROUTE, color, pc, now)
    elif op == Op.SET_ROUTE:
        for other in range(SWITCH_POSITIONS):
            switch.inputs[other] = switch.outputs[other] = 0
        switch.inputs[position], switch.outputs[position], switch.last = low, high, position
        _set_position(tile, color, 0)
    elif op == Op.SET_SWITCH:
        switch.inputs[position], switch.outputs[position] = low, high
        switch.last = max(switch.last, position)
    elif op == Op.SET_SWITCH_MODE:
        switch.ring, switch.pop = low != 0, high
    elif op == Op.RELEASE_COLOR:
        tile.halted &= ~(1 << color)
    elif op == Op.TAKE_TEARDOWN:
        registers[instruction.result] = tile.torn_down >> color & 1
        tile.torn_down &= ~(1 << color)
    else:
        tie(chip, tile, op == Op.TIE_INPUT, instruction.target, color, pc, now)


@inline
def _is_legal(chip: Chip, tile: Tile, color: int, position: int, inputs: int, outputs: int) -> bool:
    if (inputs | outputs) >> PORTS or (position == 0 and not (inputs and outputs)):
        return False
    if position > 0 and not chip.constants.switch_colors >> color & 1:
        return False
    if position > 0 and inputs and outputs and not chip.constants.switch_both_sides:
        return False
    has_several_inputs = inputs & (inputs - 1)
    if has_several_inputs and (position > 0 or not chip.constants.several_inputs):
        return False
    legal = True
    for port in bits(outputs & ~(1 << RAMP)):
        legal &= tile.routes[color].writer[port] != MISSING
    return legal
