"""What is fixed about a descriptor or an operation, as opposed to the numbers that it carries at run time."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.types import Struct, Type
from wsesim.frontends.csl.language.values import Place, Value, Variable, hidden_variable, place_of
from wsesim.image.isa import Completion

ENDLESS = 0x7FFF  # the length of an operation on the fabric that never ends
# A descriptor register's contents. `load` numbers the options that it was loaded with.
DSR_STATE = Struct("dsr", (("kind", types.U16), *types.MEM1D.fields[1:], ("load", types.U16)))


@dataclass(frozen=True)
class Memory:
    """`dimensions` has, from the innermost, each one's length and the stride of the next."""

    dimensions: tuple[tuple[int, int], ...] = ()
    takes_index: bool = False
    is_circular: bool = False  # its rows all lie in one place


@dataclass(frozen=True)
class Fabric:
    is_input: bool
    queue: int | None
    color: int | None
    is_control: bool = False
    is_packed: bool | None = None  # None without a simd_mode
    takes_index: bool = False
    options: int = 0  # a set of `Option`s
    priority: int | None = None


@dataclass(frozen=True)
class Ending:
    """A task to activate or unblock. An `id` of None is known only at run time."""

    completion: Completion = Completion.NOTHING
    type: Type = types.VOID
    id: int | None = None


@dataclass(frozen=True)
class Settings:
    """Of an operation, or of the load of a descriptor register. `late` names those that the run decides."""

    is_async: bool = False
    ending: Ending = Ending()
    on_control: Ending | None = None
    thread: int | None = None
    priority: int | None = None
    saves_address: bool = False
    late: tuple[str, ...] = ()


PLAIN = Settings()


@dataclass(eq=False)
class Fifo:
    buffer: Variable
    on_push: Value | None  # a task or its id, which may be bound later
    on_pop: Value | None
    priority: int | None
    state: Variable
    lengths: Variable  # to read, and to write
    actions: tuple[str | None, ...]  # when it is empty, and when it is full


@dataclass(frozen=True)
class Load:
    """What a `@load_to_dsr` may have put into a register."""

    origin: Hashable
    settings: Settings
    number: int


@dataclass(eq=False)
class Register:
    state: Variable
    loads: dict[Load, None] = field(default_factory=dict)
    numbers: dict[Settings, int] = field(default_factory=dict)
    fifo: Fifo | None = None
    late: dict[str, Variable] = field(default_factory=dict)  # the numbers of its late settings

    def place(self, name: str) -> Place:
        """Of one field of `DSR_STATE`."""
        return place_of(self.state).part(DSR_STATE.parts[name], name, DSR_STATE.offsets[name])

    def late_place(self, name: str) -> Place:
        variable = hidden_variable(f"{self.state.name}.{name}", types.U16, self.state.source)
        return place_of(self.late.setdefault(name, variable))


def descriptor(type: Type, kind: Memory | Fabric, address: Value, length: Value, stride: Value) -> Value:
    fields = {"kind": Value(type.parts["kind"], kind), "address": address.retyped(types.ADDRESS)}
    return Value(type, fields | {"length": length, "stride": stride})
