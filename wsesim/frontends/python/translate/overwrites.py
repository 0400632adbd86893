"""The warning for a statement that writes all its results to one element, and so keeps only the last."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

from wsesim.errors import Source, warn
from wsesim.frontends.python.dsl.storage import Descriptor
from wsesim.frontends.python.translate.values import Slice, Walk


class Overwrites:
    """What a descriptor holds is known only once all code has been translated."""

    def __init__(self) -> None:
        self._statements: list[tuple[Source, Descriptor | None]] = []
        self._moving: dict[Descriptor, bool] = defaultdict(bool)  # whether it ever gets a stride other than 0

    def note_binding(self, descriptor: Descriptor, part: Slice) -> None:
        self._moving[descriptor] |= not _stands_still(part)

    def note_statement(self, to: Any, sources: list[Any], where: Source) -> None:
        """For one that computes something, or copies from memory."""
        if not isinstance(to, Slice) or not (to.descriptor or _stands_still(to)):
            return
        parts = [each for each in sources if isinstance(each, Slice)]
        if sources and not any(_may_be(to, each) for each in parts):
            self._statements.append((where, to.descriptor))

    def warn(self) -> None:
        for where, descriptor in dict.fromkeys(self._statements):
            if not (descriptor and (descriptor.initial or self._moving.get(descriptor, True))):
                rule = "the destination has a stride of 0, so each element overwrites the last"
                warn(rule, "to add the elements up, write `total += x`, or sum(x)", where)


def _stands_still(part: Slice) -> bool:
    """Whether several of its elements are one and the same."""
    if not isinstance(part, Walk) or part.is_circle:
        return part.stride == 0 and part.length not in (0, 1)
    lengths, strides = zip(*part.dimensions, strict=True)
    is_one_row = all(isinstance(n, int) for n in lengths) and part.length == math.prod(lengths)
    axes = zip((*lengths, 1 if is_one_row else None), (part.stride, *strides), strict=True)
    return any(stride == 0 and length != 1 for length, stride in axes)


def _may_be(to: Slice, source: Slice) -> bool:
    """Whether a source may be the destination itself, which then takes in every term."""
    if source.descriptor or not isinstance(source.stride, int):
        return True if to.descriptor is None else source.descriptor in (to.descriptor, None)
    return _stands_still(source) and (to.array is source.array or None in (to.array, source.array))
