"""wsesim machines"""

import json
from collections.abc import Iterator

from wsesim.cli.output import pairs, show
from wsesim.cli.parser import Parser
from wsesim.machine import FAMILIES, Machine, load_machine, machine_names


def main(parser: Parser, words: list[str]) -> None:
    parser.add_argument("machine", nargs="?", metavar="NAME|FILE", help="the machine whose constants to list")
    name = parser.parse(words).machine
    if name is None:
        listing = pairs({name: load_machine(name).description for name in machine_names()})
        show([*listing, "", "`wsesim machines NAME` lists a machine's constants."])
    else:
        show(_constants(load_machine(name)))


def _constants(machine: Machine) -> Iterator[str]:
    """Paragraphs, since six columns of this much text fit no terminal. Values read as `--set` takes them."""
    yield f"{machine.name}: {machine.description}" if machine.description else machine.name
    for key, constant in FAMILIES[machine.family].items():
        setting = machine.settings[key]
        yield f"\n{key} = {json.dumps(setting.value)}  ({setting.status})"
        yield f"    {constant.meaning}"
        yield f"    range: {constant.allowed}"
        yield f"    source: {setting.source}"
