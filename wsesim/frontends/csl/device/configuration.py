"""Pointers that lead to a PE's configuration registers, as the programs of SDK 1.0 to 1.3 make them."""

from __future__ import annotations

from collections.abc import Callable

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.frontends.csl.language import memory, operators, types
from wsesim.frontends.csl.language.context import Context
from wsesim.frontends.csl.language.types import Array
from wsesim.frontends.csl.language.values import FIRST_REGISTER, Place, Value
from wsesim.image.isa import Op, Order


def load(context: Context, place: Place) -> Value:
    code, type = context.code, place.type
    if place.is_register and isinstance(type, Array) and type.element.size == 2:
        parts = [place.part(type.element, None, 2 * number) for number in range(type.length)]
        return Value(type, [load(context, part) for part in parts])
    if not _may_be_register(context, place):
        return memory.load(code, place)
    result = memory.registers_for(type)

    def read(address: Value) -> None:
        memory.move(
            code, result, operators.bitcast(context, context.support("registers.read", address), type)
        )

    _either(context, place, read, lambda: memory.move(code, result, memory.load(code, place)))
    return result


def store(context: Context, place: Place, value: Value) -> None:
    if not _may_be_register(context, place):
        memory.store(context.code, place, value)
        return

    def write(address: Value) -> None:
        context.support("registers.write", address, operators.bitcast(context, value, types.U16))

    _either(context, place, write, lambda: memory.store(context.code, place, value))


def _may_be_register(context: Context, place: Place) -> bool:
    if place.type not in (types.U16, types.I16) or place.variable:
        return False
    return place.is_register or (
        place.index is not None and place.scale == 1 and context.unit.has_raw_pointers
    )


def _either(
    context: Context, place: Place, in_register: Callable[[Value], None], in_memory: Callable[[], None]
) -> None:
    code, address = context.code, memory.address(context.code, place)
    if isinstance(address, int):
        in_register(Value(types.U16, address))
        return
    is_data, end = ir.Label(), ir.Label()
    address = code.operate(Op.ADD, machine_types.U16, address, 0, is_free=True)
    code.emit(ir.Branch(Order.LESS, address, FIRST_REGISTER, is_data, charge=ir.Charge.FREE))
    in_register(Value(types.U16, address))
    code.emit(ir.Jump(end, charge=ir.Charge.FREE))
    code.place(is_data)
    in_memory()
    code.place(end)
