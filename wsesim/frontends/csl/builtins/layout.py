"""Builtins that place code on PEs, route colors, and tell the host of symbols."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from wsesim.backend.mesh import check_mesh
from wsesim.errors import suggest
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.device.build import Function
from wsesim.frontends.csl.device.fields import fields_of
from wsesim.frontends.csl.device.journal import Pes, Postponed
from wsesim.frontends.csl.device.rectangle import Rectangle, TileCode
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import memory, types, varying
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Pointer, Signature, Type
from wsesim.frontends.csl.language.values import BOOLS, Value, Variable, place_of, struct_of
from wsesim.frontends.csl.syntax.tree import Node

MAX_EXPORTED_PARAMETERS = 15


@builtin("set_rectangle", Phase.LAYOUT)
def _set_rectangle(scope: Scope, columns: Value, rows: Value) -> None:
    if scope.build.rectangle:
        raise CslError(f"the rectangle is already set at {scope.build.rectangle.source}", "set it once")
    width, height = (scope.constant(each, types.I32, "the rectangle") for each in (columns, rows))
    if min(width, height) < 1:
        raise CslError("a rectangle needs a width and a height of 1 or more", "check them")
    check_mesh(width, height, scope.build.machine, scope.source)
    scope.build.rectangle = Rectangle(width, height, scope.source)


@builtin("get_rectangle")
def _get_rectangle(scope: Scope) -> Value:
    def pair(width: int, height: int) -> dict[str, Value]:
        return {"width": Value(types.U16, width), "height": Value(types.U16, height)}

    build, rectangle = scope.build, scope.rectangle
    fabric = build.fabric or build.machine.room
    around = {"fabric": struct_of(pair(*fabric)), "offsets": struct_of(pair(*build.offsets))}
    return struct_of(pair(rectangle.width, rectangle.height) | around)


def _set_up(scope: Scope, x: Value, y: Value, color: int | None, apply: Callable[[Pes], None]) -> None:
    build, rectangle = scope.build, scope.rectangle
    x, y = scope.coerce(x, types.INT), scope.coerce(y, types.INT)
    if not (varying.is_between(x, 0, rectangle.width) and varying.is_between(y, 0, rectangle.height)):
        rule = f"PE ({x.data}, {y.data}) is outside the rectangle of {rectangle.width} x {rectangle.height}"
        raise CslError(rule, "check the coordinates")
    build.steps, build.pes_set_up = 0, build.pes_set_up + 1
    if build.postponed is None:
        apply((y.data, x.data))
    else:
        build.postponed.append(Postponed(color, x, y, apply))


@builtin("set_tile_code", Phase.LAYOUT)
def _set_tile_code(
    scope: Scope, x: Value, y: Value, name: str | None = None, parameters: Value | None = None
) -> None:
    if name is None:  # the layout's own file, with its own parameters
        module, path = scope.module, scope.module.file.path
        keys = [key for key in module.given if key in module.file.parameters]
        given = {key: scope.read(place_of(scope.member(module, key))) for key in keys}
    else:
        path, given = scope.find(name), fields_of(parameters) if parameters else {}
    _set_up(scope, x, y, None, partial(scope.rectangle.set_code, TileCode(path, given, scope.source)))
    scope.build.watcher.on_progress("PEs", scope.rectangle.placed, scope.rectangle.placement.size)


@builtin("set_color_config", Phase.LAYOUT)
def _set_color_config(scope: Scope, x: Value, y: Value, color: Value, config: Value) -> None:
    id, routes = scope.constant(color, types.COLOR, "the color"), scope.rectangle.routes
    number = routes.read(config, scope.source)
    _set_up(scope, x, y, id, lambda pes: routes.set(id, varying.numbers_of(number), pes))


@builtin("set_local_color_config", Phase.SETUP)
def _set_local_color_config(scope: Scope, color: Value, config: Value) -> None:
    number = scope.rectangle.routes.read(config, scope.source)
    scope.unit.configs.append((scope.constant(color, types.COLOR, "the color"), number))


@builtin("get_filter_id")
def _get_filter_id(scope: Scope, color: Value) -> Value:
    """Each color has its own filter here."""
    return Value(types.U16, scope.constant(color, types.COLOR, "the color"))


@builtin("export_name", Phase.LAYOUT)
def _export_name(scope: Scope, name: str, type: Type, is_mutable: Value | None = None) -> None:
    scope.build.refuse_batch()
    if name in scope.build.exported:
        raise CslError(f"{name} is already exported at {scope.build.exported[name][1]}", "drop one")
    if isinstance(type, Signature) and len(type.parameters) > MAX_EXPORTED_PARAMETERS:
        rule = f"an exported function has over {MAX_EXPORTED_PARAMETERS} parameters"
        raise CslError(rule, "copy the rest to an array")
    if not isinstance(type, Signature) and not (type.scalar and is_mutable):
        fix = f'export a pointer, as in @export_name("{name}", [*]f32, true)'
        raise CslError("exported data needs a scalar or a pointer type, and whether it is mutable", fix)
    if is_mutable:
        scope.constant(is_mutable, types.BOOL, "this")
    scope.build.exported[name] = type, scope.source


@builtin("export_symbol", Phase.SETUP)
def _export_symbol(scope: Scope, node: Node, name: str | None = None) -> None:
    place, key = scope.place(node), node.parts[-1] if name is None else name
    variable = place.variable
    if not (variable and variable.is_global and variable.value and place.path == () and isinstance(key, str)):
        raise CslError("only a global variable or a function can be exported", "name one")
    if key not in scope.build.exported:
        known = suggest(key, scope.build.exported)
        fix = known if known.startswith("did") else f'add @export_name("{key}", ...) to the layout block'
        raise CslError(f"the layout does not export the name {key}", fix)
    type, source = scope.build.exported[key]
    if type != variable.type:
        raise CslError(f"{key} is a {variable.type}, and {source} exports it as {type}", "match the types")
    if key in scope.unit.exports:
        raise CslError(f"{key} is exported twice", "drop one")
    scope.unit.exports[key] = variable.value if isinstance(variable.value.data, Function) else variable


def _symbols(scope: Scope) -> dict[int, Variable]:
    """The data that this PE exports, by its id: its place among the layout's names."""
    exports = {id: scope.unit.exports.get(name) for id, name in enumerate(scope.build.exported)}
    return {id: each for id, each in exports.items() if isinstance(each, Variable)}


