"""A halo exchange among the PEs of a strided grid, after the one in GLOW (S. Joshi et al.)."""

from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Layout,
    array,
    descriptor,
    f32,
    i16,
    input_queue,
    output_queue,
    pe,
    task,
    var,
)
from wsesim.backend.program import FIRST_CHANNEL
from wsesim.errors import quoted
from wsesim.frontends.python.dsl.arguments import refusal, whole_number
from wsesim.frontends.python.dsl.rules import Witness, guarded, rule
from wsesim.lib.costs import Costs, routines
from wsesim.lib.meters import Meter, meter_or_off
from wsesim.lib.rules import Library, apart, is_stride

# The four steps, by the way in which words travel. Steps 0 and 1 are along x, and step ^ 1 is the way back.
# A step fills the halo of its number, whose side is the one that the words come from.
TRAVEL = (EAST, WEST, NORTH, SOUTH)
STEPS = (0, 1, 2, 3)
SEND_THREAD, FORWARD_THREAD = 3, 1


class Strided(Library):
    """A library that works on the PEs whose x and y are multiples of a stride."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._between: Any = Witness()  # the PEs between two active ones

    @rule
    def _takes_stride(self, stride: Any) -> None:
        is_stride(stride)
        self._is_idle()
        self._between = stride - 1


class HaloExchange(Strided):
    """Gives each active PE the blocks of its four nearest active neighbours.

    A PE is active if its x and y are multiples of the stride; those in between pass words on
    through their cores. Every PE must call `start`, and `done` is called when it has finished.
    `halos` then holds the blocks from the west, east, south and north, where `has_neighbour`.

    It uses eight colors from `first_color`, queues 4 to 7, microthreads 1 and 3 to 7, and three tasks.
    """

    stored: Any = None  # the task that sends a block on, where PEs in between store it first

    def __init__(
        self,
        layout: Layout,
        block: int,
        done: Callable[[], None],
        *,
        first_color: int = 0,
        meter: Meter | None = None,
        costs: Costs = None,
    ) -> None:
        super().__init__(layout)
        if not isinstance(done, FunctionType | MethodType):
            raise refusal(f"done cannot be {quoted(done)}", "give a plain method, which may activate a task")
        first_color = whole_number(first_color, "first_color", 0, 2 * FIRST_CHANNEL)
        self.width, self.height, self.done = layout.width, layout.height, done
        self.halos = [array(f32, block) for _ in STEPS]
        self.block = descriptor(f32)
        self.active = var(bool, True)
        self.forwards = [var(bool), var(bool)]  # along x, along y
        self.reaches: list[Any] = []  # whether each step's words have a PE to go to
        self.inboxes: list[Any] = []
        self.outboxes: list[Any] = []
        for step in STEPS:
            self._connect(layout, step, first_color + 2 * step)
        self.send_step, self.receive_step = var(i16), var(i16)
        self.open_tasks = var(i16)
        self.lead = var(i16)  # forwards that are done, less the steps of `send` that stand for one
        self.timer = meter_or_off(meter).timer("spmv_comm")
        self.costs = routines(costs, "halo_send", "halo_receive", "halo_forward", "halo_close")

    def _connect(self, layout: Layout, step: int, color: int) -> None:
        """A step's two colors alternate, so that a PE can send on one as it receives on the other."""
        # One row or column stands for all, which keeps a wafer-sized layout cheap.
        place, size = (layout.x[:1], layout.width) if step < 2 else (layout.y[:, :1], layout.height)
        ahead = 1 if TRAVEL[step] in (EAST, SOUTH) else -1
        sends, receives = ((place + way >= 0) & (place + way < size) for way in (ahead, -ahead))
        for parity in (0, 1):
            layout.route(color + parity, RAMP, TRAVEL[step], where=sends & (place % 2 == parity))
            layout.route(color + parity, TRAVEL[step ^ 1], RAMP, where=receives & (place % 2 != parity))
        self.outboxes.append(output_queue(4 + step, color + place % 2))
        self.inboxes.append(input_queue(4 + step, color + 1 - place % 2))
        self.reaches.append(var(bool, sends))

    @rule
    def _is_side(self, side: Any) -> None:
        assert 0 <= side < len(STEPS), (f"there is no side {side}", "give 0, 1, 2 or 3")

    @rule
    def _takes_block(self, block: Any) -> None:
        assert len(block) <= len(self.halos[0]), (
            f"a slice of {len(block)} elements exceeds the block of {len(self.halos[0])}",
            "enlarge `block`",
        )
        for halo in self.halos:
            apart(block, halo, "the slice overlaps a halo, which the exchange overwrites", "send a copy")
        self._begins(block, self._between)

    @guarded(Strided._takes_stride)
    def set_stride(self, stride: i16) -> None:
        """Choose the active PEs. The stride is a power of two, and 1 until this is called."""
        between = stride - 1
        last_x, last_y = (self.width - 1) & ~between, (self.height - 1) & ~between
        inside = pe.x <= last_x and pe.y <= last_y
        self.active = not (pe.x | pe.y) & between
        self.forwards[0] = inside and pe.x & between
        self.forwards[1] = inside and pe.y & between
        self.reaches[0] = inside and pe.x < last_x
        self.reaches[1] = inside and pe.x > 0
        self.reaches[2] = inside and pe.y > 0
        self.reaches[3] = inside and pe.y < last_y

    @guarded(_is_side)
    def has_neighbour(self, side: Any) -> bool:
        """Whether an active PE has a neighbour to fill `halos[side]`; `side` is a constant."""
        return self.reaches[side ^ 1]

    @guarded(_takes_block)
    def start(self, block: Any) -> None:
        """Exchange a slice, which is equally long on every PE and must not change until `done`."""
        self.block = block
        self.send_step = 0
        self.receive_step = 0
        self.open_tasks = 2
        pe.activate(self.send)
        pe.activate(self.receive)

    @task
    def forwarded(self) -> None:
        # Activations merge, so `send` is activated only if it waits for just this.
        self.lead += 1
        if self.lead == 0:
            pe.activate(self.send)
        pe.activate(self.receive)

    @task
    def send(self) -> None:
        current = self.send_step
        self.send_step = current + 1
        for step in STEPS:
            if current == step:
                if step == 0:
                    self.timer.start()
                if self.forwards[step // 2]:
                    self.lead -= 1
                    if self.lead >= 0:
                        pe.activate(self.send)
                elif self.reaches[step]:
                    pe.spend(self.costs["halo_send"])
                    pe.start(self.outboxes[step], self.block, then=self.send, thread=SEND_THREAD)
                else:
                    pe.activate(self.send)
                return
        self._close()

    @task
    def receive(self) -> None:
        current = self.receive_step
        self.receive_step = current + 1
        for step in STEPS:
            if current == step:
                words = self.inboxes[step][: len(self.block)]
                if self.forwards[step // 2]:
                    if self.stored is None:
                        pe.spend(self.costs["halo_forward"])
                        pe.start(self.outboxes[step], words, then=self.forwarded, thread=FORWARD_THREAD)
                    else:
                        pe.spend(self.costs["halo_receive"])
                        pe.start(self.halos[step][: len(self.block)], words, then=self.stored)
                elif self.reaches[step ^ 1]:
                    pe.spend(self.costs["halo_receive"])
                    pe.start(self.halos[step][: len(self.block)], words, then=self.receive)
                else:
                    pe.activate(self.receive)
                return
        self._close()

    def _close(self) -> None:
        pe.spend(self.costs["halo_close"])
        self.open_tasks -= 1
        if self.open_tasks == 0:
            self.timer.stop()
            self._ends()
            self.done()
