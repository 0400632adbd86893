"""Inside a worker: loading the program, and running one point of it."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from wsesim.errors import InputError, ProgramWarning, SimulationError, WsesimError
from wsesim.runs.api import run
from wsesim.runs.blame import blaming_the_program
from wsesim.runs.loader import load_program
from wsesim.runs.program import Program, default_machine
from wsesim.runs.result import Result
from wsesim.sweeps import cache
from wsesim.sweeps.inputs import Digests, Site, Watch, differences
from wsesim.sweeps.jobs import Description, Job, Origin, Outcome
from wsesim.sweeps.points import is_plain, locate


class Bench:
    def __init__(self, origin: Origin, watch: Watch) -> None:
        self._origin, self._watch = origin, watch
        self._file = locate(origin.program)
        self._site = Site(self._file.parent, origin.search_path)
        self._identity: Digests = {}
        sys.path.insert(0, str(self._site.folder))

    def describe(self) -> Description | InputError:
        try:
            cls = self._load()
        except WsesimError as error:
            return InputError(error.rule, error.fix, error.source, details=error.details)
        fields = [field for field in dataclasses.fields(cls) if field.init]
        return Description(
            self._file,
            kinds={field.name: _kind(cls, field) for field in fields},
            defaults={field.name: field.default for field in fields if is_plain(field.default)},
            required=[f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING],
            machine=default_machine(cls),
            identity=self._identity,
        )

    def run(self, job: Job, progress: Callable[[int], None]) -> Outcome:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", ProgramWarning)
            outcome = self._attempt(job, progress)
        said = [str(warning.message) for warning in caught]
        self._watch.check()
        if self._watch.changed:
            if outcome.inputs is not None:
                said.append(
                    f"the result is not cached, since {self._watch.changed[0]} changed during the run"
                )
            outcome = replace(outcome, inputs=None, spent=True)
        outcome = replace(outcome, warnings=tuple(dict.fromkeys(said)))
        return cache.store(job.cache, job.key, outcome) if job.cache else outcome

    def _load(self) -> type[Program]:
        """Anew for each point, so that none sees what another left in the program's modules."""
        os.chdir(self._origin.cwd if os.path.isdir(self._origin.cwd) else ".")
        for name in self._watch.own_modules(self._site):
            del sys.modules[name]
        cls = load_program(self._origin.program)
        self._identity = self._identity or self._watch.identity(self._site)
        return cls

    def _attempt(self, job: Job, progress: Callable[[int], None]) -> Outcome:
        try:
            cls = self._load()
        except WsesimError as error:
            return Outcome("refused", error=str(error), differing=(self._file.name,), spent=True)
        options = {field.name: field.default for field in dataclasses.fields(cls)} | job.options
        self._watch.name_files(options.values())
        if names := differences(job.identity, self._identity) or self._watch.changed:
            error_text = f"{names[0]} is not as it was when the sweep began\n  fix: run the sweep again"
            return Outcome("refused", error=error_text, differing=tuple(names))
        try:
            result = json.loads(_resumably(cls, job, progress).to_json())
        except SimulationError as error:
            return Outcome("failed", error=str(error), inputs=self._watch.inputs(self._site))
        except WsesimError as error:
            return Outcome("refused", error=str(error), lacked_memory=_is_about_memory(error))
        except MemoryError:
            return Outcome("crashed", error="this computer ran out of memory", lacked_memory=True, spent=True)
        except Exception as error:
            return Outcome("crashed", error=f"{type(error).__name__}: {error}", spent=True)
        return Outcome("ok", result, inputs=self._watch.inputs(self._site))


def _resumably(cls: type[Program], job: Job, progress: Callable[[int], None]) -> Result:
    def attempt(**settings: Any) -> Result:
        with blaming_the_program():
            program = cls(**job.options)
            return run(program, job.machine, threads=job.threads, progress=progress, **job.run, **settings)

    if job.cache is None or job.run["profile"]:  # a profile cannot be resumed
        return attempt()
    path = cache.checkpoint(job.cache, job.key)
    resume = path if path.exists() else None
    try:
        result = attempt(checkpoint=path, resume=resume)
    except InputError as error:
        if _is_about_memory(error) or not (resume or "checkpoint" in str(error)):
            raise
        # The checkpoint is damaged or outdated, or this run cannot have one.
        path.unlink(missing_ok=True)
        return _resumably(cls, job, progress) if resume else attempt()
    except SimulationError:
        path.unlink(missing_ok=True)
        raise
    path.unlink(missing_ok=True)
    return result


def _is_about_memory(error: WsesimError) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__") == "wsesim.runtime.memory"


def _kind(cls: type[Program], field: dataclasses.Field[Any]) -> type | None:
    try:
        hint = get_type_hints(cls)[field.name]
    except Exception:  # an annotation may be any expression, and from Python none is needed
        return None
    kinds = set(get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]) - {NoneType}
    return next((kind for kind in (float, Path) if kinds == {kind}), None)
