"""Random statements, functions and whole programs."""

import itertools
import random
from contextlib import contextmanager

from random_csl import model
from random_csl.expressions import Code, Expressions, Function, Leave, caught, made, value_at
from random_csl.model import BOOL, REALS, U16, U32, WHOLES, Choice, Pointer, Record, Table

INPUTS, NOTES = 8, 32
FRAME = """\
const Log = struct {{ notes: [{notes}]u32, count: u16 }};
fn note(log: *Log, word: u32) void {{
  log.*.notes[log.*.count % {notes}] = log.*.notes[log.*.count % {notes}] * 31 + word;
  log.*.count += 1;
}}
fn bits_of(x: anytype) (if (@type_of(x) == f16) u16 else u32) {{
  return if (x != x) 1 else @bitcast(if (@type_of(x) == f16) u16 else u32, x);
}}
fn nonzero(x: anytype) @type_of(x) {{ return if (x == 0) 1 else x; }}
fn pick(comptime T: type, test: bool, a: T, b: T) T {{ if (test) return a; return b; }}
inline fn pick_inline(test: bool, a: anytype, b: @type_of(a)) @type_of(a) {{ if (test) return a; return b; }}
{declarations}
fn logged(given: [{count}]u32, state: *{state}) [{notes}]u32 {{
  var log = Log{{ .notes = @zeros([{notes}]u32), .count = 0 }};
  _ = compute(given, state, &log);
  return log.notes;
}}
var inputs: [{count}]u32;
var global_state: {state};
var at_run_time: [{notes}]u32;
var at_compile_time: [{notes}]u32;
fn main() void {{
  at_run_time = logged(inputs, &global_state);
  at_compile_time = comptime first: {{
    var state: {state};
    break :first logged([{count}]u32{{ {inputs} }}, &state);
  }};
}}
"""


