"""Checking that an image's code keeps to its own kernel's instructions, SRAM, tasks and queues.

The engines trust all of this. What depends on a register, they check themselves as they run.
"""

from __future__ import annotations

import networkx as nx
import numpy as np

from wsesim.errors import InputError, Source
from wsesim.image.contents import Image, KernelImage, wrapping
from wsesim.image.functions import Function
from wsesim.image.isa import (
    ACCESS_BYTES,
    DIMENSIONS,
    MAIN_THREAD,
    NONE,
    PRIORITIES,
    QUEUE_TASKS,
    QUEUES,
    SWITCH_POSITIONS,
    TASK_SLOTS,
    TIMESTAMP_MASK,
    ZERO,
    Bound,
    Completion,
    FifoWord,
    Op,
    Option,
    Order,
    Place,
    Setting,
    Type,
    element_sizes,
)

_UNARY = [function for function in Function if function.is_unary]
_ON_VECTORS = [function for function in Function if function.meaning.on_vectors]
_WRITING = (
    *(op for op in Op if op <= Op.LOAD_32),
    Op.CALL,
    Op.TIMESTAMP,
    Op.TAKE_TEARDOWN,
    Op.RESUME,
    Op.READ_SETTING,
)
_WITH_CONSTANT_B = (*ACCESS_BYTES, Op.CONVERT, Op.ACTIVATE, Op.UNBLOCK, Op.BLOCK, Op.FLUSH, Op.RESUME)


class InvalidImage(InputError):
    """An image breaks a rule that the engines rely on."""

    def __init__(self, cause: str, source: Source | None = None) -> None:
        super().__init__(f"the image is not valid: {cause}", "mend it, or compile the program again", source)
        self.cause = cause


def within(values: np.ndarray, end: int) -> np.ndarray:
    return (values >= 0) & (values < end)


def is_value(values: np.ndarray) -> np.ndarray:
    """Whether a register can hold these. Sums of them then cannot overflow."""
    return (values >= -TIMESTAMP_MASK) & (values <= TIMESTAMP_MASK)


def is_own(code: np.ndarray, pcs: np.ndarray, kernels: np.ndarray | int) -> np.ndarray:
    return (pcs > 0) & (pcs < len(code)) & (code["kernel"].take(pcs, mode="clip") == kernels)


def reroutes(code: np.ndarray) -> np.ndarray:
    """Which of these instructions may send a color another way."""
    sets_position = (code["op"] == Op.WRITE_SETTING) & (code["target"] < SWITCH_POSITIONS)
    return np.isin(code["op"], (Op.SET_ROUTE, Op.SET_SWITCH)) | sets_position


def check_code(image: Image) -> None:
    everything = _Instructions(image, np.arange(1, len(image.code)))
    if any(image.code[0].tolist()):
        raise InvalidImage("address 0 holds an instruction")
    _check_fields(everything)
    _check_flow(everything)
    ends = 1 + np.searchsorted(everything["kernel"], np.arange(len(image.kernels) + 1))
    for number, kernel in enumerate(image.kernels):
        own = _Instructions(image, np.arange(ends[number], ends[number + 1]))
        last = _Instructions(image, own.addresses[-1:])
        last.need(np.isin(last["op"], (Op.END, Op.JUMP)), "is its kernel's last, and does not end or jump")
        _check_resources(own, kernel)
        _check_vectors(own.having(Op.VECTOR), kernel)
    _check_time_passes(image)


class _Instructions:
    """Some instructions of an image. Indexing gives a field of them all."""

    def __init__(self, image: Image, addresses: np.ndarray) -> None:
        self.image, self.addresses = image, addresses

    def __getitem__(self, field: str) -> np.ndarray:
        return self.image.code[field][self.addresses]

    def having(self, *ops: Op) -> _Instructions:
        return _Instructions(self.image, self.addresses[np.isin(self["op"], ops)])

    def need(self, holds: np.ndarray, complaint: str) -> None:
        if not np.all(holds):
            address = int(self.addresses[np.argmin(holds)])
            raise InvalidImage(f"instruction {address} {complaint}", self.image.debug.sources[address])


