"""Random expressions. They change no variable around them, since CSL leaves the order of operands open."""

import itertools
from collections import namedtuple

from random_csl import model
from random_csl.model import BOOL, REALS, U16, WHOLES, Choice, Pointer, Record, Table, Whole

# `run` takes the variables by their names. That of a place gives a list or a dict, and a key.
Code = namedtuple("Code", "text run")
Function = namedtuple("Function", "name parameters result run is_inline")


class Leave(Exception):
    def __init__(self, label, value=None):
        self.label, self.value = label, value


def caught(label, run, variables):
    """What `run` leaves with, in a list, or an empty list if it comes to its end."""
    try:
        run(variables)
    except Leave as leave:
        if leave.label != label:
            raise
        return [leave.value]
    return []


def made(text, function, *parts):
    """`text` has a {} for each part, and `function` takes their values."""
    texts = (part.text for part in parts)
    return Code(text.format(*texts), lambda v: function(*(part.run(v) for part in parts)))


def value_at(place):
    def run(variables):
        holder, key = place.run(variables)
        return model.copy(holder[key])

    return Code(place.text, run)


def listed(parts):
    return ", ".join(part.text for part in parts)


class Expressions:
    def __init__(self, rng):
        self.rng, self.counter = rng, itertools.count()
        self.scope = []  # the names and types of the variables
        self.writable = set()
        self.functions, self.choices, self.aggregates = [], [], []
        self.scalars = [*rng.sample(WHOLES, 3), rng.choice(REALS), BOOL]  # a few, so that they meet often

    def name(self, letter):
        return f"{letter}{next(self.counter)}"

    def any_type(self):
        return self.rng.choice(self.scalars * 2 + self.choices + self.aggregates)

    def whole_type(self):
        return self.rng.choice(self.scalars[:3] * 3 + WHOLES)

    def number(self, type):
        lowest, highest = type.ends
        near = self.rng.choice((0, 0, 0, lowest, highest, 2 ** self.rng.randrange(type.bits)))
        return type.wrap(self.rng.choice((near + self.rng.randint(-2, 3), self.rng.getrandbits(64))))

    def literal(self, type, is_bare=False):
        """A bare number takes its type from what it meets."""
        if type is BOOL:
            value = self.rng.random() < 0.5
            return Code(str(value).lower(), lambda _: value)
        if isinstance(type, Choice):
            place = self.rng.randrange(len(type.numbers))
            return Code(f"{type}.c{place}", lambda _: type.numbers[place])
        if type in REALS:
            value = self.rng.choice((0.0, -0.0, 1.0, 0.1, -2.5, 6e4, 1e-6, self.rng.uniform(-300, 300)))
        else:
            value = self.number(type)
        return Code(f"{value}" if is_bare else f"@as({type}, {value})", lambda _: type.wrap(value))

    def index(self, length, depth):
        if depth <= 0 or self.rng.random() < 0.4:
            number = self.rng.randrange(length)
            return Code(str(number), lambda _: number)
        counters = [name for name, _ in self.scope if name.startswith("k")]  # they hold 0 or 1
        if counters and length > 1 and self.rng.random() < 0.5:
            name = self.rng.choice(counters)
            return Code(name, lambda v: v[name])
        type, given = self.whole_type(), self.expression(self.whole_type(), depth - 1)
        return made(f"@as({type}, @as(u16, {{}}) % {length})", lambda a: a % 2**16 % length, given)

    def place(self, type, depth, is_written=False):
        """None if no variable holds such a thing."""
        roots = [(n, t) for n, t in self.scope if _holds(t, type) and (n in self.writable or not is_written)]
        if not roots:
            return None
        name, given = self.rng.choice(roots)
        place = Code(name, lambda v: (v, name))
        while given != type:
            place, given = self._step(place, given, type, depth)
        return place

    def _step(self, place, given, wanted, depth):
        def inside(variables):
            holder, key = place.run(variables)
            return holder[key]

        if isinstance(given, Pointer) and given.is_many:
            index = self.index(given.target.length, depth)

            def pointed_at(variables):
                holder, key = inside(variables)
                return holder[key], index.run(variables)

            return Code(f"{place.text}[{index.text}]", pointed_at), given.target.element
        if isinstance(given, Pointer):
            return Code(f"{place.text}.*", inside), given.target
        if isinstance(given, Record):
            number = self.rng.choice([n for n, each in enumerate(given.fields) if _holds(each, wanted)])
            return Code(f"{place.text}.m{number}", lambda v: (inside(v), number)), given.fields[number]
        indices = [self.index(length, depth) for length in given.dimensions]

        def element(variables):
            flat = 0
            for index, length in zip(indices, given.dimensions, strict=True):
                flat = flat * length + index.run(variables)
            return inside(variables), flat

        return Code(f"{place.text}[{listed(indices)}]", element), given.element

    def expression(self, type, depth):
        if isinstance(type, Pointer):
            place = self.place(type.target, depth, is_written=True)
            return place and Code(f"&{place.text}", place.run)
        makers = [self._read] * 3
        if depth > 0:
            makers += [
                self._if,
                self._switch,
                self._labelled,
                self._call,
                self._call,
                self._generic,
                self._part,
            ]
            if type is BOOL:
                makers += [self._comparison] * 6 + [self._logic] * 4 + [self._cast]
            elif type in WHOLES + REALS:
                makers += [self._arithmetic] * 8 + [self._cast] * 3 + [self._unary, self._bitcast]
            else:
                makers += [self._fresh] * 4
        return self.rng.choice(makers)(type, depth - 1) or self._read(type, 0)

    def operand(self, type, depth):
        """Where the type is given, so that a bare number will do."""
        is_bare = type in WHOLES + REALS and self.rng.random() < 0.2
        return self.literal(type, is_bare) if is_bare else self.expression(type, depth)

    def _read(self, type, depth):
        place = self.rng.random() < 0.9 and self.place(type, depth)
        if not place and type in WHOLES + REALS + [BOOL] and self.rng.random() < 0.8:
            other = self.place(self.rng.choice(self.scalars), depth)
            if other:
                return made(f"@as({type}, {{}})", lambda a: model.convert(a, type), value_at(other))
        return value_at(place) if place else self._fresh(type, depth)

    def _part(self, type, depth):
        """Of a struct or an array that no variable holds."""
        if not (holders := [each for each in self.aggregates if _holds(each, type) and each != type]):
            return None
        whole = self.expression(given := self.rng.choice(holders), depth)
        place = Code(whole.text, lambda v: ([whole.run(v)], 0))
        while given != type:
            place, given = self._step(place, given, type, depth)
        return value_at(place)

    def _fresh(self, type, depth):
        if isinstance(type, Record):
            parts = [self.operand(each, depth - 1) for each in type.fields]
            texts = [f".m{number} = {part.text}" for number, part in enumerate(parts)]
            self.rng.shuffle(texts)
            return Code(
                f"({type}{{ {', '.join(texts)} }})", lambda v: dict(enumerate(p.run(v) for p in parts))
            )
        if isinstance(type, Table):
            if type.length > 4 or len(type.dimensions) > 1:
                part = self.operand(type.element, depth - 1)
                return made(f"@constants({type}, {{}})", lambda a: model.copy([a] * type.length), part)
            parts = [self.operand(type.element, depth - 1) for _ in range(type.length)]
            return Code(f"({type}{{ {listed(parts)} }})", lambda v: [part.run(v) for part in parts])
        return self.literal(type)

    def right_operand(self, sign, type, depth):
        if sign in ("<<", ">>"):
            if self.rng.random() < 0.5:
                count = self.rng.randrange(type.bits)
                return Code(str(count), lambda _: count)
            given = self.expression(Whole(self.rng.choice((type.bits, 16)), False), depth)
            return made(f"({{}} % {type.bits})", lambda a: a % type.bits, given)
        if sign in "/%" and type in WHOLES:
            if self.rng.random() < 0.5:
                divisor = type.wrap(self.rng.choice((1, 2, 4, 64, 3, 7, -1, -2, -5, type.ends[0] or 10)))
                return Code(str(divisor), lambda _: divisor)
            return made("nonzero({})", lambda a: a or 1, self.expression(type, depth))
        return self.operand(type, depth)

    def sign_for(self, type):
        return self.rng.choice(list(model.ON_REALS if type in REALS else model.ON_WHOLES))

    def _arithmetic(self, type, depth):
        sign = self.sign_for(type)
        a, b = self.expression(type, depth), self.right_operand(sign, type, depth)
        if sign in "+-*&|^" and self.rng.random() < 0.3:
            a, b = b, a
        return made(f"({{}} {sign} {{}})", lambda a, b: model.operate(sign, type, a, b), a, b)

    def _unary(self, type, depth):
        if type in WHOLES and self.rng.random() < 0.5:
            return made("(~{})", lambda a: type.wrap(~a), self.expression(type, depth))
        return made("(-{})", lambda a: type.wrap(-a), self.expression(type, depth))

    def _cast(self, type, depth):
        given = self.rng.choice(self.scalars + WHOLES + REALS + self.choices * (type is not BOOL))
        return made(f"@as({type}, {{}})", lambda a: model.convert(a, type), self.expression(given, depth))

    def _bitcast(self, type, depth):
        given = self.rng.choice([each for each in WHOLES + REALS if each.bits == type.bits])
        if given == type:
            return self._packed(type, depth) if type in WHOLES else None
        value = self.expression(given, depth)
        if given in REALS:
            return made(f"@bitcast({type}, bits_of({{}}))", lambda a: type.wrap(model.bits_of(a)), value)
        cast = (lambda a: model.from_bits(a, type)) if type in REALS else type.wrap
        return made(f"@bitcast({type}, {{}})", cast, value)

    def _packed(self, type, depth):
        """Bits are joined by one packed struct, and taken apart by another."""
        low, below = self.whole_type(), self.rng.randint(0, 5)
        if (above := type.bits + below - low.bits - 1) < 1 or type.bits + below > 64:
            return None
        joined = f"packed struct {{{{ low: {low}, flag: bool, high: u{above} }}}}"
        parted = f"packed struct {{{{ below: u{below}, wanted: {type} }}}}"
        fields = f".low = {{}}, .flag = {{}}, .high = @as(u{above}, {{}})"
        text = f"@bitcast({parted}, ({joined}){{{{ {fields} }}}}).wanted"

        def wanted(first, flag, high):
            return type.wrap((first % 2**low.bits + (flag + 2 * high) * 2**low.bits) >> below)

        return made(text, wanted, *(self.expression(each, depth) for each in (low, BOOL, self.whole_type())))

    def _comparison(self, _, depth):
        type = self.rng.choice(self.scalars + self.choices)
        sign = self.rng.choice(list(model.COMPARISONS) if type in WHOLES + REALS else ("==", "!="))
        parts = self.rng.sample([self.expression(type, depth), self.operand(type, depth)], 2)
        return made(f"({{}} {sign} {{}})", lambda a, b: bool(model.COMPARISONS[sign](a, b)), *parts)

    def _logic(self, _, depth):
        text, function = self.rng.choice(
            (
                ("({} and {})", lambda a, b: a and b),
                ("({} or {})", lambda a, b: a or b),
                ("(!{} and {})", lambda a, b: not a and b),
                ("(!({} or {}))", lambda a, b: not (a or b)),
            )
        )
        return made(text, function, self.expression(BOOL, depth), self.expression(BOOL, depth))

    def _if(self, type, depth):
        parts = self.expression(BOOL, depth), self.expression(type, depth), self.expression(type, depth)
        return made("(if ({}) {} else {})", lambda test, a, b: a if test else b, *parts)

    def switch(self, depth, arm):
        if self.rng.random() < 0.4:
            type = self.rng.choice(self.choices)
            subject = self.expression(type, depth)
            cases = {n: f"{type}.c{p}" for p, n in enumerate(type.numbers)}
            has_else = self.rng.random() < 0.5
        else:
            subject = made("({} & 3)", lambda a: a & 3, self.expression(self.whole_type(), depth))
            cases, has_else = {number: str(number) for number in range(4)}, True
        numbers = self.rng.sample(list(cases), len(cases) - has_else)
        cut = self.rng.randint(1, len(numbers))
        arms = [(group, arm()) for group in (numbers[:cut], numbers[cut:]) if group]
        texts = [f"{', '.join(cases[number] for number in group)} => {body.text}" for group, body in arms]
        if has_else:
            arms.append((list(cases), arm()))
            texts.append(f"else => {arms[-1][1].text}")

        def run(variables):
            number = subject.run(variables)
            return next(body for group, body in arms if number in group).run(variables)

        return Code(f"switch ({subject.text}) {{ {', '.join(texts)} }}", run)

    def _switch(self, type, depth):
        return made("({})", lambda a: a, self.switch(depth, lambda: self.expression(type, depth)))

    def _labelled(self, type, depth):
        label = self.name("b")
        body = self.body(type, f"break :{label}", label, depth, self.rng.randint(0, 2), writable=set())
        return Code(f"({label}: {body.text})", lambda v: caught(label, body.run, v)[0])

    def _generic(self, type, depth):
        parts = self.expression(BOOL, depth), self.expression(type, depth), self.expression(type, depth)
        text = self.rng.choice((f"pick({type}, {{}}, {{}}, {{}})", "pick_inline({}, {}, {})"))
        return made(text, lambda test, a, b: a if test else b, *parts)

    def _call(self, type, depth):
        pure = [f for f in self.functions if not any(isinstance(each, Pointer) for each in f.parameters)]
        fitting = [function for function in pure if function.result == type]
        return self.call(self.rng.choice(fitting), depth) if fitting else None

    def call(self, function, depth):
        arguments = [self.operand(type, depth) for type in function.parameters]
        if not all(arguments):
            return None
        callee = Code(function.name, lambda _: function)
        twins = [f for f in self.functions if f[1:3] == function[1:3] and not f.is_inline]
        if twins and self.rng.random() < 0.3:
            first, second = self.rng.choice(twins), self.rng.choice(twins)
            text = f"(if ({{}}) &{first.name} else &{second.name})"
            callee = made(text, lambda test: first if test else second, self.expression(BOOL, 0))
        return Code(
            f"{callee.text}({listed(arguments)})", lambda v: callee.run(v).run(*(a.run(v) for a in arguments))
        )

    def bit(self, depth):
        return made(
            "(@as(u16, {}) & 1)", lambda a: U16.wrap(a) & 1, self.expression(self.whole_type(), depth)
        )


def _holds(given, wanted):
    if given == wanted:
        return True
    if isinstance(given, Pointer):
        return _holds(given.target.element if given.is_many else given.target, wanted)
    if isinstance(given, Record):
        return any(_holds(field, wanted) for field in given.fields)
    return isinstance(given, Table) and _holds(given.element, wanted)
