"""Reading and writing places: in SRAM, in registers, and in the variables of compile time."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Reach, Scalar, Whole, Word
from wsesim.backend.types import ScalarType
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.data import parts_of
from wsesim.frontends.csl.language.types import Array, Integer, Key, KindOf, Pointer, Type, Union
from wsesim.frontends.csl.language.values import (
    NOTHING,
    NULL_ADDRESS,
    Place,
    Value,
    Variable,
    Varying,
    place_of,
    zero,
)
from wsesim.image.functions import Function
from wsesim.image.isa import Bound, Op, Order

_FEW = 8  # elements, which are stored one by one


def is_held(place: Place) -> bool:
    """Whether its value is at hand without a load."""
    return place.variable is not None and not place.variable.in_memory and place.path is not None


def held(place: Place) -> Value:
    value = _peek(place)
    if place.type.is_bulky and place.variable and place.variable.unshared_arrays:
        _share(place)
    return value


def _peek(place: Place) -> Value:
    variable = place.variable
    assert variable and variable.value and place.path is not None
    value = variable.value
    for key in place.path:
        value = _part(value, key)
    return value


def _part(value: Value, key: Key) -> Value:
    if isinstance(value.type, Union) and key not in value.data:
        rule = f"this union holds {next(iter(value.data))}, and not {key}"
        raise CslError(rule, "read the field that was given, and convert it with @bitcast")
    return value.data[key]


def _share(place: Place) -> None:
    """Another value is about to have the arrays in a place."""
    assert place.variable and place.path is not None
    own = place.variable.unshared_arrays
    for key in place.path:
        own = own.get(key, {})
    own.clear()


def settled(place: Place) -> Place:
    """A part of a value that is at hand may itself lie in memory."""
    variable = place.variable
    if place.type.is_bulky and variable and variable.value and not variable.value.is_known and is_held(place):
        value = _peek(place)
        return replace(value.data, is_const=True) if value.lies_in_memory else place
    return place


def update(place: Place, new: Value) -> int:
    """Assign at compile time. Returns how many elements it has copied, since another value shared them."""
    variable, path, copies = place.variable, place.path, 0
    assert variable and variable.value and path is not None

    def updated(value: Value, depth: int, own: dict[Key | None, Any]) -> Value:
        nonlocal copies
        if depth == len(path):
            own.clear()
            return new
        key = path[depth]
        inner = own.setdefault(key, {})
        if isinstance(value.type, Union):
            if key not in value.data:
                value = Value(value.type, {key: zero(value.type.parts[key])})
                inner.clear()
            return Value(value.type, {key: updated(value.data[key], depth + 1, inner)})
        if isinstance(value.data, dict):
            return Value(value.type, value.data | {key: updated(value.data[key], depth + 1, inner)})
        if None not in own:
            value, copies = Value(value.type, list(value.data)), copies + len(value.data)
            own[None] = {}
        value.data[key] = updated(value.data[key], depth + 1, inner)
        return value

    if not variable.value.is_known:
        raise CslError(f"{variable.name} is a comptime var, and depends on the run", "make it a const")
    variable.value = updated(variable.value, 0, variable.unshared_arrays)
    return copies


def registers_for(type: Type, new: Callable[[ScalarType], Scalar] = temporary) -> Value:
    if type.scalar:
        return Value(type, new(type.scalar))
    if type.is_comptime_only:
        fix = "make it a const or a comptime var, or give it a type such as i16 or f32"
        raise CslError(f"a {type} exists only at compile time, and this depends on the run", fix)
    return Value(type, {key: registers_for(part, new) for key, part in type.parts.items()})


def holder(code: Code, type: Type, name: str, new: Callable[[ScalarType], Scalar] = temporary) -> Value:
    """For `put`: registers, or memory if the type is bulky."""
    if not type.is_bulky:
        return NOTHING if type is types.VOID else registers_for(type, new)
    variable = Variable(
        f"{code.procedure.name}.{name}", type, code.source, None, in_memory=True, reach=Reach.STACK
    )
    code.unit.have_memory.add(code.procedure)
    return Value(type, place_of(variable))


def put(code: Code, into: Value, value: Value) -> None:
    if into.lies_in_memory:
        store(code, into.data, value)
    elif into is not NOTHING:
        move(code, into, value)


def leaves(value: Value) -> Iterator[Value]:
    if value.type.parts:
        for part in parts_of(value).values():
            yield from leaves(part)
    else:
        yield value


def move(code: Code, into: Value, value: Value) -> None:
    """Between registers."""
    targets, sources = list(leaves(into)), list(leaves(value))
    written = {target.data.register for target in targets}
    if len(targets) > 1 and any(not each.is_known and each.data.register in written for each in sources):
        sources = list(leaves(copied(code, value)))
    for target, source in zip(targets, sources, strict=True):
        code.emit(ir.Move(target.data, code.word_or_address(source), charge=Charge.FREE))
        follow_kind(code, source, target.data.register)


def follow_kind(code: Code, source: Value, node: Hashable) -> None:
    if isinstance(source.type, KindOf):
        code.unit.flow.add_edge(code.unit.origin(source), node)


def copied(code: Code, value: Value) -> Value:
    """A value that later assignments leave alone."""
    if value.is_known:
        return value
    if isinstance(value.data, dict):
        return Value(value.type, {key: copied(code, part) for key, part in value.data.items()})
    if value.type.is_bulky:
        return Value(value.type, spilled(code, value))
    move(code, copy := registers_for(value.type), value)
    return copy


def spilled(code: Code, value: Value) -> Place:
    put(code, copy := holder(code, value.type, "copy"), value)
    return copy.data


def in_memory(code: Code, value: Value) -> Place:
    if value.lies_in_memory:
        return value.data
    return place_of(code.unit.constant(value, code.source)) if value.is_known else spilled(code, value)


def indexed(code: Code, place: Place, index: Scalar, element: Type) -> Place:
    """`index` elements further on."""
    if place.index is None:
        return replace(place, type=element, path=None, index=index, scale=element.size)
    total = code.operate(Op.ADD, machine_types.I32, _reach(code, place), _scaled(code, index, element.size))
    return replace(place, type=element, path=None, index=total, scale=1)


def _scaled(code: Code, index: Scalar, scale: int) -> Scalar:
    return index if scale == 1 else code.operate(Op.MULTIPLY, machine_types.I32, index, scale)


def _reach(code: Code, place: Place) -> Scalar:
    assert place.index
    return _scaled(code, place.index, place.scale)


def address(code: Code, place: Place, is_accessed: bool = True) -> Word:
    """In bytes. An access adds a constant to a pointer by itself."""
    start = ir.Address(code.unit.stored(place.variable), place.offset, 1) if place.variable else place.offset
    if place.index is None:
        return start
    reach, is_free = _reach(code, place), is_accessed and not place.variable
    return code.operate(Op.ADD, machine_types.I32, reach, start, is_free) if start else reach


def pointer_to(code: Code, place: Place, type: Pointer) -> Value:
    if place.variable:
        code.unit.stored(place.variable).is_addressed = True
    return Value(type, code.retyped(address(code, place, is_accessed=False), machine_types.U16))


def target_of(pointer: Value) -> Place:
    type = pointer.type
    assert isinstance(type, Pointer)
    if not pointer.is_known:
        return Place(type.target, None, None, index=pointer.data, is_const=type.is_const)
    place = pointer.data
    path = place.path if place.type == type.target else None
    return replace(place, type=type.target, path=path, is_const=type.is_const)


def _storage(code: Code, place: Place) -> ir.Storage | None:
    return code.unit.stored(place.variable) if place.variable else None


def element_at(code: Code, place: Place, type: ScalarType) -> ir.Element:
    """The element of 16 or 32 bits that starts at a place."""
    size, within = type.bytes, _storage(code, place)
    if place.index is None or (within and place.scale == size and place.offset % size == 0):
        first = element_from(code, ir.Address(within, place.offset, 1) if within else place.offset, type)
        if place.index is None:
            return first
        return ir.Element(type, None, code.aside(Op.ADD, place.index, first.index), within, place.index)
    return replace(element_from(code, address(code, place), type), within=within)


def element_from(code: Code, at: Word, type: ScalarType) -> ir.Element:
    """The same at an address in bytes."""
    size = type.bytes
    if isinstance(at, Scalar):
        if size == 4:
            code.emit(
                ir.Check(Bound.ALIGNMENT, code.aside(Op.AND, at, 3), Order.EQUAL, 0, charge=Charge.FREE)
            )
        return ir.Element(type, None, code.aside(Op.SHIFT_RIGHT, at, size // 2))
    offset = at if isinstance(at, int) else at.element
    if offset % size or (isinstance(at, int) and not 0 <= at < NULL_ADDRESS):
        rule = "this address is outside the PE's data, or no multiple of the element's size"
        raise CslError(rule, "check the pointer, and give its array an align(4)")
    if isinstance(at, int):
        return ir.Element(type, None, at // size)
    at.storage.align = max(at.storage.align, size)
    return ir.Element(type, None, ir.Address(at.storage, offset // size, size), at.storage)


def _byte_at(code: Code, place: Place) -> tuple[ir.Element, Whole]:
    """The word that holds a byte, and the byte's first bit in it."""
    if place.index is None:
        word = replace(place, offset=place.offset & ~1)
        return element_at(code, word, machine_types.U16), 8 * (place.offset & 1)
    at, within = address(code, place), _storage(code, place)
    first_bit = code.aside(Op.SHIFT_LEFT, code.aside(Op.AND, at, 1), 3)
    return replace(element_from(code, at, machine_types.U16), within=within), first_bit


