"""Vector statements of several operations or types, and reductions, against NumPy."""

import math

import numpy as np
import pytest

from pe_code import assert_refused, cell, cycles_of, kernel_text, place, run_main
from wsesim import (
    EAST,
    RAMP,
    WEST,
    Fault,
    InputError,
    Layout,
    MemcpyDataType,
    Runtime,
    bf16,
    format_image,
    parse_image,
)

DTYPES = {"i16": "i2", "u16": "u2", "i32": "i4", "u32": "u4", "f16": "f2", "f32": "f4"}
NUMPY = {name: np.dtype(code).type for name, code in DTYPES.items()} | {"np": np}


def compare(length, statements, exactly=True):
    """`statements` has the type of each result. Vectors are named by their type and a letter, as in f16a."""
    generator, data = np.random.default_rng(length), {}
    for type, dtype in DTYPES.items():
        for letter in "abc":  # small multiples of a quarter, so that fusing changes no product
            numbers = generator.integers(1, 30, length) * (
                1 if type[0] == "u" else generator.choice([-1, 1], length)
            )
            data[type + letter] = (numbers / 4 if type[0] == "f" else numbers).astype(dtype)
    data = {name: values for name, values in data.items() if any(name in text for text in statements)}
    init = [f"self.{name} = array({name[:3]}, {length}, {values.tolist()})" for name, values in data.items()]
    main = [f"{name} = self.{name}" for name in data]
    expected = [np.atleast_1d(eval(text, NUMPY | data)) for text in statements]
    for number, (text, type) in enumerate(statements.items()):
        init.append(f"self.out{number} = array({type}, {len(expected[number])})")
        main.append(f"self.out{number}[:] = {text}")
    read = run_main("\n".join(init), "\n".join(main), overrides={"sram.bytes": 1 << 17})
    for number, text in enumerate(statements):
        wanted = expected[number].tolist()
        assert read(f"out{number}") == (wanted if exactly else pytest.approx(wanted, rel=2e-3)), text


@pytest.mark.parametrize("length", [1, 7, 600])
def test_statements_of_several_operations(length):
    compare(
        length,
        {
            "f32a + f32b * f32c": "f32",
            "f16a * f16b - f16c": "f16",
            "0.5 * f32a - 2 * f32b + 1": "f32",
            "(f32a - f32b) * (f32a + f32c) + abs(f32b)": "f32",
            "np.maximum(f32a * f32b, 0) - np.minimum(f32a, f32c)": "f32",
            "(f32a - 1) ** 2 + np.square(f32b)": "f32",
            "f32a / f32b": "f32",
            "i32a + i32b * i32c // 3 % 7": "i32",
            "(i16a ^ i16b) + (i16c << 3) - (i16a >> 1)": "i16",
            "~(u16a << 11) >> (u16b & 7)": "u16",
            "(1 << u32a) | (u32b << 27)": "u32",
            "i32a >> 2": "i32",
            "f32a + 1.5 * f32(f16a)": "f32",
            "f32a - f16b[0] * f16a": "f32",
            "f32a + 0.1 * f32(f16a) * 0": "f32",
            "f32(f16a * f16b) + f32c": "f32",
            "f32a.view(u32) >> 23": "u32",
            "(f16a.view(u16) ^ 0x8000).view(f16) * 2": "f16",
            "f32a[0].view(i32)": "i32",
        },
    )


def test_every_conversion():
    pairs = [(given, type) for given in DTYPES for type in DTYPES]
    compare(
        9, {f"{type}({given}a)": type for given, type in pairs if not (given[0] == "f" and type[0] == "u")}
    )
    compare(9, {"abs(f32a).astype(u32)": "u32", "abs(f16a).astype(np.uint16)": "u16"})


