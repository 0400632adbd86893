"""The course of a sweep: check it, take what the cache has, and run the rest."""

from __future__ import annotations

import copy
import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from wsesim.errors import InputError, quoted
from wsesim.files import PathLike
from wsesim.machine import Machine, load_machine
from wsesim.runtime import settings as run_settings
from wsesim.sweeps import cache
from wsesim.sweeps.cluster import Cluster, connect
from wsesim.sweeps.inputs import Site
from wsesim.sweeps.jobs import IN_A_WORKER, Description, Job, Origin, Outcome
from wsesim.sweeps.local import OnCycle, Pool
from wsesim.sweeps.points import Settings, as_option, check_names, locate
from wsesim.sweeps.results import Point, Sweep

MAX_JOBS = 1024


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The arguments of `wsesim.sweep`, with the grid expanded."""

    program: PathLike
    points: list[Settings]
    machine: PathLike | Machine | None
    engine: str
    max_cycles: int
    profile: bool
    jobs: int | None
    threads: int | None
    scheduler: str | None
    cache: PathLike | None
    fresh: bool

    def __post_init__(self) -> None:
        if IN_A_WORKER in os.environ:
            raise InputError(
                "a program in a sweep cannot start one", "put it under if __name__ == '__main__'"
            )
        if not isinstance(self.program, str | os.PathLike):
            raise InputError(
                f"the program cannot be {quoted(self.program)}", "give its file, or the name of a bundled one"
            )
        if self.jobs is not None:
            run_settings.check_count("jobs", self.jobs, 1, MAX_JOBS)
        run_settings.Settings(engine=self.engine, threads=self.threads, max_cycles=self.max_cycles)

    def carry_out(self, on_point: Callable[[Point], object], on_cycle: OnCycle = lambda *_: None) -> Sweep:
        points = {}
        with ExitStack() as stack:
            for index, point in self._finished(stack, on_cycle):
                points[index] = point
                on_point(point)
        return Sweep(points[index] for index in range(len(self.points)))

    def _finished(self, stack: ExitStack, on_cycle: OnCycle) -> Iterator[tuple[int, Point]]:
        origin, root = _origin(os.fspath(self.program)), cache.prepare(self.cache)
        client = None if self.scheduler is None else stack.enter_context(connect(self.scheduler))
        pool = stack.enter_context(Pool(origin))
        description = pool.describe()
        maker = _JobMaker(self, description)
        input_digest = functools.cache(Site(description.file.parent, origin.search_path).digest)
        jobs: dict[str, Job] = {}
        askers: dict[str, list[tuple[int, Settings]]] = {}  # equal points run once
        for index, given in enumerate(self.points):
            try:
                job, settings = maker.job(given)
            except InputError as error:
                yield index, _point(given, Outcome("refused", error=str(error)))
                continue
            if self.fresh:
                cache.forget(root, job.key)
            if not self.fresh and (outcome := cache.load(root, job.key, input_digest)):
                yield index, _point(settings, outcome, cached=True)
            else:
                jobs[job.key] = job
                askers.setdefault(job.key, []).append((index, settings))
        if not jobs:
            return
        if client is None:
            outcomes = pool.run([replace(job, cache=root) for job in jobs.values()], self.jobs, on_cycle)
        else:
            pool.close()
            remote = Cluster(client, origin, input_digest).run(list(jobs.values()), self.jobs)
            outcomes = ((job, cache.store(root, job.key, outcome)) for job, outcome in remote)
        for job, outcome in outcomes:
            on_cycle(job, 0)
            for index, settings in askers[job.key]:
                yield index, _point(settings, outcome)


class _JobMaker:
    def __init__(self, plan: Plan, program: Description) -> None:
        self._plan, self._program = plan, program
        self._run = {"engine": plan.engine, "max_cycles": int(plan.max_cycles), "profile": bool(plan.profile)}
        self._shared = cache.key_of(str(program.file), sorted(program.identity.items()), self._run)
        self._load_machine = functools.cache(load_machine)
        machines = {id(machine): machine for machine in map(self._machine, plan.points)}
        constants = [key for machine in machines.values() for key in machine.constants()]
        check_names(plan.points, {"machine", *program.kinds, *constants}, program.required)

    def job(self, given: Settings) -> tuple[Job, Settings]:
        """Also the settings as they were understood, since a constant may be given as text."""
        kinds = self._program.kinds
        options = {name: as_option(value, kinds[name]) for name, value in given.items() if name in kinds}
        overrides = {name: value for name, value in given.items() if name not in kinds and name != "machine"}
        machine = load_machine(self._machine(given), overrides)
        every, constants = self._program.defaults | options, machine.constants()
        key = cache.key_of(self._shared, sorted(every.items()), machine.name, constants)
        job = Job(key, options, machine, self._run, self._program.identity, self._plan.threads)
        return job, given | {name: constants[name] for name in overrides}

    def _machine(self, given: Settings) -> Machine:
        machine = (
            self._plan.machine
            if "machine" in self._program.kinds
            else given.get("machine", self._plan.machine)
        )
        machine = self._program.machine if machine is None else machine
        if not isinstance(machine, str | os.PathLike | Machine):
            raise InputError(f"the machine cannot be {quoted(machine)}", "give a name, a file or a Machine")
        return machine if isinstance(machine, Machine) else self._load_machine(os.fspath(machine))


def _origin(program: str) -> Origin:
    file = locate(program)
    folders = dict.fromkeys(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    folders.pop(str(file.parent), None)  # it goes in front, but only once the simulator has loaded
    return Origin(str(file) if os.path.isfile(program) else program, str(Path.cwd()), tuple(folders))


def _point(settings: Settings, outcome: Outcome, cached: bool = False) -> Point:
    plain = {name: value.name if isinstance(value, Machine) else value for name, value in settings.items()}
    return Point(
        plain, outcome.status, copy.deepcopy(outcome.result), outcome.error, cached, outcome.warnings
    )
