"""Running a program on an IPU, and its result."""

from dataclasses import dataclass
from typing import Any

from wsesim.errors import InputError, counted, warn
from wsesim.files import PathLike
from wsesim.ipu.graph import Graph
from wsesim.ipu.runtime import Runtime
from wsesim.machine import Machine
from wsesim.observe.ipu_report import report_page
from wsesim.observe.notebook import result_html
from wsesim.observe.trace import write_ipu_trace
from wsesim.outputs import REPORT, TRACE
from wsesim.runs.program import Program, program_fields
from wsesim.runs.result import Result

_NOT_HERE = {
    "checkpoint": "write checkpoints",
    "resume": "resume",
    "on_launch": "pause",
    "trace_cycles": "trace only some cycles",
    "timed_copies": "time the host's copies",
}


@dataclass(frozen=True)
class IpuResult(Result):
    """`pes` are the tiles in use, `ipus` those that did the work, and `profile` is always there."""

    _PE_NAME = "tile"

    profile: Any = None
    ipus: int = 0

    def _traffic(self) -> str:
        exchanged = counted(self.counters["exchanged_bytes"], "byte")
        return f"{exchanged} exchanged, on {ipus_in_use(self.ipus, self.constants['system.ipus'])}"

    def _profile_summary(self) -> dict[str, Any]:
        return self.profile.summary()

    def write_report(self, path: PathLike) -> None:
        REPORT.write(path, report_page(self, self.profile).encode())

    def write_trace(self, path: PathLike) -> None:
        with TRACE.open(path) as file:
            write_ipu_trace(self.profile, file)
        if (cycle := self.profile.traced_until) is not None:
            warn(f"the trace is full, and ends at cycle {cycle:,} of {self.cycles:,}", "trace a shorter run")

    def _repr_html_(self) -> str:
        shares = {name: f"{share:.1%}" for name, share in self.profile.shares.items()}
        facts = {"IPUs at work": f"{self.ipus}", "tiles": f"{self.pes:,}", "cycles": f"{self.cycles:,}"}
        return result_html(self, facts | shares)


def ipus_in_use(used: int, of: int) -> str:
    return f"{used} of {counted(of, 'IPU')}" if used < of else counted(of, "IPU")


def graph_of(program: Program, machine: Machine) -> Graph:
    graph = Graph(machine)
    program.build(graph)
    return graph


def run_on_ipu(program: Program, machine: Machine, settings: dict[str, Any]) -> Result:
    for name, what in _NOT_HERE.items():
        if settings.pop(name, None) is not None:
            raise InputError(f"a run on {machine.name} cannot {what}", f"leave {name} out")
    if (engine := settings.pop("engine", "fast")) != "fast":
        raise InputError(f"{machine.name} has no engine '{engine}'", "leave the engine out")
    if settings.pop("trace_pes", ()) not in ((), "auto"):
        raise InputError("the trace of an IPU shows steps, not single tiles", "leave the PEs out")
    if settings.pop("critical_path", False):
        raise InputError(f"a run on {machine.name} has no critical path", "its profile ranks the supersteps")
    for name in ("profile", "checkpoint_every"):  # it always has the one, and the other means nothing alone
        settings.pop(name, None)
    runtime = Runtime(graph_of(program, machine), host_bytes=program.host_bytes(), **settings)
    runtime.load()
    fields, profile = program_fields(program, program.host(runtime)), runtime.profile()
    counters = {f"{name}_cycles": int(cycles.sum()) for name, cycles in profile.by_activity.items()}
    return IpuResult(
        **fields,
        machine=machine.name,
        constants=machine.constants(),
        engine="fast",
        pes=len(profile.tiles),
        ipus=profile.ipus,
        cycles=runtime.cycles,
        wavelet_hops=0,
        wall_seconds=runtime.wall_seconds,
        digest=runtime.digest(),
        counters=counters | {"exchanged_bytes": sum(step.bytes for step in profile.steps)},
        profile=profile,
    )
