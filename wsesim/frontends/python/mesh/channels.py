"""Refusing a channel that reaches a color's place only at run time. Only constants are given their colors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import networkx as nx

from wsesim.backend import ir
from wsesim.backend.program import FIRST_CHANNEL, Kernel
from wsesim.errors import CompileError
from wsesim.image.isa import Op

_CHANNEL = "a channel"


def check_channels(kernel: Kernel) -> None:
    uses = [each for each in kernel.operations(ir.Configure) if isinstance(each.color, ir.Scalar)]
    if not uses:
        return
    flows = nx.DiGraph(
        [(_node(a), _node(b)) for each in kernel.operations(ir.Operation) for a, b in _flows(each)]
    )
    flows.add_node(_CHANNEL)
    for storage in kernel.storage:
        if storage.initial is not None and not storage.holds_color and storage.initial.dtype.kind in "iu":
            flows.add_edge(_node(int(storage.initial.max())), storage)
    reached = nx.descendants(flows, _CHANNEL)
    for use in (use for use in uses if _node(use.color) in reached):
        fix = "name it as a constant, such as self.link, in each branch of an if; or use colors by number"
        raise CompileError("this color is a channel that is chosen at run time", fix, use.source)


def _flows(operation: ir.Operation) -> Iterator[tuple[Any, Any]]:
    """From where to where it passes a number on, perhaps with an offset."""
    match operation:
        case ir.Move(result, value) | ir.Arithmetic(result, Op.SUBTRACT, value):
            yield value, result
        case ir.Arithmetic(result, Op.ADD, a, b):
            yield from ((a, result), (b, result))
        case ir.Load(result, element):
            yield element, result
        case ir.Store(element, value):
            yield value, element
        case ir.Vector(destination=ir.InMemory(first), a=source):
            yield getattr(source, "first", source), first
        case ir.Call(ir.Procedure() as callee, arguments, result):
            yield from zip(arguments, callee.parameters, strict=True)
            yield callee.result, result


def _node(place: Any) -> Any:
    if isinstance(place, ir.Scalar):
        return place.register
    if isinstance(place, ir.Element):
        return place.storage or "any array"
    return _CHANNEL if isinstance(place, int) and FIRST_CHANNEL <= place < 2 * FIRST_CHANNEL else "nothing"
