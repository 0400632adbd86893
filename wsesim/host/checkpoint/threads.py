"""Running threads. A checkpoint has only their progress: the rest follows from their instructions."""

from __future__ import annotations

import numpy as np

from wsesim.engine.model.buffers import MISSING
from wsesim.engine.model.state import OPERANDS
from wsesim.engine.model.threads import RECEIVING, SENDING, WHOLE_DATAPATH
from wsesim.engine.wafer import Wafer
from wsesim.host.checkpoint.ranges import is_cycle
from wsesim.image.archive import require
from wsesim.image.code_checker import is_own
from wsesim.image.functions import Function
from wsesim.image.isa import DIMENSIONS, MAIN_THREAD, NONE, FifoWord, Op, Place, element_sizes

_OPERANDS = ("destination", "a", "b")
_AS_IN_THE_OPERATION = (
    "function",
    "type",
    "priority",
    "packed",
    "control",
    "completion",
    "task",
    "is_irregular",
)


def complete_threads(wafer: Wafer) -> None:
    """Check the running threads, and fill in what starting them sets, in them and in their tiles."""
    busy = np.nonzero(wafer.tiles["running"])
    running = wafer.tiles["running"][busy]
    for index in range(MAIN_THREAD + 1):
        runs = running >> index & 1 == 1
        where = busy[0][runs], busy[1][runs]
        threads = wafer.threads[(*where, index)]
        require(is_own(wafer.image.code, threads["pc"], wafer.image.placement[where]), "threads.pc")
        _decode(wafer, threads, index)
        _take_queues(wafer, where, threads)
        _check_extents(wafer, where, threads, index)
        wafer.tiles["irregular"][where] |= threads["is_irregular"] * np.uint16(1 << index)
        wafer.threads[(*where, index)] = threads


def _decode(wafer: Wafer, threads: np.ndarray, index: int) -> None:
    code = wafer.image.code
    require(code["op"][threads["pc"]] == Op.VECTOR, "threads.pc")
    operations = wafer.image.vector_operations[code["target"][threads["pc"]]]
    for name in _AS_IN_THE_OPERATION:
        threads[name] = operations[name]
    queues = {}
    for name in _OPERANDS:
        threads[name]["place"] = place = operations[name]["place"]
        queues[name] = np.where(place == Place.QUEUE, operations[name]["start"]["constant"], NONE)
        require((place != Place.QUEUE) | (threads[name]["at"] == queues[name]), "threads")
    threads["input"] = np.where(queues["a"] != NONE, queues["a"], queues["b"])
    threads["output"] = queues["destination"]
    sends, receives = threads["output"] != NONE, threads["input"] != NONE
    require((operations["thread"] == index) & (sends | receives), "threads.pc")
    require(is_cycle(threads["ready"]) & (threads["remaining"] >= 0), "threads")
    is_half = (
        (threads["function"] == Function.MOVE) & (sends != receives) & wafer.machine["vector.paired_moves"]
    )
    threads["needs"] = np.where(is_half, np.where(sends, SENDING, RECEIVING), WHOLE_DATAPATH)


def _take_queues(wafer: Wafer, where: tuple[np.ndarray, np.ndarray], threads: np.ndarray) -> None:
    tiles = wafer.tiles
    for name, side in zip(_OPERANDS, ("output", "input", "input"), strict=True):
        uses = threads[name]["place"] == Place.QUEUE
        y, x, queue = where[0][uses], where[1][uses], threads[name]["at"][uses]
        ends, in_use = tiles[f"{side}s"][y, x, queue], tiles[f"{side}s_in_use"]
        is_free = (in_use[y, x] >> queue & 1 == 0) | (side == "output" and wafer.chip["shares_outputs"][0])
        require((ends["slot"] != MISSING) & is_free, "threads.pc")
        in_use[y, x] |= np.uint8(1) << queue.astype(np.uint8)


def _check_extents(
    wafer: Wafer, where: tuple[np.ndarray, np.ndarray], threads: np.ndarray, index: int
) -> None:
    cursors = np.stack([threads[name] for name in _OPERANDS])
    in_memory = (cursors["place"] >= Place.MEMORY) & (threads["remaining"] > 0)
    size = element_sizes(threads["type"])
    data_bytes = np.array([kernel.data_bytes for kernel in wafer.image.kernels])[wafer.image.placement[where]]
    first = cursors["at"]
    last = first + (threads["remaining"] - np.int64(1)) * cursors["stride"]
    low, high = np.minimum(first, last), np.maximum(first, last)
    for role in range(OPERANDS if wafer.walks.size else 0):
        number = OPERANDS * index + role  # of the operand's walk
        walks = in_memory[role] & (cursors["place"][role] >= Place.WALK)
        require(cursors["at"][role, walks] == number, "threads")
        low[role, walks], high[role, walks] = _reach(
            wafer.walks[(*where, number)][walks], threads[walks], cursors["place"][role, walks], size[walks]
        )
    require(~in_memory | (low >= 0) & (high < data_bytes // size), "threads")


def _reach(
    walks: np.ndarray, threads: np.ndarray, places: np.ndarray, size: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The first and last elements that walks claim to cover, once it is sure that they stay within."""
    inner, rest = walks["inner"], walks["position"] + threads["remaining"] - 1.0  # floats cannot overflow
    require((inner >= 1) & (inner < DIMENSIONS) & (walks["position"] >= 0) & (rest < 1 << 40), "walks")
    low = high = walks["start"].astype(float)
    for number in range(DIMENSIONS):
        length = np.where(number < inner, walks["lengths"][:, min(number, DIMENSIONS - 2)], rest + 1)
        require(length >= 1, "walks")
        reach, rest = (length - 1) * walks["strides"][:, number], rest // length
        low, high = low + np.minimum(reach, 0), high + np.maximum(reach, 0)
    first, last = walks["low"] // size, (walks["high"] - 1) // size
    state = 4 * walks["fifo"].astype(np.int64)
    has_state = (state >= walks["low"]) & (state + 4 * len(FifoWord) <= walks["high"])
    require((first <= low) & (high <= last) & (has_state | (places != Place.FIFO)), "walks")
    return first, last
