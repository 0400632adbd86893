"""What the experiments' command lines share."""

from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from wsesim import InputError
from wsesim.cli.parser import Parser
from wsesim.errors import suggest
from wsesim.outputs import Kind, prepare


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
    add("--docs", action="store_true", help="also renew the figures of README.md")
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
    for name in names:
        prepare(folder / f"{name}.json", kind)
    for name in names:
        kind.write(folder / f"{name}.json", simulate(name).encode())
    print(f"The results are in {folder}")
