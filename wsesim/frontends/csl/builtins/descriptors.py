"""Builtins that make and change descriptors and FIFOs."""

from __future__ import annotations

from functools import partial
from math import prod

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Whole
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.builtins.tasks import task_id
from wsesim.frontends.csl.device.build import Function
from wsesim.frontends.csl.device.descriptors import (
    ENDLESS,
    Ending,
    Fabric,
    Fifo,
    Memory,
    Settings,
    descriptor,
)
from wsesim.frontends.csl.device.fields import Fields, fields_of
from wsesim.frontends.csl.device.operands import fifo_length
from wsesim.frontends.csl.device.queues import ANY_COLOR, ANY_QUEUE, unassigned
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import memory, operators, types, varying
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.constants import spelled
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Array, Integer, Pointer, Type
from wsesim.frontends.csl.language.values import UNASSIGNED, Shifted, Value, Variable, hidden_variable, zero
from wsesim.frontends.csl.syntax.tree import Node
from wsesim.image.isa import DIMENSIONS, Completion, FifoWord, Op, Option

_SIMD_MODES = ("simd_32", "simd_64", "simd_32_or_64", "simd_max", "simd_off")
_FIFO_ACTIONS = ("terminate", "suspend", "fault", "test_or_suspend")
_ACCESS = ("base_address", "offset", "stride", "extent")
_WAVELETS = ("simd_mode", "control", "control_transform", "wavelet_index_offset")
_FABRIC = ("fabric_color", "extent", "priority", *_WAVELETS)
_FIELDS: dict[Type, tuple[str, ...]] = {
    types.MEM1D: ("tensor_access", "wavelet_index_offset", *_ACCESS),
    types.MEM4D: ("tensor_access", "wavelet_index_offset", *_ACCESS),
    types.CIRCBUF: ("base_address", "extent", "wraparound"),
    types.FABIN: ("input_queue", *_FABRIC),
    types.FABOUT: ("output_queue", "zero", "advance_switch", *_FABRIC),
}
_FIFO_TASKS = ("activate_push", "activate_pop")
_FIFO_LIMITS = ("empty_action", "full_action")
_FIFO_FIELDS = (*_FIFO_TASKS, *_FIFO_LIMITS, "priority", "simd_mode", "dest", "src", "xdsr")
_ZEROED = {"first_source": Option.ZERO_A, "second_source": Option.ZERO_B, None: Option(0)}
SETTINGS = ("async", "activate", "unblock", "on_control", "ut_id", "priority")


def number(scope: Scope, value: Value, type: Integer) -> Value:
    """A known one must fit. Of another, the hardware takes the low bits."""
    if not types.is_integer(value.type):
        raise mismatch(value.type, type)
    return scope.coerce(value, type) if value.is_known else operators.cast(scope, value, type)


def _is_packed(fields: Fields) -> bool | None:
    mode = fields.choice("simd_mode", *_SIMD_MODES)
    return None if mode is None else mode != "simd_off"


@builtin("get_dsd")
def _get_dsd(scope: Scope, type: Type, given: Value) -> Value:
    if type not in _FIELDS:
        raise mismatch(type, "mem1d_dsd, mem4d_dsd, circbuf_dsd, fabin_dsd or fabout_dsd")
    fields = Fields(given, str(type), *_FIELDS[type])
    if type is types.CIRCBUF:
        return _circular(scope, fields)
    return _on_fabric(scope, type, fields) if type in types.ON_FABRIC else _in_memory(scope, type, fields)


def _base_address(fields: Fields) -> tuple[Value, Type]:
    """With the type that it points to."""
    base = fields.need("base_address")
    if not isinstance(base.type, Pointer) or base.type.target.is_comptime_only:
        raise mismatch(base.type, Pointer(types.F32))
    return base, base.type.target


