"""Streaming copies to and from the host."""

import numpy as np
import pytest

from broken_programs import assert_says
from wsesim import (
    EAST,
    RAMP,
    WEST,
    CompileError,
    Deadlock,
    InputError,
    Kernel,
    Layout,
    MemcpyOrder,
    ProgramWarning,
    Runtime,
    array,
    data_task,
    export,
    f16,
    f32,
    input_queue,
    output_queue,
    pe,
)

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


def streamed(kernel, width=1, height=1, **settings):
    layout = Layout(width, height)
    layout.place(kernel)
    layout.stream(IN)
    layout.stream(OUT)
    return Runtime(layout, **settings)


@pytest.mark.parametrize("order", MemcpyOrder)
def test_each_pe_of_a_rectangle_gets_its_own_values(engine, order):
    x = np.arange(2 * 3 * 50, dtype=np.float32).reshape(2, 3, 50)
    y = np.zeros(x.size, np.float32)
    with streamed(Doubler(), 5, 4, engine=engine) as runtime:
        runtime.memcpy_h2d(IN, x.ravel(order.value), 1, 2, 3, 2, 50, order=order, **LATER)
        runtime.memcpy_d2h(y, OUT, 1, 2, 3, 2, 50, streaming=True, order=order)
    assert np.array_equal(y.reshape(x.shape, order=order.value), 2 * x + np.arange(1, 4)[:, np.newaxis])
    assert runtime.counters()["received"].sum() == x.size


@pytest.mark.parametrize("type, dtype", [(f32, np.float64), (f16, np.float16)])
def test_streams_run_beside_a_launch_at_a_word_a_cycle(engine, type, dtype):
    def cycles(count):
        x, y = np.arange(count, dtype=dtype), np.zeros(count, dtype)
        with streamed(Adder(count, type), engine=engine) as runtime:
            runtime.memcpy_h2d(IN, x, 0, 0, 1, 1, count, **LATER)
            handle = runtime.memcpy_d2h(y, OUT, 0, 0, 1, 1, count, **LATER)
            runtime.launch("main")
            assert runtime.is_task_done(handle)
        assert np.array_equal(y, x + 1)
        return runtime.cycles

    assert cycles(300) == cycles(100) + 200


def test_commands_take_effect_in_their_order(engine):
    with streamed(Adder(40), engine=engine) as runtime:
        runtime.launch("keep")
        for half in (5.0, 7.0):
            runtime.memcpy_h2d(IN, np.full(20, half), 0, 0, 1, 1, 20, **LATER)
        assert runtime.read("x").ravel().tolist() == [5] * 20 + [7] * 20


def test_a_stream_waits_for_the_one_that_makes_room(engine):
    y = np.zeros(100, np.float32)
    with streamed(Doubler(), engine=engine) as runtime:
        handle = runtime.memcpy_h2d(IN, np.ones(100), 0, 0, 1, 1, 100, **LATER)
        assert not runtime.is_task_done(handle)
        runtime.task_wait(runtime.memcpy_d2h(y, OUT, 0, 0, 1, 1, 100, **LATER))
        assert runtime.is_task_done(handle)
    assert (y == 2).all()


def test_a_stream_that_cannot_end_is_a_deadlock(engine):
    with pytest.raises(Deadlock) as caught:
        streamed(Doubler(), engine=engine).memcpy_h2d(IN, np.ones(100), 0, 0, 1, 1, 100, streaming=True)
    assert_says(
        caught.value,
        """
        PE (0, 0), cycle N: deadlock: the host's stream on color 4 never ends: this PE has taken 13 of its 100 elements
          PE (0, 0), Doubler: the main thread waits to send 1 more element on color 5 (output queue 2)
              LINE: self.outbox[:] = 2 * x + f32(pe.x)
            the task double has a wavelet of color 4, but cannot start while the main thread waits
          fix: let the PE move as many; if it first needs another stream or a launch, use nonblock=True here
        """,  # noqa: E501
    )


def test_a_launch_that_lacks_its_stream_is_a_deadlock(engine):
    with pytest.raises(Deadlock, match="waits for the host, which streams no more on color 4") as caught:
        streamed(Adder(3), engine=engine).launch("main")
    assert caught.value.source.text == "self.outbox[:] = self.x + self.inbox"


def test_an_unfinished_stream_is_found_at_the_end():
    with pytest.raises(Deadlock, match="has sent 0 of its 3 elements"), streamed(Doubler()) as runtime:
        runtime.memcpy_d2h(np.zeros(3), OUT, 0, 0, 1, 1, 3, **LATER)


def test_words_that_the_host_never_takes_are_left_over():
    with pytest.warns(ProgramWarning, match="for the host to stream"), streamed(Doubler()) as runtime:
        runtime.memcpy_h2d(IN, np.ones(3), 0, 0, 1, 1, 3, streaming=True)


@pytest.mark.parametrize(
    "color, values, width, message",
    [
        (OUT, np.ones(2), 1, r"5 is no color on which the host streams to the PEs\n.*\[4\]"),
        ("x", np.ones(2), 1, "'x' is no color"),
        (IN, np.ones(4), 2, "no part of the 1 x 1 layout"),
        (IN, np.ones(3), 1, "has 3 elements, not"),
        (IN, np.array([1 << 40, 0]), 1, "do not fit in int32"),
        (IN, np.array(["a", "b"]), 1, "a wavelet cannot hold"),
    ],
)
def test_a_wrong_copy_is_refused(color, values, width, message):
    with pytest.raises(InputError, match=message):
        streamed(Doubler()).memcpy_h2d(color, values, 0, 0, width, 1, 2, streaming=True)


def test_integers_for_floats_draw_a_warning():
    with pytest.warns(ProgramWarning, match="take the words of color 4 for floats, and .* holds int64"):
        streamed(Adder(3)).memcpy_h2d(IN, np.arange(3), 0, 0, 1, 1, 3, **LATER)


def test_a_pe_without_the_queue_is_refused():
    layout = Layout(2)
    layout.place(Doubler(), layout.x == 0)
    layout.stream(IN)
    layout.stream(OUT)
    with pytest.raises(InputError, match=r"PE \(1, 0\) has no input queue on color 4"):
        Runtime(layout).memcpy_h2d(IN, np.ones(2), 0, 0, 2, 1, 1, streaming=True)


def test_a_run_with_checkpoints_cannot_stream(tmp_path):
    with pytest.raises(InputError, match="checkpoints cannot stream"):
        streamed(Doubler(), checkpoint=tmp_path / "run").memcpy_h2d(IN, [1.0], 0, 0, 1, 1, 1, streaming=True)


def test_the_layout_is_checked():
    def layout(*colors):
        made = Layout(2)
        made.place(Doubler())
        for color in colors:
            made.stream(color)
        return made

    with pytest.raises(CompileError, match="no queue has the host's color 6"):
        Runtime(layout(IN, OUT, 6))
    with pytest.raises(CompileError, match="over 0 colors one way"):
        Runtime(layout(IN, OUT), overrides={"host.stream_colors": 0})
    routed = layout(IN, OUT)
    routed.route(IN, [RAMP, WEST], [EAST, RAMP])
    with pytest.raises(CompileError, match="color 4 is the host's, and has routes"):
        Runtime(routed)
