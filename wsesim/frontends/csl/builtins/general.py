"""Builtins on types, numbers, structs, strings and modules."""

from __future__ import annotations

from functools import partial
from typing import Any

from wsesim.errors import InputError
from wsesim.files import read_json
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.device.build import MAX_FILE_MIB
from wsesim.frontends.csl.device.fields import fields_of
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import operators, types, varying
from wsesim.frontends.csl.language.coercion import coerced, mismatch
from wsesim.frontends.csl.language.types import Array, Enum, Handle, Pointer, Struct, Type
from wsesim.frontends.csl.language.values import BOOLS, Value, shown, struct_of, tuple_of, zero
from wsesim.frontends.csl.syntax.tree import Node

MAX_STRING = 1 << 20

_BYTES_A_STEP = 4096


def _array(type: Type) -> Array:
    if not isinstance(type, Array):
        raise mismatch(type, "an array's type")
    return type


@builtin("as")
def _as(scope: Scope, type: Type, value: Node) -> Value:
    return operators.cast(scope, scope.evaluate(value, type), type)


@builtin("bitcast")
def _bitcast(scope: Scope, type: Type, value: Value) -> Value:
    return operators.bitcast(scope, value, type)


@builtin("ptrcast")
def _ptrcast(scope: Scope, type: Type, pointer: Value) -> Value:
    new, old = (types.element_of(_target(each)) for each in (type, pointer.type))
    if new != old and (_is_packed(new) or _is_packed(old)):
        raise unsupported("@ptrcast on a packed struct", "convert its value with @bitcast")
    return Value(type, pointer.data)


def _target(pointer: Type) -> Type:
    if not isinstance(pointer, Pointer) or pointer.target.is_comptime_only:
        raise mismatch(pointer, "a pointer to data")
    return pointer.target


def _is_packed(type: Type) -> bool:
    """Such a struct lies in memory as any other does, which a program must not get to see."""
    inner = [type.element] if isinstance(type, Array) else type.parts.values()
    return (type.name == "struct" and getattr(type, "is_packed", False)) or any(map(_is_packed, inner))


@builtin("type_of")
def _type_of(scope: Scope, node: Node) -> Value:
    return Value(types.TYPE, scope.type_without_effects(node))


@builtin("is_same_type")
def _is_same_type(scope: Scope, a: Type, b: Type) -> Value:
    return BOOLS[a == b]


@builtin("is_arch")
def _is_arch(scope: Scope, name: str) -> Value:
    if name not in ("wse1", "wse2", "wse3"):
        raise CslError(f"there is no architecture {name:.40}", 'use "wse2" or "wse3"')
    return BOOLS[name == scope.build.arch]


@builtin("is_comptime")
def _is_comptime(scope: Scope) -> Value:
    return BOOLS[scope.is_comptime]


@builtin("fp16")
def _fp16(scope: Scope) -> Value:
    return Value(types.TYPE, scope.build.half)


@builtin("get_int")
@builtin("get_color_id")
def _get_int(scope: Scope, value: Value) -> Value:
    type = value.type
    if isinstance(type, Enum):
        return value.retyped(type.base)
    if isinstance(type, Handle) and type is not types.BOOL:
        return value.retyped(types.U16)
    if not types.is_integer(type):
        raise mismatch(type, "an integer, an enum, a color, a queue or an id")
    return value


@builtin("assert")
def _assert(scope: Scope, condition: Node) -> None:
    if scope.is_comptime:
        _comptime_assert(scope, condition)
    elif (holds := scope.typed(condition, types.BOOL)).data is not True:
        scope.code.require(holds, "an assertion fails", "mend what leads to it, or the assertion")


@builtin("comptime_assert")
def _comptime_assert(scope: Scope, condition: Node, message: str | None = None) -> None:
    if not scope.known(condition, types.BOOL).data:
        rule = "a compile-time assertion fails" + (f": {message:.500}" if message else "")
        raise CslError(rule, "check the parameters that lead here")


@builtin("comptime_print")
def _comptime_print(scope: Scope, *nodes: Node) -> None:
    scope.build.refuse_batch()
    print(", ".join(shown(scope.known(node)) for node in nodes))


@builtin("random16")
def _random16(scope: Scope) -> Value:
    return scope.support("random16")


@builtin("set_active_prng")
def _set_active_prng(scope: Scope, number: Value) -> Value:
    return scope.support("set_active_prng", number)


# Arrays and ranges


@builtin("zeros")
def _zeros(scope: Scope, type: Type) -> Value:
    return zero(_array(type))


@builtin("constants")
def _constants(scope: Scope, type: Type, value: Value) -> Value:
    array = _array(type)
    return Value(array, [scope.coerce(value, array.element)] * array.length)


@builtin("dimensions")
def _dimensions(scope: Scope, type: Type) -> Value:
    dimensions = _array(type).dimensions
    return Value(Array((len(dimensions),), types.U32), [Value(types.U32, each) for each in dimensions])


@builtin("element_count")
def _element_count(scope: Scope, type: Type) -> Value:
    return Value(types.U32, _array(type).length)


@builtin("element_type")
def _element_type(scope: Scope, type: Type) -> Value:
    return Value(types.TYPE, _array(type).element)


@builtin("rank")
def _rank(scope: Scope, type: Type) -> Value:
    return Value(types.U16, len(_array(type).dimensions))


