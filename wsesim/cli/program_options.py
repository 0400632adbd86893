"""From a command line to a program: its file is loaded first, since its fields are options too."""

import argparse
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from wsesim.cli.options import common_flags
from wsesim.cli.output import diverted
from wsesim.cli.parser import Parser
from wsesim.errors import InputError, quoted, suggest
from wsesim.runs.blame import blaming_the_program
from wsesim.runs.bundled import bundled_programs
from wsesim.runs.loader import load_program
from wsesim.runs.program import Program, types_in

_KINDS = {
    int: ("N", "a whole number"),
    float: ("X", "a number"),
    str: ("TEXT", "text"),
    Path: ("PATH", "a path"),
}
_PREFIX = "program."  # keeps a program's options apart from the command's


def parse_program(parser: Parser, words: list[str]) -> tuple[Program, argparse.Namespace]:
    """The program, built from its own options, and the command's options."""
    cls = program_class(parser, words)
    _add_options(parser, cls)
    arguments = parser.parse(words)
    given = {key.removeprefix(_PREFIX): v for key, v in vars(arguments).items() if key.startswith(_PREFIX)}
    with diverted(), blaming_the_program():
        return cls(**given), arguments


def program_class(parser: Parser, words: list[str]) -> type[Program]:
    """Add the argument PROGRAM to the parser, and load what `words` give for it."""
    parser.usage = "%(prog)s PROGRAM [options]"
    parser.add_argument("program", metavar="PROGRAM", help=f"a .py file, or {', '.join(bundled_programs())}")
    name = _program_name(words, parser)
    if name is None:
        parser.epilog = f"`{parser.prog} PROGRAM --help` also lists the program's own options."
        parser.parse(words)
        parser.error("PROGRAM is missing")
    with diverted():  # standard output may turn out to be for JSON
        return load_program(name)


def _program_name(words: list[str], parser: Parser) -> str | None:
    remaining = (word for word in words if word not in ("-h", "--help"))
    for word in remaining:
        if word == "--":
            return next(remaining, None)
        if not word.startswith("-"):
            return word
        flag, has_value, _ = word.partition("=")
        if flag not in parser.flags:
            fix = f"put a program's own options after it; otherwise, {suggest(flag, parser.flags)}"
            raise InputError(f"{flag:.80} cannot come before PROGRAM", fix)
        if parser.takes_value(flag) and not has_value:
            next(remaining, None)
    return None


def program_options(cls: type[Program]) -> Iterator[tuple[dataclasses.Field[Any], str, dict[str, Any]]]:
    """Each option's field, its flag without the dashes, and the arguments of `add_argument`."""
    owner = _owner(cls)
    try:
        hints = get_type_hints(cls)
    except Exception as error:
        rule = f"{owner} has an annotation that cannot be evaluated: {error}"
        raise InputError(rule, "correct it, or import the name") from error
    for field in dataclasses.fields(cls):
        if field.init:
            details = _details(field, hints[field.name], f"{owner}.{field.name}") | {"help": _help(field)}
            yield field, field.name.strip("_").replace("_", "-"), details


def _owner(cls: type[Program]) -> str:
    return f"{Path(inspect.getfile(cls)).name}: {cls.__name__}"


def _add_options(parser: Parser, cls: type[Program]) -> None:
    add = parser.group(f"options of {cls.__name__}")
    for field, name, details in program_options(cls):
        label = f"{_owner(cls)}.{field.name}"
        flags = {f"--{name}", f"--no-{name}"} if "action" in details else {f"--{name}"}
        if taken := flags.intersection([*parser.flags, *common_flags()]):
            raise InputError(f"{label} would be the option {min(taken)}, which is taken", "rename the field")
        add(
            f"--{name}",
            dest=_PREFIX + field.name,
            default=argparse.SUPPRESS,
            required=field.default is field.default_factory is dataclasses.MISSING,
            **details,
        )


def _help(field: dataclasses.Field[Any]) -> str:
    text = field.metadata.get("help", "")
    if field.default is not None and field.default is not dataclasses.MISSING:
        text = f"{text} (default: {field.default})"
    return text.strip().replace("%", "%%")


def _details(field: dataclasses.Field[Any], hint: Any, label: str) -> dict[str, Any]:
    """The arguments of `add_argument` that follow from a field's type."""
    members = types_in(hint)
    kinds = [member for member in members if member is not NoneType]
    kind = kinds[0] if len(kinds) == 1 else None
    if choices := field.metadata.get("choices") or (get_origin(kind) is Literal and get_args(kind)):
        return {"type": _choice_reader(choices), "metavar": "|".join(map(str, choices))}
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    if kind in _KINDS:
        return {"type": _reader(kind, NoneType in members), "metavar": _KINDS[kind][0]}
    raise InputError(
        f"{label} is {inspect.formatannotation(hint)}, which cannot be an option",
        "use int, float, str, bool, Path or Literal, perhaps with | None; or mark it as a ClassVar",
    )


def _reader(kind: type, optional: bool) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if optional and kind in (int, float) and text.lower() == "none":
            return None
        try:
            return kind(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{quoted(text)} is not {_KINDS[kind][1]}") from None

    return read


def _choice_reader(choices: Sequence[Any]) -> Callable[[str], Any]:
    exact = {str(choice): choice for choice in choices}
    folded = {name.lower(): choice for name, choice in exact.items()}

    def read(text: str) -> Any:
        if text.lower() not in folded:
            raise argparse.ArgumentTypeError(f"{quoted(text)} is not one of {', '.join(exact)}")
        return exact.get(text, folded[text.lower()])

    return read
