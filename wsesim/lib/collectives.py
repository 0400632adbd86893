"""Reductions and broadcasts that share one color, after those in GLOW (S. Joshi et al.).

The color rests in teardown. Each phase of a collective rewrites its routes, releases it, and ends
with a teardown wavelet that crosses every router of the phase. A PE goes on to the next phase once
that wavelet has passed and its own part is done, so no barrier is needed in between.
"""

from enum import IntEnum
from typing import Any

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Command,
    Continuation,
    Layout,
    Pop,
    descriptor,
    f32,
    i16,
    input_queue,
    output_queue,
    pe,
    task,
    teardown_task,
    var,
)
from wsesim.backend.program import FIRST_CHANNEL
from wsesim.frontends.python.dsl.arguments import whole_number
from wsesim.frontends.python.dsl.rules import guarded
from wsesim.lib.costs import Costs, routines
from wsesim.lib.meters import Meter, meter_or_off
from wsesim.lib.rules import Library, goes_on, holds_results, is_stride


class Phase(IntEnum):
    """A collective runs from its first phase to the next DONE."""

    WINDOW_ROWS = 0
    WINDOW_COLUMNS = 1
    WINDOW_SUM_DONE = 2
    WINDOW_BROADCAST = 3
    WINDOW_BROADCAST_DONE = 4
    ALL_ROWS = 5
    ALL_COLUMNS = 6
    ALL_BROADCAST = 7
    ALL_DONE = 8


class Role(IntEnum):
    """A PE's part in a phase of a reduction."""

    SKIPS = 0
    PASSES = 1
    FOLDS = 2
    SENDS = 3
    SENDS_FIRST = 4


