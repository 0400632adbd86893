"""Mistakes in kernels. Each is refused at the line marked `# !`, which is the last if none is marked."""

import pytest

from pe_code import assert_refused, cell, kernel_text, place
from wsesim import CompileError

INIT = """
self.x, self.y, self.k, self.short = array(f32, 8), array(f32, 8), array(i32, 8), array(f32, 4)
self.v, self.i, self.then = var(f32), var(i32), var(Continuation)
self.d, self.moving = descriptor(f32), descriptor(f32, advance=True)
self.inbox, self.outbox = input_queue(2, 0), output_queue(2, 0)
self.fifo = fifo(f32, 4)
self.n, self.items, self.host = 3, [1, 2], np.zeros(8)
"""
METHODS = """
@task
def later(self):
    pass

def helper(self, a=0):
    pass

@property
def doubled(self):
    return 2 * self.v
"""
LAYOUT = "layout = Layout(1)\nlayout.route(0, RAMP, RAMP)\nlayout.place(K())\n"


def marked(text):
    return text if "# !" in text else text + "  # !"


STATEMENTS = [
    # Python that PE code does not have
    ("a = [i for i in range(3)]", "cannot use a comprehension"),
    ("a = {1: 2}", "cannot use a dict or a set"),
    ("a = f'{self.v}'", "cannot use an f-string"),
    ("a = lambda: 1", "cannot use a nested definition"),
    ("import math", "cannot use import"),
    ("yield", "cannot use yield or await"),
    ("if a := self.i: pass", "cannot use :="),
    ("with self.x: pass", "cannot use with"),
    ("self.z: i32 = 0", "cannot use this annotation"),
    ("self.helper(*self.items)", "cannot use * unpacking"),
    ("for i in range(2):  # !\n    pass\nelse:\n    pass", "cannot use else after a loop"),
    ("self.v = np.argmax(self.x)", "cannot call argmax"),
    ("self.v = sum(self.x, 1)", "cannot call sum like this"),
    ("self.v = max(self.v)", "a vector is needed here"),
    ("self.v = max(self.x[:0])", "an empty vector has no maximum"),
    ("self.v = np.arctan(self.v)", "cannot call arctan like this"),
    ("self.x[:] = np.ones(8)", "cannot call ones"),
    ("a = array(f32, 4)", "declare it in __init__"),
    ("self.items.append(1)", "cannot call append"),
    ("self.x.fill(0)", "a vector of f32 has no attribute fill"),
    ("for i in reversed(range(self.i)): pass", "cannot call reversed like this"),
    ("for a, b in zip((1, 2), (3,), strict=True): pass", "this constant expression fails"),
    ("for i, v in enumerate(self.x): pass", "loop over range(len(x))"),
    ("for i in self.n: pass", "a loop cannot go through 3"),
    ("for i in range(0, self.i, 0): pass", "range's step is 0"),
    ("if self.i in range(2): pass", "`in` a tuple or a list"),
    ("if self.i is self.v: pass", "`is` needs constants"),
    ("self.x[:] = np.where(self.y > 0, self.y, 0)", "there are no masks"),
    ("self.outbox.send(self.x)", "send with queue[:] = x"),
    ("pe.activate(self.then)", "call it, as in self.then()"),
    ("if (pe.x, pe.y) == (0, 0): pass", "not a sequence of 2"),
    ("pe.release_host", "this has no effect"),
    ("abs(self.x)", "this has no effect"),
    ("self.v = self.doubled", "the property doubled runs on the host"),
    # names
    ("self.v = missing", "the name missing is not defined"),
    ("self.shrot[0] = 1", "did you mean short?"),
    ("self.fresh = 1", "K has no attribute fresh"),
    ("pe.activat(self.later)", "did you mean activate?"),
    ("self.n += 1", "self.n is a constant, and cannot change"),
    ("self.host[0] = 1", "self.host[0] is a constant"),
    ("self.i = self.items[self.i]", "cannot be indexed at run time"),
    ("if self.i:\n    a = 1\nself.i = a", "a may have no value here"),
    (
        "while True:\n    a = self.x\n    if self.i:\n        break\n    a = 1\nself.i = a",
        "a may have no value",
    ),
    ("a = self.x\nif self.i:\n    a = self.y", "a is fixed at compile time"),
    ("a, b = 1, 2, 3", "does not unpack into 2 names"),
    ("self.helper(1, 2)", "this call of helper is wrong"),
    ("return 1", "the exported function main cannot return a value"),
    # types
    ("self.v = self.i", "a value of type i32 is used as f32"),
    ("self.v = self.v + self.i", "convert it with f32(...)"),
    ("total = 0\ntotal += self.v", "begin it as a float"),
    ("self.i = 0.5", "the float 0.5 is used as i32"),
    ("self.i = 1 << 31", "2147483648 does not fit in i32"),
    ("self.v = 1e39", "too large for f32"),
    ("self.i = self.i / 2", "no such operator for i32"),
    ("self.v = self.v % 2", "no such operator for f32"),
    ("self.i %= 0", "this divides by zero"),
    ("self.i = self.n // 0", "this constant expression fails"),
    ("a: str = 0", "'str'> is not a type of PE code"),
    ("a = 0\na: f32 = 0", "a already has the type i32"),
    ("self.i = 'one'", "a scalar is needed here, not 'one'"),
    ("self.i = self.helper()", "a scalar is needed here, not None"),
    ("self.then = 1", "1 is used as Continuation"),
    ("self.i = self.then + 1", "a Continuation is no number"),
    # elements and vectors
    ("self.x[8] = 0", "index 8 is outside an array of 8"),
    ("self.x[-9] = 0", "index -9 is outside an array of 8"),
    ("self.x[self.v] = 0", "an index must be an integer"),
    ("self.x[1, 2] = 0", "has 1 dimension, and this gives 2 indices"),
    ("self.x[self.helper()] = 0", "a scalar is needed here, not None"),
    ("self.v[0] = 0", "a value of type f32 has no elements"),
    ("self.x[:9] = 0", "the slice ends at 9"),
    ("self.x[5:3] = 0", "the slice ends before it starts"),
    ("self.x[:] = self.y[::0]", "use pe.view"),
    ("self.x[:] = self.y[2:5:-1]", "ends before it starts"),
    ("self.x[:] = pe.view(self.y, 6, 8, -1)", "element -1 is outside"),
    ("self.x = self.y", "write self.x[:] = ..."),
    ("a = self.x + self.y", "needs a place for its result"),
    ("a = self.x.astype(f32)", "needs a place for its result"),
    ("self.v += self.x", "a scalar is needed here, not a vector operation"),
    ("if self.x == 0: pass", "a scalar is needed here, not a vector of f32"),
    ("if self.x: pass", "a scalar is needed here, not a vector of f32"),
    ("self.x[:] = self.helper()", "a scalar is needed here, not None"),
    ("self.x += self.helper()", "a scalar is needed here, not None"),
    ("self.x[:] = self.host", "not a NumPy array of the host"),
    ("self.x[:] = self.short", "the operands have 4 and 8 elements"),
    ("self.x[:] = self.k", "this mixes vectors of f32 and i32"),
    ("self.x[:] = self.i", "a value of type i32 is used as f32"),
    ("self.k /= 2", "there is no a / b on i32"),
    ("self.x <<= 2", "floats have no shift"),
    ("self.k <<= self.v", "a value of type f32 is used as i32"),
    ("self.k[:] = np.exp(self.k)", "there is no exp(a) on i32"),
    ("self.x[:] = self.x.view(f16)", "f32 has 32 bits, and cannot be viewed as f16"),
    ("self.x[:] = f32(self.inbox)", "wavelets have no type to convert from"),
    ("self.x[:] = self.inbox * self.y + self.inbox", "cannot read a queue twice"),
    ("pe.start(self.outbox, self.x * self.y + self.x)", "a microthread does one operation"),
    ("pe.advancing(self.outbox)[:] = self.x * self.y + 1", "takes only one operation"),
    ("self.i = bool(self.x)", "a vector converts only to a type of numbers"),
    ("self.x &= self.y", "there is no a & b on f32"),
    ("self.d = self.x if self.i else self.y", "vectors cannot be chosen at run time"),
    ("self.d = self.k", "a descriptor of f32 cannot hold a vector of i32"),
    ("a = self.moving\na[:] = 0", "a copy of a descriptor, which cannot advance"),
    # queues, tasks and microthreads
    ("self.v = self.inbox", "receive into an array"),
    ("self.v = self.inbox[0]", "a queue has no single elements"),
    ("self.inbox[:] = self.x", "an input queue cannot be written"),
    ("self.x[:] = self.outbox", "an output queue cannot be read"),
    ("self.x[:] = self.inbox + self.inbox", "cannot read a queue twice"),
    ("self.x[:] = self.fifo - self.y", "a FIFO cannot be the first of two sources"),
    ("self.x[:] = self.fifo + self.fifo", "a FIFO cannot be the first of two sources"),
    ("self.k[:] = self.fifo", "mixes vectors of f32 and i32"),
    ("self.v = self.fifo[0]", "a FIFO has no single elements"),
    ("self.outbox[:] = self.fifo", "nothing here gives the number of elements"),
    ("pe.attempt(self.x, self.y)", "an attempt needs a FIFO"),
    ("pe.indexed(self.outbox, 1)[:] = self.x", "room for one 16-bit element, not for f32"),
    ("self.x[:] = pe.indexed(self.inbox, 1)", "only what is sent can be given an index"),
    ("pe.flush(self.outbox, None)", "a local task or a state is needed here"),
    ("pe.view(self.x, 0, (2, 4))[:] = 0", "number 2 and 1"),
    ("pe.view(self.x, 0, (1,) * 5, (1,) * 5)[:] = 0", "each of up to 4 dimensions"),
    ("pe.view(self.x, 1, (2, 4), (4, 1))[:] = 0", "element 8 is outside an array of 8"),
    ("pe.view(self.x, 0, (-2, -4), (4, 1))[:] = 0", "a dimension has a negative length"),
    ("self.d = pe.circular(self.x, 1, 4)", "not a view that is circular"),
    ("self.v = pe.view(self.x, 0, (2, 4), (4, 1))[1]", "use it whole"),
    ("self.outbox[:] = self.inbox", "nothing here gives the number of elements"),
    ("self.x[:] = pe.control()", "a control wavelet can only be sent"),
    ("self.outbox[:] = pe.control(1)", "not the switch commands"),
    ("c = Command.NOP; self.outbox[:] = pe.control(c, c, c, c, c, c, c, c, c)", "give up to 8"),
    ("self.outbox[:] = pe.control(Command.NOP, Command.RESET, task=1, data=5)", "room for only one command"),
    ("self.outbox[:] = pe.control(data=self.i, sentinel=True)", "only a control task can take"),
    ("self.x[:] = pe.advancing(self.inbox)", "only a send can advance its switch"),
    ("self.x += pe.transformed(self.inbox)", "only moves whole wavelets"),
    ("pe.start(self.outbox, self.x, on_control=True)", "on_control needs one input queue"),
    ("pe.start(self.x, self.inbox, on_control=self.helper)", "a local task is needed here"),
    ("self.later()", "the local task later cannot be called"),
    ("pe.activate(self.helper)", "not the plain method helper"),
    ("pe.activate(K.later)", "later is named through its class"),
    ("self.then = K.later", "later is named through its class"),
    ("pe.activate(self.main)", "not the exported function main"),
    ("pe.start(self.x, self.y)", "a microthread needs a queue"),
    ("pe.start(self.x, self.inbox, thread=8)", "the microthread cannot be 8"),
    ("pe.start(self.x, self.inbox, priority='hihg')", "did you mean high?"),
    ("pe.start(self.x, self.inbox, then=self.then)", "must be known at compile time"),
    ("pe.start(self.x, self.inbox, then=self.later, unblock=self.later)", "both activate and unblock"),
    ("pe.timestamp(self.k)", "three elements of u16"),
    ("pe.spend(10)", "10 is not a routine"),
    ("pe.set_route(5, RAMP, RAMP)", "color 5 has no route"),
    ("pe.set_switch(0, 4)", "a switch position cannot be 4"),
    # limits
    ("for i in reversed(range(10**9)): pass", "too long to unroll"),
    ("for a in tuple(range(22000)): self.i += 1", "over 65,535 instructions"),
    ("for a in tuple(range(4096)): self.helper(a)", "over 4096 functions"),
]


