"""Vector statements against NumPy."""

import random

import numpy as np
import pytest

from pe_code import cell, cycles_of, kernel_text, run_main
from wsesim import EAST, RAMP, WEST, Fault, Layout, Runtime

DTYPES = {"i16": "i2", "u16": "u2", "i32": "i4", "u32": "u4", "f16": "f2", "f32": "f4"}
FORMS = [
    *("{a}", "{s}", "-{a}", "abs({a})", "{a} + {b}", "{a} - {b}", "{a} * {b}", "{s} - {a}", "{a} + {s}"),
    *("{s} * {a}", "{a} + {s} * {b}", "{b} * {s} + {a}", "{a} - {s} * {b}", "{s} - {b} * {s}"),
    *("max({a}, {b})", "min({s}, {a})"),
]
INTEGER_FORMS = ["{a} & {b}", "{a} | {s}", "{s} ^ {a}", "~{a}"]

# Five elements of an array of 24, as PE code and as their indices. At run time `two` is 2 and `five` is 5.
EVERY = np.arange(24)
SLICES = {
    "{}[:5]": EVERY[:5],
    "{}[-5:]": EVERY[-5:],
    "{}[1:14:3]": EVERY[1:14:3],
    "{}[3::2][1:][:5]": EVERY[3::2][1:][:5],
    "{}[two : two + five]": EVERY[2:7],
    "{}[two:][: 2 * five - 1 : 2]": EVERY[2:11:2],
    "{}[: five + two][-5:]": EVERY[2:7],
    "{}[::-5]": EVERY[::-5],
    "{}[-2:-12:-2]": EVERY[-2:-12:-2],
    "{}[1::2][five + two : two : -1]": EVERY[1::2][7:2:-1],
    "{}[: 3 * five][::-3]": EVERY[:15][::-3],
    "pe.view({}, 20, 5, -3)": EVERY[20:5:-3],
    "pe.view({}[1::2], 9, five, -two)": EVERY[1::2][9::-2],
    "pe.view({}, 20, 9, -1)[::2]": EVERY[20:11:-2],
}
SOURCES = SLICES | {"pe.view({}, 7, 5, 0)": [7] * 5, "pe.view({}, five, five, two - 2)": [5] * 5}


@pytest.mark.parametrize("type", DTYPES)
def test_every_form_on_every_kind_of_slice(type):
    pick, dtype = random.Random(type).choice, np.dtype(DTYPES[type])
    generator = np.random.default_rng(0)
    if dtype.kind == "f":  # eighths, so that products are exact whether or not they are fused
        a, b = generator.integers(-60, 60, (2, 24)).astype(dtype) / 8
    else:
        a, b = generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 24), dtype)
    init = f"self.a, self.b = array({type}, 24, {a.tolist()}), array({type}, 24, {b.tolist()})\n"
    init += f"self.s, self.d = var({type}, 3), descriptor({type})\n"
    main, expected = ["two = pe.x + 2", "five = pe.x + 5"], []
    for form in 4 * (FORMS + INTEGER_FORMS * (dtype.kind != "f")):
        target, first, second = pick(list(SLICES)), pick(list(SOURCES)), pick(list(SOURCES))
        main.append(f"self.d = {second.format('self.b')}")
        operand = pick(["self.d", second.format("self.b")])
        formula = form.format(a=first.format("self.a"), b=operand, s=pick(["3", "self.s"]))
        main.append(f"{target.format(f'self.out[{len(expected)}]')}[:] = {formula}")
        names = {"a": a[SOURCES[first]], "b": b[SOURCES[second]], "max": np.maximum, "min": np.minimum}
        expected.append((main[-1], np.zeros(24, dtype)))
        expected[-1][1][SLICES[target]] = eval(form.format(a="a", b="b", s=3), names)
    read = run_main(init + f"self.out = [array({type}, 24) for _ in range({len(expected)})]", "\n".join(main))
    for number, (statement, values) in enumerate(expected):
        assert read(f"out[{number}]") == values.tolist(), statement


INIT = """
self.a, self.out = array(i32, 6, [1, 2, 3, 4, 5, 6]), array(i32, 6)
self.d, self.e, self.moving = descriptor(i32), descriptor(i32), descriptor(i32, advance=True)
"""