def _check_fields(code: _Instructions) -> None:
    image = code.image
    for name, end in {"op": Op, "type": Type, "function": Function, "kernel": image.kernels}.items():
        code.need(within(code[name], len(end)), f"has an unknown {name}")  # type: ignore[arg-type]
    for name in ("result", "a", "b"):
        code.need(
            within(code[name], image.registers), f"names a register past the {image.registers} there are"
        )
    code.need(np.diff(code["kernel"].astype(int), prepend=0) >= 0, "lies among those of a later kernel")
    code.need(is_value(code["constant"]), "has a constant of over 48 bits")
    code.need((code["cycles"] >= 0) & (code["taken_cycles"] >= 0), "takes a negative number of cycles")
    lowest, mask = np.array([wrapping(type) for type in Type])[code["type"]].reshape(-1, 2).T
    code.need((code["lowest"] == lowest) & (code["mask"] == mask), "does not wrap as its type does")
    rules = (
        (_WRITING, "result", lambda result: result != ZERO, "writes register 0, which must stay zero"),
        (_WITH_CONSTANT_B, "b", lambda b: b == ZERO, "has a register where it needs a constant"),
        ((Op.CONVERT,), "constant", lambda type: within(type, len(Type)), "converts from an unknown type"),
        (
            (Op.BRANCH, Op.CHECK),
            "orders",
            lambda orders: within(orders - 1, ~Order(0) - 1),
            "has no comparison",
        ),
        ((Op.BLOCK, Op.UNBLOCK), "constant", lambda slot: within(slot, TASK_SLOTS), "names no task's slot"),
    )
    for ops, field, holds, complaint in rules:
        chosen = code.having(*ops)
        chosen.need(holds(chosen[field]), complaint)


def _check_flow(code: _Instructions) -> None:
    image, elsewhere = code.image, "goes to an address outside its kernel's code"
    branches, jumps = code.having(Op.BRANCH), code.having(Op.JUMP, Op.CALL)
    branches.need(is_own(image.code, branches["target"], branches["kernel"]), elsewhere)
    lands = is_own(image.code, jumps["target"], jumps["kernel"])
    jumps.need(
        np.where(jumps["b"] == ZERO, lands, jumps["target"] == 0) & (jumps["constant"] == 0), elsewhere
    )
    reports = code.having(Op.PRINT, Op.FAIL)
    reports.need(within(reports["target"], len(image.debug.messages)), "names a message that does not exist")
    fails = code.having(Op.FAIL)
    counts = np.array([len(message.types) for message in image.debug.messages], int)[fails["target"]]
    fails.need(fails.addresses + counts < len(image.code), "lacks the prints that name its message's values")


def _check_resources(code: _Instructions, kernel: KernelImage) -> None:
    image = code.image
    for op, size in ACCESS_BYTES.items():
        accesses = code.having(op)
        fits = _fits(accesses["constant"], accesses["target"], size, kernel)
        accesses.need(
            fits, f"is not aligned, or reaches past the kernel's {kernel.data_bytes:,} bytes of data"
        )
    activations = code.having(Op.ACTIVATE, Op.FLUSH)
    activations.need(_is_local(activations["constant"], kernel), "activates no local task of its kernel")
    settings = code.having(Op.READ_SETTING, Op.WRITE_SETTING)
    settings.need(np.full(len(settings.addresses), image.is_raw), "needs a raw image")
    rewrites = _Instructions(image, code.addresses[reroutes(image.code[code.addresses])])
    is_listed = np.isin(rewrites["constant"], list(image.rewritten))
    may_rewrite = np.where(rewrites["b"] == ZERO, is_listed, image.switches.keys() <= image.rewritten)
    rewrites.need(may_rewrite, "changes a route that the image does not list as rewritten")
    queues = [*kernel.input_colors, *(QUEUES + queue for queue in kernel.output_colors)]
    targets = {
        Op.VECTOR: ("vector operation", range(len(image.vector_operations))),
        Op.SET_ROUTE: ("switch position", range(1)),
        Op.SET_SWITCH: ("switch position", range(1, SWITCH_POSITIONS)),
        Op.TIE_INPUT: ("queue", kernel.input_colors),
        Op.TIE_OUTPUT: ("queue", kernel.output_colors),
        Op.FLUSH: ("queue", queues),
        Op.CHECK: ("bound", range(len(Bound))),
        Op.READ_SETTING: ("setting", set(range(max(Setting) + 1)) - {Setting.URGENT, Setting.MAIN_PRIORITY}),
        Op.WRITE_SETTING: ("setting", range(Setting.HALTED)),
    }
    for op, (noun, allowed) in targets.items():
        chosen = code.having(op)
        chosen.need(np.isin(chosen["target"], list(allowed)), f"names a {noun} that does not exist")