class Program(Expressions):
    def __init__(self, seed):
        super().__init__(rng := random.Random(seed))
        self.inputs = [self.number(U32) for _ in range(INPUTS)]
        self.exits = []  # of each, how it is written, its label, and the type of its value
        self.can_note, self.notes = False, []
        declarations = [self._choice_type(), *(self._aggregate_type() for _ in range(4))]
        declarations += [self._function() for _ in range(rng.randint(1, 4))]
        self.state = rng.choice(self.aggregates)
        self.scope = [("given", Table((INPUTS,), U32)), ("state", Pointer(self.state))]
        self.writable = {"state"}
        self.can_note = True
        first = [self._input(number) for number in range(INPUTS)]
        first += [self._declare(1, type) for type in self.aggregates]
        statements = first + [self.statement(3) for _ in range(rng.randint(6, 14))]
        places = [part for name, type in self.scope[1:] for part in _leaves(name, type)]
        statements += [self._noted(value_at(place), type) for place, type in places[:120]]
        self.compute = _block(statements)
        declarations.append(
            f"fn compute(given: [{INPUTS}]u32, state: *{self.state}, log: *Log) void {self.compute.text}"
        )
        self.text = FRAME.format(
            declarations="\n".join(declarations),
            notes=NOTES,
            count=INPUTS,
            state=self.state,
            inputs=str(self.inputs)[1:-1],
        )

    def evaluate(self):
        self.notes.clear()
        self.compute.run({"given": self.inputs, "state": ([_zero(self.state)], 0)})
        notes = [0] * NOTES
        for number, word in enumerate(self.notes):
            notes[number % NOTES] = U32.wrap(notes[number % NOTES] * 31 + word)
        return notes

    # Declarations

    def _choice_type(self):
        base = self.rng.choice(WHOLES)
        numbers = tuple(dict.fromkeys([0, 1, self.number(base), self.number(base)]))
        self.choices.append(type := Choice(self.name("E"), base, numbers))
        members = ", ".join(f"c{place} = {number}" for place, number in enumerate(numbers))
        return f"const {type} = enum({base}) {{ {members} }};"

    def _aggregate_type(self):
        small = [each for each in self.aggregates if _weight(each) < 8]
        parts = self.scalars + self.choices + small * 3
        if self.rng.random() < 0.45:
            element = self.rng.choice([each for each in parts if not isinstance(each, Table)])
            shapes = [(2,), (3,), (2, 2), *[(11,), (2, 3), (2, 1, 3)] * (_weight(element) == 1)]
            self.aggregates.append(Table(self.rng.choice(shapes), element))
            return ""
        fields = tuple(self.rng.choices(parts, k=self.rng.randint(1, 4)))
        self.aggregates.append(type := Record(self.name("S"), fields))
        return f"const {type} = struct {{ {', '.join(f'm{n}: {each}' for n, each in enumerate(fields))} }};"

    def _pointer_type(self):
        target = self.any_type()
        is_flat = isinstance(target, Table) and len(target.dimensions) == 1
        return Pointer(target, is_flat and self.rng.random() < 0.6)

    def _function(self):
        rng, name = self.rng, self.name("g")
        types = [
            self._pointer_type() if rng.random() < 0.3 else self.any_type() for _ in range(rng.randint(1, 3))
        ]
        result = rng.choice([self.any_type(), *(each for each in types if not isinstance(each, Pointer))])
        if self.functions and rng.random() < 0.3:  # so that a pointer has several to choose from
            _, types, result, *_ = rng.choice(self.functions)
        self.scope = [(self.name("a"), type) for type in types]
        names = [each for each, _ in self.scope]
        pointers = {each for each, type in self.scope if isinstance(type, Pointer)}
        body = self.body(result, "return", "return", 2, rng.randint(0, 3), pointers)

        def run(*arguments):
            return caught("return", body.run, dict(zip(names, arguments, strict=True)))[0]

        is_inline = rng.random() < 0.35 and len(body.text) < 1500
        self.functions.append(Function(name, types, result, run, is_inline))
        parameters = ", ".join(f"{each}: {type}" for each, type in self.scope)
        return f"{'inline ' * is_inline}fn {name}({parameters}) {result} {body.text}"

    def _input(self, number):
        type, name = self.scalars[number % 4], self.name("v")
        word = Code(f"given[{number}]", lambda v: v["given"][number])
        if type in REALS:
            value = made(f"@as({type}, @as(i8, {{}}))", lambda a: type.wrap(WHOLES[0].wrap(a)), word)
        else:
            value = made(
                f"@as({type}, @as(u64, {{}}) * 0x100000001)", lambda a: type.wrap(a * 0x100000001), word
            )
        return self._bind("var", name, type, value)

    # Statements

    @contextmanager
    def _inner(self, *exits):
        outer = list(self.scope), set(self.writable), self.exits, self.can_note
        self.exits = [*self.exits, *exits]
        yield
        self.scope, self.writable, self.exits, self.can_note = outer

    def body(self, type, word, label, depth, count, writable):
        """A block that leaves with a value, and changes only its own variables and those in `writable`."""
        with self._inner():
            self.exits, self.writable, self.can_note = [(word, label, type)], writable, False
            statements = [self.statement(depth) for _ in range(count)]
            return _block([*statements, self._leaving(self.exits[0], depth)])

    def block(self, depth, *exits):
        with self._inner(*exits):
            return _block([self.statement(depth) for _ in range(self.rng.randint(1, 3))])

    def statement(self, depth):
        makers = [
            self._declare,
            self._assign,
            self._assign,
            self._update,
            self._update,
            self._note,
            self._note,
        ]
        makers += [
            self._point,
            self._swap,
            self._call_statement,
            self._call_statement,
            self._leave,
            self._counter,
        ]
        if depth > 0:
            makers += [self._if_statement, self._while, self._range, self._each, self._nested, self._cases]
        return self.rng.choice(makers)(depth - 1) or self._declare(depth - 1)

    def _bind(self, word, name, type, value):
        self.scope.append((name, type))
        if word == "var" and not name.startswith("k"):
            self.writable.add(name)
        return Code(f"{word} {name}: {type} = {value.text};", lambda v: v.update({name: value.run(v)}))

    def _declare(self, depth, type=None):
        word = "var" if type or self.rng.random() < 0.7 else "const"
        type = type or self.any_type()
        return self._bind(word, self.name("v"), type, self.operand(type, depth))

    def _point(self, depth):
        """A pointer is given only what was declared before it, and so never outlives its target."""
        first = self.expression(type := self._pointer_type(), depth)
        if not first:
            return None
        second, test, name = self.expression(type, depth), self.expression(BOOL, 0), self.name("p")
        word = self.rng.choice(("const", "var"))
        declared = self._bind(word, name, type, first)
        self.writable.add(name)
        if word == "const":
            return declared
        text = f"if ({test.text}) {name} = {second.text};"
        return _joined([declared, Code(text, lambda v: test.run(v) and v.update({name: second.run(v)}))])

    def _counter(self, depth):
        """An index that changes while what it has led to is in use."""
        if names := [name for name, _ in self.scope if name.startswith("k") and f"{name}!" in self.writable]:
            name = self.rng.choice(names)
            return Code(f"{name} ^= 1;", lambda v: v.update({name: v[name] ^ 1}))
        declared = self._bind("var", name := self.name("k"), U16, self.bit(depth))
        self.writable.add(f"{name}!")
        return declared

    def _assign(self, depth):
        place = self.place(type := self.any_type(), depth, is_written=True)
        return place and _assignment(place, "=", self.operand(type, depth))

    def _update(self, depth):
        if not (place := self.place(type := self.rng.choice(self.scalars[:4]), depth, is_written=True)):
            return None
        sign = self.sign_for(type)
        value, old = self.right_operand(sign, type, depth), value_at(place)
        new = Code(value.text, lambda v: model.operate(sign, type, old.run(v), value.run(v)))
        return _assignment(place, f"{sign}=", new)

    def _swap(self, depth):
        """An aggregate is made anew from its own parts."""
        type = self.rng.choice(self.aggregates)
        if not (place := self.place(type, 0, is_written=True)):
            return None
        if isinstance(type, Record):
            order = [
                self.rng.choice([n for n, other in enumerate(type.fields) if other == each])
                for each in type.fields
            ]
            texts = [f".m{number} = {place.text}.m{other}" for number, other in enumerate(order)]
            text, rebuilt = f".{{ {', '.join(texts)} }}", lambda old: {n: old[o] for n, o in enumerate(order)}
        elif len(type.dimensions) == 1:
            texts = [f"{place.text}[{number}]" for number in reversed(range(type.length))]
            text, rebuilt = f"{type}{{ {', '.join(texts)} }}", lambda old: old[::-1]
        else:
            text, rebuilt = place.text, lambda old: old
        return _assignment(place, "=", Code(text, lambda v: rebuilt(value_at(place).run(v))))

    def _call_statement(self, depth):
        function = self.rng.choice(self.functions) if self.functions else None
        if not (call := function and self.call(function, depth)):
            return None
        place = self.place(function.result, 0, is_written=True)
        if place and self.rng.random() < 0.6:
            return _assignment(place, "=", call)
        return self._bind("const", self.name("v"), function.result, call)

    def _note(self, depth):
        type = self.rng.choice(self.scalars + self.choices)
        return self._noted(self.expression(type, depth + 1), type) if self.can_note else None

    def _noted(self, value, type):
        if type in REALS:
            word = made("@as(u32, bits_of({}))", model.bits_of, value)
        elif getattr(type, "bits", 0) > 32:
            word = made(
                "@as(u32, (@as(u64, {}) * 0x100000001) >> 32)", lambda a: a * 0x100000001 >> 32, value
            )
        else:
            word = made("@as(u32, {})", int, value)
        return made("note(log, {});", self.notes.append, word)

    def _leaving(self, exit, depth):
        word, label, type = exit
        value = self.expression(type, depth) if type else Code("", lambda _: None)

        def run(variables):
            raise Leave(label, value.run(variables))

        return Code(f"{word} {value.text};", run)

    def _leave(self, depth):
        if not self.exits:
            return None
        test, leaving = self.expression(BOOL, depth + 1), self._leaving(self.rng.choice(self.exits), depth)
        return Code(f"if ({test.text}) {leaving.text}", lambda v: test.run(v) and leaving.run(v))

    def _if_statement(self, depth):
        arms = [(self.expression(BOOL, depth), self.block(depth)) for _ in range(self.rng.randint(1, 2))]
        text = " else ".join(f"if ({test.text}) {body.text}" for test, body in arms)
        if self.rng.random() < 0.5:
            arms.append((Code("", lambda _: True), self.block(depth)))
            text += f" else {arms[-1][1].text}"
        return Code(text, lambda v: next((body.run(v) for test, body in arms if test.run(v)), None))

    def _cases(self, depth):
        return self.switch(depth, lambda: self.block(depth))

    def _nested(self, depth):
        label = self.name("b")
        body = self.block(depth, (f"break :{label}", label, None))
        return Code(f"{label}: {body.text}", lambda v: caught(label, body.run, v))

    def _loop(self, head, rounds, names, depth):
        """`rounds` yields the values of `names` for each round."""
        label = self.name("l")
        with self._inner():
            self.scope += names
            self.exits = [exit for exit in self.exits if exit[0] not in ("break", "continue")]
            again = f"{label} again"
            exits = ("break", label, None), (f"break :{label}", label, None), ("continue", again, None)
            body = self.block(depth, *exits)

        def run(variables):
            for values in rounds(variables):
                variables.update(zip((name for name, _ in names), values, strict=True))
                caught(again, body.run, variables)

        return Code(f"{label}: {head} {body.text}", lambda v: caught(label, run, v))

    def _while(self, depth):
        name, type, count = self.name("n"), self.whole_type(), self.rng.randint(0, 3)
        test = self.expression(BOOL, depth) if self.rng.random() < 0.4 else Code("true", lambda _: True)

        def rounds(variables):
            for number in range(count):
                if not test.run(variables):
                    return
                yield (number,)

        loop = self._loop(
            f"while ({name} < {count} and {test.text}) : ({name} += 1)", rounds, [(name, type)], depth
        )
        return Code(f"var {name}: {type} = 0;\n{loop.text}", loop.run)

    def _range(self, depth):
        rng, name, type = self.rng, self.name("n"), self.whole_type()
        lowest, highest = type.ends
        step = rng.choice((1, 1, 2, 100, *(-1, -3) * type.is_signed))
        start = self.number(type)
        stop = min(max(start + step * rng.randint(-1, 3) - rng.randint(0, 1), lowest), highest)
        is_inline = depth < 2 and rng.random() < 0.3
        parts = [
            f"{n}" if is_inline or rng.random() < 0.5 else f"pick({type}, true, {n}, 0)"
            for n in (start, stop, step)
        ]
        head = f"{'inline ' * is_inline}for (@range({type}, {', '.join(parts)})) |{name}|"
        return self._loop(head, lambda _: zip(range(start, stop, step)), [(name, type)], depth)

    def _each(self, depth):
        tables = [each for each in self.aggregates if isinstance(each, Table) and len(each.dimensions) == 1]
        if not tables:
            return None
        type, name, index = self.rng.choice(tables), self.name("e"), self.name("n")
        items, is_inline = self.expression(type, depth), type.length < 4 and self.rng.random() < 0.3
        head = f"{'inline ' * is_inline}for ({items.text}) |{name}, {index}|"
        with self._inner():  # whether a loop sees changes to its array is left open
            self.writable -= {each for each, held in self.scope if held not in self.scalars}
            return self._loop(head, lambda v: zip(items.run(v)), [(name, type.element)], depth)


