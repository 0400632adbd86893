"""PE code gives what the same Python would, or an error. It never gives something else in silence."""

import importlib
import sys

import pytest

from pe_code import cell, kernel_text, place, run_main
from wsesim import CompileError, Fault, load_program, run

INIT = """
self.x, self.after = array(i32, 8, np.arange(1, 9)), array(i32, 8)
self.out = array(i32, 1)
self.k, self.big = var(i32, 5), var(i32, 1 << 30)
self.u, self.s, self.w = var(u16, 7), var(i16, -2), var(u32, 2**32 - 1)
self.flag, self.flags, self.halves = var(bool), array(bool, 2), array(u16, 2)
self.shorts, self.some = array(i16, 2, 5), descriptor(i16)
self.d, self.next = descriptor(i32), descriptor(i32, advance=True)
self.items, self.table = [1, 2], np.arange(2)
"""
METHODS = """
def product(self, a):
    if a == 0:
        return False
    return a * 100000

def hashed(self, a):
    if a == 0:
        return 0
    return self.w

def signed_or_not(self, a):
    if a == 0:
        return -1
    return self.w

def takes(self, flag: bool):
    return flag

def gives(self, a) -> bool:
    return a

def fill(self, part):
    part[:] = 1
"""


@pytest.fixture(params=["tick", "fast", "native"])
def result_of(request, monkeypatch):
    monkeypatch.setattr("wsesim.engine.drivers._NATIVE_AFTER", 0 if request.param == "native" else 10**9)
    monkeypatch.setattr("wsesim.engine.fast.translations._keep", lambda *_: None)

    def result_of(text):
        *steps, last = text.replace("; ", "\n").splitlines()
        engine = request.param.replace("native", "fast")
        return run_main(INIT, "\n".join([*steps, f"self.out[0] = {last}"]), METHODS, engine=engine)("out")[0]

    return result_of


def rounds(steps):
    return f"n = 0; for i in {steps}:;     n += 1; n"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("max(self.u, self.s)", 7),
        ("max(self.s, self.u)", 7),
        ("min(self.u, self.s)", -2),
        ("min(self.w, self.s, self.k)", -2),
        ("max(self.w, self.s) // 65536", 65535),
        ("max(self.w, -1) // 65536", 65535),
        ("min(-self.k, 3_000_000_000)", -5),
        ("self.s if self.k else self.u", -2),
        ("self.s or self.u", -2),
        ("self.s if self.k else self.w", -2),
        ("(self.s if self.k else self.u) < 0", 1),
        ("self.product(self.k)", 500_000),
        ("self.hashed(self.k) // 65536", 65535),
        ("self.takes(self.x[0] << 16)", 1),
        ("self.takes(65536)", 1),
        ("self.takes(self.k - 5)", 0),
        ("self.gives(self.big)", 1),
        ("self.flag = self.big; self.flag", 1),
        ("self.flags[1] = self.big; self.flags[1]", 1),
        ("self.flags[:] = self.big; self.flags[1]", 1),
        ("self.flags[0] = 7; self.flags[1:] = self.flags[:1] | False; self.flags[1]", 1),
        ("self.flags[:] = self.flags ^ 1; self.shorts[:] = self.shorts + self.flags; self.shorts[1]", 6),
        ("found: bool = self.big; found", 1),
        ("n = self.k > 0; n += self.u > 0; n", 2),
        (rounds("range(0, 2**31 - 1, 1 << 29)"), 4),
        (rounds("range(0, -(2**31), -(1 << 30) - 1)"), 2),
        (rounds("range(self.big, self.big - 1 + self.big, 1 << 29)"), 2),
        (rounds("range(2**31 - 2, 2**31)"), 2),
        (rounds("range(1, self.k + 2, 3)"), 2),
        (rounds("self.x[self.k : 2]"), 0),
        ("len(self.x[2 : self.k])", 3),
        ("len(self.x[self.big : self.big])", 0),
        ("self.x[:4][self.k + 4 : self.k + 4] = 0; self.x[::4][self.k - 4]", 5),
        ("pe.view(self.x[:2], self.k, 2)[1]", 7),
        ("self.d = self.x[: self.big]; self.d[self.k]", 6),
        ("self.d = self.x[:2]; old = self.d; self.d = self.after; old[1]", 2),
        ("self.items == [1, 2]", 1),
        ("(1, 2) == [1, 2]", 0),
        ("t = (1, 2); u = t; t += (3,); len(u)", 2),
        ("a = self.k; t = [a, 2]; a += 1; t[0]", 5),
    ],
)
def test_the_value(result_of, text, wanted):
    assert result_of(text) == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("self.d = self.x[: self.k + 4]; self.d[:] = 1; 0", "element 8, outside its array(.|\n)*x has 8"),
        ("self.d = self.x[: self.k + 4]; self.fill(self.d); 0", "element 8, outside its array"),
        ("self.d = self.x[: self.k + 4]; self.d[8]", "element 8, outside its array of 8"),
        ("self.d = self.x[: self.k + 4]; len(self.d)", "element 8, outside its array of 8"),
        ("self.d = self.after[self.k - 6 :]; self.d[:] = 1; 0", "element -1, outside its array"),
        ("self.d = self.x[:4]; self.next = self.d; pe.view(self.next, 0, 9)[:] = 1; 0", "element 8, outside"),
        ("self.d = self.x; pe.view(self.d, 0, (3, 3), (3, 1))[:] = 1; 0", "element 8, outside its array"),
        ("self.next = self.x[:5]; self.next[:] = 0; self.next[:] = 0; 0", "element 9, outside its array"),
        ("self.d[0]", "position 0 is outside a slice of 0 elements"),
        ("self.x[:4][self.k]", "position 5 is outside a slice of 4 elements"),
        ("self.x[2:][self.k - 6]", "position -1 is outside a slice of 6"),
        ("self.x[2:][self.w]", "position 4294967295 is outside"),
        ("self.x[: self.k][6]", "position 6 is outside a slice of 5"),
        ("self.x[:4][: self.k] = 0; 0", "position 5 is outside a slice of 4"),
        ("len(self.x[self.k : 2])", "the length -3"),
        ("len(self.x[: self.k + 4])", "element 8, outside its array"),
        ("len(self.x[self.k - 7 :])", "element -2, outside its array"),
        ("self.x[::4][self.big]", "outside a slice of 2 elements"),
        ("pe.view(self.x, 0, 5, self.big)[4]", "4,294,967,296 does not fit in i32"),
        ("pe.view(self.x, 0, (self.big, 4), (0, 1))[:] = 0; 0", "4,294,967,296 does not fit in i32"),
        ("pe.view(self.x, 7, 2, self.w)[:] = 0; 0", "4,294,967,295 does not fit in i32"),
        (rounds("range(self.w - 2, self.w)"), "4,294,967,293 does not fit in i32"),
        ("found = False; found = self.big; found", "does not fit in i16"),
        ("v = self.s if self.k else self.w; v", "-2 does not fit in u32"),
        ("self.signed_or_not(self.k)", "does not fit in i32"),
        ("self.halves[:] = max(self.halves, self.s); 0", "-2 does not fit in u16"),
    ],
)
def test_the_fault(result_of, text, message):
    with pytest.raises(Fault, match=message):
        result_of(text)


