"""The stored results: a JSON result of wsesim for each run, with one more key, `paper`."""

import json
import os
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from experiments.output import write_file
from wsesim import InputError
from wsesim.files import check_version, convert, read_json
from wsesim.outputs import Kind

FORMAT = 1
MAX_MIB = 1
RESULTS = Path(__file__).with_name("results")
KIND = Kind.starting("a stored result", rb'\{\s*"paper": \{"format"')
_FIX = "restore it with git, or run `make paper-full`"


class Missing(InputError):
    """A result is not stored."""


class _Notes(Struct):
    format: int


class _Stored(Struct):
    paper: _Notes


class _WithConstants(Struct):
    constants: dict[str, Any] | UnsetType = UNSET


def smoother_name(size: int) -> str:
    return f"smoother_S{size}"


def read(folder: Path, name: str, schema: Any = dict) -> dict[str, Any]:
    """`schema` is a type with what the caller relies on."""
    path = folder / f"{name}.json"
    if not os.path.exists(path):
        raise Missing(f"{folder} has no result {name}", "run `make paper-full`")
    document, rule = read_json(path, MAX_MIB, _FIX), f"{path} is not a stored result"
    check_version(path, "format", convert(document, _Stored, rule, _FIX).paper.format, FORMAT)
    convert(document, schema, rule, _FIX)
    return document


def write(folder: Path, name: str, result: dict[str, Any], **notes: Any) -> bool:
    """Returns whether that replaced other figures. A file with the same figures is left as it is."""
    document = {"paper": {"format": FORMAT} | notes} | result
    try:
        old = read(folder, name, _WithConstants)
    except InputError:
        old = None
    # Another clock changes the times and no cycle. An older file may lack some constants.
    is_same_machine = old and old.get("constants", {}).items() <= document.get("constants", {}).items()
    if old and is_same_machine and all(old.get(key) == document.get(key) for key in ("paper", "program")):
        return False
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    write_file(folder / f"{name}.json", f"{{\n{lines}\n}}\n".encode(), KIND)
    return old is not None
