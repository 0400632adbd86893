"""What the chip has no instruction or descriptor for gives the same values, at the cost of its way round."""

import numpy as np
import pytest

from csl_row import compile_row
from pe_code import assert_refused, cell, cycles_of, kernel_text, place, run_main
from wsesim import CompileError, Layout, ProgramWarning, Runtime
from wsesim.lib import Reduce

PLACED = "layout = Layout(1)\nlayout.route(3, RAMP, RAMP)\nlayout.place(K())\n"


def cycles_an_element(type, form):
    init = f"self.d, self.a, self.b = (array({type}, N, 1) for _ in range(3))"
    main = f"a, b = self.a, self.b\nself.d[:] = {form}"
    return (cycles_of(init.replace("N", "192"), main) - cycles_of(init.replace("N", "64"), main)) / 128


@pytest.mark.parametrize(
    ("type", "builtins", "loops"),
    [
        (
            "i32",
            ["a", "a & b", "~a"],
            ["a + b", "a - 1", "-a", "abs(a)", "a * b", "max(a, b)", "a & 255", "a << 1"],
        ),
        ("u16", ["a + b", "3 - a", "a ^ b"], ["a * b", "a + 3 * b", "min(a, b)"]),
        ("f32", ["max(a, b)", "a * b"], ["min(a, b)"]),
    ],
)
def test_only_what_csl_has_a_builtin_for_is_one_operation(type, builtins, loops):
    assert all(cycles_an_element(type, form) <= 2 for form in builtins)
    assert all(cycles_an_element(type, form) >= 6 for form in loops)


@pytest.mark.parametrize(("type", "operation"), [("i32", "sum"), ("i16", "max"), ("f32", "min")])
def test_a_microthread_without_an_instruction_holds_the_core(type, operation):
    def run(type, operation):
        init = f"self.x = array({type}, 100, np.arange(200).reshape(2, 100))\n"
        init += f"self.reduce = Reduce(layout, type={type}, operation={operation!r})"
        methods = "@task\ndef done(self):\n    pe.release_host()\n"
        methods += "@export\ndef go(self):\n    self.reduce.start(self.x, self.done)"
        names = cell(kernel_text(init, methods=methods))
        names |= {"layout": (layout := Layout(2)), "Reduce": Reduce}
        layout.place(names["K"]())
        with Runtime(layout) as runtime:
            runtime.launch("go")
        return runtime.read("x")[0, 0].tolist(), runtime.counters()["scalar_cycles"][0, 0]

    values, cycles = run(type, operation)
    assert values == getattr(np, operation)(np.arange(200).reshape(2, 100), axis=0).tolist()
    assert cycles >= run("f32", "sum")[1] + 5 * 100


STRIDED = """
self.matrix, self.column, self.d = array(f32, 5200, np.arange(5200)), array(f32, 40), descriptor(f32)
self.stride = var(i32, {})
"""


@pytest.mark.parametrize(
    ("main", "extra"),
    [
        ("self.column[:] = self.matrix[: 40 * {0} : {0}]", 3),  # the registers of a mem4d_dsd
        ("self.d = pe.view(self.matrix, 0, 40, {0})\nself.column[:] = self.d", 3),
        ("self.column[:] = pe.view(self.matrix, 0, 40, self.stride)", 160),  # a loop, unrolled
        ("self.column[:] = abs(pe.view(self.matrix, 0, 40, self.stride)) + 0", 160),
        ("self.copy()\nself.d = pe.view(self.matrix, 0, 40, self.stride)\nself.copy()", 160),
        ("self.d = self.matrix\nself.column[:] = pe.view(self.d, 0, 40, {0})", 160),
    ],
)
def test_a_stride_has_eight_bits(main, extra):
    methods = "def copy(self):\n    if len(self.d):\n        self.column[:] = self.d"
    short, long = (cycles_of(STRIDED.format(stride), main.format(stride), methods) for stride in (121, 129))
    assert extra <= long - short <= 1.5 * extra  # both strides meet the same banks
    assert run_main(STRIDED.format(128), main.format(128), methods)("column") == list(range(0, 5120, 128))


