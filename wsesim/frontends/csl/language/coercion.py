"""The conversions that CSL makes without being asked."""

from __future__ import annotations

from dataclasses import replace

from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import types, varying
from wsesim.frontends.csl.language.constants import fitted, spelled
from wsesim.frontends.csl.language.types import Array, Float, Integer, Pointer, Signature, Struct, Type
from wsesim.frontends.csl.language.values import Value, Varying


def coerced(value: Value, type: Type) -> Value:
    """None of them needs an instruction, but for widening to 64 bits, which `widens` tells of."""
    given = value.type
    if given is type or given is types.NEVER or given == type:
        return value
    if isinstance(value, Varying):
        return _coerced_in_lanes(value, type)
    data = value.data
    if value.is_known and types.is_integer(given) and types.is_integer(type):
        if fitted(data, type) != data:
            raise CslError(
                f"{spelled(data)} does not fit in {type}", "use a wider type, or convert it with @as"
            )
        return Value(type, data)
    if value.is_known and types.is_float(given) and types.is_float(type) and types.FLOAT in (given, type):
        return Value(type, fitted(data, type))
    if widens(given, type) and type.scalar:
        return Value(type, replace(data, type=type.scalar))
    if widens(given, type) and given.parts and type.parts:
        return Value(type, data)
    if type is types.ANY_STRUCT and isinstance(given, Struct) and given.name == "struct":
        return value
    if fills(given, type) and isinstance(data, dict):
        return Value(type, {key: coerced(data[key], type.parts[key]) for key in type.parts if key in data})
    has_same_shape = (
        isinstance(type, Array) and isinstance(given, Array) and given.dimensions == type.dimensions
    )
    if has_same_shape and isinstance(data, list):
        return Value(type, [coerced(element, types.element_of(type)) for element in data])
    if isinstance(type, Pointer) and _points_alike(given, type):
        return Value(type, data)
    raise mismatch(given, type)


def _coerced_in_lanes(value: Varying, type: Type) -> Value:
    if types.is_integer(value.type) and types.is_integer(type):
        if type is types.INT or (
            isinstance(type, Integer) and varying.is_between(value, type.lowest, type.highest + 1)
        ):
            return value.retyped(type)
        return coerced(varying.at_lane(value, 0), type)  # which fails
    coerced(varying.at_lane(value, 0), type)  # the types alone decide whether it can be done
    return varying.converted(value, type)


def fills(given: Type, type: Type) -> bool:
    """Whether an anonymous struct has the fields of a struct, or one of a union's."""
    if not (isinstance(given, Struct) and given.is_anonymous):
        return False
    if type.name == "union":
        return len(given.parts) == 1 and given.parts.keys() <= type.parts.keys()
    return type.name == "struct" and given.parts.keys() == type.parts.keys()


def widens(given: Type, type: Type) -> bool:
    if not (isinstance(given, Integer) and isinstance(type, Integer)):
        return False
    return type.bits > given.bits and type.is_signed >= given.is_signed


def _points_alike(given: Type, type: Pointer) -> bool:
    if isinstance(given, Signature):
        return given == type.target
    if not isinstance(given, Pointer) or given.is_const > type.is_const:
        return False
    if type.is_many and not given.is_many:
        return isinstance(given.target, Array) and given.target.element == type.target
    return (given.target, given.is_many) == (type.target, type.is_many)


def mismatch(given: Type, type: object) -> CslError:
    fix = "check the types"
    if isinstance(type, Type) and all(types.is_integer(t) or types.is_float(t) for t in (given, type)):
        is_literal = given is types.INT
        fix = (
            "write the number with a point, as in 1.0" if is_literal else f"convert it with @as({type}, ...)"
        )
    elif isinstance(type, Pointer):
        fix = "convert it with @ptrcast" if isinstance(given, Pointer) else "take its address with &"
    return CslError(f"expected {type}, and this is {given}", fix)


def common_type(a: Value, b: Value) -> Type:
    """Of two operands, or of two arms of a choice. A known integer takes the other's type if it fits."""
    if a.type == b.type or b.type in (types.INT, types.FLOAT, types.NEVER):
        return b.type if a.type is types.NEVER else a.type
    if a.type in (types.INT, types.FLOAT, types.NEVER) or widens(a.type, b.type):
        return b.type
    if isinstance(b.type, Integer | Float) and a.is_known and not b.is_known and not widens(b.type, a.type):
        return b.type
    return a.type
