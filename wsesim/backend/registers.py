"""Numbering the registers of one kernel or vertex. Each frame lies above those of all its callers."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import networkx as nx

from wsesim.backend.ir import Lifetime, Procedure, Register
from wsesim.backend.select import Code, Draft
from wsesim.errors import CompileError
from wsesim.image.isa import Op

MAX_REGISTERS = 2048

Span = list[int]  # the first and the last draft at which a register is in use


def number_registers(codes: list[Code], first: int) -> dict[Register, int]:
    """Those below `first` have fixed meanings."""
    spans = {code: _spans(code) for code in codes}
    mentioned = dict.fromkeys(register for own in spans.values() for register in own)
    numbers = {register: register.number for register in mentioned if register.number is not None}
    lasting = [each for each in mentioned if each.lifetime is Lifetime.KERNEL and each.number is None]
    numbers |= {register: first + place for place, register in enumerate(lasting)}
    # Callers mention these too, so the first to mention one need not be its owner.
    owners = {register: code for code in codes for register in _interface(code)}

    callers, frame_ends = _call_graph(codes), dict[Code, int]()
    for code in nx.topological_sort(callers):
        start = max(
            (frame_ends[caller] for caller in callers.predecessors(code)), default=first + len(lasting)
        )
        own = {each: span for each, span in spans[code].items() if owners.get(each, code) is code}
        kept = dict.fromkeys(
            [*_interface(code), *(each for each in own if each.lifetime is Lifetime.PROCEDURE)]
        )
        numbers |= {register: start + place for place, register in enumerate(kept)}
        temporaries = {each: span for each, span in own.items() if each.lifetime is Lifetime.TEMPORARY}
        frame_ends[code] = _share(_through_loops(temporaries, code), start + len(kept), numbers)
        if frame_ends[code] > MAX_REGISTERS:
            rule = f"{code.procedure.name} and its callers hold over {MAX_REGISTERS} values at once"
            raise CompileError(rule, "keep values in arrays", code.procedure.source)
    return numbers


def _interface(code: Code) -> list[Register]:
    procedure = code.procedure
    return [
        procedure.link,
        *(scalar.register for scalar in (*procedure.parameters, procedure.result) if scalar),
    ]


def _call_graph(codes: list[Code]) -> nx.DiGraph:
    by_procedure = {code.procedure: code for code in codes}
    indirect = [code for code in codes if code.procedure.is_indirect]
    graph = nx.DiGraph()
    graph.add_nodes_from(codes)
    for code in codes:
        for callee in code.procedure.callees:
            targets = [by_procedure[callee]] if isinstance(callee, Procedure) else indirect
            graph.add_edges_from((code, target) for target in targets)
    if any(code.procedure.is_recursive for code in codes):
        graph = _without_circles(graph)
    if not nx.is_directed_acyclic_graph(graph):
        circle = [caller.procedure for caller, _ in nx.find_cycle(graph)]
        named = min(circle, key=lambda procedure: procedure.is_generated)
        way = " -> ".join(procedure.name for procedure in (*circle, circle[0]))
        raise CompileError(
            f"{named.name} can call itself", f"PE code has no stack, so break {way}", named.source
        )
    return graph


def _without_circles(graph: nx.DiGraph) -> nx.DiGraph:
    """Those that may call one another are put in a row, so that their frames lie apart."""
    groups, rows = nx.condensation(graph), nx.DiGraph()
    order = {code: place for place, code in enumerate(graph)}
    members = {group: sorted(codes, key=order.__getitem__) for group, codes in groups.nodes("members")}
    rows.add_nodes_from(graph)
    for row in members.values():
        nx.add_path(rows, row)
    rows.add_edges_from((members[caller][-1], members[callee][0]) for caller, callee in groups.edges)
    return rows


def _spans(code: Code) -> dict[Register, Span]:
    spans: dict[Register, Span] = {}
    for place, draft in enumerate(code.drafts):
        for register in _mentioned(draft):
            spans.setdefault(register, [place, place])[1] = place
    return spans


def _mentioned(draft: Draft) -> Iterable[Register]:
    plain = draft.a, draft.b, draft.result
    return (*plain, *registers_in(draft.target)) if draft.op is Op.VECTOR else plain


def registers_in(fields: Any) -> Iterator[Register]:
    for value in fields.values() if isinstance(fields, dict) else fields:
        if isinstance(value, Register):
            yield value
        elif isinstance(value, (dict, list)):
            yield from registers_in(value)


def _through_loops(spans: dict[Register, Span], code: Code) -> dict[Register, Span]:
    """What is set before a loop and read in it must last for all its rounds."""
    for _, top, end in code.loops():
        for register in chain.from_iterable(map(_mentioned, code.drafts[top : end + 1])):
            if register in spans and spans[register][0] < top:
                spans[register][1] = max(spans[register][1], end)
    return spans


def _share(spans: dict[Register, Span], start: int, numbers: dict[Register, int]) -> int:
    """Give temporaries that are never in use together one number. Returns the first number left over."""
    taken: list[tuple[int, int]] = []  # a heap of numbers, by the last draft that uses each
    for register, (first, last) in spans.items():
        number = heapq.heappop(taken)[1] if taken and taken[0][0] < first else start + len(taken)
        heapq.heappush(taken, (last, number))
        numbers[register] = number
    return start + len(taken)
