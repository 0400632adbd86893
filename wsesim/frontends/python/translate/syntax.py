"""From a Python function to its syntax tree, and to the names that it can see."""

from __future__ import annotations

import ast
import builtins
import contextlib
from functools import lru_cache
from types import FunctionType
from typing import Any

from wsesim.errors import CompileError, Source
from wsesim.frontends.python.dsl.sources import imported_text


def source_of(function: FunctionType) -> Source:
    return Source(function.__code__.co_filename, function.__code__.co_firstlineno)


def definition(function: FunctionType) -> ast.FunctionDef:
    where = source_of(function)
    if function.__name__ == "<lambda>":
        raise CompileError("PE code cannot call a lambda", "write it with def", where)
    found = _definitions(imported_text(function)).get(where.line)
    if isinstance(found, ast.AsyncFunctionDef):
        raise CompileError("PE code cannot be async", "write a plain def, and use pe.start", where)
    if found is None or found.name != function.__code__.co_name:
        fix = "define kernels in a file or a notebook cell"
        raise CompileError(f"the source of {function.__name__} cannot be found", fix, where)
    return found


@lru_cache(maxsize=32)
def _definitions(text: str) -> dict[int, ast.FunctionDef | ast.AsyncFunctionDef]:
    """The functions of a file, by their first line as Python counts it: the first decorator's."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return {}
    except (MemoryError, RecursionError):  # how Python's parser says so
        raise CompileError("this file is nested too deeply", "split its longest expression") from None
    for owner in reversed([node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]):
        _mangle(owner)
    return {
        (node.decorator_list[0] if node.decorator_list else node).lineno: node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }


def _mangle(owner: ast.ClassDef) -> None:
    """As in Python, a name in a class that starts with two underscores gets the class's name before it."""
    if not (prefix := owner.name.lstrip("_")):
        return
    for node in ast.walk(owner):
        field = "attr" if isinstance(node, ast.Attribute) else "id"
        if (name := getattr(node, field, "")).startswith("__") and not name.endswith("__"):
            setattr(node, field, f"_{prefix}{name}")


@lru_cache(maxsize=1024)
def assigned_in(tree: ast.AST) -> set[str]:
    return {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def surroundings(function: FunctionType) -> dict[str, Any]:
    names = vars(builtins) | function.__globals__
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            names[name] = cell.cell_contents
    return names


def annotation(function: FunctionType, name: str) -> Any:
    """What a parameter's annotation means, or None if there is none or it cannot be told."""
    hint = function.__annotations__.get(name)
    if not isinstance(hint, str):
        return hint
    try:
        return eval(hint, surroundings(function))
    except (NameError, AttributeError, SyntaxError, TypeError):
        return None
