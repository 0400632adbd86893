"""Time stamps around the host's copies and launches, in the DSL."""

import numpy as np

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Kernel,
    Layout,
    Program,
    Runtime,
    array,
    export,
    f32,
    input_queue,
    output_queue,
    pe,
    task,
    u16,
)
from wsesim.validation.kernels.harness import stamps

WAVE = 0  # a color
REPEATS = 4


class Stopwatch(Kernel):
    def __init__(self, words: int = 1) -> None:
        self.began, self.ended = array(u16, 3), array(u16, 3)
        self.data = array(f32, words)

    @export
    def tic(self) -> None:
        pe.timestamp(self.began)
        pe.release_host()

    @export
    def empty(self) -> None:
        pe.release_host()

    @export
    def toc(self) -> None:
        pe.timestamp(self.ended)
        pe.release_host()


class Commands(Program):
    """What one more blocking command adds between the stamps of PE (0, 0)."""

    command: str
    width: int
    height: int
    words: int

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        layout.place(Stopwatch(max(self.words, 1)))
        return layout

    def host(self, runtime: Runtime) -> dict:
        return {"each": (self._span(runtime, 1 + REPEATS) - self._span(runtime, 1)) / REPEATS}

    def _span(self, runtime: Runtime, commands: int) -> int:
        values = np.zeros(self.width * self.height * self.words, np.float32)
        area = 0, 0, self.width, self.height, self.words
        runtime.launch("tic", nonblock=True)
        for _ in range(commands):
            if self.command == "launch":
                runtime.launch("empty")
            elif self.command == "in":
                runtime.memcpy_h2d("data", values, *area)
            else:
                runtime.memcpy_d2h(values, "data", *area)
        runtime.launch("toc")
        return int(stamps(runtime, "ended")[0, 0] - stamps(runtime, "began")[0, 0])


class AlignedStopwatch(Stopwatch):
    def __init__(self, starts_wave: bool) -> None:
        super().__init__()
        self.starts_wave, self.reference, self.wave = starts_wave, array(u16, 3), input_queue(2, WAVE)
        if starts_wave:
            self.token, self.outbox = array(f32, 1), output_queue(2, WAVE)

    @export
    def arm(self) -> None:
        pe.start(self.data, self.wave, then=self.passed)
        pe.release_host()

    @export
    def align(self) -> None:
        if self.starts_wave:
            self.outbox[:] = self.token
        pe.unblock(self.aligned)

    @task
    def passed(self) -> None:
        pe.timestamp(self.reference)
        pe.activate(self.aligned)

    @task(blocked=True)
    def aligned(self) -> None:
        pe.release_host()


class EmptyLaunch(Program):
    """From the earliest stamp before a launch to the latest after it, on clocks aligned as the SDK does it.

    A wave goes east and south from PE (0, 0), and the host takes it to need one cycle for a hop.
    """

    width: int
    height: int

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        x, y = layout.x, layout.y
        is_first = (x == 0) & (y == 0)
        onward = np.where((y == 0) & (x < self.width - 1), EAST, 0) | np.where(y < self.height - 1, SOUTH, 0)
        layout.route(WAVE, np.where(is_first, RAMP, np.where(y == 0, WEST, NORTH)), RAMP | onward)
        layout.place(AlignedStopwatch(True), is_first)
        layout.place(AlignedStopwatch(False), ~is_first)
        return layout

    def host(self, runtime: Runtime) -> dict:
        runtime.launch("arm")
        runtime.launch("align")
        zero = stamps(runtime, "reference") - np.add.outer(range(self.height), range(self.width))
        for name in ("tic", "empty", "toc"):
            runtime.launch(name, nonblock=True)
        began, ended = (stamps(runtime, name) - zero for name in ("began", "ended"))
        return {"window": int(ended.max() - began.min())}
