"""What the chip's vector instructions can do, by the builtins of the SDK's manual."""

from __future__ import annotations

from typing import Any

from wsesim.backend.ir import Scalar
from wsesim.backend.types import F32, I16, ScalarType
from wsesim.frontends.python.translate.values import FifoPart, Formula, Slice, Walk, is_number, is_vector
from wsesim.frontends.python.translate.vectors.formulas import HALVES, element_type, is_shift, leaves
from wsesim.image.functions import Function
from wsesim.image.isa import Op

_ON_BITS = (Function.AND, Function.OR, Function.XOR)


def has_instruction(work: Formula, destination: Any = None) -> bool:
    """Whether the chip can apply the root of a typed tree to whole vectors."""
    function, type = work.function, work.type
    assert type
    if function is Op.CONVERT:
        return _converts(element_type(work.a), type)
    if isinstance(function, Op):
        return is_shift(function) and type.bytes == (element_type(work.b) or type).bytes == 2
    if type.is_float:
        return function.has_builtin("h" if type.bytes == 2 else "s") or is_square(work)
    if type.bytes == 2:
        return function.has_builtin("16") or function is Function.NEGATE  # which subtracts from 0
    if function.has_builtin("32"):
        return True
    operands = [*leaves(work), destination, *(each for each in (work.a, work.b) if not is_vector(each))]
    return function in _ON_BITS and all(map(_splits_into_words, operands))


def is_square(work: Formula) -> bool:
    return work.function is Function.POWER and is_number(work.b) and work.b == 2


def _converts(given: ScalarType | None, type: ScalarType) -> bool:
    assert given
    if not (given.is_float or type.is_float):
        return type.bytes == 2  # a move of every other word
    return I16 in (given, type) or (F32 in (given, type) and (given in HALVES or type in HALVES))


def _splits_into_words(operand: Any) -> bool:
    """Whether an operand of 32 bits is also one of twice as many elements of 16."""
    if isinstance(operand, Slice):
        return operand.stride == 1 and not isinstance(operand, Walk)
    if is_number(operand):
        return int(operand) & 0xFFFF == int(operand) >> 16 & 0xFFFF
    return not isinstance(operand, Scalar | FifoPart)