def narrowed(code: Code, word: Scalar, type: Type) -> Scalar:
    """The low bits of a register, as a type that may not fill it."""
    base, scalar = getattr(type, "base", type), type.scalar
    assert scalar
    bits = base.bits if isinstance(base, Integer) else 8 * type.size
    if (spare := 8 * scalar.bytes - bits) == 0:
        return word
    if not (isinstance(base, Integer) and base.is_signed):
        return code.operate(Op.AND, scalar, word, (1 << bits) - 1, is_free=True)
    high = code.operate(Op.SHIFT_LEFT, scalar, word, spare, is_free=True)
    return code.operate(Op.SHIFT_RIGHT, scalar, high, spare, is_free=True)


def _node(place: Place) -> Hashable:
    """A descriptor that is a variable of its own has its own node in the flow of kinds."""
    return place.variable if place.variable and place.path == ("kind",) else place.type


def _charge(type: Type) -> Charge:
    """On the chip, a descriptor's kind is some bits of its other words."""
    return Charge.FREE if isinstance(type, KindOf) else Charge.USUAL


def load(code: Code, place: Place) -> Value:
    type = place.type
    if type.is_bulky:
        return Value(type, place)
    if type.parts:
        return Value(type, load_parts(code, place))
    result = registers_for(type)
    if type.size > 1:
        code.emit(ir.Load(result.data, element_at(code, place, result.data.type), charge=_charge(type)))
        if isinstance(type, KindOf):
            code.unit.flow.add_edge(_node(place), result.data.register)
        return result
    element, first_bit = _byte_at(code, place)
    word = code.emit(ir.Load(temporary(element.type), element)).result
    if first_bit:
        word = code.aside(Op.SHIFT_RIGHT, word, first_bit)
    return Value(type, narrowed(code, word, type))