def _in_memory(scope: Scope, type: Type, fields: Fields) -> Value:
    access = fields.struct("tensor_access", *_ACCESS).values
    for name in access.keys() & fields.values.keys():
        raise CslError(f"{name} is given twice: by itself, and by tensor_access", "drop one")
    fields.values |= access
    base, target = _base_address(fields)
    offset = number(scope, fields.values.get("offset", zero(types.I16)), types.I16)
    address = _moved(scope, base, offset, types.element_of(target).size)
    extents = parts_of(fields.need("extent"))[::-1]  # from the innermost, as the strides are
    strides = [Value(types.INT, 1)] * len(extents)
    if "stride" in fields.values:
        strides = parts_of(fields.values["stride"])
    if not 0 < len(strides) == len(extents) <= (1 if type is types.MEM1D else DIMENSIONS):
        raise CslError(
            f"a {type} cannot have {len(extents)} extents and {len(strides)} strides", "check them"
        )
    takes_index = fields.flag("wavelet_index_offset")
    if type is types.MEM1D:
        length, stride = number(scope, extents[0], types.U16), _stride(scope, strides[0])
        return descriptor(type, Memory(takes_index=takes_index), address, length, stride)
    lengths = [scope.constant(each, types.U16, "a mem4d_dsd's extent") for each in extents]
    steps = [scope.constant(each, types.I16, "a mem4d_dsd's stride") for each in strides]
    whole, reach = [], 0  # each stride counts from the end of the dimensions within
    for count, step in zip(lengths, steps, strict=True):
        whole.append(step + reach)
        reach += whole[-1] * (count - 1)
    kind = Memory(tuple(zip(lengths, whole[1:], strict=False)), takes_index)
    length = scope.coerce(Value(types.INT, prod(lengths)), types.U16)
    return descriptor(type, kind, address, length, Value(types.I16, whole[0]))


def _circular(scope: Scope, fields: Fields) -> Value:
    base, target = _base_address(fields)
    if isinstance(target, Array) and "wraparound" not in fields.values:
        wraparound = target.length
    else:
        wraparound = scope.constant(fields.need("wraparound"), types.U16, "a circbuf_dsd's wraparound")
    if not 0 < wraparound <= ENDLESS:
        raise CslError(f"a circbuf_dsd cannot wrap around after {wraparound} elements", "check wraparound")
    length = number(scope, fields.need("extent"), types.U16)
    return descriptor(
        types.CIRCBUF, Memory(((wraparound, 0),), is_circular=True), base, length, zero(types.I16)
    )


def parts_of(value: Value) -> list[Value]:
    return list(fields_of(value).values()) if value.type.name == "struct" else [value]


def _stride(scope: Scope, value: Value) -> Value:
    if value.is_known and types.is_integer(value.type) and not -128 <= value.data < 128:
        raise CslError(
            f"the stride {spelled(value.data)} does not fit the 8 bits of a mem1d_dsd", "use a mem4d_dsd"
        )
    return Value(types.I16, number(scope, value, types.I8).data)


def _moved(scope: Scope, pointer: Value, elements: Value, size: int) -> Value:
    if elements.is_known and varying.is_between(elements, 0, 1):
        return pointer
    reach = elements.is_known and varying.arithmetic("*", elements.retyped(types.I32), Value(types.I32, size))
    if reach and pointer.is_known:
        base, shift = (pointer.base, pointer.numbers) if isinstance(pointer, Shifted) else (pointer.data, 0)
        shift = shift + varying.numbers_of(reach)
        lanes = varying.lanes_of(pointer, reach)
        return (
            Shifted(base, shift, lanes) if lanes else Value(types.ADDRESS, base.part(types.U16, None, shift))
        )
    code = scope.code
    word = code.word(reach) if reach else code.aside(Op.MULTIPLY, elements.data, size)
    return Value(types.ADDRESS, code.operate(Op.ADD, machine_types.U16, code.word(pointer), word))


