"""Mutating the syntax tree of a program.

A program's host code is really executed. So it gets no loops, huge numbers go only straight into calls of
wsesim, and no piece here can reach outside the process.
"""

import ast
import copy

import wsesim
import wsesim.ipu
import wsesim.lib


def _expressions(text):
    return list(ast.parse(f"[{text}]", mode="eval").body.elts)


def _statements(text):
    """A bar stands for the end of a line."""
    return [ast.parse(part.strip().replace("|", "\n")).body[0] for part in text.split(";")]


SMALL = _expressions("""
    0, 1, 2, 3, 4, 7, 8, 31, 32, 64, -1, -2, True, False, None, ..., 0.5, -0.0, 2.0, 1j, "", "high", b"x",
    float("nan"), float("inf"), (), (1, 2), [], [0], [[1], [2, 3]], [None], ((1, 2), (3, 4)), range(3),
    {}, {1: 2}, {1}, slice(2), np.zeros(3), np.arange(2), np.zeros((0, 2), int), np.array(1), np.int8(-128),
    np.uint8(255), np.float16(2), np.True_, np.array(["a"]), np.ones((2, 2, 2), int), int, len, np, pe,
    wsesim.f16, wsesim.u16, wsesim.i32, wsesim.f32, wsesim.Continuation, wsesim.RAMP, wsesim.EAST | 1,
    wsesim.Command.ADVANCE, wsesim.Pop.ALWAYS, wsesim.Kernel, wsesim.Kernel(), wsesim.Switch(rx=1), pe.x,
    wsesim.var(int), wsesim.array(float, 2), wsesim.RangeFilter(0, 1), lambda: 0, self
""")
HUGE = _expressions("""
    255, 32768, 65536, 1 << 20, 2**31 - 1, 2**31, -2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63, -2**63, 2**64,
    10**400, 10**5000, -10**5000, 1e39, 1e308, np.uint64(2**64 - 1), np.int64(-2**63), "x" * 5000,
    [2**62, 2**62], [10**5000]
""")
# Below, each A stands for an expression, and each B for a statement.
PE_EXPRESSIONS = _expressions("""
    A + A, A - A, A * A, A / A, A // A, A % A, A ** A, A @ A, A << A, A >> A, A & A, A | A, A ^ A, A + A * A,
    -A, +A, ~A, not A, A and A, A or A, A < A, A == A, A != A >= A, A is A, A in A, A not in A,
    A if A else A, A[A], A[:], A[A:], A[:A], A[A:A:A], A[A, A], A[A:A, A], A.x, A.real, A.T, A(), A(A),
    A(*A), A(**A), A(x=A), (A, A), [A, A], (A, A)[A], {A: A}, {A}, (*A,), [A for i in A], {A for i in A},
    {A: A for i in A}, (A for i in A), (a := A), lambda: A, (yield A), (yield from A), (await A), f"{A}",
    abs(A), len(A), min(A, A), max(A, A), max(A), max(A, key=A), sum(A), sorted(A), tuple(A), round(A, A),
    int(A), float(A), bool(A), isinstance(A, A), range(A), range(A, A, A), zip(A, A), enumerate(A),
    reversed(A), super(), super().A, super(A, A), math.sqrt(A), math.floor(A), math.factorial(A),
    math.comb(A, A), math.prod(A), np.exp(A), np.add(A, A), np.int16(A), wsesim.f32(A), wsesim.f16(A),
    wsesim.u16(A), wsesim.i32(A), wsesim.Continuation(A), pe.x, pe.clock(), pe.view(A, A, A, A),
    pe.view(A, 0, (A, A), (A, A)), pe.circular(A, A, A), pe.indexed(A, A), pe.attempt(A, A),
    pe.control(A), pe.control(task=A, data=A), ipu.share(A, A), range(10**12), "%9999999999d" % A,
    A[::-1], A[A:A:-2], A in (A, A), A not in [A]
""")
PE_STATEMENTS = _statements("""
    a = A; a, b = A; a = b = A; a, b = A, A; a: wsesim.i16 = A; a: A = A; a: int; a += A; A[:] = A;
    A[A] = A; A[:] += A; A[A] *= A; A[A:A] = A; A.x = A; A.x += A; *a, b = A; A; pass; break; continue;
    return; return A; del a; global g; nonlocal g; import math; from math import pi; raise A; assert A;
    assert A, A; assert A, f"{A:{A}}"; print(A, A); print(f"{A!r:>8} {A:.2f}"); print(f"{A:c}");
    print(f"{A:9999999999}"); print(*A); print(A, end=A); if A: B; if A: B|else: B; while A: B;
    while A: B|else: B; for i in A: B; for i, j in A: B; for A[A] in A: B; for i in range(A): B;
    for i in (A, A): B; with A: B; try: B|finally: B; try: B|except* A: B;
    match A:| case [1, {1: x}, *_] as y: B; def f(): B; async def f(): B; class C: B; pe.activate(A);
    pe.block(A); pe.unblock(A); pe.release_host(); pe.start(A, A); pe.start(A, A, then=A);
    pe.start(A, A, unblock=A, thread=A, priority=A); pe.timestamp(A); pe.spend(A); pe.set_route(A, A, A);
    pe.set_switch(A, A, A, A); pe.set_switch_mode(A, A, A); pe.release_color(A); pe.tie(A, A);
    pe.flush(A, A); self.goto(A); ipu.convert(A, A); ipu.matmul(A, A, A, A, accumulate=A)
""")
DECORATORS = _expressions("""
    wsesim.task, wsesim.export, wsesim.state, wsesim.data_task, wsesim.control_task(id=A), staticmethod,
    wsesim.task(id=A), wsesim.task(priority=A), wsesim.task(blocked=A), wsesim.teardown_task(color=A),
    wsesim.state(number=A), classmethod
""")
SETTINGS = ("main_priority", "state_task_id", "on_transition", "state", "assembly", "compute", "goto")
IMPORTS = ast.parse("import math, numpy as np, wsesim; from wsesim import ipu, pe").body

