"""The data sets of kernels on several PEs of the vendor's simulator."""

from collections.abc import Iterator
from types import SimpleNamespace

from wsesim import Program
from wsesim.validation.data_set import (
    SIMULATED,
    USUAL_BOUND,
    Case,
    DataSet,
    Origin,
    Simulate,
    read_table,
    reported,
)
from wsesim.validation.kernels.chain_reduce import ChainReduce
from wsesim.validation.kernels.heat import Heat
from wsesim.validation.kernels.round_trip import RoundTrip
from wsesim.validation.kernels.traffic import Contention, Multicast, Relay, Transfer

SLOW_HEAT = (
    "unexplained: here the WSE-2 is slower than the WSE-3, and in the tiled stencil its tasks are faster"
)


def data_sets() -> Iterator[DataSet]:
    for wse, machine in SIMULATED.items():
        for table, case in (("round_trip", _round_trip), ("chain_reduce", _chain_reduce), ("heat", _heat)):
            cases = [case(row) for row in read_table(table, wse=wse)]
            yield DataSet(table.replace("_", "-"), machine, Origin.SIMULATOR, "cerebrus", cases)
    cases = [_trace(row) for row in read_table("fabric_traces")]
    yield DataSet("traces", SIMULATED[3], Origin.SECOND_HAND, "WaferSim", cases)


def _round_trip(row: SimpleNamespace) -> Case:
    note = ""
    if row.wse == 2 and row.pes <= (2 if row.outbound == "add_chain" else 8):
        shared = "the first PE sends and receives at once, which costs more than taking turns"
        note = shared if row.words > 1 else "the fixed cost is 2 cycles short"
    return Case(
        f"{row.outbound}, {row.pes} PEs, {row.words} words",
        row.cycles,
        reported(RoundTrip(pes=row.pes, words=row.words, adds=row.outbound == "add_chain")),
        fitted=row.words == 1 or (row.wse, row.outbound, row.pes) == (2, "routers", 2),
        note=note,
        bound=USUAL_BOUND if not note else 0.2 if row.outbound == "routers_b" else 0.1,
    )


def _chain_reduce(row: SimpleNamespace) -> Case:
    too_long = (row.wse, row.form) == (2, "store")
    return Case(
        f"{row.form}, {row.pes} PEs, {row.words} words",
        row.last_pe_cycles,
        reported(ChainReduce(form=row.form, pes=row.pes, words=row.words)),
        fitted=(row.form, row.words) == ("stream", 32) or (row.wse, row.pes) == (2, 8),
        note="a stage is 2 cycles too long; less would spoil the round trips" if too_long else "",
    )


def _heat(row: SimpleNamespace) -> Case:
    program = Heat(
        cells=row.cells_per_pe,
        pes=2 if row.variant == "two_pes" else 8,
        padded=row.variant == "padded",
        computes=row.variant != "no_arithmetic",
    )
    label = f"{row.variant}, {row.cells_per_pe} cells"
    note, bound = (SLOW_HEAT, 0.18) if row.wse == 2 else ("", USUAL_BOUND)
    is_fitted = row.cells_per_pe == 16
    return Case(label, row.cycles_per_step, reported(program), fitted=is_fitted, note=note, bound=bound)


def _trace(row: SimpleNamespace) -> Case:
    program: Program
    count, observed, shape = row.count, row.observed_at, f"{row.observed_at} of {row.count}"
    if row.family == "multicast":
        program = Multicast(hops=row.first_leg_hops, receivers=count, words=row.words, observed_x=observed)
        shape = f"{count} at {observed}"
    elif row.family == "contention":
        program = Contention(senders=count, words=row.words, observed_color=observed - 1)
    elif row.family == "relay":
        program = Relay(stages=count, words=row.words, observed_x=observed)
    else:
        hops = row.direction[0] * row.first_leg_hops + row.direction[-1] * row.second_leg_hops
        program, shape = Transfer(hops=hops, words=row.words), f"{row.direction} {len(hops)}"
    return Case(
        f"{row.family} {shape}, {row.words} words",
        row.cycles,
        lambda simulate: reported(program)(simulate) - _outside_the_routers(simulate),
        quick=row.words == 64,
    )


def _outside_the_routers(simulate: Simulate) -> float:
    """What stamps see and a trace does not: the time of one word, extrapolated to a path of no hops."""
    one, two = (reported(Transfer(hops=hops, words=1))(simulate) for hops in ("E", "EE"))
    return one - (two - one)