@builtin("get_symbol_id")
def _get_symbol_id(scope: Scope, node: Node) -> Value:
    variable, exports = scope.place(node).variable, scope.unit.exports
    for id, name in enumerate(scope.build.exported):
        if variable and name in exports and (exports[name] is variable or exports[name] is variable.value):
            return Value(types.U16, id)
    raise CslError("this symbol is not exported", "give it to @export_symbol first")


def _chosen(scope: Scope, id: Value, type: Type, symbols: dict[int, Variable]) -> Value:
    code, result = scope.code, memory.registers_for(type)
    code.choose(
        code.word(scope.coerce(id, types.U16)),
        symbols,
        lambda symbol: memory.move(code, result, scope.read(place_of(symbol))),
        lambda: code.fail(f"no exported {type} has this id", "take the id from @get_symbol_id"),
    )
    return result


@builtin("get_symbol_value", Phase.RUN)
def _get_symbol_value(scope: Scope, type: Type, id: Value) -> Value:
    return _chosen(scope, id, type, {id: each for id, each in _symbols(scope).items() if each.type == type})


def _tensors(scope: Scope) -> dict[int, Variable]:
    return {id: each for id, each in _symbols(scope).items() if isinstance(each.type, Pointer)}


@builtin("get_tensor_ptr", Phase.RUN)
def _get_tensor_ptr(scope: Scope, id: Value) -> Value:
    return _chosen(scope, id, types.ADDRESS, _tensors(scope))


@builtin("has_exported_tensors", Phase.RUN)
def _has_exported_tensors(scope: Scope) -> Value:
    return BOOLS[bool(_tensors(scope))]


@builtin("rpc", Phase.SETUP)
def _rpc(scope: Scope, id: Value) -> None:
    """Launches reach a PE without a task of the program's."""