@builtin("range")
def _range(
    scope: Scope, type: Type, first: Value, stop: Value | None = None, step: Value | None = None
) -> Value:
    if not types.is_integer(type):
        raise mismatch(type, "an integer type")
    start, stop = (first, stop) if stop else (Value(type, 0), first)
    step = step or Value(type, 1)
    if step.data == 0:
        raise CslError("a range has the step 0", "give another")
    is_downwards = step.is_known and types.is_integer(step.type) and step.data < 0
    if not (is_downwards and type.scalar and step.data >= -0x8000):  # an unsigned range may go down too
        step = scope.coerce(step, type)
    fields = {
        "start": scope.coerce(start, type),
        "stop": scope.coerce(stop, type),
        "step": Value(type, step.data),
    }
    return Value(Struct("range", tuple((key, type) for key in fields)), fields)


def _range_part(scope: Scope, range: Value, *, part: str) -> Value:
    if range.type.name != "range":
        raise mismatch(range.type, "a range")
    return range.data[part]


for _part in ("start", "stop", "step"):
    builtin(f"range_{_part}")(partial(_range_part, part=_part))


# Structs and strings


@builtin("concat_structs")
def _concat_structs(scope: Scope, first: Value, second: Value) -> Value:
    a, b = fields_of(first), fields_of(second)
    if len({type(key) for key in (*a, *b)}) > 1:
        raise CslError("one struct has named fields, and the other has none", "name all of them, or none")
    if all(isinstance(key, int) for key in (*a, *b)):
        return tuple_of([*a.values(), *b.values()])
    for key in a.keys() & b.keys():
        raise CslError(f"both structs have the field {key}", "drop one")
    return struct_of(a | b)


@builtin("has_field")
def _has_field(scope: Scope, owner: Node, key: str) -> Value:
    type = scope.type_without_effects(owner)
    if type is types.MODULE:
        return BOOLS[key in scope.known(owner).data.file.members]
    if type is types.TYPE:
        type = scope.type_of(owner)
    if type.name not in ("struct", "union"):
        raise mismatch(type, "a struct")
    return BOOLS[key in type.parts]


@builtin("strcat")
def _strcat(scope: Scope, *strings: Value) -> Value:
    parts = [scope.constant(each, types.STRING, "a string") for each in strings]
    if sum(map(len, parts)) > MAX_STRING:
        raise CslError(f"a string has over {MAX_STRING:,} bytes", "check the loop that builds it")
    scope.build.count(sum(map(len, parts)) // _BYTES_A_STEP)
    return Value(types.STRING, b"".join(parts))


@builtin("strlen")
def _strlen(scope: Scope, string: Value) -> Value:
    return Value(types.INT, len(scope.constant(string, types.STRING, "a string")))


@builtin("get_array")
def _get_array(scope: Scope, string: Value) -> Value:
    data = scope.constant(string, types.STRING, "a string")
    return Value(Array((len(data),), types.U8), [Value(types.U8, byte) for byte in data])


@builtin("get_string_from_byte")
def _get_string_from_byte(scope: Scope, byte: Value) -> Value:
    return Value(types.STRING, bytes([scope.constant(byte, types.U8, "the byte")]))


# Other files


@builtin("import_module")
def _import_module(scope: Scope, name: str, parameters: Node | None = None) -> Value:
    path = scope.find(name)
    given = scope.known(parameters) if parameters else struct_of({})
    if scope.build.postponed is not None:  # the module may outlast the rounds that are tried together
        given = varying.agreed(given)
    return Value(types.MODULE, scope.instantiate(path, fields_of(given)))


@builtin("import_comptime_value")
def _import_comptime_value(scope: Scope, type: Type, name: str) -> Value:
    path = scope.find(name)
    try:
        return _from_json(read_json(path, MAX_FILE_MIB, "mend it"), type)
    except InputError as error:
        raise CslError(error.rule, error.fix) from None


def _from_json(item: Any, type: Type) -> Value:
    if isinstance(type, Array) and isinstance(item, list) and len(item) == type.length:
        return Value(type, [_from_json(each, type.element) for each in item])
    if type is types.ANY_STRUCT and isinstance(item, dict):
        fields = {}
        for label, each in item.items():
            name, _, spelled = label.partition(":")
            fields[name] = _from_json(each, _spelled(spelled))
        return struct_of(fields)
    if isinstance(item, int | float) and not isinstance(item, bool):
        if types.is_float(type):
            return coerced(Value(types.FLOAT, float(item)), type)
        if isinstance(item, int) and types.is_integer(type):
            return coerced(Value(types.INT, item), type)
        if isinstance(item, int) and type is types.COLOR:
            return _from_json(item, types.U16).retyped(type)
    if type is types.BOOL and isinstance(item, bool):
        return BOOLS[item]
    if type is types.STRING and isinstance(item, str):
        return Value(type, item.encode(errors="replace"))
    raise CslError(f"the JSON value {item!r:.40} is no {type}", "match the file and the type")


def _spelled(name: str) -> Type:
    """Such as `[8]i16`."""
    length, _, element = name.strip().removeprefix("[").rpartition("]")
    if element not in types.NAMED or not (length.isdecimal() or not length):
        raise CslError(f"the JSON label's type {name!r:.40} is unknown", 'write labels as "name:[8]i16"')
    return Array((int(length[:9]),), types.NAMED[element]) if length else types.NAMED[element]
