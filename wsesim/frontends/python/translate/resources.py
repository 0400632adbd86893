"""What the declarations of PE code stand for in the intermediate code."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NoReturn

from wsesim.backend import ir
from wsesim.backend.ir import Scalar, Storage, Whole
from wsesim.backend.types import ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.kernel import Task
from wsesim.frontends.python.dsl.storage import Array, Descriptor, Fifo, Queue
from wsesim.frontends.python.translate.overwrites import Overwrites
from wsesim.machine import Machine


@dataclass
class Findings:
    """What one line says about a declaration, and all lines that use it must know."""

    swapped: set[Array] = field(default_factory=set)
    restrided: set[Descriptor] = field(default_factory=set)  # may get a stride that is too long for them


class Resources(ABC):
    """Those of a kernel or of a vertex. What only a mesh has is refused, unless a subclass supplies it."""

    machine: Machine
    how_to_declare: str  # the fix for whoever needs storage
    main_priority = 0
    findings: Findings
    overwrites: Overwrites

    @abstractmethod
    def storage(self, declaration: Any) -> Storage: ...

    def length(self, array: Any) -> Whole:
        return self.storage(array).length

    def all_storage(self) -> list[Storage]:
        """In the order of SRAM."""
        self._refuse()

    def own(self, name: str, type: ScalarType, length: int) -> Storage:
        """Storage of the compiler's own, with at least so many elements."""
        self._refuse()

    def generator(self) -> Storage:
        """The state behind random numbers."""
        raise CompileError("a vertex has no random numbers", "write them into a tensor from the host")

    def pointer(self, array: Array) -> Storage | None:
        """The variable with the element of SRAM at which an array lies, if the code swaps it."""
        return None

    def has_register(self, descriptor: Descriptor) -> bool:
        """Whether it stays in a descriptor register."""
        self._refuse()

    def converts(self, slices: Any, destination: Any, work: Any) -> bool:
        """Emit a formula as an instruction of the machine's own, if it is a conversion that this has."""
        return False

    def bounds(self, descriptor: Descriptor) -> tuple[Scalar, Scalar]:
        """Where the array that a descriptor points into starts and ends. The chip does not keep them."""
        self._refuse()

    def fifo_state(self, fifo: Fifo) -> Storage:
        self._refuse()

    def queue(self, queue: Queue) -> ir.Queue:
        self._refuse()

    def task(self, task: Task) -> ir.Task:
        """For a state, that is its machine's task."""
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise CompileError("this belongs to a mesh's kernel, not to a vertex", self.how_to_declare)
