"""The traffic behind the fabric traces: async moves, all started by one launch.

`cycles` runs from the first sender's stamp to the observed receiver's. The simulated counters agree from PE
to PE, as the times in a trace do.
"""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, stamp
from wsesim.validation.kernels.routes import Place, at, route_chain, route_path, row

STEPS = {"E": (1, 0), "W": (-1, 0), "N": (0, -1), "S": (0, 1)}
SENDER_SPACING, SHARED_HOPS = 4, 8


def _report(runtime: Runtime, words: int, senders: list[Place], receiver: Place) -> dict:
    """The receiver must end with the messages of all senders."""
    messages = abs(sample(len(senders), words))
    for sender, message in zip(senders, messages, strict=True):
        runtime.write("data", message, *sender, 1, 1)
    runtime.launch("go")
    np.testing.assert_array_equal(runtime.read("data", *receiver, 1, 1)[0, 0], messages.ravel())
    return {"cycles": stamp(runtime, "ended", *receiver) - stamp(runtime, "began", *senders[0])}


class Transfer(CslProgram):
    hops: str  # a letter of STEPS for each
    words: int

    @property
    def path(self) -> list[Place]:
        places = np.cumsum([(0, 0), *(STEPS[hop] for hop in self.hops)], axis=0)
        return [(x, y) for x, y in (places - places.min(axis=0)).tolist()]

    def csl_layout(self) -> CslLayout:
        path = self.path
        layout = CslLayout(*np.max(path, axis=0) + 1)
        route_path(layout, 0, path)
        layout.place("traffic_sender", at(layout, path[0]), words=self.words, color_id=0)
        layout.place("traffic_receiver", at(layout, path[-1]), words=self.words)
        return layout

    def host(self, runtime: Runtime) -> dict:
        return _report(runtime, self.words, self.path[:1], self.path[-1])


class Multicast(CslProgram):
    hops: int
    receivers: int
    words: int
    observed_x: int

    def csl_layout(self) -> CslLayout:
        layout, spacing = CslLayout(self.hops + 1), self.hops // self.receivers
        taps = row(layout.width)[spacing::spacing]
        route_path(layout, 0, row(layout.width), taps)
        layout.place("traffic_sender", layout.x == 0, words=self.words, color_id=0)
        layout.place("traffic_receiver", at(layout, *taps), words=self.words)
        return layout

    def host(self, runtime: Runtime) -> dict:
        return _report(runtime, self.words, [(0, 0)], (self.observed_x, 0))


class Contention(CslProgram):
    senders: int
    words: int
    observed_color: int

    @property
    def last(self) -> int:
        return (self.senders - 1) * SENDER_SPACING + SHARED_HOPS

    def csl_layout(self) -> CslLayout:
        layout = CslLayout(self.last + 1)
        for color in range(self.senders):
            route_path(layout, color, row(layout.width)[color * SENDER_SPACING :])
            layout.place(
                "traffic_sender", layout.x == color * SENDER_SPACING, words=self.words, color_id=color
            )
        layout.place(
            "traffic_receiver",
            layout.x == self.last,
            words=self.words,
            colors=self.senders,
            observed=self.observed_color,
        )
        return layout

    def host(self, runtime: Runtime) -> dict:
        senders = row(self.senders * SENDER_SPACING)[::SENDER_SPACING]
        return _report(runtime, self.words, senders, (self.last, 0))


class Relay(CslProgram):
    stages: int
    words: int
    observed_x: int

    def csl_layout(self) -> CslLayout:
        layout = CslLayout(self.stages + 1)
        receives, sends = route_chain(layout, 0, row(layout.width))
        layout.place("traffic_sender", layout.x == 0, words=self.words, color_id=0)
        onward = {"relays": layout.x < self.stages, "onward_color": sends}
        layout.place("traffic_receiver", layout.x > 0, words=self.words, first_color=receives, **onward)
        return layout

    def host(self, runtime: Runtime) -> dict:
        return _report(runtime, self.words, [(0, 0)], (self.observed_x, 0))
