"""Errors in CSL, in the form that editors and build tools know from other compilers."""

from __future__ import annotations

import linecache
from collections.abc import Iterable

from wsesim.errors import CompileError, Source, shortened, suggest, without_source
from wsesim.machine import Machine

_MOST_DETAILS = 12
_WIDEST = 200  # of a quoted line
_LONGEST = 600  # of a rule or a fix, which may hold a name of any length


class CslError(CompileError):
    """A CSL program breaks a rule of the language, or does not fit the machine."""

    def _render(self, *, with_source: bool) -> str:
        source, lines = self.source, [f"error: {shortened(self.rule, _LONGEST)}"]
        if source and source.line:
            lines[0] = f"{source}:{max(source.column, 1)}: {lines[0]}"
            if with_source and source.text:
                line = linecache.getline(source.file, source.line).rstrip()
                first = max(source.column - _WIDEST // 2, len(line) - len(line.lstrip()))
                lines += [f"    {line[first:][:_WIDEST]}", f"    {' ' * (source.column - 1 - first)}^"]
        details = self.details if with_source else without_source(self.details)
        if (hidden := len(details) - _MOST_DETAILS) > 1:
            details = [*details[: _MOST_DETAILS - 4], f"and {hidden} more", *details[-4:]]
        lines += [f"  {shortened(line, _WIDEST)}" for line in details]
        if self.fix:
            lines.append(f"  fix: {shortened(self.fix, _LONGEST)}")
        return "\n".join(map(_printable, lines))


def _printable(line: str) -> str:
    """A tab would move the caret, and a terminal would obey a control character."""
    return "".join(character if character.isprintable() else " " for character in line)


def check_family(machine: Machine) -> None:
    if machine.family != "mesh":
        raise CslError(f"CSL needs a mesh, and {machine.name} is none", "use wse3 or wse2")


def unsupported(
    what: str, fix: str = "docs/csl.md lists what is supported", source: Source | None = None
) -> CslError:
    return CslError(f"wsesim does not support {what}", fix, source)


def old_dialect(what: str) -> CslError:
    rule = f"{what} belongs to SDK 0.x, and wsesim runs the CSL of SDK 1.0 and later"
    return CslError(rule, "port the program")


def spelling_fix(name: str, known: Iterable[str]) -> str:
    """The closest name, or all of them if they are few."""
    fix = suggest(name, known)
    return fix if len(fix) < 100 else "check its spelling"
