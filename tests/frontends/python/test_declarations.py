"""Declaring storage and layouts, and what is refused while doing so."""

import pytest

from pe_code import assert_refused, cell, kernel_text, place, run_main

LAYOUT = "layout = Layout(2)\nlayout.route(0, teardown=True)\nlayout.place(K())\n"

IN_INIT = [
    ("self.a = array(8, f32)", "8 is not a type of PE code"),
    ("self.a = array(np.float64, 8)", "is not a type of PE code"),
    ("self.a = array(f32, (2, 0))", "an array's length cannot be 0"),
    ("self.a = array(f32, (1,) * 5)", "the number of an array's dimensions cannot be 5"),
    ("self.a = array(f32, 8 / 2)", "an array's length cannot be 4.0"),
    ("self.a = array(f32, 0)", "an array's length cannot be 0"),
    ("self.a = array(f32, 8, align=12)", "give a power of two"),
    ("self.a = array(Continuation, 2)", "an array cannot hold continuations"),
    ("self.a = array(f32, 8, [1, 2, 3])", "has the shape (3,), which does not broadcast to (1, 2, 8)"),
    ("self.a = var(i16, 0.5)", "the initial value is not of type i16"),
    ("self.a = var(u16, -1)", "the initial value is not of type u16"),
    ("self.a = var(i16, pe.x)", "the initial value is not of type i16"),
    ("self.a = array(f32, 8)[4]", "an array has no elements on the host"),
    ("array(f32, 8)[0] = 1", "an array has no elements on the host"),
    ("self.first = pe.x == 0", "pe.x and pe.y have values only in PE code"),
    ("self.left = 7 - pe.x", "pe.x and pe.y have values only in PE code"),
    ("self.color = pe.y % 2", "pe.x and pe.y have values only in PE code"),
    ("pe.release_host()", "release_host is PE code, and cannot run on the host"),
    ("self.main()", "main is PE code, and cannot run on the host"),
    ("self.q = input_queue(8, 0)", "there is no input queue 8"),
    ("self.q = input_queue(2, 24)", "there is no color 24"),
    ("self.q = input_queue(2, 'red')", "a queue's color must be a whole number"),
    ("self.q = input_queue(2, 0, task=self.main)", "a queue's task must be a data task"),
    ("self.p = output_queue(2, 0)\nself.q = output_queue(2, 0)", "output queue 2 is already p"),
    ("self.p = input_queue(2, 0)\nself.q = input_queue(3, 0)", "two input queues are tied to color 0"),
    ("self.r = routine('slow', -1)", "a routine's cycles cannot be -1"),
]


@pytest.mark.parametrize(("init", "message"), IN_INIT, ids=[init for init, _ in IN_INIT])
def test_declaration(init, message):
    assert_refused(kernel_text(init + "  # !") + LAYOUT, message)


IN_LAYOUT = [
    ("K(1)", "K.__init__() takes 1 positional argument but 2 were given"),
    ("Layout(0, 4)", "a layout's width cannot be 0"),
    ("Layout(4).place(K)", "is not a kernel"),
    ("Layout(4).place(K(), where=lambda x, y: x == 0)", "where must be a whole number"),
    ("Layout(4, 2).place(K(), where=np.ones((4, 2), bool))", "with the shape (2, 4)"),
    ("Layout(4).route(0, 'RAMP', 'EAST')", "use WEST, EAST, NORTH, SOUTH, RAMP"),
    ("Layout(4).route(0, RAMP, EAST, switches=Switch(rx=WEST))", "switches must be a list of Switch"),
]


@pytest.mark.parametrize(("line", "message"), IN_LAYOUT, ids=[line for line, _ in IN_LAYOUT])
def test_layout(line, message):
    assert_refused(f"{kernel_text()}{line}  # !", message)


def test_storage_must_belong_to_a_kernel():
    source = "stray = array(f32, 4)\n" + kernel_text(main="stray[:] = 0  # !") + LAYOUT
    assert_refused(source, "this belongs to no kernel on this PE")


def test_scalars_come_first_and_arrays_follow_in_order():
    init = """
    self.z, self.half = array(i16, 3), var(i16)
    self.table = {"a": array(f32, 1), "b": [array(u16, 1, align=32)]}
    self.word = var(f32)
    """
    (kernel,) = place(cell(kernel_text(init))["K"]()).footprint()
    addresses = {name: symbol["address"] for name, symbol in kernel["symbols"].items()}
    assert addresses == {"word": 0, "half": 4, "z": 6, "table[a]": 12, "table[b][0]": 32}


def test_initial_values_may_differ_from_pe_to_pe():
    init = "self.v, self.a = var(i16, [7, 8]), array(f32, 2, [[1], [2]])"
    runtime = place(cell(kernel_text(init))["K"](), 2)
    assert runtime.read("v").tolist() == [[[7], [8]]]
    assert runtime.read("a").tolist() == [[[1, 1], [2, 2]]]


def test_a_bool_starts_as_0_or_1():
    init = "self.one, self.many = var(bool, 2), array(bool, 4, [0, -3, 0.5, 70_000])"
    read = run_main(init, "pass")
    assert (read("one"), read("many")) == ([1], [0, 1, 1, 1])
