"""The table of builtins, and how each gets its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, TypeVar

from wsesim.errors import counted
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, old_dialect, spelling_fix, unsupported
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.values import NOTHING, Value
from wsesim.frontends.csl.syntax.tree import Node

F = TypeVar("F", bound=Callable[..., Value | None])
Reader = Callable[[Scope, Node], Any]

# What a parameter gets, by its annotation. Types and strings must be known at compile time.
_READERS: dict[str, Reader] = {
    "Value": lambda scope, node: scope.evaluate(node),
    "Type": Scope.type_of,
    "str": Scope.text_of,
    "Node": lambda scope, node: node,  # for a builtin that must see how its argument is written
}
_REFUSED = {
    **dict.fromkeys(("fnormh", "fnorms", "addc16"), "what it does is not public"),
    "bind_rotating_tasks": "the manual does not say whether its second task takes the wavelet",
    "export": "nothing is linked",
}


@dataclass(frozen=True)
class Builtin:
    function: Callable[..., Value | None]
    readers: list[Reader]  # the last also serves any further arguments
    least: int
    most: int | None
    phases: tuple[Phase, ...]


BUILTINS: dict[str, Builtin] = {}


def builtin(name: str, *phases: Phase) -> Callable[[F], F]:
    """Make a function the builtin `@name`. If `phases` are given, it is refused in all others.

    The function takes the scope, and then each argument as its annotation says: see `_READERS`.
    """

    def enter(function: F) -> F:
        _, *parameters = inspect.signature(function).parameters.values()
        plain = [each for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        rest = [each for each in parameters if each.kind is each.VAR_POSITIONAL]
        readers = [_READERS[each.annotation.removesuffix(" | None")] for each in plain + rest]
        least = sum(each.default is each.empty for each in plain)
        BUILTINS[name] = Builtin(function, readers, least, None if rest else len(plain), phases)
        return function

    return enter


def call_builtin(scope: Scope, name: str, arguments: list[Node]) -> Value:
    if (found := BUILTINS.get(name)) is None:
        raise _unknown(name)
    if len(arguments) < found.least or (found.most is not None and len(arguments) > found.most):
        raise CslError(f"@{name} takes {_arity(found)}, and this gives {len(arguments)}", "match them")
    if found.phases:
        scope.only_in(*found.phases)
    readers = chain(found.readers, repeat(found.readers[-1])) if found.readers else ()
    given = [read(scope, node) for read, node in zip(readers, arguments, strict=False)]
    return found.function(scope, *given) or NOTHING


def _unknown(name: str) -> CslError:
    if name == "bind_task":
        return old_dialect(f"@{name}")
    if name in _REFUSED:
        return unsupported(f"@{name}, since {_REFUSED[name]}", "use plain code")
    return CslError(f"there is no builtin @{name}", spelling_fix(name, BUILTINS))


def _arity(found: Builtin) -> str:
    if found.most is None:
        return f"at least {counted(found.least, 'argument')}"
    return ("" if found.least == found.most else f"{found.least} to ") + counted(found.most, "argument")
