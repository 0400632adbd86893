"""Random machine constants, and random maps of links."""

import random
from unittest import mock

import numpy as np

from wsesim.machine.links import LinkMap
from wsesim.machine.mesh import CONSTANTS

COLORS = 24
QUEUES = 8


def least_room(constants):
    """The wavelets that fit between the cores of two neighbours, whichever queues they use."""
    return (
        max(min(constants["queues.output_words"]), constants["router.to_router_cycles"] + 1)
        + max(
            constants["router.buffer_words"],
            constants["router.hop_cycles"] + constants["router.credit_cycles"],
        )
        + max(min(constants["queues.input_words"]), constants["router.to_core_cycles"] + 1)
    )


def draw_constants(rng, streaming=False):
    """Small values, so that events often fall in the same cycle."""
    slowest, seed = rng.choice([1, 3, 8]), rng.random()
    constants = {
        key: random.Random(f"{seed} {key}").randint(constant.low, slowest)  # a new one shifts no other
        for key, constant in CONSTANTS.items()
        if key.endswith("_cycles")
    }
    constants |= {key: rng.choice([1, 2, 4, 8]) for key in CONSTANTS if "width_" in key}
    constants |= {key: rng.random() < 0.5 for key, constant in CONSTANTS.items() if constant.kind is bool}
    constants |= {key: [] for key in CONSTANTS if key.startswith("host.reserved")}
    depths = rng.choice([[2, 3, 4, 8], [2, 3, 4, 8], [3, 5, 7, 13, 64]])
    constants |= {
        "compiler.inline_operations": rng.choice([0, 10, 50]),
        "compiler.unroll_instructions": rng.choice([0, 256]),
        "vector.eager_words": rng.choice([0, 3, 16]),
        "sram.banks": rng.choice([1, 2, 4, 8]),
        "sram.bank_bytes": rng.choice([2, 4, 8, 16]),
        "sram.bytes": 1 << 20,
        "core.first_local_task": 0,
        "core.microthreads": QUEUES,
        "core.named_microthreads": True,
        "core.data_tasks_by_color": False,
        "host.stream_colors": QUEUES,
        "router.colors": COLORS,
        "router.filters": COLORS,
        "router.switch_colors": list(range(COLORS)),
        "router.hop_cycles": rng.choice([1, 2, 2, 3, 5, 9]),
        "mesh.die_width": rng.choice([2, 3, 5, 64]),
        "mesh.die_height": rng.choice([2, 3, 5, 64]),
        "router.die_crossing_cycles": rng.choice([0, 0, 1, 7, 32]),
        "router.credit_cycles": rng.choice([1, 2, 2, 3, 5, 9]),
        "router.buffer_words": rng.choice([2, 2, 3, 4, 7, 16, 64]),
        "router.burst_words": rng.choice([1, 2, 3, 5, 8, 8, 13]),
        "router.rest_cycles": rng.choice([0, 1, 1, 2, 5]),
        "queues.input_words": [rng.choice(depths) for _ in range(QUEUES)],
        "queues.output_words": [rng.choice(depths) for _ in range(QUEUES)],
        "host.launch_cycles": rng.choice([1, 7, 50, 430, 430]),
    }
    if streaming and rng.random() < 0.7:  # a stream settles only once the buffers have filled
        constants["router.buffer_words"] = rng.randint(2, 7)
        constants["router.rest_cycles"] = rng.randint(1, 2)
        constants["router.burst_words"] = rng.randint(2, 8)
    return constants | draw_system(random.Random(f"{seed} system"))


def draw_system(rng):
    """Sometimes defects, and sometimes wafers so small that any layout crosses their seams."""
    constants = {}
    if rng.random() < 0.25:
        constants |= {
            "defects.percent": rng.choice([1, 10, 25]),
            "defects.seed": rng.randrange(1000),
            "defects.detour_cycles": rng.choice([1, 1, 2, 7]),
        }
    if rng.random() < 0.25:
        constants |= {
            "seam.crossing_cycles": rng.choice([0, 1, 5, 40, 40, 300]),
            "seam.word_cycles": rng.choice([1, 2, 3, 11]),
        }
        for axis, size in (("x", "width"), ("y", "height")):
            constants[f"system.wafers_{axis}"] = 256
            constants[f"mesh.{size}"] = rng.choice([3, 4, 7, 16, 17])
            constants[f"mesh.origin_{axis}"] = rng.randrange(20)
    return constants


def changed_links(change):
    """While this lasts, `change(sides)` edits the map of every new wafer."""

    def changed(machine, width, height):
        links = LinkMap(machine, width, height)
        links.sides = [side.copy() for side in links.sides]
        change(links.sides)
        return links

    return mock.patch("wsesim.engine.wafer.LinkMap", changed)


def random_links(seed):
    """Gives a few links, or most, a timing of their own: some quicker than usual, and some far slower."""

    def change(sides):
        rng = np.random.default_rng(seed)
        share, longest = rng.choice([0.05, 0.3, 0.9]), rng.choice([12, 150, 2500], p=[0.5, 0.4, 0.1])
        cycles = [1, 2, 3, 5, 9, longest]
        choices = {
            "delay": cycles,
            "credit": cycles,
            "burst_words": [1, 2, 5, 13],
            "rest_cycles": [0, 1, 3, 9],
        }
        for side in sides:
            for field, numbers in choices.items():
                chosen = rng.random(side.shape) < share
                side[field][chosen] = rng.choice(numbers, chosen.sum())

    return changed_links(change)


def lopsided_constants(seed):
    """Most costs at their least and a few far above it, so that each seed lets other parts win the races."""
    rng = random.Random(seed)
    most = {f"router.{name}_cycles": 32 for name in ("hop", "die_crossing", "credit")}
    most["router.rest_cycles"] = 64
    costs = {
        key: rng.randint(constant.low, min(most.get(key, constant.high), rng.choice([1, 1, 4, 32, 100])))
        for key, constant in CONSTANTS.items()
        if key.endswith("_cycles") and constant.kind is int and not key.startswith(("seam.", "defects."))
    }
    return costs | {
        "vector.paired_moves": rng.random() < 0.5,
        "router.buffer_words": rng.choice([2, 4, 32]),
        "router.burst_words": rng.choice([1, 3, 8]),
        "queues.input_words": [rng.choice([2, 4, 32]) for _ in range(8)],
        "queues.output_words": [rng.choice([2, 4, 32]) for _ in range(8)],
    }
