"""Wavelets that lie still in a wafer at rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wsesim.engine.model.buffers import MISSING
from wsesim.image.isa import NONE, PORT_NAMES, PORTS, QUEUES, RAMP
from wsesim.observe.diagnosis.wafer_view import WaferView


@dataclass(frozen=True)
class Stray:
    color: int
    pes: np.ndarray
    cause: str
    unheard_port: int = NONE  # the port that they came by, if the router does not listen to it

    @property
    def is_unheard(self) -> bool:
        return self.unheard_port != NONE

    def describe(self, view: WaferView) -> str:
        return f"wavelets of color {self.color} wait at {view.name(self.pes)}, {self.cause}"

    def sender(self, view: WaferView) -> int:
        """The PE that sent those at the first place, or NONE if the route has not always been the same."""
        pe, steps = int(self.pes[0]), view.wafer.chip["neighbour"][0]
        if self.color in view.image.rewritten or self.color in view.image.swaps:
            return NONE
        switches = view.image.switches[self.color].reshape(-1)
        sides = np.bitwise_or.reduce(switches["inputs"], axis=-1).tolist()
        for _ in sides:
            if sides[pe].bit_count() != 1:
                break
            if sides[pe] == 1 << RAMP:
                return pe
            pe += int(steps[sides[pe].bit_length() - 1])
        return NONE


def strays(view: WaferView) -> Iterator[Stray]:
    """The places where wavelets stop: those further back only queue up behind them."""
    tiles, is_filled = view.tiles, view.wafer.is_filled
    unread, all_halted = np.zeros(tiles.size, np.int64), tiles["halted"].copy()
    for queue in range(QUEUES):
        ends = tiles["inputs"][:, queue].copy()
        is_ignored = tiles["inputs_in_use"] >> queue & 1 == 0
        pes = np.flatnonzero((ends["slot"] != MISSING) & is_filled(ends["slot"]) & is_ignored)
        unread[pes] |= 1 << ends["color"][pes]
    for color in sorted(view.image.switches):
        halted, inputs = all_halted >> color & 1 == 1, view.routes["inputs"][:, color].copy()
        waiting = is_filled(view.routes["reader"][:, color])
        causes = {("where the color is in teardown", NONE): halted & waiting.any(axis=1)}
        for port in range(PORTS):
            unheard = waiting[:, port] & ~halted & (inputs >> port & 1 == 0)
            if color in view.host_colors:
                causes["for the host to stream them out", NONE] = unheard
            else:
                causes[f"whose router does not listen to the {PORT_NAMES[port]}", port] = unheard
        if view.wafer.chip["waits_for_queues"][0]:
            routes = view.routes[:, color]
            has_no_queue = (routes["outputs"] >> RAMP & 1 == 1) & (routes["writer"][:, RAMP] == MISSING)
            is_heard = inputs[:, np.newaxis] >> np.arange(PORTS) & 1 == 1
            causes["where no input queue has that color", NONE] = (
                has_no_queue & ~halted & (waiting & is_heard).any(axis=1)
            )
        causes["in an input queue that nothing reads", NONE] = unread >> color & 1 == 1
        for (cause, port), mask in causes.items():
            if mask.any():
                yield Stray(color, np.flatnonzero(mask), cause, port)
