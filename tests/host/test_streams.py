"""Streaming copies to and from the host."""

from pathlib import Path

import numpy as np
import pytest

from broken_programs import assert_says
from host_code import BITS, IN, LATER, OUT, Adder, Doubler, streamed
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
    export,
    f16,
    f32,
    i16,
    i32,
    input_queue,
    output_queue,
    pe,
    u32,
)

# test_sdk_rules.py has the warnings about the order of commands.
pytestmark = pytest.mark.filterwarnings("ignore:(?s).*(the SDK would stall|blocking operation is on a color)")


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
        (IN, np.array([1e40, 0]), 1, "do not fit in float32"),
        (IN, np.array(["a", "b"]), 1, "a wavelet cannot hold"),
    ],
)
def test_a_wrong_copy_is_refused(color, values, width, message):
    with pytest.raises(InputError, match=message):
        streamed(Doubler()).memcpy_h2d(color, values, 0, 0, width, 1, 2, streaming=True)


class Echo(Kernel):
    """It only passes words on, so its code names no type."""

    def __init__(self, hears=IN, speaks=OUT):
        self.inbox, self.outbox = input_queue(2, hears), output_queue(2, speaks)

    @export
    def main(self):
        self.outbox[:] = self.inbox[:2]
        pe.release_host()


def through(runtime, values, dtype, last=0, **options):
    answer = np.zeros(2, dtype)
    with runtime:
        runtime.memcpy_d2h(answer, OUT, last, 0, 1, 1, 2, **LATER, **options)
        runtime.memcpy_h2d(IN, values, 0, 0, 1, 1, 2, **LATER, **options)
        runtime.launch("main")
    return answer


@pytest.mark.parametrize("type", [f16, f32, i16, i32])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i2", "i4", "i8"])
def test_a_stream_carries_values_in_the_type_of_the_pes_code(type, dtype):
    assert through(streamed(Adder(2, type)), np.array([-3, 2], dtype), dtype).tolist() == [-2, 3]


def test_a_data_task_gets_values_of_its_parameters_type():
    with streamed(Doubler()) as runtime:
        runtime.memcpy_h2d(IN, [1, 2], 0, 0, 1, 1, 2, **LATER)
        runtime.memcpy_d2h(answer := np.zeros(2, int), OUT, 0, 0, 1, 1, 2, streaming=True)
    assert answer.tolist() == [2, 4]


def test_words_that_a_pe_passes_on_keep_their_type():
    assert through(streamed(Echo()), np.float16([1.5, 2]), float).tolist() == [1.5, 2]
    layout, adder = Layout(3), Adder(2, f16)
    adder.inbox, adder.outbox = input_queue(2, 0), output_queue(2, 1)
    for x, kernel in enumerate((Echo(speaks=0), adder, Echo(hears=1))):
        layout.place(kernel, layout.x == x)
    for color in (0, 1):
        layout.route(color, RAMP, EAST, where=layout.x == color)
        layout.route(color, WEST, RAMP, where=layout.x == color + 1)
    layout.stream(IN)
    layout.stream(OUT)
    assert through(Runtime(layout), [1.0, 2.0], float, last=2).tolist() == [2, 3]


def test_a_uint32_array_streams_bits():
    bits = np.float32([1.5, 2]).view(np.uint32)
    assert through(streamed(Adder(2)), bits, np.uint32, **BITS).view(np.float32).tolist() == [2.5, 3]
    with pytest.warns(ProgramWarning, match="carries float32, and a uint32 array streams its raw") as said:
        assert through(streamed(Adder(2)), bits, np.uint32).view(np.float32).tolist() == [2.5, 3]
    sources = [warning.message.source for warning in said if "raw bits" in warning.message.rule]
    assert [Path(source.file).name for source in sources] == ["test_streams.py"] * 2


def test_uint32_numbers_are_not_taken_for_the_bits_of_floats():
    numbers = np.uint32([0, 2])
    assert through(streamed(Adder(2, i32)), numbers, np.uint32).tolist() == [1, 3]
    with pytest.raises(InputError, match="a uint32 array streams its raw bits, not numbers"):
        through(streamed(Adder(2)), numbers, float)


@pytest.mark.parametrize(
    "type, values, dtype, lacks",
    [(i32, [0.5, 1], "f4", "int32"), (i16, [70_000, 1], "i4", "int16"), (u32, [-1, 1], "i4", "uint32"),
     (f32, [0.5, 1], "i4", "int32"), (i32, [70_000, 1], "i2", "int16")],
)  # fmt: skip
def test_a_stream_changes_no_value(type, values, dtype, lacks):
    with pytest.raises(InputError, match=f"do not fit in {lacks}"):
        through(streamed(Adder(2, type)), values, dtype)


