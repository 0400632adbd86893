"""The course of a sweep: check it, make a job of each point, and run those."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from wsesim.errors import InputError, Spelling, public_text
from wsesim.files import PathLike
from wsesim.host.settings import DEFAULT_MAX_CYCLES, Settings, check_count
from wsesim.machine import Machine
from wsesim.sweeps.cache import prepare
from wsesim.sweeps.cluster import Cluster, connect
from wsesim.sweeps.jobs import IN_A_WORKER, Job, Outcome
from wsesim.sweeps.local import OnCycles, Pool
from wsesim.sweeps.plan import Plan, origin_of
from wsesim.sweeps.points import expand
from wsesim.sweeps.results import Point, Sweep

MAX_JOBS = 1024


def sweep(
    program: PathLike | Sequence[PathLike],
    grid: Mapping[str, Any] | None = None,
    *,
    points: Iterable[Mapping[str, Any]] | None = None,
    machine: PathLike | Machine | None = None,
    engine: str = "fast",
    max_cycles: int = DEFAULT_MAX_CYCLES,
    profile: bool = False,
    jobs: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
    fresh: bool = False,
    on_point: Callable[[Point], object] | None = None,
    on_cycles: OnCycles | None = None,
) -> Sweep:
    """Run a program at each of `points`, in every combination with the values in `grid`.

    A list of words, in place of a program, is the command of a CSL project.
    Results are cached, and a point that fails is returned with its reason. docs/sweeps.md says more.
    """
    asked = expand(grid, points)
    finished: dict[int, Point] = {}
    if IN_A_WORKER in os.environ:
        raise InputError("a program in a sweep cannot start one", "put it under if __name__ == '__main__'")
    if jobs is not None:
        check_count(Spelling.of("jobs"), jobs, 1, MAX_JOBS)
    Settings(engine=engine, threads=threads, max_cycles=max_cycles)  # which checks them
    if engine == "mpi":
        raise InputError(
            "each point of a sweep runs in one process",
            "leave the engine out, and spread the points with Dask",
        )
    run = {"engine": engine, "max_cycles": int(max_cycles), "profile": bool(profile)}
    origin, root = origin_of(program), prepare(cache)

    def finish(index: int, given: dict[str, Any], outcome: Outcome) -> None:
        plain = {name: value.name if isinstance(value, Machine) else value for name, value in given.items()}
        point = Point(plain, outcome.status, outcome.result, outcome.error, outcome.cached, outcome.warnings)
        finished[index] = point
        if on_point:
            on_point(point)

    with nullcontext() if scheduler is None else connect(scheduler) as client, closing(Pool(origin)) as pool:
        plan = Plan(origin, pool.describe(), machine, run, threads, client is None, root)
        plan.check(asked)
        todo = []
        for index, given in enumerate(asked):
            try:
                todo.append(plan.job(index, given))
            except InputError as error:
                finish(index, given, Outcome("refused", error=public_text(error)))
        if fresh:
            for job in todo:
                _delete(job.entry, job.checkpoint)
        if client is None:
            outcomes = pool.run(todo, jobs, on_cycles or (lambda _: None))
        else:
            pool.close()
            outcomes = Cluster(client, origin).run(todo, jobs)
        for job, outcome in _of_one_version(outcomes):
            if outcome.status in ("ok", "failed"):
                _delete(job.checkpoint)
            given, constants = asked[job.index], job.machine.constants()
            overridden = (given.keys() & constants.keys()) - job.options.keys()  # perhaps given as text
            finish(job.index, given | {name: constants[name] for name in overridden}, outcome)
    return Sweep(finished[index] for index in range(len(asked)))


def _of_one_version(outcomes: Iterable[tuple[Job, Outcome]]) -> Iterator[tuple[Job, Outcome]]:
    """Which modules a program imports as it runs shows only then, so the first point's texts count."""
    first: dict[str, str] = {}
    for job, outcome in outcomes:
        edited = [path for path, text in outcome.modules.items() if first.setdefault(path, text) != text]
        if edited and not outcome.differing:
            error = InputError(
                f"{os.path.basename(edited[0])} is not as it was for an earlier point", "run the sweep again"
            )
            yield job, Outcome("refused", error=public_text(error))
        else:
            yield job, outcome


def _delete(*paths: Path | None) -> None:
    for path in filter(None, paths):
        with suppress(OSError):
            path.unlink()
