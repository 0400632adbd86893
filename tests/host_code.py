"""What the tests of the host share: kernels that stream, a program in CSL, and a run through the cache."""

import contextvars
from functools import cache
from pathlib import Path

from wsesim import (
    Kernel,
    Layout,
    MemcpyDataType,
    Runtime,
    array,
    compile_csl,
    data_task,
    export,
    f32,
    fifo,
    input_queue,
    output_queue,
    pe,
)
from wsesim.host.cache.answers import ANSWERS, Answers

PROGRAM = Path(__file__).parent / "host" / "queue_program"
BITS = {"data_type": MemcpyDataType.MEMCPY_32BIT}
IN, OUT = 4, 5
LATER = {"streaming": True, "nonblock": True}


class Doubler(Kernel):
    """Needs no launch."""

    def __init__(self):
        self.inbox, self.outbox = input_queue(2, IN, task=self.double), output_queue(2, OUT)

    @data_task
    def double(self, x: f32):
        self.outbox[:] = 2 * x + f32(pe.x)


class Adder(Kernel):
    def __init__(self, count, type=f32):
        self.x, self.inbox, self.outbox = array(type, count, 1), input_queue(2, IN), output_queue(2, OUT)

    @export
    def main(self):
        self.outbox[:] = self.x + self.inbox
        pe.release_host()

    @export
    def keep(self):
        pe.start(self.x, self.inbox)
        pe.release_host()


class Negate(Kernel):
    def __init__(self, count, is_buffered=False, hears=IN, speaks=OUT):
        self.inbox, self.outbox = input_queue(2, hears), output_queue(3, speaks)
        self.count, self.buffer = count, fifo(f32, count) if is_buffered else None

    @export
    def main(self):
        if self.buffer is None:
            pe.start(self.outbox, self.inbox[: self.count] * f32(-1))
        else:
            pe.start(self.buffer, self.inbox[: self.count])
            pe.start(self.outbox, -self.buffer[: self.count])
        pe.release_host()


def streamed(kernel, width=1, height=1, **settings):
    layout = Layout(width, height)
    layout.place(kernel)
    layout.stream(IN)
    layout.stream(OUT)
    return Runtime(layout, **settings)


@cache
def image(length=4):
    return compile_csl(PROGRAM / "layout.csl", params={"N": length})


def progress(cycle):
    pass


def answered(work, earlier=None, simulator=""):
    """What `work` returns, and the answers of its run."""
    answers = Answers(simulator, progress, earlier.used if earlier else {})
    context = contextvars.copy_context()
    context.run(ANSWERS.set, answers)
    return context.run(work), answers
