"""A histogram whose bins are spread over the PEs. Each sample travels to the PE that holds its bin.

Routers cannot look at a wavelet's data, so the cores steer: each reads a sample, and passes it along
the row to its bin's column, and then along that column. A sample is taken only while every link that
it might need is free. No core ever blocks, and since no sample turns back, no waits form a circle.
"""

from typing import Any

import numpy as np

from _checks import MAX_SIDE, agreement, one_of, require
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
    i16,
    i32,
    input_queue,
    option,
    output_queue,
    pe,
    task,
    var,
)
from wsesim.lib import AllReduce

BACK = {WEST: EAST, EAST: WEST, NORTH: SOUTH, SOUTH: NORTH}
TURNS = NORTH | SOUTH
DISTRIBUTIONS = ("uniform", "normal")


class Link(Kernel):
    """Carries the samples that travel one way: in from one neighbour, and out to the opposite one."""

    def __init__(self, layout: Layout, node: "Node", way: Any, queue: int) -> None:
        self.node, self.way = node, way
        self.needs = way if way & TURNS else way | TURNS  # the links that an arriving sample may take
        place = layout.y if way & TURNS else layout.x
        place = place if way in (EAST, SOUTH) else place.max() - place
        first = layout.channel(2)
        mine, theirs = first + place % 2, first + 1 - place % 2
        sends, receives = place < place.max(), place > 0
        layout.route(mine, RAMP * sends, way * sends)
        layout.route(theirs, BACK[way] * receives, RAMP * receives)
        self.outbox, self.inbox = output_queue(queue, mine), input_queue(queue, theirs, task=self.arrived)

    @data_task
    def arrived(self, sample: i32) -> None:
        self.node.steer(sample)

    def send(self, sample: i32) -> None:
        pe.start(self.outbox, sample, then=self.sent)
        self.node.set_busy(self.node.busy | self.way)

    @task
    def sent(self) -> None:
        self.node.set_busy(self.node.busy ^ self.way)


class Node(Kernel):
    def __init__(self, layout: Layout, samples: int, bins: int) -> None:
        self.samples, self.counts = array(i32, samples), array(i32, bins)
        # The bins are numbered down each column of PEs in turn.
        self.column_bins, self.all_samples = bins * layout.height, samples * layout.x.size
        self.column_first = var(i32, layout.x * self.column_bins)
        self.first = var(i32, layout.x * self.column_bins + layout.y * bins)
        self.links = {way: Link(layout, self, way, queue) for queue, way in enumerate(BACK, 4)}
        self.busy = var(i16)  # the ways whose links are sending
        self.taken, self.counted, self.tally = var(i32), var(i32), array(i32, 1)
        self.all_reduce = AllReduce(layout, type=i32)

    @export
    def count(self) -> None:
        pe.activate(self.take)

    @task
    def take(self) -> None:
        if self.taken < len(self.samples):
            self.steer(self.samples[self.taken])
            self.taken += 1
            pe.activate(self.take)
        else:
            pe.activate(self.poll)

    def steer(self, sample: i32) -> None:
        in_column, here = sample - self.column_first, sample - self.first
        if in_column < 0:
            self.links[WEST].send(sample)
        elif in_column >= self.column_bins:
            self.links[EAST].send(sample)
        elif here < 0:
            self.links[NORTH].send(sample)
        elif here >= len(self.counts):
            self.links[SOUTH].send(sample)
        else:
            self.counts[here] += 1
            self.counted += 1

    def set_busy(self, busy: i16) -> None:
        self.busy = busy
        allow(self.take, not busy)
        for way in BACK:
            allow(self.links[way].arrived, not busy & self.links[way].needs)

    @task
    def poll(self) -> None:
        """No PE knows whether more will come, so all add up their counts until no sample is missing."""
        if self.tally[0] == self.all_samples:
            pe.release_host()
        else:
            self.tally[0] = self.counted
            self.all_reduce.start(self.tally, then=self.poll)


def allow(task: Any, may_run: bool) -> None:
    if may_run:
        pe.unblock(task)
    else:
        pe.block(task)


class Histogram(Program):
    """A histogram of random whole numbers."""

    width: int = option(8, "columns of PEs")
    height: int = option(8, "rows of PEs")
    samples: int = option(64, "samples on each PE")
    bins: int = option(4, "bins on each PE")
    distribution: str = option("uniform", "a normal one crowds the middle PEs", choices=DISTRIBUTIONS)

    def __post_init__(self) -> None:
        require(self, "width height", high=MAX_SIDE)
        require(self, "samples bins", high=2000)  # so that an i32 can number them all
        one_of(self.distribution, "distribution", DISTRIBUTIONS)

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        layout.place(Node(layout, self.samples, self.bins))
        return layout

    def host(self, runtime: Runtime) -> dict:
        rng, bins = np.random.default_rng(0), self.width * self.height * self.bins
        shape = self.height, self.width, self.samples
        values = rng.random(shape) if self.distribution == "uniform" else rng.normal(0.5, 0.05, shape)
        samples = (values * bins).astype(np.int32).clip(0, bins - 1)
        runtime.write("samples", samples)
        runtime.launch("count")
        counts = runtime.read("counts").swapaxes(0, 1).ravel()
        return {"error": agreement(counts, np.bincount(samples.ravel(), minlength=bins)), "counts": counts}
