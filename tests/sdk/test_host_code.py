"""`SdkRuntime` and the helpers that host code imports."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from wsesim import Deadlock, InputError, MemcpyDataType, MemcpyOrder, ProgramWarning
from wsesim.cli.sdk_tools import cslc
from wsesim.sdk import port_maps
from wsesim.sdk.debug import debug_util, trace_values
from wsesim.sdk.runtime import SdkRuntime
from wsesim.sdk.sdk_utils import calculate_cycles, input_array_to_u32, memcpy_view

LAYOUT = Path(__file__).parents[1] / "host" / "queue_program" / "layout.csl"
NARROW = {"data_type": MemcpyDataType.MEMCPY_16BIT}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    cslc.main([str(LAYOUT), "--arch=wse3", "--memcpy", "--fabric-offsets=5,2", "-o", str(folder)])
    return folder


@pytest.fixture
def runner(folder, scratch_folder):
    runner = SdkRuntime(folder, simfab_numthreads=5, msg_level="INFO")
    runner.load()
    runner.run()
    return runner


def floats(*values):
    return np.array(values, np.float32)


def held(runner, count=1):
    found = np.zeros(4 * count, np.float32)
    runner.memcpy_d2h(found, runner.get_id("data"), 0, 0, 2, 2, count)
    return found.tolist()


def test_copies_move_bits(runner):
    runner.memcpy_h2d(runner.get_id("data"), np.full(4, 0x3FC00000, np.int32), 0, 0, 2, 2, 1)
    assert held(runner) == [1.5] * 4
    slots = input_array_to_u32(np.array([-2, 5], np.int16), 1, 2)
    assert slots.tolist() == [0xFFFE, 0x10005]
    runner.memcpy_h2d(runner.get_id("halves"), slots, 0, 0, 1, 1, 2, **NARROW)
    runner.call("scale", [0x40000000, 0xFFFF])
    runner.memcpy_d2h(slots, runner.get_id("halves"), 0, 0, 1, 1, 2, **NARROW)
    assert (memcpy_view(slots, np.int16).tolist(), held(runner)) == ([-3, 5], [3] * 4)


def cycles_of_copies(folder, work):
    runner = SdkRuntime(folder)
    runner.run()
    work(runner, runner.get_id("data"))
    runner.stop()
    statistics = json.loads(Path("sim_stats.json").read_text())
    assert statistics["kernel_cycles"] + statistics["copy_cycles"] == statistics["cycle_count"]
    return statistics["copy_cycles"]


@pytest.mark.parametrize(("channels", "rows_a_channel"), [(1, 2), (2, 1)])
def test_copies_take_the_time_of_the_words_that_they_carry(
    scratch_folder, monkeypatch, channels, rows_a_channel
):
    monkeypatch.setenv("WSESIM_SDK", json.dumps({"machine": "wse3-simfab"}))
    flags = "--arch=wse3", "--memcpy", "--params=N:2000", f"--channels={channels}"
    cslc.main([str(LAYOUT), *flags])
    whole, half, area = np.zeros(8000, np.float32), np.zeros(4000, np.float32), (0, 0, 2, 2, 2000)
    for words, work in (  # the vendor's simulator takes one a cycle on each channel
        (4000 * rows_a_channel, lambda runner, data: runner.memcpy_h2d(data, whole, *area)),
        (2000 * rows_a_channel, lambda runner, data: runner.memcpy_h2d_rowbcast(data, half, *area)),
        (4000, lambda runner, data: runner.memcpy_h2d_colbcast(data, half, *area)),
        (2000 * rows_a_channel, lambda runner, data: runner.memcpy_h2d_stride(data, half, *area, 2, 1)),
    ):
        assert cycles_of_copies("out", work) == words


def test_cslc_refuses_too_many_channels(scratch_folder):
    with pytest.raises(InputError, match=r"(?s)--channels cannot be 17.*1 to 16"):
        cslc.main([str(LAYOUT), "--arch=wse3", "--memcpy", "--channels=17"])


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        ("--fabric-offsets=3,1", "offsets=4,1"),
        ("--fabric-dims=8,4", "dims=9,4"),
        ("--fabric-offsets=4,1 --width-west-buf=2", "offsets=6,1"),
        ("--fabric-dims=9,4 --width-east-buf=1", "dims=10,4"),
    ],
)
def test_cslc_wants_room_for_memcpy_and_its_buffers(scratch_folder, flags, fix):
    with pytest.raises(InputError, match=fix):
        cslc.main([str(LAYOUT), "--arch=wse3", "--memcpy", *flags.split()])


def test_a_fabric_that_is_larger_than_the_wafer_gives_memcpy_no_margin(scratch_folder, monkeypatch):
    monkeypatch.setenv("WSESIM_SDK", json.dumps({"overrides": {"mesh.width": 8}}))
    with pytest.warns(ProgramWarning, match="leave no margin"):
        cslc.main([str(LAYOUT), "--arch=wse3", "--memcpy", "--fabric-dims=9,4"])


@pytest.mark.parametrize("buffers", [0, 1])
def test_only_memcpys_buffers_let_a_long_stream_pass_straight_through(scratch_folder, buffers):
    cslc.main([str(LAYOUT), "--arch=wse3", "--memcpy", "--params=N:100", f"--width-west-buf={buffers}"])
    runner, sent, back = SdkRuntime("out"), floats(*range(100)), np.zeros(100, np.float32)
    runner.run()
    runner.launch("forward")
    runner.memcpy_h2d(0, sent, 0, 0, 1, 1, 100, streaming=True, nonblock=True)
    with nullcontext() if buffers else pytest.raises(Deadlock):
        runner.memcpy_d2h(back, 1, 0, 0, 1, 1, 100, streaming=True)
    assert np.array_equal(back, sent * buffers)


def test_broadcast_and_strided_copies(runner):
    data, by_column = runner.get_id("data"), {"order": MemcpyOrder.COL_MAJOR}
    runner.memcpy_h2d_rowbcast(data, floats(1, 2, 3, 4), 0, 0, 2, 2, 2)
    assert held(runner, 2) == [1, 2, 1, 2, 3, 4, 3, 4]
    runner.memcpy_h2d_colbcast(data, floats(1, 2, 3, 4), 0, 0, 2, 2, 2, **by_column)
    assert held(runner, 2) == [1, 3, 2, 4, 1, 3, 2, 4]
    runner.launch("turn", nonblock=True)
    task = runner.memcpy_h2d_stride(data, floats(8, 9), 0, 0, 2, 2, 1, 2, 1, nonblock=True)
    runner.task_wait(task)
    assert runner.is_task_done(task) and held(runner) == [8, 7, 9, 7]


@pytest.mark.parametrize(
    ("array", "keywords", "cause"),
    [
        (np.zeros(4), {}, "32-bit elements, not float64"),
        (np.zeros(4, np.float16), NARROW, "32-bit slot"),
        ([0, 0, 0, 0], {}, "not list"),
        (np.zeros(3, np.float32), {}, "has 3 elements"),
        (np.zeros((2, 2), np.float32).T, {}, "row by row"),
        (np.zeros(4, np.float32), {"nonblocking": True}, "did you mean nonblock"),
        (np.zeros(4, np.float32), {"data_type": None}, "member of MemcpyDataType"),
    ],
)
def test_bad_copies_are_refused(runner, array, keywords, cause):
    with pytest.raises(InputError, match=cause):
        runner.memcpy_h2d(runner.get_id("data"), array, 0, 0, 2, 2, 1, **keywords)


def test_calls_out_of_order_are_refused(folder, runner):
    with pytest.raises(InputError, match="before run"):
        SdkRuntime(folder).launch("turn")
    with pytest.raises(InputError, match="no PE exports 'first'"):
        runner.get_id("first")
    with pytest.raises(InputError, match="holds no program"):
        SdkRuntime("nowhere")
    with pytest.raises(InputError, match="folder cannot be None"):
        SdkRuntime(None)
    runner.stop()
    with pytest.raises(InputError, match="after stop"):
        runner.launch("turn")


@pytest.mark.parametrize("nonblock", [False, True])
def test_save_has_what_was_copied_although_the_array_is_reused(folder, scratch_folder, monkeypatch, nonblock):
    monkeypatch.setenv("WSESIM_SDK", json.dumps({"outputs": {"save": "a.npz"}, "folder": "."}))
    runner, array = SdkRuntime(folder), np.zeros(4, np.float32)
    runner.run()
    runner.memcpy_h2d(runner.get_id("data"), floats(1, 2, 3, 4), 0, 0, 2, 2, 1)
    runner.launch("work", 0, nonblock=True)
    runner.memcpy_d2h(array, runner.get_id("data"), 0, 0, 2, 2, 1, nonblock=nonblock)
    runner.launch("speak")
    copied = array.tolist()
    array[:] = -1
    runner.stop()
    with np.load("a.npz") as saved:
        assert saved["data"].tolist() == copied and copied[1:] == [2, 3, 4]


def test_a_foreign_log_is_kept(folder, scratch_folder):
    Path("sim.log").write_text("mine")
    with pytest.warns(ProgramWarning, match="kept as sim.old.log"):
        SdkRuntime(folder).load()
    SdkRuntime(folder).load()
    assert [path.read_text() for path in Path().glob("sim.old*")] == ["mine"]


def test_looking_into_a_run_that_has_stopped(folder, runner):
    runner.memcpy_h2d(runner.get_id("data"), floats(1, 2, 3, 4), 0, 0, 2, 2, 1)
    runner.launch("speak")
    runner.stop()
    debug = debug_util(folder, cmaddr=None)
    assert runner.coord_logical_to_physical((1, 0)) == (6, 2)
    assert debug.read_trace(6, 2, "notes") == ["abc", -3, 1.5, True, 70000]
    assert debug.get_symbol_rect(((5, 2), (2, 2)), "first", np.float32)[..., 0].tolist() == [[1, 3], [2, 4]]
    with pytest.raises(InputError, match=r"starts at \(5, 2\)"):
        debug.get_symbol(0, 0, "first", np.float32)
    runner.dump_core("corefile.cs1")
    with np.load("corefile.cs1") as core:
        assert core["0,1/first"].tolist() == [3, 0, 0, 0]


def test_timestamps():
    words = np.array([0xFFFF, 2, 1, 4, 3, 1], np.uint16)
    assert calculate_cycles(words.view(np.float32)) == 5
    assert list(trace_values(np.array([11, 4, 3, 1], np.uint16))) == [0x1_0003_0004]
    with pytest.raises(InputError, match="damaged"):
        list(trace_values(np.array([11, 4], np.uint16)))


@pytest.mark.parametrize("order", MemcpyOrder)
def test_a_port_map_spreads_a_matrix_and_gathers_it(runner, order):
    portmap = "{ A[j=0:3][i=0:4-1] -> [PE[i//2, j//2] -> index[i%2, j%2]] }"
    matrix, data = np.arange(16, dtype=np.float32).reshape(4, 4), runner.get_id("data")
    *place, values = port_maps.convert_input_tensor(portmap, matrix)
    runner.memcpy_h2d(data, values, *place, order=order)
    assert runner.read_symbol(1, 0, "first", np.float32).tolist() == [2, 6, 3, 7]
    *place, values = port_maps.prepare_output_tensor(portmap, np.float32)
    runner.memcpy_d2h(values, data, *place, order=order)
    np.testing.assert_array_equal(port_maps.format_output_tensor(portmap, np.float32, values), matrix)


@pytest.mark.parametrize("term", ["i//0", "k", "i**2", "", "0-i", "1 0", "i#+1"])
def test_a_bad_port_map_is_refused(term):
    with pytest.raises(InputError, match="cannot read the port map"):
        port_maps.prepare_output_tensor(f"{{ A[i=0:3] -> [PE[0, 0] -> index[{term}]] }}", np.float32)


def test_a_port_map_may_not_lose_elements():
    with pytest.raises(InputError, match="several elements in one place"):
        port_maps.convert_input_tensor("{ A[i=0:3] -> [PE[i//2, 0] -> index[0]] }", floats(1, 2, 3, 4))


@pytest.mark.parametrize(("last", "index"), [(1 << 28, "0"), (10**15, "0"), (1, f"i*{1 << 28}")])
def test_a_huge_port_map_is_refused(last, index):
    with pytest.raises(InputError, match="over 268,435,456 elements"):
        port_maps.prepare_output_tensor(f"{{ A[i=0:{last}] -> [PE[0, 0] -> index[{index}]] }}", np.float32)
