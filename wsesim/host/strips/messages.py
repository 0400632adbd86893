"""Jobs and their outcomes, on their way between the processes of one run. No file ever holds one."""

from __future__ import annotations

import io
import pickle
import traceback
from collections.abc import Callable
from pickle import PickleBuffer
from typing import Any

import numpy as np

from wsesim.errors import WsesimError

Held = dict[str, Any]  # what a process keeps for one simulation
Jobs = dict[int, Callable[[Held], Any]]  # by process
Outcome = tuple[Any, Exception | None]


def attempt(job: Callable[[Any], Any], argument: object) -> Outcome:
    try:
        return job(argument), None
    except Exception as error:
        if not isinstance(error, WsesimError):
            error.add_note("".join(traceback.format_tb(error.__traceback__)))  # which pickle leaves out
        return None, error


def answers(outcomes: list[Outcome]) -> list[Any]:
    for _, error in outcomes:
        if error:
            raise error
    return [answer for answer, _ in outcomes]


def packed(value: object) -> PickleBuffer:
    _Packer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return PickleBuffer(file.getbuffer())


def unpacked(message: bytes) -> Any:
    return pickle.loads(message)


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """An array that repeats a value for all PEs stays small."""
        if type(value) is not np.ndarray or value.size < 2 or all(value.strides):
            return NotImplemented
        distinct = value[tuple(slice(None if stride else 1) for stride in value.strides)]
        return np.broadcast_to, (distinct.copy(), value.shape)
