"""The stored results: a JSON result of wsesim for each run, with one more key, `paper`."""

import json
from pathlib import Path
from typing import Any

from experiments.output import write_file
from wsesim import InputError

FORMAT = 1
RESULTS = Path(__file__).with_name("results")
_FIX = "restore it with git, or run `make paper-full`"


class Missing(InputError):
    """A result is not stored."""


def smoother_name(size: int) -> str:
    return f"smoother_S{size}"


def read(folder: Path, name: str) -> dict[str, Any]:
    path = folder / f"{name}.json"
    try:
        document = json.loads(path.read_bytes())
        found = document["paper"]["format"]
    except FileNotFoundError:
        raise Missing(f"{folder} has no result {name}", "run `make paper-full`") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", _FIX) from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not a stored result", _FIX) from None
    if found != FORMAT:
        raise InputError(f"{path} has the format {found!r:.20}, and this version reads {FORMAT}", _FIX)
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
