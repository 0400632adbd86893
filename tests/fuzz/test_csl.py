"""Mutants of CSL programs are compiled and run. Each must work, or be refused in plain words."""

import contextlib
import io
import re
from pathlib import Path

import pytest

from csl_code import compile_files, on_one_pe
from frontends.csl.test_errors import AROUND, IN_MAIN
from frontends.csl.test_language import BODIES, PROGRAMS
from fuzz.harness import fuzz
from fuzz.mutations import spoil_file
from wsesim import Runtime, WsesimError
from wsesim.frontends.csl.builtins.table import BUILTINS
from wsesim.frontends.csl.device import build
from wsesim.frontends.csl.errors import CslError

SEED = (Path(__file__).parent / "seeds" / "language.csl").read_text("utf-8")
SMALL_SEEDS = [
    *(f"var n: i32; var out: i32; {code}" for code, _ in PROGRAMS.values()),
    *(f"{AROUND} fn main() void {{ {body.replace('¦', '')} }}" for body in IN_MAIN),
    *(
        f"var n: i32; fn f(n: i32) i32 {{ {body} }} fn main() void {{ n = {call}; }}"
        for body, _ in BODIES.values()
        for call in ("f(n + 7)", "comptime f(7)")
    ),
]
DEVICE_SEED = (Path(__file__).parent / "seeds" / "device.csl").read_text("utf-8")
HELPER = "param T: type; param step: T = 1; var count: T; fn next() T { count += step; return count; }"
TOKEN = re.compile(r'//.*|"[^"\n]*"|\'.\'|@?\w+(?:\.\d+)?|\.\*|[-=]>|[<>]{2}=?|[-+*/%&|^=!<>]=?|\S')
KINDS = [
    "const var param",
    "+ - * / % & | ^ << >> == != < >= and or",
    "= += /= <<= |=",
    "break continue return",
    "fn task",
    "struct union",
    "i8 u8 i16 u16 i32 u32 i64 u64 u0 i1 u48 u99 f16 f32 bf16 bool void type color comptime_int",
    "anytype comptime_struct comptime_float comptime_string imported_module mem1d_dsd",
    " ".join(f"@{name}" for name in BUILTINS if not name.startswith("wsesim")),
]
TERMS = [
    "0 1 -1 255 65536 (1<<64) (1<<4000) 0.0 1e999 true {} .{} .{1} .{n,n} n &n main &main WEST",
    '"" i16 void type [0]u8 [2]type *void [*]type fn()void enum{} struct{} union{} @range(i16,n)',
    "(return) (break) (continue) @zeros([0]u8) @zeros([9]bool) @as(u64,n) @as(u0,0) @get_color(1)",
]
WRAPPERS = [
    *(
        "(comptime #)",
        "@type_of(#)",
        "(&#)",
        "#.*",
        "#[0]",
        "#[n]",
        "#()",
        "-#",
        "!#",
        ".{ # }",
        ".{ .x = # }.x",
    ),
    *("(if (n > 0) # else #)", "(if (n > 0) # else return)", "(w: { break :w #; })", "@as(@type_of(#), #)"),
    *(
        "(w: { var t = #; t = #; break :w t; })",
        "(switch (n) { 1 => #, else => # })",
        "@bitcast(@type_of(#), #)",
    ),
    *("([1]@type_of(#){ # })[n]", "(w: { var t: @type_of(#); break :w (&t).*; })", "(# == #)"),
]


def end_of_term(tokens, at):
    """A name or a number, with the fields, calls and indices that follow it."""
    depth, end = 0, at + 1
    while end < len(tokens) and (depth or tokens[end] in ("(", "[", ".", ".*") or tokens[end - 1] == "."):
        depth += (tokens[end] in "([{") - (tokens[end] in ")]}")
        end += 1
    return end


def mutate(rng, tokens):
    """Most changes keep to the grammar, so that they reach the evaluator."""
    starts = [
        at
        for at in range(1, len(tokens))
        if re.match(r"[\w@\"]", tokens[at])
        and tokens[at - 1] not in (".", "|", "const", "var", "fn", "param")
        and tokens[at]
        not in ("const", "var", "fn", "if", "else", "for", "while", "return", "break", "inline")
    ]
    at, other, choice = rng.choice(starts), rng.choice(starts), rng.random()
    end = end_of_term(tokens, at)
    if choice < 0.25:
        tokens[at:end] = tokens[other : end_of_term(tokens, other)]
    elif choice < 0.45:
        tokens[at:end] = [rng.choice(rng.choice(TERMS).split())]
    elif choice < 0.65:
        tokens[at:end] = [rng.choice(WRAPPERS).replace("#", " ".join(tokens[at:end]))]
    elif choice < 0.85:
        kind = rng.choice(KINDS).split()
        places = [place for place, token in enumerate(tokens) if token in kind]
        tokens[rng.choice(places or starts)] = rng.choice(kind)
    elif choice < 0.95:
        ends = [place + 1 for place, token in enumerate(tokens) if token == ";"]
        first, to = rng.randrange(len(ends) - 1), rng.choice(ends)
        tokens[to:to] = [rng.choice(("", "", "comptime")), *tokens[ends[first] : ends[first + 1]]]
    else:
        tokens[at] = rng.choice(("", rng.choice(tokens), f"comptime {tokens[at]}"))


def try_out(files):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            image = compile_files(files | {"helper.csl": HELPER})
    except CslError as error:
        assert re.match(r".*\.csl:\d+:\d+: error: ", error.message), error.message
        raise
    except WsesimError as error:  # such as an image that its checker refuses
        raise AssertionError(str(error)) from error
    with Runtime(image, max_cycles=20_000, threads=1) as runtime:
        runtime.launch("go")


@pytest.fixture(autouse=True)
def quick_limit(monkeypatch):
    monkeypatch.setattr(build, "MAX_STEPS", 50_000)


@pytest.mark.parametrize("seed", [SEED, DEVICE_SEED], ids=["language", "device"])
def test_the_seed_is_valid(seed):
    try_out(on_one_pe(seed))


def try_mutant(rng, text):
    tokens = [token for token in TOKEN.findall(text) if not token.startswith("//")]
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        mutate(rng, tokens)
    try_out(on_one_pe(" ".join(tokens).replace("; ", ";\n")))


@pytest.mark.filterwarnings("ignore")
def test_trees():
    fuzz(lambda rng: try_mutant(rng, SEED if rng.random() < 0.3 else rng.choice(SMALL_SEEDS)), 200)


@pytest.mark.filterwarnings("ignore")
def test_descriptors_tasks_and_routes():
    fuzz(lambda rng: try_mutant(rng, DEVICE_SEED), 50)


@pytest.mark.filterwarnings("ignore")
def test_bytes_and_tokens():
    def attempt(rng):
        files = on_one_pe(SEED)
        name = rng.choice(("pe.csl", "pe.csl", "layout.csl"))
        try_out(files | {name: spoil_file(rng, files[name])})

    fuzz(attempt, 100)
