"""What the engine needs and numba lacks: spans, loops over set bits, and exact float operations."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from wsesim.lowered.records import SPAN_ELEMENTS

_I64 = ir.IntType(64)


def _element_type(span: Any) -> Any:
    name = next(iter(span.fields)) if isinstance(span, types.Record) else None
    return numba.from_dtype(SPAN_ELEMENTS[name]) if name in SPAN_ELEMENTS else None


@templates.infer_global(operator.getitem)
class _SpanGet(templates.AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        element = _element_type(args[0])
        return element(args[0], types.int64) if element is not None else None


@templates.infer_global(operator.setitem)
class _SpanSet(templates.AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        element = _element_type(args[0])
        return types.none(args[0], types.int64, element) if element is not None else None


def _element_pointer(context: Any, builder: Any, span_type: Any, span: Any, index: Any) -> Any:
    fields = builder.bitcast(span, _I64.as_pointer())
    if numba.config.BOUNDSCHECK:
        length = builder.load(builder.gep(fields, [_I64(1)]))
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
            context.call_conv.return_user_exc(builder, IndexError, ("index outside a span",))
    pointer = context.get_data_type(_element_type(span_type)).as_pointer()
    address = builder.load(builder.bitcast(span, pointer.as_pointer()))
    # No span moves while the engine runs. Saying so lets LLVM vectorise loops over SRAM.
    address.set_metadata("invariant.load", builder.module.add_metadata([]))
    return builder.gep(address, [index], inbounds=True)


@lower_builtin(operator.getitem, types.Record, types.int64)
def _span_get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = _element_pointer(context, builder, signature.args[0], *args)
    return context.unpack_value(builder, signature.return_type, pointer)


@lower_builtin(operator.setitem, types.Record, types.int64, types.Integer)
def _span_set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    span, index, value = args
    builder.store(value, _element_pointer(context, builder, signature.args[0], span, index))
    return context.get_dummy_value()


def bits(mask: int) -> Iterator[int]:
    """The numbers of the set bits, lowest first."""
    return (bit for bit in range(64) if int(mask) >> bit & 1)


class _Bits(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("set_bits", types.int64)


@register_model(_Bits)
class _BitsModel(models.StructModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, [("left", types.EphemeralPointer(types.int64))])


@type_callable(bits)
def _type_bits(_: Any) -> Any:
    return lambda mask: _Bits()


@lower_builtin(bits, types.Integer)
def _start_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    mask = context.cast(builder, args[0], signature.args[0], types.int64)
    iterator.left = cgutils.alloca_once_value(builder, mask)
    return iterator._getvalue()


@lower_builtin("iternext", _Bits)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next_bit(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    left = context.make_helper(builder, signature.args[0], args[0]).left
    mask = builder.load(left)
    result.set_valid(builder.icmp_unsigned("!=", mask, _I64(0)))
    result.yield_(builder.cttz(mask, cgutils.false_bit))
    builder.store(builder.and_(mask, builder.sub(mask, _I64(1))), left)


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def as_float(_: Any, word: Any) -> Any:
    """The float32 that has these bits."""
    return types.float32(types.uint32), lambda _, builder, __, args: builder.bitcast(args[0], ir.FloatType())


@intrinsic
def as_word(_: Any, value: Any) -> Any:
    """The bits of a float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(32)), _I64)

    return types.int64(types.float32), emit


@intrinsic
def fused_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in float32, rounded once."""
    f32 = types.float32
    return f32(f32, f32, f32), lambda _, builder, __, args: builder.fma(*args)


@intrinsic
def publish(_: Any, span: Any, index: Any, value: Any) -> Any:
    """span[index] = value, after every earlier write of this host thread."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[2], _element_pointer(context, builder, span, *args[:2]), "release", 8)
        return context.get_dummy_value()

    return types.none(span, types.int64, types.int64), emit


@intrinsic
def observe(_: Any, span: Any, index: Any) -> Any:
    """span[index], and with it all that the host thread which published it wrote before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_element_pointer(context, builder, span, *args), "acquire", 8)

    return types.int64(span, types.int64), emit
