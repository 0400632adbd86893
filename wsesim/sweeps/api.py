"""`wsesim.sweep`"""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wsesim.errors import SimulationError, WsesimError
from wsesim.files import PathLike
from wsesim.machine import Machine
from wsesim.runtime.loader import blaming_the_program, load_program
from wsesim.runtime.result import run
from wsesim.runtime.settings import DEFAULT_MAX_CYCLES
from wsesim.sweeps.results import Point, Sweep


def sweep(
    program: PathLike,
    grid: Mapping[str, Any] | None = None,
    *,
    points: Iterable[Mapping[str, Any]] | None = None,
    machine: PathLike | Machine = "wse3",
    engine: str = "fast",
    max_cycles: int = DEFAULT_MAX_CYCLES,
    profile: bool = False,
    jobs: int | None = None,
    threads: int | None = None,
    cache: PathLike | None = None,
    on_point: Callable[[Point], object] | None = None,
) -> Sweep:
    """Run a program at each of `points`, in every combination with the values in `grid`."""
    cls = load_program(program)
    names = {field.name for field in dataclasses.fields(cls)}
    axes = {k: v if isinstance(v, list | tuple | range) else [v] for k, v in (grid or {}).items()}
    done = []
    for fixed, values in itertools.product(points or [{}], itertools.product(*axes.values())):
        settings = {**fixed, **dict(zip(axes, values, strict=True))}
        try:
            with blaming_the_program():
                result = run(
                    cls(**{k: v for k, v in settings.items() if k in names}),
                    settings.get("machine", machine),
                    overrides={k: v for k, v in settings.items() if k not in (*names, "machine")},
                    engine=engine,
                    threads=threads,
                    max_cycles=max_cycles,
                    profile=profile,
                )
            done.append(Point(settings, "ok", json.loads(result.to_json())))
        except WsesimError as error:
            failed = isinstance(error, SimulationError)
            done.append(Point(settings, "failed" if failed else "refused", error=str(error)))
        if on_point:
            on_point(done[-1])
    return Sweep(done)
