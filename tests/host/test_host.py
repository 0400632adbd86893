import numpy as np
import pytest

from pe_code import cell, kernel_text, place
from wsesim import (
    InputError,
    Kernel,
    Layout,
    MemcpyDataType,
    MemcpyOrder,
    Runtime,
    array,
    export,
    f16,
    f32,
    format_image,
    i16,
    parse_image,
    pe,
    u32,
    var,
)
from wsesim.engine.drivers import ENGINES
from wsesim.host.settings import ENGINE_NAMES


class Store(Kernel):
    def __init__(self):
        self.data, self.halves = array(f32, 5), array(f16, 2)
        self.small, self.big, self.real = var(i16), var(u32), var(f32)

    @export
    def keep(self, small: i16, big: u32, real: f32):
        self.small, self.big, self.real = small - 1, big, real
        pe.release_host()

    @export
    def double(self):
        self.data += self.data
        pe.release_host()


class Other(Kernel):
    """Its `data` is shorter and lies elsewhere, and its `big` has another type."""

    def __init__(self):
        self.padding, self.data, self.big = array(f32, 7), array(f32, 3), var(f32)


def grid(**options):
    layout = Layout(4, 3)
    layout.place(Store())
    return Runtime(layout, **options)


def mixed():
    layout = Layout(3, 2)
    layout.place(Store(), layout.x == 0)
    layout.place(Other(), layout.x == 1)
    return Runtime(layout)


@pytest.mark.parametrize(
    ("order", "position"),
    [
        (MemcpyOrder.ROW_MAJOR, lambda y, x, i: 12 * y + 4 * x + i),
        (MemcpyOrder.COL_MAJOR, lambda y, x, i: y + 2 * x + 6 * i),
    ],
)
def test_memcpy_lays_a_flat_array_over_a_rectangle(order, position):
    runtime, flat, back = grid(), np.arange(1, 25, dtype=np.float32), np.zeros(24, np.float32)
    runtime.memcpy_h2d(runtime.get_id("data"), flat, 1, 1, 3, 2, 4, order=order)
    expected = np.zeros((3, 4, 5))
    expected[1:, 1:, :4] = 1 + np.fromfunction(position, (2, 3, 4))
    assert np.array_equal(runtime.read("data"), expected)
    handle = runtime.memcpy_d2h(back, "data", 1, 1, 3, 2, 4, order=order, nonblock=True)
    assert runtime.is_task_done(handle)
    assert np.array_equal(back, flat)
    assert runtime.cycles == 0


@pytest.mark.parametrize("as_text", [False, True])
def test_the_host_writes_only_0_and_1_into_a_bool(as_text):
    runtime = place(cell(kernel_text("self.flag, self.flags = var(bool), array(bool, 3)"))["K"]())
    if as_text:
        runtime = Runtime(parse_image(format_image(runtime.image)))
    runtime.write("flag", 2)
    runtime.memcpy_h2d("flags", [0, -1, 1 << 16], 0, 0, 1, 1, 3)
    assert [*runtime.read("flag").flat, *runtime.read("flags").flat] == [1, 0, 1, 1]


def test_a_uint32_array_with_a_data_type_carries_raw_bits():
    runtime, values, back = grid(), np.float16([1.5, -2]), np.zeros(2, np.uint32)
    words, sixteen = values.view(np.uint16).astype(np.uint32), MemcpyDataType.MEMCPY_16BIT
    runtime.memcpy_h2d("halves", words, 0, 0, 1, 1, 2, data_type=sixteen)
    runtime.memcpy_d2h(back, "halves", 0, 0, 1, 1, 2, data_type=sixteen)
    assert np.array_equal(runtime.read("halves")[0, 0], values)
    assert np.array_equal(back, words)


def test_write_broadcasts_and_read_copies():
    runtime = grid()
    runtime.write("data", 9)
    runtime.write("data", [1, 2, 3, 4, 5], px=2, py=1, h=1)
    runtime.write("small", np.arange(12).reshape(3, 4))
    runtime.read("data")[:] = 0
    expected = np.full((3, 4, 5), 9)
    expected[1, 2:] = [1, 2, 3, 4, 5]
    assert np.array_equal(runtime.read("data"), expected)
    assert runtime.read("small", 1, 1, 2, 2).tolist() == [[[5], [6]], [[9], [10]]]


