"""Reading machine files and overrides."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from wsesim.errors import InputError, quoted, suggest
from wsesim.files import check_version, read_text
from wsesim.machine import ipu, mesh
from wsesim.machine.spec import STATUSES, Machine, Setting

FORMAT = 1
MAX_MIB = 1
MAX_DOTS = 100  # on a line, since tomllib's time and memory grow with the square of a key's parts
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
            f"there is no machine or machine file {quoted(name)}", f"name a TOML file or one of: {known}"
        )
    return Path(name)


def _read(path: Path) -> Machine:
    document = _document(path)
    # First, since a newer format may break any other rule.
    for key in [key for key in document if key.lower() == "format"]:
        check_version(path, "format", _parse(document.pop(key)), FORMAT)
    entries = dict(_flatten(document, path))
    name = _text(entries.pop("name", path.stem), f"{path}: the name")
    description = _text(entries.pop("description", ""), f"{path}: the description")
    family, settings = _inherited(entries, path)
    settings |= {key: _setting(key, entry, str(path), family) for key, entry in entries.items()}
    for key, constant in FAMILIES[family].items():
        if constant.default is not None:
            settings.setdefault(key, Setting(constant.default, "assumed", "default"))
    if missing := [key for key in FAMILIES[family] if key not in settings]:
        raise InputError(
            f"{path}: {len(missing)} constants have no value, starting with {missing[0]}",
            f'put base = "{DEFAULTS[family]}" on the first line to take the rest from that machine',
        )
    return Machine(name, description, family, {key: settings[key] for key in FAMILIES[family]})


def _inherited(entries: dict[str, Any], path: Path) -> tuple[str, dict[str, Setting]]:
    """A file's family and the settings of its base. It takes both keys out of the entries."""
    family = None
    if "family" in entries:
        family = _choice(entries.pop("family"), "family", FAMILIES, path)
    if "base" not in entries:
        return family or "mesh", {}
    base = load_machine(_choice(entries.pop("base"), "base", machine_names(), path))
    if family not in (None, base.family):
        raise InputError(f"{path}: base '{base.name}' is not of the family '{family}'", "leave family out")
    return base.family, dict(base.settings)


def _choice(value: Any, what: str, choices: Collection[str], origin: str | Path) -> str:
    word = _text(value, f"{origin}: the {what}").strip().lower()
    if word not in choices:
        raise InputError(f"{origin}: the {what} cannot be {quoted(word)}", suggest(word, choices))
    return word


def _toml(text: str) -> dict[str, Any]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.count(".") > MAX_DOTS:
            raise ValueError(f"line {number} has over {MAX_DOTS} dots")
    return tomllib.loads(text)


def _document(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_MIB)
    try:
        return _toml(text)
    except (ValueError, RecursionError) as error:
        fix = "write each constant as key = value"
        if "\N{NO-BREAK SPACE}" in text:
            fix = "replace its no-break spaces with plain ones"
        raise InputError(f"{path} is not valid TOML: {error!s:.200}", fix) from None


def _flatten(document: dict[str, Any], path: Path) -> Iterator[tuple[str, Any]]:
    seen = set()
    for section, content in document.items():
        is_section = isinstance(content, dict) and not _is_constant(section.lower())
        entries = {f"{section}.{k}": v for k, v in content.items()} if is_section else {section: content}
        for key, entry in entries.items():
            if is_section and (name := key.lower().rpartition(".")[2]) in _TOP_LEVEL:
                raise InputError(
                    f"{path}: {name} is inside [{section:.60}]", "move it above the first section"
                )
            if key.lower() in seen:
                raise InputError(f"{path}: {key.lower():.60} is given twice", "remove one of the two")
            seen.add(key.lower())
            yield key.lower(), entry


def _is_constant(key: str) -> bool:
    return any(key in constants for constants in FAMILIES.values())


def _builtin(value: Any) -> Any:
    """Sweeps hand over NumPy's numbers, alone and in sequences."""
    if isinstance(value, list | tuple | range):
        return [_builtin(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _parse(value: Any) -> Any:
    """No constant is text, so text stands for the value that it spells."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            (value,) = _toml(f"value = {value.lower()}").values()
    return value


def _text(value: Any, what: str) -> str:
    """Labels are printed, so they may hold nothing that steers a terminal."""
    if not isinstance(value, str) or re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", value):
        raise InputError(f"{what} cannot be {quoted(value)}", "give text in quotes, without control codes")
    return value


def _setting(key: str, entry: Any, origin: str, family: str) -> Setting:
    constants = FAMILIES[family]
    if key not in constants:
        close = [known for known in constants if known.endswith(f".{key}")] or constants
        hint = suggest(key, close)
        fix = hint if len(hint) < 100 else f"`wsesim machines {DEFAULTS[family]}` lists the constants"
        raise InputError(f"{origin}: there is no machine constant {quoted(key)}", fix)
    fields = {k.lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {"value": entry}
    if "value" not in fields or not set(fields) <= {"value", "status", "source"}:
        raise InputError(
            f"{origin}: {key} is malformed", "give a value, or { value = , status = , source = }"
        )
    status = _choice(fields.get("status", "assumed"), f"status of {key}", STATUSES, origin)
    value = _parse(fields["value"])
    if not constants[key].admits(value):
        raise InputError(f"{origin}: {key} cannot be {quoted(value)}", f"give {constants[key].allowed}")
    source = _text(fields["source"], f"{origin}: the source of {key}") if "source" in fields else origin
    return Setting(value, status, source)
