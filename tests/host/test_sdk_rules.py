"""What `Runtime` does although the SDK would not draws a warning. The tests take any other as an error."""

from contextlib import nullcontext

import numpy as np
import pytest

from host_code import BITS, IN, LATER, OUT, Adder, Doubler, Negate, image, streamed
from wsesim import (
    EAST,
    RAMP,
    WEST,
    Deadlock,
    Kernel,
    Layout,
    MemcpyDataType,
    ProgramWarning,
    Runtime,
    array,
    export,
    f16,
    f32,
    i16,
    i32,
    input_queue,
    output_queue,
    pe,
)

NARROW = {"data_type": MemcpyDataType.MEMCPY_16BIT}
STALLS = "the SDK would stall"


def warns(text):
    return pytest.warns(ProgramWarning, match=text) if text else nullcontext()


class Holder(Kernel):
    def __init__(self, type=f32):
        self.x = array(type, 4, [0, 1, 2, 3])


def holding(type=f32):
    layout = Layout(1)
    layout.place(Holder(type))
    return Runtime(layout)


@pytest.mark.parametrize(
    ("type", "dtype", "options", "inbound", "outbound"),
    [
        (f16, "f2", NARROW, "32-bit slot", "32-bit slot"),
        (i16, "i2", NARROW, "32-bit slot", "32-bit slot"),
        (f32, "f8", BITS, "not float64", "not float64"),
        (f16, "f4", NARROW, "would move the bits", "would move the bits"),
        (f32, "i4", BITS, "would move the bits", "would move the bits"),
        (i16, "i4", NARROW, None, "would move the bits"),
        (i32, "i4", BITS, None, None),
        (i16, "u4", NARROW, None, None),
        (f16, "f2", {}, None, None),
    ],
)
def test_an_array_that_the_sdk_would_refuse_or_read_otherwise(type, dtype, options, inbound, outbound):
    runtime, back = holding(type), np.zeros(4, dtype)
    with warns(inbound):
        runtime.memcpy_h2d("x", np.arange(4, 8, dtype=dtype), 0, 0, 1, 1, 4, **options)
    with warns(outbound):
        runtime.memcpy_d2h(back, "x", 0, 0, 1, 1, 4, **options)
    assert back.tolist() == [4, 5, 6, 7]


def test_so_do_the_other_copies_warn_of_a_narrow_array():
    halves = np.float16([1, 2])
    for copy in (
        lambda: holding(f16).memcpy_h2d_rowbcast("x", halves, 0, 0, 1, 1, 2, **NARROW),
        lambda: holding(f16).memcpy_h2d_stride("x", halves, 0, 0, 1, 1, 2, 2, 2, **NARROW),
        lambda: streamed(Adder(2, f16)).memcpy_h2d(IN, halves, 0, 0, 1, 1, 2, **LATER, **NARROW),
        lambda: Runtime(image()).memcpy_h2d("halves", np.int16([1, 2]), 0, 0, 1, 1, 2, **NARROW),
    ):
        with warns("the SDK would refuse") as said:
            copy()
        assert [warning.message.source.file for warning in said] == [__file__]


@pytest.mark.parametrize(("make", "name"), [(holding, "x"), (lambda: Runtime(image()), "data")])
def test_an_array_belongs_to_a_copy_until_the_host_code_waits(make, name):
    runtime, values, place = make(), np.ones(4, np.float32), (0, 0, 1, 1, 2)
    first = runtime.memcpy_h2d(name, values[:2], *place, nonblock=True)
    values[2:] = 2  # which is no part of it
    runtime.task_wait(first)
    values[:] = 3
    runtime.memcpy_h2d(name, values[2:], *place, nonblock=True)
    runtime.memcpy_d2h(values[:2], name, *place, nonblock=True)
    runtime.memcpy_d2h(values[2:], name, *place, nonblock=True)
    with warns("may still fill this array"):
        runtime.memcpy_d2h(values[:2], name, *place, nonblock=True)
    with warns("may still fill this array"):
        runtime.memcpy_h2d(name, values[2:], *place)
    runtime.memcpy_h2d(name, values[:2], *place, nonblock=True)
    values[0] = 4
    with warns("was changed before the host code waited"):
        runtime.stop()


def pass_through(runtime, count, last=0):
    x, y = np.arange(float(count)), np.zeros(count)
    with runtime:
        runtime.launch("main")
        runtime.memcpy_h2d(IN, x, 0, 0, 1, 1, count, **LATER)
        runtime.memcpy_d2h(y, OUT, last, 0, 1, 1, count, streaming=True)
    return y.tolist()


@pytest.mark.parametrize(
    ("count", "is_buffered", "warning"),
    [(14, False, None), (15, False, STALLS), (100, False, STALLS), (100, True, None)],
)
def test_a_stream_that_is_passed_on_must_fit_the_queues_or_a_fifo(engine, count, is_buffered, warning):
    with warns(warning):
        y = pass_through(streamed(Negate(count, is_buffered), engine=engine), count)
    assert y == [-x for x in range(count)]


