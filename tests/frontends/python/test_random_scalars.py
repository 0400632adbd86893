"""Random scalar PE code against Python.

The generator writes each construct twice: as PE code, and as plain Python with every wrap spelled out.
"""

import random
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

from pe_code import cell, place

INTEGERS = ["i16", "u16", "i32", "u32"]  # of two, the later is their common type
FLOATS = ["f16", "f32"]
TYPES = INTEGERS + FLOATS
DTYPES = {name: np.dtype(f"{name[0]}{int(name[1:]) // 8}") for name in TYPES}
PES, LENGTH = 6, 12


def convert(type, value):
    dtype = DTYPES[type]
    if type in FLOATS:
        return dtype.type(float(value))
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    if isinstance(value, float | np.floating):
        return 0 if np.isnan(value) else int(min(max(float(value), low), high))
    return (value - low) % (high - low + 1) + low


def extreme(choose, a, b):
    return b if b != b else choose(a, b)


class Writer:
    """An expression is a pair of texts, and a block a list of such pairs, one for each line."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.helpers = []  # name, result type, parameter types
        self.loops = self.serial = 0

    def fill(self, pe, python, *parts):
        return pe.format(*(part[0] for part in parts)), (python or pe).format(*(part[1] for part in parts))

    def typed(self, type, form, *parts):
        return self.fill(f"({form})", f"convert('{type}', {form})", *parts)

    def constant(self, type):
        if type in FLOATS:
            text = str(self.pick([0.0, -0.0, 0.1, 1, -2.5, 3, 1000.0]))
            return f"({text})", f"convert('{type}', {text})"
        limits = np.iinfo(DTYPES[type])
        text = f"({self.pick([0, 1, 2, 3, 8, 100, limits.max, limits.min, limits.min // 9000])})"
        return text, text

    def index(self, depth):
        return self.fill("{} & 3", None, self.value(self.pick(INTEGERS), depth))

    def vector(self, type):
        """At least four elements."""
        cut = self.pick(
            ["", "[2:]", "[1::3]", "[1:][::2]", "[::2][1:-1]", "[-8:][1:7][1:]", "[x & 3 :][::2]"]
        )
        return (f"self.array_{type}{cut}",) * 2

    def place(self, type, depth):
        return self.pick(
            [
                lambda: (f"{self.pick('ab')}_{type}",) * 2,
                lambda: (f"{self.pick('ab')}_{type}",) * 2,
                lambda: (f"self.var_{type}",) * 2,
                lambda: self.fill(f"{{}}[{self.pick([0, 3, -1, -4])}]", None, self.vector(type)),
                lambda: self.fill("{}[{}]", None, self.vector(type), self.index(depth - 1)),
            ][: 5 if depth > 0 else 4]
        )()

    def operands(self, type, depth):
        """Two operands whose common type is `type`."""
        narrower = self.pick(INTEGERS[: INTEGERS.index(type) + 1]) if type in INTEGERS else type
        other = self.constant(type) if self.random.random() < 0.35 else self.value(narrower, depth)
        return self.random.sample([self.value(type, depth), other], 2)

    def value(self, type, depth):
        if depth <= 0:
            return self.place(type, 0)
        depth -= 1
        kinds = [
            "place",
            "binary",
            "binary",
            "unary",
            "extreme",
            "convert",
            "choice",
            "truth",
            "either",
            "call",
        ]
        match self.pick(kinds + ["divide", "shift"] * (type in INTEGERS)):
            case "binary":
                operator = self.pick("+-*/" if type in FLOATS else "+-*&|^")
                return self.typed(type, f"{{}} {operator} {{}}", *self.operands(type, depth))
            case "divide":
                odd = self.fill("({} | 1)", None, self.value(type, depth))
                divisor = self.pick([odd, (str(self.pick([1, 2, 3, 7, 16, 4096])),) * 2])
                return self.typed(
                    type, f"{{}} {self.pick(['//', '%'])} {{}}", self.value(type, depth), divisor
                )
            case "shift":
                count = self.fill("({} & 63)", None, self.value(self.pick(INTEGERS), depth))
                count = self.pick([count, (str(self.random.randrange(34)),) * 2])
                return self.typed(
                    type, f"{{}} {self.pick(['<<', '>>'])} {{}}", self.value(type, depth), count
                )
            case "unary":
                form = self.pick(["-{}", "+{}", "abs({})"] + ["~{}"] * (type in INTEGERS))
                return self.typed(type, form, self.value(type, depth))
            case "extreme":
                name = self.pick(["min", "max"])
                forms = f"{name}({{}}, {{}})", f"extreme({name}, {{}}, {{}})"
                return self.converted(type, self.fill(*forms, *self.operands(type, depth)))
            case "convert":
                return self.converted(type, self.value(self.pick(TYPES), depth))
            case "choice":
                a, b = self.operands(type, depth)
                return self.converted(type, self.fill("{} if {} else {}", None, a, self.test(depth), b))
            case "truth":
                return self.converted(type, self.fill("not {}", None, self.test(depth)))
            case "either":
                form = f"{{}} {self.pick(['and', 'or'])} {{}}"
                return self.converted(type, self.fill(form, None, *self.operands(type, depth)))
            case "call" if helpers := [helper for helper in self.helpers if helper[1] == type]:
                name, _, parameters = self.pick(helpers)
                form = f"self.{name}({', '.join('{}' for _ in parameters)}, {self.pick([0, 1])})"
                return self.fill(form, None, *(self.assignable(wanted, depth) for wanted in parameters))
        return self.place(type, depth + 1)

    def converted(self, type, part):
        return self.fill(f"{type}({{}})", f"convert('{type}', {{}})", part)

    def assignable(self, type, depth):
        if self.random.random() < 0.15:
            return self.constant(type)
        value = self.value(self.pick([type, *INTEGERS]) if type in INTEGERS else type, depth)
        return self.fill("{}", f"convert('{type}', {{}})", value)

    def test(self, depth):
        type = self.pick(TYPES)
        match self.pick(
            ["constant", "value", "compare", "compare"] + ["not", "logic", "logic"] * (depth > 0)
        ):
            case "constant":
                return (self.pick(["True", "False", "mode", "(mode == 0)", "(0 <= mode < 1)"]),) * 2
            case "value":
                return self.value(type, depth - 1)
            case "not":
                return self.fill("(not {})", None, self.test(depth - 1))
            case "logic":
                parts = [self.test(depth - 1) for _ in range(self.pick([2, 3]))]
                return self.fill(f"({self.pick([' and ', ' or ']).join('{}' for _ in parts)})", None, *parts)
        parts = [*self.operands(type, depth - 1), self.value(type, depth - 1)][: self.pick([2, 2, 3])]
        chain = "".join(f" {self.pick(['<', '<=', '>', '>=', '==', '!='])} {{}}" for _ in parts[1:])
        return self.fill(f"({{}}{chain})", None, *parts)

    def note(self, type, part):
        return self.fill(f"self.note_{type}({{}})", None, part)

    def block(self, depth, count=2):
        return [line for _ in range(count) for line in self.statement(depth)]

    def nested(self, head, lines):
        return [head, *(("    " + pe, "    " + python) for pe, python in lines)]

    def loop(self, head, first, depth):
        self.loops += 1
        body = self.block(depth - 1)
        self.loops -= 1
        return self.nested(head, first + body)

    def statement(self, depth):
        type = self.pick(TYPES)
        self.serial += 1
        name = (f"n{self.serial}",) * 2
        kinds = ["assign", "assign", "update", "swap", "share", "note"] + ["leave"] * (self.loops > 0)
        match self.pick(kinds + ["if", "if", "while", "range", "map", "unroll", "items"] * (depth > 0)):
            case "assign":
                return [self.fill("{} = {}", None, self.place(type, 1), self.assignable(type, 3))]
            case "update":
                operator, parts = self.pick("+-*"), (self.place(type, 0), self.value(type, 2))
                return [
                    self.fill(
                        f"{{0}} {operator}= {{1}}",
                        f"{{0}} = convert('{type}', {{0}} {operator} {{1}})",
                        *parts,
                    )
                ]
            case "swap":
                a, b = self.place(type, 1), self.place(type, 1)
                return [self.fill("{0}, {1} = {2}, {0}", None, a, b, self.pick([b, self.value(type, 1)]))]
            case "share":
                places = self.place(type, 1), self.place(type, 1)
                return [self.fill("{} = {} = {}", None, *places, self.value(type, 1))]
            case "note":
                return [self.note(type, self.value(type, 3))]
            case "leave":
                return self.nested(
                    self.fill("if {}:", None, self.test(1)), [(self.pick(["break", "continue"]),) * 2]
                )
            case "if":
                heads = [self.fill(f"{word} {{}}:", None, self.test(2)) for word in ("if", "elif")]
                heads = heads[: self.pick([1, 2])] + [("else:",) * 2] * self.pick([0, 1])
                return [line for head in heads for line in self.nested(head, self.block(depth - 1))]
            case "while":
                head = self.fill("while {} < 3 and {}:", None, name, self.test(1))
                return [
                    self.fill("{} = 0", None, name),
                    *self.loop(head, [self.fill("{} += 1", None, name)], depth),
                ]
            case "range":
                bounds = self.pick(["3", "0", "{}", "{}, 4", "5, {}, -2", "-2, {}, 3"])
                head = self.fill(f"for item in range({bounds}):", None, self.index(1))
                return self.visit(head, "i32", name, depth)
            case "map":
                return self.visit(
                    self.fill("for item in {}[:3]:", None, self.vector(type)), type, name, depth
                )
            case "unroll":
                return self.visit(("for item in [3, -7]:",) * 2, "i32", name, depth)
        head = self.fill("for item in ({}, {}):", None, self.place(type, 0), self.value(type, 1))
        return self.visit(head, type, name, depth)

    def visit(self, head, type, name, depth):
        head = tuple(text.replace("item", name[0], 1) for text in head)
        return self.loop(head, [self.fill(f"a_{type} = {{}}", None, name), self.note(type, name)], depth)

    def locals(self, given=()):
        lines = [
            f"a_{type} = self.array_{type}[{place}]" for place, type in enumerate(TYPES) if type not in given
        ]
        lines += [f"b_{type} = self.array_{type}[-1]" for type in TYPES]
        return [(line, line) for line in [*lines, "x = self.var_u16"]]

    def helper(self, name):
        result, parameters = self.pick(TYPES), self.random.sample(TYPES, 2)
        head = f"def {name}(self, {', '.join(f'a_{type}: {type}' for type in parameters)}, mode) -> {result}:"
        early = self.nested(self.fill("if {}:", None, self.test(1)), [self.returning(result)])
        body = [*self.locals(parameters), *self.block(1, 1), *early, self.returning(result)]
        self.helpers.append((name, result, parameters))
        return self.nested((head, head), body)

    def returning(self, type):
        return self.fill("return {}", None, self.assignable(type, 2))

    def methods(self):
        lines = []
        for type in TYPES:
            value = "value" if type in INTEGERS else "i32(value * 16)"
            python = "value" if type in INTEGERS else f"convert('i32', value * convert('{type}', 16))"
            step = (
                f"self.trace = self.trace * 31 + {value}",
                f"self.trace = convert('u32', self.trace * 31 + {python})",
            )
            lines += self.nested((f"def note_{type}(self, value: {type}):",) * 2, [step])
        lines += [line for number in range(3) for line in self.helper(f"helper{number}")]
        kept = [self.note(type, (f"{name}_{type}",) * 2) for type in TYPES for name in "ab"]
        lines += self.nested(("def work(self, mode):",) * 2, [*self.locals(), *self.block(2, 6), *kept])
        return [textwrap.indent("\n".join(texts), "    ") for texts in zip(*lines, strict=True)]


KERNEL = """
class K(Kernel):
    def __init__(self, inputs):
        self.trace = var(u32)
        for name, values in inputs.items():
            setattr(self, "array_" + name, array(values.dtype.type, values.shape[-1], values))
            setattr(self, "var_" + name, var(values.dtype.type, values[:, 0]))

    @export
    def main(self):
        self.work(1)
        pe.release_host()
