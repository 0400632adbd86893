"""Which program a checkpoint is of, in terms that do not depend on wsesim's compiler or libraries."""

import dataclasses
import inspect
import linecache
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from wsesim.errors import Source, public_path, quoted
from wsesim.host.checkpoint.fingerprints import fingerprint
from wsesim.host.loading import Constants
from wsesim.image.contents import Image

PACKAGE = Path(__file__).parents[2]
_BUNDLED = PACKAGE / "programs" if (PACKAGE / "programs").is_dir() else PACKAGE.parent / "programs"
_EDITED = " (as it was)"  # no file has such a name, so no report quotes the wrong line
_SWITCH_FIELDS = ["inputs", "outputs", "position", "last", "ring", "pop"]
_FILTER_FIELDS = ["low", "high", "period", "count", "counts_data", "counts_control", "is_set"]

Facts = dict[str, str]  # by what a message calls them


@dataclass
class Identity:
    """Of what an image was compiled from."""

    compiler: str = ""
    initial_values: str = ""
    options: Facts | None = None  # a layout that no `Program` has made has none
    own: Facts = field(default_factory=dict)  # what the user's code decides
    shared: Facts = field(default_factory=dict)  # what wsesim's libraries have a part in
    files: dict[str, str] = field(default_factory=dict)  # a hash of each file with PE code


def identify(image: Image, constants: Constants, program: Any) -> Identity:
    identity = Identity(_compiler(), options=None if program is None else _options(program))
    identity.files = file_hashes(image)
    if program is not None:
        identity.own["the name"] = type(program).__name__
        home = getattr(inspect.getmodule(program), "__file__", "")
        if home and _is_users(home):
            identity.own["the program's file"] = _file_hash(home)
    identity.own["the PE code"] = _hash(sorted(map(_file_hash, filter(_is_users, source_files(image)))))
    identity.own["the placement of the kernels"] = _hash(image.placement)
    if program is None:  # slow on a whole wafer, and needless where the options are known
        identity.shared["the routing"] = _hash(routes_of(image))

    initial_values = []
    for number, kernel in enumerate(image.kernels):
        for name, symbol in kernel.symbols.items():
            facts = identity.own if _is_users(symbol.source.file) else identity.shared
            initial_values.append(_hash(symbol.length, symbol.dtype.name, symbol.initial))
            facts[f"the size, type or initial value of '{name}' in kernel {number}"] = initial_values[-1]
    identity.initial_values = _hash(initial_values)
    for (file, expression), values in constants.items():
        facts = identity.own if _is_users(file) else identity.shared
        if facts is identity.own or expression.startswith("self."):  # what a library was constructed with
            facts[f"the value of {quoted(expression)} in {_file_label(file)}"] = _hash(sorted(values))
    return identity


def find_difference(stored: Identity, asked: Identity, program: Any) -> str | None:
    """What only one side has comes from another compiler or library, since the sources are compared too."""
    old, new = stored.own, asked.own
    has_same_libraries = set(stored.files.values()) == set(asked.files.values())
    # Where the options are unknown, only their effects tell of others, though a library may be the cause.
    if has_same_libraries or stored.options is None or asked.options is None:
        old, new = old | stored.shared, new | asked.shared
    if stored.options is not None and asked.options is not None and old.get("the name") == new["the name"]:
        added = {each.name: _spelled(each.default) for each in dataclasses.fields(program)}
        for name, value in asked.options.items():
            if (was := stored.options.get(name, added[name])) != value:
                return f"its option {name} was {was:.80}, not {value:.80}"
    return next((f"{what} differs" for what in new if old.get(what, new[what]) != new[what]), None)


def behaviour(image: Image) -> bytes:
    """A hash of all that decides a run, but for the machine and the initial values."""
    kernels = [
        [
            [(s.name, s.address, s.length, s.dtype.name) for s in kernel.symbols.values()],
            {name: entry.address for name, entry in kernel.exports.items()},
            *(kernel.table, kernel.data_bytes, kernel.blocked, kernel.input_colors, kernel.output_colors),
        ]
        for kernel in image.kernels
    ]
    code = image.code, image.vector_operations, image.registers, image.debug.messages
    routes = image.switches, image.halted, sorted(image.rewritten), image.filters, image.swaps, image.streams
    return fingerprint(kernels, image.placement, code, routes)


def routes_of(image: Image) -> list[Any]:
    """Stored hashes cover just these fields, so a new one does not belong here."""
    switches = {color: each[_SWITCH_FIELDS] for color, each in image.switches.items()}
    filters = [(color, image.filters[color][_FILTER_FIELDS]) for color in sorted(image.filters)]
    return [switches, image.halted, sorted(image.rewritten), *filters, sorted(image.swaps.items())]


def file_hashes(image: Image) -> dict[str, str]:
    return {public_path(file): _file_hash(file) for file in source_files(image)}


def locate(file: str, stored: Identity, present: list[str]) -> str:
    """Where a file that a stored image names is, if one of those `present` still has its text."""
    for path in present:
        if linecache.getlines(path) and _file_hash(path) == stored.files.get(file):
            return path
    return edited(file)


def edited(file: str) -> str:
    """Reports lead with the line that called a library, so a library's file stays in its folder."""
    file = "".join(filter(str.isprintable, file))  # a damaged name may be no path at all
    path = str(PACKAGE.parent / file.removesuffix(_EDITED)) + _EDITED
    return path if Source(path, 0).is_in_library else f"<{Path(file).name.strip('<>')}>"


def source_files(image: Image) -> list[str]:
    return sorted({source.file for source in image.debug.sources if source.file}, key=os.path.basename)


def is_bundled(file: str) -> bool:
    return Path(file).is_relative_to(_BUNDLED)


def _is_users(file: str) -> bool:
    return not (Path(file).is_relative_to(PACKAGE) or is_bundled(file))


def _file_label(file: str) -> str:
    return "the PE code" if _is_users(file) else Path(file).name  # a user's file may be renamed


def _options(program: Any) -> Facts:
    return {each.name: _spelled(getattr(program, each.name)) for each in dataclasses.fields(program)}


def _spelled(value: object) -> str:
    """An input file may have moved. What was read from it is compared where it reaches the PEs."""
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isabs(value)):
        return Path(value).name
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _file_hash(file: str) -> str:
    return _hash(linecache.getlines(file))


def _hash(*values: Any) -> str:
    return fingerprint(*values).hex()


@cache
def _compiler() -> str:
    folders = [_BUNDLED, *(PACKAGE / name for name in ("frontends", "backend", "image", "lib"))]
    return _hash([path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py"))])
