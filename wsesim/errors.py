"""Everything that can go wrong, in one format: the place, the broken rule and the fix."""

from __future__ import annotations

import contextlib
import difflib
import linecache
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

_PACKAGE = os.path.dirname(__file__)
_LIBRARIES = os.path.join(_PACKAGE, "lib", "")
_WRITTEN_IN_THE_DSL = tuple(
    os.path.join(_PACKAGE, name) + os.sep for name in ("lib", "programs", "validation")
)
_ABSOLUTE_PATH = re.compile(
    r"""(?<=['"])/[^/'"\n]+/[^'"\n]+"""  # in quotes, where it may hold spaces
    r"|(?<![^\s(=])/[^/\s]+/[^\s:,;)]+"
)


def is_internal(file: str) -> bool:
    """Whether a file is the simulator's own, as opposed to a program or a library of PE code."""
    return file.startswith(_PACKAGE + os.sep) and not file.startswith(_WRITTEN_IN_THE_DSL)


def is_installed(file: str) -> bool:
    """Whether a file belongs to a package that pip or the system has installed."""
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def public_path(path: str | os.PathLike[str]) -> str:
    """A path as outputs give it, which tells nothing of this computer's folders.

    It starts at the nearest folder that code is imported from, such as the program's, or at the working
    folder. Of a file elsewhere, only the name is left.
    """
    file, above_home = Path(os.path.abspath(path)), Path(os.path.expanduser("~")).parents
    roots = {Path(os.path.abspath(folder)) for folder in (*sys.path, os.curdir, os.path.dirname(_PACKAGE))}
    for folder in (file, *file.parents):
        if folder in roots and folder not in above_home:
            return file.relative_to(folder).as_posix()
    return file.name


def public_text(problem: object) -> str:
    """An error, a warning or any text as outputs give it: with such paths, and without quoted source."""
    text = problem._render(with_source=False) if isinstance(problem, Diagnosis) else str(problem)
    return _ABSOLUTE_PATH.sub(lambda path: public_path(path[0]), text)


class Quote(str):
    """A detail of a diagnosis that ends with a line of source. `place` is what comes before that."""

    place: str


def without_source(details: list[str]) -> list[str]:
    return [line.place if isinstance(line, Quote) else line for line in details]


@dataclass(frozen=True)
class Source:
    """A line of a program or of a machine file."""

    file: str
    line: int
    column: int = field(default=0, compare=False)  # from 1, if it is known

    @staticmethod
    def of_caller(*, past_libraries: bool = False) -> Source:
        """The innermost line on the call stack that belongs to a program."""
        frame: FrameType = sys._getframe(1)
        skipped = (contextlib.__file__, _LIBRARIES) if past_libraries else contextlib.__file__
        while frame.f_back and (is_internal(file := frame.f_code.co_filename) or file.startswith(skipped)):
            frame = frame.f_back
        return Source(frame.f_code.co_filename, frame.f_lineno)

    @property
    def is_in_library(self) -> bool:
        return self.file.startswith(_LIBRARIES)

    @property
    def text(self) -> str:
        try:
            return linecache.getline(self.file, self.line).strip()
        except (LookupError, UnicodeError):  # the file declares an encoding that it does not have
            return ""

    def quote(self, lead: str) -> Quote:
        quote = Quote(f"{lead}{self}: {self.text}")
        quote.place = f"{lead}{self}"
        return quote

    def __str__(self) -> str:
        return f"{public_path(self.file)}:{self.line}"


def whereabouts(pe: tuple[int, int], cycle: int, state: str | None) -> str:
    return f"PE {pe}, cycle {cycle:,}" + (f", state {state}" if state else "")


class Spelling:
    """Messages name an option as the user has it: as a flag, or as an argument in Python."""

    has_flags = False

    @classmethod
    def of(cls, name: str, value: object = None) -> str:
        if cls.has_flags:
            return f"--{name.replace('_', '-')}" + ("" if value in (None, True) else f" {value}")
        return name + ("" if value is None else f"={value!r}")

    @classmethod
    @contextlib.contextmanager
    def with_flags(cls) -> Iterator[None]:
        before, cls.has_flags = cls.has_flags, True
        try:
            yield
        finally:
            cls.has_flags = before


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def quoted(value: object) -> str:
    """A value from outside, fit for a message."""
    try:
        return shortened(repr(value), 80)
    except (ValueError, RecursionError):  # thousands of digits, or of levels
        return "something so large"


def suggest(name: str, known: Iterable[str]) -> str:
    """The fix for a name that does not exist."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"did you mean {close[0]}?"
    return f"use one of: {', '.join(names)}" if names else "define it first"


class Diagnosis(Exception):
    """What errors and warnings have in common. Only those about a run have a PE, as (x, y), and a cycle."""

    def __init__(
        self,
        rule: str,
        fix: str = "",
        source: Source | None = None,
        *,
        pe: tuple[int, int] | None = None,
        cycle: int | None = None,
        state: str | None = None,
        details: Iterable[str] = (),
    ) -> None:
        super().__init__(rule, fix, source)
        self.rule, self.fix, self.source = rule, fix, source
        self.pe, self.cycle, self.state, self.details = pe, cycle, state, list(details)

    def _render(self, *, with_source: bool) -> str:
        head = [str(self.source)] if self.source else []
        if self.pe is not None and self.cycle is not None:
            head.append(whereabouts(self.pe, self.cycle, self.state))
        lines = [": ".join([*head, str(self.rule)])]
        if with_source and self.source and self.source.text:
            lines.append(f"    {self.source.text:.500}")
        lines += [f"  {line}" for line in (self.details if with_source else without_source(self.details))]
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self._render(with_source=True)


class WsesimError(Diagnosis):
    """The base of every error that wsesim raises on purpose."""


class InputError(WsesimError):
    """The input was refused, and nothing was simulated."""


class CompileError(InputError):
    """The program breaks a rule of the DSL or does not fit the machine."""


class CallError(InputError):
    """A runtime refuses a call of the host code, such as a copy or a launch."""


class CheckpointError(InputError):
    """A checkpoint cannot be written to its path, or is damaged, or is of another run."""


class OutOfMemory(InputError):
    """The run needs more memory than this computer has free."""


class SimulationError(WsesimError):
    """The simulated program failed."""


class Deadlock(SimulationError):
    """Nothing can move any more, and some PEs still wait."""


class Fault(SimulationError):
    """A PE did something that the hardware forbids."""


class CycleLimit(SimulationError):
    """The program was still running at the cycle limit, or would be at any."""


class ProgramWarning(Diagnosis, UserWarning):
    """The program runs here, but is suspect or may not run on the real machine."""


def warn(rule: str, fix: str = "", source: Source | None = None) -> None:
    warnings.warn(ProgramWarning(rule, fix, source), stacklevel=2)