def test_a_symbol_spans_kernels_and_a_launch_reaches_those_that_export_it():
    runtime, values = mixed(), np.arange(12).reshape(2, 2, 3)
    runtime.memcpy_h2d("data", values, 0, 0, 2, 2, 3)
    runtime.launch("double")
    runtime.memcpy_d2h(back := np.zeros((2, 2, 3)), "data", 0, 0, 2, 2, 3)
    assert np.array_equal(back, values * [[2], [1]])
    assert not runtime.read("padding", 1, 0, 1).any()


def test_a_launch_passes_typed_arguments():
    runtime = grid()
    runtime.launch("keep", -7, 4_000_000_000, 0.1)
    kept = [np.unique(runtime.read(name)).tolist() for name in ("small", "big", "real")]
    assert kept == [[-8], [4_000_000_000], [float(np.float32(0.1))]]


def test_the_digest_covers_memory_and_time():
    def digest(value=1, launch_cycles=5):
        runtime = grid(overrides={"host.launch_cycles": launch_cycles})
        runtime.write("data", value, 3, 2)
        runtime.launch("double")
        return runtime.digest()

    assert len({digest(), digest(), digest(value=2), digest(launch_cycles=6)}) == 3


def test_progress_counts_up_to_the_runs_cycles(engine):
    seen = []
    runtime = grid(progress=seen.append, engine=engine)
    runtime.launch("double")
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == runtime.cycles


