"""A run's checkpoints replace nobody's work, and repeated signals do not keep them from being written."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from two_pes import TwoPes
from wsesim import CycleLimit, InputError, Runtime, run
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
