"""The text form of an image."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from images import BY_HAND, assert_same_tables, without_quotes
from random_programs import Case, differences
from wsesim import Deadlock, Fault, InputError, Runtime, format_image, load_image, load_program, parse_image
from wsesim.image.regions import chosen, regions


def total(image, **settings):
    with Runtime(image, **settings) as runtime:
        runtime.launch("go", 10)
    return int(runtime.read("total", 1)[0, 0, 0]), runtime.cycles


def test_an_image_that_is_written_by_hand_runs(engine):
    assert total(parse_image(BY_HAND), engine=engine)[0] == 4 * 100 + 10 * (1 + 2 + 3 + 4)


def test_its_cycles_are_those_that_it_states():
    slower = BY_HAND.replace("taken_cycles=6", "taken_cycles=16")
    assert total(parse_image(slower))[1] - total(parse_image(BY_HAND))[1] == 3 * 10


def test_it_runs_without_any_compiler():
    script = f"""
import sys, wsesim
with wsesim.Runtime(wsesim.parse_image({BY_HAND!r})) as runtime:
    runtime.launch("go", 1)
print([name for name in sys.modules if name.startswith(("wsesim.frontends", "wsesim.backend"))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_failures_name_its_lines_in_its_own_terms(tmp_path):
    (path := tmp_path / "mine.txt").write_text(BY_HAND.replace('"<", 4', '"<", 5'))
    with pytest.raises(Fault, match=r"mine.txt:28: .*index 4 is outside the array\n +again:  load_32"):
        total(load_image(path))
    with pytest.raises(Deadlock, match="call release_host when the work is done"):
        total(parse_image(BY_HAND.replace("        release_host\n", "", 1)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    text = "# a title\n\n" + BY_HAND.replace("route", "ROUTE").replace("    ", "\t")
    (path := tmp_path / "mine.txt").write_text(text, encoding, newline="\r\n")
    assert total(load_image(path)) == total(parse_image(BY_HAND)) == total(parse_image("\ufeff" + text))


@pytest.mark.parametrize("name", ["two_pes", "gemv", "histogram", "life", "summa", "conjugate_gradients"])
def test_a_bundled_programs_text_reads_back(name):
    image = load_program(name)().layout().compile()
    assert_same_tables(image, parse_image(format_image(image)))


def test_glow_gives_the_same_run_from_its_listing(cli, scratch_folder):
    Path("glow.txt").write_text(cli("check gmg_vcycle --size 4 --listing --set router.hop_cycles=3").out)
    program, digests = load_program("gmg_vcycle")(size=4, timers=False), []
    Path("plain.txt").write_text(format_image(program.layout().compile()))
    for given in (program.layout(), load_image("plain.txt")):
        with Runtime(given) as runtime:
            program.host(runtime)
        digests.append(runtime.digest())
    assert digests[0] == digests[1]
    assert load_image("glow.txt").machine["router.hop_cycles"] == 3


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_runs_alike_from_its_text(seed):
    case = Case(seed)
    compiled, image = case.run("fast"), case.image
    case.image = parse_image(format_image(image))
    assert_same_tables(image, case.image)
    assert not differences(without_quotes(compiled), without_quotes(case.run("fast")))


@pytest.mark.parametrize("yes", ["True", "1"])
def test_a_symbols_flag_is_written_either_way(yes):
    image = parse_image(BY_HAND.replace('"total", i32', f'"total", i32, is_bool={yes}'))
    assert image.kernels[1].symbols["total"].is_bool


def test_all_constants_of_a_sum_count():
    longer = parse_image(BY_HAND.replace("r6, r6, r8", "r6, r6, r8 + 7 - 2"))
    assert total(longer)[0] == total(parse_image(BY_HAND))[0] + 4 * 5


def test_one_value_and_a_whole_list_may_fill_different_pes():
    lines = 'symbol "x", i32, 2', 'initial "x", [7], x=0', 'initial "x", [1, 2], x=1'
    image = parse_image("\n".join(["image 1", "mesh 2", 'kernel "K"', "place", *lines, "end"]))
    assert image.kernels[0].symbols["x"].initial.tolist() == [[[7, 7], [1, 2]]]


def test_a_mesh_may_have_the_name_of_an_ipu():
    image = parse_image(BY_HAND.replace("mesh 2", 'machine "wse3", name="bow"\nmesh 2'))
    assert parse_image(format_image(image)).machine.name == "bow"


def test_regions_cover_each_pe_once_with_its_value():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:7, :12]
    for values in (
        x % 3,
        (x + y) % 2,
        x * y == 0,
        rng.integers(3, size=x.shape),
        np.broadcast_to(5, x.shape),
    ):
        again, times = np.zeros_like(values), np.zeros_like(x)
        for value, where in regions(values):
            here = np.ix_(chosen(where.get("y"), 7), chosen(where.get("x"), 12))
            again[here], times[here] = value, times[here] + 1
        assert (again == values).all() and (times == 1).all()
    assert [where for _, where in regions(x % 3)] == [{"x": "0:10:3"}, {"x": "1:11:3"}, {"x": "2:12:3"}]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("image 1", "image 2", ":1: .*format 2, and this wsesim reads 1"),
        ("image 1\n", "", ":1: this mesh is out of place"),
        ("mesh 2", "mesh 2000", "do not fit on wse3"),
        ("mesh 2", "set 'router.hops', 2", ":2: .*no machine constant"),
        ("route 0, RAMP, EAST", "rout 0, RAMP, EAST", "did you mean route"),
        ("RAMP, EAST, x=0", "RAMP, EAST, x=2", "2 is not among the 2"),
        ("RAMP, EAST, x=0", "RAMP, UP", "UP is no register, type, side or label"),
        ("RAMP, EAST, x=0", "RAMP", "missing a required argument: 'tx'"),
        ("RAMP, EAST, x=0", "__import__('os').mkdir('ran'), EAST", "is no argument"),
        ('"x", i32, 4', '"x", i32, "four"', "length: Expected `int`"),
        ("[1, 2, 3, 4]", "[1.5]", "not of the type int32"),
        ("sum:  ", "send: ", "the label send is given twice"),
        ('r6, "total", 0', 'r6, "sum", 0', "no symbol sum"),
        ('r6, "total", 0', 'r6, "total", 1', "index 1 is outside an array of 1"),
        ("r6, r6, r8", "r6, r6", r"add takes \(type, result, a, b\)"),
        ("sum:  ", "EAST: ", "the label EAST is the name of a register, type or side"),
        ("r6, r6, r8", "r6, r6, r8 + r7", "only a whole number can be added"),
        ("r6, r6, r8", "r6, r6, r8, taken_cycles=2", "only a branch"),
        ('memory("x"), r5', 'fifo("x", 18, 4), r5', "a multiple of 4"),
        ("r6, r6, r8", "r6, 5, r8", "a register such as r6"),
        ("r7, r7, 1", "r7, r7, 1.5", "a float is written as its bits"),
        ("cycles=3", "cycles=1000000", "out of bounds"),
        ("add i32, r6, r6, r8", "add f32, r6, r6, r8", "use compute for floats"),
        ('vector i32, "add"', 'vector i16, "add"', "x holds int32, not elements of 16 bits"),
        ('"total", i32', '"total", i16', "total holds int16, not elements of 32 bits"),
        ("RAMP, x=1", "RAMP", "already routes color 0"),
        ("RAMP, EAST, x=0", "RAMP, EAST, WEST, x=0", "too many positional arguments"),
        ("output 2, color=0", 'export "go", sum', "already exports go"),
        ("place x=1", 'place x="1:"', "1: is neither a number nor a range"),
        ('initial "x"', 'initial "y"', "no symbol y"),
        ("mesh 2", 'machine "bow"', "bow is no mesh"),
        ("[100]", "[" * 5000, "this initial cannot be read"),
    ],
)
def test_a_mistake_is_refused_at_its_line(old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        parse_image(BY_HAND.replace(old, new, 1))
    assert caught.value.source.line >= 1
