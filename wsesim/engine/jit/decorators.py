"""Marks for the functions that are compiled. Each takes its one signature from its annotations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def inline(function: F) -> F:
    """Compile a function into each of its callers. A generator, with one `yield`, becomes a loop there."""
    return _marked(function, attribute="alwaysinline")


def compiled(function: F) -> F:
    """Compile a function once, for all its callers."""
    return _marked(function, attribute="noinline")


def intrinsic(assembly: str, declaration: str = "") -> Callable[[F], F]:
    """Give a function its body in LLVM's text, where the parameters have their own names."""
    return lambda function: _marked(inline(function), assembly=assembly, declaration=declaration)


def _marked(function: F, **marks: str) -> F:
    vars(function).update(marks)
    return function
