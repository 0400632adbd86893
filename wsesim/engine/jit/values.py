"""The values of compiled code, and the text of the function that computes them.

An expression gives a `Value`, a tuple of such results, or a Python object if it is a constant.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from itertools import count
from typing import Any, get_args, get_origin

import numpy as np

from wsesim.engine.jit.planes import Plane

_REGISTERS = {int: "i64", bool: "i64", float: "double", np.float32: "float", Plane: "<4 x i64>"}


@dataclass(frozen=True)
class Value:
    """Every integer and truth value is an `int` of 64 bits. A record, a list or a span is its address."""

    type: Any
    name: str
    field: str = ""  # of a list: the one that holds it

    def __str__(self) -> str:
        return f"{llvm_type(self.type)} {self.name}"


def llvm_type(hint: Any) -> str:
    if get_origin(hint) is tuple:
        return f"{{{', '.join(map(llvm_type, get_args(hint)))}}}"
    return "void" if hint is type(None) else _REGISTERS.get(hint, "ptr")


def is_constant(result: Any) -> bool:
    return all(map(is_constant, result)) if isinstance(result, tuple) else not isinstance(result, Value)


def as_value(result: Any) -> Value:
    if isinstance(result, Value):
        return result
    if isinstance(result, Plane):
        return Value(Plane, f"<{', '.join(f'i64 {word}' for word in result.words)}>")
    if isinstance(result, float):
        return Value(float, f"0x{struct.pack('>d', result).hex()}")
    return Value(int, str(int(result)))


class Body:
    """The instructions of one function. Variables live on the stack, until LLVM moves them to registers."""

    def __init__(self) -> None:
        self._variables: list[str] = []
        self._lines: list[str] = []
        self._numbers = count()

    def __str__(self) -> str:
        return "\n".join([*self._variables, *self._lines, "unreachable"])

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def emit(self, instruction: str) -> str:
        """Returns the name of its result."""
        name = f"%.{next(self._numbers)}"
        self.do(f"{name} = {instruction}")
        return name

    def value(self, type: Any, instruction: str) -> Value:
        return Value(type, self.emit(instruction))

    def variable(self, like: Value) -> Value:
        """Its name is that of its address."""
        name = f"%.{next(self._numbers)}"
        self._variables.append(f"{name} = alloca {llvm_type(like.type)}")
        return Value(like.type, name, like.field)

    def read(self, variable: Value) -> Value:
        loaded = self.emit(f"load {llvm_type(variable.type)}, ptr {variable.name}")
        return Value(variable.type, loaded, variable.field)

    def write(self, variable: Value, result: Any) -> None:
        if as_value(result).field != variable.field:
            raise TypeError("a variable holds the lists of only one field")
        self.do(f"store {self.converted(result, variable.type)}, ptr {variable.name}")

    def label(self) -> str:
        return f"block{next(self._numbers)}"

    def enter(self, label: str) -> None:
        """Go on into a block, which starts here."""
        self.do(f"br label %{label}\n{label}:")

    def leave(self, instruction: str) -> None:
        """End a block. Whatever follows cannot be reached, unless it enters another."""
        self.do(f"{instruction}\n{self.label()}:")

    def jump(self, label: str) -> None:
        self.leave(f"br label %{label}")

    def jump_unless(self, condition: str, label: str) -> None:
        following = self.label()
        self.do(f"br i1 {condition}, label %{following}, label %{label}\n{following}:")

    def truth(self, result: Any) -> str:
        """One bit. A plane is true if any of its lanes is."""
        value = as_value(result)
        if value.type is Plane:
            return self.emit(f"icmp ne i256 {self.emit(f'bitcast {value} to i256')}, 0")
        return self.emit(f"icmp ne {self.converted(value, int)}, 0")

    def number(self, truth: str) -> Value:
        return self.value(int, f"zext i1 {truth} to i64")

    def converted(self, result: Any, type: Any) -> Value:
        """Only in the ways that lose nothing which Python would keep."""
        if get_origin(type) is tuple:
            whole = Value(type, "poison")
            for place, (item, own) in enumerate(zip(result, get_args(type), strict=True)):
                whole = self.value(type, f"insertvalue {whole}, {self.converted(item, own)}, {place}")
            return whole
        value = as_value(result)
        if type is bool:
            return self.number(self.truth(value))
        if type is float and value.type in (int, np.float32):
            return self.value(float, f"{'sitofp' if value.type is int else 'fpext'} {value} to double")
        if value.type != type:
            raise TypeError(f"expected {type}, and this is {value.type}")
        return value

    def unpacked(self, type: Any, name: str) -> Any:
        """What a parameter or a call's result of an annotated type stands for."""
        if get_origin(type) is not tuple:
            return Value(int if type is bool else type, name)
        items = enumerate(get_args(type))
        return tuple(
            self.unpacked(own, self.emit(f"extractvalue {Value(type, name)}, {n}")) for n, own in items
        )
