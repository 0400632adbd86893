"""What a kernel and its libraries declare, and the names by which the host knows it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any, TypeVar

from wsesim.backend.types import I16
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.kernel import Kernel, Kind, StateMachine, Task
from wsesim.frontends.python.dsl.storage import Declaration, Variable

D = TypeVar("D", bound=Declaration)
_HOLDERS = (Kernel, Declaration, list, tuple, dict)  # what may be storage, or have some


class Members:
    """Everything that can be reached through attributes, lists and dicts. The shortest path names it."""

    def __init__(self, kernel: Kernel) -> None:
        self._names: dict[int, str] = {}
        self._found: list[Any] = []
        self.aliases: dict[int, str] = {}  # a further name, of those that have one
        waiting: deque[tuple[str, Any]] = deque([("", kernel)])
        while waiting:
            name, member = waiting.popleft()
            if id(member) not in self._names:
                self._names[id(member)] = name
                self._found.append(member)
                waiting.extend(_parts(name, member))
            elif name != self._names[id(member)]:
                self.aliases[id(member)] = name

    def name(self, member: object) -> str:
        if isinstance(member, Task) and member.owner is None:
            raise CompileError(f"{member.name} is named through its class", f"write self.{member.name}")
        if id(member) not in self._names:
            raise CompileError(
                "this belongs to no kernel on this PE",
                "make it an attribute of the kernel, or of a library whose class derives from Kernel",
            )
        return self._names[id(member)]

    def declared(self, *kinds: type[D]) -> list[D]:
        return sorted((member for member in self._found if isinstance(member, kinds)), key=lambda d: d.serial)

    def tasks(self, *kinds: Kind) -> list[Task]:
        """In the order of their definition."""
        return [
            member
            for kernel in self._found
            if isinstance(kernel, Kernel)
            for member in _class_members(kernel).values()
            if isinstance(member, Task) and member.kind in kinds
        ]

    def state_machines(self) -> list[StateMachine]:
        return [member for member in self._found if isinstance(member, StateMachine)]


def _class_members(kernel: Kernel) -> dict[str, Any]:
    definitions = {name: value for cls in reversed(type(kernel).__mro__) for name, value in vars(cls).items()}
    for name, value in definitions.items():
        if isinstance(value, Task) and not isinstance(getattr(kernel, name), Task):
            raise CompileError(
                f"an attribute hides the {value.kind.value} {name}", "rename one of them", value.source
            )
    return {
        name: getattr(kernel, name)
        for name, value in definitions.items()
        if isinstance(value, Task | Declaration)
    }


def _state_variable(machine: StateMachine) -> Variable:
    if not isinstance(machine.state, Variable) or machine.state.type is not I16:
        rule = f"{type(machine).__name__} replaces `state`, which holds a state machine's current state"
        raise CompileError(rule, "use another name, and enter the first state with self.goto")
    return machine.state


def _parts(name: str, member: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(member, Kernel):
        state = {"state": _state_variable(member)} if isinstance(member, StateMachine) else {}
        for attribute, part in (_class_members(member) | state | vars(member)).items():
            if isinstance(part, _HOLDERS) or (isinstance(part, Task) and part.owner is member):
                yield f"{name}.{attribute}" if name else attribute, part
    elif isinstance(member, list | tuple | dict):
        for key, part in member.items() if isinstance(member, dict) else enumerate(member):
            if isinstance(part, _HOLDERS):
                yield f"{name}[{key}]", part
