"""The timing of an exchange: who waits at its barrier, how long each tile then takes, and local copies."""

from __future__ import annotations

import numpy as np

from wsesim.ipu.exchange import compile_exchange
from wsesim.ipu.graph import Graph
from wsesim.ipu.plan import Exchange
from wsesim.ipu.topology import Topology


def schedule_exchange(exchange: Exchange, graph: Graph, topology: Topology, used: np.ndarray) -> np.ndarray:
    """Fill in its cycles. Returns the bytes of code that it takes on each tile."""
    is_local = exchange.transfers["sender"] == exchange.transfers["receiver"]
    code = _time_copies(exchange, exchange.transfers[is_local], graph)
    if is_local.all():
        return code
    moved = exchange.transfers[~is_local]
    schedule = compile_exchange(moved, graph.machine, topology)
    ends = schedule.ends_by_tile()
    _set_barriers(exchange, moved, np.flatnonzero(ends), graph, topology, used)
    exchange.cycles, exchange.bytes = ends[exchange.members], int(moved["bytes"].sum())
    if max(moved["sender"].max(), moved["receiver"].max()) >= graph.tiles:
        exchange.cycles[:] = ends.max()  # all who wait at its barrier also wait for a remote buffer
    return code + schedule.code_bytes(graph.machine)


def _set_barriers(
    exchange: Exchange,
    moved: np.ndarray,
    active: np.ndarray,
    graph: Graph,
    topology: Topology,
    used: np.ndarray,
) -> None:
    """A barrier takes in all compute tiles, all I/O tiles or both: of one IPU, or of the whole system."""
    sending, receiving = (topology.node_of(moved[side]) % graph.ipus for side in ("sender", "receiver"))
    is_global = bool((sending != receiving).any())
    if exchange.rows:  # the tile that chooses the row takes part too
        row = exchange.rows.row
        active = np.append(active, row.tensor._tiles_of(np.array([row.index])))
        is_global |= bool(np.ptp(active // graph.tiles_per_ipu))
    zones = np.zeros(graph.tiles, np.int64) if is_global else np.arange(graph.tiles) // graph.tiles_per_ipu
    groups = 2 * zones + graph._is_io
    exchange.members = used[np.isin(groups[used], groups[active])]
    exchange.barriers = np.flatnonzero(np.diff(zones[exchange.members], prepend=-1))
    exchange.sync_cycles = topology.global_sync_cycles if is_global else graph.machine["sync.chip_cycles"]


def _time_copies(exchange: Exchange, copies: np.ndarray, graph: Graph) -> np.ndarray:
    """All workers share them, with a load and a store for each of the widest accesses."""
    machine = graph.machine
    set_up = machine["worker.vector_slots"] + 2 * machine["worker.operand_slots"]
    slots = set_up + 2 * -(-copies["bytes"] // machine["tile.access_bytes"])
    exchange.copiers, which = np.unique(copies["sender"], return_inverse=True)
    exchange.copy_cycles = machine["tile.launch_cycles"] + np.bincount(which, slots).astype(np.int64)
    return np.bincount(copies["sender"], minlength=graph.tiles) * machine["exchange.code_bytes"]
