"""What a checkpoint holds, and which ones are refused."""

import random
import tracemalloc

import numpy as np
import pytest

from wsesim import (
    EAST,
    RAMP,
    WEST,
    CycleLimit,
    InputError,
    Kernel,
    Layout,
    ProgramWarning,
    Runtime,
    array,
    export,
    i32,
    input_queue,
    output_queue,
    pe,
)
from wsesim.engine.model.state import Route, Slot, Thread, Tile, Walk
from wsesim.host.checkpoint.fingerprints import fingerprint
from wsesim.host.checkpoint.state import (
    ADVANCING_ROUTE_FIELDS,
    RAW_TILE_FIELDS,
    ROUTE_FIELDS,
    TILE_FIELDS,
    WALK_FIELDS,
)
from wsesim.image.archive import write_arrays

# A new field of the engine is either saved, or set by `restore_state` or a new wafer and then listed here.
WITH_THE_BUFFERS = """
    tile.inputs.color tile.outputs.color tile.inputs.slot tile.outputs.slot route.reader route.writer
    slot.arrival slot.room slot.payload slot.control
"""
FROM_THE_IMAGE = """
    tile.index tile.kernel tile.listening tile.teardown_colors
    tile.threads tile.routes tile.words tile.halves tile.registers
    route.is_filtered tile.walks tile.links.delay tile.links.credit tile.links.burst_words
    tile.links.rest_cycles
"""
FROM_THE_RUNNING_THREADS = """
    tile.inputs_in_use tile.outputs_in_use tile.irregular threads.function threads.type threads.priority
    threads.input threads.output threads.needs threads.packed threads.control threads.completion threads.task
    threads.destination.place threads.a.place threads.b.place threads.is_irregular
"""
ONLY_TO_FIND_LIVELOCKS = "tile.clock_read"
EMPTY_WITHOUT_A_FAULT = "tile.trouble"
DERIVED = [
    WITH_THE_BUFFERS,
    FROM_THE_IMAGE,
    FROM_THE_RUNNING_THREADS,
    ONLY_TO_FIND_LIVELOCKS,
    EMPTY_WITHOUT_A_FAULT,
]


def test_every_field_of_the_engine_is_saved_or_derived():
    known = {
        name if name.startswith("threads.") else f"tile.{name}" for name in (*TILE_FIELDS, *RAW_TILE_FIELDS)
    }
    known |= {f"route.{name}" for name in (*ROUTE_FIELDS, *ADVANCING_ROUTE_FIELDS)}
    known |= set(" ".join(DERIVED).split())

    def fields(name, dtype):
        if name in known or not dtype.base.names:
            return {name}
        return {leaf for part in dtype.base.names for leaf in fields(f"{name}.{part}", dtype.base[part])}

    records = {"tile": Tile, "route": Route, "slot": Slot, "threads": Thread}
    assert {field for name, record in records.items() for field in fields(name, record.dtype)} == known
    assert Walk.dtype.names == WALK_FIELDS


class Pair(Kernel):
    def __init__(self, initial, words):
        self.x = array(i32, words, initial)
        self.outbox, self.inbox = output_queue(2, color=0), input_queue(2, color=0)

    @export
    def add(self, extra: i32):
        if pe.x == 0:
            self.outbox[:] = self.x + extra
        elif pe.x == 1:
            self.x += self.inbox
        pe.release_host()


def pair(initial=1, width=2, height=1, words=2000):
    layout = Layout(width, height)
    layout.place(Pair(initial, words))
    layout.route(0, RAMP, EAST, where=layout.x == 0)
    layout.route(0, WEST, RAMP, where=layout.x == 1)
    return layout


def host(runtime, value=3, first=5, second=7):
    runtime.write("x", [value])
    runtime.launch("add", first)
    seen = [runtime.read("x").tolist(), runtime.cycles, runtime.digest(), runtime.counters()["sent"].tolist()]
    runtime.launch("add", second)
    runtime.stop()
    return seen, runtime.digest()


