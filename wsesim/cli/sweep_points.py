"""The points of `wsesim sweep`: lists of values on the command line, and rows of a CSV file."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wsesim.cli.options import split_setting
from wsesim.cli.parser import Parser
from wsesim.cli.program_options import program_options
from wsesim.errors import InputError, quoted
from wsesim.machine.files import FAMILIES
from wsesim.runs.program import Program
from wsesim.sweeps.points import PointSettings, check_names
from wsesim.tables import TableFile

MAX_MIB = 16
_FIX = "write a header of names, then a row of values for each point"
# Headings, once they are folded.
_REMARKS = re.compile(r"(note|remark|comment|description)s?(_?\(.*\)|\.\d+|:)?")
_INDEXES = re.compile(r"#|index|level_0|unnamed:_0(\.\d+)?")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

Reader = Callable[[str], Any]


class Axis(argparse.Action):
    """Adds values to `grid`, where the names keep the order in which they were typed."""

    def __init__(self, *args: Any, read: Reader = str, **details: Any) -> None:
        super().__init__(*args, **details)
        self.default, self._read = argparse.SUPPRESS, read

    def __call__(self, parser: Any, arguments: argparse.Namespace, words: Any, flag: Any = None) -> None:
        name, words = self.dest.removeprefix("axis."), [words] if isinstance(words, str) else words
        if flag == "--set":
            name, text = split_setting(words[0], "VALUES", "1,2,4")
            words = [text]
        elif self.dest == "param":
            if not (match := re.fullmatch(r"(\w+)=(.+)", words[0], re.DOTALL)):
                raise InputError(
                    f"--param takes NAME=VALUES, not {quoted(words[0])}", "write it like --param N=4,8"
                )
            name, words = match[1], [match[2]]
        try:
            values = [self._read(text) for word in words for text in _split(word)] or [self.const]
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None
        vars(arguments).setdefault("grid", {}).setdefault(name, []).extend(values)


def add_program_axes(parser: Parser, cls: type[Program]) -> dict[str, Reader]:
    """Returns how to read a value of each option."""
    add, readers = parser.group(f"options of {cls.__name__}; each takes a list"), {}
    for field, name, details in program_options(cls):
        while f"--{name}" in parser.flags or f"--no-{name}" in parser.flags:
            name = f"option-{name}"
        readers[field.name] = read = details.get("type", _truth)
        shared: dict[str, Any] = {"action": Axis, "dest": f"axis.{field.name}", "read": read}
        if "type" in details:
            add(f"--{name}", nargs="+", metavar=details["metavar"], help=details["help"], **shared)
        else:
            add(f"--{name}", nargs="*", metavar="true|false", const=True, help=details["help"], **shared)
            add(f"--no-{name}", nargs=0, const=False, **shared)
    return readers


def parameter(text: str) -> int | str:
    """A value for a CSL project. Other text than a plain whole number reaches its command as it is."""
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,19}", text) else text


def read_points(path: str, readers: dict[str, Reader], is_command: bool = False) -> list[PointSettings]:
    """A header of names, then a row for each point. An empty cell keeps the default."""
    constants = [key for family in FAMILIES.values() for key in family]
    known = {_folded(name): name for name in ("machine", *constants, *readers)}

    def meaning(heading: str) -> str | None:
        return heading if heading in readers else known.get(_folded(heading))

    table = TableFile(path, meaning, MAX_MIB)
    if is_command:  # any other column is a parameter, in whose name the letter case counts
        readers = {
            h: parameter for h in table.headings if h.isidentifier() and _unknown(h) and not meaning(h)
        }
    names = [meaning(heading) or _unknown(heading) for heading in table.headings]
    if is_command and "index" in table.headings:
        names[table.headings.index("index")] = ""  # it may be meant as a parameter, unless it counts the rows
    numbers = {*constants, *(name for name, read in readers.items() if _takes_numbers(read))}
    points = [
        {name: _value(cell, readers.get(name, str), f"{place}: {name}") for name, cell in row.items()}
        for place, row in table.rows(names, numbers)
    ]
    if not points:
        raise InputError(f"{path} has no points", _FIX)
    try:
        check_names([] if is_command else points, [*known.values(), *readers], [])
    except InputError as error:
        fix = f"{error.fix} (a column headed `notes` is skipped)"
        raise InputError(f"{table.place}: {error.rule}", fix) from None
    return points


def _split(word: str) -> list[str]:
    """At commas, except after a backslash or inside a [list]."""
    texts = [text.strip().replace("\\,", ",") for text in re.findall(r"(?:\\,|\[[^\[\]]*\]|[^,])+", word)]
    return [text for text in texts if text] or [""]


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not true or false")
    return _TRUTHS[text.lower()]


def _folded(heading: str) -> str:
    return re.sub(r"[-\s]+", "_", heading.lower()).strip("_")


def _unknown(heading: str) -> str | None:
    """None for a column of remarks or of row numbers. The sweep refuses any other."""
    name = _folded(heading)
    return None if _REMARKS.fullmatch(name) or _INDEXES.fullmatch(name) else name


def _takes_numbers(read: Reader) -> bool:
    try:
        return not isinstance(read("0"), str | Path)
    except argparse.ArgumentTypeError:  # it has choices
        return False


def _value(cell: str, read: Reader, place: str) -> Any:
    try:
        return read(cell)
    except argparse.ArgumentTypeError as error:
        if re.fullmatch(r"-?\d+[.,]0", cell):  # as pandas writes a choice in a column with gaps
            return _value(cell[:-2], read, place)
        raise InputError(f"{place}: {error}", _FIX) from None