def _assignment(place, sign, value):
    def run(variables):
        new = value.run(variables)
        model.assign(*place.run(variables), new)

    return Code(f"{place.text} {sign} {value.text};", run)


def _joined(statements):
    return Code("\n".join(each.text for each in statements), lambda v: [each.run(v) for each in statements])


def _block(statements):
    joined = _joined(statements)
    return Code("{\n  " + joined.text.replace("\n", "\n  ") + "\n}", joined.run)


def _leaves(name, type, place=None):
    """The place and the type of each plain value in a variable."""
    place = place or Code(name, lambda v: (v, name))

    def inside(variables):
        holder, key = place.run(variables)
        return holder[key]

    if isinstance(type, Pointer):
        if not type.is_many:
            yield from _leaves(name, type.target, Code(f"{place.text}.*", inside))
    elif isinstance(type, Record):
        for number, field in enumerate(type.fields):
            yield from _leaves(
                name, field, Code(f"{place.text}.m{number}", lambda v, n=number: (inside(v), n))
            )
    elif isinstance(type, Table):
        for number, indices in enumerate(itertools.product(*map(range, type.dimensions))):
            part = Code(f"{place.text}{list(indices)}", lambda v, n=number: (inside(v), n))
            yield from _leaves(name, type.element, part)
    else:
        yield place, type


def _weight(type):
    if isinstance(type, Record):
        return sum(map(_weight, type.fields))
    return type.length * _weight(type.element) if isinstance(type, Table) else 1


def _zero(type):
    if isinstance(type, Record):
        return dict(enumerate(map(_zero, type.fields)))
    if isinstance(type, Table):
        return [_zero(type.element) for _ in range(type.length)]
    return False if type is BOOL else type.wrap(0) if type in REALS else 0
