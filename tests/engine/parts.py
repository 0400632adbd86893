"""Small kernels from which the engine's tests put their programs together."""

import numpy as np

from wsesim import (
    EAST,
    RAMP,
    WEST,
    Kernel,
    Layout,
    array,
    data_task,
    export,
    input_queue,
    output_queue,
    pe,
    routine,
    task,
    u32,
    var,
)

UNPACED = {"router.rest_cycles": 0}


class Script(Kernel):
    """Runs `body(self)`, with `members` as attributes, and times it."""

    def __init__(self, body, **members):
        vars(self).update(members)
        self.body, self.took = body, var(u32)

    @export
    def main(self):
        began = pe.clock()
        self.body(self)
        self.took = pe.clock() - began
        pe.release_host()


def nothing(self):
    pass


def node(**parts):
    """A kernel that begins each of its parts in turn."""

    def begin_all(self):
        for part in ordered:
            part.begin()

    ordered = list(parts.values())
    return Script(begin_all, **parts)


class Stream(Kernel):
    """Words on one microthread, from `delay` cycles on. `end` is when they are through."""

    def __init__(self, queue, words, delay, priority):
        self.queue, self.words, self.end = queue, array(u32, len(words), words), var(u32)
        self.delay, self.priority = routine("delay", delay), priority

    @task
    def done(self):
        self.end = pe.clock()


def words_of(color, count):
    return 10_000 * (color + 1) + np.arange(count)


class Send(Stream):
    def __init__(self, color, count, delay=200, priority="low"):
        """The delay lets receivers end their launch task, which would hold up their `done`."""
        super().__init__(output_queue(color, color), words_of(color, count), delay, priority)

    def begin(self):
        pe.spend(self.delay)
        pe.start(self.queue, self.words, then=self.done, priority=self.priority)


class Receive(Stream):
    def __init__(self, color, count, delay=0):
        super().__init__(input_queue(color, color), np.zeros(count), delay, "low")

    def begin(self):
        pe.spend(self.delay)
        pe.start(self.words, self.queue, then=self.done, priority=self.priority)


class Say(Kernel):
    """Sends a word for each number in `items`, and a control wavelet for each tuple of three commands."""

    def __init__(self, items, delay=0):
        self.items, self.queue, self.delay = items, output_queue(0, 0), routine("delay", delay)

    def begin(self):
        pe.spend(self.delay)
        for item in self.items:
            if isinstance(item, tuple):
                self.queue[:] = pe.control(item[0], item[1], item[2])
            else:
                self.queue[:] = item


class Hear(Kernel):
    """Keeps whatever words arrive."""

    def __init__(self, color=0):
        self.words, self.count = array(u32, 32), var(u32)
        self.queue = input_queue(0, color, task=self.keep)

    def begin(self):
        pass

    @data_task
    def keep(self, word: u32):
        self.words[self.count] = word
        self.count += 1


def heard(runtime, x, y=0):
    return vector(runtime, "hear.words", x, y)[: value(runtime, "hear.count", x, y)]


def vector(runtime, name, x=0, y=0):
    return runtime.read(name, x, y, 1, 1)[0, 0].tolist()


def value(runtime, name, x=0, y=0):
    return vector(runtime, name, x, y)[0]


def placed(*rows):
    """A layout with these rows of kernels; None stands for a PE that only routes."""
    layout = Layout(len(rows[0]), len(rows))
    for y, row in enumerate(rows):
        for x, kernel in enumerate(row):
            if kernel:
                layout.place(kernel, (layout.x == x) & (layout.y == y))
    return layout


def along(layout, color, first, last):
    """Route a color along the row, from the core of column `first` to that of column `last`."""
    back, forth = (WEST, EAST) if first < last else (EAST, WEST)
    x = layout.x
    between = (min(first, last) <= x) & (x <= max(first, last))
    layout.route(color, np.where(x == first, RAMP, back), np.where(x == last, RAMP, forth), where=between)
    return layout
