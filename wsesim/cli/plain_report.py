"""A result in plain words, for programs that have no `show` of their own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wsesim.cli.output import pairs, table
from wsesim.runs.result import Result, flattened

PREVIEW = 8  # elements of an array


def plain_report(result: Result) -> Iterator[Any]:
    entries = flattened(result.program, keep_empty=True)
    tables = {key: value for key, value in entries.items() if _is_records(value)}
    lines = {key: _text(value) for key, value in entries.items() if key not in tables}
    yield from pairs(lines | {name: _preview(values) for name, values in result.arrays.items()})
    for name, records in tables.items():
        headers = list(dict.fromkeys(key for record in records for key in record))
        rows = [[_text(record.get(key, "")) for key in headers] for record in records]
        words = [key for key in headers if any(isinstance(record.get(key), str) for record in records)]
        yield from ("", f"{name}:", table(headers, rows, left=words))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and any(value) and all(isinstance(item, dict) for item in value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return f"{value:.7g}" if isinstance(value, float | complex) else str(value)


def _preview(values: np.ndarray) -> str:
    first = [_text(value) for value in values.flat[:PREVIEW].tolist()]
    more = ", ..." if values.size > PREVIEW else ""
    return f"{values.dtype} {values.shape}: {', '.join(first)}{more}"
