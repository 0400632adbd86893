"""One compilation: its options, its files, and what its layout block has asked for."""

from __future__ import annotations

import linecache
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wsesim.errors import InputError, Source, suggest
from wsesim.files import read_text
from wsesim.frontends.csl.device.journal import Journal, Postponed
from wsesim.frontends.csl.device.rectangle import Rectangle
from wsesim.frontends.csl.errors import CslError, old_dialect
from wsesim.frontends.csl.language.types import Type
from wsesim.frontends.csl.language.values import Value, Variable
from wsesim.frontends.csl.syntax.parser import parse
from wsesim.frontends.csl.syntax.tree import Definition, File
from wsesim.machine import Machine

MAX_FILE_MIB = 16
MAX_STEPS = 2_000_000  # of evaluation, for one kernel, or until the layout sets up another PE or color
LIBRARY = Path(__file__).parents[3] / "lib" / "csl"


@dataclass(eq=False)
class Module:
    """One instance of a file. A member is evaluated when it is first used."""

    file: File
    given: Mapping[str, Value]
    prefix: str  # of the names of its symbols
    imported_at: Source | None
    order: tuple[int, ...] = ()  # of its variables in SRAM: behind those of its importer
    members: dict[str, Variable | None] = field(default_factory=dict)  # None while it is being evaluated

    def __str__(self) -> str:
        return os.path.basename(self.file.path)


@dataclass(eq=False)
class Function:
    definition: Definition
    module: Module

    @property
    def name(self) -> str:
        return self.module.prefix + self.definition.name

    def __str__(self) -> str:
        return self.name


class Watcher:
    """It is told how a compilation goes. This one does nothing."""

    def on_file(self, path: str) -> None:
        """Called before the compiler reads a file, or looks whether there is one."""

    def on_progress(self, what: str, done: int, total: int) -> None:
        """Called often."""


@dataclass
class Build:
    """`fabric` and `offsets` are as `cslc` takes them. Without `fabric`, the rectangle need not fit one."""

    machine: Machine
    import_paths: Sequence[str]
    fabric: tuple[int, int] | None
    offsets: tuple[int, int]
    half: Type  # the float of 16 bits that operations on DSDs take
    watcher: Watcher = field(default_factory=Watcher)
    rectangle: Rectangle | None = None
    exported: dict[str, tuple[Type, Source]] = field(default_factory=dict)
    colors: set[int] = field(default_factory=set)  # all that the program has named
    has_memcpy: bool = False
    support: dict[str, Module] = field(default_factory=dict)
    steps: int = 0
    pes_set_up: int = 0  # how often the layout has given code or a configuration
    batches: int = 0  # how often it has run many rounds of a loop at once
    journals: list[Journal] = field(default_factory=list)
    postponed: list[Postponed] | None = None  # while it tries a batch
    _files: dict[str, File] = field(default_factory=dict)

    @property
    def arch(self) -> str:
        return "wse2" if self.machine["core.data_tasks_by_color"] else "wse3"

    def count(self, steps: int) -> None:
        """A step is about the work of one name, number or operator."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            rule = f"evaluation at compile time has gone on for {MAX_STEPS:,} steps"
            raise CslError(rule, "check that the loop ends, or work the values out on the host")

    def refuse_batch(self) -> None:
        """For what rounds of a loop cannot do together. They then go one by one."""
        if self.postponed is not None:
            raise CslError("this cannot be done for many rounds at once", "")

    def file(self, path: str) -> File:
        if path not in self._files:
            self.watcher.on_file(path)
            linecache.checkcache(path)  # errors quote from there, and the file may have been edited
            try:
                self._files[path] = parse(read_text(path, MAX_FILE_MIB, "replace"), path)
            except CslError:
                raise
            except InputError as error:
                raise CslError(error.rule, error.fix) from None
        return self._files[path]

    def find(self, name: str, importer: str, root: str) -> str:
        """A file lies beside its importer, or else beside the program's first file."""
        if "\0" in name:
            raise CslError("a file's name holds a NUL", "remove it")
        if not (name.startswith("<") and name.endswith(">")):
            folders = [os.path.dirname(importer), os.path.dirname(root), *self.import_paths]
            paths = [os.path.abspath(os.path.join(folder, name)) for folder in folders]
            if found := next(filter(self._is_file, paths), None):
                return found
            raise CslError(f"there is no file {name}", "give its path from the file that names it")
        name = name[1:-1].removesuffix(".csl")
        if name.startswith("memcpy_multi"):
            raise old_dialect(f"<{name}>")
        for folder in (*self.import_paths, str(LIBRARY)):
            if self._is_file(path := os.path.abspath(os.path.join(folder, f"{name}.csl"))):
                return path
        known = [path.relative_to(LIBRARY).with_suffix("").as_posix() for path in LIBRARY.rglob("*.csl")]
        raise CslError(
            f"wsesim has no library <{name}>", suggest(name, (n for n in known if "wsesim" not in n))
        )

    def _is_file(self, path: str) -> bool:
        self.watcher.on_file(path)
        return os.path.isfile(path)
