"""Running a program."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

from wsesim.errors import InputError, quoted
from wsesim.files import PathLike
from wsesim.host.runtime import Runtime
from wsesim.host.strips.joining import leave_to_the_first
from wsesim.machine import Machine
from wsesim.machine.system import wafers_under
from wsesim.observe.report.outline import outline_of
from wsesim.runs.program import Program, machine_for, program_fields
from wsesim.runs.result import FailureWarning, Result


def run(
    program: Program,
    machine: PathLike | Machine | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Result:
    """Compile a program, run its host code against the simulated machine, and gather the result.

    The default machine is `wse3`, or `bow` for a program that has only `build`. The `settings` go to
    `Runtime`: `engine`, `threads`, `max_cycles`, `progress`, `checkpoint`, `checkpoint_every`, `resume`,
    `on_launch`, `profile`, `critical_path`, `trace_pes`, `trace_cycles` and `timed_copies`.
    """
    leave_to_the_first(settings.get("engine"))
    if not isinstance(program, Program):
        fix = "pass an instance of a subclass of Program, such as load_program('two_pes')(n=4)"
        raise InputError(f"{quoted(program)} is not a program", fix)
    chosen = machine_for(type(program), machine, overrides)
    if chosen.family == "ipu":
        from wsesim.runs.ipu import run_on_ipu  # slow, and of no use to a mesh

        result = run_on_ipu(program, chosen, settings)
    else:
        result = _run_on_mesh(program, chosen, settings)
    if cause := program.find_failure(result):
        warnings.warn(FailureWarning(str(cause)), stacklevel=2)
        return dataclasses.replace(result, failure=str(cause))
    return result


def _run_on_mesh(program: Program, machine: Machine, settings: dict[str, Any]) -> Result:
    layout = program.layout_for(machine)
    with Runtime(layout, machine, host_bytes=program.host_bytes(), program=program, **settings) as runtime:
        runtime.load()  # a run that is refused should be so before its host code starts
        report = program.host(runtime)
        if settings.get("resume"):
            runtime.counters()  # an older checkpoint's journal may end with this read
    return result_of(runtime, runtime.digest(), program_fields(program, report))


def result_of(runtime: Runtime, digest: str, fields: dict[str, Any]) -> Result:
    """Of a runtime that has stopped, so that no command is still queued. `fields` tell of the program."""
    counters = {name: int(values.sum()) for name, values in runtime.counters().items()}
    is_profiled = runtime._settings.is_profiled
    profile = runtime.profile() if is_profiled else None  # not a copy, now that the runtime has stopped
    return Result(
        **fields,
        machine=runtime.machine.name,
        constants=runtime.machine.constants(),
        engine=runtime._settings.engine,
        pes=runtime.image.placement.size,
        wafers=wafers_under(runtime.machine, runtime.image.width, runtime.image.height),
        cycles=runtime.cycles,
        copy_cycles=runtime.copy_cycles,
        wavelet_hops=sum(total for name, total in counters.items() if name.startswith("hops_")),
        wall_seconds=runtime.wall_seconds,
        digest=digest,
        counters=counters,
        messages=runtime._simulation.messages() if runtime._settings.engine == "mpi" else [],
        profile=profile,
        _outline=outline_of(runtime.image, runtime.machine) if is_profiled else None,
    )
