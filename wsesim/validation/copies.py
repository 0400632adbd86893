"""The data sets of the host's copies and launches."""

from collections.abc import Callable, Iterator
from types import SimpleNamespace

from wsesim import Program, load_machine
from wsesim.validation.data_set import SIMULATED, Case, DataSet, Origin, Simulate, read_table
from wsesim.validation.kernels.stopwatch import Commands, EmptyLaunch

TARGET, BOUND = 0.15, 0.3
SOME_WORDS = 1 << 20  # for a bandwidth whose copy has no published size; the model's does not depend on it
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
