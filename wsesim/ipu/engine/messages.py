"""Giving each message of an exchange its cycle."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.model.state import NEVER
from wsesim.image.records import I64, Record, Span

_CHOICES = 32  # among which a sender picks its next message
_PATIENCE = 64  # times that a sender gives way; without a limit, a crowd at one receiver would take long


class Claim(Record):
    message: I64
    resource: I64
    offset: I64
    cycles: I64


class Sender(Record):
    head: I64  # its messages lie from here to `end` among the turns
    end: I64
    free: I64  # NEVER once it has none
    waits: I64


class Exchange(Record):
    claims: Span[Claim]
    firsts: Span[I64]  # where each message's claims start, and where the last end
    turns: Span[I64]
    senders: Span[Sender]
    free: Span[I64]  # by resource
    heap: Span[I64]  # of the senders, the first to be free on top
    sends: Span[I64]  # the result, by message


@inline
def place_all(exchange: Exchange) -> None:
    """The sender that is free first sends whichever message can leave soonest."""
    claims, firsts, turns = exchange.claims, exchange.firsts, exchange.turns
    while exchange.senders[exchange.heap[0]].free != NEVER:
        sender = exchange.senders[exchange.heap[0]]
        best, soonest = _soonest_turn(exchange, sender)
        if soonest > sender.free and sender.waits < _PATIENCE:  # others may fit in before it
            sender.free, sender.waits = soonest, sender.waits + 1
        else:
            message, turns[best] = turns[best], turns[sender.head]
            exchange.sends[message], sender.head, sender.waits = soonest, sender.head + 1, 0
            for number in range(firsts[message], firsts[message + 1]):
                claim = claims[number]
                exchange.free[claim.resource] = soonest + claim.offset + claim.cycles
            sender.free = soonest + claims[firsts[message]].cycles if sender.head < sender.end else NEVER
        _sink_top(exchange)


@inline
def _soonest_turn(exchange: Exchange, sender: Sender) -> tuple[int, int]:
    best, soonest = 0, NEVER
    for turn in range(sender.head, min(sender.head + _CHOICES, sender.end)):
        cycle, message = sender.free, exchange.turns[turn]
        for number in range(exchange.firsts[message], exchange.firsts[message + 1]):
            claim = exchange.claims[number]
            cycle = max(cycle, exchange.free[claim.resource] - claim.offset)
        if cycle < soonest:
            best, soonest = turn, cycle
        if cycle == sender.free:
            break
    return best, soonest


@inline
def _sink_top(exchange: Exchange) -> None:
    heap, place = exchange.heap, 0
    while True:
        first = place
        for child in range(2 * place + 1, min(2 * place + 3, heap.length)):
            first = child if _is_before(exchange, heap[child], heap[first]) else first
        if first == place:
            return
        heap[place], heap[first], place = heap[first], heap[place], first


@inline
def _is_before(exchange: Exchange, sender: int, other: int) -> bool:
    free, others = exchange.senders[sender].free, exchange.senders[other].free
    return free < others or (free == others and sender < other)
