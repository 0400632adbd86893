"""Running a case on both engines, and comparing their whole state at each pause."""

from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from itertools import takewhile
from unittest import mock

import numpy as np

from random_programs.machines import changed_links
from wsesim.engine.drivers import ENGINES
from wsesim.engine.entry_points import count_waits
from wsesim.engine.model.state import NEVER, SPARE_WALK
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.engine.wafer import Wafer
from wsesim.host.checkpoint.state import restore_state, state_arrays
from wsesim.host.copies.streams import Stream
from wsesim.image.isa import FIRST_ARGUMENT, NONE

_SETTLING_CYCLES = 200  # by which an engine may be later than `tick` in seeing a rest


class Run:
    """A wafer and its host, who calls the engine as `Simulation` does and leaves out the diagnosis."""

    def __init__(self, case, engine, threads=1):
        self._case, self._threads, self._streams = case, threads, []
        self.wafer, self.profile = Wafer(case.image, case.machine), None
        if case.is_profiled:
            self.profile = ProfileArrays(case.image)
            with mock.patch("wsesim.engine.profile_arrays.MAX_EVENTS", 200):
                self.profile.attach(self.wafer, [(0, 0)], (0, NEVER))
        self.engine = ENGINES[engine](self.wafer, threads, 0)
        self.cycles = self._now = self._horizon = 0
        self._untouched = 0  # after a rest, the first cycle in which a launch can move a wavelet

    @property
    def has_faulted(self):
        return bool(self.wafer.chip["faulted"][0])

    @property
    def is_at_rest(self):
        return self._now == NEVER

    def send(self, round):
        wafer, image = self.wafer, self._case.image
        tiles, numbers = wafer.tiles, np.random.default_rng([self._case.seed, self.cycles])
        arrival = self.cycles + wafer.machine["host.launch_cycles"] + wafer.links.launch_skew
        is_chosen = (numbers.random(tiles.shape) < round.launched) & (tiles["launch"] == NEVER)
        for number, kernel in enumerate(image.kernels if round.launched else ()):
            where = is_chosen & (image.placement == number)
            tiles["launch"][where], tiles["launch_pc"][where] = arrival[where], kernel.exports["main"].address
            tiles["holds_host"][where], wafer.registers[where, FIRST_ARGUMENT] = True, round.fuel
        for number in range(len(image.streams) if round.streamed else 0):
            words = numbers.integers(1 << 32, size=(*tiles.shape, round.streamed), dtype=np.uint32)
            self._streams.append(Stream(number, np.s_[:, :], words))
            is_free = (image.placement != NONE) & (tiles["streaming"] >> number & 1 == 0)
            self._streams[-1].attach(wafer, arrival, is_free)
        if round.launched or (round.streamed and image.streams):
            self.engine.heed_host()
            self._now = self._horizon = self.cycles

    def run_to(self, limit, stride=NEVER):
        while self._now < limit and not self.has_faulted:
            pause = min(self._now + stride, limit)
            self._horizon = max(self._horizon, min(pause + stride, limit))
            self._now = self.engine.advance(self._now, pause, self._horizon)
            if self._now >= self._horizon:
                self.engine.make_whole(pause)
        self.cycles = limit

    def end_launch(self):
        self.cycles = int(max(self.wafer.tiles[name].max() for name in ("finish", "accounted")))
        count_waits(self.wafer.chip, self.cycles)
        self._untouched = self.cycles + self.wafer.machine["host.launch_cycles"] + 2

    def hand_over(self, engine):
        """Go on in a new wafer. What no checkpoint holds is carried over."""
        old, new = self.wafer, Wafer(self._case.image, self._case.machine)
        restore_state(new, _Saved(state_arrays(old)))
        new.sram[:] = old.sram
        new.chip["recording"], new.scalar_columns = old.chip["recording"], old.scalar_columns
        for name in ("streams", "printed_counts", "printed"):
            getattr(new, name)[...] = getattr(old, name)
        for name in ("streaming", "clock_read"):
            new.tiles[name] = old.tiles[name]
        self.wafer, self.engine = new, ENGINES[engine](new, self._threads, self.cycles)
        self._now = self._horizon = self.cycles
        if new.tiles["streaming"].any():
            self.engine.heed_host()

    def state(self, now):
        """By name. Stamps that lie before `now` are all alike. At a fault, other tiles may be further on."""
        wafer, tiles = self.wafer, self.wafer.tiles
        if self.has_faulted:
            trouble = tiles["trouble"]
            is_first = trouble["cycle"] == trouble["cycle"][trouble["problem"] != 0].min()
            return {f"fault.{name}": trouble[name] * is_first for name in trouble.dtype.names}
        state = dict(takewhile(lambda pair: pair[0] != "inputs.color", state_arrays(wafer)))
        state |= {name: array[:, :, :SPARE_WALK] for name, array in state.items() if name.startswith("walks")}
        state["sram"] = wafer.sram
        state["links.burst"] = state["links.burst"] * (state["links.free"] == now)
        for name in ("ready", "links.free"):
            state[name] = np.maximum(state[name], now)
        for color in wafer.image.switches:  # of several inputs, it is chosen afresh for each wavelet
            name = f"routes.{color}.source"
            state[name] = state[name] * (np.bitwise_count(state[f"routes.{color}.inputs"]) == 1)
        state |= {f"{side}.color": tiles[side]["color"] for side in ("inputs", "outputs")}
        state |= {name: tiles[name] for name in ("streaming", "clock_read")}
        return state | _buffers(wafer, max(now, self._untouched)) | dict(self._outputs())

    def _outputs(self):
        wafer = self.wafer
        yield "printed.count", wafer.printed_counts
        for name in wafer.printed.dtype.names:
            yield f"printed.{name}", wafer.printed[name][:, : wafer.printed_counts.max()]
        for number, stream in enumerate(self._streams):
            yield f"stream.{number}", stream.words
        if self.profile:
            for name, array in self.profile.arrays.items():
                if name != "latencies" or self._case.handover == NONE:  # no checkpoint has the wavelets' ages
                    yield f"profile.{name}", array
            yield "profile.events", self.profile.events