class Collectives(Library):
    """Collectives on f32 slices. Every PE must make the same calls, in the same order, one at a time.

    A window is a square of 2 * stride PEs a side, whose origin is its north-west corner; the stride is
    a power of two. It uses one color, one queue id and its microthread, four tasks and the teardown task.
    """

    def __init__(
        self,
        layout: Layout,
        *,
        color: int = 8,
        queue: int = 2,
        meter: Meter | None = None,
        costs: Costs = None,
    ) -> None:
        super().__init__(layout)
        meter, color = meter_or_off(meter), whole_number(color, "color", 0, 2 * FIRST_CHANNEL)
        self.width, self.height, self.color = layout.width, layout.height, color
        layout.route(color, teardown=True)
        self.torn_down.color = color
        self.inbox, self.outbox = input_queue(queue, color), output_queue(queue, color)
        self.words = descriptor(f32)
        self.phase, self.role, self.stride = var(i16), var(i16), var(i16)
        self.transfers = var(i16)  # that this PE has yet to start in this phase
        self.takes_maximum = var(bool)
        self.then = var(Continuation)
        self.route_timer = meter.timer("interp_reset_routes")
        self.send_timer = meter.timer("interp_send_data")
        self.fadd, self.fmov32 = meter.counter("fadd"), meter.counter("fmov32")
        self.costs = routines(costs, "window_sum", "window_broadcast", "reroute", "broadcast", "fold")

    @guarded(is_stride, holds_results, goes_on, Library._begins)
    def sum_windows(self, words: Any, stride: i16, then: Continuation) -> None:
        """Each origin adds the slices of the PEs `stride` to its east, south and south-east to its own.

        The slices of the other PEs in its row and column of the window are overwritten.
        """
        self.stride = stride
        self._begin(Phase.WINDOW_ROWS, words, then)

    @guarded(is_stride, goes_on, Library._begins)
    def broadcast_windows(self, words: Any, stride: i16, then: Continuation) -> None:
        """Every PE gets the slice of its window's origin."""
        self.stride = stride
        self._begin(Phase.WINDOW_BROADCAST, words, then)

    @guarded(holds_results, goes_on, Library._begins)
    def sum_all(self, words: Any, then: Continuation) -> None:
        """Every PE gets the sum of all PEs' slices. That also makes it a barrier."""
        self.takes_maximum = False
        self._begin(Phase.ALL_ROWS, words, then)

    @guarded(holds_results, goes_on, Library._begins)
    def max_all(self, words: Any, then: Continuation) -> None:
        """Every PE gets the elementwise maximum of all PEs' slices."""
        self.takes_maximum = True
        self._begin(Phase.ALL_ROWS, words, then)

    def _begin(self, phase: i16, words: Any, then: Continuation) -> None:
        self.phase = phase
        self.words = words
        self.then = then
        pe.activate(self.entry)

    @task
    def control(self) -> None:
        """Follows a sender's words."""
        if self.phase == Phase.WINDOW_BROADCAST or self.phase == Phase.ALL_BROADCAST:
            pe.start(self.outbox, pe.control(Command.TEARDOWN), unblock=self.lock)
        elif self.phase >= Phase.ALL_ROWS:
            # One advance turns this PE's switch back, and one turns the next PE's to its ramp.
            pe.start(self.outbox, pe.control(Command.ADVANCE, Command.ADVANCE, Command.NOP), then=self.data)
        else:
            pe.start(self.outbox, pe.control(Command.ADVANCE), then=self.data)

    @task
    def data(self) -> None:
        """Runs for each transfer of a reduction, and once more."""
        if self.transfers:
            self.transfers -= 1
            if self.role == Role.FOLDS:
                self._fold()
            else:
                pe.start(self.outbox, self.words, then=self.control)
        elif self.role == Role.SENDS_FIRST:
            pe.start(self.outbox, pe.control(Command.TEARDOWN), unblock=self.lock)
        elif self.role == Role.SKIPS:
            self._next_phase()
        else:
            pe.unblock(self.lock)

    @task
    def entry(self) -> None:
        phase = self.phase
        if phase == Phase.WINDOW_ROWS:
            self._enter_window(pe.x, self.width, EAST, WEST)
        elif phase == Phase.WINDOW_COLUMNS:
            self._enter_window(pe.y, self.height, SOUTH, NORTH)
        elif phase == Phase.WINDOW_BROADCAST:
            self._enter_window_broadcast()
        elif phase == Phase.ALL_ROWS:
            self._enter_line(pe.x, self.width, WEST, EAST)
        elif phase == Phase.ALL_COLUMNS:
            self._enter_line(pe.y, self.height, NORTH, SOUTH)
        elif phase == Phase.ALL_BROADCAST:
            self._enter_broadcast()
        else:
            self._ends()
            self.then()

    @task
    def lock(self) -> None:
        """The teardown activates it, and the end of this PE's part unblocks it."""
        if self.phase == Phase.WINDOW_BROADCAST:
            self.send_timer.stop()
        self._next_phase()

    @teardown_task
    def torn_down(self) -> None:
        pe.activate(self.lock)

    def _next_phase(self) -> None:
        self.phase += 1
        pe.activate(self.entry)

    def _fold(self) -> None:
        pe.spend(self.costs["fold"])
        if self.phase >= Phase.ALL_ROWS and self.takes_maximum:
            pe.start(self.words, max(self.words, self.inbox), then=self.data)
        else:
            pe.start(self.words, self.words + self.inbox, then=self.data)
            self.fadd.add(len(self.words))
        self.fmov32.add(len(self.words))

    def _enter_window(self, place: i16, size: i16, far: Any, near: Any) -> None:
        """Along one axis, the PE at `stride` from the origin sends to it through the routers."""
        pe.spend(self.costs["window_sum"])
        offset = place & (2 * self.stride - 1)
        if offset > self.stride or place - offset + self.stride >= size:
            self._take(Role.SKIPS, 0)
        elif offset == self.stride:
            pe.set_route(self.color, RAMP, near)
            self._take(Role.SENDS_FIRST, 1)
        elif offset:
            pe.set_route(self.color, far, near)
            self._take(Role.PASSES, 0)
        else:
            pe.set_route(self.color, far, RAMP)
            self._take(Role.FOLDS, 1)

    def _enter_line(self, place: i16, size: i16, behind: Any, ahead: Any) -> None:
        """Along one axis, each PE in turn sends to the last. The teardown waits at each turned switch."""
        if size == 1:
            self._take(Role.SKIPS, 0)
        elif place == size - 1:
            pe.set_route(self.color, behind, RAMP)
            self._take(Role.FOLDS, size - 1)
        else:
            pe.set_route(self.color, behind if place else RAMP, ahead)
            pe.set_switch(self.color, 1, rx=RAMP)
            pe.set_switch_mode(self.color, ring=True, pop=Pop.ON_ADVANCE)
            self._take(Role.SENDS if place else Role.SENDS_FIRST, 1)

    def _take(self, role: i16, transfers: i16) -> None:
        self.role = role
        self.transfers = transfers
        if role != Role.SKIPS:
            pe.spend(self.costs["reroute"])
            pe.block(self.lock)
            pe.release_color(self.color)
        pe.activate(self.data)

    def _enter_window_broadcast(self) -> None:
        """Down the window's first column, and from there east along every row."""
        pe.spend(self.costs["window_broadcast"])
        last = 2 * self.stride - 1
        x, y = pe.x & last, pe.y & last
        onward = EAST if x < last and pe.x < self.width - 1 else 0
        if x == 0 and y < last and pe.y < self.height - 1:
            onward |= SOUTH
        source = WEST if x else NORTH if y else RAMP
        self.route_timer.start()
        takes_part = self._route_broadcast(source, onward)
        self.route_timer.stop()
        if takes_part:
            self.send_timer.start()
            self._broadcast(source)

    def _enter_broadcast(self) -> None:
        """From the south-east corner up its column, and from there west along every row."""
        onward = WEST if pe.x else 0
        if pe.x == self.width - 1 and pe.y:
            onward |= NORTH
        source = EAST if pe.x < self.width - 1 else SOUTH if pe.y < self.height - 1 else RAMP
        if self._route_broadcast(source, onward):
            self._broadcast(source)

    def _route_broadcast(self, source: i16, onward: i16) -> bool:
        if source == RAMP and not onward:
            self._next_phase()
            return False
        pe.set_route(self.color, source, onward if source == RAMP else onward | RAMP)
        pe.spend(self.costs["reroute"])
        pe.block(self.lock)
        pe.release_color(self.color)
        return True

    def _broadcast(self, source: i16) -> None:
        pe.spend(self.costs["broadcast"])
        if source == RAMP:
            pe.start(self.outbox, self.words, then=self.control)
        else:
            pe.start(self.words, self.inbox, unblock=self.lock)
            self.fmov32.add(len(self.words))
