"""wsesim: a cycle-accurate simulator of wafer-scale PE meshes. This module is the public API."""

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
from wsesim.dsl.layout import Layout, Port, Switch
from wsesim.dsl.storage import array, descriptor, input_queue, output_queue, routine, var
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
from wsesim.runtime.host import MemcpyDataType, MemcpyOrder, Runtime
from wsesim.runtime.loader import load_program
from wsesim.runtime.program import Program, option
from wsesim.runtime.result import Result, run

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
    "CycleLimit",
    "Deadlock",
    "Fault",
    "InputError",
    "Kernel",
    "Layout",
    "Machine",
    "MemcpyDataType",
    "MemcpyOrder",
    "Pop",
    "Program",
    "ProgramWarning",
    "Result",
    "Runtime",
    "SimulationError",
    "StateMachine",
    "Switch",
    "WsesimError",
    "array",
    "control_task",
    "data_task",
    "descriptor",
    "export",
    "f16",
    "f32",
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
    "task",
    "teardown_task",
    "u16",
    "u32",
    "var",
]
