"""`print`, `assert` and the maths functions in PE code."""

import math

import numpy as np
import pytest

from wsesim import (
    CompileError,
    Fault,
    Kernel,
    Layout,
    ProgramWarning,
    Runtime,
    array,
    export,
    f16,
    f32,
    i16,
    i32,
    pe,
    u32,
    var,
)


def launched(kernel, *args, width=1, **settings):
    layout = Layout(width)
    layout.place(kernel)
    with Runtime(layout, **settings) as runtime:
        runtime.launch("main", *args)
    return runtime


class Talker(Kernel):
    def __init__(self, talks):
        self.talks, self.x, self.half = talks, array(f32, 4, [0.1, 2, -3, 4]), var(f16, 0.5)

    @export
    def main(self, limit: i32):
        for step in range(2):
            self.x += 1.0
            if self.talks:
                print("step", step, i16(-step), f"x = {self.x[:3]:.1f}, half = {self.half}", u32(pe.x - 1))
                assert self.x[1] < f32(limit) or pe.x == 0, f"x[1] is {self.x[1]} in step {step}"
        pe.release_host()


def test_prints_come_in_the_order_of_their_cycles(engine, capsys):
    launched(Talker(True), 100, width=2, engine=engine, overrides={"compiler.unroll_instructions": 0})
    places, texts = zip(*(line.split(": ") for line in capsys.readouterr().out.splitlines()), strict=True)
    assert texts == (
        "step 0 0 x = [1.1, 3.0, -2.0], half = 0.5 4294967295",
        "step 0 0 x = [1.1, 3.0, -2.0], half = 0.5 0",
        "step 1 -1 x = [2.1, 4.0, -1.0], half = 0.5 4294967295",
        "step 1 -1 x = [2.1, 4.0, -1.0], half = 0.5 0",
    )
    cycles = [int(place.rpartition(" ")[2]) for place in places]
    assert places[1] == f"PE (1, 0), cycle {cycles[0] + 2}"
    assert cycles == sorted(cycles)


def test_printing_and_asserting_change_no_cycle(engine):
    quiet, talking = (launched(Talker(talks), 100, width=2, engine=engine) for talks in (False, True))
    assert (talking.cycles, talking.digest()) == (quiet.cycles, quiet.digest())
    assert talking.footprint()[0]["code_bytes"] == quiet.footprint()[0]["code_bytes"]


def test_a_failed_assertion_is_a_fault_after_what_was_printed_before(engine, capsys):
    with pytest.raises(Fault) as caught:
        launched(Talker(True), 4, width=9, engine=engine)
    assert caught.value.rule == "an assertion fails: x[1] is 4.0 in step 1"
    assert caught.value.source.text.startswith("assert self.x[1] <")
    assert caught.value.pe == (1, 0)
    assert (
        capsys.readouterr().out.splitlines()[-1].startswith(f"PE (1, 0), cycle {caught.value.cycle}: step 1")
    )


def test_an_assertion_without_a_message_quotes_its_condition():
    class Doubter(Kernel):
        @export
        def main(self):
            assert 1 + 1 == 2
            assert pe.x > 0

    with pytest.raises(Fault, match=r"an assertion fails: pe\.x > 0"):
        launched(Doubter())


def test_what_finds_no_room_is_counted(engine, capsys, monkeypatch):
    class Chatter(Kernel):
        @export
        def main(self):
            for step in range(10):
                print(step, step)
            pe.release_host()

    monkeypatch.setattr("wsesim.engine.wafer._PRINTED_VALUES_A_PE", 7)
    with pytest.warns(ProgramWarning, match="13 printed values are not shown"):
        launched(Chatter(), engine=engine)
    assert [line[-3:] for line in capsys.readouterr().out.splitlines()] == ["0 0", "1 1", "2 2"]


class Misprinter(Kernel):
    def __init__(self, mistake):
        self.mistake, self.x = mistake, array(f32, 100)

    @export
    def main(self):
        if self.mistake == "long":
            print(self.x)
        elif self.mistake == "format":
            print(f"{self.x[0]:d}")
        elif self.mistake == "width":
            print(f"{self.x[0]:{pe.x}}")
        elif self.mistake == "formula":
            print(self.x + 1.0)
        elif self.mistake == "keyword":
            print(1, end="")
        else:
            self.x[0] = math.sqrt(pe.x)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("long", "constant length, up to 64"),
        ("format", "the format 'd' does not fit"),
        ("width", "known at compile time"),
        ("formula", "a vector operation cannot be printed"),
        ("keyword", "no keywords"),
        ("integer", "there is no sqrt\\(a\\) on i"),
    ],
)
def test_mistakes_are_refused(mistake, message):
    with pytest.raises(CompileError, match=message):
        launched(Misprinter(mistake))


class Mathematician(Kernel):
    def __init__(self, function, values):
        self.function, self.x = function, array(f16 if values.itemsize == 2 else f32, len(values), values)

    @export
    def main(self):
        for i in range(len(self.x)):
            self.x[i] = self.function(self.x[i])
        pe.release_host()


def squared(x):
    return x**2


def to_the_power(x):
    return x**1.5


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    "function", [np.sqrt, np.floor, np.ceil, np.exp, np.log, np.sin, np.cos, np.tanh, squared, to_the_power]
)
def test_maths_functions_round_the_exact_result(engine, function, dtype):
    values = np.random.default_rng(1).uniform(0.01, 9, 50).astype(dtype)
    result = launched(Mathematician(function, values), engine=engine).read("x").ravel()
    assert np.array_equal(result, function(values.astype(np.float64)).astype(dtype))


def test_maths_functions_take_the_machines_cycles(engine):
    def cycles(function):
        overrides = {"core.maths_cycles": 300, "core.divide_cycles": 40, "core.float_cycles": 2}
        return launched(
            Mathematician(function, np.ones(5, np.float32)), engine=engine, overrides=overrides
        ).cycles

    assert (cycles(math.exp) - cycles(np.floor), cycles(math.sqrt) - cycles(np.floor)) == (5 * 298, 5 * 38)
    assert cycles(squared) < cycles(math.sqrt)


def test_floor_and_ceil_of_math_give_integers():
    class Rounder(Kernel):
        def __init__(self):
            self.whole = array(i32, 2)

        @export
        def main(self, x: f32):
            self.whole[0], self.whole[1] = math.floor(x), math.ceil(x)
            pe.release_host()

    assert launched(Rounder(), -2.5).read("whole").ravel().tolist() == [-3, -2]
