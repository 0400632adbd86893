"""Color swap: a router takes a color that arrives along an axis as its twin, color ^ 1."""

from __future__ import annotations

import numpy as np

from wsesim.backend.pes import refuse_where
from wsesim.backend.program import FIRST_CHANNEL, Program, Routing
from wsesim.image.isa import EAST, NORTH, RAMP, SOUTH, WEST
from wsesim.machine import Machine


def find_swaps(program: Program, machine: Machine) -> dict[int, np.ndarray]:
    """For both colors of each pair that swaps, the sides on which it does so at each PE."""
    swaps: dict[int, np.ndarray] = {}
    for routing in program.routings:
        if not (routing.swap_x.any() or routing.swap_y.any()):
            continue
        sides = _sides(routing)
        if not machine["router.color_swap"]:
            refuse_where(
                routing, sides != 0, f"{machine.name} has no color swap", "run on wse2, or do without"
            )
        rule = "a channel swaps, and has no twin"
        refuse_where(routing, (sides != 0) & (routing.color >= FIRST_CHANNEL), rule, "number the colors")
        for color in map(int, np.unique(routing.color[sides != 0])):
            swaps[color ^ 1] = swaps.setdefault(color, np.zeros(program.placement.shape, np.uint8))
            swaps[color][routing.pes] |= sides * (routing.color == color)
    if swaps:
        for routing in program.routings:
            _check_twins_agree(routing, swaps)
    return swaps


def _check_twins_agree(routing: Routing, swaps: dict[int, np.ndarray]) -> None:
    listens = np.bitwise_or.reduce([inputs for inputs, _ in routing.positions])
    for color, sides in swaps.items():
        only_the_twins = sides[routing.pes] & ~_sides(routing)
        refuse_where(
            routing,
            (routing.color == color) & (listens & only_the_twins != 0),
            f"color {color ^ 1} swaps and color {color} does not, which would duplicate wavelets",
            "give both the same swap_x and swap_y",
        )


def _sides(routing: Routing) -> np.ndarray:
    """Those on which it swaps."""
    x, y = routing.swap_x, routing.swap_y
    links = x * (1 << WEST | 1 << EAST) + y * (1 << NORTH | 1 << SOUTH)
    ramp = (x & y) * (1 << RAMP)
    return (links + ramp).astype(np.uint8)
