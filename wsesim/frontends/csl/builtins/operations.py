"""Builtins that operate on descriptors."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial

from wsesim.backend import groups, ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Scalar
from wsesim.frontends.csl.builtins.descriptors import SETTINGS, number, read_settings
from wsesim.frontends.csl.builtins.registers import register_of
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.device.descriptors import PLAIN, Fabric, Fifo, Memory
from wsesim.frontends.csl.device.fields import Fields
from wsesim.frontends.csl.device.operands import (
    Given,
    InRegister,
    Operand,
    element_of,
    is_packed,
    loaded,
    save_address,
    with_kinds,
)
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.device.vectors import Operation
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import memory, operators, types, varying
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import F16, F32, I16, U16, U32, Pointer, Signature, Type
from wsesim.frontends.csl.language.values import TRUE, Value, Variable, own_variable, place_of
from wsesim.image.functions import Function
from wsesim.image.isa import Option, Order

_TYPE_BY_ENDING = {"h": F16, "s": F32, "16": U16, "32": U32}
_NATIVE: dict[str, tuple[Function, Type]] = {
    name: (function, type)
    for function in Function
    for name in function.meaning.builtins
    for ending, type in _TYPE_BY_ENDING.items()
    if name.endswith(ending)
}
# The instruction set lacks these, so they go element by element through a supporting function of their name.
_BY_ELEMENT: dict[str, tuple[Type, ...]] = {  # the result's type, and then those of the sources
    "fh2s": (F32, F16),
    "fs2h": (F16, F32),
    "fh2xp16": (I16, F16),
    "fs2xp16": (I16, F32),
    "xp162fh": (F16, I16),
    "xp162fs": (F32, I16),
    "faddhs": (F32, F32, F16),
    "fmachs": (F32, F32, F16, F16),
    "fscaleh": (F16, F16, I16),
    "fscales": (F32, F32, I16),
    "sar16": (I16, I16, U16),
    "sll16": (U16, U16, U16),
    "slr16": (U16, U16, U16),
    **dict.fromkeys(("clz", "ctz", "popcnt"), (U16, U16)),
}
_SUMS = ("faddhs", "fmachs")
_WIDTHS = {  # the manual gives none for the others
    **dict.fromkeys((*_SUMS, "fscales"), groups.SUM),
    **dict.fromkeys(("fh2xp16", "xp162fh"), groups.HALF_CONVERSION),
    **dict.fromkeys(("fh2s", "fs2h", "fs2xp16", "xp162fs", "sar16", "sll16", "slr16"), groups.OTHER),
    "fscaleh": "vector.width_16",
}
_AT_THE_END = Option.ADVANCE_SWITCH | Option.ZERO_A | Option.ZERO_B  # of a whole operation


def _is_vector(value: Value) -> bool:
    return value.type in (*types.DESCRIPTORS, *types.DSRS, types.FIFO)


def _scalar(scope: Scope, value: Value, type: Type) -> Value:
    """An integer of either sign stands for its bits, and so does any scalar that a plain move sends."""
    if types.is_float(type) or not types.is_integer(value.type):
        if value.type.scalar and value.type.size == type.size and not types.is_float(type):
            return operators.bitcast(scope, value, type)
        is_whole = value.type is types.INT and types.is_float(type)
        return operators.cast(scope, value, type) if is_whole else scope.coerce(value, type)
    if value.is_known and not varying.is_between(value, -(1 << 8 * type.size - 1), 1 << 8 * type.size):
        raise CslError(
            f"{value.data:.0f} does not fit in {8 * type.size} bits", "use an operation on wider elements"
        )
    if not value.is_known and value.type.size > type.size:
        raise mismatch(value.type, type)
    return operators.cast(scope, value, type)


def _given(scope: Scope, value: Value, type: Type, is_destination: bool) -> Given:
    code = scope.code
    if value.type is types.CIRCLE:
        raise CslError("a circbuf_dsd cannot be an operand", "use a DSR, loaded by @load_to_dsr_xdsr")
    if value.type in types.DESCRIPTORS:
        return value
    if value.type is types.FIFO:
        return Operand(value.data)
    if value.type in types.DSRS:
        if value.type.name.endswith("src1" if is_destination else "dest"):
            raise CslError(
                f"a {value.type} cannot be a {'destination' if is_destination else 'source'}",
                "use another file of DSRs",
            )
        register = register_of(scope, value)
        return Operand(register.fifo) if register.fifo else InRegister(register, code.loaded.get(register))
    if isinstance(value.type, Pointer) and is_destination:
        if value.type.is_const or getattr(value.type.target, "element", value.type.target).size != type.size:
            raise mismatch(value.type, Pointer(type))
        return Operand(Memory(), code.word_or_address(value))
    if is_destination or value.type.is_bulky:
        raise CslError(f"a {value.type} cannot be an operand here", "describe it with @get_dsd")
    return Operand(None, code.word(_scalar(scope, value, type)))


def _describe(code: Code, values: Sequence[Value], with_options: Container[Type] = ()) -> None:
    """Pay for loading the operands that lie in no register. It also enters in the kernel what they name."""
    if descriptors := [
        loaded(code, each, each.type in with_options) for each in values if each.type in types.DESCRIPTORS
    ]:
        code.emit(ir.Describe(descriptors))


def _split(scope: Scope, arguments: Sequence[Value], count: int) -> tuple[Sequence[Value], Fields]:
    scope.only_in(Phase.RUN)
    if len(arguments) not in (count, count + 1):
        raise CslError(
            f"this takes {count} operands and perhaps its options, and has {len(arguments)} arguments",
            "match them",
        )
    return arguments[:count], Fields(
        arguments[count] if len(arguments) > count else None, "an operation", *SETTINGS, "index"
    )


def _native(scope: Scope, *arguments: Value, function: Function, type: Type) -> Value:
    sources, type = 1 if function.is_unary else 2, scope.build.half if type is F16 else type
    values, fields = _split(scope, arguments, 1 + sources + (function is Function.MULTIPLY_ADD))
    code, (settings, late) = scope.code, read_settings(scope, fields)
    given = [_given(scope, value, type, place == 0) for place, value in enumerate(values[: 1 + sources])]
    has_fifo = any(isinstance(each, Operand) and isinstance(each.kind, Fifo) for each in given)
    target = replace(memory.target_of(values[0]), type=type) if isinstance(values[0].type, Pointer) else None
    with code.free():
        before = memory.load(code, target) if target and has_fifo else None
    if target and sources == 2 and not _is_vector(values[1]) and _is_vector(values[2]):
        # A reduction: the destination starts as the scalar, and each element goes into it.
        memory.store(code, target, _scalar(scope, values[1], type))
        given[1] = given[0]
    scalar = machine_types.F32 if type is U32 else type.scalar  # the engine moves floats soonest
    assert scalar
    given = [_as_bits(each, scalar) for each in given]
    operation = Operation(
        function,
        scalar,
        settings,
        code.word(_scalar(scope, values[-1], type)) if function is Function.MULTIPLY_ADD else 0,
        code.word(number(scope, fields.values["index"], U16)) if "index" in fields.values else 0,
        late,
        code.retyped(1, machine_types.U16) if has_fifo else None,
    )
    _describe(code, values, with_options=(types.FABIN, types.FABOUT) if settings.is_async else ())
    code.later(lambda code: with_kinds(code, given, partial(operation.emit, code)))
    if target and before and operation.result:  # a scalar keeps its value if the FIFO runs empty
        with code.free():
            code.emit(ir.Branch(~Order.EQUAL, operation.result, 0, is_done := ir.Label()))
            memory.store(code, target, before)
            code.emit(is_done)
    return Value(types.BOOL, operation.result) if has_fifo else TRUE


def _as_bits(given: Given, type: machine_types.ScalarType) -> Given:
    if isinstance(given, Operand) and given.kind is None and isinstance(given.address, Scalar):
        return Operand(None, Scalar(given.address.register, type))
    return given


def _by_element(scope: Scope, *arguments: Value, name: str, signature: tuple[Type, ...]) -> Value:
    signature = tuple(scope.build.half if type is F16 else type for type in signature)
    values, fields = _split(scope, arguments, len(signature))
    if fields.values:
        raise unsupported(f"@{name} with options such as async")
    sources = [
        value if _is_vector(value) else _scalar(scope, value, type)
        for value, type in zip(values[1:], signature[1:], strict=True)
    ]
    is_reduction = name in _SUMS and isinstance(values[0].type, Pointer) and not _is_vector(sources[0])
    total = memory.copied(scope.code, operators.cast(scope, sources[0], F32)) if is_reduction else None
    if total:
        total = sources[0] = Value(
            F32, scope.code.emit(ir.Move(temporary(machine_types.F32), scope.code.word(total))).result
        )

    def apply(elements: list[Value]) -> Value:
        with scope.code.free():
            result = scope.support(name, *elements)
            if total:
                memory.move(scope.code, total, result)
        return result

    _describe(scope.code, values)
    read = sum(map(_is_vector, sources))
    is_wide = name in _WIDTHS and _is_vector(values[0])
    group = groups.group_size(scope.build.machine, _WIDTHS[name], read) if is_wide else 1
    _map(scope, apply, sources, signature[1:], values[0], signature[0], Charge.FREE, group)
    return TRUE


@builtin("dfilt")
def _dfilt(scope: Scope, source: Value, given: Value) -> None:
    scope.only_in(Phase.RUN)
    settings, late = read_settings(scope, Fields(given, "@dfilt", *set(SETTINGS) - {"on_control"}))
    if source.type not in (types.FABIN, types.DSR_SRC1) or not settings.is_async:
        raise CslError("@dfilt takes a fabin_dsd or a dsr_src1, and must be async", "add .{ .async = true }")
    code = scope.code
    operands = [Operand(Memory(), code.unit.address(_scratch(code))), _given(scope, source, U32, False)]
    operation = Operation(Function.MOVE, machine_types.U32, settings, late=late, options=Option.DROP_DATA)
    _describe(code, [source], with_options=[types.FABIN])
    code.later(lambda code: with_kinds(code, operands, partial(operation.emit, code)))


def _scratch(code: Code) -> Variable:
    """A word for a wavelet that the chip would keep in a register."""
    return code.unit.compiled.setdefault("wavelet", own_variable("wavelet", U32, code.source))


@builtin("map")
def _map_function(scope: Scope, function: Value, *arguments: Value) -> None:
    scope.only_in(Phase.RUN)
    signature = getattr(function.type, "target", function.type)
    if not isinstance(signature, Signature):
        raise mismatch(function.type, "a function that is not generic")
    has_output = signature.result is not types.VOID
    if len(arguments) != len(signature.parameters) + has_output or not any(map(_is_vector, arguments)):
        raise CslError(
            f"@map needs a DSD, and operands that match {signature}",
            "give one for each parameter, and one for a result",
        )
    if any(each.type is types.FIFO for each in arguments):
        raise CslError("a FIFO cannot be an operand of @map", "move its elements to memory first")
    inputs, output = arguments[: len(signature.parameters)], arguments[-1] if has_output else None
    _describe(scope.code, arguments, with_options=types.DESCRIPTORS)  # they go an element at a time
    _map(
        scope,
        lambda elements: scope.inline(function, elements),
        inputs,
        signature.parameters,
        output,
        signature.result,
        Charge.MAP,
    )


def _map(
    scope: Scope,
    apply: Callable[[list[Value]], Value],
    inputs: Sequence[Value],
    parameters: Sequence[Type],
    output: Value | None,
    result: Type,
    charge: Charge,
    group: int = 1,
) -> None:
    """A loop that ends with its shortest operand. Of dense ones, it fetches a `group` of elements at once."""
    code = scope.code
    pairs = [*zip(inputs, parameters, strict=True), *([(output, result)] if output else [])]
    operands = {
        place: (_given(scope, memory.copied(code, value), type, place == len(inputs)), _element_type(type))
        for place, (value, type) in enumerate(pairs)
        if _is_vector(value)
    }
    count = code.retyped(0xFFFF if operands else 1, machine_types.I32)
    mask: ir.Whole = code.retyped(group - 1, machine_types.I32) if group > 1 else 0
    for given, _ in operands.values():
        _for_kinds(code, given, partial(_shorten, count=count))
        if isinstance(mask, Scalar):
            _for_kinds(code, given, partial(_narrow, mask=mask))
    with code.repeating(count, charge) as round:
        groups.pace(code, round, mask)
        elements = list(inputs)
        for place in operands.keys() & range(len(inputs)):
            elements[place] = Value(parameters[place], temporary(operands[place][1]))
            _for_kinds(
                code,
                operands[place][0],
                partial(_access, round=round, value=elements[place].data, writes=False),
            )
        value = apply(elements)
        if len(inputs) in operands:
            given, scalar = operands[len(inputs)]
            word = code.retyped(code.word(value), scalar)
            _for_kinds(code, given, partial(_access, round=round, value=word, writes=True))
        elif output:
            scope.write(memory.target_of(scope.coerce(output, Pointer(result))), value)
    for given, scalar in operands.values():
        _for_kinds(code, given, partial(save_address, length=count, size=scalar.bytes))


def _element_type(type: Type) -> machine_types.ScalarType:
    if not type.scalar or type.size == 1:
        raise mismatch(type, "elements of 16 or 32 bits")
    return type.scalar


def _for_kinds(code: Code, given: Given, emit: Callable[[Code, Operand], object]) -> None:
    code.later(lambda code: with_kinds(code, [given], lambda operands: emit(code, operands[0])))


def _shorten(code: Code, operand: Operand, count: Scalar) -> None:
    if operand.length is None:
        raise unsupported("a FIFO in this operation")
    if operand.settings.is_async or operand.settings.ending.completion:
        raise unsupported("a DSR that was loaded with options such as async in this operation")
    with code.free():
        code.emit(ir.Branch(~Order.GREATER, count, operand.length, is_shorter := ir.Label()))
        code.emit(ir.Move(count, operand.length))
        code.place(is_shorter)


def _narrow(code: Code, operand: Operand, mask: Scalar) -> None:
    """Unless it is dense, elements go one at a time."""
    is_dense = ir.Label()
    with code.free():
        if operand.kind == Memory():
            stride = code.retyped(operand.stride, machine_types.I32)
            code.emit(ir.Branch(Order.EQUAL, stride, 1, is_dense))
        code.emit(ir.Move(mask, 0))
        code.place(is_dense)


def _access(code: Code, operand: Operand, round: Scalar, value: Scalar, writes: bool) -> None:
    """The hardware walks memory by itself, at no cost. A wavelet goes through a word of memory."""
    if isinstance(operand.kind, Memory):
        element = element_of(code, operand, round, value.type)
        code.emit(
            ir.Store(element, value, charge=Charge.FREE)
            if writes
            else ir.Load(value, element, charge=Charge.FREE)
        )
        return
    assert isinstance(operand.kind, Fabric)
    if operand.kind.options & _AT_THE_END or (value.type.bytes == 2 and is_packed(code, operand.kind)):
        raise unsupported("simd_mode, zero or advance_switch in an operation that goes element by element")
    move, wavelet = (
        Operation(Function.MOVE, value.type),
        replace(operand, length=1, settings=PLAIN),
    )
    if writes:
        move.emit(code, [wavelet, Operand(None, value)])
    else:
        word = _scratch(code)
        move.emit(code, [Operand(Memory(), code.unit.address(word)), wavelet])
        code.emit(ir.Load(value, memory.element_at(code, place_of(word), value.type), charge=Charge.FREE))


for _name, (_function, _type) in _NATIVE.items():
    builtin(_name)(partial(_native, function=_function, type=_type))
for _name, _signature in _BY_ELEMENT.items():
    builtin(_name)(partial(_by_element, name=_name, signature=_signature))