def _fits(address: np.ndarray, length: np.ndarray, size: np.ndarray | int, kernel: KernelImage) -> np.ndarray:
    end = address + length.astype(np.int64) * size
    return (address >= 0) & (address % size == 0) & (length >= 0) & (end <= kernel.data_bytes)


def _is_local(tasks: np.ndarray, kernel: KernelImage) -> np.ndarray:
    return np.isin(tasks, np.flatnonzero(kernel.table["entries"][:QUEUE_TASKS] != NONE))


def _check_vectors(code: _Instructions, kernel: KernelImage) -> None:
    rows = code.image.vector_operations[code["target"]]
    to, a, b = rows["destination"], rows["a"], rows["b"]
    has_fifo, has_queue = (
        np.any([operand["place"] == place for operand in (to, a, b)], axis=0)
        for place in (Place.FIFO, Place.QUEUE)
    )
    reads_two = (a["place"] == Place.QUEUE) & (b["place"] == Place.QUEUE)
    code.need(np.isin(rows["function"], _ON_VECTORS), "has a function that vectors do not")
    code.need(rows["type"] < len(Type), "has elements of an unknown type")
    code.need(~rows["packed"] | (element_sizes(rows["type"]) == 2), "packs elements of 32 bits")
    code.need(within(rows["thread"], MAIN_THREAD + 1), "names a thread that does not exist")
    code.need(within(rows["priority"], PRIORITIES), "has a priority that does not exist")
    code.need((rows["thread"] == MAIN_THREAD) | has_queue, "runs on a microthread, and has no queue")
    for kind in ("", "control_"):
        completion, task = rows[f"{kind}completion"], rows[f"{kind}task"]
        is_named = np.where(completion == Completion.ACTIVATE, _is_local(task, kernel), task < TASK_SLOTS)
        code.need((completion < len(Completion)) & is_named, "ends in a task that does not exist")
    has_options, recolors = rows["options"] != 0, rows["options"] & Option.RECOLOR != 0
    may_have = has_queue & (~recolors | code.image.is_raw & (to["place"] == Place.QUEUE))
    code.need(~has_options | may_have, "has options, but lacks their queue or a raw image")
    code.need(
        rows["is_irregular"] == (has_fifo | reads_two | has_options), "is wrong about its FIFOs and queues"
    )
    code.need(
        ~rows["may_stop"] | has_fifo & (code["result"] != ZERO), "may stop, but lacks a FIFO or a result"
    )
    code.need(_is_term(rows["factor"], code.image), "has an impossible factor")
    has_sources = (a["place"] != Place.ABSENT) & (
        (b["place"] == Place.ABSENT) == np.isin(rows["function"], _UNARY)
    )
    code.need(
        (to["place"] >= Place.QUEUE) & has_sources, "does not have the operands that its function takes"
    )
    code.need(~reads_two | (a["start"]["constant"] != b["start"]["constant"]), "reads one queue twice")
    for role in ("destination", "a", "b"):
        complaint = f"has an operand, `{role}`, outside its kernel's data, queues or registers"
        code.need(_is_operand(rows, role, kernel, code.image), complaint)


def _is_term(terms: np.ndarray, image: Image) -> np.ndarray:
    return within(terms["register"], image.registers) & is_value(terms["constant"])