def test_several_dimensions_that_only_the_run_knows_go_row_by_row():
    init = "self.a, self.rows = array(f32, (20, 8)), var(i32, 20)"
    fixed, varying = (cycles_of(init, f"self.a[: {rows}, 2:6] = 1") for rows in (20, "self.rows"))
    assert varying >= fixed + 20 * 14


def test_a_circular_buffer_has_no_stride():
    init = "self.a, self.b = array(f32, 64), array(f32, 32)"
    dense, strided = (
        cycles_of(init, f"self.b[:] = pe.circular(self.a[{part}], 5, 32)") for part in (":32", "::2")
    )
    assert strided >= dense + 32 * 4


def test_an_extent_ends_before_0x7fff():
    main = "total = pe.view(self.a, 0, {}, 0)\ntotal += 1"
    cycles = [cycles_of("self.a = array(u16, 1)", main.format(length)) for length in (0x7FFD, 0x7FFE, 0x7FFF)]
    assert cycles[1] - cycles[0] == 1 and cycles[2] - cycles[1] > 3


def test_descriptors_beyond_the_registers_are_loaded_for_each_use():
    init = "self.a = array(f32, 4)\nself.d = [descriptor(f32, self.a) for _ in range(46)]"
    first, last, spilled = (cycles_of(init, f"self.d[{number}][:] = 1") for number in (0, 44, 45))
    assert first == last < spilled


def test_each_fifo_needs_registers():
    init = "self.fifos = [fifo(f32, 2) for _ in range(15)]\nself.more = fifo(f32, 2)  # !"
    assert_refused(kernel_text(init) + PLACED, "at most 15 FIFOs")


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (
            "@control_task(id=9)\ndef a(self): pass\n@task(id=9)  # !\ndef b(self): pass",
            "b and a both have task id 9",
        ),
        ("@control_task(id=2)  # !\ndef a(self): pass", "a and arrived both have task id 2"),
        ("@control_task(id=29)  # !\ndef a(self): pass", "a and the teardown both have task id 29"),
    ],
)
def test_all_kinds_of_task_share_their_ids(methods, message):
    init = "self.inbox = input_queue(2, 3, task=self.arrived)"
    arrived = "\n@data_task\ndef arrived(self): pass"
    assert_refused(kernel_text(init, methods=methods + arrived) + PLACED, message)


def test_a_local_task_leaves_a_control_task_its_id():
    methods = "@control_task(id={})\ndef a(self): pass\n@task\ndef b(self): pass"
    assert place(cell(kernel_text(methods=methods.format(8)))["K"]()).image.kernels[0].task_names == {9: "b"}
    with pytest.warns(ProgramWarning, match="reserves task id 30"):
        place(cell(kernel_text(methods=methods.format(30)))["K"]())


def reroute(main):
    init = "self.link, self.other = layout.channel(reroutable=True), layout.channel(reroutable=True)\n"
    init += "self.kept, self.first = var(i32), array(i32, 2, self.link)\nself.x = array(i32, 1)\n"
    init += "self.inbox, self.outbox = input_queue(2, self.link), output_queue(2, self.link)\n"
    init += "layout.route(self.link, RAMP, RAMP, teardown=True)\n"
    init += "layout.route(self.other, RAMP, RAMP, where=False)"
    methods = "def release(self, color):\n    pe.release_color(color)\n"
    methods += "def typed(self, color: i32):\n    self.release(color)"
    names = cell(kernel_text(init, main + "\nself.outbox[:] = 7\nself.x[:] = self.inbox", methods))
    layout = names["layout"] = Layout(1)
    layout.place(names["K"]())
    return Runtime(layout)


@pytest.mark.parametrize(
    "main",
    [
        "color = self.link\npe.set_route(color, RAMP, RAMP)\npe.release_color(color)",
        "color = self.other\ncolor -= 1\nself.release(color)",
    ],
)
def test_a_channel_in_a_local_variable_works(main):
    with reroute(main) as runtime:
        runtime.launch("main")
    assert runtime.read("x").item() == 7