def test_a_packed_queue_takes_only_bits():
    kernel = Adder(4, f16)
    kernel.inbox, kernel.outbox = input_queue(2, IN, packed=True), output_queue(2, OUT, packed=True)
    values = np.float16([1, 2, 3, 4])
    assert through(streamed(kernel), values.view("u4"), "u4").view("f2").tolist() == [2, 3, 4, 5]
    for given, wanted in ((values[:2], "u4"), (values.view("u4"), "f2")):
        with pytest.raises(InputError, match="packs two elements"):
            through(streamed(kernel), given, wanted)


def reading_also(type, other):
    """`main` reads one type, and a function that is never launched reads the other."""

    class Both(Adder):
        @export
        def other(self):
            self.y[:] = self.inbox

    kernel = Both(2, type)
    kernel.y = array(other, 2)
    return streamed(kernel)


@pytest.mark.parametrize("other, values", [(f16, [1.0, 2.0]), (i32, [1, 2])])
def test_a_color_of_several_types_takes_no_values_that_they_read_differently(other, values):
    with pytest.raises(InputError, match=f"carries float32 and {other.dtype}, which read these"):
        through(reading_also(f32, other), values, float)


def test_a_color_of_several_types_takes_bits_and_values_that_they_read_alike():
    assert through(reading_also(f32, f16), np.float32([1, 2]).view("u4"), float).tolist() == [2, 3]
    assert through(reading_also(i16, i32), [-3, 2], int).tolist() == [-2, 3]
    assert through(reading_also(i32, i16), np.int16([-3, 2]), int).tolist() == [-2, 3]


def test_a_header_and_a_payload_of_another_type_share_a_color():
    class Framed(Adder):
        @export
        def main(self):
            self.count[:] = self.inbox
            self.x[: self.count[0]] = self.inbox
            self.outbox[:] = self.count
            self.outbox[:] = -self.x[: self.count[0]]
            pe.release_host()

    kernel, count, payload = Framed(4), np.zeros(1, np.int32), np.zeros(2, np.float32)
    kernel.count = array(i32, 1)
    with streamed(kernel) as runtime:
        for sent in (np.int32([2]), np.float32([1.5, 3])):
            runtime.memcpy_h2d(IN, sent, 0, 0, 1, 1, len(sent), **LATER)
        runtime.memcpy_d2h(count, OUT, 0, 0, 1, 1, 1, **LATER)
        runtime.launch("main")
        runtime.memcpy_d2h(payload, OUT, 0, 0, 1, 1, 2, streaming=True)
    assert [*count, *payload] == [2, -1.5, -3]


def test_a_count_that_precedes_floats_is_not_taken_for_one():
    class Counting(Adder):
        @export
        def main(self):
            self.outbox[:] = self.count
            self.outbox[:] = self.x + self.inbox[:1]
            pe.release_host()

    kernel = Counting(1)
    kernel.count = array(i32, 1, 7)
    with pytest.raises(InputError, match="color 5 carries float32 and int32"):
        through(streamed(kernel), [1.0, 2.0], float)


def test_words_of_two_types_that_wait_in_a_pe_each_keep_theirs():
    first, second = np.zeros((2, 2))
    with streamed(Echo()) as runtime:
        for values in ([0.0, 1.5], [0, 7]):
            runtime.memcpy_h2d(IN, values, 0, 0, 1, 1, 2, streaming=True)
        for answer in (first, second):
            runtime.launch("main")
            runtime.memcpy_d2h(answer, OUT, 0, 0, 1, 1, 2, streaming=True)
    assert [*first, *second] == [0, 1.5, 0, 7]


def test_a_stream_that_waits_has_its_own_copy_of_the_values():
    values = np.float32([1, 2])
    with streamed(Adder(2)) as runtime:
        runtime.memcpy_h2d(IN, values, 0, 0, 1, 1, 2, **LATER)
        values[:] = 0
        with pytest.warns(ProgramWarning, match="was changed before the host code waited"):
            runtime.launch("keep")
        assert runtime.read("x").ravel().tolist() == [1, 2]


def test_a_pe_without_the_queue_is_refused():
    layout = Layout(2)
    layout.place(Doubler(), layout.x == 0)
    layout.stream(IN)
    layout.stream(OUT)
    with pytest.raises(InputError, match=r"PE \(1, 0\) has no input queue on color 4"):
        Runtime(layout).memcpy_h2d(IN, np.ones(2), 0, 0, 2, 1, 1, streaming=True)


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


def test_counters_at_a_pause_include_the_wait_that_goes_on(engine):
    runtime = streamed(Adder(3), 2, engine=engine, overrides={"host.skew_x_cycles": 1000})
    runtime.start("main")
    assert runtime.run_to_cycle(900)
    counters = runtime.counters()
    waited = counters["receive_wait_cycles"][0, 0]
    assert waited + counters["idle_cycles"][0, 0] + counters["scalar_cycles"][0, 0] == 900
    assert (waited > 500, counters["idle_cycles"][0, 1]) == (True, 900)
