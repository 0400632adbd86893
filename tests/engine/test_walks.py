"""Views of several dimensions, and circular ones."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from engine.parts import UNPACED, Script, along, placed, value, vector
from wsesim import Fault, ProgramWarning, array, f32, i16, i32, input_queue, output_queue, pe, var

COUNT = np.arange(240)
SHAPES = [
    (7, (3, 5), (20, 1)),
    (0, (6, 4), (1, 6)),  # a transpose
    (100, (2, 3, 4), (-50, 0, 3)),
    (9, (2, 2, 3, 2), (100, 30, -4, 1)),
    (5, (3, 0), (1, 1)),
]


def picked(start, lengths, strides):
    return as_strided(COUNT[start:], lengths, np.multiply(strides, COUNT.itemsize)).ravel()


@pytest.mark.parametrize("type", [i16, f32])
@pytest.mark.parametrize("start, lengths, strides", SHAPES)
def test_a_view_reads_what_numpy_does(simulate, type, start, lengths, strides):
    expected = picked(start, lengths, strides)
    size = len(expected)

    def body(self):
        self.out[:size] = pe.view(self.x, start, lengths, strides) + self.x[:size]

    runtime = simulate(Script(body, x=array(type, 240, COUNT), out=array(type, 30)))
    assert vector(runtime, "out")[:size] == (expected + COUNT[:size]).tolist()


def test_a_view_is_written_with_run_time_dimensions_through_a_helper(simulate):
    def fill(block, values):
        block[:] = values

    def body(self):
        fill(pe.view(self.out[1::2], 2, (self.rows, 2), (self.rows + 2, 1)), self.x)

    members = {"rows": var(i32, 3), "x": array(i32, 6, COUNT[1:7]), "out": array(i32, 32)}
    expected = np.zeros(32)
    expected[1::2][picked(2, (3, 2), (5, 1))] = COUNT[1:7]
    assert vector(simulate(Script(body, **members)), "out") == expected.tolist()


@pytest.mark.parametrize("start", [0, 3, 12, -1])
def test_a_circular_view_wraps(simulate, start):
    def body(self):
        self.out[:] = pe.circular(self.x[10:15], self.start, 12)

    runtime = simulate(Script(body, start=var(i32, start), x=array(i32, 240, COUNT), out=array(i32, 12)))
    assert vector(runtime, "out") == np.take(COUNT[10:15], start + np.arange(12), mode="wrap").tolist()


def test_a_circular_destination_keeps_the_latest(simulate):
    def body(self):
        pe.circular(self.ring, 1, 6)[:] = self.x

    assert vector(simulate(Script(body, x=array(i32, 6, COUNT[:6]), ring=array(i32, 4))), "ring") == [
        3,
        4,
        5,
        2,
    ]


@pytest.mark.parametrize("row, groups", [(24, 6), (12, 6), (6, 8), (3, 8), (1, 24)])
def test_simd_groups_end_with_a_row_and_two_dimensions_take_four_registers(simulate, row, groups):
    def flat(self):
        self.out[:] = self.x[:24]

    def shaped(self):
        self.out[:] = pe.view(self.x, 0, (24 // row, row), (row + 1, 1))

    plain, walked = (simulate(Script(body, x=array(f32, 240), out=array(f32, 24))) for body in (flat, shaped))
    assert walked.counters()["vector_cycles"].item() == groups
    assert value(walked, "took") - value(plain, "took") == groups - 6 + 3


def test_a_view_clashes_like_a_slice_with_its_stride(simulate):
    def sliced(self):
        self.out[:] = self.x[:96:4]

    def shaped(self):
        self.out[:] = pe.view(self.x, 0, (3, 8), (32, 4))

    runs = [simulate(Script(body, x=array(f32, 240), out=array(f32, 24))) for body in (sliced, shaped)]
    assert [run.counters()["bank_clash_cycles"].item() for run in runs] == [18, 18]


def test_a_view_streams_at_full_rate(simulate):
    def transfer(lengths, strides):
        def send(self):
            self.outbox[:] = pe.view(self.x, 0, lengths, strides)

        def receive(self):
            pe.circular(self.out, 5, 60)[:] = self.inbox

        sender = Script(send, x=array(i32, 240, COUNT), outbox=output_queue(0, 0))
        receiver = Script(receive, out=array(i32, 60), inbox=input_queue(0, 0))
        return simulate(along(placed([sender, receiver]), 0, 0, 1), UNPACED)

    flat, shaped = transfer(60, 1), transfer((6, 10), (1, 6))
    assert vector(shaped, "out", 1) == np.roll(picked(0, (6, 10), (1, 6)), 5).tolist()
    assert value(shaped, "took", 1) == value(flat, "took", 1) + 3


@pytest.mark.parametrize(
    "rows, pitch, message",
    [(3, 120, "reaches element 240,"), (2, -1, "reaches element -1,"), (-1, 1, "has the length -2")],
)
def test_a_view_outside_its_array_is_a_fault(simulate, rows, pitch, message):
    def body(self):
        pe.view(self.x, 0, (self.rows, 2), (self.pitch, 0))[:] = 1

    with pytest.raises(Fault, match=message):
        simulate(Script(body, rows=var(i32, rows), pitch=var(i32, pitch), x=array(i32, 240)))


def test_a_nan_is_found_in_a_view(simulate):
    def body(self):
        pe.view(self.out, 1, (2, 2), (10, 3))[:] = self.x - self.x

    runtime = simulate(Script(body, x=array(f32, 4, [0, 0, 0, np.inf]), out=array(f32, 20)))
    with pytest.warns(ProgramWarning, match="give a NaN"):
        runtime.stop()


@pytest.mark.parametrize("column, warns", [(0, True), (2, False)])
def test_only_writing_the_very_elements_being_sent_is_suspect(simulate, recwarn, column, warns):
    def send(self):
        pe.start(self.outbox, pe.view(self.x, 0, (20, 2), (10, 1)))
        pe.view(self.x, column, (20, 2), (10, 3))[:] = 0

    def receive(self):
        self.out[:] = self.inbox

    sender = Script(send, x=array(i32, 240), outbox=output_queue(0, 0))
    receiver = Script(receive, out=array(i32, 40), inbox=input_queue(0, 0))
    simulate(along(placed([sender, receiver]), 0, 0, 1)).stop()
    assert any("yet to send" in str(warning.message) for warning in recwarn) == warns