"""


def random_values(generator, type):
    shape = (PES, LENGTH)
    small = generator.integers(-4, 5, shape)
    if type in FLOATS:
        large = generator.normal(0, 50, shape)
    else:
        limits = np.iinfo(DTYPES[type])
        large = generator.choice(
            [limits.min, limits.max, *generator.integers(limits.min, limits.max, 6)], shape
        )
    return np.where(generator.random(shape) < 0.5, small, large).astype(DTYPES[type])


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.filterwarnings("ignore:.*(give a NaN|overflow a 16-bit float)")
def test_random_code_computes_what_python_does(seed, monkeypatch):
    if seed % 4 == 0:
        monkeypatch.setattr("wsesim.engine.drivers._NATIVE_AFTER", 0)  # translate it to machine code at once
        monkeypatch.setattr("wsesim.engine.fast.translations._keep", lambda *_: None)
    pe_code, python = Writer(seed).methods()
    generator = np.random.default_rng(seed)
    inputs = {type: random_values(generator, type) for type in TYPES}
    with place(cell(KERNEL + pe_code)["K"](inputs), PES) as runtime:
        runtime.launch("main")

    names = {"convert": convert, "extreme": extreme, "Plain": SimpleNamespace} | dict.fromkeys(TYPES)
    exec("class Model(Plain):\n" + python, names)
    for x in range(PES):
        model = names["Model"](trace=0)
        for type, values in inputs.items():
            elements = np.empty(LENGTH, object)
            elements[:] = list(values[x]) if type in FLOATS else values[x].tolist()
            vars(model).update({f"array_{type}": elements, f"var_{type}": elements[0]})
        with np.errstate(all="ignore"):
            model.work(1)
        for name, expected in vars(model).items():
            found = runtime.read(name)[0, x]
            np.testing.assert_array_equal(found, np.array(expected, found.dtype), f"{name} of\n{pe_code}")
