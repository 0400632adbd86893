"""Reading the structs in which builtins take their options."""

from __future__ import annotations

from typing import Any

from wsesim.errors import suggest
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.coercion import coerced, mismatch
from wsesim.frontends.csl.language.context import NOT_KNOWN
from wsesim.frontends.csl.language.types import Type
from wsesim.frontends.csl.language.values import Value

_PRIORITIES = {"low": 0, "medium": 2, "high": 4}


def fields_of(value: Value) -> dict[Any, Value]:
    if not (isinstance(value.data, dict) and value.type.name == "struct"):
        raise mismatch(value.type, "a struct")
    return value.data


class Fields:
    """A field whose value is `{}` counts as absent."""

    def __init__(self, value: Value | None, what: str, *names: str) -> None:
        given = fields_of(value) if value else {}
        self.values = {name: each for name, each in given.items() if each.type is not types.VOID}
        self._what = what
        for name in given.keys() - set(names):
            raise CslError(f"{what} has no field {name}", suggest(str(name), names))

    def need(self, name: str) -> Value:
        if name not in self.values:
            raise CslError(f"{self._what} needs the field {name}", f"add .{name} = ...")
        return self.values[name]

    def known(self, name: str, type: Type, default: Any = None) -> Any:
        if name not in self.values:
            return default
        if not self.values[name].is_known:
            raise CslError(f"{name} must be known at compile time", NOT_KNOWN)
        return coerced(self.values[name], type).data

    def flag(self, name: str) -> bool:
        return self.known(name, types.BOOL, False)

    def number(self, name: str) -> int:
        return self.known(name, types.U16, 0)

    def priority(self) -> int | None:
        """A microthread's."""
        level = self.choice("priority", *_PRIORITIES)
        return _PRIORITIES[level] if level else None

    def struct(self, name: str, *names: str) -> Fields:
        return Fields(self.values.get(name), name, *names)

    def choice(self, name: str, *names: str) -> str | None:
        """Of a field such as `.{ .high = true }`."""
        inner = self.struct(name, *names)
        chosen = [each for each in inner.values if inner.flag(each)]
        if len(chosen) > 1:
            raise CslError(f"{name} is both {chosen[0]} and {chosen[1]}", "choose one")
        return chosen[0] if chosen else None