def _is_operand(rows: np.ndarray, role: str, kernel: KernelImage, image: Image) -> np.ndarray:
    operand, size = rows[role], element_sizes(rows["type"])
    start, stride, place = operand["start"], operand["stride"], operand["place"]
    terms = [operand[name] for name in ("start", "length", "stride", "phase")]
    terms += [terms for name in ("length", "next_stride") for terms in operand["dimensions"][name].T]
    queues = list(kernel.output_colors if role == "destination" else kernel.input_colors)
    is_fixed, has_no_base = start["register"] == ZERO, operand["base"] == 0
    is_scalar = has_no_base & (stride["register"] == ZERO) & (stride["constant"] == 0)
    fits = _fits(operand["base"], operand["limit"], size, kernel)
    state = 4 * start["constant"]
    follows_its_ring = state >= operand["base"] + operand["limit"] * size
    has_state = follows_its_ring & (state + 4 * len(FifoWord) <= kernel.data_bytes)
    wakes = (operand["task"] == NONE) | _is_local(operand["task"], kernel)
    by_place = {
        Place.ABSENT: is_scalar,
        Place.SCALAR: is_scalar,
        Place.QUEUE: has_no_base & is_fixed & np.isin(start["constant"], queues),
        Place.MEMORY: fits,
        Place.WALK: fits & (operand["inner"] >= 1) & (operand["inner"] < DIMENSIONS),
        Place.FIFO: fits & (operand["limit"] >= 1) & is_fixed & has_state & wakes,
    }
    is_placed = np.any([(place == kind) & holds for kind, holds in by_place.items()], axis=0)
    has_bounds = within(operand["low"], image.registers) & within(operand["high"], image.registers)
    return is_placed & has_bounds & np.all([_is_term(term, image) for term in terms], axis=0)


def _check_time_passes(image: Image) -> None:
    """No cycle limit could stop code that goes round in no time, unless the loop counts to its end."""
    code, pcs = image.code, np.arange(len(image.code))
    op, is_free, is_indirect = code["op"], (code["cycles"] == 0) & (pcs > 0), code["b"] != ZERO
    transfers = np.isin(op, (Op.JUMP, Op.CALL))
    _Instructions(image, pcs).need(~(is_free & is_indirect & (op == Op.JUMP)), "returns in no time")
    goes_on = is_free & ~transfers & ~np.isin(op, (Op.END, Op.FAIL))
    jumps = is_free & transfers & ~is_indirect | (op == Op.BRANCH) & (code["taken_cycles"] == 0)
    calls, resumes = pcs[is_free & transfers & is_indirect].tolist(), pcs[op == Op.RESUME].tolist()
    if not calls and (code["target"] > pcs)[jumps].all():
        return
    graph = nx.DiGraph(zip(pcs[goes_on].tolist(), (pcs[goes_on] + 1).tolist(), strict=True))
    graph.add_edges_from(zip(pcs[jumps].tolist(), code["target"][jumps].tolist(), strict=True))
    graph.add_edges_from([*((call, 0) for call in calls), *((0, resume) for resume in resumes)])
    waiting = [graph]
    while waiting:
        graph = waiting.pop()
        for part in nx.strongly_connected_components(graph):
            if len(part) > 1 or graph.has_edge(min(part), min(part)):
                waiting.append(graph.subgraph(part - {_counter(image, sorted(part))}).copy())


def _counter(image: Image, loop: list[int]) -> int:
    """An instruction that alone changes its register, by a step that may not wrap. So it runs out."""
    code = image.code[loop]
    writes = np.isin(code["op"], (*_WRITING, Op.VECTOR))
    is_alone = np.bincount(code["result"][writes], minlength=image.registers)[code["result"]] == 1
    steps = (
        (code["op"] == Op.ADD) & (code["a"] == code["result"]) & (code["b"] == ZERO) & (code["constant"] != 0)
    )
    counts = steps & code["is_exact"] & is_alone
    if not counts.any():
        raise InvalidImage(f"instruction {loop[-1]} can go round in no time", image.debug.sources[loop[-1]])
    return loop[int(counts.argmax())]