@pytest.mark.parametrize(("main", "message"), STATEMENTS, ids=[main for main, _ in STATEMENTS])
def test_statement(main, message):
    assert_refused(kernel_text(INIT, marked(main), METHODS) + LAYOUT, message)


MANY_TASKS = "".join(f"@task(id={n})\ndef t{n}(self): pass\n" for n in [*range(8, 29), 30])
MANY_LOCALS = "".join(f"    a{n} = 0\n" for n in range(2048))

METHOD_MISTAKES = [
    ("def go(self):\n    self.go()", "go calls itself"),
    ("def go(self, n=0):\n    self.go(n + 1)", "calls nest more than 24 deep"),
    ("def go(self):\n    if self.i: return 1", "go can end without returning a value"),
    ("def go(self):\n    if self.i: return\n    return 1", "another path returns nothing"),
    ("def go(self):\n    return 1, 2", "a function returns one scalar"),
    ("def go(self, n=3):\n    while n: n -= 1", "n is fixed at compile time"),
    ("async def go(self): pass", "PE code cannot be async"),
    ("go = lambda self: 0", "cannot call a lambda"),
    ("def go(self):  # !\n" + MANY_LOCALS, "hold over 2048 values"),
    ("@task  # !\ndef t(self):\n    self.i = " + "self.i + " * 600 + "1", "t is nested too deeply"),
    ("@task  # !\ndef t(): pass", "t must be a plain method"),
    ("@task  # !\ndef t(self, a: i32): pass", "a local task takes no parameters"),
    ("@export  # !\ndef t(self, a): pass", "a needs a type"),
    ("@task(12)  # !\ndef t(self): pass", "give its options by name"),
    ("@export  # !\n@task\ndef t(self): pass", "use one decorator"),
    ("@task  # !\ndef x(self): pass", "an attribute hides the local task x"),
    ("@task(id=3)  # !\ndef t(self): pass", "3 is no local task id"),
    ("@task(id=9)\ndef s(self): pass\n@task(id=9)  # !\ndef t(self): pass", "both have task id 9"),
    (MANY_TASKS + "@task  # !\ndef t(self): pass", "23 local tasks, and only 22 ids"),
    ("@task(priority='top')  # !\ndef t(self): pass", "priority cannot be 'top'"),
    ("@data_task  # !\ndef t(self): pass", "no queue starts the data task t"),
    ("@control_task  # !\ndef t(self): pass", "give each its own id from 0 to 63"),
    ("@teardown_task  # !\ndef t(self): pass", "a teardown handler's color cannot be None"),
    ("@state  # !\ndef A(self): pass", "derive K from StateMachine"),
]


