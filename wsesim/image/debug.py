"""What an image knows of its source. No engine needs it, only those who explain a run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from wsesim.errors import Source
from wsesim.image.isa import Type

MAX_FORMAT_WIDTH = 999

Piece = str | tuple[Type, str]  # text, or the type and the format of a value


@dataclass(frozen=True)
class Message:
    """What a `print` or an `assert` says. A library's rule says how to mend it too."""

    pieces: tuple[Piece, ...]
    fix: tuple[Piece, ...] = ()

    @property
    def types(self) -> list[Type]:
        return [piece[0] for piece in (*self.pieces, *self.fix) if not isinstance(piece, str)]

    def text(self, values: list[int]) -> str:
        """`values` are as registers hold them."""
        return _spelled(self.pieces, iter(values))

    def rule_and_fix(self, values: list[int]) -> tuple[str, str]:
        """For a check that has failed."""
        words = iter(values)
        rule, fix = _spelled(self.pieces, words), _spelled(self.fix, words)
        return (
            (rule, fix) if fix else (f"an assertion fails: {rule}", "mend what leads to it, or the assertion")
        )


def _spelled(pieces: tuple[Piece, ...], words: Iterator[int]) -> str:
    parts = []
    for piece in pieces:
        if isinstance(piece, str):
            parts.append(piece)
        else:
            dtype, spec = piece[0].dtype, piece[1]
            number = np.array(next(words), np.int64).astype(f"u{dtype.itemsize}").view(dtype)[()]
            parts.append(format(number, spec) if spec else str(number))
    return "".join(parts)


@dataclass(frozen=True)
class Subroutine:
    """It reaches to the start of the next."""

    name: str
    start: int
    link: int | None  # the register that holds the return address; a task has none
    is_generated: bool = False  # by a compiler, so its lines are poor ones to quote
    caller: int | None = None  # of an inlined copy: the instruction that stands for its call


@dataclass(frozen=True)
class Loop:
    first: int
    last: int  # the instruction that goes round
    is_counted: bool = False  # and so sure to end


@dataclass(frozen=True)
class Agreement:
    """PEs of one group that have made as many calls of a library must have one hash of those calls."""

    groups: np.ndarray  # for each PE; -1 where it takes no part
    registers: dict[int, tuple[int, int]]  # by the number of a kernel: those of the count and of the hash
    calls: dict[int, list[Source]]


@dataclass(frozen=True)
class Terms:
    """What a front end calls the things that a fix may suggest. The defaults suit the text form."""

    route: str = "a route line"
    set_route: str = "set_route"
    release_color: str = "release_color"
    release_host: str = "release_host"
    start: str = "a microthread"
    thread: str = "thread="
    attempt: str = "result="
    fifo_length: str = "the FIFO's count"
    view: str = "a vector"
    control_task: str = "control task"
    export: str = "an export line"
    stream: str = "a stream line"
    input_queue: str = "an input queue"
    output_queue: str = "an output queue"
    where: str = "x and y"


@dataclass
class Debug:
    sources: list[Source]  # of each instruction
    subroutines: list[Subroutine] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    agreements: list[Agreement] = field(default_factory=list)
    terms: Terms = Terms()
