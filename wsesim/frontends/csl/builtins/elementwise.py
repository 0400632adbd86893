"""Builtins that loop over the elements of descriptors: `@map`, and those of <wsesim/elementwise>."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from wsesim.backend import ir, simd
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Scalar
from wsesim.frontends.csl.builtins.descriptors import read_settings
from wsesim.frontends.csl.builtins.operations import (
    describe,
    is_reduction,
    is_vector,
    operand,
    operate,
    scalar_operand,
    split_options,
)
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.builtins.tasks import schedule
from wsesim.frontends.csl.device.build import LIBRARY
from wsesim.frontends.csl.device.descriptors import PLAIN, Fabric, Memory, descriptor
from wsesim.frontends.csl.device.operands import (
    Given,
    Operand,
    element_of,
    is_packed,
    save_address,
    with_kinds,
)
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.device.tile import tile_of
from wsesim.frontends.csl.device.vectors import Operation
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Array, Pointer, Signature, Type
from wsesim.frontends.csl.language.values import (
    TRUE,
    Place,
    Value,
    constant_variable,
    hidden_variable,
    place_of,
    struct_of,
)
from wsesim.image.functions import Function
from wsesim.image.isa import Op, Option, Order

_ZEROING = Option.ZERO_A | Option.ZERO_B
_AT_THE_END = Option.ADVANCE_SWITCH | _ZEROING  # of a whole operation
_ENDINGS = {"activate": Op.ACTIVATE, "unblock": Op.UNBLOCK}


@builtin("map", Phase.RUN)
def _map(scope: Scope, function: Value, *arguments: Value) -> None:
    signature = getattr(function.type, "target", function.type)
    if not isinstance(signature, Signature):
        raise mismatch(function.type, "a function that is not generic")
    count, has_output = len(signature.parameters), signature.result is not types.VOID
    if len(arguments) != count + has_output or not any(map(is_vector, arguments)):
        rule = f"@map needs a DSD, and operands that match {signature}"
        raise CslError(rule, "give one for each parameter, and one for a result")
    if any(each.type is types.FIFO for each in arguments):
        raise CslError("a FIFO cannot be an operand of @map", "move its elements to memory first")
    describe(scope.code, arguments, with_options=types.DESCRIPTORS)  # they go an element at a time
    output = arguments[-1] if has_output else None
    _loop(scope, partial(scope.inline, function), signature, arguments[:count], output, Charge.MAP)


def _operate_by_element(scope: Scope, *arguments: Value, name: str) -> Value:
    function = scope.supporting(f"elementwise.{name}")
    assert isinstance(function.type, Signature)
    (destination, *given), fields = split_options(arguments, 1 + len(function.type.parameters))
    settings, _ = read_settings(scope, fields)
    if settings.on_control or "index" in fields.values:
        raise unsupported(f"on_control or index in @{name}")
    sources = [
        value if is_vector(value) else scalar_operand(scope, value, type)
        for value, type in zip(given, function.type.parameters, strict=True)
    ]
    if settings.is_async and any(
        each.type in (*types.ON_FABRIC, *types.DSRS) for each in (destination, *given)
    ):
        _start(scope, function, [destination, *sources], fields.values)
    else:
        _apply(scope, function, destination, sources)
        _end(scope, fields.values)
    return TRUE


_SOURCE = (LIBRARY / "wsesim" / "elementwise.csl").read_text("utf-8")
for _name in re.findall(r"^inline fn (\w+)", _SOURCE, re.MULTILINE):
    builtin(_name, Phase.RUN)(partial(_operate_by_element, name=_name))


def _end(scope: Scope, options: dict[str, Value]) -> None:
    for name, op in _ENDINGS.items():
        if name in options:
            schedule(scope, options[name], op=op)


def _start(scope: Scope, function: Value, operands: list[Value], options: dict[str, Value]) -> None:
    """A simulated microthread only moves the wavelets, from or to a buffer that belongs to this call.

    The main thread does the arithmetic: before a send, or in a task of its own after a receive.
    """
    name, signature = f"@{function.data.definition.name}", function.type
    assert isinstance(signature, Signature)
    place, *others = [at for at, each in enumerate(operands) if each.type in (*types.ON_FABRIC, *types.DSRS)]
    fabric, thread = operands[place], options.get("ut_id", TRUE)
    if others or fabric.type in types.DSRS or not (fabric.is_known and thread.is_known):
        what = (
            f"an async {name} unless it has no DSR and one fabric DSD, known at compile time as its ut_id is"
        )
        raise unsupported(what, "move the wavelets with @mov16 or @mov32, and compute in memory")
    if fabric.data["kind"].data.options & _ZEROING:
        raise unsupported(f"zero in {name}")
    element = [signature.result, *signature.parameters][place]
    move = partial(operate, scope, function=Function.MOVE, type=types.U16 if element.size == 2 else types.U32)
    operands[place] = buffer = _buffer(scope, f"{name}.buffer", element, fabric.data["length"].data)
    if place == 0:
        count = scope.code.retyped(_apply(scope, function, buffer, operands[1:]), machine_types.U16)
        move(
            fabric, Value(buffer.type, buffer.data | {"length": Value(types.U16, count)}), struct_of(options)
        )
        return

    endings = {key: options.pop(key) for key in _ENDINGS if key in options}
    if not endings:
        what = f"an async {name} that receives, and neither activates nor unblocks a task"
        raise unsupported(what, "add .activate, and read the result in that task")
    keep = partial(_kept, scope, f"{name}.operand")
    kept_operands, kept_endings = list(map(keep, operands)), {key: keep(id) for key, id in endings.items()}

    def finish(code: Code) -> None:
        with scope.emitting(code):
            with code.free():
                destination, *sources = map(scope.read, kept_operands)
                ids = {key: scope.read(kept) for key, kept in kept_endings.items()}
            _apply(scope, function, destination, sources)
            _end(scope, ids)

    task = scope.unit.new_hidden_id(name, scope.source, finish)
    move(buffer, fabric, struct_of(options | {"activate": task}))


def _buffer(scope: Scope, name: str, element: Type, length: int) -> Value:
    variable = hidden_variable(name, Array((length,), element), scope.source)
    address = scope.pointer_to(place_of(variable))
    return descriptor(types.MEM1D, Memory(), address, Value(types.U16, length), Value(types.I16, 1))


def _kept(scope: Scope, name: str, value: Value) -> Place:
    """Where a later task finds it."""
    if value.is_known:
        return place_of(constant_variable(name, value, scope.source))
    place = place_of(hidden_variable(name, value.type, scope.source))
    with scope.code.free():
        scope.write(place, value)
    return place


def _apply(scope: Scope, function: Value, destination: Value, sources: list[Value]) -> Scalar:
    """An operation of <wsesim/elementwise>, which costs what one instruction of its width would."""
    code, signature, total = scope.code, function.type, None
    assert isinstance(signature, Signature)
    if is_reduction(destination, sources):
        first, total = memory.copied(code, sources[0]), memory.registers_for(signature.result)
        code.emit(ir.Move(total.data, code.word(first)))
        sources = [total, *sources[1:]]

    def compute(elements: list[Value]) -> Value:
        with code.free():
            result = scope.call(function, elements)
            if total:
                memory.move(code, total, result)
        return result

    describe(code, [destination, *sources])
    width, group = f"{function.data.definition.name}_width", 1
    if is_vector(destination) and width in function.data.module.file.members:
        constant = scope.supporting(f"elementwise.{width}").data.decode()
        group = simd.group_size(scope.build.machine, constant, sum(map(is_vector, sources)))
    return _loop(scope, compute, signature, sources, destination, Charge.FREE, group)


def _loop(
    scope: Scope,
    compute: Callable[[list[Value]], Value],
    signature: Signature,
    inputs: Sequence[Value],
    output: Value | None,
    charge: Charge,
    group: int = 1,
) -> Scalar:
    """It ends with its shortest operand, whose length it returns. Dense elements go a `group` at a time."""
    code, output_place = scope.code, len(inputs)
    values, element_types = [*inputs, output], [*signature.parameters, signature.result]
    vectors = {
        place: (operand(scope, memory.copied(code, value), type, place == output_place), _scalar_type(type))
        for place, (value, type) in enumerate(zip(values, element_types, strict=True))
        if value and is_vector(value)
    }
    count = code.retyped(0xFFFF if vectors else 1, machine_types.I32)
    mask: ir.Whole = code.retyped(group - 1, machine_types.I32) if group > 1 else 0
    for given, _ in vectors.values():
        _for_kinds(code, given, partial(_shorten, count=count))
        if isinstance(mask, Scalar):
            _for_kinds(code, given, partial(_ungroup_unless_dense, mask=mask))
    with code.repeating(count, charge) as round:
        simd.pace(code, round, mask)
        elements = list(inputs)
        for place, (given, scalar) in vectors.items():
            if place != output_place:
                elements[place] = Value(element_types[place], temporary(scalar))
                _for_kinds(code, given, partial(_read, round=round, into=elements[place].data))
        result = compute(elements)
        if output_place in vectors:
            given, scalar = vectors[output_place]
            word = code.retyped(code.word(result), scalar)
            _for_kinds(code, given, partial(_write, round=round, value=word))
        elif output:
            scope.write(memory.target_of(scope.coerce(output, Pointer(signature.result))), result)
    for given, scalar in vectors.values():
        _for_kinds(code, given, partial(save_address, length=count, size=scalar.bytes))
    return count


def _scalar_type(type: Type) -> machine_types.ScalarType:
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
    with code.free(), code.only_if(count, Order.GREATER, operand.length):
        code.emit(ir.Move(count, operand.length))


def _ungroup_unless_dense(code: Code, operand: Operand, mask: Scalar) -> None:
    is_dense = ir.Label()
    with code.free():
        if operand.kind == Memory():
            stride = code.retyped(operand.stride, machine_types.I32)
            code.emit(ir.Branch(Order.EQUAL, stride, 1, is_dense))
        code.emit(ir.Move(mask, 0))
        code.place(is_dense)


def _read(code: Code, operand: Operand, round: Scalar, into: Scalar) -> None:
    """The hardware walks memory by itself, at no cost. A wavelet goes through a word of memory."""
    if isinstance(operand.kind, Memory):
        element = element_of(code, operand, round, into.type)
    else:
        word, wavelet = tile_of(code).wavelet, _one_wavelet(code, operand, into)
        Operation(Function.MOVE, into.type).emit(code, [Operand(Memory(), code.unit.address(word)), wavelet])
        element = memory.element_at(code, place_of(word), into.type)
    code.emit(ir.Load(into, element, charge=Charge.FREE))


def _write(code: Code, operand: Operand, round: Scalar, value: Scalar) -> None:
    if isinstance(operand.kind, Memory):
        code.emit(ir.Store(element_of(code, operand, round, value.type), value, charge=Charge.FREE))
    else:
        wavelet = _one_wavelet(code, operand, value)
        Operation(Function.MOVE, value.type).emit(code, [wavelet, Operand(None, value)])


def _one_wavelet(code: Code, operand: Operand, value: Scalar) -> Operand:
    assert isinstance(operand.kind, Fabric)
    if operand.kind.options & _AT_THE_END or (value.type.bytes == 2 and is_packed(code, operand.kind)):
        raise unsupported("simd_mode, zero or advance_switch in an operation that goes element by element")
    return replace(operand, length=1, settings=PLAIN)