def test_conversions_round_and_saturate_as_those_of_scalars():
    init = "self.x = array(f32, 4, [2049, -7.9, 40000, -1e9])\nself.h, self.k = array(f16, 3), array(i16, 4)"
    read = run_main(init, "self.h[:] = f16(self.x[:3])\nself.k[:] = i16(self.x)")
    assert (read("h"), read("k")) == (np.float16([2049, -7.9, 40000]).tolist(), [2049, -7, 32767, -32768])


def test_functions_of_floats():
    names = "exp", "sin", "cos", "tanh", "floor", "ceil"
    statements = {f"np.{name}({type}a)": type for name in names for type in ("f16", "f32")}
    statements |= {"np.mean(f32a * f32a)": "f32", "i16a.mean()": "f32", "f16a.mean()": "f16"}
    statements |= {"np.log(abs(f32a))": "f32", "1 / np.sqrt(abs(f32a))": "f32", "abs(f32a) ** 1.5": "f32"}
    compare(
        20, statements | {"np.exp(f32a - max(f32a)) / sum(np.exp(f32a - max(f32a)))": "f32"}, exactly=False
    )


@pytest.mark.parametrize("length", [1, 7, 600])
def test_reductions(length):
    forms = "np.sum(X)", "max(X)", "min(X)", "X.max()", "np.min(X)", "X @ Y", "np.dot(X, Y)", "(X + Y).sum()"
    statements = {
        f"{type}({form})".replace("X", type + "a").replace("Y", type + "b"): type
        for form in forms
        for type in ("f32", "i32", "i16", "u32")
    }
    statements |= {
        "sum(f32a)": "f32",
        "max(abs(f16a))": "f16",
        "f16a.sum()": "f16",
        "f32(f16a) @ f32(f16b)": "f32",
    }
    compare(length, statements | {"np.sum(f16a, dtype=f32)": "f32", "f32a.dot(f32a)": "f32"})


def test_a_sum_of_f16_does_not_stall_at_2048():
    assert run_main("self.x, self.s = array(f16, 3000, 1), var(f16)", "self.s = sum(self.x)")("s") == [3000]


INIT = """
self.x, self.y, self.k = array(f32, 600, np.arange(600) % 7), array(f32, 600, 2), var(i32, 5)
self.d, self.moving, self.s = descriptor(f32, self.x), descriptor(f32, self.y[:2], advance=True), var(f32)
"""


@pytest.mark.parametrize("length", [0, 5, 256, 257, 513])
@pytest.mark.filterwarnings("ignore:(?s).*bank clashes")
def test_lengths_that_only_the_run_knows(length):
    main = f"n = pe.x + {length}\nself.s = self.d[:n] @ self.y[:n]\nself.y[:n] += self.x[:n] * self.y[:n]"
    read, x = run_main(INIT, main), np.arange(length) % 7
    assert read("s") == [2 * x.sum()]
    assert read("y") == (2 + 2 * x).tolist() + [2] * (600 - length)


@pytest.mark.parametrize("name", ["self.x", "self.d"])
@pytest.mark.parametrize(
    ("to", "source"),
    [
        ("1:300", "0:299"),
        ("0:299", "1:300"),
        ("0:600:2", "1:600:2"),
        ("2:600:2", "0:598:2"),
        ("0:600:2", "0:300"),
    ],
)
def test_a_later_element_sees_the_results_of_earlier_ones(name, to, source):
    x, places = np.float32(np.arange(600) % 7), np.arange(600)
    for written, read in zip(
        eval(f"p[{to}]", {"p": places}), eval(f"p[{source}]", {"p": places}), strict=True
    ):
        x[written] = abs(x[read] - 9) + 1
    assert run_main(INIT, f"self.x[{to}] = abs({name}[{source}] - 9) + 1")("x") == x.tolist()


