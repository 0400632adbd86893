"""A rule of the hardware that a PE broke."""

from __future__ import annotations

from itertools import dropwhile

import numpy as np

from wsesim.engine.model.state import NEVER, Problem
from wsesim.engine.wafer import Wafer
from wsesim.errors import Fault, counted
from wsesim.image.isa import (
    CONTROL_TASK_SHIFT,
    CONTROL_TASKS,
    MAX_VECTOR_LENGTH,
    NONE,
    RAMP,
    ZERO,
    Op,
    Place,
    element_sizes,
)
from wsesim.observe.diagnosis.bounds import broken_bound, failed_assertion
from wsesim.observe.diagnosis.strays import Stray
from wsesim.observe.diagnosis.wafer_view import WaferView, quote

_FAULTS = {
    Problem.INDEX: ("index {} is outside the array", "check the index, or enlarge the array"),
    Problem.VECTOR_BOUNDS: (
        "a vector reaches element {}, outside its array",
        "check the slice's start, length and stride",
    ),
    Problem.LENGTH_MISMATCH: (
        "a source has the length {}, unlike the destination",
        "slice the operands to one length",
    ),
    Problem.BAD_LENGTH: (
        "a vector has the length {}",
        f"check the slice's bounds; it may have 0 to {MAX_VECTOR_LENGTH:,} elements",
    ),
    Problem.DIVISION_BY_ZERO: ("an integer is divided by zero", "test the divisor first"),
    Problem.THREAD_BUSY: (
        "microthread {} is still busy",
        "wait for its completion, or name another with {terms.thread}",
    ),
    Problem.INPUT_QUEUE_BUSY: ("another operation still reads input queue {}", "wait for its completion"),
    Problem.OUTPUT_QUEUE_BUSY: ("another operation still writes output queue {}", "wait for its completion"),
    Problem.QUEUE_NOT_EMPTY: ("queue {} still holds wavelets", "let it drain before tying it to a color"),
    Problem.COLOR_TIED: (
        "color {} is already tied to another queue",
        "tie that queue to another color first",
    ),
    Problem.UNKNOWN_COLOR: ("color {} is not in the layout", "declare it with {terms.route}"),
    Problem.BAD_ROUTE: (
        "the router cannot take this route for color {}",
        "give one rx and some tx, stay on the mesh, and use switches only as the machine has them",
    ),
    Problem.NO_INPUT_QUEUE: (
        "a wavelet of color {} goes down the ramp, and no input queue is tied to it",
        "add one, or change the route",
    ),
    Problem.UNBOUND_CONTROL_TASK: (
        "a control wavelet asks for control task {}, which does not exist",
        "add a {terms.control_task} with that id",
    ),
    Problem.FIFO_BUSY: ("microthread {} still has this end of the FIFO", "wait for its completion"),
    Problem.FIFO_EMPTY: (
        "the FIFO holds only {} of the elements that this takes",
        "test {terms.fifo_length} first, take what there is with {terms.attempt}, or wait on a microthread",
    ),
    Problem.FIFO_FULL: (
        "the FIFO has room for only {} of the elements that this adds",
        "enlarge it, add what fits with {terms.attempt}, or wait on a microthread",
    ),
    Problem.UNSET_CONTINUATION: (
        "a continuation is called before a task or a state is assigned to it",
        "assign it a task or a state",
    ),
    Problem.SECOND_FLUSH: (
        "queue {} is flushed again before its last flush has ended",
        "let the first flush's task start what else waits for the queue",
    ),
    Problem.OFF_THE_MESH: (
        "a wavelet of color {} is routed off the edge of the mesh",
        "give the PEs at that edge a route of their own",
    ),
    Problem.NO_FILTER: ("color {} has no filter on this PE", "give it one with {terms.route}"),
    Problem.CONTROL_TO_HOST: (
        "a control wavelet is sent on the host's color {}, which carries only data",
        "send a data word that the host knows, or let it count the elements",
    ),
    Problem.LOST_RETURN: (
        "a call returns to the address {}, outside the kernel's code",
        "the checkpoint was altered: use another copy, or run from the start",
    ),
}


