"""Builtins that operate on descriptors with one instruction of the simulated core."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.ir import Scalar
from wsesim.frontends.csl.builtins.descriptors import SETTINGS, number, read_settings
from wsesim.frontends.csl.builtins.registers import register_of
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.device.descriptors import Fifo, Memory
from wsesim.frontends.csl.device.fields import Fields
from wsesim.frontends.csl.device.operands import Given, InRegister, Operand, loaded, with_kinds
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.device.vectors import Operation
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import memory, operators, types, varying
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.constants import spelled
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import F16, F32, U16, U32, Pointer, Type
from wsesim.frontends.csl.language.values import TRUE, Value
from wsesim.image.functions import Function
from wsesim.image.isa import Option, Order

_TYPE_BY_ENDING = {"h": F16, "s": F32, "16": U16, "32": U32}


def is_vector(value: Value) -> bool:
    return value.type in (*types.DESCRIPTORS, *types.DSRS, types.FIFO)


def is_reduction(destination: Value, sources: Sequence[Value]) -> bool:
    """Then the destination starts as the first source, a scalar, and each element goes into it."""
    has_vector = len(sources) > 1 and is_vector(sources[1])
    return isinstance(destination.type, Pointer) and has_vector and not is_vector(sources[0])


def scalar_operand(scope: Scope, value: Value, type: Type) -> Value:
    """An integer of either sign stands for its bits, and so does any scalar that a plain move sends."""
    if types.is_float(type):
        return operators.cast(scope, value, type) if value.type is types.INT else scope.coerce(value, type)
    if not types.is_integer(value.type):
        is_as_wide = value.type.scalar and value.type.size == type.size
        return operators.bitcast(scope, value, type) if is_as_wide else scope.coerce(value, type)
    bits = 8 * type.size
    if value.is_known and not varying.is_between(value, -(1 << bits) // 2, 1 << bits):
        rule = f"{spelled(value.data)} does not fit in {bits} bits"
        raise CslError(rule, "use an operation on wider elements")
    if not value.is_known and value.type.size > type.size:
        raise mismatch(value.type, type)
    return operators.cast(scope, value, type)


def operand(scope: Scope, value: Value, type: Type, is_destination: bool) -> Given:
    code = scope.code
    if value.type is types.CIRCBUF:
        raise CslError("a circbuf_dsd cannot be an operand", "use a DSR, loaded by @load_to_dsr_xdsr")
    if value.type in types.DESCRIPTORS:
        return value
    if value.type is types.FIFO:
        return Operand(value.data)
    if value.type in types.DSRS:
        role, wrong_file = ("destination", "src1") if is_destination else ("source", "dest")
        if value.type.name.endswith(wrong_file):
            raise CslError(f"a {value.type} cannot be a {role}", "use another file of DSRs")
        register = register_of(scope, value)
        return Operand(register.fifo) if register.fifo else InRegister(register, code.loaded.get(register))
    if isinstance(value.type, Pointer) and is_destination:
        if value.type.is_const or types.element_of(value.type.target).size != type.size:
            raise mismatch(value.type, Pointer(type))
        return Operand(Memory(), code.word_or_address(value))
    if is_destination or value.type.is_bulky:
        raise CslError(f"a {value.type} cannot be an operand here", "describe it with @get_dsd")
    return Operand(None, code.word(scalar_operand(scope, value, type)))


def describe(code: Code, values: Sequence[Value], with_options: Container[Type] = ()) -> None:
    """Pay for loading the operands that lie in no register. It also enters in the kernel what they name."""
    descriptors = [each for each in values if each.type in types.DESCRIPTORS]
    if descriptors:
        code.emit(ir.Describe([loaded(code, each, each.type in with_options) for each in descriptors]))


def split_options(arguments: Sequence[Value], count: int) -> tuple[Sequence[Value], Fields]:
    """The `count` operands, and the struct that may follow them."""
    if len(arguments) not in (count, count + 1):
        rule = f"this takes {count} operands and perhaps its options, and has {len(arguments)} arguments"
        raise CslError(rule, "match them")
    options = arguments[count] if len(arguments) > count else None
    return arguments[:count], Fields(options, "an operation", *SETTINGS, "index")


def operate(scope: Scope, *arguments: Value, function: Function, type: Type) -> Value:
    """Returns whether a FIFO let it finish."""
    code, type = scope.code, scope.build.half if type is F16 else type
    count, has_factor = 2 if function.is_unary else 3, function is Function.MULTIPLY_ADD
    values, fields = split_options(arguments, count + has_factor)
    destination, *sources = values[:count]
    settings, late = read_settings(scope, fields)
    given = [operand(scope, value, type, place == 0) for place, value in enumerate(values[:count])]
    has_fifo = any(isinstance(each, Operand) and isinstance(each.kind, Fifo) for each in given)

    is_scalar = isinstance(destination.type, Pointer)
    target = replace(memory.target_of(destination), type=type) if is_scalar else None
    with code.free():
        before = memory.load(code, target) if target and has_fifo else None
    if target and is_reduction(destination, sources):
        memory.store(code, target, scalar_operand(scope, sources[0], type))
        given[1] = given[0]

    element = machine_types.F32 if type is U32 else type.scalar  # the engine moves floats soonest
    assert element
    factor = code.word(scalar_operand(scope, values[-1], type)) if has_factor else 0
    index = code.word(number(scope, fields.values["index"], U16)) if "index" in fields.values else 0
    has_finished = code.retyped(1, machine_types.U16) if has_fifo else None
    operation = Operation(function, element, settings, factor, index, late, has_finished)
    describe(code, values, with_options=types.ON_FABRIC if settings.is_async else ())
    _emit_later(code, operation, [_as_bits(each, element) for each in given])

    if target and before and has_finished:  # a scalar keeps its value if the FIFO runs empty
        with code.free(), code.only_if(has_finished, Order.EQUAL, 0):
            memory.store(code, target, before)
    return Value(types.BOOL, has_finished) if has_finished else TRUE


for _function in Function:
    for _name, (_ending, _type) in product(_function.meaning.builtins, _TYPE_BY_ENDING.items()):
        if _name.endswith(_ending):
            builtin(_name, Phase.RUN)(partial(operate, function=_function, type=_type))


def _emit_later(code: Code, operation: Operation, given: Sequence[Given]) -> None:
    code.later(lambda code: with_kinds(code, given, partial(operation.emit, code)))


def _as_bits(given: Given, type: machine_types.ScalarType) -> Given:
    if isinstance(given, Operand) and given.kind is None and isinstance(given.address, Scalar):
        return Operand(None, Scalar(given.address.register, type))
    return given


@builtin("dfilt", Phase.RUN)
def _dfilt(scope: Scope, source: Value, given: Value) -> None:
    settings, late = read_settings(scope, Fields(given, "@dfilt", *set(SETTINGS) - {"on_control"}))
    if source.type not in (types.FABIN, types.DSR_SRC1) or not settings.is_async:
        raise CslError("@dfilt takes a fabin_dsd or a dsr_src1, and must be async", "add .{ .async = true }")
    code = scope.code
    operands = [Operand(Memory(), code.unit.address(scope.unit.wavelet)), operand(scope, source, U32, False)]
    describe(code, [source], with_options=types.ON_FABRIC)
    operation = Operation(Function.MOVE, machine_types.U32, settings, late=late, options=Option.DROP_DATA)
    _emit_later(code, operation, operands)
