"""The exchange compiler, which gives each message its cycle, and the checker of its schedules.

A message *claims* resources, each for some cycles from a fixed time after its send: its sender's port,
the channels on its way, and the port of each receiver. No two claims on one resource may overlap.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from wsesim.image.records import point
from wsesim.ipu.engine.entry_points import place_messages
from wsesim.ipu.engine.messages import Claim, Exchange, Sender
from wsesim.ipu.tensors import offsets, ramps
from wsesim.ipu.topology import Topology
from wsesim.machine import Machine


@dataclass(frozen=True)
class Schedule:
    """Resource n is the sending port of tile n, `tiles + n` its receiving port; the channels follow."""

    tiles: int
    claims: np.ndarray  # by message, with the claim that starts it first
    sends: np.ndarray  # each message's cycle, from the end of the barrier

    @property
    def starts(self) -> np.ndarray:
        return self.sends[self.claims["message"]] + self.claims["offset"]

    def ends_by_tile(self) -> np.ndarray:
        """When each tile has sent and received all; 0 for one that takes no part."""
        ends, is_port = np.zeros(self.tiles, np.int64), self.claims["resource"] < 2 * self.tiles
        cycles = (self.starts + self.claims["cycles"])[is_port]
        np.maximum.at(ends, self.claims["resource"][is_port] % self.tiles, cycles)
        return ends

    def code_bytes(self, machine: Machine) -> np.ndarray:
        resources, size = self.claims["resource"], machine["exchange.code_bytes"]
        words = self.claims["cycles"] - machine["exchange.message_cycles"]
        is_port = resources < 2 * self.tiles
        is_long = (resources < self.tiles) & (words > machine["exchange.long_words"])
        by_claim = np.where(is_long, size + size // 2, size)
        sizes = np.bincount(resources[is_port] % self.tiles, by_claim[is_port], self.tiles)
        return sizes.astype(np.int64) + size * (sizes > 0)


def compile_exchange(transfers: np.ndarray, machine: Machine, topology: Topology) -> Schedule:
    """Transfers of the same bytes to one IPU make one message, which all their receivers hear."""
    tiles = machine["system.ipus"] * machine["chip.tiles"]
    nodes = topology.node_of(transfers["receiver"])
    keys = np.stack([transfers["sender"], transfers["source"], transfers["bytes"], nodes])
    order = np.lexsort((transfers["receiver"], *keys[::-1]))
    transfers, keys, receivers = transfers[order], keys[:, order], transfers["receiver"][order]
    # A tile that wants the same bytes in two places has to hear them twice.
    is_new = np.append(True, np.diff(keys).any(axis=0) | (np.diff(receivers) == 0))
    message_of = np.cumsum(is_new) - 1  # for each transfer
    senders, _, sizes, ends = keys[:, is_new]  # for each message
    starts = topology.node_of(senders)

    hops, latencies, cycles = _hops(topology, starts, ends, sizes)
    words = -(-sizes // machine["exchange.word_bytes"])
    cycles = np.maximum(cycles, words) + machine["exchange.message_cycles"]
    hops["resource"] += 2 * tiles
    on_chip = topology.tile_latency(transfers["sender"], receivers)
    arrivals = np.where((starts == ends)[message_of], on_chip, latencies[message_of])
    # Past the last tile come the streaming memories, which have no ports.
    sending = _claims(np.arange(len(senders)), senders, 0, cycles)[senders < tiles]
    receiving = _claims(message_of, tiles + receivers, arrivals, cycles[message_of])[receivers < tiles]
    claims = np.concatenate([sending, hops, receiving])
    claims = claims[np.argsort(claims["message"], kind="stable")]
    firsts = np.searchsorted(claims["message"], np.arange(len(senders) + 1))
    # Each sender starts with the receiver after itself, so that they do not all want the same one first.
    turns = np.lexsort(((receivers[is_new] - senders) % tiles, senders))
    queues = np.append(np.flatnonzero(np.diff(senders, prepend=-1)), len(senders))
    schedule = Schedule(tiles, claims, _sends(claims, firsts, turns, queues))
    if problem := collision(schedule):
        raise AssertionError(f"the exchange compiler has a bug: {problem}")
    return schedule


def _sends(claims: np.ndarray, firsts: np.ndarray, turns: np.ndarray, queues: np.ndarray) -> np.ndarray:
    """Sender s has the messages in `turns` from `queues[s]` on."""
    senders = Sender.zeros(len(queues) - 1)
    senders["head"], senders["end"] = queues[:-1], queues[1:]
    sends = np.zeros(len(turns), np.int64)
    spans = {"claims": claims, "firsts": firsts, "turns": turns, "senders": senders, "sends": sends}
    spans |= {"free": np.zeros(claims["resource"].max() + 1, np.int64), "heap": np.arange(len(senders))}
    exchange = Exchange.zeros(1)
    for name, array in spans.items():
        point(exchange[name], array)
    place_messages(exchange)
    return sends


def collision(schedule: Schedule) -> str | None:
    """What is wrong with a schedule, if anything."""
    claims, starts = schedule.claims, schedule.starts
    if (schedule.sends < 0).any():
        return f"message {schedule.sends.argmin()} leaves before the barrier has ended"
    order = np.lexsort((starts, claims["resource"]))
    claims, starts = claims[order], starts[order]
    is_same = np.diff(claims["resource"]) == 0
    if (collides := is_same & (np.diff(starts) < claims["cycles"][:-1])).any():
        at = collides.argmax()
        kind, number = divmod(int(claims["resource"][at]), schedule.tiles)
        place = f"the {('sending', 'receiving')[kind]} port of tile {number}" if kind < 2 else "a link"
        first, second = claims["message"][at : at + 2]
        return f"messages {first} and {second} meet at {place} in cycle {starts[at + 1]}"
    return None


def _claims(*columns: np.ndarray | int) -> np.ndarray:
    """From the messages, the resources, the offsets and the cycles."""
    return unstructured_to_structured(np.stack(np.broadcast_arrays(*columns), axis=-1), Claim.dtype)


def _hops(
    topology: Topology, starts: np.ndarray, ends: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The claims on channels; and each message's latency, and its cycles on its slowest channel."""
    nodes = int(max(starts.max(), ends.max())) + 1
    pairs, pair_of = np.unique(starts * nodes + ends, return_inverse=True)
    routes, latencies = zip(*(topology.route(*divmod(pair, nodes)) for pair in pairs.tolist()), strict=True)
    lengths = np.array([len(route) for route in routes])
    hops = [(hop.channel, hop.offset, hop.bytes_a_cycle) for route in routes for hop in route]
    messages, places = ramps(lengths[pair_of])
    channels, delays, rates = np.reshape(hops, (-1, 3))[offsets(lengths)[pair_of[messages]] + places].T
    claims = _claims(messages, channels, delays, np.ceil(sizes[messages] / rates))
    slowest = np.zeros_like(sizes)
    np.maximum.at(slowest, messages, claims["cycles"])
    return claims, np.array(latencies)[pair_of], slowest
