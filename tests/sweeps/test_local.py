"""Failures, signals and memory, with real worker processes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import wsesim
from wsesim.runs.bundled import bundled_programs
from wsesim.sweeps import local

MOODY = """
import os, signal, warnings
from two_pes import Pair, TwoPes
from wsesim import EAST, RAMP, WEST, Layout, ProgramWarning, export, pe

class Receiver(Pair):
    @export
    def add(self):
        if pe.x == 1:
            self.x += self.inbox
        pe.release_host()

class Moody(TwoPes):
    mood: str = "fine"

    def layout(self):
        if self.mood == "stuck":  # nobody sends
            layout = Layout(2, 1)
            layout.place(Receiver(self.n))
            layout.route(0, RAMP, EAST, where=layout.x == 0)
            layout.route(0, WEST, RAMP, where=layout.x == 1)
            return layout
        return super().layout()

    def host(self, runtime):
        if self.mood == "exit":
            print("goodbye")
            os._exit(7)
        if self.mood == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mood == "wrong":
            1 / 0
        if self.mood == "paused":
            runtime.start("add")
            return runtime.finish()
        warnings.warn(ProgramWarning("careful"))
        return super().host(runtime)
"""


def timeless(result):
    return result | {"wall_seconds": 0}


def test_points_equal_single_runs_and_failures_stop_nothing(monkeypatch):
    monkeypatch.syspath_prepend(bundled_programs()["two_pes"].parent)
    Path("moody.py").write_text(MOODY)
    bad = [{"mood": mood} for mood in ("exit", "killed", "wrong", "stuck")]
    bad += [{"n": 100_000}, {"router.hop_cycles": 0}]
    good = [{"n": 16, "router.hop_cycles": 5}, {"machine": "wse2"}, {"mood": "paused"}]
    heard = []
    results = wsesim.sweep("moody.py", points=bad + good, jobs=1, cache="cache", on_point=heard.append)
    assert [point.settings for point in results] == bad + good and len(heard) == 9
    assert [p.status for p in results.failures] == ["crashed"] * 2 + ["refused", "failed"] + ["refused"] * 2
    reasons = [
        "status 7; its last line was: goodbye",
        "lack of memory",
        "ZeroDivisionError: division by zero",
        "deadlock",
        "SRAM",
        "1 to 100000",
    ]
    assert all(reason in point.error for reason, point in zip(reasons, results.failures, strict=True))
    moody = wsesim.load_program("moody.py")
    with pytest.warns(wsesim.ProgramWarning):
        alone = [wsesim.run(moody(n=16), overrides={"router.hop_cycles": 5}), wsesim.run(moody(), "wse2")]
    assert [timeless(p.result) for p in results[6:8]] == [timeless(json.loads(r.to_json())) for r in alone]
    again = wsesim.sweep("moody.py", points=bad[2:] + good, jobs=1, cache="cache")
    assert [point.cached for point in again] == [False, True, False, False, True, True, True]
    assert (again[4].result, again[4].warnings) == (results[6].result, ("careful",))
    assert not os.listdir("cache/checkpoints")


SLOW = """
import os, time
from pathlib import Path
from two_pes import TwoPes

class Slow(TwoPes):
    def host(self, runtime):
        runtime.launch("add")
        if self.n == 2:
            print("resumed" if runtime._settings.resume else "began", os.getpid())
            while not os.path.exists("go"):
                time.sleep(0.01)
        return super().host(runtime)
"""
SLOW_SAVING = """
from wsesim.host.simulation import resumable
write_arrays = resumable.write_arrays
resumable.write_arrays = lambda *arguments: (time.sleep(0.3), write_arrays(*arguments))

