"""Programs and results for the tests of reports, traces and comparisons."""

import dataclasses
import json
import re

import numpy as np

from wsesim import (
    EAST,
    RAMP,
    WEST,
    Layout,
    Program,
    StateMachine,
    array,
    export,
    f32,
    input_queue,
    output_queue,
    pe,
    routine,
    state,
)
from wsesim.errors import Source

WORDS, COLOR = 64, 3
MARKUP = "</script><!--<script><img src=x onerror=alert(1)> & {{script}} \\1 é"


class Worker(StateMachine):
    def __init__(self, think):
        self.think = routine("think", think)
        self.x = array(f32, WORDS)
        self.inbox, self.outbox = input_queue(2, COLOR), output_queue(2, COLOR)

    @export
    def main(self):
        self.goto(self.THINK)

    @state
    def THINK(self):
        if pe.x == 0:
            pe.spend(self.think)
        return self.TALK

    @state
    def TALK(self):
        if pe.x == 0:
            pe.start(self.outbox, self.x, then=self.DONE, thread=2)
        else:
            self.x[:] = self.inbox
            return self.DONE

    @state
    def DONE(self):
        pe.release_host()


class Talk(Program):
    """PE 0 thinks, and then sends to PE 2 through a router with no kernel."""

    think: int = 5000

    def layout(self):
        layout = Layout(3)
        layout.place(Worker(self.think), layout.x != 1)
        for x, (source, target) in enumerate([(RAMP, EAST), (WEST, EAST), (WEST, RAMP)]):
            layout.route(COLOR, source, target, where=layout.x == x)
        return layout

    def host(self, runtime):
        runtime.launch("main")


def with_markup(result, folder):
    """The result of `Talk`, with markup wherever a user's text goes."""
    file = folder / "<i>&amp;.py"
    file.write_text(f"{MARKUP}\n", encoding="utf-8")
    profile, (kernel,) = result.profile, result._outline.kernels
    kernel = kernel | {
        "name": MARKUP,
        "symbols": [symbol | {"name": MARKUP} for symbol in kernel["symbols"]],
        "state_machines": [{"states": [MARKUP], "transitions": [(MARKUP, MARKUP)]}],
    }
    return dataclasses.replace(
        result,
        name=MARKUP,
        machine=MARKUP,
        options={"text": MARKUP},
        program={MARKUP: MARKUP},
        profile=dataclasses.replace(
            profile,
            states=[MARKUP if name == "TALK" else name for name in profile.states],
            lines=[(source and Source(str(file), 1), kind) for source, kind in profile.lines],
        ),
        _outline=dataclasses.replace(result._outline, kernels=[kernel]),
    )


def enlarged(result, size, states, lines, colors):
    """A made-up result on size x size PEs, whose arrays are views that take no memory. Cycles follow x."""

    def spread(*shape):
        return np.broadcast_to(np.arange(size).reshape(size, *[1] * len(shape)), (size, size, *shape))

    profile = dataclasses.replace(
        result.profile,
        cycles=128 * size,
        states=[f"STATE_{number}" for number in range(states)],
        by_state=spread(states, 6),
        work_by_state=np.ones((states, 2), int),
        lines=[(Source(__file__, number + 1), "scalar") for number in range(lines)],
        by_line=spread(lines),
        hops=spread(colors, 4),
        frame_cycles=size,
        busy=spread(128),
        waiting=np.broadcast_to(0, (size, size, 128)),
    )
    routes = dict.fromkeys(range(colors), np.broadcast_to([int(WEST), int(EAST)], (size, size, 2)))
    outline = dataclasses.replace(result._outline, routes=routes)
    return dataclasses.replace(result, pes=size**2, cycles=profile.cycles, profile=profile, _outline=outline)


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])
