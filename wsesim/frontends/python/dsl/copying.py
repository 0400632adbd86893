"""A declaration is compiled long after it is made, so it keeps its own copy of what it is given."""

from __future__ import annotations

import copy
import inspect
from collections.abc import MappingView
from functools import wraps
from types import MappingProxyType
from typing import Any

import numpy as np

from wsesim.errors import CompileError, Source

_VIEWS = (MappingView, MappingProxyType, memoryview)  # which cannot be copied


class Copying:
    """A kernel or a vertex, which copies its attributes when its `__init__` ends."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if (declare := vars(cls).get("__init__")) is None:
            return

        @wraps(declare)
        def declare_and_copy(self: Copying, /, *args: Any, **named: Any) -> None:
            try:
                declare(self, *args, **named)
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:  # the arguments did fit
                    raise
                names = ", ".join(list(inspect.signature(declare).parameters)[1:])
                raise CompileError(
                    str(error), f"it takes ({names})", Source.of_caller(past_libraries=True)
                ) from None
            if type(self).__init__ is declare_and_copy:  # and no subclass has more to do
                own_attributes(self, Copying)

        cls.__init__ = declare_and_copy  # type: ignore[method-assign, assignment]

    def __post_init__(self, *_: Any) -> None:
        """A dataclass gets its `__init__` too late to be wrapped."""
        own_attributes(self, Copying)


def own_array(given: Any, dtype: type | None = None) -> Any:
    """A read-only copy. Along an axis on which it is the same throughout, it takes no memory."""
    if given is None or np.isscalar(given):
        return given
    try:
        values = core = np.asarray(given)
    except ValueError:  # rows of several lengths, which the compiler refuses
        return copy.copy(given)
    for axis, stride in enumerate(values.strides):
        first = core[(slice(None),) * axis + (slice(1),)]
        if stride == 0 or (values.dtype.kind in "biu" and (core == first).all()):
            core = first
    return np.broadcast_to(np.array(core, dtype), values.shape)


def own_attributes(holder: object, shared: type) -> None:
    """Replace the mutable values in an object's attributes, however deep, with copies.

    Those are what Python cannot hash: arrays, lists, dicts, sets, namespaces and most dataclasses.
    Any other object, and any of the type `shared`, is known by its identity and stays what it is.
    """
    copies: dict[int, tuple[Any, Any]] = {}  # with the originals, so that no id is used again
    unfinished: list[Any] = [vars(holder)]

    def own(value: Any) -> Any:
        if id(value) not in copies:
            if isinstance(value, tuple):
                made = getattr(value, "_make", tuple)(map(own, value))
            elif isinstance(value, (shared, *_VIEWS)) or _is_hashable(value):
                return value
            elif isinstance(value, np.ndarray):
                made = value.copy() if value.flags.writeable else own_array(value)
            else:
                unfinished.append(made := copy.copy(value))
            copies[id(value)] = value, made
        return copies[id(value)][1]

    for parts in unfinished:
        if isinstance(parts, list):
            parts[:] = map(own, parts)
        else:
            named = parts if isinstance(parts, dict) else getattr(parts, "__dict__", {})
            for key, part in list(named.items()):
                named[key] = own(part)


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
