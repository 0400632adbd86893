"""What a run that ends well is still told."""
# ruff: noqa: E501

import math
import pickle

import pytest

from broken_programs import assert_says, diagnosis, pair, release, send_two
from wsesim import (
    RAMP,
    Kernel,
    Layout,
    ProgramWarning,
    Runtime,
    array,
    export,
    f32,
    input_queue,
    output_queue,
    pe,
    task,
)


def test_leftover_wavelets_name_their_sender():
    assert_says(
        diagnosis(pair(send_two, release, width=4), ProgramWarning),
        """
        LINE: PE (0, 0), cycle N, state WORK: wavelets were sent and never received
            self.outbox[:] = self.data[:2]
          wavelets of color 4 wait at PE (3, 0), in an input queue that nothing reads
          fix: match the lengths of sends and receives
        """,
    )


def test_a_diagnosis_survives_pickling():
    warning = diagnosis(pair(send_two, release), ProgramWarning)
    assert str(pickle.loads(pickle.dumps(warning))) == str(warning)


def row(kernel):
    layout = Layout(4)
    layout.place(kernel)
    return layout


class Eager(Kernel):
    @export
    def main(self):
        for _ in range(pe.x + 1):
            pe.activate(self.work)

    @task
    def work(self):
        pe.release_host()


def test_merged_activations():
    assert_says(
        diagnosis(row(Eager()), ProgramWarning),
        """
        LINE: PE (3, 0), cycle N: 3 activations merged with an earlier one, so work ran less often
            pe.release_host()
          in all 6, on PE (1, 0) and 2 more in x 1..3, y 0
          fix: if each one matters, count them in a variable, or give each cause a task of its own
        """,
    )


class Axpy(Kernel):
    def __init__(self, padding, rounds):
        self.x, self.y, self.rounds = array(f32, 400 + padding), array(f32, 400), rounds

    @export
    def main(self):
        for _ in range(self.rounds):
            self.y += 2.0 * self.x[:400]
        pe.release_host()


def test_bank_clashes():
    assert_says(
        diagnosis(row(Axpy(0, 10)), ProgramWarning),
        """
        LINE: PE (0, 0), cycle N: bank clashes cost 4,000 cycles, 49% of the run
            self.y += 2.0 * self.x[:400]
          in all 16,000, on PE (0, 0) and 3 more in x 0..3, y 0
          fix: pad arrays so that sources differ modulo 16 bytes, and avoid even strides; profile=True names the arrays, and the padding if any helps
        """,
    )


@pytest.mark.parametrize(("padding", "rounds", "clashes"), [(1, 10, 0), (0, 2, 800)])
def test_padding_ends_the_warning_and_a_few_clashes_draw_none(padding, rounds, clashes):
    with Runtime(row(Axpy(padding, rounds))) as runtime:
        runtime.launch("main")
    assert runtime.counters()["bank_clash_cycles"].max() == clashes


def test_the_first_nan_of_a_scalar_operation():
    def divide(self):
        self.data[1] = f32(pe.x) / f32(pe.x)
        self.data[:] = self.data + 1.0
        pe.release_host()

    assert_says(
        diagnosis(pair(divide, release), ProgramWarning),
        """
        LINE: PE (0, 0), cycle N, state WORK: this is the first operation to give a NaN
            self.data[1] = f32(pe.x) / f32(pe.x)
          fix: check its operands for 0 / 0, an infinity, a negative root, or a NaN from the host
        """,
    )


def send_infinities(self):
    self.data[:] = math.inf
    self.outbox[:] = self.data[:2]
    pe.release_host()


def subtract_in_memory(self):
    self.data[:2] = self.inbox
    self.data[:] = self.data - self.data
    pe.release_host()


def scale_on_arrival(self):
    self.data[:2] = self.inbox * 0.0
    pe.release_host()


@pytest.mark.parametrize(
    ("receiver", "text"),
    [
        (subtract_in_memory, "self.data[:] = self.data - self.data"),
        (scale_on_arrival, "self.data[:2] = self.inbox * 0.0"),
    ],
)
def test_the_first_nan_of_a_vector_operation(receiver, text):
    warning = diagnosis(pair(send_infinities, receiver), ProgramWarning)
    assert (warning.source.text, warning.pe, warning.rule[-3:]) == (text, (1, 0), "NaN")


class Hasty(Kernel):
    """Sends every other element, and writes one before the send has come to it."""

    def __init__(self, how, index):
        self.how, self.index, self.x, self.copy = how, index, array(f32, 200), array(f32, 100)
        self.inbox, self.outbox = input_queue(2, 0), output_queue(3, 0)

    @export
    def main(self):
        pe.start(self.outbox, self.x[::2])
        if self.how == "scalar":
            self.x[self.index] = 1.0
        elif self.how == "vector":
            self.x[self.index : self.index + 1] = 1.0
        else:
            pe.start(self.x[self.index : self.index + 1], self.inbox, then=self.drain)
            return
        self.copy[:1] = self.inbox
        pe.activate(self.drain)

    @task
    def drain(self):
        self.copy[1:] = self.inbox
        pe.release_host()


def looped(kernel):
    layout = Layout(1)
    layout.place(kernel)
    layout.route(0, RAMP, RAMP)
    return layout


@pytest.mark.parametrize(
    ("how", "text"),
    [
        ("scalar", "self.x[self.index] = 1.0"),
        ("vector", "self.x[self.index : self.index + 1] = 1.0"),
        ("receive", "pe.start(self.x[self.index : self.index + 1], self.inbox, then=self.drain)"),
    ],
)
def test_a_buffer_that_is_written_while_it_is_sent(how, text):
    warning = diagnosis(looped(Hasty(how, 100)), ProgramWarning)
    assert (warning.source.text, warning.rule) == (
        text,
        "this writes elements that a microthread has yet to send",
    )
    assert warning.details[-1].endswith("pe.start(self.outbox, self.x[::2])")
    with Runtime(looped(Hasty(how, 101))) as runtime:  # an element in between draws no warning
        runtime.launch("main")
