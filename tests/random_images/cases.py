"""A seed's machine and image, and what the host does with them."""

import random
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from random_images.channels import CORE, KINDS, Channel, draw_filters, draw_switches
from random_images.code import Code
from random_images.kernels import KernelWriter
from random_images.operations import ARENA, INPUTS, OUTPUTS, REGISTERS, ROLES, SIDES, WORDS
from random_programs.machines import draw_system
from wsesim.errors import Source
from wsesim.image.contents import Entry, Image, KernelImage, Symbol
from wsesim.image.debug import Debug, Message
from wsesim.image.isa import NONE, QUEUES, Type
from wsesim.machine import load_machine

_WORD = np.dtype(np.uint32)
_ODD_FLOATS = np.array([np.inf, -np.inf, np.nan, 0, 3e38], np.float32)
_EXTREMES = [
    ("core.task_entry_cycles", 65),
    ("vector.start_cycles", 70),
    ("vector.completion_cycles", 64),
    ("router.die_crossing_cycles", 130),
    ("router.hop_cycles", 17),
    ("router.buffer_words", 64),
    ("router.burst_words", 33),
    ("router.burst_words", 1024),
    ("router.rest_cycles", 70),
    ("router.to_router_cycles", 32),
]
_EVERYTHING = {
    "router.colors": 32,
    "router.switch_colors": list(range(32)),
    "router.filters": 32,
    "router.several_inputs": True,
    "router.color_swap": True,
    "vector.two_inputs": True,
    "host.stream_colors": QUEUES,
}


@dataclass(frozen=True)
class Round:
    """The host may send a launch and streams. Then it pauses after so many cycles, or sooner at a rest."""

    cycles: int
    launched: float  # the share of PEs
    fuel: int
    streamed: int  # words
    stride: int  # the cycles between two calls of the engine


class Case:
    def __init__(self, seed, large=False):
        self.seed = seed
        rng, self._numbers = random.Random(seed), np.random.default_rng(seed)
        self.threads = (2, 3, 8) if large else (1,)
        self.is_profiled, self.is_native = rng.random() < 0.25, rng.random() < 0.025
        self.has_odd_links = rng.random() < 0.12
        self.machine = _draw_machine(rng, draw_system(random.Random(f"system {seed}")))
        self.rounds = [_draw_round(rng, number == 0) for number in range(rng.randint(2, 4))]
        # After which round the state goes through a checkpoint's arrays, and the engines before and after.
        self.handover = rng.randrange(len(self.rounds) - 1) if rng.random() < 0.15 else NONE
        pairs = [("tick", "fast"), ("tick", "fast"), ("fast", "fast"), ("fast", "tick")]
        self.engines = ("fast",) if self.handover == NONE else rng.choice(pairs)
        self.channels, self._shape = _draw_channels(rng), _draw_shape(rng, large)
        self.image = self._draw_image(rng)

    def __str__(self):
        shown = "is_profiled", "is_native", "has_odd_links", "engines", "handover", "rounds", "channels"
        return "\n".join(f"# {name}: {getattr(self, name)}" for name in shown)

    def _draw_image(self, rng):
        shape, halted = self._shape, np.zeros(self._shape, np.uint32)
        image = Image(self.machine, [], None, None, None, None, REGISTERS, {}, halted, set(), is_raw=True)
        memory = np.zeros((*shape, WORDS), np.uint32)
        memory[..., :ARENA] = self._draw_floats(rng).view(np.uint32)
        for channel in self.channels:
            self._route(rng, image, channel, memory)
        image.placement = self._place(rng, memory[..., ROLES] >> INPUTS != 0)
        code = Code(rng, rng.choice([[1], [1], [0, 0, 1], [0, 1, 2, 5]]))
        wildness, mischief = rng.choice([0, 0, 0.3]), 0.05 * (rng.random() < 0.1)
        for code.kernel in range(image.placement.max() + 1):
            shares_outputs = not self.machine["core.named_microthreads"]
            writer = KernelWriter(rng, code, self.channels, wildness, mischief, shares_outputs)
            image.kernels.append(self._kernel(f"kernel{code.kernel}", writer, memory))
        image.code, image.vector_operations = code.tables()
        image.debug = Debug([*map(_line, range(code.here))], messages=[Message(((Type.U32, ""),))])
        return image

    def _draw_floats(self, rng):
        floats = self._numbers.random((*self._shape, ARENA), np.float32)
        count = int(floats.size * rng.choice([0, 0.01, 0.1]))
        floats.flat[self._numbers.integers(floats.size, size=count)] = np.resize(_ODD_FLOATS, count)
        return floats

    def _route(self, rng, image, channel, memory):
        """Give a channel its routes, and tell each PE what it can do there."""
        (height, width), numbers, color, queue = self._shape, self._numbers, channel.color, channel.queue
        switches = draw_switches(rng, channel, width, height)
        image.switches |= dict.fromkeys(channel.colors, switches)
        sends, receives = (
            switches[side].view(np.uint32)[..., 0] & CORE * 0x01010101 != 0 for side in ("inputs", "outputs")
        )
        roles = memory[..., ROLES]
        match channel.kind:
            case "filtered":
                image.filters[color] = draw_filters(rng, numbers, self._shape)
                roles[image.filters[color]["is_set"]] |= 1 << queue
            case "swapped":
                image.swaps |= dict.fromkeys(
                    channel.colors, numbers.integers(16, size=self._shape, dtype=np.uint8)
                )
            case "halted":
                image.halted[(sends | receives) & (numbers.random(self._shape) < 0.3)] |= 1 << color
            case "rewritten":
                image.rewritten.add(color)
                inputs, outputs = (switches[side][..., 0].astype(np.uint32) for side in ("inputs", "outputs"))
                memory[..., SIDES + queue] = inputs | (outputs | CORE * receives) << 8
            case "host":
                image.streams += [(color, True), (color, False)]
                sends = receives = np.ones(self._shape, bool)
        roles[sends] |= 1 << OUTPUTS + queue
        roles[receives] |= 1 << INPUTS + queue

    def _place(self, rng, has_role):
        """Some PEs that no net starts or ends at have no kernel."""
        placement = self._numbers.integers(rng.choice([1, 1, 2]), size=self._shape)
        placement[~has_role & (self._numbers.random(self._shape) < 0.3)] = NONE
        placement[0, 0] = 0
        return placement

    def _kernel(self, name, writer, memory):
        symbols = {"memory": Symbol("memory", 0, WORDS, _WORD, memory, _line(0))}
        kernel = KernelImage(name, writer.table, symbols, 4 * WORDS)
        kernel.exports["main"] = Entry(writer.main, {"fuel": _WORD}, _line(0))
        for channel in self.channels:
            colors = np.full(self._shape, channel.color)
            kernel.input_colors[channel.queue] = kernel.output_colors[channel.queue] = colors
            if channel.kind == "swapped":  # half of what arrives has the other color
                kernel.input_colors[channel.queue] = colors ^ self._numbers.integers(2, size=self._shape)
        for field, names in (("entries", kernel.task_names), ("control_entries", kernel.control_task_names)):
            names |= {slot: f"task{slot}" for slot in np.flatnonzero(writer.table[field] != NONE).tolist()}
        return kernel


