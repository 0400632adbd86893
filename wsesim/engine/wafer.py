"""Building the engine's state from an image and a machine, with arrays and no loop over PEs."""

from __future__ import annotations

import numpy as np

from wsesim.engine.state import NEVER, Chip, Route, Slot, Tile
from wsesim.lowered.image import Image, current_route
from wsesim.lowered.isa import LINKS, NONE, PORTS, RAMP, STEP_X, STEP_Y, Function, TaskTable, X, Y
from wsesim.lowered.records import point
from wsesim.machine import Machine

_LINE_BYTES = 64


class Wafer:
    """Owns the arrays that a `Chip` points into. Those over PEs are indexed [y, x]."""

    def __init__(self, image: Image, machine: Machine) -> None:
        self.image, self.machine = image, machine
        shape = image.placement.shape
        self.chip = Chip.zeros(1)
        self.tiles = Tile.zeros(shape)
        self.wake = np.full(shape, NEVER, np.int64)
        self.routes = Route.zeros((*shape, max(image.switches, default=NONE) + 1))
        self.registers = np.zeros((*shape, image.registers), np.int64)
        self.task_tables = np.array([kernel.table for kernel in image.kernels], TaskTable.dtype)
        self.memories: list[np.ndarray] = []  # for each kernel, a row of bytes for each of its PEs
        self.ranks = np.zeros(shape, np.int32)  # each PE's row there
        self._set_constants()
        self._set_cores()
        self._set_memories()
        self._set_routes()
        self.slots = self._make_buffers()
        for name in ("tiles", "slots", "wake", "task_tables"):
            point(self.chip[name], getattr(self, name))
        point(self.chip["code"], image.code)
        point(self.chip["vector_operations"], image.vector_operations)

    def _set_constants(self) -> None:
        chip, machine, constants = self.chip, self.machine, self.chip["constants"]
        chip["width"], chip["height"] = self.image.width, self.image.height
        chip["neighbour"] = np.add(STEP_X, np.multiply(STEP_Y, self.image.width))
        chip["colors"] = sum(1 << color for color in self.image.switches)
        for key, value in machine.constants().items():
            name = key.rpartition(".")[2]
            if name in (constants.dtype.names or ()):
                constants[name] = sum(1 << bit for bit in set(value)) if isinstance(value, list) else value
        for bits in (16, 32):
            widths = constants[f"widths_{bits}"][0]
            widths[:] = machine[f"vector.width_{bits}"]
            widths[[Function.MAXIMUM, Function.MINIMUM]] = machine[f"vector.compare_width_{bits}"]
        constants["widths_32"][0, [Function.MULTIPLY, Function.MULTIPLY_ADD]] = machine[
            "vector.multiply_width_32"
        ]

    def _set_cores(self) -> None:
        tiles, index = self.tiles, np.arange(self.tiles.size).reshape(self.tiles.shape)
        tiles["index"], tiles["kernel"], tiles["launch"] = index, self.image.placement, NEVER
        tiles["pc"] = tiles["last_pc"] = NONE
        self.registers[..., Y], self.registers[..., X] = np.indices(tiles.shape)
        point(tiles["registers"], self.registers, index * self.image.registers, self.image.registers)
        colors = self.routes.shape[-1]
        point(tiles["routes"], self.routes, index * colors, colors)
        for number, kernel in enumerate(self.image.kernels):
            here = self.image.placement == number
            tiles["blocked"][here] = kernel.blocked
            for name in ("listening", "main_priority"):
                tiles[name][here] = kernel.table[name]

    def _set_memories(self) -> None:
        for number, kernel in enumerate(self.image.kernels):
            here = self.image.placement == number
            pitch = -(-kernel.data_bytes // _LINE_BYTES) * _LINE_BYTES
            memory = np.zeros((int(here.sum()), pitch), np.uint8)
            self.memories.append(memory)
            self.ranks[here] = np.arange(len(memory))
            for name, size in (("words", 4), ("halves", 2)):
                spans = self.tiles[name][here]
                point(spans, memory, np.arange(len(memory)) * (pitch // size), -(-kernel.data_bytes // size))
                self.tiles[name][here] = spans
            for symbol in kernel.symbols.values():
                if symbol.initial is not None:
                    values = np.broadcast_to(symbol.initial, (*here.shape, symbol.length))[here]
                    memory[:, symbol.address : symbol.address + symbol.bytes].view(symbol.dtype)[:] = values

    def _set_routes(self) -> None:
        self.tiles["halted"] = self.image.halted
        self.routes["served"] = NONE
        for color, switches in self.image.switches.items():
            routes = self.routes[..., color]
            routes["switch"] = switches
            routes["inputs"], routes["outputs"] = current_route(switches)
            for port in reversed(range(PORTS)):
                routes["source"][routes["inputs"] >> port & 1 == 1] = port

    def _make_buffers(self) -> np.ndarray:
        """Give every tile the same rings of slots: one for each link and queue that the program can use."""
        image, machine = self.image, self.machine
        rings = _Rings()
        # A buffer holds at least what is under way at full rate, as a pipeline's own stages would.
        link_depth = max(
            machine["router.buffer_words"], machine["router.hop_cycles"] + machine["router.credit_cycles"]
        )
        links = {
            (color, port): rings.add(link_depth)
            for color, switches in image.switches.items()
            for port in range(LINKS)
            if color in image.rewritten or (switches["outputs"] >> port & 1).any()
        }
        queues = {
            (side, queue): rings.add(max(machine[f"queues.{side}_words"][queue], machine[ramp] + 1))
            for side, ramp in (("input", "router.to_core_cycles"), ("output", "router.to_router_cycles"))
            for queue in sorted({q for kernel in image.kernels for q in getattr(kernel, f"{side}_colors")})
        }
        first = 1 + self.tiles["index"] * rings.slots
        y, x = np.indices(self.tiles.shape)
        for (color, port), offset in links.items():
            to_x, to_y = x + STEP_X[port], y + STEP_Y[port]
            inside = (to_x >= 0) & (to_x < image.width) & (to_y >= 0) & (to_y < image.height)
            beyond = first + self.chip["neighbour"][0, port] * rings.slots
            self.routes["writer"][..., color, port] = np.where(inside, beyond + offset, 0)
            self.routes["reader"][..., color, port ^ 1] = first + offset
        for number, kernel in enumerate(image.kernels):
            here = np.nonzero(image.placement == number)
            for side, router_end in (("input", "writer"), ("output", "reader")):
                for queue, colors in getattr(kernel, f"{side}_colors").items():
                    ends, slot = self.tiles[f"{side}s"][..., queue], first[here] + queues[side, queue]
                    ends["slot"][here], ends["color"][here] = slot, colors[here]
                    self.routes[router_end][(*here, colors[here], RAMP)] = slot
        return rings.build(self.tiles.size)


class _Rings:
    """The slots of one tile."""

    def __init__(self) -> None:
        self.depths: list[int] = []

    @property
    def slots(self) -> int:
        return sum(self.depths)

    def add(self, depth: int) -> int:
        self.depths.append(depth)
        return self.slots - depth

    def build(self, tiles: int) -> np.ndarray:
        pattern = Slot.zeros(self.slots)
        pattern["readable"], pattern["next"], pattern["previous"] = NEVER, 1, -1
        for end, depth in zip(np.cumsum(self.depths), self.depths, strict=True):
            pattern["next"][end - 1], pattern["previous"][end - depth] = 1 - depth, depth - 1
        slots = Slot.zeros(1 + tiles * self.slots)
        slots["readable"][0] = slots["writable"][0] = NEVER
        slots[1:].view(np.uint8).reshape(tiles, pattern.nbytes)[:] = pattern.view(np.uint8)
        return slots
