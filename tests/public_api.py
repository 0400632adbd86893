"""Prints the public API, a line for each promise. tests/stored/public-api.txt is its output."""

import dataclasses
import enum
import inspect
import io
import re
from contextlib import redirect_stdout

import wsesim
import wsesim.ipu
import wsesim.lib
from wsesim.cli import COMMANDS, main
from wsesim.frontends.python.dsl.kernel import Task
from wsesim.machine import machine_names
from wsesim.runs.bundled import bundled_programs

# Users get these from wsesim, and never make one.
ONLY_RETURNED = {
    "Machine",
    "Point",
    "Profile",
    "Result",
    "Snapshot",
    "Sweep",
    "Counter",
    "Timer",
    "Tensor",
    "View",
}
# Without an underscore only because other modules of wsesim use them.
INTERNAL = {"spread", "on_pe", "Coordinate", "settings", "reroute"}


def public_api():
    for module in (wsesim, wsesim.lib, wsesim.ipu):
        for name in sorted(module.__all__):
            yield from _describe(f"{module.__name__}.{name}", getattr(module, name))
    for command in COMMANDS:
        yield from (f"wsesim {command} {flag}" for flag in _flags(command))
    for name in sorted(bundled_programs()):
        fields = dataclasses.fields(wsesim.load_program(name))
        yield from (f"program {name}: {field.name}={field.default!r}" for field in fields)
    yield from (f"machine {name}" for name in sorted(machine_names()))


def _describe(name, value):
    if isinstance(value, enum.EnumType):
        yield from (f"{name}.{member}" for member in value.__members__)
    elif inspect.ismodule(value):
        own = {
            key: item
            for key, item in vars(value).items()
            if getattr(item, "__module__", "") == value.__name__
        }
        yield from _members(name, own)
    elif inspect.isclass(value):
        yield name + ("" if value.__name__ in ONLY_RETURNED else _signature(value))
        bases = [base for base in value.__mro__ if base.__module__.startswith("wsesim")]
        if value.__module__.startswith("wsesim.lib"):
            bases.remove(wsesim.Kernel)
        members = {key: item for base in reversed(bases) for key, item in vars(base).items()}
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        yield from _members(name, members | dict.fromkeys(field.name for field in fields))
    else:
        yield name + _signature(value)


def _members(owner, members):
    for name, member in sorted(members.items()):
        if not (name.startswith("_") or name in INTERNAL or isinstance(member, Task)):
            yield f"{owner}.{name}{_signature(member)}"


def _signature(value):
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return ""
    parameters = inspect.signature(value).parameters.values()
    plain = [
        each.replace(annotation=each.empty) for each in parameters if not re.match("self$|_.", each.name)
    ]
    return str(inspect.Signature(plain))


def _flags(command):
    with redirect_stdout(io.StringIO()) as text:
        main([command, "--help"])
    return sorted(set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text.getvalue(), re.MULTILINE)) - {"--help"})


if __name__ == "__main__":
    print(*public_api(), sep="\n")
