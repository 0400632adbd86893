"""The language that vertices share with the mesh's kernels."""

import numpy as np
import pytest

from ipu.parts import floats, on_a_tile
from wsesim import CompileError, Fault, ProgramWarning, bf16, f16, f32, i32, pe, u32
from wsesim.ipu import Graph, convert, matmul


def formulas(self):
    self.out[0], self.out[1], self.out[2] = sum(self.x), self.x @ self.y, max(abs(self.x))
    self.out[3] = f32(min(self.h)) + f32(bool(self.x[0]))
    self.k[:] = (self.x.view(u32) >> 31).view(i32) + i32(self.y * 10)
    self.x += self.x * self.y
    self.y[:] = np.exp(f32(self.h))
    self.h[:] = f16(self.x)


def test_formulas_and_reductions():
    x, y, h = floats(30), floats(30, seed=1), floats(30, np.float16, 2)
    runtime = on_a_tile(formulas, x=x, y=y, h=h, k=np.zeros(30, np.int32), out=floats(4))
    assert runtime.read("out") == pytest.approx([x.sum(), x @ y, abs(x).max(), float(h.min()) + 1], rel=1e-5)
    assert np.array_equal(runtime.read("k"), (x < 0) + (y * 10).astype(int))
    assert np.array_equal(runtime.read("x"), x + x * y)
    assert runtime.read("y") == pytest.approx(np.exp(h.astype(float)))
    assert np.array_equal(runtime.read("h"), (x + x * y).astype(np.float16))


def by_type(self):
    self.h[:] = f16(self.x)


def by_call(self):
    convert(self.h, self.x)


def test_a_conversion_is_the_instruction_that_convert_is():
    arrays = {"x": floats(64), "h": floats(64, np.float16)}
    assert on_a_tile(by_type, **arrays).cycles == on_a_tile(by_call, **arrays).cycles


def matrices(self):
    a, step = self.x.reshape(-1, 4), len(self.x) // 6
    a[:, 1] += a[:, 0]
    for i in range(0, len(a), step):
        a[i, 3] = sum(a[1:, 1:3])
    accumulate = True
    matmul(self.out, self.x[:4], self.x[4:8], 2, accumulate)


def test_a_field_as_a_matrix_and_matmul_with_a_positional_flag():
    a = np.arange(12, dtype=np.float32).reshape(3, 4)
    runtime = on_a_tile(matrices, x=a, out=np.ones(4, np.float32))
    a[:, 1] += a[:, 0]
    a[::2, 3] = a[1:, 1:3].sum()
    assert np.array_equal(runtime.read("x"), a.ravel())
    assert np.array_equal(runtime.read("out"), 1 + (a[0].reshape(2, 2) @ a[1].reshape(2, 2)).ravel())


def brain(self):
    self.x[:] = f32(bf16(self.x))


def dice(self):
    self.x[0] = np.random.random()


def swap(self):
    self.x, self.y = self.y, self.x


def block(self):
    self.x.reshape(2, 4)[:, :2] = 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (brain, "an IPU has no bf16"),
        (dice, "no random numbers"),
        (swap, "cannot be replaced"),
        (block, "loop over the rows"),
    ],
)
def test_what_only_a_mesh_has_is_refused(body, message):
    with pytest.raises(CompileError, match=message):
        on_a_tile(body, x=floats(8), y=floats(8))


def test_a_tensor_cannot_be_of_bf16():
    with pytest.raises(CompileError, match="an IPU has no bf16"):
        Graph().tensor("x", bf16, 4)


def dot(self):
    self.x[0] = self.x @ self.y


def test_operands_of_different_lengths_are_a_fault():
    with pytest.raises(Fault, match="the operands have 8 and 9 elements"):
        on_a_tile(dot, x=floats(8), y=floats(9))


def last_term(self):
    pe.view(self.x, 0, len(self.y), 0)[:] = self.x[0] + self.y


def test_a_sum_that_keeps_its_last_term_draws_a_warning():
    with pytest.warns(ProgramWarning, match="each element overwrites the last"):
        on_a_tile(last_term, x=floats(1), y=floats(8))
