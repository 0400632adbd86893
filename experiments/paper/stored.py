"""The stored results: a JSON result of wsesim for each run, with one more key, `paper`."""

import json
import os
from pathlib import Path
from typing import Any

from experiments.output import write_file
from wsesim import InputError
from wsesim.files import check_version, read_json
from wsesim.shapes import check_shape

FORMAT = 1
MAX_MIB = 1
RESULTS = Path(__file__).with_name("results")
_FIX = "restore it with git, or run `make paper-full`"


class Missing(InputError):
    """A result is not stored."""


def smoother_name(size: int) -> str:
    return f"smoother_S{size}"


def read(folder: Path, name: str, *shapes: dict[str, Any]) -> dict[str, Any]:
    """`shapes` say what the caller relies on."""
    path = folder / f"{name}.json"
    if not os.path.exists(path):
        raise Missing(f"{folder} has no result {name}", "run `make paper-full`")
    document, rule = read_json(path, MAX_MIB, _FIX), f"{path} is not a stored result"
    check_shape(document, {"paper": {"format": int}}, rule, _FIX)
    check_version(path, "format", document["paper"]["format"], FORMAT)
    for shape in shapes:
        check_shape(document, shape, rule, _FIX)
    return document


def write(folder: Path, name: str, result: dict[str, Any], **notes: Any) -> bool:
    """Returns whether that replaced other figures. A file with the same figures is left as it is."""
    document = {"paper": {"format": FORMAT} | notes} | result
    try:
        old = read(folder, name)
    except InputError:
        old = None
    if old and all(old.get(key) == document.get(key) for key in ("paper", "program")):
        return False
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    write_file(folder / f"{name}.json", f"{{\n{lines}\n}}\n".encode())
    return old is not None
