"""The one checker of images. Every image goes through it before it runs, however it arrived."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from itertools import chain

import numpy as np

from wsesim.errors import Source, quoted
from wsesim.image import isa
from wsesim.image.code_checker import InvalidImage, check_code, is_own, within
from wsesim.image.contents import Image, KernelImage, Symbol
from wsesim.image.debug import MAX_FORMAT_WIDTH, Message
from wsesim.image.isa import DIMENSIONS, NONE, QUEUE_TASKS, Instruction, Pop, TaskTable, Type, VectorOperation
from wsesim.image.routing import Filter, Switch, beyond

MAX_REGISTERS = 1 << 15
_DTYPES = [type.dtype for type in Type]


def check_image(image: Image) -> None:
    """Make sure that an engine can run it safely on its machine, and that the run can be explained."""
    _check_tables(image)
    for color in image.switches:
        _check_routes(image, color)
    _check_colors(image)
    _check_debug(image)
    for kernel in image.kernels:
        _check_data(image, kernel)
    check_code(image)
    for number, kernel in enumerate(image.kernels):
        _check_queues(image, number, kernel)
        _check_tasks(image, number, kernel)


def _need(holds: object, cause: str, source: Source | None = None) -> None:
    if not np.all(holds):  # type: ignore[call-overload]
        raise InvalidImage(cause, source)


def _need_at(holds: np.ndarray, cause: str) -> None:
    """`holds` is indexed [y, x, ...]."""
    if not holds.all():
        y, x = np.argwhere(~holds)[0][:2]
        raise InvalidImage(f"at PE ({x}, {y}), {cause}")


def _need_array(values: np.ndarray, shape: tuple[int, ...], dtype: np.dtype | None, name: str) -> None:
    """Without a `dtype`, any whole numbers will do."""
    has_type = values.dtype.kind in "biu" if dtype is None else values.dtype == dtype
    _need(values.shape == shape and has_type, f"{name} has the wrong shape or type")


def _check_tables(image: Image) -> None:
    machine, placement = image.machine, image.placement
    _need(machine.family == "mesh", f"{machine.name} is no mesh")
    _need(placement.ndim == 2 and placement.size and placement.dtype.kind == "i", "it has no mesh of PEs")
    fits = machine.has_room_for(image.width, image.height)
    _need(fits, f"its {image.width} x {image.height} PEs do not fit on {machine.name}")
    _need(len(image.kernels), "it has no kernel")
    _need_at(within(placement + 1, len(image.kernels) + 1), "the kernel does not exist")
    counts = np.bincount(placement.ravel() + 1, minlength=len(image.kernels) + 1)[1:]
    _need(counts, f"no PE has the kernel {image.kernels[counts.argmin()].name}")
    tables = {
        "the code": (image.code, Instruction),
        "the vector operations": (image.vector_operations, VectorOperation),
    }
    for name, (table, record) in tables.items():
        _need(
            table.ndim == 1 and table.dtype == record.dtype and table.flags.c_contiguous,
            f"{name} is no table",
        )
    _need(len(image.code), "it has no code")
    _need(
        isa.FIRST_ARGUMENT <= image.registers <= MAX_REGISTERS, f"it cannot have {image.registers} registers"
    )


def _check_routes(image: Image, color: int) -> None:
    machine, switches, name = image.machine, image.switches[color], f"the route of color {color}"
    _need(0 <= color < machine["router.colors"], f"there is no color {color} on {machine.name}")
    _need_array(switches, image.placement.shape, Switch.dtype, name)
    inputs, outputs, last = (np.ascontiguousarray(switches[field]) for field in ("inputs", "outputs", "last"))
    drops = (outputs == isa.NOWHERE) & (np.arange(isa.SWITCH_POSITIONS) > 0) if image.is_raw else False
    _need_at(
        (inputs >> isa.PORTS == 0) & ((outputs >> isa.PORTS == 0) | drops),
        f"{name} names a side that does not exist",
    )
    _need_at((switches["position"] <= last) & (last < isa.SWITCH_POSITIONS), f"{name} has no such position")
    _need_at(switches["pop"] <= max(Pop), f"{name} has an unknown pop mode")
    if not image.is_raw:
        _need_at((inputs[..., 0] == 0) == (outputs[..., 0] == 0), f"{name} has only one of rx and tx")
        _need_at((last == 0) | (inputs[..., 0] != 0), f"{name} has switch positions, and no base")
        ever_outputs, everywhere = np.bitwise_or.reduce(outputs, axis=-1), np.ones(last.shape, bool)
        for port in range(isa.LINKS):
            _need_at((ever_outputs >> port & 1 == 0) | beyond(everywhere, port), f"{name} leads off the mesh")
    lacks = f"which {machine.name} cannot do"
    if color not in machine["router.switch_colors"]:
        _need_at(last == 0, f"{name} switches, {lacks} on that color")
    if not machine["router.several_inputs"]:
        _need_at(np.bitwise_count(inputs) <= 1, f"{name} listens to several sides, {lacks}")
    if not machine["router.switch_both_sides"]:
        _need_at(
            (inputs[..., 1:] == 0) | (outputs[..., 1:] == 0), f"{name} switches both sides at once, {lacks}"
        )


def _check_colors(image: Image) -> None:
    machine, shape = image.machine, image.placement.shape
    host_colors = [color for color, _ in image.streams]
    for color in (*image.rewritten, *image.filters, *image.swaps, *host_colors):
        _need(color in image.switches, f"color {color} is used, and has no routes")
    _need_array(image.halted, shape, np.dtype(np.uint32), "the table of teardowns")
    for color, filters in image.filters.items():
        _need_array(filters, shape, Filter.dtype, f"the filter of color {color}")
        _need_at(~filters["only_control"] | image.is_raw, f"the filter of color {color} needs a raw image")
    counts = sum((filters["is_set"] for filters in image.filters.values()), np.zeros(shape, np.uint8))
    _need_at(counts <= machine["router.filters"], f"more colors have filters than {machine.name} allows")
    for color, sides in image.swaps.items():
        _need(machine["router.color_swap"], f"color {color} swaps, which {machine.name} cannot do")
        _need_array(sides, shape, np.dtype(np.uint8), f"the swap of color {color}")
        is_paired = np.array_equal(sides, image.swaps.get(color ^ 1))  # type: ignore[arg-type]
        _need(
            is_paired and color not in image.rewritten, f"color {color} swaps unlike its twin, or is rerouted"
        )
    for color in host_colors:
        is_routed = image.switches[color]["inputs"].any() or color in {*image.rewritten, *image.swaps}
        _need(not is_routed, f"color {color} is the host's, and has routes")
    ways = np.bincount([is_inbound for _, is_inbound in image.streams], minlength=1)
    are_few = ways.max() <= machine["host.stream_colors"] and len(set(image.streams)) == len(image.streams)
    _need(are_few, f"the host has a stream twice, or more of them than {machine.name} allows")


def _check_data(image: Image, kernel: KernelImage) -> None:
    machine = image.machine
    room = machine["sram.bytes"] - machine["sram.runtime_data_bytes"] - machine["sram.runtime_code_bytes"]
    _need(
        0 <= kernel.data_bytes <= room,
        f"{kernel.name} has {kernel.data_bytes:,} bytes of data, and room for {room:,}",
    )
    _need(0 <= kernel.code_bytes < 1 << 32, f"{kernel.name} has an impossible size of code")
    _need_array(kernel.table, (), TaskTable.dtype, f"the task table of {kernel.name}")
    for name, symbol in kernel.symbols.items():
        _check_symbol(image, kernel, name, symbol)


def _check_symbol(image: Image, kernel: KernelImage, name: str, symbol: Symbol) -> None:
    def need(holds: bool, complaint: str) -> None:
        _need(holds, f"{name} {complaint}", symbol.source)

    need(symbol.dtype in _DTYPES and symbol.length > 0 and name == symbol.name, "has no elements")
    is_inside = 0 <= symbol.address <= kernel.data_bytes - symbol.bytes
    is_aligned = symbol.address % symbol.dtype.itemsize == 0
    need(is_inside and is_aligned, "is not aligned, or lies outside the data")
    shape = symbol.shape or (symbol.length,)
    is_shaped = min(shape) > 0 and math.prod(shape) == symbol.length and len(shape) <= DIMENSIONS
    has_pointer = symbol.pointer is None or symbol.pointer in range(0, kernel.data_bytes - 1, 2)
    has_format = not symbol.is_bf16 or symbol.dtype == np.uint16
    need(is_shaped and has_pointer and has_format, "has a wrong shape, pointer or format")
    _need(_has_fitting_values(symbol, image), f"the initial values of {name} do not fit it", symbol.source)


def _has_fitting_values(symbol: Symbol, image: Image) -> bool:
    if (values := symbol.initial) is None:
        return True
    sides = zip(values.shape[::-1], (symbol.length, image.width, image.height), strict=False)
    return (
        values.dtype == symbol.dtype and values.ndim <= 3 and all(side in (1, full) for side, full in sides)
    )


def _check_queues(image: Image, number: int, kernel: KernelImage) -> None:
    here = image.placement == number
    for side, queues in (("input", kernel.input_colors), ("output", kernel.output_colors)):
        tied = np.zeros(np.count_nonzero(here), np.int64)
        for queue, colors in queues.items():
            name = f"{side} queue {queue} of {kernel.name}"
            _need(
                0 <= queue < len(image.machine[f"queues.{side}_words"]), f"{image.machine.name} has no {name}"
            )
            _need_array(colors, here.shape, None, name)
            _need(np.isin(colors[here], list(image.switches)), f"{name} has a color without routes")
            bits = np.left_shift(1, colors[here], dtype=np.int64, casting="unsafe")
            _need(tied & bits == 0, f"{name} has the color of another queue")
            tied |= bits


def _check_tasks(image: Image, number: int, kernel: KernelImage) -> None:
    table, name = kernel.table, kernel.name

    def need_own(addresses: Iterable[int], what: str) -> None:
        pcs = np.array([min(max(pc, 0), len(image.code)) for pc in addresses], np.int64)
        _need(is_own(image.code, pcs, number), f"{what} of {name} starts outside its code")

    for field, names in (("entries", kernel.task_names), ("control_entries", kernel.control_task_names)):
        bound = np.flatnonzero(table[field] != NONE)
        need_own(table[field][bound], "a task")
        _need(set(bound.tolist()) == names.keys(), f"the tasks of {name} and their names do not match")
    queues = sum(1 << queue for queue in kernel.input_colors)
    data_tasks = sum(1 << slot for slot in kernel.task_names) >> QUEUE_TASKS
    _need(
        (int(table["listening"]) | data_tasks) & ~queues == 0, f"{name} has a task on a queue that it lacks"
    )
    _need(
        not table["teardown_colors"] or isa.TEARDOWN_TASK in kernel.task_names, f"{name} has no teardown task"
    )
    _need(0 <= kernel.blocked < 1 << isa.TASK_SLOTS, f"{name} blocks a task that does not exist")
    local_tasks = sum(1 << slot for slot in kernel.task_names if slot < QUEUE_TASKS)
    _need(kernel.activated & ~local_tasks == 0, f"{name} starts a local task that it lacks")
    for pointer in kernel.pointers.values():
        symbol = kernel.symbols.get(pointer)
        _need(symbol is not None and symbol.dtype == np.uint16, f"{name} has no u16 called {pointer}")
    need_own((entry.address for entry in kernel.exports.values()), "an exported function")
    for export, entry in kernel.exports.items():
        has_room = isa.FIRST_ARGUMENT + len(entry.parameters) <= image.registers
        has_types = all(dtype in _DTYPES for dtype in entry.parameters.values())
        _need(has_room and has_types, f"the parameters of {export} do not fit in registers", entry.source)
    for states in kernel.state_machines:
        variable = kernel.symbols.get(states.variable)
        _need(
            variable is not None and variable.dtype == np.int16, f"{name} has no i16 called {states.variable}"
        )
        _need(
            all(0 <= state < 1 << 15 for state in states.names), f"a state of {name} has an impossible number"
        )
        known = set(states.names.values())
        _need(known >= {*states.entries, *chain(*states.transitions)}, f"{name} names a state that it lacks")
        need_own(states.entries.values(), "a state")
    first = next((kernel.symbols[states.variable].address for states in kernel.state_machines), NONE)
    _need(table["state_address"] == first, f"{name} is wrong about where its state is kept")


def _check_debug(image: Image) -> None:
    debug, size = image.debug, len(image.code)
    _need(len(debug.sources) == size, "its instructions and their lines differ in number")
    starts = [0, *(subroutine.start for subroutine in debug.subroutines), size]
    _need(starts == sorted(starts), "its subroutines are out of order, or outside the code")
    _need(all(0 < loop.first <= loop.last < size for loop in debug.loops), "a loop lies outside the code")
    _need(
        all(0 <= (each.caller or 0) < max(each.start, 1) for each in debug.subroutines),
        "an inlined copy lies before its call",
    )
    registers = [subroutine.link or 0 for subroutine in debug.subroutines]
    for agreement in debug.agreements:
        _need_array(agreement.groups, image.placement.shape, None, "the groups of a library")
        has_calls = agreement.calls.keys() == agreement.registers.keys() and all(agreement.calls.values())
        _need(
            has_calls and agreement.calls.keys() <= set(range(len(image.kernels))), "a library has no callers"
        )
        registers += chain(*agreement.registers.values())
    _need(
        all(0 <= each < image.registers for each in registers),
        "its debug information names a register that it lacks",
    )
    for message in debug.messages:
        _need(_can_be_spelled(message), f"the message {quoted(message.pieces)} has an impossible format")


def _can_be_spelled(message: Message) -> bool:
    specs = [piece[1] for piece in (*message.pieces, *message.fix) if not isinstance(piece, str)]
    if any(float(digits) > MAX_FORMAT_WIDTH for digits in re.findall(r"\d+", " ".join(specs))):
        return False
    try:
        message.rule_and_fix([-1] * len(specs))
    except (OverflowError, ValueError):
        return False
    return True
