"""Gathering a layout's routes by color, and checking them for the whole mesh with arrays."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

import numpy as np

from wsesim.backend.ir import Configure, OnQueue, Queue, Vector
from wsesim.backend.pes import first_pe, refuse_where, some_of
from wsesim.backend.program import Kernel, Program, Routing
from wsesim.backend.routing.filters import add_filters
from wsesim.backend.tasks import warn_if_reserved
from wsesim.errors import CompileError, Source
from wsesim.image import isa
from wsesim.image.isa import LINKS, NONE, PORT_NAMES, RAMP, STEP_X, STEP_Y, Op
from wsesim.image.routing import Switch, beyond, color_beyond, current_route
from wsesim.machine import Machine


def _first_uses(kernel: Kernel) -> dict[Queue, Source]:
    """Where vector operations first use each queue, leaving out those that code ties to other colors."""
    uses: dict[Queue, Source] = {}
    for vector in kernel.operations(Vector):
        for operand in vector.operands:
            if isinstance(operand, OnQueue):
                uses.setdefault(operand.queue, vector.source)
    retied = {operation.queue for operation in kernel.operations(Configure)}
    return {queue: source for queue, source in uses.items() if queue not in retied}


class Routes:
    def __init__(self, program: Program, machine: Machine, swaps: dict[int, np.ndarray]) -> None:
        self._program, self._machine, self._swaps = program, machine, swaps
        self._narrow = f"narrow {program.terms.where}"
        self.switches: dict[int, np.ndarray] = {}
        self.filters: dict[int, np.ndarray] = {}
        self.halted = np.zeros(program.placement.shape, np.uint32)
        self._origins: dict[int, np.ndarray] = {}  # which of the layout's routings each PE follows
        for number, routing in enumerate(program.routings):
            switches = self._spell_out(routing)
            for color in np.unique(routing.color if routing.color.size else routing.declared).tolist():
                self._declare(color, routing.source)
                self._add(color, routing, number, switches)
            add_filters(self.filters, routing, program.placement.shape, machine)

    def _spell_out(self, routing: Routing) -> np.ndarray:
        refuse = partial(refuse_where, routing)
        machine, (rx, tx) = self._machine, routing.positions[0]
        if len(routing.positions) > isa.SWITCH_POSITIONS:
            raise CompileError(
                "a color has a base route and at most three more", "drop a position", routing.source
            )
        switches = Switch.zeros(rx.shape)
        for position, (inputs, outputs) in enumerate(routing.positions):
            drops = (outputs == isa.NOWHERE) & self._program.is_raw
            refuse(
                (inputs | outputs * ~drops) >> isa.PORTS != 0,
                "rx or tx is no set of sides",
                "use WEST, EAST, NORTH, SOUTH, RAMP",
            )
            if not machine["router.several_inputs"]:
                rule = f"the route listens to several sides, which {machine.name} cannot do"
                refuse(np.bitwise_count(inputs) > 1, rule, "use a switch or another color")
            if position:
                rule = "a switch position listens to several sides, which only a base route can do"
                refuse(np.bitwise_count(inputs) > 1, rule, "give each side a position of its own")
            if position and not machine["router.switch_both_sides"]:
                rule = f"a switch position changes both rx and tx, which {machine.name} cannot do"
                refuse((inputs != 0) & (outputs != 0), rule, "use two positions, and advance twice")
            switches["inputs"][..., position], switches["outputs"][..., position] = inputs, outputs
            switches["last"][(inputs | outputs) != 0] = position
        if not self._program.is_raw:
            rule = "the route has only one of rx and tx"
            refuse((rx == 0) != (tx == 0), rule, f"give both, or {self._narrow}")
            refuse((rx == 0) & (switches["last"] > 0), "the switch has no base route", "give rx and tx")
        refuse(
            (routing.start < 0) | (routing.start > switches["last"]),
            "start is no position of the switch",
            "lower it",
        )
        refuse((routing.pop < 0) | (routing.pop > max(isa.Pop)), "pop is no pop mode", "use a member of Pop")
        refuse(
            (switches["last"] > 0) & ~np.isin(routing.color, machine["router.switch_colors"]),
            f"the color has no switches on {machine.name}",
            f"use one of {machine['router.switch_colors']}",
        )
        switches["position"], switches["ring"], switches["pop"] = routing.start, routing.ring, routing.pop
        return switches

    def _declare(self, color: int, source: Source) -> None:
        if color not in self.switches:
            self._check_color(color, source)
            warn_if_reserved(self._machine, "colors", "color", color, source)
            self.switches[color] = Switch.zeros(self.halted.shape)
            self._origins[color] = np.full(self.halted.shape, NONE, np.int32)

    def _add(self, color: int, routing: Routing, number: int, switches: np.ndarray) -> None:
        here = routing.color == color
        pes, switches = some_of(routing.pes, here), switches[here]
        origins = self._origins[color][pes]
        again = origins != NONE
        again[again] = self.switches[color][some_of(pes, again)] != switches[again]
        if again.any():
            earlier = self._program.routings[origins[again.argmax()]].source
            rule = f"{earlier} already routes color {color} at {first_pe(again, pes)}"
            raise CompileError(rule, f"{self._narrow}, or use another color", routing.source)
        self.switches[color][pes], self._origins[color][pes] = switches, number
        self.halted[some_of(routing.pes, here & routing.teardown)] |= 1 << color

    def _check_color(self, color: int, source: Source) -> None:
        colors = self._machine["router.colors"]
        if not 0 <= color < colors:
            raise CompileError(
                f"there is no color {color} on {self._machine.name}", f"use 0 to {colors - 1}", source
            )

    def _check_declared(self, color: int, source: Source) -> None:
        self._check_color(color, source)
        if color in self.switches:
            return
        # On a narrow mesh, one of two alternating colors may fall wholly outside `where`.
        for routing in self._program.routings:
            if color in routing.declared:
                self._declare(color, routing.source)
                return
        fix = f"route it with {self._program.terms.route}; if PE code routes it, just start it in teardown"
        raise CompileError(f"color {color} has no route", fix, source)

    def _source(self, color: int, mask: np.ndarray) -> Source:
        return self._program.routings[self._origins[color].flat[mask.argmax()]].source

    def check(self) -> set[int]:
        """Check the routes against one another and the queues. Returns the colors that code may reroute."""
        kernels, placement = self._program.kernels, self._program.placement
        rewritten: set[int] = set()
        received = np.zeros(placement.shape, np.int64)  # the colors that an input queue is or may be tied to
        for number, kernel in enumerate(kernels):
            here = placement == number
            for operation in kernel.operations(Configure):
                op, color, source = operation.op, operation.color, operation.source
                if op is Op.WRITE_SETTING and operation.position < isa.SWITCH_POSITIONS:
                    op = Op.SET_ROUTE
                elif op >= Op.READ_SETTING:
                    continue
                if isinstance(color, int):
                    self._check_declared(color, source)
                colors = {color} if isinstance(color, int) else set(self.switches)
                if op in (Op.SET_ROUTE, Op.SET_SWITCH, Op.TIE_OUTPUT) and colors & self._swaps.keys():
                    rule = f"this may change color {min(colors & self._swaps.keys())}, which swaps"
                    raise CompileError(rule, "name another color, as a constant", source)
                if op in (Op.SET_ROUTE, Op.SET_SWITCH):
                    rewritten |= colors
                elif op is Op.TIE_INPUT:
                    received[here] |= sum(1 << color for color in colors)
            received[here] |= self._check_queues(kernel, here)
        for color in self._swaps.keys() - self.switches.keys():
            self._check_declared(color, self._source(color ^ 1, self._swaps[color] != 0))
        if self._program.is_raw:
            return rewritten
        for color in self.switches:
            self._check_ends(color, received >> color & 1 == 1, color in rewritten)
            self._check_circles(color)
        self._check_ramps(rewritten)
        return rewritten

    def _check_ramps(self, rewritten: set[int]) -> None:
        # Kernels that share a library all hold its code, though each may play only one of its parts.
        holders: dict[Queue, list[int]] = defaultdict(list)
        uses: dict[Queue, Source] = {}
        for number, kernel in enumerate(self._program.kernels):
            for queue in kernel.queues:
                holders[queue].append(number)
            for queue, source in _first_uses(kernel).items():
                uses.setdefault(queue, source)
        for queue, source in uses.items():
            self._check_ramp(queue, np.isin(self._program.placement, holders[queue]), rewritten, source)

    def _check_ramp(self, queue: Queue, here: np.ndarray, rewritten: set[int], source: Source) -> None:
        """One PE whose ramp serves the queue is enough, since code may use it on only some."""
        colors, routed = queue.colors, []
        for color in map(int, np.unique(colors[here])):
            sides = self.switches[color]["outputs" if queue.is_input else "inputs"]
            if color in rewritten or (sides[here & (colors == color)] >> RAMP & 1).any():
                return
            if sides.any():
                routed.append(color)
        if routed:
            use, side = ("gives it to", "tx") if queue.is_input else ("takes it from", "rx")
            raise CompileError(
                f"color {routed[0]} leads nowhere: this uses {queue.side} queue {queue.id}, "
                f"and no PE of this kernel {use} the ramp",
                f"route color {routed[0]} with {side}=RAMP on the PEs that run this line",
                source,
            )

    def _check_queues(self, kernel: Kernel, here: np.ndarray) -> np.ndarray:
        """Returns the colors of the input queues, as a mask for each of the kernel's PEs."""
        tied = {side: np.zeros(int(here.sum()), np.int64) for side in ("input", "output")}
        for queue in kernel.queues:
            colors = queue.colors
            for color in np.unique(colors[here]):
                self._check_declared(int(color), queue.source)
            bit = np.left_shift(1, colors[here], dtype=np.int64)
            if (clash := tied[queue.side] & bit).any():
                rule = f"two {queue.side} queues are tied to color {colors[here][clash.argmax()]}"
                raise CompileError(rule, "share one queue, or use another color", queue.source)
            tied[queue.side] |= bit
        return tied["input"]

    def _twins(self, color: int) -> list[int]:
        """The colors that a wavelet of this one may come to have."""
        return [color, color ^ 1] if color in self._swaps else [color]

    def _ever(self, side: str, color: int) -> np.ndarray:
        return np.bitwise_or.reduce(self.switches[color][side], axis=-1)

    def _check_ends(self, color: int, received: np.ndarray, rewritten: bool) -> None:
        def refuse(wrong: np.ndarray, rule: str, fix: str) -> None:
            if wrong.any():
                rule = f"color {color} leads nowhere: {first_pe(wrong)} {rule}"
                raise CompileError(rule, fix, self._source(color, wrong))

        inputs = {twin: self._ever("inputs", twin) for twin in self._twins(color)}
        outputs = self._ever("outputs", color)
        for port in range(LINKS):
            sends, side, back = outputs >> port & 1 == 1, PORT_NAMES[port], PORT_NAMES[port ^ 1]
            refuse(
                sends & ~beyond(np.ones_like(sends), port),
                f"sends it {side}, off the mesh",
                self._narrow,
            )
            if rewritten:  # then code decides who listens
                continue
            for twin in inputs:
                deaf = beyond(inputs[twin], port) >> (port ^ 1) & 1 == 0
                deaf &= color_beyond(self._swaps, color, port, deaf.shape) == twin
                fix = f"route color {twin} there with rx={back.upper()}"
                refuse(sends & deaf, f"sends it {side}, and its neighbour does not listen to the {back}", fix)
        fix = f"give that PE {self._program.terms.input_queue} on color {color}, or take RAMP out of tx"
        refuse(
            (outputs >> RAMP & 1 == 1) & ~received,
            "sends it down the ramp, and has no input queue for it",
            fix,
        )

    def _check_circles(self, color: int) -> None:
        """Peel off routers that nothing feeds. Whatever is left feeds itself."""
        height, width = shape = self._program.placement.shape
        twins, size = self._twins(color), height * width
        routes = [current_route(self.switches[twin]) for twin in twins]
        # These arrays go over the routers of each twin in turn.
        fed = np.zeros(len(twins) * size, np.int64)  # by how many neighbours
        targets = np.full((LINKS, len(fed)), NONE, np.int32)  # whom each feeds through each link
        for port, target in enumerate(targets):
            listens = np.stack([beyond(inputs, port) >> (port ^ 1) & 1 == 1 for inputs, _ in routes]).ravel()
            sends = np.flatnonzero([outputs >> port & 1 for _, outputs in routes])
            arrives_as_twin = np.stack(
                [color_beyond(self._swaps, twin, port, shape) != color for twin in twins]
            )
            across = arrives_as_twin.ravel()[sends] * size + sends % size
            target[sends] = np.where(listens[across], across + STEP_X[port] + STEP_Y[port] * width, NONE)
            fed[target[target != NONE]] += 1
        front = np.flatnonzero(fed == 0)
        while front.size:
            reached = targets[:, front]
            reached = reached[reached != NONE]
            np.subtract.at(fed, reached, 1)
            front = np.unique(reached[fed[reached] == 0])
        if (circling := fed[:size].reshape(height, width) > 0).any():
            rule = f"color {color} goes round in a circle, which reaches {first_pe(circling)}"
            raise CompileError(rule, "let the route start and end at a ramp", self._source(color, circling))
