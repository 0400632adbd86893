"""Builtins that place code on PEs, route colors, and tell the host of symbols."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from wsesim.backend.mesh import check_mesh
from wsesim.errors import suggest
from wsesim.frontends.csl.builtins.general import text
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


@builtin("set_rectangle")
def _set_rectangle(scope: Scope, *size: Value) -> None:
    scope.only_in(Phase.LAYOUT)
    if scope.build.rectangle:
        raise CslError(f"the rectangle is already set at {scope.build.rectangle.source}", "set it once")
    numbers = [scope.constant(each, types.INT, "the rectangle") for each in size]
    if len(numbers) != 2 or min(numbers) < 1:
        raise CslError("a rectangle needs a width and a height of 1 or more", "check them")
    check_mesh(numbers[0], numbers[1], scope.build.machine, scope.source)
    scope.build.rectangle = Rectangle(numbers[0], numbers[1], scope.source)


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
    build.steps, build.settings = 0, build.settings + 1
    if build.postponed is None:
        apply((y.data, x.data))
    else:
        build.postponed.append(Postponed(color, x, y, apply))


@builtin("set_tile_code")
def _set_tile_code(
    scope: Scope, x: Value, y: Value, name: Value | None = None, parameters: Value | None = None
) -> None:
    scope.only_in(Phase.LAYOUT)
    importer = scope.module.file.path
    path = scope.build.find(text(scope, name), importer, scope.job.root) if name else importer
    given = fields_of(parameters) if parameters else {} if name else scope.module.given
    _set_up(scope, x, y, None, partial(scope.rectangle.set_code, TileCode(path, given, scope.source)))
    scope.build.watcher.on_progress("PEs", scope.rectangle.placed, scope.rectangle.placement.size)


@builtin("set_color_config")
def _set_color_config(scope: Scope, x: Value, y: Value, color: Value, config: Value) -> None:
    scope.only_in(Phase.LAYOUT)
    id, routes = scope.constant(color, types.COLOR, "the color"), scope.rectangle.routes
    number = routes.read(config, scope.source)
    _set_up(scope, x, y, id, lambda pes: routes.set(id, varying.numbers_of(number), pes))


@builtin("set_local_color_config")
def _set_local_color_config(scope: Scope, color: Value, config: Value) -> None:
    scope.only_in(Phase.SETUP)
    number = scope.rectangle.routes.read(config, scope.source)
    scope.unit.configs.append((scope.constant(color, types.COLOR, "the color"), number))


@builtin("get_filter_id")
def _get_filter_id(scope: Scope, color: Value) -> Value:
    """Each color has its own filter here."""
    return Value(types.U16, scope.constant(color, types.COLOR, "the color"))


@builtin("export_name")
def _export_name(scope: Scope, name: Value, spelled: Value, is_mutable: Value | None = None) -> None:
    scope.only_in(Phase.LAYOUT)
    scope.build.do_once()
    key, type = text(scope, name), scope.constant(spelled, types.TYPE, "the type")
    if key in scope.build.exported:
        raise CslError(f"{key} is already exported at {scope.build.exported[key][2]}", "drop one")
    if isinstance(type, Signature) and len(type.parameters) > MAX_EXPORTED_PARAMETERS:
        raise CslError(
            f"an exported function has over {MAX_EXPORTED_PARAMETERS} parameters", "copy the rest to an array"
        )
    if not isinstance(type, Signature) and not (type.scalar and is_mutable):
        fix = f'export a pointer, as in @export_name("{key}", [*]f32, true)'
        raise CslError("exported data needs a scalar or a pointer type, and whether it is mutable", fix)
    scope.build.exported[key] = (
        type,
        bool(is_mutable and scope.constant(is_mutable, types.BOOL, "this")),
        scope.source,
    )


@builtin("export_symbol", takes_nodes=True)
def _export_symbol(scope: Scope, node: Node, name: Node | None = None) -> None:
    scope.only_in(Phase.SETUP)
    place = scope.place(node)
    variable = place.variable
    if not (variable and variable.is_global and variable.value and place.path == ()):
        raise CslError("only a global variable or a function can be exported", "name one")
    key = text(scope, scope.known(name)) if name else node.parts[-1]
    if key not in scope.build.exported:
        known = suggest(key, scope.build.exported)
        fix = known if known.startswith("did") else f'add @export_name("{key}", ...) to the layout block'
        raise CslError(f"the layout does not export the name {key}", fix)
    type, _, source = scope.build.exported[key]
    if type != variable.type:
        raise CslError(f"{key} is a {variable.type}, and {source} exports it as {type}", "match the types")
    if key in scope.unit.exports:
        raise CslError(f"{key} is exported twice", "drop one")
    scope.unit.exports[key] = variable.value if isinstance(variable.value.data, Function) else variable


def _symbols(scope: Scope) -> dict[int, Variable]:
    """The data that this PE exports, by its id: its place among the layout's names."""
    exports = {id: scope.unit.exports.get(name) for id, name in enumerate(scope.build.exported)}
    return {id: each for id, each in exports.items() if isinstance(each, Variable)}


@builtin("get_symbol_id", takes_nodes=True)
def _get_symbol_id(scope: Scope, node: Node) -> Value:
    variable, exports = scope.place(node).variable, scope.unit.exports
    for id, name in enumerate(scope.build.exported):
        if variable and name in exports and (exports[name] is variable or exports[name] is variable.value):
            return Value(types.U16, id)
    raise CslError("this symbol is not exported", "give it to @export_symbol first")


def _chosen(scope: Scope, id: Value, type: Type, symbols: dict[int, Variable]) -> Value:
    scope.only_in(Phase.RUN)
    code, result = scope.code, memory.registers_for(type)
    code.choose(
        code.word(scope.coerce(id, types.U16)),
        symbols,
        lambda symbol: memory.move(code, result, scope.read(place_of(symbol))),
        lambda: code.fail(f"no exported {type} has this id", "take the id from @get_symbol_id"),
    )
    return result


@builtin("get_symbol_value")
def _get_symbol_value(scope: Scope, spelled: Value, id: Value) -> Value:
    type = scope.constant(spelled, types.TYPE, "the type")
    return _chosen(scope, id, type, {id: each for id, each in _symbols(scope).items() if each.type == type})


def _tensors(scope: Scope) -> dict[int, Variable]:
    return {id: each for id, each in _symbols(scope).items() if isinstance(each.type, Pointer)}


@builtin("get_tensor_ptr")
def _get_tensor_ptr(scope: Scope, id: Value) -> Value:
    return _chosen(scope, id, types.ADDRESS, _tensors(scope))


@builtin("has_exported_tensors")
def _has_exported_tensors(scope: Scope) -> Value:
    scope.only_in(Phase.RUN)
    return BOOLS[bool(_tensors(scope))]


@builtin("rpc")
def _rpc(scope: Scope, id: Value) -> None:
    """Launches reach a PE without a task of the program's."""
    scope.only_in(Phase.SETUP)
