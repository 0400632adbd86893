"""Irregular traffic: random routes share links, bursts have random lengths, and each word takes its time."""

import random
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Kernel,
    Layout,
    Program,
    Runtime,
    array,
    data_task,
    export,
    i32,
    input_queue,
    option,
    output_queue,
    pe,
    task,
    u32,
    var,
)

COLORS = 6
LONGEST_PATH = 12
SIDES = {(0, 1): (EAST, WEST), (0, -1): (WEST, EAST), (1, 0): (SOUTH, NORTH), (-1, 0): (NORTH, SOUTH)}

Path = list[tuple[int, int]]  # y, x


class Channel(Kernel):
    """A PE's ends of one color. Sending is left to a microthread, so that data tasks can always run."""

    def __init__(self, node: "Node", color: int, words: int, sends: np.ndarray) -> None:
        self.node, self.sends = node, var(bool, sends)
        self.words = array(u32, words)
        self.sent, self.total = var(i32), var(u32)
        self.inbox = input_queue(2 + color, color, task=self.receive)
        self.outbox = output_queue(2 + color, color)

    @task
    def send(self) -> None:
        first = self.sent
        if first < len(self.words):
            self.sent = min(first + 1 + i32(self.words[first] >> 8 & 15), len(self.words))
            pe.start(self.outbox, self.words[first : self.sent], then=self.send)

    @data_task
    def receive(self, word: u32) -> None:
        for _ in range(i32(word & 3)):
            self.total += word
        self.node.count_down()


class Node(Kernel):
    """`sends` says for each color where its routes begin, and `streams` how many routes end on a PE."""

    def __init__(self, words: int, sends: list[np.ndarray], streams: np.ndarray) -> None:
        self.channels = [Channel(self, color, words, where) for color, where in enumerate(sends)]
        self.awaited = var(i32, streams * words + 1)  # the launch counts too, since words may come before it

    @export
    def talk(self) -> None:
        for channel in self.channels:
            if channel.sends:
                pe.activate(channel.send)
        self.count_down()

    def count_down(self) -> None:
        self.awaited -= 1
        if self.awaited == 0:
            pe.release_host()


def random_paths(rng: random.Random, size: int) -> Iterator[Path]:
    """Random walks that never meet, since a color has one route in a router."""
    places = list(np.ndindex(size, size))
    free = set(places)
    for start_y, start_x in rng.sample(places, len(places)):
        path: Path = []
        options = [(start_y, start_x)]
        while len(path) < LONGEST_PATH and (options := [place for place in options if place in free]):
            y, x = rng.choice(options)
            free.remove((y, x))
            path.append((y, x))
            options = [(y + down, x + right) for down, right in SIDES]
        if len(path) > 1:
            yield path


class Congestion(Program):
    size: int = option(48, "PEs a side")
    words: int = option(400, "words sent along each route")
    seed: int = 0

    def layout(self) -> Layout:
        layout, rng = Layout(self.size, self.size), random.Random(self.seed)
        self._paths = [list(random_paths(rng, self.size)) for _ in range(COLORS)]
        sends, streams = [], np.zeros((self.size, self.size), int)
        for color, paths in enumerate(self._paths):
            rx, tx = np.zeros((2, self.size, self.size), int)
            for path in paths:
                rx[path[0]] = tx[path[-1]] = RAMP
                for here, there in pairwise(path):
                    tx[here], rx[there] = SIDES[there[0] - here[0], there[1] - here[1]]
            layout.route(color, rx, tx, where=rx != 0)
            sends.append(rx == RAMP)
            streams += tx == RAMP
        layout.place(Node(self.words, sends, streams))
        return layout

    def host(self, runtime: Runtime) -> None:
        shape = self.size, self.size, self.words
        words = np.random.default_rng(self.seed).integers(1 << 32, size=shape, dtype=np.uint32)
        for color in range(COLORS):
            runtime.write(f"channels[{color}].words", np.roll(words, color, axis=-1))
        runtime.launch("talk")
        totals = (words * (words & 3)).sum(axis=-1, dtype=np.uint32)
        for color, paths in enumerate(self._paths):
            expected = np.zeros_like(totals)
            for path in paths:
                expected[path[-1]] = totals[path[0]]
            np.testing.assert_array_equal(runtime.read(f"channels[{color}].total")[..., 0], expected)
