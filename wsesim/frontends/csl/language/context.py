"""What operators and builtins may ask of the evaluator that calls them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any

from wsesim.errors import Source
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code, Unit
from wsesim.frontends.csl.language.coercion import coerced, fills, widens
from wsesim.frontends.csl.language.types import Key, Type
from wsesim.frontends.csl.language.values import Place, Value
from wsesim.frontends.csl.syntax.tree import Node

NOT_KNOWN = "use only literals, params, consts and comptime vars here"


class Phase(Enum):
    GLOBAL = "a global declaration"
    LAYOUT = "the layout block"
    SETUP = "a top-level comptime block"
    RUN = "code that runs on the PE"


class Context(ABC):
    phase: Phase
    source: Source  # of the statement or the call at hand
    is_comptime: bool
    _code: Code | None

    @property
    def code(self) -> Code:
        if self._code is None:
            raise CslError("this must be known at compile time, and it depends on the run", NOT_KNOWN)
        return self._code

    @property
    def unit(self) -> Unit:
        return self.code.unit

    @contextmanager
    def emitting(self, code: Code) -> Iterator[None]:
        """Into another procedure."""
        outer, self._code = self._code, code
        try:
            yield
        finally:
            self._code = outer

    @abstractmethod
    def evaluate(self, node: Node, hint: Type | None = None) -> Value:
        """`hint` is the type that the value is wanted as, if that is known."""

    @abstractmethod
    def known(self, node: Node, type: Type | None = None) -> Value:
        """Evaluate at compile time."""

    @abstractmethod
    def typed(self, node: Node, type: Type) -> Value:
        """Evaluate, and convert to the type."""

    @abstractmethod
    def place(self, node: Node) -> Place: ...

    @abstractmethod
    def read(self, place: Place) -> Value: ...

    @abstractmethod
    def write(self, place: Place, value: Value) -> None: ...

    @abstractmethod
    def call(self, function: Value, arguments: Sequence[Value | Node]) -> Value: ...

    @abstractmethod
    def supporting(self, name: str) -> Value:
        """A member of <wsesim/support>, or of a file beside that, as `registers.read` is."""

    def support(self, name: str, *arguments: Value) -> Value:
        """Call one of the compiler's own CSL functions, which do what no instruction does."""
        return self.call(self.supporting(name), arguments)

    def coerce(self, value: Value, type: Type) -> Value:
        """As `coerced`, and with the conversions that need instructions."""
        if value.type is type:
            return value
        if not value.is_known and value.type.scalar and type.parts and widens(value.type, type):
            return Value(type, self.support("widen", value).data)
        if not value.is_known and fills(value.type, type) and value.type != type:
            fields = self.fields(value)
            return Value(
                type, {k: self.coerce(fields[k], part) for k, part in type.parts.items() if k in fields}
            )
        return coerced(value, type)

    def fields(self, value: Value) -> dict[Key, Value]:
        """Of a struct, wherever it lies."""
        return memory.load_parts(self.code, value.data) if value.lies_in_memory else value.data

    def constant(self, value: Value, type: Type, what: str) -> Any:
        """The Python object of an argument that must be known at compile time."""
        if not value.is_known:
            raise CslError(f"{what} must be known at compile time", NOT_KNOWN)
        return coerced(value, type).data

    def type_of(self, node: Node) -> Type:
        """The type that an expression spells."""
        return self.known(node, types.TYPE).data

    def text_of(self, node: Node) -> str:
        return self.known(node, types.STRING).data.decode(errors="replace")
