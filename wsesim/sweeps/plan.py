"""Making a job of each point of a sweep."""

import functools
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wsesim.errors import InputError, quoted
from wsesim.files import PathLike
from wsesim.machine import Machine, load_machine
from wsesim.runs.loader import locate
from wsesim.sweeps import cache
from wsesim.sweeps.jobs import Description, Job, Origin
from wsesim.sweeps.points import Settings, as_option, check_names


@dataclass
class Plan:
    """What the points have in common. `run` has further arguments of `wsesim.run`."""

    origin: Origin
    program: Description
    machine: PathLike | Machine | None
    run: dict[str, Any]
    threads: int | None
    is_local: bool
    root: Path  # of the cache

    def __post_init__(self) -> None:
        self._load_machine = functools.cache(load_machine)

    def check(self, points: list[Settings]) -> None:
        machines = {id(machine): machine for machine in map(self._machine, points)}
        constants = [key for machine in machines.values() for key in machine.constants()]
        if self.origin.command:  # only its cslc can tell which parameters it has
            names = {
                name for point in points for name in point if isinstance(name, str) and name.isidentifier()
            }
            self.program = replace(self.program, kinds=dict.fromkeys(names - {"machine", *constants}))
        check_names(points, {"machine", *self.program.kinds, *constants}, self.program.required)

    def job(self, index: int, given: Settings) -> Job:
        program, kinds = self.program, self.program.kinds
        options = {name: as_option(value, kinds[name]) for name, value in given.items() if name in kinds}
        overrides = {name: value for name, value in given.items() if name not in kinds and name != "machine"}
        machine = load_machine(self._machine(given), overrides)
        if self.origin.command:
            name, constants = self._machine_name(given), machine.constants()
            overrides = {key: constants[key] for key in sorted(overrides)}
            entry = cache.entry(
                self.root,
                self.origin.cwd,
                self.origin.command,
                sorted(options.items()),
                name,
                overrides,
                self.run,
            )
            return Job(
                index, options, machine, self.run, program.sources, self.threads, entry, None, name, overrides
            )
        # This only says where to look. Each answer there has its own key, which says whether it holds.
        every_option = sorted((program.defaults | options).items())
        point = self.origin.program, every_option, machine.name, machine.constants(), self.run
        can_resume = self.is_local and machine.family == "mesh" and not self.run["profile"]
        # With the simulator in its name, since a checkpoint would go on after an upgrade with its old code.
        checkpoint = cache.checkpoint(self.root, point, program.simulator) if can_resume else None
        entry = cache.entry(self.root, point)
        return Job(index, options, machine, self.run, program.sources, self.threads, entry, checkpoint)

    def _machine_name(self, given: Settings) -> str | None:
        machine = given.get("machine", self.machine)
        if isinstance(machine, Machine):
            raise InputError(
                "a command cannot be given a Machine", "give its name or its file, and constants"
            )
        return machine and (os.path.abspath(machine) if os.path.isfile(machine) else os.fspath(machine))

    def _machine(self, given: Settings) -> Machine:
        machine = self.machine if "machine" in self.program.kinds else given.get("machine", self.machine)
        machine = self.program.machine if machine is None else machine
        if not isinstance(machine, str | os.PathLike | Machine):
            raise InputError(f"the machine cannot be {quoted(machine)}", "give a name, a file or a Machine")
        return machine if isinstance(machine, Machine) else self._load_machine(os.fspath(machine))


def origin_of(program: PathLike | Sequence[PathLike]) -> Origin:
    folders = dict.fromkeys(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    if (
        isinstance(program, list | tuple)
        and program
        and all(isinstance(w, str | os.PathLike) for w in program)
    ):
        words = tuple(map(os.fspath, program))
        return Origin(shlex.join(words), str(Path.cwd()), tuple(folders), words)
    if not isinstance(program, str | os.PathLike):
        fix = "give its file, the name of a bundled one, or the words of a CSL project's command"
        raise InputError(f"the program cannot be {quoted(program)}", fix)
    program = os.fspath(program)
    file = locate(program)
    if file.parent != Path(__file__).parents[2]:  # unless wsesim itself comes from there
        folders.pop(str(file.parent), None)  # it goes in front, but only once the simulator has loaded
    return Origin(str(file) if os.path.isfile(program) else program, str(Path.cwd()), tuple(folders))