def _on_fabric(scope: Scope, type: Type, fields: Fields) -> Value:
    is_input = type is types.FABIN
    queue_type = types.INPUT_QUEUE if is_input else types.OUTPUT_QUEUE
    if color := fields.values.get("fabric_color"):
        color = scope.coerce(color, types.COLOR)
    if queue := fields.values.get(queue_type.name):
        queue = scope.coerce(queue, queue_type)
        if queue.data == UNASSIGNED:
            raise unassigned(queue_type)
    options = _ZEROED[fields.choice("zero", "first_source", "second_source")]
    if fields.flag("advance_switch"):
        options |= Option.ADVANCE_SWITCH
    if fields.flag("control_transform"):
        options |= Option.MARK_CONTROL if is_input else Option.RESTORE_CONTROL
    kind = Fabric(
        is_input,
        None if queue is None else queue.data if queue.is_known else ANY_QUEUE,
        None if color is None else color.data if color.is_known else ANY_COLOR,
        fields.flag("control") and not is_input,
        _is_packed(fields),
        fields.flag("wavelet_index_offset") and not is_input,
        options,
        fields.priority(),
    )
    late_color = scope.code.retyped(color.data, machine_types.I16) if color and not color.is_known else 0
    length = number(scope, fields.values.get("extent", Value(types.U16, 1)), types.U16)
    late_queue = queue if queue and not queue.is_known else zero(types.ADDRESS)
    return descriptor(type, kind, late_queue, length, Value(types.I16, late_color))


def _changed(scope: Scope, dsd: Value, allowed: tuple[Type, ...], name: str, value: Value) -> Value:
    if dsd.type not in allowed:
        raise mismatch(dsd.type, " or ".join(map(str, allowed)))
    changed = Value(dsd.type, dsd.data | {name: value.retyped(dsd.type.parts[name])})
    if changed.is_known:
        return changed
    type, code = dsd.type.parts[name], scope.code
    assert type.scalar
    field = ir.Arithmetic(temporary(type.scalar), Op.ADD, 0, code.word_or_address(value), charge=Charge.FIELD)
    return Value(dsd.type, dsd.data | {name: Value(type, code.emit(field).result)})


def base_of(scope: Scope, node: Node) -> Value:
    place = scope.place(node)
    base = scope.pointer_to(place) if isinstance(place.type, Array) else scope.read(place)
    if not isinstance(base.type, Pointer) or base.type.target.is_comptime_only:
        raise mismatch(base.type, "an array, or a pointer to data")
    return base


@builtin("set_dsd_base_addr")
def _set_dsd_base_addr(scope: Scope, dsd: Value, base: Node) -> Value:
    return _changed(scope, dsd, (types.MEM1D, types.MEM4D), "address", base_of(scope, base))


@builtin("increment_dsd_offset")
def _increment_dsd_offset(scope: Scope, dsd: Value, offset: Value, element: Type) -> Value:
    if dsd.type not in (types.MEM1D, types.MEM4D) or element.size not in (2, 4):
        raise CslError(
            f"a {dsd.type} cannot move by elements of {element}",
            "give a memory DSD, and a type of 16 or 32 bits",
        )
    address = _moved(scope, dsd.data["address"], number(scope, offset, types.I16), element.size)
    return _changed(scope, dsd, (dsd.type,), "address", address)


@builtin("set_dsd_length")
def _set_dsd_length(scope: Scope, dsd: Value, length: Value) -> Value:
    return _changed(
        scope, dsd, (types.MEM1D, types.FABIN, types.FABOUT), "length", number(scope, length, types.U16)
    )


@builtin("set_dsd_stride")
def _set_dsd_stride(scope: Scope, dsd: Value, stride: Value) -> Value:
    return _changed(scope, dsd, (types.MEM1D,), "stride", _stride(scope, stride))


# The options of operations