@pytest.mark.parametrize(
    "main",
    [
        "color = self.other if pe.x else self.link\npe.release_color(color)",
        "pe.tie(self.inbox, self.link + pe.x)",
        "self.kept = self.link\npe.release_color(self.kept)",
        "pe.release_color(self.first[pe.x])",
        "self.typed(self.link)",
    ],
)
def test_a_channel_that_is_chosen_at_run_time_is_refused(main):
    with pytest.raises(CompileError, match="a channel that is chosen at run time"):
        reroute(main)


SUMS = """
self.x, self.sum, self.d = array(f32, 8, np.arange(1, 9)), array(f32, 4), descriptor(f32)
"""
VIEW = "total = pe.view(self.sum, 0, 8, 0)\n"


@pytest.mark.parametrize(
    "main",
    [
        VIEW + "total[:] = self.sum[0] + self.x",
        VIEW + "total[:] = max(self.sum[0], self.x)",
        VIEW + "total[:] = self.x",
        "self.d = pe.view(self.sum, 0, 8, 0)\nself.d[:] = self.sum[0] + self.x",
        "pe.view(self.sum, 0, (4, 2), (0, 0))[:] = self.sum[0] + self.x",
    ],
)
def test_a_sum_that_keeps_its_last_term_draws_a_warning(main):
    with pytest.warns(ProgramWarning, match=r"(?s)each element overwrites the last.*total \+= x"):
        assert run_main(SUMS, main)("sum")[0] == 8


@pytest.mark.parametrize(
    "main",
    [
        VIEW + "total += self.x",
        VIEW + "total[:] = self.x + pe.view(self.sum, 0, 8, 0)",
        "self.d = pe.view(self.sum, 0, 8, 0)\nself.d += self.x",
        VIEW + "total[:] = 36",
    ],
)
def test_a_true_sum_draws_none(main):
    assert run_main(SUMS, main)("sum")[0] == 36


def test_a_nan_wins_in_min_and_max_of_scalars():
    main = "nan = self.x[0]\nself.x[0], self.x[1], self.x[2] = min(1.0, nan), min(nan, 1.0), max(1.0, nan)"
    with pytest.warns(ProgramWarning, match="NaN"):
        assert np.isnan(run_main("self.x = array(f32, 3, np.nan)", main)("x")).all()


@pytest.mark.usefixtures("scratch_folder")
@pytest.mark.parametrize(
    ("statement", "builtin", "wse3", "wse2"),
    [
        (
            "self.x += f16(2) * self.h",
            "@fmachs(all(&f), all(&f), all(&h), 2.0)",
            2,
            1,
        ),  # half, as it has two sources
        ("self.x[:] = f32(self.h)", "@fh2s(all(&f), all(&h))", 4, 1),
        ("self.k[:] = i16(self.h)", "@fh2xp16(all(&k), all(&h))", 8, 1),
        ("self.k[:] = self.k >> 2", "@sar16(all(&k), all(&k), 2)", 4, 1),
        (
            "self.x[:] = f32(pe.view(self.h, 0, len(self.h), 0))",
            "@fh2s(all(&f), @set_dsd_stride(all(&h), 0))",
            1,
            1,
        ),
    ],
)
def test_instructions_that_mix_types_have_the_manuals_widths_in_both_languages(
    statement, builtin, wse3, wse2
):
    def dsl(length, machine):
        init = f"self.x, self.h, self.k = (array(type, {length}) for type in (f32, f16, i16))"
        layout = Layout(1)
        layout.place(cell(kernel_text(init, statement))["K"]())
        with Runtime(layout, machine) as runtime:
            runtime.launch("main")
        return runtime

    def csl(length, machine):
        data = f"export var f: [{length}]f32; export var h: [{length}]f16; export var k: [{length}]i16;"
        with Runtime(compile_row(f"{data} fn main() void {{ {builtin}; }}", machine=machine)) as runtime:
            runtime.launch("go")
        return runtime

    for language in (dsl, csl):
        for machine, width in (("wse3", wse3), ("wse2", wse2)):
            short, long = language(256, machine), language(512, machine)
            assert long.cycles - short.cycles == 256 / width
            assert short.counters()["vector_cycles"].sum() == 256 / width
