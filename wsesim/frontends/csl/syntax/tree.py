"""The tree of a CSL file."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from wsesim.errors import Source


class Node:
    """An expression, as every statement is. `kind` names the evaluator's method that takes `parts`."""

    __slots__ = ("kind", "parts", "source")

    def __init__(self, kind: str, source: Source, *parts: Any) -> None:
        self.kind, self.source, self.parts = kind, source, parts


@dataclass(eq=False)
class Declaration:
    """Of a `const`, a `var` or a `param`."""

    word: str
    name: str
    source: Source
    type: Node | None = None
    value: Node | None = None
    align: Node | None = None
    is_comptime: bool = False
    storage_class: str = ""  # "export" or "extern"
    link_name: Node | None = None
    has_effects: bool = False  # it imports a module or makes a FIFO, so it counts even if it is unused


@dataclass(eq=False)
class Parameter:
    name: str
    type: Node | None  # None for anytype
    is_comptime: bool
    source: Source


@dataclass(eq=False)
class Definition:
    """Of a function or a task."""

    name: str
    source: Source
    is_task: bool
    is_inline: bool
    parameters: list[Parameter]
    result: Node
    body: Node | None
    end: Source | None = None  # its closing brace
    storage_class: str = ""
    link_name: Node | None = None
    addressed: set[str] = field(default_factory=set)  # the names in `&name`
    addressed_within: set[str] = field(default_factory=set)  # and those in `&name.field` or `&name[index]`


@dataclass(eq=False)
class File:
    path: str
    members: dict[str, Declaration | Definition] = field(default_factory=dict)
    comptime_blocks: list[Node] = field(default_factory=list)
    layout: Node | None = None

    @cached_property
    def parameters(self) -> dict[str, Declaration]:
        members = self.members.items()
        return {
            name: each for name, each in members if isinstance(each, Declaration) and each.word == "param"
        }
