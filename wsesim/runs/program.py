"""Programs: a layout or a graph, the host code that drives it, and the options of both."""

from __future__ import annotations

import dataclasses
import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Union, dataclass_transform, get_args, get_origin

import numpy as np

from wsesim.errors import InputError, Source, shortened
from wsesim.files import PathLike
from wsesim.frontends.python.layout import Layout
from wsesim.image.contents import Image
from wsesim.machine import DEFAULTS, Machine, load_machine
from wsesim.runs.bundled import bundled_programs
from wsesim.runs.result import Result, plain

if TYPE_CHECKING:
    from wsesim.ipu import Graph


def option(default: Any, help: str = "", *, choices: Sequence[Any] | None = None) -> Any:
    """An option of a program, with the text that `--help` shows for it."""
    return dataclasses.field(default=default, metadata={"help": help, "choices": choices})


@dataclass_transform(kw_only_default=True)
class Program:
    """Subclass this. Annotated class attributes become keyword arguments and command-line options.

    An option is an int, a float, a str, a bool or a Path, or one of those or None.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, kw_only=True)

    def layout(self) -> Layout | Image:
        """Build the kernels and routes, or load an image. Raise `InputError` for senseless options."""
        raise NotImplementedError

    def layout_for(self, machine: Machine) -> Layout | Image:
        """In place of `layout`, for a program that adapts itself to the machine."""
        return self.layout()

    def build(self, graph: Graph) -> None:
        """In place of `layout`, for an IPU: add tensors to the graph, and export programs."""
        raise NotImplementedError

    def host(self, runtime: Any) -> Mapping[str, Any] | None:
        """Copy in, launch and copy out. Returns what to report; NumPy arrays in it are the output arrays."""
        raise NotImplementedError

    def host_bytes(self) -> int:
        """The memory that `host` takes at its peak, if that is large. A run that cannot fit is refused."""
        return 0

    def find_failure(self, result: Result) -> str | None:
        """Why the answer cannot be used, if it cannot. By default that is a NaN in what `host` returned."""
        names = [name for name, value in (result.arrays | result.program).items() if _holds_nan(value)]
        return f"the answer holds NaN, in {shortened(', '.join(names), 200)}" if names else None

    def show(self, result: Result) -> Iterable[Any] | None:
        """What the command line prints in place of the plain report: strings, or what rich can render."""
        return None


def _holds_nan(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_nan, value.values() if isinstance(value, dict) else value))
    return np.asarray(value).dtype.kind in "fc" and bool(np.isnan(value).any())


def types_in(hint: Any) -> tuple[Any, ...]:
    """Those of a union, or else the one."""
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def families_of(program: type[Program]) -> list[str]:
    """The kinds of machine that a program has a method for."""
    methods = {"mesh": ("layout", "layout_for"), "ipu": ("build",)}
    return [
        family
        for family, names in methods.items()
        if any(getattr(program, name) is not getattr(Program, name) for name in names)
    ]


def default_machine(program: type[Program]) -> str:
    return DEFAULTS[next(iter(families_of(program)), "mesh")]


def machine_for(
    program: type[Program], machine: PathLike | Machine | None, overrides: Mapping[str, Any] | None
) -> Machine:
    _check_signatures(program)
    chosen = load_machine(default_machine(program) if machine is None else machine)
    if (families := families_of(program)) and chosen.family not in families:
        rule = f"{program.__name__} is not written for a machine like {chosen.name}"
        raise InputError(rule, f"use {default_machine(program)}, or another of its kind")
    return load_machine(chosen, overrides)


def _check_signatures(program: type[Program]) -> None:
    """Python's own error would come from wsesim's call, and name no line of the program."""
    for name in ("host", "layout" if program.layout_for is Program.layout_for else "layout_for"):
        method = inspect.getattr_static(program, name)
        wanted = list(inspect.signature(getattr(Program, name)).parameters)
        try:
            if inspect.isfunction(method):
                inspect.signature(method, follow_wrapped=False).bind(*wanted)
        except TypeError:
            rule = f"{program.__name__}.{name} has other parameters than wsesim gives it"
            source = Source(method.__code__.co_filename, method.__code__.co_firstlineno)
            raise InputError(rule, f"write def {name}({', '.join(wanted)})", source) from None


def program_fields(program: Program, report: Any) -> dict[str, Any]:
    """The fields of a result that come from the program, and from what its host code returned."""
    if not isinstance(report, Mapping | None):
        raise InputError(
            f"{type(program).__name__}.host returned {type(report).__name__}", "return a dict, or nothing"
        )
    returned = report or {}
    arrays = {str(name): value for name, value in returned.items() if isinstance(value, np.ndarray)}
    others = {name: value for name, value in returned.items() if str(name) not in arrays}
    options = {option.name: getattr(program, option.name) for option in dataclasses.fields(program)}
    file = getattr(inspect.getmodule(program), "__file__", None) or ""  # a notebook has none
    return {
        "name": type(program).__name__,
        "bundled": Path(file) in bundled_programs().values(),
        "options": plain(options),
        "program": plain(others),
        "arrays": arrays,
        "_inputs": input_files(vars(program)),
    }


def input_files(options: Mapping[str, Any], lead: str = "the program's") -> dict[PathLike, str]:
    """The files that a program's options name, and what each is."""
    return {
        os.path.abspath(value): f"{lead} {name}"
        for name, value in options.items()
        if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.isfile(value))
    }