def test_a_descriptor_advances_once_a_statement():
    main = "self.moving += self.x[1:3] * self.moving\nself.moving[:] = np.sqrt(self.moving * 8)\n"
    main += "self.s = sum(self.moving)\nself.moving[:] = 0"
    read = run_main(INIT, main)
    assert (read("y")[:9], read("s")) == ([4, 6, 4, 4, 2, 2, 0, 0, 2], [4])


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("self.y[: self.k] = np.exp(self.x[:4])", "the operands have 4 and 5 elements"),
        ("self.y[: self.k + 596] = np.exp(self.y[: self.k + 596])", "reaches element 600"),
        ("self.y[:] = np.exp(pe.view(self.d, self.k, 600))", "reaches element 604"),
        ("self.s = sum(self.x[self.k : 2])", "has the length -3"),
        ("self.s = max(self.x[self.k : 5])", "an empty vector has no maximum"),
    ],
)
def test_faults(main, message):
    with pytest.raises(Fault, match=message) as caught:
        run_main(INIT, main)
    assert main in str(caught.value)


@pytest.mark.parametrize("packed", [False, True])
def test_queues_and_fifos_in_statements_of_several_operations(packed):
    init = f"""
    self.x, self.h, self.ring = array(f32, 301, np.arange(301)), array(f16, 301, 3), fifo(f16, 301)
    self.inbox = input_queue(2, 0, packed={packed})
    self.outbox, self.s = output_queue(2, 0, packed={packed}), var(f32)
    """
    main = """
    if pe.x == 0:
        self.outbox[:] = f16(self.x * 2)
        self.outbox[:] = self.h * self.h + self.h
        self.outbox[:] = np.sqrt(self.h + 1)
    else:
        self.x += 0.5 * self.inbox.view(f16)
        self.ring[:] = self.inbox * self.h - self.h
        self.h[:] = self.ring / 11
        self.s = sum(f32(self.inbox[:301].view(f16)))
    """
    layout = Layout(2)
    layout.place(cell(kernel_text(init, main))["K"]())
    layout.route(0, RAMP, EAST, where=layout.x == 0)
    layout.route(0, WEST, RAMP, where=layout.x == 1)
    with Runtime(layout) as runtime:
        runtime.launch("main")
    assert runtime.read("x")[0, 1].tolist() == list(range(0, 602, 2))
    assert set(runtime.read("h")[0, 1].tolist()) == {3}
    assert runtime.read("s")[0, 1] == 602


def cycles_an_element(main):
    init = """
    self.x, self.gap, self.y, self.z = array(f32, {0}), array(f32, 1), array(f32, {0}), array(f32, {0})
    self.h, self.k, self.s, self.t = array(f16, {0}), array(i16, {0}), var(f32), var(f16)
    """
    short, long = (cycles_of(init.format(length), main) for length in (64, 192))
    return (long - short) / 128


@pytest.mark.parametrize(
    ("main", "parts"),
    [
        ("self.z[:] = self.z + self.x * self.y", ["self.z[:] = self.x * self.y", "self.z += self.x"]),
        ("self.s = sum(self.x)", ["t = pe.view(self.gap, 0, len(self.x), 0)\nt += self.x"]),
        ("self.s = self.x @ self.y", ["self.z[:] = self.x * self.y", "self.s = sum(self.z)"]),
        ("self.s = max(self.x)", ["self.s = sum(self.x)"]),
        ("self.t = sum(self.h)", ["self.s = sum(self.x)"]),
    ],
)
def test_a_statement_costs_what_its_operations_do(main, parts):
    assert cycles_an_element(main) == pytest.approx(sum(map(cycles_an_element, parts)), abs=0.03)


@pytest.mark.parametrize(
    ("main", "width"),
    [
        ("self.x += self.t * self.h", 2),
        ("self.x += f32(self.t) * f32(self.h)", 2),
        ("self.h[:] = f16(self.x)", 4),
        ("self.k <<= 2", 4),
    ],
)
def test_an_instruction_of_the_chip_takes_a_cycle_a_group(main, width):
    assert cycles_an_element(main) == 1 / width


def test_exp_costs_the_scalar_function_for_each_element():
    assert 100 < cycles_an_element("self.x[:] = np.exp(self.y)") < 110