@pytest.mark.filterwarnings("ignore:(?s).*reserves task id")
@pytest.mark.parametrize(("methods", "message"), METHOD_MISTAKES, ids=[text for _, text in METHOD_MISTAKES])
def test_method(methods, message):
    main = "self.go()" if "go" in methods else "pass"
    assert_refused(kernel_text(INIT, main, marked(methods)) + LAYOUT, message)


STATE_MISTAKES = [
    ("return self.DONNE", "K has no state DONNE"),
    ("return 'A'", "a state is needed here, not 'A'"),
    ("return K.A", "A is named through its class"),
    ("pe.start(self.x, self.inbox, then=K.A)", "A is named through its class"),
    ("self.A()", "the state A cannot be called"),
    ("self.state = self.A", "call self.goto"),
    (
        "pass\n@state  # !\ndef B(self): return self.C\n@state\ndef C(self): return self.B",
        "B can never be reached",
    ),
    ("pass\n@state(number=-1)  # !\ndef B(self): pass", "B cannot have the number -1"),
    (
        "pe.start(self.x, self.inbox, then=self.A)  # !\ndef on_transition(self): pass",
        "cannot run on_transition",
    ),
]


@pytest.mark.parametrize(("rest", "message"), STATE_MISTAKES, ids=[text for text, _ in STATE_MISTAKES])
def test_state(rest, message):
    methods = "@state\ndef A(self):\n    " + marked(rest)
    assert_refused(kernel_text(INIT, "self.goto(self.A)", methods, "StateMachine") + LAYOUT, message)


