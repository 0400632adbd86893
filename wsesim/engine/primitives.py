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

from wsesim.engine import native
from wsesim.lowered.records import SPAN_ELEMENTS

SCAN_WIDTH = 32
LINE_BYTES = 64  # of the host's cache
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


def _element_pointer(
    context: Any, builder: Any, span_type: Any, span: Any, index: Any, check: bool = True
) -> Any:
    fields = builder.bitcast(span, _I64.as_pointer())
    if check and numba.config.BOUNDSCHECK:
        length = builder.load(builder.gep(fields, [_I64(1)]))
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
            context.call_conv.return_user_exc(builder, IndexError, ("index outside a span",))
    pointer = context.get_data_type(_element_type(span_type)).as_pointer()

    def field(name: str, type: Any) -> Any:
        place = builder.gep(fields, [_I64(span_type.offset(name) // 8)])
        value = builder.load(builder.bitcast(place, type.as_pointer()))
        # No span moves while the engine runs. Saying so lets LLVM vectorise loops over SRAM.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    address = next(iter(span_type.fields))
    if "pitch" not in span_type.fields:
        return builder.gep(field(address, pointer), [index], inbounds=True)
    offset = builder.mul(index, field("pitch", _I64))
    return builder.bitcast(builder.gep(field(address, cgutils.voidptr_t), [offset]), pointer)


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


@intrinsic
def below(_: Any, span: Any, first: Any, limit: Any) -> Any:
    """Which of SCAN_WIDTH integers from `first` on are below `limit`, as a mask. All must be readable."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        row = ir.VectorType(_I64, SCAN_WIDTH)
        start = _element_pointer(context, builder, span, *args[:2])
        values = builder.load(builder.bitcast(start, row.as_pointer()), align=8)
        everywhere = ir.VectorType(ir.IntType(32), SCAN_WIDTH)(None)
        limits = builder.shuffle_vector(
            builder.insert_element(row(None), args[2], _I64(0)), row(None), everywhere
        )
        return builder.zext(
            builder.bitcast(builder.icmp_signed("<", values, limits), ir.IntType(SCAN_WIDTH)), _I64
        )

    return types.int64(span, types.int64, types.int64), emit


@intrinsic
def address_of(_: Any, span: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(_element_pointer(context, builder, span, args[0], args[1], False), _I64)

    return types.int64(span, types.int64), emit


@intrinsic
def prefetch(_: Any, address: Any, lines: Any) -> Any:
    """Start loading some cache lines. It is only a hint, so any address will do."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        i32, start = ir.IntType(32), builder.inttoptr(args[0], cgutils.voidptr_t)
        hint_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, i32, i32, i32])
        hint = cgutils.get_or_insert_function(builder.module, hint_type, "llvm.prefetch.p0")
        with cgutils.for_range(builder, args[1]) as loop:
            line = builder.gep(start, [builder.mul(loop.index, _I64(LINE_BYTES))])
            builder.call(hint, [line, i32(0), i32(3), i32(1)])  # for reading, in all levels, as data
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit


@intrinsic
def call_native(
    _: Any, code: Any, registers: Any, sram: Any, low: Any, horizon: Any, pc: Any, clock: Any
) -> Any:
    """Call a `NativeCode`. Returns the pc, the clock, and the instructions and declared cycles done."""
    result = types.UniTuple(types.int64, len(native.PROGRESS))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code, registers, sram, low, horizon, pc, clock = args
        progress = cgutils.alloca_once_value(
            builder, cgutils.pack_array(builder, [pc, clock, _I64(0), _I64(0)])
        )
        pointers = (
            builder.inttoptr(registers, _I64.as_pointer()),
            builder.bitcast(progress, _I64.as_pointer()),
        )
        function = builder.inttoptr(code, native.SIGNATURE.as_pointer())
        builder.call(function, [pointers[0], sram, low, horizon, pointers[1]])
        return builder.load(progress)

    return result(*[types.int64] * 7), emit


@intrinsic
def touch(_: Any, address: Any, lines: Any) -> Any:
    """Load some cache lines, which must be readable. A processor may drop a long run of mere hints."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.inttoptr(args[0], cgutils.voidptr_t)
        with cgutils.for_range(builder, args[1]) as loop:
            builder.load_atomic(
                builder.gep(start, [builder.mul(loop.index, _I64(LINE_BYTES))]), "monotonic", 1
            )
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit
