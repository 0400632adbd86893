"""The back end by itself: programs in the intermediate code, with no front end."""

import numpy as np
import pytest

from wsesim import CompileError, Runtime, load_machine
from wsesim.backend import ir, program
from wsesim.backend.budget import Budget
from wsesim.backend.builder import Builder, local, temporary
from wsesim.backend.mesh import compile_program
from wsesim.backend.types import F32, I16, I32
from wsesim.backend.verify import MalformedCode
from wsesim.errors import Source
from wsesim.image.debug import Terms
from wsesim.image.isa import Op, Order

HERE = Source("<test>", 1)
NO_INLINING = {"compiler.inline_operations": 0}


class Unit:
    def __init__(self):
        self.pad = ir.Storage("pad", I16, 1, 2, HERE)
        self.x = ir.Storage("x", I32, 4, 4, HERE, np.array([3, 5, 7, 9], np.int32))
        self.kernel = program.Kernel("Unit", HERE, 1, storage=[self.pad, self.x])
        self.main = self.procedure("main", is_task=True)
        self.kernel.exports["main"] = program.Export(self.main.procedure, {})

    def procedure(self, name, **kinds):
        self.kernel.procedures.append(ir.Procedure(name, HERE, **kinds))
        return Builder(self.kernel.procedures[-1], Budget())

    def image(self, **overrides):
        self.main.emit(ir.ReleaseHost())
        self.main.emit(ir.Return())
        whole = program.Program([self.kernel], np.zeros((1, 1), np.int32), [], Terms())
        return compile_program(whole, load_machine("wse3", overrides))

    def run(self, **overrides):
        with Runtime(self.image(**overrides)) as runtime:
            runtime.launch("main")
        return runtime.read("x").ravel().tolist(), runtime.cycles


def squares():
    """Walks through x with a pointer, and calls a function for each element."""
    unit, a, result = Unit(), local(I32), local(I32)
    square = unit.procedure("square", parameters=[a], result=result)
    square.emit(ir.Arithmetic(result, Op.MULTIPLY, a, a))
    square.emit(ir.Return())
    emit = unit.main.emit
    pointer, end = (emit(ir.Move(temporary(I32), ir.Address(unit.x, n))).result for n in (0, 4))
    top = emit(ir.Label(is_counted=True))
    value = emit(ir.Load(temporary(I32), ir.Element(I32, None, pointer))).result
    emit(
        ir.Store(
            ir.Element(I32, None, pointer), emit(ir.Call(square.procedure, (value,), temporary(I32))).result
        )
    )
    emit(ir.Arithmetic(pointer, Op.ADD, pointer, 1))
    emit(ir.Branch(Order.LESS, pointer, end, top))
    return unit


def test_pointers_calls_and_loops():
    assert squares().run()[0] == [9, 25, 49, 81]


def test_costs_come_from_the_machine():
    slow, quick = (squares().run(**NO_INLINING, **{"core.call_cycles": cycles})[1] for cycles in (11, 1))
    assert slow - quick == 4 * 10


def test_the_debug_information_has_its_calls_and_loops():
    image = squares().image(**NO_INLINING)
    (main, square), (loop,) = image.debug.subroutines, image.debug.loops
    assert (main.name, main.link, square.name) == ("main", None, "square")
    assert image.code["result"][image.code["op"] == Op.CALL].tolist() == [square.link]
    assert loop.is_counted and image.code[loop.last]["target"] == loop.first < square.start


def test_temporaries_share_registers_only_when_they_can():
    unit = Unit()
    emit = unit.main.emit
    step, count = (emit(ir.Move(temporary(I32), n)).result for n in (10, 0))
    top = emit(ir.Label())
    emit(ir.Arithmetic(count, Op.ADD, count, step))  # the last mention of `step`, which the loop still needs
    for number in range(3000):
        emit(ir.Store(ir.Element(I32, unit.x, 1), emit(ir.Move(temporary(I32), number)).result))
    emit(ir.Branch(Order.LESS, count, 30, top))
    emit(ir.Store(ir.Element(I32, unit.x, 0), count))
    assert unit.run(**{"sram.bytes": 1 << 20})[0] == [30, 2999, 7, 9]


def test_recursion_is_refused():
    unit = Unit()
    first, second = unit.procedure("first"), unit.procedure("second")
    for caller, callee in ((first, second), (second, first)):
        caller.emit(ir.Call(callee.procedure))
        caller.emit(ir.Return())
    with pytest.raises(CompileError, match="first -> second -> first"):
        unit.image()


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: ir.Move(local(I32), local(F32)),
        lambda: ir.Arithmetic(local(F32), Op.ADD, 1, 2),
        lambda: ir.Convert(local(I32), local(I16)),
        lambda: ir.Jump(ir.Label()),
    ],
)
def test_a_front_ends_mistake_is_caught(wrong):
    unit = Unit()
    unit.main.emit(wrong())
    with pytest.raises(MalformedCode):
        unit.image()