_CALLS = {*wsesim.__all__, *wsesim.lib.__all__, *wsesim.ipu.__all__, "pieces", "grouped", "add"}
_CALLS |= {name for owner in (wsesim.Layout, wsesim.ipu.Graph) for name in vars(owner)}
_KEYWORDS = """
    where groups root type queue pattern meter costs first_color color exchange initial align task packed
    on_push advance switches ring pop start teardown filter swap_x reroutable tiles row name then thread
""".split()  # noqa: SIM905


class Mutant:
    def __init__(self, text, rng):
        self.tree, self.rng = ast.parse(text), rng

    def mutate(self):
        on_pe, on_host = _functions(self.tree)
        self.is_on_pe = self.rng.random() < 0.6
        functions = on_pe if self.is_on_pe else on_host
        self.function = self.rng.choice(functions)
        self.kin = [node for function in functions for node in _inside(function)]
        self.nodes = list(_inside(self.function))
        changes = [self.replace_expression, self.change_call, self.move_statement, self.change_call]
        on_pe_only = [self.replace_expression, self.add_statement, self.add_statement, self.change_definition]
        self.rng.choice(changes + (on_pe_only if self.is_on_pe else [self.add_setting]))()

    def text(self):
        body = [node for node in self.tree.body if getattr(node, "module", "") != "__future__"]
        return ast.unparse(ast.fix_missing_locations(ast.Module(IMPORTS + body, [])))

    def replace_expression(self):
        # On the host, setting an attribute of another owner could alter a module for all later mutants.
        nodes = [node for node in self.nodes if self.is_on_pe or not _sets_attribute(node)]
        if places := [place for node in nodes for place in _places(node, _is_value)]:
            self.rng.choice(places)(self._expression(may_be_huge=self.is_on_pe))

    def change_call(self):
        calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        if not (calls := [call for call in calls if self.is_on_pe or _name(call.func) in _CALLS]):
            return
        call, value, luck = self.rng.choice(calls), self._expression(may_be_huge=True), self.rng.random()
        if luck < 0.2:
            call.keywords.append(ast.keyword(self.rng.choice(_KEYWORDS), value))
        elif luck < 0.3 or not call.args:
            call.args.append(value)
        elif luck < 0.4:
            call.args = self.rng.sample(call.args, len(call.args) - self.rng.randrange(2))
        elif luck < 0.6 and call.keywords:
            self.rng.choice(call.keywords).value = value
        else:
            call.args[self.rng.randrange(len(call.args))] = value

    def move_statement(self):
        block = self._block()
        a, b, luck = self.rng.randrange(len(block)), self.rng.randrange(len(block)), self.rng.random()
        if luck < 0.3:
            block[a], block[b] = block[b], block[a]
        elif luck < 0.5:
            block[a] = ast.Pass()
        else:
            block.insert(a, copy.deepcopy(block[b]) if luck < 0.7 else self._statement())

    def add_statement(self):
        block = self._block()
        block.insert(self.rng.randrange(len(block) + 1), self._filled(PE_STATEMENTS))

    def add_setting(self):
        setting = ast.parse(f"self.{self.rng.choice(SETTINGS)} = 0").body[0]
        setting.value = self._expression(may_be_huge=True)
        self.function.body.append(setting)

    def change_definition(self):
        function, value = self.function, copy.deepcopy(self.rng.choice(SMALL + HUGE))
        match self.rng.randrange(6):
            case 0:
                function.decorator_list = [_fill(self.rng.choice(DECORATORS), lambda: value)]
            case 1:
                function.decorator_list = []
            case 2:
                function.args.args.append(ast.arg("extra", value))
                function.args.defaults.append(value)
            case 3:
                function.args.args = function.args.args[1:]
            case 4:
                setattr(function.args, self.rng.choice(["vararg", "kwarg"]), ast.arg("rest"))
            case 5:
                function.returns = value

    def _block(self):
        blocks = [getattr(node, "body", None) for node in (self.function, *self.nodes)]
        return self.rng.choice([block for block in blocks if isinstance(block, list)])

    def _statement(self):
        kinds = ast.stmt if self.is_on_pe else ast.Assign | ast.Expr
        return copy.deepcopy(self.rng.choice([n for n in self.kin if isinstance(n, kinds)] or [ast.Pass()]))

    def _expression(self, may_be_huge, depth=0):
        luck = self.rng.random()
        if self.is_on_pe and depth < 2 and luck < 0.4 / (1 + depth):
            return self._filled(PE_EXPRESSIONS, depth + 1)
        own = [node for node in (self.nodes if luck < 0.5 else self.kin) if _is_value(node)]
        if luck < (0.75 if self.is_on_pe else 0.35) and own:
            return copy.deepcopy(self.rng.choice(own))
        return copy.deepcopy(self.rng.choice(HUGE if may_be_huge and luck > 0.9 else SMALL))

    def _filled(self, patterns, depth=0):
        return _fill(self.rng.choice(patterns), lambda: self._expression(True, depth), self._statement)