def test_a_reduction_in_an_assertion_takes_no_cycle():
    assert cycles_of(INIT, "assert self.x @ self.y > max(self.x)") == cycles_of(INIT, "pass")


def nearest_bf16(value):
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 256), exponent - 8)


def test_bf16_on_the_host_and_on_a_pe():
    values = np.random.default_rng(0).standard_normal(40) * 1e6
    values[:3] = 1 + 2.0**-8, 1 + 3 * 2.0**-8, 1 + 2.0**-8 + 2.0**-40  # two ties, and nearly one
    rounded = [nearest_bf16(value) for value in values]
    init = f"self.a, self.b = array(bf16, 40), array(bf16, 40, {values.tolist()})\nself.x = array(f32, 40, 1)"
    methods = """
    @export
    def scale(self, s: bf16):
        self.x += s * self.a
        self.a[:] = self.a * self.b + bf16(self.x * 0)
        print(s)
        pe.release_host()
    """
    lines = []
    image = parse_image(format_image(place(cell(kernel_text(init, methods=methods))["K"]()).image))
    with Runtime(image, on_print=lambda *line: lines.append(line[-1])) as runtime:
        runtime.write("a", values)
        assert runtime.read("a").ravel().tolist() == runtime.read("b").ravel().tolist() == rounded
        runtime.launch("scale", 3.003)
        bits = np.zeros(40, np.uint32)
        runtime.memcpy_d2h(bits, "b", 0, 0, 1, 1, 40, data_type=MemcpyDataType.MEMCPY_16BIT)
    assert [bf16(value) for value in values] == (bits << 16).view(np.float32).tolist() == rounded
    assert runtime.read("x").ravel().tolist() == np.float32(1 + 3 * np.array(rounded)).tolist()
    assert runtime.read("a").ravel().tolist() == [nearest_bf16(value * value) for value in rounded]
    assert lines == ["3.0"]


def test_a_stream_of_bf16_takes_only_bits():
    layout = Layout(1)
    layout.place(
        cell(kernel_text("self.a, self.q = array(bf16, 2), input_queue(2, 0)", "self.a[:] = self.q"))["K"]()
    )
    layout.stream(0)
    with pytest.raises(InputError, match="holds a bf16"):
        Runtime(layout).memcpy_h2d(0, np.array([1.0, 2.0]), 0, 0, 1, 1, 2, streaming=True)


def test_a_program_has_one_format_of_16_bits():
    source = kernel_text("self.h, self.x = var(f16), var(f32)", "self.x = f32(bf16(self.x))  # !")
    assert_refused(source + "layout = Layout(1)\nlayout.place(K())", "one format for its floats of 16 bits")


def test_random_numbers():
    init = "self.u, self.n, self.k = array(f32, 500), array(f32, 500), array(u32, 2)"
    main = """
    self.u[:] = np.random.uniform(2, 4, len(self.u))
    self.n[:] = 1 + np.random.randn(500)
    random.seed(7)
    self.k[0], self.k[1] = random.getrandbits(16), u32(random.random() * 2**23)
    """
    with place(cell("import random\n" + kernel_text(init, main))["K"](), width=4) as runtime:
        runtime.launch("main")
    uniform, normal = runtime.read("u")[0], runtime.read("n")[0]
    assert np.histogram(uniform, 4, (2, 4))[0] == pytest.approx([500] * 4, abs=60)
    assert (normal.mean(), normal.std()) == pytest.approx((1, 1), abs=0.06)
    assert np.abs(np.corrcoef(uniform) - np.eye(4)).max() < 0.15  # each PE has its own

    state, words = 7, []
    for _ in range(3):
        for _ in range(128):
            state = (state << 1 | (state >> 22 ^ state >> 17) & 1) & 0x7FFFFF
        words.append(state & 0xFFFF)
    assert runtime.read("k")[0].tolist() == [[words[0], (words[1] << 16 | words[2]) & 0x7FFFFF]] * 4