def _buffers(wafer, now):
    """What a checkpoint has of buffers and queues, in a tenth of the time. They are indexed [ring, age]."""
    readers = np.concatenate([wafer.routes["reader"].ravel(), wafer.tiles["inputs"]["slot"].ravel()])
    rings = [readers[readers != 0]]
    is_round = np.zeros(len(rings[0]), bool)
    while not is_round.all():
        rings.append(rings[-1] + wafer.following[rings[-1]])
        is_round |= rings[-1] == rings[0]
    slots = np.stack(rings[:-1], axis=-1)
    arrival, room, payload, control = (wafer.slots[name][slots] for name in wafer.slots.dtype.names)
    is_filled = arrival > room
    return {
        "buffers.filled": is_filled,
        "buffers.cycle": np.maximum(np.maximum(arrival, room), now),
        "buffers.payload": payload * is_filled,
        "buffers.control": control & is_filled,
    }


class _Saved(dict):
    """A checkpoint's arrays, without the file."""

    def read(self, name, shape, dtype=np.int64):
        return self[name].astype(dtype)

    def read_into(self, name, out):
        out[...] = self[name]


def differences(expected, actual):
    if expected.keys() != actual.keys():
        faults = (
            {name: a.max() for name, a in each.items() if "fault" in name} for each in (expected, actual)
        )
        return ["only one faults: {} != {}".format(*faults)]
    found = []
    for name, a in expected.items():
        if a.tobytes() != (b := actual[name]).tobytes() and not np.array_equal(a, b):
            at = tuple(np.argwhere(a != b)[0].tolist()) if a.shape == b.shape else ()
            found.append(f"{name}{list(at)}: {a[at]} != {b[at]}")
    return found


def compare(case):
    """Returns how the run on `tick` ends, and where the others first differ from it."""
    with _odd_links(case.seed) if case.has_odd_links else nullcontext(), _translation(case.is_native):
        tick, others = Run(case, "tick"), [Run(case, case.engines[0], threads) for threads in case.threads]
        for number, round in enumerate(case.rounds):
            round = replace(round, launched=1) if tick.is_at_rest else round
            end = tick.cycles + round.cycles
            tick.send(round)
            tick.run_to(end)
            if rests := tick.is_at_rest and not tick.has_faulted:
                end += _SETTLING_CYCLES
                tick.end_launch()
            expected = tick.state(end)
            for threads, run in zip(case.threads, others, strict=True):
                run.send(round)
                run.run_to(end, round.stride)
                if rests:
                    run.end_launch()
                found = differences(expected, run.state(end)) + ["no rest"] * (rests and not run.is_at_rest)
                if found:
                    return "differs", [f"round {number}, cycle {tick.cycles}, {threads} threads", *found]
                if number == case.handover and not run.has_faulted:
                    run.hand_over(case.engines[1])
            if tick.has_faulted:
                return "fault", []
    return "rest" if rests else "pause", []


def first_difference(case):
    """Shortens the rounds of a case that differs, by bisection. Returns the differences that remain."""
    while len(case.rounds) > 1 and compare(shorter := _with_rounds(case, case.rounds[:-1]))[1]:
        case = shorter
    *earlier, last = case.rounds
    low, high, found = 0, last.cycles, compare(case)[1]
    while high - low > 1:
        middle = (low + high) // 2
        if sooner := compare(_with_rounds(case, [*earlier, replace(last, cycles=middle)]))[1]:
            high, found = middle, sooner
        else:
            low = middle
    return found


def _with_rounds(case, rounds):
    changed = copy(case)
    changed.rounds = rounds
    return changed


def _odd_links(seed):
    def change(sides):
        numbers = np.random.default_rng(seed)
        share = numbers.choice([0.03, 0.3])
        choices = {"delay": [1, 2, 3, 4, 9, 20], "credit": [1, 2, 4, 9], "burst_words": [1, 5, 13]}
        for side in sides:
            for field, values in (choices | {"rest_cycles": [0, 1, 3, 9]}).items():
                chosen = numbers.random(side.shape) < share
                side[field][chosen] = numbers.choice(values, chosen.sum())

    return changed_links(change)


@contextmanager
def _translation(is_native):
    """These programs are too short to be translated to machine code, unless that is forced."""
    with (
        mock.patch("wsesim.engine.drivers._NATIVE_AFTER", 0 if is_native else 10**9),
        mock.patch("wsesim.engine.fast.translations._keep", lambda *_: None),
    ):
        yield
