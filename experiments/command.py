"""What the studies share: their command lines, and how they store and read results."""

from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from wsesim import InputError
from wsesim.cli.parser import Parser
from wsesim.errors import suggest
from wsesim.files import check_version, convert, read_json
from wsesim.outputs import Kind, prepare

MAX_MIB = 1  # of a stored result


def chosen(names: Sequence[str], known: Collection[str], kind: str) -> list[str]:
    """The names that a user gave, or else all."""
    for name in names:
        if name not in known:
            raise InputError(f"there is no {kind} '{name}'", suggest(name, known))
    return list(names or known)


def add_sweep_options(add: Callable[..., object]) -> None:
    add("--jobs", type=int, help="runs at once")
    add("--threads", type=int, help="host threads for each")
    add("--cache", type=Path, metavar="FOLDER", help="the sweep's cache")


def study_parser(package: str, description: str, studies: Collection[str]) -> Parser:
    parser = Parser(f"python -m experiments.{package}", description)
    parser.add_argument("command", choices=("simulate", "draw"))
    parser.add_argument("names", nargs="*", metavar="STUDY", help=f"{', '.join(studies)} (default: all)")
    add = parser.group("draw")
    add("--out", type=Path, default=f"build/{package}", metavar="FOLDER", help="(default: %(default)s)")
    add("--docs", action="store_true", help="also renew what README.md shows")
    return parser


def run_studies(
    given: Namespace,
    studies: Collection[str],
    folder: Path,
    kind: Kind,
    simulate: Callable[[str], str],
    draw: Callable[[str], None],
) -> None:
    """`simulate` returns the text of a study's file, which is stored in `folder`."""
    names = chosen(given.names, studies, "study")
    if given.command == "draw":
        for name in names:
            draw(name)
        print(f"The outputs are in {given.out}")
        return
    store(names, folder, kind, simulate)


def store(names: Sequence[str], folder: Path, kind: Kind, simulate: Callable[[str], str]) -> None:
    for name in names:
        prepare(folder / f"{name}.json", kind)  # so that no simulation is in vain
    for name in names:
        kind.write(folder / f"{name}.json", simulate(name).encode())
    print(f"The results are in {folder}")


def read_stored(path: Path, kind: Kind, version: int, schema: Any, fix: str) -> Any:
    """`schema` is a type for msgspec, to which the file's JSON is converted."""
    stored, rule = read_json(path, MAX_MIB, fix), f"{path} is not {kind.name}"
    check_version(path, "format", convert(stored, dict, rule, fix).get("format"), version)
    return convert(stored, schema, rule, fix)
