"""Builtins that name and load descriptor registers, and those that reach configuration registers."""

from __future__ import annotations

from wsesim.backend import ir
from wsesim.frontends.csl.builtins.descriptors import SETTINGS, base_of, parts_of, read_settings
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.device.descriptors import Load, Register
from wsesim.frontends.csl.device.fields import Fields
from wsesim.frontends.csl.device.operands import loaded
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.constants import spelled
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Type
from wsesim.frontends.csl.language.values import Value
from wsesim.frontends.csl.syntax.tree import Node

REGISTERS = 32  # in each file, as far as a program may name them


@builtin("get_dsr")
def _get_dsr(scope: Scope, type: Type, id: Value) -> Value:
    if type not in types.DSRS:
        raise mismatch(type, "a type such as dsr_dest")
    if id.type in types.DSRS and type.name == id.type.name.replace("dsr_", "dsr_fifo_"):
        return Value(type, id.data)
    if not 0 <= (index := scope.constant(id, types.INT, "a register's id")) < REGISTERS:
        raise CslError(f"there is no {type} {spelled(index)}", f"use 0 to {REGISTERS - 1}")
    return Value(type, index)


@builtin("get_xdsr")
def _get_xdsr(scope: Scope, id: Value) -> Value:
    return Value(types.XDSR, scope.constant(id, types.U16, "a register's id"))


@builtin("get_sr")
def _get_sr(scope: Scope, id: Value) -> Value:
    return Value(types.SR, scope.constant(id, types.U16, "a register's id"))


def register_of(scope: Scope, dsr: Value) -> Register:
    if dsr.type not in types.DSRS:
        raise mismatch(dsr.type, "a DSR")
    return scope.unit.register(dsr.type, dsr.data, scope.source)


def _set_register(scope: Scope, register: Register, fields: dict[str, Value]) -> None:
    for name, value in fields.items():
        place = register.place(name)
        if scope.phase is Phase.SETUP:
            memory.update(place, value.retyped(place.type))
        else:
            with scope.code.free():
                memory.store(scope.code, place, value.retyped(place.type))


@builtin("load_to_dsr", Phase.RUN, Phase.SETUP)
def _load_to_dsr(scope: Scope, dsr: Value, dsd: Value, given: Value | None = None) -> None:
    if dsd.type is types.CIRCBUF:
        raise CslError("a circbuf_dsd needs an XDSR too", "use @load_to_dsr_xdsr")
    _load(scope, dsr, dsd, given)


# A simulated register holds a whole descriptor, so the further ones that these name stay unused.
@builtin("load_to_dsr_xdsr", Phase.RUN, Phase.SETUP)
def _load_to_dsr_xdsr(scope: Scope, dsr: Value, xdsr: Value, dsd: Value, given: Value | None = None) -> None:
    scope.constant(xdsr, types.XDSR, "the XDSR")
    _load(scope, dsr, scope.coerce(dsd, types.CIRCBUF), given)


@builtin("load_to_dsr_xdsr_sr", Phase.RUN, Phase.SETUP)
def _load_to_dsr_xdsr_sr(
    scope: Scope, dsr: Value, xdsr: Value, strides: Value, dsd: Value, given: Value | None = None
) -> None:
    scope.constant(xdsr, types.XDSR, "the XDSR")
    for each in parts_of(strides):
        scope.constant(each, types.SR, "a stride register")
    _load(scope, dsr, scope.coerce(dsd, types.MEM4D), given)


def _load(scope: Scope, dsr: Value, dsd: Value, given: Value | None) -> None:
    register, tile = register_of(scope, dsr), scope.unit
    if dsd.type not in types.DESCRIPTORS:
        raise mismatch(dsd.type, "a DSD")
    wrong_way = types.FABIN if dsr.type is types.DSR_DEST else types.FABOUT
    if "fifo" in dsr.type.name or dsd.type is wrong_way:
        fix = "send from a dsr_dest, and receive in a source"
        raise CslError(f"a {dsd.type} cannot be loaded to a {dsr.type}", fix)
    options = Fields(given, "@load_to_dsr", *SETTINGS, "save_address", "single_step")
    settings, late = read_settings(scope, options)
    for name, id in late.items():
        with scope.code.free():
            memory.store(scope.code, register.late_place(name), Value(types.U16, id))
    kind = dsd.data["kind"]
    load = Load(tile.origin(kind), settings, register.numbers.setdefault(settings, len(register.numbers) + 1))
    register.loads[load] = None
    numbered = {
        "kind": Value(types.U16, tile.number(kind)) if kind.is_known else kind,
        "load": Value(types.U16, load.number),
    }
    _set_register(scope, register, dsd.data | numbered)
    if scope.phase is Phase.RUN:
        scope.code.emit(ir.Describe([loaded(scope.code, dsd, has_options=bool(given and given.data))]))
        scope.code.loaded[register] = load


@builtin("set_dsr_base_addr", Phase.RUN, Phase.SETUP)
def _set_dsr_base_addr(scope: Scope, dsr: Value, base: Node) -> None:
    _set_register(scope, register_of(scope, dsr), {"address": base_of(scope, base)})
    if scope.phase is Phase.RUN:
        scope.code.emit(ir.Describe([ir.Descriptor(())]))


# Configuration registers. Each may be told the ranges in which its address lies, which changes nothing here.


@builtin("get_config")
@builtin("get_config_unchecked")
def _get_config(scope: Scope, address: Value, ranges: Value | None = None) -> Value:
    return scope.support("registers.read", _byte_address(scope, address))


@builtin("set_config")
@builtin("set_config_unchecked")
def _set_config(scope: Scope, address: Value, value: Value, ranges: Value | None = None) -> None:
    scope.support("registers.write", _byte_address(scope, address), value)


def _byte_address(scope: Scope, address: Value) -> Value:
    if scope.phase is Phase.SETUP:
        raise unsupported("configuration registers in a comptime block", "use <tile_config>")
    scope.only_in(Phase.RUN)
    with scope.code.free():
        return scope.support("registers.from_words", address)
