"""The table of builtins."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from wsesim.errors import suggest
from wsesim.frontends.csl.device.build import old_dialect
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language.values import NOTHING, Value
from wsesim.frontends.csl.syntax.tree import Node

F = TypeVar("F", bound=Callable[..., Value | None])

_NOT_PUBLIC = ("fnormh", "fnorms", "addc16")
_OF_SDK_0 = ("bind_task",)


@dataclass(frozen=True)
class Builtin:
    function: Callable[..., Value | None]
    least: int
    most: float
    takes_nodes: bool


BUILTINS: dict[str, Builtin] = {}


def builtin(name: str, takes_nodes: bool = False) -> Callable[[F], F]:
    """The function takes a scope and the arguments: their values, unless it must see how they are written."""

    def enter(function: F) -> F:
        parameters: list[Any] = list(inspect.signature(function).parameters.values())[1:]
        plain = [each for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        most = math.inf if any(each.kind is each.VAR_POSITIONAL for each in parameters) else len(plain)
        BUILTINS[name] = Builtin(
            function, sum(each.default is each.empty for each in plain), most, takes_nodes
        )
        return function

    return enter


def call_builtin(scope: Scope, name: str, arguments: list[Node]) -> Value:
    if (found := BUILTINS.get(name)) is None:
        if name in _OF_SDK_0:
            raise old_dialect(f"@{name}")
        if name in _NOT_PUBLIC:
            raise unsupported(f"@{name}, since what it does is not public", "use plain code")
        fix = suggest(name, BUILTINS)
        raise CslError(f"there is no builtin @{name}", fix if len(fix) < 100 else "check its spelling")
    if not found.least <= len(arguments) <= found.most:
        count = f"{found.least}" if found.least == found.most else f"{found.least} to {found.most}"
        raise CslError(f"@{name} takes {count} arguments, and this gives {len(arguments)}", "match them")
    return (
        found.function(
            scope, *(arguments if found.takes_nodes else [scope.evaluate(each) for each in arguments])
        )
        or NOTHING
    )
