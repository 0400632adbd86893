"""Builtins of wsesim's own, through which its libraries reach the simulated machine."""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Scalar
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.builtins.tasks import queues_of, task_id
from wsesim.frontends.csl.device.fields import fields_of
from wsesim.frontends.csl.device.operands import with_queue
from wsesim.frontends.csl.device.routes import sides
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import constants, memory, operators, types, varying
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Float, Type
from wsesim.frontends.csl.language.values import Value, place_of, struct_of
from wsesim.frontends.csl.syntax.tree import Node
from wsesim.image import isa
from wsesim.image.debug import Message, Piece
from wsesim.image.functions import Function
from wsesim.image.isa import Op, Setting

_PRINTED_AS = {types.INT: types.I32, types.FLOAT: types.F32, types.BF16: types.F32}
_FORMAT = re.compile(r"\{\{|\{(\w*)\}")


@builtin("wsesim_release_host", Phase.RUN)
def _release_host(scope: Scope) -> None:
    scope.code.emit(ir.ReleaseHost())


@builtin("wsesim_stream", Phase.SETUP)
def _stream(scope: Scope, color: Value) -> None:
    """The host streams on a color, given as one or by its number."""
    if color.type is not types.VOID:
        scope.unit.streams[operators.bitcast(scope, color, types.U16).data] = scope.source


@builtin("wsesim_coordinate")
def _coordinate(scope: Scope, axis: Value) -> Value:
    """0 for the PE's column in the rectangle, and 1 for its row."""
    register = isa.Y if scope.constant(axis, types.U16, "the axis") else isa.X
    given = Scalar(ir.fixed_register(register), machine_types.U16)
    reading = ir.Arithmetic(temporary(machine_types.U16), Op.ADD, given, 0, charge=Charge.COORDINATE)
    return Value(types.U16, scope.code.emit(reading).result)


@builtin("wsesim_place")
def _place(scope: Scope, axis: Value) -> Value:
    """The same at compile time."""
    if (group := scope.job.group) is None:
        raise CslError("this belongs in a PE's code, and the layout runs it", "move it to the PE's file")
    y, x = group.pes
    return varying.made(types.U16, y if scope.constant(axis, types.U16, "the axis") else x, group.lanes)


@builtin("wsesim_spare_queue")
def _spare_queue(scope: Scope, type: Type, number: Value) -> Value:
    """One of those that the program does not name."""
    return Value(type, isa.QUEUES + scope.constant(number, types.U16, "the number"))


@builtin("wsesim_constant")
def _constant(scope: Scope, name: str) -> Value:
    """One of the machine's whole numbers, or an array for a list of them."""
    value = scope.build.machine[name]
    if isinstance(value, int):
        return Value(types.INT, value)
    return Value(types.Array((len(value),), types.U16), [Value(types.U16, each) for each in value])


@builtin("wsesim_bytes")
def _bytes(scope: Scope, type: Type) -> Value:
    """A type's `size`, and its `alignment`."""
    if type.is_comptime_only:
        raise CslError(f"a {type} exists only at compile time, and has no size", "name a type of data")
    return struct_of({"size": Value(types.INT, type.size), "alignment": Value(types.INT, type.align)})


@builtin("wsesim_support")
def _support(scope: Scope, name: str, *arguments: Value) -> Value:
    """Call a function of <wsesim/support>, whose variables all the modules of a PE share."""
    return scope.support(name, *arguments)


@builtin("wsesim_timestamp")
def _timestamp(scope: Scope, words: Value) -> None:
    """The cycle counter goes to three words, from its lowest."""
    code, first = scope.code, memory.target_of(scope.coerce(words, types.ADDRESS))
    parts = code.timestamp()
    with code.free():
        for word, part in enumerate(parts):
            memory.store(code, first.part(types.U16, None, 2 * word), Value(types.U16, part))


@builtin("wsesim_free")
def _free(scope: Scope, node: Node) -> Value:
    """What the chip does as a part of something else. It may hold no loop and no call that is not inline."""
    if scope.is_comptime:
        return scope.evaluate(node)
    with scope.code.free():
        return scope.evaluate(node)


@builtin("wsesim_math")
def _math(scope: Scope, name: str, a: Value, b: Value | None = None) -> Value:
    """A `Function` on floats, by its name in small letters."""
    function, type = Function[name.upper()], a.type
    if not types.is_float(type):
        raise mismatch(type, "a float")
    b = b and scope.coerce(b, type)
    if not (a.is_known and (b is None or b.is_known)):
        return operators.compute(scope, function, a, b)
    return varying.each(partial(_computed, function), a, *filter(None, [b]))


def _computed(function: Function, a: Value, b: Value | None = None) -> Value:
    assert function.meaning.floats
    try:
        result = float(function.meaning.floats(a.data, b.data if b else 0.0, 0.0))
    except (OverflowError, ValueError) as error:
        is_pole = function is Function.LOGARITHM and a.data == 0
        result = -np.inf if is_pole else np.inf if isinstance(error, OverflowError) else np.nan
    return Value(a.type, constants.fitted(result, a.type))


@builtin("wsesim_print", Phase.RUN)
def _print(scope: Scope, template: str, arguments: Value) -> None:
    """Text for the simulator's log. The format is that of <simprint>, where {s} stands for a string."""
    values, end = iter(fields_of(arguments).values()), 0
    pieces: list[Piece] = []
    scalars: list[Scalar] = []
    for match in _FORMAT.finditer(template):
        pieces.append(template[end : match.start()] + "{" * (match[0] == "{{"))
        end = match.end()
        if match[0] == "{{":
            continue
        if (value := next(values, None)) is None:
            raise CslError("the format has more places than there are arguments", "match them")
        if match[0] == "{s}":
            string = scope.constant(value, types.STRING, "a string")
            pieces.append(string.decode(errors="replace").partition("\0")[0])
        else:
            scalar, spec = _printed(scope, value, match[1])
            pieces.append((scalar.type.code, spec))
            scalars.append(scalar)
    if next(values, None):
        raise CslError("the format has fewer places than there are arguments", "match them")
    message = Message(tuple(piece for piece in (*pieces, template[end:]) if piece))
    scope.code.emit(ir.Report(message, scalars, charge=Charge.FREE))


