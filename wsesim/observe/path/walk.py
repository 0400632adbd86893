"""Following a run's log back from its end, from each event to the one that it waited for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from wsesim.engine.fast.logs import BLOCKED, FIRST_THREAD, FULL, HELD
from wsesim.engine.history import History, Logged, Moves
from wsesim.engine.model.router import ALL_LINKS
from wsesim.engine.model.state import FROM_CORE, Happening
from wsesim.engine.wafer import Wafer
from wsesim.errors import Source
from wsesim.image.isa import LAUNCH_TASK, LINKS, MAIN_THREAD, NONE, RAMP, TEARDOWN_TASK
from wsesim.observe.critical_path import OF_HOST
from wsesim.observe.path.host import Finish, HostLog

CORE = "core"  # the kind of a leg, which only a replay can split up
_TRACED_PES = 3

Step = Callable[[], "Step | None"]


@dataclass(slots=True)
class Stretch:
    """A part of the path with one cause. One of the kind `CORE` is a leg, and becomes many segments."""

    tile: int
    start: int
    end: int
    kind: str
    source: Source | None


@dataclass
class SharedLink:
    first: Stretch
    cycles: int = 0
    turns: Counter[int] = field(default_factory=Counter)  # by color


@dataclass(frozen=True)
class BlockingSend:
    tile: int
    source: Source
    cycles: int  # for which it held the core
    work_after: int  # on the path, before the core next waits


class Walk:
    """Each step explains why something happened no sooner than `now`, moves `now` back, and gives the next.

    Where several causes end in the same cycle, it follows one of them.
    """

    def __init__(self, wafer: Wafer, history: History, host: HostLog, cycles: int) -> None:
        self._wafer, self._history, self._host, self._now = wafer, history, host, cycles
        self._machine, self._sources = wafer.machine, wafer.image.debug.sources
        self._neighbour = wafer.chip["neighbour"][0].tolist()
        self._unnamed: list[Stretch] = []  # in the fabric, until the walk comes to the thread behind them
        self.stretches: list[Stretch] = []
        self.by_constant = Counter[str]()  # cycles, outside the cores
        self.shared_links: dict[tuple[int, int], SharedLink] = {}  # by tile and port
        self.blocking_sends: list[BlockingSend] = []
        self.slow_hops: list[tuple[int, int]] = []  # when each starts, and its cycles beyond a usual hop's
        self.on_seams: list[tuple[Stretch, int]] = []  # each with the cycles that a seam has added to it
        step: Step | None = partial(self._after, Finish.of(wafer))
        while step and self._now:
            step = step()
        self.stretches.reverse()
        self.slow_hops.reverse()

    def _add(
        self, tile: int, start: int, kind: str, source: Source | None = None, constant: str = ""
    ) -> None:
        """The path reaches from `start` to `now` by this."""
        start = max(start, 0)
        if start >= self._now:
            return
        if constant:
            self.by_constant[constant] += self._now - start
        last = self.stretches[-1] if self.stretches else None
        is_alike = last and (last.tile, last.kind, last.source) == (tile, kind, source)
        if last and is_alike and kind != CORE:
            last.start = start
        else:
            self.stretches.append(Stretch(tile, start, self._now, kind, source))
            if source is None and kind != CORE:
                self._unnamed.append(self.stretches[-1])
        if constant.startswith("seam."):
            self.on_seams.append((self.stretches[-1], self._now - start))
        self._now = start

    def _name(self, source: Source | None) -> None:
        for stretch in self._unnamed:
            stretch.source = source
        self._unnamed.clear()

    # The host

    def _command(self, tile: int, kind: str) -> Step | None:
        command = self._host.command_before(self._now)
        if command is None:
            return partial(self._core, tile, self._now - 1)
        self._name(command.source)
        self._add(tile, command.sent, kind, command.source, "host.launch_cycles")
        return partial(self._after, command.after)

    def _after(self, finish: Finish) -> Step | None:
        """The host has waited for a tile, and then for its copies."""
        tile = finish.tile
        while self._now in self._host.copies:
            began, source = self._host.copies[self._now]
            self._add(tile, began, "copy", source)
        self._add(tile, finish.cycle, "other")
        last = self._now - 1
        if finish.is_in_core or finish.cycle > self._now:
            return partial(self._core, tile, last)
        if step := self._any_event(tile, last):
            return step
        sent = last - self._machine["router.to_router_cycles"]
        for thread, start in self._threads(tile, self._history.moves(tile, sent), sent):
            if (start.output, False) in self._wafer.image.streams:
                self._add(tile, sent, "hop", None, "router.to_router_cycles")
                return partial(self._thread, tile, thread)
        return partial(self._command, tile, "stream")

    # A core

    def _core(self, tile: int, busy: int) -> Step | None:
        """It was at work in the cycle `busy`, and has been ever since it last woke."""
        wake = self._history.latest(tile, busy, (Happening.WAKE, Happening.RESUME))
        work = self._now - (wake.cycle if wake else 0)
        self._add(tile, self._now - work, CORE)
        if wake is None:
            return None
        if wake.kind == Happening.WAKE:
            return self._wake(tile, wake)
        start = self._start(tile, MAIN_THREAD, wake.cycle)
        if start.input == NONE:
            held = wake.cycle - start.cycle + start.delay
            self.blocking_sends.append(BlockingSend(tile, self._sources[start.pc], held, work))
        return partial(self._completion, tile, MAIN_THREAD)

    def _wake(self, tile: int, wake: Logged) -> Step | None:
        now = self._now
        for thread in range(MAIN_THREAD):
            end = self._history.latest(tile, now, (Happening.END,), thread, since=now)
            if end and end.output == wake.number:
                return partial(self._completion, tile, thread)
        if wake.number == LAUNCH_TASK:
            return partial(self._command, tile, "launch")
        if wake.input != NONE and (step := self._delivery(tile, (wake.input,))):
            return step
        if wake.number == TEARDOWN_TASK and (colors := _colors(self._history.moves(tile, now))):
            return partial(self._router, tile, colors[0])
        if step := self._any_event(tile, now) or self._any_event(tile, now - 1):
            return step
        if (wake.input, True) in self._wafer.image.streams:
            return partial(self._command, tile, "stream")
        return partial(self._core, tile, now - 1)

    def _any_event(self, tile: int, cycle: int) -> Step | None:
        """For the rarer ways to wake a core, such as a FIFO or a flush, and for a tile's last cycle."""
        moves = self._history.moves(tile, cycle)
        if end := self._history.latest(tile, cycle, (Happening.END,), since=cycle):
            self._add(tile, cycle, "thread", self._sources[self._start(tile, end.number, cycle).pc])
            return partial(self._completion, tile, end.number)
        for thread, start in self._threads(tile, moves, cycle):
            self._add(tile, cycle, "transfer", self._sources[start.pc])
            return partial(self._thread, tile, thread)
        for color in _colors(moves):
            self._add(tile, cycle, "hop")
            return partial(self._router, tile, color)
        return None

    # A thread

    def _start(self, tile: int, thread: int, cycle: int) -> Logged:
        start = self._history.latest(tile, cycle, (Happening.START,), thread)
        assert start, "a thread moves only once it has been started"
        return start

    def _threads(self, tile: int, moves: Moves, cycle: int) -> list[tuple[int, Logged]]:
        numbers = (mover - FIRST_THREAD for mover in moves if mover >= FIRST_THREAD)
        return [(number, self._start(tile, number, cycle)) for number in numbers]

    def _completion(self, tile: int, thread: int) -> Step | None:
        start = self._start(tile, thread, self._now)
        for cycle in range(self._now, start.cycle - 1, -1):
            if FIRST_THREAD + thread in self._history.moves(tile, cycle):
                self._add(tile, cycle, "thread", self._sources[start.pc], "vector.completion_cycles")
                return partial(self._thread, tile, thread)
        return self._issue(tile, start)  # it had no elements

    def _issue(self, tile: int, start: Logged) -> Step:
        issued = start.cycle - start.delay
        self._add(tile, issued, "thread", self._sources[start.pc], "vector.start_cycles")
        return partial(self._core, tile, issued - int(self._wafer.image.code["cycles"][start.pc]))

    def _thread(self, tile: int, thread: int) -> Step | None:
        """It moves a wavelet now."""
        start, mover = self._start(tile, thread, self._now), FIRST_THREAD + thread
        source = self._sources[start.pc]
        self._name(source)
        facts, before = self._start_of_row(tile, mover, start.cycle, source)
        now = self._now
        if now == start.cycle:
            return self._issue(tile, start)
        if not _has(facts, HELD):
            step = self._delivery(tile, (start.input, start.second_input))
            return step or partial(self._command, tile, "stream")
        if _has(facts, BLOCKED):
            if start.output not in before:
                return partial(self._command, tile, "stream")
            self._add(tile, now - 1, "backpressure")
            return partial(self._router, tile, start.output)
        image = self._wafer.image
        is_irregular = image.vector_operations["is_irregular"][image.code["target"][start.pc]]
        for rival, its_start in self._threads(tile, before, now - 1):
            if its_start.wants & start.wants or is_irregular:  # or else it has served its FIFO
                self._add(tile, now - 1, "datapath", self._sources[its_start.pc])
                return partial(self._thread, tile, rival)
        for color in _colors(self._history.moves(tile, now)) if is_irregular else ():
            if self._wants(tile, color, now) >> FROM_CORE:  # its queue had to empty, to take another color
                return partial(self._router, tile, color)
        return partial(self._core, tile, now - 1)  # an operation in memory had the datapath

    def _start_of_row(self, tile: int, mover: int, first: int, source: Source | None) -> tuple[int, Moves]:
        """Go back through moves in successive cycles. Returns the first one's facts, and the cycle before."""
        cycle, moves = self._now, self._history.moves
        facts = moves(tile, cycle)[mover]
        while mover in (before := moves(tile, cycle - 1)) and cycle > first:
            cycle, facts = cycle - 1, before[mover]
        self._add(tile, cycle, "transfer", source)
        return facts, before

    def _delivery(self, tile: int, colors: tuple[int, ...]) -> Step | None:
        """If the router has put a wavelet into a queue just in time for now."""
        cycle = self._now - self._machine["router.to_core_cycles"]
        for color in _colors(self._history.moves(tile, cycle)):
            if color in colors:
                self._add(tile, cycle, "hop", None, "router.to_core_cycles")
                return partial(self._router, tile, color)
        return None

    # A router

    def _route(self, tile: int, color: int, cycle: int) -> tuple[int, int]:
        """Its input, and the parts of the router that it takes."""
        if logged := self._history.route(tile, color, cycle):
            return logged.input, logged.wants
        y, x = divmod(tile, self._wafer.image.width)
        route = self._wafer.routes[y, x, color]
        return int(route["source"]), int(route["outputs"]) | int(route["source"] == RAMP) << FROM_CORE

    def _wants(self, tile: int, color: int, cycle: int) -> int:
        return self._route(tile, color, cycle)[1]

    def _link(self, tile: int, port: int, name: str) -> int:
        return int(self._wafer.tiles["links"][name][(*divmod(tile, self._wafer.image.width), port)])

    def _is_seam(self, tile: int, port: int) -> bool:
        y, x = divmod(tile, self._wafer.image.width)
        return port < LINKS and self._wafer.links.is_seam(x, y, port)

    def _router(self, tile: int, color: int) -> Step | None:
        """It moves a wavelet now."""
        facts, before = self._start_of_row(tile, color, 0, None)
        now = self._now
        source, wants = self._route(tile, color, now)
        if not _has(facts, HELD):
            return self._from_core(tile, color) if source == RAMP else self._from_link(tile, color, source)
        if _has(facts, BLOCKED):
            port = _lowest(facts >> FULL or wants)
            return self._room_in_queue(tile, color) if port == RAMP else self._room(tile, color, port)
        for rival in _colors(before):
            if shared := wants & self._wants(tile, rival, now - 1):
                return self._take_turns(tile, rival, _lowest(shared), now - 1)
        for port in _ports(wants & ALL_LINKS):
            cycle = now - 1 - self._link(tile, port, "rest_cycles")
            for rival in _colors(self._history.moves(tile, cycle)):
                if _has(self._wants(tile, rival, cycle), port):  # the link has rested since
                    if rival != color:
                        return self._take_turns(tile, rival, port, cycle)
                    constant = "seam.word_cycles" if self._is_seam(tile, port) else "router.rest_cycles"
                    self._add(tile, cycle, "transfer", None, constant)
                    return partial(self._router, tile, color)
        return partial(self._core, tile, now - 1)  # it has set the route, or tied the queue

    def _take_turns(self, tile: int, rival: int, port: int, cycle: int) -> Step:
        cycles = self._now - cycle
        self._add(tile, cycle, "link", None, "seam.word_cycles" if self._is_seam(tile, port) else "")
        if (tile, port) not in self.shared_links:
            self.shared_links[tile, port] = SharedLink(self.stretches[-1])
        self.shared_links[tile, port].cycles += cycles
        self.shared_links[tile, port].turns[rival] += 1
        return partial(self._router, tile, rival)

    def _from_core(self, tile: int, color: int) -> Step:
        cycle = self._now - self._machine["router.to_router_cycles"]
        self._add(tile, cycle, "hop", None, "router.to_router_cycles")
        senders = self._threads(tile, self._history.moves(tile, cycle), cycle)
        chosen = [thread for thread, start in senders if start.output == color] or [senders[0][0]]
        return partial(self._thread, tile, chosen[0])

    def _from_link(self, tile: int, color: int, port: int) -> Step:
        feeder = tile + self._neighbour[port]
        delay = self._link(feeder, port ^ 1, "delay")
        cycle, (y, x) = self._now - delay, divmod(feeder, self._wafer.image.width)
        for constant, cycles in self._wafer.links.causes_of_delay(x, y, port ^ 1, delay).items():
            self._add(feeder, self._now - cycles, "hop", None, constant)
        if (extra := delay - self._machine["router.hop_cycles"]) > 0:
            self.slow_hops.append((cycle, extra))
        its_color = self._color_at(feeder, color, cycle, lambda _, outputs: _has(outputs, port ^ 1))
        return partial(self._router, feeder, its_color)

    def _room(self, tile: int, color: int, port: int) -> Step:
        taker = tile + self._neighbour[port]
        cycle = self._now - self._link(taker, port ^ 1, "credit")
        constant = "seam.crossing_cycles" if self._is_seam(tile, port) else "router.credit_cycles"
        self._add(taker, cycle, "backpressure", None, constant)
        its_color = self._color_at(taker, color, cycle, lambda source, _: source == port ^ 1)
        return partial(self._router, taker, its_color)

    def _color_at(self, tile: int, color: int, cycle: int, fits: Callable[[int, int], bool]) -> int:
        """A neighbour may know a color as its twin."""
        if color not in self._wafer.image.swaps:
            return color
        twins = [each for each in (color, color ^ 1) if each in self._history.moves(tile, cycle)]
        return max(twins, key=lambda twin: fits(*self._route(tile, twin, cycle)))

    def _room_in_queue(self, tile: int, color: int) -> Step:
        cycle = self._now - 1
        self._add(tile, cycle, "backpressure")
        for thread, start in self._threads(tile, self._history.moves(tile, cycle), cycle):
            if color in (start.input, start.second_input):
                return partial(self._thread, tile, thread)
        return partial(self._core, tile, cycle)  # a task has taken the wavelet

    @property
    def legs(self) -> np.ndarray:
        """The tile, the start and the end of each."""
        legs = [(each.tile, each.start, each.end) for each in self.stretches if each.kind == CORE]
        return np.array(legs, np.int64).reshape(-1, 3)

    def busiest_pes(self) -> list[tuple[int, int]]:
        """The few on which the path spends most time."""
        cycles, width = Counter[int](), self._wafer.image.width
        for each in self.stretches:
            cycles[each.tile] += (each.end - each.start) * (each.kind not in OF_HOST)
        return [(tile % width, tile // width) for tile, _ in cycles.most_common(_TRACED_PES)]


def _colors(moves: Moves) -> list[int]:
    return [mover for mover in moves if mover < FIRST_THREAD]


def _has(mask: int, bit: int) -> bool:
    return bool(mask >> bit & 1)


def _ports(mask: int) -> list[int]:
    return [port for port in range(mask.bit_length()) if _has(mask, port)]


def _lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
