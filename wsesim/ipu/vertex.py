"""Vertices: the code that runs on an IPU's tiles, in the language of the mesh's kernels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from wsesim.backend.types import BF16, ScalarType
from wsesim.errors import Source
from wsesim.frontends.python.dsl.arguments import refusal
from wsesim.frontends.python.dsl.copying import Copying
from wsesim.frontends.python.dsl.pe import on_pe
from wsesim.frontends.python.dsl.sources import remember_sources
from wsesim.frontends.python.dsl.storage import element_type


class Vertex(Copying):
    """Its attributes are fields and constants, and its method `compute(self)` runs on one worker."""

    assembly = False
    """Charge vector statements as hand-written assembly, whose operands lie in different banks."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        remember_sources()


class MultiVertex(Vertex):
    """Its method `compute(self, worker)` runs on all workers of the tile."""


@dataclass(eq=False)
class Field:
    """A vector that a compute set connects to a part of a tensor."""

    type: ScalarType
    is_read: bool
    is_written: bool
    source: Source


@dataclass(eq=False)
class Parameter:
    """A scalar that a compute set gives each vertex."""

    type: ScalarType
    source: Source


def number_type(type: Any) -> ScalarType:
    if type is BF16:
        raise refusal("an IPU has no bf16", "use f16 or f32")
    return element_type(type)


def inputs(type: Any) -> Any:
    """A field that the vertex only reads."""
    return Field(number_type(type), True, False, Source.of_caller())


def outputs(type: Any) -> Any:
    """A field that the vertex fills. What it held before is lost."""
    return Field(number_type(type), False, True, Source.of_caller())


def updates(type: Any) -> Any:
    """A field that the vertex reads and writes."""
    return Field(number_type(type), True, True, Source.of_caller())


def parameter(type: Any) -> Any:
    """A scalar that may differ from vertex to vertex, and is fixed when the graph is built."""
    return Parameter(number_type(type), Source.of_caller())


@on_pe
def share(length: int, worker: int) -> Any:
    """Where a worker's share of `length` elements starts and ends. Each starts at a multiple of 4."""


@on_pe
def convert(destination: Any, source: Any) -> None:
    """Copy a vector of f16 to one of f32, or the other way round."""


@on_pe
def matmul(destination: Any, left: Any, right: Any, rows: int, accumulate: bool = False) -> None:
    """destination = left @ right, or += with `accumulate`, on the AMP unit. All are dense, row by row."""