def load_parts(code: Code, place: Place) -> dict[Key, Value]:
    type = place.type
    return {key: load(code, place.part(part, key, type.offsets[key])) for key, part in type.parts.items()}


def store(code: Code, place: Place, value: Value) -> None:
    type = place.type
    if isinstance(type, Array) or value.lies_in_memory:
        _store_bulky(code, place, value)
    elif type.parts:
        _store_parts(code, place, value)
    elif type.size > 1:
        assert type.scalar
        code.emit(
            ir.Store(element_at(code, place, type.scalar), code.word_or_address(value), charge=_charge(type))
        )
        follow_kind(code, value, _node(place))
    else:
        _store_byte(code, place, code.word(value))


def _store_parts(code: Code, place: Place, value: Value) -> None:
    for key, part in parts_of(value).items():
        store(code, place.part(place.type.parts[key], key, place.type.offsets[key]), part)


def _store_byte(code: Code, place: Place, byte: Whole) -> None:
    element, first_bit = _byte_at(code, place)
    if place.path != ():  # else the word's other byte is padding
        with code.free():
            old = code.emit(ir.Load(temporary(element.type), element)).result
            changed = code.aside(Op.XOR, code.aside(Op.SHIFT_RIGHT, old, first_bit), byte)
            flips = code.aside(Op.SHIFT_LEFT, code.aside(Op.AND, changed, 0xFF), first_bit)
            byte = code.aside(Op.XOR, old, flips)
    code.emit(ir.Store(element, byte))


def _is_zero(value: Value) -> bool:
    """In all its bits, which -0.0 is not."""
    return not isinstance(value, Varying) and repr(value.data) in ("0", "0.0", "False")


def _store_bulky(code: Code, place: Place, value: Value) -> None:
    type = place.type
    if type.size == 0:
        return
    elements = value.data if isinstance(value.data, list) else None
    if elements and (len(elements) <= _FEW or not value.is_known):
        element_type = types.element_of(type)
        for number, element in enumerate(elements):
            store(code, place.part(element_type, number, number * element_type.size), element)
        return
    source = None if elements and all(map(_is_zero, elements)) else in_memory(code, value)
    if type.align == 1:
        with code.repeating(type.size) as round:
            byte = load(code, indexed(code, source, round, types.U8)) if source else Value(types.U8, 0)
            store(code, indexed(code, place, round, types.U8), byte)
        return

    def words(at: Place) -> ir.InMemory:
        return ir.InMemory(element_at(code, at, machine_types.U16), type.size // 2, 1)

    code.emit(ir.Vector(Function.MOVE, machine_types.U16, words(place), words(source) if source else 0))
