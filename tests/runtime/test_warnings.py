"""What a run that ends well is still told."""
# ruff: noqa: E501

import pickle

import pytest

from broken_programs import assert_says, diagnosis, pair, release, send_two
from wsesim import Kernel, Layout, ProgramWarning, Runtime, array, export, f32, pe, task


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
        PE (3, 0), cycle N: 3 activations merged with an earlier one, so a task ran less often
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
        PE (0, 0), cycle N: bank clashes cost 4,000 cycles, 48% of the run
          in all 16,000, on PE (0, 0) and 3 more in x 0..3, y 0
          fix: pad arrays so that sources differ modulo 16 bytes, and avoid even strides; two sources that each cover all banks clash wherever they lie
        """,
    )


@pytest.mark.parametrize(("padding", "rounds", "clashes"), [(1, 10, 0), (0, 2, 800)])
def test_padding_ends_the_warning_and_a_few_clashes_draw_none(padding, rounds, clashes):
    with Runtime(row(Axpy(padding, rounds))) as runtime:
        runtime.launch("main")
    assert runtime.counters()["bank_clash_cycles"].max() == clashes
