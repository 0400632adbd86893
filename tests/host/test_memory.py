"""Runs that cannot fit are refused before anything is allocated, or stopped before the memory is gone."""

import psutil
import pytest

from two_pes import TwoPes
from wsesim import InputError, Kernel, Layout, Runtime, array, export, i32, pe, run, var
from wsesim.host import memory
from wsesim.host.free_memory import available_bytes

MB = 10**6


@pytest.fixture
def no_wafer(monkeypatch):
    monkeypatch.setattr("wsesim.host.strips.strip.Wafer", None)


def test_the_message_has_the_need_and_the_room(no_wafer, monkeypatch):
    class Hungry(TwoPes):
        def host_bytes(self):
            return 3000 * MB

    monkeypatch.setattr(memory, "available_bytes", lambda: 500 * MB)
    with pytest.raises(InputError, match=r"needs 3.00 GB .* for the host code\), and 500.0 MB is available"):
        run(Hungry())


def test_sram_counts(no_wafer, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 50_000)
    with pytest.raises(InputError, match="for SRAM"):
        run(TwoPes(n=8000))


def test_a_wafer_beyond_the_engines_indices_is_refused(no_wafer, monkeypatch):
    monkeypatch.setattr(memory, "state_bytes", lambda *_: (0, 48 << 30))
    monkeypatch.setattr(memory, "available_bytes", lambda: None)
    with pytest.raises(InputError, match="the engine's limit"):
        run(TwoPes())


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 102_400),
        (
            {
                "proc/self/cgroup": "0::/outer/inner\n",
                "sys/fs/cgroup/outer/inner/memory.max": "max\n",
                "sys/fs/cgroup/outer/memory.max": "9000\n",
                "sys/fs/cgroup/outer/memory.current": "5000\n",
                "sys/fs/cgroup/outer/memory.stat": "anon 4000\nactive_file 300\ninactive_file 700\n",
            },
            5000,
        ),
        (
            {
                "proc/self/cgroup": "5:cpu:/other\n4:memory:/seen/from/outside\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": "8000\n",
                "sys/fs/cgroup/memory/memory.usage_in_bytes": "2000\n",
                "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 100\n",
            },
            6100,
        ),
    ],
)
def test_the_tightest_limit_counts(tmp_path, files, expected):
    for name, text in (files | {"proc/meminfo": "MemTotal: 900 kB\nMemAvailable:   100 kB\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_bytes(tmp_path) == expected


def test_a_limit_on_the_address_space_counts(tmp_path, monkeypatch):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/status").write_text("Name:\tpython\nVmSize:\t  2 kB\n")
    monkeypatch.setattr("resource.getrlimit", lambda _: (10_000, 20_000))
    assert available_bytes(tmp_path) == 10_000 - 2048


class Roomy(Kernel):
    def __init__(self):
        self.first, self.rest = var(i32, 7), array(i32, 11_000, 0)

    @export
    def touch(self, length: i32):
        self.rest[:length] = self.first
        pe.release_host()


def roomy(side, **settings):
    layout = Layout(side, side)
    layout.place(Roomy())
    return Runtime(layout, **settings)


def resident():
    return psutil.Process().memory_info().rss


def test_untouched_sram_costs_nothing_even_through_a_checkpoint(tmp_path):
    roomy(1).launch("touch", 1)
    before, sram, path = resident(), 48 * 48 * 44_000, tmp_path / "roomy.npz"
    with pytest.raises(KeyboardInterrupt), roomy(48, checkpoint=path) as runtime:
        runtime.launch("touch", 3)
        raise KeyboardInterrupt
    assert runtime.read("rest", 47, 47)[0, 0, :4].tolist() == [7, 7, 7, 0]
    with roomy(48, resume=path) as resumed:
        resumed.launch("touch", 3)
    assert resumed.digest() == runtime.digest()
    assert resident() - before < sram  # for two wafers, and the pieces on their way


def test_sram_may_exceed_the_computer_until_it_is_touched(engine, monkeypatch):
    roomy(1).launch("touch", 1)
    limit, sram = resident() + memory.RESERVE_BYTES + 150 * MB, 128 * 128 * 44_000
    monkeypatch.setattr(memory, "available_bytes", lambda: limit - resident())
    runtime = roomy(128, engine=engine, overrides={"host.launch_cycles": 1, "host.skew_x_cycles": 0})
    runtime.launch("touch", 10)
    with pytest.raises(InputError, match=r"runs out of memory as the program touches its SRAM.* 721\.4 MB"):
        runtime.launch("touch", 11_000)
    assert resident() < limit < resident() + sram
