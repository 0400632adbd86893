"""wsesim: a cycle-accurate simulator of wafer-scale PE meshes. This module is the public API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wsesim.dsl import pe
    from wsesim.dsl.kernel import (
        Kernel,
        StateMachine,
        control_task,
        data_task,
        export,
        state,
        task,
        teardown_task,
    )
    from wsesim.dsl.layout import CounterFilter, Layout, Port, RangeFilter, Switch
    from wsesim.dsl.storage import array, descriptor, fifo, input_queue, output_queue, routine, var
    from wsesim.dsl.types import Continuation, f16, f32, i16, i32, u16, u32
    from wsesim.errors import (
        CompileError,
        CycleLimit,
        Deadlock,
        Fault,
        InputError,
        ProgramWarning,
        SimulationError,
        WsesimError,
    )
    from wsesim.lowered.isa import Command, Pop
    from wsesim.machine import Machine, load_machine
    from wsesim.runtime.copies import MemcpyDataType, MemcpyOrder
    from wsesim.runtime.host import Runtime
    from wsesim.runtime.loader import load_program
    from wsesim.runtime.profile import Profile
    from wsesim.runtime.program import Program, option
    from wsesim.runtime.result import Result, run
    from wsesim.runtime.snapshot import Snapshot
    from wsesim.sweeps.api import sweep
    from wsesim.sweeps.results import Point, Sweep

    WEST, EAST, NORTH, SOUTH, RAMP = Port.WEST, Port.EAST, Port.NORTH, Port.SOUTH, Port.RAMP

__all__ = [
    "EAST",
    "NORTH",
    "RAMP",
    "SOUTH",
    "WEST",
    "Command",
    "CompileError",
    "Continuation",
    "CounterFilter",
    "CycleLimit",
    "Deadlock",
    "Fault",
    "InputError",
    "Kernel",
    "Layout",
    "Machine",
    "MemcpyDataType",
    "MemcpyOrder",
    "Point",
    "Pop",
    "Profile",
    "Program",
    "ProgramWarning",
    "RangeFilter",
    "Result",
    "Runtime",
    "SimulationError",
    "Snapshot",
    "StateMachine",
    "Sweep",
    "Switch",
    "WsesimError",
    "array",
    "control_task",
    "data_task",
    "descriptor",
    "export",
    "f16",
    "f32",
    "fifo",
    "i16",
    "i32",
    "input_queue",
    "load_machine",
    "load_program",
    "option",
    "output_queue",
    "pe",
    "routine",
    "run",
    "state",
    "sweep",
    "task",
    "teardown_task",
    "u16",
    "u32",
    "var",
]

# Each is imported on first use, so that the command line starts at once.
_MODULES = {
    "dsl.kernel": "Kernel StateMachine control_task data_task export state task teardown_task",
    "dsl.layout": "CounterFilter Layout RangeFilter Switch",
    "dsl.storage": "array descriptor fifo input_queue output_queue routine var",
    "dsl.types": "Continuation f16 f32 i16 i32 u16 u32",
    "errors": "CompileError CycleLimit Deadlock Fault InputError ProgramWarning SimulationError WsesimError",
    "lowered.isa": "Command Pop",
    "machine": "Machine load_machine",
    "runtime.copies": "MemcpyDataType MemcpyOrder",
    "runtime.host": "Runtime",
    "runtime.loader": "load_program",
    "runtime.profile": "Profile",
    "runtime.program": "Program option",
    "runtime.result": "Result run",
    "runtime.snapshot": "Snapshot",
    "sweeps.api": "sweep",
    "sweeps.results": "Point Sweep",
}
_HOMES = {name: f"wsesim.{module}" for module, names in _MODULES.items() for name in names.split()}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            value = getattr(importlib.import_module(_HOMES[name]), name)
        elif name == "pe":
            value = importlib.import_module("wsesim.dsl.pe")
        elif name in ("WEST", "EAST", "NORTH", "SOUTH", "RAMP"):
            value = importlib.import_module("wsesim.dsl.layout").Port[name]
        else:
            raise AttributeError(f"module 'wsesim' has no attribute '{name}'")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
