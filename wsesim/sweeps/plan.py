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
from wsesim.sweeps.points import PointSettings, as_option, check_names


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

    def check(self, points: list[PointSettings]) -> None:
        machines = {id(machine): machine for machine in map(self._machine, points)}
        constants = [key for machine in machines.values() for key in machine.constants()]
        if self.origin.command:  # only its cslc can tell which parameters it has
            names = {
                name for point in points for name in point if isinstance(name, str) and name.isidentifier()
            }
            self.program = replace(self.program, kinds=dict.fromkeys(names - {"machine", *constants}))
        check_names(points, {"machine", *self.program.kinds, *constants}, self.program.required)

    def job(self, index: int, given: PointSettings) -> Job:
        kinds = self.program.kinds
        options = {name: as_option(value, kinds[name]) for name, value in given.items() if name in kinds}
        overrides = {name: value for name, value in given.items() if name not in kinds and name != "machine"}
        machine = load_machine(self._machine(given), overrides)
        job = functools.partial(Job, index, options, machine, self.run, self.program.sources, self.threads)
        if self.origin.command:
            name, overrides = self._machine_name(given), {key: machine[key] for key in sorted(overrides)}
            point = self.origin.cwd, self.origin.command, sorted(options.items()), name, overrides, self.run
            return job(cache.entry(self.root, *point), None, name, overrides)
        return job(*self._paths(options, machine))

    def _paths(self, options: dict[str, Any], machine: Machine) -> tuple[Path, Path | None]:
        """Of a program's entry and its checkpoint. Each answer in the entry says itself whether it holds."""
        every_option = sorted((self.program.defaults | options).items())
        point = self.origin.program, every_option, machine.name, machine.constants(), self.run
        can_resume = self.is_local and machine.family == "mesh" and not self.run["profile"]
        # With the simulator in its name, since a checkpoint would go on after an upgrade with its old code.
        checkpoint = cache.checkpoint(self.root, point, self.program.simulator) if can_resume else None
        return cache.entry(self.root, point), checkpoint

    def _machine_name(self, given: PointSettings) -> str | None:
        machine = given.get("machine", self.machine)
        if isinstance(machine, Machine):
            raise InputError(
                "a command cannot be given a Machine", "give its name or its file, and constants"
            )
        return machine and (os.path.abspath(machine) if os.path.isfile(machine) else os.fspath(machine))

    def _machine(self, given: PointSettings) -> Machine:
        machine = self.machine if "machine" in self.program.kinds else given.get("machine", self.machine)
        machine = self.program.machine if machine is None else machine
        if not isinstance(machine, str | os.PathLike | Machine):
            raise InputError(f"the machine cannot be {quoted(machine)}", "give a name, a file or a Machine")
        return machine if isinstance(machine, Machine) else self._load_machine(os.fspath(machine))


def origin_of(program: PathLike | Sequence[PathLike]) -> Origin:
    folders = dict.fromkeys(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    given = program if isinstance(program, list | tuple) else ()
    if given and all(isinstance(word, str | os.PathLike) for word in given):
        words = tuple(os.fspath(word) for word in given)
        return Origin(shlex.join(words), str(Path.cwd()), tuple(folders), words)
    if not isinstance(program, str | os.PathLike):
        fix = "give its file, the name of a bundled one, or the words of a CSL project's command"
        raise InputError(f"the program cannot be {quoted(program)}", fix)
    program = os.fspath(program)
    file = locate(program)
    if file.parent != Path(__file__).parents[2]:  # unless wsesim itself comes from there
        folders.pop(str(file.parent), None)  # it goes in front, but only once the simulator has loaded
    return Origin(str(file) if os.path.isfile(program) else program, str(Path.cwd()), tuple(folders))