class Slow"""


def test_a_stopped_sweep_goes_on_where_it_was(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(bundled_programs()["two_pes"].parent), prepend=os.pathsep)
    Path("slow.py").write_text(SLOW)
    start = "import signal, sys, wsesim.cli; signal.signal(2, signal.default_int_handler)"
    line = "sweep slow.py --n 1,2,3 --jobs 1 --cache cache --json -"
    command = [sys.executable, "-c", f"{start}; sys.exit(wsesim.cli.main())", *line.split()]

    def stop(number):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sweep:
            word, worker = next(
                line for line in sweep.stderr if line.startswith(("began", "resumed"))
            ).split()
            sweep.send_signal(number)
            last_line = sweep.stderr.read().splitlines()[-1:]
        wait_for_the_end_of(int(worker))
        return word, sweep.returncode, last_line

    assert stop(signal.SIGKILL)[:2] == ("began", -signal.SIGKILL)
    note = "interrupted; 1 of 3 points are done, and the same command goes on"
    assert stop(signal.SIGINT) == ("resumed", 130, [note])
    Path("go").touch()
    done = subprocess.run(command, capture_output=True, text=True)
    points = json.loads(done.stdout)["points"]
    assert done.returncode == 0 and "resumed" in done.stderr and not os.listdir("cache/checkpoints")
    assert [point["cached"] for point in points] == [True, False, False]
    monkeypatch.syspath_prepend(bundled_programs()["two_pes"].parent)
    unbroken = wsesim.run(wsesim.load_program("slow.py")(n=2))
    assert timeless(points[1]["result"]) == timeless(json.loads(unbroken.to_json()))


def wait_for_the_end_of(pid):
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_to_every_process_saves_each_running_point(monkeypatch, name):
    monkeypatch.setenv("PYTHONPATH", str(bundled_programs()["two_pes"].parent), prepend=os.pathsep)
    Path("slow.py").write_text(SLOW.replace("self.n == 2", "self.n").replace("class Slow", SLOW_SAVING))
    start = "import sys, wsesim.cli, signal as s; s.signal(2, s.default_int_handler); s.signal(1, s.SIG_DFL)"
    line = "sweep slow.py --n 1,2 --jobs 2 --cache cache"
    command = [sys.executable, "-c", f"{start}; sys.exit(wsesim.cli.main())", *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sweep:
        started = (line for line in sweep.stderr if line.startswith("began"))
        next(started), next(started)
        for process in [psutil.Process(sweep.pid), *psutil.Process(sweep.pid).children()]:
            process.send_signal(getattr(signal, name))
        said = sweep.stderr.read()
    at_once, last = said.splitlines()
    assert at_once.startswith("saving the running points")
    assert last.partition("; ")[2] == "0 of 2 points are done, and the same command goes on"
    assert sweep.returncode == (130 if name == "SIGINT" else 143)
    assert [path.suffix for path in Path("cache/checkpoints").iterdir()] == [".npz"] * 2


def test_a_damaged_checkpoint_or_one_of_other_inputs_costs_only_its_run(write_program, monkeypatch):
    host = """
        def host(self, runtime):
            runtime.write("x", float(os.environ["X"]))
            runtime.launch("go")
            if os.environ["X"] == "1":
                signal.raise_signal(signal.SIGTERM)
            return {"x": float(runtime.read("x").sum())}
        """
    write_program(host, top="import os, signal")

    def sweep(x):
        monkeypatch.setenv("X", x)
        return wsesim.sweep("demo.py", {"clock_mhz": [1, 2]}, jobs=1, cache="cache")

    assert all("ended by SIGTERM" in point.error for point in sweep("1"))
    one, _ = Path("cache/checkpoints").iterdir()
    one.write_bytes(b"cut sho")
    assert [point.result["program"] for point in sweep("2")] == [{"x": 8}] * 2


def test_host_code_that_pauses_or_streams_runs_once():
    Path("once.py").write_text(ONCE)
    results = wsesim.sweep("once.py", {"streams": [False, True]}, jobs=1, cache="cache")
    assert [point.error or point.result["program"] for point in results] == [{"x": 0}, {"x": 5}]
    assert Path("log").read_text().split() == ["False", "True"] and not os.listdir("cache/checkpoints")


ONCE = """
import numpy as np
from wsesim import Kernel, Layout, Program, array, export, f32, input_queue, pe

class Taker(Kernel):
    def __init__(self):
        self.x, self.inbox = array(f32, 1), input_queue(2, 0)

    @export
    def take(self):
        self.x[:] = self.inbox
        pe.release_host()

    @export
    def idle(self):
        pe.release_host()

class Once(Program):
    streams: bool = False

    def layout(self):
        layout = Layout(1, 1)
        layout.place(Taker())
        layout.stream(0)
        return layout

    def host(self, runtime):
        with open("log", "a") as log:
            print(self.streams, file=log)
        runtime.launch("idle")
        if self.streams:
            runtime.memcpy_h2d(0, np.float32([5]), 0, 0, 1, 1, 1, streaming=True, nonblock=True)
        runtime.start("take" if self.streams else "idle")
        runtime.finish()
        return {"x": float(runtime.read("x").sum())}