@pytest.mark.parametrize(("is_buffered", "warning"), [(False, STALLS), (True, None)])
def test_that_holds_if_another_pe_sends_it_back(is_buffered, warning):
    layout = Layout(2)
    layout.place(Negate(100, is_buffered, speaks=0), layout.x == 0)
    layout.place(Negate(100, hears=0), layout.x == 1)
    layout.route(0, [RAMP, WEST], [EAST, RAMP])
    layout.stream(IN)
    layout.stream(OUT)
    with warns(warning):
        assert pass_through(Runtime(layout), 100, last=1) == list(range(100))


def test_in_csl_a_stream_to_the_host_waits_for_one_to_other_pes():
    words = np.zeros(40, np.uint32)
    with pytest.raises(Deadlock, match="starts only when those from the host have ended"):
        runtime = Runtime(image())
        runtime.launch("forward")
        runtime.memcpy_h2d(0, words[:4], 1, 1, 1, 1, 4, streaming=True, **BITS)
        runtime.memcpy_h2d(0, words, 0, 0, 1, 1, 40, **LATER, **BITS)
        runtime.memcpy_d2h(words[:4].copy(), 1, 1, 1, 1, 1, 4, streaming=True, **BITS)


@pytest.mark.parametrize(("count", "warning"), [(4, None), (40, f"{STALLS}.*before the launch of 'keep'")])
def test_a_stream_before_the_launch_that_takes_it_must_fit_the_queue(count, warning):
    with warns(warning), streamed(Adder(count)) as runtime:
        runtime.memcpy_h2d(IN, np.arange(count), 0, 0, 1, 1, count, **LATER)
        runtime.launch("keep")
    assert runtime.read("x").ravel().tolist() == list(range(count))


@pytest.mark.filterwarnings("ignore:.*blocking operation is on a color")
def test_a_stream_to_the_host_holds_up_what_follows_it():
    back = np.zeros(2)
    with streamed(Doubler()) as runtime:
        runtime.memcpy_d2h(back, OUT, 0, 0, 1, 1, 2, **LATER)
        with warns(f"{STALLS}.*before the stream to the PEs"):
            runtime.memcpy_h2d(IN, [1, 2], 0, 0, 1, 1, 2, streaming=True)
    assert back.tolist() == [2, 4]
    runtime = streamed(Adder(2))
    runtime.memcpy_d2h(back, OUT, 0, 0, 1, 1, 2, **LATER)
    with warns(f"{STALLS}.*before the copy of 'x'"):
        runtime.write("x", 5)


@pytest.mark.filterwarnings("ignore:.*blocking operation is on a color")
def test_a_stream_for_a_data_task_starts_together_with_the_launch_behind_it():
    class Prepared(Doubler):
        @export
        def main(self):
            self.outbox[:] = f32(9)
            pe.release_host()

    with streamed(Prepared()) as runtime:
        runtime.memcpy_h2d(IN, [1], 0, 0, 1, 1, 1, **LATER)
        with warns("run its data tasks, before the launch of 'main'"):
            runtime.launch("main")
        runtime.memcpy_d2h(back := np.zeros(2), OUT, 0, 0, 1, 1, 2, streaming=True)
    assert back.tolist() == [9, 2]


@pytest.mark.parametrize(
    ("width", "height", "warning"),
    [(755, 1, None), (756, 1, "755 x 1170"), (1, 1170, None), (1, 1171, "2 rows")],
)
@pytest.mark.filterwarnings("error")
def test_memcpy_needs_a_margin(width, height, warning):
    layout = Layout(width, height)
    layout.place(Holder())
    with warns(warning and f"(?s)leave no margin.*{warning}"):
        assert Runtime(layout).image.placement.size == width * height


class Hasty(Kernel):
    """The last PE releases the host while it still receives."""

    def __init__(self, length):
        self.x = array(f32, length, 1)
        self.outbox, self.inbox = output_queue(2, 0), input_queue(2, 0)

    @export
    def main(self):
        if pe.x == 0:
            pe.start(self.outbox, self.x)
        elif pe.x == 2:
            pe.start(self.x, self.inbox)
        pe.release_host()


@pytest.mark.parametrize(("length", "x", "races"), [(4000, 2, True), (4000, 1, False), (100, 2, False)])
def test_a_copy_that_would_overtake_a_microthread(length, x, races, engine):
    layout = Layout(3)
    layout.place(Hasty(length))
    layout.route(0, np.where(layout.x == 0, RAMP, WEST), np.where(layout.x == 2, RAMP, EAST))
    with Runtime(layout, engine=engine) as runtime:
        runtime.launch("main")
        with warns(races and r"would race with PE \(2, 0\), which works on for 4,\d+ cycles"):
            runtime.read("x", x, 0, 1, 1)
        runtime.read("x", x, 0, 1, 1)  # once is enough