CASES = {
    "updates in place": (
        "self.out += self.a\nself.out[::2] *= 10\nself.out -= 2 * self.a",
        [8, -2, 24, -4, 40, -6],
    ),
    "a narrow unsigned factor": ("self.out -= u16(2) * self.a", [-2, -4, -6, -8, -10, -12]),
    "a zero stride sums": ("total = pe.view(self.out, 0, 6, 0)\ntotal += self.a", [21]),
    "overlap goes first element first": ("self.out[0] = 7\nself.out[1:4] = self.out[:3]", [7, 7, 7, 7]),
    "backwards within one array": (
        "self.out[:3] = self.a[:3]\nself.out[3:] = self.out[2::-1]\nself.out[::-1] += self.a",
        [7, 7, 7, 6, 4, 2],
    ),
    "no elements": (
        "self.out[: pe.x] = 9\nself.out[6:] = 9\nself.out[: pe.x][::-2] = 9\nself.out[:0][::-1] = 9",
        [],
    ),
    "a named slice keeps its bounds": ("i = 1\npart = self.out[i : i + 1]\ni = 3\npart[:] = 9", [0, 9]),
    "descriptors swap": (
        "self.d = self.a[:2]\nself.e = self.out[1:3]\nself.d, self.e = self.e, self.d\nself.d[:] = self.e",
        [0, 1, 2],
    ),
    "a descriptor is sliced and indexed": (
        "self.d = self.a[1::2]\nself.d = self.d[1:]\nself.out[0] = self.d[-1]\nself.out[1] = len(self.d)",
        [6, 2],
    ),
    "a descriptor advances once an operation": (
        "self.moving = self.out[:2]\nfor i in range(3):\n    self.moving += self.a[i : i + 2]",
        [1, 2, 2, 3, 3, 4],
    ),
    "it advances by its stride": (
        "self.moving = pe.view(self.a, 5, 2, -1)\nself.out[:2] = self.moving\nself.out[2:4] = self.moving",
        [6, 5, 4, 3],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_result(name):
    main, expected = CASES[name]
    assert run_main(INIT, main)("out") == expected + [0] * (6 - len(expected))


@pytest.mark.parametrize(
    "main",
    [
        "self.out[: pe.x + 2] = self.a",
        "self.out[: pe.x + 7] = 0",
        "self.out[3 : pe.x - 1 : -1] = 0",
        "self.out[pe.x + 6 :: -1] = 0",
        "self.out[pe.x : 1 : -2] = 0",
    ],
)
def test_a_wrong_run_time_length_is_a_fault_at_its_line(main):
    with pytest.raises(Fault) as caught:
        run_main(INIT, main)
    assert main in str(caught.value)


@pytest.mark.parametrize(
    "main",
    [
        "self.a[:] = self.a[::-1]",
        "self.a[::-1] = 2 * self.a + 1",
        "self.d = self.a\nself.d[1:] = self.a[::-1][1:]",
        "m = self.a.reshape(2, 3)\nm[:] = m[::-1]",
    ],
)
def test_reversing_in_place_is_a_fault(main):
    with pytest.raises(Fault, match="negative step may overlap"):
        run_main(INIT, main)


def test_a_negative_step_costs_what_a_view_does():
    sliced, viewed = "self.a[3:] = self.a[2::-1]", "self.a[3:] = pe.view(self.a, 2, 3, -1)"
    assert cycles_of(INIT, sliced) == cycles_of(INIT, viewed)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("type", DTYPES)
def test_send_then_receive_add_send_then_receive(type, packed):
    init = f"""
    self.a = array({type}, 5, [1, 2, 3, 4, 5])
    self.inbox = input_queue(2, np.array([1, 0, 1]), packed={packed})
    self.outbox = output_queue(2, np.array([0, 1, 0]), packed={packed})
    """
    main = """
    if pe.x == 0:
        self.outbox[:] = pe.view(self.a, 4, 5, -1)
    elif pe.x == 1:
        self.outbox[:] = self.inbox + 10 * self.a
    else:
        self.a[:] = self.inbox - self.a
    """
    layout = Layout(3)
    layout.place(cell(kernel_text(init, main))["K"]())
    layout.route(layout.x % 2, RAMP, EAST, where=layout.x < 2)
    layout.route(1 - layout.x % 2, WEST, RAMP, where=layout.x > 0)
    with Runtime(layout) as runtime:
        runtime.launch("main")
    assert runtime.read("a")[0, 2].tolist() == [14, 22, 30, 38, 46]
    assert runtime.counters()["hops_east"][0, 0] == (3 if packed and "16" in type else 5)
