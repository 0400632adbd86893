"""What `wsesim sdk` tells the tools that its command starts, and what their runs leave for it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from wsesim.files import write_bytes
from wsesim.frontends.csl.errors import check_family
from wsesim.machine import Machine, load_machine

VARIABLE = "WSESIM_SDK"
STAND_INS = Path(__file__).parent / "stand_ins"


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]  # in its JSON form
    top_rows: Any  # of its profile, if it has one


@dataclass(frozen=True)
class Session:
    """Its paths are absolute, since a script may change folders."""

    machine: str | None = None
    overrides: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # for `Runtime`
    shows_prints: bool = False
    wants_results: bool = False
    outputs: dict[str, str] = field(default_factory=dict)  # by option: save, report and trace
    folder: str | None = None  # private, and gone when the command has ended

    @staticmethod
    def current() -> Session:
        return msgspec.json.decode(os.environ.get(VARIABLE, "{}"), type=Session)

    def machine_for(self, default: str | Machine) -> Machine:
        check_family(machine := load_machine(self.machine or default, self.overrides))
        return machine

    def begin_run(self) -> int:
        """The run's number among those of all the command's processes, from 1."""
        for number in count(1) if self.folder else ():
            try:
                self._file(number, "run").touch(exist_ok=False)
                return number
            except FileExistsError:
                continue
        return 1

    def settings_of(self, number: int) -> dict[str, Any]:
        """Each run has a checkpoint of its own. One that has left none starts afresh."""
        settings = dict(self.settings)
        for name in settings.keys() & {"checkpoint", "resume"}:
            settings[name] += f".{number}" * (number > 1)
        if not os.path.exists(settings.get("resume", "")):
            settings.pop("resume", None)
        return settings

    def leave(self, number: int, run: Run) -> None:
        write_bytes(self._file(number, "json"), msgspec.json.encode(run))

    def runs(self) -> list[Run]:
        files = sorted(Path(str(self.folder)).glob("*.json"))
        return [msgspec.json.decode(file.read_bytes(), type=Run) for file in files]

    def _file(self, number: int, kind: str) -> Path:
        return Path(str(self.folder), f"{number:09}.{kind}")
