"""A copy of all that one PE holds, in the DSL's terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wsesim.errors import Source, whereabouts
from wsesim.image.contents import Symbol, bf16_values
from wsesim.image.isa import LINKS, MAIN_THREAD, NONE, QUEUE_TASKS, RAMP
from wsesim.image.routing import Port

if TYPE_CHECKING:
    from wsesim.observe.diagnosis.wafer_view import WaferView


class Wavelet(NamedTuple):
    bits: int
    control: bool

    def __str__(self) -> str:
        return f"{'control ' * self.control}{self.bits:#010x}"


@dataclass(frozen=True)
class Queue:
    color: int
    wavelets: list[Wavelet]  # from the oldest on, with those that are still on the ramp


@dataclass(frozen=True)
class Route:
    rx: Port
    tx: Port
    position: int  # of the switch
    teardown: bool
    wavelets: dict[Port, list[Wavelet]]  # by the link that they came over, or are still on


@dataclass(frozen=True)
class Thread:
    source: Source
    remaining: int  # elements
    input: int | None  # queue ids
    output: int | None


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot:
    """What `Runtime.inspect` returns. docs/debugging.md describes the fields."""

    pe: tuple[int, int]
    cycle: int
    kernel: str | None
    state: str | None
    stack: list[Source]
    variables: dict[str, Any]
    inputs: dict[int, Queue]
    outputs: dict[int, Queue]
    routes: dict[int, Route]
    threads: dict[int | str, Thread]
    activated: list[str]
    blocked: list[str]
    holds_host: bool

    def __repr__(self) -> str:
        head = f"{whereabouts(self.pe, self.cycle, self.state)}: {self.kernel or 'no kernel'}"
        return "\n  ".join([head + ", holding the host" * self.holds_host, *self._lines()])

    def _lines(self) -> Iterator[str]:
        for depth, source in enumerate(self.stack):
            yield source.quote("called from " if depth else "at ")
        for name, value in self.variables.items():
            yield f"{name} = {np.array2string(np.asarray(value), threshold=8, max_line_width=1000)}"
        for label, tasks in (("activated", self.activated), ("blocked", self.blocked)):
            if tasks:
                yield f"{label}: {', '.join(tasks)}"
        for key, thread in self.threads.items():
            name = "main thread" if key == "main" else f"microthread {key}"
            yield f"{name}: {thread.remaining:,} to go in {thread.source}: {thread.source.text}"
        for side, queues in (("input", self.inputs), ("output", self.outputs)):
            for number, queue in queues.items():
                yield f"{side} queue {number}, color {queue.color}: {_listed(queue.wavelets) or 'empty'}"
        for color, route in self.routes.items():
            notes = [f"{route.rx.name} -> {route.tx.name}" if route.rx else "no route"]
            if route.position:
                notes.append(f"switch position {route.position}")
            if route.teardown:
                notes.append("in teardown")
            notes += [f"from {port.name}: {_listed(wavelets)}" for port, wavelets in route.wavelets.items()]
            yield f"color {color}: {'; '.join(notes)}"


def _listed(wavelets: list[Wavelet]) -> str:
    return ", ".join(map(str, wavelets))


def take_snapshot(view: WaferView, pe: int) -> Snapshot:
    tile, kernel, routes = view.tiles[pe], view.kernel(pe), view.routes[pe]
    names = sorted(kernel.task_names.items()) if kernel else []
    inputs = {queue: tile["inputs"][queue] for queue in sorted(kernel.input_colors if kernel else ())}
    outputs = {queue: tile["outputs"][queue] for queue in sorted(kernel.output_colors if kernel else ())}
    return Snapshot(
        pe=view.place(pe),
        cycle=view.cycle,
        kernel=kernel.name if kernel else None,
        state=view.state(pe),
        stack=view.stack(pe),
        variables=_variables(view, pe),
        inputs={
            queue: Queue(int(end["color"]), _wavelets(view, end["slot"])) for queue, end in inputs.items()
        },
        outputs={
            queue: Queue(int(end["color"]), _wavelets(view, routes["reader"][end["color"], RAMP]))
            for queue, end in outputs.items()
        },
        routes=dict(_routes(view, pe)),
        threads={
            "main" if index == MAIN_THREAD else index: Thread(
                view.image.debug.sources[thread["pc"]],
                int(thread["remaining"]),
                *(None if thread[side] == NONE else int(thread[side]) for side in ("input", "output")),
            )
            for index, thread in enumerate(view.threads[pe])
            if tile["running"] >> index & 1
        },
        activated=[name for slot, name in names if slot < QUEUE_TASKS and tile["activated"] >> slot & 1],
        blocked=[name for slot, name in names if tile["blocked"] >> slot & 1],
        holds_host=bool(tile["holds_host"]),
    )


def _variables(view: WaferView, pe: int) -> dict[str, Any]:
    if (kernel := view.kernel(pe)) is None:
        return {}
    memory = view.wafer.read(np.array([pe]), 0, kernel.data_bytes)[0]
    return {name: _value(symbol, memory) for name, symbol in kernel.symbols.items()}


def _value(symbol: Symbol, memory: np.ndarray) -> Any:
    address = symbol.address
    if symbol.pointer is not None:
        address = int(symbol.address_in(memory[symbol.pointer : symbol.pointer + 2], len(memory)))
    elements = memory[address : address + symbol.bytes].view(symbol.dtype)
    values = bf16_values(elements) if symbol.is_bf16 else elements
    return values.reshape(symbol.shape) if symbol.shape else values[0] if len(values) == 1 else values


def _routes(view: WaferView, pe: int) -> Iterator[tuple[int, Route]]:
    """Leaves out the colors that have nothing to do with this router."""
    for color in sorted(view.image.switches):
        route, teardown = view.routes[pe, color], bool(view.tiles["halted"][pe] >> color & 1)
        buffers = {Port(1 << port): _wavelets(view, route["reader"][port]) for port in range(LINKS)}
        buffers = {port: wavelets for port, wavelets in buffers.items() if wavelets}
        if route["inputs"] or teardown or buffers:
            rx, tx = Port(int(route["inputs"])), Port(int(route["outputs"]))
            yield color, Route(rx, tx, int(route["switch"]["position"]), teardown, buffers)


def _wavelets(view: WaferView, oldest: int) -> list[Wavelet]:
    wavelets: list[Wavelet] = []
    index = oldest
    while view.wafer.is_filled(np.asarray(index)) and not (wavelets and index == oldest):
        slot = view.wafer.slots[index]
        wavelets.append(Wavelet(int(slot["payload"]), bool(slot["control"])))
        index = int(index) + int(view.wafer.following[index])
    return wavelets
