"""The copies that broadcast or stride, and the SDK's other calls on `Runtime`."""

import tracemalloc

import numpy as np
import pytest

from host_code import IN, OUT, Doubler, answered, image, progress, streamed
from wsesim import (
    InputError,
    Kernel,
    Layout,
    MemcpyDataType,
    MemcpyOrder,
    Runtime,
    array,
    bf16,
    export,
    f32,
    i16,
    pe,
)

# Each reaches these PEs of the 5 x 4 from (1, 1), from an array with so many rows and columns.
KINDS = {
    "rowbcast": ((), np.s_[1:5, 1:6], (4, 1)),
    "colbcast": ((), np.s_[1:5, 1:6], (1, 5)),
    "stride": ((2, 3), np.s_[1:5:3, 1:6:2], (2, 3)),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


class Holder(Kernel):
    def __init__(self, length=3):
        self.x, self.small = array(f32, length, -1), array(i16, 2)

    @export
    def scale(self, factor: f32, offset: i16):
        self.x *= factor
        self.small += offset
        pe.release_host()


def holders(where=lambda x, y: True, size=(7, 6), length=3):
    layout = Layout(*size)
    layout.place(Holder(length), where(layout.x, layout.y))
    return layout


def copy(runtime, kind, dest="x", **options):
    """Returns the values, indexed [y, x, element], and the copy's handle."""
    strides, _, shape = KINDS[kind]
    values = np.arange(np.prod(shape) * 2.0).reshape(*shape, 2)
    flat = values.ravel(options.get("order", MemcpyOrder.ROW_MAJOR).value)
    return values, getattr(runtime, f"memcpy_h2d_{kind}")(dest, flat, 1, 1, 5, 4, 2, *strides, **options)


@each_kind
@pytest.mark.parametrize("order", MemcpyOrder)
def test_a_copy_reaches_its_pes_and_no_others(kind, order):
    runtime, expected = Runtime(holders()), np.full((6, 7, 3), -1.0)
    expected[KINDS[kind][1]][..., :2], _ = copy(runtime, kind, order=order)
    assert np.array_equal(runtime.read("x"), expected)


@each_kind
@pytest.mark.filterwarnings("ignore:.*blocking operation is on a color")
def test_it_can_stream(kind):
    rows, columns = KINDS[kind][1]
    with streamed(Doubler(), 7, 6) as runtime:
        values, handle = copy(runtime, kind, IN, streaming=True, nonblock=True)
        assert runtime.is_task_done(handle)
        expected = np.zeros((6, 7, 2))
        expected[rows, columns] = values
        for y in range(6)[rows]:
            for x in range(7)[columns]:
                runtime.memcpy_d2h(back := np.zeros(2), OUT, x, y, 1, 1, 2, streaming=True)
                assert np.array_equal(back, 2 * expected[y, x] + x)
    assert runtime.counters()["received"].sum() == expected[rows, columns].size


@each_kind
def test_it_takes_the_time_of_the_hosts_array(kind):
    slow = {"host.link_word_cycles": 1000, "host.transaction_cycles": 0}
    with Runtime(holders(), overrides=slow, timed_copies=True) as runtime:
        values, _ = copy(runtime, kind)
    assert runtime.copy_cycles == 1000 * values.size


def scaled(kind, **settings):
    with Runtime(holders(), progress=progress, **settings) as runtime:
        copy(runtime, kind)
        runtime.launch("scale", 2, 0)
        return runtime.read("x").tolist(), runtime.digest()


def test_a_checkpoint_and_the_cache_know_each_kind(tmp_path):
    path = tmp_path / "run.npz"
    for kind, other in zip(KINDS, np.roll(list(KINDS), 1), strict=True):
        expected, first = answered(lambda kind=kind: scaled(kind))
        again, second = answered(lambda kind=kind: scaled(kind), first)
        assert again == expected and not second.has_simulated
        assert answered(lambda other=other: scaled(other), first)[0] == scaled(other) != expected
        scaled(kind, checkpoint=path, checkpoint_every=0)
        assert scaled(kind, resume=path) == expected
        with pytest.raises(InputError, match="departs"):
            scaled(other, resume=path)


def test_the_gaps_of_a_strided_copy_need_neither_the_symbol_nor_memory():
    runtime = Runtime(holders(lambda x, y: (x % 32 == 0) & (y % 32 == 0), (65, 65), 2000))
    values = np.arange(18_000, dtype=np.float32).reshape(3, 3, 2000)
    runtime.load()
    tracemalloc.start()
    runtime.memcpy_h2d_stride("x", values, 0, 0, 65, 65, 2000, 32, 32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6 and np.array_equal(runtime.read("x", 64, 32, 1, 1)[0, 0], values[1, 2])
    with pytest.raises(InputError, match=r"PE \(16, 0\) has no symbol 'x'"):
        runtime.memcpy_h2d_stride("x", np.zeros(15), 0, 0, 65, 65, 1, 16, 32)


@pytest.mark.parametrize(
    ("name", "values", "count", "strides", "cause"),
    [
        ("x", np.zeros(4), 1, (0, 1), "row_stride cannot be 0"),
        ("x", np.zeros(4), 1, (2, 1.0), "col_stride cannot be 1.0"),
        ("x", np.zeros(9), 1, (2, 2), "has 9 elements"),
        ("x", np.zeros(16), 4, (2, 2), "has 3 elements, not 4"),
        ("small", [1, 2, 3, 70_000], 1, (2, 2), "do not fit"),
    ],
)
def test_a_wrong_strided_copy_writes_nothing(name, values, count, strides, cause):
    runtime = Runtime(holders())
    before = runtime.digest()
    with pytest.raises(InputError, match=cause):
        runtime.memcpy_h2d_stride(name, values, 0, 0, 3, 3, count, *strides)
    assert runtime.digest() == before


def test_a_strided_copy_follows_a_pointer_when_its_turn_comes():
    with Runtime(image()) as runtime:
        runtime.launch("turn", nonblock=True)
        runtime.memcpy_h2d_stride("data", [1, 2], 0, 0, 2, 2, 1, 1, 2, nonblock=True)
        assert runtime.read("data")[..., 0].tolist() == [[1, 2], [7, 7]]


def test_bits_go_in_and_out():
    runtime, bits = Runtime(holders()), {"data_type": MemcpyDataType.MEMCPY_16BIT}
    runtime.memcpy_h2d_stride("small", np.uint32([0xFFFE, 5]), 2, 1, 1, 1, 2, 2, 2, **bits)
    runtime.call("scale", [0x40000000, 0xFFFF])
    assert runtime.read_symbol(2, 1, "small", np.int16).tolist() == [-3, 4]
    assert runtime.read_symbol(2, 1, "x").tobytes() == np.float32([-2] * 3).tobytes()


def test_a_strided_copy_converts_to_bf16_and_follows_a_swap():
    class Swapper(Kernel):
        def __init__(self):
            self.brain, self.old, self.new = array(bf16, 1), array(f32, 1), array(f32, 1)

        @export
        def swap(self):
            self.old, self.new = self.new, self.old
            pe.release_host()

    layout = Layout(3)
    layout.place(Swapper())
    runtime = Runtime(layout)
    runtime.launch("swap")
    for name in ("brain", "old"):
        runtime.memcpy_h2d_stride(name, [1.0, 2.0], 0, 0, 3, 1, 1, 2, 1)
        assert runtime.read(name).ravel().tolist() == [1, 0, 2]
    assert not runtime.read("new").any()


def test_a_strided_copy_at_a_pause_is_done_at_once():
    runtime = Runtime(image())
    runtime.start("turn")
    assert runtime.is_task_done(runtime.memcpy_h2d_stride("data", [1.0], 0, 0, 2, 1, 1, 2, 1, nonblock=True))


def test_numpys_small_integers_do_not_wrap():
    runtime, (hundred, two) = Runtime(holders(size=(200, 2))), np.int8([100, 2])
    runtime.memcpy_h2d("x", np.ones(400), hundred, 0, hundred, two, two)
    assert (runtime.read("x", hundred)[..., :2] == 1).all() and (runtime.read("x", w=hundred) == -1).all()
