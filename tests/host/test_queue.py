"""The host of a CSL program: a queue of commands, of which `Runtime` is one face."""

import shutil

import numpy as np
import pytest

from host_code import BITS, PROGRAM, image
from wsesim import (
    CycleLimit,
    Deadlock,
    Fault,
    InputError,
    MemcpyDataType,
    MemcpyOrder,
    ProgramWarning,
    Runtime,
    compile_csl,
)

VALUES = np.arange(16, dtype=np.float32).reshape(2, 2, 4)
SLOW_CLOCK = {"clock_mhz": 10}  # so a host transaction takes 2,000 cycles


@pytest.fixture
def runtime(engine):
    return Runtime(image(), engine=engine)


def test_copies_and_launches_go_by_exported_names(runtime):
    runtime.write("data", VALUES)
    runtime.launch("scale", 2.5, -3)
    np.testing.assert_array_equal(runtime.read("data"), 2.5 * VALUES)
    assert runtime.read("halves")[1, 1].tolist() == [-3, 0, 0, 0]


@pytest.mark.parametrize("call", ["run", "stop"])
def test_activated_tasks_run_once_without_a_command(runtime, call):
    getattr(runtime, call)()
    assert runtime.inspect(1, 1).variables["woken"] == 1
    runtime.stop()
    assert (runtime.read("woken") == 1).all()


def test_a_copy_follows_the_pointer_as_it_is_in_its_turn(runtime):
    before, after = np.zeros(16, np.float32), np.zeros(16, np.float32)
    source = VALUES.ravel().copy()
    runtime.memcpy_h2d("data", source, 0, 0, 2, 2, 4, nonblock=True)
    source[:] = -1
    runtime.memcpy_d2h(before, "data", 0, 0, 2, 2, 4, order=MemcpyOrder.COL_MAJOR, nonblock=True)
    runtime.launch("turn", nonblock=True)
    runtime.memcpy_d2h(after, "data", 0, 0, 2, 2, 4, nonblock=True)
    assert runtime.cycles == 0
    with pytest.warns(ProgramWarning, match="was changed before"):
        runtime.stop()
    assert (before.tolist(), after.tolist()) == (VALUES.ravel("F").tolist(), [7] * 16)


def test_a_held_pe_holds_up_no_other(runtime):
    receiving = runtime.launch("receive", nonblock=True)
    runtime.write("data", VALUES[:, :1], w=1)
    assert not runtime.is_task_done(receiving)
    runtime.launch("send")
    assert runtime.is_task_done(receiving)
    np.testing.assert_array_equal(runtime.read("data")[:, 1], VALUES[:, 0])


def test_a_held_pe_takes_no_copy(runtime):
    runtime.launch("receive", nonblock=True)
    with pytest.raises(Deadlock, match="never sent what this waits for on color 2") as caught:
        runtime.read("data")
    assert "@fmovs(all, from_west" in caught.value.source.text
    assert "its copy of 'data' waits behind that" in str(caught.value)
    assert runtime.inspect(1, 0).holds_host and runtime.read("woken").all()


@pytest.mark.parametrize("nonblock", [False, True])
def test_a_launch_ends_only_at_unblock_cmd_stream(runtime, nonblock):
    with pytest.raises(Deadlock, match=r"(?s)never ends.*unblock_cmd_stream.*launch of 'hang'"):
        runtime.launch("hang", nonblock=nonblock)
        runtime.stop()


def test_a_microthread_may_still_wait_at_the_end(runtime):
    runtime.launch("forward")
    runtime.stop()
    assert [thread.remaining for thread in runtime.inspect(0, 0).threads.values()] == [4]


def test_a_16_bit_copy_takes_the_low_half_of_each_slot(runtime):
    slots, narrow = np.array([0x1FFFF, 0x20003], np.uint32), {"data_type": MemcpyDataType.MEMCPY_16BIT}
    runtime.memcpy_h2d("halves", slots, 1, 0, 1, 1, 2, **narrow)
    runtime.memcpy_d2h(slots, "halves", 1, 0, 1, 1, 2, **narrow)
    assert (slots.tolist(), runtime.read("halves")[0, 1].tolist()) == ([0xFFFF, 3], [-1, 3, 0, 0])


def test_copies_that_leave_their_variable(runtime):
    with pytest.warns(ProgramWarning, match="copies 20 bytes, and 'data' has 16 on PE"):
        runtime.memcpy_d2h(np.zeros(5, np.uint32), "data", 0, 0, 1, 1, 5, **BITS)
    with pytest.raises(InputError, match="copies 4,000 bytes"):
        runtime.memcpy_h2d("data", np.zeros(1000, np.uint32), 0, 0, 1, 1, 1000, **BITS)
    with pytest.raises(InputError, match=r"'nowhere' points to no variable on PE \(1, 0\)"):
        runtime.memcpy_h2d("nowhere", [1.0], 1, 0, 1, 1, 1)
    runtime.launch("turn")
    assert (runtime.read("data") == 7).all()


def pass_on(length, engine):
    words, back = np.arange(length, dtype=np.uint32) << 20, np.zeros(length, np.uint32)
    with Runtime(image(length), engine=engine) as runtime:
        runtime.launch("forward")
        runtime.memcpy_h2d(0, words, 1, 1, 1, 1, length, streaming=True, nonblock=True, **BITS)
        runtime.memcpy_d2h(back, 1, 1, 1, 1, 1, length, streaming=True, **BITS)
    np.testing.assert_array_equal(back, words)