def _ending(scope: Scope, fields: Fields) -> tuple[Ending, Value | None]:
    if "activate" in fields.values and "unblock" in fields.values:
        raise CslError("an operation cannot both activate and unblock", "let the activated task do the rest")
    for name, completion, op in (
        ("activate", Completion.ACTIVATE, Op.ACTIVATE),
        ("unblock", Completion.UNBLOCK, Op.UNBLOCK),
    ):
        if name in fields.values:
            id = task_id(scope, fields.values[name], op)
            return Ending(completion, id.type, id.data if id.is_known else None), None if id.is_known else id
    return Ending(), None


def read_settings(scope: Scope, fields: Fields) -> tuple[Settings, dict[str, Whole]]:
    """With the ids of tasks and of a microthread that only the run tells, by the names of their settings."""
    control = fields.struct("on_control", "terminate", "activate", "unblock")
    (ending, task), (on_control, control_task) = _ending(scope, fields), _ending(scope, control)
    thread = fields.values.get("ut_id")
    thread = thread and scope.coerce(thread, types.MICROTHREAD)
    ids = {"ending": task, "on_control": control_task, "thread": thread}
    late = {name: id.data for name, id in ids.items() if id and not id.is_known}
    settings = Settings(
        fields.flag("async"),
        ending,
        on_control if on_control.completion or control.flag("terminate") else None,
        thread.data if thread and thread.is_known else None,
        fields.priority(),
        fields.flag("save_address"),
        tuple(late),
    )
    return settings, late


# FIFOs


def _fifo_buffer(scope: Scope, node: Node) -> Variable:
    place = scope.place(node)
    buffer = (memory.target_of(scope.read(place)) if isinstance(place.type, Pointer) else place).variable
    type = buffer.type if buffer and buffer.is_global and buffer.in_memory else None
    if not (
        buffer and isinstance(type, Array) and type.length and type.element.scalar and type.element.size > 1
    ):
        raise CslError("a FIFO needs a global var array of numbers of 16 or 32 bits", "declare one for it")
    align = scope.build.machine["sram.fifo_align_bytes"]
    if 1 < buffer.align < align:
        rule = f"{buffer.name} has the alignment {buffer.align}, and a FIFO needs {align}"
        raise CslError(rule, "raise it, or drop it")
    buffer.align = max(buffer.align, align)
    return buffer


@builtin("allocate_fifo", Phase.GLOBAL)
def _allocate_fifo(scope: Scope, array: Node, given: Node | None = None) -> Value:
    buffer = _fifo_buffer(scope, array)
    fields = Fields(scope.known(given) if given else None, "a FIFO", *_FIFO_FIELDS)
    on_push, on_pop = map(fields.values.get, _FIFO_TASKS)
    for task in (on_push, on_pop):
        if task and task.type is not types.LOCAL_TASK and not isinstance(task.data, Function):
            raise mismatch(task.type, "a task or a local_task_id")

    def words(name: str, type: Array) -> Variable:
        return hidden_variable(f"{buffer.name}.{name}", type, scope.source, zero(type))

    state = buffer.follower = words("state", Array((len(FifoWord),), types.U32))
    lengths = words("lengths", Array((2,), types.U16))
    actions = tuple(fields.choice(name, *_FIFO_ACTIONS) for name in _FIFO_LIMITS)
    fifo = Fifo(buffer, on_push, on_pop, fields.priority(), state, lengths, actions)
    for name, type in (("dest", types.DSR_DEST), ("src", types.DSR_SRC1)):
        if name in fields.values:
            scope.unit.register(type, fields.known(name, type), scope.source).fifo = fifo
    return Value(types.FIFO, fifo)


def _set_fifo_length(scope: Scope, fifo: Value, length: Value, *, is_written: bool) -> None:
    place = fifo_length(scope.constant(fifo, types.FIFO, "the FIFO"), is_written)
    scope.write(place, number(scope, length, types.U16))


builtin("set_fifo_read_length", Phase.RUN)(partial(_set_fifo_length, is_written=False))
builtin("set_fifo_write_length", Phase.RUN)(partial(_set_fifo_length, is_written=True))