"""


def test_an_error_that_speaks_of_a_checkpoint_is_the_programs_own(probe):
    probe.write(body="raise InputError('the checkpoint of my model is missing')")
    (point,) = wsesim.sweep(probe.path, cache="cache")
    assert (point.status, probe.runs()) == ("refused", ["0"])


def test_an_exception_of_any_kind_costs_only_its_point(probe):
    probe.write(body="if self.n == 0: raise asyncio.CancelledError('enough')", top="import asyncio")
    results = wsesim.sweep(probe.path, {"n": [0, 1]}, jobs=1, cache="cache")
    assert [point.error for point in results] == ["CancelledError: enough", "1"]


# Each of two points waits for the other to start, so they can only end if they run at once.
TOGETHER = """
    is_first_try = not os.path.exists(f"started{self.n}")
    Path(f"started{self.n}").touch()
    while not (os.path.exists("started0") and os.path.exists("started1")):
        time.sleep(0.01)
    if is_first_try:
        %s
    """


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(local, "_is_engine_compiled", lambda: True)


def test_a_point_that_lacked_memory_in_company_runs_again_alone(probe, compiled):
    probe.write(body=TOGETHER % "if self.n == 0: os.kill(os.getpid(), signal.SIGKILL)")
    results = wsesim.sweep(probe.path, {"n": [0, 1]}, jobs=2, cache="cache")
    assert [point.error for point in results] == ["0", "1"]
    assert sorted(probe.runs()) == ["0", "0", "1"]


def test_the_youngest_point_gives_way_when_memory_runs_low(probe, compiled, monkeypatch):
    probe.write(body=TOGETHER % "while self.n or not os.path.exists('low'): time.sleep(0.01)")

    def available():
        if os.path.exists("low") or not (os.path.exists("started0") and os.path.exists("started1")):
            return 8 << 30
        Path("low").touch()
        return 1 << 20

    monkeypatch.setattr(local, "available_bytes", available)
    results = wsesim.sweep(probe.path, {"n": [0, 1]}, jobs=2, cache="cache")
    assert [point.error for point in results] == ["0", "1"]
    assert sorted(probe.runs()) == ["0", "1", "1"]


def test_little_memory_means_few_workers(probe, compiled, monkeypatch):
    probe.write(says="os.getpid()")
    monkeypatch.setattr(local, "available_bytes", lambda: local.WORKER_BYTES + 1)
    assert (
        len({point.error for point in wsesim.sweep(probe.path, {"n": range(4)}, jobs=4, cache="cache")}) == 1
    )


def test_a_run_that_cannot_fit_is_tried_alone_and_then_refused(probe, compiled):
    body = """
        from two_pes import TwoPes
        if self.n:
            return TwoPes().layout()
        """
    probe.write(body=body, fields="    def host_bytes(self): return 1 << 59")
    sys.path.append(str(bundled_programs()["two_pes"].parent))
    _, point = wsesim.sweep(probe.path, {"n": [0, 1]}, jobs=2, cache="cache")
    assert point.status == "refused" and "of memory" in point.error
    assert sorted(probe.runs()) == ["0", "1", "1"]


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ("import absent", "probe.py:5: ModuleNotFoundError"),
        ("os._exit(3)", "did not load: the worker ended with status 3"),
        ("import wsesim; wsesim.sweep(__file__)", "cannot start one"),
    ],
)
def test_a_program_that_does_not_load_refuses_the_sweep(probe, top, message):
    probe.write(top=top)
    with pytest.raises(wsesim.InputError, match=message):
        wsesim.sweep(probe.path, cache="cache")


def test_a_program_may_be_named_like_a_module_of_pythons_and_have_children(write_program, cli):
    host = """
        def host(self, runtime):
            with multiprocessing.get_context().Pool(1) as pool:
                return {"sizes": pool.map(size, ["ab"])}
        """
    write_program(host, top="import multiprocessing\ndef size(text): return len(text)", name="random.py")
    status, out, _ = cli("random.py --json -")
    assert status == 0 and json.loads(out)["points"][0]["result"]["program"] == {"sizes": [2]}
