"""Programs: a layout, the host code that drives it, and the options of both."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

from wsesim.dsl.layout import Layout

if TYPE_CHECKING:
    from wsesim.runtime.host import Runtime
    from wsesim.runtime.result import Result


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

    def layout(self) -> Layout:
        """Build the kernels and routes. Raise `InputError` here for options that make no sense."""
        raise NotImplementedError

    def host(self, runtime: Runtime) -> Mapping[str, Any] | None:
        """Copy in, launch and copy out. Returns what to report; NumPy arrays in it are the output arrays."""
        raise NotImplementedError

    def host_bytes(self) -> int:
        """The memory that `host` takes at its peak, if that is large. A run that cannot fit is refused."""
        return 0

    def show(self, result: Result) -> Iterable[Any] | None:
        """What the command line prints in place of the plain report: strings, or what rich can render."""
        return None
