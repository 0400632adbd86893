"""The options of `run` that ask for a profile or a trace, and the tables of `--profile`."""

import argparse
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from wsesim.cli.output import compact_table, one_line, table
from wsesim.errors import InputError, quoted
from wsesim.host.settings import MAX_CYCLES, MAX_TRACED_PES
from wsesim.observe.notebook import Part
from wsesim.observe.profile import Profile
from wsesim.observe.tables import profile_parts

_AXIS = r"(\d{1,9})(?::(\d{1,9}))?"


def profile_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `run`."""
    settings: dict[str, Any] = {"profile": arguments.profile or arguments.report is not None}
    if arguments.critical_path:
        settings["critical_path"] = arguments.profile = True
    if arguments.trace is None:
        for flag, value in (("--trace-pes", arguments.trace_pes), ("--trace-cycles", arguments.trace_cycles)):
            if value is not None:
                raise InputError(f"{flag} has no file to write", "add --trace PATH.json")
        return settings
    places = [place for text in arguments.trace_pes or () for place in _places(text)]
    span = None if arguments.trace_cycles is None else _span(arguments.trace_cycles)
    return settings | {"trace_pes": list(dict.fromkeys(places)) or "auto", "trace_cycles": span}


def profile_tables(profile: Profile) -> Iterator[Any]:
    return shown_parts(profile_parts(profile))


def shown_parts(parts: Iterable[Part]) -> Iterator[Any]:
    for number, part in enumerate(parts):
        yield from [""] * (number > 0)
        yield from (one_line(text, 400) for text in part.text)
        if part.rows:
            make = compact_table if len(part.headers) > 7 else table
            yield make(part.headers, ([*map(one_line, row)] for row in part.rows), left=part.words)


def _places(text: str) -> Iterator[tuple[int, int]]:
    for word in re.split(r"(?<![,\s])[\s;]+(?![,\s])", text.strip()):
        match = re.fullmatch(rf"\(?{_AXIS}\s*,\s*{_AXIS}\)?", word)
        xs, ys = (_axis(match[n], match[n + 1]) if match else range(0) for n in (1, 3))
        if not (xs and ys):
            raise InputError(
                f"--trace-pes cannot be {quoted(word)}",
                "write X,Y, like 3,0; 0:4,0 is the first four of a row",
            )
        # One too many is enough for the runtime to refuse them.
        yield from islice(((x, y) for y in ys for x in xs), MAX_TRACED_PES + 1)


def _axis(first: str, end: str | None) -> range:
    return range(int(first), int(first) + 1 if end is None else int(end))


def _span(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{0,18}):(\d{0,18})", re.sub(r"[,_\s]", "", text)):
        first, end = int(match[1] or 0), min(int(match[2] or MAX_CYCLES), MAX_CYCLES)
        if first < end:
            return first, end
    raise InputError(
        f"--trace-cycles cannot be {quoted(text)}", "write FIRST:END, like 1000:5000; either may be left out"
    )
