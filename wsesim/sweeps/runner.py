"""Inside a worker: loading the program, and running one point of it."""

import dataclasses
import json
import os
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from types import NoneType
from typing import Any, get_type_hints

from wsesim.caches import digest_of, key_of
from wsesim.errors import (
    CheckpointError,
    InputError,
    OutOfMemory,
    ProgramWarning,
    SimulationError,
    WsesimError,
    public_text,
)
from wsesim.host.cache.answers import ANSWERS, MAX_BYTES, Answers
from wsesim.host.checkpoint.destination import InUse
from wsesim.host.settings import OptionalCheckpoint, Progress
from wsesim.machine import DEFAULTS
from wsesim.runs.api import run
from wsesim.runs.blame import blaming_the_program
from wsesim.runs.loader import load_program, locate
from wsesim.runs.program import Program, default_machine, types_in
from wsesim.runs.result import FailureWarning, Result
from wsesim.sweeps import cache, csl_projects, sources
from wsesim.sweeps.jobs import Description, Job, Origin, Outcome
from wsesim.sweeps.points import is_plain
from wsesim.sweeps.results import Status


class PointRunner:
    def __init__(self, origin: Origin, progress: Progress) -> None:
        self._origin, self._progress = origin, progress
        self._simulator, self._environment = sources.simulator(), dict(os.environ)
        sources.track_own_modules()

    def describe(self) -> Description | InputError:
        try:
            if self._origin.command:
                found = csl_projects.code_in(self._origin.cwd) | self._simulator
                return Description({}, {}, [], DEFAULTS["mesh"], found, key_of(self._simulator))
            cls, found = self._load()
        except WsesimError as error:
            return InputError(error.rule, error.fix, error.source, details=error.details)
        fields = [field for field in dataclasses.fields(cls) if field.init]
        return Description(
            kinds={field.name: _kind(cls, field) for field in fields},
            defaults={field.name: field.default for field in fields if is_plain(field.default)},
            required=[field.name for field in fields if _has_no_default(field)],
            machine=default_machine(cls),
            sources=found,
            simulator=key_of(self._simulator),
        )

    def run_with_cache(self, job: Job) -> Outcome:
        return cache.store(job.entry, self.run(job, cache.load(job.entry)))

    def run(self, job: Job, earlier: dict[bytes, bytes]) -> Outcome:
        answers = Answers(key_of(self._simulator), self._progress, earlier)
        ANSWERS.set(answers)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", ProgramWarning)
            warnings.simplefilter("ignore", FailureWarning)  # it becomes the point's error
            outcome = self._attempt_command(job, answers) if self._origin.command else self._attempt(job)
            outcome = replace(outcome, modules=dict(sources.own_files))
        said = [public_text(warning.message) for warning in caught]
        if answers.size > MAX_BYTES:
            said.append(f"the result is not cached, since the host reads over {MAX_BYTES >> 20:,} MiB")
        elif answers.has_simulated and sources.simulator() == self._simulator:  # parts of it load late
            outcome = replace(outcome, answers=answers.used)
        is_cached = bool(answers.used) and not answers.has_simulated and outcome.status in ("ok", "failed")
        return replace(outcome, warnings=tuple(dict.fromkeys(said)), cached=is_cached)

    def _load(self) -> tuple[type[Program], sources.Digests]:
        """Anew for each point, in the surroundings that the first one had."""
        os.chdir(self._origin.cwd if os.path.isdir(self._origin.cwd) else ".")
        os.environ.clear()
        os.environ.update(self._environment)
        sys.path[:] = self._origin.search_path
        sources.forget_own_modules()
        file = locate(self._origin.program)
        found = {file.name: digest_of(file)}
        cls = load_program(self._origin.program)
        return cls, found | self._simulator | {f"the module {k}": v for k, v in sources.own_modules.items()}

    def _attempt(self, job: Job) -> Outcome:
        try:
            cls, found = self._load()
        except WsesimError as error:
            return Outcome(
                "refused", error=public_text(error), differing=os.path.basename(self._origin.program)
            )
        if refusal := _compare(job, found):
            return refusal
        try:
            result = self._resumably(cls, job)
            status: Status = "failed" if result.failure else "ok"
            return Outcome(status, json.loads(result.to_json()), public_text(result.failure or ""))
        except SimulationError as error:
            return Outcome("failed", error=public_text(error))
        except WsesimError as error:
            return Outcome("refused", error=public_text(error), lacked_memory=isinstance(error, OutOfMemory))
        except MemoryError:
            return Outcome("crashed", error="this computer ran out of memory", lacked_memory=True)
        except Exception as error:
            return Outcome("crashed", error=public_text(f"{type(error).__name__}: {error}"))

    def _attempt_command(self, job: Job, answers: Answers) -> Outcome:
        try:
            with csl_projects.copy_of(self._origin.cwd) as copy:
                refusal = _compare(job, csl_projects.code_in(str(copy)) | self._simulator)
                return refusal or csl_projects.run_command(self._origin.command, copy, job, answers)
        except (InputError, OSError) as error:
            return Outcome("refused", error=public_text(error))

    def _resumably(self, cls: type[Program], job: Job) -> Result:
        path = job.checkpoint
        resume = path if path and path.exists() else None
        settings: dict[str, Any] = job.run | {
            "checkpoint": path and OptionalCheckpoint(path),
            "resume": resume,
        }
        try:
            with blaming_the_program():
                program = cls(**job.options)
                return run(program, job.machine, threads=job.threads, progress=self._progress, **settings)
        except CheckpointError as error:
            if path is None:  # it is the program's own
                raise
            is_ours = not isinstance(error, InUse)  # or else another sweep is at the same point
        if resume and is_ours:  # it is damaged, or of other inputs
            resume.unlink(missing_ok=True)
            return self._resumably(cls, job)
        return self._resumably(cls, replace(job, checkpoint=None))


def _compare(job: Job, found: sources.Digests) -> Outcome | None:
    """A refusal, unless the worker has the code with which the sweep began."""
    for name, digest in job.sources.items():
        if digest != (found.get(name) or digest_of(name)):  # a cluster's jobs name data files too
            error = InputError(f"{name} is not as it was when the sweep began", "run the sweep again")
            return Outcome("refused", error=public_text(error), differing=name)
    return None


def _has_no_default(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING


def _kind(cls: type[Program], field: dataclasses.Field[Any]) -> type | None:
    try:
        hint = get_type_hints(cls)[field.name]
    except Exception:  # an annotation may be any expression, and from Python none is needed
        return None
    kinds = set(types_in(hint)) - {NoneType}
    return next((kind for kind in (float, Path) if kinds == {kind}), None)
