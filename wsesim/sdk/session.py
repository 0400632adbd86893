"""What `wsesim sdk` tells the tools that its command starts, and what their runs leave for it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wsesim.files import write_bytes
from wsesim.frontends.csl.errors import check_family
from wsesim.host.cache.answers import Answers
from wsesim.machine import Machine, load_machine
from wsesim.observe.notebook import Part

T = TypeVar("T")

VARIABLE = "WSESIM_SDK"
STAND_INS = Path(__file__).parent / "stand_ins"


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]  # in its JSON form
    summary: str
    profile: list[Part]  # empty without one


@dataclass(frozen=True)
class Session:
    """Its paths are absolute, since a script may change folders."""

    machine: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    params: dict[str, int] = field(default_factory=dict)  # in place of those that scripts give to cslc
    settings: dict[str, Any] = field(default_factory=dict)  # for `Runtime`
    shows_prints: bool = False
    wants_results: bool = False
    outputs: dict[str, str] = field(default_factory=dict)  # by option: save, report and trace
    simulator: str | None = None  # a hash of it, if a sweep caches its answers
    folder: str | None = None  # private, and gone when the command has ended

    @staticmethod
    def current() -> Session:
        return _from_json(os.environ.get(VARIABLE, "{}"), Session)

    def as_variables(self) -> dict[str, str]:
        """For an environment in which `current` gives this session."""
        return {VARIABLE: _to_json(self)}

    def machine_for(self, default: str | Machine) -> Machine:
        check_family(machine := load_machine(self.machine or default, self.overrides))
        return machine

    def begin_run(self) -> int:
        """The run's number among those of all the command's processes, from 1."""
        if not self.folder:
            return 1
        number = 1
        while True:
            try:
                self._file(number, "run").touch(exist_ok=False)
                return number
            except FileExistsError:
                number += 1

    def settings_of(self, number: int) -> dict[str, Any]:
        """Each run has a checkpoint of its own. One that has left none starts afresh."""
        settings = dict(self.settings)
        if number > 1:
            for name in settings.keys() & {"checkpoint", "resume"}:
                settings[name] += f".{number}"
        if not os.path.exists(settings.get("resume", "")):
            settings.pop("resume", None)
        return settings

    def leave(self, number: int, run: Run) -> None:
        write_bytes(self._file(number, "json"), _to_json(run).encode())

    def runs(self) -> list[Run]:
        files = sorted(Path(str(self.folder)).glob("*.json"))
        return [_from_json(file.read_text(), Run) for file in files]

    def has_begun_a_run(self) -> bool:
        return self._file(1, "run").exists()

    def has_last_run_ended(self) -> bool:
        return max(Path(str(self.folder)).glob("*.run")).with_suffix(".json").exists()

    def offer_answers(self, answers: Answers) -> None:
        self._file(0, "answers").write_bytes(msgspec.msgpack.encode(answers.earlier))

    def offered_answers(self) -> Answers | None:
        if self.simulator is None:
            return None
        return Answers(self.simulator, None, msgspec.msgpack.decode(self._file(0, "answers").read_bytes()))

    def leave_answers(self, number: int, answers: Answers) -> None:
        content = answers.used, answers.size, answers.has_simulated
        write_bytes(self._file(number, "answers"), msgspec.msgpack.encode(content))

    def gather_answers(self, answers: Answers) -> None:
        """Add those that the runs have used. One that has left none was cut short."""
        for run in Path(str(self.folder)).glob("*.run"):
            file = run.with_suffix(".answers")
            used, size, has_simulated = (
                msgspec.msgpack.decode(file.read_bytes()) if file.exists() else ({}, 0, True)
            )
            answers.used |= used
            answers.size += size
            answers.has_simulated |= has_simulated

    def _file(self, number: int, kind: str) -> Path:
        return Path(str(self.folder), f"{number:09}.{kind}")


def _to_json(value: object) -> str:
    """msgspec's own JSON would refuse a path that is not UTF-8."""
    return json.dumps(msgspec.to_builtins(value))


def _from_json(text: str, kind: type[T]) -> T:
    return msgspec.convert(json.loads(text), kind)
