"""A run's checkpoints replace nobody's work, and repeated signals do not keep them from being written."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from two_pes import TwoPes
from wsesim import CycleLimit, InputError, ProgramWarning, Runtime, run
from wsesim.host.simulation import resumable

pytestmark = pytest.mark.usefixtures("scratch_folder")

STORED = Path(__file__).parents[1] / "stored"


def stop_early(path):
    with pytest.raises(CycleLimit):
        run(TwoPes(n=500), checkpoint=path, checkpoint_every=0, max_cycles=400)


def test_the_command_of_a_stopped_run_is_refused_until_that_has_ended(cli, refused):
    stop_early("c.npz")
    before, line = Path("c.npz").read_bytes(), "run two_pes --n 500 --checkpoint c.npz --checkpoint-every 0"
    assert "--resume c.npz" in refused(line) and Path("c.npz").read_bytes() == before
    assert cli("run two_pes --n 500 --checkpoint c.npz --resume ./c.npz").status == 0  # it writes no new one
    assert cli("run two_pes --n 500 --resume c.npz").status == 0
    assert [cli(line).status, cli(line).status] == [0, 0]
    assert os.listdir() == ["c.npz"]


def test_resuming_one_run_does_not_overwrite_another():
    stop_early("a"), stop_early("b")
    with pytest.raises(InputError, match="resume='b'"):
        run(TwoPes(n=500), resume="a", checkpoint="b")
    assert run(TwoPes(n=500), resume="a", checkpoint="c").digest == run(TwoPes(n=500)).digest


def test_a_checkpoint_without_a_mark_counts_as_unfinished():
    shutil.copy(STORED / "checkpoint-1.npz", "old.npz")
    with pytest.raises(InputError, match=r"resume='old\.npz'"):
        Runtime(TwoPes().layout(), checkpoint="old.npz").load()


def test_a_run_that_deadlocked_has_ended(write_program, cli):
    write_program("def host(self, runtime): runtime.launch('go'), runtime.launch('hang')")
    for _ in range(2):
        assert cli("run demo.py --checkpoint c --checkpoint-every 0").status == 1 and os.path.exists("c")


def test_other_files_are_kept_and_an_empty_one_is_not():
    np.savez("saved.npz", u=[1], ended=[1])
    Path("helper.py").write_text("X = 1")
    for name in ("saved.npz", "helper.py"):
        with pytest.raises(InputError, match="is no checkpoint"):
            run(TwoPes(), checkpoint=name)
    Path("empty").touch()
    run(TwoPes(), checkpoint="empty", checkpoint_every=0)
    assert "cycle" in np.load("empty").files


def test_two_live_runs_cannot_share_a_path():
    with Runtime(TwoPes().layout(), checkpoint="c") as first:
        first.load()
        with pytest.raises(InputError, match="another run"):
            run(TwoPes(), checkpoint="c")
    run(TwoPes(), checkpoint="c")


@pytest.mark.parametrize("in_launch", [True, False])
@pytest.mark.parametrize(
    "names", ["SIGTERM SIGTERM", "SIGHUP SIGHUP", "SIGTERM SIGHUP", "SIGINT SIGTERM"], ids=str
)
def test_a_further_signal_does_not_cut_the_saving_short(ctrl_c, monkeypatch, names, in_launch):
    first, second = (getattr(signal, name) for name in names.split())
    write_arrays = resumable.write_arrays

    def write_under_fire(*arguments):
        signal.raise_signal(second)
        write_arrays(*arguments)

    monkeypatch.setattr(resumable, "write_arrays", write_under_fire)
    progress = (lambda _: signal.raise_signal(first)) if in_launch else None
    usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # nohup ignores it
    with (
        pytest.raises(KeyboardInterrupt),
        Runtime(TwoPes().layout(), checkpoint="c", progress=progress) as runtime,
    ):
        runtime.launch("add")
        signal.raise_signal(first)
    signal.signal(signal.SIGHUP, usual)
    assert os.listdir() == ["c"]


@contextmanager
def files_of_at_most(size):
    """As on a full disk, a write goes as far as it can, and then fails."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_journal_without_room_costs_neither_the_run_nor_later_checkpoints():
    def read_much(runtime):
        runtime.write("x", np.arange(5000))
        runtime.launch("add")
        return [runtime.read("x") for _ in range(10)]

    with Runtime(TwoPes(n=5000).layout(), checkpoint="c", checkpoint_every=0) as runtime:
        runtime.load()
        with pytest.warns(ProgramWarning, match="without a new checkpoint"), files_of_at_most(100_001):
            first = read_much(runtime) + read_much(runtime)
        runtime.launch("add")
    with Runtime(TwoPes(n=5000).layout(), resume="c") as resumed:
        assert np.array_equal(read_much(resumed) + read_much(resumed), first)
        resumed.launch("add")
    assert resumed.digest() == runtime.digest()


def test_a_checkpoint_stays_whole_without_room_for_the_mark_of_its_end():
    stop_early("c")
    before = Path("c").read_bytes()
    with Runtime(TwoPes().layout(), checkpoint="d", checkpoint_every=0) as runtime:
        runtime.launch("add")
        os.replace("c", "d")
        with files_of_at_most(len(before) + 50):
            runtime.stop()
    assert Path("d").read_bytes() == before


@pytest.mark.parametrize("in_launch", [True, False])
def test_an_interrupt_without_room_says_what_is_left(ctrl_c, in_launch):
    stop_early("c")
    before, progress = Path("c").read_bytes(), (lambda _: ctrl_c()) if in_launch else None

    class Interrupted(TwoPes):
        def host(self, runtime):
            super().host(runtime)
            ctrl_c()

    with pytest.raises(InputError, match=r"(?s)is not saved.*resume='c'"), files_of_at_most(len(before) // 2):
        run(Interrupted(n=500), checkpoint="c", resume="c", progress=progress)
    assert Path("c").read_bytes() == before


def test_the_next_run_deletes_the_draft_that_a_killed_one_left():
    kill = "import os, sys, wsesim.files as files\nwith files.atomic_write(sys.argv[1]): os._exit(0)"
    for name in ("c", "other"):
        subprocess.run([sys.executable, "-c", kill, name], check=True)
    assert len(os.listdir()) == 2
    run(TwoPes(), checkpoint="c")
    assert len(os.listdir()) == 1