def _fill(pattern, expression, statement=None):
    class Filler(ast.NodeTransformer):
        def visit_Name(self, node):
            return expression() if node.id == "A" else node

        def visit_Expr(self, node):
            return statement() if _name(node.value) == "B" else self.generic_visit(node)

    return Filler().visit(copy.deepcopy(pattern))


def _functions(tree):
    """The methods that are PE code, and those that declare it on the host."""
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    methods = [(cls, node) for cls in classes for node in cls.body if isinstance(node, ast.FunctionDef)]
    on_host = [node for _, node in methods if node.name in ("__init__", "layout", "build")]
    called = {_name(node.func) for f in on_host for node in _inside(f) if isinstance(node, ast.Call)}
    on_pe = [
        node
        for cls, node in methods
        if "Program" not in map(_name, cls.bases) and node not in on_host and node.name not in called
    ]
    return on_pe, on_host


def _inside(function):
    return (node for statement in function.body for node in ast.walk(statement))


def _name(node):
    return getattr(node, "id", getattr(node, "attr", None))


def _is_value(node):
    is_part = isinstance(node, ast.Slice | ast.Starred | ast.FormattedValue)
    is_written = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
    return isinstance(node, ast.expr) and not is_part and not is_written


def _sets_attribute(node):
    return isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)


def _places(node, is_wanted):
    """For each wanted child, a function that replaces it."""
    for name, child in () if isinstance(node, ast.JoinedStr | ast.FormattedValue) else ast.iter_fields(node):
        if is_wanted(child):
            yield lambda new, name=name: setattr(node, name, new)
        for index, item in enumerate(child if isinstance(child, list) else ()):
            if is_wanted(item):
                yield lambda new, items=child, index=index: items.__setitem__(index, new)


def damaged(text, rng):
    """The bytes of a file that has been through a bad editor. None of it joins or makes numbers."""
    lines = text.encode().splitlines(keepends=True)
    at = rng.randrange(len(lines))
    match rng.randrange(6):
        case 0:
            return text.encode(rng.choice(["utf-16", "utf-16-le", "utf-32", "utf-8-sig", "cp037"]), "replace")
        case 1:
            codec = rng.choice(["latin-1", "utf-16", "ascii", "hex", "rot13", "idna", "unicode_escape", "no"])
            lines.insert(
                0, f"# coding: {codec}\n{rng.choice(['', '# é', '# ' + chr(92) + 'ud800'])}\n".encode()
            )
        case 2:
            lines[at] = rng.choice([b" ", b"\t", b"\f", b"\0", b"\xff", b"\\", b"(" * 300]) + lines[at]
        case 3:
            return b"".join(lines).replace(b"\n", rng.choice([b"\r", b"\r\n", b" #\x0c\xc2\x85\n"]))
        case 4:
            return b"".join(lines[:at]) + lines[at][: rng.randrange(len(lines[at]))]
        case 5:
            lines.append(b"\nx = (" + rng.choice([b"-\n", b"1 +\n", b"not\n", b"x.\n"]) * 20_000 + b"x)")
    return b"".join(lines)
