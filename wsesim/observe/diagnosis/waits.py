"""Who waits for whom on a wafer at rest. Routes and chains of waits are followed for all PEs at once."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from wsesim.image.isa import LINKS, MAIN_THREAD, NONE, PORTS, QUEUE_TASKS, QUEUES, RAMP, Op
from wsesim.observe.diagnosis.wafer_view import WaferView

_ROUNDS = 8  # of looking past a cycle for a PE that is plainly at fault


class End(IntEnum):
    """What lies at the far end of a wait."""

    SENDER = 0  # a core that has not sent
    RECEIVER = 1  # a core that has not read
    CONTROL = 2  # a control wavelet that heads the waiter's own queue
    TEARDOWN = 3
    UNROUTED = 4
    DEAF = 5  # a router that does not listen to the side where wavelets wait
    ASTRAY = 6  # a router that does not give the color to the side where it is wanted
    CIRCLE = 7
    HOST = 8  # which has no stream under way
    FIFO = 9
    MISTURNED = 10  # a router that listens to a dead end, while the color is routed to another of its sides


# `thread` is NONE for a data task. `port` is the side that a router at fault neglects.
# A wait `is_for_core` if what the peer's core waits for explains it.
_FIELDS = ("pe", "thread", "color", "sends", "end", "peer", "port", "is_for_core")
WAIT = np.dtype([(name, np.int32) for name in _FIELDS])
_AT_ROUTERS = (End.TEARDOWN, End.UNROUTED, End.DEAF, End.ASTRAY, End.MISTURNED)


class Waits:
    """Each waiting PE has one `wait`. Following those from a PE leads to its `root`.

    A root is the last PE of a chain, or the first PE of a cycle. A PE that waits for nothing is its own.
    """

    def __init__(self, view: WaferView) -> None:
        self._size = view.tiles.size
        waits = _all_waits(view)
        # A PE that is held up itself may not have come to set its route. In a cycle, the route is at fault.
        is_late = np.isin(waits["end"], _AT_ROUTERS) & np.isin(waits["color"], list(view.image.rewritten))
        is_late &= view.tiles["holds_host"][waits["peer"]]
        waits["is_for_core"] = (waits["end"] <= End.RECEIVER) | is_late
        self._follow(waits)
        if (circular := is_late & self._on_cycle[waits["pe"]]).any():
            waits["is_for_core"][circular] = False
            self._follow(waits)
        # A PE that has finished and merely listens is no part of a cycle: it has sent all that it will.
        idle = (waits["thread"] == NONE) & ~view.tiles["holds_host"][waits["pe"]]
        if (idle := idle & self._on_cycle[waits["pe"]]).any():
            self._follow(waits[~idle])

    def cycle(self, root: int) -> list[int]:
        """The PEs of a root's cycle in their order, or none if it ends a chain."""
        if not self._on_cycle[root]:
            return []
        pes, following = [root], self._next.tolist()
        while following[pes[-1]] != root:
            pes.append(following[pes[-1]])
        return pes

    def culprits(self) -> np.ndarray:
        """For each PE, the one that it waits for in the end."""
        return np.where(self.is_waiting & ~self._on_cycle, self.wait["peer"], np.arange(self._size))[
            self.root
        ]

    def _follow(self, waits: np.ndarray) -> None:
        everyone, pes, peers = np.arange(self._size), waits["pe"], waits["peer"]
        self.is_waiting = np.zeros(self._size, bool)
        self.is_waiting[pes] = True
        goes_on = (waits["is_for_core"] == 1) & self.is_waiting[peers] & (peers != pes)
        self.wait, self._next = np.zeros(self._size, WAIT), everyone.copy()
        better = np.ones(len(waits), bool)
        for _ in range(_ROUNDS):
            chosen = np.flatnonzero(better)[np.unique(pes[better], return_index=True)[1]]
            self.wait[pes[chosen]] = waits[chosen]
            self._next[pes[chosen]] = np.where(goes_on, peers, pes)[chosen]
            far, lowest = _far_ends(self._next)
            self.root, circles = lowest[far], self._next[far] != far
            better = circles[pes] & ~(goes_on & circles[peers])
            if not better.any():
                break
        self._on_cycle = np.zeros(self._size, bool)
        self._on_cycle[far[circles]] = True


