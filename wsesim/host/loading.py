"""From what a `Runtime` is given to a checked image on its machine. The host knows no compiler."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from wsesim.errors import InputError
from wsesim.files import PathLike
from wsesim.image.checker import check_image
from wsesim.image.contents import Image
from wsesim.machine import Machine, load_machine

# They decide the costs of instructions, and the places of data.
_COMPILED_IN = ("compiler.", "core.", "vector.", "sram.")

# The values that PE code took from outside while it was compiled, as text, by file and expression.
Constants = Mapping[tuple[str, str], set[str]]


@runtime_checkable
class Compilable(Protocol):
    """A front end's program, such as a `Layout`."""

    width: int
    height: int

    def compile(self, machine: Machine) -> Image: ...

    def _constants(self) -> Constants:
        """Of the latest `compile`."""


def machine_asked_for(
    program: Compilable | Image, machine: PathLike | Machine | None, overrides: Mapping[str, Any] | None
) -> Machine:
    usual = program.machine if isinstance(program, Image) else "wse3"
    return load_machine(usual if machine is None else machine, overrides)


def image_for(program: Compilable | Image, machine: Machine) -> Image:
    image = _moved(program, machine) if isinstance(program, Image) else program.compile(machine)
    check_image(image)
    return image


def _moved(image: Image, machine: Machine) -> Image:
    constants = machine.constants()
    for key, value in image.machine.constants().items():
        if key.startswith(_COMPILED_IN) and constants.get(key) != value:
            rule = f"the image was compiled with {key} = {value}, which this machine does not have"
            raise InputError(rule, "compile the program for this machine, or run the image on its own")
    return replace(image, machine=machine)
