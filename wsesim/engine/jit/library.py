"""The compiled functions that Python calls."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, get_origin

import numpy as np

from wsesim.engine.jit.cache import ENGINE_FILE, cache_folder, keep, kept, say
from wsesim.engine.jit.expressions import Function, signature
from wsesim.engine.jit.memory import CHECKS_BOUNDS, STRAYED
from wsesim.engine.jit.processor import Loaded, machine_code
from wsesim.engine.jit.statements import Assembly
from wsesim.image.records import Span, dtype_of, point


class Library:
    """The entry points of one file, which are compiled together when the first is called."""

    def __init__(self, file: str) -> None:
        self._file = Path(file)
        self._functions: list[Function] = []

    def entry_point(self, function: Function) -> Callable[..., Any]:
        """Python passes an array for a span, or for the record that it starts with. Other threads run on."""
        self._functions.append(function)
        parameters, result = signature(function)
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(parameters))

        def call(*arguments: Any) -> Any:
            given = [_passed(*pair) for pair in zip(arguments, parameters.values(), strict=True)]
            numbers = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in given)
            answer = prototype(self.load().address(function.__name__))(*numbers)
            if CHECKS_BOUNDS:
                self._check_bounds(function)
            return None if result is type(None) else result(answer)

        return call

    def load(self) -> Loaded:
        """From the cache, or else say so and compile."""
        return self._loaded

    @cached_property
    def _loaded(self) -> Loaded:
        path = cache_folder(self._file) / ENGINE_FILE
        if (code := kept(path)) is None:
            say("Compiling the simulator for this computer. That takes some seconds, once.")
            keep(path, code := machine_code(str(Assembly(self._functions))))
        return Loaded(code)

    def _check_bounds(self, function: Function) -> None:
        strayed = ctypes.c_bool.from_address(self.load().address(STRAYED))
        if strayed.value:
            strayed.value = False
            raise IndexError(f"{function.__name__} went outside a list or a span")


def _passed(argument: Any, hint: Any) -> np.ndarray | int:
    if hint in (int, bool):
        return int(argument)
    is_span = get_origin(hint) is Span
    if argument.dtype != dtype_of(get_args(hint)[0] if is_span else hint) or not argument.flags.c_contiguous:
        raise TypeError(f"compiled code takes {hint} here, in one piece")
    if not is_span:
        return argument
    point(span := np.zeros(1, Span.dtype), argument)
    return span
