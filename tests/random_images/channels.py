"""Random routes. A channel is a color with many nets, and the queue that each kernel has for it."""

from dataclasses import dataclass

import numpy as np

from wsesim.image.isa import LINKS, NOWHERE, RAMP, STEP_X, STEP_Y, SWITCH_POSITIONS
from wsesim.image.routing import Filter, Switch

CORE = 1 << RAMP
# Where the code keeps to data, a `steady` channel is plain. A `retied` one has a spare color with no queues.
KINDS = ("steady", "switched", "filtered", "swapped", "halted", "rewritten", "retied", "host")


@dataclass
class Channel:
    queue: int
    color: int
    kind: str
    words: int  # of a usual transfer

    @property
    def colors(self):
        return (self.color, self.color ^ 1) if self.kind in ("swapped", "retied") else (self.color,)


def draw_nets(rng, width, height):
    """Trees that share no router. Returns each router's input and outputs, by (y, x)."""
    routes, heading = {}, rng.randrange(LINKS)
    if rng.random() < 0.6:
        heading = heading % 2 + 2 * (height > width)
    size = rng.choice([2, 2, 3, 6, 20, 80])
    turns, forks, taps = (rng.choice([0, 0.1, 0.5]) for _ in range(3))
    sources = [(y, x) for y in range(height) for x in range(width)][:: 1 if heading % 2 else -1]
    if rng.random() < 0.4:
        sources = rng.sample(sources, rng.randint(1, min(len(sources), 12)))
    for source in sources:
        if source in routes:
            continue
        routes[source], ends, left = [CORE, 0], [(source, heading)], rng.randint(size // 2, size)
        while ends:
            (y, x), port = ends.pop()
            route = routes[y, x]
            ports = [rng.randrange(LINKS) if rng.random() < turns else port]
            ports += [rng.randrange(LINKS)] if rng.random() < forks else []
            for port in ports:
                to = y + STEP_Y[port], x + STEP_X[port]
                if left and to not in routes and 0 <= to[0] < height and 0 <= to[1] < width:
                    route[1] |= 1 << port
                    routes[to], left = [1 << (port ^ 1), 0], left - 1
                    ends.append((to, port))
            if not route[1] or rng.random() < taps:
                route[1] |= CORE
    return routes


def draw_switches(rng, channel, width, height):
    switches = np.zeros((height, width), Switch.dtype)
    if channel.kind == "host":
        return switches
    nets = draw_nets(rng, width, height)
    (y, x), (inputs, outputs) = zip(*nets, strict=True), zip(*nets.values(), strict=True)
    switches["inputs"][y, x, 0], switches["outputs"][y, x, 0] = inputs, outputs
    if channel.kind in ("switched", "rewritten"):
        share = rng.choice([0.1, 0.4, 1])
        for at, route in nets.items():
            if rng.random() < share:
                switches[at] = _switch(rng, *route)
    return switches


def _switch(rng, source, outputs):
    """It stays within its net, and lets the core join in at either end."""
    last, unused = rng.randrange(SWITCH_POSITIONS), [0] * SWITCH_POSITIONS
    inputs = [rng.choice([source, source, source | CORE, CORE])]
    inputs += [rng.choice([0, source, source, source | CORE, CORE]) for _ in range(last)]
    ways = [rng.choice([outputs, outputs, CORE])]
    ways += [rng.choice([0, outputs, outputs | CORE, outputs & ~CORE, CORE, NOWHERE]) for _ in range(last)]
    sides = ((each + unused)[:SWITCH_POSITIONS] for each in (inputs, ways))
    return *sides, rng.choice([0, 0, last]), last, rng.random() < 0.7, rng.randrange(4)


def draw_filters(rng, numbers, shape):
    filters = np.zeros(shape, Filter.dtype)
    period = rng.choice([0, 2, 3, 7])
    filters["is_set"] = numbers.random(shape) < rng.choice([0.1, 0.7])
    filters["period"], filters["next_period"] = period, rng.randrange(4)
    filters["low"] = numbers.integers(2, size=shape)
    filters["high"] = numbers.integers(period or 0x8000, size=shape)
    filters["counts_data"], filters["counts_control"] = rng.random() < 0.9, rng.random() < 0.5
    filters["is_sparse"], filters["only_control"] = rng.random() < 0.2, rng.random() < 0.1
    return filters
