"""Reading back a JSON result, which may be anything that a user has named."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from wsesim.analysis.summary import ACTIVITIES
from wsesim.errors import InputError
from wsesim.ipu import profile as ipu
from wsesim.runtime.result import SCHEMA

MAX_BYTES = 64 << 20
_FIX = "give a file that `wsesim run --json` wrote"


@dataclass(frozen=True)
class SavedResult:
    """Cycles by activity and by state are sums over the PEs."""

    name: str
    machine: str
    digest: str
    options: dict[str, Any]
    constants: dict[str, Any]
    pes: int
    cycles: int
    wavelet_hops: int
    counters: dict[str, int]
    activities: dict[str, str]  # their names, by key
    states: dict[str, dict[str, int]] | None  # None without a profile. An IPU has its steps here


def read_result(path: str) -> SavedResult:
    document = _document(path)

    def checked(name: str, value: Any, kind: type, least: int = 0) -> Any:
        if (isinstance(value, int) and not least <= value < 1 << 96) or type(value) is not kind:
            raise InputError(f"{path} is not a result of wsesim: its '{name}' is missing or wrong", _FIX)
        return value

    def counts(name: str, value: Any, needed: list[str]) -> dict[str, int]:
        given = checked(name, value, dict)
        return {key: checked(f"{name}.{key:.60}", given.get(key), int) for key in (*needed, *given)}

    if (schema := checked("schema", document.get("schema"), int)) != SCHEMA:
        raise InputError(
            f"{path} has the schema {schema}, and this wsesim reads {SCHEMA}", "use the version that wrote it"
        )
    kinds: dict[str, type] = {"name": str, "machine": str, "digest": str, "options": dict, "constants": dict}
    kinds |= {"cycles": int, "wavelet_hops": int}
    fields = {name: checked(name, document.get(name), kind) for name, kind in kinds.items()}
    states, activities, profile = None, ACTIVITIES, document.get("profile")
    pes = checked("pes", document.get("pes"), int, least=1)
    if "exchanged_bytes" in checked("counters", document.get("counters"), dict):
        states, activities = dict[str, dict[str, int]](), {name: name for name in ipu.ACTIVITIES}
        for step in checked("profile.steps", checked("profile", profile, dict).get("steps"), list):
            name, activity, cycles = (
                checked(f"profile.steps.{key}", checked("profile.steps", step, dict).get(key), kind)
                for key, kind in (("name", str), ("activity", str), ("cycles", int))
            )
            states.setdefault(name, {})[activity] = cycles * pes
    elif profile is not None:
        rows = checked("profile.states", checked("profile", profile, dict).get("states"), dict)
        states = {name: counts("profile.states", row, list(ACTIVITIES)) for name, row in rows.items()}
    return SavedResult(
        **fields,
        pes=pes,
        activities=activities,
        counters=counts("counters", document.get("counters"), [f"{name}_cycles" for name in activities]),
        states=states,
    )


def _document(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", _FIX) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES >> 20} MiB, which is too much for a result", _FIX)
    try:
        document = json.loads(content)  # from bytes it detects a BOM, and the UTF-16 of PowerShell's `>`
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: line {error.lineno}: {error.msg}", _FIX) from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not JSON that can be read", _FIX) from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a result of wsesim: it holds no JSON object", _FIX)
    return document
