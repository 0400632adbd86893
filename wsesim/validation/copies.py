"""The data sets of the host's copies and launches, with the one kernel that stamps them."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace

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
    load_machine,
    output_queue,
    pe,
    task,
    u16,
)
from wsesim.validation.data_set import SIMULATED, Case, DataSet, Origin, Simulate, read_table
from wsesim.validation.kernels.harness import stamps

TARGET, BOUND = 0.15, 0.3
WAVE = 0
SOME_WORDS = 1 << 20  # for a bandwidth whose copy has no published size; the model's does not depend on it
REPEATS = 4
UNFITTED = "the model gives a row one rate in both directions"
AT_REST = "no PE gets a launch until the last one has ended on all PEs"


def data_sets() -> Iterator[DataSet]:
    rates = [_bandwidth(row) for row in read_table("copies", hardware=1)]
    yield DataSet("copies", "wse3", Origin.HARDWARE, "Le Xu", rates, TARGET)
    launches = [_empty_launch(row) for row in read_table("empty_launch")]
    yield DataSet("empty-launch", "wse3", Origin.HARDWARE, "HLRS", launches, TARGET)
    for machine in SIMULATED.values():
        costs = [_cost(row) for row in read_table("copies", hardware=0)]
        yield DataSet("copies", machine, Origin.SIMULATOR, "cerebrus", costs, TARGET)


def _bandwidth(row: SimpleNamespace) -> Case:
    words = max(SOME_WORDS // (row.width * row.height), 16)
    program = Commands(command=row.command, width=row.width, height=row.height, words=words)
    microseconds = 4 * words * row.width * row.height / (1000 * row.gigabytes_per_second)
    return Case(
        f"{row.command}, {row.width} x {row.height} PEs",
        round(microseconds * load_machine("wse3")["clock_mhz"]),
        _timed(program, row.channels, "each"),
        fitted=bool(row.fitted),
        note="" if row.fitted else UNFITTED,
        quick=row.width <= 64,
        bound=BOUND,
    )


def _cost(row: SimpleNamespace) -> Case:
    program = Commands(command=row.command, width=row.width, height=row.height, words=row.words)
    size = f"{row.width} x {row.height} x {row.words}, channels: {row.channels}"
    label = f"{row.command}, {size}" if row.words else row.command
    return Case(label, row.cycles, _timed(program, row.channels, "each"), fitted=bool(row.fitted))


def _empty_launch(row: SimpleNamespace) -> Case:
    program = EmptyLaunch(width=row.width_pes, height=row.height_pes)
    label = f"{program.width} x {program.height} PEs"
    is_small = program.width < 64
    predict, note = _timed(program, 1, "window"), "" if is_small else AT_REST
    return Case(label, row.window_cycles, predict, fitted=True, note=note, quick=is_small, bound=BOUND)


def _timed(program: Program, channels: int, key: str) -> Callable[[Simulate], float]:
    overrides = {"host.timed_copies": True, "host.channels": channels}
    return lambda simulate: simulate(program, overrides=overrides).program[key]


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
        return {
            "window": int((stamps(runtime, "ended") - zero).max() - (stamps(runtime, "began") - zero).min())
        }
