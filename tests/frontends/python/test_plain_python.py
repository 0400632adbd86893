"""Python that a user writes without a thought, and that PE code must therefore have."""

import pytest

from pe_code import cell, kernel_text, place, run_main
from wsesim import Fault

INIT = """
self.n, self.items, self.nothing = 4, [10, 20, 30, 40, 50], None
self.x, self.h, self.out = array(i32, 16, range(16)), array(f16, 2, 3), array(i32, 4)
"""


def test_a_step_that_only_the_run_knows():
    cases = [
        (0, 10, 3),
        (10, 0, -3),
        (0, 10, -1),
        (5, 5, 1),
        (3, 0, 1),
        (0, 9, 3),
        (-(2**31), 2**31 - 1, 2**30),
    ]
    cases += [(2**31 - 1, -(2**31), -(2**31))]
    methods = """
    @export
    def go(self, start: i32, stop: i32, step: i32):
        self.out[:] = 0
        for i in range(start, stop, step):
            self.out[0] += 1
            self.out[1] = i
            step = 1
        pe.release_host()
    """
    runtime = place(cell(kernel_text(INIT, methods=methods))["K"]())
    for case in cases:
        runtime.launch("go", *case)
        assert runtime.read("out")[0, 0, :2].tolist() == [len(range(*case)), [0, *range(*case)][-1]], case
    with pytest.raises(Fault, match="range's step is 0"):
        runtime.launch("go", 0, 1, 0)


@pytest.mark.parametrize(
    "test",
    [
        "i in (1, n)",
        "i not in [0, 2]",
        "1 in (i, 5)",
        "i in ()",
        "3 not in (i, 3)",
        "i + 1 in (2, i * i - 5)",
        "0 < i in (0, 3)",
    ],
)
def test_in_at_run_time(test):
    main = f"""
    n = self.n - 1
    for i in range(4):
        self.out[i] = {test}
        if {test}:
            self.out[i] += 2
    """
    assert run_main(INIT, main)("out") == [3 * eval(test, {"i": i, "n": 3}) for i in range(4)]


def test_a_matrix_is_sliced_backwards():
    init = "self.a, self.b = array(i32, (3, 4), np.arange(12).reshape(3, 4)), array(i32, (3, 2))"
    assert run_main(init, "self.b[:] = self.a[::-1, ::-2]")("b") == [[11, 9], [7, 5], [3, 1]]


CONSTANTS = {
    "for i in range(0, n * n, n + 1):\n    self.out[0] += i": 30,
    "self.out[0] = sum(self.x[::n])": 24,
    "self.out[0] = self.items[n - 1] + self.x[-n]": 52,
    "for item, _ in zip(self.items, range(n // 2)):\n    self.out[0] += item": 30,
    "self.out[0] = 2**n + int(n / 8 * 10) + round(np.log2(n))": 23,
    "scale = 0.5\nself.h *= scale\nself.out[0] = i32(self.h[0] * n)": 6,
    "has = self.nothing is not None\nif has or n not in (4, 5):\n    self.nothing.go()": 0,
    "self.out[0] = self.pick(n)": 50,
    "a, b = n, n - 3\nself.out[0] = self.items[min(a, b)]": 20,
    "m = n + 1\nself.out[0] = self.length(self.x[:n]) + 10 * self.length(self.x[:m])": 54,
    "if pe.x:\n    pe.view(self.x, 14, n)[:] = 0": 0,
    "huge = 1 << 40\nself.out[0] = huge >> 38": 4,
    # It stays an i32, and a variable.
    "big = 20000\nself.out[0] = big * i16(self.x[3])": 60000,
    "while n > 1:\n    n -= 1\n    self.out[0] += n": 6,
    "if pe.x == 0:\n    n = 0\nif n == 0:\n    self.out[0] = 1": 1,
    "if pe.x:\n    n = 0\nelif n == 4:\n    self.out[0] = 1": 1,
    "for _ in range(3):\n    if n == 4:\n        self.out[0] += 1\n    n = 0": 1,
    "for item in self.items:\n    if pe.x == 0:\n        break\n    n = item\nself.out[0] = n == 4": 1,
    "self.out[0] = self.count_down(n)": 4,
    "x = 16777217.0\nif int(x) == 16777216:\n    self.out[0] = 1": 1,
    "k = 1 << 30\nif k * n == 0:\n    self.out[0] = 1": 1,
}
HELPERS = """
def pick(self, index):
    return self.items[index]

def length(self, part):
    return len(range(len(part)))

def count_down(self, left):
    rounds = 0
    while left:
        left -= 1
        rounds += 1
    return rounds
"""


@pytest.mark.parametrize("main", CONSTANTS)
def test_a_local_that_holds_a_constant_serves_as_one(main):
    assert run_main(INIT, "n = self.n\n" + main, HELPERS)("out")[0] == CONSTANTS[main]


def test_declarations_take_their_options_in_the_order_of_the_manual():
    init = "self.pad, self.x = var(i16), array(i16, 2, 7, 64)\nself.d = descriptor(i16, self.x[:1], True)"
    assert run_main(init, "self.d += 1\nself.d += 2")("x") == [8, 9]


def test_bool_of_a_scalar():
    main = "self.out[0], self.out[1] = bool(self.x[0]), bool(self.x[1] << 16) + bool(self.x[2])\n"
    main += "self.out[2], self.out[3] = bool(self.h[0] - 2.5), bool(-(self.h[0] - 3))"
    assert run_main(INIT, main)("out") == [0, 2, 1, 0]


def test_private_names_and_calls_of_exports():
    source = """
    class Base(Kernel):
        def __init__(self):
            self.__total = var(i32)

        def __add(self, __amount):
            self.__total += __amount

        @export
        def add(self, amount: i16):
            self.__add(amount)
            pe.release_host()

    class _Twice(Base):
        def __add(self):
            super().add(100)

        @export
        def add(self, amount: i16):
            Base.add(self, amount)
            self.__add()

        @export
        def main(self):
            self.add(amount=3)
    """
    with place(cell(source)["_Twice"]()) as runtime:
        runtime.launch("main")
        runtime.launch("add", 4)
    assert runtime.read("_Base__total").item() == 207