@pytest.fixture
def saved(tmp_path, ctrl_c, monkeypatch):
    """A checkpoint from the middle of the second launch's stream."""
    monkeypatch.setattr("wsesim.host.simulation.base._PAUSE_SECONDS", 0)

    def progress(cycle):
        if runtime.cycles and cycle > runtime.cycles + 1000:
            runtime.read("x")  # must stay out of the journal
            ctrl_c()

    runtime = Runtime(pair(), checkpoint=tmp_path / "saved", progress=progress)
    with pytest.raises(KeyboardInterrupt):
        host(runtime)
    return tmp_path / "saved"


def rewrite(path, change):
    with np.load(path, allow_pickle=False) as stored:
        arrays = dict(stored)
    change(arrays)
    write_arrays(path, arrays.items())


def test_earlier_commands_get_their_earlier_answers(saved):
    assert host(Runtime(pair(), resume=saved)) == host(Runtime(pair()))


def test_the_width_of_the_integers_does_not_matter(saved):
    rewrite(
        saved, lambda arrays: arrays.update({name: values.astype(">i8") for name, values in arrays.items()})
    )
    assert host(Runtime(pair(), resume=saved)) == host(Runtime(pair()))


def test_fingerprints_follow_values_and_not_layout():
    one, other = np.ones(3, [("a", "u1"), ("b", "i8")]), np.ones(3, [("b", "i4"), ("a", "i2")])
    assert fingerprint(one) == fingerprint(other)
    other["b"][2] = 2
    assert fingerprint(one) != fingerprint(other)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({"value": 4}, "1, a write to 'x'"), ({"first": 6}, "2, a launch"), ({"second": 8}, "under way")],
)
def test_other_inputs_are_refused(saved, inputs, message):
    with pytest.raises(InputError, match=message):
        host(Runtime(pair(), resume=saved), **inputs)


def test_host_code_that_ends_sooner_is_refused(saved):
    with pytest.raises(InputError, match="ends sooner"), Runtime(pair(), resume=saved) as runtime:
        runtime.write("x", [3])


def test_other_programs_and_machines_are_refused(saved):
    for layout in (pair(initial=2), pair(width=3), pair(words=1999)):
        with pytest.raises(InputError, match="another program"):
            Runtime(layout, resume=saved).load()
    with pytest.raises(InputError, match="another machine"):
        Runtime(pair(), overrides={"router.hop_cycles": 3}, resume=saved).load()


def test_a_file_that_is_replaced_before_the_run_loads_is_refused(saved):
    runtime = Runtime(pair(), resume=saved)
    rewrite(saved, lambda arrays: None)
    with pytest.raises(InputError, match="has changed"):
        runtime.load()


def test_initial_values_are_not_stored_beside_sram(tmp_path):
    def size(initial):
        with pytest.raises(KeyboardInterrupt), Runtime(pair(initial, 8, 8), checkpoint=path) as runtime:
            runtime.launch("add", 1)
            raise KeyboardInterrupt
        size = path.stat().st_size
        path.unlink()
        return size

    path = tmp_path / "saved"
    assert size(np.arange(8 * 8 * 2000).reshape(8, 8, -1)) == size(None)


def test_a_short_file_is_refused(saved):
    whole = saved.read_bytes()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:size])
        with pytest.raises(InputError, match="damaged"):
            Runtime(pair(), resume=saved).load()


