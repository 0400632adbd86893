"""Timers against the PE's own clock, and counters against plain sums."""

import pytest

from wsesim import Kernel, Layout, Runtime, array, export, i16, i32, pe, routine, u32
from wsesim.lib import Meter

PAUSE = 997


class Metered(Kernel):
    def __init__(self, meter):
        self.meter = meter
        self.timer, self.counter = meter.timer("work"), meter.counter("items")
        self.pause = routine("pause", PAUSE)
        self.clocks = array(u32, 4)

    @export
    def time(self, slot: i16, pauses: i32):
        self.meter.slot = slot
        self.clocks[0] = pe.clock()
        self.timer.start()
        self.clocks[1] = pe.clock()
        for _ in range(pauses):
            pe.spend(self.pause)
        self.clocks[2] = pe.clock()
        self.timer.stop()
        self.clocks[3] = pe.clock()
        pe.release_host()

    @export
    def count(self, slot: i16, counting: bool, items: i32):
        self.meter.slot, self.meter.counting = slot, counting
        self.counter.add(items + pe.x)
        pe.release_host()


def runtime_of(kernel, **settings):
    layout = Layout(2, 1)
    layout.place(kernel)
    return Runtime(layout, **settings)


def time(runtime, meter, pauses, slot=0):
    """Run the timer once, check what it added against the clock, and return that."""
    before = meter.read(runtime)["work"]
    runtime.launch("time", slot, pauses)
    added = [new - old for new, old in zip(meter.read(runtime)["work"], before, strict=True)]
    first, started, stopping, last = runtime.read("clocks")[0, 0].tolist()
    assert pauses * PAUSE <= stopping - started < added[slot] < last - first
    assert sum(added) == added[slot]
    return added[slot]


@pytest.mark.filterwarnings("ignore:.*would race")  # a random machine's copies take hardly any time
def test_a_timer_adds_each_interval_to_the_current_slot(random_constants):
    meter = Meter(3)
    with runtime_of(Metered(meter), overrides=random_constants) as runtime:
        for slot, pauses in [(0, 0), (2, 3), (2, 70), (1, 200), (0, 1)]:
            time(runtime, meter, pauses, slot)


def test_equal_work_takes_equal_time_wherever_the_low_word_wraps():
    meter = Meter()
    with runtime_of(Metered(meter)) as runtime:
        assert len({time(runtime, meter, 23) for _ in range(20)}) == 1
    assert meter.read(runtime)["work"][0] > 6 << 16


def test_a_total_carries_into_its_highest_word():
    meter = Meter()
    with runtime_of(Metered(meter)) as runtime:
        runtime.write(meter.timer("work").totals, [0xFFFF, 0xFFFF, 7])
        added = time(runtime, meter, 1)
    assert meter.read(runtime)["work"] == [(8 << 32) - 1 + added]


def test_a_counter_sums_by_slot_and_by_pe_while_counting():
    meter = Meter(2)
    with runtime_of(Metered(meter)) as runtime:
        for arguments in [(0, True, 5), (1, True, 2**31 - 2), (0, False, 1000), (1, True, 70_000)]:
            runtime.launch("count", *arguments)
    assert meter.read(runtime)["items"] == [5, 2**31 + 69_998]
    assert meter.read(runtime, x=1)["items"] == [6, 2**31 + 70_000]


@pytest.mark.parametrize("kind", ["timer", "counter"])
def test_users_of_one_name_share_it(kind):
    find = getattr(Meter(), kind)
    assert find("a") is find("a") is not find("b")


class Bare(Kernel):
    @export
    def go(self):
        pe.release_host()


class SwitchedOff(Kernel):
    def __init__(self):
        self.meter = Meter(0)
        self.timer, self.counter = self.meter.timer("work"), self.meter.counter("items")

    @export
    def go(self):
        self.timer.start()
        self.counter.add(3)
        self.timer.stop()
        pe.release_host()


def test_a_meter_without_slots_takes_no_cycles_and_reports_nothing():
    kernel = SwitchedOff()
    with runtime_of(Bare()) as bare, runtime_of(kernel) as metered:
        bare.launch("go")
        metered.launch("go")
    assert metered.cycles == bare.cycles
    assert kernel.meter.read(metered) == {}