@cache
def _line(number):
    """Each instruction has its own, and so its own column in a profile."""
    return Source("<random image>", number, 0)


@cache
def _wse3():
    return load_machine("wse3", _EVERYTHING)


def _draw_machine(rng, system):
    """The usual timing, or small constants that make events fall in the same cycle."""
    constants = system | {"host.skew_x_cycles": rng.choice([0, 2])}
    if rng.random() < 0.6:
        depths = rng.choice([[2], [2, 3, 4, 8], [3, 5, 9, 17, 64]])
        choices = {
            "host.skew_y_cycles": [0, 0, 1],
            "core.task_entry_cycles": [1, 1, 2, 5],
            "vector.start_cycles": [0, 0, 1, 2, 3, 11],
            "vector.completion_cycles": [1, 1, 2, 9],
            "vector.paired_moves": [False, True],
            "core.named_microthreads": [False, True, True],
            "mesh.die_width": [2, 5, 16, 64],
            "mesh.die_height": [2, 5, 16, 64],
            "router.die_crossing_cycles": [0, 0, 1, 7, 32],
            "router.hop_cycles": [1, 1, 2, 3, 4, 9],
            "router.credit_cycles": [1, 1, 2, 2, 3, 3, 4, 4, 5, 20],
            "router.buffer_words": [2, 2, 3, 4, 9, 16],
            "router.burst_words": [1, 2, 3, 8, 9, 13],
            "router.rest_cycles": [0, 1, 1, 1, 2, 5, 20],
            "router.to_router_cycles": [1, 1, 2, 3, 7, 8, 20],
            "router.to_core_cycles": [1, 1, 1, 2, 2, 3, 3, 5, 7, 8, 8, 9],
        }
        constants |= {key: rng.choice(values) for key, values in choices.items()}
        if rng.random() < 0.25:
            constants |= dict(rng.sample(_EXTREMES, 2))
        constants |= {f"queues.{side}_words": rng.choices(depths, k=QUEUES) for side in ("input", "output")}
    settings = _wse3().settings  # `load_machine` would take longer than the simulation
    constants["host.launch_cycles"] = rng.choice(
        [1, 70, *[_soonest_launch(_wse3().constants() | constants)] * 8]
    )
    changed = {key: replace(settings[key], value=value) for key, value in constants.items()}
    return replace(_wse3(), settings=settings | changed)


def _soonest_launch(constants):
    """With which all nets can be plain."""
    crossing = constants["router.hop_cycles"] + constants["router.die_crossing_cycles"]
    return max(crossing, constants["router.to_core_cycles"], constants["router.to_router_cycles"], 2) - 1


def _draw_round(rng, is_first):
    cycles = rng.randint(1, rng.choice([40, 200, 400, 600, 900]))
    launched = rng.choice([1, 1, 1, 0.8] if is_first else [0, 0, 0.3, 1])
    stride = rng.choice([1000, 1000, 1000, rng.randint(1, 3 + cycles // 10)])
    return Round(cycles, launched, rng.choice([3, 20, 60]), rng.choice([0, 5, 30]), stride)


def _draw_channels(rng):
    count, steadiness = rng.choice([1, 2, 2, 3, 3, 4, 6]), rng.choice([0.2, 0.6, 0.6, 1])
    pairs = rng.sample(range(rng.choice([count, count, 16])), count)
    return [
        Channel(
            queue,
            2 * pair + rng.randrange(2),
            "steady" if rng.random() < steadiness else rng.choice(KINDS),
            rng.choice([1, 2, 7, 8, 9, 16, 17, 24, 33, 40]),
        )
        for queue, pair in zip(rng.sample(range(QUEUES), count), pairs, strict=True)
    ]


def _draw_shape(rng, large):
    """The height and the width."""
    if large:
        return rng.choice([(64, 16), (65, 17), (100, 11), (260, 4), (64, 33)])
    if rng.random() < 0.6:
        return rng.randint(1, 4), rng.randint(1, 5)
    if rng.random() < 0.04:
        return rng.randint(17, 19), rng.randint(17, 19)
    return rng.choice([(1, 17), (1, 35), (2, 18), (2, 20), (2, 34), (1, 70)])[:: rng.choice([1, -1])]
