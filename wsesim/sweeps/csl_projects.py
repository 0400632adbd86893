"""A point of a sweep over a CSL project: its command runs as under `wsesim sdk`, in a copy of its folder."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wsesim.caches import digest_of
from wsesim.errors import InputError, public_text, quoted, warn
from wsesim.host.cache.answers import Answers
from wsesim.host.interrupts import interrupting_on_sigterm
from wsesim.sdk.environment import environment_for
from wsesim.sdk.folders import copy_files, files_in
from wsesim.sdk.session import Session
from wsesim.sweeps.jobs import Job, Outcome
from wsesim.sweeps.sources import Digests

MAX_MIB = 1024  # of the project's files
MAX_LINES = 1000  # that a result keeps of the command's output
_ERROR_LINES, _TAIL_BYTES = 12, 1 << 20
_CODE, _CACHED = (".csl", ".py", ".sh"), (".answers", ".point.npz", ".tmp")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


def project_files(folder: str) -> list[str]:
    names = files_in(folder, lambda name: not name.endswith(_CACHED))
    if sum(os.path.getsize(Path(folder, name)) for name in names) > MAX_MIB << 20:
        rule = f"each point needs a copy of the working folder, which has over {MAX_MIB:,} MiB"
        raise InputError(rule, "move large files out of it, and name them by absolute paths")
    return names


def code_in(folder: str) -> Digests:
    names = (name for name in project_files(folder) if name.endswith(_CODE))
    return {f"the file {name}": digest_of(Path(folder, name)) for name in names}


@contextmanager
def copy_of(project: str) -> Iterator[Path]:
    """The copy has a private folder around it."""
    with (
        interrupting_on_sigterm(),
        TemporaryDirectory(prefix="wsesim-point-", ignore_cleanup_errors=True) as at,
    ):
        (copy := Path(at, "copy", os.path.basename(project))).mkdir(parents=True)
        copy_files(project, project_files(project), copy)
        yield copy


def run_command(command: Sequence[str], copy: Path, job: Job, answers: Answers) -> Outcome:
    words, params = _filled(command, job.options)
    session = Session(
        machine=job.machine_name,
        overrides=job.overrides,
        params=params,
        settings=job.run | {"threads": job.threads},
        wants_results=True,
        simulator=answers.simulator,
        folder=str(copy.parents[1]),
    )
    session.machine_for(job.machine)  # which refuses an IPU
    session.offer_answers(answers)
    status, output, complaints = _execute(words, copy, session)
    session.gather_answers(answers)
    warning = re.compile(r"^warning: (.*(?:\n  .*)*)\n", re.MULTILINE)
    complaints = re.sub(r"(?m)^    .*\n", "", complaints)  # quoted source
    for text in warning.findall(complaints):
        warn(text)
    results = [run.result for run in session.runs()]
    if not status and results and session.has_last_run_ended():
        runs = [{key: each[key] for key in ("options", "pes", "cycles", "digest")} for each in results]
        report = {"runs": runs, "output": public_text(output).splitlines()[-MAX_LINES:]}
        return Outcome("ok", results[-1] | {"program": report})
    cause = f"the command ended with status {status}" if status else "no SdkRuntime has come to its stop()"
    lines = warning.sub("", complaints).splitlines()[-_ERROR_LINES:]
    is_refused = status == 2 or not session.has_begun_a_run()
    return Outcome("refused" if is_refused else "failed", error=public_text("\n".join([cause, *lines])))


def _filled(command: Sequence[str], values: dict[str, Any]) -> tuple[list[str], dict[str, int]]:
    """The command with a value for each {name} in it, and the other values, which are for cslc."""
    words = [_PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), word) for word in command]
    used = {name for word in command for name in _PLACEHOLDER.findall(word)}
    params = {name: value for name, value in values.items() if name not in used}
    for name, value in params.items():
        if not isinstance(value, int):
            rule = f"the parameter {name} cannot be {quoted(value)}"
            raise InputError(rule, f"give a whole number, or write {{{name}}} in the command")
    return words, {name: int(value) for name, value in params.items()}


def _execute(words: list[str], copy: Path, session: Session) -> tuple[int, str, str]:
    """Its status, and the ends of its standard output and error. Nothing that it starts outlives it."""
    paths = copy.parents[1] / "output", copy.parents[1] / "errors"
    environment = environment_for(session) | {"PWD": str(copy)}
    with paths[0].open("wb") as output, paths[1].open("wb") as errors:
        try:
            child = subprocess.Popen(
                words, cwd=copy, env=environment, stdout=output, stderr=errors, process_group=0
            )
        except OSError as error:
            fix = "check its name and its mode, or put `bash` before a script"
            raise InputError(f"cannot run {words[0]:.200}: {error.strerror}", fix) from None
    try:
        status = child.wait()
    finally:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    return status, _tail(paths[0]), _tail(paths[1])


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return file.read().decode(errors="replace")
