"""Explaining a failed run: which PEs, in which state, at which line, and waiting for what."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wsesim.engine.buffers import MISSING
from wsesim.engine.primitives import bits
from wsesim.engine.state import NEVER, Problem
from wsesim.engine.wafer import Wafer
from wsesim.errors import CycleLimit, Deadlock, Fault, Source, warn
from wsesim.lowered.image import KernelImage
from wsesim.lowered.isa import MAIN_THREAD, NONE, PORT_NAMES, PORTS, QUEUE_TASKS, QUEUES

MAX_GROUPS = 8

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
    Problem.NEGATIVE_LENGTH: ("a vector has the length {}", "check the slice's bounds"),
    Problem.DIVISION_BY_ZERO: ("an integer is divided by zero", "test the divisor first"),
    Problem.THREAD_BUSY: (
        "microthread {} is still busy",
        "wait for its completion, or name another with thread=",
    ),
    Problem.INPUT_QUEUE_BUSY: ("another operation still reads input queue {}", "wait for its completion"),
    Problem.OUTPUT_QUEUE_BUSY: ("another operation still writes output queue {}", "wait for its completion"),
    Problem.QUEUE_NOT_EMPTY: ("queue {} still holds wavelets", "let it drain before tying it to a color"),
    Problem.COLOR_TIED: (
        "color {} is already tied to another queue",
        "tie that queue to another color first",
    ),
    Problem.UNKNOWN_COLOR: ("color {} is not in the layout", "declare it with layout.route"),
    Problem.BAD_ROUTE: (
        "the router cannot take this route for color {}",
        "give one rx and some tx, stay on the mesh, and use switches only on colors that have them",
    ),
    Problem.NO_INPUT_QUEUE: (
        "a wavelet of color {} goes down the ramp, and no input queue is tied to it",
        "add one, or change the route",
    ),
    Problem.UNBOUND_CONTROL_TASK: (
        "a control wavelet asks for control task {}, which does not exist",
        "add a @control_task with that id",
    ),
    Problem.UNSET_CONTINUATION: (
        "a continuation is called before a task or a state is assigned to it",
        "assign it a task or a state",
    ),
}


def fault(wafer: Wafer) -> Fault:
    """The earliest fault, so that every engine names the same one."""
    troubles = wafer.tiles["trouble"]
    cycles = np.where(troubles["problem"] != Problem.NONE, troubles["cycle"], NEVER)
    y, x = np.unravel_index(cycles.argmin(), cycles.shape)
    trouble = troubles[y, x]
    rule, fix = _FAULTS[Problem(trouble["problem"])]
    # Only an instruction's fault finds the core in that very cycle.
    states = "" if trouble["pc"] == NONE else _states(wafer, int(y), int(x))
    place = f"PE ({x}, {y}), cycle {trouble['cycle']:,}{states}"
    return Fault(f"{place}: {rule.format(trouble['value'])}", fix, _source(wafer, trouble["pc"]))


def deadlock(wafer: Wafer, cycle: int) -> Deadlock:
    tiles = wafer.tiles
    stuck = tiles["holds_host"] | (tiles["running"] != 0)
    lines = [f"deadlock at cycle {cycle:,}: nothing can move, and {_count(stuck)} not finished"]
    lines += [*_groups(wafer, stuck), *_stranded(wafer)]
    if tiles["running"].any():
        fix = "check that sends and receives pair up: in color, in length, in order, and with a route between"
    else:
        fix = "check that each PE's chain of tasks ends in pe.release_host()"
    return Deadlock("\n".join(lines), fix)


def cycle_limit(wafer: Wafer, limit: int) -> CycleLimit:
    tiles = wafer.tiles
    busy = (
        tiles["holds_host"]
        | (tiles["running"] != 0)
        | (tiles["pc"] != NONE)
        | (tiles["activated"] & ~tiles["blocked"] != 0)
        | (tiles["finish"] > limit) & (wafer.image.placement != NONE)
    )
    lines = [f"still running at the limit of {limit:,} cycles", *_groups(wafer, busy)]
    return CycleLimit("\n".join(lines), "look for a loop that never ends, or raise the limit (--max-cycles)")


def check_final(wafer: Wafer, cycle: int) -> None:
    """A microthread may wait from one launch to the next, but not past the last."""
    if wafer.tiles["running"].any():
        raise deadlock(wafer, cycle)
    if stranded := list(_stranded(wafer)):
        warn(
            "\n".join(["wavelets were sent and never received", *stranded]),
            "match the lengths of sends and receives",
        )


def _count(mask: np.ndarray) -> str:
    return f"{mask.sum():,} PEs have" if mask.sum() > 1 else "1 PE has"


def _name_pes(y: np.ndarray, x: np.ndarray) -> str:
    first = f"PE ({x[0]}, {y[0]})"
    if len(x) == 1:
        return first
    return f"{first} and {len(x) - 1:,} more in x {x.min()}..{x.max()}, y {y.min()}..{y.max()}"


def _source(wafer: Wafer, pc: int) -> Source | None:
    return None if pc == NONE else wafer.image.sources[pc]


def _state_numbers(wafer: Wafer, number: int) -> list[np.ndarray]:
    """For each state machine of a kernel, the state on each of its PEs."""
    variables = [states.variable for states in wafer.image.kernels[number].state_machines]
    return [wafer.memories[number][:, v.address : v.address + v.bytes].view(v.dtype)[:, 0] for v in variables]


def _states(wafer: Wafer, y: int, x: int) -> str:
    number = wafer.image.placement[y, x]
    if number == NONE:
        return ""
    machines = zip(wafer.image.kernels[number].state_machines, _state_numbers(wafer, number), strict=True)
    names = [states.names.get(int(numbers[wafer.ranks[y, x]])) for states, numbers in machines]
    return "".join(f", state {name}" for name in names if name)


def _groups(wafer: Wafer, chosen: np.ndarray) -> Iterator[str]:
    """PEs alike in kernel, state, lines and colors make a group. A small one is the likelier cause."""
    groups = []
    for number in range(len(wafer.image.kernels)):
        y, x = np.nonzero(chosen & (wafer.image.placement == number))
        tiles, running = wafer.tiles, wafer.tiles["running"][y, x]
        traits = [tiles[name][y, x] for name in ("pc", "running", "holds_host")]
        traits += [
            tiles["activated"][y, x],
            tiles["activated"][y, x] & tiles["blocked"][y, x],
            np.where(running, NONE, tiles["last_pc"][y, x]),
        ]
        for queue in range(QUEUES):
            has_wavelet = wafer.is_filled(tiles["inputs"]["slot"][y, x, queue])
            traits.append(has_wavelet & (tiles["listening"][y, x] >> queue & 1))
        traits += [numbers[wafer.ranks[y, x]] for numbers in _state_numbers(wafer, number)]
        traits += [
            (running >> index & 1) * tiles["threads"]["pc"][y, x, index] for index in range(MAIN_THREAD + 1)
        ]
        for side in ("inputs", "outputs"):
            in_use = tiles[f"{side}_in_use"][y, x]
            traits += [(in_use >> queue & 1) * tiles[side]["color"][y, x, queue] for queue in range(QUEUES)]
        kinds = np.zeros(len(x), np.int64)
        for trait in traits:
            values, ranks = np.unique(trait, return_inverse=True)
            kinds = np.unique(kinds * len(values) + ranks, return_inverse=True)[1]
        order = np.argsort(kinds, kind="stable")
        groups += [
            (y[part], x[part])
            for part in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)
            if part.size
        ]
    groups.sort(key=lambda group: (len(group[0]), group[0][0], group[1][0]))
    shown = groups if len(groups) <= MAX_GROUPS else [*groups[: MAX_GROUPS - 2], *groups[-2:]]
    for y, x in shown:
        kernel = wafer.image.kernels[wafer.image.placement[y[0], x[0]]]
        yield f"  {_name_pes(y, x)}, {kernel.name}{_states(wafer, y[0], x[0])}:"
        for text, source in _waits(wafer, kernel, wafer.tiles[y[0], x[0]]):
            yield f"    {text}"
            if source:
                yield f"      {source}: {source.text}"
    if len(groups) > len(shown):
        yield f"  and {len(groups) - len(shown):,} other groups of PEs"


def _waits(wafer: Wafer, kernel: KernelImage, tile: np.void) -> Iterator[tuple[str, Source | None]]:
    for index in bits(tile["running"]):
        thread = tile["threads"][index]
        who = "the main thread" if index == MAIN_THREAD else f"microthread {index}"
        yield f"{who} {_thread_wait(wafer, tile, thread)}", _source(wafer, thread["pc"])
    pending = {slot: f"the task {kernel.task_names[slot]} is activated" for slot in bits(tile["activated"])}
    starved = []
    for queue in bits(tile["listening"]):
        end, name = tile["inputs"][queue], kernel.task_names.get(QUEUE_TASKS + queue)
        head = wafer.slots[end["slot"]]
        if not wafer.is_filled(end["slot"]):
            starved += [str(end["color"])] if name else []
        elif head["control"] or (name and not tile["inputs_in_use"] >> queue & 1):
            task = "a control task" if head["control"] else f"the task {name}"
            pending[QUEUE_TASKS + queue] = f"{task} has a wavelet of color {end['color']}"
    main_waits = tile["running"] >> MAIN_THREAD
    for slot, text in pending.items():
        if tile["blocked"] >> slot & 1:
            yield f"{text}, but is blocked", None
        elif main_waits:
            yield f"{text}, but cannot start while the main thread waits", None
    if tile["launch"] != NEVER:
        yield "has not started the launch", None
    elif tile["pc"] != NONE:
        if not main_waits:
            yield "is executing", _source(wafer, tile["pc"])
    elif any(not tile["blocked"] >> slot & 1 for slot in pending):
        yield "is between two tasks; the last one ended at", _source(wafer, tile["last_pc"])
    elif not tile["running"]:
        released = "has not released the host" if tile["holds_host"] else "has released the host"
        listens = f", and its data tasks get no wavelet of color {' or '.join(starved)}" if starved else ""
        yield f"{released}{listens}; its last task ended at", _source(wafer, tile["last_pc"])


def _thread_wait(wafer: Wafer, tile: np.void, thread: np.void) -> str:
    if not thread["remaining"]:
        return "is about to complete"
    left = f"{thread['remaining']:,} more element{'s' * int(thread['remaining'] != 1)}"
    if thread["input"] != NONE:
        end = tile["inputs"][thread["input"]]
        head = wafer.slots[end["slot"]]
        if not wafer.is_filled(end["slot"]) or head["control"] or thread["output"] == NONE:
            behind = ", behind a control wavelet" if wafer.is_filled(end["slot"]) and head["control"] else ""
            return f"waits to receive {left} on color {end['color']} (input queue {thread['input']}){behind}"
    color = tile["outputs"][thread["output"]]["color"]
    return f"waits to send {left} on color {color} (output queue {thread['output']})"


def _stranded(wafer: Wafer) -> Iterator[str]:
    """The places where wavelets stop: those further back only queue up behind them."""
    tiles = wafer.tiles
    for color in wafer.image.switches:
        routes = wafer.routes[..., color]
        halted = tiles["halted"] >> color & 1 == 1
        waiting = [wafer.is_filled(routes["reader"][..., port]) for port in range(PORTS)]
        unheard = [here & ~halted & (routes["inputs"] >> port & 1 == 0) for port, here in enumerate(waiting)]
        unread = np.zeros(tiles.shape, bool)
        for queue in range(QUEUES):
            end = tiles["inputs"][..., queue]
            ignored = tiles["inputs_in_use"] >> queue & 1 == 0
            unread |= (
                (end["slot"] != MISSING) & (end["color"] == color) & wafer.is_filled(end["slot"]) & ignored
            )
        causes = {"where the color is in teardown": halted & np.any(waiting, axis=0)}
        for port, mask in enumerate(unheard):
            causes[f"whose router does not listen to the {PORT_NAMES[port]}"] = mask
        causes["in an input queue that nothing reads"] = unread
        for cause, mask in causes.items():
            if mask.any():
                yield f"  wavelets of color {color} wait at {_name_pes(*np.nonzero(mask))}, {cause}"
