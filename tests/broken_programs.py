"""Parts for small programs that go wrong, and a way to read what they are told."""

import re
import textwrap
import warnings

import pytest

from wsesim import (
    EAST,
    RAMP,
    WEST,
    Deadlock,
    Layout,
    Runtime,
    StateMachine,
    array,
    export,
    f32,
    input_queue,
    output_queue,
    pe,
    state,
    task,
)


class Peer(StateMachine):
    """Runs `body` in a state."""

    def __init__(self, body, sends_on, receives_on):
        self.body, self.data = body, array(f32, 100)
        self.outbox, self.inbox = output_queue(2, sends_on), input_queue(3, receives_on)

    @export
    def main(self):
        self.goto(self.WORK)

    @state
    def WORK(self):
        self.body(self)

    @task(blocked=True)
    def finish(self):
        pe.release_host()


def release(self):
    pe.release_host()


def receive(self):
    self.data[:3] = self.inbox
    pe.release_host()


def send_two(self):
    self.outbox[:] = self.data[:2]
    pe.release_host()


def flood(self):
    self.outbox[:] = self.data
    pe.release_host()


def placed(west, east, width=2):
    """A body or a kernel at each end of a row. The west sends on color 4, and the east on color 5."""
    layout = Layout(width)
    layout.place(west if isinstance(west, Peer) else Peer(west, 4, 5), layout.x == 0)
    layout.place(east if isinstance(east, Peer) else Peer(east, 5, 4), layout.x == width - 1)
    return layout


def pair(west, east, width=2):
    layout, between = placed(west, east, width), width - 2
    layout.route(4, [RAMP, *[WEST] * between, WEST], [EAST, *[EAST] * between, RAMP])
    layout.route(5, [EAST, *[EAST] * between, RAMP], [RAMP, *[WEST] * between, WEST])
    layout.route(6)
    return layout


def diagnosis(layout, kind=Deadlock, **options):
    """The error or the first warning of a run of `main`, on which the engines must agree."""
    found = []
    for engine in ("fast", "tick"):
        with pytest.raises(kind) as caught, warnings.catch_warnings():
            warnings.simplefilter("error")
            with Runtime(layout, engine=engine, threads=1, **options) as runtime:
                runtime.launch("main")
        found.append(caught.value)
    assert str(found[0]) == str(found[1])
    return found[0]


def plain(message):
    """Without line numbers and cycles. Each line's text stays, and is looked up by that number."""
    message = re.sub(r"started [\d,]+ tasks", "started N tasks", str(message))
    return re.sub(r"cycle [\d,]*\d", "cycle N", re.sub(r"\S+\.py:\d+", "LINE", str(message)))


def assert_says(message, expected):
    assert plain(message) == textwrap.dedent(expected).strip("\n")
