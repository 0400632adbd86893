"""Reading back the results in a JSON file, which a run or a sweep wrote."""

from typing import Any

from msgspec import Struct

from wsesim.errors import InputError
from wsesim.files import check_version, convert, read_json
from wsesim.runs.saved import MAX_MIB, SavedResult, as_result
from wsesim.sweeps.results import SCHEMA

_FIX = "give a file that `wsesim run --json` or `wsesim sweep --json` wrote"


class _Point(Struct):
    settings: dict[str, Any]
    result: dict[str, Any] | None = None


class _Sweep(Struct):
    schema: int
    points: list[_Point]


def read_results(path: str) -> list[tuple[str, SavedResult]]:
    """Each result, after a text that names its point in a sweep."""
    document = read_json(path, MAX_MIB, _FIX)
    if not (isinstance(document, dict) and "points" in document):
        return [("", as_result(document, path))]
    sweep = convert(document, _Sweep, f"{path} is not the result of a sweep", _FIX)
    check_version(path, "schema", sweep.schema, SCHEMA)
    if not sweep.points:
        raise InputError(f"{path} has no points", _FIX)
    first = sweep.points[0].settings
    varied = {
        key for point in sweep.points for key, value in point.settings.items() if value != first.get(key)
    }
    results = []
    for point in sweep.points:
        name = "".join(f", {key}={value}" for key, value in point.settings.items() if key in varied)
        if not point.result:
            raise InputError(
                f"{path}{name:.200} has no result", "mend that point of the sweep, or leave it out"
            )
        results.append((name, as_result(point.result, path)))
    return results
