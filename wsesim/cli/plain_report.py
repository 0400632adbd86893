"""A result in plain words, for programs that have no `show` of their own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wsesim.cli.ipu import ipus_in_use, is_ipu
from wsesim.cli.output import pairs, table
from wsesim.errors import counted
from wsesim.observe.plain_result import wafers_in_use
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


def summary(result: Any) -> str:
    if is_ipu(result):
        ipus = ipus_in_use(result.ipus, result.constants["system.ipus"])
        unit, moved = "tile", f"{counted(result.counters['exchanged_bytes'], 'byte')} exchanged, on {ipus}"
    else:
        unit, moved = "PE", counted(result.wavelet_hops, "wavelet hop")
        if wafers := wafers_in_use(result):
            moved += f", on {wafers}"
    cycles = counted(result.cycles, "cycle")
    if result.copy_cycles:
        cycles += f" ({result.kernel_cycles:,} in kernels, {result.copy_cycles:,} in copies)"
    return (
        f"{counted(result.pes, unit)} of {result.machine}: {cycles} and "
        f"{moved}, simulated in {result.wall_seconds:.2f} s"
    )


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