def test_on_transition_takes_no_arguments():
    methods = "@state\ndef A(self): pass\ndef on_transition(self, old, new): pass"
    source = kernel_text(INIT, "self.goto(self.A)  # !", methods, "StateMachine")
    assert_refused(source + LAYOUT, "write def on_transition(self):")


def test_on_transition_cannot_make_a_transition():
    methods = "@state\ndef A(self): pass\ndef on_transition(self):  # !\n    self.goto(self.A)"
    assert_refused(
        kernel_text(INIT, "self.goto(self.A)", methods, "StateMachine") + LAYOUT, "can call itself"
    )


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ("self.state = 0", "K replaces `state`"),
        ("self.main_priority = 'top'", "main_priority cannot be 'top'"),
    ],
)
def test_a_mistake_without_a_line_of_its_own_is_shown_at_the_placement(init, message):
    assert_refused(kernel_text(init, base="StateMachine") + marked(LAYOUT.strip()), message)


def test_a_mistake_inside_a_library_names_the_calling_line_too():
    with pytest.raises(
        CompileError, match=r"(?s)return a \+ b.*called from <cell-\d+>:\d+: self.add\(self.v"
    ):
        kernel = cell(kernel_text(INIT, "self.add(self.v, self.i)"))["K"]()
        kernel.add = cell("def add(a, b):\n    return a + b")["add"]
        place(kernel)