def earliest_fault(wafer: Wafer) -> Fault:
    """An engine may have taken tiles past the fault, so this reads only what cannot have changed since."""
    troubles = wafer.tiles["trouble"].reshape(-1)
    pe = int(np.where(troubles["problem"] != Problem.NONE, troubles["cycle"], NEVER).argmin())
    problem, pc, cycle, value = (int(troubles[name][pe]) for name in ("problem", "pc", "cycle", "value"))
    view = WaferView(wafer, cycle)
    (x, y), debug, code = view.place(pe), view.image.debug, view.image.code
    if problem == Problem.ASSERTION:
        rule, fix = failed_assertion(debug, code, pc, wafer.registers[y, x])
    elif problem in (Problem.OVERFLOW, Problem.OUT_OF_BOUNDS):
        rule, fix = broken_bound(code[pc], value, wafer.registers[y, x], debug.terms)
    elif view.image.is_raw and problem in (Problem.INDEX, Problem.VECTOR_BOUNDS):
        rule = "this reaches outside the data that the PE has"
        fix = "check the pointer or the base address, and the index, length and stride"
    else:
        rule, fix = (text.format(value, terms=debug.terms) for text in _FAULTS[Problem(problem)])
    details = _details(view, pe, Problem(problem), pc, value)
    if pc == NONE:  # a wavelet's fault does not stop the core, whose state may be a later one
        return Fault(rule, fix, pe=(x, y), cycle=cycle, details=details)
    stack = view.stack(pe, pc)
    callers = list(dropwhile(lambda source: source.is_in_library, stack))  # a library's fault is its caller's
    return view.diagnose(Fault, pe, callers or stack, rule, fix, details)


def missing_route(view: WaferView) -> Fault | None:
    """Wavelets in an output queue that no route, switch position or code can ever let out."""
    found = []
    for color in sorted(view.image.switches.keys() - view.image.rewritten - view.host_colors):
        sides = np.bitwise_or.reduce(view.image.switches[color]["inputs"], axis=-1).reshape(-1)
        pes = np.flatnonzero(sides >> RAMP == 0)
        slots = view.routes["reader"][pes, color, RAMP]
        arrivals = np.where(view.wafer.is_filled(slots), view.wafer.slots["arrival"][slots], NEVER)
        if (is_stuck := arrivals < NEVER).any():
            found.append((int(arrivals.min()), int(pes[arrivals.argmin()]), color, pes[is_stuck]))
    if not found:
        return None
    cycle, pe, color, pes = min(found, key=lambda case: case[:3])
    queue = view.tied_queue(pe, "output", color)
    return Fault(
        f"a wavelet of color {color} has no route: the router does not take that color from the ramp",
        f"route color {color} here with rx=RAMP, or do not send from this PE",
        view.last_use(pe, "output", queue) or next(iter(view.uses(pe, "output", queue)), None),
        pe=view.place(pe),
        cycle=cycle,
        # A PE that has gone on since may be in a later state.
        state=view.state(pe) if view.tiles["outputs_in_use"][pe] >> queue & 1 else None,
        details=[f"such wavelets wait at {view.name(pes)}"] * (len(pes) > 1),
    )