def test_a_flipped_bit_is_refused_or_changes_nothing(saved):
    whole, rng, expected, refused = saved.read_bytes(), random.Random(0), host(Runtime(pair())), 0
    for _ in range(60):
        data = bytearray(whole)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        saved.write_bytes(data)
        try:
            runtime = Runtime(pair(), resume=saved)
            runtime.load()
        except InputError:
            refused += 1
        else:
            assert host(runtime) == expected  # zip has fields that nothing reads
    assert refused > 40


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("wsesim_checkpoint", 3),
        ("cycle", -1),
        ("registers", 1),
        ("counters.merged_activations", 1),
        ("counters.bank_clash_cycles", 1 << 40),
        ("pc", 10_000),
        ("pc", 1 << 32),
        ("pc", -1),
        ("last_pc", -2),
        ("last_task", 63),
        ("launch", -5),
        ("ready", 0),
        ("running", 1 << 9),
        ("running", 1 << 8 | 1),
        ("activated", 1 << 9),
        ("links.free", 1 << 62),
        ("threads.pc", 1),
        ("threads.pc", 10_000),
        ("threads.remaining", 3000),
        ("threads.remaining", -1),
        ("threads.a.at", -1),
        ("threads.a.at", (1 << 63) - 1),
        ("threads.destination.stride", 1 << 30),
        ("routes.0.outputs", int(WEST)),
        ("routes.0.outputs", 0),
        ("routes.0.source", 5),
        ("routes.0.switch.position", 4),
        ("routes.0.switch.outputs", int(EAST)),
        ("inputs.color", 1),
        ("outputs.color", -1),
        ("buffers.0.east.count", 100),
        ("inputs.2.cycle", 1 << 62),
    ],
)
def test_impossible_values_are_refused_even_with_a_good_checksum(saved, name, value):
    rewrite(saved, lambda arrays: arrays.update({name: np.full(arrays[name].shape, value)}))
    with pytest.raises(InputError, match=r"impossible values|format 3"):
        Runtime(pair(), resume=saved).load()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays.pop("sram.0"), "no array 'sram.0'"),
        (lambda arrays: arrays.update(pc=np.zeros(3, int)), "shape"),
        (lambda arrays: arrays.update(pc=np.zeros((1, 2))), "not a plain array"),
    ],
)
def test_wrong_arrays_are_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(InputError, match=message):
        Runtime(pair(), resume=saved).load()


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def test_a_wait_that_is_altered_to_last_for_ever_ends_at_the_cycle_limit(saved):
    rewrite(saved, lambda arrays: arrays.update(shared_until=np.full(arrays["shared_until"].shape, 1 << 32)))
    with pytest.raises(CycleLimit):
        host(Runtime(pair(), resume=saved, max_cycles=20_000))


def test_a_pickle_in_a_checkpoint_is_not_loaded(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    arrays = dict(np.load(saved))
    with saved.open("wb") as file:
        np.savez(file, **arrays | {"cycle": np.array(Trap())})
    with pytest.raises(InputError, match="not a plain array"):
        Runtime(pair(), resume=saved).load()
    assert not (saved.parent / "sprung").exists()


def test_a_periodic_checkpoint_that_fails_does_not_end_the_run(tmp_path):
    runtime = Runtime(pair(), checkpoint=tmp_path / "blocked", checkpoint_every=0)
    runtime.load()
    (tmp_path / "blocked").mkdir()
    with pytest.warns(ProgramWarning, match="without a new checkpoint"):
        assert host(runtime) == host(Runtime(pair()))


def test_a_run_that_met_its_limit_can_be_read_and_resumed_with_a_higher_one(tmp_path):
    runtime = Runtime(pair(), checkpoint=tmp_path / "saved", checkpoint_every=0, max_cycles=15_000)
    with pytest.raises(CycleLimit):
        host(runtime)
    assert runtime.counters()["sent"].any()
    assert host(Runtime(pair(), resume=tmp_path / "saved")) == host(Runtime(pair()))


def test_sram_is_not_copied_whole(tmp_path):
    layout, sram, path = pair(None, 64, 64, 10_000), 64 * 64 * 40_000, tmp_path / "large"
    Runtime(pair()).load()
    tracemalloc.start()
    try:
        with pytest.raises(KeyboardInterrupt), Runtime(layout, checkpoint=path) as runtime:
            runtime.launch("add", 1)
            tracemalloc.clear_traces()
            raise KeyboardInterrupt
        assert tracemalloc.get_traced_memory()[1] < sram / 2
        Runtime(layout, resume=path).load()
        assert tracemalloc.get_traced_memory()[1] < sram / 2  # the wafer's own memory is not traced
    finally:
        tracemalloc.stop()
        path.unlink(missing_ok=True)
