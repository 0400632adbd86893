"""Running a program, and what comes of it."""

from __future__ import annotations

import dataclasses
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wsesim.errors import InputError
from wsesim.files import PathLike, atomic_write
from wsesim.machine import Machine
from wsesim.runtime.checkpoint.archive import write_arrays
from wsesim.runtime.host import OnLaunch, Runtime
from wsesim.runtime.program import Program
from wsesim.runtime.settings import DEFAULT_CHECKPOINT_SECONDS, DEFAULT_MAX_CYCLES, Progress

SCHEMA = 1


@dataclass(frozen=True)
class Result:
    """docs/cli.md describes the fields. All but `arrays` go into the JSON form."""

    name: str
    machine: str
    constants: dict[str, Any] = field(repr=False)
    engine: str
    options: dict[str, Any]
    pes: int
    cycles: int
    wavelet_hops: int
    wall_seconds: float
    digest: str
    counters: dict[str, int] = field(repr=False)
    program: dict[str, Any] = field(repr=False)
    arrays: dict[str, np.ndarray] = field(repr=False, compare=False)

    def to_json(self) -> str:
        fields = {name: value for name, value in vars(self).items() if name != "arrays"}
        return json.dumps({"schema": SCHEMA} | _plain(fields, strict=True), indent=2, allow_nan=False) + "\n"

    def write_json(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            file.write(self.to_json().encode())

    def save(self, path: PathLike) -> None:
        """Write the output arrays as an .npz file."""
        for name, values in self.arrays.items():
            if values.dtype.hasobject:
                raise InputError(
                    f"the output array '{name}' holds Python objects, which cannot be saved",
                    "convert it with astype, or return it as a list to have it in the JSON result",
                )
        write_arrays(path, self.arrays.items())


def run(
    program: Program,
    machine: str | os.PathLike[str] | Machine = "wse3",
    *,
    overrides: Mapping[str, Any] | None = None,
    engine: str = "fast",
    threads: int | None = None,
    max_cycles: int = DEFAULT_MAX_CYCLES,
    progress: Progress | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float = DEFAULT_CHECKPOINT_SECONDS,
    resume: PathLike | None = None,
    on_launch: OnLaunch | None = None,
) -> Result:
    """Compile a program, run its host code against the simulated machine, and gather the result."""
    if not isinstance(program, Program):
        raise InputError(f"{program!r:.60} is not a program", "pass an instance of a subclass of Program")
    layout = program.layout()
    settings: dict[str, Any] = {
        "engine": engine,
        "threads": threads,
        "max_cycles": max_cycles,
        "progress": progress,
        "checkpoint": checkpoint,
        "checkpoint_every": checkpoint_every,
        "resume": resume,
        "on_launch": on_launch,
        "host_bytes": program.host_bytes(),
    }
    with Runtime(layout, machine, overrides=overrides, **settings) as runtime:
        runtime.load()  # a run that is refused should be so before its host code starts
        report = program.host(runtime)
        counters = {name: int(values.sum()) for name, values in runtime.counters().items()}
        digest = runtime.digest()
    if not isinstance(report, Mapping | None):
        raise InputError(
            f"{type(program).__name__}.host returned {type(report).__name__}", "return a dict, or nothing"
        )
    arrays = {str(name): value for name, value in (report or {}).items() if isinstance(value, np.ndarray)}
    return Result(
        name=type(program).__name__,
        machine=runtime.machine.name,
        constants=runtime.machine.constants(),
        engine=engine,
        options=_plain(
            {option.name: getattr(program, option.name) for option in dataclasses.fields(program)}
        ),
        pes=layout.width * layout.height,
        cycles=runtime.cycles,
        wavelet_hops=sum(total for name, total in counters.items() if name.startswith("hops_")),
        wall_seconds=runtime.wall_seconds,
        digest=digest,
        counters=counters,
        program=_plain({name: value for name, value in (report or {}).items() if str(name) not in arrays}),
        arrays=arrays,
    )


def _plain(value: Any, strict: bool = False) -> Any:
    """Built-in types only. JSON has no NaN or infinity, so `strict` turns them into None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item, strict) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, strict) for item in value]
    if strict and isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