def _details(view: WaferView, pe: int, problem: Problem, pc: int, value: int) -> list[str]:
    code, kernel = view.image.code, view.tiles["kernel"][pe]
    match problem:
        case Problem.INDEX if code[pc]["b"] == ZERO:
            return _array(view, pe, code[pc]["constant"], code[pc]["target"])
        case Problem.VECTOR_BOUNDS:
            return _overrun_array(view, pe, pc, value)
        case Problem.THREAD_BUSY | Problem.FIFO_BUSY:
            lead, lines = "it was started at", view.thread_lines(pe, value)
        case Problem.INPUT_QUEUE_BUSY | Problem.OUTPUT_QUEUE_BUSY:
            last = view.last_use(pe, "input" if problem == Problem.INPUT_QUEUE_BUSY else "output", value)
            lead, lines = "that operation was started at", [last] if last else []
        case Problem.NO_INPUT_QUEUE:
            may_be_it = (code["b"] != ZERO) | (code["constant"] == value)
            reroutes = np.isin(code["op"], [Op.SET_ROUTE, Op.SET_SWITCH]) & may_be_it
            lead = "this PE's code changes the route at"
            lines = view.code_index.find(kernel, reroutes)
        case Problem.OFF_THE_MESH:
            sender = Stray(value, np.array([pe]), "").sender(view)
            if sender == NONE or (queue := view.tied_queue(sender, "output", value)) == NONE:
                return []
            lead, lines = f"{view.name(sender)} sends that color at", view.uses(sender, "output", queue)
        case Problem.CONTROL_TO_HOST:
            lead = "this PE sends that color at"
            lines = view.uses(pe, "output", view.tied_queue(pe, "output", value))
        case Problem.UNBOUND_CONTROL_TASK:
            asks = _asks_for_control_task(view, value)
            lead = "such a wavelet is sent at"
            lines = list(dict.fromkeys(view.image.debug.sources[pc] for pc in asks))
        case _:
            return []
    return [lead, *quote(lines)] if lines else []


def _array(view: WaferView, pe: int, address: int, length: int) -> list[str]:
    symbols = view.image.kernels[view.tiles["kernel"][pe]].symbols.values()
    arrays = [symbol for symbol in symbols if (symbol.address, symbol.length) == (address, length)]
    return [f"{array.name} has {counted(length, 'element')}" for array in arrays[:1]]


def _overrun_array(view: WaferView, pe: int, pc: int, element: int) -> list[str]:
    (x, y), operation = view.place(pe), view.image.vector_operations[view.image.code[pc]["target"]]
    for operand in (operation[role] for role in ("destination", "a", "b")):
        first, length, stride = (
            int(view.wafer.registers[y, x, operand[term]["register"]]) + int(operand[term]["constant"])
            for term in ("start", "length", "stride")
        )
        base, limit = _array_of(view, pe, operation, operand)
        first -= int(view.wafer.registers[y, x, operand["low"]])
        reaches = element in (first, first + (length - 1) * stride)
        if operand["place"] == Place.MEMORY and reaches and not 0 <= element < limit:
            vector = f"the vector has the start {first}, the length {length} and the stride {stride}"
            return [*_array(view, pe, base, limit), vector]
    for operand in (operation[role] for role in ("destination", "a", "b")):
        base, limit = _array_of(view, pe, operation, operand)
        if operand["place"] == Place.WALK and not 0 <= element < limit:
            return _array(view, pe, base, limit)
    return []


def _array_of(view: WaferView, pe: int, operation: np.void, operand: np.void) -> tuple[int, int]:
    """The address and the length of the array that an operand must stay inside."""
    if operand["high"] == ZERO:
        return operand["base"], operand["limit"]
    x, y = view.place(pe)
    low, high = view.wafer.registers[y, x, [operand["low"], operand["high"]]].tolist()
    return low * int(element_sizes(operation["type"])), high - low


def _asks_for_control_task(view: WaferView, task: int) -> np.ndarray:
    """The instructions that send a constant control wavelet with this id."""
    pcs = np.flatnonzero(view.image.code["op"] == Op.VECTOR)
    operations = view.image.vector_operations[view.image.code["target"][pcs]]
    payloads = operations["a"]["start"]["constant"]
    return pcs[operations["control"] & (payloads >> CONTROL_TASK_SHIFT & CONTROL_TASKS - 1 == task)]