@pytest.mark.parametrize("text", ["t = [1, 2]; u = t; t += [3]", "t = self.table; t += 1"])
def test_a_constant_cannot_change_in_place(text):
    with pytest.raises(CompileError, match="cannot be changed in place"):
        run_main(INIT, text.replace("; ", "\n"))


@pytest.mark.parametrize(
    "text",
    [
        "self.flags[:] = self.shorts",
        "self.flags += self.flags",
        "self.flags[:] = self.flags | self.s",
        "self.flags[:] = self.flags * 5",
        "self.some = self.flags",
    ],
)
def test_an_array_of_bools_takes_no_other_numbers(text):
    with pytest.raises(CompileError, match="of bools"):
        run_main(INIT, text)


def test_checks_take_no_cycle():
    def cycles(main):
        with place(cell(kernel_text(INIT, main))["K"]()) as runtime:
            runtime.launch("main")
        return runtime.cycles

    assert cycles("self.x[:6][self.k] = 0") == cycles("self.x[self.k] = 0")
    assert cycles("self.flag = self.k") <= cycles("self.s = self.k")
    assert cycles("self.s = max(self.u, self.s)") <= cycles("self.s = max(self.k, self.s)")


SAVED_AGAIN = """
from wsesim import *
import helping


class K(Kernel):
    def __init__(self):
        self.out = array(i32, 2)

    @export
    def go(self):
        self.out[0] = {0}
        self.out[1] = helping.number()
        pe.release_host()


class P(Program):
    def layout(self):
        layout = Layout(1)
        layout.place(K())
        return layout

    def host(self, runtime):
        runtime.launch("go")
        return {{"out": runtime.read("out").ravel().tolist()}}
"""


@pytest.fixture
def save(tmp_path, scratch_folder, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("wsesim.frontends.python.dsl.sources._seen_modules", set())

    def save(number):
        (tmp_path / "saved.py").write_text("\n" * number + SAVED_AGAIN.format(number))
        (tmp_path / "helping.py").write_text(f"def number():\n    return {10**number}\n")

    yield save
    for name in ("saved", "helping"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "load", [lambda: importlib.import_module("saved").P, lambda: load_program("saved.py")]
)
def test_code_is_compiled_as_it_was_imported(save, load):
    save(1)
    first = load()
    save(2)
    assert run(first()).program["out"] == [1, 10]
    del sys.modules["helping"]
    sys.modules.pop("saved", None)
    assert run(load()()).program["out"] == [2, 100]
    assert run(first()).program["out"] == [1, 10]


def test_a_helper_whose_imported_text_is_lost_is_refused(save):
    save(1)
    importlib.import_module("helping")
    save(2)
    with pytest.raises(CompileError, match=r"helping\.py has changed since number was imported"):
        run(load_program("saved.py")())
