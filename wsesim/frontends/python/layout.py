"""Layouts: which kernel runs on which PE, and how each color is routed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wsesim.backend.memcpy import warn_if_no_margin
from wsesim.backend.mesh import check_mesh, compile_program
from wsesim.backend.pes import core_of, pes_of
from wsesim.backend.program import FIRST_CHANNEL, Channel, Pes, Program, Routing
from wsesim.errors import Source, quoted
from wsesim.files import PathLike
from wsesim.frontends.python.dsl.arguments import flag, refusal, spread, whole_number
from wsesim.frontends.python.dsl.copying import own_array, own_attributes
from wsesim.frontends.python.dsl.kernel import Kernel
from wsesim.frontends.python.mesh.placing import TERMS, Placement, translate_kernels
from wsesim.frontends.python.translate.fingerprint import Readings, constants_in
from wsesim.image import isa
from wsesim.image.contents import Image
from wsesim.image.routing import Port
from wsesim.machine import Machine, load_machine
from wsesim.machine.spec import MAX_SIDE

MAX_CHANNELS = 4096
MAX_KERNELS = 1024
MAX_ROUTES = 16_384  # calls of `route`


WEST, EAST, NORTH, SOUTH, RAMP = Port.WEST, Port.EAST, Port.NORTH, Port.SOUTH, Port.RAMP


class _Settings:
    def __post_init__(self) -> None:
        vars(self).update({name: own_array(value) for name, value in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Switch(_Settings):
    """A further position of a color's switch. A side that is left out stays as it was."""

    rx: ArrayLike = 0
    tx: ArrayLike = 0


@dataclass(frozen=True)
class CounterFilter(_Settings):
    """Lets data down the ramp while a count is below `passes`. It runs from `start`, modulo `period`."""

    period: ArrayLike
    passes: ArrayLike
    start: ArrayLike = 0
    counts_data: ArrayLike = True
    counts_control: ArrayLike = False


@dataclass(frozen=True)
class SparseFilter(CounterFilter):
    """Counts one period, then `next_period` unless that is 0, and from then on lets all pass."""

    _: KW_ONLY
    next_period: ArrayLike = 0
    is_sparse: bool = field(default_factory=lambda: True, init=False, repr=False)


@dataclass(frozen=True)
class RangeFilter(_Settings):
    """Lets data down the ramp if its upper 16 bits lie from `low` to `high`, both included."""

    low: ArrayLike
    high: ArrayLike


