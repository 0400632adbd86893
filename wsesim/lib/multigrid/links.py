"""Blocking messages between neighbours in a row or a column of PEs."""

from typing import Any

import numpy as np

from wsesim import RAMP, Kernel, Layout, input_queue, output_queue, var

LOWER, UPPER = ENDS = 0, 1  # of an axis; 1 - end is the other one


class Links(Kernel):
    """`outboxes[end]` lead to the neighbour at that end, and `inboxes[end]` come from it.

    `place` is each PE's x or y, and `ports` are the sides towards the two ends. It uses four colors,
    and `queue` and the next.
    """

    def __init__(self, layout: Layout, place: np.ndarray, ports: tuple[Any, Any], queue: int) -> None:
        has = place > 0, place < place.max()
        self.has = [var(bool, each) for each in has]
        # Senders alternate two colors, since a router cannot both deliver a color and take it from its core.
        colors = [layout.channel(2) for _ in ENDS]
        self.outboxes, self.inboxes = [], []
        for end in ENDS:
            sent, received = colors[end] + place % 2, colors[1 - end] + 1 - place % 2
            layout.route(sent, RAMP, ports[end], where=has[end])
            layout.route(received, ports[end], RAMP, where=has[end])
            self.outboxes.append(output_queue(queue + end, sent))
            self.inboxes.append(input_queue(queue + end, received))

    def relay(self, end: Any, count: Any) -> None:
        """Pass words on towards an end."""
        self.outboxes[end][:] = self.inboxes[1 - end][:count]

    def all_reduce(self, words: Any, takes_maximum: bool) -> None:
        """The words go down the line and come back, so that all its PEs get the same bits."""
        if self.has[UPPER]:
            if takes_maximum:
                words[:] = max(words, self.inboxes[UPPER])
            else:
                words += self.inboxes[UPPER]
        if self.has[LOWER]:
            self.outboxes[LOWER][:] = words
            words[:] = self.inboxes[LOWER]
        if self.has[UPPER]:
            self.outboxes[UPPER][:] = words
