"""What the report draws of the program itself, as plain data that outlives the runtime."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from wsesim.image.contents import Image, KernelImage
from wsesim.image.routing import current_route
from wsesim.machine import Machine

HAS_SWITCH = 1 << 7  # a bit beside a route's inputs


@dataclass(frozen=True)
class Outline:
    machine: Machine
    kernels: list[dict[str, Any]]
    routes: dict[int, np.ndarray]  # by color: [y, x, inputs or outputs], masks of ports before the run
    rewritten: set[int]  # the colors whose routes the code may change


def outline_of(image: Image, machine: Machine) -> Outline:
    pes = [int((image.placement == number).sum()) for number in range(len(image.kernels))]
    return Outline(
        machine=machine,
        kernels=[_kernel(kernel, count) for kernel, count in zip(image.kernels, pes, strict=True)],
        routes={color: _routes(switches) for color, switches in sorted(image.switches.items())},
        rewritten=set(image.rewritten),
    )


def _routes(switches: np.ndarray) -> np.ndarray:
    inputs, outputs = current_route(switches)
    inputs[switches["last"] > 0] |= HAS_SWITCH
    return np.stack([inputs, outputs], axis=-1)


def _kernel(kernel: KernelImage, pes: int) -> dict[str, Any]:
    return {
        "name": kernel.name,
        "pes": pes,
        "data_bytes": kernel.data_bytes,
        "code_bytes": kernel.code_bytes,
        "symbols": [
            {"name": s.name, "address": s.address, "bytes": s.bytes, "type": f"{s.dtype}[{s.length}]"}
            for s in kernel.symbols.values()
        ],
        "state_machines": [
            {"states": list(states.names.values()), "transitions": states.transitions}
            for states in kernel.state_machines
        ],
    }


def with_transitions(diagram: dict[str, Any], made: list[tuple[str, str]]) -> dict[str, Any]:
    """The compiler knows the transitions of states. Those that tasks make show only in a run."""
    names = set(diagram["states"])
    own = [pair for pair in made if names.issuperset(pair)]
    transitions = list(dict.fromkeys([*diagram["transitions"], *own]))
    return {"states": _in_order_of_flow(diagram["states"], transitions), "transitions": transitions}


def _in_order_of_flow(names: list[str], transitions: list[tuple[str, str]]) -> list[str]:
    """Reverse postorder, in which only the transitions that close a loop point backwards."""
    graph, start = nx.from_edgelist(transitions, nx.DiGraph), object()
    entries = [name for name in names if name not in graph or not graph.in_degree(name)]
    graph.add_edges_from((start, name) for name in entries + names)
    graph.add_node(start)
    *postorder, _start = nx.dfs_postorder_nodes(graph, start)
    return postorder[::-1]