class Layout:
    """A rectangle of PEs. `x` and `y` hold their coordinates, indexed [y, x] like every array over PEs."""

    def __init__(self, width: int, height: int = 1) -> None:
        self.width = whole_number(width, "a layout's width", 1, MAX_SIDE)
        self.height = whole_number(height, "a layout's height", 1, MAX_SIDE)
        self.y, self.x = (
            np.broadcast_to(axis, (self.height, self.width))
            for axis in np.indices((self.height, self.width), sparse=True)
        )
        self.source = Source.of_caller()
        self.placements: list[Placement] = []
        self.routings: list[Routing] = []
        self.channels: list[Channel] = []
        self.streams: dict[int, Source] = {}  # by color
        self._readings: list[Readings] = []
        self._data: dict[bytes, bytes] = {}

    def place(self, kernel: Kernel, where: ArrayLike = True) -> None:
        """Run a kernel on the PEs where `where` is true. A PE without a kernel only routes."""
        if not isinstance(kernel, Kernel):
            fix = "place an instance of a subclass of Kernel, such as layout.place(MyKernel())"
            raise refusal(f"{quoted(kernel)} is not a kernel", fix)
        if len(self.placements) >= MAX_KERNELS:
            fix = "place one kernel on many PEs with `where`, and give each PE its own values with var()"
            raise refusal(f"the layout places over {MAX_KERNELS:,} kernels", fix)
        own_attributes(kernel, Kernel)  # some may have been set since `__init__`
        self.placements.append(Placement(kernel, self._pes(where), Source.of_caller()))

    def channel(self, count: int = 1, reroutable: bool = False) -> int:
        """A number that stands for a color which the compiler will choose; or the first of `count` in a row.

        Channels that share no router may get one color. PE code can name only a `reroutable` channel,
        which gets a color to itself, with switches.
        """
        count, first = whole_number(count, "a count of channels", 1, MAX_CHANNELS), len(self.channels)
        if first + count > MAX_CHANNELS:
            fix = "alternate a few, as in first + layout.x % 2, or share libraries"
            raise refusal(f"the layout has over {MAX_CHANNELS:,} channels", fix)
        channel = Channel(flag(reroutable, "reroutable"), Source.of_caller(past_libraries=True))
        self.channels += [channel] * count
        return FIRST_CHANNEL + first

    def route(
        self,
        color: ArrayLike,
        rx: ArrayLike = 0,
        tx: ArrayLike = 0,
        *,
        where: ArrayLike = True,
        switches: Sequence[Switch] = (),
        ring: ArrayLike = False,
        pop: ArrayLike = isa.Pop.NEVER,
        start: ArrayLike = 0,
        teardown: ArrayLike = False,
        filter: CounterFilter | RangeFilter | None = None,
        swap_x: ArrayLike = False,
        swap_y: ArrayLike = False,
    ) -> None:
        """Route `color` from the side `rx` to the sides `tx`. Each argument may differ from PE to PE.

        `switches` are the positions after that base route, and `start` is the first to be current.
        With `teardown` the color starts halted, and may go without a route until PE code sets one.
        A `filter` chooses which wavelets reach the core; the other sides get all.
        With `swap_x` or `swap_y`, what arrives along that axis is exchanged with color ^ 1 first.
        """
        if not isinstance(switches, Sequence) or not all(isinstance(switch, Switch) for switch in switches):
            raise refusal("switches must be a list of Switch", "write [Switch(rx=RAMP)]")
        if not isinstance(filter, CounterFilter | RangeFilter | None):
            fix = "give a CounterFilter, a SparseFilter or a RangeFilter"
            raise refusal(f"{quoted(filter)} is not a filter", fix)
        if len(self.routings) >= MAX_ROUTES:
            fix = "route many PEs in one call, with arrays computed from layout.x and layout.y"
            raise refusal(f"the layout has over {MAX_ROUTES:,} calls of route", fix)
        sides = [(rx, tx), *((switch.rx, switch.tx) for switch in switches)]
        pes, colors = self._pes(where), self.spread(color, "color")

        def each(value: Any, what: str, dtype: type = np.int64) -> np.ndarray:
            values = self.spread(value, what)
            if (core := core_of(values)).size == 1:
                return np.broadcast_to(core[0].astype(dtype), pes[0].shape)
            return self._kept(values[pes].astype(dtype))

        routing = Routing(
            pes,
            self._kept(np.unique(core_of(colors)).astype(np.int64)),
            each(colors, "color"),
            [(each(inputs, "rx"), each(outputs, "tx")) for inputs, outputs in sides],
            each(ring, "ring", bool),
            each(pop, "pop"),
            each(start, "start"),
            each(teardown, "teardown", bool),
            {name: each(value, name) for name, value in (vars(filter) if filter else {}).items()},
            each(swap_x, "swap_x", bool),
            each(swap_y, "swap_y", bool),
            Source.of_caller(past_libraries=True),
        )
        self.routings.append(routing)

    def stream(self, color: int) -> None:
        """Give a color to the host, which can then stream to and from the queues that have it."""
        self.route(whole_number(color, "a stream's color", 0, 255), where=False)
        self.streams[int(color)] = Source.of_caller()

    def compile(self, machine: PathLike | Machine = "wse3") -> Image:
        """Check the layout, and make the image that a `Runtime` runs."""
        machine = load_machine(machine)
        check_mesh(self.width, self.height, machine, self.source)
        kernels, placement, agreements, self._readings = translate_kernels(
            self.placements, self.x.shape, machine, self.source
        )
        routes = list(self.routings)
        program = Program(kernels, placement, routes, TERMS, self.channels, self.streams, agreements)
        image = compile_program(program, machine)
        warn_if_no_margin(self.width, self.height, machine, self.source)
        return image

    def _constants(self) -> dict[tuple[str, str], set[str]]:
        return constants_in(self._readings)

    def _pes(self, where: Any) -> Pes:
        """A list of them and no mask, so that many calls for few PEs each take little memory."""
        y, x = pes_of(self.spread(where, "where"))
        return self._kept(y), self._kept(x)

    def _kept(self, values: np.ndarray) -> np.ndarray:
        """Equal arrays share their memory."""
        data = values.tobytes()
        return np.frombuffer(self._data.setdefault(data, data), values.dtype)

    def spread(self, value: Any, what: str) -> np.ndarray:
        """A whole number for each PE."""
        return spread(value, self.x.shape, what)