def _far_ends(following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each node is after more steps than there are nodes, and the lowest node on its way."""
    lowest = np.arange(len(following))
    for _ in range(len(following).bit_length()):
        lowest, further = np.minimum(lowest, lowest[following]), following[following]
        if np.array_equal(further, following) and np.array_equal(lowest[following], following):
            break
        following = further
    return following, lowest


def _all_waits(view: WaferView) -> np.ndarray:
    """Of each PE, its main thread's wait; or else its microthreads'; or else its data tasks'."""
    running = view.tiles["running"].copy()
    running[running >> MAIN_THREAD != 0] = 1 << MAIN_THREAD
    parts = [_of_thread(view, np.flatnonzero(running >> i & 1), i) for i in range(MAIN_THREAD + 1)]
    waits = np.concatenate([*parts, *_of_data_tasks(view, running == 0)])
    # A wait on a FIFO comes last, since the thread at its other end knows more.
    waits = waits[np.argsort(waits["end"] == End.FIFO, kind="stable")]
    colors, is_open = waits["color"].copy(), waits["end"] == End.SENDER
    for color in np.unique(colors[is_open]):
        here = is_open & (colors == color)
        if color in view.host_colors:
            waits["end"][here] = End.HOST
        else:
            waits[here] = _traced(view, int(color), waits[here])
    # At the rim of a layout, a data task's queue often has no route.
    is_unfed = (waits["end"] == End.UNROUTED) | (waits["end"] == End.ASTRAY) & (waits["port"] == RAMP)
    return waits[~((waits["thread"] == NONE) & is_unfed & (waits["peer"] == waits["pe"]))]


def _new(pes: np.ndarray, thread: int) -> np.ndarray:
    waits = np.zeros(len(pes), WAIT)
    waits["pe"], waits["peer"], waits["thread"] = pes, pes, thread
    return waits


def _of_thread(view: WaferView, pes: np.ndarray, index: int) -> np.ndarray:
    tiles, waits = view.tiles, _new(pes, index)
    source, sink = view.awaited_inputs(pes, index), view.threads["output"][pes, index]
    inboxes = tiles["inputs"][pes, source]
    is_filled = (source != NONE) & view.wafer.is_filled(inboxes["slot"])
    is_control = is_filled & view.wafer.slots["control"][inboxes["slot"]]
    waits["sends"] = (source == NONE) | is_filled & ~is_control
    waits["color"] = np.where(waits["sends"], tiles["outputs"]["color"][pes, sink], inboxes["color"])
    waits["end"][is_control] = End.CONTROL
    for role in ("destination", "a", "b") if view.wafer.walks.size else ():
        waits["end"][view.awaited_fifos(pes, index, role) != NONE] = End.FIFO
    return waits


def _of_data_tasks(view: WaferView, is_idle: np.ndarray) -> list[np.ndarray]:
    tiles, parts = view.tiles, []
    for number, kernel in enumerate(view.image.kernels):
        here = is_idle & (tiles["kernel"] == number)
        if not view.code_index.find(number, view.image.code["op"] == Op.RELEASE_HOST):
            here &= ~tiles["holds_host"]  # no wavelet would help those
        for queue in range(QUEUES):
            if QUEUE_TASKS + queue in kernel.task_names:
                inboxes = tiles["inputs"][:, queue]
                waits = _new(np.flatnonzero(here & ~view.wafer.is_filled(inboxes["slot"])), NONE)
                waits["color"] = inboxes["color"][waits["pe"]]
                parts.append(waits)
    return parts


def _traced(view: WaferView, color: int, waits: np.ndarray) -> np.ndarray:
    """Fill in the far ends of waits on one color.

    Each router has two nodes: one asks why no wavelet comes, the other why its wavelet cannot leave.
    A node holds its answer, or leads to the node that does. A color that swaps has its twin's routers too.
    """
    twins = np.array([color, color ^ 1] if color in view.image.swaps else [color])
    plane, is_filled = view.tiles.size, view.wafer.is_filled
    size, swaps = plane * len(twins), view.image.swaps.get(color, np.zeros(plane, np.uint8)).ravel()
    pes, routes = np.arange(size), np.concatenate([view.routes[:, twin] for twin in twins])
    inputs, outputs = routes["inputs"], routes["outputs"]
    halted = np.concatenate([view.tiles["halted"] >> twin & 1 == 1 for twin in twins])
    steps = np.append(view.wafer.chip["neighbour"][0], 0)

    def ask(asks_room: np.ndarray | bool, router: np.ndarray, port: np.ndarray | int) -> np.ndarray:
        """Rows of the next node or NONE, the end, the PE and the port, for those at a router's port."""
        is_served = np.where(asks_room, inputs[router], outputs[router]) >> port & 1 == 1
        reasons = [halted[router], inputs[router] == 0, ~is_served]
        end = np.select(
            reasons, [End.TEARDOWN, End.UNROUTED, np.where(asks_room, End.DEAF, End.ASTRAY)], NONE
        )
        return np.array(
            np.broadcast_arrays(np.where(end == NONE, router + size * asks_room, NONE), end, router, port)
        )

    source, jam, has_wavelet = np.full(size, RAMP), np.full(size, RAMP), np.zeros(size, bool)
    for port in reversed(range(PORTS)):
        listens = inputs >> port & 1 == 1
        source[listens] = port
        has_wavelet |= listens & is_filled(routes["reader"][:, port])
        jam[(outputs >> port & 1 == 1) & is_filled(routes["writer"][:, port])] = port
    y, x = np.divmod(pes % plane, view.image.width)
    at_rim = np.array([x == 0, x == view.image.width - 1, y == 0, y == view.image.height - 1, x < 0])

    halves = []
    for asks_room, side, core in ((False, source, End.SENDER), (True, jam, End.RECEIVER)):
        is_off = at_rim[side, pes]
        across, back = pes + steps[side] * ~is_off, np.where(side < LINKS, side ^ 1, RAMP)
        receiver, entry = (across, back) if asks_room else (pes, side)
        is_swapped = (swaps[receiver % plane] >> entry & 1) * (side < LINKS) * ~is_off
        nodes = ask(asks_room, (across + plane * is_swapped.astype(int)) % size, back)
        for last, end in ((side == RAMP, core), (is_off, End.UNROUTED)):
            nodes[0, last], nodes[1, last] = NONE, end
        halves.append(nodes)
    # A router that listens to a dead end is itself at fault, if the color is offered at another side.
    is_dead_end = np.isin(halves[0][1], (End.UNROUTED, End.ASTRAY)) & (len(twins) == 1)
    for port in range(LINKS):
        is_offered = ~at_rim[port] & (outputs[(pes + steps[port]) % size] >> (port ^ 1) & 1 == 1)
        misturned = np.flatnonzero(is_dead_end & is_offered & (inputs >> port & 1 == 0))
        halves[0][1:, misturned] = np.broadcast_arrays(End.MISTURNED, misturned, port)
    halves[0][0, has_wavelet] = size + pes[has_wavelet]
    nodes = np.concatenate(halves, axis=1)
    far, _ = _far_ends(np.where(nodes[0] == NONE, np.arange(2 * size), nodes[0]))
    nodes[1, nodes[0] != NONE] = End.CIRCLE

    first = ask(waits["sends"] == 1, waits["pe"], RAMP)
    _, waits["end"], peers, waits["port"] = np.where(first[0] == NONE, first, nodes[:, far[first[0]]])
    waits["peer"], waits["color"] = peers % plane, twins[peers // plane]
    return waits
