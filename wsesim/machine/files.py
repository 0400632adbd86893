"""Reading machine files and overrides."""

from __future__ import annotations

import codecs
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wsesim.errors import InputError, suggest
from wsesim.machine import ipu, mesh
from wsesim.machine.spec import STATUSES, Machine, Setting

FORMAT = 1
MAX_FILE_BYTES = 1 << 20
_BUNDLED = Path(__file__).parent
FAMILIES = {"mesh": mesh.CONSTANTS, "ipu": ipu.CONSTANTS}
DEFAULTS = {"mesh": "wse3", "ipu": "bow"}
_TOP_LEVEL = ("format", "name", "description", "base", "family", "clock_mhz")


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
        settings[key] = _setting(key, _builtin(value), "override", machine.family)
    return Machine(machine.name, machine.description, machine.family, settings)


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
    version = _parse(entries.pop("format", FORMAT))
    if version != FORMAT:
        raise InputError(f"{path}: format {version!r} is unknown", f"this wsesim reads format = {FORMAT}")
    name = str(entries.pop("name", path.stem))
    description = str(entries.pop("description", ""))
    settings: dict[str, Setting] = {}
    family = str(entries.get("family", "mesh")).strip().lower()
    if family not in FAMILIES:
        raise InputError(f"{path}: there is no family of machines '{family:.60}'", suggest(family, FAMILIES))
    if "base" in entries:
        base = str(entries.pop("base")).strip().lower()
        if base not in machine_names():
            raise InputError(
                f"{path}: base '{base}' is not a bundled machine", suggest(base, machine_names())
            )
        inherited = _read(_locate(base))
        if "family" in entries and family != inherited.family:
            raise InputError(f"{path}: base '{base}' is not of the family '{family}'", "leave family out")
        family, settings = inherited.family, dict(inherited.settings)
    entries.pop("family", None)
    settings |= {key: _setting(key, entry, str(path), family) for key, entry in entries.items()}
    if missing := [key for key in FAMILIES[family] if key not in settings]:
        raise InputError(
            f"{path}: {len(missing)} constants have no value, starting with {missing[0]}",
            f'put base = "{DEFAULTS[family]}" on the first line to take the rest from that machine',
        )
    return Machine(name, description, family, {key: settings[key] for key in FAMILIES[family]})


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
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text", "save it as UTF-8") from None
    try:
        return tomllib.loads(re.sub("\r+\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        invisible = "\N{NO-BREAK SPACE}" in text
        fix = (
            "replace its no-break spaces with plain ones"
            if invisible
            else "write each constant as key = value"
        )
        raise InputError(f"{path} is not valid TOML: {error}", fix) from None


def _flatten(document: dict[str, Any], path: Path) -> Iterator[tuple[str, Any]]:
    seen = set()
    for section, content in document.items():
        is_section = isinstance(content, dict) and all(section.lower() not in t for t in FAMILIES.values())
        entries = {f"{section}.{k}": v for k, v in content.items()} if is_section else {section: content}
        for key, entry in entries.items():
            if is_section and (name := key.lower().rpartition(".")[2]) in _TOP_LEVEL:
                raise InputError(f"{path}: {name} is inside [{section}]", "move it above the first section")
            if key.lower() in seen:
                raise InputError(f"{path}: {key.lower()} is given twice", "remove one of the two")
            seen.add(key.lower())
            yield key.lower(), entry


def _builtin(value: Any) -> Any:
    """Sweeps hand over NumPy's numbers, alone and in sequences."""
    if isinstance(value, list | tuple | range):
        return [_builtin(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _parse(value: Any) -> Any:
    """No constant is text, so text stands for the value that it spells."""
    try:
        return tomllib.loads(f"value = {value.lower()}")["value"] if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _setting(key: str, entry: Any, origin: str, family: str) -> Setting:
    constants = FAMILIES[family]
    if key not in constants:
        close = [known for known in constants if known.endswith(f".{key}")] or constants
        hint = suggest(key, close)
        fix = hint if len(hint) < 100 else f"`wsesim machines {DEFAULTS[family]}` lists the constants"
        raise InputError(f"{origin}: there is no machine constant '{key}'", fix)
    fields = {k.lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {"value": entry}
    if "value" not in fields or not set(fields) <= {"value", "status", "source"}:
        raise InputError(
            f"{origin}: {key} is malformed", "give a value, or { value = , status = , source = }"
        )
    status = str(fields.get("status", "assumed")).lower()
    if status not in STATUSES:
        raise InputError(f"{origin}: {key} has the unknown status '{status}'", suggest(status, STATUSES))
    value = _parse(fields["value"])
    if not constants[key].admits(value):
        raise InputError(f"{origin}: {key} cannot be {value!r:.80}", f"give {constants[key].allowed}")
    return Setting(value, status, str(fields.get("source", origin)))
