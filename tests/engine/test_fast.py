"""The parts of `fast` that are worked out in Python. test_equivalence.py checks its results."""

from unittest import mock

import numpy as np
import pytest

from wsesim import Kernel, Layout, Runtime, array, export, f32, i32, pe, routine, task, var
from wsesim.compiler import compile_layout
from wsesim.engine import drivers, translations
from wsesim.engine.fast.leads import find_leads
from wsesim.machine import load_machine

WAIT = routine("wait", 40)


class Chores(Kernel):
    def __init__(self):
        self.count, self.data, self.log = var(i32), array(f32, 100), array(i32, 4)

    @export
    def main(self):
        pe.activate(self.indirect)
        pe.activate(self.harmless)
        pe.activate(self.branching)
        for _ in range(50):
            self.count += 3
        pe.release_host()

    def pause(self):
        self.log[1] += 1
        pe.spend(WAIT)

    @task
    def direct(self):
        self.pause()
        self.data[:] = 1.0

    @task
    def indirect(self):
        self.pause()
        pe.activate(self.direct)

    @task
    def branching(self):
        if self.count:
            self.pause()
        self.data[:] = 2.0

    @task
    def harmless(self):
        self.count += 1


def layout():
    chores = Layout(1, 1)
    chores.place(Chores())
    return chores


def test_a_lead_is_the_shortest_way_to_a_vector_operation():
    image = compile_layout(layout(), load_machine("wse3"))
    (kernel,) = image.kernels
    (leads,) = find_leads(image.code, np.array([kernel.table]), 2)
    lead = {name: leads["cycles"][slot] for slot, name in kernel.task_names.items()}
    assert lead["branching"] < 20
    assert 40 < lead["direct"] < 60
    assert 80 < lead["indirect"] < 120
    assert lead["harmless"] == 255
    touched = {
        byte for low, high in leads["touched"][: leads["ranges"]].tolist() for byte in range(low, high)
    }
    assert {kernel.symbols["count"].address, kernel.symbols["log"].address + 4} <= touched
    assert kernel.symbols["data"].address + 200 not in touched


def digest():
    runtime = Runtime(layout())
    runtime.launch("main")
    return runtime.digest()


@pytest.fixture
def translate(tmp_path, monkeypatch):
    monkeypatch.setattr(translations, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(translations, "translate", mock.Mock(wraps=translations.translate))
    return translations.translate


def test_machine_code_is_kept_for_the_next_run_and_replaced_if_damaged(translate, tmp_path, monkeypatch):
    interpreted = digest()
    monkeypatch.setattr(drivers, "_NATIVE_AFTER", 0)
    assert (digest(), digest(), translate.call_count) == (interpreted, interpreted, 1)
    (kept,) = (tmp_path / "programs").iterdir()
    kept.write_bytes(kept.read_bytes()[:-100])
    assert (digest(), digest(), translate.call_count) == (interpreted, interpreted, 2)


def test_a_cache_that_cannot_be_written_only_costs_time(translate, tmp_path, monkeypatch):
    interpreted = digest()
    (tmp_path / "programs").touch()
    monkeypatch.setattr(drivers, "_NATIVE_AFTER", 0)
    assert (digest(), digest(), translate.call_count) == (interpreted, interpreted, 2)
