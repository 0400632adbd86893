"""What PE code can ask of its own PE. These functions exist only inside a kernel's methods."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar, cast

from wsesim.frontends.python.dsl.arguments import refusal
from wsesim.image import isa

F = TypeVar("F", bound=Callable[..., Any])


def on_pe(function: F) -> F:
    """Mark a function that the compiler turns into instructions."""

    @functools.wraps(function)
    def refuse(*_: object, **__: object) -> None:
        rule = f"{function.__name__} is PE code, and cannot run on the host"
        raise refusal(rule, "call it from a task, a state or an exported function")

    return cast(F, refuse)


@dataclass(frozen=True, eq=False)
class Coordinate:
    register: int

    def _refuse(self, *_: object) -> NoReturn:
        rule = "pe.x and pe.y have values only in PE code, since all PEs of a kernel share its __init__"
        raise refusal(rule, "pass in an array computed from layout.x and layout.y")

    # Without these, `if pe.x == 0` in __init__ would just be false.
    __bool__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __index__ = __neg__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __and__ = __xor__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rpow__ = __rlshift__ = _refuse


x: Any = Coordinate(isa.X)
"""This PE's column, from 0 in the west."""
y: Any = Coordinate(isa.Y)
"""This PE's row, from 0 in the north."""


@on_pe
def activate(task: Any) -> None:
    """Make a local task ready. Activations before it runs merge into one."""


@on_pe
def block(task: Any) -> None:
    """Keep a local or a data task from running."""


@on_pe
def unblock(task: Any) -> None:
    """Let it run again."""


@on_pe
def release_host() -> None:
    """Tell the host that this PE has finished the launch."""


@on_pe
def start(
    destination: Any,
    source: Any,
    *,
    then: Any = None,
    unblock: Any = None,
    on_control: Any = None,
    thread: int | None = None,
    priority: str = "low",
) -> None:
    """Run `destination[:] = source` on a microthread. One of the operands must be a queue.

    On completion it activates `then` (a task or a state), or unblocks the task `unblock`.
    With `on_control`, a control wavelet ends a receive early: as if it were complete if that is True,
    or else by activating that local task instead.
    The microthread is the output queue's id, or else the input queue's, unless `thread` names one.
    """


@on_pe
def attempt(destination: Any, source: Any) -> Any:
    """Run `destination[:] = source` as far as its FIFOs allow now. Returns the elements done."""


@on_pe
def indexed(queue: Any, index: int) -> Any:
    """An output queue whose wavelets carry `index` in their upper half, above one 16-bit element."""


@on_pe
def advancing(queue: Any) -> Any:
    """An output queue whose switch, at this router alone, advances behind the operation's last wavelet."""


@on_pe
def transformed(queue: Any) -> Any:
    """A queue whose control wavelets count as elements, and are marked in memory by their top two bits."""


@on_pe
def control(*commands: isa.Command, task: Any = None, data: int = 0, sentinel: bool = False) -> Any:
    """A control wavelet, to assign to an output queue: up to eight switch commands, and a control task.

    With `data` it has room for one command. A `sentinel` reaches the core even if it names no task.
    """


@on_pe
def view(array: Any, start: int, length: int | Sequence[int], stride: int | Sequence[int] = 1) -> Any:
    """Elements of an array at any stride, which may be zero, negative or known only at run time.

    With a length and a stride for each of up to four dimensions, the last varies fastest.
    """


@on_pe
def circular(array: Any, start: int, length: int) -> Any:
    """Elements of an array that goes round: after its last comes its first, and `start` wraps too."""


@on_pe
def timestamp(into: Any) -> None:
    """Store the 48-bit cycle counter in three elements of a u16 array, lowest first."""


@on_pe
def clock() -> Any:
    """The low 32 bits of the cycle counter, as a u32."""


@on_pe
def spend(routine: Any) -> None:
    """Keep the core busy for the declared cost of a routine."""


@on_pe
def set_route(color: int, rx: int, tx: int) -> None:
    """Rewrite a color's route at this router. Its other switch positions are cleared."""


@on_pe
def set_switch(color: int, position: int, rx: int = 0, tx: int = 0) -> None:
    """Set switch position 1, 2 or 3. A side that is left out stays as it is when the switch gets there."""


@on_pe
def set_switch_mode(color: int, ring: bool = False, pop: isa.Pop = isa.Pop.NEVER) -> None:
    """Choose whether the last position advances to the first, and when commands are used up."""


@on_pe
def release_color(color: int) -> None:
    """Let a color that is in teardown flow again."""


@on_pe
def tie(queue: Any, color: int) -> None:
    """Tie an empty queue to another color. Wavelets wait in the router until a queue has theirs."""


@on_pe
def flush(queue: Any, then: Any) -> None:
    """Activate `then`, a task or a state, once the queue is empty and no operation uses it."""