def _printed(scope: Scope, value: Value, letter: str) -> tuple[Scalar, str]:
    """A number in a register, with Python's format for it."""
    value = operators.cast(scope, value, _PRINTED_AS.get(value.type, value.type))
    type, bits = value.type, 8 * value.type.size
    specs = {"f": ""} if isinstance(type, Float) else {"d": "", "X": f"0{bits // 4}X", "b": f"0{bits}b"}
    if type.scalar is None or letter not in specs:
        fix = "use {d}, {X} or {b} for integers, and {f} for floats"
        raise CslError(f"{{{letter}}} cannot print a {type}", fix)
    return scope.code.retyped(scope.code.word(value), type.scalar), specs[letter]


@builtin("wsesim_unsupported")
def _unsupported(scope: Scope, what: str) -> None:
    raise unsupported(what)


@builtin("wsesim_require", Phase.RUN)
def _require(scope: Scope, condition: Value, rule: str, fix: str) -> None:
    """An assertion at run time whose fault says what is wrong."""
    scope.code.require(condition, rule, fix)


@builtin("wsesim_sides")
def _sides(scope: Scope, directions: Value) -> Value:
    """A known direction, or a tuple or an array of them, as the mask that a route's setting has."""
    if not directions.is_known:
        raise unsupported("directions that are known only at run time")
    return varying.each(lambda each: Value(types.U16, sides(each)), directions)


def _setting(scope: Scope, name: Value) -> int:
    """By its name in small letters, or by the number of a switch's position."""
    if name.type is types.STRING:
        return Setting[name.data.decode().upper()]
    return scope.constant(name, types.U16, "a position")


@builtin("wsesim_read", Phase.RUN)
def _read(scope: Scope, name: Value, index: Value) -> Value:
    result, code = temporary(machine_types.U32), scope.code
    code.emit(ir.Configure(Op.READ_SETTING, code.word(index), position=_setting(scope, name), result=result))
    return Value(types.U32, result)


@builtin("wsesim_write")
def _write(scope: Scope, name: Value, index: Value, value: Value) -> None:
    setting = _setting(scope, name)
    if scope.phase is Phase.SETUP and setting == Setting.MAIN_PRIORITY:
        scope.unit.kernel.main_priority = value.data
        return
    scope.only_in(Phase.RUN)
    code, machine = scope.code, scope.build.machine
    adds_position = 0 < setting < isa.SWITCH_POSITIONS and value.data != 0
    if adds_position and index.is_known and index.data not in machine["router.switch_colors"]:
        fix = f"use one of {', '.join(map(str, machine['router.switch_colors']))}"
        raise CslError(f"color {index.data} has no switch on {machine.name}", fix)
    # The chip reads the register, changes it and writes it back. So the effect comes after the time.
    code.emit(ir.Configure(Op.READ_SETTING, 0, position=Setting.HALTED, result=temporary(machine_types.U32)))
    code.emit(ir.Configure(Op.WRITE_SETTING, code.word(index), code.word(value), setting, charge=Charge.FREE))


@builtin("wsesim_prioritise", Phase.RUN, Phase.SETUP)
def _prioritise(scope: Scope, task: Value, is_urgent: Value) -> None:
    id, tile = task_id(scope, task, Op.BLOCK), scope.unit
    if scope.phase is Phase.SETUP:

        def act() -> None:
            if each := tile.task(id.type, id.data):
                each.is_urgent = bool(is_urgent.data)

        tile.at_start.append(act)
        return
    number, value = scope.code.word(id), scope.code.word(is_urgent)

    def emit(code: Code, task: ir.Task | None) -> None:
        if task:
            slot = int(task.id or 0) + isa.QUEUE_TASKS * (task.kind is ir.TaskKind.DATA)
            code.emit(ir.Configure(Op.WRITE_SETTING, slot, value, Setting.URGENT))

    scope.code.later(lambda code: tile.with_task(code, id.type, number, lambda task: emit(code, task), False))


@builtin("wsesim_release_color", Phase.RUN)
def _release_color(scope: Scope, color: Value) -> None:
    scope.code.emit(ir.Configure(Op.RELEASE_COLOR, scope.code.word(color)))


@builtin("wsesim_tie", Phase.RUN)
def _tie(scope: Scope, queue: Value, color: Value) -> None:
    """Give a queue another color, which may be a number."""
    queues, number = queues_of(scope, queue), scope.code.word(color)
    op, id = Op.TIE_INPUT if queue.type is types.INPUT_QUEUE else Op.TIE_OUTPUT, scope.code.word(queue)
    queues.retied |= {id} if isinstance(id, int) else set(queues.initial)

    def emit(code: Code, id: int) -> None:
        code.emit(ir.Configure(op, number, queue=queues.serve(id, None, code.source)[0]))

    scope.code.later(lambda code: with_queue(code, queue, partial(emit, code)))


@builtin("wsesim_flushed")
def _flushed(scope: Scope) -> Value:
    """A pointer to the word with a bit for each flushed input queue, and then each flushed output queue."""
    return scope.pointer_to(place_of(scope.unit.flushed))