def test_an_interrupted_launch_ends_the_run():
    def interrupt(_):
        raise KeyboardInterrupt

    runtime = grid(progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        runtime.launch("double")
    with pytest.raises(InputError, match="an earlier launch did not finish"):
        runtime.launch("double")


def test_after_stop_memory_can_be_read_but_nothing_launched():
    with grid() as runtime:
        runtime.launch("keep", 1, 2, 3)
    assert np.all(runtime.read("big") == 2)
    with pytest.raises(InputError, match="has been stopped"):
        runtime.launch("double")


FIVE = np.ones(5, np.float32)
BAD_CALLS = {
    "did you mean data": lambda r: r.read("dta"),
    "no kernel has a symbol 'nothing'": lambda r: r.get_id("nothing"),
    "99 is no symbol's id": lambda r: r.memcpy_h2d(99, FIVE, 0, 0, 1, 1, 5),
    "check the argument order": lambda r: r.memcpy_h2d(FIVE, "data", 0, 0, 1, 1, 5),
    "needs a writable NumPy array first": lambda r: r.memcpy_d2h("data", FIVE, 0, 0, 1, 1, 5),
    r"2 x 3 PEs from \(3, 0\) are no part of the 4 x 3 layout": lambda r: r.read("data", 3, 0, 2),
    r"from \(-1, 0\)": lambda r: r.write("data", 1, -1),
    "0 x 3 PEs": lambda r: r.read("data", w=0),
    "px cannot be '1'": lambda r: r.read("data", "1"),
    "h cannot be 1.5": lambda r: r.read("data", h=1.5),
    "has 5 elements, not 6": lambda r: r.memcpy_h2d("data", np.ones(6), 0, 0, 1, 1, 6),
    r"shape \(0,\) do not broadcast": lambda r: r.write("data", []),
    "memcpy_h2d can fill a part": lambda r: r.write("data", [1, 2]),
    r"shape \(4, 3, 5\), not \(h, w": lambda r: r.memcpy_h2d("data", np.ones((4, 3, 5)), 0, 0, 4, 3, 5),
    r"shape \(4, 3\), not \(h, w": lambda r: r.memcpy_h2d("data", np.ones((4, 3)), 0, 0, 4, 3, 1),
    r"shape \(5, 4\), not \(h, w": lambda r: r.memcpy_d2h(np.ones((5, 4)), "data", 0, 0, 4, 1, 5),
    r"this one has the shape \(3, 4\)": lambda r: r.memcpy_h2d(
        "data", np.ones((3, 4)), 0, 0, 4, 3, 1, order=MemcpyOrder.COL_MAJOR
    ),
    "COL_MAJOR is the order of a flat array": lambda r: r.memcpy_h2d(
        "data", np.ones((3, 4, 5)), 0, 0, 4, 3, 5, order=MemcpyOrder.COL_MAJOR
    ),
    "upper 16 bits of these slots would be lost": lambda r: r.memcpy_h2d(
        "halves", np.float16([1, 2]).view(np.uint32), 0, 0, 1, 1, 1, data_type=MemcpyDataType.MEMCPY_16BIT
    ),
    r"shape \(4, 3, 5\) do not broadcast to \(3, 4, 5\)": lambda r: r.write("data", np.ones((4, 3, 5))),
    "are masked": lambda r: r.write("data", np.ma.masked_equal([1, 0], 0)),
    "do not form an array": lambda r: r.write("data", [[1, 2], [3]]),
    "'small' holds int16": lambda r: r.write("small", 40_000),
    "'big' holds uint32": lambda r: r.write("big", 0.5),
    "'data' holds float32, and": lambda r: r.write("data", "one"),
    r"5 elements, not h \* w \* elem_per_pe = 1 \* 2 \* 5": lambda r: r.memcpy_h2d(
        "data", FIVE, 0, 0, 2, 1, 5
    ),
    "no color on which the host streams": lambda r: r.memcpy_h2d("data", FIVE, 0, 0, 1, 1, 5, streaming=True),
    "members of MemcpyOrder": lambda r: r.memcpy_h2d("data", FIVE, 0, 0, 1, 1, 5, order="C"),
    "not MEMCPY_16BIT": lambda r: r.memcpy_h2d(
        "data", FIVE, 0, 0, 1, 1, 5, data_type=MemcpyDataType.MEMCPY_16BIT
    ),
    "px cannot be something so large": lambda r: r.read("data", [10**5000]),
    "something so large is no symbol's id": lambda r: r.read(10**5000),
    "no PE has x = something so large": lambda r: r.inspect(10**5000, 0),
    "big is uint32, and cannot be something so large": lambda r: r.launch("keep", 1, 10**5000, 1),
    "did you mean double": lambda r: r.launch("duble"),
    "None is no handle": lambda r: r.task_wait(None),
    "takes 3 arguments, not 1": lambda r: r.launch("keep", 1),
    "big is uint32, and cannot be -1": lambda r: r.launch("keep", 1, -1, 1),
    r"real is float32, and cannot be \[1, 2\]": lambda r: r.launch("keep", 1, 1, [1, 2]),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_is_refused_and_changes_nothing(message):
    runtime = grid()
    before = runtime.digest()
    with pytest.raises(InputError, match=message):
        BAD_CALLS[message](runtime)
    assert runtime.digest() == before
    runtime.launch("double")


@pytest.mark.parametrize(
    ("name", "value", "dtype"),
    [("data", 0.5, "int32"), ("data", 0.1, "float16"), ("big", 2**24 + 1, "float32")],
)
def test_a_copy_to_the_host_does_not_lose_values_silently(name, value, dtype):
    runtime = grid()
    runtime.write(name, value)
    with pytest.raises(InputError, match=f"do not fit in {dtype}"):
        runtime.memcpy_d2h(np.zeros(1, dtype), name, 0, 0, 1, 1, 1)


def test_a_last_axis_of_one_fills_the_whole_array():
    runtime = grid()
    runtime.write("data", np.arange(4)[..., None] + 1.0)
    assert runtime.read("data")[2].tolist() == [[x + 1] * 5 for x in range(4)]


def test_a_symbol_of_two_lengths_is_not_written_in_part():
    with pytest.raises(InputError, match="different lengths"):
        mixed().write("data", 1, w=2)


@pytest.mark.parametrize(
    ("name", "width", "message"),
    [
        ("data", 3, r"PE \(2, 0\) has no symbol 'data'"),
        ("small", 2, r"PE \(1, 0\) has no symbol 'small'"),
        ("big", 2, "different types"),
        ("data", 2, "different lengths"),
    ],
)
def test_a_symbol_must_be_alike_on_the_whole_rectangle(name, width, message):
    with pytest.raises(InputError, match=message):
        mixed().read(name, w=width)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "fsat"}, "did you mean fast"),
        ({"threads": 0}, "threads cannot be 0"),
        ({"max_cycles": 1e6}, "max_cycles cannot be"),
        ({"max_cycles": 10**5000}, "max_cycles cannot be something so large"),
        ({"checkpoint_every": "9" * 999}, r"checkpoint_every cannot be '9{76}\.\.\.\n"),
        ({"machine": "wse9"}, "no machine"),
        ({"overrides": {"router.hop_cycles": 0}}, "hop_cycles cannot be 0"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        grid(**options)


def test_a_runtime_needs_a_layout():
    with pytest.raises(InputError, match="is neither a Layout nor an image"):
        Runtime(Store())


def test_the_names_of_the_engines_are_all_known_without_loading_them():
    assert (*ENGINES, "mpi") == ENGINE_NAMES
