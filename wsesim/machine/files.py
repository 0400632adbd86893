"""Reading machine files and overrides."""

from __future__ import annotations

import codecs
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wsesim.errors import InputError, suggest
from wsesim.machine.spec import CONSTANTS, STATUSES, Machine, Setting

FORMAT = 1
MAX_FILE_BYTES = 1 << 20
_BUNDLED = Path(__file__).parent


def machine_names() -> list[str]:
    """The machines that come with wsesim."""
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def load_machine(
    machine: str | os.PathLike[str] | Machine = "wse3", overrides: Mapping[str, Any] | None = None
) -> Machine:
    """A bundled machine by name, or a TOML file, with some constants overridden.

    An override is a value, or the text of one as `--set` takes it.
    """
    if not isinstance(machine, Machine):
        machine = _read(_locate(os.fspath(machine)))
    settings = dict(machine.settings)
    for key, value in (overrides or {}).items():
        key = key.strip().lower()
        value = _parse(value) if isinstance(value, str) else np.asarray(value, object).tolist()
        settings[key] = _setting(key, value, "override")
    return Machine(machine.name, machine.description, settings)


def _locate(name: str) -> Path:
    if name.strip().lower() in machine_names():
        return _BUNDLED / f"{name.strip().lower()}.toml"
    if not os.path.isfile(name):
        known = ", ".join(machine_names())
        raise InputError(
            f"there is no machine or machine file '{name}'", f"name a TOML file or one of: {known}"
        )
    return Path(name)


def _read(path: Path) -> Machine:
    entries = dict(_flatten(_document(path), path))
    version = entries.pop("format", FORMAT)
    if version != FORMAT:
        raise InputError(f"{path}: format {version!r} is unknown", f"this wsesim reads format = {FORMAT}")
    name = str(entries.pop("name", path.stem))
    description = str(entries.pop("description", ""))
    settings: dict[str, Setting] = {}
    if "base" in entries:
        base = str(entries.pop("base")).strip().lower()
        if base not in machine_names():
            raise InputError(
                f"{path}: base '{base}' is not a bundled machine", suggest(base, machine_names())
            )
        settings |= _read(_locate(base)).settings
    settings |= {key: _setting(key, entry, str(path)) for key, entry in entries.items()}
    if missing := [key for key in CONSTANTS if key not in settings]:
        raise InputError(
            f"{path}: {len(missing)} constants have no value, starting with {missing[0]}",
            'put base = "wse3" on the first line to take the rest from that machine',
        )
    return Machine(name, description, settings)


def _document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}", "check the path and its permissions"
        ) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes", "check that it is a machine file")
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return tomllib.loads("\n".join(data.decode("utf-16" if utf16 else "utf-8-sig").splitlines()))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}", "write each constant as key = value") from None


def _flatten(document: dict[str, Any], path: Path) -> Iterator[tuple[str, Any]]:
    seen = set()
    for section, content in document.items():
        is_section = isinstance(content, dict) and section.lower() not in CONSTANTS
        entries = {f"{section}.{k}": v for k, v in content.items()} if is_section else {section: content}
        for key, entry in entries.items():
            if key.lower() in seen:
                raise InputError(f"{path}: {key.lower()} is given twice", "remove one of the two")
            seen.add(key.lower())
            yield key.lower(), entry


def _parse(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text.lower()}")["value"]
    except (ValueError, RecursionError):
        return text


def _setting(key: str, entry: Any, origin: str) -> Setting:
    if key not in CONSTANTS:
        close = [known for known in CONSTANTS if known.endswith(f".{key}")] or CONSTANTS
        hint = suggest(key, close)
        fix = hint if len(hint) < 100 else "`wsesim machines wse3` lists the constants"
        raise InputError(f"{origin}: there is no machine constant '{key}'", fix)
    fields = {k.lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {"value": entry}
    if "value" not in fields or not set(fields) <= {"value", "status", "source"}:
        raise InputError(
            f"{origin}: {key} is malformed", "give a value, or { value = , status = , source = }"
        )
    status = str(fields.get("status", "assumed")).lower()
    if status not in STATUSES:
        raise InputError(f"{origin}: {key} has the unknown status '{status}'", suggest(status, STATUSES))
    if not CONSTANTS[key].admits(fields["value"]):
        raise InputError(
            f"{origin}: {key} cannot be {fields['value']!r:.80}", f"give {CONSTANTS[key].allowed}"
        )
    return Setting(fields["value"], status, str(fields.get("source", origin)))