def test_a_stream_that_is_passed_on_must_fit_the_queues(engine):
    pass_on(14, engine)
    with pytest.raises(
        Deadlock, match=r"(?s)taken 12 of its 15.*stream from the PEs on color 1 waits behind"
    ):
        pass_on(15, engine)


def test_a_blocking_receive_gets_a_stream_only_if_that_came_first(runtime):
    runtime.memcpy_h2d(0, VALUES.ravel(), 0, 0, 2, 2, 4, streaming=True)
    runtime.launch("block")
    np.testing.assert_array_equal(runtime.read("data"), VALUES)
    runtime.launch("block")
    with pytest.raises(Deadlock, match=r"(?s)keeps the core from running a stream on color 0.*@fmovs\(all"):
        runtime.memcpy_h2d(0, VALUES.ravel(), 0, 0, 2, 2, 4, streaming=True)


def test_a_program_that_never_rests_takes_commands_alike_on_both_engines():
    outcomes = []
    for engine in ("fast", "tick"):
        with Runtime(image(), overrides=SLOW_CLOCK, engine=engine, profile=True) as runtime:
            runtime.launch("poll")
            assert 1000 < runtime.cycles < 2100
            runtime.write("data", VALUES)
            runtime.launch("scale", 2, 0)
            np.testing.assert_array_equal(runtime.read("data"), 2 * VALUES)
            assert (runtime.read("turns") < runtime.read("turns")).all()
        runtime.profile()
        outcomes.append((runtime.cycles, runtime.digest()))
    assert outcomes[0] == outcomes[1]


def test_the_time_of_a_transaction_does_not_change_a_long_launch(engine):
    cycles = set()
    for overrides in (None, SLOW_CLOCK, {"clock_mhz": 1}):
        with Runtime(image(), overrides=overrides, engine=engine) as runtime:
            runtime.launch("work", 500)
            assert (runtime.read("data")[..., 0] == 500).all()
        cycles.add(runtime.cycles)
    assert len(cycles) == 1 and min(cycles) > 5000


def test_the_cycle_limit_quotes_the_loop(engine):
    with pytest.raises(CycleLimit, match=r"pe\.csl:\d+.*limit of 3,000 cycles"):
        Runtime(image(), engine=engine, max_cycles=3000).launch("work", 1_000_000)


def test_printed_pieces_are_joined_into_lines(engine):
    lines = []
    with Runtime(image(), engine=engine, on_print=lambda *line: lines.append(line)) as runtime:
        runtime.launch("speak")
        assert [text for x, y, _, text in lines if (x, y) == (1, 0)] == ["one 1", "two"]
    assert [text for *_, text in lines].count("unfinished") == 4


def test_a_launch_can_be_paused(runtime):
    runtime.write("data", 1, w=1)
    runtime.start("work", 100)
    assert runtime.run_to_cycle(runtime.cycles + 600)
    assert 1 < runtime.read("data")[0, 0, 0] < 101 and "pe.csl" in repr(runtime.inspect(0, 0))
    runtime.finish()
    runtime.start("work", 1)
    assert not runtime.run_to_cycle(runtime.cycles + 10_000)
    assert runtime.read("data")[0, :, 0].tolist() == [102, 101]


def host_code(runtime):
    runtime.write("data", VALUES)
    runtime.launch("work", 200, nonblock=True)
    runtime.launch("receive", nonblock=True)
    runtime.launch("send")
    early = runtime.read("data")
    runtime.launch("poll", nonblock=True)
    runtime.launch("work", 100)
    runtime.stop()
    return early.tolist(), runtime.read("data").tolist(), runtime.cycles, runtime.digest()


def test_every_checkpoint_of_a_run_ends_as_the_run_does(engine, tmp_path):
    path, kept = tmp_path / "run.npz", []

    def keep(_):
        if path.exists():
            kept.append(shutil.copy(path, tmp_path / f"{len(kept)}.npz"))

    whole = host_code(Runtime(image(), overrides=SLOW_CLOCK, engine=engine))
    saving = Runtime(image(), overrides=SLOW_CLOCK, checkpoint=path, checkpoint_every=0, progress=keep)
    assert host_code(saving) == whole and len(kept) > 8
    for file in kept[:: len(kept) // 6]:
        assert host_code(Runtime(image(), overrides=SLOW_CLOCK, engine=engine, resume=file)) == whole


def changed(tmp_path, file, old, new):
    folder = shutil.copytree(PROGRAM, tmp_path / "program")
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    return compile_csl(folder / "layout.csl")


def test_wavelets_that_wait_in_a_router_for_a_queue_are_reported(tmp_path):
    program = changed(tmp_path, "pe.csl", "(3), .{ .color = @get_color(2)", "(3), .{ .color = @get_color(3)")
    cause = r"color 2 wait at PE \(1, 0\).*where no input queue has that color"
    with pytest.warns(ProgramWarning, match=cause), Runtime(program) as runtime:
        runtime.launch("send")


def test_a_route_off_the_mesh_names_the_sender(tmp_path):
    program = changed(tmp_path, "layout.csl", ".tx = .{RAMP}", ".tx = .{EAST}")
    with pytest.raises(Fault, match=r"(?s)off the edge.*PE \(0, 0\) sends that color at.*@fmovs\(to_east"):
        Runtime(program).launch("send")
