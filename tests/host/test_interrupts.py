"""Signals are heard while the engine works, and put off while its state is not whole."""

import os
import signal
import threading
from types import SimpleNamespace

import pytest

from two_pes import TwoPes
from wsesim import Runtime
from wsesim.engine.drivers import ENGINES
from wsesim.host.interrupts import postponed_signals


def test_ctrl_c_does_not_wait_for_the_engine(ctrl_c, monkeypatch):
    heard, returned = threading.Event(), threading.Event()

    def advance(*_):
        os.kill(os.getpid(), signal.SIGINT)
        heard.wait(60)
        returned.set()

    monkeypatch.setattr(ENGINES["fast"], "advance", advance)
    with pytest.raises(KeyboardInterrupt):
        Runtime(TwoPes().layout()).launch("add")
    assert not returned.is_set()
    heard.set()


@pytest.mark.parametrize("presses", [1, 2])
def test_only_the_first_ctrl_c_is_put_off(ctrl_c, presses):
    survived = 0
    with pytest.raises(KeyboardInterrupt), postponed_signals():
        for _ in range(presses):
            ctrl_c()
            survived += 1
    assert survived == 1


def test_ctrl_c_with_a_checkpoint_is_answered_while_the_engine_still_works(ctrl_c, monkeypatch, tmp_path):
    said, advance, in_time = threading.Event(), ENGINES["fast"].advance, []

    def slowly(*arguments):
        if not in_time:
            os.kill(os.getpid(), signal.SIGINT)
            in_time.append(said.wait(20))
        return advance(*arguments)

    monkeypatch.setattr(ENGINES["fast"], "advance", slowly)
    monkeypatch.setattr("sys.stderr", SimpleNamespace(write=lambda text: "saving" in text and said.set()))
    monkeypatch.setattr("sys.stderr.flush", lambda: None, raising=False)
    with pytest.raises(KeyboardInterrupt):
        Runtime(TwoPes().layout(), checkpoint=tmp_path / "run").launch("add")
    assert in_time == [True] and (tmp_path / "run").exists()
